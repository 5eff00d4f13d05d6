"""One start of pytest: follows its processes, enforces the time limits, and explains deaths."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from harness.base.errors import Exit, MachineError
from harness.base.process import kill_group
from harness.machine.host import is_full
from harness.model import Problem, Result
from harness.runner.launch import blame, leftovers, protocol, timeouts
from harness.runner.launch.blame import Activity, Death
from harness.runner.launch.timeouts import Overrun, Process

STACK_SIGNAL = int(getattr(signal, "SIGRTMAX", signal.SIGUSR2))
#: How long a dead worker's result waits for its exit status. Only a stalled machine needs it.
_EXIT_CODE_SECONDS = 60.0
_INTERRUPT_SECONDS = 3.0
_USAGE_ERROR, _INTERNAL_ERROR = 4, 3

Report = Result | Problem | protocol.Event


@dataclass(frozen=True)
class PytestCommand:
    """What all the launches of a run have in common."""

    python: Path
    cwd: Path
    args: Sequence[str]
    variables: Mapping[str, str]
    timeout: float
    #: pytest gets the terminal, for `-s` or a debugger.
    attached: bool
    #: Seconds since the start of the run.
    clock: Callable[[], float]


@dataclass
class _Ending:
    codes: dict[int, int] = field(default_factory=dict)
    forks: dict[int, str] = field(default_factory=dict)
    #: Something has explained why this launch went wrong, so its exit status adds nothing.
    explained: bool = False
    disbanded: bool = False


class Launch:
    def __init__(self, command: PytestCommand, plan: protocol.Plan) -> None:
        self.command = command
        self.is_over = False
        self.is_stopping = False
        self.left_behind: list[leftovers.Leftover] = []
        self._plan = plan
        self._ending = _Ending()
        self._greeted: set[int] = set()
        self._exit_fd: int | None = None
        self._last_event = command.clock()

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True)
        folder = Path(self._scratch.name)
        try:
            self.channel = protocol.Channel(folder, self._plan)
            self._main = self._spawn(folder)
        except BaseException:
            self._scratch.cleanup()
            raise
        self._processes = {self._main.pid: Process(self._activity(0))}
        with contextlib.suppress(AttributeError, OSError):
            self._exit_fd = os.pidfd_open(self._main.pid)
        return self

    def _spawn(self, folder: Path) -> "subprocess.Popen[bytes]":
        command = self.command
        with (folder / "pytest.log").open("ab") as log:
            return subprocess.Popen(
                [command.python, "-m", "pytest", f"--harness-plan={folder}", *command.args],
                cwd=command.cwd,
                env={**command.variables, leftovers.MARK: folder.name},
                stdin=None if command.attached else subprocess.DEVNULL,
                stdout=None if command.attached else log,
                stderr=None if command.attached else log,
                start_new_session=True,
            )

    def __exit__(self, *_: object) -> None:
        try:
            if self._main.poll() is None:
                self.kill()
                self._main.wait()
            mark = self.channel.folder.name
            self.left_behind = leftovers.end_leftovers(self._main.pid, mark, self._ending.forks)
        finally:
            if self._exit_fd is not None:
                os.close(self._exit_fd)
            self._scratch.cleanup()

    def _activity(self, slot: int) -> Activity:
        return Activity(slot, self.command.clock(), self.command.timeout)

    def wait(self, seconds: float) -> None:
        """Sleep, but on Linux no longer than pytest lives."""
        exits = select.poll()
        if self._exit_fd is not None:
            exits.register(self._exit_fd)
        exits.poll(seconds * 1000)

    def poll(self) -> Iterator[Report]:
        """What has happened since the last call, up to the end of the launch."""
        code = self._main.poll()
        # Deaths first: whatever a dead process has written is then sure to be read.
        dead = [
            pid
            for pid, process in self._processes.items()
            if process.died_at is None and not self._is_alive(pid, code)
        ]
        # The time first, too: should this process be held up, that makes no test late.
        now = self.command.clock()
        yield from self.read()
        if self.is_over:
            return
        for pid in list(self._processes) if code is not None else dead:
            self._mark_dead(pid, now)
        if (dead or code is not None) and not self._disk_works():
            raise MachineError(
                f"the disk that holds {self.channel.folder.parent} is full",
                "free some space, or set TMPDIR, then run again",
            )
        if code is None:
            self._enforce_limits(now)
            yield from self._settle_workers(now, final=False)
        else:
            yield from self._settle_workers(now, final=True)
            yield from self._settle_main(code)
            self.is_over = True

    def read(self) -> Iterator[Report]:
        now = self.command.clock()
        for event in self.channel.events():
            self._last_event = now
            if isinstance(event, protocol.Hello) and event.worker:
                self._processes[event.pid] = Process(self._activity(event.slot))
                self._greeted.add(event.pid)
            if process := self._processes.get(event.pid):
                process.activity.follow(event, now)
                if not (self._ending.disbanded and _may_be_xdists_doing(event)):
                    yield from self._pass_on(event, process.activity)

    def _pass_on(self, event: protocol.Event, activity: Activity) -> Iterator[Report]:
        match event:
            case protocol.Phase() | protocol.Start() | protocol.Collecting():
                pass
            case protocol.Finish():
                yield activity.result(event.record)
                if event.halt:
                    self.stop()
                    message = f"{event.record.id} stopped the run with pytest.exit()"
                    yield Problem(message, Exit.CODE)
                    yield event
            case protocol.Aside():
                self._ending.explained |= event.record.outcome.is_failure
                yield activity.result(event.record)
            case protocol.Refused():
                yield from self._refusal(event.why)
                self.abandon()
            case protocol.Exited() | protocol.Disbanded() | protocol.Raised():
                yield from self._hear_controller(event)
            case protocol.Forked():
                self._ending.forks[event.child] = event.id
            case protocol.Collected():
                self._processes[self._main.pid].activity.has_collected = True
                yield event
            case protocol.Configured() | protocol.Summary() if event.pid == self._main.pid:
                yield event

    def _hear_controller(self, event: protocol.Event) -> Iterator[Report]:
        match event:
            case protocol.Exited():
                self._ending.codes[event.worker] = event.code
                if event.worker not in self._greeted:
                    log = protocol.tail(self.channel.folder / "pytest.log", 6000)
                    yield Problem("xdist can't start a worker", Exit.CODE, "try -n 0", log)
                    self.abandon()
            case protocol.Disbanded():
                self._ending.disbanded = True
                self.channel.order("stop")
            case protocol.Raised():
                self._ending.explained = True
                yield blame.blame_controller(event.failure)
                if event.halt:
                    yield event

    def _is_alive(self, pid: int, main_code: int | None) -> bool:
        return main_code is None if pid == self._main.pid else leftovers.is_alive(pid)

    def _disk_works(self) -> bool:
        all_done = all(
            process.activity.done
            for process in self._processes.values()
            if process.died_at is not None
        )
        return self.channel.disk_works and (all_done or not is_full(self.channel.folder))

    def _mark_dead(self, pid: int, now: float) -> None:
        process = self._processes[pid]
        if process.died_at is None:
            process.died_at = now
            if pid != self._main.pid and not process.activity.done:
                kill_group(pid)  # a forked child would keep xdist waiting on the pipes

    def _enforce_limits(self, now: float) -> None:
        living = {pid: one for pid, one in self._processes.items() if one.died_at is None}
        for pid, process in living.items():
            if process.overrun and not process.overrun.killed:
                if process.moved_on:
                    process.overrun = None
                elif now - process.overrun.noticed > timeouts.STACK_SECONDS:
                    process.overrun.killed = True
                    kill_group(pid)
        silence = now - self._last_event
        for pid in timeouts.late(living, self._main.pid, now, silence):
            if not living[pid].overrun:
                activity = living[pid].activity
                living[pid].overrun = Overrun(activity.limit, now, activity.since)
                self._last_event = now
                _signal(pid, STACK_SIGNAL)
        workers = [one.activity for pid, one in living.items() if pid != self._main.pid]
        has_lost_one = len(self._greeted) > self._plan.workers
        if has_lost_one and timeouts.has_stalled(workers, silence):
            self.abandon()

    def _settle_workers(self, now: float, final: bool) -> Iterator[Report]:
        main = self._processes[self._main.pid]
        for pid, process in list(self._processes.items()):
            if process is main or process.died_at is None:
                continue
            code = self._ending.codes.get(pid)
            was_orphaned = final and code is None and not main.activity.done
            was_dismissed = self._ending.disbanded and code == -signal.SIGKILL
            if (was_orphaned or was_dismissed) and not process.overrun:
                del self._processes[pid]  # it went down with the controller
            elif (
                final
                or code is not None
                or (not process.activity.done and now - process.died_at > _EXIT_CODE_SECONDS)
            ):
                del self._processes[pid]
                yield from self._settle(pid, process, code)

    def _settle_main(self, code: int) -> Iterator[Report]:
        process = self._processes[self._main.pid]
        done = process.activity.done
        status = done.status if done else code
        log = protocol.tail(self.channel.folder / "pytest.log", 6000)
        if status == _USAGE_ERROR and not process.activity.is_busy:
            yield from self._refusal(_complaint(log))
        elif reports := list(self._settle(self._main.pid, process, code, log)):
            yield from reports
        elif status == _INTERNAL_ERROR and not self._ending.explained:
            yield Problem("pytest stopped with an internal error", Exit.CODE, details=log)
        elif done:
            yield done

    def _refusal(self, why: str) -> Iterator[Report]:
        """pytest also takes it for a usage error that a module which was named fails to import."""
        if not self._ending.explained:
            self._ending.explained = True
            fix = "check the arguments after '--', and the suite's paths and pytest-args"
            yield Problem(f"pytest refuses to start: {why}", Exit.INPUT, fix)

    def _settle(
        self, pid: int, process: Process, code: int | None, log: str = ""
    ) -> Iterator[Report]:
        activity = process.activity
        if process.overrun and process.overrun.killed and process.moved_on:
            return
        death = Death(
            code,
            process.died_at or 0.0,
            process.overrun.limit if process.overrun and not process.moved_on else None,
            self.channel.stacks(pid),
            self.channel.last_output(pid) or ("" if activity.is_busy else log),
        )
        is_controller = pid == self._main.pid and bool(self._greeted)
        if activity.is_busy:
            self._ending.explained = True
            yield from blame.blame(activity, death)
        elif problem := blame.blame_run(activity, death, is_controller):
            self._ending.explained = True
            yield problem
            if not activity.has_collected and not activity.done:
                self.abandon()  # each replacement would die the same way

    @property
    def in_debugger(self) -> bool:
        return self._processes[self._main.pid].activity.in_debugger

    def stop(self) -> None:
        """Let the running tests finish, and start no more."""
        if not self.is_stopping:
            self.is_stopping = self._ending.explained = True
            self.channel.order("stop")

    def abandon(self) -> None:
        """End the launch at once, with no blame for what it is doing."""
        self.kill()
        self.is_over = True

    def kill(self) -> None:
        for pid, process in self._processes.items():
            if process.died_at is None:
                kill_group(pid)

    def send_ctrl_c(self) -> None:
        """To the processes that run tests; xdist's controller follows its workers."""
        living = [pid for pid, process in self._processes.items() if process.died_at is None]
        for pid in living[1:] or living:
            kill_group(pid, signal.SIGINT)

    def interrupt(self) -> None:
        """Give the fixtures a moment to clean up."""
        with contextlib.suppress(OSError):
            self.stop()
        self.send_ctrl_c()
        deadline = time.monotonic() + _INTERRUPT_SECONDS
        while self._main.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)


def _signal(pid: int, signum: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signum)


def _may_be_xdists_doing(event: protocol.Event) -> bool:
    """A test that gets no result is run again. A fixture is not, so its own failures count."""
    if isinstance(event, protocol.Aside):
        return any(failure.raises == "KeyboardInterrupt" for failure in event.record.failures)
    return isinstance(event, protocol.Finish) and bool(event.record.failures)


def _complaint(log: str) -> str:
    errors = [
        line for line in log.splitlines() if "error: " in line.lower() and "usage:" not in line
    ]
    if not errors:
        return log or "see its message above"
    return "; ".join(
        line.split("error: " if "error: " in line else "ERROR: ")[-1] for line in errors
    )
