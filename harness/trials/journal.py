"""The trials of an unfinished bisection, kept on disk so that it can go on where it stopped."""

import contextlib
import hashlib
import os
import platform
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from harness import __version__
from harness.base.git import try_git
from harness.bisect.oracles.symptom import Trial
from harness.bisect.search.oracle import Pins, changed
from harness.config import CONFIG_NAME, Project
from harness.machine import probe_machine
from harness.model import LockId, test_ids
from harness.model.lock_id import LOCK_FOLDER
from harness.runs.report_json import encode

MAX_AGE = 7 * 24 * 3600

_SOURCES = {".py", ".pyi", ".pyx", ".pxd", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".rs"}
_SOURCES |= {".toml", ".cfg", ".ini", ".yaml", ".yml"}
_VARIABLES: tuple[str, ...] = (
    "PYTHON",
    "PYTEST_ADDOPTS",
    "PYTEST_PLUGINS",
    "LD_",
    "CUDA_",
    "CUPY_",
    "NVIDIA_",
)
_VARIABLES += ("JAX_", "XLA_", "TORCH_", "NPY_", "OMP_", "MKL_", "OPENBLAS_", "LANG", "LC_", "TZ")
_HASHED_WHOLE = 2**20


class _Line(Struct, omit_defaults=True):
    key: str
    trial: Trial
    #: The first line has a digest of each file that is no source, as the bisection found it.
    data: dict[str, str] = {}
    #: Those that the tests themselves have written since, which are no input then.
    written: list[str] = []


class Journal:
    """Its name is a digest of the sources, the machine and the settings."""

    def __init__(self, project: Project, lock_id: LockId, *settings: object) -> None:
        self._inputs = partial(_inputs, project, lock_id)
        files = self._inputs()
        sources = {name: digest for name, digest in files.items() if _is_source(name)}
        facts = [__version__, lock_id, settings, _machine(project, lock_id), sources]
        name = hashlib.sha256(ascii(facts).encode()).hexdigest()[:20]
        self._path = project.state_dir() / "bisect" / "unfinished" / f"{name}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        for path in self._path.parent.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > MAX_AGE:
                    path.unlink()
        self._data = {name: digest for name, digest in files.items() if name not in sources}
        lines = list(self._read())
        self.trials = {line.key: line.trial for line in lines}
        written = {name for line in lines for name in line.written}
        if lines and changed(lines[0].data, self._data) - written:
            self.discard()

    @staticmethod
    def key(commit: str | None, pins: Pins, attempt: int) -> str:
        digest = hashlib.sha256(ascii(sorted(pins.items())).encode()).hexdigest()[:20]
        return f"{commit or 'tree'} {digest} {attempt}"

    def add(self, key: str, trial: Trial) -> None:
        line = _Line(key, trial, {} if self.trials else self._data)
        if len(self.trials) < 2:  # the two ends show what passing and failing tests write
            line.written = sorted(
                n for n in changed(self._data, self._inputs()) if not _is_source(n)
            )
        with self._path.open("ab") as file:
            file.write(b"\n" + encode(line))  # the line before may have been cut off
        self.trials[key] = trial

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
        self.trials = {}

    def _read(self) -> Iterator[_Line]:
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                yield msgspec.json.decode(line, type=_Line)


def _is_source(name: str) -> bool:
    return Path(name).suffix in _SOURCES


def _machine(project: Project, lock_id: LockId) -> list[object]:
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    facts: list[object] = [platform.node(), platform.platform(), variables]
    if project.suite(lock_id.suite).needs_gpu:
        machine = probe_machine()
        facts += [machine.driver, [(gpu.name, gpu.uuid) for gpu in machine.gpus]]
    return facts


def _inputs(project: Project, lock_id: LockId) -> dict[str, str]:
    """Tracked files, all that lies among the tests, and sources anywhere, but not logs."""
    root = project.root
    tests = [root / test_ids.path_of(path) for path in project.suite(lock_id.suite).paths]
    paths = {root / CONFIG_NAME, project.ledger_path}
    paths.update(file for path in tests if path != root for file in _files(path))
    tracked = try_git(root, "ls-files", "-z", "--recurse-submodules")
    untracked = try_git(root, "ls-files", "-z", "--others", "--exclude-standard")
    paths.update(root / name for name in tracked.stdout.split("\0") if name)
    others = [root / name for name in untracked.stdout.split("\0")]
    paths.update(
        path
        for path in (others if tracked.stdout else _files(root))
        if path.suffix in _SOURCES or (root in tests and path.parent != root)
    )
    return {str(p): _digest(p) for p in sorted(paths) if not p.is_relative_to(root / LOCK_FOLDER)}


def _files(top: Path) -> Iterator[Path]:
    if top.is_file():
        yield top
    for parent, folders, names in os.walk(top):
        is_venv = "pyvenv.cfg" in names
        folders[:] = [f for f in folders if not (is_venv or f[0] == "." or f == "__pycache__")]
        yield from (Path(parent, name) for name in names)


def _digest(path: Path) -> str:
    try:
        status = path.stat()
        if status.st_size > _HASHED_WHOLE or not path.is_file():
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "absent"
