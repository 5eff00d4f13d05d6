"""The command `harness history`."""

import click

from harness.base.errors import InputError
from harness.base.text import label
from harness.config import find_project
from harness.reports.screen import warn
from harness.reports.terminal.history import print_history
from harness.runs import store
from harness.runs.history import id_matcher, read_history


@click.command()
@click.argument("test", required=False)
@click.option("--suite", metavar="SUITE", help="Only the runs of this suite.")
@click.option("--limit", type=click.IntRange(1), default=20, help="Rows in each list. Default: 20.")
def command(test: str | None, suite: str | None, limit: int) -> None:
    """List the stored runs: since when tests fail, which flip, and which got slower.

    TEST is a test's id or any part of it, in which * stands for anything. The newest 100 runs
    are kept, or HARNESS_KEEP_RUNS of them, up to 1 GiB.

    \b
    Example:
      harness history test_fft
    """
    project = find_project()
    if suite:
        project.suite(suite)
    stored = store.stored_runs(project, warn)
    runs = (run for run in stored if suite in (None, run.environment.suite))
    history = read_history(runs, id_matcher(test) if test else None)
    if not history.runs:
        click.echo("No run is stored yet. `harness run SUITE` makes one.")
    elif test and not history.results:
        raise InputError(f"no stored run has a test like '{label(test)}'", "give a part of its id")
    else:
        print_history(history, limit)
