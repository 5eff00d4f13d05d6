"""The identity of a lock, and every way in which it is spelled."""

import re
from dataclasses import dataclass
from typing import Self

from harness.base.errors import InputError
from harness.model.results import Environment

#: The folder that holds the locks, from the project's root.
LOCK_FOLDER = "lockfiles"

_NAME = re.compile(r"(\w[\w.+-]*?)(?:-(?:py)?(3\.[0-9]+))?(?:-cuda([0-9]{1,3}))?")
_STEM = re.compile(r"(.*?)(?:-cuda([1-9][0-9]))?")


@dataclass(frozen=True)
class LockId:
    """Names one lock: a suite, on one Python, and for a GPU suite on one CUDA major.

    The same three things name the lock's environment, its CI job and its column in a report.
    """

    suite: str
    #: The major and minor version, like "3.12". It is empty only after `parse`.
    python: str
    cuda: int | None = None

    @classmethod
    def of(cls, environment: Environment) -> Self:
        """Return the id of the lock that a run belongs to."""
        return cls(environment.suite, minor(environment.python), environment.cuda)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a `name` as a user types it, with or without the Python and the CUDA major."""
        if not (name := _NAME.fullmatch(text.strip())):
            raise InputError(f"{text!r} names no job", "write it like cpu-3.12 or gpu-3.12-cuda13")
        return cls(name[1], name[2] or "", int(name[3]) if name[3] else None)

    @classmethod
    def from_stem(cls, stem: str, python: str) -> Self:
        """Return the id that has this `stem` on this Python."""
        parts = _STEM.fullmatch(stem)
        return cls(parts[1], python, int(parts[2])) if parts and parts[2] else cls(stem, python)

    @property
    def name(self) -> str:
        """Return the name that reports show, like `cpu-3.12` or `gpu-3.12-cuda13`."""
        cuda = None if self.cuda is None else f"cuda{self.cuda}"
        return "-".join(filter(None, [self.suite, self.python, cuda]))

    @property
    def stem(self) -> str:
        """Return the name of the lock's file without `.txt`, like `cpu` or `gpu-cuda13`."""
        return self.suite if self.cuda is None else f"{self.suite}-cuda{self.cuda}"

    @property
    def path(self) -> str:
        """Return the lock's file, from the project's root."""
        return f"{LOCK_FOLDER}/py{self.python}/{self.stem}.txt"

    @property
    def folder_name(self) -> str:
        """Return a name for a folder of this lock alone, like `py3.12-gpu-cuda13`."""
        return f"py{self.python}-{self.stem}"

    def matches(self, other: "LockId") -> bool:
        """Say whether `other` agrees with this id in every part that this id gives."""
        # A suite's own name may end like a Python or a CUDA major.
        return self.name == other.suite or (
            self.suite == other.suite
            and self.python in ("", other.python)
            and self.cuda in (None, other.cuda)
        )


def minor(python: str) -> str:
    """Return the series of a Python version, which is what names a lock: 3.12 for 3.12.1."""
    return ".".join(python.split(".")[:2])
