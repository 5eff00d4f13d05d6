"""Talks to the supervisor, through files in the folder of one launch.

    plan.json           in, at the start, and again if the project has asked for workers
    selection.json      in, the answer to the first process that has collected
    instructions.jsonl  in, while the tests run
    events.jsonl        out, from all processes

`harness.runner.launch.protocol` is the other end, and describes each event.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
from dataclasses import dataclass
from json import loads
from os import O_APPEND, O_RDONLY, O_WRONLY
from pathlib import Path
from typing import Any

from .system import REAL, KeptFile

POLL_SECONDS = 0.003
WRAPPER_VARIABLE = "HARNESS_WRAPPER"
_encode = json.JSONEncoder(check_circular=False).encode
_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


@dataclass(frozen=True)
class Sanitize:
    """How this launch looks for GPU memory bugs."""

    #: "guard" or a tool of compute-sanitizer. It is empty if the guard has had to stand aside.
    tool: str
    #: Why the libraries keep their own pools, if they do. Allocations are then only counted.
    reason: str
    #: The command that starts a process under compute-sanitizer.
    wrapper: list[str]
    #: The bytes that memcheck leaves free after each allocation.
    padding: int
    #: Each time limit is this many times as long.
    slowdown: float
    #: The guard's arrays start at a multiple of this.
    alignment: int
    #: With `[n, i]`, the guard numbers the kinds of array by size and line, and fences only those
    #: whose number leaves `i` when divided by `n`. None fences all.
    fence: list[int] | None
    #: When a test fails, look for an array of it that is partly unwritten.
    finds_unwritten: bool


@dataclass(frozen=True)
class LaunchPlan:
    """What the supervisor has decided for this launch of pytest."""

    #: "first", "more" for the tests that are left, or "rerun" for tests that have run before.
    purpose: str
    #: The suite's paths.
    paths: list[str]
    #: The only files to import; None for all.
    files: list[str] | None
    #: Collectors that are known to fail.
    ignore: list[str]
    #: The number of xdist's workers; None leaves it to the project's pytest settings.
    workers: int | None
    #: The environment variables of each worker.
    slots: list[dict[str, str]]
    gpu: bool
    #: pytest has the user's terminal.
    attached: bool
    #: The signal on which a process dumps its stacks.
    stack_signal: int
    sanitize: Sanitize | None
    #: Run only the benchmarks, and report how long each takes.
    is_timed: bool


class Channel:
    """One process's connection to the supervisor."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.plan = self._read_plan()
        self.real_pid: int = REAL.getpid()
        #: The id by which the supervisor and xdist know this process. Under compute-sanitizer it is
        #: that of the program's own process.
        self.pid = int(os.environ.get(WRAPPER_VARIABLE, self.real_pid))
        self.is_wrapped = os.environ.pop(WRAPPER_VARIABLE, None) is not None
        self.stopped = False
        self.dead_fixtures: dict[str, dict[str, Any]] = {}
        #: The exception that is ending the session, if it is already part of a result.
        self.charged_error: BaseException | None = None
        self._judged: set[str] = set()
        self._is_green: bool | None = None
        self._events = KeptFile(self.folder / "events.jsonl", O_WRONLY | O_APPEND)
        self._instructions = KeptFile(self.folder / "instructions.jsonl", O_RDONLY)
        self._disk_works = str(self.folder / "disk-works")
        self._read = 0

    def _read_plan(self) -> LaunchPlan:
        plan = loads((self.folder / "plan.json").read_bytes())
        return LaunchPlan(**{**plan, "sanitize": plan["sanitize"] and Sanitize(**plan["sanitize"])})

    def send(self, event: str, **fields: object) -> None:
        """Send an event. In a child that a test has forked, do nothing."""
        self.send_line(self.encode(event, **fields))

    def send_line(self, line: bytes) -> None:
        """Send an event that is already encoded. In a forked child, do nothing."""
        if REAL.getpid() == self.real_pid:
            self.send_from_any_process(line)

    def encode(self, event: str, **fields: object) -> bytes:
        """Return an event as a line of `events.jsonl`."""
        # The first newline ends whatever a killed process left half written.
        return f"\n{_encode({'event': event, 'pid': self.pid, **fields})}\n".encode()

    def send_from_any_process(self, line: bytes) -> None:
        """Append an encoded event in one write. A process that can't report exits at once."""
        try:
            self._events.append(line)
        except OSError as error:
            if error.errno in _DISK_ERRNOS:
                # Removing a file is the one message that a full disk still carries.
                with contextlib.suppress(OSError):
                    REAL.unlink(self._disk_works)
            REAL.exit(1)

    def is_own_process(self) -> bool:
        """Say whether this is pytest's process, and not a child that a test has forked."""
        return bool(REAL.getpid() == self.real_pid)

    def read_instructions(self) -> None:
        """Take in the supervisor's new instructions.

        - `stop`: start no more tests.
        - `judged`: the ledger has been applied to this test's failure.
        - `colour`: the answer to `ask_if_green`, for the process `pid`.
        - `dead-fixture`: this shared fixture kills its process, so fail it without running it.
        """
        if not self.is_own_process():
            return
        # An instruction is far shorter than this, and one that is cut off is read again next time.
        while b"\n" in (data := REAL.pread(self._instructions.fileno(), 2**17, self._read)):
            whole = data.rpartition(b"\n")[0]
            self._read += len(whole) + 1
            for instruction in map(loads, whole.split(b"\n")):
                if instruction["kind"] == "stop":
                    self.stopped = True
                elif instruction["kind"] == "judged":
                    self._judged.add(instruction["id"])
                elif instruction["kind"] == "colour":
                    if instruction["pid"] == self.pid:
                        self._is_green = instruction["is_green"]
                else:
                    self.dead_fixtures[instruction["id"]] = instruction["failure"]

    def ask_if_green(self) -> bool:
        """Ask whether all the results of the run so far are green, and wait for the answer."""
        self.send("tests-over")
        while self._is_green is None and not self.stopped:
            REAL.sleep(POLL_SECONDS)
            self.read_instructions()
        return bool(self._is_green)

    def ask_for_workers(self, count: int) -> int:
        """Ask for the workers that the project's settings name, and return how many there may be.

        The supervisor must first hold a slot for each, and a GPU may have room for fewer.
        """
        self.send("workers-wanted", count=count)
        while self.plan.workers is None:
            REAL.sleep(POLL_SECONDS)
            self.plan = self._read_plan()
        return self.plan.workers

    def wait_until_judged(self, test_id: str) -> None:
        """Wait until the supervisor has judged a failure, or has said to stop.

        Only the supervisor knows whether a failure counts towards --maxfail.
        """
        while self.is_own_process() and not self.stopped and test_id not in self._judged:
            REAL.sleep(POLL_SECONDS)
            self.read_instructions()

    def selection(self) -> list[str] | None:
        """Return the tests to run, in order, or None if the supervisor has not yet said."""
        try:
            selected: list[str] = loads((self.folder / "selection.json").read_bytes())
        except FileNotFoundError:
            return None
        return selected

    def wait_for_selection(self) -> list[str]:
        """Wait until the supervisor has selected the tests to run, and return them."""
        while (selected := self.selection()) is None:
            REAL.sleep(POLL_SECONDS)
        return selected

    def quit_over(self, failure: dict[str, Any], **fields: object) -> None:
        """End a process that later tests can't trust, running no more of pytest or xdist."""
        self.send("quitting", failure=failure, **fields)
        REAL.exit(1)
