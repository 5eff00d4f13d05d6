"""The command `harness why`."""

import math
from pathlib import Path
from typing import Any

import click

from harness.base.changes import read_checkout
from harness.base.errors import InputError
from harness.cli.address import localize
from harness.cli.bisect import say
from harness.cli.suite_choice import obvious_suite
from harness.config import find_project
from harness.model import Run
from harness.reports import save, summary
from harness.reports.live import live_progress
from harness.runner import RunRequest
from harness.runs import red_first
from harness.runs.merge import single
from harness.why import render
from harness.why.explain import explain
from harness.why.red_runs import WhyRequest

_MAX_BUDGET = 10**8


@click.command()
@click.argument("ref", metavar="[RUN]", required=False)
@click.option("--good", metavar="X", help="Where the tests passed. Default: it is looked for.")
@click.option("--budget", type=float, metavar="SECONDS", help="Stop then, and say what is known.")
@click.option("--pick", metavar="NAME", help="Which of several runs. Default: each red one.")
@click.option("--suite", metavar="S", help="Take only a run of this suite.")
@click.option("--python", metavar="V", help="Take only a run on this Python.")
@click.option("--cuda", type=int, metavar="N", help="Take only a run on this CUDA major.")
@click.option("--use-installed", is_flag=True, help="Build nothing. Default: as in the red run.")
@click.option("--trust-urls", is_flag=True, help="Install pins from URLs that are new here.")
@click.option("--fresh", is_flag=True, help="Forget the trials of a search that was stopped.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="For why.json and why.md. Default: .harness/why.",
)
def command(out: Path | None, budget: float | None, **fields: Any) -> int:
    """Explain a red run: the machine, chance, another test, a dependency or a commit.

    RUN is an id, the address of a pipeline, workflow run or job, or a CI artifact: a zip, a folder
    or a report.json. The default is the last red run. If no run has the present code, the suite is
    run first. It exits with 0 if each cause is found and confirmed.

    \b
    Example:
      harness why --budget 300
    """
    project = find_project()
    folder = out or project.state_dir() / "why"
    render.clear(folder)
    if budget is not None and not (math.isfinite(budget) and 0 < budget < _MAX_BUDGET):
        raise InputError(f"--budget can't be {budget:g}", "give a number of seconds above 0")
    read_checkout(project.root)  # If git refuses the checkout, no revision is to blame.
    if fields["suite"]:
        project.suite(fields["suite"])
    if fields["ref"]:
        fields["ref"] = localize(fields["ref"])
    folder.mkdir(parents=True, exist_ok=True)
    request = WhyRequest(
        project=project,
        folder=folder,
        budget=budget,
        obvious_suite=lambda: obvious_suite(project, (), False, say),
        run_now=_run_now,
        **fields,
    )
    found, stop = explain(request, say)
    try:
        render.save(found, folder)
    finally:
        render.show(found, folder)
    if stop:
        raise stop
    return found.exit_code


def _run_now(request: RunRequest) -> Run:
    """Run a suite and store the run, as `harness run` does, but print only its conclusion."""
    with live_progress() as progress:
        run = red_first.run_and_remember(request, progress)
    save.save_run(request.project, run)
    say(summary.conclusion(single(run)))
    return run
