"""`harness broken add`: entries for the failures that the ledger does not cover yet.

In a suite with `skips: listed`, a skip counts as one more way to fail. A failure that is known to
need a sanitizer is listed for that sanitizer alone.
"""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from harness.base.errors import InputError
from harness.ledger.commands.evidence import has_run, is_whole, known_ids, trusted_runs
from harness.ledger.editing.conditions import (
    describe_lock,
    intersect,
    isolating_when,
    separating_when,
)
from harness.ledger.editing.draft import draft_entry, entry_key
from harness.ledger.editing.file import Changes
from harness.ledger.editing.shortest_patterns import CollectionTree
from harness.ledger.entry import Entry, Ledger
from harness.ledger.findings import needed_mode
from harness.ledger.judge import Judge
from harness.ledger.matrix import Matrix
from harness.ledger.pattern import PatternIndex, pattern_for
from harness.ledger.when import ANYWHERE, When, one_or_more
from harness.model import Failure, Outcome, Run, Sanitizer


@dataclass(frozen=True)
class AddRequest:
    """What the user has said about the entries to add."""

    reason: str
    issue: str | None = None
    expires: datetime.date | None = None
    flaky: bool = False
    #: Patterns for the tests whose failures to take. Without any, all are taken.
    only: tuple[str, ...] = ()


class _Where(NamedTuple):
    """A `when` under which a test fails, and whether the test also passes there."""

    when: When
    flaky: bool


@dataclass
class _Group:
    """The tests that go into one entry, since they have the same cause and `when`."""

    when: When
    flaky: bool
    tests: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    #: Whether each suite that they failed in has a whole run, so a wider pattern can be checked.
    may_widen: bool = True


def plan_add(ledger: Ledger, runs: Sequence[Run], request: AddRequest, matrix: Matrix) -> Changes:
    """Return the entries to add, so that the failures in these runs are no longer regressions."""
    sound, notes = trusted_runs(runs)
    planner = _AddPlanner(ledger, sound, request, matrix)
    return Changes(added=planner.entries(), notes=(*notes, *planner.notes))


