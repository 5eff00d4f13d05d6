"""Reruns the tests that are red after a merge and were not so on its target, on both sides.

One run of each side can differ by chance, or because the workers took the tests in another order.
So each such test is first put in a setting in which it fails again after the merge: alone, or else
after the tests that its worker had run before it. Both sides then run that setting in turn.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from math import comb

from harness.base.errors import HarnessError
from harness.base.text import count
from harness.model import Outcome, Result, Run, test_ids
from harness.runner import Progress, RunRequest, raise_if_interrupted, run_suite
from harness.runner.progress import SILENT
from harness.trybuild.alike import is_red_alike

#: A setting runs at most this often on each side.
MAX_ROUNDS = 8
#: The branch is blamed once chance would give it all the failures less often than this. A test that
#: always fails after the merge gets there in four rounds.
_CHANCE = 0.02
#: The rounds after the first may take as long as the merge's run, or this long if that is more.
_SECONDS = 60.0


class Cause(Enum):
    """Whose doing it is that a test is red."""

    BRANCH = auto()
    TARGET = auto()
    #: It does not fail steadily after the merge, and was never seen to fail on the target.
    CHANCE = auto()


@dataclass(frozen=True)
class Finding:
    """What the reruns say of one test."""

    cause: Cause
    #: The evidence, if there is more to say than the cause.
    note: str = ""


@dataclass
class _Tally:
    """How often a test ran in its setting on each side, and was red as in the merge's run."""

    red: Result
    rounds: int = 0
    on_merge: int = 0
    on_target: int = 0

    @property
    def is_merge_worse(self) -> bool:
        """Say whether only the merge has failed, too often for chance, by Fisher's exact test."""
        chance = comb(self.rounds, self.on_merge) / comb(2 * self.rounds, self.on_merge)
        return not self.on_target and chance <= _CHANCE

    @property
    def is_settled(self) -> bool:
        """Say whether more rounds would add nothing."""
        is_steady_on_target = self.on_target == self.rounds >= MAX_ROUNDS // 2
        return self.is_merge_worse or is_steady_on_target or 0 < self.on_target < self.rounds


class Reruns:
    """The reruns for one run of a merge."""

    def __init__(self, run: Run, merge: RunRequest, target: RunRequest) -> None:
        """`merge` and `target` run the whole suite on either side, in the way that `run` went."""
        self._run, self._merge, self._target = run, merge, target
        self._seconds = max(_SECONDS, run.duration)
        self._deadline = time.monotonic() + self._seconds

    def explain(self, suspects: Sequence[Result]) -> dict[str, Finding]:
        """Return a finding for each of these red tests, by its id."""
        first = self._results(self._merge, suspects)
        alone = [test for test in suspects if is_red_alike(test, first.get(test.id))]
        tallies = self._take_turns(alone, alone, first) if alone else []
        others = [test for test in suspects if not is_red_alike(test, first.get(test.id))]
        for tests, setting in self._by_worker(others):
            tallies += self._take_turns(tests, setting)
        return {tally.red.id: self._finding(tally) for tally in tallies}

    def _by_worker(self, tests: Sequence[Result]) -> Iterator[tuple[list[Result], list[Result]]]:
        """Yield each worker's share of the tests, with all that it ran up to the last of them."""
        in_order = sorted(self._run.tests, key=lambda test: test.started)
        for worker in sorted({test.worker for test in tests}):
            own = [test for test in tests if test.worker == worker]
            end = max(test.started for test in own)
            before = [
                test
                for test in in_order
                if test.worker == worker
                and test.started <= end
                and test.outcome is not Outcome.NOT_RUN
                and not (test_ids.is_path(test.id) or test_ids.is_fixture(test.id))
            ]
            yield own, [*before, *own]

    def _take_turns(
        self,
        tests: Sequence[Result],
        setting: Sequence[Result],
        first: Mapping[str, Result] | None = None,
    ) -> list[_Tally]:
        """Run a setting on both sides until its tests are settled. `first` is the merge's."""
        tallies = [_Tally(test) for test in tests]
        for _ in range(MAX_ROUNDS):
            began = time.monotonic()
            on_merge, first = first or self._results(self._merge, setting), None
            on_target = self._results(self._target, setting)
            for tally in (tally for tally in tallies if not tally.is_settled):
                tally.rounds += 1
                tally.on_merge += is_red_alike(tally.red, on_merge.get(tally.red.id))
                tally.on_target += is_red_alike(tally.red, on_target.get(tally.red.id))
            took = time.monotonic() - began
            if all(one.is_settled for one in tallies) or began + 2 * took > self._deadline:
                break
        return tallies

    def _finding(self, tally: _Tally) -> Finding:
        rounds = count(tally.rounds, "rerun")
        if 0 < tally.on_target < tally.rounds:
            return Finding(Cause.TARGET, f"flaky: red there in {tally.on_target} of {rounds}")
        if tally.on_target:
            # The target fails in this setting, but only the branch may lead the suite into it.
            if self._run.workers > 1 or self._run.seed_args:
                return Finding(Cause.TARGET, "red there in some orders of the tests")
            if is_red_alike(tally.red, self._whole_target.get(tally.red.id)):
                return Finding(Cause.TARGET, "flaky: red there in a second run")
        if tally.on_merge == tally.rounds:
            return Finding(Cause.BRANCH)
        note = f"red in {tally.on_merge} of {rounds} after the merge"
        return Finding(Cause.BRANCH if tally.is_merge_worse else Cause.CHANCE, note)

    @cached_property
    def _whole_target(self) -> dict[str, Result]:
        return _results_of(self._target)

    def _results(self, side: RunRequest, tests: Sequence[Result]) -> dict[str, Result]:
        """Run those of the tests that a side has, in order, with the whole suite imported."""

        def is_there(test: Result) -> bool:
            return (side.project.root / test_ids.path_of(test.id)).exists()

        files = sorted({test_ids.path_of(test.id) for test in self._run.tests})
        imports = [file for file in files if (side.project.root / file).is_file()]
        only = tuple(dict.fromkeys(test.id for test in tests if is_there(test)))
        # No one worker's tests take longer than the run, but the red tests of many workers may.
        is_long = sum({test.id: test.duration for test in tests}.values()) > self._seconds
        workers = self._run.workers if is_long else min(self._run.workers, 1)
        request = replace(side, only=only, in_order=True, imports=tuple(imports), workers=workers)
        return _results_of(request) if only else {}


def _results_of(request: RunRequest) -> dict[str, Result]:
    return {result.id: result for result in run_to_compare(request).tests}


def run_to_compare(request: RunRequest, progress: Progress = SILENT) -> Run:
    """Run a request. Raise an interruption, or a fault that leaves the run without meaning."""
    run = run_suite(request, progress)
    raise_if_interrupted(run)
    for problem in run.problems:
        if problem.exit_code.is_fault:
            raise HarnessError(problem.message)
    return run
