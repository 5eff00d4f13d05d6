"""Holding a CPU suite back to the releases that its GPU twin's library allows.

If CuPy caps NumPy, then the CPU suite gets that NumPy too, so that their results can be compared.
The GPU suite's locks for other CUDA majors follow in the same way. Nothing else that one suite asks
for moves another.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from harness.config import Project, Resolution
from harness.locks.errors import Unresolvable
from harness.locks.inputs import suite_requirements
from harness.locks.pins import Lock, Pin
from harness.locks.requirements import GPU_LIBRARIES, LAST_PATCH, name_of
from harness.locks.resolution.resolver import Request, resolve_request
from harness.locks.twins import gpu_twin
from harness.model import LockId

#: Resolves a lock again from preferred pins and within constraints. It may raise `Unresolvable`.
ResolveAgain = Callable[[LockId, Mapping[str, Pin], Sequence[str]], Lock]


def apply_gpu_caps(
    project: Project,
    locks: Mapping[LockId, Lock],
    may_move: Callable[[LockId, str], bool],
    resolve_again: ResolveAgain,
) -> dict[LockId, Lock]:
    """Return the locks of one Python, each within the caps that it follows, where it can be.

    `may_move` says whether a package of a lock may be moved for that. No GPU library is downgraded:
    an old release of it may fit anything because it has no caps, and that is no gain.
    """
    capped = dict(locks)
    for lock_id, lock in locks.items():
        limits = [f"{pin.name}>={_public(pin)}" for pin in _libraries(project, lock_id, lock)]
        for leader in _leaders(project, lock_id, locks):
            newer = [
                pin
                for name, pin in capped[lock_id].pins.items()
                if _is_newer(pin, locks[leader].pins.get(name)) and may_move(lock_id, name)
            ]
            for cap in _caps(project, leader, locks[leader], lock, newer):
                bound = f"{cap.name}<={_public(cap)}"
                try:
                    prefer = {**capped[lock_id].pins, cap.name: cap}
                    capped[lock_id] = resolve_again(lock_id, prefer, [*limits, bound])
                except Unresolvable:
                    continue
                limits.append(bound)
    return capped


def _leaders(project: Project, lock_id: LockId, locks: Mapping[LockId, Lock]) -> list[LockId]:
    """Return the GPU locks whose caps a lock follows."""
    if project.suite(lock_id.suite).resolution is not Resolution.NEWEST:
        return []
    suite = lock_id.suite if lock_id.cuda else gpu_twin(project, lock_id)
    platform = project.platform(lock_id)
    return [
        one
        for one in locks
        if one != lock_id and one.suite == suite and project.platform(one) == platform
    ]


def _libraries(project: Project, lock_id: LockId, lock: Lock) -> list[Pin]:
    """Return the pins of a lock's GPU libraries: those under `cuda`, and any that we know."""
    if not lock_id.cuda:
        return []
    for_cuda = set(map(name_of, project.suite(lock_id.suite).cuda[lock_id.cuda]))
    return [
        pin
        for name, pin in lock.pins.items()
        if pin.version
        and (name in for_cuda or any(re.fullmatch(one, name) for one in GPU_LIBRARIES.values()))
    ]


def _caps(
    project: Project, leader: LockId, lock: Lock, follower: Lock, newer: Sequence[Pin]
) -> Iterator[Pin]:
    """For each `newer` pin that the leader's libraries rule out, yield the newest that they allow.

    The libraries are resolved alone, so that no other requirement of their suite has a say.
    """
    libraries = [one for one in _libraries(project, leader, lock) if one.name not in follower.pins]
    if not libraries or not newer:
        return
    names = {pin.name for pin in libraries}
    asked = (Requirement(text) for text in suite_requirements(project, leader))
    with_extras = [f"{one.name}[{','.join(one.extras)}]" for one in asked if name_of(one) in names]
    whole = Request.of(project, leader)
    alone = replace(
        whole,
        requirements=[*(pin.requirement for pin in libraries), *with_extras],
        constraints=(),
        overrides=[name_of(text) for text in whole.overrides],
        patch=LAST_PATCH,
        hashes=False,
    )
    for pin in newer:
        with_it = replace(alone, requirements=[*alone.requirements, pin.name])
        if not _resolved(with_it.within([f"{pin.name}=={_public(pin)}"])):
            below = _resolved(with_it.within([f"{pin.name}<{_public(pin)}"]))
            if below:
                yield below.pins[pin.name]


def _resolved(request: Request) -> Lock | None:
    try:
        return resolve_request(request)
    except Unresolvable:
        return None


def _is_newer(pin: Pin, other: Pin | None) -> bool:
    both = pin.version and other and other.version
    return bool(both and other and Version(_public(pin)) > Version(_public(other)))


def _public(pin: Pin) -> str:
    return (pin.version or "").partition("+")[0]
