"""`harness broken import`: entries from a plain list of test ids, or from JUnit XML."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.base.errors import InputError
from harness.base.files import decode, read_bytes, shown
from harness.base.redact import Redactor
from harness.ledger.commands.import_junit import read_junit
from harness.ledger.editing.draft import one_or_more
from harness.ledger.editing.file import Changes
from harness.ledger.entry import Entry, Ledger
from harness.ledger.pattern import literal, pieces
from harness.ledger.when import When
from harness.model.test_ids import function_of

MAX_BYTES = 64 * 2**20
MAX_LINE = 10_000

_URL = re.compile(r"https?://[^\s<>()]*[^\s<>().,;]")
_ID = re.compile(r"(?:[^\s:\[#][^:\[#]*\.\w+|[^\s:\[#]*)(?:::[^\s:\[#]+)*(?:\[.*)?")
# Colours from a pasted log, and marks that editors don't show.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\ufeff\u200b\u2060]")


@dataclass(frozen=True)
class Source:
    path: Path
    #: The project's root, which tells whether a name is that of a file.
    root: Path
    #: For tests that the file gives no reason for.
    reason: str | None = None
    when: When | None = None
    #: Match each line anywhere in an id, as array-api-tests does.
    substring: bool = False


def plan_import(ledger: Ledger, source: Source) -> Changes:
    name = shown(source.path)
    data = read_bytes(source.path, MAX_BYTES)
    if data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
        entries = read_junit(data, name, source.root, source.reason)
    else:
        entries = list(_read_list(decode(data, name).text, name, source))
    listed = {
        _identity(entry, pattern)
        for entry in ledger.entries
        if entry.when in (None, source.when)
        for pattern in entry.patterns
    }
    added, repeated, redact = [], 0, Redactor()
    for entry in entries:
        fresh = []
        for pattern in entry.patterns:
            if (identity := _identity(entry, pattern)) in listed:
                repeated += 1
            else:
                listed.add(identity)
                fresh.append(pattern)
        if fresh:
            reason, issue = redact(entry.reason), entry.issue and redact(entry.issue)
            test = one_or_more(fresh)
            added.append(replace(entry, test=test, reason=reason, issue=issue, when=source.when))
    notes = [f"{repeated} of the tests in {name} were listed already"] if repeated else []
    return Changes(added=tuple(added), notes=tuple(notes if entries else [f"{name} names no test"]))


def _identity(entry: Entry, pattern: str) -> object:
    """A crash is a new fact about a test that is listed as failing."""
    return tuple(pieces(pattern)), "crashed" in entry.outcomes, "timeout" in entry.outcomes


def _read_list(text: str, name: str, source: Source) -> Iterator[Entry]:
    """A comment is the reason for the lines below it, up to the next empty line."""
    default = source.reason or f"Imported from {source.path.name}."
    groups: list[tuple[str, list[str]]] = []
    comment: list[str] = []
    previous, used = "", False
    for number, line in enumerate(text.split("\n"), 1):
        line = _INVISIBLE.sub("", line).strip()
        if len(line) > MAX_LINE:
            message = f"{name}:{number}: the line is longer than {MAX_LINE:,} characters"
            raise InputError(message, "write one id a line; its function covers a long one")
        if line.startswith("#"):
            remark = line.strip("#").strip()
            if not re.fullmatch(r"\S+\.py::\w+(::\w+)*(\[.*\])?|[-=*_]*", remark):
                fresh = used or not previous.startswith("#")
                comment, used = [remark] if fresh else [*comment, remark], False
        elif line:
            test, remark = _split_line(line, f"{name}:{number}")
            reason, used = remark or " ".join(comment) or default, True
            if not groups or groups[-1][0] != reason:
                groups.append((reason, []))
            groups[-1][1].append(_pattern(test, source))
        elif used:
            comment, used = [], False
        previous = line
    for reason, patterns in groups:
        issue = _URL.search(reason)
        yield Entry(tuple(patterns), reason, issue=issue[0] if issue else None)


def _split_line(line: str, where: str) -> tuple[str, str]:
    """The id, and the comment after it. Inside brackets, a # belongs to the id."""
    cuts = (cut for cut in re.finditer(r"\s#", line))
    cut = next((c for c in cuts if re.fullmatch(r"[^\[]*|.*\]\s*", line[: c.start()])), None)
    test, remark = (line[: cut.start()].rstrip(), line[cut.end() :]) if cut else (line, "")
    test = re.sub(r"^(FAILED|ERROR|XFAIL) (\S+?(?:\[.*?\])?)( - .*)?$", r"\2", test)
    function = function_of(test) if "::" in test else test.partition("[")[0]
    whole = "[" not in test or test.endswith("]") or test.count("[") > test.count("]")
    whole = whole and test.isprintable()
    if not _ID.fullmatch(test) or re.search(r"[,;\"'\t{}]|^- ", function) or not whole:
        fix = "write one id a line, like tests/test_a.py::test_b[1], and start comments with #"
        raise InputError(f"{where}: {line[:100]!r} is not a test's id", fix)
    return test, remark.strip()


def _pattern(test: str, source: Source) -> str:
    path, separator, rest = test.partition("::")
    if separator or "[" not in path:
        path = path.replace("\\", "/").removeprefix(f"{source.root}/")
    pattern = literal(path + separator + rest)
    if source.substring:
        return f"*{pattern}*"
    if test.count("[") > test.count("]") and not test.endswith("]"):
        pattern += "*"
    if re.match(r"[^\[]*/", path) or (path and os.path.exists(source.root / path)):  # noqa: PTH110
        return pattern
    # A file or a function without the path to it.
    return ("*/" if path.endswith(".py") else "*::" if path else "*") + pattern
