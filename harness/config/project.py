"""The whole of `harness.yaml`, the project that it describes, and how both are found."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from harness.base import yamlfile
from harness.base.errors import InputError, choose_from
from harness.base.yamlfile import Invalid, Key
from harness.config.github import GitHub
from harness.config.gitlab import GitLab
from harness.config.pixi import PIXI_LOCK, PixiPlatform, read_pixi_lock
from harness.config.pythons import OLDEST_MINOR, check_pythons
from harness.config.suite import Suite
from harness.model import LockId, minor_number

CONFIG_NAME = "harness.yaml"
_DEFAULT_LEDGER = "known-broken.yaml"


class Config(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The contents of `harness.yaml`."""

    pythons: Annotated[tuple[str, ...], Meta(description="Python versions to lock, like 3.12.")]
    suites: Annotated[dict[str, Suite], Meta(description="The suites, by name.")]
    ledger: Annotated[str, Meta(description="The file of known-broken tests.")] = _DEFAULT_LEDGER
    gitlab: GitLab = field(default_factory=GitLab)
    github: GitHub | None = None

    def __post_init__(self) -> None:
        check_pythons(self.pythons)
        self._check_suites()

    @property
    def github_install(self) -> str | None:
        """Where GitHub's jobs get the harness. Without a source of their own, they use GitLab's."""
        return (self.github and self.github.install) or self.gitlab.install

    def _check_suites(self) -> None:
        """Check that there are suites, and that each name can name a lock of its own."""
        if not self.suites:
            raise Invalid("'suites' is empty", "add one, like 'cpu: {paths: [tests]}'", "suites")
        suite_of_lock: dict[str, str] = {}
        for name, suite in self.suites.items():
            if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
                fix = "it names files and jobs, so use letters, digits, '.', '+', '-' and '_'"
                raise Invalid(f"{name!r} can't name a suite", fix, "suites", name)
            for lock in (lock_id.stem for lock_id in _lock_ids(name, suite, self.pythons[0])):
                # Some file systems ignore case.
                if (other := suite_of_lock.setdefault(lock.lower(), name)) != name:
                    message = f"the suites '{other}' and '{name}' would share the lock {lock}.txt"
                    raise Invalid(message, "rename one", "suites", name)


