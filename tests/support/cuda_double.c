/* A double of NVML and the CUDA driver, built as both libnvidia-ml.so.1 and libcuda.so.1.
 *
 * DOUBLE_GPUS     "uuid major minor total-MiB free-MiB traits ;" for each card, in the bus's order.
 *                 The MIG slices of a card follow it. `Gpus.install` in cuda.py lists the traits.
 * DOUBLE_CUDA     the driver's CUDA version, like 13000
 * DOUBLE_DEAD     a path: once it exists, the GPU has fallen off the bus
 * DOUBLE_NO_NVML  if it is set, NVML fails as it does where its library is missing
 *
 * Its GPU memory is the host's, and all work is done at once, unless `double_hold` holds a stream.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct Card {
    char uuid[64], traits[128];
    int major, minor, references, lock;
    unsigned long long total, free;
    struct Card *parent;  /* The card itself, unless this is a slice. */
} Card;
static Card all[32], *cards[32], *visible[32];
static unsigned all_count, card_count, visible_count;
static int initialised, sticky;
static __thread void *current, *pushed[16];
static __thread int depth;

static int has(const Card *card, const char *trait) { return strstr(card->traits, trait) != NULL; }
static int compute_mode(const Card *card) {
    return has(card->parent, "prohibited") ? 2 : has(card->parent, "exclusive") ? 3 : 0;
}
static void read_cards(void) {
    int used;
    all_count = card_count = 0;
    for (const char *text = getenv("DOUBLE_GPUS");; text += used, all_count++) {
        Card *card = &all[all_count];
        if (sscanf(text, "%s %d %d %llu %llu %s ;%n", card->uuid, &card->major, &card->minor,
                   &card->total, &card->free, card->traits, &used) < 6)
            return;
        if (strncmp(card->uuid, "MIG-", 4)) cards[card_count++] = card;
        card->parent = cards[card_count - 1];
    }
}
static Card *slice_of(Card *card, unsigned index) {
    Card *slice = card + 1 + index;
    return slice < all + all_count && slice->parent == card ? slice : NULL;
}

/* NVML. Its errors: 3 is "not supported", 4 "no permission", 6 "not found" and 12 "no library". */
int nvmlInitWithFlags(int flags) { read_cards(); return getenv("DOUBLE_NO_NVML") ? 12 : 0; }
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "999.1"); return 0; }
int nvmlSystemGetCudaDriverVersion(int *version) { *version = atoi(getenv("DOUBLE_CUDA")); return 0; }
int nvmlDeviceGetCount_v2(unsigned *out) { *out = card_count; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card **out) {
    *out = cards[index];
    return has(*out, "forbidden") ? 4 : 0;
}
int nvmlDeviceGetHandleByUUID(const char *uuid, Card **out) {
    for (*out = all; *out < all + all_count; ++*out)
        if (!strcmp((*out)->uuid, uuid)) return 0;
    return 6;
}
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Card *slice, Card **out) { *out = slice->parent; return 0; }
int nvmlDeviceGetUUID(Card *card, char *text, unsigned size) { strcpy(text, card->uuid); return 0; }
int nvmlDeviceGetName(Card *card, char *text, unsigned size) { strcpy(text, "Double"); return 0; }
int nvmlDeviceGetComputeMode(Card *card, int *mode) { *mode = compute_mode(card); return 0; }
int nvmlDeviceGetMigMode(Card *card, unsigned *now, unsigned *pending) {
    *now = *pending = 1;
    return has(card, "mig") ? 0 : 3;
}
int nvmlDeviceGetMaxMigDeviceCount(Card *card, unsigned *out) { *out = 7; return 0; }
int nvmlDeviceGetMigDeviceHandleByIndex(Card *card, unsigned index, Card **out) {
    return (*out = slice_of(card, index)) ? 0 : 6;
}
int nvmlDeviceGetCudaComputeCapability(Card *card, int *major, int *minor) {
    *major = card->major;
    *minor = card->minor;
    return card->parent == card ? 0 : 2;
}
int nvmlDeviceGetMemoryInfo(Card *card, unsigned long long *bytes) {
    if (has(card, "mig")) return 4;
    if (has(card, "unified") || has(card, "silent")) return 3;
    bytes[0] = card->total << 20;
    bytes[1] = card->free << 20;
    bytes[2] = bytes[0] - bytes[1];
    return 0;
}

