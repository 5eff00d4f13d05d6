"""Runs a batch of tests, by launching pytest until each of them has a result."""

import contextlib
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.base.errors import Exit, MachineError
from harness.machine import slots
from harness.machine.host import usable_cores
from harness.machine.slots import Slot
from harness.model import Failure, Gpu, Problem, Result
from harness.runner import selection
from harness.runner.gpu import health
from harness.runner.gpu.health import GpuMonitor
from harness.runner.launch import blame, protocol
from harness.runner.launch.launch import STACK_SIGNAL, Halt, Launch, PytestCommand, Report
from harness.runner.launch.signals import Interrupted, SignalCatcher
from harness.runner.progress import Progress
from harness.runner.results import ResultTracker
from harness.runner.sanitize import tools
from harness.runner.scheduling.ties import Ties
from harness.runner.scheduling.workers import WorkerChooser
from harness.runner.session_output import SessionOutput

_POLL_SECONDS = 0.01
_WAIT_SECONDS = 0.25
#: After this many deaths, a shared fixture is not tried again. A single death might be chance.
_MAX_FIXTURE_DEATHS = 2
#: Other schedulers of xdist rerun a crasher or lose tests when they replace a worker.
_CAN_REPLACE_WORKERS = ("no", "load")
_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass
class Batch:
    """Tests that run with the same workers and GPUs, and the function that takes their results."""

    on_result: Callable[[Result], None]
    #: The tests that have no result yet, as an ordered set.
    waiting: dict[str, None] = field(default_factory=dict)
    #: The first batch starts before any test is known. This is given all that pytest collected,
    #: and returns the tests of the batch, or None to have all files collected. Once it has returned
    #: tests, it is set to None.
    on_collected: Callable[[protocol.Collected, Sequence[Slot]], list[str] | None] | None = None
    #: The only files that the first batch imports; None for all.
    files: list[str] | None = None
    #: The number of xdist's workers; 0 runs the tests without xdist. None leaves it to the
    #: project's pytest settings, and is replaced by what they say.
    workers: int | None = 0
    #: The GPUs that the batch must have to itself.
    reserved: tuple[Gpu, ...] = ()
    #: These tests have run before. A rerun ignores --maxfail, and adds no coverage or warnings.
    is_rerun: bool = False
    #: It only helps to explain a red run, so nothing that goes wrong in it counts.
    is_experiment: bool = False
    #: How it looks for GPU memory bugs, if it does.
    sanitize: protocol.Sanitize | None = None
    #: It is a rerun in place of a first run that was cut short, so its coverage is still needed.
    is_substitute: bool = False

    @property
    def adds_output(self) -> bool:
        """Say whether its coverage and its warnings count."""
        return self.is_substitute or not self.is_rerun

    @property
    def has_work(self) -> bool:
        """Say whether the batch has tests left to run, or has yet to learn its tests."""
        return bool(self.on_collected or self.waiting)


def serial_batches(
    tests: Iterable[str],
    reserved: Mapping[str, tuple[Gpu, ...]],
    on_result: Callable[[Result], None],
    is_rerun: bool,
    sanitize: protocol.Sanitize | None,
) -> list[Batch]:
    """Return batches without xdist: one for each set of GPUs that the tests have reserved."""
    by_gpus: dict[tuple[Gpu, ...], dict[str, None]] = {}
    for test in tests:
        by_gpus.setdefault(reserved.get(test, ()), {})[test] = None
    return [
        Batch(on_result, waiting, reserved=gpus, is_rerun=is_rerun, sanitize=sanitize)
        for gpus, waiting in by_gpus.items()
    ]


@dataclass
class _BatchLaunch:
    """One launch of pytest for a batch, and how far it has come."""

    batch: Batch
    launch: Launch
    #: Closing this gives the slots back.
    holding: contextlib.ExitStack
    slots: Sequence[Slot]
    workers: int
    #: pytest has collected, and has been told which tests to run.
    has_selected: bool = False
    #: A test got its result, or a collector failed for the first time.
    made_progress: bool = False


