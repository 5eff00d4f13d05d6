"""The interface that every kind of environment has, and what opening one gives."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from harness.locks import Lock
from harness.model import Drift, LockId

#: Tells the user of a step that takes a while, such as installing packages.
Say = Callable[[str], None]


def quiet(text: str) -> None:
    """Say nothing."""


@dataclass(frozen=True, kw_only=True)
class ReadyEnv:
    """An environment that is open, in which pytest can be started."""

    lock_id: LockId
    python: Path
    #: Python's version in full, like "3.12.1".
    version: str
    #: The version of each installed package, by its normalised name.
    packages: dict[str, str]
    #: The folders that hold those packages, in the order in which Python searches them.
    sites: tuple[Path, ...]
    #: What to add to a process's variables to run in it. An empty value unsets the variable.
    variables: dict[str, str] = field(default_factory=dict)
    #: The variables to set to the empty text, which `variables` can't say.
    blank: tuple[str, ...] = ()
    #: The lock that it was built from or compared with, and what reports call that lock.
    lock: Lock | None = None
    lock_name: str | None = None
    #: Whether its packages are the user's own, and were not installed from the lock.
    installed: bool = False
    #: The user's own interpreter, if `python` is that of an overlay on it.
    user_python: Path | None = None
    #: How the user's own packages differ from the lock.
    drift: tuple[Drift, ...] = ()
    warnings: tuple[str, ...] = ()
    #: What to tell the user if tests fail, since the way the project is installed may be the cause.
    hints: tuple[str, ...] = ()
    #: The hash of each wheel that stands in for a project's sources, by its path.
    project_wheels: dict[str, str] = field(default_factory=dict)


class Env(Protocol):
    """A place to run tests in. Making one is cheap: nothing is installed until it is opened."""

    @property
    def lock_id(self) -> LockId:
        """The suite, Python and CUDA major that it is for."""

    def open(self, say: Say = quiet) -> AbstractContextManager[ReadyEnv]:
        """Bring the environment up to date, and keep it so until the block ends.

        Raises `Uninstallable` for a pin that can't be had, and `MachineError` for a failure that
        says nothing about the pins.
        """


def joined(*folders: str | Path) -> str:
    """Join folders into a value for PATH or PYTHONPATH."""
    return os.pathsep.join(str(folder) for folder in folders if folder)
