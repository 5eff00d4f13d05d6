"""Starts pytest once, follows its processes, enforces the time limits and explains deaths."""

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

from msgspec import Struct
from msgspec.structs import replace

from harness.base.errors import Exit, MachineError
from harness.base.process import kill_group
from harness.machine.host import is_full
from harness.model import Problem, Result
from harness.runner.launch import blame, leftovers, protocol, timeouts, wrappers
from harness.runner.launch.blame import Activity, Death
from harness.runner.launch.timeouts import Overrun, ProcessState

STACK_SIGNAL = int(getattr(signal, "SIGRTMAX", signal.SIGUSR2))
#: How long a dead worker's result waits for its exit status. Only a stalled machine needs it.
_EXIT_CODE_SECONDS = 60.0
_INTERRUPT_SECONDS = 3.0
_USAGE_ERROR, _INTERNAL_ERROR = 4, 3

#: Each worker sends these too, and only those of the main process count.
_OF_THE_SESSION = (
    protocol.Configured,
    protocol.SessionStarted,
    protocol.Header,
    protocol.WorkersWanted,
    protocol.Summary,
    protocol.Coverage,
)
#: These are passed on to the executor from whichever process sends them.
_OF_ANY_PROCESS = (
    protocol.Warned,
    protocol.TestsOver,
    protocol.Quitting,
    protocol.SanitizerFailed,
    protocol.SanitizerWarning,
)


class Halt:
    """Says that the run must not go on in another launch, as after `pytest.exit`."""


#: What a launch tells the executor. Only the events that it must act on are passed along.
Report = Result | Problem | Halt | protocol.Event


class PytestCommand(Struct, frozen=True):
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
class _ExitState:
    """What is known about how the processes of a launch end."""

    #: The exit status of each worker, by process id.
    codes: dict[int, int] = field(default_factory=dict)
    #: The test that forked each child, by process id.
    forks: dict[int, str] = field(default_factory=dict)
    #: Something has explained why this launch went wrong, so its exit status adds nothing.
    explained: bool = False
    controller_aborted: bool = False


