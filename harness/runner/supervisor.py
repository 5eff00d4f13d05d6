"""The passes of a run: the common tests, those that run apart, and the second opinions."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, zip_longest

from msgspec.structs import replace

from harness.base.errors import HarnessError, InputError, MachineError
from harness.base.files import file_error
from harness.ledger import Judge
from harness.ledger.causes import group_by_cause
from harness.locks import suite_requirements
from harness.machine.slots import Slot
from harness.model import Gpu, Outcome, Problem, Result, Verdict, test_ids
from harness.model.test_ids import scope_of
from harness.runner import selection
from harness.runner.batches import Batch, Launcher
from harness.runner.gpu import health, placement
from harness.runner.gpu.health import GpuWatch
from harness.runner.gpu.kernel_cache import KernelCache
from harness.runner.gpu.probe import gpu_libraries
from harness.runner.launch import protocol
from harness.runner.launch.signals import Signals
from harness.runner.plan import RunPlan
from harness.runner.progress import Progress
from harness.runner.request import RunRequest
from harness.runner.results import Books
from harness.runner.scheduling import durations, schedule
from harness.runner.scheduling.workers import Pace

#: How many regressions are rerun alone, within a share of the run's time or else a few seconds.
MAX_DIAGNOSED = 8
_DIAGNOSIS_SHARE = 0.2
_DIAGNOSIS_SECONDS = 6.0


@dataclass(frozen=True, kw_only=True)
class Supervised:
    """What the supervisor saw of a run."""

    #: One judged result for each test that was collected, whether or not it got to run.
    tests: tuple[Result, ...]
    problems: tuple[Problem, ...]
    warnings: tuple[str, ...]
    #: The tests were collected, and the run had no problem.
    is_complete: bool
    #: The collected tests that were left to the other shards.
    elsewhere: tuple[str, ...]
    #: The most workers that any launch had.
    workers: int
    plugin_summary: str


def supervise(plan: RunPlan, judge: Judge, progress: Progress) -> Supervised:
    """Launch pytest as often as it takes to give each test a result.

    Each result is judged as it arrives, since `--maxfail` and the retries go by verdicts.
    """
    request, command, gpus = plan.request, plan.command, plan.environment.gpus
    books = Books(judge, progress, plan.redact)
    pace = Pace(request, plan.environment, KernelCache(command.variables, plan.environment))
    committed = durations.read_committed(request.project) if request.shard else {}
    libraries = gpu_libraries(suite_requirements(request.project, plan.lock_id)) if gpus else []
    progress.started(plan.environment)
    with Signals() as signals, contextlib.closing(GpuWatch(command, gpus, libraries)) as watch:
        launcher = Launcher(
            command=command,
            paths=request.suite_config.paths,
            gpus=gpus,
            books=books,
            watch=watch,
            pace=pace,
            signals=signals,
            progress=progress,
        )
        supervisor = Supervisor(
            launcher=launcher,
            request=request,
            expects_death=judge.expects_death,
            shard_durations=committed.get(request.suite, {}),
        )
        _run_to_the_end(supervisor, books, pace, request.workers)

    tests = books.close(_why_not_run(books, request))
    is_complete = supervisor.has_collected and not books.problems
    if request.remember and is_complete and not request.collect_only:
        pace.remember(tests, launcher.most_workers, is_complete=not books.is_full)
    return Supervised(
        tests=tests,
        problems=tuple(books.problems),
        warnings=tuple(books.warnings),
        is_complete=is_complete,
        elsewhere=supervisor.elsewhere,
        workers=launcher.most_workers,
        plugin_summary=launcher.summary,
    )


def _run_to_the_end(
    supervisor: "Supervisor", books: Books, pace: Pace, workers: int | None
) -> None:
    """Run the tests, and record as a problem of the run whatever stops them."""
    try:
        supervisor.run(pace.first_workers() if workers is None else workers, workers is None)
        books.tell()
    except health.Unsound as error:
        books.strike(list(books.results) if error.spoiled is None else error.spoiled)
        books.add_problem(Problem.of(error))
    except HarnessError as error:
        books.add_problem(Problem.of(error))
    except OSError as error:
        books.add_problem(Problem.of(file_error(error)))
    if not (books.problems or supervisor.has_collected or books.regressions):
        # Every collector that failed is in the ledger, and pytest got no further.
        books.add_problem(Problem.of(InputError("no test was collected")))


def _why_not_run(books: Books, request: RunRequest) -> str:
    if books.problems:
        return books.problems[-1].message
    if books.is_full:
        return f"stopped by --maxfail={books.maxfail}"
    return "only collected" if request.collect_only else "pytest did not run it"


@dataclass(kw_only=True)
class Supervisor:
    launcher: Launcher
    request: RunRequest
    expects_death: Callable[[str], bool]
    shard_durations: Mapping[str, float]

    elsewhere: tuple[str, ...] = ()
    has_collected: bool = False
    _batches: list[Batch] = field(default_factory=list)
    _reserved: dict[str, tuple[Gpu, ...]] = field(default_factory=dict)
    _starved: list[str] = field(default_factory=list)
    _retried: set[str] = field(default_factory=set)
    _unmet: int = 0

    def __post_init__(self) -> None:
        self._books = self.launcher.books
        self._named = selection.named(self.request.only)

    def run(self, workers: int, may_grow: bool) -> None:
        files = selection.files_of(self._named, self.launcher.command.cwd) if self._named else None
        first = Batch(self._take, {}, self._discover, files, workers, may_grow)
        self._batches.append(first)
        while True:
            for batch in self._batches:  # the first adds the others
                self.launcher.work_off(batch)
            was_full = self._books.is_full
            self._rerun_starved()
            self._retry()
            if self._books.is_full or not was_full:
                break
        self.launcher.finish()
        if self.request.diagnose:
            self._diagnose()
        self._check_that_something_ran()

    def _discover(self, collected: protocol.Collected, slots: Sequence[Slot]) -> list[str]:
        """Open the books, set aside the tests that run apart, and return the others."""
        self.has_collected = True
        tests = self._of_this_shard(self._that_were_named(collected.tests))
        absent = self._named_but_absent(collected.tests)
        self._books.tests = tests + absent
        self.launcher.progress.collected(len(tests) + len(self._books.results))
        if self.request.collect_only:
            return []
        for test in tests if collected.needs else ():
            if need := collected.needs.get(test):
                self._place(test, placement.place(need, self.launcher.gpus, slots))
        common: list[str] = []
        doomed: list[str] = []
        for test in tests:
            if test not in self._reserved and test not in self._books.results:
                (doomed if self.expects_death(test) else common).append(test)
        if not common:
            common, doomed = doomed, []
        # A replaced worker collects everything again. In a launch of their own that is little.
        workers = min(self._batches[0].workers, len(doomed) // 2)
        self._batches.append(Batch(self._take, dict.fromkeys(doomed), workers=workers))
        self._batches += self._alone(list(self._reserved), self._books.add, is_rerun=False)
        return common

    def _that_were_named(self, tests: list[str]) -> list[str]:
        return [test for test in tests if not self._named or test_ids.is_under(test, self._named)]

    def _named_but_absent(self, tests: list[str]) -> list[str]:
        if not self._named:
            return []
        found = {
            owner for test in (*tests, *self._books.results) for owner in test_ids.owners(test)
        }
        return [
            name
            for name in sorted(self._named - found)
            if not test_ids.is_under(name, self._books.results)
        ]

    def _of_this_shard(self, tests: list[str]) -> list[str]:
        if not self.request.shard:
            return tests
        index, count = self.request.shard
        shards = schedule.shard_of(tests, self.shard_durations, count)
        self.elsewhere = tuple(test for test in tests if shards[test] != index)
        return [test for test in tests if shards[test] == index]

    def _place(self, test: str, place: tuple[Gpu, ...] | placement.Unmet | None) -> None:
        if isinstance(place, placement.Unmet):
            self._unmet += 1
            self._books.add(Result(test, Outcome.SKIPPED, Verdict.MISSING, reason=place.reason))
        elif place:
            self._reserved[test] = place

    def _take(self, result: Result) -> None:
        is_test = result.failures and result.failures[0].phase != "collect"
        if (
            is_test
            and self.launcher.gpus
            and health.was_starved(result)
            and not test_ids.is_fixture(result.id)
        ):
            self._starved.append(result.id)
        elif not self._named or self._concerns_the_named(result.id):
            self._books.add(result)

    def _concerns_the_named(self, name: str) -> bool:
        scope = scope_of(name)
        return test_ids.is_under(scope, self._named) or any(
            test_ids.is_under(test, [scope]) for test in self._named
        )

    def _alone(
        self, tests: list[str], take: Callable[[Result], None], is_rerun: bool
    ) -> list[Batch]:
        """Batches in one process each, with the GPUs that their tests have reserved."""
        by_gpus: dict[tuple[Gpu, ...], dict[str, None]] = {}
        for test in tests:
            by_gpus.setdefault(self._reserved.get(test, ()), {})[test] = None
        return [
            Batch(take, waiting, reserved=gpus, is_rerun=is_rerun)
            for gpus, waiting in by_gpus.items()
        ]

    def _rerun(self, tests: list[str], take: Callable[[Result], None]) -> None:
        for batch in self._alone(tests, take, is_rerun=True):
            self.launcher.work_off(batch)

    def _rerun_starved(self) -> None:
        tests, self._starved = self._starved, []
        if tests:
            self.launcher.progress.say(
                f"Rerunning {len(tests)} out of GPU memory, with a whole GPU"
            )
            emptiest = max(self.launcher.gpus, key=lambda gpu: gpu.free_memory)
            self._reserved.update(dict.fromkeys(tests, (emptiest,)))
            note = "It ran out of GPU memory, and was rerun with the GPU to itself."
            self._rerun(tests, lambda result: self._books.add(replace(result, notes=(note,))))

    def _failed_tests(self) -> list[Result]:
        tests = set(self._books.tests)
        return [result for result in self._books.regressions if result.id in tests]

    def _retry(self) -> None:
        if not self.request.retries:
            return
        tests = [result.id for result in self._failed_tests() if result.id not in self._retried]
        self._retried.update(tests)
        for attempt in range(1, self.request.retries + 1):
            if tests := [test for test in tests if self._books.results[test].failures]:
                self.launcher.progress.say(f"Retry {attempt}: {len(tests)} in a fresh process")
                self._rerun(tests, self._take_retry)

    def _take_retry(self, result: Result) -> None:
        first = self._books.results[result.id]
        if result.outcome == Outcome.PASSED:
            self._books.revise(replace(result, retried=first.failures, output=first.output))

    def _diagnose(self) -> None:
        suspects = [
            result
            for result in self._failed_tests()
            if _is_worth_rerunning(result) and result.id not in self.launcher.ran_first
        ]
        by_cause = zip_longest(*(cause.results for cause in group_by_cause(suspects)))
        chosen = list(filter(None, chain.from_iterable(by_cause)))[:MAX_DIAGNOSED]
        clock = self.launcher.command.clock
        deadline = clock() + max(_DIAGNOSIS_SECONDS, _DIAGNOSIS_SHARE * clock())
        if chosen:
            self.launcher.progress.say("Rerunning regressions alone, to rule out test order")
        for result in chosen:
            if result is chosen[0] or clock() + result.duration < deadline:
                self._rerun([result.id], partial(self._take_diagnosis, result))

    def _take_diagnosis(self, first: Result, alone: Result) -> None:
        if alone.outcome == Outcome.PASSED:
            self._books.results[first.id] = replace(first, depends_on_order=True)

    def _check_that_something_ran(self) -> None:
        books = self._books
        if books.problems or not self.has_collected:
            return
        failed = any(result.outcome.is_failure for result in books.results.values())
        if not (books.tests or self.elsewhere or failed):
            skipped = [f"; {one.id} was skipped: {one.reason}" for one in books.results.values()]
            fix = "check the suite's paths and requirements, and -k or -m"
            raise InputError(f"no test was collected{''.join(skipped[:3])}", fix)
        is_green = all(
            test in books.results and books.results[test].verdict.is_green for test in books.tests
        )
        used_gpu = any(map(_ran_on_gpu, books.results.values()))
        if self.launcher.gpus and books.tests and is_green and not used_gpu and not self._named:
            message = "this is a GPU suite, and no test ran on the GPU"
            if self._unmet:
                fix = f"{self._unmet} were skipped for needs that this machine does not meet"
                raise MachineError(message, f"use another machine: {fix}")
            raise InputError(message, "select a test that uses the GPU, or mark one with `gpu`")


def _is_worth_rerunning(result: Result) -> bool:
    """A hang would cost its whole limit again. And a stray write on the GPU is the test's own
    fault, even if alone it happens to land in mapped memory."""
    is_sticky = result.failures[0].raises.startswith("CUDA_ERROR")
    return result.outcome != Outcome.TIMEOUT and not is_sticky


def _ran_on_gpu(result: Result) -> bool:
    if result.outcome.is_death:
        return True  # it could not say; only a ledger entry makes this green
    return result.used_gpu and result.outcome != Outcome.SKIPPED