/* Stream capture. Every capture acts as one in the global mode, which is CUDA's default. */
enum { IDLE, CAPTURING, INVALIDATED };
typedef struct { int status, is_blocking, is_held, generation; } Stream;
static Stream streams[1024];
static unsigned stream_count;
#define IS_DEFAULT(stream) ((uintptr_t)(stream) <= 1)  /* NULL or CU_STREAM_LEGACY */

/* A call that no capture allows: it invalidates each, and fails for as long as one is open. */
static int disturb_captures(void) {
    int code = 0;
    for (unsigned i = 0; i < stream_count; i++)
        if (streams[i].status) { streams[i].status = INVALIDATED; code = 900; }
    return code;
}
static int blocking_capture(void) {
    for (unsigned i = 0; i < stream_count; i++)
        if (streams[i].status && streams[i].is_blocking) return 1;
    return 0;
}
int cuStreamCreate(Stream **out, unsigned flags) {
    if (!current) return 201;
    if (stream_count == sizeof streams / sizeof *streams) return 2;
    *out = &streams[stream_count++];
    (*out)->is_blocking = !(flags & 1);  /* CU_STREAM_NON_BLOCKING */
    return 0;
}
int cuStreamGetId(Stream *stream, uint64_t *id) {
    *id = (stream - streams) * 1000 + stream->generation;
    return 0;
}
int cuStreamBeginCapture_v2(Stream *stream, int mode) {
    if (IS_DEFAULT(stream)) return 900;
    if (stream->status) return 401;
    stream->status = CAPTURING;
    return 0;
}
int cuStreamEndCapture(Stream *stream, void **graph) {
    if (IS_DEFAULT(stream) || !stream->status) return 401;
    int code = stream->status == INVALIDATED ? 901 : 0;
    stream->status = IDLE;
    if (graph) *graph = code ? NULL : stream;
    return code;
}
int cuStreamIsCapturing(Stream *stream, int *status) {
    if (IS_DEFAULT(stream) && !current) return 201;
    if (IS_DEFAULT(stream) && blocking_capture()) return 906;
    *status = IS_DEFAULT(stream) ? IDLE : stream->status;
    return 0;
}

