"""`harness broken list`: each entry with its age and the number of tests that it covers."""

import datetime
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.git import try_git
from harness.ledger.commands.evidence import known_ids
from harness.ledger.entry import Entry, Ledger
from harness.ledger.pattern import Index
from harness.model import Run


@dataclass(frozen=True)
class Row:
    entry: Entry
    line: int
    #: The day of the commit that wrote its oldest line; None if that is not in git.
    added: datetime.date | None
    #: None if no suite that it is for was collected.
    tests: int | None


def list_entries(ledger: Ledger, path: Path, runs: Sequence[Run]) -> list[Row]:
    entries = ledger.entries
    tree = Index((one, index) for index, entry in enumerate(entries) for one in entry.patterns)
    suites = {run.environment.suite for run in runs}
    meant = [suites.intersection(entry.suites or suites) for entry in entries]
    found = {
        (index, test)
        for run in runs
        for test in known_ids([run])
        for index in tree.find(test)
        if run.environment.suite in meant[index]
    }
    counts = Counter(index for index, _ in found)
    days = _days_written(path)
    ends = [*ledger.lines[1:], max(days, default=0) + 1]
    return [
        Row(
            entry,
            line,
            min((days[at] for at in range(line, max(end, line + 1)) if at in days), default=None),
            counts[index] if meant[index] else None,
        )
        for index, (entry, line, end) in enumerate(zip(entries, ledger.lines, ends, strict=False))
    ]


def _days_written(path: Path) -> dict[int, datetime.date]:
    """By line, but for comments and empty lines, which may be older than the entry beside them."""
    path = path.resolve()
    if not path.exists() or not shutil.which("git"):
        return {}
    blame = try_git(path.parent, "blame", "-w", "-M", "--line-porcelain", "--", path.name).stdout
    lines = re.finditer(
        r"(?ms)^([0-9a-f]{40,}) \d+ (\d+).*?^author-time (\d+).*?^\t([^\n]*)", blame
    )
    return {
        int(line[2]): datetime.datetime.fromtimestamp(int(line[3]), datetime.UTC).date()
        for line in lines
        if line[1].strip("0") and not re.match(r"\s*(#|$)", line[4])
    }
