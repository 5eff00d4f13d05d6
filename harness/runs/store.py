"""Where a project's runs are kept, and how a RUN on the command line is found.

Each run has a folder `.harness/runs/ID/`, and its `report.json` is all that is ever read back. A
RUN is an id or a part of one, `last`, `last~N`, a report, or a folder or zip with reports in it.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import file_error, shown
from harness.base.text import label, some
from harness.config import CONFIG_NAME, Project, find_project
from harness.model import Run
from harness.runs.merge import merge_runs
from harness.runs.report_json import Report, read_report, read_zip

#: These are the files of a stored run. `reports/save.py` writes them.
REPORT, JUNIT, PAGE = "report.json", "junit.xml", "report.html"

#: The store keeps this many runs, unless HARNESS_KEEP_RUNS says otherwise, and this many bytes.
KEEP_RUNS = 100
KEEP_BYTES = 2**30

_RUN_ID = re.compile(r"(?P<started>\d{8}-\d{6})-[^/]+")
_FIX_NAME_A_RUN = "name a run's id, its folder or its report.json; `harness history` lists the ids"


def run_folder(project: Project, run: Run) -> Path:
    """Return the folder in which the store keeps a run."""
    return project.state_dir() / "runs" / run.id


def trim(project: Project, spare: str = "") -> None:
    """Delete the oldest runs beyond the limits. The newest stays, and so does the id `spare`."""
    setting = os.environ.get("HARNESS_KEEP_RUNS", "")
    keep = int(setting) if setting.isdecimal() else KEEP_RUNS
    size = 0
    for index, folder in enumerate(_stored_folders(project)):
        with contextlib.suppress(FileNotFoundError):  # Another run may be trimming too.
            size += sum(entry.stat().st_size for entry in os.scandir(folder))
        if index and folder.name != spare and (index >= keep or size > KEEP_BYTES):
            shutil.rmtree(folder, ignore_errors=True)


def stored_runs(project: Project, warn: Callable[[str], None]) -> Iterator[Run]:
    """Yield a project's runs, newest first. Skip one that can't be read, and tell `warn` why."""
    for folder in _stored_folders(project):
        try:
            yield from read_report(folder / REPORT).runs
        except InputError as error:
            warn(label(error.message))


def _stored_folders(project: Project) -> list[Path]:
    """Return the folders of a project's runs, newest first.

    An id gives the start only to the second, so the time of the report breaks a tie.
    """
    dated = []
    for folder in (project.root / ".harness" / "runs").glob("*"):
        if run_id := _RUN_ID.fullmatch(folder.name):
            with contextlib.suppress(OSError):
                dated.append((run_id["started"], (folder / REPORT).stat().st_mtime_ns, folder))
    return [folder for _, _, folder in sorted(dated, reverse=True)]


def project_if_any() -> Project | None:
    """Return the project around the working directory, or None: an artifact needs no project."""
    here = Path.cwd()
    found = any((folder / CONFIG_NAME).exists() for folder in (here, *here.parents))
    return find_project() if found else None


def load_run(project: Project | None, ref: str) -> Run:
    """Return the one run that a RUN names. If it names the shards of a run, they are joined."""
    runs = load_runs(project, [ref])
    if len(runs) == 1:
        return runs[0]
    columns = merge_runs(runs).columns
    if len(columns) > 1:
        names = some([label(run.id) for run in runs])
        raise InputError(f"{ref} holds {len(runs)} runs: {names}", "name the folder of one")
    return columns[0].run


def load_runs(project: Project | None, refs: Iterable[str], out: Path | None = None) -> list[Run]:
    """Return all the runs that some RUNs name.

    `out` is a folder that the caller is about to write. A merged report in it is left out if there
    are other reports. Any other input in it is refused, since it would be lost.
    """
    paths = {path.resolve(): path for ref in refs for path in locate(project, ref)}
    if out and (overwritten := paths.pop((out / REPORT).resolve(), None)):
        is_replaceable = bool(paths) and read_report(overwritten).is_merged
        if not is_replaceable:
            raise InputError(f"--out would overwrite {shown(overwritten)}", "name another folder")
    reports: list[tuple[Path, Report]] = []
    for path in paths.values():
        if path.suffix.lower() == ".zip":
            reports += read_zip(path, REPORT).items()
        else:
            reports.append((path, read_report(path)))
    return _without_copies(reports)


def _without_copies(reports: Iterable[tuple[Path, Report]]) -> list[Run]:
    """Return the runs of some reports, taking a copy only if its original is not among them.

    `--out` leaves a copy of a run in the store, and a merged report holds copies of its inputs.
    """
    runs: list[Run] = []
    stored_copies: list[Run] = []
    merged_copies: list[Run] = []
    for path, report in reports:
        if report.is_merged:
            merged_copies += report.runs
        elif ".harness" in path.parts:
            stored_copies += report.runs
        else:
            runs += report.runs
    for copies in (stored_copies, merged_copies):
        ids = {run.id for run in runs}
        runs += [run for run in copies if run.id not in ids]
    return runs


def locate(project: Project | None, ref: str) -> list[Path]:
    """Return the reports and zips that a RUN names. A path that exists wins over an id."""
    path = Path(ref)
    # Unlike the methods of Path, these two don't raise for a name that is too long.
    if ref and os.path.isdir(path):  # noqa: PTH112
        if reports := list(_reports_under(path)):
            return reports
        raise InputError(f"there is no {REPORT} in {shown(path)} or below it", _FIX_NAME_A_RUN)
    if ref and os.path.exists(path):  # noqa: PTH110
        beside = path.with_name(REPORT)
        return [beside if path.name in (JUNIT, PAGE) and beside.exists() else path]
    project = project or (None if "/" in ref else project_if_any())
    return [_find_folder(_stored_folders(project) if project else [], ref) / REPORT]


def _reports_under(top: Path) -> Iterator[Path]:
    """Yield each report in or below a folder. Hidden folders but `.harness/runs` are skipped."""

    def refuse(error: OSError) -> None:
        raise file_error(error)

    seen = set()
    for name, subfolders, files in os.walk(top, onerror=refuse, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        if REPORT in files:
            yield folder / REPORT
        if folder.name == ".harness":
            subfolders[:] = [sub for sub in subfolders if sub == "runs"]
        subfolders[:] = sorted(sub for sub in subfolders if sub[0] != "." or sub == ".harness")


def _find_folder(newest_first: list[Path], ref: str) -> Path:
    """Return the folder of the run that `last`, `last~N`, an id or its start or end names."""
    if last := re.fullmatch(r"last(?:~([0-9]{1,6}))?", ref):
        if (index := int(last[1] or 0)) < len(newest_first):
            return newest_first[index]
        if not newest_first:
            raise InputError("no run is stored here yet", "harness run SUITE, or name a report")
        raise InputError(f"there is no run {ref}: only {len(newest_first)} stored", _FIX_NAME_A_RUN)
    matches = [folder for folder in newest_first if folder.name == ref] or [
        folder
        for folder in newest_first
        if ref and (folder.name.startswith(ref) or folder.name.endswith(f"-{ref}"))
    ]
    if len(matches) > 1:
        names = some([folder.name for folder in matches])
        raise InputError(f"'{ref}' could be any of {names}", "give more of the id")
    if not matches:
        raise InputError(f"there is no run, folder or file '{label(ref)}'", _FIX_NAME_A_RUN)
    return matches[0]