/* The CUDA driver. It numbers only the cards that it may open, and the fastest first. */
static int fastest_first(const void *left, const void *right) {
    const Card *a = *(Card **)left, *b = *(Card **)right;
    int faster = (b->major - a->major) * 100 + b->minor - a->minor;
    return faster ? faster : a - b;
}
static void show(Card *card) {
    if (has(card, "mig")) card = slice_of(card, 0);
    if (card) visible[visible_count++] = card;
}
static void find_visible(void) {
    const char *order = getenv("CUDA_DEVICE_ORDER"), *listed = getenv("CUDA_VISIBLE_DEVICES");
    unsigned open = 0;
    read_cards();
    for (unsigned i = 0; i < card_count; i++)
        if (!has(cards[i], "forbidden")) cards[open++] = cards[i];
    if (!order || strcmp(order, "PCI_BUS_ID")) qsort(cards, open, sizeof *cards, fastest_first);
    for (unsigned i = 0; !listed && i < open; i++) show(cards[i]);
    for (char *entry = strtok(strdup(listed ? listed : ""), ", "); entry; entry = strtok(NULL, ", ")) {
        Card *card = NULL;
        if (*entry >= '0' && *entry <= '9' && (unsigned)atoi(entry) < open) card = cards[atoi(entry)];
        for (unsigned i = 0; i < all_count && !card; i++)
            if (!strncmp(all[i].uuid, entry, strlen(entry))) card = &all[i];
        if (!card) break;
        show(card);
    }
    /* A process that sees a MIG slice sees nothing else. */
    for (unsigned i = 0; i < visible_count; i++)
        if (visible[i]->parent != visible[i]) { visible[0] = visible[i]; visible_count = 1; }
}
int cuInit(unsigned flags) {
    if (access(getenv("DOUBLE_DEAD"), F_OK) == 0) return 999;
    if (!initialised) find_visible();
    initialised = visible_count > 0;
    return initialised ? 0 : 100;
}
int cuDriverGetVersion(int *version) { *version = atoi(getenv("DOUBLE_CUDA")); return 0; }
int cuGetErrorName(int code, const char **name) {
    switch (code) {
    case 2: *name = "CUDA_ERROR_OUT_OF_MEMORY"; break;
    case 46: *name = "CUDA_ERROR_DEVICE_UNAVAILABLE"; break;
    case 100: *name = "CUDA_ERROR_NO_DEVICE"; break;
    case 700: *name = "CUDA_ERROR_ILLEGAL_ADDRESS"; break;
    case 900: *name = "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"; break;
    case 901: *name = "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"; break;
    case 906: *name = "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT"; break;
    default: *name = "CUDA_ERROR_UNKNOWN";
    }
    return 0;
}
int cuDeviceGetCount(int *out) { *out = visible_count; return initialised ? 0 : 3; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceCanAccessPeer(int *can, int device, int peer) { *can = 1; return 0; }
int cuDeviceGetName(char *text, int size, int device) { strcpy(text, "Double"); return 0; }
int cuDeviceGetUuid_v2(unsigned char *octets, int device) {
    const char *text = visible[device]->uuid + 4;
    memset(octets, 0, 16);
    for (int i = 0, used; i < 16 && sscanf(text, "%2hhx%n", &octets[i], &used) == 1; i++)
        text += used + (text[used] == '-');
    return 0;
}
int cuDeviceTotalMem_v2(size_t *total, int device) { *total = visible[device]->total << 20; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    Card *card = visible[device];
    switch (attribute) {
    case 18: *value = has(card, "unified"); return 0;
    case 20: *value = compute_mode(card); return 0;
    case 75: *value = card->major; return 0;
    case 76: *value = card->minor; return 0;
    case 133: *value = has(card, "mps"); return 0;
    default: return 1;
    }
}
int cuMemGetInfo_v2(size_t *free, size_t *total) {
    if (!current) return 201;
    *free = ((Card *)current)->free << 20;
    *total = ((Card *)current)->total << 20;
    return has(current, "silent") ? 801 : 0;
}
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    *active = initialised && visible[device]->references > 0;
    return initialised ? 0 : 3;
}
int cuDevicePrimaryCtxRetain(void **context, int device) {
    if (!initialised) return 3;
    Card *card = visible[device];
    if (compute_mode(card) == 2) return 999;
    if (compute_mode(card) == 3 && !has(card, "mps") && !card->references) {
        char path[4096];
        snprintf(path, sizeof path, "%s.%s", getenv("DOUBLE_DEAD"), card->uuid);
        card->lock = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
        if (flock(card->lock, LOCK_EX | LOCK_NB)) { close(card->lock); return 46; }
    }
    card->references++;
    *context = card;
    return 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) {
    Card *card = visible[device];
    if (!--card->references && card->lock) close(card->lock);
    return 0;
}
int cuCtxPushCurrent_v2(void *context) { pushed[depth++] = current; current = context; return 0; }
int cuCtxPopCurrent_v2(void **context) { current = pushed[--depth]; return 0; }
int cuCtxGetCurrent(void **context) { *context = current; return 0; }

