"""A bump: upgrade, run, bisect and hold until every lock is green, and only then write."""

import signal
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from harness import uv
from harness.base.errors import MachineError
from harness.base.files import write_all
from harness.base.text import count, gist
from harness.bisect.bisection import bisect
from harness.bisect.ends import End
from harness.bisect.oracles.symptom import WHOLE_RUN
from harness.bisect.request import Settings, red_tests
from harness.bisect.result import Culprit, Unexplained
from harness.bump import baseline, holding, lift, wording
from harness.bump.result import Bump, Lost, Moved, Stuck, Upgraded
from harness.bump.runnable import runnable
from harness.config import Project
from harness.envs.env import Say
from harness.locks import (
    Lock,
    PinError,
    Uninstallable,
    Unresolvable,
    current_lock,
    moves,
    plan_locks,
    stored_lock,
)
from harness.locks.holds import Hold, constraints_of, holds_path, load_holds, render_holds
from harness.model import LockId, Run, Verdict
from harness.runner import RunRequest
from harness.trials.workspace import open_workspace

#: Rounds of holding back, for one Python.
MAX_ROUNDS = 12


class _NoWayOut(Exception):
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
    chosen, skipped = runnable(project, suites, pythons)
    for one in skipped:
        say(f"{one.lock} stays as it is: {one.reason}")
    if not chosen:
        raise MachineError("no suite can run on this machine", "run `harness doctor`")
    state = _Bumping(project, chosen, say, allow_skips)
    try:
        for python in dict.fromkeys(lock_id.python for lock_id in chosen):
            state.upgrade(python)
    except _NoWayOut as error:
        summary = f"No lock was changed, since {error.stuck.lock} can't be made green"
        found = tuple(state.culprits.values())
        return Bump(
            summary=summary,
            changed=False,
            green=False,
            culprits=found,
            skipped=skipped,
            stuck=error.stuck,
        )
    return replace(state.finish(), skipped=skipped)


