"""The command `harness run`, which runs one suite and prints its report."""

import contextlib
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import click
import msgspec

from harness.base.errors import Exit, HarnessError, InputError
from harness.cli import completion, run_args
from harness.cli.out_flag import clear_out, out_folder
from harness.cli.sanitize_flag import sanitize_option
from harness.config import Project, find_project
from harness.model import Problem, Run
from harness.reports.live import live_progress
from harness.runner import Progress, RunRequest, ask_pytest, pytest_args, raise_if_interrupted
from harness.runs import red_first

_FOLDER = click.Path(file_okay=False, path_type=Path)
_HELP = ["-h", "--help"]
_SETTINGS = {"ignore_unknown_options": True, "help_option_names": _HELP}


class _RunCommand(click.Command):
    """A command that needs no `--` before pytest's flags."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # A shell is completing the command.
            return super().parse_args(ctx, args)
        ours, rest = run_args.split_flags(args, _own_flags())
        try:
            if ours and _own_flags().get(ours[-1]):  # Have click say that its value is missing.
                super().parse_args(ctx, list(ours))
            return super().parse_args(ctx, [*ours, "--", *rest])
        except click.UsageError:
            clear_out(out_folder(ours))
            raise


@click.command(cls=_RunCommand, context_settings=_SETTINGS)
@click.argument("suite", required=False, shell_complete=completion.suites)
@click.argument("args", nargs=-1, metavar="[PYTEST ARGS]")
@click.option("--failed", is_flag=True, help="Run only what earlier runs left red.")
@click.option("--watch", is_flag=True, help="Run again on each save, the red tests first.")
@click.option("--python", metavar="V", help="The Python. Default: the running one, if locked.")
@click.option("--cuda", type=int, metavar="N", help="The CUDA major. Default: from the driver.")
@click.option("--platform", metavar="P", help="Refuse to run any other platform's lock.")
@click.option(
    "-n",
    "--workers",
    metavar="N",
    help="xdist workers, 0 for none, or auto. Default: the suite's, or else pytest's settings.",
)
@click.option("--timeout", type=click.FloatRange(0), metavar="S", help="For one test; 0 for none.")
@click.option("--shard", metavar="I/N", help="Run one part. Default: that of a `parallel: N` job.")
@click.option("--retries", type=click.IntRange(0), default=0, metavar="N", help="Rerun failures.")
@click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="N", help="Vary the inputs."
)
@sanitize_option("Look for GPU memory bugs. Default: as the suite says.")
@click.option("--use-installed", is_flag=True, help="Run in the current interpreter's packages.")
@click.option("--wheels", type=_FOLDER, metavar="DIR", help="Install from this folder alone.")
@click.option(
    "--project-wheel",
    "project_wheels",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Test this wheel, and not the project's sources.",
)
@click.option("--out", type=_FOLDER, metavar="DIR", help="Default: .harness/runs/ID.")
def command(
    suite: str | None,
    args: tuple[str, ...],
    failed: bool,
    watch: bool,
    out: Path | None,
    **options: Any,
) -> int:
    """Run a suite from its lock, and judge the results by the ledger.

    SUITE may be left out where it is obvious. Paths, test ids and all other flags go to pytest, and
    so does everything after `--`.

    \b
    Examples:
      harness run -k fft -x
      harness run gpu --python 3.12 tests/test_fft.py
      harness run --failed
    """
    clear_out(out)
    words = args if suite is None else (suite, *args)
    with _hint_on_misspelt_flags(words):
        request = _request(find_project(), words, failed, **options)
        if failed or watch:
            _check_can_loop(request, "--watch" if watch else "--failed")
        if pytest_args.is_question(request.pytest_args):
            return ask_pytest(request, _PlainProgress())
        if watch:
            _watch(request, out)
        how = red_first.run_failed if failed else red_first.run_and_remember
        return _run_and_print(how, request, out).exit_code


def _request(
    project: Project,
    words: Sequence[str],
    failed: bool,
    workers: str | None,
    shard: str | None,
    **options: Any,
) -> RunRequest:
    """Return the request that the command line makes."""
    if not math.isfinite(options["timeout"] or 0):
        raise InputError(f"--timeout can't be {options['timeout']}", "give seconds, or 0 for none")
    suite, args, tests = run_args.take_suite(words, project.config.suites)
    if suite is None:
        from harness.cli.suite_choice import obvious_suite

        suite = obvious_suite(project, tests, failed, _PlainProgress().say)
    project.suite(suite)
    return RunRequest(
        project=project,
        suite=suite,
        workers=None if workers is None else pytest_args.parse_workers(workers),
        shard=_parse_shard(shard),
        pytest_args=pytest_args.from_root(args, project.root),
        **options,
    )


def _check_can_loop(request: RunRequest, flag: str) -> None:
    """Refuse what `--failed` and `--watch` can't honour."""
    if request.shard:
        fix = "leave one out: shards must agree on the tests, and each would know other red ones"
        raise InputError(f"{flag} can't run in a shard", fix)
    if pytest_args.is_question(request.pytest_args):
        raise InputError(f"{flag} is for running tests, and pytest would run none", "leave it out")