/* Memory. Only what is mapped or allocated can be accessed. */
enum { PAGE = 2 << 20 };
typedef struct { uint64_t start, end; } Range;
static Range ranges[1 << 16];
static unsigned range_count, waits;
static uint64_t taken;
static __thread int capture_mode;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void add_range(uint64_t start, size_t size) {
    pthread_mutex_lock(&lock);
    ranges[range_count++] = (Range){start, start + size};
    taken += size;
    pthread_mutex_unlock(&lock);
}
static int remove_range(uint64_t start) {
    int code = 1;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < range_count && code; i++)
        if (ranges[i].start == start) {
            taken -= ranges[i].end - start;
            ranges[i] = ranges[--range_count];
            code = 0;
        }
    pthread_mutex_unlock(&lock);
    return code;
}
/* Say whether a kernel may touch these bytes. If not, it has cost the context. */
static int may_access(uint64_t start, size_t size) {
    int found = 0;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < range_count; i++)
        found |= ranges[i].start <= start && start + size <= ranges[i].end;
    pthread_mutex_unlock(&lock);
    if (!found) sticky = 700;
    return found;
}
static int refuse(size_t size) {
    return !current ? 201 : sticky ? sticky : taken + size > ((Card *)current)->free << 20 ? 2 : 0;
}
int cuThreadExchangeStreamCaptureMode(int *mode) {
    int old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return 0;
}
int cuMemAlloc_v2(uint64_t *pointer, size_t size) {
    int code = refuse(size);
    if (code || (capture_mode != 2 && (code = disturb_captures()))) return code;
    *pointer = (uint64_t)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    add_range(*pointer, size);
    return 0;
}
int cuMemFree_v2(uint64_t pointer) { return disturb_captures() ? 900 : remove_range(pointer); }
int cuMemHostAlloc(void **pointer, size_t size, unsigned flags) { *pointer = malloc(size); return 0; }
/* The pages are smaller than a real card's where DOUBLE_PAGE says so, which makes tests quick. */
int cuMemGetAllocationGranularity(size_t *size, void *properties, int option) {
    *size = getenv("DOUBLE_PAGE") ? atoi(getenv("DOUBLE_PAGE")) : PAGE;
    return 0;
}
int cuMemCreate(uint64_t *handle, size_t size, void *properties, uint64_t flags) { return refuse(size); }
int cuMemRelease(uint64_t handle) { return 0; }
int cuMemAddressReserve(uint64_t *start, size_t size, size_t alignment, uint64_t at, uint64_t flags) {
    *start = (uint64_t)mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return 0;
}
int cuMemAddressFree(uint64_t start, size_t size) { return munmap((void *)start, size) != 0; }
int cuMemMap(uint64_t start, size_t size, size_t offset, uint64_t handle, uint64_t flags) {
    add_range(start, size);
    return 0;
}
int cuMemSetAccess(uint64_t start, size_t size, void *access, size_t count) {
    return mprotect((void *)start, size, PROT_READ | PROT_WRITE) != 0;
}
int cuMemUnmap(uint64_t start, size_t size) { return remove_range(start); }
int cuMemcpyDtoH_v2(void *host, uint64_t device, size_t size) {
    if (sticky || !may_access(device, size)) return sticky;
    memcpy(host, (void *)device, size);
    return 0;
}

/* Work on streams. That of a held stream waits in a queue, until the host waits for the context. */
typedef struct Work {
    enum { FILL, SCAN, EVENT } kind;
    uint64_t at, other;
    size_t size;
    uint32_t word;
} Work;
static Work held[1 << 16];
static unsigned held_count;
static Stream null_stream;

