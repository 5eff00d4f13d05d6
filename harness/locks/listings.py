"""Reads lists of what an environment held: the output of `pip freeze` and of `pip list`.

Such a list has lines that name no release which an index could serve. Whether one of them matters
depends on the suite, so it is set aside here and not refused.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import msgspec
from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError
from harness.base.redact import redact
from harness.base.text import gist
from harness.locks.lockfile import MAX_PINS, read_pin
from harness.locks.pins import Pin, normalise
from harness.locks.requirements import logical_lines

_NAME = r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?"
#: These start the messages of pip and uv, which a redirection may have put among the packages.
_MESSAGE = re.compile(
    r"(warning|deprecation|error|notice|hint):|\[notice\]|Using Python |You are using pip "
    r"|You should consider upgrading |Could not parse requirement",
    re.IGNORECASE,
)
_NAMES_PACKAGE = re.compile(rf"({_NAME})\s*($|[\[=<>!~@;])")
_EDITABLE = re.compile(r"(-e|--editable)[ =]*(?!git\+\S+#\S*\begg=)(\S.*)")
#: `pip freeze` names an editable package in its address, or in a comment on the line before.
_EGG = re.compile(rf"[#&]egg=({_NAME})")
_EDITABLE_COMMENT = re.compile(rf"#+ Editable .*\(({_NAME})==")
_TABLE_HEAD = re.compile(r"\s*Package\s+Version\b", re.IGNORECASE)
_FOLDER = re.compile(r"[/~]|[A-Za-z]:\\|\\\\")
_FORMATS = (
    "give a lock, a report, a uv.lock, a pylock.toml, or what `pip freeze` or `pip list` prints"
)


@dataclass
class Listing:
    """What another tool's file says of the packages of one environment."""

    pins: dict[str, Pin] = field(default_factory=dict)
    #: For each package that the file names and that makes no pin: the file, the line and why not.
    unusable: dict[str, str] = field(default_factory=dict)
    #: The pins of optional parts, which are installed only if the suite needs them.
    spare: dict[str, Pin] = field(default_factory=dict)
    #: The file and the line of each pin, where the format has lines.
    places: dict[str, str] = field(default_factory=dict)
    #: What else the user should know of how the file was read.
    notes: list[str] = field(default_factory=list)

    def add(self, pin: Pin, where: str) -> None:
        """Take a pin, or set its package aside if the pin can't be had or is not its only one."""
        known = self.pins.get(pin.name)
        if known and not known.same_release(pin):
            both = f"{known.label} and {pin.label}"
            self.set_aside(pin.name, f"{where}: {pin.name} is pinned twice, to {both}")
        elif cause := _why_unusable(pin):
            self.set_aside(pin.name, f"{where}: {cause}")
        elif pin.name not in self.unusable:
            self.pins[pin.name], self.places[pin.name] = pin, where
        if len(self.pins) > MAX_PINS:
            raise InputError(f"{where}: more than {MAX_PINS:,} pins", "check that it is a lock")

    def set_aside(self, name: str, why: str) -> None:
        """Record that a package has no usable pin."""
        self.pins.pop(normalise(name), None)
        self.unusable[normalise(name)] = gist(redact(why), 400)


def _why_unusable(pin: Pin) -> str:
    if pin.url:
        path = Path(unquote(urlsplit(pin.url).path))
        is_gone = pin.url.startswith("file:") and not os.path.isfile(path)  # noqa: PTH113
        return f"{pin.name} comes from {path}, which is no file here" if is_gone else ""
    try:
        Version(pin.version or "")
    except InvalidVersion:
        return f"{pin.version!r} is no version of {pin.name}"
    return ""


def read_listing(text: str, name: str, markers: dict[str, str]) -> Listing:
    """Read plain pins, or what `pip freeze` or `pip list` printed. Errors call the text `name`."""
    text = click.unstyle(text).replace("\N{NO-BREAK SPACE}", " ")  # It may be copied from a log.
    lines = text.split("\n")
    if start := re.search(r"^\s*\[\s*[{\]]", text, re.MULTILINE):
        return _read_json(text[start.start() :], name, text.count("\n", 0, start.start()))
    for index, line in enumerate(lines):
        if _TABLE_HEAD.match(line):
            return _read_table(lines, index, name)
    return _read_freeze(text, name, markers)


