"""`resolution: oldest`: the lowest release that each direct requirement allows and that installs.

What those releases need is as new as they allow. So are the tools that run the tests, unless they
have a floor: nobody means the first release of pytest or of a plugin by leaving its floor out.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness import uv
from harness.locks.errors import Unresolvable
from harness.locks.inputs import ALWAYS, suite_requirements, under_test
from harness.locks.pins import Lock, Pin
from harness.locks.releases import Catalogue, File
from harness.locks.requirements import name_of
from harness.locks.resolution.installable import excluding, resolve_without, with_wheel
from harness.locks.resolution.resolver import Request, resolve_request
from harness.locks.resolution.runnable import pytest_floors
from harness.machine.platforms import is_this_machine
from harness.machine.pythons import locate_python

#: After this many source archives of a package have failed to build, only its wheels are taken.
MAX_FAILED_BUILDS = 3

_FLOOR_OPERATORS = (">=", ">", "==", "===", "~=")


def resolve_oldest(request: Request, catalogue: Catalogue) -> Lock:
    """Return the oldest lock of a request, with notes on each pin that is not at its floor."""
    bounds = direct_bounds(request)
    floorless = [name for name, bound in bounds.items() if not _has_floor(bound)]
    current = _tools(request, floorless)
    lowered = {name: bound for name, bound in bounds.items() if name not in current}
    prefer = {name: pin for name, pin in request.prefer.items() if name not in lowered}
    floors = pytest_floors(request.lock_id.python, of_one_day=bool(request.moment))
    request = replace(request.within(floors), prefer=prefer)
    newest = resolve_request(request).pins
    request = request.within(newest[name].requirement for name in current if newest[name].version)
    lock = _Lowest(replace(request, lowest=True, refresh=False), catalogue, lowered).resolve()
    notes = [
        *_floorless_notes(request, lock, floorless, current),
        *_above_floor_notes(request, lock, lowered, floorless, catalogue),
    ]
    return replace(lock, notes=tuple(notes))


def direct_bounds(request: Request) -> dict[str, SpecifierSet]:
    """Return all the bounds on each package that a request asks of an index by name."""
    direct = list(map(Requirement, request.requirements))
    overrides = list(map(Requirement, request.overrides))
    replaced = set(map(name_of, overrides))
    limits = [one for one in direct if name_of(one) not in replaced]
    limits += [*overrides, *map(Requirement, request.constraints)]
    bounds = {name_of(one): SpecifierSet() for one in direct}
    for limit in limits:
        if name_of(limit) in bounds:
            bounds[name_of(limit)] &= limit.specifier
    from_url = {name_of(limit) for limit in limits if limit.url}
    return {name: bound for name, bound in bounds.items() if name not in from_url}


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


class _Lowest:
    """Resolves to the lowest releases, and goes up from each one that does not install."""

    def __init__(
        self, request: Request, catalogue: Catalogue, lowered: Mapping[str, SpecifierSet]
    ) -> None:
        self._request, self._catalogue = request, catalogue
        self._files = catalogue.look_up(lowered)
        #: Unless its bounds leave no other choice, a package must have a wheel.
        self._bounds = lowered
        self._failures: Counter[str] = Counter()
        self._built: set[Pin] = set()

    def resolve(self) -> Lock:
        # They are kept out from the start, since uv would build each to learn what it needs.
        known = {name: self._unfit(name, files) for name, files in self._files.items()}
        self._request = self._request.within(excluding(known))
        while True:
            try:
                lock = self._resolve()
            except Unresolvable as error:
                refusal = error.refusal
                if not isinstance(refusal, uv.PackageFailed) or not self._pass_over(refusal):
                    raise
                continue
            if not any(map(self._fails_to_build, lock.pins.values())):
                return lock

    def _resolve(self) -> Lock:
        """Resolve with a wheel for each indirect pin too, if there is any way to."""
        try:
            return resolve_without(self._request, self._catalogue, self._unfit)
        except Unresolvable:
            return resolve_request(self._request)

    def _unfit(self, name: str, files: Sequence[File]) -> set[Version]:
        bound = self._bounds.get(name, SpecifierSet())
        allowed = [file for file in files if bound.contains(file.version, prereleases=True)]
        return without_wheel(self._request, allowed)

    def _fails_to_build(self, pin: Pin) -> bool:
        """Build a lowered pin that has no wheel, and pass over it if that fails.

        Only a machine with the lock's Python and platform can try that.
        """
        request, files = self._request, self._files.get(pin.name)
        if not files or not pin.version or pin in self._built:
            return False
        if Version(pin.version) in with_wheel(request, files):
            return False
        interpreter = locate_python(request.lock_id.python)
        if not interpreter or not is_this_machine(request.inputs.platform):
            return False
        self._built.add(pin)
        with uv.scratch() as folder:
            uv.create_venv(interpreter, folder / "env")
            try:
                python = folder / "env/bin/python"
                uv.install_pins(python, [pin.requirement], request.indexes, from_source=[pin.name])
            except uv.PackageFailed as refusal:
                return self._pass_over(refusal)
        return False

    def _pass_over(self, refusal: uv.PackageFailed) -> bool:
        """Keep a release that does not build out. Return whether it is worth resolving again."""
        name = refusal.package
        self._failures[name] += 1
        if name not in self._files or not refusal.version:
            return False
        failed, files = {Version(refusal.version)}, self._files[name]
        if self._failures[name] == MAX_FAILED_BUILDS:
            failed |= {file.version for file in files} - with_wheel(self._request, files)
        self._request = self._request.within(excluding({name: failed}))
        return self._failures[name] <= MAX_FAILED_BUILDS


def _has_floor(bound: SpecifierSet) -> bool:
    return any(one.operator in _FLOOR_OPERATORS for one in bound)


def _tools(request: Request, floorless: Sequence[str]) -> list[str]:
    """Return those of the packages with no floor that stay current.

    They are pytest, its plugins, and what only a dependency group asks for.
    """
    project, lock_id = request.project, request.lock_id
    projects = under_test(project, lock_id.suite)
    ungrouped = [(structs.replace(spec, groups=()), metadata) for spec, metadata in projects]
    declared = request.inputs.declared.requires if request.inputs.declared else ()
    asked = set(map(name_of, [*suite_requirements(project, lock_id, ungrouped), *declared]))
    return [name for name in floorless if name.split("-")[0] == "pytest" or name not in asked]


def _floorless_notes(
    request: Request, lock: Lock, floorless: Sequence[str], current: Sequence[str]
) -> Iterator[str]:
    suite = f"suite '{request.lock_id.suite}'"
    for name in (one for one in floorless if one not in current):
        yield (
            f"{name} has no floor, so {suite} gets {lock.pins[name].label}; "
            f"declare one, like {name}>=VERSION, or add that to the suite's 'constraints'"
        )
    if tools := [name for name in current if name not in ALWAYS]:
        yield f"these test tools have no floor, and stay current in {suite}: {', '.join(tools)}"


def _above_floor_notes(
    request: Request,
    lock: Lock,
    lowered: Mapping[str, SpecifierSet],
    floorless: Sequence[str],
    catalogue: Catalogue,
) -> Iterator[str]:
    """Yield a sentence for each pin that is above the lowest release within its bounds."""
    for name, files in catalogue.look_up(lowered.keys() - set(floorless)).items():
        allowed = lowered[name].filter({file.version for file in files if not file.yanked})
        lowest, version = min(allowed, default=None), Version(lock.pins[name].version or "0")
        if lowest and Version(lowest.public) < Version(version.public):
            has_wheel = lowest in with_wheel(request, files)
            why = (
                "another pin or this Python rules that out"
                if has_wheel
                else "that has no wheel for it"
            )
            yield f"{request.lock_id.name} has {name} {version}, and not its floor {lowest}: {why}"