static unsigned char byte_at(uint64_t at, uint32_t word) { return word >> at % 4 * 8; }
static void scan(const uint64_t *table, uint64_t *flags, size_t count) {
    for (size_t i = 0; i < count; i++, table += 3) {
        uint64_t start = table[0], size = table[1] - start;
        if (!size || !may_access(start, size)) continue;
        for (uint64_t at = start; at < start + 4 && at < start + size; at++)
            flags[i] |= *(unsigned char *)at != byte_at(at, table[2]);
        flags[i] |= size > 4 && memcmp((void *)start, (void *)start + 4, size - 4);
    }
}
static void fill(unsigned char *start, size_t size, uint32_t word) {
    for (size_t i = 0; i < 4 && i < size; i++) start[i] = byte_at((uint64_t)start + i, word);
    for (size_t done = 4; done < size; done *= 2)
        memcpy(start + done, start, done < size - done ? done : size - done);
}
static void perform(Work work) {
    if (work.kind == EVENT) *(int *)work.at = 0;
    if (work.kind == SCAN) scan((void *)work.at, (void *)work.other, work.size);
    if (work.kind == FILL && may_access(work.at, work.size)) fill((void *)work.at, work.size, work.word);
}
static int submit(Stream *stream, Work work) {
    if (!current || sticky) return current ? sticky : 201;
    if (IS_DEFAULT(stream) && blocking_capture()) { disturb_captures(); return 906; }
    if (IS_DEFAULT(stream)) stream = &null_stream;
    if (stream->status) return stream->status == INVALIDATED ? 901 : 0;
    if (stream->is_held) held[held_count++] = work; else perform(work);
    return 0;
}
static void finish_held_work(void) {
    for (unsigned i = 0; i < held_count; i++) perform(held[i]);
    held_count = 0;
}
int cuCtxSynchronize(void) {
    if (!current) return 201;
    waits++;
    finish_held_work();
    return sticky ? sticky : disturb_captures();
}
int cuStreamSynchronize(Stream *stream) { return sticky; }
int cuMemsetD8Async(uint64_t start, unsigned char byte, size_t size, Stream *stream) {
    return submit(stream, (Work){FILL, start, 0, size, byte * 0x01010101u});
}
int cuMemsetD32Async(uint64_t start, uint32_t word, size_t count, Stream *stream) {
    return start % 4 ? 1 : submit(stream, (Work){FILL, start, 0, 4 * count, word});
}
int cuEventCreate(int **is_pending, unsigned flags) { *is_pending = calloc(1, sizeof(int)); return 0; }
int cuEventRecord(int *is_pending, Stream *stream) {
    *is_pending = 1;
    return submit(stream, (Work){EVENT, (uint64_t)is_pending});
}
int cuEventQuery(int *is_pending) { return *is_pending ? 600 : 0; }
int cuEventSynchronize(int *is_pending) { if (*is_pending) finish_held_work(); return sticky; }
int cuModuleLoadData(void **module, const char *code) { return 0; }
int cuModuleGetFunction(long *function, void *module, const char *name) {
    *function = !strcmp(name, "scan");
    return 0;
}
/* It knows two kernels: the guard's scan, and the probe's, which stores 42. */
int cuLaunchKernel(long is_scan, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, Stream *stream, uint64_t **arguments, void **extra) {
    if (is_scan) return submit(stream, (Work){SCAN, *arguments[0], *arguments[1], gx});
    return submit(stream, (Work){FILL, *arguments[0], 0, 1, 42});
}

/* What a test does through its array library. Like JAX, it leaves no context current. */
int double_compute(void) {
    void *context;
    int code = initialised ? 0 : cuInit(0);
    if (!code && !visible[0]->references) code = cuDevicePrimaryCtxRetain(&context, 0);
    if (code) return code;
    return sticky ? sticky : disturb_captures();
}
void double_write_out_of_bounds(void) { sticky = 700; }
/* A kernel that writes bytes, and one that reads a byte. They need no current context. */
void double_write(uint64_t start, size_t size, int byte, Stream *stream) {
    cuCtxPushCurrent_v2(visible[0]);
    cuMemsetD8Async(start, byte, size, stream);
    cuCtxPopCurrent_v2(NULL);
}
int double_read(uint64_t at) { return may_access(at, 1) ? *(unsigned char *)at : -1; }
void double_hold(Stream *stream, int is_held) { (stream ? stream : &null_stream)->is_held = is_held; }
/* Destroy a stream, whose held work stays pending, and make a new one with the same handle. */
void double_reuse_handle(Stream *stream) { stream->generation++; stream->is_held = 0; }
unsigned double_waits(void) { return waits; }
uint64_t double_bytes_taken(void) { return taken; }
int double_has_context(void) { return initialised && visible[0]->references > 0; }
