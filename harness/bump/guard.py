"""Keeps a bump from overwriting what another bump, a command or an editor writes meanwhile."""

import contextlib
from collections.abc import Iterable, Iterator

import filelock

from harness.base.errors import InputError
from harness.base.files import read_bytes
from harness.base.text import some
from harness.config import CONFIG_NAME, Project
from harness.envs.env import Say
from harness.locks.holds import HOLDS_PATH
from harness.model import LockId


@contextlib.contextmanager
def only_bump(project: Project, say: Say) -> Iterator[None]:
    """Wait until no other bump runs in a project, and keep the next one waiting.

    Each bump so starts from the locks and the holds that the one before it has written.
    """
    lock = filelock.FileLock(project.state_dir() / "bump.lock")
    try:
        held = lock.acquire(timeout=0)
    except filelock.Timeout:
        say("waiting for another bump of this project")
        held = lock.acquire()
    with held:
        yield


class Snapshot:
    """The files that a bump starts from: the config, the holds and the chosen locks."""

    def __init__(self, project: Project, chosen: Iterable[LockId]) -> None:
        self._root = project.root
        names = [CONFIG_NAME, HOLDS_PATH, *(lock_id.path for lock_id in chosen)]
        self._contents = {name: self._read(name) for name in names}

    def _read(self, name: str) -> bytes | None:
        path = self._root / name
        return read_bytes(path) if path.exists() else None

    def check(self) -> None:
        """Raise an `InputError` if one of the files has been changed, made or removed since."""
        if changed := [name for name, old in self._contents.items() if self._read(name) != old]:
            raise InputError(
                f"{some(changed)} changed while the bump ran, so it has written no lock or hold",
                "run `harness bump` again, and leave the locks and holds alone until it ends",
            )
