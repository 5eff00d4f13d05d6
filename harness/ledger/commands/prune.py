"""`harness broken prune`: take out of the ledger what runs show to be fixed, and no more.

For each listed test, the runs in which it passed are set against the environments that still need
its entry: runs in which it failed or was skipped, and locks that no run speaks for. An entry
for skips is no longer needed where the test runs, even if it then fails.

A run speaks only for its own sanitizer. So a lock counts once for each sanitizer that the entry
names, or else for that of its suite.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.ledger.commands.evidence import has_run, is_whole, known_ids, trusted_runs
from harness.ledger.editing.conditions import (
    can_tell_apart,
    describe_lock,
    intersect,
    machines_without_a_run,
    narrowed_whens,
)
from harness.ledger.editing.file import Changes
from harness.ledger.editing.shortest_patterns import CollectionTree
from harness.ledger.entry import Entry, Ledger
from harness.ledger.judge import Judge, failures_of, skip_of
from harness.ledger.matrix import Matrix
from harness.ledger.pattern import PatternIndex, pattern_for, scopes, split_wildcards
from harness.ledger.unmatched import CollectedTests, ScopeIndex
from harness.ledger.versions import parse_version
from harness.ledger.when import ANYWHERE, When, installed_version, one_or_more
from harness.model import Environment, LockId, Result, Run, Sanitizer, Verdict, test_ids


@dataclass
class _TestRuns:
    """The numbers of the runs that hold one listed test. A run's number is its index."""

    fixed: set[int] = field(default_factory=set)
    #: Those in which it failed or was skipped as the entry lists, if only before a retry.
    failing: set[int] = field(default_factory=set)
    #: Those that name it at all, whatever became of it.
    present: set[int] = field(default_factory=set)


def plan_prune(
    ledger: Ledger, runs: Sequence[Run], matrix: Matrix, *, everywhere: bool = False
) -> Changes:
    """Return the changes that remove or narrow each entry that the runs show to be fixed.

    With `everywhere`, the runs also speak for the locks and machines that they were not made on.
    """
    sound, notes = trusted_runs(runs)
    evidence = _Evidence(ledger, sound)
    replaced = {}
    for index, runs_of in sorted(evidence.runs_of.items()):
        if any(one.fixed for one in runs_of.values()):
            pruner = _EntryPruner(ledger.entries[index], runs_of, evidence, matrix, everywhere)
            if (entries := pruner.entries()) != (ledger.entries[index],):
                replaced[index] = entries
            notes += [f"{ledger.where(index)}: {note}" for note in pruner.notes]
    notes += [
        f"{test} passes a strict xfail mark: remove the mark" for test in evidence.strict_xpasses
    ]
    return Changes(replaced, notes=tuple(notes))


class _Evidence:
    """What the runs show about each test that the ledger lists."""

    def __init__(self, ledger: Ledger, runs: list[Run]) -> None:
        self.runs, self._entries = runs, ledger.entries
        self.tree = CollectionTree(known_ids(runs))
        #: For each run, the modules and classes that did not load.
        self.unloaded = [CollectedTests(run.tests).unloaded for run in runs]
        self.unloaded_anywhere = ScopeIndex(set().union(*self.unloaded))
        self.strict_xpasses: dict[str, None] = {}
        #: The runs of each listed test, by the entry's index and then by the test.
        self.runs_of: dict[int, dict[str, _TestRuns]] = defaultdict(lambda: defaultdict(_TestRuns))
        for number, run in enumerate(runs):
            judge = Judge(ledger, run.environment)
            for result in run.tests:
                self._record(number, judge, result)
            for test in run.shard.elsewhere if run.shard else ():
                for index in judge.entries_for(test):
                    self.runs_of[index][test].present.add(number)
        self._link_modules()

    def _record(self, number: int, judge: Judge, result: Result) -> None:
        if result.xpass_strict:
            self.strict_xpasses[result.id] = None
        indexes = judge.entries_for(result.id)
        judged = judge(replace(result, xpass_strict=False)) if indexes else result
        for index in indexes:
            entry, runs = self._entries[index], self.runs_of[index][result.id]
            runs.present.add(number)
            if any(map(entry.covers, (*failures_of(result), *skip_of(result), *result.retried))):
                runs.failing.add(number)
            elif _is_over(entry, judged):
                runs.fixed.add(number)

    def _link_modules(self) -> None:
        """Count a module that did not load in one run as fixed where a test in it is fixed."""
        unloaded = set().union(*self.unloaded)
        for tests in self.runs_of.values() if unloaded else ():
            for test, runs in tests.items():
                for scope in unloaded.intersection(scopes(test)[:-1]) & tests.keys():
                    tests[scope].fixed |= runs.fixed

    def shows_absent(self, number: int, test: str) -> bool:
        """Say whether a run that does not name a test shows that its suite lacks the test."""
        return is_whole(self.runs[number]) and self.unloaded[number].isdisjoint(scopes(test))


