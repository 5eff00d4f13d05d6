"""The result of one trial, and which of its tests are red."""

import re
from collections.abc import Collection
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from harness.base.errors import Exit
from harness.model import Failure, Outcome, Problem, Result, Run, Verdict, test_ids

#: The id of a result that every trial has, for pytest as a whole. It fails if pytest does so
#: outside any test: in `conftest.py`, in a plugin, or at exit.
WHOLE_RUN = "(pytest as a whole)"
#: What `WHOLE_RUN` raises if the project does not build, and if a GPU library does not work.
BUILD_FAILED, LIBRARY_FAILED = "BuildError", "GpuLibraryError"
#: Only this many of a trial's failing tests keep their tracebacks.
_MAX_TRACEBACKS = 50

#: An exception's name and message, in a traceback of Python's or of pytest's.
_EXCEPTION = re.compile(
    r"^(?:E +|INTERNALERROR> )?(?:\w+\.)*(\w+(?:Error|Exception|Warning))\b:? ?(.*)", re.M
)


class Trial(Struct, frozen=True, omit_defaults=True):
    """One run of the tests, cut down to what a search needs."""

    #: The results by id. They include `WHOLE_RUN`, unless there was an obstacle.
    results: dict[str, Result] = {}
    #: Why no environment could be made, in which case no test was run.
    obstacle: str = ""
    #: What pytest or the runner found wrong with the input. Other pins may or may not cure it.
    input_problem: Problem | None = field(default=None, name="objection")

    @classmethod
    def of(cls, run: Run, selected: Collection[str] = ()) -> Self:
        """Make a trial of a run. If some scopes are `selected`, drop green results elsewhere."""
        results: dict[str, Result] = {}
        failing = 0
        for result in run.tests:
            if selected and result.verdict.is_green and not _concerns(result.id, selected):
                continue
            failures = result.failures
            if failures:
                failing += 1
            if failing > _MAX_TRACEBACKS:
                failures = tuple(replace(failure, details="") for failure in failures)
            results[result.id] = replace(result, failures=failures, output="")
        results[WHOLE_RUN] = _whole_run_result(run.problems)
        input_problem = next((one for one in run.problems if one.exit_code == Exit.INPUT), None)
        return cls(results, input_problem=input_problem)

    @classmethod
    def failing_with(cls, raises: str, message: str, obstacle: str = "") -> Self:
        """Make a trial in which no test could run, for a cause that `raises` names."""
        failures = (Failure(Outcome.ERROR, raises, message=message),)
        result = Result(WHOLE_RUN, Outcome.ERROR, Verdict.REGRESSION, failures=failures)
        return cls({WHOLE_RUN: result}, obstacle)

    @property
    def red(self) -> tuple[str, ...]:
        """The ids that `red_tests` gives for this trial."""
        return red_tests(self.results.values())

    @property
    def was_cut_short(self) -> bool:
        """Whether pytest ended with an exception or a crash, and not just with nothing to run."""
        return any(failure.raises for failure in self.results[WHOLE_RUN].failures)

    def result_for(self, test: str) -> Result | None:
        """Return a test's own result, or else that of a module that was skipped or failed."""
        found = (self.results.get(scope) for scope in test_ids.owners(test))
        return next((one for one in found if one and one.outcome is not Outcome.NOT_RUN), None)

    def has_passed(self, *tests: str) -> bool:
        """Say whether any test passed that is or lies in one of these, or with none any at all."""
        scopes = set(map(scope_of, tests)) - {""}
        return any(
            result.outcome is Outcome.PASSED and (not scopes or test_ids.is_under(test, scopes))
            for test, result in self.results.items()
            if test != WHOLE_RUN
        )

    def why_not_run(self, test: str) -> str | None:
        """Return why a test was skipped or not collected.

        The answer is None if the test ran, and also if it was a failure that kept it from running.
        """
        result = self.result_for(test)
        if result is None:
            return None if self.was_cut_short else "it is no longer collected"
        return (result.reason or "it is skipped") if result.outcome is Outcome.SKIPPED else None

    def failing_unless_run(self, tests: Collection[str]) -> Self:
        """Return this trial with a regression for each of these tests that did not run."""
        results = dict(self.results)
        for test in tests:
            if (reason := self.why_not_run(test)) is not None:
                failures = (Failure(Outcome.FAILED, "Skipped", message=reason),)
                results[test] = Result(test, Outcome.FAILED, Verdict.REGRESSION, failures=failures)
        return replace(self, results=results)


def red_tests(results: Collection[Result]) -> tuple[str, ...]:
    """Return the ids of the regressions or, if there are none, of the listed tests that now pass.

    `WHOLE_RUN` is returned only if it is the sole regression.
    """
    for verdict in (Verdict.REGRESSION, Verdict.FIXED):
        if found := tuple(result.id for result in results if result.verdict is verdict):
            return tuple(test for test in found if test != WHOLE_RUN) or found
    return ()


def scope_of(test: str) -> str:
    """Return what to run to get a result with this id. The empty string stands for everything."""
    return "" if test == WHOLE_RUN else test_ids.scope_of(test)


def _concerns(test: str, selected: Collection[str]) -> bool:
    """Say whether a result may matter. That of any module may, as it can stand for its tests."""
    return test_ids.is_path(test) or "" in selected or test_ids.is_under(test, selected)


def _whole_run_result(problems: tuple[Problem, ...]) -> Result:
    failures = tuple(map(_as_failure, problems))
    if not failures:
        return Result(WHOLE_RUN, Outcome.PASSED, Verdict.PASS)
    return Result(WHOLE_RUN, Outcome.ERROR, Verdict.REGRESSION, failures=failures)


def _as_failure(problem: Problem) -> Failure:
    """Name a problem after its signal, or else after the last exception that pytest printed."""
    raises, message = problem.signal, ""
    if not raises and (found := _EXCEPTION.findall(f"{problem.message}\n{problem.details}")):
        raises, message = found[-1]
    return Failure(Outcome.ERROR, raises, (), message or problem.message, problem.details)
