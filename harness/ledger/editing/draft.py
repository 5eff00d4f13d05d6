"""Entries written from failures: one for each cause, as exact as the failures allow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from harness.ledger.causes import message_pattern, signature
from harness.ledger.editing.render import render_entry
from harness.ledger.entry import Entry, Expected, is_exception_name
from harness.ledger.judge import failures_of, is_xfailed
from harness.ledger.pattern import literal
from harness.ledger.when import When
from harness.model import Failure, Outcome, Result

T = TypeVar("T")


def entry_text(results: Iterable[Result], reason: str, when: When | None = None) -> str:
    """YAML to paste into the ledger, which makes these failing results `broken`."""
    return "".join(map(render_entry, _entries(results, reason, when)))


def _entries(results: Iterable[Result], reason: str, when: When | None) -> Iterator[Entry]:
    causes: dict[object, list[tuple[str, Failure]]] = defaultdict(list)
    for result in results:
        for failure in failures_of(result):
            if not is_xfailed(failure):
                causes[signature(failure)].append((result.id, failure))
    for found in causes.values():
        patterns = list(dict.fromkeys(literal(test_id) for test_id, _ in found))
        yield draft_entry(patterns, [failure for _, failure in found], reason, when)


def draft_entry(
    patterns: Sequence[str], failures: Sequence[Failure], reason: str, when: When | None
) -> Entry:
    """The failures have one signature."""
    first = failures[0]
    # What the supervisor says of a death names limits and processes, not the bug.
    has_message = first.outcome in (Outcome.FAILED, Outcome.ERROR)
    return Entry(
        test=one_or_more(patterns),
        reason=reason,
        when=when,
        outcome=Expected(first.outcome),
        raises=first.raises if is_exception_name(first.raises) else None,
        match=message_pattern([failure.message for failure in failures]) if has_message else None,
    )


def one_or_more(values: Sequence[T]) -> T | tuple[T, ...]:
    return values[0] if len(values) == 1 else tuple(values)
