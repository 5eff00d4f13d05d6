"""Reading a requirements file by pip's grammar.

Lines are sorted by what they ask for, and requirements are left unparsed, since a warm run only
compares their text. A line that a lock can't honour comes back as `UNUSED`, with the reason.
"""

import os
import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Any, NoReturn

from msgspec import Struct

from harness.base.errors import InputError
from harness.base.files import read_text, shown
from harness.base.redact import redact
from harness.config.requirements import CREDENTIAL_FIX
from harness.locks.requirements import logical_lines, parse_requirement

MAX_INCLUDE_DEPTH = 20

_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_PATH = re.compile(r"\.{1,2}(?![\w.])|/|file:|[\w.-]+/|[\w.+-]+\.(whl|tar\.gz|zip)$")
_ADD_INDEX = "name the index in the suite's 'indexes'"
_NO_SUCH_KEY = "a suite has no such setting"
#: pip's other options. Each has its spellings, whether it takes a value, and what to do instead.
_UNUSED_OPTIONS = (
    ("-i --index-url --pypi-url", True, _ADD_INDEX),
    ("--extra-index-url", True, _ADD_INDEX),
    ("-f --find-links", True, "set UV_FIND_LINKS"),
    ("--no-index", False, "set UV_NO_INDEX"),
    ("--trusted-host", True, "set UV_INSECURE_HOST"),
    ("--pre", False, "use 'resolution: nightly', or a bound like >=2.0.dev0"),
    ("--all-releases", True, "use 'resolution: nightly', or a bound like >=2.0.dev0"),
    ("--only-final", True, _NO_SUCH_KEY),
    ("--no-binary", True, "a wheel is installed wherever there is one"),
    ("--only-binary", True, "a release that has no wheel is built"),
    ("--prefer-binary", False, "a release that has no wheel is built"),
    ("-C --config-settings", True, _NO_SUCH_KEY),
    ("--global-option", True, _NO_SUCH_KEY),
    ("--install-option", True, _NO_SUCH_KEY),
    # These need no word: a lock has hashes of its own, and they are always checked.
    ("--hash", True, ""),
    ("--require-hashes --no-require-hashes", False, ""),
    ("--use-feature", True, ""),
)


class Kind(Enum):
    """What a line of a requirements file asks for."""

    REQUIREMENT = auto()
    CONSTRAINT = auto()
    #: A package in a local folder, whose path starts where pip would be run.
    FOLDER = auto()
    UNUSED = auto()


class Line(Struct, frozen=True):
    """One thing that a requirements file asks for."""

    kind: Kind
    #: The requirement, the folder, or for `UNUSED` a sentence for the user.
    text: str
    #: Like `requirements.txt:3`.
    where: str
    #: Only a folder has these two.
    extras: tuple[str, ...] = ()
    editable: bool = False
    #: The address that an unused index option names. It may hold a secret.
    index: str = ""


def read_requirements(path: Path) -> Iterator[str]:
    """Yield the requirements of a pip file, and of the files that it includes with `-r`."""
    wanted = (line for line in read_lines(path) if line.kind is Kind.REQUIREMENT)
    return (str(parse_requirement(line.text, line.where)) for line in wanted)


def read_lines(
    path: Path, kind: Kind = Kind.REQUIREMENT, including: tuple[Path, ...] = ()
) -> Iterator[Line]:
    """Yield the lines of a pip file and of those that it includes. A plain line is of `kind`.

    `including` holds the files that led to this one.
    """
    if path.resolve() in including or len(including) > MAX_INCLUDE_DEPTH:
        raise InputError(f"{shown(path)} includes itself", "remove the '-r' line that does it")
    for number, written in logical_lines(read_text(path)):
        if written.startswith("#"):
            continue
        where = f"{shown(path)}:{number}"
        line = _VARIABLE.sub(lambda match: os.environ.get(match[1]) or match[0], written)
        text, *rest = re.split(r"(?:^|\s)(?=-)", line, maxsplit=1)
        options = _read_options(rest[0], where) if rest else {}
        for key, its_kind in ("-r", Kind.REQUIREMENT), ("-c", Kind.CONSTRAINT):
            for name in options.pop(key, ()):
                included = _included(path, _filled(name, where), where)
                yield from read_lines(included, its_kind, (*including, path.resolve()))
        editable = options.pop("-e", ())
        if target := (editable[0] if editable else text.strip()):
            if line != written and redact(target) != target:
                message = f"{where}: a variable here holds a secret, which would end up in the lock"
                raise InputError(message, CREDENTIAL_FIX)
            yield _package(_filled(target, where), kind, where, bool(editable))
        for flags, _, advice in _UNUSED_OPTIONS:
            if advice and flags in options:
                flag = next(one for one in flags.split() if one.startswith("--"))
                index = options[flags][0] if advice == _ADD_INDEX else ""
                yield Line(Kind.UNUSED, f"{flag} is not used: {advice}", where, index=index)


