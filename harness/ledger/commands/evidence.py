"""Which runs can be trusted, and how far."""

import datetime
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.base.errors import Exit, InputError
from harness.config import CONFIG_NAME, Project
from harness.model import Run


def trusted(runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """The runs without a machine problem, and a note on each of the others."""
    sound, notes = [], []
    for run in runs:
        if faults := [one.message for one in run.problems if one.exit_code == Exit.MACHINE]:
            notes.append(f"run {run.id} says nothing about the tests: {faults[0]}")
        else:
            sound.append(run)
    if notes and not sound:
        raise InputError(notes[0], "run the suite on a sound machine, or name another run")
    return sound, notes


def is_whole(run: Run) -> bool:
    """Whether it names every test of its suite, if only as left to another shard."""
    return not run.filtered and not any(problem.exit_code for problem in run.problems)


def known_ids(runs: Iterable[Run]) -> Iterator[str]:
    for run in runs:
        yield from (result.id for result in run.tests)
        yield from run.shard.elsewhere if run.shard else ()


def is_current(run: Run, project: Project) -> bool:
    """Whether no test can have been added, renamed or removed since the run started."""
    try:
        started = datetime.datetime.fromisoformat(run.started).timestamp()
        paths = [project.root / path for path in project.suite(run.environment.suite).paths]
        sources = [project.root / CONFIG_NAME, *project.root.glob("conftest.py")]
        sources += (file for path in paths for file in _python_files(path))
        # A file that was renamed keeps its mtime, but not its ctime.
        if any(source.stat().st_ctime > started for source in sources):
            return False
    except (ValueError, OSError):
        return False
    files = {test.partition("::")[0] for test in known_ids([run])}
    return all((project.root / file).exists() for file in files)


def _python_files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if not name.startswith((".", "__pycache__"))]
        yield from (Path(folder, name) for name in names if name.endswith(".py"))
