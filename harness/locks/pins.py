"""Pins, locks, and what moved between two locks."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct

_COMMIT = re.compile(r"git\+[^#]*@([0-9a-f]{40}|[0-9a-f]{64})(#.*)?")


@dataclass(frozen=True)
class Pin:
    """One package of a lock: a version from an index, or a URL."""

    #: The normalised name, like `typing-extensions`.
    name: str
    version: str | None = None
    url: str | None = None
    #: The hashes that its files may have, sorted, each like `sha256:…`.
    hashes: tuple[str, ...] = ()
    #: The pins that it depends on, where the lock says.
    needs: tuple[str, ...] = field(default=(), compare=False)

    @property
    def commit(self) -> str | None:
        """The full commit id of a git pin, or None if its URL has none."""
        match = _COMMIT.fullmatch(self.url or "")
        return match[1] if match else None

    @property
    def requirement(self) -> str:
        """The requirement that asks for exactly this pin, without its hashes."""
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"

    @property
    def label(self) -> str:
        """How messages show it: its version, or else its short commit or its file's name."""
        return self.version or (self.commit or "")[:12] or (self.url or "").rpartition("/")[2]

    @property
    def digest(self) -> str:
        """A short digest of its requirement and its hashes, which changes when its line does."""
        return hashlib.sha256(" ".join([self.requirement, *self.hashes]).encode()).hexdigest()[:16]

    def same_release(self, other: "Pin") -> bool:
        """Say whether two pins have the same version or URL, whatever their hashes are."""
        if self.version and other.version:
            return same_version(self.version, other.version)
        return self.url == other.url


@dataclass(frozen=True)
class Declared:
    """What the build backends said of those projects whose dependencies only a build can tell."""

    #: The normalised names of those projects.
    names: tuple[str, ...]
    #: The requirements that they add to the suite's, normalised and sorted.
    requires: tuple[str, ...]
    #: The files that the backends read, from the folder of `harness.yaml`.
    files: tuple[str, ...] = field(default=(), compare=False)
    #: A digest of those files. It is empty if they were too many to list.
    digest: str = field(default="", compare=False)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What a lock was resolved from.

    The lock's header records this, so that a stale lock can be noticed without the network.
    """

    python: str
    platform: str
    #: The suite's requirements, normalised and sorted.
    requires: tuple[str, ...]
    #: A digest of the suite's extra indexes, as the config spells them.
    indexes: str = ""
    #: A digest of the build files of a project whose dependencies only a build can tell.
    project: str = field(default="", compare=False)
    declared: Declared | None = None
    #: The suite's `resolution`, or "" for the default.
    resolution: str = ""
    #: Digests of the suite's constraints and of its overrides.
    constraints: str = ""
    overrides: str = ""
    #: The pins that an oldest suite was lowered to, each like `numpy==2.0.0`.
    floors: tuple[str, ...] = field(default=(), compare=False)
    #: The first patch release of the Python that all pins allow, such as 2 for 3.9.2.
    patch: int = field(default=0, compare=False)

    @property
    def direct(self) -> tuple[str, ...]:
        """All the requirements of the suite and of its projects."""
        return (*self.requires, *(self.declared.requires if self.declared else ()))


@dataclass(frozen=True)
class Lock:
    """A set of pins, and the text that they were read from or are written as."""

    #: The pins by their names.
    pins: Mapping[str, Pin]
    text: str
    #: This is None for a file that `harness lock` did not write.
    inputs: Inputs | None = None
    #: What the user should know of how it was resolved. The text does not have these.
    notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def patch(self) -> int:
        """The first patch release of its Python that it can be installed on."""
        return self.inputs.patch if self.inputs else 0


class Move(Struct, frozen=True):
    """A package whose pin differs between two locks.

    `old` is None for a package that was added, and `new` for one that was removed.
    """

    name: str
    old: Pin | None
    new: Pin | None

    def __str__(self) -> str:
        if self.old and self.new:
            return f"{self.name} {self.old.label} -> {self.new.label}"
        pin = self.old or self.new
        return f"{self.name} {pin.label if pin else ''} {'added' if self.new else 'removed'}"


def moves(old: Lock | None, new: Lock) -> list[Move]:
    """Return the packages that were added, removed or moved to another release, by name."""
    before = old.pins if old else {}
    pairs = (Move(name, before.get(name), new.pins.get(name)) for name in {*before, *new.pins})
    changed = (m for m in pairs if not (m.old and m.new and m.old.same_release(m.new)))
    return sorted(changed, key=lambda move: move.name)


def same_version(one: str, other: str) -> bool:
    """Say whether two texts name one version. `3.1` is `3.1.0`, but it is not `3.1+cpu`."""
    if one == other:
        return True
    from packaging.version import InvalidVersion, Version  # A warm run has no use for it.

    try:
        return Version(one) == Version(other)
    except InvalidVersion:
        return False


def normalise(name: str) -> str:
    """Return the standard spelling of a package's or an extra's name, as PEP 503 gives it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def split_git_url(url: str) -> tuple[str, str, str]:
    """Split `git+https://host/repo@main#subdirectory=x` into repository, ref and `#…` part.

    The ref and the last part are empty where the URL has none.
    """
    address, mark, fragment = url.removeprefix("git+").partition("#")
    match = re.fullmatch(r"(\w+://[^/]*/.*)@([^@]*)", address)
    return (match[1], match[2], mark + fragment) if match else (address, "", mark + fragment)
