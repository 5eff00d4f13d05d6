"""Tracks what each pytest process is doing, and so who is to blame when it dies."""

import re
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import asdict, replace

from harness import __version__
from harness.base.errors import Exit
from harness.base.process import describe_exit
from harness.model import Failure, Outcome, Problem, Result, Verdict, test_ids
from harness.runner.launch import protocol
from harness.runner.launch.protocol import RawResult

#: Starting, importing and exiting get at least this long, however short the tests' limit.
MIN_LIMIT_OUTSIDE_TESTS = 30.0
#: Events are read this often, so that the supervisor leaves the cores to the tests.
READ_INTERVAL = 0.05
#: pytest-timeout gets this many seconds to act before we do, since it can spare the process.
_PYTEST_TIMEOUT_LEAD = 5.0
_LOOK_AT_PLUGINS = "look at conftest.py and the pytest plugins"
_PYTEST_FRAME = re.compile(
    r'  File "(<string>|<frozen .*|.*/(_pytest|pluggy|xdist|execnet|_harness_plugin)/.*'
    r'|.*/pytest/__main__\.py)", line'
)


class Death(Struct, frozen=True):
    """How and when a process ended, and the stacks and output that it left."""

    #: The exit status as `subprocess` gives it; None if it could not be learnt.
    code: int | None
    at: float
    #: The time limit that it was killed for, if it was.
    overran: float | None = None
    stacks: str = ""
    output: str = ""


@dataclass
class Activity:
    """What one process is doing, as its events tell. Times are seconds since the run's start."""

    slot: int
    #: When it began what it is doing now.
    since: float
    #: The limit for a test that has none of its own; 0 for none.
    timeout: float
    #: Each limit is this many times as long, since a sanitizer slows the process down.
    slowdown: float = 1
    collector: str = ""
    has_collected: bool = False
    test: protocol.Start | None = None
    test_since: float = 0.0
    #: When its latest result ended.
    free_since: float = 0.0
    phase: str = ""
    #: The shared fixtures that are setting up or tearing down, innermost last.
    fixtures: list[protocol.Fixture] = field(default_factory=list)
    quitting: protocol.Quitting | None = None
    in_debugger: bool = False
    done: protocol.Done | None = None

    def apply(self, event: protocol.Event, now: float) -> None:
        """Bring the state up to date with an event from this process."""
        match event:
            case protocol.Phase():
                self.phase = event.name
                return  # The clock runs on, since the limit is for the whole test.
            case protocol.Forked() | protocol.Warned() | protocol.SanitizerWarning():
                return
            case protocol.Start():
                self.test, self.test_since, self.phase = event, now, "setup"
            case protocol.Ready():
                self.has_collected = True
            case protocol.Finish():
                self.test, self.in_debugger = None, False
                self.fixtures.clear()
            case protocol.Fixture():
                self.fixtures.append(event)
            case protocol.FixtureDone():
                del self.fixtures[-1:]
            case protocol.Collecting():
                self.collector = event.id
            case protocol.Quitting():
                self.quitting = event
            case protocol.Debugger():
                self.in_debugger = True
            case protocol.Done():
                self.done = event
        self.since = now

    @property
    def is_busy(self) -> bool:
        """Say whether the process is in a test, a shared fixture or an import, to be blamed."""
        return bool(self.test or self.fixtures or self.collector not in ("", "."))

    @property
    def limit(self) -> float:
        """Return the seconds from `since` that its present work may take; 0 for no limit."""
        return 0 if self.in_debugger else self._plain_limit * self.slowdown

    @property
    def _plain_limit(self) -> float:
        if self.test is None:
            return max(self.timeout, MIN_LIMIT_OUTSIDE_TESTS) if self.timeout else 0
        own, plugin_limit = self.test.timeout, self.test.plugin_timeout
        if own is not None:
            return own + _PYTEST_TIMEOUT_LEAD if plugin_limit else own
        return self.timeout

    def to_result(self, raw: RawResult) -> Result:
        """Add the worker and the time of start to a raw result. The ledger judges it later."""
        # Quick tests are heard of together, yet ran one after another.
        started = max(self.test_since - READ_INTERVAL, self.free_since)
        self.free_since = started + raw.duration
        return Result(
            **asdict(raw), verdict=Verdict.MISSING, worker=self.slot, started=round(started, 3)
        )