def _without_messages(lines: list[str]) -> Iterator[str]:
    """Yield the lines, with each message of pip's or uv's blanked, down to its indented lines."""
    is_message = False
    for line in lines:
        goes_on = is_message and line[:1].isspace() and not _NAMES_PACKAGE.match(line.strip())
        is_message = goes_on or bool(_MESSAGE.match(line.strip()))
        yield "" if is_message else line


def _read_freeze(text: str, name: str, markers: dict[str, str]) -> Listing:
    listing, previous = Listing(), ""
    for number, line in logical_lines("\n".join(_without_messages(text.split("\n")))):
        where = f"{name}:{number}"
        if editable := _EDITABLE.fullmatch(line):
            if named := _EGG.search(line) or _EDITABLE_COMMENT.match(previous):
                listing.set_aside(named[1], f"{where}: {named[1]} is an editable install")
            else:
                folder = gist(redact(editable[2]))
                listing.notes.append(f"left out {where}: {folder} is an editable install")
        elif not line.startswith("#"):
            _read_line(listing, line, where, markers)
        previous = line
    return listing


def _read_line(listing: Listing, line: str, where: str, markers: dict[str, str]) -> None:
    try:
        pin = read_pin(line, where, markers)
    except InputError as error:
        if named := _NAMES_PACKAGE.match(line):
            listing.set_aside(named[1], error.message)
        elif line.startswith("-") and "==" in line:  # pip lists a half-removed `pip` as `-ip`.
            listing.notes.append(f"left out {error.message}")
        else:
            raise InputError(error.message, f"correct or remove the line; {_FORMATS}") from None
    else:
        if pin:
            listing.add(pin, where)


def _read_table(lines: list[str], head: int, name: str) -> Listing:
    """Read the rows below the head of a table. Any folder in a row marks an editable install."""
    listing = Listing()
    # With `-v`, every row has one folder more, which is where the package is installed.
    usual_folders = int("installer" in lines[head].lower())
    for number, line in enumerate(_without_messages(lines[head + 1 :]), head + 2):
        where, words = f"{name}:{number}", line.partition("#")[0].split()
        if not words or words[0].startswith(("-", "~")):  # A rule, or a half-removed package.
            continue
        if len(words) < 2 or not re.fullmatch(_NAME, words[0]):
            message = f"{where}: {gist(redact(line), 60)!r} is no package with its version"
            raise InputError(message, "correct or remove the line")
        if sum(bool(_FOLDER.match(word)) for word in words[2:]) > usual_folders:
            listing.set_aside(words[0], f"{where}: {words[0]} is an editable install")
        else:
            listing.add(Pin(normalise(words[0]), words[1]), where)
    return listing


class _Row(msgspec.Struct):
    """One package of `pip list --format=json`."""

    name: str
    version: str
    editable_project_location: str | None = None


def _read_json(text: str, name: str, lines_before: int) -> Listing:
    try:
        # pip's notices may follow the list.
        rows = msgspec.convert(json.JSONDecoder().raw_decode(text.lstrip())[0], list[_Row])
    except json.JSONDecodeError as error:
        message = f"{name}:{lines_before + error.lineno}: this is not valid JSON: {error.msg}"
        raise InputError(message, "save the output of `pip list --format=json` again") from None
    except (msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{name} is no list of packages: {error}", _FORMATS) from None
    listing = Listing()
    for row in rows:
        row.name = row.name.strip()
        if not re.fullmatch(_NAME, row.name):
            listing.notes.append(f"left out {name}: {gist(row.name, 60)!r} is no package's name")
        elif row.editable_project_location:
            listing.set_aside(row.name, f"{name}: {row.name} is an editable install")
        else:
            listing.add(Pin(normalise(row.name), row.version), name)
    return listing
