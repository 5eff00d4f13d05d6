"""The dependencies of projects that have to be built to tell them, such as with a `setup.py`.

The project's own build backend is asked. Its answer is kept in the cache until a file that it read
changes, and `harness lock` drops it first.
"""

import contextlib
import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import Struct

from harness import uv
from harness.base.errors import InputError
from harness.base.files import cache_dir, write_atomic
from harness.config import Project
from harness.locks.errors import Unresolvable
from harness.locks.inputs import suite_requirements, under_test
from harness.locks.pins import Declared
from harness.locks.pyproject import Metadata, dependency_files, files_digest
from harness.locks.requirements import (
    LAST_PATCH,
    Declaration,
    applies,
    canonical_text,
    marker_values,
)
from harness.machine.pythons import locate_python
from harness.model import LockId, minor
from harness.model.lock_id import LOCK_FOLDER
from harness.uv.backend import BackendAnswer, ask_backend

#: A lock's header lists at most this many files.
MAX_LISTED_FILES = 50

#: Backends write into the project's folder, so only one runs at a time.
_ONE_AT_A_TIME = threading.Lock()


class _Kept(Struct, frozen=True):
    """A backend's answer, with the files that it rests on and their digest."""

    metadata: str
    files: tuple[str, ...]
    digest: str


def declared(project: Project, lock_id: LockId) -> Declared | None:
    """Return what a suite's projects declare through their backends, or None if none has to."""
    projects, names, files = [], [], set()
    for spec, metadata in under_test(project, lock_id.suite):
        if metadata.dependencies is None:
            kept = _answer(project, lock_id, metadata)
            metadata = _completed(metadata, kept.metadata, project, lock_id)
            names.append(metadata.name)
            files |= set(kept.files)
        projects.append((spec, metadata))
    if not names:
        return None
    unbuilt = suite_requirements(project, lock_id)
    added = set(suite_requirements(project, lock_id, projects)) - set(unbuilt)
    found = Declared(tuple(sorted(names)), tuple(sorted(added)))
    if len(files) > MAX_LISTED_FILES or not all(
        one == one.strip() and one.isprintable() for one in files
    ):
        return found
    return replace(
        found, files=tuple(sorted(files)), digest=files_digest(project.root, sorted(files))
    )


def forget_declared(project: Project, lock_ids: Iterable[LockId]) -> None:
    """Drop the kept answers for some locks, so that their backends are asked afresh."""
    for lock_id in lock_ids:
        for _, metadata in under_test(project, lock_id.suite):
            if metadata.dependencies is None:
                _kept_path(project, lock_id, metadata).unlink(missing_ok=True)


def _answer(project: Project, lock_id: LockId, metadata: Metadata) -> _Kept:
    """Return the kept answer of a project's backend if it still holds, and otherwise ask again."""
    path, root = _kept_path(project, lock_id, metadata), project.root.resolve()
    usual = [os.path.relpath(file, root) for file in dependency_files(metadata.folder)]
    with _ONE_AT_A_TIME:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            kept = msgspec.json.decode(path.read_bytes(), type=_Kept)
            if kept.digest == files_digest(root, [*kept.files, *usual]):
                return kept
        answer = _ask(project, lock_id, metadata)
        files = tuple(sorted(_sources(answer.read, root, metadata.folder)))
        kept = _Kept(answer.metadata, files, files_digest(root, [*files, *usual]))
        write_atomic(path, msgspec.json.encode(kept))
        return kept


def _ask(project: Project, lock_id: LockId, metadata: Metadata) -> BackendAnswer:
    def ask(folder: Path) -> BackendAnswer:
        return ask_backend(
            folder,
            metadata.table("build-system"),
            metadata.build_requires,
            _interpreter(lock_id),
            uv.suite_indexes(project, lock_id),
            project.suite(lock_id.suite).env,
        )

    try:
        try:
            return ask(metadata.folder)
        except uv.PackageFailed:
            # Where setuptools guesses the packages, it takes the locks for a second one.
            if not (metadata.folder / LOCK_FOLDER).is_dir():
                raise
            with _without_locks(metadata.folder) as view:
                return ask(view)
    except uv.Refusal as refusal:
        cause = f"can't be resolved, since {metadata.where} does not build: {refusal}"
        fix = "correct its build, or the suite's 'project'"
        raise Unresolvable(f"{lock_id.path} {cause}", fix, cause=cause, lock_id=lock_id) from None


@contextlib.contextmanager
def _without_locks(folder: Path) -> Iterator[Path]:
    """Make a temporary folder with a link to everything in `folder`, except the locks."""
    with tempfile.TemporaryDirectory(prefix="harness-") as name:
        for path in folder.iterdir():
            if path.name != LOCK_FOLDER and path.suffix != ".egg-info":
                Path(name, path.name).symlink_to(path)
        yield Path(name)


def _sources(read: Iterable[Path], root: Path, folder: Path) -> Iterator[str]:
    """Yield the paths from `root` of the project's own files among those that a backend read."""
    for path in read:
        if (path.is_relative_to(root) or path.is_relative_to(folder)) and path.is_file():
            name = Path(os.path.relpath(path, root))
            is_output = any(part == ".git" or part.endswith(".egg-info") for part in name.parts)
            in_venv = any((root / parent / "pyvenv.cfg").exists() for parent in name.parents)
            if not is_output and not in_venv:
                yield name.as_posix()


def _completed(metadata: Metadata, text: str, project: Project, lock_id: LockId) -> Metadata:
    """Return a project's metadata with the name, the dependencies and the extras of its backend."""
    declaration = Declaration.read(text)
    if not declaration.is_complete or not declaration.name:
        message = f"{metadata.where}: its build declares a requirement that can't be read"
        raise InputError(message, "write each requirement as PEP 508 says")
    platform = project.platform(lock_id)

    def in_force(extra: str) -> tuple[str, ...]:
        found = []
        for requirement in declaration.requires:
            # What is left of a marker here is only whether it holds on some patch releases.
            first, last = (
                applies(
                    requirement, marker_values(lock_id.python, platform, patch) | {"extra": extra}
                )
                for patch in (0, LAST_PATCH)
            )
            marker = "" if last else f' ; python_full_version == "{minor(lock_id.python)}.0"'
            if first or last:
                found.append(canonical_text(requirement) + marker)
        return tuple(found)

    extras = {extra: in_force(extra) for extra in declaration.extras}
    return replace(metadata, name=declaration.name, dependencies=in_force(""), extras=extras)


def _interpreter(lock_id: LockId) -> Path:
    return locate_python(lock_id.python) or Path(sys.executable).resolve()


def _kept_path(project: Project, lock_id: LockId, metadata: Metadata) -> Path:
    key = project.root, metadata.folder, _interpreter(lock_id), project.suite(lock_id.suite).env
    return cache_dir() / "declared" / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:16]}.json"