def is_finding(failure: Failure) -> bool:
    """Say whether a failure is a finding, which ends its process, and was not merely explained."""
    return failure.finding is not None and not failure.classes  # Only an exception has classes.


def blame(activity: Activity, death: Death) -> list[Result]:
    """Return the results for the death of a busy process.

    A shared fixture that dies in teardown is blamed itself, and the test before it keeps its
    result. Otherwise the running test is blamed, or else the fixture, or else the collector. A test
    that gets no result is run again.
    """
    fixture = activity.fixtures[-1] if activity.fixtures else None
    if fixture and fixture.phase == "teardown":
        finished = [activity.to_result(fixture.result)] if fixture.result else []
        before = fixture.result.failures[:1] if fixture.result else ()
        if any(one.outcome == Outcome.CRASHED or is_finding(one) for one in before):
            return finished  # The fixture only fell over the sticky error that the test had left.
        return [*finished, _result_of_death(activity, death, fixture.id, "teardown", fixture.id)]
    if activity.test:
        where = fixture.id if fixture else ""
        return [_result_of_death(activity, death, activity.test.id, activity.phase, where)]
    if fixture:
        return [_result_of_death(activity, death, fixture.id, fixture.phase, fixture.id)]
    return [_result_of_death(activity, death, activity.collector, "collect", "")]


def blame_idle_process(activity: Activity, death: Death, is_controller: bool) -> Problem | None:
    """Return the run's problem for a process that ended while idle, or None if it ended well."""
    if activity.quitting and activity.quitting.is_charged:
        return None  # It quit over a sticky error or a finding, and the guilty test has its result.
    if activity.quitting:
        failure = activity.quitting.failure
        message = f"a pytest process quit outside any test: {failure.raises}: {failure.message}"
        return Problem(message, Exit.CODE, _LOOK_AT_PLUGINS, failure.details)
    if activity.done and death.overran is None and death.code in (0, None, activity.done.status):
        return None
    if activity.done:
        when, fix = " at exit", "look at atexit handlers, threads and extension modules"
    elif is_controller:
        when, fix = "", _LOOK_AT_PLUGINS
    elif activity.has_collected:
        when, fix = " between tests", "look for a thread or a plugin that outlives its test"
    else:
        when, fix = " before any test", _LOOK_AT_PLUGINS
    who = "xdist's controller" if is_controller else "a pytest process"
    _, raises, what = _cause(activity, death)
    signal = raises if death.code is not None and death.code < 0 else ""
    details = "\n".join(filter(None, [_own_frames(death.stacks), death.output]))
    return Problem(f"{who} {what}{when}; no test is to blame", Exit.CODE, fix, details, signal)


def blame_controller(failure: Failure) -> Problem:
    """Return the run's problem for an exception in xdist's controller."""
    cause = ": ".join(filter(None, [failure.raises, failure.message.partition("\n")[0]]))
    message = f"xdist's controller stopped with {cause}"
    return Problem(message, Exit.CODE, _LOOK_AT_PLUGINS, failure.details)


def blame_objection(objection: protocol.Objection, log: str) -> Problem:
    """Return the run's problem for an objection that no result shows."""
    details = objection.failure.details if objection.failure else log
    return Problem(objection.why, Exit.CODE, _LOOK_AT_PLUGINS, details)


def blame_harness(event: protocol.PluginBug | protocol.InternalsChanged) -> Problem:
    """Return the run's problem for a fault of our own plugin."""
    if isinstance(event, protocol.InternalsChanged):
        return Problem(
            f"{event.package} has changed {event.part}, which harness {__version__} relies on",
            Exit.HARNESS,
            "upgrade the harness, or require an older release of that package; please report it",
        )
    return Problem(
        f"a bug in the harness's pytest plugin: {event.failure.raises}: {event.failure.message}",
        Exit.HARNESS,
        f"please report it, with this run's report.json and the version, {__version__}",
        event.failure.details,
    )


