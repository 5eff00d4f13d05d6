"""The entries with `outcome: slower`, which accept that a benchmark has become slower."""

from harness.ledger.entry import Entry, Ledger
from harness.ledger.pattern import PatternIndex
from harness.model import Environment, Listed


class Slowdowns:
    """The entries that apply to one comparison.

    An entry must hold on the new side. If it names releases of packages, and the old side has
    those too, then both sides have that slowdown, and any difference between them is another one.
    """

    def __init__(self, ledger: Ledger, before: Environment, after: Environment) -> None:
        self._ledger = ledger
        self._patterns = PatternIndex(
            (pattern, index)
            for index, entry in enumerate(ledger.entries)
            if entry.is_for_slowdowns and entry.applies(after) and not _is_past(entry, before)
            for pattern in entry.patterns
        )

    def naming(self, test: str) -> list[str]:
        """Return the `file:line` of each entry that names a benchmark."""
        return [self._ledger.where(index) for index in sorted(set(self._patterns.find(test)))]

    def accepting(self, test: str, ratio: float) -> Listed | None:
        """Return the entry that allows a benchmark to be so many times as slow, if there is one."""
        for index in sorted(self._patterns.find(test)):
            entry = self._ledger.entries[index]
            if entry.ratio is None or ratio <= entry.ratio:
                return Listed(entry.reason.strip(), self._ledger.lines[index], entry.issue or "")
        return None


def _is_past(entry: Entry, before: Environment) -> bool:
    return bool(entry.when and entry.when.packages and entry.applies(before))
