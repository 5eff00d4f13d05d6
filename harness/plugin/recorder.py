"""Reports the start and the end of each test and shared fixture to the supervisor."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

from . import ids, internals, marks
from .channel import Channel
from .collection import Selector
from .failures import OUTPUT_CHARS, FixtureDied, describe_exception, is_plugin_bug
from .gpu.check import GpuCheck
from .gpu.usage import GpuUsage
from .result_builder import ResultBuilder
from .shared_fixtures import is_seen_finishing, split_teardown_errors
from .system import REAL

STOPPED = "stopped by the harness"


class StopGuard:
    """Starts no test once the supervisor has said to stop."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> bool | None:
        """Claim the test as handled if the run has stopped. None lets pytest run it."""
        return self.channel.stopped or None


class Recorder:
    """Follows the tests of one process, and tells the supervisor what is about to run.

    It sends `start` before a test, `phase` before its body and its teardown, and `finish` with its
    result. A shared fixture gets events of its own. In a GPU run it also looks for a sticky CUDA
    error after each of these steps. That error would fail every later test, so it is charged to
    what has just run, and the process quits. So is a stream that a test leaves capturing, and so is
    what a sanitizer finds.
    """

    def __init__(self, channel: Channel, selector: Selector, check: GpuCheck | None) -> None:
        self.channel, self._check = channel, check
        self._sanitizer = check and check.sanitizer
        self._ids = selector.ids
        self._result: ResultBuilder | None = None
        self._phase = ""
        self._phase_lines = {
            name: channel.encode("phase", name=name) for name in ("call", "teardown")
        }
        #: The failure that the process must quit over: a sticky CUDA error, or a finding.
        self._fatal: dict[str, Any] | None = None
        self._gpu = GpuUsage(channel.plan.is_timed) if channel.plan.gpu else None
        self._tearing_down: object = None
        #: The shared fixtures that have failed in the running test's teardown.
        self._failed_fixtures: list[str] = []
        if self._sanitizer:
            self._sanitizer.failure_so_far = self._failure_so_far
        os.register_at_fork(after_in_child=self._note_fork)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        """Send `start` before a test, and `finish` after it."""
        if self._result is not None:
            yield  # A plugin runs this test inside another.
            return
        self._stop_if_due(item.session)
        if self.channel.stopped:
            yield  # `StopGuard` keeps the test from running.
            return
        self._result = result = ResultBuilder(self._ids.get(item) or ids.of_node(item))
        self._phase = "setup"
        self.channel.send("start", id=result.id, **marks.timeout_of(item))
        if self._gpu:
            self._gpu.start()

        outcome = yield
        error = outcome.excinfo[1] if outcome.excinfo else None
        if not self.channel.is_own_process():
            # A forked child that left its test would run the rest a second time. Its parent may be
            # waiting for its exit status.
            has_failed = any(not failure.get("xfail") for failure in result.failures)
            REAL.exit(int(has_failed or error is not None))
        if isinstance(error, OSError):
            # xdist's pipe breaks a moment before its controller's death takes this worker along.
            REAL.sleep(1)
        if error is not None and is_plugin_bug(error):
            self.channel.send("plugin-bug", failure=describe_exception(error, ""))
            return
        if error is not None:
            self.channel.charged_error = error
            result.failures.append(describe_exception(error, self._phase))
        self._finish(item, result, halt=isinstance(error, pytest.exit.Exception))

    def _finish(self, item: pytest.Item, result: ResultBuilder, halt: bool) -> None:
        """Send a test's result, and quit if the test has left the process unfit for more."""
        self._check_gpu(may_capture=False)
        if self._fatal:
            result.replace_failures(self._fatal)
        gpu_use = self._gpu.finish(item) if self._gpu else {}
        if self._sanitizer:
            gpu_use.update(self._sanitizer.take_counts())
            if self._fatal:  # After a fault, every allocation fails.
                del gpu_use["unguarded"]
        self.channel.send("finish", result={**result.as_json(), **gpu_use}, halt=halt)
        self._result = None
        if self._fatal:
            self.channel.quit_over(self._fatal, is_charged=True)
        unjudged, self._failed_fixtures = self._failed_fixtures, []
        if item.config.option.harness_maxfail:
            for name in [*unjudged, result.id] if result.may_be_red else unjudged:
                self.channel.wait_until_judged(name)
        self._stop_if_due(item.session)

    def _failure_so_far(self) -> dict[str, Any] | None:
        failures = self._result.failures if self._result else []
        return next((failure for failure in failures if not failure.get("xfail")), None)

    def _stop_if_due(self, session: pytest.Session) -> None:
        """Have pytest stop after this test if the supervisor says so or the context is lost."""
        self.channel.read_instructions()
        if self.channel.stopped or self._fatal:
            # Set before teardown, this makes pytest finalise the shared fixtures too.
            session.shouldstop = session.shouldstop or STOPPED

    def _check_gpu(self, may_capture: bool = True, is_thorough: bool = True) -> None:
        """Wait for the GPU, and note the first fatal failure with the phase that it showed in.

        Within a test a stream may be capturing, since a fixture's teardown can still end that.
        """
        if self._check and self._gpu and not self._fatal and self.channel.is_own_process():
            if failure := self._check(may_capture, is_thorough):
                # The guard's scan comes last, and can't tell which phase has done the damage.
                is_from_scan = failure["outcome"] == "failed" and not self.channel.is_wrapped
                self._fatal = {**failure, "phase": "" if is_from_scan else self._phase}
            self._gpu.has_context = self._check.has_context

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        """Report that the test's body begins."""
        self._enter_phase("call")
        if self._gpu:
            self._gpu.watch()  # A fixture may have imported the library just now.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        """Report that the test's teardown begins."""
        self._enter_phase("teardown")

    def _enter_phase(self, phase: str) -> None:
        self._phase = phase
        self.channel.send_line(self._phase_lines[phase])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        """Attach the failure to a report while its exception is at hand, and check the GPU."""
        outcome = yield
        if outcome.excinfo:
            return
        report = outcome.get_result()
        if report.sections:
            _trim_output(item, report)
        if call.excinfo and (report.failed or hasattr(report, "wasxfail")):
            error, details = call.excinfo.value, report.longreprtext if report.failed else "-"
            report.harness_failure = describe_exception(error, call.when, details, item)
            if self._sanitizer and (finding := self._sanitizer.unwritten_memory()):
                report.harness_failure["finding"] = finding
            # An xfail mark is about its own test, and does not cover a shared fixture.
            if call.when == "teardown" and not call.excinfo.errisinstance(pytest.xfail.Exception):
                self._charge_shared_fixtures(report, error)
            elif call.when == "setup" and not report.failed:
                # A shared fixture is torn down here when this test needs its next parameter.
                self._send_fixture_results(split_teardown_errors(error, "")[0])
        if call.when == "call" or not report.passed:
            self._check_gpu(is_thorough=False)
            self._stop_if_due(item.session)

    def _charge_shared_fixtures(self, report: Any, error: BaseException) -> None:
        """Give shared fixtures the teardown errors that they raised, and the test the rest."""
        results, own = split_teardown_errors(error, report.longreprtext)
        if not self._fatal:
            self._send_fixture_results(results)
        if results and own:
            report.harness_failure = describe_exception(own[0], "teardown")
        report.harness_charged_to_fixture = not own

    def _send_fixture_results(self, results: list[dict[str, Any]]) -> None:
        for result in results:
            self.channel.send("non-test-result", result=result)
            self._failed_fixtures.append(result["id"])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self) -> Generator[None, Any, None]:
        """Charge the shared fixtures that are torn down only now, as after an early stop."""
        outcome = yield
        if self._sanitizer and not self._fatal:
            self._check_gpu()
            if self._fatal and "finding" in self._fatal:
                why = f"after the last test, the sanitizer found this: {self._fatal['message']}"
                self.channel.send("objection", why=why, halt=False, failure=self._fatal)
        if outcome.excinfo:
            results, others = split_teardown_errors(outcome.excinfo[1], "")
            self._send_fixture_results(results)
            if not others:
                self.channel.charged_error = outcome.excinfo[1]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Add a report to the running test's result."""
        if self._result is not None:
            self._result.add(report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        """Report the setup of a shared fixture, and arrange to report its teardown.

        The supervisor can then tell a death in the fixture from one in the test that happened to
        come first or last. A fixture that is known to die is made to raise instead.
        """
        is_shared = request.scope != "function"
        fixturedef.harness_id = name = ids.of_fixture(fixturedef, request) if is_shared else None
        if name is None:
            yield
            return
        self.channel.read_instructions()
        function = fixturedef.func
        if failure := self.channel.dead_fixtures.get(name):
            fixturedef.func = _raising(FixtureDied(failure))
        self._enter_fixture(name, "setup")
        yield
        fixturedef.func = function
        self._leave_fixture()

        def before_teardown() -> None:
            if not is_seen_finishing(fixturedef):
                internals.report_change(self.channel, "pytest", "FixtureDef.finish")
            self._tearing_down = fixturedef
            self._enter_fixture(name, "teardown")

        request.addfinalizer(before_teardown)  # The last one added runs first.

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        """Report that a shared fixture's teardown has ended."""
        if fixturedef is self._tearing_down:
            self._tearing_down = None
            self._leave_fixture()

    def _enter_fixture(self, name: str, phase: str) -> None:
        """Report a shared fixture's start, with the test's result if only teardown is left."""
        self._check_gpu()
        result = self._result if self._phase == "teardown" else None
        if result and self._fatal:
            result.replace_failures(self._fatal)
        self.channel.send("fixture", id=name, phase=phase, result=result and result.as_json())

    def _leave_fixture(self) -> None:
        """Report a shared fixture's end, or quit if it was the one to make the process unfit."""
        was_fit = not self._fatal
        self._check_gpu()
        if self._fatal and was_fit:
            self.channel.quit_over(self._fatal)
        self.channel.send("fixture-done")

    def _note_fork(self) -> None:
        """Tell the supervisor, from a forked child, which test has forked it."""
        if self._result is not None:
            line = self.channel.encode("forked", child=REAL.getpid(), id=self._result.id)
            self.channel.send_from_any_process(line)


def _raising(error: Exception) -> Any:
    """Return a fixture function that raises `error`."""

    def fixture(*args: object, **kwargs: object) -> NoReturn:
        raise error

    return fixture


def _trim_output(item: Any, report: Any) -> None:
    """Keep only the end of a test's output. pytest holds it all, and xdist copies it."""
    keep = 8 * OUTPUT_CHARS
    report.sections = [(title, text[-keep:]) for title, text in report.sections]
    kept = getattr(item, "_report_sections", [])
    kept[:] = [(when, key, text[-keep:]) for when, key, text in kept]
