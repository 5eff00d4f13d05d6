"""Reports how a process's session ended, and any objection that no test's result shows.

Under plain pytest, much besides a failed test makes a run red: a plugin sets the exit status or
stops the session, a hook raises, a warning at exit is an error. The exit status alone can't tell
these from failures that the ledger excuses, and xdist drops a worker's status. So each process
works out for itself what is left once the results that it has reported are accounted for.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .channel import Channel
from .failures import MESSAGE_CHARS, clip, describe_exception, is_plugin_bug
from .installed import module_from_sources
from .recorder import STOPPED
from .startup import dump_stacks_on_faults, release_slot
from .xdist_controller import ControllerHooks


class _ExplainedStatus(int):
    """An exit status that is accounted for. `is` tells it from an equal one that a plugin sets."""


class SessionHooks:
    """The hooks that concern a pytest process as a whole."""

    def __init__(self, channel: Channel, controller: ControllerHooks) -> None:
        self.channel = channel
        self._controller = controller
        self._session: pytest.Session | None = None
        #: The number of failed reports that are part of some result.
        self._failed_reports = 0
        self._failed_tests: set[str] = set()
        self._explained_status: object = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, None]:
        """Send the objections that show only at the very end, and then `done`."""
        outcome = yield
        dump_stacks_on_faults(self.channel)
        release_slot(self.channel)
        self._controller.wait_for_exits()
        error = outcome.excinfo[1] if outcome.excinfo else None
        if isinstance(error, pytest.UsageError):
            status = int(pytest.ExitCode.USAGE_ERROR)
            self.channel.send(
                "usage-error", why=clip("; ".join(map(str, error.args)), MESSAGE_CHARS)
            )
        elif error is not None:
            status = 1
            self._object_to_exception(error, halt=False)
        else:
            status = outcome.get_result() or 0
            if (
                status
                and self._explained_status is not None
                and status is not self._explained_status
            ):
                self._object(f"a plugin or a conftest set pytest's exit status to {int(status)}")
        self.channel.send("done", status=int(status))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Take faulthandler back from pytest."""
        self._session = session
        dump_stacks_on_faults(self.channel)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        """Take the failures off pytest's count if the ledger excuses them all, as xfail would.

        Many a last check is made only if no test has failed, and must not be lost to a known bug.
        """
        outcome = yield
        if self._failed_reports and not outcome.excinfo and self.channel.ask_if_green():
            session.testsfailed = max(0, session.testsfailed - self._failed_reports)
            self._failed_reports = 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(
        self, session: pytest.Session, exitstatus: int
    ) -> Generator[None, Any, None]:
        """Look for failures that no result shows, and mark the exit status as accounted for."""
        why = session.shouldfail or session.shouldstop
        if why and why != STOPPED:
            self._object(f"a plugin or a conftest stopped the run: {why}", halt=True)
        if stray := module_from_sources():
            self._object(stray)
        is_below_floor = _is_below_coverage_floor(session.config)
        unexplained = session.testsfailed - self._failed_reports
        has_failed = exitstatus == pytest.ExitCode.TESTS_FAILED
        if unexplained > is_below_floor or (has_failed and not (session.testsfailed or why)):
            self._object("a plugin or a conftest failed the session, although no test shows why")
        if not hasattr(session.config, "workerinput"):
            self.channel.send("coverage", is_too_low=is_below_floor and unexplained > 0)
        self._explained_status = exitstatus
        if has_failed and session.exitstatus is exitstatus:
            # A retry may yet excuse these failures, but not a plugin that sets 1 later on.
            session.exitstatus = self._explained_status = _ExplainedStatus(exitstatus)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Count a failed report on a test whose result shows a failure, or whose worker died."""
        if report.failed:
            if getattr(report, "harness_recorded", "") == "failed" or str(report.when) == "???":
                self._failed_tests.add(report.nodeid)
            self._failed_reports += report.nodeid in self._failed_tests

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Count a failed report of a collector that has a result, or that is xdist's."""
        is_known = getattr(report, "harness_recorded", "") == "failed" or self._controller.is_active
        self._failed_reports += report.failed and is_known

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Object to an exception in a hook."""
        if not self._controller.is_active or is_plugin_bug(excinfo.value):
            self._object_to_exception(excinfo.value, halt=False)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Object to `pytest.exit` or a `KeyboardInterrupt` outside any test."""
        error, session = excinfo.value, self._session
        follows_stop = isinstance(error, pytest.Session.Interrupted) and (
            session and session.shouldstop
        )
        if not (self._controller.is_active or follows_stop):
            self._object_to_exception(error, halt=isinstance(error, pytest.exit.Exception))

    def pytest_enter_pdb(self) -> None:
        """Tell the supervisor that a debugger is open, so that it lifts the time limit."""
        self.channel.send("debugger")

    def _object_to_exception(self, error: BaseException, halt: bool) -> None:
        """Object to an exception, unless it is already the failure of a test or a collector."""
        failure = describe_exception(error, "")
        if is_plugin_bug(error):
            self.channel.send("plugin-bug", failure=failure)
        elif error is not self.channel.charged_error:
            cause = ": ".join(filter(None, [failure["raises"], failure["message"].split("\n")[0]]))
            self._object(f"pytest stopped outside any test with {cause}", halt, failure)

    def _object(self, why: str, halt: bool = False, failure: object = None) -> None:
        self.channel.send("objection", why=clip(why, MESSAGE_CHARS), halt=halt, failure=failure)


def _is_below_coverage_floor(config: pytest.Config) -> bool:
    """Say whether pytest-cov has measured less than `--cov-fail-under`."""
    plugin: Any = config.pluginmanager.get_plugin("_cov")
    total = getattr(plugin, "cov_total", None)
    floor = getattr(getattr(plugin, "options", None), "cov_fail_under", None)
    return total is not None and floor is not None and bool(total < floor)