def may_be_caused_by_abort(event: protocol.Event) -> bool:
    """Say whether an event may be a failure that xdist caused by interrupting its workers.

    Any failure of a test may be, and the test is run again. A fixture is not run again, so only its
    `KeyboardInterrupt` is left out.
    """
    if isinstance(event, protocol.NonTestResult):
        return any(failure.raises == "KeyboardInterrupt" for failure in event.result.failures)
    if isinstance(event, protocol.Objection):
        return event.failure is not None and event.failure.raises in (
            "KeyboardInterrupt",
            "OSError",
        )
    return isinstance(event, protocol.Finish) and bool(event.result.failures)


def usage_error_in(log: str) -> str:
    """Return the messages of the usage errors in pytest's output."""
    errors = [
        line for line in log.splitlines() if "error: " in line.lower() and "usage:" not in line
    ]
    if not errors:
        return log or "see its message above"
    return "; ".join(
        line.split("error: " if "error: " in line else "ERROR: ")[-1] for line in errors
    )


def bad_quoting_in(log: str) -> str | None:
    """Return what is wrong with the quotes in pytest's settings, for which it gives a traceback."""
    found = re.search(r"^ValueError: (No closing quotation|No escaped character)$", log, re.M)
    return f"a setting such as addopts can't be read: {found[1].lower()}" if found else None


def _result_of_death(
    activity: Activity, death: Death, name: str, phase: str, fixture: str
) -> Result:
    """Return the result that charges a death to `name`. `fixture` is the one it was in, if any."""
    outcome, raises, what = _cause(activity, death)
    if fixture:
        message = f"the fixture '{test_ids.fixture_name(fixture)}' {what} in {phase}"
    elif phase == "collect":
        message = f"the import {what}"
    else:
        message = f"the test {what}" + ("" if phase == "call" else f" in {phase}")
    failure = Failure(outcome, raises, (), message, _own_frames(death.stacks), phase, fixture)
    quitting = activity.quitting
    if quitting and not _is_plain_sticky_error(quitting.failure):
        failure = replace(quitting.failure, phase=phase, where=fixture)
    began = activity.test_since if activity.test and name == activity.test.id else activity.since
    raw = RawResult(
        name, failure.outcome, round(death.at - began, 3), (failure,), output=death.output
    )
    guarded = quitting.guarded if quitting else 0
    return replace(activity.to_result(raw), started=round(began, 3), guarded=guarded)


def _is_plain_sticky_error(failure: Failure) -> bool:
    return not failure.finding and failure.raises.startswith("CUDA_ERROR")


def _cause(activity: Activity, death: Death) -> tuple[Outcome, str, str]:
    """Return the outcome of a death, its `raises`, and the words that say what happened."""
    plugin_limit = activity.test and (activity.test.plugin_timeout or 0) * activity.slowdown
    if activity.quitting:
        error = activity.quitting.failure.raises
        return Outcome.CRASHED, error, f"left the GPU in a sticky error ({error})"
    if death.overran is not None:
        return Outcome.TIMEOUT, "", f"hung for more than {death.overran:g} s"
    if (
        plugin_limit
        and death.code == 1
        and death.at - activity.test_since > 0.9 * plugin_limit - 2 * READ_INTERVAL
    ):
        # The thread method of pytest-timeout ends the process with exit code 1.
        return Outcome.TIMEOUT, "", f"hung for more than {plugin_limit:g} s"
    if death.code is None:
        return Outcome.CRASHED, "", "died"
    if death.code < 0:
        return Outcome.CRASHED, describe_exit(death.code), f"died of {describe_exit(death.code)}"
    return Outcome.CRASHED, "exit", f"quit with {describe_exit(death.code)}"


def _own_frames(stacks: str) -> str:
    """Return a stack dump without pytest's frames, threads with no others, and the extensions."""
    threads = []
    for thread in stacks.partition("\nExtension modules:")[0].split("\n\n"):
        lines = [line for line in thread.splitlines() if not _PYTEST_FRAME.match(line)]
        is_empty = len(lines) == 1 and lines[0].startswith("Thread 0x")
        if lines and not is_empty and not lines[0].startswith("Current thread's C stack"):
            threads.append("\n".join(lines[:60]))
    return "\n\n".join(threads)[:16_000]