def _run_and_print(
    how: Callable[[RunRequest, Progress], Run], request: RunRequest, out: Path | None
) -> Run:
    """Run a request in one of the ways of `red_first`, and store and print the result."""
    asked = replace(request, red_before=lambda: red_first.red_ids(request))
    attached = pytest_args.wants_terminal(request.pytest_args)
    with contextlib.nullcontext(_PlainProgress()) if attached else live_progress() as progress:
        run = how(asked, progress)
    problems = tuple(_with_hint(problem, request.pytest_args) for problem in run.problems)
    return _save_and_print(request.project, msgspec.structs.replace(run, problems=problems), out)


def _watch(request: RunRequest, out: Path | None) -> NoReturn:
    """Run a request now and after each save, with `harness.yaml` read anew each time."""
    from harness.cli.watch import watch

    def run_once(project: Project) -> None:
        with _hint_on_misspelt_flags(request.pytest_args):
            fresh = replace(request, project=project)
            raise_if_interrupted(_run_and_print(red_first.run_red_then_all, fresh, out))

    watch(request.project, request.suite, out, run_once)


def save_and_print(project: Project, run: Run, out: Path | None) -> int:
    """Store a run, print its report and return its exit code."""
    return _save_and_print(project, run, out).exit_code


def _save_and_print(project: Project, run: Run, out: Path | None) -> Run:
    """Store a run, print its report, and return it as it was printed.

    A failure to store it becomes a problem of the run, so that the results are still shown.
    """
    # These are slow to import, and the live progress has loaded them while the tests ran.
    from harness.reports import save, terminal

    folder = None
    try:
        folder = save.save_run(project, run, out)
    except HarnessError as error:
        run = msgspec.structs.replace(run, problems=(*run.problems, Problem.of(error)))
    terminal.print_run(run, folder)
    return run


class _PlainProgress(Progress):
    """Prints only the slow steps, as plain lines, for when pytest has the terminal."""

    def say(self, text: str) -> None:
        click.echo(text, err=True)


def _parse_shard(given: str | None) -> tuple[int, int] | None:
    """Return the shard from `--shard` or from GitLab's job, or None if there is only one."""
    text = _gitlab_shard() if given is None else given
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        source = "CI_NODE_INDEX/CI_NODE_TOTAL" if given is None else "--shard"
        raise InputError(f"{source} can't be {text!r}", "write I/N, with I from 1 to N, like 2/4")
    return (int(match[1]), int(match[2])) if int(match[2]) > 1 else None


def _gitlab_shard() -> str:
    """Return `I/N` in a job of GitLab's `parallel: N`, and `1/1` anywhere else.

    A job of `parallel: matrix` has the same variables, but is meant to run the whole suite. Only
    the names differ: `NAME I/N` for the first kind, and `NAME: [VALUES]` for the second.
    """
    shard = f"{os.environ.get('CI_NODE_INDEX')}/{os.environ.get('CI_NODE_TOTAL')}"
    return shard if os.environ.get("CI_JOB_NAME", "").endswith(f" {shard}") else "1/1"


def _own_flags() -> dict[str, bool]:
    """Return the flags of `harness run`, each with whether it has a value."""
    options = [param for param in command.params if isinstance(param, click.Option)]
    flags = {flag: not option.is_flag for option in options for flag in option.opts}
    return flags | dict.fromkeys(_HELP, False)


@contextlib.contextmanager
def _hint_on_misspelt_flags(words: Sequence[str]) -> Iterator[None]:
    """Add a guess to an error before pytest starts, which a misspelt flag may have caused."""
    try:
        yield
    except HarnessError as error:
        for flag, meant in run_args.likely_meant(words, _own_flags()).items():
            hint = f"{flag} is taken for a flag of pytest; did you mean '{meant}'?"
            error.fix = f"{error.fix}\n  {hint}" if error.fix else hint
        raise


def _with_hint(problem: Problem, args: Sequence[str]) -> Problem:
    """Return a problem with a guess as its fix, if pytest has refused a misspelt flag of ours."""
    refused = f"{problem.message}\n{problem.details}".partition("unrecognized arguments:")[2]
    if problem.exit_code == Exit.INPUT and refused:
        for flag, meant in run_args.likely_meant(args, _own_flags()).items():
            if flag in refused:
                return msgspec.structs.replace(problem, fix=f"did you mean '{meant}'?")
    return problem
