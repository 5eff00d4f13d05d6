"""The GPU libraries among a suite's packages."""

import re
from collections.abc import Iterable

from harness.base.errors import InputError, MachineError
from harness.locks.requirements import GPU_LIBRARIES, name_of


def gpu_libraries(requirements: Iterable[str]) -> list[str]:
    """Return the module names of the GPU libraries that these requirements ask for."""
    names = set(map(name_of, requirements))
    return [
        module
        for module, pattern in GPU_LIBRARIES.items()
        if any(re.fullmatch(pattern, name) for name in names)
    ]


def check_one_cupy(packages: Iterable[str], lock: str | None) -> None:
    """Refuse packages that hold two builds of CuPy, which overwrite each other's files.

    `lock` is where the packages come from, or None if the user installed them.
    """
    found = sorted(name for name in packages if re.fullmatch(r"cupy(-cuda.*|-rocm.*)?", name))
    if len(found) < 2:
        return
    names = " and ".join(found)
    if lock is None:
        fix = f"pip uninstall {' '.join(found)}, then install one"
        raise MachineError(f"{names} are installed together, and overwrite each other", fix)
    fix = "ask for one under each CUDA major in harness.yaml, then run: harness lock"
    raise InputError(f"{lock} has {names}, which overwrite each other", fix)