class Launch:
    """One start of pytest, as a context manager that leaves no process behind.

    The main process runs the tests itself, or is xdist's controller. The caller alternates `wait`
    and `poll` until `is_over`. Each poll reads the new events into the `Activity` of their process,
    and looks for processes that have died or are overdue. An overdue process is asked for its
    stacks and then killed. A dead worker is reported once the controller has sent its exit status.
    """

    def __init__(self, command: PytestCommand, plan: protocol.LaunchPlan) -> None:
        self.command = command
        self.is_over = False
        self.is_stopping = False
        self.leftovers_killed: list[leftovers.Leftover] = []
        self._plan = plan
        self._exits = _ExitState()
        self._started_workers: set[int] = set()
        self._collected_counts: set[int] = set()
        self._has_said_hello = False
        self._exit_fd: int | None = None
        self._last_event = command.clock()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            stack.enter_context(leftovers.watchdog(folder))
            self._wrappers = wrappers.Wrappers(folder)
            if (sanitize := self._plan.sanitize) and sanitize.wrapper:
                wrapper = tuple(wrappers.command(sanitize.wrapper, folder))
                self._plan = replace(self._plan, sanitize=replace(sanitize, wrapper=wrapper))
            self.channel = stack.enter_context(
                contextlib.closing(protocol.Channel(folder, self._plan))
            )
            self._main = self._spawn(folder)
            with contextlib.suppress(AttributeError, OSError):
                self._exit_fd = os.pidfd_open(self._main.pid)
                stack.callback(os.close, self._exit_fd)
            self._resources = stack.pop_all()
        self._processes = {self._main.pid: ProcessState(self._activity(0))}
        return self

    def _spawn(self, folder: Path) -> "subprocess.Popen[bytes]":
        command, sanitize = self.command, self._plan.sanitize
        # xdist's controller runs no test, and wraps each of its workers.
        wrapper = sanitize.wrapper if sanitize and not self._plan.workers else ()
        pytest = [str(command.python), "-m", "pytest", f"--harness-plan={folder}", *command.args]
        with (folder / "pytest.log").open("ab") as log:
            return subprocess.Popen(
                [*wrapper, *pytest],
                cwd=command.cwd,
                env={**command.variables, leftovers.LAUNCH_VARIABLE: folder.name},
                stdin=None if command.attached else subprocess.DEVNULL,
                stdout=None if command.attached else log,
                stderr=None if command.attached else log,
                start_new_session=True,
            )

    def __exit__(self, *_: object) -> None:
        with self._resources:
            if self._main.poll() is None:
                self.kill()
                self._main.wait()
            name = self.channel.folder.name
            self.leftovers_killed = leftovers.kill_leftovers(
                self._main.pid, name, self._exits.forks
            )

    def replan(self, plan: protocol.LaunchPlan) -> None:
        """Answer `WorkersWanted`. The time that it took to get the slots is not held against it."""
        self._plan, self._last_event = plan, self.command.clock()
        self.channel.send_plan(plan)

    def _activity(self, slot: int) -> Activity:
        slowdown = self._plan.sanitize.slowdown if self._plan.sanitize else 1
        return Activity(slot, self.command.clock(), self.command.timeout, slowdown)

    def wait(self, seconds: float) -> None:
        """Sleep for `seconds`. On Linux, wake up as soon as pytest exits."""
        exits = select.poll()
        if self._exit_fd is not None:
            exits.register(self._exit_fd)
        exits.poll(seconds * 1000)

    def poll(self) -> Iterator[Report]:
        """Yield what has happened since the last call, and set `is_over` when pytest has ended."""
        self._wrappers.end_orphans(self.command.clock())
        code = self._main.poll()
        # Look for deaths before reading, so that all that a dead process wrote is sure to be read.
        dead = [
            pid
            for pid, process in self._processes.items()
            if process.died_at is None and not self._is_alive(pid, code)
        ]
        # Take the time before reading too, so that a delay in this process makes no test late.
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
            yield from self._report_dead_workers(now, final=False)
        else:
            yield from self._report_dead_workers(now, final=True)
            yield from self._report_main_exit(self._wrappers.exit_code(self._main.pid, code))
            self.is_over = True

    def read(self) -> Iterator[Report]:
        """Yield the reports for the new events, without looking at deaths or time limits."""
        now = self.command.clock()
        for event in self.channel.events():
            self._last_event = now
            self._has_said_hello = True
            if isinstance(event, protocol.Hello):
                self._wrappers.add(event.pid, event.real_pid)
                if event.worker:
                    self._processes[event.pid] = ProcessState(self._activity(event.slot))
                    self._started_workers.add(event.pid)
            if process := self._processes.get(event.pid):
                process.activity.apply(event, now)
                if not (self._exits.controller_aborted and blame.may_be_caused_by_abort(event)):
                    yield from self._report_event(event, process.activity)
                if self.is_over:
                    return

    def _report_event(self, event: protocol.Event, activity: Activity) -> Iterator[Report]:
        match event:
            case protocol.Phase() | protocol.Start() | protocol.Collecting():
                pass
            case protocol.Finish():
                yield activity.to_result(event.result)
                if event.halt:
                    self.stop()
                    message = f"{event.result.id} stopped the run with pytest.exit()"
                    yield Problem(message, Exit.CODE)
                    yield Halt()
            case protocol.NonTestResult():
                self._exits.explained |= event.result.outcome.is_failure
                yield activity.to_result(event.result)
            case protocol.Forked():
                self._exits.forks[event.child] = event.id
            case protocol.Collected():
                self._processes[self._main.pid].activity.has_collected = True
                yield event
            case protocol.Ready():
                self._collected_counts.add(event.collected)
                if len(self._collected_counts) > 1:
                    message = "xdist's workers collected different numbers of tests"
                    yield Problem(message, Exit.CODE, "look at what the parameters depend on")
            case _ if isinstance(event, _OF_ANY_PROCESS):
                yield event
            case _ if isinstance(event, _OF_THE_SESSION):
                if event.pid == self._main.pid:
                    yield event
            case _:
                yield from self._report_trouble(event)

    def _report_trouble(self, event: protocol.Event) -> Iterator[Report]:
        """Report what went wrong outside the tests, in any process."""
        match event:
            case protocol.UsageError():
                yield from self._report_usage_error(event.why)
                self.abandon()
            case protocol.PluginBug() | protocol.InternalsChanged():
                yield blame.blame_harness(event)
                yield Halt()
                self.abandon()
            case protocol.Objection():
                self._exits.explained = True
                yield blame.blame_objection(event, self.log())
                if event.halt:
                    self.stop()
                    yield Halt()
            case protocol.WorkerExited():
                self._exits.codes[event.worker] = self._wrappers.exit_code(event.worker, event.code)
                if event.worker not in self._started_workers:
                    yield Problem("xdist can't start a worker", Exit.CODE, "try -n 0", self.log())
                    self.abandon()
            case protocol.ControllerAborted():
                self._exits.controller_aborted = True
                self.channel.instruct("stop")
            case protocol.ControllerError():
                self._exits.explained = True
                yield blame.blame_controller(event.failure)
                if event.halt:
                    yield Halt()

    def log(self) -> str:
        """Return the end of what pytest has printed."""
        return protocol.tail(self.channel.folder / "pytest.log", 6000)

    def _is_alive(self, pid: int, main_code: int | None) -> bool:
        return main_code is None if pid == self._main.pid else leftovers.is_alive(pid)

    def _disk_works(self) -> bool:
        """Say whether events can be written. A full disk may be what killed a process."""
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
                self._wrappers.kill(pid)  # A forked child would keep xdist waiting on the pipes.

    def _enforce_limits(self, now: float) -> None:
        """Ask overdue processes for their stacks, kill those asked earlier, and end a stall."""
        living = {pid: one for pid, one in self._processes.items() if one.died_at is None}
        for pid, process in living.items():
            if process.overrun and not process.overrun.killed:
                if process.has_moved_on:
                    process.overrun = None
                elif now - process.overrun.noticed > timeouts.STACK_SECONDS:
                    process.overrun.killed = True
                    self._wrappers.kill(pid)
        silence = now - self._last_event
        for pid in timeouts.overdue(living, self._main.pid, now, silence):
            if not living[pid].overrun:
                activity = living[pid].activity
                living[pid].overrun = Overrun(activity.limit, now, activity.since)
                self._last_event = now
                _signal(self._wrappers.real_pid(pid), STACK_SIGNAL)
        workers = [one.activity for pid, one in living.items() if pid != self._main.pid]
        has_lost_one = len(self._started_workers) > (self._plan.workers or 0)
        has_reported_deaths = len(living) == len(self._processes)
        if has_lost_one and has_reported_deaths and timeouts.has_stalled(workers, silence):
            self.abandon()

    def _report_dead_workers(self, now: float, final: bool) -> Iterator[Report]:
        """Report each dead worker whose exit status is known, or is no longer worth a wait.

        `final` says that the main process has ended, so that no more statuses will come.
        """
        main = self._processes[self._main.pid]
        for pid, process in list(self._processes.items()):
            if process is main or process.died_at is None:
                continue
            code = self._exits.codes.get(pid)
            was_orphaned = final and code is None and not main.activity.done
            was_killed_by_xdist = self._exits.controller_aborted and code == -signal.SIGKILL
            if (was_orphaned or was_killed_by_xdist) and not process.overrun:
                del self._processes[pid]  # It went down with the controller.
            elif (
                final
                or code is not None
                or (not process.activity.done and now - process.died_at > _EXIT_CODE_SECONDS)
            ):
                del self._processes[pid]
                yield from self._report_death(pid, process, code)

    def _report_main_exit(self, code: int) -> Iterator[Report]:
        process = self._processes[self._main.pid]
        done = process.activity.done
        status = done.status if done else code
        log = self.log()
        if status == _USAGE_ERROR and not process.activity.is_busy:
            yield from self._report_usage_error(blame.usage_error_in(log))
        elif not done and (why := blame.bad_quoting_in(log)) and not self._has_said_hello:
            yield from self._report_usage_error(why)
        elif reports := list(self._report_death(self._main.pid, process, code, log)):
            yield from reports
        elif status == _INTERNAL_ERROR and not self._exits.explained:
            yield Problem("pytest stopped with an internal error", Exit.CODE, details=log)

    def _report_usage_error(self, why: str) -> Iterator[Report]:
        """Report that pytest refuses its arguments, unless something else explains that.

        pytest also calls it a usage error when a module that was named fails to import.
        """
        if not self._exits.explained:
            self._exits.explained = True
            fix = "check pytest's arguments, and the suite's paths and pytest-args"
            yield Problem(f"pytest refuses to start: {why}", Exit.INPUT, fix)

    def _report_death(
        self, pid: int, process: ProcessState, code: int | None, log: str = ""
    ) -> Iterator[Report]:
        """Blame the end of a process on what it was doing, or on the run if it was idle.

        Nothing is blamed if we killed the process for work that it had just finished.
        """
        activity = process.activity
        if process.overrun and process.overrun.killed and process.has_moved_on:
            return
        death = Death(
            code,
            process.died_at or 0.0,
            process.overrun.limit if process.overrun and not process.has_moved_on else None,
            self.channel.stacks(pid),
            self.channel.last_output(self._wrappers.real_pid(pid))
            or ("" if activity.is_busy else log),
        )
        is_controller = pid == self._main.pid and bool(self._started_workers)
        if activity.is_busy:
            self._exits.explained = True
            yield from blame.blame(activity, death)
        elif problem := blame.blame_idle_process(activity, death, is_controller):
            self._exits.explained = True
            yield problem
            if not activity.has_collected and not activity.done:
                self.abandon()  # Each replacement would die in the same way.

    @property
    def in_debugger(self) -> bool:
        """Say whether pytest is at a debugger's prompt."""
        return self._processes[self._main.pid].activity.in_debugger

    def stop(self) -> None:
        """Let the running tests finish, and start no more."""
        if not self.is_stopping:
            self.is_stopping = self._exits.explained = True
            self.channel.instruct("stop")

    def abandon(self) -> None:
        """End the launch at once, with no blame for what it is doing."""
        self.kill()
        self.is_over = True

    def kill(self) -> None:
        """Kill each living process with its process group."""
        for pid, process in self._processes.items():
            if process.died_at is None:
                self._wrappers.kill(pid)
        if self._wrappers.real_pid(self._main.pid) != self._main.pid and self._main.poll() is None:
            kill_group(self._main.pid)

    def send_ctrl_c(self) -> None:
        """Send SIGINT to the processes that run tests. xdist's controller follows its workers."""
        living = [pid for pid, process in self._processes.items() if process.died_at is None]
        for pid in living[1:] or living:
            kill_group(self._wrappers.real_pid(pid), signal.SIGINT)

    def interrupt(self) -> None:
        """Stop the launch as Ctrl-C would, and give the fixtures a moment to clean up."""
        with contextlib.suppress(OSError):
            self.stop()
        self.send_ctrl_c()
        deadline = time.monotonic() + _INTERRUPT_SECONDS
        while self._main.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)


def _signal(pid: int, signum: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signum)
