"""Works off a batch of tests: launches pytest again until each has a result."""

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
from harness.runner.gpu.health import GpuWatch
from harness.runner.launch import blame, protocol
from harness.runner.launch.process import STACK_SIGNAL, Launch, PytestCommand, Report
from harness.runner.launch.signals import Interrupted, Signals
from harness.runner.progress import Progress
from harness.runner.results import Books
from harness.runner.scheduling.workers import Pace

_POLL_SECONDS = 0.01
_WAIT_SECONDS = 0.25
#: After this many deaths a shared fixture is not tried again. One might be chance.
_FIXTURE_LIVES = 2
_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass
class Batch:
    take: Callable[[Result], None]
    #: The tests with no result yet, in order. The first batch learns them from `discover`.
    waiting: dict[str, None] = field(default_factory=dict)
    discover: Callable[[protocol.Collected, Sequence[Slot]], list[str]] | None = None
    files: list[str] | None = None
    workers: int = 0
    may_grow: bool = False
    #: GPUs to have to itself.
    reserved: tuple[Gpu, ...] = ()
    #: A second opinion: it has no say in the run's problems, and ignores --maxfail.
    is_rerun: bool = False

    @property
    def has_work(self) -> bool:
        return bool(self.discover or self.waiting)


@dataclass
class _Attempt:
    """One launch for a batch."""

    batch: Batch
    launch: Launch
    slots: Sequence[Slot]
    workers: int
    began: float
    has_selected: bool = False
    made_progress: bool = False
    can_replace: bool = True


