"""The command `harness reproduce`."""

from pathlib import Path
from typing import Any

import click

from harness.base.text import label
from harness.cli.run import save_and_print
from harness.config import find_project
from harness.reports import save
from harness.reports.live import live_progress
from harness.reports.terminal.reproduce import print_reproduction
from harness.runner import RunRequest
from harness.runs import store
from harness.runs.reproduce.plan import pick_run, plan_reproduction
from harness.runs.reproduce.run import reproduce

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("ref", metavar="RUN")
@click.argument("args", nargs=-1, metavar="[-- PYTEST ARGS]")
@click.option("--all", "everything", is_flag=True, help="Run all its tests, not only the red.")
@click.option("--pick", metavar="NAME", help="Which of several runs. Default: the first red one.")
@click.option("--python", metavar="V", help="Another Python than the run's.")
@click.option("-n", "--workers", type=click.IntRange(0, 1024), metavar="N", help="xdist workers.")
@click.option("--use-installed", is_flag=True, help="Build nothing; use the current packages.")
@click.option("--wheels", type=_FOLDER, metavar="DIR", help="Install from this folder alone.")
@click.option("--trust-urls", is_flag=True, help="Install pins from URLs that are new here.")
@click.option("--out", type=_FOLDER, metavar="DIR", help="Default: .harness/runs/ID.")
def command(
    ref: str,
    args: tuple[str, ...],
    everything: bool,
    pick: str | None,
    trust_urls: bool,
    out: Path | None,
    **request_fields: Any,
) -> int:
    """Rebuild a run's exact packages, and rerun its failures with its seed.

    Call it in a checkout of the project. RUN is an id, or a CI artifact: a zip, a folder or a
    report.json. What can't be matched, such as the GPU, the driver or the commit, is named. It
    exits as the new run does.

    \b
    Example:
      harness reproduce ~/Downloads/report.json
    """
    project = find_project()
    with live_progress() as progress:
        recorded = pick_run(store.load_runs(project, [ref], out=out), pick, progress)
        plan = plan_reproduction(recorded, everything, args)
        if out:
            save.clear(out)
        request = RunRequest(
            project=project, suite=label(recorded.environment.suite), **request_fields
        )
        reproduction = reproduce(request, plan, progress, trust_urls)
    code = save_and_print(project, reproduction.run, out)
    print_reproduction(reproduction)
    return code