class _AddPlanner:
    """Turns the failures that the ledger does not cover into entries.

    It notes in which runs each test failed with each cause, and in which it passed. From these it
    chooses a `when` for the test, and then makes one entry of all the tests that have the same
    cause and `when`. A run's number is its index in `runs`.
    """

    def __init__(
        self, ledger: Ledger, runs: list[Run], request: AddRequest, matrix: Matrix
    ) -> None:
        self._runs, self._request, self._matrix = runs, request, matrix
        self.notes: dict[str, None] = {}
        #: For each cause and test, the numbers of the runs that it failed in, with the failures.
        self._failed: dict[tuple[object, str], list[tuple[int, Failure]]] = defaultdict(list)
        #: For the same, the sanitizer that each failure needs, or None if it may need none.
        self._modes: dict[tuple[object, str], set[Sanitizer | None]] = defaultdict(set)
        #: For each failing test, the numbers of the runs that it passed in.
        self._passed: dict[str, set[int]] = defaultdict(set)
        #: The same for the runs that it passed or failed in, where it needs no entry for a skip.
        self._ran: dict[str, set[int]] = defaultdict(set)
        self._cache: dict[object, list[_Where]] = {}
        self._read_failures(ledger)
        self._read_passes()

    def _read_failures(self, ledger: Ledger) -> None:
        only = PatternIndex((pattern, True) for pattern in self._request.only or ["*"])
        for number, run in enumerate(self._runs):
            judge = Judge(ledger, run.environment)
            for result in run.tests:
                unexpected = judge.unexpected(result)
                for failure in unexpected if unexpected and only.find(result.id) else ():
                    key = entry_key(failure), result.id
                    self._failed[key].append((number, failure))
                    self._modes[key].add(needed_mode(result, failure, run.environment.sanitize))
                    if listed := judge.entries_for(result.id):
                        note = (
                            f"{ledger.where(listed[0])} lists some of these tests with another "
                            "result; it was left as it is"
                        )
                        self.notes[note] = None

    def _read_passes(self) -> None:
        """Note where each failing test passed, and where it ran at all.

        A module that fails to import in one run counts as passing where a test in it passes.
        """
        failing = PatternIndex(
            (pattern_for(test), test) for test in {test for _, test in self._failed}
        )
        for number, run in enumerate(self._runs):
            for result in run.tests:
                has_passed = result.outcome is Outcome.PASSED and not result.retried
                for test in failing.find(result.id) if has_passed or has_run(result) else ():
                    self._ran[test].add(number)
                    if has_passed:
                        self._passed[test].add(number)

    def entries(self) -> tuple[Entry, ...]:
        """Return the new entries."""
        groups: dict[object, _Group] = {}
        whole_suites = {run.environment.suite for run in self._runs if is_whole(run)}
        for (cause, test), seen in self._failed.items():
            numbers = tuple(sorted({number for number, _ in seen}))
            is_skip = seen[0][1].outcome is Outcome.SKIPPED
            outside = (self._ran if is_skip else self._passed)[test]
            for when, flaky in self._where_sanitized(
                test, numbers, outside, self._modes[cause, test]
            ):
                group = groups.setdefault((cause, repr(when), flaky), _Group(when, flaky))
                group.tests.append(test)
                group.failures += [failure for _, failure in seen]
                group.may_widen &= all(
                    self._runs[n].environment.suite in whole_suites for n in numbers
                )
        tree = CollectionTree(known_ids(self._runs))
        return tuple(self._entry(group, tree) for group in groups.values())

    def _entry(self, group: _Group, tree: CollectionTree) -> Entry:
        patterns = (
            tree.patterns(group.tests) if group.may_widen else sorted(map(pattern_for, group.tests))
        )
        when = None if group.when == ANYWHERE else group.when
        request = self._request
        entry = draft_entry(patterns, group.failures, request.reason, when)
        flaky = group.flaky or request.flaky
        return replace(entry, flaky=flaky, issue=request.issue, expires=request.expires)

    def _where_sanitized(
        self, test: str, failed: tuple[int, ...], outside: set[int], modes: set[Sanitizer | None]
    ) -> list[_Where]:
        """Do as `_where`, within the sanitizers that the failures need, if each needs one."""
        if None in modes:
            return self._where(test, failed, outside)
        only = When(sanitize=one_or_more(sorted(filter(None, modes))))
        outside = {number for number in outside if only.holds(self._runs[number].environment)}
        return [
            _Where(when if when.sanitize else intersect(when, only), flaky)
            for when, flaky in self._where(test, failed, outside)
        ]

    def _where(self, test: str, failed: tuple[int, ...], outside: set[int]) -> list[_Where]:
        """Return each `when` that a test needs, given the runs that call for an entry and not."""
        passed = () if self._request.flaky else tuple(sorted(outside))
        not_run = set(self._matrix.paths) - {run.environment.suite for run in self._runs}
        is_shared = any(self._matrix.collects(suite, pattern_for(test)) for suite in not_run)
        key = failed, passed, is_shared
        if key not in self._cache:
            failed_runs = [self._runs[number] for number in failed]
            found = self._separate(test, failed_runs, [self._runs[number] for number in passed])
            if is_shared:  # Another suite has this test too, and nothing says that it fails there.
                suites = sorted({run.environment.suite for run in failed_runs})
                only = When(suite=one_or_more(suites))
                found = [
                    _Where(when if when.suite else intersect(when, only), flaky)
                    for when, flaky in found
                ]
            self._cache[key] = found
        return self._cache[key]

    def _separate(self, test: str, failed: list[Run], passed: list[Run]) -> list[_Where]:
        """Tell the failing runs from the passing ones: with one `when` if possible, or one each."""
        inside = [run.environment for run in failed]
        outside = [run.environment for run in passed]
        key_packages = self._matrix.key_packages
        if when := separating_when(inside, outside, key_packages):
            return [_Where(when, flaky=False)]
        found: list[_Where] = []
        for run in failed:
            if any(one.when.holds(run.environment) for one in found):
                continue
            when = isolating_when(run.environment, outside, key_packages)
            alike = [other for other in passed if when.holds(other.environment)]
            if alike:
                self._note_flaky(test, run, alike)
            found.append(_Where(when, flaky=bool(alike)))
        return found

    def _note_flaky(self, test: str, failed: Run, passed: list[Run]) -> None:
        """Tell the user that a test is listed as flaky, or refuse if a commit may explain it."""
        if all(run.environment.commit != failed.environment.commit for run in passed):
            raise InputError(
                f"{test} fails in run {failed.id} and passes in {passed[0].id}, "
                "and only their commits tell the two apart",
                "name the runs of one commit, or add --flaky",
            )
        where = describe_lock(failed.environment)
        self.notes[f"some tests both pass and fail in {where}, so they are listed as flaky"] = None
