"""The whole of `harness.yaml`, the project that it describes, and how both are found."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from harness.base import yamlfile
from harness.base.errors import InputError, choose_from
from harness.base.yamlfile import Invalid
from harness.config.gitlab import GitLab
from harness.config.suite import Suite
from harness.model import LockId

CONFIG_NAME = "harness.yaml"
_DEFAULT_LEDGER = "known-broken.yaml"
#: The oldest Python that tests may run on is 3.9.
OLDEST_MINOR = 9


class Config(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The contents of `harness.yaml`."""

    pythons: Annotated[tuple[str, ...], Meta(description="Python versions to lock, like 3.12.")]
    suites: Annotated[dict[str, Suite], Meta(description="The suites, by name.")]
    ledger: Annotated[str, Meta(description="The file of known-broken tests.")] = _DEFAULT_LEDGER
    gitlab: GitLab = field(default_factory=GitLab)

    def __post_init__(self) -> None:
        self._check_pythons()
        self._check_suites()

    def _check_suites(self) -> None:
        """Check that there are suites, and that each name can name a lock of its own."""
        if not self.suites:
            raise Invalid("'suites' is empty", "add one, like 'cpu: {paths: [tests]}'", "suites")
        suite_of_lock: dict[str, str] = {}
        for name, suite in self.suites.items():
            if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
                fix = "it names files and jobs, so use letters, digits, '.', '+', '-' and '_'"
                raise Invalid(f"{name!r} can't name a suite", fix, "suites", name)
            for cuda in suite.cuda or (None,):
                lock = LockId(name, self.pythons[0], cuda).stem
                # Some file systems ignore case.
                if (other := suite_of_lock.setdefault(lock.lower(), name)) != name:
                    message = f"the suites '{other}' and '{name}' would share the lock {lock}.txt"
                    raise Invalid(message, "rename one", "suites", name)

    def _check_pythons(self) -> None:
        """Check that there are Pythons, and that each is supported and is listed once."""
        if not self.pythons:
            raise Invalid("'pythons' is empty", 'name one, like ["3.12"]', "pythons")
        for index, python in enumerate(self.pythons):
            if not (match := re.fullmatch(r"3\.([1-9][0-9]?)", python)):
                fix = 'write the major and minor version alone, like "3.12"'
                raise Invalid(f"{python!r} is not a Python version", fix, "pythons", index)
            if int(match[1]) < OLDEST_MINOR:
                fix = f"use 3.{OLDEST_MINOR} or newer"
                raise Invalid(f"Python {python} is too old", fix, "pythons", index)
            if python in self.pythons[:index]:
                raise Invalid(f"Python {python} is listed twice", "remove one", "pythons", index)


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

    def lock_ids(self) -> list[LockId]:
        """Return the id of each lock that the config calls for, ordered by Python."""
        return [
            LockId(name, python, cuda)
            for python in self.config.pythons
            for name, suite in self.config.suites.items()
            for cuda in sorted(suite.cuda) or (None,)
        ]

    def state_dir(self) -> Path:
        """Return `.harness/`, which holds runs and environments, and create it if it is missing.

        It has a `.gitignore` of its own, which keeps it out of git.
        """
        folder = self.root / ".harness"
        if not (folder / ".gitignore").exists():
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        return folder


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
