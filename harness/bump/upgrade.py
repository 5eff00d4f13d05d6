"""The loop of a bump: upgrade, run, bisect and hold until every lock is green, then write."""

import dataclasses
import signal
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from harness import uv
from harness.base.errors import MachineError
from harness.base.files import write_all
from harness.base.text import count, gist
from harness.bisect import render_culprit
from harness.bisect.bisection import bisect
from harness.bisect.ends import End
from harness.bisect.request import BisectRequest, in_order, like
from harness.bisect.result import Bisection, Culprit, Unexplained
from harness.bump import holds, render, slowdowns
from harness.bump.baseline import Baseline, choose_locks, lost_tests
from harness.bump.guard import Snapshot
from harness.bump.left_alone import why_left_alone
from harness.bump.result import Bump, Lost, Moved, Stuck, Upgraded
from harness.config import Project
from harness.envs.env import Say
from harness.locks import Lock, PinError, Uninstallable, Unresolvable, moves
from harness.locks.holds import Hold, constraints_of, holds_path, load_holds, render_holds
from harness.locks.resolution.plan import plan_locks
from harness.model import LockId, Run, Verdict
from harness.runner import RunRequest
from harness.trials.trial import WHOLE_RUN, red_tests
from harness.trials.workspace import LibraryFailed, open_workspace

#: The most rounds of planning, running and holding back, for one Python.
MAX_ROUNDS = 12

_ALLOW_SKIPS = "if the tests are meant not to run, use `harness bump --allow-skips`"


class _StillRed(Exception):
    """No hold makes a lock green."""

    def __init__(self, lock_id: LockId, *unexplained: Unexplained) -> None:
        super().__init__()
        self.stuck = Stuck(lock_id.path, unexplained)


def bump(
    project: Project,
    suites: Collection[str],
    pythons: Collection[str],
    say: Say,
    allow_skips: bool = False,
) -> Bump:
    """Upgrade the locks of some suites and Pythons, or of all, and hold back what breaks tests.

    If one lock can't be made green, no file is changed.
    """
    chosen, skipped = choose_locks(project, suites, pythons)
    for one in skipped:
        say(f"{one.lock} stays as it is: {one.reason}")
    if all(why_left_alone(project, name) for name in suites or project.config.suites):
        return Bump(summary="Nothing to upgrade", changed=False, green=True, skipped=skipped)
    if not chosen:
        raise MachineError("no suite can run on this machine", "run `harness doctor`")
    upgrader = _Upgrader(project, chosen, say, allow_skips)
    try:
        for python in dict.fromkeys(lock_id.python for lock_id in chosen):
            upgrader.upgrade(python)
    except _StillRed as error:
        return Bump(
            summary=f"No lock was changed, since {error.stuck.lock} can't be made green",
            changed=False,
            green=False,
            culprits=upgrader.culprits,
            skipped=skipped,
            stuck=error.stuck,
        )
    return replace(upgrader.write(), skipped=skipped)


