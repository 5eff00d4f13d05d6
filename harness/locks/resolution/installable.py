"""Keeping releases that have no file for a lock's Python out of a resolution."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from packaging.version import Version

from harness.locks.pins import Lock
from harness.locks.releases import Catalogue, File
from harness.locks.resolution.resolver import Request, resolve_request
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
        pinned = {name: Version(pin.version) for name, pin in lock.pins.items() if pin.version}
        found = {name: unfit(name, files) for name, files in catalogue.look_up(pinned).items()}
        wrong = {name: versions for name, versions in found.items() if pinned[name] in versions}
        if not wrong:
            return lock
        request = request.within(excluding(wrong))


def excluding(versions: Mapping[str, Iterable[Version]]) -> list[str]:
    """Return the constraints that keep these versions of each package out."""
    return [f"{name}!={version}" for name in versions for version in sorted(versions[name])]


def with_wheel(request: Request, files: Iterable[File]) -> set[Version]:
    """Return the versions that have a wheel for the lock's Python and platform."""
    tags = supported_tags(request.lock_id.python, request.inputs.platform)
    by_tag = defaultdict(set)
    for file in (one for one in files if one.is_wheel):
        by_tag["-".join(file.name.split("-")[-3:])].add(file.version)
    fitting = (versions for tag, versions in by_tag.items() if wheel_rank(tag, tags) is not None)
    return set().union(*fitting)
