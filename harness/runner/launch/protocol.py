"""The runner's end of `harness.plugin.channel`: a plan and instructions go out, events come in.

The plugin can't import these types, and writes its events as plain JSON. A line that fits none of
them is a bug, so change a name on both ends at once.
"""

import functools
import operator
import os
import re
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from harness.base.bug_report import internal_error
from harness.model import Failure, Outcome

Purpose = Literal["first", "more", "rerun"]
#: The `raises` of a test that must run again without the sanitizer. The message is the reason.
CANNOT_SANITIZE = "CannotSanitize"


class Sanitize(Struct, frozen=True):
    """How a launch looks for GPU memory bugs. The plugin's own `Sanitize` explains the fields."""

    tool: str
    reason: str = ""
    wrapper: tuple[str, ...] = ()
    padding: int = 0
    slowdown: float = 1
    alignment: int = 16
    fence: tuple[int, int] | None = None
    finds_unwritten: bool = False


class LaunchPlan(Struct, frozen=True):
    """What the plugin must know as it starts. Its own `LaunchPlan` explains the fields."""

    purpose: Purpose
    paths: tuple[str, ...]
    files: list[str] | None
    ignore: list[str]
    workers: int | None
    slots: list[dict[str, str]]
    gpu: bool
    attached: bool
    stack_signal: int
    sanitize: Sanitize | None = None
    is_timed: bool = False


class RawResult(Struct, frozen=True, gc=False):
    """The part of a `Result` that the process which ran the test knows."""

    id: str
    outcome: Outcome
    duration: float = 0.0
    failures: tuple[Failure, ...] = ()
    reason: str = ""
    output: str = ""
    xpass_strict: bool = False
    retried: tuple[Failure, ...] = ()
    used_gpu: bool = False
    gpu_memory: int | None = None
    guarded: int = 0
    unguarded: dict[str, int] = {}
    timing: float | None = None


class Need(Struct, frozen=True):
    """The arguments of a `gpu` mark."""

    memory: int = 0
    capability: tuple[int, int] = (0, 0)
    count: int = 1
    exclusive: bool = False


class Tie(Struct, frozen=True):
    """Tests that marks tie together, in the order in which they run."""

    tests: list[str]
    #: Each may need those before it to have run in its process. Otherwise they only share one.
    is_chain: bool
    #: The modes of xdist's `--dist` that send all of them to one worker.
    kept_by: list[str]


def _event_name(class_name: str) -> str:
    """Return the name that the plugin sends for an event: `fixture-done` for `FixtureDone`."""
    return re.sub(r"(?<=.)([A-Z])", r"-\1", class_name).lower()


class Event(Struct, frozen=True, tag_field="event", tag=_event_name):
    """A message from the plugin, with the id of the process that sent it."""

    pid: int


class Hello(Event, frozen=True):
    """A process has started and has its slot. None of the project's code has run in it yet."""

    slot: int
    worker: bool
    #: It differs from `pid` under compute-sanitizer, as `wrappers.py` explains.
    real_pid: int


class Configured(Event, frozen=True):
    """pytest has read its options."""

    maxfail: int
    #: `--lf` asks for the tests that were red, and `--sw` for the first of them and all after it.
    last_failed: bool
    resumes: bool
    verbose: bool


class SessionStarted(Event, frozen=True):
    """pytest's plugins are configured."""

    #: The mode of xdist's scheduler.
    dist: str
    seed_args: tuple[str, ...]
    show_skips: bool


class Header(Event, frozen=True):
    """The lines that plugins added to pytest's header."""

    lines: tuple[str, ...]


class WorkersWanted(Event, frozen=True):
    """The project's settings ask for so many workers. xdist waits for a plan with their slots."""

    count: int


class Collecting(Event, frozen=True):
    """The collector with this id is at work. The id is empty when none is."""

    id: str


class NonTestResult(Event, frozen=True):
    """The result of a collector or a shared fixture."""

    result: RawResult


class Collected(Event, frozen=True):
    """A process has collected these tests, and waits to be told which of them to run."""

    tests: list[str]
    needs: dict[str, Need]
    ties: list[Tie]
    #: The user has named paths or tests, in place of the suite's paths.
    names_paths: bool


class Ready(Event, frozen=True):
    """A process has collected, has its selection, and waits for tests."""

    #: The number of tests that it had collected.
    collected: int


class Start(Event, frozen=True):
    """A test begins its setup. `timeout` is the limit that its own mark sets."""

    id: str
    timeout: float | None = None
    #: The limit that pytest-timeout enforces.
    plugin_timeout: float | None = None


class Phase(Event, frozen=True):
    """The running test enters its `call` or its `teardown`."""

    name: str


class Fixture(Event, frozen=True):
    """A shared fixture begins to set up or tear down."""

    id: str
    phase: str
    #: The current test's result, if nothing but teardown is left of it.
    result: RawResult | None


class FixtureDone(Event, frozen=True):
    """The innermost shared fixture has finished setting up or tearing down."""


class Finish(Event, frozen=True):
    """A test has ended, teardown included."""

    result: RawResult
    #: The test called `pytest.exit`.
    halt: bool


class Forked(Event, frozen=True):
    """The test `id` has forked the process `child`."""

    child: int
    id: str