class _Upgrader:
    """Upgrades locks in memory, one Python at a time, and at the end writes them all.

    A round plans the newest locks of one Python under the holds so far, and runs their suites in
    turn. The first lock that is red, or does not build, leads to a new hold. That may change the
    other locks too, so a new round starts. A lock that was green and has not changed is not rerun.
    """

    def __init__(
        self, project: Project, chosen: Sequence[LockId], say: Say, allow_skips: bool
    ) -> None:
        self._project, self._chosen, self._say = project, chosen, say
        self._pythons = tuple(dict.fromkeys(one.python for one in project.lock_files()))
        self._allow_skips = allow_skips
        self._snapshot = Snapshot(project, chosen)
        self._baseline = Baseline(project, chosen, say)
        self._holds = holds.HoldChanges(
            load_holds(project), self._pythons, self._baseline.locks, say
        )
        #: The pins on which each lock was last green, and the record of that run.
        self._green: dict[LockId, tuple[Lock, Upgraded]] = {}
        #: By headline, so that a culprit which several locks share is reported once.
        self._culprits: dict[str, Culprit] = {}

    @property
    def culprits(self) -> tuple[Culprit, ...]:
        """What the bisections have found so far."""
        return tuple(self._culprits.values())

    def upgrade(self, python: str) -> None:
        """Make the chosen locks of one Python green, or raise `_StillRed`."""
        lock_ids = [lock_id for lock_id in self._chosen if lock_id.python == python]
        for hold in list(self._holds.current):
            self._review(hold, python)
        for _ in range(MAX_ROUNDS):
            self._snapshot.check()
            try:
                planned = self._plan(lock_ids, self._holds.current)
            except Unresolvable as error:
                if not isinstance(error.refusal, uv.PackageFailed):
                    raise
                self._hold_unbuildable(error.lock_id or lock_ids[0], None, error)
                continue
            if all(self._run_or_hold(lock_id, planned[lock_id]) for lock_id in lock_ids):
                return
        reason = f"it is still red after {MAX_ROUNDS} rounds of holding back"
        fix = "use `harness lock --upgrade PACKAGE`"
        raise _StillRed(lock_ids[0], Unexplained((), reason, fix))

    def write(self) -> Bump:
        """Write the locks and the holds that have changed, and return what was done."""
        changes, path = self._holds, holds_path(self._project)
        files = {
            self._project.root / lock_id.path: lock.text
            for lock_id, (lock, _) in self._green.items()
            if lock is not self._baseline.present[lock_id]
        }
        if changes.added or changes.lifted:
            files[path] = render_holds(holds.merged(changes.current, self._pythons))
        self._snapshot.check()
        _write_uninterrupted(files)
        if changes.lifted and not changes.current:
            path.unlink()
        locks = tuple(upgraded for _, upgraded in self._green.values())
        held = holds.merged(changes.added, self._pythons)
        lifted = holds.merged(changes.lifted, self._pythons)
        return Bump(
            summary=render.summary(locks, held, lifted),
            changed=bool(files),
            green=True,
            locks=locks,
            held=held,
            lifted=lifted,
            kept=tuple(hold for hold in changes.current if hold not in changes.added),
            culprits=self.culprits,
        )

    def _plan(
        self, lock_ids: Sequence[LockId], under: Sequence[Hold], more: Sequence[str] = ()
    ) -> dict[LockId, Lock]:
        """Return the newest locks under some holds and `more` constraints."""

        def constraints(lock_id: LockId) -> list[str]:
            return [*constraints_of(under, lock_id), *more]

        return plan_locks(self._project, only=lock_ids, upgrade=True, constraints=constraints)

    def _review(self, hold: Hold, python: str) -> None:
        """Lift a hold for one Python, or move it to a newer release, if its tests pass there.

        Only the suite that the hold was made for can decide that, since a run on a CPU says
        nothing about a GPU. If the hold names no such suite, all that it covers must pass.
        """
        covered = [
            lock_id
            for lock_id, lock in self._baseline.locks.items()
            if lock_id.python == python and hold.covers(lock_id) and hold.name in lock.pins
        ]
        deciding = [lock_id for lock_id in covered if lock_id.stem == hold.found_in] or covered
        if not (hold.tests and deciding and set(deciding) <= set(self._chosen)):
            return
        others = holds.without(self._holds.current, hold, python, self._pythons)

        def plan(lock_id: LockId, more: Sequence[str]) -> Lock:
            return self._plan([lock_id], others, more)[lock_id]

        def must_run(lock_id: LockId) -> Collection[str]:
            return () if self._allow_skips else self._baseline.passing(lock_id)

        reviewed = holds.review(self._project, hold, deciding, plan, must_run, self._say)
        if reviewed is None:
            self._holds.lift(hold, python)
        elif reviewed != hold:
            self._holds.move(hold, python, reviewed)

    def _run_or_hold(self, lock_id: LockId, lock: Lock) -> bool:
        """Run a planned lock, and say whether it is green. If not, a hold has been added."""
        if not moves(self._baseline.present[lock_id], lock):
            lock = self._baseline.present[lock_id]
        if lock_id in self._green and self._green[lock_id][0].text == lock.text:
            return True
        moved = _moved(self._baseline.locks[lock_id], lock)
        self._say(f"{lock_id.path}: running the suite with {count(len(moved), 'pin')} moved")
        request = RunRequest.for_lock(self._project, lock_id)
        try:
            with open_workspace(request, self._say) as workspace:
                run = workspace.run(None, lock, check_order=True)
        except Uninstallable as error:
            self._hold_unbuildable(lock_id, lock, error)
            return False
        except LibraryFailed:
            if not moved:
                raise
            # The bisection raises it again, unless the library works on the pins from before.
            self._hold_culprits(lock_id, lock, None, ())
            return False
        lost: tuple[Lost, ...] = ()
        if moved and not run.exit_code:
            lost = lost_tests(self._baseline.passing(lock_id), run)
        if run.exit_code or (lost and not self._allow_skips):
            self._hold_culprits(lock_id, lock, run, lost)
            return False
        upgraded = Upgraded(lock_id.path, moved, len(run.tests), run.counts[Verdict.SKIP], lost)
        if moved and slowdowns.is_asked(self._project, lock_id):
            good = self._baseline.good_ends(lock_id)[0]
            found = slowdowns.search(self._project, lock_id, good, lock, self._say)
            if self._hold_slowdowns(lock_id, good.lock, lock, found):
                return False
            upgraded = replace(upgraded, benchmarks=found.benchmarks, slower=_unheld(found))
        self._say(render.lock_line(upgraded))
        self._green[lock_id] = lock, upgraded
        return True

    def _hold_slowdowns(self, lock_id: LockId, old: Lock, new: Lock, found: Bisection) -> bool:
        """Add holds for what has slowed a lock's benchmarks, and say whether there was any such."""
        self._culprits |= {render_culprit.headline(one): one for one in found.culprits}
        wanted = [replace(hold, slower=True) for hold in holds.holds_for(found, old, new)]
        if self._holds.add(lock_id, wanted):
            return True
        if found.culprits:
            tests = tuple(test for culprit in found.culprits for test in culprit.tests)
            fix = "accept the slowdown in the ledger, with 'outcome: slower'"
            raise _StillRed(lock_id, Unexplained(tests, "no hold keeps the slowdown out", fix))
        if broken := tuple(one.id for one in found.benchmarks if one.is_broken):
            reason = "the upgrade breaks benchmarks that a plain run of the suite does not show"
            fix = "have a plain run call them, and a bump then holds back what broke them"
            raise _StillRed(lock_id, Unexplained(broken, reason, fix))
        return False

    def _hold_culprits(
        self, lock_id: LockId, lock: Lock, run: Run | None, lost: Sequence[Lost]
    ) -> None:
        """Add holds for whatever made a run red or `lost` tests, or raise `_StillRed`.

        There is no run if a GPU library kept the tests from starting.
        """
        results, asked = in_order(run) if run else [], RunRequest.for_lock(self._project, lock_id)
        lost_ids = tuple(one.test for one in lost)
        if lost:
            self._say(f"{lock_id.path}: {render.no_longer_run(lost)}")
        not_green = {result.id for result in results if not result.verdict.is_green}
        if self._holds.add_from_other_pythons(lock_id, lock, not_green.union(lost_ids)):
            return
        red = red_tests(results)
        reason = "the suite is red, and the upgrade moves no pin"
        unexplained = [Unexplained(red, reason, _fix_for_red_baseline(lock_id))]
        for good in self._baseline.good_ends(lock_id):
            if not moves(good.lock, lock):
                continue
            request = BisectRequest(
                run=dataclasses.replace(like(run, asked), pytest_args=run.seed_args)
                if run
                else asked,
                good=good,
                bad=End("the upgrade", lock),
                folder=self._project.state_dir() / "bisect" / "bump",
                tests=lost_ids or (() if run and run.problems else red),
                must_run=bool(lost),
                green_is_good=True,
                whole_suite=any(result.depends_on_order for result in results),
            )
            found = bisect(request, self._say)
            self._say(found.summary)
            self._culprits |= {render_culprit.headline(one): one for one in found.culprits}
            new = list(holds.holds_for(found, good.lock, lock))
            if lost:
                new = [replace(hold, reason=f"{hold.reason} ({_ALLOW_SKIPS})") for hold in new]
            if self._holds.add(lock_id, new):
                return
            no_hold = Unexplained(request.tests, "no hold keeps the culprit out")
            unexplained = [_with_own_fix(item, lock_id) for item in found.unexplained or [no_hold]]
        if lost:
            unexplained = [Unexplained(lost_ids, render.no_longer_run(lost), _ALLOW_SKIPS)]
        raise _StillRed(lock_id, *unexplained)

    def _hold_unbuildable(self, lock_id: LockId, lock: Lock | None, error: PinError) -> None:
        """Hold a package that does not build, or else raise the error.

        For a package that is new, those that brought it in are held. `lock` is None if the error
        kept the lock from being planned.
        """
        if isinstance(error.refusal, uv.GitFailed):  # That is no release's fault.
            raise error
        old = self._baseline.locks[lock_id]
        if error.package in old.pins or not lock:
            names = {error.package}
        else:
            names = holds.upgraded_dependents(error.package, lock, old, lock)
        reason = gist(error.cause.partition("\n")[0])
        new = holds.holds_at_old_releases(names, old, lock, reason, [WHOLE_RUN])
        if not self._holds.add(lock_id, new):
            raise error


