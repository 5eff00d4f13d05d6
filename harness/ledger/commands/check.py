"""`harness broken check`: entries that have expired, can never apply, match no test or overlap."""

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from harness.base.errors import Exit, HarnessError, MachineError, choose_from, closest
from harness.ledger.commands.evidence import known_ids
from harness.ledger.editing.render import when_text
from harness.ledger.entry import Entry, Ledger
from harness.ledger.matrix import Matrix
from harness.ledger.pattern import PatternIndex, split_wildcards
from harness.ledger.unmatched import CollectedTests
from harness.ledger.when import ANYWHERE, LOCK_KEYS, When, as_tuple
from harness.locks import normalise
from harness.model import LockId, Outcome, Result, Run, Verdict, test_ids

_MACHINE_KEYS = [key for key in When.__struct_fields__ if key not in LOCK_KEYS]
_MAX_SUGGESTIONS = 100


@dataclass(frozen=True)
class Finding:
    """Something that is wrong with an entry, and what to do about it."""

    #: The entry's index in the ledger.
    index: int
    message: str
    fix: str


@dataclass(frozen=True)
class CheckResult:
    """What a check of the ledger found, and what it could not verify."""

    findings: tuple[Finding, ...]
    #: The patterns that match no known test, but may match in a suite that was not collected.
    #: Each comes after the index of its entry.
    unverified: tuple[tuple[int, str], ...]

    def exit_code(self, collection_errors: Sequence[HarnessError]) -> Exit:
        """Return the check's exit code, given why some suites were not collected.

        An unverified pattern fails the check only if the user can mend one of those errors. A
        lint job has no GPU, so a suite that the machine can't collect is no failure.
        """
        can_mend = any(not isinstance(error, MachineError) for error in collection_errors)
        return Exit.INPUT if self.findings or (self.unverified and can_mend) else Exit.OK


def check_ledger(
    ledger: Ledger, matrix: Matrix, runs: Sequence[Run], root: Path, today: datetime.date
) -> CheckResult:
    """Check each entry against the locks, the tests and the other entries.

    Each of the runs must name all the tests of its suite. For a suite without a run, the files
    under `root` are the only evidence.
    """
    findings = [
        Finding(index, *found)
        for index, entry in enumerate(ledger.entries)
        for found in _own_faults(entry, matrix, today)
    ]
    elsewhere = (test for run in runs if run.shard for test in run.shard.elsewhere)
    collected = CollectedTests(
        [
            *(result for run in runs for result in run.tests),
            *(Result(test, Outcome.NOT_RUN, Verdict.MISSING) for test in elsewhere),
        ]
    )
    unverified = []
    unmatched = collected.unmatched(dict(enumerate(ledger.entries)))
    for count, (index, pattern) in enumerate(unmatched):
        entry = ledger.entries[index]
        if _was_collected(entry, pattern, matrix, runs) or _is_gone(pattern, root, collected):
            meant = collected.nearest(pattern) if count < _MAX_SUGGESTIONS else None
            findings.append(Finding(index, f"{pattern} matches no test", _remedy(pattern, meant)))
        else:
            unverified.append((index, pattern))
    findings += _overlaps(ledger, matrix, runs)
    return CheckResult(tuple(sorted(findings, key=lambda one: one.index)), tuple(unverified))


def _own_faults(entry: Entry, matrix: Matrix, today: datetime.date) -> Iterator[tuple[str, str]]:
    """Yield a message and a fix for each fault of an entry that shows without any test."""
    if entry.has_expired(today):
        yield f"this entry expired on {entry.expires}", "fix the bug, or move the date"
    crashes = [name for name in as_tuple(entry.raises) if re.match("SIG[A-Z]+$|CUDA_ERROR_", name)]
    if entry.lists_findings:
        crashes = [name for name in crashes if name.startswith("SIG")]
    if crashes and not any(Outcome(outcome).ends_process for outcome in entry.outcomes):
        yield f"{crashes[0]} is a crash, which this entry does not cover", "add 'outcome: crashed'"
    if not (when := entry.when):
        return
    if unknown := [name for name in as_tuple(when.suite) if name not in matrix.paths]:
        yield f"there is no suite '{unknown[0]}'", choose_from(unknown[0], matrix.paths)
    elif not matrix.locks_for(when):
        message = f"this entry can never apply: no lock meets {when_text(when)}"
        unlocked = (name for name in when.packages if normalise(name) not in matrix.packages)
        meant = next(filter(None, (closest(name, matrix.packages) for name in unlocked)), None)
        fix = f"did you mean '{meant}'?" if meant else "correct 'when', or remove the entry"
        yield message, fix