def _read_options(text: str, where: str) -> dict[str, Any]:
    """Return the values of each option of a line. Like pip, this leaves that to optparse."""
    import optparse
    import shlex

    class Parser(optparse.OptionParser):
        def error(self, msg: str) -> NoReturn:
            raise ValueError(msg)

    parser = Parser(add_help_option=False)
    for flags in ("-r", "--requirement"), ("-c", "--constraint"), ("-e", "--editable"):
        parser.add_option(*flags, dest=flags[0], action="append")
    for spellings, has_value, _ in _UNUSED_OPTIONS:
        action = "append" if has_value else "store_true"
        parser.add_option(*spellings.split(), dest=spellings, action=action)
    try:
        values, rest = parser.parse_args(shlex.split(text))
    except ValueError as error:
        raise InputError(f"{where}: {error}", "write the line as pip takes it") from None
    if rest:
        fix = "give each its own line, and put a path with spaces in quotes"
        raise InputError(f"{where}: {rest[0][:60]!r} follows an option, and would be lost", fix)
    return {name: value for name, value in vars(values).items() if value}


def _filled(text: str, where: str) -> str:
    """Return a text whose variables have been filled in, or raise an error for one that is left."""
    if unset := _VARIABLE.search(text):
        raise InputError(f"{where}: the variable {unset[1]} is not set", f"export {unset[1]}")
    return text


def _included(path: Path, name: str, where: str) -> Path:
    """Return the file that a `-r` or a `-c` in the file at `path` names."""
    if re.match(r"https?://", name):
        fix = "save that file in the repository, so that the locks can be checked offline"
        raise InputError(f"{where}: it includes a file from the network", fix)
    included = path.parent / name.removeprefix("file://")
    if not os.path.isfile(included):  # noqa: PTH113  # It does not raise for an overlong name.
        fix = "give its path from the folder of the file that includes it"
        raise InputError(f"{where}: {shown(included)} does not exist", fix)
    return included


def _package(text: str, kind: Kind, where: str, editable: bool) -> Line:
    """Return the line for a requirement, a URL or a local folder."""
    if wheel := re.fullmatch(r"(?:https?|file)://\S*/([\w.]+)-[^/\s]+\.whl(#\S*)?( *;.*)?", text):
        return Line(kind, f"{wheel[1]} @ {text}", where)
    if re.match(r"(\w+\+\w+|https?)://", text) and "egg=" not in text:
        fix = "write the package's name first, like name @ git+https://host/repo"
        raise InputError(f"{where}: this URL does not say which package it is", fix)
    if not _PATH.match(text) and not (editable and re.fullmatch(r"[\w.-]+(\[.*\])?", text)):
        return Line(kind, text, where)
    folder = re.fullmatch(
        r"(?:file:(?://)?)?([^;#\[]*?)(?:#egg=[\w.-]+)?(?:\[([\w., -]*)\])?", text
    )
    if not folder or kind is Kind.CONSTRAINT or folder[1].endswith((".whl", ".tar.gz", ".zip")):
        raise InputError(
            f"{where}: {text[:60]!r} is a local path, which a lock can't hold",
            "name a package's folder in the suite's 'project', or one of wheels in UV_FIND_LINKS",
        )
    extras = tuple(re.findall(r"[\w.-]+", folder[2] or ""))
    return Line(Kind.FOLDER, os.path.normpath(folder[1]), where, extras, editable)
