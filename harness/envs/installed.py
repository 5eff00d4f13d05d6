"""`--use-installed`: the user's own interpreter, and how it differs from the lock."""

import contextlib
import hashlib
import json
import os
import platform
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from msgspec import Struct

from harness.base import process
from harness.base.errors import InputError, MachineError
from harness.base.files import shown
from harness.config import CONFIG_NAME, Project
from harness.envs import bytecode, packages
from harness.envs.env import ReadyEnv, Say, joined, quiet
from harness.envs.packages import InstalledPackage
from harness.envs.plugin import cached_plugin
from harness.locks import Lock, current_lock
from harness.locks.inputs import under_test
from harness.locks.pyproject import Metadata
from harness.machine.pythons import RUNNING, candidates
from harness.model import LockId, series
from harness.model.lock_id import LOCK_FOLDER

_PROBE = (
    "import json, platform, sys;"
    "version = platform.python_version();"
    "print(json.dumps([sys.executable, sys.prefix, version, sys.abiflags, sys.path]))"
)


class Interpreter(Struct, frozen=True):
    """One of the user's Pythons, and what is installed in it."""

    path: Path
    #: Its `sys.prefix`.
    prefix: str
    #: Its version in full, like "3.12.1".
    version: str
    #: The packages that it can import, by their normalised names.
    installed: dict[str, InstalledPackage]
    free_threaded: bool = False

    @property
    def series(self) -> str:
        """What a lock calls it, like "3.12" or "3.14t"."""
        return series(self.version, self.free_threaded)


@dataclass(frozen=True)
class InstalledEnv:
    """The user's own interpreter, as it is. Nothing is ever installed into it."""

    project: Project
    lock_id: LockId
    interpreter: Interpreter
    #: The `path` of each project that is not to be imported from its sources.
    replaced: frozenset[str] = frozenset()

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        """Give the interpreter as `describe` does. There is nothing to build or to hold."""
        yield self.describe()

    def describe(self) -> ReadyEnv:
        """Make the plugin and the project importable, and compare the packages with the lock."""
        project, interpreter = self.project, self.interpreter
        lock, warnings = _lock_to_compare(project, self.lock_id)
        search: list[str | Path] = [cached_plugin()]
        for spec, metadata in under_test(project, self.lock_id.suite):
            if spec.install and spec.path not in self.replaced:
                folders, about_project = _project_folders(metadata, interpreter)
                search += folders
                warnings += about_project
        search += _python_path()
        return ReadyEnv(
            lock_id=self.lock_id,
            python=interpreter.path,
            version=interpreter.version,
            packages=packages.versions(interpreter.installed),
            sites=tuple(dict.fromkeys(one.info.parent for one in interpreter.installed.values())),
            variables={
                "PATH": joined(interpreter.path.parent, os.environ.get("PATH", os.defpath)),
                "PYTHONPATH": joined(*search),
                **_bytecode_variables(interpreter, project),
            },
            lock=lock,
            lock_name=self.lock_id.path if lock else None,
            installed=True,
            drift=packages.drift(lock, interpreter.installed) if lock else (),
            warnings=warnings,
        )

    def folders_in(self, checkout: Project) -> list[Path]:
        """Return the folders for PYTHONPATH that make the tests import a checkout's code.

        Raise an `InputError` if they would import the working tree's code all the same.
        """
        from harness.envs.project.sources import Sources  # A plain run has no use for it.

        root, suite = self.project.root, self.lock_id.suite
        folders: list[Path] = []
        projects = [metadata for spec, metadata in under_test(checkout, suite) if spec.install]
        for metadata in projects:
            sources = Sources(metadata.folder, metadata)
            if sources.compiled or not sources.packages():
                message = "--use-installed can't build another commit of the project"
                raise InputError(message, "run from the lock")
            folders += sources.packages().values()
        if not projects and any(
            _is_editable(one, root) for one in self.interpreter.installed.values()
        ):
            message = "the tests would import the working tree, which is installed as editable"
            raise InputError(message, "name it in the suite's 'project'")
        inside = (Path(one) for one in _python_path() if Path(one).is_relative_to(root))
        folders += [checkout.root / folder.relative_to(root) for folder in inside]
        return list(dict.fromkeys(folders))


def find_installed(python: str | None = None) -> Interpreter:
    """Return the first interpreter that has pytest, except one that nox made for the harness.

    `python` is a version, the path of an interpreter, or None for any.
    """
    if python and not re.fullmatch(r"\d+(\.\d+)*t?", python):
        return _interpreter_at(python)
    for interpreter in _interpreters(python):
        fits = not python or (
            f"{interpreter.version}.".startswith(f"{python.removesuffix('t')}.")
            and interpreter.free_threaded == python.endswith("t")
        )
        if fits and "pytest" in interpreter.installed and not _is_nox_own(interpreter.prefix):
            return interpreter
    what = f"Python {python}" if python else "Python"
    raise MachineError(
        f"--use-installed needs a {what} that has pytest, and there is none on PATH",
        "activate the environment to test in, or name its interpreter with --python PATH",
    )


