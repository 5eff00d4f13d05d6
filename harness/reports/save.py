"""Writing the files of a run. A new format of report is added here."""

import contextlib
import sys
from pathlib import Path

from harness.base.errors import HarnessError, MachineError
from harness.base.files import file_error, write_atomic
from harness.config import Project
from harness.model import Problem, Run
from harness.runs import report_json
from harness.runs.merge import Merged, single
from harness.runs.store import JUNIT, PAGE, REPORT, trim

MARKDOWN = "report.md"


def save_run(project: Project, run: Run, out: Path | None = None) -> Path:
    """Write a run's three files. With `out`, the project still keeps the run for its history."""
    from harness.reports import html, junit

    folder = out or project.state_dir() / "runs" / run.id
    clear(folder)
    report, merged = report_json.encode(run), single(run)
    try:
        write_atomic(folder / REPORT, report)
        write_atomic(folder / JUNIT, junit.render(merged.runs))
        write_atomic(folder / PAGE, html.render(merged))
    except MachineError as error:
        _save_what_fits(folder, run, Problem.of(error))
        raise
    try:
        if out:
            write_atomic(project.state_dir() / "runs" / run.id / REPORT, report)
        trim(project, spare=run.id)
    except (HarnessError, OSError) as error:
        # A read-only checkout: the run itself is safe in `out`.
        print(f"warning: the history of runs was not updated: {error}", file=sys.stderr)
    return folder


def save_merged(merged: Merged, folder: Path) -> None:
    """The same three files for many runs, and Markdown."""
    from harness.reports import html, junit, markdown

    clear(folder, MARKDOWN)
    write_atomic(folder / REPORT, report_json.encode_merged(merged.runs, merged.exit_code))
    write_atomic(folder / JUNIT, junit.render(merged.runs))
    write_atomic(folder / PAGE, html.render(merged))
    write_atomic(folder / MARKDOWN, markdown.render(merged))


def clear(folder: Path, *others: str) -> None:
    """An earlier run's green files must not outlive a failure to write these."""
    for name in (REPORT, JUNIT, PAGE, *others):
        try:
            (folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise file_error(error, folder / name) from None


def _save_what_fits(folder: Path, run: Run, cause: Problem) -> None:
    if (folder / REPORT).exists():
        return
    for smaller in report_json.smaller_reports(run, cause):
        with contextlib.suppress(MachineError):
            write_atomic(folder / REPORT, report_json.encode(smaller))
            return
