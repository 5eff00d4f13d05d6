"""The command `harness diff`."""

import click

from harness.reports.terminal.diff import print_diff
from harness.runs import store
from harness.runs.diff import bisect_command, compare


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--all", "everything", is_flag=True, help="List every test that changed.")
def command(first: str, second: str, everything: bool) -> None:
    """Show the verdicts that changed from run A to run B, and what else differs.

    A run is an id, `last`, `last~N`, a report.json, or a folder with a run or its shards. When
    pins differ, the last line is the `harness bisect` command that finds the culprit.

    \b
    Example:
      harness diff last~1 last
    """
    project = store.project_if_any()
    diff = compare(store.load_run(project, first), store.load_run(project, second))
    bisect = bisect_command(diff, project) if diff.can_bisect else []
    print_diff(diff, bisect, everything)
