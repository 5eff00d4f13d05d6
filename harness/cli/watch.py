"""The loop of `harness run --watch`, which runs again whenever a file of the project is saved.

What has changed is found by comparing the files with how they were when the last run began, so no
save is lost, whenever it came. The system's events only say when to look.
"""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

import click
import watchfiles

from harness.base.errors import Exit, HarnessError, MachineError
from harness.base.files import cache_dir, file_error, shown
from harness.base.git import try_git
from harness.base.text import label, some
from harness.cli import show_error
from harness.cli.out_flag import clear_out
from harness.config import CONFIG_NAME, Project, load_project
from harness.model import test_ids
from harness.model.lock_id import LOCK_FOLDER
from harness.runs.store import JUNIT, PAGE, REPORT

#: These are folders of tools, and files of editors and of coverage.
_NEVER_WATCHED = {*watchfiles.DefaultFilter.ignore_dirs, ".harness", ".nox"}
_SCRATCH = re.compile(
    "|".join([*watchfiles.DefaultFilter.ignore_entity_patterns, r"^\.coverage\b"])
)
#: A folder with one of these files is a virtual environment or a cache.
_MARKS_OF_TOOLS = {"pyvenv.cfg", "CACHEDIR.TAG"}
_SOURCE_SUFFIXES = {".py", ".toml", ".ini", ".cfg"}
#: A file that changes during this many runs in a row is taken to be written by them.
_RUNS_FOR_OUTPUT, _RUNS_FOR_SOURCE = 2, 5


