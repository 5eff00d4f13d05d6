"""The bookkeeping of the guard's heap. It runs in a process that has the double of the driver."""

import ctypes
import math
import random
import struct
import threading

import pytest

from harness.plugin.gpu.driver import Driver
from harness.plugin.sanitize.device import Device
from harness.plugin.sanitize.guard import BATCH, QUARANTINE, GuardHeap
from harness.plugin.sanitize.pages import filling_for

PAGE, SITE = 2**16, ("a.py", 1)
lib = ctypes.CDLL("libcuda.so.1")
lib.double_write.argtypes = (ctypes.c_uint64, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
lib.double_hold.argtypes = (ctypes.c_void_p, ctypes.c_int)


def new_heap(pages=1000, alignment=16):
    return GuardHeap(Device(Driver(), 0), pages * PAGE, alignment)


def new_stream(heap, is_held=False):
    stream = ctypes.c_void_p()
    with heap.device.entered():
        assert not lib.cuStreamCreate(ctypes.byref(stream), 1)
    lib.double_hold(stream, is_held)
    return stream.value


def content(heap, block):
    return set(heap.device.read(block.ptr, block.size))


def is_all_filling(heap, block):
    filling = block.filling.to_bytes(4, "little") * block.size
    return heap.device.read(block.ptr, block.size) == filling[: block.size]


def churn(heap, times, stream=0):
    for _ in range(times):
        block = heap.allocate(100, stream, SITE)
        lib.double_write(block.ptr, 100, 1, stream)
        heap.free(block, stream)


@pytest.mark.parametrize("alignment", [16, 512])
@pytest.mark.parametrize("size", [1, 16, 4000, PAGE - 1, PAGE, PAGE + 1, 9 * PAGE])
def test_an_array_is_aligned_is_all_filling_and_ends_at_its_fence(size, alignment):
    heap = new_heap(alignment=alignment)
    block = heap.allocate(size, 0, SITE)
    assert block.ptr % alignment == 0 <= block.end - block.ptr - size < alignment
    assert is_all_filling(heap, block)


@pytest.mark.parametrize("seed", range(20))
def test_random_use_raises_no_alarm_and_then_one_stray_byte_does(seed):
    rng, heap, live = random.Random(seed), new_heap(pages=150), {}
    streams = [0, new_stream(heap), new_stream(heap, is_held=True)]
    for step in range(600):
        if live and rng.random() < 0.48:
            block = rng.choice(list(live))
            stream = live.pop(block)
            heap.free(block, rng.choice([stream, stream, stream, None]))
            continue
        stream, size = rng.choice(streams), rng.choice([1, 7, 4000, PAGE, 3 * PAGE + 5])
        if block := heap.allocate(size, stream, ("a.py", step)):
            assert block not in live
            assert is_all_filling(heap, block)
            lib.double_write(block.ptr, size, 1, stream)
            live[block] = stream
        assert heap.mapped <= 150 * PAGE
        if step % 200 == 199:
            assert heap.check() is None
    assert heap.check() is None
    assert all(content(heap, block) == {1} for block in live)

    for block in live:
        heap.free(block, 0)
    block = heap.allocate(4001, 0, ("guilty.py", 3))
    kind, offset = rng.choice(
        [("before the start", -9000), ("past the end", 4015), ("after free", 0)]
    )
    if kind == "after free" or rng.random() < 0.5:
        heap.free(block, 0)
    lib.double_write(block.ptr + offset, 1, 1, 0)
    churn(heap, rng.choice([0, 200]))
    expected = {"tool": "guard", "kind": f"write {kind}", "size": 4001, "made_at": "guilty.py:3"}
    assert heap.check()["finding"] == expected


@pytest.mark.parametrize("width", [2, 4, 8])
def test_a_copy_of_one_element_too_many_is_seen(width):
    heap = new_heap()
    source, target = (heap.allocate(101 * width, 0, ("a.py", line)) for line in (1, 2))
    ctypes.memmove(target.ptr, source.ptr, 102 * width)
    assert heap.check()["message"].startswith("write past the end")


def test_every_filling_is_nan_in_each_float_type_and_signals_as_a_float64():
    for data in {filling_for(number).to_bytes(4, "little") * 2 for number in range(4000)}:
        bfloat16 = [struct.unpack("<f", b"\0\0" + data[at : at + 2])[0] for at in (0, 2)]
        others = [
            *struct.unpack("<4e", data),
            *struct.unpack("<2f", data),
            *struct.unpack("<d", data),
        ]
        assert all(map(math.isnan, bfloat16 + others))
        assert not data[6] & 0x08


def test_a_closed_heap_gives_all_back_and_ignores_a_late_free():
    heap, before = new_heap(), lib.double_bytes_taken()
    block = heap.allocate(100, 0, SITE)
    heap.close()
    heap.free(block, 0)
    assert (lib.double_bytes_taken(), heap.check()) == (before, None)


def test_a_steady_loop_never_waits_and_stays_small():
    heap, waits = new_heap(), lib.double_waits()
    churn(heap, 5000)
    assert lib.double_waits() == waits
    assert heap.mapped <= (QUARANTINE + 2 * BATCH) * PAGE


def test_a_freed_block_is_not_reused_at_once():
    heap, addresses = new_heap(), []
    for _ in range(500):
        block = heap.allocate(100, 0, SITE)
        assert block.ptr not in addresses[-QUARANTINE:]
        addresses.append(block.ptr)
        heap.free(block, 0)


def test_a_block_with_pending_work_goes_to_no_other_stream():
    heap = new_heap()
    churn(heap, 200, new_stream(heap, is_held=True))
    block = heap.allocate(100, 0, SITE)
    lib.double_write(block.ptr, 100, 2, 0)
    assert heap.check() is None  # The held stream runs only now.
    assert content(heap, block) == {2}


def test_a_new_stream_with_an_old_handle_does_not_count_as_following_the_old_ones_work():
    heap = new_heap()
    stream = new_stream(heap, is_held=True)
    kept = heap.allocate(100, stream, SITE)
    lib.double_write(kept.ptr, 100, 1, stream)
    blocks = [heap.allocate(100, stream, SITE) for _ in range(BATCH)]
    for block in blocks:
        lib.double_write(block.ptr, 100, 1, 0)
        heap.free(block, stream)
    lib.double_reuse_handle(ctypes.c_void_p(stream))
    heap.free(kept, stream)
    churn(heap, 200, stream)
    assert heap.check() is None


def test_the_budget_goes_to_whatever_size_is_wanted_and_is_never_exceeded():
    heap = new_heap(pages=8)
    small = [heap.allocate(1, 0, SITE) for _ in range(9)]
    assert small.pop() is None
    assert heap.allocate(9 * PAGE, 0, SITE) is None
    for block in small:
        heap.free(block, 0)
    assert heap.allocate(8 * PAGE, 0, SITE) is not None
    assert heap.mapped == 8 * PAGE


def test_threads_without_a_context_share_the_heap():
    heap, wrong = new_heap(), []

    def work(byte, stream):
        for _ in range(1000):
            block = heap.allocate(64, stream, SITE)
            lib.double_write(block.ptr, 64, byte, stream)
            wrong.extend(content(heap, block) - {byte})
            heap.free(block, stream)

    threads = [threading.Thread(target=work, args=(i, new_stream(heap))) for i in range(4)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        assert heap.check() is None
    assert (wrong, heap.check()) == ([], None)