@dataclass(kw_only=True)
class Executor:
    """Runs the batches of one run, one after another.

    A launch ends early when a crash takes pytest down. The executor then launches pytest again,
    with the same seeds, for the tests that are left, and imports only their files. It
    remembers which collectors have failed and which shared fixtures keep dying, so that later
    launches don't run into them again. A launch that makes no progress ends the batch, so the loop
    always ends.
    """

    command: PytestCommand
    paths: tuple[str, ...]
    gpus: Sequence[Gpu]
    tracker: ResultTracker
    gpu_monitor: GpuMonitor
    chooser: WorkerChooser
    signals: SignalCatcher
    progress: Progress
    #: Retries may yet make the run green, so no check of a green session may be left out.
    will_retry: bool
    #: As in `RunRequest`.
    is_timed: bool = False

    most_workers: int = 0
    output: SessionOutput = field(default_factory=SessionOutput)
    #: pytest's options, once it has read them.
    options: protocol.Configured | None = None
    ties: Ties = field(default_factory=Ties)
    #: A test or a plugin has stopped the run, as `pytest.exit` does.
    is_halted: bool = False
    #: The tests that were the first of their launch, so that no earlier test can have broken them.
    ran_first: set[str] = field(default_factory=set)
    _launches: int = 0
    #: The project's own settings gave the number of workers, so its thread pools are left alone.
    _follows_project: bool = False
    _failed_collectors: set[str] = field(default_factory=set)
    #: The tests that have taken their process down.
    _killers: set[str] = field(default_factory=set)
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
            batch.workers = 0

    def finish(self) -> None:
        """Wait for the last check of the GPU, and report coverage that is too low."""
        self.wait_for_checks()
        if self.output.is_coverage_too_low:
            message = "pytest-cov failed the session: the coverage is below its floor"
            self.tracker.add_problem(Problem(message, Exit.CODE))

    def wait_for_checks(self) -> None:
        """Run the GPU's checks that are due, while no pytest runs."""
        while not self.gpu_monitor.is_idle:
            self.gpu_monitor.poll(is_my_turn=True)
            self.tick()

    @property
    def dist(self) -> str:
        """Return the mode of xdist's scheduler in the first launch."""
        return self.output.started.dist if self.output.started else "no"

    def _must_stop(self, batch: Batch) -> bool:
        return self.is_halted or (self.tracker.reached_maxfail and not batch.is_rerun)

    def _launch(self, batch: Batch) -> _BatchLaunch:
        """Launch pytest once for the batch, and return when the launch is over."""
        asked = batch.workers or 0
        if not batch.on_collected:
            asked = min(asked, len(batch.waiting))
        command = self.command
        if seeds := self.output.seed_args:
            command = replace(command, args=[*command.args, *seeds])
        if batch.sanitize:
            variables = {**command.variables, **tools.variables_for(batch.sanitize)}
            command = replace(command, variables=variables)
        takes_turns = self.gpu_monitor.takes_turns
        if takes_turns:
            self.wait_for_checks()
            if len(self.gpus) == 1:
                # xdist's controller imports conftest.py too, and might take the only context.
                asked = batch.workers = 0
        with contextlib.ExitStack() as holding:
            held = holding.enter_context(self._hold_slots(batch, asked))
            workers = len(held) if asked else 0
            self.most_workers = max(self.most_workers, workers)
            with Launch(command, self._plan_launch(batch, held, workers)) as launch:
                current = _BatchLaunch(batch, launch, holding, held, workers)
                if not batch.is_rerun:
                    for name, failure in self._dead_fixtures.items():
                        launch.channel.instruct("dead-fixture", id=name, failure=failure)
                self._watch(current)
            if takes_turns:
                self.wait_for_checks()  # The slots are still held, which keeps other runs off.
        self._launches += 1
        if not batch.is_rerun:
            self._warn_of_leftovers(launch)
        return current

    def _grant_workers(self, current: _BatchLaunch, wanted: int) -> None:
        """Swap a launch's one slot for those of the workers that the project's settings name."""
        batch = current.batch
        batch.workers, self._follows_project = wanted, True
        if self._starts_over(current):
            return
        current.holding.close()
        current.slots = current.holding.enter_context(self._hold_slots(batch, wanted))
        current.workers = self.most_workers = len(current.slots)
        current.launch.replan(self._plan_launch(batch, current.slots, current.workers))

    def _starts_over(self, current: _BatchLaunch) -> bool:
        """End a launch whose workers are not as planned, if it has wrapped the wrong processes."""
        if current.batch.sanitize and current.batch.sanitize.wrapper:
            current.launch.abandon()
            current.made_progress = True
        return current.launch.is_over

    @contextlib.contextmanager
    def _hold_slots(self, batch: Batch, workers: int) -> Iterator[list[Slot]]:
        """Hold a slot for each worker that the GPUs have room for, waiting for at least one."""
        has_said = False

        def wait() -> None:
            nonlocal has_said
            if not has_said:
                has_said = True
                self.progress.say("Waiting for a GPU that another run is using")
            self.tick(_WAIT_SECONDS)

        if not self.gpus:
            yield [Slot(())] * max(workers, 1)
        elif batch.reserved or self.is_timed:
            # Timings compare only on one card, so it is always the first.
            with slots.reserve(batch.reserved or self.gpus[:1], wait) as held:
                yield held
        else:
            gpus = slots.refreshed(self.gpus) if self._launches else self.gpus
            with slots.share(gpus, max(workers, 1), wait) as held:
                yield held

    def _plan_launch(self, batch: Batch, held: Sequence[Slot], workers: int) -> protocol.LaunchPlan:
        given = self.command.variables
        # Without a limit, each worker's BLAS would start a thread for every core.
        common = {}
        if workers > 1 and not self._follows_project and given.keys().isdisjoint(_THREAD_POOLS):
            common = dict.fromkeys(_THREAD_POOLS, str(max(1, usable_cores() // workers)))
        is_sanitized = bool(batch.sanitize and not batch.sanitize.reason)
        variables = [common | (s.variables(given, is_sanitized) if s.gpus else {}) for s in held]
        files = (
            batch.files
            if batch.on_collected
            else selection.files_of(self._tests_to_run(batch), self.command.cwd)
        )
        return protocol.LaunchPlan(
            purpose="rerun" if not batch.adds_output else "more" if self._launches else "first",
            paths=self.paths,
            files=files,
            ignore=sorted(self._failed_collectors),
            workers=None if batch.workers is None else workers,
            slots=variables,
            gpu=bool(self.gpus),
            attached=self.command.attached,
            stack_signal=STACK_SIGNAL,
            sanitize=batch.sanitize,
            is_timed=self.is_timed,
        )

    def _tests_to_run(self, batch: Batch) -> list[str]:
        """Return the waiting tests of a batch, and those that must run before them."""
        return self.ties.with_prerequisites(batch.waiting, lambda test: test not in self._killers)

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
                self.tick(0)
            except Interrupted:
                # These are the last results that count. Later ones may fail through the interrupt.
                for report in launch.read():
                    self._handle(current, report)
                launch.interrupt()
                raise
            for report in launch.poll():
                self._handle(current, report)

    def tick(self, seconds: float = _POLL_SECONDS) -> None:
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
                self.options, self.tracker.maxfail = report, report.maxfail
                if report.verbose:
                    self.progress.show_each_test()
            case protocol.WorkersWanted():
                self._grant_workers(current, self.chooser.at_most(report.count))
            case protocol.SessionStarted(dist="no") if current.workers:
                # The project has switched xdist off, as `-p no:xdist` does.
                current.batch.workers = current.workers = self.most_workers = 0
                self.output.add(report)
                self._starts_over(current)
            case protocol.TestsOver():
                is_green = self.will_retry or not self.tracker.has_red_result
                current.launch.channel.instruct("colour", pid=report.pid, is_green=is_green)
            case protocol.Quitting():
                self._stop_unless_replaceable(current)
            case _ if not current.batch.is_experiment:
                self._handle_session_news(current, report)

    def _handle_session_news(self, current: _BatchLaunch, report: Report) -> None:
        """Act on a report about the run as a whole."""
        match report:
            case protocol.SanitizerFailed():
                raise MachineError(
                    f"the sanitizer has failed, so this run proves nothing: {report.why}",
                    "try fewer workers or another tool; if a library is named, please report it",
                )
            case protocol.SanitizerWarning():
                self.tracker.warnings.append(report.text)
            case Problem():
                self.tracker.add_problem(report)
                self.gpu_monitor.request_check()
            case Halt():
                self.is_halted = True
            case protocol.Event() if current.batch.adds_output:
                self.output.add(report)

    def _select(self, current: _BatchLaunch, collected: protocol.Collected) -> None:
        """Tell the launch which of the collected tests to run, and in what order."""
        batch = current.batch
        current.has_selected = True
        if batch.on_collected:
            self._collected = dict.fromkeys(collected.tests)
            self.ties = Ties(collected.ties)
            chosen = batch.on_collected(collected, current.slots)
            if chosen is None:
                batch.files, current.made_progress = None, True
            else:
                batch.waiting, batch.on_collected = dict.fromkeys(chosen), None
        elif not current.workers and not batch.is_rerun:
            self._follow_renames(batch, collected.tests)
        tests = [] if self._must_stop(batch) else self._tests_to_run(batch)
        if self.dist in ("load", "worksteal"):  # The other modes promise an order.
            tests = self.chooser.order(tests, current.workers)
        current.launch.channel.select(tests)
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
        if failure and self.ties.has_prerequisites(result.id):
            result = replace(result, needs_earlier_tests=True)
        if result.id in batch.waiting:
            del batch.waiting[result.id]
            current.made_progress = True
            batch.on_result(result)
        elif result.id not in self._collected:
            # This is the result of a module or of a shared fixture.
            if not batch.is_experiment:
                (self.tracker.add if batch.is_rerun else batch.on_result)(result)
        elif failure and result.id in self.ties and not batch.is_experiment:
            # A prerequisite has failed, and the tests that depend on it will only be skipped.
            self.tracker.add(result)
        if judged := self.tracker.results.get(result.id):
            self.gpu_monitor.observe(judged)
        if failure:
            self._recover(current, result, failure)
        if self._must_stop(batch):
            launch.stop()
        if (failure or result.xpass_strict) and self.tracker.maxfail:
            launch.channel.instruct("judged", id=result.id)

    def _recover(self, current: _BatchLaunch, result: Result, failure: Failure) -> None:
        """Keep a failed import or a dying fixture from taking down one launch after another."""
        died = result.outcome.ends_process or blame.is_finding(failure)
        if died and result.id not in self._killers:
            self._killers.add(result.id)
            current.made_progress |= result.id in self.ties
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
        if died:
            self._stop_unless_replaceable(current)

    def _stop_unless_replaceable(self, current: _BatchLaunch) -> None:
        if current.workers and self.dist not in _CAN_REPLACE_WORKERS:
            current.launch.stop()

    def forgive(self, tests: Iterable[str]) -> None:
        """Let tests run as prerequisites again, since their deaths were not their fault."""
        self._killers.difference_update(tests)

    def _warn_of_leftovers(self, launch: Launch) -> None:
        for leftover in launch.leftovers_killed:
            text = f"left a process running ({leftover.name}), which was killed"
            owner = leftover.test if leftover.test in self.tracker.results else None
            self.tracker.warnings.append(f"{owner or 'pytest'} {text}")
            if owner:
                self.tracker.add_note(owner, f"It {text}.")
