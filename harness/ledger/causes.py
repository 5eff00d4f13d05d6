"""The grouping of failures by their cause.

Two failures have one cause if they have the same outcome and exception, and the first lines of
their messages differ only in values, such as numbers, paths and quoted names. Two skips have one
cause only if they have the same reason, but for values that may change from run to run. Two
findings of a sanitizer have one cause if they have the same kind and kernel.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from msgspec import Struct

from harness.ledger.findings import is_finding
from harness.model import Failure, Outcome, Result

_MAX_HEADLINE = 300
_MAX_PATTERN = 100
_MAX_WILDCARDS = 3
_MAX_ALTERNATIVES = 4
_MAX_VALUE = 40
_ANY = ".*"

# This finds the values in a message. The text between them is the message's wording.
_VALUE = re.compile(
    r"""(
      (?<!\w)'[^']*'(?!\w) | (?<!\w)"[^"]*"(?!\w)           # quoted
    | <[^<>\s][^<>]*>                                       # a repr
    | \[[-+\w\s.,\[\]]*\] | \([-+\d\s.,]*\)                 # an array or a shape
    | (?<![\w/])[\w.~:-]*(?:/[\w.@+~*-]+){2,}/?             # a path
    | \*\*\*                                                # a masked secret
    | (?<!\w)[-+]?(?:nan|inf)\b
    | (?<!\w)[-+]?\w*\d(?:\w|[.,]\d|(?<=e)[-+]\d)*          # a number, or a word with one in it
    )""",
    re.VERBOSE,
)
# These values may differ in the next run, even if they are the same throughout this one.
_UNSTEADY = re.compile(r"0x[0-9a-f]|\d{4}|\d[.,]\d|\de[-+]|/.*/|\*\*\*|\btmp|[0-9a-f]{8}", re.I)
# This is the same, less the short numbers that someone may have typed into a test.
_COMPUTED = re.compile(r"0x[0-9a-f]|\d{5}|/.*/|\*\*\*|\btmp|[0-9a-f]{8}", re.I)


class Cause(Struct, frozen=True):
    """A group of results that fail in the same way."""

    outcome: Outcome
    raises: str
    #: The first line of the first result's message.
    message: str
    results: tuple[Result, ...]


def group_by_cause(results: Iterable[Result]) -> list[Cause]:
    """Put each result in one group, and return the groups with the largest first.

    A result that did not fail is grouped by its reason.
    """
    groups: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in results:
        groups[cause_of(main_failure(result))].append(result)
    causes = []
    for group in sorted(groups.values(), key=len, reverse=True):
        first = main_failure(group[0])
        causes.append(Cause(first.outcome, first.raises, headline(first.message), tuple(group)))
    return causes


def from_each_cause_in_turn(results: Iterable[Result]) -> list[Result]:
    """Return the results in an order in which the first few cover as many causes as they can."""
    turns = zip_longest(*(cause.results for cause in group_by_cause(results)))
    return [result for turn in turns for result in turn if result]


def main_failure(result: Result) -> Failure:
    """Return the failure that stands for a result: the first that has no xfail mark, if any.

    A sanitizer's finding goes before the others, which it may have caused.
    For a result without a failure, it makes one from the outcome and the reason.
    """
    if unmarked := [failure for failure in result.failures if not failure.xfail]:
        return next(filter(is_finding, unmarked), unmarked[0])
    return result.failures[0] if result.failures else Failure(result.outcome, message=result.reason)


def cause_of(failure: Failure) -> tuple[object, ...]:
    """Return a key that is equal for failures with one cause, by all that is known of them."""
    if finding := failure.finding:
        return "finding", finding.kind, finding.kernel
    return signature(failure)


def signature(failure: Failure) -> tuple[object, ...]:
    """Return a key that is equal for failures that look alike.

    It leaves out the `finding`, which only some runs fill in, so it compares between any two runs.
    """
    line = _split(headline(failure.message))
    if failure.outcome is Outcome.SKIPPED:  # "could not import 'scipy'" is all about its value.
        steady = tuple(None if _COMPUTED.search(value) else value for value in line.values)
        return failure.outcome, line.wording, steady
    return failure.outcome, failure.raises, line.wording


def headline(message: str) -> str:
    """Return the first line of a message, cut short if it is long."""
    return message.lstrip()[:_MAX_HEADLINE].partition("\n")[0].rstrip()


class _Line(NamedTuple):
    """A line of a message, taken apart. Each value lies between two parts of the wording."""

    wording: tuple[str, ...]
    values: tuple[str, ...]


@lru_cache(maxsize=4096)
def _split(line: str) -> _Line:
    parts = _VALUE.split(line)
    return _Line(wording=tuple(parts[::2]), values=tuple(parts[1::2]))


def message_pattern(messages: Sequence[str], *, is_typed: bool = False) -> str | None:
    """Return a short regex that finds each of the messages, or None if their wording differs.

    It keeps the values that name the bug, and has a wildcard for those that belong to one run.
    `is_typed` says that someone wrote the values by hand, as in the reason of a skip.
    """
    lines = {_split(headline(message)) for message in messages}
    wordings = {line.wording for line in lines}
    if len(wordings) != 1:
        return None
    [(opening, *rest)] = wordings
    # A bare `assert a == b` has no wording. Only its values tell it from the test's other asserts.
    is_bare = opening.removeprefix("AssertionError: ").startswith("assert ")
    pattern, wildcards = _escape(opening[:_MAX_PATTERN]), 0
    for position, words in enumerate(rest):
        values = sorted({line.values[position] for line in lines})
        # In "92 of 200", how many elements are wrong depends on the seed.
        part = _ANY if words == " of " else _value_pattern(values, is_bare or is_typed)
        if part == _ANY:
            wildcards += 1
        if wildcards > _MAX_WILDCARDS or len(pattern) >= _MAX_PATTERN:
            break
        pattern += part
        pattern += _escape(words[: max(0, _MAX_PATTERN - len(pattern))])
    pattern = re.sub(r"^(\.\*|\s)+|(?<!\\)(\.\*|\s)+$", "", pattern)
    return pattern if pattern and all(re.search(pattern, one) for one in messages) else None


def _value_pattern(values: list[str], is_typed: bool) -> str:
    """Return the regex for one place in the messages, given the values that were seen there."""
    unsteady = (_COMPUTED if is_typed else _UNSTEADY).search
    if len(values) > _MAX_ALTERNATIVES or any(len(v) > _MAX_VALUE or unsteady(v) for v in values):
        return _ANY
    if len(values) == 1:
        return _escape(values[0])
    return f"({'|'.join(map(_escape, values))})" if is_typed or values[0][0] in "'\"" else _ANY


def _escape(text: str) -> str:
    """Escape text for a regex. Unlike `re.escape`, it leaves spaces and hyphens readable."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)
