"""Reads the locks of other tools that serve many machines at once: `uv.lock` and `pylock.toml`.

The pins are those for one Python and platform, with every dependency group and the extras that the
suite names. The pins of other extras are spare. Only versions and addresses are taken, since the
files come from the suite's own indexes.
"""

import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name

from harness import uv
from harness.base.errors import InputError
from harness.base.text import gist
from harness.locks.listings import Listing, read_listing
from harness.locks.lockfile import read_pin
from harness.locks.pins import Pin, normalise

_T = TypeVar("_T")
_RESTORE = "restore the file, or have its tool write it again"
#: An extra or a dependency group of `uv.lock`, like `("extra", "test")`.
_Part = tuple[str, str]


@dataclass(frozen=True)
class Wanted:
    """What to take from a universal lock."""

    #: The values of the environment markers.
    markers: dict[str, str]
    #: The normalised names of the suite's extras and dependency groups.
    extras: Collection[str] = ()
    groups: Collection[str] = ()


class _UvPackage(Struct, rename="kebab"):
    name: str
    source: dict[str, str]
    optional_dependencies: dict[str, Any] = {}
    dev_dependencies: dict[str, Any] = {}

    @property
    def folder(self) -> str | None:
        """The folder that the package comes from, or None if it is not a local one."""
        kinds = ("editable", "virtual", "directory", "path")
        return next((self.source[kind] for kind in kinds if kind in self.source), None)


class _UvManifest(Struct, rename="kebab"):
    members: list[str] = []
    dependency_groups: dict[str, Any] = {}


class _UvLock(Struct, rename="kebab"):
    version: int
    requires_python: str
    package: list[_UvPackage] = []
    manifest: _UvManifest = msgspec.field(default_factory=_UvManifest)
    conflicts: list[list[dict[str, str]]] = []


def read_uv_lock(text: str, name: str, wanted: Wanted) -> Listing:
    """Read a `uv.lock`. uv works out its forks, so only the names of its parts are read here."""
    lock = _load(text, name, _UvLock, "uv.lock")
    _check_python(lock.requires_python, name, wanted)
    root = next((package.name for package in lock.package if package.folder == "."), None)
    members = [one for one in lock.package if one.name in (root, *lock.manifest.members)]
    parts = {("extra", extra) for one in members for extra in one.optional_dependencies}
    parts |= {("group", group) for one in members for group in one.dev_dependencies}
    parts |= {("group", group) for group in lock.manifest.dependency_groups}
    asked = {("extra", one) for one in wanted.extras} | {("group", one) for one in wanted.groups}
    # Of those that conflict, the first is taken: one that the suite names, or else a group.
    ranked = sorted(parts, key=lambda part: (part not in asked, part[0] != "group", part))
    possible = list(_without_conflicts(ranked, lock.conflicts))

    def export(chosen: list[_Part]) -> Listing:
        extras = [part for kind, part in chosen if kind == "extra"]
        groups = [part for kind, part in chosen if kind == "group"]
        try:
            return read_listing(uv.export_lock(text, root, extras, groups), name, wanted.markers)
        except uv.Refusal as refusal:
            raise InputError(f"{name}: uv can't read it: {refusal}", _RESTORE) from None

    installed = [part for part in possible if part in asked or part[0] == "group"]
    listing = export(installed)
    listing.places.clear()  # Those are lines of uv's output.
    if installed != possible:
        listing.spare = export(possible).pins
    for kind, part in ranked:
        if (kind, part) not in possible:
            listing.notes.append(f"left out {name}: the {kind} {part} conflicts with another")
    for package in lock.package:
        if package.folder is not None and package.name not in listing.pins:
            listing.set_aside(package.name, f"{name}: {package.name} is a local package")
    return listing


def _without_conflicts(
    parts: list[_Part], conflicts: list[list[dict[str, str]]]
) -> Iterator[_Part]:
    """Yield each part that conflicts with none of those that were yielded before it."""
    sets = [{pair for item in conflict for pair in item.items()} for conflict in conflicts]
    excluded: set[_Part] = set()
    for part in parts:
        if part not in excluded:
            excluded.update(*(conflict for conflict in sets if part in conflict))
            yield part


class _Source(Struct, rename="kebab"):
    url: str = ""
    type: str = ""
    commit_id: str = ""
    subdirectory: str = ""


