"""Where runs are kept, and how a RUN on the command line is found."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import file_error, shown
from harness.base.text import label, some
from harness.config import CONFIG_NAME, Project, find_project
from harness.model import Run
from harness.runs import report_json
from harness.runs.merge import merge_runs

#: The files of a stored run. `reports/save.py` writes them.
REPORT, JUNIT, PAGE = "report.json", "junit.xml", "report.html"

KEEP_RUNS = 100
KEEP_BYTES = 2**30

_RUN_ID = re.compile(r"\d{8}-\d{6}-[^/]+")


def trim(project: Project, spare: str = "") -> None:
    """Delete the oldest runs beyond the limits. The newest always stays."""
    asked = os.environ.get("HARNESS_KEEP_RUNS", "")
    keep = int(asked) if asked.isdecimal() else KEEP_RUNS
    size = 0
    for index, folder in enumerate(_stored_folders(project)):
        with contextlib.suppress(FileNotFoundError):  # another run is trimming too
            size += sum(entry.stat().st_size for entry in os.scandir(folder))
        if index and folder.name != spare and (index >= keep or size > KEEP_BYTES):
            shutil.rmtree(folder, ignore_errors=True)


def _stored_folders(project: Project) -> list[Path]:
    """Newest first. An id gives the start only to the second."""
    dated = []
    for folder in (project.root / ".harness" / "runs").glob("*"):
        if _RUN_ID.fullmatch(folder.name):
            with contextlib.suppress(OSError):
                dated.append((folder.name[:15], (folder / REPORT).stat().st_mtime_ns, folder))
    return [folder for *_, folder in sorted(dated, reverse=True)]


def stored_runs(project: Project) -> Iterator[Run]:
    """Newest first. One that can't be read is passed over with a warning."""
    for folder in _stored_folders(project):
        try:
            yield from report_json.read_report(folder / REPORT)[0]
        except InputError as error:
            print(f"warning: {label(error.message)}", file=sys.stderr)


def last_run(project: Project) -> Run:
    return load_run(project, "last")


def project_if_any() -> Project | None:
    """Reports are also read where there is only an artifact."""
    here = Path.cwd()
    found = any((folder / CONFIG_NAME).exists() for folder in (here, *here.parents))
    return find_project() if found else None


def load_run(project: Project | None, ref: str) -> Run:
    """The one run that an id, `last`, `last~N`, a folder or a report.json names."""
    return _only(load_runs(project, [ref]), ref)


def load_joined(project: Project | None, ref: str) -> Run:
    """Like `load_run`, but a folder may hold the shards of the run."""
    runs = load_runs(project, [ref])
    if len(runs) > 1 and len(columns := merge_runs(runs).columns) == 1:
        return columns[0].run
    return _only(runs, ref)


def _only(runs: list[Run], ref: str) -> Run:
    if len(runs) > 1:
        names = some([label(run.id) for run in runs])
        raise InputError(f"{ref} holds {len(runs)} runs: {names}", "name the folder of one")
    return runs[0]


def load_runs(project: Project | None, refs: Iterable[str], out: Path | None = None) -> list[Run]:
    """A folder or a zip stands for all the runs in it. `out` is about to be written."""
    paths = {path.resolve(): path for ref in refs for path in locate(project, ref)}
    if out and (own := paths.pop((out / REPORT).resolve(), None)):
        is_earlier_merge = bool(paths) and report_json.read_report(own)[1]
        if not is_earlier_merge:
            raise InputError(f"--out would overwrite {shown(own)}", "name another folder")
    # `--out` leaves a copy of a run in the history, and a merged report holds copies of its
    # inputs. A copy counts only if the original is not there.
    originals: list[Run] = []
    kept: list[Run] = []
    merges: list[Run] = []
    for path in paths.values():
        for name, (runs, merged) in report_json.read_reports(path, REPORT):
            (merges if merged else kept if ".harness" in name.parts else originals).extend(runs)
    for copies in (kept, merges):
        ids = {run.id for run in originals}
        originals += [run for run in copies if run.id not in ids]
    return originals


def locate(project: Project | None, ref: str) -> list[Path]:
    """The report files behind a RUN."""
    path = Path(ref)
    if ref and os.path.isdir(path):  # noqa: PTH112 (a name that is too long must not raise)
        if reports := list(_reports_under(path)):
            return reports
        raise InputError(f"there is no {REPORT} in {shown(path)} or below it", _NAME_A_RUN)
    if ref and os.path.exists(path):  # noqa: PTH110
        beside = path.with_name(REPORT)
        return [beside if path.name in (JUNIT, PAGE) and beside.exists() else path]
    project = project or (None if "/" in ref else project_if_any())
    return [_stored(_stored_folders(project) if project else [], ref) / REPORT]


_NAME_A_RUN = "name a run's id, its folder or its report.json; `harness history` lists the ids"


def _reports_under(top: Path) -> Iterator[Path]:
    """Of hidden folders, only `.harness/runs` is searched."""

    def refuse(error: OSError) -> None:
        raise file_error(error)

    seen = set()
    for name, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        if REPORT in files:
            yield folder / REPORT
        if folder.name == ".harness":
            folders[:] = [one for one in folders if one == "runs"]
        folders[:] = sorted(one for one in folders if one[0] != "." or one == ".harness")


def _stored(folders: list[Path], ref: str) -> Path:
    if back := re.fullmatch(r"last(?:~([0-9]{1,6}))?", ref):
        if (index := int(back[1] or 0)) < len(folders):
            return folders[index]
        if not folders:
            raise InputError("no run is stored here yet", "harness run SUITE, or name a report")
        raise InputError(f"there is no run {ref}: only {len(folders)} stored", _NAME_A_RUN)
    matches = [folder for folder in folders if folder.name == ref] or [
        folder
        for folder in folders
        if ref and (folder.name.startswith(ref) or folder.name.endswith(f"-{ref}"))
    ]
    if len(matches) > 1:
        names = some([folder.name for folder in matches])
        raise InputError(f"'{ref}' could be any of {names}", "give more of the id")
    if not matches:
        raise InputError(f"there is no run, folder or file '{label(ref)}'", _NAME_A_RUN)
    return matches[0]
