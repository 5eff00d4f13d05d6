"""What each pytest process is doing, and so who is to blame when it dies. No I/O."""

import re
from dataclasses import dataclass, field

from msgspec.structs import asdict, replace

from harness.base.errors import Exit
from harness.base.process import describe_exit
from harness.model import Failure, Outcome, Problem, Result, Verdict, test_ids
from harness.runner.launch import protocol
from harness.runner.launch.protocol import Record

#: Starting, importing and exiting get at least this long, however short the tests' limit.
PATIENCE = 30.0
#: Events are read this often, so that the supervisor leaves the cores to the tests.
READ_EVERY = 0.05
#: pytest-timeout goes first: it spares the process.
_PLUGIN_LEAD = 5.0
_LOOK_AT_PLUGINS = "look at conftest.py and the pytest plugins"
_PLUMBING = re.compile(
    r'  File "(<string>|<frozen .*|.*/(_pytest|pluggy|xdist|execnet|_harness_plugin)/.*'
    r'|.*/pytest/__main__\.py)", line'
)


@dataclass(frozen=True)
class Death:
    #: As `subprocess` gives it; None if it could not be learnt.
    code: int | None
    at: float
    #: The limit that it was killed for.
    overran: float | None = None
    stacks: str = ""
    output: str = ""


@dataclass
class Activity:
    """One process. Times are seconds since the start of the run."""

    slot: int
    since: float
    #: The limit for a test that has none of its own; 0 for none.
    timeout: float
    collector: str = ""
    has_collected: bool = False
    test: protocol.Start | None = None
    test_since: float = 0.0
    free_since: float = 0.0
    phase: str = ""
    fixtures: list[protocol.Fixture] = field(default_factory=list)
    poison: str = ""
    in_debugger: bool = False
    done: protocol.Done | None = None

    def follow(self, event: protocol.Event, now: float) -> None:
        match event:
            case protocol.Phase():
                self.phase = event.name
                return  # the clock runs on: the limit is for the whole test
            case protocol.Forked():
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
            case protocol.Poisoned():
                self.poison = event.error
            case protocol.Debugger():
                self.in_debugger = True
            case protocol.Done():
                self.done = event
        self.since = now

    @property
    def is_busy(self) -> bool:
        """With something that could be blamed."""
        return bool(self.test or self.fixtures or self.collector not in ("", "."))

    @property
    def limit(self) -> float:
        """Seconds from `since` for what it is doing now; 0 for no limit."""
        if self.in_debugger:
            return 0
        if self.test is None:
            return self.timeout and max(self.timeout, PATIENCE)
        own, theirs = self.test.timeout, self.test.plugin_timeout
        if own is not None:
            return own + _PLUGIN_LEAD if theirs else own
        return self.timeout

    def result(self, record: Record) -> Result:
        # Quick tests are heard of together, yet ran one after another.
        started = max(self.test_since - READ_EVERY, self.free_since)
        self.free_since = started + record.duration
        return Result(
            **asdict(record), verdict=Verdict.MISSING, worker=self.slot, started=round(started, 3)
        )


def blame(activity: Activity, death: Death) -> list[Result]:
    """The results that a busy process leaves behind. A test that gets none is run again."""
    fixture = activity.fixtures[-1] if activity.fixtures else None
    if fixture and fixture.phase == "teardown":
        finished = [activity.result(fixture.record)] if fixture.record else []
        if fixture.record and fixture.record.outcome == Outcome.CRASHED:
            return finished  # it fell over the context that the test had poisoned
        return [*finished, _dead(activity, death, fixture.id, "teardown", fixture.id)]
    if activity.test:
        where = fixture.id if fixture else ""
        return [_dead(activity, death, activity.test.id, activity.phase, where)]
    if fixture:
        return [_dead(activity, death, fixture.id, fixture.phase, fixture.id)]
    return [_dead(activity, death, activity.collector, "collect", "")]


def blame_run(activity: Activity, death: Death, is_controller: bool) -> Problem | None:
    """For a process that was not busy. None if it ended as it should."""
    if activity.poison:
        return None  # it retired, and the guilty test has its result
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
    cause = ": ".join(filter(None, [failure.raises, failure.message.partition("\n")[0]]))
    message = f"xdist's controller stopped with {cause}"
    return Problem(message, Exit.CODE, _LOOK_AT_PLUGINS, failure.details)


def _dead(activity: Activity, death: Death, name: str, phase: str, fixture: str) -> Result:
    outcome, raises, what = _cause(activity, death)
    if fixture:
        message = f"the fixture '{test_ids.fixture_name(fixture)}' {what} in {phase}"
    elif phase == "collect":
        message = f"the import {what}"
    else:
        message = f"the test {what}" + ("" if phase == "call" else f" in {phase}")
    failure = Failure(outcome, raises, (), message, _own_frames(death.stacks), phase, fixture)
    began = activity.test_since if activity.test and name == activity.test.id else activity.since
    record = Record(name, outcome, round(death.at - began, 3), (failure,), output=death.output)
    return replace(activity.result(record), started=round(began, 3))


def _cause(activity: Activity, death: Death) -> tuple[Outcome, str, str]:
    theirs = activity.test.plugin_timeout if activity.test else None
    if activity.poison:
        what = f"left the GPU in a sticky error ({activity.poison})"
        return Outcome.CRASHED, activity.poison, what
    if death.overran is not None:
        return Outcome.TIMEOUT, "", f"hung for more than {death.overran:g} s"
    if (
        theirs
        and death.code == 1
        and death.at - activity.test_since > 0.9 * theirs - 2 * READ_EVERY
    ):
        return Outcome.TIMEOUT, "", f"hung for more than {theirs:g} s"  # its thread method
    if death.code is None:
        return Outcome.CRASHED, "", "died"
    if death.code < 0:
        return Outcome.CRASHED, describe_exit(death.code), f"died of {describe_exit(death.code)}"
    return Outcome.CRASHED, "exit", f"quit with {describe_exit(death.code)}"


def _own_frames(stacks: str) -> str:
    """Without pytest's frames, the threads that hold nothing else, and the list of extensions."""
    threads = []
    for thread in stacks.partition("\nExtension modules:")[0].split("\n\n"):
        lines = [line for line in thread.splitlines() if not _PLUMBING.match(line)]
        is_empty = len(lines) == 1 and lines[0].startswith("Thread 0x")
        if lines and not is_empty and not lines[0].startswith("Current thread's C stack"):
            threads.append("\n".join(lines[:60]))
    return "\n\n".join(threads)[:16_000]