class _PylockPackage(Struct):
    name: str
    version: str = ""
    marker: str = ""
    vcs: _Source | None = None
    archive: _Source | None = None
    directory: _Source | None = None


class _Pylock(Struct, rename="kebab"):
    lock_version: str
    packages: list[_PylockPackage]
    requires_python: str = ""
    environments: list[str] = []
    extras: list[str] = []
    dependency_groups: list[str] = []
    default_groups: list[str] = []


def read_pylock(text: str, name: str, wanted: Wanted) -> Listing:
    """Read a `pylock.toml`, the standard lock of PEP 751."""
    lock = _load(text, name, _Pylock, "pylock.toml")
    if lock.lock_version.partition(".")[0] != "1":
        message = f"{name} has lock-version {gist(lock.lock_version, 20)}, and this harness reads 1"
        raise InputError(message, "upgrade harness")
    _check_python(lock.requires_python, name, wanted)
    if lock.environments and not any(
        _holds(one, name, wanted.markers) for one in lock.environments
    ):
        message = f"{name} is only for {gist(' or '.join(lock.environments))}"
        raise InputError(message, "give a lock for the suite's Python and platform")
    groups = {*lock.dependency_groups, *lock.default_groups}
    usual = {**wanted.markers, "extras": set(wanted.extras), "dependency_groups": groups}
    heads = [n for n, line in enumerate(text.split("\n"), 1) if line.strip() == "[[packages]]"]
    listing, others = Listing(), Listing()
    for index, package in enumerate(lock.packages):
        where = f"{name}:{heads[index]}" if len(heads) == len(lock.packages) else name
        if _holds(package.marker, where, usual):
            _add(listing, package, where)
        elif _holds(package.marker, where, {**usual, "extras": set(lock.extras)}):
            _add(others, package, where)
    listing.spare = others.pins
    listing.unusable |= {
        one: why for one, why in others.unusable.items() if one not in listing.pins
    }
    return listing


def _add(listing: Listing, package: _PylockPackage, where: str) -> None:
    try:
        name = canonicalize_name(package.name, validate=True)
    except InvalidName:
        message = f"{where}: {gist(package.name, 60)!r} is no package's name"
        raise InputError(message, _RESTORE) from None
    source = package.vcs or package.archive or package.directory
    if source is None:
        listing.add(Pin(normalise(name), package.version), where)
    elif not source.url:
        listing.set_aside(name, f"{where}: {name} is a local package")
    else:
        url = f"{source.type}+{source.url}@{source.commit_id}" if package.vcs else source.url
        folder = f"#subdirectory={source.subdirectory}" if source.subdirectory else ""
        if pin := read_pin(f"{name} @ {url}{folder}", where, {}):
            listing.add(pin, where)


def _holds(marker: str, where: str, values: dict[str, Any]) -> bool:
    try:
        return not marker or Marker(marker).evaluate(values)
    except (ValueError, KeyError, RecursionError):
        message = f"{where}: the marker {gist(marker, 80)!r} can't be evaluated"
        fix = "correct it; one on extras or dependency groups needs `packaging` 25 or later"
        raise InputError(message, fix) from None


def _load(text: str, name: str, kind: type[_T], format_name: str) -> _T:
    try:
        return msgspec.convert(tomllib.loads(text), kind)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        number = line[1] if line else text.count("\n") + 1
        raise InputError(f"{name}:{number}: this is not valid TOML: {error}", _RESTORE) from None
    except (msgspec.ValidationError, RecursionError) as error:
        fix = f"{_RESTORE}; another tool's lock must be exported as pylock.toml or as pins"
        raise InputError(f"{name} is no {format_name}: {error}", fix) from None


def _check_python(required: str, name: str, wanted: Wanted) -> None:
    """Refuse a lock for other Pythons, since its markers leave out what all of those share."""
    python = wanted.markers["python_full_version"]
    try:
        fits = SpecifierSet(required).contains(python)
    except InvalidSpecifier:
        message = f"{name}: requires-python can't be {gist(required, 60)!r}"
        raise InputError(message, _RESTORE) from None
    if not fits:
        message = f"{name} is for Python {required}, and the suite runs on {python}"
        raise InputError(message, "choose another with --python, or give a lock for this one")