def _interpreter_at(python: str) -> Interpreter:
    """Return the interpreter with this path or command name, which must have pytest."""
    import shutil

    path = shutil.which(python)
    if not (interpreter := _probe(Path(path).absolute()) if path else None):
        fix = "give a version like 3.12, or the path of an interpreter"
        raise InputError(f"'{python}' is not a Python that can be started", fix)
    if "pytest" not in interpreter.installed:
        raise MachineError(f"{python} has no pytest", f"{python} -m pip install pytest")
    return interpreter


def _interpreters(version: str | None) -> Iterator[Interpreter]:
    """Yield the running interpreter, then those on PATH, then any others of this version."""
    inherited = sys.path if sys.flags.safe_path else sys.path[1:]
    installed = packages.scan(dict.fromkeys([*_python_path(), *filter(None, inherited)]))
    running = platform.python_version()
    yield Interpreter(Path(sys.executable), sys.prefix, running, installed, RUNNING.endswith("t"))
    seen = {Path(sys.executable).parent}
    folders = [Path(folder).absolute() for folder in os.get_exec_path() if folder]
    paths = [folder / name for folder in folders for name in ("python", "python3")]
    for path in chain(paths, candidates(version) if version and version != RUNNING else ()):
        if path.parent not in seen and os.access(path, os.X_OK):
            seen.add(path.parent)
            if interpreter := _probe(path):
                yield interpreter


def _probe(path: Path) -> Interpreter | None:
    """Start an interpreter and ask it about itself. Return None if it gives no answer."""
    try:
        environ = {"PYTHONPATH": joined(*_python_path())}
        answer = process.run([path, "-c", _PROBE], cwd=Path("/"), env=environ, timeout=60)
        executable, prefix, version, flags, folders = json.loads(answer.stdout.splitlines()[-1])
    except (MachineError, ValueError, IndexError, TypeError):
        return None
    installed = packages.scan(filter(None, folders))
    return Interpreter(Path(executable), prefix, version, installed, "t" in flags)


def _is_nox_own(prefix: str) -> bool:
    return Path(prefix).name == "_nox_script_mode"


def _python_path() -> list[str]:
    """Return the folders of PYTHONPATH made absolute, since pytest starts in another folder."""
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [str(Path(folder).absolute()) for folder in folders if folder]


def _lock_to_compare(project: Project, lock_id: LockId) -> tuple[Lock | None, tuple[str, ...]]:
    """Return the lock to measure drift from, or None and a warning that there is none."""
    if not project.suite(lock_id.suite).has_lock_files:
        cause = f"suite '{lock_id.suite}' has no lock in {LOCK_FOLDER}/"
    elif lock_id.python not in project.pythons(lock_id.suite):
        cause = f"Python {lock_id.python} is not among the 'pythons' of {CONFIG_NAME}"
    elif not (project.root / lock_id.path).exists():
        cause = f"{lock_id.path} does not exist"
    else:
        return current_lock(project, lock_id, hashes=False), ()
    return None, (f"{cause}, so the installed packages were compared with no lock",)


def _project_folders(
    metadata: Metadata, interpreter: Interpreter
) -> tuple[list[Path], tuple[str, ...]]:
    """Return the folders for PYTHONPATH that make the project importable, and any warnings.

    An editable install of the project needs no folder. If the project has compiled parts, an
    installed copy is used in place of its sources, since nothing is built here.
    """
    package = interpreter.installed.get(metadata.name)
    copies = filter(None, [package]) if metadata.name else interpreter.installed.values()
    if any(_is_editable(copy, metadata.folder) for copy in copies):
        return [], ()
    from harness.envs.project.sources import Sources  # A locked run has no use for it.

    sources = Sources(metadata.folder, metadata)
    folders = list(dict.fromkeys(sources.packages().values()))
    if folders and not (sources.compiled and package):
        unbuilt = "the project has compiled parts, and --use-installed does not build them"
        return folders, (unbuilt,) if sources.compiled else ()
    if package:
        copy = f"{metadata.name} {package.version}"
        return [], (f"the tests import the installed {copy}, which may differ from the sources",)
    raise InputError(
        f"the project is not installed in {interpreter.path}",
        f"{interpreter.path} -m pip install --no-deps -e {shown(metadata.folder)}",
    )


def _is_editable(package: InstalledPackage, folder: Path) -> bool:
    """Say whether a package is an editable install of the project in `folder`."""
    origin = package.origin()
    return origin.get("url") == folder.as_uri() and bool(origin.get("dir_info", {}).get("editable"))


def _bytecode_variables(interpreter: Interpreter, project: Project) -> dict[str, str]:
    """Return the variables that keep bytecode in our cache, if Python would keep none.

    Such a prefix hides the bytecode that packages came with, so it is used only where pytest has
    none and none can be written.
    """
    own = interpreter.installed["pytest"].info.parent / "_pytest/__pycache__"
    may_write = not os.environ.get("PYTHONDONTWRITEBYTECODE") and os.access(own.parent, os.W_OK)
    if own.exists() or may_write or os.environ.get("PYTHONPYCACHEPREFIX"):
        return {}
    # Another image may hold other releases at the same paths, with the same times.
    releases = repr([interpreter.version, packages.versions(interpreter.installed)])
    root = bytecode.prefix(f"installed-{hashlib.sha256(releases.encode()).hexdigest()[:16]}")
    for folder in [project.root, *map(Path, _python_path())]:
        bytecode.forget_edited(root, folder)
    return bytecode.variables(root)
