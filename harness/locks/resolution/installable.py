"""Keeping releases that have no file for a lock's Python out of a resolution."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from packaging.version import Version

from harness import uv
from harness.locks.pins import Lock
from harness.locks.releases import Catalogue, File
from harness.locks.resolution.resolver import Request, platform_of, resolve_request
from harness.locks.tags import supported_tags, wheel_rank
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
        return {file.version for file in files} - buildable - with_wheel(request, files)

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
    tags = supported_tags(request.lock_id.python, request.inputs.platform)
    return {
        pin.name: Version(pin.version or "")
        for pin in released
        if all(wheel_rank(link.name, tags) is None for link in listed.get(pin.name, ()))
    }


def excluding(versions: Mapping[str, Iterable[Version]]) -> list[str]:
    """Return the constraints that keep these versions of each package out."""
    return [f"{name}!={version}" for name in versions for version in sorted(versions[name])]


def without_wheel(request: Request, files: Sequence[File]) -> set[Version]:
    """Return the versions of a package that were not made for the lock's Python and platform.

    Such a release has no wheel that fits, although another release has. One that has no wheel at
    all may well install from its source, unless the package is a compiled one.
    """
    if not (fitting := with_wheel(request, files)):
        return set()
    wheels = [file for file in files if file.is_wheel]
    is_compiled = not any(file.name.endswith("-any.whl") for file in wheels)
    return {file.version for file in (files if is_compiled else wheels)} - fitting


def with_wheel(request: Request, files: Iterable[File]) -> set[Version]:
    """Return the versions that have a wheel for the lock's Python and platform."""
    tags = supported_tags(request.lock_id.python, request.inputs.platform)
    by_tag = defaultdict(set)
    for file in (one for one in files if one.is_wheel):
        by_tag["-".join(file.name.split("-")[-3:])].add(file.version)
    fitting = (versions for tag, versions in by_tag.items() if wheel_rank(tag, tags) is not None)
    return set().union(*fitting)