@dataclass(kw_only=True)
class Launcher:
    command: PytestCommand
    paths: tuple[str, ...]
    gpus: Sequence[Gpu]
    books: Books
    watch: GpuWatch
    pace: Pace
    signals: Signals
    progress: Progress

    most_workers: int = 0
    summary: str = ""
    is_halted: bool = False
    #: Tests that were the first of their process, and so can't depend on order.
    ran_first: set[str] = field(default_factory=set)
    _launches: int = 0
    _one_launch: bool = False
    _objection: Problem | None = None
    _failed_collectors: set[str] = field(default_factory=set)
    _fixture_deaths: Counter[str] = field(default_factory=Counter)
    _dead_fixtures: dict[str, Failure] = field(default_factory=dict)
    _known: dict[str, None] = field(default_factory=dict)

    def work_off(self, batch: Batch) -> None:
        while batch.has_work and not self._must_stop(batch):
            attempt = self._attempt(batch)
            if attempt.made_progress:
                continue
            if not (attempt.workers and attempt.has_selected and batch.waiting):
                return
            self.books.warnings.append(
                "xdist ran nothing, as when ids differ between processes; the tests ran without it"
            )
            batch.workers, batch.may_grow = 0, False

    def finish(self) -> None:
        while not self.watch.is_settled:
            self._tick()
        if self._objection:
            self.books.add_problem(self._objection)

    def _must_stop(self, batch: Batch) -> bool:
        return self.is_halted or (self.books.is_full and not batch.is_rerun)

    def _attempt(self, batch: Batch) -> _Attempt:
        wanted = batch.workers if batch.discover else min(batch.workers, len(batch.waiting))
        with self._hold_slots(batch, wanted) as held:
            workers = len(held) if wanted else 0
            if workers < wanted:
                batch.may_grow = False  # the GPUs have room for no more
            self.most_workers = max(self.most_workers, workers)
            self.pace.restart()
            with Launch(self.command, self._plan(batch, held, workers)) as launch:
                self._launches += 1
                attempt = _Attempt(batch, launch, held, workers, self.command.clock())
                for name, failure in {} if batch.is_rerun else self._dead_fixtures.items():
                    launch.channel.order("dead-fixture", id=name, failure=failure)
                self._follow(attempt)
        if not batch.is_rerun:
            self._note_leftovers(launch)
        return attempt

    @contextlib.contextmanager
    def _hold_slots(self, batch: Batch, workers: int) -> Iterator[list[Slot]]:
        told = False

        def wait() -> None:
            nonlocal told
            if not told:
                told = True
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

    def _plan(self, batch: Batch, held: Sequence[Slot], workers: int) -> protocol.Plan:
        given = self.command.variables
        # Each worker's BLAS would start a thread for every core.
        common = {}
        if workers > 1 and not any(name in given for name in _THREAD_POOLS):
            common = dict.fromkeys(_THREAD_POOLS, str(max(1, usable_cores() // workers)))
        variables = [common | (slot.variables(given) if slot.gpus else {}) for slot in held]
        files = (
            batch.files if batch.discover else selection.files_of(batch.waiting, self.command.cwd)
        )
        return protocol.Plan(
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

    def _follow(self, attempt: _Attempt) -> None:
        launch = attempt.launch
        while not launch.is_over:
            if self.signals.received == signal.SIGINT and launch.in_debugger:
                self.signals.received = None
                launch.send_ctrl_c()
            needs_answers = not attempt.has_selected or self.books.maxfail
            launch.wait(_POLL_SECONDS if needs_answers else blame.READ_EVERY)
            try:
                self._tick(0)
            except Interrupted:
                # What ends from here on may have failed through the interruption itself.
                for report in launch.read():
                    self._handle(attempt, report)
                launch.interrupt()
                raise
            for report in launch.poll():
                self._handle(attempt, report)
            self._consider_growing(attempt)

    def _tick(self, seconds: float = _POLL_SECONDS) -> None:
        time.sleep(seconds)
        self.signals.check()
        self.watch.poll()
        if self.watch.has_passed:
            self.books.tell()

    def _handle(self, attempt: _Attempt, report: Report) -> None:
        match report:
            case Result():
                self._take(attempt, report)
            case protocol.Collected() if not attempt.has_selected:
                self._select(attempt, report)
            case protocol.Configured():
                self.books.maxfail = report.maxfail
                self._one_launch |= report.one_launch
                attempt.can_replace = report.can_replace
            case _ if attempt.batch.is_rerun:
                pass
            case Problem():
                self.books.add_problem(report)
                self.watch.suspect()
            case protocol.Finish() | protocol.Raised():
                self.is_halted = True
            case protocol.Summary():
                self.summary = report.text
            case protocol.Done(objects=False) if self._one_launch:
                self._objection = None  # each launch judges a coverage floor on all so far
            case protocol.Done(objects=True):
                message = "pytest or a plugin failed the session, although no test shows why"
                log = protocol.tail(attempt.launch.channel.folder / "pytest.log", 3000)
                self._objection = Problem(message, Exit.CODE, details=log)

    def _select(self, attempt: _Attempt, collected: protocol.Collected) -> None:
        batch = attempt.batch
        attempt.has_selected = True
        if batch.discover:
            self.pace.startup = self.command.clock() - attempt.began
            self._known = dict.fromkeys(collected.tests)
            batch.waiting = dict.fromkeys(batch.discover(collected, attempt.slots))
            batch.discover = None
        elif not attempt.workers and not batch.is_rerun:
            self._follow_renames(batch, collected.tests)
        tests = [] if self._must_stop(batch) else list(batch.waiting)
        attempt.launch.channel.select(self.pace.order(tests, attempt.workers))
        self.ran_first.update(() if batch.is_rerun else tests[:1])

    def _follow_renames(self, batch: Batch, collected: list[str]) -> None:
        if names := selection.renamed(batch.waiting, self._known, collected):
            batch.waiting = dict.fromkeys(names.get(test, test) for test in batch.waiting)
            self._known = dict.fromkeys(names.get(test, test) for test in self._known)
            self.books.tests = [names.get(test, test) for test in self.books.tests]

    def _take(self, attempt: _Attempt, result: Result) -> None:
        batch, launch = attempt.batch, attempt.launch
        failure = result.failures[0] if result.failures else None
        if failure and health.found_no_space(result):
            health.check_disks(self.command.cwd, [result.id])
        if result.id in batch.waiting:
            del batch.waiting[result.id]
            attempt.made_progress = True
            self.pace.observe(result)
            batch.take(result)
        elif not batch.is_rerun and result.id not in self._known:  # a module's or a fixture's
            batch.take(result)
        if judged := self.books.results.get(result.id):
            self.watch.observe(judged)
        if failure:
            self._recover(attempt, result, failure)
        if self._must_stop(batch):
            launch.stop()
        if failure and self.books.maxfail:
            launch.channel.order("judged", id=result.id)

    def _recover(self, attempt: _Attempt, result: Result, failure: Failure) -> None:
        """See to it that a failure which can take a launch down does so only once."""
        died = result.outcome.is_death
        if failure.phase == "collect":
            if not attempt.batch.is_rerun and result.id not in self._failed_collectors:
                self._failed_collectors.add(result.id)
                attempt.made_progress = True
            if died:
                attempt.launch.abandon()
        elif died and failure.where and failure.phase != "teardown" and not attempt.batch.is_rerun:
            self._fixture_deaths[failure.where] += 1
            if self._fixture_deaths[failure.where] == _FIXTURE_LIVES:
                self._dead_fixtures[failure.where] = failure
                attempt.launch.channel.order("dead-fixture", id=failure.where, failure=failure)
        if died and attempt.workers and not attempt.can_replace:
            attempt.launch.stop()

    def _consider_growing(self, attempt: _Attempt) -> None:
        batch = attempt.batch
        if batch.may_grow and not self._one_launch and not attempt.launch.is_stopping:
            more = self.pace.more_workers(len(batch.waiting), attempt.workers)
            if more is not None:
                self.progress.say(f"Going on with {more} workers")
                batch.workers = more
                attempt.launch.stop()

    def _note_leftovers(self, launch: Launch) -> None:
        for leftover in launch.left_behind:
            text = f"left a process running ({leftover.name}), which was killed"
            owner = leftover.test if leftover.test in self.books.results else None
            self.books.warnings.append(f"{owner or 'pytest'} {text}")
            if owner:
                self.books.note(owner, f"It {text}.")
