"""Folds pytest's reports on one test (its phases, subtests and reruns) into one result."""

from __future__ import annotations

from typing import Any

from .failures import MESSAGE_CHARS, clip, describe_report, output_of, skip_reason
from .system import REAL

_XPASS = "[XPASS(strict)]"
# Only this many failures keep their tracebacks, since thousands of subtests may fail in one test.
_FAILURES_WITH_DETAILS = 5


class ResultBuilder:
    """The result of the running test so far.

    It starts as `not-run`, and only a report that the test's body passed makes it `passed`. Any
    failure outweighs that.
    """

    def __init__(self, test_id: str) -> None:
        self.id = test_id
        self.failures: list[dict[str, Any]] = []
        self._retried: list[dict[str, Any]] = []
        self._outcome = "not-run"
        self._reason = "pytest did not call it"
        self._xpass_strict = False
        # pytest's own durations come from a clock that tests can freeze.
        self._began = REAL.monotonic()
        self._output = ""
        self._timing: float | None = None

    @property
    def may_be_red(self) -> bool:
        """Say whether the test has failed, or has passed against a strict xfail mark."""
        return bool(self.failures or self._xpass_strict)

    def add(self, report: Any) -> None:
        """Take in one of pytest's reports on the test."""
        subtest = _subtest(report)
        failure = getattr(report, "harness_failure", None)
        report.harness_recorded = report.outcome
        if getattr(report, "harness_charged_to_fixture", False):
            return  # A shared fixture has a result of its own for this error.
        if report.outcome == "rerun":  # pytest-rerunfailures will run the test again.
            self._retried += [*self.failures, failure or describe_report(report)]
            self.failures, self._xpass_strict = [], False
        elif report.failed and _is_strict_xpass(report, failure):
            self._outcome, self._xpass_strict = "passed", True
            self._reason = "" if failure else clip(report.longreprtext[len(_XPASS) :].strip(), 500)
        elif report.failed or (report.skipped and hasattr(report, "wasxfail")):
            self._add_failure(report, failure or describe_report(report), subtest)
        elif subtest is None and report.skipped:
            self._outcome, self._reason = "skipped", skip_reason(report)
        elif subtest is None and report.when == "call":
            self._outcome, self._reason = "passed", ""
            self._timing = getattr(report, "harness_timing", None)
        if self.failures and report.sections:
            self._output = output_of(report)

    def _add_failure(self, report: Any, failure: dict[str, Any], subtest: str | None) -> None:
        failure = dict(failure)
        self._reason = ""
        if subtest is not None:
            failure["where"] = subtest
        # A finding of a fixture that is known to be dead comes as an exception, with no classes.
        if not report.failed and ("classes" in failure or "finding" not in failure):
            failure["xfail"] = True
            self._reason = clip(report.wasxfail.removeprefix("reason: "), MESSAGE_CHARS)
            if failure.get("raises") == "XFailed":  # It comes from `pytest.xfail()` or `run=False`.
                failure["outcome"] = "failed"
        if not report.failed or len(self.failures) >= _FAILURES_WITH_DETAILS:
            failure["details"] = ""
        self.failures.append(failure)

    def replace_failures(self, failure: dict[str, Any]) -> None:
        """Replace all failures by the one that caused them, keeping the first one's traceback."""
        details = self.failures[0].get("details", "") if self.failures else ""
        if not details.startswith(own := failure.get("details", "")):
            details = f"{own}\n\n{details}".strip()
        self.failures = [{**failure, "details": details}]
        self._reason = ""

    def as_json(self) -> dict[str, Any]:
        """Return the result as the supervisor's `RawResult`. Unexpected failures come first."""
        result: dict[str, Any] = {
            "id": self.id,
            "outcome": self._outcome,
            "duration": round(REAL.monotonic() - self._began, 6),
        }
        if self._reason:
            result["reason"] = self._reason
        if self._timing is not None and not self.failures:
            result["timing"] = self._timing
        if self._xpass_strict and all(failure.get("xfail") for failure in self.failures):
            result["xpass_strict"] = True  # An xfailed teardown does not undo a strict pass.
        elif self.failures:
            failures = sorted(self.failures, key=lambda failure: bool(failure.get("xfail")))
            result.update(outcome=failures[0]["outcome"], failures=failures, output=self._output)
        elif self._retried and self._outcome == "passed":
            result["retried"] = self._retried
        return result


def _is_strict_xpass(report: Any, failure: dict[str, Any] | None) -> bool:
    """Say whether a report failed only because a test passed that had to fail."""
    if failure:  # unittest's `expectedFailure` reports it as an exception.
        return bool(
            failure.get("raises") == "Failed" and failure["message"] == "Unexpected success"
        )
    return isinstance(report.longrepr, str) and report.longrepr.startswith(
        (_XPASS, "Unexpected success")
    )


def _subtest(report: Any) -> str | None:
    """Return the label of the subtest that a report is on, or None if it is on the test itself."""
    context: Any = getattr(report, "context", None)
    if not hasattr(context, "kwargs"):
        return None
    parts = [str(context.msg)] if context.msg else []
    parts += [f"{name}={value}" for name, value in context.kwargs.items()]
    return clip(f"subtest {', '.join(parts)}".strip(), 200)
