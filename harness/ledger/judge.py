"""The judge, which turns each test's outcome into a verdict."""

from collections.abc import Iterable

from msgspec.structs import replace

from harness.config import Project
from harness.ledger.entry import ORDINARY_OUTCOMES, Ledger, today
from harness.ledger.pattern import PatternIndex
from harness.ledger.unmatched import CollectedTests, belongs_elsewhere
from harness.model import Environment, Failure, Listed, Outcome, Result, Sanitizer, Verdict

MAX_WARNINGS = 10


def failures_of(result: Result) -> tuple[Failure, ...]:
    """Return each failure of a result that has to be accounted for.

    A report may hold a failing outcome with no failure to go with it, and then one is made for it.
    """
    if not result.outcome.is_failure or any(f.outcome is result.outcome for f in result.failures):
        return result.failures
    return Failure(result.outcome), *result.failures


def skip_of(result: Result) -> tuple[Failure, ...]:
    """Return the skip of a result in the form that an entry is compared with, if it was skipped."""
    is_skipped = result.outcome is Outcome.SKIPPED and not result.failures
    return (Failure(Outcome.SKIPPED, message=result.reason),) if is_skipped else ()


def is_xfailed(failure: Failure) -> bool:
    """Say whether an xfail mark covers a failure. A mark never covers a crash or a timeout."""
    return failure.xfail and failure.outcome in ORDINARY_OUTCOMES


