"""The steps of one run, from a request to judged results."""

import os
import subprocess
from collections.abc import Mapping

from harness.base.errors import Exit, InputError, Terminated
from harness.base.redact import Redactor
from harness.config import CONFIG_NAME
from harness.envs import ReadyEnv
from harness.ledger import Judge, load_ledger
from harness.model import Problem, Run, Shard, Verdict, test_ids
from harness.runner import pytest_args
from harness.runner.env_choice import choose_env, machine_for
from harness.runner.passes import RunResults, supervise
from harness.runner.plan import RunPlan, plan_run, pytest_command
from harness.runner.progress import SILENT, Progress
from harness.runner.request import RunRequest

#: Our exit code for each of pytest's: 4 is a usage error, and 5 means that nothing was collected.
_PYTEST_EXITS = {0: Exit.OK, 4: Exit.INPUT, 5: Exit.INPUT}


def run_suite(request: RunRequest, progress: Progress = SILENT) -> Run:
    """Run a suite, and judge its results by the ledger. This is the only way to run tests.

    A fault before pytest starts is raised. A later one becomes one of the run's `problems`, so
    that the results so far are kept.
    """
    ledger = load_ledger(request.project.ledger_path)
    check_paths(request)
    machine = machine_for(request)
    with choose_env(request, machine).open(progress.say) as env:
        plan = plan_run(request, env, machine)
        judge = Judge(ledger, plan.environment)
        problem = _set_up(request, env, plan.command.variables, progress)
        results = RunResults.none(problem) if problem else supervise(plan, judge, progress)
    return make_run(plan, results, judge)


def _set_up(
    request: RunRequest, env: ReadyEnv, variables: Mapping[str, str], progress: Progress
) -> Problem | None:
    if not request.suite_config.setup:
        return None
    from harness.runner.setup import run_setup  # Most suites have no use for it.

    return run_setup(request, env, variables, Redactor({**os.environ, **variables}), progress.say)


def check_paths(request: RunRequest) -> None:
    """Refuse a suite that names a folder or file which does not exist."""
    suite = request.suite_config
    if not request.check_paths or "--pyargs" in suite.pytest_args:
        return
    for path in suite.paths:
        if not (request.project.root / test_ids.path_of(path)).exists():
            raise InputError(
                f"{CONFIG_NAME}: the suite '{request.suite}' has the path '{path}', "
                "which does not exist",
                f"paths start at the folder of {CONFIG_NAME}, and take no wildcards",
            )


def make_run(plan: RunPlan, results: RunResults, judge: Judge) -> Run:
    """Put the plan and the results together as the `Run` that is stored, with secrets masked."""
    request, redact = plan.request, plan.redact
    is_filtered, output = plan.is_filtered or results.is_selection, results.output
    is_whole = results.is_complete and not is_filtered and not request.shard
    from_ledger = judge.warnings(results.tests, is_whole, request.project)
    warnings = [*plan.warnings, *results.warnings, *from_ledger]
    if lost := request.project.missing_ledger_message():
        warnings.append(lost)
    elsewhere = tuple(map(redact.test_id, results.elsewhere))
    has_failed = any(result.verdict is Verdict.REGRESSION for result in results.tests)
    return Run(
        id=f"{plan.started:%Y%m%d-%H%M%S}-{request.suite}-{os.urandom(2).hex()}",
        started=plan.started.isoformat(timespec="milliseconds"),
        duration=round(plan.command.clock(), 3),
        environment=plan.environment,
        pytest_args=redact.arguments(request.pytest_args),
        filtered=is_filtered,
        maybe_whole=is_filtered and not results.is_selection,
        shard=Shard(*request.shard, elsewhere) if request.shard else None,
        workers=results.workers,
        timeout=plan.command.timeout,
        problems=results.problems,
        warnings=tuple(dict.fromkeys(map(redact, warnings))),
        ledger_warnings=tuple(map(redact, from_ledger)),
        notes=(*results.notes, *(plan.hints if has_failed else ())),
        test_warnings=output.warning_groups(redact),
        plugin_header=tuple(map(redact, output.header)),
        seed_args=tuple(map(redact, output.seed_args)),
        show_skips=bool(output.started and output.started.show_skips),
        plugin_summary=redact(output.summary),
        tests=results.tests,
    )


def raise_if_interrupted(run: Run) -> None:
    """Pass on the Ctrl-C or SIGTERM that ended a run, for a caller that has more runs to make."""
    if run.exit_code in (Exit.SIGINT, Exit.SIGTERM):
        raise Terminated if run.exit_code == Exit.SIGTERM else KeyboardInterrupt


def ask_pytest(request: RunRequest, progress: Progress = SILENT) -> Exit:
    """Let pytest answer a question such as `--collect-only` or `--fixtures` on the terminal.

    It gets the environment and the command of a run. No test runs, so there is no `Run`.
    """
    with choose_env(request).open(progress.say) as env:
        command = pytest_command(request, env)
        if problem := _set_up(request, env, command.variables, progress):
            raise InputError(f"{problem.message}\n{problem.details}".strip(), problem.fix)
        args = list(command.args)
        if pytest_args.names_paths(request.pytest_args, request.project.root):
            for path in request.suite_config.paths:
                args.remove(path)
        code = subprocess.call(
            [command.python, "-m", "pytest", *args], cwd=command.cwd, env=command.variables
        )
    return _PYTEST_EXITS.get(code, Exit.CODE)