def _was_collected(entry: Entry, pattern: str, matrix: Matrix, runs: Sequence[Run]) -> bool:
    """Say whether each suite that a pattern could be for was collected under a lock that fits."""
    locks = [one for one in matrix.locks_for(entry.when) if matrix.collects(one.suite, pattern)]
    seen = {
        run.environment.suite
        for run in runs
        for one in locks
        if LockId.of(one) == LockId.of(run.environment)
    }
    return seen == {lock.suite for lock in locks}


def _is_gone(pattern: str, root: Path, collected: CollectedTests) -> bool:
    """Say whether the files alone show that a pattern's test does not exist.

    This serves for a suite that this machine can't collect. In any doubt, the answer is no. A
    shared fixture may come from any file, so it is gone only with the scope that shares it.
    """
    head, *after_wildcards = split_wildcards(test_ids.function_of(test_ids.scope_of(pattern)))
    path, inside = test_ids.split(head)
    if not head.isascii() or "\\" in head or (after_wildcards and not inside):
        return False
    try:
        if not (root / path).exists():
            return True
        if after_wildcards or not inside or collected.has_function(head):
            return False
        source = (root / path).read_text(errors="replace")
    except OSError:
        return False
    names = test_ids.names_of(head)
    if collected.has_file(path):
        return names[-1] not in source
    if re.search(r"import \*|globals\(\)|setattr\(", source) or not path.endswith(".py"):
        return False
    # A class with a base may inherit the test from another file.
    may_inherit = len(names) > 1 and f"class {names[-2]}:" not in source
    return names[0] not in source or (names[-1] not in source and not may_inherit)


def _remedy(pattern: str, meant: str | None) -> str:
    if meant:
        return f"did you mean {meant}?"
    if "**" in pattern:
        return r"one * crosses folders already, and a literal star is \*"
    return "correct it, or remove it"


def _overlaps(ledger: Ledger, matrix: Matrix, runs: Sequence[Run]) -> Iterator[Finding]:
    """Yield a finding for each entry that may cover the same failure as an earlier one."""
    entries = ledger.entries
    patterns = [(one, index) for index, entry in enumerate(entries) for one in entry.patterns]
    pattern_index = PatternIndex(patterns)
    # A pattern is a test of its own, so that overlaps also show in suites that weren't collected.
    samples = [*known_ids(runs), *("*".join(split_wildcards(pattern)) for pattern, _ in patterns)]
    examples: dict[tuple[int, ...], str] = {}
    for test in samples:
        examples.setdefault(tuple(sorted(set(pattern_index.find(test)))), test)
    reported = set()
    for indexes, test in examples.items():
        for first, second in combinations(indexes, 2):
            if second not in reported and _may_coincide(entries[first], entries[second], matrix):
                reported.add(second)
                message = f"this entry overlaps the one on line {ledger.lines[first]}: both cover"
                fix = "remove one, or tell them apart with 'when', 'raises' or 'match'"
                yield Finding(second, f"{message} {test}", fix)


def _may_coincide(one: Entry, other: Entry, matrix: Matrix) -> bool:
    """Say whether two entries could cover one failure. Values that differ count as disjoint."""
    if one.ratio and other.ratio:
        return False  # Each accepts a step of its own.
    first, second = one.when or ANYWHERE, other.when or ANYWHERE
    pairs = [(one.outcomes, other.outcomes), (one.raises, other.raises), (one.match, other.match)]
    pairs += [(getattr(first, key), getattr(second, key)) for key in _MACHINE_KEYS]
    for mine, theirs in pairs:
        if mine and theirs and set(as_tuple(mine)).isdisjoint(as_tuple(theirs)):
            return False
    shared = [lock for lock in matrix.locks_for(first) if lock in matrix.locks_for(second)]
    # Without a written lock, bounds on a package can't be weighed against each other.
    bounds_differ = any(
        second.packages.get(name, bounds) != bounds for name, bounds in first.packages.items()
    )
    return any(lock.lock or not bounds_differ for lock in shared)
