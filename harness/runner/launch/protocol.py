"""The supervisor's end of `harness.plugin.channel`: the plan and orders out, events in."""

import contextlib
import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from harness.model import Failure, Outcome

Purpose = Literal["first", "more", "rerun"]


class Plan(Struct, frozen=True):
    purpose: Purpose
    paths: tuple[str, ...]
    files: list[str] | None
    ignore: list[str]
    workers: int
    slots: list[dict[str, str]]
    gpu: bool
    attached: bool
    stack_signal: int


class Record(Struct, frozen=True, gc=False):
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


class Need(Struct, frozen=True):
    """The arguments of a `gpu` mark."""

    memory: int = 0
    capability: tuple[int, int] = (0, 0)
    count: int = 1
    exclusive: bool = False


class Event(Struct, frozen=True, tag_field="event", tag=str.lower):
    pid: int


class Hello(Event, frozen=True):
    slot: int
    worker: bool


class Configured(Event, frozen=True):
    maxfail: int
    #: A plugin writes a file on the whole session, which a second launch would overwrite.
    one_launch: bool
    can_replace: bool


class Collecting(Event, frozen=True):
    id: str


class Aside(Event, frozen=True):
    """The result of a collector or a shared fixture."""

    record: Record


class Collected(Event, frozen=True):
    tests: list[str]
    needs: dict[str, Need]


class Ready(Event, frozen=True):
    """It has collected, and waits for tests."""


class Start(Event, frozen=True):
    id: str
    timeout: float | None = None
    #: The limit that pytest-timeout enforces.
    plugin_timeout: float | None = None


class Phase(Event, frozen=True):
    name: str


class Fixture(Event, frozen=True):
    """A shared fixture begins to set up or tear down."""

    id: str
    phase: str
    #: The current test's result, if nothing but teardown is left of it.
    record: Record | None


class FixtureDone(Event, frozen=True, tag="fixture-done"):
    pass


class Finish(Event, frozen=True):
    record: Record
    #: The test called `pytest.exit`.
    halt: bool


class Forked(Event, frozen=True):
    child: int
    id: str


class Poisoned(Event, frozen=True):
    error: str


class Debugger(Event, frozen=True):
    pass


class Exited(Event, frozen=True):
    """From xdist's controller, about one of its workers."""

    worker: int
    code: int


class Disbanded(Event, frozen=True):
    """xdist's controller has left its loop on an error. It will interrupt, then kill, the
    workers that are still busy."""


class Raised(Event, frozen=True):
    """An exception in xdist's controller that is not xdist's own."""

    failure: Failure
    #: It is that of `pytest.exit`.
    halt: bool


class Summary(Event, frozen=True):
    text: str


class Refused(Event, frozen=True):
    """A usage error, which old xdist would lose on the way from a worker."""

    why: str


class Done(Event, frozen=True):
    status: int
    #: A plugin has failed the session, although no test shows it.
    objects: bool


_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(
    Hello | Configured | Collecting | Aside | Collected | Ready | Start | Phase
    | Fixture | FixtureDone | Finish | Forked | Poisoned | Debugger | Exited
    | Disbanded | Raised | Summary | Refused | Done
)  # fmt: skip


class Channel:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder = folder
        (folder / "plan.json").write_bytes(msgspec.json.encode(plan))
        for name in ("events.jsonl", "orders.jsonl", "disk-works"):
            (folder / name).touch()
        self._read = 0
        self._unfinished = b""

    def events(self) -> list[Event]:
        """All that have come since the last call."""
        with (self.folder / "events.jsonl").open("rb", buffering=0) as file:
            file.seek(self._read)
            data = file.readall()
        self._read += len(data)
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        events = []
        for line in filter(None, lines):
            with contextlib.suppress(msgspec.DecodeError):  # its writer was killed halfway
                events.append(_DECODER.decode(line))
        return events

    def select(self, tests: list[str]) -> None:
        staged = self.folder / "selection.tmp"
        staged.write_bytes(msgspec.json.encode(tests))
        staged.replace(self.folder / "selection.json")

    def order(self, order: Literal["stop", "judged", "dead-fixture"], **fields: object) -> None:
        with (self.folder / "orders.jsonl").open("ab") as file:
            file.write(msgspec.json.encode({"order": order, **fields}) + b"\n")

    @property
    def disk_works(self) -> bool:
        return (self.folder / "disk-works").exists()

    def last_output(self, pid: int) -> str:
        """What pytest was capturing when the process died."""
        parts = {name: tail(self.folder / f"{name}-{pid}", 4000) for name in ("stdout", "stderr")}
        return "".join(f"--- Last {name} ---\n{text}\n" for name, text in parts.items() if text)

    def stacks(self, pid: int) -> str:
        return tail(self.folder / f"stacks-{pid}", 100_000)


def tail(path: Path, size: int) -> str:
    try:
        with path.open("rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            text = file.read(size).decode(errors="replace").strip("\0\n")
    except OSError:
        return ""
    return (text.partition("\n")[2] or text) if start else text  # no half line first
