"""Asks NVML for the driver and the visible GPUs. NVML neither starts CUDA nor takes GPU memory."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import replace

from harness.base.errors import MachineError
from harness.model import Gpu

VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
T = TypeVar("T")


@dataclass(frozen=True)
class Machine:
    """The NVIDIA driver of a machine, and the GPUs that this process may use."""

    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    #: The newest CUDA that the driver supports, like "13.0".
    driver_cuda: str | None = None
    #: The reason that there is no GPU to use, if there is none.
    fault: MachineError | None = None


def probe_machine() -> Machine:
    """Describe this machine as it is now. The lack of a GPU is not raised, but put in `fault`."""
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            return _describe(pynvml)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        return Machine(fault=_driver_fault(pynvml, error))


def _driver_fault(nvml: Any, error: Any) -> MachineError:
    """Turn an error of NVML into one that says what to do about the driver."""
    if error.value == nvml.NVML_ERROR_LIBRARY_NOT_FOUND:
        return MachineError(
            "no usable GPU: no NVIDIA driver is installed (libnvidia-ml.so.1 was not found)",
            "use a machine with an NVIDIA GPU and its driver; give a container `--gpus all`",
        )
    if error.value == nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return MachineError(
            "no usable GPU: the NVIDIA driver's libraries and its kernel module differ in version",
            "reboot, to finish the driver's upgrade",
        )
    return MachineError(
        f"no usable GPU: the NVIDIA driver answers '{error}'",
        "see what `nvidia-smi` says; reload or reinstall the driver",
    )


def _describe(nvml: Any) -> Machine:
    """Describe the driver, and the GPUs that CUDA_VISIBLE_DEVICES leaves visible."""
    driver = nvml.nvmlSystemGetDriverVersion()
    version = nvml.nvmlSystemGetCudaDriverVersion()
    cards = [_card(nvml, index) for index in range(nvml.nvmlDeviceGetCount())]
    listed = os.environ.get(VISIBLE_DEVICES)
    if listed is None:
        gpus = [card for card in cards if card]
    else:
        gpus = _listed_gpus(listed, cards, lambda entry: _mig_slice(nvml, entry))
    fault = None
    if not any(cards):
        fault = MachineError(
            f"no usable GPU: the NVIDIA driver {driver} finds no card that answers",
            "see what `nvidia-smi` says; give a container `--gpus all`",
        )
    elif not gpus:
        fault = MachineError(
            f"no usable GPU: {VISIBLE_DEVICES}={listed!r} hides all {len(cards)} of this machine",
            f"unset {VISIBLE_DEVICES}, or name a GPU that `nvidia-smi -L` lists",
        )
    return Machine(tuple(gpus), driver, f"{version // 1000}.{version % 1000 // 10}", fault)


def _listed_gpus(listed: str, cards: list[Gpu | None], mig: Callable[[str], Gpu]) -> list[Gpu]:
    """Return the GPUs that a value of CUDA_VISIBLE_DEVICES selects, each with its entry as its id.

    Like CUDA, this stops at the first entry that is invalid, ambiguous or repeated.
    """
    gpus: list[Gpu] = []
    for entry in (part.strip() for part in listed.split(",")):
        matches: list[Gpu | None] = []
        if entry.startswith("MIG-"):
            matches = [mig(entry)]
        elif entry.isdecimal():
            matches = cards[int(entry) : int(entry) + 1]
        elif entry.startswith("GPU-"):
            matches = [card for card in cards if card and card.uuid.startswith(entry)]
        if len(matches) != 1 or not matches[0] or matches[0].uuid in {gpu.uuid for gpu in gpus}:
            break
        gpus.append(replace(matches[0], id=entry))
    return gpus


def _card(nvml: Any, index: int) -> Gpu | None:
    """Describe a card, or return None if it has fallen off the bus or this user may not open it."""
    try:
        handle = nvml.nvmlDeviceGetHandleByIndex(index)
        return _gpu(nvml, handle, handle, nvml.nvmlDeviceGetUUID(handle))
    except nvml.NVMLError:
        return None


def _mig_slice(nvml: Any, entry: str) -> Gpu:
    """Describe the MIG slice that an entry of CUDA_VISIBLE_DEVICES names."""
    try:
        handle = nvml.nvmlDeviceGetHandleByUUID(entry)
        return _gpu(nvml, handle, nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle), entry)
    except nvml.NVMLError:
        # NVML doesn't know every spelling that CUDA takes. So let CUDA try this one.
        return Gpu(entry, "MIG device", "", 0, 0, entry)


def _gpu(nvml: Any, handle: object, card: object, uuid: str) -> Gpu:
    """Describe the device `handle`, which is either the `card` itself or a MIG slice of it."""

    def optional(ask: Callable[[object], T], device: object) -> T | None:
        try:
            return ask(device)
        except nvml.NVMLError as error:
            if error.value in (nvml.NVML_ERROR_NOT_SUPPORTED, nvml.NVML_ERROR_NO_PERMISSION):
                return None
            raise

    capability = optional(nvml.nvmlDeviceGetCudaComputeCapability, card) or ()
    memory = optional(nvml.nvmlDeviceGetMemoryInfo, handle)
    total, free = (memory.total, memory.free) if memory else (0, 0)
    name = nvml.nvmlDeviceGetName(handle)
    return Gpu(uuid, name, ".".join(map(str, capability)), total, free, uuid)
