"""Shares this machine's GPUs among workers, and among runs, through file locks.

Each GPU has three kinds of lock file. A run holds `use` shared, or exclusively to have the GPU to
itself. It holds `queue` while it waits for that, which keeps newcomers out. And each worker holds
one slot, in a file `seatN`. A GPU has as many slots as workers fit into its memory, and only one if
its memory is unknown or it admits only one process. The kernel releases them all when a run dies.
Other versions of the harness on the same machine lock the same files, so their names must stay.
"""

import contextlib
import fcntl
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from harness.base.errors import MachineError
from harness.machine.cuda import WORKER_MEMORY, has_room, too_little_memory
from harness.machine.driver import VISIBLE_DEVICES, is_taken
from harness.machine.gpus import probe_machine
from harness.model import Gpu

MAX_SLOTS = 32
#: The MiB that a sanitizer may take in one worker. By default, that is a third of its share.
GUARD_MEMORY = "HARNESS_GUARD_MEMORY"
_GUARD_SHARE = 3
#: A worker's CUDA context takes this much of its share, and its arrays get the rest.
_CONTEXT_MEMORY = 600 * 2**20
#: A GPU that admits one process is tried this often, since a process that ends lets go of it late.
_TRIES_WHILE_TAKEN = 6


class Slot(Struct, frozen=True):
    """The GPUs that one worker runs on, and its share of their memory."""

    gpus: tuple[Gpu, ...]
    #: The bytes that its arrays may take. It is None if it is alone on its GPU.
    budget: int | None = None

    def variables(self, given: Mapping[str, str], is_sanitized: bool = False) -> dict[str, str]:
        """Return the variables that keep a worker to this slot.

        A memory setting that is already in `given` is the user's own, and is left alone.
        """
        variables = {VISIBLE_DEVICES: ",".join(gpu.id for gpu in self.gpus)}
        # JAX would take three quarters of the GPU at its start, whoever else needs it.
        defaults = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        for_guard = 0
        if is_sanitized:
            share = self.budget or min(gpu.free_memory or WORKER_MEMORY for gpu in self.gpus)
            defaults[GUARD_MEMORY] = str(share // _GUARD_SHARE // 2**20)
            for_guard = min(
                int(given.get(GUARD_MEMORY, defaults[GUARD_MEMORY])) * 2**20, share // 2
            )
        if self.budget is not None:
            fraction = f"{self.budget / self.gpus[0].memory:.4f}"
            defaults["CUPY_GPU_MEMORY_LIMIT"] = str(self.budget - for_guard)
            defaults["HARNESS_GPU_MEMORY_FRACTION"] = fraction
            if "XLA_CLIENT_MEM_FRACTION" not in given:  # JAX refuses the two together.
                defaults["XLA_PYTHON_CLIENT_MEM_FRACTION"] = fraction
        return variables | {key: value for key, value in defaults.items() if key not in given}


def spread(gpus: Sequence[Gpu], workers: int, others: Counter[str]) -> list[Slot]:
    """Plan slots for up to `workers`, each on the GPU where it gets the most memory.

    `others` counts the slots that other runs hold, by the UUID of the GPU. Nothing is locked here.
    """
    mine: Counter[str] = Counter()
    placed: list[Gpu] = []
    for _ in range(workers):
        open_gpus = [gpu for gpu in gpus if mine[gpu.uuid] < _free_slots(gpu, others[gpu.uuid])]
        if not open_gpus:
            break
        gpu = max(
            open_gpus,
            key=lambda gpu: (gpu.free_memory or 1) / (mine[gpu.uuid] + others[gpu.uuid] + 1),
        )
        mine[gpu.uuid] += 1
        placed.append(gpu)
    return [Slot((gpu,), _budget(gpu, mine[gpu.uuid], others[gpu.uuid])) for gpu in placed]


def _slot_count(gpu: Gpu) -> int:
    """Return the number of workers that fit on a GPU when it is empty."""
    return 1 if gpu.exclusive_process else max(1, min(MAX_SLOTS, gpu.memory // WORKER_MEMORY))


def _free_slots(gpu: Gpu, others: int) -> int:
    """Return the number of workers that fit on a GPU beside the `others` that are on it."""
    fit = gpu.free_memory // WORKER_MEMORY if gpu.memory else 1
    return min(fit, _slot_count(gpu) - others)


def _budget(gpu: Gpu, mine: int, others: int) -> int | None:
    """Return the bytes for one worker's arrays: an even share of what is free, less its context."""
    if mine + others == 1:
        return None
    return max(gpu.free_memory // (mine + others), WORKER_MEMORY) - _CONTEXT_MEMORY


@contextlib.contextmanager
def share(gpus: Sequence[Gpu], workers: int, wait: Callable[[], None]) -> Iterator[list[Slot]]:
    """Hold slots for at least one worker and at most `workers`, beside other runs.

    While no slot is free, `wait` is called between tries. A GPU that admits only one process is
    passed over if some other program has it, and it is an error if all stay so.
    """
    taken: set[str] = set()
    tries = 0
    while True:
        with contextlib.ExitStack() as held:
            slots = _try_sharing([gpu for gpu in gpus if gpu.uuid not in taken], workers, held)
            found = {slot.gpus[0].uuid for slot in slots if is_taken(slot.gpus[0])}
            if slots and not found:
                yield slots
                return
        taken |= found
        if len(taken) == len(gpus):
            tries += 1
            if tries == _TRIES_WHILE_TAKEN:
                raise _taken_error(gpus[0])
        elif found:
            continue
        taken.clear()
        wait()
        gpus = refreshed(gpus)


def _taken_error(gpu: Gpu) -> MachineError:
    return MachineError(
        f"{gpu.name} is in exclusive-process mode, and another program is using it",
        "end the program that `nvidia-smi` lists, or choose a GPU with CUDA_VISIBLE_DEVICES",
    )


def _try_sharing(gpus: Sequence[Gpu], workers: int, held: contextlib.ExitStack) -> list[Slot]:
    """Try once to take slots, and put their locks on `held`. Return none if the run must wait."""
    uses = {gpu.uuid: held.enter_context(contextlib.ExitStack()) for gpu in gpus}
    open_gpus = [
        gpu
        for gpu in gpus
        if _is_free(gpu, "queue") and _try_lock(gpu, "use", fcntl.LOCK_SH, uses[gpu.uuid])
    ]
    free = {
        gpu.uuid: [index for index in range(_slot_count(gpu)) if _is_free(gpu, f"seat{index}")]
        for gpu in open_gpus
    }
    others = Counter({gpu.uuid: _slot_count(gpu) - len(free[gpu.uuid]) for gpu in open_gpus})
    if len(open_gpus) == len(gpus) and not others.total() and not any(map(has_room, gpus)):
        raise too_little_memory(gpus)  # No run holds the memory, so waiting would not help.
    slots = spread(open_gpus, workers, others)
    for slot in slots:
        gpu = slot.gpus[0]
        if not _try_lock(gpu, f"seat{free[gpu.uuid].pop(0)}", fcntl.LOCK_EX, held):
            return []  # Another run was quicker.
    for unused in uses.keys() - {slot.gpus[0].uuid for slot in slots}:
        uses[unused].close()
    return slots


@contextlib.contextmanager
def reserve(gpus: Sequence[Gpu], wait: Callable[[], None]) -> Iterator[list[Slot]]:
    """Hold one slot with all of `gpus`, and keep other runs off them.

    While another run uses one, `wait` is called between tries.
    """
    with contextlib.ExitStack() as held:
        for kind in ("queue", "use"):
            for gpu in sorted(gpus, key=lambda gpu: gpu.uuid):  # One order prevents a deadlock.
                while not _try_lock(gpu, kind, fcntl.LOCK_EX, held):
                    wait()
        for gpu in gpus:
            tries = 0
            while is_taken(gpu):
                tries += 1
                if tries == _TRIES_WHILE_TAKEN:
                    raise _taken_error(gpu)
                wait()
        yield [Slot(tuple(gpus))]


def refreshed(gpus: Sequence[Gpu]) -> list[Gpu]:
    """Return the same GPUs, with the memory that is free now."""
    now = {gpu.uuid: gpu for gpu in probe_machine().gpus}
    return [now.get(gpu.uuid, gpu) for gpu in gpus]


def _is_free(gpu: Gpu, kind: str) -> bool:
    """Say whether nobody holds one of a GPU's lock files exclusively."""
    with contextlib.ExitStack() as held:
        return _try_lock(gpu, kind, fcntl.LOCK_SH, held)


def _try_lock(gpu: Gpu, kind: str, mode: int, held: contextlib.ExitStack) -> bool:
    """Lock one of a GPU's files until `held` is closed, and say whether that worked. Never wait."""
    fd = _open_lock_file(f"{re.sub(r'[^A-Za-z0-9-]', '_', gpu.uuid)}.{kind}")
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        return False
    held.callback(os.close, fd)
    return True


def _open_lock_file(name: str) -> int:
    """Open a lock file, and create it and its folder if they are missing.

    All users of the machine lock the same files. So the folder is writable by all, and a file is
    opened for reading, which is enough for a lock.
    """
    # The folder is not under TMPDIR, which CI runners set apart for each job.
    folder = Path(os.environ.get("HARNESS_GPU_LOCK_DIR") or "/tmp/harness-gpu-locks")
    try:
        with contextlib.suppress(FileNotFoundError):
            return os.open(folder / name, os.O_RDONLY | os.O_NOFOLLOW)
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o1777)
        with contextlib.suppress(FileExistsError):
            created = os.open(folder / name, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
            os.fchmod(created, 0o444)
            return created
        return os.open(folder / name, os.O_RDONLY | os.O_NOFOLLOW)
    except OSError as error:
        raise MachineError(
            f"can't open the GPU lock {folder / name}: {error.strerror}",
            "set HARNESS_GPU_LOCK_DIR to a folder that all runs on this machine can write to",
        ) from None
