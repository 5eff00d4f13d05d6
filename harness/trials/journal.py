"""The trials of an unfinished search, kept on disk so that it can go on where it stopped."""

import contextlib
import hashlib
import os
import platform
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from harness import __version__
from harness.base.errors import InputError
from harness.base.files import shown
from harness.base.git import try_git
from harness.config import CONFIG_NAME, Project
from harness.machine import probe_machine
from harness.model import LockId, test_ids
from harness.model.lock_id import LOCK_FOLDER
from harness.runs.report_json import encode
from harness.trials.trial import Trial

#: A journal that has not been written to for this many seconds is deleted.
MAX_AGE = 7 * 24 * 3600

_CODE_SUFFIXES = {
    *(".py", ".pyi", ".pyx", ".pxd"),
    *(".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".rs"),
}
#: A file with one of these suffixes is a source. Any other is data.
_SOURCE_SUFFIXES = {*_CODE_SUFFIXES, ".toml", ".cfg", ".ini", ".yaml", ".yml"}
#: The environment variables that can change a test's result start with one of these.
_VARIABLE_PREFIXES = (
    *("PYTHON", "PYTEST_ADDOPTS", "PYTEST_PLUGINS", "LD_", "CUDA_", "CUPY_", "NVIDIA_"),
    *("JAX_", "XLA_", "TORCH_", "NPY_", "OMP_", "MKL_", "OPENBLAS_", "LANG", "LC_", "TZ"),
)
#: A larger file is known by its size and its time of change, and not by its content.
_MAX_HASHED_BYTES = 2**20


class _Line(Struct, omit_defaults=True):
    """One line of a journal's file, which holds one trial."""

    key: str
    trial: Trial
    #: The first line has a digest of each data file, as it was when the search began.
    data: dict[str, str] = {}
    #: The data files that the tests themselves have written since then.
    written: list[str] = []


class Journal:
    """The finished trials of one search, in a file of JSON lines.

    The file's name is a digest of the sources, the machine and the caller's settings, so a change
    to any of them starts another journal. Data files can't be part of the name, since tests may
    write to them. Their digests are in the first line instead, and the journal is discarded if one
    has changed that the tests were not seen to write.
    """

    def __init__(self, project: Project, lock_id: LockId, *settings: object) -> None:
        """Open the journal for these `settings`, which are compared by their `repr`."""
        self._project, self._lock_id = project, lock_id
        files = _input_digests(project, lock_id)
        sources = {name: digest for name, digest in files.items() if _is_source(name)}
        tracked = try_git(project.root, "ls-files", "-z").stdout.split("\0")
        code = (project.root / name for name in tracked if Path(name).suffix in _CODE_SUFFIXES)
        #: When each tracked file of code was last written, and its digest.
        self._code = {path: (_written(path), files.get(str(path))) for path in code}
        self._data = {name: digest for name, digest in files.items() if name not in sources}

        folder = project.state_dir() / "bisect" / "unfinished"
        facts = [__version__, lock_id, settings, _machine_facts(project, lock_id), sources]
        self._path = folder / f"{_short_digest(facts)}.jsonl"
        folder.mkdir(parents=True, exist_ok=True)
        _delete_old_journals(folder)

        lines = list(self._read())
        #: The trials by their `key`.
        self.trials = {line.key: line.trial for line in lines}
        written = {name for line in lines for name in line.written}
        if lines and _changed_files(lines[0].data, self._data) - written:
            self.discard()

    @staticmethod
    def key(*parts: object) -> str:
        """Return the key of the trial that these parts describe. They are compared by `repr`."""
        return _short_digest(parts)

    def check_unchanged(self) -> None:
        """Raise an error if the code was edited, since trials would no longer be comparable."""
        for path, (written, digest) in self._code.items():
            if _written(path) != written and _digest(path) != digest:
                message = (
                    f"{shown(path)} was changed during the search, so its trials don't compare"
                )
                raise InputError(
                    message, "run the command again, and leave the files alone until it ends"
                )

    def add(self, key: str, trial: Trial) -> None:
        """Record a trial, on disk and in `trials`."""
        line = _Line(key, trial, {} if self.trials else self._data)
        # The first two trials are the ends, which show what passing and failing tests write.
        if len(self.trials) < 2:
            changed = _changed_files(self._data, _input_digests(self._project, self._lock_id))
            line.written = sorted(name for name in changed if not _is_source(name))
        with self._path.open("ab") as file:
            file.write(b"\n" + encode(line))  # The line before may have been cut off.
        self.trials[key] = trial

    def discard(self) -> None:
        """Forget every trial, and delete the file."""
        self._path.unlink(missing_ok=True)
        self.trials = {}

    def _read(self) -> Iterator[_Line]:
        """Yield the lines of the file, passing over any that an interruption cut off."""
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                yield msgspec.json.decode(line, type=_Line)


def _delete_old_journals(folder: Path) -> None:
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > MAX_AGE:
                path.unlink()


def _short_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]


def _is_source(name: str) -> bool:
    return Path(name).suffix in _SOURCE_SUFFIXES


def _changed_files(before: Mapping[str, str], after: Mapping[str, str]) -> set[str]:
    return {name for name, _ in before.items() ^ after.items()}


def _machine_facts(project: Project, lock_id: LockId) -> list[object]:
    variables = sorted(
        (name, value) for name, value in os.environ.items() if name.startswith(_VARIABLE_PREFIXES)
    )
    facts: list[object] = [platform.node(), platform.platform(), variables]
    if project.suite(lock_id.suite).needs_gpu:
        machine = probe_machine()
        facts += [machine.driver, [(gpu.name, gpu.uuid) for gpu in machine.gpus]]
    return facts


def _input_digests(project: Project, lock_id: LockId) -> dict[str, str]:
    """Return a digest of each file that may affect a trial, by its path.

    These are the tracked files, all that lies among the tests, and untracked sources anywhere.
    That leaves out a log in the project's root. Locks are left out since a trial has its own pins.
    """
    root = project.root
    tests = [root / test_ids.path_of(path) for path in project.suite(lock_id.suite).paths]
    paths = {root / CONFIG_NAME, project.ledger_path}
    paths.update(file for path in tests if path != root for file in _files_under(path))
    tracked = try_git(root, "ls-files", "-z", "--recurse-submodules")
    untracked = try_git(root, "ls-files", "-z", "--others", "--exclude-standard")
    paths.update(root / name for name in tracked.stdout.split("\0") if name)
    others = [root / name for name in untracked.stdout.split("\0")]
    paths.update(
        path
        for path in (others if tracked.stdout else _files_under(root))
        if path.suffix in _SOURCE_SUFFIXES or (root in tests and path.parent != root)
    )
    locks = root / LOCK_FOLDER
    return {str(path): _digest(path) for path in sorted(paths) if not path.is_relative_to(locks)}


def _files_under(top: Path) -> Iterator[Path]:
    """Yield the files at or below a path, but none in hidden folders, caches or a venv's own."""
    if top.is_file():
        yield top
    for parent, folders, names in os.walk(top):
        is_venv = "pyvenv.cfg" in names
        folders[:] = [f for f in folders if not (is_venv or f[0] == "." or f == "__pycache__")]
        yield from (Path(parent, name) for name in names)


def _written(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


def _digest(path: Path) -> str:
    try:
        status = path.stat()
        if status.st_size > _MAX_HASHED_BYTES or not path.is_file():
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "absent"