class Judge:
    """Gives verdicts by the entries of a ledger that apply in one environment.

    A test that failed is `broken` if an entry or an xfail mark covers each of its failures, or
    `flaky` if one of them takes a flaky entry. Otherwise it is a `regression`. A test that passed
    is `fixed` if it has a strict xfail mark. Otherwise it is `flaky` if a flaky entry names it or
    it needed a retry, and `fixed` if any other entry names it.

    A skip is a `skip`, but it is a `regression` if the suite has `skips: listed` and no entry
    covers it. That is all that `skips` decides: an entry means the same in every suite.
    """

    def __init__(self, ledger: Ledger, environment: Environment) -> None:
        self._ledger = ledger
        self._suite = environment.suite
        self._must_list_skips = environment.skips == "listed"
        self._has_all_tools = environment.sanitize is Sanitizer.ALL
        self._entries = {
            index: entry for index, entry in enumerate(ledger.entries) if entry.applies(environment)
        }
        self._patterns = PatternIndex(
            (pattern, index)
            for index, entry in self._entries.items()
            if not entry.is_for_slowdowns
            for pattern in entry.patterns
        )
        self._flaky = {index for index, entry in self._entries.items() if entry.flaky}
        #: A flaky entry for skips only allows them, and says nothing about a test that runs.
        self._allowing = {index for index in self._flaky if self._entries[index].is_for_skips}
        self._listed: dict[int, Listed] = {}

    def __call__(self, result: Result) -> Result:
        """Return the result with its verdict and its entry, in place of any that it had."""
        verdict, index = self._decide(result)
        if index is None:
            return replace(result, verdict=verdict, listed=None)
        if (listed := self._listed.get(index)) is None:
            entry = self._entries[index]
            listed = Listed(entry.reason.strip(), self._ledger.lines[index], entry.issue or "")
            self._listed[index] = listed
        return replace(result, verdict=verdict, listed=listed)

    def entries_for(self, test_id: str) -> list[int]:
        """Return the indexes of the entries that name a test, in the ledger's order."""
        found = self._patterns.find(test_id)
        return sorted(set(found)) if len(found) > 1 else found

    def unexpected(self, result: Result) -> list[Failure]:
        """Return the failures of a result that neither an entry nor an xfail mark covers.

        A skip is among them if the suite must list its skips.
        """
        found = failures_of(result) or (skip_of(result) if self._must_list_skips else ())
        indexes = self.entries_for(result.id) if found else []
        return [
            failure
            for failure in found
            if not is_xfailed(failure) and self._covering_entry(failure, indexes) is None
        ]

    def expects_death(self, test_id: str) -> bool:
        """Say whether an entry lists a crash, a timeout or a sanitizer's finding for a test."""
        entries = (self._entries[index] for index in self.entries_for(test_id))
        return any(
            entry.lists_findings or any(Outcome(one).ends_process for one in entry.outcomes)
            for entry in entries
        )

    def _decide(self, result: Result) -> tuple[Verdict, int | None]:
        """Return the verdict, and the index of the entry to show beside it."""
        if result.outcome is Outcome.NOT_RUN:
            return Verdict.MISSING, None
        indexes = self.entries_for(result.id)
        failures = failures_of(result)
        if result.outcome is Outcome.SKIPPED and not failures:
            return self._decide_skipped(skip_of(result)[0], indexes)
        if self._allowing:
            indexes = [index for index in indexes if index not in self._allowing]
        if failures:
            return self._decide_failed(failures, indexes)
        if result.xpass_strict:
            return Verdict.FIXED, None
        for index in indexes:
            if index in self._flaky:
                return Verdict.FLAKY, index
        if result.retried:
            return Verdict.FLAKY, next(iter(indexes), None)
        return (Verdict.FIXED, indexes[0]) if indexes else (Verdict.PASS, None)

    def _decide_skipped(self, skip: Failure, indexes: list[int]) -> tuple[Verdict, int | None]:
        index = self._covering_entry(skip, indexes)
        if index is None and self._must_list_skips:
            return Verdict.REGRESSION, next(
                (at for at in indexes if at not in self._allowing), None
            )
        return Verdict.SKIP, index

    def _decide_failed(
        self, failures: Iterable[Failure], indexes: list[int]
    ) -> tuple[Verdict, int | None]:
        deciding = None
        for failure in failures:
            index = self._covering_entry(failure, indexes)
            if index is None and not is_xfailed(failure):
                return Verdict.REGRESSION, indexes[0] if indexes else None
            if deciding is None or index in self._flaky:
                deciding = index
        return Verdict.FLAKY if deciding in self._flaky else Verdict.BROKEN, deciding

    def _covering_entry(self, failure: Failure, indexes: list[int]) -> int | None:
        """Return the index of an entry that covers a failure, preferring one that is not flaky."""
        found = None
        for index in indexes:
            entry = self._entries[index]
            # Under all tools, an entry for a stray access must not excuse a race, for example.
            if entry.covers(failure) and (not self._has_all_tools or entry.is_for_tool_of(failure)):
                if index not in self._flaky:
                    return index
                found = index
        return found

    def warnings(
        self, results: Iterable[Result], complete: bool, project: Project | None = None
    ) -> list[str]:
        """Return warnings about expired entries, and about patterns that match no test.

        Patterns are checked only if the results are `complete`, which means the whole suite. With
        `project`, a pattern that may be meant for another suite's folders is left alone.
        """
        where, now = self._ledger.where, today()
        expired = [
            f"{where(index)}: this entry expired on {entry.expires}: fix the bug or move the date"
            for index, entry in self._entries.items()
            if entry.has_expired(now)
        ]
        if not complete or not self._entries:
            return _capped(expired, len(expired))
        collection = CollectedTests(results)
        unmatched = [
            (index, pattern)
            for index, pattern in collection.unmatched(self._entries)
            if not belongs_elsewhere(pattern, self._entries[index], self._suite, project)
        ]
        messages = []
        for index, pattern in unmatched[:MAX_WARNINGS]:
            hint = f"; did you mean {meant}?" if (meant := collection.nearest(pattern)) else ""
            messages.append(f"{where(index)}: {pattern} matches no test{hint}")
        return _capped(expired, len(expired)) + _capped(messages, len(unmatched))


def _capped(warnings: list[str], total: int) -> list[str]:
    """Return the first few warnings, and a line that counts the rest of the `total`."""
    if total <= MAX_WARNINGS:
        return warnings
    return [*warnings[:MAX_WARNINGS], f"and {total - MAX_WARNINGS} more: harness broken check"]
