"""The identity of a lock, and every way in which it is spelled."""

import re
from dataclasses import dataclass
from typing import Self

from harness.base.errors import InputError
from harness.model.results import Environment

#: The folder that holds the locks, from the project's root.
LOCK_FOLDER = "lockfiles"
#: The pattern of a lock's Python, like `3.12`, or `3.14t` for a free-threaded one.
PYTHON = r"3\.[1-9]?[0-9]t?"
#: The pattern of a platform that a lock can be resolved for.
PLATFORM = r"(?:x86_64|aarch64)-(?:manylinux_2_\d\d|manylinux2014|unknown-linux-musl|apple-darwin)"

_NAME = rf"(\w[\w.+-]*?)(?:-(?:py)?(3\.[0-9]+t?))?(?:-cuda([0-9]{{1,3}}))?(?:-({PLATFORM}))?"
_STEM = rf"(?s)(.*?)(?:-cuda([1-9][0-9]))?(?:-({PLATFORM}))?"


@dataclass(frozen=True)
class LockId:
    """Names one lock: a suite, on one Python and platform, and for a GPU suite on one CUDA major.

    The same things name the lock's environment, its CI job and its column in a report.
    """

    suite: str
    #: Like "3.12" or "3.14t". It is empty only after `parse`.
    python: str
    cuda: int | None = None
    #: It is empty for the suite's first platform, whose locks don't have it in their names.
    platform: str = ""

    @classmethod
    def of(cls, environment: Environment) -> Self:
        """Return the id of the lock that a run belongs to."""
        python = series(environment.python, environment.free_threaded)
        return cls(environment.suite, python, environment.cuda, environment.lock_platform)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a `name` as a user types it, with or without the parts after the suite."""
        if not (name := re.fullmatch(_NAME, text.strip())):
            raise InputError(f"{text!r} names no job", "write it like cpu-3.12 or gpu-3.12-cuda13")
        return cls(name[1], name[2] or "", int(name[3]) if name[3] else None, name[4] or "")

    @classmethod
    def from_stem(cls, stem: str, python: str) -> Self:
        """Return the id that has this `stem` on this Python."""
        parts = re.fullmatch(_STEM, stem)
        assert parts
        return cls(parts[1], python, int(parts[2]) if parts[2] else None, parts[3] or "")

    @property
    def name(self) -> str:
        """Return the name that reports show, like `cpu-3.12` or `gpu-3.12-cuda13`."""
        return self._joined(self.python)

    @property
    def stem(self) -> str:
        """Return the name of the lock's file without `.txt`, like `cpu` or `gpu-cuda13`."""
        return self._joined("")

    @property
    def path(self) -> str:
        """Return the lock's file, from the project's root."""
        return f"{LOCK_FOLDER}/py{self.python}/{self.stem}.txt"

    @property
    def folder_name(self) -> str:
        """Return a name for a folder of this lock alone, like `py3.12-gpu-cuda13`."""
        return f"py{self.python}-{self.stem}"

    @property
    def free_threaded(self) -> bool:
        """Say whether the lock's Python is built without the GIL."""
        return self.python.endswith("t")

    def matches(self, other: "LockId") -> bool:
        """Say whether `other` agrees with this id in every part that this id gives.

        An id that gives a Python and no platform means the suite's first platform.
        """
        # A suite's own name may end like a Python or a CUDA major.
        return self.name == other.suite or (
            self.suite == other.suite
            and self.python in ("", other.python)
            and self.cuda in (None, other.cuda)
            and (self.platform == other.platform or not (self.python or self.platform))
        )

    def bare_environment(self) -> Environment:
        """Return the record of an environment of which nothing but this id is known."""
        return Environment(
            suite=self.suite,
            python=minor(self.python),
            free_threaded=self.free_threaded,
            cuda=self.cuda,
            lock_platform=self.platform,
        )

    def _joined(self, python: str) -> str:
        cuda = None if self.cuda is None else f"cuda{self.cuda}"
        return "-".join(filter(None, [self.suite, python, cuda, self.platform]))


def minor(python: str) -> str:
    """Return the major and minor version of a Python: 3.14 for both 3.14.1 and 3.14t."""
    return ".".join(python.split(".")[:2]).removesuffix("t")


def series(version: str, free_threaded: bool) -> str:
    """Return what a lock calls a Python: 3.14 for 3.14.1, or 3.14t if it is free-threaded."""
    return minor(version) + ("t" if free_threaded else "")


def minor_number(python: str) -> int:
    """Return 14 for 3.14, 3.14.1 and 3.14t."""
    return int(minor(python).partition(".")[2])
