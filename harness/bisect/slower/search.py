"""`harness bisect --slower`: from the benchmarks that are slower to the steps that slowed them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from harness.bisect import commit_culprit
from harness.bisect.among_pins import PinSearch
from harness.bisect.culprits import ResultBuilder
from harness.bisect.oracles.commit_oracle import PROJECT, CommitOracle
from harness.bisect.result import Bisection
from harness.bisect.search.oracle import Oracle
from harness.bisect.search.pins import Pins, Sides
from harness.bisect.search.timing.comparison import Compared, Speed
from harness.bisect.search.timing.ratio import Ratio
from harness.bisect.search.timing.steps import Step, Steps, find_steps
from harness.bisect.slower.culprits import StepRecorder
from harness.bisect.slower.pair import Pair
from harness.bisect.slower.stopwatch import TrialStopwatch, compare_requests
from harness.trials.runner import TrialRequest


def search_slower(pair: Pair) -> Bisection:
    """Compare the ends, and look for the culprits of each slowdown that the ledger lacks."""
    benchmarks = pair.compare()
    found = ResultBuilder(pair.runner, pair.request)
    search = _SlowerSearch(pair, found)
    slower = {one.id: pair.compared[one.id].ratio for one in benchmarks if one.is_slowdown}
    if not slower:
        search.recorder.add_none_slower(benchmarks)
    elif pair.sides.spans_commits:
        search.among_commits(slower)
    else:
        search.among_pins(pair.before, pair.after, slower)
    return structs.replace(
        found.bisection,
        trials=pair.processes,
        benchmarks=benchmarks,
        threshold=pair.request.slower and pair.request.slower.threshold,
        timelines=tuple(search.recorder.timelines),
        notes=tuple(pair.sides.notes),
    )


class _SlowerSearch:
    """The searches of one bisection. Each takes benchmarks with the ratio to explain."""

    def __init__(self, pair: Pair, found: ResultBuilder) -> None:
        self._pair, self._found, self._runner = pair, found, pair.runner
        self.recorder = StepRecorder(pair, found)

    def among_pins(
        self,
        before: TrialRequest,
        after: TrialRequest,
        slower: Mapping[str, Ratio],
        notes: Sequence[str] = (),
    ) -> None:
        """Search between the pins of two sides that have the same code."""
        search = PinSearch(self._pair.request, self._runner, self._found, before.lock(), after)
        oracle = search.oracle
        for test, steps in self._steps(oracle, oracle.request, oracle.ends, slower):
            for step in steps.confirmed:
                self.recorder.add_packages(oracle, test, step, notes)
            self.recorder.add_rest(oracle, oracle.ends, test, steps)

    def among_commits(self, slower: Mapping[str, Ratio]) -> None:
        """Search the project's commits, each on its own lock."""
        sides, good = self._pair.sides, self._pair.request.good.commit
        assert sides.today and good
        oracle = CommitOracle(
            self._runner, sides.today, sides.locks, self._pair.after, {}, self._found.add_suspect
        )
        ends = Sides({PROJECT: good}, {PROJECT: sides.bad_commit})
        by_commits: dict[tuple[str, str], dict[str, Step]] = defaultdict(dict)
        for test, steps in self._steps(
            oracle, lambda at: sides.at_commit(at[PROJECT]), ends, slower
        ):
            for step in steps.confirmed:
                inner = commit_culprit.innermost(sides.project.root, step.cause[0])
                commits = inner.sides.good[PROJECT], inner.sides.bad[PROJECT]
                by_commits[commits][test] = replace(step, cause=(inner,))
            self.recorder.add_rest(oracle, ends, test, steps)
        for (old, new), alike in by_commits.items():
            before, after = sides.at_commit(old), sides.at_commit(new)
            assert before and after  # Both have been timed.
            if before.pins == after.pins or self._pair.request.run.suite_config.pixi:
                for test, step in alike.items():
                    self.recorder.add_commit(test, step, before, after)
            else:
                self._part_code_and_pins(
                    before, after, alike, commit_culprit.lock_note(oracle, new)
                )

    def _part_code_and_pins(
        self, before: TrialRequest, after: TrialRequest, steps: Mapping[str, Step], note: str
    ) -> None:
        """Blame the pins that a commit has moved, or its code, or both.

        The commit's code on the pins from before it lies between the two, and parts their effects.
        If that shows neither to be slower, they stay rivals.
        """
        label = f"{after.label()} on the pins of {before.label()}"
        between = replace(before, code=after.code, label=lambda: label)
        of_pins = self._compare(between, after, list(steps))
        if by_pins := _slower(of_pins):
            self.among_pins(between, after, by_pins, [note])
        threshold = self._pair.limits.threshold
        left = [
            test
            for test, step in steps.items()
            if test not in by_pins or step.ratio.value > threshold * by_pins[test].low
        ]
        by_code = _slower(
            self._compare(before, between, [test for test in left if test in of_pins])
        )
        for test in left:
            if test in by_code:
                step = replace(steps[test], ratio=by_code[test])
                self.recorder.add_commit(test, step, before, after)
            elif test not in by_pins:
                self.recorder.add_commit(test, steps[test], before, after, has_rivals=True)

    def _compare(
        self, before: TrialRequest, after: TrialRequest, tests: Sequence[str]
    ) -> dict[str, Compared]:
        if tests:
            self._runner.say(f"comparing {after.label()} with {before.label()}")
        return compare_requests(self._runner, (before, after), tests, self._pair.limits)[0]

    def _steps(
        self,
        oracle: Oracle,
        request_of: Callable[[Pins], TrialRequest | None],
        ends: Sides,
        slower: Mapping[str, Ratio],
    ) -> Iterator[tuple[str, Steps]]:
        """Yield the steps of each benchmark. The slowest goes first, since it is the easiest."""
        stopwatch = TrialStopwatch(self._runner, request_of, ends, list(slower))
        for test in sorted(slower, key=lambda test: -slower[test].value):
            self._runner.say(f"searching for {test}")
            yield test, find_steps(oracle, stopwatch, ends, test, slower[test], self._pair.limits)


def _slower(compared: Mapping[str, Compared]) -> dict[str, Ratio]:
    return {test: one.ratio for test, one in compared.items() if one.speed is Speed.SLOWER}
