"""Keeping releases that have no file for a lock's Python out of a resolution."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from packaging.version import Version

from harness import uv
from harness.locks.pins import Lock
from harness.locks.releases import Catalogue, File, with_wheel
from harness.locks.resolution.resolver import Request, platform_of, resolve_request
from harness.locks.tags import wheel_rank
from harness.machine.pythons import RUNNING, locate_python

#: Returns the versions of a package to keep out, given its name and its files.
Unfit = Callable[[str, Sequence[File]], set[Version]]


def resolve_for_build_of_python(request: Request, catalogue: Catalogue) -> Lock:
    """Resolve a request to releases that install with or without the GIL, as the lock's Python is.

    uv knows that only from an interpreter. If this machine has none of the right kind, the files
    of each pin are checked here.
    """
    lock_id = request.lock_id
    if lock_id.free_threaded == RUNNING.endswith("t") or locate_python(lock_id.python):
        return resolve_request(request)

    def unfit(name: str, files: Sequence[File]) -> set[Version]:
        buildable = {file.version for file in files if not file.is_wheel}
        return {file.version for file in files} - buildable - with_wheel(files, request.tags)

    return resolve_without(request, catalogue, unfit)


def resolve_without(request: Request, catalogue: Catalogue, unfit: Unfit) -> Lock:
    """Resolve a request again and again, until no pin is an unfit release of its package."""
    while True:
        lock = resolve_request(request)
        pinned = _pins_without_wheel(request, lock)
        found = {name: unfit(name, files) for name, files in catalogue.look_up(pinned).items()}
        wrong = {name: versions for name, versions in found.items() if pinned[name] in versions}
        if not wrong:
            return lock
        request = request.within(excluding(wrong))


def _pins_without_wheel(request: Request, lock: Lock) -> dict[str, Version]:
    """Return the pins for which uv knows no wheel that fits. It has their pages in its cache."""
    released = [pin for pin in lock.pins.values() if pin.version]
    platform = platform_of(request.project, request.lock_id, request.patch)
    lines = [pin.requirement for pin in released]
    try:
        listed = uv.list_files(lines, platform, request.indexes, with_dependencies=False)
    except uv.Refusal:
        listed = {}
    return {
        pin.name: Version(pin.version or "")
        for pin in released
        if all(wheel_rank(link.name, request.tags) is None for link in listed.get(pin.name, ()))
    }


def excluding(versions: Mapping[str, Iterable[Version]]) -> list[str]:
    """Return the constraints that keep these versions of each package out."""
    return [f"{name}!={version}" for name in versions for version in sorted(versions[name])]