@dataclass(frozen=True)
class Project:
    """A folder that has a `harness.yaml`, with the contents of that file."""

    root: Path
    config: Config

    @property
    def ledger_path(self) -> Path:
        """Return the ledger's file, which need not exist."""
        return self.root / self.config.ledger

    def missing_ledger_message(self) -> str | None:
        """Return a message if the config names a ledger that does not exist, and otherwise None.

        The default ledger may be absent, since a project needs none until a test is broken.
        """
        if self.config.ledger == _DEFAULT_LEDGER or self.ledger_path.exists():
            return None
        return f"{CONFIG_NAME} names the ledger '{self.config.ledger}', which does not exist"

    def suite(self, name: str) -> Suite:
        """Return the suite of this name, or raise an error that suggests the nearest name."""
        if name not in self.config.suites:
            fix = choose_from(name, self.config.suites)
            raise InputError(f"{CONFIG_NAME} has no suite '{name}'", fix)
        return self.config.suites[name]

    def pythons(self, suite: str | None = None) -> tuple[str, ...]:
        """Return the Pythons of a suite, or those of all suites in the order of the file's own."""
        if suite is not None:
            if self.suite(suite).pixi:
                return (self._pixi_pythons[suite],)
            return self.suite(suite).pythons or self.config.pythons
        return self._pythons_of(self.config.suites)

    def _pythons_of(self, suites: Collection[str]) -> tuple[str, ...]:
        used = [python for name in suites for python in self.pythons(name)]
        return tuple(one for one in dict.fromkeys([*self.config.pythons, *used]) if one in used)

    @cached_property
    def _pixi_pythons(self) -> dict[str, str]:
        """The Python that names each pixi suite's jobs and sessions, the same on every machine.

        If `pixi.lock` can't tell, the file's first Python stands in. So the other suites still
        work, and this one is still expected to report. Its own run says what is wrong.
        """
        suites = [name for name, suite in self.config.suites.items() if suite.pixi]
        pythons = dict.fromkeys(suites, self.config.pythons[0])
        for name in suites:
            with contextlib.suppress(InputError):
                usual = min(self.pixi_platforms(name), key=lambda one: one.subdir != "linux-64")
                pythons[name] = usual.python or pythons[name]
        return pythons

    def pixi_platforms(self, suite: str) -> tuple[PixiPlatform, ...]:
        """Return what `pixi.lock` has for a pixi suite on each platform that has a Python.

        Raise an `InputError` if the lock can't be read, or if there is no such platform.
        """
        name, lock = self.suite(suite).pixi or "", read_pixi_lock(self.root)
        if name not in lock:
            fix = f"if it is new, run `pixi lock`; otherwise, {choose_from(name, lock)}"
            raise self.error_in(suite, f"{PIXI_LOCK} has no environment '{name}'", fix, "pixi")
        usable = [one for one in lock[name] if minor_number(one.python or "0.0") >= OLDEST_MINOR]
        if not usable:
            message = f"the pixi environment '{name}' has no Python 3.{OLDEST_MINOR} or newer"
            raise self.error_in(suite, message, "name one that has Python and pytest", "pixi")
        return tuple(usable)

    def lock_path(self, lock_id: LockId) -> str:
        """Return the file that holds a lock's pins, from the project's root."""
        return PIXI_LOCK if self.suite(lock_id.suite).pixi else lock_id.path

    def platform(self, lock_id: LockId) -> str:
        """Return the platform that a lock is resolved for."""
        return lock_id.platform or self.suite(lock_id.suite).platforms[0]

    def lock_ids(self) -> list[LockId]:
        """Return each suite on each of its Pythons, CUDA majors and platforms, ordered by Python.

        A nightly or a pixi suite is among them, although it has no file in `lockfiles/`.
        """
        return self._lock_ids_of(self.config.suites)

    def lock_files(self) -> list[LockId]:
        """Return those of `lock_ids` that `harness lock` writes."""
        suites = self.config.suites
        return self._lock_ids_of([name for name in suites if suites[name].has_lock_files])

    def _lock_ids_of(self, suites: Collection[str]) -> list[LockId]:
        return [
            lock_id
            for python in self._pythons_of(suites)
            for name in suites
            if python in self.pythons(name)
            for lock_id in _lock_ids(name, self.suite(name), python)
        ]

    def error_in(self, suite: str, message: str, fix: str, *keys: Key) -> InputError:
        """Return an error that points to the line of a suite's value, which `keys` lead to."""
        try:
            document = yamlfile.load(self.root / CONFIG_NAME, Config)
        except InputError:  # `init` tries a config before it writes one.
            return InputError(f"{CONFIG_NAME}: {message}", fix)
        return document.error(message, fix, "suites", suite, *keys)

    def state_dir(self) -> Path:
        """Return `.harness/`, which holds runs and environments, and create it if it is missing.

        It has a `.gitignore` of its own, which keeps it out of git.
        """
        folder = self.root / ".harness"
        if not (folder / ".gitignore").exists():
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        return folder


def _lock_ids(name: str, suite: Suite, python: str) -> list[LockId]:
    return [
        LockId(name, python, cuda, platform)
        for platform in ("", *suite.platforms[1:])
        for cuda in sorted(suite.cuda) or (None,)
    ]


def load_project(root: Path) -> Project:
    """Read the project whose `harness.yaml` is in `root`."""
    return Project(root.absolute(), yamlfile.load(root / CONFIG_NAME, Config).value)


def find_project(start: Path | None = None) -> Project:
    """Read the project that holds the folder `start`, by default the working directory."""
    start = (start or Path.cwd()).absolute()
    for folder in (start, *start.parents):
        if (folder / CONFIG_NAME).exists():
            return load_project(folder)
    for path in start.iterdir():
        if path.name.lower() in (CONFIG_NAME, "harness.yml"):
            raise InputError(f"found {path.name}, but no {CONFIG_NAME}", f"rename it {CONFIG_NAME}")
    raise InputError(f"no {CONFIG_NAME} in this folder or above it", "harness init")
