"""Pins, locks, and what moved between two locks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

_COMMIT = re.compile(r"git\+[^#]*@([0-9a-f]{40}|[0-9a-f]{64})(#.*)?")


@dataclass(frozen=True)
class Pin:
    """One package of a lock: a version from an index, or a URL."""

    #: Normalised, like `typing-extensions`.
    name: str
    version: str | None = None
    url: str | None = None
    #: Like `sha256:…`, sorted.
    hashes: tuple[str, ...] = ()
    #: The pins that it depends on, where the lock says.
    needs: tuple[str, ...] = field(default=(), compare=False)

    @property
    def commit(self) -> str | None:
        match = _COMMIT.fullmatch(self.url or "")
        return match[1] if match else None

    @property
    def requirement(self) -> str:
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"

    @property
    def label(self) -> str:
        """The version, or the short commit, or the file's name."""
        return self.version or (self.commit or "")[:12] or (self.url or "").rpartition("/")[2]

    def same_release(self, other: "Pin") -> bool:
        if self.version and other.version:
            return same_version(self.version, other.version)
        return self.url == other.url


@dataclass(frozen=True)
class Inputs:
    """What a lock was resolved from. Its header records this, so staleness shows offline."""

    python: str
    platform: str
    #: Normalised and sorted.
    requires: tuple[str, ...]
    #: A digest of the suite's extra indexes, as the config spells them.
    indexes: str = ""
    #: A digest of the build files of a project whose dependencies only a build can tell.
    project: str = ""


@dataclass(frozen=True)
class Lock:
    pins: Mapping[str, Pin]
    text: str
    #: None for a file that `harness lock` did not write.
    inputs: Inputs | None = None


@dataclass(frozen=True)
class Move:
    """`old` is None for a package that was added, and `new` for one that was removed."""

    name: str
    old: Pin | None
    new: Pin | None

    def __str__(self) -> str:
        if self.old and self.new:
            return f"{self.name} {self.old.label} -> {self.new.label}"
        pin = self.old or self.new
        return f"{self.name} {pin.label if pin else ''} {'added' if self.new else 'removed'}"


def moves(old: Lock | None, new: Lock) -> list[Move]:
    before = old.pins if old else {}
    pairs = (Move(name, before.get(name), new.pins.get(name)) for name in {*before, *new.pins})
    changed = (m for m in pairs if not (m.old and m.new and m.old.same_release(m.new)))
    return sorted(changed, key=lambda move: move.name)


def same_version(one: str, other: str) -> bool:
    """`3.1` is `3.1.0`, but not `3.1+cpu`."""
    try:
        return one == other or Version(one) == Version(other)
    except InvalidVersion:
        return False


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def split_git_url(url: str) -> tuple[str, str, str]:
    """`git+https://host/repo@main#subdirectory=x` as its repository, ref and `#…` part."""
    address, mark, fragment = url.removeprefix("git+").partition("#")
    match = re.fullmatch(r"(\w+://[^/]*/.*)@([^@]*)", address)
    return (match[1], match[2], mark + fragment) if match else (address, "", mark + fragment)
