"""Opening the environment of a lock: which Python it is for, where it is, and who may use it."""

import contextlib
import fcntl
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from harness.base.errors import InputError, MachineError
from harness.config import CONFIG_NAME, Project
from harness.envs import bytecode
from harness.envs.env import ReadyEnv, Say, joined, quiet
from harness.envs.locked.stamp import Stamp
from harness.envs.locked.venv import Venv
from harness.locks import Lock, remembered_lock
from harness.locks.check import lock_name
from harness.machine.pythons import RUNNING, locate_python
from harness.model import LockId, minor_number

if TYPE_CHECKING:
    from harness.envs.project.wheel import ProjectWheel


@dataclass(frozen=True)
class LockedEnv:
    """A virtual environment that holds a lock's pins, the project under test, and nothing else."""

    project: Project
    lock_id: LockId
    #: Pins to use instead of the project's lock file, as a trial does. Give a `folder` too.
    lock: Lock | None = None
    #: Where the environment is. The default is `env_folder`.
    folder: Path | None = None
    #: Install from this folder of wheels alone, and use no index.
    wheels: Path | None = None
    #: Wheels to test in place of the sources of their projects.
    project_wheels: tuple[Path, ...] = ()

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        """Install the pins that differ from the last time. Other runs may share the result."""
        project, lock_id = self.project, self.lock_id
        if self.wheels:
            from harness.envs.wheels.folder import folder_as_index

            # A wrong path is an error even while the environment is up to date.
            folder_as_index(self.wheels)
        folder = (self.folder or env_folder(project, lock_id)).resolve()
        lock = self.lock or self._own_lock(folder.with_name(f".{folder.name}.checked"), say)
        project_wheels: tuple[ProjectWheel, ...] = ()
        hashes, warnings = {}, () if self.lock else lock.notes
        if self.project_wheels:
            from harness.envs.project.wheel import check_contents, hashes_by_path, read_wheels

            project_wheels = read_wheels(self.project_wheels)
            hashes = hashes_by_path(project, project_wheels)
            warnings += check_contents(project, lock_id.suite, project_wheels)
            # The sources keep their own environment, so that a switch costs no new build.
            folder = folder.with_name(f"{folder.name}+wheel")
        venv = Venv(project, lock_id, lock, folder, project_wheels)

        def build() -> Stamp:
            from harness.envs.locked.builder import Builder  # A warm run has no use for it.

            return Builder(venv, self.wheels, say, check_pins=self.lock is None).build()

        with shared(folder, venv.ready, build, say) as stamp, _noting_outputs(venv):
            bytecode.link_packages(venv.site, stamp.bytecode)
            bytecode.forget_edited(bytecode.prefix(), project.root)
            for root in {one.root for one in venv.builds.values()} - {project.root.resolve()}:
                bytecode.forget_edited(bytecode.prefix(), root)
            yield ReadyEnv(
                lock_id=lock_id,
                python=venv.python,
                version=stamp.version,
                packages=stamp.packages,
                sites=(venv.site,),
                variables=_variables(venv.folder),
                lock=lock,
                lock_name=lock_name(project, lock_id),
                warnings=warnings,
                hints=tuple(built.hint for built in stamp.projects.values() if built.hint),
                project_wheels=hashes,
            )

    def _own_lock(self, memo: Path, say: Say) -> Lock:
        """Return the suite's lock: its file, or for a nightly suite today's resolution."""
        if self.wheels or not self.project.suite(self.lock_id.suite).is_nightly:
            return remembered_lock(self.project, self.lock_id, memo)
        from harness.locks.resolution.nightly import nightly_lock

        say(f"resolving {lock_name(self.project, self.lock_id)}")
        return nightly_lock(self.project, self.lock_id)


def env_folder(project: Project, lock_id: LockId) -> Path:
    """Return the folder of a lock's environment, such as `.harness/envs/py3.12-cpu`."""
    return project.state_dir() / "envs" / lock_id.folder_name


def choose_python(project: Project, suite: str | None, requested: str | None) -> str:
    """Return which of the Pythons of a suite, or of any suite, a command uses, like "3.12".

    That is the requested one, or else the running one if it is locked, or else the newest that this
    machine has. One with the GIL comes before any free-threaded one.
    """
    locked = project.pythons(suite)
    if requested:
        minor = re.sub(r"^(?:python|py)?(3\.\d+t?)$", r"\1", requested)
        if minor not in locked:
            owner = (
                f"suite '{suite}'" if suite and locked != project.config.pythons else CONFIG_NAME
            )
            raise InputError(
                f"Python {requested} is not among the 'pythons' of {owner}",
                f"use one of: {', '.join(locked)}",
            )
        return minor
    if RUNNING in locked:
        return RUNNING
    newest_first = sorted(locked, key=lambda python: (python.endswith("t"), -minor_number(python)))
    for python in newest_first:
        if locate_python(python):
            return python
    raise MachineError(
        f"this machine has none of the locked Pythons: {', '.join(locked)}",
        f"run `uv python install {newest_first[0]}` or `pyenv install {newest_first[0]}`",
    )


@contextlib.contextmanager
def shared(
    folder: Path, ready: Callable[[], Stamp | None], build: Callable[[], Stamp], say: Say
) -> Iterator[Stamp]:
    """Hold an environment for use, along with any other runs, and give its stamp.

    If `ready` gives no stamp, this waits for the other runs to end and calls `build` alone. `flock`
    can't turn a shared hold into an exclusive one, or back, in one step. So all runs first pass a
    gate, one at a time, and nobody can slip in between.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    waiting = f"waiting for another run that uses {folder.name}"
    with folder.with_name(f".{folder.name}.use").open("a+") as use:
        with folder.with_name(f".{folder.name}.gate").open("a+") as gate:
            _flock(gate, fcntl.LOCK_EX, lambda: say(waiting))
            fcntl.flock(use, fcntl.LOCK_SH)
            if (stamp := ready()) is None:
                _flock(use, fcntl.LOCK_EX, lambda: say(waiting))
                stamp = build()
                fcntl.flock(use, fcntl.LOCK_SH)
        yield stamp


@contextlib.contextmanager
def _noting_outputs(venv: Venv) -> Iterator[None]:
    """Keep the files that the tests write from calling for a new build of a project."""
    with contextlib.ExitStack() as stack:
        for inputs in filter(None, (one.inputs(venv.folder) for one in venv.builds.values())):
            stack.enter_context(inputs.noting_outputs())
        yield


def _flock(file: IO[str], mode: int, on_wait: Callable[[], None]) -> None:
    """Lock a file, and call `on_wait` first if that means waiting."""
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        on_wait()
        fcntl.flock(file, mode)


def _variables(folder: Path) -> dict[str, str]:
    """Return the variables that activate an environment, and hide the user's own packages."""
    return {
        "PATH": joined(folder / "bin", os.environ.get("PATH", os.defpath)),
        "VIRTUAL_ENV": str(folder),
        "PYTHONPATH": "",
        "PYTHONHOME": "",
        "PYTHONNOUSERSITE": "1",
        **bytecode.variables(bytecode.prefix()),
    }