def _unheld(found: Bisection) -> tuple[Unexplained, ...]:
    """Return the slowdowns for which no release is to blame."""
    return tuple(item for item in found.unexplained if item.tests)


def _with_own_fix(item: Unexplained, lock_id: LockId) -> Unexplained:
    """Adapt a bisection's advice, which names flags that `harness bump` does not have."""
    if item.good_end_fails:
        return replace(item, fix=_fix_for_red_baseline(lock_id))
    by_hand = f"run `harness lock --upgrade`, then `{_bisect_command(lock_id)}`"
    return replace(item, fix=f"{by_hand}; {item.fix}" if item.fix else by_hand)


def _fix_for_red_baseline(lock_id: LockId) -> str:
    return (
        "make the suite green on the present lock first; "
        f"`{_bisect_command(lock_id)} --good REVISION` finds what broke it"
    )


def _bisect_command(lock_id: LockId) -> str:
    cuda = f" --cuda {lock_id.cuda}" if lock_id.cuda else ""
    return f"harness bisect --suite {lock_id.suite} --python {lock_id.python}{cuda}"


def _moved(old: Lock, new: Lock) -> tuple[Moved, ...]:
    return tuple(
        Moved(move.name, move.old.label if move.old else None, move.new.label if move.new else None)
        for move in moves(old, new)
    )


def _write_uninterrupted(files: Mapping[Path, str]) -> None:
    """Write files with Ctrl-C and SIGTERM put off, so that locks and holds always agree."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        write_all(files)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
