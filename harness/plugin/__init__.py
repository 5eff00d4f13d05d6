"""The pytest plugin: the only code of ours that runs inside the environment under test.

The runner starts pytest with `--harness-plan`, and the plugin then reports all that happens to the
supervisor, which is the harness's own process. Without a plan, as under plain pytest, it only adds
the testing API and the marks.

- `channel.py` sends events to the supervisor, and reads its plan and instructions.
- `system.py` keeps our calls of the system safe from what tests patch, close and freeze.
- `internals.py` checks the private parts of pytest and xdist that the other files use.
- `startup.py` prepares each process, so that it can be killed and its death explained.
- `options.py` adjusts pytest's options, and passes on plugins' seeds, header and summary.
- `session.py` reports how the session ended, and objections that no test's result shows.
- `installed.py` notices a module that came from the sources, where a wheel is to be tested.
- `collection.py` reports what was collected, and keeps the tests that the supervisor selects.
- `ties.py` finds the tests that marks tie together.
- `warning_reporter.py` reports the warnings that pytest records.
- `recorder.py` reports the start and the end of each test and shared fixture.
- `result_builder.py` folds pytest's reports on one test into one result.
- `failures.py` describes an exception as a failure.
- `places.py` finds the statement of the test and the line of the project that an exception is at.
- `shared_fixtures.py` finds the shared fixture behind an error in teardown.
- `xdist_controller.py` reports the workers' exit statuses, and errors in xdist's controller.
- `ids.py` makes and splits test ids.
- `marks.py` has the marks `gpu` and `timeout`.
- `benchmarks.py` has pytest-benchmark's benchmarks run once, or times them.
- `gpu/` talks to the CUDA driver, and `sanitize/` finds GPU memory bugs.
- `testing/` is the API that projects' tests use.

What must always hold:

- It uses the standard library and pytest alone, from Python 3.9 and pytest 6.2 on. Only the testing
  API imports NumPy or CuPy, and only for a test that uses it.
- Its imports are relative, since it is copied into environments as `_harness_plugin`.
- It says what it is about to do before it does it, since a dying process can't report.
- It gives outcomes and never verdicts. The ledger is applied outside.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from . import marks, places, testing
from .benchmarks import Benchmarks
from .channel import Channel
from .collection import CollectorReporter, Selector, report_conftest_failure
from .gpu.check import GpuCheck
from .internals import InternalsCheck
from .options import OptionHooks
from .recorder import Recorder, StopGuard
from .session import SessionHooks
from .startup import CaptureNamer, is_worker, prepare_process
from .warning_reporter import WarningReporter
from .xdist_controller import ControllerHooks

if TYPE_CHECKING:
    from .sanitize.watch import Sanitizer


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    """Add `--harness-plan`, and register the parts that need no plan or must come first."""
    parser.addoption("--harness-plan", help="set by the harness: where the plan of this run is")
    pluginmanager.register(testing, "harness-testing")
    pluginmanager.register(marks, "harness-marks")
    pluginmanager.register(CaptureNamer(), "harness-output")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    """Connect to the supervisor and register the reporting hooks, if there is a plan.

    This runs before any of the project's code, which may start CUDA, crash or hang.
    """
    options = early_config.known_args_namespace
    if not options.harness_plan:
        yield
        return
    channel = Channel(options.harness_plan)
    places.set_root(early_config.rootpath)
    has_xdist = hasattr(options, "numprocesses")
    prepare_process(channel, has_xdist)
    if has_xdist and channel.plan.workers is not None:
        options.numprocesses = channel.plan.workers  # pytest-cov reads it this early.
    if channel.plan.is_timed and hasattr(options, "no_cov"):
        options.no_cov = True
    elif channel.plan.purpose != "first" and hasattr(options, "cov_append"):
        options.cov_append = True
        options.no_cov = options.no_cov or channel.plan.purpose == "rerun"
    selector, controller = Selector(channel), ControllerHooks(channel)
    plugins = early_config.pluginmanager
    check = GpuCheck(_start_sanitizer(channel, plugins)) if channel.plan.gpu else None
    plugins.register(OptionHooks(channel), "harness-options")
    plugins.register(SessionHooks(channel, controller), "harness-session")
    plugins.register(controller, "harness-workers")
    plugins.register(selector, "harness-collection")
    plugins.register(CollectorReporter(channel, check), "harness-imports")
    plugins.register(Recorder(channel, selector, check), "harness-recorder")
    plugins.register(StopGuard(channel), "harness-stop-guard")
    plugins.register(WarningReporter(channel, early_config), "harness-warnings")
    plugins.register(Benchmarks(channel), "harness-benchmarks")
    plugins.register(InternalsCheck(channel), "harness-internals")
    outcome = yield
    if outcome.excinfo:
        report_conftest_failure(channel, early_config, outcome.excinfo[1])
        if is_worker(channel):
            # xdist would start one replacement after another, and each would fail in the same way.
            channel.send("usage-error", why="a worker can't load the conftest files")


def _start_sanitizer(channel: Channel, plugins: pytest.PytestPluginManager) -> Sanitizer | None:
    if channel.plan.sanitize is None:
        return None
    from .sanitize.watch import Sanitizer  # Most runs have no use for it.

    sanitizer = Sanitizer(channel, channel.plan.sanitize)
    plugins.register(sanitizer, "harness-sanitizer")
    return sanitizer
