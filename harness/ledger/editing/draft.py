"""New entries, made from failures: one for each cause, and as exact as the failures allow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from harness.ledger.causes import message_pattern, signature
from harness.ledger.editing.render import render_entry
from harness.ledger.entry import Entry, Expected, is_exception_name
from harness.ledger.judge import failures_of, is_xfailed, skip_of
from harness.ledger.pattern import pattern_for
from harness.ledger.when import When, one_or_more
from harness.model import Failure, Outcome, Result


def entry_text(
    results: Iterable[Result], reason: str, when: When | None = None, *, flaky: bool = False
) -> str:
    """Return YAML to paste into the ledger, which makes these failures and skips green."""
    entries = _entry_for_each_cause(results, reason, when)
    if flaky:  # The values in its message are apt to differ in the next failure.
        entries = (replace(entry, flaky=True, match=None) for entry in entries)
    return "".join(map(render_entry, entries))


def _entry_for_each_cause(
    results: Iterable[Result], reason: str, when: When | None
) -> Iterator[Entry]:
    causes: dict[object, list[tuple[str, Failure]]] = defaultdict(list)
    for result in results:
        for failure in failures_of(result) or skip_of(result):
            if not is_xfailed(failure):
                causes[signature(failure)].append((result.id, failure))
    for found in causes.values():
        patterns = list(dict.fromkeys(pattern_for(test_id) for test_id, _ in found))
        yield draft_entry(patterns, [failure for _, failure in found], reason, when)


def draft_entry(
    patterns: Sequence[str], failures: Sequence[Failure], reason: str, when: When | None
) -> Entry:
    """Return an entry with the outcome, exception and message of failures that have one cause."""
    first = failures[0]
    # The message of a crash or a timeout names limits and processes, not the bug.
    messages = [] if first.outcome.ends_process else [failure.message for failure in failures]
    return Entry(
        test=one_or_more(patterns),
        reason=reason,
        when=when,
        outcome=Expected(first.outcome),
        raises=first.raises if is_exception_name(first.raises) else None,
        match=message_pattern(messages, is_typed=first.outcome is Outcome.SKIPPED),
    )
