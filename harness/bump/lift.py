"""Whether a hold is still needed."""

from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec.structs import replace

from harness.bisect.oracles.symptom import scope_of
from harness.bump import baseline
from harness.config import Project
from harness.envs.env import Say
from harness.locks import Lock, Uninstallable, Unresolvable, moves
from harness.locks.holds import Hold
from harness.locks.releases import between, releases
from harness.model import LockId, Verdict
from harness.model.test_ids import is_under
from harness.runner import RunRequest
from harness.trials.workspace import open_workspace

#: Releases that are tried below the newest, if that one still fails.
MAX_OLDER = 4

#: The newest lock of a lock under all other holds, and these constraints.
Plan = Callable[[LockId, Sequence[str]], Lock]


def reviewed(
    project: Project,
    hold: Hold,
    judges: Sequence[LockId],
    passing: Callable[[LockId], Collection[str]],
    plan: Plan,
    say: Say,
) -> Hold | None:
    """The hold as it should now be: gone, at a newer release, or as it was.

    `passing` gives the tests that must not turn into skips.
    """
    first = judges[0]

    def passes(constraints: Sequence[str]) -> bool:
        try:
            return all(
                _passes(project, t, plan(t, constraints), hold, passing(t), say) for t in judges
            )
        except (Unresolvable, Uninstallable):
            return False

    try:
        free, held = (plan(first, limits) for limits in ([], [hold.constraint]))
    except Unresolvable:
        return hold
    move = next((move for move in moves(held, free) if move.name == hold.name), None)
    if not move:
        return hold
    if passes([]):
        return None
    newest = move.new.version if move.new else None
    for release, following in _older(project, first, hold, newest):
        if passes([f"{hold.name}=={release}"]):
            return replace(hold, at=release, first_bad=following)
    return hold


def _older(
    project: Project, lock_id: LockId, hold: Hold, newest: str | None
) -> Iterator[tuple[str, str]]:
    """From the newest down, each with the release that follows it."""
    if newest and not hold.at.startswith("git+"):
        listed = [one.version for one in releases(project, lock_id, hold.name) if not one.yanked]
        line = [newest, *between(listed, newest, hold.at)]
        if hold.first_bad in line:
            del line[line.index(hold.first_bad) :]
        yield from zip(line[1 : MAX_OLDER + 1], line, strict=False)


def _passes(
    project: Project, lock_id: LockId, lock: Lock, hold: Hold, passed: Collection[str], say: Say
) -> bool:
    """A test that no longer exists is no reason for a hold."""
    scopes = tuple(dict.fromkeys(map(scope_of, hold.tests)))
    with open_workspace(RunRequest.for_lock(project, lock_id), say) as workspace:
        run = workspace.run(None, lock, () if "" in scopes else scopes)
    passes = not (run.problems or run.counts[Verdict.REGRESSION] or run.counts[Verdict.FIXED])
    passes = passes and not baseline.lost({test for test in passed if is_under(test, scopes)}, run)
    label = pin.label if (pin := lock.pins.get(hold.name)) else "gone"
    say(f"{lock_id.path}: with {hold.name} {label}, the held tests {'pass' if passes else 'fail'}")
    return passes
