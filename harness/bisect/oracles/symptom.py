"""What a run of the tests showed, and whether that is the failure being looked for."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from harness.base.errors import Exit
from harness.bisect.search.oracle import Answer, Sight
from harness.model import Failure, Outcome, Problem, Result, Run, Verdict, test_ids
from harness.model.test_ids import is_under, owners

#: Stands for a test where pytest fails as a whole: in `conftest.py`, in a plugin, or at exit.
WHOLE_RUN = "(pytest as a whole)"
#: Failures of one trial whose tracebacks are kept.
_DETAILED = 50

_EXCEPTION = re.compile(
    r"^(?:E +|INTERNALERROR> )?(?:\w+\.)*(\w+(?:Error|Exception|Warning))\b:? ?(.*)", re.M
)
_INCIDENTAL = re.compile(r"0x[0-9a-fA-F]+|[^\s'\"]*/[^\s'\"]*|\bid='\d+'|\.\.\.\w+")


class Trial(Struct, frozen=True, omit_defaults=True):
    """One run of the tests, cut down to what a bisection needs."""

    results: dict[str, Result] = {}
    #: Why no environment could be made, in which case no test was run.
    obstacle: str = ""
    #: pytest or the runner found fault with the input, which other pins may or may not cure.
    objection: Problem | None = None

    @classmethod
    def of(cls, run: Run, watched: Collection[str]) -> "Trial":
        """Once some tests are `watched`, the green results of others are dropped."""
        results: dict[str, Result] = {}
        detailed = 0
        for result in run.tests:
            if not (result.verdict.is_green and watched) or _concerns(result.id, watched):
                detailed += bool(result.failures)
                keep = detailed <= _DETAILED
                failures = tuple(f if keep else replace(f, details="") for f in result.failures)
                results[result.id] = replace(result, failures=failures, output="")
        objection = next((p for p in run.problems if p.exit_code == Exit.INPUT), None)
        return cls(results | {WHOLE_RUN: _as_result(run.problems)}, objection=objection)

    def red(self) -> list[str]:
        """The regressions; without any, the listed tests that now pass."""
        for verdict in (Verdict.REGRESSION, Verdict.FIXED):
            found = [test for test, result in self.results.items() if result.verdict is verdict]
            if found := [test for test in found if test != WHOLE_RUN] or found:
                return found
        return []

    def silence_of(self, test: str) -> str | None:
        """Why a test was skipped or not collected. None if it ran, or a failure kept it from it."""
        seen = self.result_for(test)
        if seen is None:
            return None if _was_cut_short(self) else "it is no longer collected"
        return (seen.reason or "it is skipped") if seen.verdict is Verdict.SKIP else None

    def demanding(self, tests: Collection[str]) -> "Trial":
        """With a regression for each of these tests that did not run."""
        results = dict(self.results)
        for test in tests:
            if (reason := self.silence_of(test)) is not None:
                failure = Failure(Outcome.FAILED, "Skipped", message=reason)
                results[test] = Result(
                    test, Outcome.FAILED, Verdict.REGRESSION, failures=(failure,)
                )
        return replace(self, results=results)

    def result_for(self, test: str) -> Result | None:
        """Its own, or that of the module that was skipped or could not be imported."""
        found = (self.results.get(scope) for scope in owners(test))
        return next((r for r in found if r and r.outcome is not Outcome.NOT_RUN), None)


@dataclass(frozen=True)
class Symptom:
    """How a test went wrong at the bad end."""

    result: Result
    #: At the good end the test does not exist or is skipped, so that counts as good elsewhere.
    may_not_run: bool = False

    def sight(self, trial: Trial) -> Sight:
        if trial.obstacle:
            return Sight(Answer.UNTESTABLE)
        seen = trial.result_for(self.result.id)
        if seen and seen.id == self.result.id and (message := self._match(seen)) is not None:
            return Sight(Answer.BAD, _INCIDENTAL.sub("", message))
        if seen and seen.verdict is Verdict.REGRESSION:
            return Sight(Answer.OTHER)
        ran = (seen and seen.outcome is not Outcome.SKIPPED) or self._ran_within(trial)
        excused = self.may_not_run and (seen or not _was_cut_short(trial))
        return Sight(Answer.GOOD if ran or excused else Answer.OTHER)

    def _match(self, seen: Result) -> str | None:
        if seen.verdict is not self.result.verdict:
            return None
        if not self.result.failures:
            return "" if seen.outcome is self.result.outcome else None
        wanted = _kind(self.result.failures[0])
        failure = next((failure for failure in seen.failures if _kind(failure) == wanted), None)
        if failure is None:
            return None
        return failure.message if failure.outcome in (Outcome.FAILED, Outcome.ERROR) else ""

    def _ran_within(self, trial: Trial) -> bool:
        """A module that imports, like a fixture that ends well, has no result but its tests'."""
        scope = scope_of(self.result.id)
        return self.is_scope and any(
            result.outcome is not Outcome.NOT_RUN
            and (not scope or scope in owners(test))
            and test not in (scope, WHOLE_RUN)
            for test, result in trial.results.items()
        )

    @property
    def is_scope(self) -> bool:
        phases = {failure.phase for failure in self.result.failures}
        return "collect" in phases or scope_of(self.result.id) != self.result.id


def scope_of(test: str) -> str:
    """What to run for a result. Empty for everything."""
    return "" if test == WHOLE_RUN else test_ids.scope_of(test)


def _concerns(test: str, watched: Collection[str]) -> bool:
    """A result that is no test's may be that of a watched test's module."""
    return test_ids.is_path(test) or "" in watched or is_under(test, watched)


def _kind(failure: Failure) -> tuple[Outcome, str]:
    return failure.outcome, failure.raises


def _was_cut_short(trial: Trial) -> bool:
    """With an exception or a crash, as opposed to finding nothing to run."""
    return any(failure.raises for failure in trial.results[WHOLE_RUN].failures)


def _as_result(problems: tuple[Problem, ...]) -> Result:
    failures = tuple(map(_as_failure, problems))
    if not failures:
        return Result(WHOLE_RUN, Outcome.PASSED, Verdict.PASS)
    return Result(WHOLE_RUN, Outcome.ERROR, Verdict.REGRESSION, failures=failures)


def _as_failure(problem: Problem) -> Failure:
    signals = [(problem.signal, problem.message)] if problem.signal else []
    found = signals or _EXCEPTION.findall(f"{problem.message}\n{problem.details}")
    raises, message = found[-1] if found else ("", "")
    return Failure(Outcome.ERROR, raises, (), message or problem.message, problem.details)
