"""The command `harness bench`."""

from pathlib import Path
from typing import Any

import click

from harness.base.changes import read_checkout
from harness.base.errors import InputError
from harness.bench import render
from harness.bench.compare import bench
from harness.bisect import advice
from harness.bisect.ends import read_ends
from harness.bisect.request import BisectRequest
from harness.cli.bench_flags import bench_options, bench_settings, named_by_code
from harness.cli.bisect import run_requests, say
from harness.cli.pytest_args_command import WithPytestArgs
from harness.cli.suite_choice import obvious_suite
from harness.config import find_project
from harness.runner import choose_env


@click.command("bench", cls=WithPytestArgs)
@click.argument("suite", required=False)
@click.option("--against", metavar="X", help="The old side: a revision, a date, a run or pins.")
@click.option("--candidate", metavar="X", help="The new side. Default: the working tree.")
@bench_options
@click.option("-k", "expression", metavar="EXPR", help="Compare those that match, as in pytest.")
@click.option("--python", metavar="V", help="The Python. Default: as for `harness run`.")
@click.option("--cuda", type=int, metavar="N", help="The CUDA major. Default: from the driver.")
@click.option("--timeout", type=click.FloatRange(0), metavar="S", help="For one test; 0 for none.")
@click.option("--use-installed", is_flag=True, help="Install only the pins that differ.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="For bench.json, bench.md and bench.html. Default: .harness/bench.",
)
def command(
    suite: str | None,
    against: str | None,
    candidate: str | None,
    threshold: float | None,
    budget: float | None,
    expression: str | None,
    out: Path | None,
    args: tuple[str, ...],
    **run_flags: Any,
) -> int:
    """Say which benchmarks are slower than on other pins or at another commit.

    A benchmark is a test that uses pytest-benchmark's fixture. Today's benchmarks run on both
    sides, in turns, each time in a fresh process. X is what `harness bisect --good` takes. It exits
    with 1 if a benchmark is slower, or fails on the new side alone.

    \b
    Example:
      harness bench gpu --against main --threshold 5
    """
    folder = out or find_project().state_dir() / "bench"
    render.clear(folder)
    project = find_project()
    if against is None:
        raise InputError("there is nothing to compare with", "add --against HEAD, or another X")
    read_checkout(project.root)  # If git refuses the checkout, no revision is to blame.
    suite = suite or obvious_suite(project, (), False, say, benchmarks=True)
    if expression:
        args += (f"-k={expression}",)
    [run] = run_requests(project, suite, args, run_flags)
    settings = bench_settings(run.suite_config, threshold, budget)
    lock_id, flags = choose_env(run).lock_id, ("--against", "--candidate")
    old, new = read_ends(project, lock_id, against, candidate, None, say, run.use_installed, flags)
    new = named_by_code(project, old, new, candidate is not None)
    folder.mkdir(parents=True, exist_ok=True)
    request = BisectRequest(run=run, good=old, bad=new, folder=folder, slower=settings)
    found = bench(request, say)
    try:
        render.save(found, folder)
    finally:
        render.show(found, folder, advice.slower_command(lock_id, request, against, candidate))
    return found.exit_code