class _Bumping:
    def __init__(
        self, project: Project, chosen: Sequence[LockId], say: Say, allow_skips: bool
    ) -> None:
        self._project, self._chosen, self._say = project, chosen, say
        self._pythons, self._allow_skips = project.config.pythons, allow_skips
        self._old = {t: lock for t in project.lock_ids() if (lock := stored_lock(project, t))}
        self._present = {t: End("the present lock", current_lock(project, t)) for t in chosen}
        # An upgrade that is not committed yet has not been proven, so it is part of this one.
        self._start = {
            t: baseline.committed(project, t, end.lock) or end for t, end in self._present.items()
        }
        self._old |= {lock_id: end.lock for lock_id, end in self._start.items()}
        self._passing = cache(lambda t: baseline.passing(project, t, self._start[t], say))
        self._before = load_holds(project)
        self._holds = list(self._before)
        self._lifted: list[Hold] = []
        self._added: list[Hold] = []
        self._proven: dict[LockId, tuple[Lock, Upgraded]] = {}
        self.culprits: dict[str, Culprit] = {}

    def upgrade(self, python: str) -> None:
        group = [lock_id for lock_id in self._chosen if lock_id.python == python]
        for hold in list(self._holds):
            self._review(hold, python)
        for _ in range(MAX_ROUNDS):
            try:
                planned = self._plan(group, self._holds)
            except Unresolvable as error:
                if not isinstance(error.refusal, uv.PackageFailed):
                    raise
                self._hold_unbuildable(error.lock_id or group[0], None, error)
                continue
            if all(self._prove(lock_id, planned[lock_id]) for lock_id in group):
                return
        reason = f"it is still red after {MAX_ROUNDS} rounds of holding back"
        raise _NoWayOut(group[0], Unexplained((), reason, "use `harness lock --upgrade PACKAGE`"))

    def _plan(
        self, group: Sequence[LockId], holds: Sequence[Hold], more: Sequence[str] = ()
    ) -> dict[LockId, Lock]:
        def limits(lock_id: LockId) -> list[str]:
            return [*constraints_of(holds, lock_id), *more]

        return plan_locks(self._project, only=group, upgrade=True, constraints=limits)

    def _review(self, hold: Hold, python: str) -> None:
        """Only the suite that a hold was made for can lift it: a CPU says nothing of a GPU."""
        covered = [
            t
            for t, lock in self._old.items()
            if t.python == python and hold.covers(t) and hold.name in lock.pins
        ]
        judges = [lock_id for lock_id in covered if lock_id.stem == hold.found_in] or covered
        if not (hold.tests and judges and set(judges) <= set(self._chosen)):
            return
        others = holding.without(self._holds, hold, python, self._pythons)

        def plan(lock_id: LockId, more: Sequence[str]) -> Lock:
            return self._plan([lock_id], others, more)[lock_id]

        def passing(lock_id: LockId) -> Collection[str]:
            return () if self._allow_skips else self._passing(lock_id)

        now = lift.reviewed(self._project, hold, judges, passing, plan, self._say)
        if now is None:
            self._holds = others
            self._lifted.append(replace(hold, pythons=(python,)))
        elif now != hold:
            self._holds = others
            self._add(replace(now, pythons=(python,)))

    def _prove(self, lock_id: LockId, lock: Lock) -> bool:
        """False if it took a new hold, after which the locks have to be planned again."""
        if not moves(self._present[lock_id].lock, lock):
            lock = self._present[lock_id].lock
        if lock_id in self._proven and self._proven[lock_id][0].text == lock.text:
            return True
        moved = _moved(self._old[lock_id], lock)
        self._say(f"{lock_id.path}: running the suite with {count(len(moved), 'pin')} moved")
        try:
            with open_workspace(
                RunRequest.for_lock(self._project, lock_id), self._say
            ) as workspace:
                run = workspace.run(None, lock, diagnose=True)
        except Uninstallable as error:
            self._hold_unbuildable(lock_id, lock, error)
            return False
        lost = baseline.lost(self._passing(lock_id), run) if moved and not run.exit_code else ()
        if run.exit_code or (lost and not self._allow_skips):
            self._hold_culprits(lock_id, lock, run, lost)
            return False
        proven = Upgraded(lock_id.path, moved, len(run.tests), run.counts[Verdict.SKIP], lost)
        self._say(wording.verdict(proven))
        self._proven[lock_id] = lock, proven
        return True

    def _hold_culprits(self, lock_id: LockId, lock: Lock, run: Run, lost: Sequence[Lost]) -> None:
        silent = tuple(one.test for one in lost)
        if silent:
            self._say(f"{lock_id.path}: {wording.no_longer_run(lost)}")
        red = {result.id for result in run.tests if not result.verdict.is_green}
        if self._borrow_holds(lock_id, lock, red.union(silent)):
            return
        settings = Settings(
            folder=self._project.state_dir() / "bisect" / "bump",
            tests=silent or (() if run.problems else red_tests(run)),
            whole_suite=any(result.depends_on_order for result in run.tests),
            must_run=bool(silent),
        )
        reason = "the suite is red, and the upgrade moves no pin"
        stuck = [Unexplained(red_tests(run), reason, wording.red_already(lock_id))]
        # The uncommitted lock may be the one that mends the committed one.
        for good in {
            end.label: end for end in (self._start[lock_id], self._present[lock_id])
        }.values():
            if not moves(good.lock, lock):
                continue
            with open_workspace(
                RunRequest.for_lock(self._project, lock_id), self._say
            ) as workspace:
                found = bisect(workspace, good, End("the upgrade", lock), settings, self._say)
            self._say(found.summary)
            self.culprits |= {culprit.headline: culprit for culprit in found.culprits}
            holds = list(holding.holds_for(found, good.lock, lock))
            if silent:
                holds = [replace(h, reason=f"{h.reason} ({wording.ALLOW_SKIPS})") for h in holds]
            if self._add_all(lock_id, holds):
                return
            stubborn = Unexplained(settings.tests, "no hold keeps the culprit out")
            stuck = [wording.for_bump(item, lock_id) for item in found.unexplained or [stubborn]]
        if silent:
            stuck = [Unexplained(silent, wording.no_longer_run(lost), wording.ALLOW_SKIPS)]
        raise _NoWayOut(lock_id, *stuck)

    def _borrow_holds(self, lock_id: LockId, lock: Lock, red: set[str]) -> bool:
        """What another Python has just found for the same tests most likely holds here too."""
        old = self._old[lock_id]
        borrowed = [
            hold
            for hold in self._added
            if hold.found_in == lock_id.stem
            and red.issuperset(hold.tests)
            and holding.allows(hold, old)
            and not holding.allows(hold, lock)
        ]
        return self._add_all(lock_id, borrowed)

    def _hold_unbuildable(self, lock_id: LockId, lock: Lock | None, error: PinError) -> None:
        if isinstance(error.refusal, uv.GitFailed):  # that is no release's fault
            raise error
        cause = gist(error.cause.partition("\n")[0])
        old = self._old[lock_id]
        names = (
            {error.package}
            if error.package in old.pins or not lock
            else holding.bringers(error.package, lock, old, lock)
        )
        if not self._add_all(
            lock_id, list(holding.as_before(names, old, lock, cause, [WHOLE_RUN]))
        ):
            raise error

    def _add_all(self, lock_id: LockId, holds: Sequence[Hold]) -> bool:
        """Whether any of them is new."""
        before = constraints_of(self._holds, lock_id)
        for hold in holds:
            if hold.constraint not in constraints_of(self._holds, lock_id):
                self._add(holding.scoped(hold, lock_id, self._old))
        return constraints_of(self._holds, lock_id) != before

    def _add(self, hold: Hold) -> None:
        """It takes the place of a looser one that this bump made."""
        same = hold.name, hold.pythons, hold.suites
        looser = [one for one in self._added if (one.name, one.pythons, one.suites) == same]
        self._holds = [*(one for one in self._holds if one not in looser), hold]
        self._added = [*(one for one in self._added if one not in looser), hold]
        self._say(f"holding {hold.constraint} on Python {hold.pythons[0]}")

    def finish(self) -> Bump:
        files = {
            self._project.root / lock_id.path: lock.text
            for lock_id, (lock, _) in self._proven.items()
            if lock is not self._present[lock_id].lock
        }
        if self._added or self._lifted:
            files[holds_path(self._project)] = render_holds(
                holding.merged(self._holds, self._pythons)
            )
        _write_uninterrupted(files)
        if self._lifted and not self._holds:
            holds_path(self._project).unlink()
        locks = tuple(proven for _, proven in self._proven.values())
        held = holding.merged(self._added, self._pythons)
        lifted = holding.merged(self._lifted, self._pythons)
        return Bump(
            summary=wording.summary(locks, held, lifted),
            changed=bool(files),
            green=True,
            locks=locks,
            held=held,
            lifted=lifted,
            kept=tuple(hold for hold in self._holds if hold not in self._added),
            culprits=tuple(self.culprits.values()),
        )


def _moved(old: Lock, new: Lock) -> tuple[Moved, ...]:
    return tuple(
        Moved(move.name, *(pin.label if pin else None for pin in (move.old, move.new)))
        for move in moves(old, new)
    )


def _write_uninterrupted(files: Mapping[Path, str]) -> None:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        write_all(files)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
