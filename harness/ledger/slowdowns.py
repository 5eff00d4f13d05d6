"""The entries with `outcome: slower`, which accept that a benchmark has become slower."""

import math
from collections.abc import Callable

from harness.ledger.entry import Entry, Ledger
from harness.ledger.pattern import PatternIndex
from harness.model import Environment, Listed


class Slowdowns:
    """The entries that apply to one comparison.

    An entry must hold on the new side. If it names a commit or releases of packages, and the old
    side has those too, then both sides have that slowdown, and any difference is another one.
    """

    def __init__(
        self,
        ledger: Ledger,
        before: Environment,
        after: Environment,
        old_side_has: Callable[[str], bool],
    ) -> None:
        """`old_side_has` says whether a commit is in the history of the old side."""

        def is_past(entry: Entry) -> bool:
            if entry.commit:
                return old_side_has(entry.commit)
            return bool(entry.when and entry.when.packages and entry.applies(before))

        self._ledger = ledger
        self._patterns = PatternIndex(
            (pattern, index)
            for index, entry in enumerate(ledger.entries)
            if entry.is_for_slowdowns and entry.applies(after) and not is_past(entry)
            for pattern in entry.patterns
        )

    def naming(self, test: str) -> list[str]:
        """Return the `file:line` of each entry that names a benchmark."""
        return [self._ledger.where(index) for index in self._indexes(test)]

    def accepting(self, test: str, ratio: float) -> Listed | None:
        """Return a benchmark's first entry, if together its entries allow it to be so slow."""
        indexes = self._indexes(test)
        entries = [self._ledger.entries[index] for index in indexes]
        if not entries or ratio > math.prod(entry.ratio or math.inf for entry in entries):
            return None
        first = entries[0]
        return Listed(first.reason.strip(), self._ledger.lines[indexes[0]], first.issue or "")

    def _indexes(self, test: str) -> list[int]:
        return sorted(set(self._patterns.find(test)))
