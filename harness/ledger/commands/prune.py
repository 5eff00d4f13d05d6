"""`harness broken prune`: take out of the ledger what runs show to be fixed, and no more.

For each listed test, the runs in which it passed are set against the places where its entry is
still needed: runs in which it failed or was skipped, and locks that no run speaks for.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.ledger.commands.evidence import is_whole, known_ids, trusted
from harness.ledger.editing.conditions import ANYWHERE, both, describe, differs, narrowed
from harness.ledger.editing.draft import one_or_more
from harness.ledger.editing.file import Changes
from harness.ledger.editing.shortest_patterns import Tree
from harness.ledger.entry import Entry, Ledger
from harness.ledger.judge import Judge, failures_of
from harness.ledger.matrix import Matrix
from harness.ledger.pattern import Index, literal, pieces, scopes
from harness.ledger.unmatched import Collection, may_lie_in
from harness.ledger.versions import parse_version
from harness.ledger.when import PLATFORMS, When, each, installed
from harness.model import Environment, Gpu, LockId, Result, Run, Verdict
from harness.model.test_ids import function_of

#: Where an entry is to list a test from now on: nowhere, if it is empty.
Places = list[When]


@dataclass
class _Seen:
    """The runs, by number, that hold one listed test."""

    fixed: set[int] = field(default_factory=set)
    failing: set[int] = field(default_factory=set)
    present: set[int] = field(default_factory=set)


def plan_prune(
    ledger: Ledger, runs: Sequence[Run], matrix: Matrix, *, everywhere: bool = False
) -> Changes:
    """With `everywhere`, the runs speak for the locks that they were not made under, too."""
    sound, notes = trusted(runs)
    evidence = _Evidence(ledger, sound)
    replaced = {}
    for index, seen in sorted(evidence.seen.items()):
        if any(one.fixed for one in seen.values()):
            pruner = _Pruner(ledger.entries[index], seen, evidence, matrix, everywhere)
            if (entries := pruner.entries()) != (ledger.entries[index],):
                replaced[index] = entries
            notes += [f"{ledger.where(index)}: {note}" for note in pruner.notes]
    notes += [f"{test} passes a strict xfail mark: remove the mark" for test in evidence.marked]
    return Changes(replaced, notes=tuple(notes))


class _Evidence:
    def __init__(self, ledger: Ledger, runs: list[Run]) -> None:
        self.runs, self._entries = runs, ledger.entries
        self.tree = Tree(known_ids(runs))
        self.closed = [Collection(run.tests).closed for run in runs]
        self.marked: dict[str, None] = {}
        #: By entry, then by test.
        self.seen: dict[int, dict[str, _Seen]] = defaultdict(lambda: defaultdict(_Seen))
        for number, run in enumerate(runs):
            judge = Judge(ledger, run.environment)
            for result in run.tests:
                self._record(number, judge, result)
            for test in run.shard.elsewhere if run.shard else ():
                for index in judge.listing(test):
                    self.seen[index][test].present.add(number)
        self._link_modules()

    def _record(self, number: int, judge: Judge, result: Result) -> None:
        if result.xpass_strict:
            self.marked[result.id] = None
        for index in judge.listing(result.id):
            seen = self.seen[index][result.id]
            seen.present.add(number)
            if any(map(self._entries[index].covers, (*failures_of(result), *result.retried))):
                seen.failing.add(number)
            elif judge(replace(result, xpass_strict=False)).verdict is Verdict.FIXED:
                seen.fixed.add(number)

    def _link_modules(self) -> None:
        """A module that did not load in one run is fixed in a run where a test in it passed."""
        closed = set().union(*self.closed)
        for tests in self.seen.values() if closed else ():
            for test, seen in tests.items():
                for scope in closed.intersection(scopes(test)[:-1]) & tests.keys():
                    tests[scope].fixed |= seen.fixed

    def shows_absent(self, number: int, test: str) -> bool:
        return is_whole(self.runs[number]) and self.closed[number].isdisjoint(scopes(test))


class _Pruner:
    def __init__(
        self,
        entry: Entry,
        seen: dict[str, _Seen],
        evidence: _Evidence,
        matrix: Matrix,
        everywhere: bool,
    ) -> None:
        self._entry, self._seen, self._evidence, self._matrix = entry, seen, evidence, matrix
        self._when = entry.when or ANYWHERE
        self._environments = [run.environment for run in evidence.runs]
        self._applying = [n for n, env in enumerate(self._environments) if entry.applies(env)]
        self._locks = [] if everywhere else matrix.locks_for(entry.when)
        self._everywhere = everywhere
        self._keys = tuple(dict.fromkeys([*self._when.packages, *matrix.key_packages]))
        self._known: dict[object, Places] = {}
        self._kept_for: dict[str, None] = {}
        self.notes: dict[str, None] = {}

    def entries(self) -> tuple[Entry, ...]:
        covered = defaultdict(list)
        index = Index((pattern, pattern) for pattern in set(self._entry.patterns))
        for test in self._seen:
            for pattern in index.find(test):
                covered[pattern].append(test)
        groups: dict[str, tuple[When, dict[str, None]]] = {repr(self._when): (self._when, {})}
        for old in self._entry.patterns:
            for when, patterns in self._narrow(old, covered[old]):
                groups.setdefault(repr(when), (when, {}))[1].update(dict.fromkeys(patterns))
        if names := list(self._kept_for):
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            note = f"kept for {'; '.join(names[:3])}{more}, which no run speaks for"
            self.notes[f"{note}: add their runs, or use --everywhere"] = None
        return tuple(self._variant(when, list(found)) for when, found in groups.values() if found)

    def _variant(self, when: When, patterns: list[str]) -> Entry:
        entry = self._entry if when == self._when else replace(self._entry, when=when)
        if set(patterns) == set(entry.patterns):
            return entry
        return replace(entry, test=one_or_more(patterns))

    def _narrow(self, pattern: str, tests: list[str]) -> Iterator[tuple[When, list[str]]]:
        fixed_in = {number for test in tests for number in self._seen[test].fixed}
        if not fixed_in or not self._knows_all(pattern, tests, fixed_in):
            yield self._when, [pattern]
            return
        places = [self._places(test) for test in tests]
        if all(one == places[0] for one in places):
            yield from ((when, [pattern]) for when in places[0])
            return
        # Another suite may collect other tests under the pattern, so there it has to stay whole.
        suites = {lock.suite for lock in self._locks if self._matrix.collects(lock.suite, pattern)}
        if unseen := sorted(suites - self._whole_suites()):
            yield both(self._when, When(suite=one_or_more(unseen))), [pattern]
            places = [self._places(test, self._whole_suites()) for test in tests]
        groups: dict[str, tuple[When, list[str]]] = {}
        for test, whens in zip(tests, places, strict=True):
            for when in whens:
                groups.setdefault(repr(when), (when, []))[1].append(test)
        wild = len(pieces(pattern)) > 1
        for when, wanted in groups.values():
            same = len(wanted) == len(tests)
            yield (
                when,
                [pattern] if same else self._evidence.tree.patterns(wanted, up_to_function=wild),
            )

    def _whole_suites(self) -> frozenset[str]:
        runs = (self._evidence.runs[number] for number in self._applying)
        return frozenset(run.environment.suite for run in runs if is_whole(run))

    def _knows_all(self, pattern: str, tests: list[str], fixed_in: Iterable[int]) -> bool:
        """Whether the pattern can cover no tests but these."""
        [test, *others] = tests
        if not others and pieces(pattern) == pieces(literal(test)) and "::" in test:
            return True
        if not {self._environments[number].suite for number in fixed_in} <= self._whole_suites():
            self.notes[f"kept {pattern}: only a run of the whole suite shows all its tests"] = None
            return False
        whole = [n for n in self._applying if is_whole(self._evidence.runs[n])]
        for scope in sorted(set.intersection(*(self._evidence.closed[n] for n in whole))):
            if scope not in tests and may_lie_in(pattern, scope):
                note = f"kept {pattern}: it may cover tests in {scope}, which did not load"
                self.notes[note] = None
                return False
        return True

    def _places(self, test: str, suites: frozenset[str] | None = None) -> Places:
        seen = self._seen[test]
        undecided = [
            number
            for number in self._applying
            if number not in seen.fixed | seen.failing
            and (number in seen.present or not self._evidence.shows_absent(number, test))
        ]
        function = literal(function_of(test))
        collecting = [name for name in self._matrix.paths if self._matrix.collects(name, function)]
        key = repr((sorted(seen.fixed), sorted(seen.failing), undecided, collecting, suites))
        if key not in self._known:
            fixed, failing, unsure = (
                [self._environments[number] for number in sorted(numbers)]
                for numbers in (seen.fixed, seen.failing, undecided)
            )
            base, unseen = self._when, self._unseen(fixed, collecting)
            if suites:
                base = both(base, When(suite=one_or_more(sorted(suites))))
                fixed, failing, unsure, unseen = (
                    [one for one in group if one.suite in suites]
                    for group in (fixed, failing, unsure, unseen)
                )
            self._known[key] = self._settle(test, base, fixed, failing, unsure, unseen)
        return self._known[key]

    def _settle(
        self,
        test: str,
        base: When,
        fixed: list[Environment],
        failing: list[Environment],
        unsure: list[Environment],
        unseen: list[Environment],
    ) -> Places:
        for twin in [one for one in fixed if not all(differs(k, one, self._keys) for k in failing)]:
            note = f"{test} both passes and fails in {describe(twin)}: if that is so, mark it flaky"
            self.notes[note] = None
            fixed = [one for one in fixed if one is not twin]
        if not fixed:
            return [base]
        unsure, unseen = (
            [one for one in group if all(differs(one, gone, self._keys) for gone in fixed)]
            for group in (unsure, unseen)
        )
        self._kept_for.update(dict.fromkeys(map(describe, unseen)))
        return narrowed(base, [*failing, *unsure, *unseen], fixed, self._keys)

    def _unseen(self, fixed: list[Environment], suites: list[str]) -> list[Environment]:
        """The locks, and the machines that the entry names, that none of the runs stands for."""
        ran = [self._environments[number] for number in self._applying]
        unseen = [
            lock
            for lock in self._locks
            if lock.suite in suites and not any(self._stands_for(one, lock) for one in ran)
        ]
        for key in ("gpu", "platform", "arch") if fixed and not self._everywhere else ():
            for name in each(getattr(self._when, key)):
                if not any(map(When(**{key: name}).holds, ran)):
                    unseen.append(_on_machine(fixed[0], key, name))
        return unseen

    def _stands_for(self, ran: Environment, lock: Environment) -> bool:
        """Not if the run had a newer package, which may be what fixed the bug."""
        for name in self._keys:
            had, locked = (parse_version(installed(one.packages, name)) for one in (ran, lock))
            if had and locked and parse_version(had.public) != locked and had > locked:
                return False
        return LockId.of(ran) == LockId.of(lock)


def _on_machine(environment: Environment, key: str, name: str) -> Environment:
    if key == "gpu":
        return replace(environment, gpus=(Gpu("", name, "", 0, 0),))
    return replace(environment, **{key: PLATFORMS[name.lower()] if key == "platform" else name})
