"""The two ends as a pair that can be timed, each with today's benchmarks."""

from dataclasses import replace
from functools import cache

from harness.base.errors import HarnessError, InputError
from harness.base.git import resolve
from harness.base.text import count, some
from harness.bisect import ends
from harness.bisect.oracles.commit_oracle import WORKING_TREE, CommitLocks
from harness.bisect.oracles.mixer import pins_of
from harness.bisect.oracles.today import Laid, Today
from harness.bisect.request import BisectRequest
from harness.bisect.result import Benchmark
from harness.bisect.search.timing.comparison import Compared, Speed
from harness.bisect.slower.stopwatch import compare_requests, limits_of, why_not_timed
from harness.ledger import load_ledger
from harness.ledger.slowdowns import Slowdowns
from harness.locks import Lock, moves
from harness.model import Run, Verdict, test_ids
from harness.model.lock_id import LOCK_FOLDER
from harness.trials.checkout import Code
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.selection import Selection
from harness.trials.trial import WHOLE_RUN, Trial
from harness.trials.turns import timing_of


class Pair:
    """Runs all benchmarks once at each end as it is made, and then compares those that both timed.

    Those first runs find the benchmarks and fill the caches. Their timings are not used.
    """

    def __init__(
        self, request: BisectRequest, runner: TrialRunner, commit: str | None, todays: str | None
    ) -> None:
        """`commit` has the bad end's code, and `todays` the benchmarks.

        For either, None stands for the working tree.
        """
        assert request.slower, "the request is not about time"
        self.request, self.runner, self.limits = request, runner, limits_of(request.slower)
        self._workspace = workspace = runner.workspace
        self._laid = Laid.BENCHMARKS
        #: The runs that were made here, beside the runner's trials.
        self.first_runs = 0
        #: What the user should know about the comparison.
        self.notes: list[str] = []
        #: The verdicts of `compare` as the search takes them.
        self.compared: dict[str, Compared] = {}

        self.after = _request(Code(todays) if todays else None, request.bad.lock, request.bad.label)
        at_bad = self._first_run(self.after)
        self.project = replace(
            workspace.project, config=workspace.checked_out(self.after.code).config
        )
        ledger = load_ledger(workspace.checked_out(self.after.code).ledger_path)
        #: It is None unless an end is a commit.
        self.today: Today | None = None
        if request.good.commit or commit != todays:
            head = todays or resolve(self.project.root, "HEAD") or ""
            # A module that is skipped or does not load may be a source with no benchmark in it.
            tests = [result.id for result in at_bad.tests if not test_ids.is_path(result.id)]
            self.today = Today(self.project, workspace.request.suite, head, not todays, tests)
        if self.today and commit and commit != todays:
            self.after = replace(self.after, code=self.today.code(commit, self._laid))
            at_bad = self._first_run(self.after)
        #: The bad end's commit, or `WORKING_TREE`.
        self.bad_commit = commit or WORKING_TREE

        moved = [move.name for move in moves(request.good.lock, request.bad.lock)]
        self.locks = CommitLocks(workspace, request.bad.lock, moved)
        self.at_commit = cache(self._at_commit)
        #: Whether the ends differ in more than their pins.
        self.spans_commits = self._has_other_code(request.good.commit, commit, todays)
        self.before, at_good = self._good_end()
        self.first = Trial.of(at_good), Trial.of(at_bad)
        self.slowdowns = Slowdowns(ledger, at_good.environment, at_bad.environment)
        self.environment = at_bad.environment
        if not (self.spans_commits or moved):
            self.notes.append("Both sides have the same code and the same pins.")

    def compare(self) -> tuple[Benchmark, ...]:
        """Return the verdict on each benchmark that either end has."""
        tests = self._benchmarks()
        if not tests or "pytest-benchmark" not in self.environment.packages:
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

    def _first_run(self, side: TrialRequest) -> Run:
        self.runner.say(f"running the benchmarks on {side.label()}")
        self.first_runs += 1
        return self._workspace.run(side.code, side.lock(), Selection(self.request.tests))

    def _has_other_code(self, good: str | None, bad: str | None, todays: str | None) -> bool:
        if not (good and self.today) or good == bad:
            return False
        if self._workspace.request.suite_config.pixi or bad != todays:
            return True
        locks = f"{self.today.from_top(LOCK_FOLDER)}/"
        return any(not name.startswith(locks) for name in self.today.differing(good))

    def _good_end(self) -> tuple[TrialRequest, Run]:
        """Return the good end's request and its first run."""
        good = self.request.good
        lock = self._with_todays_requirements(good.lock)
        if not (self.spans_commits and self.today and good.commit):
            before = _request(self.after.code, lock, good.label)
            return before, self._first_run(before)
        before = _request(self.today.code(good.commit, self._laid), lock, good.label)
        run = self._first_run(before)
        with_own_conftest = self.today.code(good.commit, Laid.TESTS)
        if with_own_conftest != before.code and not any(result.timing for result in run.tests):
            self.runner.say(
                f"nothing is timed on {good.label}, so it gets its own conftest.py back"
            )
            self._laid, before = Laid.TESTS, replace(before, code=with_own_conftest)
            run = self._first_run(before)
        assert before.code
        if files := self.today.left_beside_tests(before.code):
            self.notes.append(
                f"These files lie beside the benchmarks, and count as part of the change: "
                f"{some(files, 5)}."
            )
        return before, run

    def _with_todays_requirements(self, lock: Lock) -> Lock:
        """Add what the suite has come to require, such as pytest-benchmark, to an older lock."""
        return ends.with_requirements(self._workspace, self.project, lock, self.request.bad.lock)

    def _at_commit(self, commit: str) -> TrialRequest | None:
        """Return the trial of a commit on its own lock, or None if it can have none."""
        if commit in (self.bad_commit, self.request.good.commit):
            return self.after if commit == self.bad_commit else self.before
        if not (self.today and (found := next(self.locks.of(commit), None))):
            return None
        try:
            lock = self._with_todays_requirements(found[0])
        except InputError:
            return None
        return _request(self.today.code(commit, self._laid), lock, f"commit {commit[:12]}")

    def _benchmarks(self) -> list[str]:
        """Return each benchmark of either end, and each module that may hide some."""
        good, bad = self.first
        ids = dict.fromkeys([*bad.results, *good.results])
        tests = [test for test in ids if not test_ids.is_path(test)]
        known = {owner for test in tests for owner in test_ids.owners(test)} | {WHOLE_RUN}
        return tests + [
            one.id for one in bad.results.values() if one.failures and one.id not in known
        ]

    def _judged(self, test: str, compared: Compared) -> Benchmark:
        ratio, speed = compared.ratio, compared.speed
        listed = self.slowdowns.accepting(test, ratio.value) if speed is Speed.SLOWER else None
        reason = ""
        if speed is Speed.UNSURE:
            reason = "its interval is still too wide, and a longer budget would narrow it"
        elif not listed and (entries := self.slowdowns.naming(test)):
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
        trial, suite = self.first[1], self._workspace.request.suite
        problem = trial.input_problem
        if problem and "no test was collected" not in problem.message:
            return InputError(problem.message, problem.fix)
        if not problem and (failures := trial.results[WHOLE_RUN].failures):
            return HarnessError(f"pytest failed: {failures[0].message}", f"harness run {suite}")
        fix = (
            "write a test that calls the fixture `benchmark`, and check the paths, -k and -m"
            if "pytest-benchmark" in self.environment.packages
            else "add pytest-benchmark to its 'requires', and write a test that calls `benchmark`"
        )
        return InputError(f"the suite '{suite}' has no benchmark", fix)


def _request(code: Code | None, lock: Lock, label: str) -> TrialRequest:
    return TrialRequest(code, pins_of(lock), lambda: lock, lambda: label)
