"""New entries, made from failures: one for each cause, and as exact as the failures allow."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from harness.ledger.causes import cause_of, message_pattern, signature
from harness.ledger.editing.conditions import intersect
from harness.ledger.editing.render import render_entry
from harness.ledger.entry import Entry, Expected, is_exception_name
from harness.ledger.findings import is_finding, names_to_list, needed_mode
from harness.ledger.judge import failures_of, is_xfailed, skip_of
from harness.ledger.pattern import pattern_for
from harness.ledger.when import ANYWHERE, When, one_or_more
from harness.model import Failure, Outcome, Result, Sanitizer


def entry_text(
    results: Iterable[Result],
    reason: str,
    when: When | None = None,
    *,
    flaky: bool = False,
    mode: Sanitizer = Sanitizer.NONE,
) -> str:
    """Return YAML to paste into the ledger, which makes these failures and skips green.

    `mode` is the sanitizer that the tests ran under.
    """
    entries = _entry_for_each_cause(results, reason, when, mode)
    if flaky:  # The values in its message are apt to differ in the next failure.
        entries = (replace(entry, flaky=True, match=None) for entry in entries)
    return "".join(map(render_entry, entries))


def slowdown_text(
    ratios: Mapping[str, float], reason: str, when: When | None, commit: str | None = None
) -> str:
    """Return YAML to paste into the ledger, which accepts that benchmarks are so much slower."""
    alike = defaultdict(list)
    for test, ratio in ratios.items():
        # Another machine will measure a little more or less.
        allowed = math.ceil(ratio * 1.2) if ratio >= 5 else math.ceil(round(ratio * 12, 6)) / 10
        alike[allowed].append(pattern_for(test))
    entries = (
        Entry(one_or_more(patterns), reason, when, Expected.SLOWER, ratio=allowed, commit=commit)
        for allowed, patterns in alike.items()
    )
    return "".join(map(render_entry, entries))


def _entry_for_each_cause(
    results: Iterable[Result], reason: str, when: When | None, mode: Sanitizer
) -> Iterator[Entry]:
    causes: dict[tuple[object, Sanitizer | None], list[tuple[str, Failure]]] = defaultdict(list)
    for result in results:
        for failure in failures_of(result) or skip_of(result):
            if not is_xfailed(failure):
                key = entry_key(failure), needed_mode(result, failure, mode)
                causes[key].append((result.id, failure))
    for (_, needed), found in causes.items():
        patterns = list(dict.fromkeys(pattern_for(test_id) for test_id, _ in found))
        where = intersect(when or ANYWHERE, When(sanitize=needed)) if needed else when
        yield draft_entry(patterns, [failure for _, failure in found], reason, where)


def entry_key(failure: Failure) -> object:
    """Return a key that is equal for the failures that one entry can list."""
    return cause_of(failure) if is_finding(failure) else signature(failure)


def draft_entry(
    patterns: Sequence[str], failures: Sequence[Failure], reason: str, when: When | None
) -> Entry:
    """Return an entry with the outcome, exception and message of failures that have one cause."""
    first = failures[0]
    if is_finding(first):
        # Its message holds sizes and lines, and the size also decides its outcome.
        names = list(filter(is_exception_name, names_to_list(failures)))
        listing = Entry(one_or_more(patterns), reason, when, raises=one_or_more(names) or None)
        if listing.lists_findings:
            return listing
        outcomes = sorted({Expected(failure.outcome) for failure in failures})
        return replace(listing, outcome=one_or_more(outcomes))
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
