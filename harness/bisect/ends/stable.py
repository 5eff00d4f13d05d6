"""The default ends of a bisection for an oldest or a nightly suite."""

from dataclasses import replace

from msgspec import structs

from harness.base.text import some
from harness.config import Project, Resolution
from harness.envs.env import Say
from harness.locks import Lock, holds, moves, stored_lock
from harness.locks.resolution.nightly import nightly_lock
from harness.locks.resolution.suite import resolve_suite
from harness.locks.twins import stable_twin
from harness.model import LockId, Run
from harness.runs.pins import recorded_lock


def stable_pins(project: Project, lock_id: LockId) -> tuple[str, Lock]:
    """Return the pins of the good end, after their label.

    For a nightly suite that is its stable twin's lock. An oldest suite, or one that has no twin,
    gets its own requirements at their newest releases, which are the twin's where it has them.
    """
    suite, twin = project.suite(lock_id.suite), stable_twin(project, lock_id)
    stable = stored_lock(project, twin) if twin else None
    if suite.is_nightly and twin and stable:
        return twin.path, stable
    indexes = () if suite.is_nightly else suite.indexes
    newest = structs.replace(suite, resolution=Resolution.NEWEST, indexes=indexes)
    config = structs.replace(
        project.config, suites={**project.config.suites, lock_id.suite: newest}
    )
    lock = resolve_suite(
        replace(project, config=config),
        lock_id,
        prefer=stable.pins if stable else None,
        constraints=holds.constraints(project, lock_id),
    )
    return "the newest releases", replace(lock, notes=())


def nightly_pins(
    project: Project, lock_id: LockId, red_run: Run | None, say: Say
) -> tuple[str, Lock]:
    """Return the pins of a nightly suite's bad end, after their label.

    They are those of the red run, except that today's replace any that can no longer be had.
    """
    recorded = recorded_lock(red_run.environment) if red_run else None
    lock = nightly_lock(project, lock_id, like=recorded)
    if not red_run or not recorded:
        return "today's nightlies", lock
    gone = [str(move) for move in moves(recorded, lock)]
    gone += [
        f"{name} {pin.label} was uploaded again"
        for name, pin in lock.pins.items()
        if (old := recorded.pins.get(name)) and old.same_release(pin) and old != pin
    ]
    if gone:
        say(f"some pins of the red run can't be had any more, so today's are taken: {some(gone)}")
    return "today's nightlies" if gone else f"the pins of run {red_run.id}", lock
