"""Reads the files that can be an end of a bisection: our own locks, other tools', and reports."""

import re
from dataclasses import replace
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import read_bytes, read_text, shown
from harness.base.git import resolve
from harness.base.text import label
from harness.config import Project
from harness.locks import Lock, make_lock, normalise, parse_lock, suite_requirements
from harness.locks.inputs import local_names, project_specs
from harness.locks.listings import Listing, read_listing
from harness.locks.lockfile import read_header
from harness.locks.pyproject import read_metadata
from harness.locks.requirements import marker_values, name_of
from harness.locks.universal import Wanted, read_pylock, read_uv_lock
from harness.machine.pythons import patch_release
from harness.model import LockId, Run
from harness.runs import pins, store
from harness.runs.merge import merge_runs
from harness.runs.report_json import MAX_REPORT_BYTES
from harness.runs.reproduce.recorded_env import check_urls


def is_report(path: Path) -> bool:
    """Say whether a file is a report, a zip of reports, or one of the files beside a report."""
    if path.suffix.lower() == ".zip" or path.name in (store.REPORT, store.JUNIT, store.PAGE):
        return True
    # A pipe can be read only once, so it is never taken for a report.
    return path.is_file() and read_bytes(path, MAX_REPORT_BYTES).lstrip().startswith(b"{")


def read_pins(project: Project, lock_id: LockId, path: Path) -> tuple[Lock, Listing]:
    """Return the pins of a file for a lock's Python and platform, and all else that it lists.

    The format is told by the content, since a copy may have any name.
    """
    name = shown(path)
    text = read_text(path)
    if read_header(text, name):
        return parse_lock(text, name, lock_id.python), Listing()
    specs = project_specs(project, lock_id.suite)
    wanted = Wanted(
        marker_values(lock_id.python, project.platform(lock_id), patch_release(lock_id.python)),
        extras={normalise(extra) for spec in specs for extra in spec.extras},
        groups={normalise(group) for spec in specs for group in spec.groups},
    )
    if re.search(r"^\s*(lock-version\s*=|\[\[packages\]\])", text, re.MULTILINE):
        listing = read_pylock(text, name, wanted)
    elif re.search(r"^\s*(requires-python\s*=|\[\[package\]\])", text, re.MULTILINE):
        listing = read_uv_lock(text, name, wanted)
    else:
        listing = read_listing(text, name, wanted.markers)
    for own in _own_names(project, lock_id):
        if pin := listing.pins.pop(own, None):
            listing.spare[own] = pin  # Another package may need a release of it.
        listing.unusable.pop(own, None)
    if not (listing.pins or listing.spare):
        why = "".join(f"\n  {one}" for one in list(listing.unusable.values())[:3])
        fix = "give a lock, a report, or what `pip freeze` or `pip list` prints"
        raise InputError(f"{name} holds no pins{why}", fix)
    return replace(make_lock(listing.pins.values()), notes=tuple(listing.notes)), listing


def _own_names(project: Project, lock_id: LockId) -> set[str]:
    """Return the project's own packages. A release of one would be tested in place of its code."""
    asked = set(map(name_of, suite_requirements(project, lock_id)))
    return {*local_names(project, lock_id.suite), read_metadata(project.root).name} - asked


def load_run(project: Project, lock_id: LockId, given: str) -> Run:
    """Return the run that a RUN names. Of a report with many runs, that is the one of the lock."""
    runs = store.load_runs(project, [given])
    fitting = [run for run in runs if LockId.of(run.environment) == lock_id] or runs
    columns = merge_runs(fitting).columns
    return columns[0].run if len(columns) == 1 else store.load_run(project, given)


def pins_of_run(project: Project, run: Run) -> Lock:
    """Return the pins of a run, unless one would install from an address that is new here."""
    lock = pins.lock_of(run.environment, project)
    try:
        check_urls(lock, project)
    except InputError as error:
        error.fix = "installing runs their code; if you trust them, give the run's lock as a file"
        raise
    return lock


def commit_of_run(project: Project, run: Run) -> str | None:
    """Return the commit that a run tested, if it had no changes and this repository has it."""
    commit = run.environment.commit or ""
    is_usable = re.fullmatch(r"[0-9a-f]{40,64}", commit) and not run.environment.dirty
    return resolve(project.root, commit) if is_usable else None


def notes_on_run(lock_id: LockId, run: Run, commit: str | None) -> list[str]:
    """Return what the user should know of a run that serves as an end."""
    name, environment = f"run {label(run.id)}", run.environment
    notes = list(pins.left_out(environment))
    if (other := LockId.of(environment)) != lock_id:
        notes.append(f"{name} is of {label(other.name)}, and the trials are of {lock_id.name}")
    if environment.commit and not commit:
        why = "had uncommitted changes" if environment.dirty else "is of a commit that is not here"
        notes.append(f"{name} {why}, so only its pins are taken")
    return notes