class Quitting(Event, frozen=True):
    """The process is about to quit over this failure, such as a sticky error or a finding."""

    failure: Failure
    #: The result that it has just sent has this failure already.
    is_charged: bool = False
    #: The allocations that a sanitizer has guarded since the last result.
    guarded: int = 0


class SanitizerFailed(Event, frozen=True):
    """The sanitizer does not work in this process, so that its silence proves nothing."""

    why: str


class SanitizerWarning(Event, frozen=True):
    """The sanitizer may miss something, which the user should know."""

    text: str


class Debugger(Event, frozen=True):
    """The process has entered a debugger, so no time limit holds."""


class WorkerExited(Event, frozen=True):
    """xdist's controller has learnt the exit status of a worker."""

    worker: int
    code: int


class ControllerAborted(Event, frozen=True):
    """xdist's controller has left its loop on an error.

    It will interrupt, and then kill, the workers that are still busy.
    """


class ControllerError(Event, frozen=True):
    """An exception in xdist's controller that is not xdist's own."""

    failure: Failure
    #: The exception came from `pytest.exit`.
    halt: bool


class Summary(Event, frozen=True):
    """The text that pytest's plugins added to its final summary."""

    text: str


class UsageError(Event, frozen=True):
    """pytest refuses its arguments. Old xdist would lose this on the way from a worker."""

    why: str


class Warned(Event, frozen=True):
    """pytest has recorded a warning `count` more times. `test` is empty if it names none."""

    category: str
    message: str
    place: str
    #: It came during a test. Any other warning is repeated by each process that starts.
    in_test: bool
    count: int
    test: str


class TestsOver(Event, frozen=True):
    """A process has run its tests, some failed, and it waits to hear whether the run is green."""


class Objection(Event, frozen=True):
    """Something that would make plain pytest red, and that no result shows."""

    why: str
    #: It was meant to stop the run, so no more tests may start.
    halt: bool
    failure: Failure | None


class Coverage(Event, frozen=True):
    """Whether the coverage of the launches so far is below pytest-cov's floor."""

    is_too_low: bool


class InternalsChanged(Event, frozen=True):
    """A private part of pytest or xdist is not as the plugin expects."""

    package: str
    part: str


class PluginBug(Event, frozen=True):
    """Our own plugin has raised an exception."""

    failure: Failure


class Done(Event, frozen=True):
    """pytest has ended its session with this exit status. The process has yet to exit."""

    status: int


_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(
    functools.reduce(operator.or_, Event.__subclasses__())
)


class Channel:
    """The files through which the runner and the processes of one launch talk.

    They are kept open, since a test may empty the folder of temporary files.
    """

    def __init__(self, folder: Path, plan: LaunchPlan) -> None:
        self.folder = folder
        self.send_plan(plan)
        for name in ("events.jsonl", "disk-works"):
            (folder / name).touch()
        self._events = (folder / "events.jsonl").open("rb", buffering=0)
        self._instructions = (folder / "instructions.jsonl").open("ab", buffering=0)
        self._unfinished = b""

    def close(self) -> None:
        """Close the files."""
        self._events.close()
        self._instructions.close()

    def events(self) -> list[Event]:
        """Return the events that have come since the last call."""
        *lines, self._unfinished = (self._unfinished + self._events.readall()).split(b"\n")
        events = []
        for line in filter(None, lines):
            try:
                events.append(_DECODER.decode(line))
            except msgspec.ValidationError as error:
                raise internal_error(error) from None
            except msgspec.DecodeError:
                continue  # Its writer was killed halfway.
        return events

    def send_plan(self, plan: LaunchPlan) -> None:
        """Write the plan, for the processes that have yet to read it."""
        self._write("plan.json", plan)

    def select(self, tests: list[str]) -> None:
        """Answer `Collected` with the tests to run, in order."""
        self._write("selection.json", tests)

    def _write(self, name: str, value: object) -> None:
        staged = self.folder / f"{name}.tmp"
        staged.write_bytes(msgspec.json.encode(value))
        staged.replace(self.folder / name)

    def instruct(
        self, kind: Literal["stop", "judged", "colour", "dead-fixture"], **fields: object
    ) -> None:
        """Send an instruction to all processes. The plugin's `Channel` says what each means."""
        self._instructions.write(msgspec.json.encode({"kind": kind, **fields}) + b"\n")

    @property
    def disk_works(self) -> bool:
        """Say whether every event could be written. The plugin removes this file if one can't."""
        return (self.folder / "disk-works").exists() or not (self.folder / "plan.json").exists()

    def last_output(self, pid: int) -> str:
        """Return the end of the output that pytest was capturing when a process died."""
        parts = {name: tail(self.folder / f"{name}-{pid}", 4000) for name in ("stdout", "stderr")}
        return "".join(f"--- Last {name} ---\n{text}\n" for name, text in parts.items() if text)

    def stacks(self, pid: int) -> str:
        """Return the stacks that a process dumped on a fatal signal, or when it was asked to."""
        return tail(self.folder / f"stacks-{pid}", 100_000)


def tail(path: Path, size: int) -> str:
    """Return the last `size` bytes of a file as text, from the start of a line if there is one."""
    try:
        with path.open("rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            text = file.read(size).decode(errors="replace").strip("\0\n")
    except OSError:
        return ""
    return (text.partition("\n")[2] or text) if start else text