def _is_over(entry: Entry, judged: Result) -> bool:
    """Say whether a result that an entry does not cover shows that its test can do without it."""
    if entry.flaky:
        return False
    if entry.is_for_skips:
        return has_run(judged) or (judged.verdict.is_green and judged.listed is not None)
    return judged.verdict is Verdict.FIXED


def _locks_in_each_mode(entry: Entry, matrix: Matrix) -> Iterator[Environment]:
    """Yield each lock under which an entry could hold, with each sanitizer that it names."""
    for lock in matrix.locks_for(entry.when):
        for mode in entry.sanitizers or [lock.sanitize]:
            if lock.cuda is not None or not mode.tools:
                yield replace(lock, sanitize=mode)


def _has_mode(ran: Environment, mode: Sanitizer, fixed: list[Environment]) -> bool:
    """Say whether a run speaks for a sanitizer. One with all tools does so only by a pass."""
    return ran.sanitize is mode or (mode in ran.sanitize.tools and ran in fixed)


class _EntryPruner:
    """Works out what takes the place of one entry, some of whose tests are fixed.

    It takes the entry's patterns one at a time, and finds for each test under a pattern the `when`s
    that the test still needs. If all its tests need the same ones, the pattern stays as it is.
    Otherwise it is split into narrower patterns. Last, the patterns are gathered into one entry for
    each `when`.
    """

    def __init__(
        self,
        entry: Entry,
        runs_of: dict[str, _TestRuns],
        evidence: _Evidence,
        matrix: Matrix,
        everywhere: bool,
    ) -> None:
        self._entry, self._runs_of, self._evidence, self._matrix = entry, runs_of, evidence, matrix
        self._when = entry.when or ANYWHERE
        self._environments = [run.environment for run in evidence.runs]
        #: The numbers of the runs in which the entry applies.
        self._applying = [n for n, env in enumerate(self._environments) if entry.applies(env)]
        self._locks = [] if everywhere else list(_locks_in_each_mode(entry, matrix))
        self._everywhere = everywhere
        self._key_packages = tuple(dict.fromkeys([*self._when.packages, *matrix.key_packages]))
        self._cache: dict[object, list[When]] = {}
        self._kept_for: dict[str, None] = {}
        self.notes: dict[str, None] = {}

    def entries(self) -> tuple[Entry, ...]:
        """Return the entries that take the place of this one. There are none if all is fixed."""
        covered = defaultdict(list)
        index = PatternIndex((pattern, pattern) for pattern in set(self._entry.patterns))
        for test in self._runs_of:
            for pattern in index.find(test):
                covered[pattern].append(test)
        groups: dict[str, tuple[When, dict[str, None]]] = {repr(self._when): (self._when, {})}
        for old in self._entry.patterns:
            for when, patterns in self._narrow_pattern(old, covered[old]):
                groups.setdefault(repr(when), (when, {}))[1].update(dict.fromkeys(patterns))
        if names := list(self._kept_for):
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            note = f"kept for {'; '.join(names[:3])}{more}, which no run speaks for"
            self.notes[f"{note}: add their runs, or use --everywhere"] = None
        return tuple(
            self._changed_entry(when, list(found)) for when, found in groups.values() if found
        )

    def _changed_entry(self, when: When, patterns: list[str]) -> Entry:
        entry = self._entry if when == self._when else replace(self._entry, when=when)
        if set(patterns) == set(entry.patterns):
            return entry
        return replace(entry, test=one_or_more(patterns))

    def _narrow_pattern(self, pattern: str, tests: list[str]) -> Iterator[tuple[When, list[str]]]:
        """Yield each `when` that the tests under a pattern still need, with its patterns."""
        fixed_in = {number for test in tests for number in self._runs_of[test].fixed}
        if not fixed_in or not self._knows_all_tests(pattern, tests, fixed_in):
            yield self._when, [pattern]
            return
        whens_by_test = [self._whens_for(test) for test in tests]
        if all(one == whens_by_test[0] for one in whens_by_test):
            yield from ((when, [pattern]) for when in whens_by_test[0])
            return
        # Another suite may collect other tests under the pattern, so there it has to stay whole.
        suites = {lock.suite for lock in self._locks if self._matrix.collects(lock.suite, pattern)}
        if other_suites := sorted(suites - self._whole_suites()):
            yield intersect(self._when, When(suite=one_or_more(other_suites))), [pattern]
            whens_by_test = [self._whens_for(test, self._whole_suites()) for test in tests]
        groups: dict[str, tuple[When, list[str]]] = {}
        for test, whens in zip(tests, whens_by_test, strict=True):
            for when in whens:
                groups.setdefault(repr(when), (when, []))[1].append(test)
        has_wildcard = len(split_wildcards(pattern)) > 1
        for when, still_listed in groups.values():
            if len(still_listed) == len(tests):
                yield when, [pattern]
            else:
                yield when, self._evidence.tree.patterns(still_listed, up_to_function=has_wildcard)

    def _whole_suites(self) -> frozenset[str]:
        """Return the suites that have a whole run in which the entry applies."""
        runs = (self._evidence.runs[number] for number in self._applying)
        return frozenset(run.environment.suite for run in runs if is_whole(run))

    def _knows_all_tests(self, pattern: str, tests: list[str], fixed_in: Iterable[int]) -> bool:
        """Say whether these are surely all the tests under a pattern, and leave a note if not."""
        [test, *others] = tests
        is_spelt_out = split_wildcards(pattern) == split_wildcards(pattern_for(test))
        if not others and is_spelt_out and not test_ids.is_path(test):
            return True
        if not {self._environments[number].suite for number in fixed_in} <= self._whole_suites():
            self.notes[f"kept {pattern}: only a run of the whole suite shows all its tests"] = None
            return False
        evidence, known = self._evidence, set(tests)
        whole = [evidence.unloaded[n] for n in self._applying if is_whole(evidence.runs[n])]
        for scope in evidence.unloaded_anywhere.reached_by(pattern):
            if scope not in known and all(scope in unloaded for unloaded in whole):
                note = f"kept {pattern}: it may cover tests in {scope}, which did not load"
                self.notes[note] = None
                return False
        return True

    def _whens_for(self, test: str, suites: frozenset[str] | None = None) -> list[When]:
        """Return the `when`s under which a test must stay listed, within `suites` if given.

        There are none if it is fixed everywhere. Tests with the same evidence share one answer.
        """
        runs = self._runs_of[test]
        undecided = [
            number
            for number in self._applying
            if number not in runs.fixed | runs.failing
            and (number in runs.present or not self._evidence.shows_absent(number, test))
        ]
        function = pattern_for(test_ids.function_of(test))
        collecting = [name for name in self._matrix.paths if self._matrix.collects(name, function)]
        key = repr((sorted(runs.fixed), sorted(runs.failing), undecided, collecting, suites))
        if key not in self._cache:
            fixed, failing, unsure = (
                [self._environments[number] for number in sorted(numbers)]
                for numbers in (runs.fixed, runs.failing, undecided)
            )
            base, not_run = self._when, self._without_a_run(fixed, collecting)
            if suites:
                base = intersect(base, When(suite=one_or_more(sorted(suites))))
                fixed, failing, unsure, not_run = (
                    [one for one in group if one.suite in suites]
                    for group in (fixed, failing, unsure, not_run)
                )
            self._cache[key] = self._narrow_when(test, base, fixed, failing, unsure, not_run)
        return self._cache[key]

    def _narrow_when(
        self,
        test: str,
        base: When,
        fixed: list[Environment],
        failing: list[Environment],
        unsure: list[Environment],
        not_run: list[Environment],
    ) -> list[When]:
        """Narrow `base` so that it leaves out where a test is fixed, and keeps the rest.

        `unsure` are the runs that say nothing of the test, as when it was skipped. A pass counts
        for those and for the environments that were `not_run` if no condition tells them from it.
        It does not count at all if no condition tells it from a failure.
        """
        for passed in list(fixed):
            if not all(can_tell_apart(one, passed, self._key_packages) for one in failing):
                where = describe_lock(passed)
                note = f"{test} both passes and fails in {where}: if that is so, mark it flaky"
                self.notes[note] = None
                fixed = [one for one in fixed if one is not passed]
        if not fixed:
            return [base]

        def is_distinct(environment: Environment) -> bool:
            return all(can_tell_apart(environment, one, self._key_packages) for one in fixed)

        unsure, not_run = list(filter(is_distinct, unsure)), list(filter(is_distinct, not_run))
        self._kept_for.update(dict.fromkeys(map(describe_lock, not_run)))
        return narrowed_whens(base, [*failing, *unsure, *not_run], fixed, self._key_packages)

    def _without_a_run(self, fixed: list[Environment], suites: list[str]) -> list[Environment]:
        """Return the locks, and the entry's machines and sanitizers, that no run stands for."""
        ran = [self._environments[number] for number in self._applying]
        not_run = [
            lock
            for lock in self._locks
            if lock.suite in suites
            and not any(
                _has_mode(one, lock.sanitize, fixed) and self._stands_for(one, lock) for one in ran
            )
        ]
        if fixed and not self._everywhere:
            not_run += machines_without_a_run(self._when, ran, fixed[0])
        elif fixed:
            not_run += (
                replace(fixed[0], sanitize=mode)
                for mode in self._entry.sanitizers
                if not any(_has_mode(one, mode, fixed) for one in ran)
            )
        return not_run

    def _stands_for(self, ran: Environment, lock: Environment) -> bool:
        """Say whether a run speaks for a lock.

        It must have been made under that lock, and with no newer key package, since that may be
        what fixed the bug.
        """
        for name in self._key_packages:
            had, locked = (
                parse_version(installed_version(one.packages, name)) for one in (ran, lock)
            )
            if had and locked and parse_version(had.public) != locked and had > locked:
                return False
        return LockId.of(ran) == LockId.of(lock)
