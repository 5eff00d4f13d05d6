"""The command `harness report`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from harness.base.errors import HarnessError, InputError
from harness.base.files import shown, write_atomic
from harness.cli.address import localize
from harness.config import find_project
from harness.ledger import load_ledger
from harness.model import LockId, Run
from harness.reports import markdown, save, terminal
from harness.runs import store
from harness.runs.merge import merge_runs
from harness.runs.rejudge import rejudge

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("refs", metavar="[RUN]...", nargs=-1)
@click.option("--out", metavar="DIR", type=_PATH, help="Write merged JSON, JUnit, HTML, Markdown.")
@click.option("--markdown", "markdown_to", metavar="FILE", help="Write Markdown; - for stdout.")
@click.option(
    "--expect",
    metavar="JOB",
    multiple=True,
    help="Fail without a run of it: cpu, cpu-3.12 or gpu-3.12-cuda13. Repeat, or use commas.",
)
@click.option("--expect-all", is_flag=True, help="Expect each suite on each Python and platform.")
@click.option(
    "--rejudge", "judge_again", is_flag=True, help="Judge the outcomes by today's ledger."
)
@click.option("--ledger", metavar="FILE", type=_PATH, help="Judge them by this ledger.")
def command(
    refs: tuple[str, ...],
    out: Path | None,
    markdown_to: str | None,
    expect: tuple[str, ...],
    expect_all: bool,
    judge_again: bool,
    ledger: Path | None,
) -> int:
    """Merge runs and shards, and exit as the merged run would.

    A RUN is an id, a report.json, a folder or zip with any number of runs in it, or the address of
    a pipeline, workflow run or job. The default is the last run. A shard that is missing, repeated
    or of another commit fails the report.

    \b
    Example:
      harness report artifacts/ --expect cpu-3.12,gpu-3.12 --out merged/
    """
    # The earlier reports go first, so that no way of failing can leave a green one behind.
    if markdown_to and markdown_to != "-":
        save.clear_markdown(Path(markdown_to))
    refs = refs or ("last",)
    refs = _clear_out(out, refs) if out else tuple(map(localize, refs))
    if markdown_to and Path(markdown_to).suffix in (".json", ".xml", ".html", ".zip"):
        raise InputError(f"--markdown would overwrite {markdown_to}", "name a file like summary.md")
    expected = [LockId.parse(job) for jobs in expect for job in jobs.split(",")]
    if expect_all:
        expected += [replace(lock_id, cuda=None) for lock_id in find_project().lock_ids()]
    runs = store.load_runs(None, refs)
    if judge_again or ledger:
        runs = _rejudge_all(runs, ledger)
    merged = merge_runs(runs, expected)
    if out:
        save.save_merged(merged, out)
    if markdown_to == "-":
        click.echo(markdown.render(merged).encode(), nl=False)
        return merged.exit_code
    if markdown_to:
        write_atomic(Path(markdown_to), markdown.render(merged))
    terminal.print_merged(merged, out, refs=refs)
    return merged.exit_code


def _clear_out(out: Path, refs: Sequence[str]) -> tuple[str, ...]:
    """Clear `--out`, even if a RUN can't be found, and return the files that the RUNs name."""
    inputs, errors = [], []
    for ref in refs:
        try:
            inputs += store.locate(None, localize(ref))
        except HarnessError as error:
            errors.append(error)
            # The search of a folder may have failed before it came to an input in `--out`.
            report = out / store.REPORT
            if ref and out.resolve().is_relative_to(Path(ref).resolve()) and report.exists():
                inputs.append(report)
    try:
        files = save.clear_for_merge(out, inputs)
    except InputError:
        if not errors:
            raise
    if errors:
        raise errors[0]
    return tuple(map(str, files))


def _rejudge_all(runs: list[Run], path: Path | None) -> list[Run]:
    """Judge runs by the ledger at `path`, or by the project's own if there is no path."""
    if path and not path.exists():
        raise InputError(f"there is no ledger {shown(path)}", "check the path after --ledger")
    project = None
    if not path:
        project = find_project()
        path = project.ledger_path
    ledger = load_ledger(path)
    return [rejudge(run, ledger, project) for run in runs]
