"""`harness broken add`: entries for the failures that the ledger does not cover yet."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.base.errors import InputError
from harness.ledger.causes import signature
from harness.ledger.commands.evidence import is_whole, known_ids, trusted
from harness.ledger.editing.conditions import ANYWHERE, both, describe, narrowest, singled_out
from harness.ledger.editing.draft import draft_entry, one_or_more
from harness.ledger.editing.file import Changes
from harness.ledger.editing.shortest_patterns import Tree
from harness.ledger.entry import Entry, Ledger
from harness.ledger.judge import Judge
from harness.ledger.matrix import Matrix
from harness.ledger.pattern import Index, literal
from harness.ledger.when import When, each
from harness.model import Failure, Outcome, Run


@dataclass(frozen=True)
class Request:
    reason: str
    issue: str | None = None
    expires: datetime.date | None = None
    flaky: bool = False
    #: Patterns for the failures to take. Default: all.
    only: tuple[str, ...] = ()


@dataclass
class _Group:
    when: When
    flaky: bool
    tests: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    #: Some run that it failed in names all the other tests, so a wider pattern can be checked.
    whole: bool = True


def plan_add(ledger: Ledger, runs: Sequence[Run], request: Request, matrix: Matrix) -> Changes:
    sound, notes = trusted(runs)
    adder = _Adder(ledger, sound, request, matrix)
    return Changes(added=adder.entries(), notes=(*notes, *adder.notes))


class _Adder:
    def __init__(self, ledger: Ledger, runs: list[Run], request: Request, matrix: Matrix) -> None:
        self._runs, self._request, self._matrix = runs, request, matrix
        self.notes: dict[str, None] = {}
        #: By cause and test: the runs that it failed in, and how.
        self._failed: dict[tuple[object, str], list[tuple[int, Failure]]] = defaultdict(list)
        self._passed: dict[str, set[int]] = defaultdict(set)
        self._places: dict[object, list[tuple[When, bool]]] = {}
        self._read_failures(ledger)
        self._read_passes()

    def _read_failures(self, ledger: Ledger) -> None:
        only = Index((pattern, True) for pattern in self._request.only or ["*"])
        for number, run in enumerate(self._runs):
            judge = Judge(ledger, run.environment)
            for result in run.tests:
                if not (result.failures or result.outcome.is_failure) or not only.find(result.id):
                    continue
                for failure in judge.unexpected(result):
                    self._failed[signature(failure), result.id].append((number, failure))
                    for index in judge.listing(result.id)[:1]:
                        note = (
                            "lists some of these tests with another failure; it was left as it is"
                        )
                        self.notes[f"{ledger.where(index)} {note}"] = None

    def _read_passes(self) -> None:
        """A module that fails to import in one run has tests that pass in another."""
        failing = Index((literal(test), test) for test in {test for _, test in self._failed})
        for number, run in enumerate(self._runs):
            for result in run.tests:
                if result.outcome is Outcome.PASSED and not result.retried:
                    for test in failing.find(result.id):
                        self._passed[test].add(number)

    def entries(self) -> tuple[Entry, ...]:
        groups: dict[object, _Group] = {}
        whole_suites = {run.environment.suite for run in self._runs if is_whole(run)}
        for (cause, test), seen in self._failed.items():
            numbers = tuple(sorted({number for number, _ in seen}))
            for when, flaky in self._where(test, numbers):
                group = groups.setdefault((cause, repr(when), flaky), _Group(when, flaky))
                group.tests.append(test)
                group.failures += [failure for _, failure in seen]
                group.whole &= all(self._runs[n].environment.suite in whole_suites for n in numbers)
        tree = Tree(known_ids(self._runs))
        return tuple(self._entry(group, tree) for group in groups.values())

    def _entry(self, group: _Group, tree: Tree) -> Entry:
        patterns = tree.patterns(group.tests) if group.whole else sorted(map(literal, group.tests))
        when = None if group.when == ANYWHERE else group.when
        request = self._request
        entry = draft_entry(patterns, group.failures, request.reason, when)
        flaky = group.flaky or request.flaky
        return replace(entry, flaky=flaky, issue=request.issue, expires=request.expires)

    def _where(self, test: str, failed: tuple[int, ...]) -> list[tuple[When, bool]]:
        """Each `when` that the test needs, and whether it also passes there."""
        passed = () if self._request.flaky else tuple(sorted(self._passed[test]))
        unseen = set(self._matrix.paths) - {run.environment.suite for run in self._runs}
        shared = any(self._matrix.collects(suite, literal(test)) for suite in unseen)
        if (key := (failed, passed, shared)) not in self._places:
            places = self._separate(test, *([self._runs[n] for n in one] for one in key[:2]))
            if shared:  # another suite runs these tests too, and nothing says that they fail there
                suites = sorted({self._runs[number].environment.suite for number in failed})
                only = When(suite=one_or_more(suites))
                places = [(w if each(w.suite) else both(w, only), flaky) for w, flaky in places]
            self._places[key] = places
        return self._places[key]

    def _separate(self, test: str, failed: list[Run], passed: list[Run]) -> list[tuple[When, bool]]:
        inside, outside = ([run.environment for run in runs] for runs in (failed, passed))
        keys = self._matrix.key_packages
        if when := narrowest(inside, outside, keys):
            return [(when, False)]
        places: list[tuple[When, bool]] = []
        for run in failed:
            if any(when.holds(run.environment) for when, _ in places):
                continue
            when = singled_out(run.environment, outside, keys)
            twins = [other for other in passed if when.holds(other.environment)]
            if twins:
                self._explain_flaky(test, run, twins)
            places.append((when, bool(twins)))
        return places

    def _explain_flaky(self, test: str, failed: Run, passed: list[Run]) -> None:
        if all(run.environment.commit != failed.environment.commit for run in passed):
            raise InputError(
                f"{test} fails in run {failed.id} and passes in {passed[0].id}, "
                "and only their commits tell the two apart",
                "name the runs of one commit, or add --flaky",
            )
        where = describe(failed.environment)
        self.notes[f"some tests both pass and fail in {where}, so they are listed as flaky"] = None
