"""`harness broken list`: each entry with its age and the number of tests that it covers."""

import datetime
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness.base.git import try_git
from harness.ledger.commands.evidence import known_ids
from harness.ledger.entry import Entry, Ledger
from harness.ledger.pattern import PatternIndex
from harness.model import Run

_BLAMED_LINE = re.compile(
    r"^(?P<commit>[0-9a-f]{40,}) \d+ (?P<number>\d+).*?"
    r"^author-time (?P<time>\d+).*?^\t(?P<text>[^\n]*)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class EntryRow:
    """An entry, with what git and the runs tell of it."""

    entry: Entry
    line: int
    #: The day of the commit that wrote the entry's oldest line, or None if it is not committed.
    added: datetime.date | None
    #: How many tests the entry names, or None if none of its suites was collected.
    tests: int | None


def list_entries(ledger: Ledger, path: Path, runs: Sequence[Run]) -> list[EntryRow]:
    """Return a row for each entry of the ledger at `path`, counting the tests in `runs`."""
    entries = ledger.entries
    patterns = PatternIndex(
        (one, index) for index, entry in enumerate(entries) for one in entry.patterns
    )
    suites = {run.environment.suite for run in runs}
    counted_suites = [suites.intersection(entry.suites or suites) for entry in entries]
    found = {
        (index, test)
        for run in runs
        for test in known_ids([run])
        for index in patterns.find(test)
        if run.environment.suite in counted_suites[index]
    }
    counts = Counter(index for index, _ in found)
    days = _commit_days(path)
    ends = [*ledger.lines[1:], max(days, default=0) + 1]
    return [
        EntryRow(
            entry,
            line,
            min((days[at] for at in range(line, max(end, line + 1)) if at in days), default=None),
            counts[index] if counted_suites[index] else None,
        )
        for index, (entry, line, end) in enumerate(zip(entries, ledger.lines, ends, strict=False))
    ]


def rows_as_json(rows: Sequence[EntryRow], today: datetime.date) -> dict[str, object]:
    """Return the document that `harness broken list --json` prints."""
    return {"format": 1, "entries": [_row_as_json(row, today) for row in rows]}


def _row_as_json(row: EntryRow, today: datetime.date) -> dict[str, object]:
    """Return a row with every key of an entry, also those that the ledger leaves out."""
    entry = row.entry
    return {
        "line": row.line,
        **dict.fromkeys(entry.__struct_fields__),
        **msgspec.to_builtins(entry),
        "test": entry.patterns,
        "flaky": entry.flaky,
        "expired": entry.has_expired(today),
        "added": row.added and row.added.isoformat(),
        "age_days": row.added and (today - row.added).days,
        "tests": row.tests,
    }


def _commit_days(path: Path) -> dict[int, datetime.date]:
    """Return the day on which each line of a file was written, by line number, as git tells it.

    Comments and empty lines are left out, since they may be older than the entry beside them.
    """
    path = path.resolve()
    if not path.exists() or not shutil.which("git"):
        return {}
    blame = try_git(path.parent, "blame", "-w", "-M", "--line-porcelain", "--", path.name).stdout
    return {
        int(line["number"]): datetime.datetime.fromtimestamp(int(line["time"]), datetime.UTC).date()
        for line in _BLAMED_LINE.finditer(blame)
        # A line that is not committed has a commit of all zeros.
        if line["commit"].strip("0") and not re.match(r"\s*(#|$)", line["text"])
    }