def watch(
    project: Project, suite: str, out: Path | None, run: Callable[[Project], None]
) -> NoReturn:
    """Call `run` now and after each save, until Ctrl-C. An error is shown, and waits for a save."""
    saves = _Saves()
    while True:
        before = _scan(project, suite, out)
        try:
            clear_out(out)
            project = load_project(project.root)
            run(project)
        except HarnessError as error:
            if error.exit_code in (Exit.SIGINT, Exit.SIGTERM):
                raise
            show_error(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            show_error(file_error(error))
        after = _scan(project, suite, out)
        changed = saves.during_run(before, after)
        if not changed:
            _say("Watching for changes. Ctrl-C ends it.")
            changed = _wait_for_change(after, partial(_scan, project, suite, out))
            saves.between_runs(changed)
        _say(f"\nChanged: {_named(changed)}")


class _Snapshot(NamedTuple):
    """The watched folders and files at one moment."""

    folders: frozenset[str]
    #: The time of the last change, the size and the inode of each file.
    files: dict[str, tuple[int, int, int]]
    #: The config, the ledger and the folder of the locks, which no run writes.
    settings: tuple[str, ...]

    def changes(self, earlier: "_Snapshot") -> list[str]:
        """Return the files that are new, changed or gone."""
        return sorted({path for path, _ in self.files.items() ^ earlier.files.items()})


@dataclass
class _Saves:
    """Tells the user's saves from the files that tests write, which would rerun them for ever.

    The system does not say who wrote a file. Between runs it can only be the user. During a run, a
    file is the run's own if the run made it and it is no source, or if every run changes it.
    """

    saved: set[str] = field(default_factory=set)
    outputs: set[str] = field(default_factory=set)
    runs_in_a_row: Counter[str] = field(default_factory=Counter)

    def between_runs(self, changed: list[str]) -> None:
        """Take note of files that changed while nothing ran."""
        self.saved.update(changed)

    def during_run(self, before: _Snapshot, after: _Snapshot) -> list[str]:
        """Return the files that the user may have saved between two snapshots around a run."""
        changed = [path for path in after.changes(before) if path not in self.outputs]
        self.runs_in_a_row = Counter({path: self.runs_in_a_row[path] + 1 for path in changed})
        if outputs := [path for path in changed if self._is_output(path, before)]:
            self.outputs.update(outputs)
            _say(f"Taken as written by the run, and ignored while tests run: {_named(outputs)}")
        return [path for path in changed if path not in self.outputs]

    def _is_output(self, path: str, before: _Snapshot) -> bool:
        if path.startswith(before.settings):
            return False
        suffix, runs = Path(path).suffix, self.runs_in_a_row[path]
        if suffix in _SOURCE_SUFFIXES:
            return path not in self.saved and runs >= _RUNS_FOR_SOURCE
        if path in self.saved:  # It may be an output that the user has deleted or edited.
            return runs >= _RUNS_FOR_SOURCE
        return path not in before.files or runs >= _RUNS_FOR_OUTPUT


def _wait_for_change(known: _Snapshot, scan: Callable[[], _Snapshot]) -> list[str]:
    """Return the files that differ from a snapshot, as soon as there are any.

    Each folder is watched on its own, since a watch on the whole tree would take in environments,
    whose many folders can exceed the system's limit.
    """
    now = known
    while True:
        folders = now.folders
        try:
            events = watchfiles.watch(
                *folders,
                watch_filter=None,
                recursive=False,
                rust_timeout=200,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
            # The first look finds what changed before the system began to watch.
            for turn, happened in enumerate(events):
                if happened or not turn:
                    now = scan()
                    if changed := now.changes(known):
                        return changed
                    if now.folders != folders:
                        break
        except FileNotFoundError:  # A folder has just been deleted.
            now = scan()
        except (OSError, RuntimeError) as error:
            fix = "raise the limits fs.inotify.max_user_*, or set WATCHFILES_FORCE_POLLING=1"
            raise MachineError(f"the project's files can't be watched: {error}", fix) from None


def _scan(project: Project, suite: str, out: Path | None) -> _Snapshot:
    """Look at the project's files, but not at those of tools, or those that git ignores."""
    root = project.root
    reports = [out.absolute() / name for name in (REPORT, JUNIT, PAGE)] if out else []
    skipped = {os.path.normpath(path) for path in (cache_dir(), *reports)}
    settings = [os.path.normpath(root / name) for name in (CONFIG_NAME, project.config.ledger)]
    folders = {str(Path(path).parent) for path in settings if Path(path).parent.is_dir()}
    paths = list(settings)
    for top in _tops(project, suite):
        skipped |= _ignored_by_git(top)
        for folder, subfolders, names in os.walk(top):
            if folder != str(top) and not _MARKS_OF_TOOLS.isdisjoint(names):
                subfolders.clear()
                continue
            folders.add(folder)
            subfolders[:] = [
                name
                for name in subfolders
                if name not in _NEVER_WATCHED and f"{folder}/{name}" not in skipped
            ]
            found = (f"{folder}/{name}" for name in names if not _SCRATCH.search(name))
            paths += [path for path in found if path not in skipped]
    files = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            files[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
    return _Snapshot(frozenset(folders), files, (*settings, f"{root / LOCK_FOLDER}/"))


def _tops(project: Project, name: str) -> list[Path]:
    """Return the project's root, and the folders of a suite's tests and code that lie outside."""
    root, named = project.root, []
    if suite := project.config.suites.get(name):
        named = [*suite.paths, *(one.path for one in suite.projects)]
    folders = ((root / test_ids.path_of(path)).resolve() for path in named)
    return [root, *(one for one in folders if one.is_dir() and not one.is_relative_to(root))]


def _ignored_by_git(top: Path) -> set[str]:
    """Return the files and folders that git ignores. There are none outside a repository."""
    flags = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    listed = try_git(top, "ls-files", *flags).stdout.split("\0")
    # A project may lie in an ignored folder of a repository that is not its own.
    return set() if "./" in listed else {str(top / name) for name in listed if name}


def _named(paths: list[str]) -> str:
    return some([label(shown(Path(path))) for path in paths])


def _say(text: str) -> None:
    click.echo(text, err=True)
