"""`resolution: oldest`: the lowest release that each direct requirement allows and that installs.

What those releases need is as new as they allow. So are the tools that run the tests, unless they
have a floor: nobody means the first release of a plugin by leaving its floor out. Only pytest and
xdist stay current even where that keeps another package off its floor.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.base.text import some
from harness.locks.inputs import ALWAYS, suite_requirements, under_test
from harness.locks.pins import Lock
from harness.locks.releases import Catalogue, with_wheel
from harness.locks.requirements import name_of
from harness.locks.resolution.lowering import Lowering
from harness.locks.resolution.resolver import Request, resolve_request
from harness.locks.resolution.runnable import pytest_floors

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
    ours = [newest[name] for name in ALWAYS if name in current]
    request = replace(request.within(pin.requirement for pin in ours), refresh=False)
    lock = Lowering(request, catalogue, lowered).resolve()
    notes = [
        *_floorless_notes(request, lock, floorless, current),
        *_above_floor_notes(request, lock, lowered, floorless, catalogue),
    ]
    at_floors = tuple(lock.pins[name].requirement for name in sorted(lowered))
    return replace(lock, inputs=replace(request.inputs, floors=at_floors), notes=tuple(notes))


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
        yield f"these test tools have no floor, and stay recent in {suite}: {', '.join(tools)}"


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
            users = [pin.name for pin in lock.pins.values() if name in pin.needs]
            why = "this Python or another floor rules that out"
            if lowest not in with_wheel(files, request.tags):
                why = "that has no wheel for it"
            elif users:
                why += f", or what needs it does ({some(users, 5)})"
            yield f"{request.lock_id.name} has {name} {version}, and not its floor {lowest}: {why}"
