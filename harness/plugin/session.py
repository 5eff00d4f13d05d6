"""Adjusts pytest's options for a supervised launch, and reports how its session ended."""

from __future__ import annotations

import io
from collections.abc import Generator
from typing import Any

import pytest

from .channel import Channel
from .failures import MESSAGE_CHARS, clip
from .startup import dump_stacks_on_faults, release_slot
from .xdist_controller import ControllerHooks

_SUMMARY_CHARS = 100_000


class _ExplainedStatus(int):
    """An exit status that failed tests account for.

    It equals pytest's 1, but `is` tells it from a 1 that a plugin has set in its place.
    """


class SessionHooks:
    """The hooks that concern a pytest process as a whole."""

    def __init__(self, channel: Channel, controller: ControllerHooks) -> None:
        self.channel = channel
        self._controller = controller
        self._session: pytest.Session | None = None
        self._failed_reports = 0
        #: The exit status that the tests account for, before plugins have had their say.
        self._explained_status: object = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        """Take over --maxfail and the workers before the session, and send `done` after it."""
        option = config.option
        # pytest would count known-broken tests too, and start again at 0 in each launch.
        maxfail, option.maxfail = option.maxfail or 0, 0
        file_options = ("xmlpath", "cov_source")
        self.channel.send(
            "configured",
            maxfail=maxfail,
            writes_session_file=any(getattr(option, name, None) for name in file_options),
            # Other schedulers rerun a crasher or lose tests when they replace a worker.
            can_replace_workers=getattr(option, "dist", "no") in ("no", "load"),
        )
        if getattr(option, "dist", "no") == "each":
            self.channel.send("usage-error", why="--dist each would give a test several results")
        option.harness_maxfail = maxfail
        option.continue_on_collection_errors = True
        if hasattr(option, "numprocesses") and not hasattr(config, "workerinput"):
            option.numprocesses = self.channel.plan.workers
            option.maxworkerrestart = str(10**9)
            if not option.numprocesses:  # Older xdist would refuse --dist without workers.
                option.dist, option.distload, option.tx = "no", False, []
        if self.channel.plan.purpose == "rerun":
            option.xmlpath = None

        outcome = yield
        dump_stacks_on_faults(self.channel)
        release_slot(self.channel)
        self._controller.wait_for_exits()
        if outcome.excinfo and isinstance(error := outcome.excinfo[1], pytest.UsageError):
            why = clip("; ".join(map(str, error.args)), MESSAGE_CHARS)
            self.channel.send("usage-error", why=why)
            self.channel.send("done", status=int(pytest.ExitCode.USAGE_ERROR), plugin_failed=False)
        elif outcome.excinfo:
            self.channel.send("done", status=1, plugin_failed=True)  # Python prints the traceback.
        else:
            failed = self._session.testsfailed if self._session else 0
            status = outcome.get_result() or 0
            # A plugin can fail the session with no test to show for it: a coverage floor, say.
            is_unexplained = status and status is not self._explained_status
            plugin_failed = self._session and (failed > self._failed_reports or is_unexplained)
            self.channel.send("done", status=int(status), plugin_failed=bool(plugin_failed))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Take faulthandler back from pytest, and turn off progress output that nobody sees."""
        self._session = session
        dump_stacks_on_faults(self.channel)
        reporter: Any = session.config.pluginmanager.get_plugin("terminalreporter")
        if reporter and not self.channel.plan.attached:
            # Nobody sees its progress, which takes a tenth of the time of quick tests.
            reporter.showfspath = reporter._show_progress_info = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        """Note the exit status that the tests account for, before other plugins change it."""
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED and self._failed_reports:
            # The ledger may excuse all these failures, but not a plugin that sets 1 later on.
            session.exitstatus = _ExplainedStatus(session.exitstatus)
        if session.exitstatus != pytest.ExitCode.TESTS_FAILED or self._failed_reports:
            self._explained_status = session.exitstatus
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Count the failed reports of tests."""
        self._failed_reports += report.failed

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Count the failed reports of collectors."""
        self._failed_reports += report.failed

    def pytest_enter_pdb(self) -> None:
        """Tell the supervisor that a debugger is open, so that it lifts the time limit."""
        self.channel.send("debugger")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, Any, None]:
        """Send what other plugins add to the final summary, such as a coverage table.

        As the innermost wrapper, this sees what they write and not pytest's own summary.
        """
        writer = terminalreporter._tw
        screen, writer._file = writer._file, io.StringIO()
        yield
        written, writer._file = writer._file.getvalue(), screen
        screen.write(written)
        if written.strip() and not hasattr(terminalreporter.config, "workerinput"):
            self.channel.send("summary", text=clip(written, _SUMMARY_CHARS))
