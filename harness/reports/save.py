"""Writing the files of a run, or of merged runs.

`report.json` is always written first, since all the other files can be rendered from it. Each
renderer is imported only when it is used, to keep start-up short.
"""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path

from harness.base.errors import HarnessError, MachineError
from harness.base.files import file_error, write_atomic
from harness.config import Project
from harness.model import Problem, Run
from harness.reports.screen import warn
from harness.runs import report_json, store
from harness.runs.merge import Merged, single
from harness.runs.store import JUNIT, PAGE, REPORT

Renderer = Callable[[Merged], str | bytes]


def _junit(merged: Merged) -> bytes:
    from harness.reports import junit

    return junit.render(merged.runs)


def _html(merged: Merged) -> bytes:
    from harness.reports import html

    return html.render(merged)


def _markdown(merged: Merged) -> str:
    from harness.reports import markdown

    return markdown.render(merged)


#: Every run gets these files beside its `report.json`.
RUN_FORMATS: dict[str, Renderer] = {JUNIT: _junit, PAGE: _html}
#: A merge gets these files beside its `report.json`.
MERGED_FORMATS: dict[str, Renderer] = {**RUN_FORMATS, "report.md": _markdown}


def save_run(project: Project, run: Run, out: Path | None = None) -> Path:
    """Write a run's files to `out` or else to the store, trim the store, and return the folder.

    With `out`, the store still gets the `report.json`, for the history. On a full disk, as much of
    the report as fits is written before the `MachineError` is raised.
    """
    folder = out or store.run_folder(project, run)
    clear(folder)
    report, merged = report_json.encode(run), single(run)
    try:
        write_atomic(folder / REPORT, report)
        for name, render in RUN_FORMATS.items():
            write_atomic(folder / name, render(merged))
    except MachineError as error:
        _save_what_fits(folder, run, Problem.of(error))
        raise
    try:
        if out:
            write_atomic(store.run_folder(project, run) / REPORT, report)
        store.trim(project, spare=run.id)
    except (HarnessError, OSError) as error:
        # The checkout may be read-only, and the run itself is safe in `out`.
        warn(f"the history of runs was not updated: {error}")
    return folder


def save_merged(merged: Merged, folder: Path) -> None:
    """Write the files of a merged result. The store is left as it is."""
    clear(folder, MERGED_FORMATS)
    write_atomic(folder / REPORT, report_json.encode_merged(merged.runs, merged.exit_code))
    for name, render in MERGED_FORMATS.items():
        write_atomic(folder / name, render(merged))


def clear(folder: Path, formats: Iterable[str] = RUN_FORMATS) -> None:
    """Delete the files of a previous run, so that its green result can't outlive a failed one."""
    for name in (REPORT, *formats):
        try:
            (folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise file_error(error, folder / name) from None


def _save_what_fits(folder: Path, run: Run, cause: Problem) -> None:
    """Write the largest version of `report.json` that fits, unless the whole one was written."""
    if (folder / REPORT).exists():
        return
    for smaller in report_json.smaller_reports(run, cause):
        with contextlib.suppress(MachineError):
            write_atomic(folder / REPORT, report_json.encode(smaller))
            return
