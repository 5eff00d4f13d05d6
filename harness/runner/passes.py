"""Runs the tests once, or once for each tool of `--sanitize all`, and gathers what was seen."""

import contextlib
import dataclasses

from msgspec import Struct
from msgspec.structs import replace

from harness.base.bug_report import internal_error
from harness.base.errors import HarnessError, InputError
from harness.base.files import file_error
from harness.ledger import Judge
from harness.locks import suite_requirements
from harness.model import Problem, Result, Sanitizer, Verdict
from harness.runner.executor import Executor
from harness.runner.gpu import health
from harness.runner.gpu.health import GpuMonitor
from harness.runner.gpu.kernel_cache import KernelCache
from harness.runner.gpu.libraries import gpu_libraries
from harness.runner.launch.signals import SignalCatcher
from harness.runner.plan import RunPlan
from harness.runner.progress import Progress
from harness.runner.request import RunRequest
from harness.runner.results import ResultTracker
from harness.runner.sanitize.merging import Merged
from harness.runner.sanitize.tools import Toolbox
from harness.runner.scheduling import durations
from harness.runner.scheduling.workers import WorkerChooser
from harness.runner.session_output import SessionOutput
from harness.runner.supervisor import Supervisor


class RunResults(Struct, frozen=True, kw_only=True):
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
    #: The user has chosen some of the suite's tests.
    is_selection: bool
    notes: tuple[str, ...]
    output: SessionOutput

    @classmethod
    def none(cls, problem: Problem) -> "RunResults":
        """Return the results of a run that a problem stopped before pytest was started."""
        return cls(
            tests=(),
            problems=(problem,),
            warnings=(),
            is_complete=False,
            elsewhere=(),
            workers=0,
            is_selection=False,
            notes=(),
            output=SessionOutput(),
        )


def supervise(plan: RunPlan, judge: Judge, progress: Progress) -> RunResults:
    """Run the tests, once for each tool of the sanitizer, and give each test one result."""
    environment = plan.environment
    toolbox = Toolbox(plan.command, plan.sites, environment.gpus, environment.cuda)
    mode = Sanitizer.NONE if plan.request.collect_only else environment.sanitize
    progress.started(environment)
    if mode is not Sanitizer.ALL:
        return _run_pass(plan, judge, progress, toolbox, mode)
    merged, done = Merged(), []
    for tool in mode.tools:
        progress.begin_pass(tool)
        done.append(last := _run_pass(plan, judge, progress, toolbox, tool, merged))
        merged.add(tool, last.tests)
        if not last.is_complete or any(one.verdict is Verdict.MISSING for one in last.tests):
            break
        if last is done[0]:
            plan = _same_tests_again(plan, last)
    return replace(
        done[0],
        tests=tuple(map(judge, merged.results())),
        problems=last.problems,
        warnings=tuple(warning for one in done for warning in one.warnings),
        is_complete=last.is_complete,
    )


def _same_tests_again(plan: RunPlan, first: RunResults) -> RunPlan:
    """Return the plan for the later passes, which keep the seeds and the ids of the first."""
    request = plan.request
    if not (request.known_ids or request.shard):
        request = dataclasses.replace(request, known_ids=tuple(one.id for one in first.tests))
    command = replace(plan.command, args=[*plan.command.args, *first.output.seed_args])
    return replace(plan, request=request, command=command)


def _run_pass(
    plan: RunPlan,
    judge: Judge,
    progress: Progress,
    toolbox: Toolbox,
    tool: Sanitizer,
    earlier: Merged | None = None,
) -> RunResults:
    """Launch pytest under one tool or none, as often as it takes to give each test a result.

    Each result is judged as it arrives, since `--maxfail` and the retries go by verdicts.
    Under `--sanitize all`, `earlier` has the results of the passes so far.
    """
    request, command, gpus = plan.request, plan.command, plan.environment.gpus
    tracker = ResultTracker(judge, progress, plan.redact, earlier.soften if earlier else None)
    kernels = KernelCache(command.variables, plan.environment)
    chooser = WorkerChooser(request, plan.environment, kernels)
    workers = chooser.first_workers()
    committed = durations.read_committed(request.project) if request.shard else {}
    with (
        SignalCatcher() as signals,
        contextlib.closing(_gpu_monitor(plan)) as gpu_monitor,
    ):
        executor = Executor(
            command=command,
            paths=request.suite_config.paths,
            gpus=gpus,
            tracker=tracker,
            gpu_monitor=gpu_monitor,
            chooser=chooser,
            signals=signals,
            progress=progress,
            will_retry=request.retries > 0,
            is_timed=request.is_timed,
        )
        supervisor = Supervisor(
            executor=executor,
            request=request,
            toolbox=toolbox,
            tool=tool,
            repeats=earlier.tests_for(tool) if earlier else None,
            is_selection=plan.is_selection,
            shard_durations=committed.get(request.suite, {}),
        )
        _run_to_the_end(supervisor, tracker, workers)

    tests = tracker.final_results(_why_not_run(tracker, request))
    is_complete = supervisor.has_collected and not tracker.problems
    hint = None
    is_typical_speed = not (
        request.collect_only or request.is_timed or tool.needs_compute_sanitizer
    )
    if request.save_durations and is_complete and is_typical_speed:
        is_typical = not (tracker.reached_maxfail or supervisor.left_tests_out)
        hint = chooser.learn(tests, executor.most_workers, is_typical)
    return RunResults(
        tests=tests,
        problems=tuple(tracker.problems),
        warnings=tuple(tracker.warnings),
        is_complete=is_complete,
        elsewhere=supervisor.elsewhere,
        workers=executor.most_workers,
        is_selection=supervisor.is_selection,
        notes=(hint,) if hint else (),
        output=executor.output,
    )


def _gpu_monitor(plan: RunPlan) -> GpuMonitor:
    """Start to check the GPUs. In a timed run, no check may run beside the benchmarks.

    A comparison first runs all benchmarks, and then chosen ones many times. Those later runs leave
    out the first check, which would take as long as they do.
    """
    request, gpus = plan.request, plan.environment.gpus
    libraries = gpu_libraries(suite_requirements(request.project, plan.lock_id)) if gpus else []
    is_trusted = request.is_timed and bool(request.only)
    return GpuMonitor(plan.command, gpus, libraries, request.is_timed, is_trusted)


def _run_to_the_end(supervisor: Supervisor, tracker: ResultTracker, workers: int | None) -> None:
    """Run the tests, and record as a problem of the run whatever stops them."""
    try:
        supervisor.run(workers)
        tracker.show_new_results()
    except health.MachineFailed as error:
        tracker.discard(
            list(tracker.results) if error.invalid_results is None else error.invalid_results
        )
        tracker.add_problem(
            Problem(error.message, error.exit_code, error.fix, library=error.library)
        )
    except HarnessError as error:
        tracker.add_problem(Problem.of(error))
    except OSError as error:
        tracker.add_problem(Problem.of(file_error(error)))
    except Exception as error:
        tracker.add_problem(Problem.of(internal_error(error)))
    if not (tracker.problems or supervisor.has_collected or tracker.regressions):
        # Every collector that failed is in the ledger, and pytest got no further.
        tracker.add_problem(Problem.of(InputError("no test was collected")))


def _why_not_run(tracker: ResultTracker, request: RunRequest) -> str:
    if tracker.problems:
        return tracker.problems[-1].message
    if tracker.reached_maxfail:
        return f"stopped by --maxfail={tracker.maxfail}"
    return "only collected" if request.collect_only else "pytest did not run it"
