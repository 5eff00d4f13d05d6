"""Runs a batch of tests, by launching pytest until each of them has a result."""

import contextlib
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from harness.base.errors import Exit
from harness.machine import slots
from harness.machine.host import usable_cores
from harness.machine.slots import Slot
from harness.model import Failure, Gpu, Problem, Result
from harness.runner import selection
from harness.runner.gpu import health
from harness.runner.gpu.health import GpuMonitor
from harness.runner.launch import blame, protocol
from harness.runner.launch.launch import STACK_SIGNAL, Launch, PytestCommand, Report
from harness.runner.launch.signals import Interrupted, SignalCatcher
from harness.runner.progress import Progress
from harness.runner.results import ResultTracker
from harness.runner.scheduling.workers import WorkerTuner

_POLL_SECONDS = 0.01
_WAIT_SECONDS = 0.25
#: After this many deaths, a shared fixture is not tried again. A single death might be chance.
_MAX_FIXTURE_DEATHS = 2
_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass
class Batch:
    """Tests that run with the same workers and GPUs, and the function that takes their results."""

    on_result: Callable[[Result], None]
    #: The tests that have no result yet, as an ordered set.
    waiting: dict[str, None] = field(default_factory=dict)
    #: The first batch starts before any test is known. This is given all that pytest collected,
    #: and returns the tests of the batch. It is called once, and then set to None.
    on_collected: Callable[[protocol.Collected, Sequence[Slot]], list[str]] | None = None
    #: The only files that the first batch imports; None for all.
    files: list[str] | None = None
    #: The number of xdist's workers; 0 runs the tests without xdist.
    workers: int = 0
    may_add_workers: bool = False
    #: The GPUs that the batch must have to itself.
    reserved: tuple[Gpu, ...] = ()
    #: These tests have run before. A rerun adds no problems to the run, and ignores --maxfail.
    is_rerun: bool = False

    @property
    def has_work(self) -> bool:
        """Say whether the batch has tests left to run, or has yet to learn its tests."""
        return bool(self.on_collected or self.waiting)


@dataclass
class _BatchLaunch:
    """One launch of pytest for a batch, and how far it has come."""

    batch: Batch
    launch: Launch
    slots: Sequence[Slot]
    workers: int
    began: float
    #: pytest has collected, and has been told which tests to run.
    has_selected: bool = False
    #: A test got its result, or a collector failed for the first time.
    made_progress: bool = False
    can_replace_workers: bool = True


