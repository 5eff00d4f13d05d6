"""The comparison of the two ends, which gives each benchmark its verdict."""

from harness.base.errors import HarnessError, InputError
from harness.base.text import count
from harness.bisect.request import BisectRequest
from harness.bisect.result import Benchmark
from harness.bisect.search.timing.comparison import Compared, Speed
from harness.bisect.slower.sides import PLUGIN, TimedSides
from harness.bisect.slower.stopwatch import compare_requests, limits_of, why_not_timed
from harness.ledger import load_ledger
from harness.ledger.slowdowns import Slowdowns
from harness.model import Verdict, test_ids
from harness.trials.runner import TrialRunner
from harness.trials.trial import WHOLE_RUN, Trial
from harness.trials.turns import timing_of


class NoBenchmarks(InputError):
    """Neither side has a benchmark, of those that were asked for."""


class Pair:
    """The two ends, ready to be compared. The timings of their first runs are not used."""

    def __init__(self, request: BisectRequest, runner: TrialRunner, commit: str | None) -> None:
        """`commit` has the bad end's code. None stands for the working tree."""
        assert request.slower, "the request is not about time"
        self.request, self.runner, self.limits = request, runner, limits_of(request.slower)
        ledger = load_ledger(runner.workspace.project.ledger_path)
        self.sides = sides = TimedSides(request, runner, commit)
        self.before, self.after = sides.before.request, sides.after.request
        old, new = sides.before.first_run, sides.after.first_run
        self.first = Trial.of(old), Trial.of(new)
        self.environment = new.environment
        self._slowdowns = Slowdowns(ledger, old.environment, new.environment, sides.old_side_has)
        #: The verdicts of `compare` as the search takes them.
        self.compared: dict[str, Compared] = {}

    @property
    def processes(self) -> int:
        """The number of times that benchmarks have been run so far."""
        return self.runner.count + self.sides.first_runs

    def compare(self) -> tuple[Benchmark, ...]:
        """Return the verdict on each benchmark that either end has."""
        tests = self._benchmarks()
        if not tests or PLUGIN not in self.environment.packages:
            raise self._no_benchmarks()
        timed = [test for test in tests if all(timing_of(trial, test) for trial in self.first)]
        self.runner.say(f"comparing {count(len(timed), 'benchmark')}, one process at a time")
        sides = self.before, self.after
        self.compared, dropped = compare_requests(self.runner, sides, timed, self.limits)
        return tuple(
            self._judged(test, self.compared[test])
            if test in self.compared
            else self._not_compared(test, dropped.get(test, self.first))
            for test in tests
        )

    def _benchmarks(self) -> list[str]:
        """Return each benchmark of either end, and each module that may hide some."""
        good, bad = self.first
        ids = dict.fromkeys([*bad.results, *good.results])
        found = (test for test in ids if good.result_for(test) or bad.result_for(test))
        tests = [test for test in found if not test_ids.is_path(test)]
        known = {owner for test in tests for owner in test_ids.owners(test)} | {WHOLE_RUN}
        return tests + [
            one.id for one in bad.results.values() if one.failures and one.id not in known
        ]

    def _judged(self, test: str, compared: Compared) -> Benchmark:
        ratio, speed = compared.ratio, compared.speed
        listed = self._slowdowns.accepting(test, ratio.value) if speed is Speed.SLOWER else None
        reason = ""
        if speed is Speed.UNSURE:
            reason = "its interval is still too wide, and a longer budget would narrow it"
        elif not listed and (entries := self._slowdowns.naming(test)):
            state = "it is slower than this allows" if speed is Speed.SLOWER else "it is not slower"
            reason = f"{entries[0]} lists it, and {state}"
        return Benchmark(
            id=test,
            verdict=speed,
            ratio=ratio.value,
            low=ratio.low,
            high=ratio.high,
            seconds=ratio.before,
            turns=ratio.turns,
            reason=reason,
            listed=listed,
        )

    def _not_compared(self, test: str, trials: tuple[Trial, Trial]) -> Benchmark:
        before, after = (why_not_timed(trial, test) for trial in trials)
        if test_ids.is_path(test):
            reason = f"on {self.request.bad.label} it {after}, which hides any benchmark in it"
            return Benchmark(id=test, verdict=Speed.UNSURE, reason=reason)
        whys = [(before, self.request.good.label), (after, self.request.bad.label)]
        clauses = [f"on {side} it {why}" for why, side in whys if why]
        result = trials[1].result_for(test) or trials[1].results.get(WHOLE_RUN)
        is_red = bool(result and result.failures and result.verdict is Verdict.REGRESSION)
        return Benchmark(
            id=test,
            verdict=Speed.UNSURE,
            reason=f"on both sides it {after}" if before == after else ", and ".join(clauses),
            is_broken=is_red and after.startswith("fails") and not before,
        )

    def _no_benchmarks(self) -> HarnessError:
        trial, suite = self.first[1], self.request.run.suite
        problem = trial.input_problem
        if problem and "no test was collected" not in problem.message:
            return InputError(problem.message, problem.fix)
        if not problem and (failures := trial.results[WHOLE_RUN].failures):
            return HarnessError(f"pytest failed: {failures[0].message}", f"harness run {suite}")
        fix = (
            "write a test that calls the fixture `benchmark`, and check the paths, -k and -m"
            if PLUGIN in self.environment.packages
            else "add pytest-benchmark to its 'requires', and write a test that calls `benchmark`"
        )
        return NoBenchmarks(f"the suite '{suite}' has no benchmark", fix)
