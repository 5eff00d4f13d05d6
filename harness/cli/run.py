"""The command `harness run`, which runs one suite and prints its report."""

import contextlib
import math
import os
import re
from pathlib import Path
from typing import Any

import click
import msgspec

from harness.base.errors import HarnessError, InputError
from harness.cli import completion
from harness.config import Project, find_project
from harness.model import Problem, Run
from harness.reports.live import live_progress
from harness.runner import Progress, RunRequest, ask_pytest, pytest_args, run_suite

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("suite", shell_complete=completion.suites)
@click.argument("args", nargs=-1, metavar="[-- PYTEST ARGS]")
@click.option("--python", metavar="V", help="The Python. Default: the running one, if locked.")
@click.option("--cuda", type=int, metavar="N", help="The CUDA major. Default: from the driver.")
@click.option("-n", "--workers", metavar="N", help="xdist workers; 0 for none. Default: auto.")
@click.option("--timeout", type=click.FloatRange(0), metavar="S", help="For one test; 0 for none.")
@click.option("--shard", metavar="I/N", help="Default: from GitLab's `parallel:` variables.")
@click.option("--retries", type=click.IntRange(0), default=0, metavar="N", help="Rerun failures.")
@click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="N", help="Vary the inputs."
)
@click.option("--use-installed", is_flag=True, help="Run in the current interpreter's packages.")
@click.option("--wheels", type=_FOLDER, metavar="DIR", help="Install from this folder alone.")
@click.option("--out", type=_FOLDER, metavar="DIR", help="Default: .harness/runs/ID.")
def command(
    suite: str,
    args: tuple[str, ...],
    workers: str | None,
    shard: str | None,
    out: Path | None,
    **options: Any,
) -> int:
    """Run a suite from its lock, and judge the results by the ledger.

    \b
    Example:
      harness run gpu --python 3.12 -- -k fft
    """
    if out:
        from harness.reports import save

        save.clear(out)
    if not math.isfinite(options["timeout"] or 0):
        raise InputError(f"--timeout can't be {options['timeout']}", "give seconds, or 0 for none")
    project = find_project()
    request = RunRequest(
        project=project,
        suite=suite,
        workers=None if workers is None else pytest_args.parse_workers(workers),
        shard=_parse_shard(shard),
        pytest_args=pytest_args.from_root(args, project.root),
        **options,
    )
    if pytest_args.is_question(args):
        return ask_pytest(request, _PlainProgress())
    attached = pytest_args.wants_terminal(args)
    with contextlib.nullcontext(_PlainProgress()) if attached else live_progress() as progress:
        run = run_suite(request, progress)
    return save_and_print(project, run, out)


def save_and_print(project: Project, run: Run, out: Path | None) -> int:
    """Store a run, print its report and return its exit code.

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
    return run.exit_code


class _PlainProgress(Progress):
    """Prints only the slow steps, as plain lines, for when pytest has the terminal."""

    def say(self, text: str) -> None:
        click.echo(text, err=True)


def _parse_shard(given: str | None) -> tuple[int, int] | None:
    """Return the shard from `--shard` or GitLab's variables, or None if there is only one."""
    index, total = os.environ.get("CI_NODE_INDEX"), os.environ.get("CI_NODE_TOTAL")
    text = given or (f"{index}/{total}" if index and total else "1/1")
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        source = "--shard" if given else "CI_NODE_INDEX/CI_NODE_TOTAL"
        raise InputError(f"{source} can't be {text!r}", "write I/N, with I from 1 to N, like 2/4")
    return (int(match[1]), int(match[2])) if int(match[2]) > 1 else None