@dataclass(kw_only=True)
class Executor:
    """Runs the batches of one run, one after another.

    A launch can end early: a crash takes pytest down, or we stop it to go on with more workers. The
    executor then launches pytest again for the tests that are left, and imports only their files.
    It remembers which collectors have failed and which shared fixtures keep dying, so that later
    launches don't run into them again. A launch that makes no progress ends the batch, so the loop
    always ends.
    """

    command: PytestCommand
    paths: tuple[str, ...]
    gpus: Sequence[Gpu]
    tracker: ResultTracker
    gpu_monitor: GpuMonitor
    tuner: WorkerTuner
    signals: SignalCatcher
    progress: Progress

    most_workers: int = 0
    #: What pytest's plugins wrote at the end of the latest launch, such as a coverage table.
    summary: str = ""
    #: A test or a plugin has called `pytest.exit`.
    is_halted: bool = False
    #: The tests that were the first of their launch, so that no earlier test can have broken them.
    ran_first: set[str] = field(default_factory=set)
    _launches: int = 0
    #: A plugin writes a file on the whole session, so no launch is ended just to add workers.
    _writes_session_file: bool = False
    _plugin_failure: Problem | None = None
    _failed_collectors: set[str] = field(default_factory=set)
    _fixture_deaths: Counter[str] = field(default_factory=Counter)
    _dead_fixtures: dict[str, Failure] = field(default_factory=dict)
    _collected: dict[str, None] = field(default_factory=dict)

    def run_batch(self, batch: Batch) -> None:
        """Launch pytest until each test has a result, the run must stop, or nothing moves on.

        If xdist ran nothing, the tests get another launch without it.
        """
        while batch.has_work and not self._must_stop(batch):
            current = self._launch(batch)
            if current.made_progress:
                continue
            if not (current.workers and current.has_selected and batch.waiting):
                return
            self.tracker.warnings.append(
                "xdist ran nothing, as when ids differ between processes; the tests ran without it"
            )
            batch.workers, batch.may_add_workers = 0, False

    def finish(self) -> None:
        """Wait for the last check of the GPU, and report a plugin that failed the session."""
        while not self.gpu_monitor.is_idle:
            self._tick()
        if self._plugin_failure:
            self.tracker.add_problem(self._plugin_failure)

    def _must_stop(self, batch: Batch) -> bool:
        return self.is_halted or (self.tracker.reached_maxfail and not batch.is_rerun)

    def _launch(self, batch: Batch) -> _BatchLaunch:
        """Launch pytest once for the batch, and return when the launch is over."""
        asked = batch.workers if batch.on_collected else min(batch.workers, len(batch.waiting))
        with self._hold_slots(batch, asked) as held:
            workers = len(held) if asked else 0
            if workers < asked:
                batch.may_add_workers = False  # The GPUs have room for no more.
            self.most_workers = max(self.most_workers, workers)
            self.tuner.start_launch()
            with Launch(self.command, self._plan_launch(batch, held, workers)) as launch:
                self._launches += 1
                current = _BatchLaunch(batch, launch, held, workers, self.command.clock())
                if not batch.is_rerun:
                    for name, failure in self._dead_fixtures.items():
                        launch.channel.instruct("dead-fixture", id=name, failure=failure)
                self._watch(current)
        if not batch.is_rerun:
            self._warn_of_leftovers(launch)
        return current

    @contextlib.contextmanager
    def _hold_slots(self, batch: Batch, workers: int) -> Iterator[list[Slot]]:
        """Hold a slot for each worker that the GPUs have room for, waiting for at least one."""
        has_said = False

        def wait() -> None:
            nonlocal has_said
            if not has_said:
                has_said = True
                self.progress.say("Waiting for a GPU that another run is using")
            self._tick(_WAIT_SECONDS)

        if not self.gpus:
            yield [Slot(())] * max(workers, 1)
        elif batch.reserved:
            with slots.reserve(batch.reserved, wait) as held:
                yield held
        else:
            gpus = slots.refreshed(self.gpus) if self._launches else self.gpus
            with slots.share(gpus, max(workers, 1), wait) as held:
                yield held

    def _plan_launch(self, batch: Batch, held: Sequence[Slot], workers: int) -> protocol.LaunchPlan:
        given = self.command.variables
        # Without a limit, each worker's BLAS would start a thread for every core.
        common = {}
        if workers > 1 and not any(name in given for name in _THREAD_POOLS):
            common = dict.fromkeys(_THREAD_POOLS, str(max(1, usable_cores() // workers)))
        variables = [common | (slot.variables(given) if slot.gpus else {}) for slot in held]
        files = (
            batch.files
            if batch.on_collected
            else selection.files_of(batch.waiting, self.command.cwd)
        )
        return protocol.LaunchPlan(
            purpose="rerun" if batch.is_rerun else "more" if self._launches else "first",
            paths=self.paths,
            files=files,
            ignore=sorted(self._failed_collectors),
            workers=workers,
            slots=variables,
            gpu=bool(self.gpus),
            attached=self.command.attached,
            stack_signal=STACK_SIGNAL,
        )

    def _watch(self, current: _BatchLaunch) -> None:
        """Handle the launch's reports until it is over. A Ctrl-C in a debugger goes to pytest."""
        launch = current.launch
        while not launch.is_over:
            if self.signals.received == signal.SIGINT and launch.in_debugger:
                self.signals.received = None
                launch.send_ctrl_c()
            needs_answers = not current.has_selected or self.tracker.maxfail
            launch.wait(_POLL_SECONDS if needs_answers else blame.READ_INTERVAL)
            try:
                self._tick(0)
            except Interrupted:
                # These are the last results that count. Later ones may fail through the interrupt.
                for report in launch.read():
                    self._handle(current, report)
                launch.interrupt()
                raise
            for report in launch.poll():
                self._handle(current, report)
            self._consider_more_workers(current)

    def _tick(self, seconds: float = _POLL_SECONDS) -> None:
        """Sleep, then attend to signals, the GPU's checks and the results not yet shown."""
        time.sleep(seconds)
        self.signals.check()
        self.gpu_monitor.poll()
        if self.gpu_monitor.passed_first_check:
            self.tracker.show_new_results()

    def _handle(self, current: _BatchLaunch, report: Report) -> None:
        match report:
            case Result():
                self._handle_result(current, report)
            case protocol.Collected() if not current.has_selected:
                self._select(current, report)
            case protocol.Configured():
                self.tracker.maxfail = report.maxfail
                self._writes_session_file |= report.writes_session_file
                current.can_replace_workers = report.can_replace_workers
            case _ if current.batch.is_rerun:
                pass
            case Problem():
                self.tracker.add_problem(report)
                self.gpu_monitor.request_check()
            case protocol.Finish() | protocol.ControllerError():
                # A launch passes these on only if they come from `pytest.exit`.
                self.is_halted = True
            case protocol.Summary():
                self.summary = report.text
            case protocol.Done(plugin_failed=False) if self._writes_session_file:
                # Coverage adds up over the launches, so the last verdict on its floor counts.
                self._plugin_failure = None
            case protocol.Done(plugin_failed=True):
                message = "pytest or a plugin failed the session, although no test shows why"
                log = protocol.tail(current.launch.channel.folder / "pytest.log", 3000)
                self._plugin_failure = Problem(message, Exit.CODE, details=log)

    def _select(self, current: _BatchLaunch, collected: protocol.Collected) -> None:
        """Tell the launch which of the collected tests to run, and in what order."""
        batch = current.batch
        current.has_selected = True
        if batch.on_collected:
            self.tuner.startup = self.command.clock() - current.began
            self._collected = dict.fromkeys(collected.tests)
            batch.waiting = dict.fromkeys(batch.on_collected(collected, current.slots))
            batch.on_collected = None
        elif not current.workers and not batch.is_rerun:
            self._follow_renames(batch, collected.tests)
        tests = [] if self._must_stop(batch) else list(batch.waiting)
        current.launch.channel.select(self.tuner.order(tests, current.workers))
        if not batch.is_rerun:
            self.ran_first.update(tests[:1])

    def _follow_renames(self, batch: Batch, collected: list[str]) -> None:
        """Adopt the new ids of the tests whose ids differ in each process."""
        if names := selection.pair_renamed(batch.waiting, self._collected, collected):
            batch.waiting = dict.fromkeys(names.get(test, test) for test in batch.waiting)
            self._collected = dict.fromkeys(names.get(test, test) for test in self._collected)
            self.tracker.tests = [names.get(test, test) for test in self.tracker.tests]

    def _handle_result(self, current: _BatchLaunch, result: Result) -> None:
        """Pass a result to its batch, and stop the launch if that reaches --maxfail."""
        batch, launch = current.batch, current.launch
        failure = result.failures[0] if result.failures else None
        if failure and health.lacked_disk_space(result):
            health.check_disks(self.command.cwd, [result.id])
        if result.id in batch.waiting:
            del batch.waiting[result.id]
            current.made_progress = True
            self.tuner.observe(result)
            batch.on_result(result)
        elif not batch.is_rerun and result.id not in self._collected:
            # This is the result of a module or of a shared fixture.
            batch.on_result(result)
        if judged := self.tracker.results.get(result.id):
            self.gpu_monitor.observe(judged)
        if failure:
            self._recover(current, result, failure)
        if self._must_stop(batch):
            launch.stop()
        if failure and self.tracker.maxfail:
            launch.channel.instruct("judged", id=result.id)

    def _recover(self, current: _BatchLaunch, result: Result, failure: Failure) -> None:
        """Keep a failed import or a dying fixture from taking down one launch after another."""
        died = result.outcome.ends_process
        if failure.phase == "collect":
            if not current.batch.is_rerun and result.id not in self._failed_collectors:
                self._failed_collectors.add(result.id)
                current.made_progress = True
            if died:
                current.launch.abandon()
        elif died and failure.where and failure.phase != "teardown" and not current.batch.is_rerun:
            self._fixture_deaths[failure.where] += 1
            if self._fixture_deaths[failure.where] == _MAX_FIXTURE_DEATHS:
                self._dead_fixtures[failure.where] = failure
                current.launch.channel.instruct("dead-fixture", id=failure.where, failure=failure)
        if died and current.workers and not current.can_replace_workers:
            current.launch.stop()

    def _consider_more_workers(self, current: _BatchLaunch) -> None:
        """Stop the launch if a new one with more workers would finish the batch sooner."""
        batch = current.batch
        if (
            batch.may_add_workers
            and not self._writes_session_file
            and not current.launch.is_stopping
        ):
            more = self.tuner.more_workers(len(batch.waiting), current.workers)
            if more is not None:
                self.progress.say(f"Going on with {more} workers")
                batch.workers = more
                current.launch.stop()

    def _warn_of_leftovers(self, launch: Launch) -> None:
        for leftover in launch.leftovers_killed:
            text = f"left a process running ({leftover.name}), which was killed"
            owner = leftover.test if leftover.test in self.tracker.results else None
            self.tracker.warnings.append(f"{owner or 'pytest'} {text}")
            if owner:
                self.tracker.add_note(owner, f"It {text}.")
