"""`harness broken check`: entries that have expired, can never apply, match no test or overlap."""

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from harness.base.errors import choose_from, closest
from harness.ledger.commands.evidence import known_ids
from harness.ledger.editing.render import when_text
from harness.ledger.entry import ORDINARY, Entry, Ledger
from harness.ledger.matrix import Matrix
from harness.ledger.pattern import Index, pieces
from harness.ledger.unmatched import Collection
from harness.ledger.when import When, each
from harness.locks import normalise
from harness.model import LockId, Outcome, Result, Run, Verdict
from harness.model.test_ids import function_of

_MACHINE_KEYS = ("platform", "arch", "driver", "gpu", "compute_capability")
_MAX_SUGGESTIONS = 100


@dataclass(frozen=True)
class Finding:
    #: The entry's position in the ledger.
    index: int
    message: str
    fix: str


@dataclass(frozen=True)
class Checked:
    findings: tuple[Finding, ...]
    #: Patterns that match no known test, but may match in a suite that was not collected.
    unverified: tuple[tuple[int, str], ...]


def check_ledger(
    ledger: Ledger, matrix: Matrix, runs: Sequence[Run], root: Path, today: datetime.date
) -> Checked:
    """Each of the runs names all the tests of its suite."""
    findings = [
        Finding(index, *found)
        for index, entry in enumerate(ledger.entries)
        for found in _faults(entry, matrix, today)
    ]
    elsewhere = (test for run in runs if run.shard for test in run.shard.elsewhere)
    collection = Collection(
        [
            *(result for run in runs for result in run.tests),
            *(Result(test, Outcome.NOT_RUN, Verdict.MISSING) for test in elsewhere),
        ]
    )
    unverified = []
    for count, (index, pattern) in enumerate(collection.unmatched(dict(enumerate(ledger.entries)))):
        entry = ledger.entries[index]
        if _was_collected(entry, pattern, matrix, runs) or _is_gone(pattern, root, collection):
            meant = collection.nearest(pattern) if count < _MAX_SUGGESTIONS else None
            findings.append(Finding(index, f"{pattern} matches no test", _remedy(pattern, meant)))
        else:
            unverified.append((index, pattern))
    findings += _overlaps(ledger, matrix, runs)
    return Checked(tuple(sorted(findings, key=lambda one: one.index)), tuple(unverified))


def _faults(entry: Entry, matrix: Matrix, today: datetime.date) -> Iterator[tuple[str, str]]:
    if entry.has_expired(today):
        yield f"this entry expired on {entry.expires}", "fix the bug, or move the date"
    deaths = [name for name in each(entry.raises) if re.match("SIG[A-Z]+$|CUDA_ERROR_", name)]
    if deaths and all(outcome in ORDINARY for outcome in entry.outcomes):
        yield f"{deaths[0]} is a crash, which this entry does not cover", "add 'outcome: crashed'"
    if not (when := entry.when):
        return
    if unknown := [name for name in each(when.suite) if name not in matrix.paths]:
        yield f"there is no suite '{unknown[0]}'", choose_from(unknown[0], matrix.paths)
    elif not matrix.locks_for(when):
        message = f"this entry can never apply: no lock meets {when_text(when)}"
        strangers = (name for name in when.packages if normalise(name) not in matrix.packages)
        meant = next(filter(None, (closest(name, matrix.packages) for name in strangers)), None)
        yield (
            message,
            f"did you mean '{meant}'?" if meant else "correct 'when', or remove the entry",
        )


def _was_collected(entry: Entry, pattern: str, matrix: Matrix, runs: Sequence[Run]) -> bool:
    """Whether each suite that the pattern could be for was collected under a lock that fits."""
    locks = [one for one in matrix.locks_for(entry.when) if matrix.collects(one.suite, pattern)]
    seen = {
        run.environment.suite
        for run in runs
        for one in locks
        if LockId.of(one) == LockId.of(run.environment)
    }
    return seen == {lock.suite for lock in locks}


def _is_gone(pattern: str, root: Path, collection: Collection) -> bool:
    """What the files alone show, for a suite that this machine can't collect."""
    head, *wild = pieces(function_of(pattern))
    path, _, inside = head.partition("::")
    if not head.isascii() or "\\" in head or (wild and not inside):
        return False
    try:
        if not (root / path).exists():
            return True
        if wild or not inside or collection.has_function(head):
            return False
        source = (root / path).read_text(errors="replace")
    except OSError:
        return False
    names = inside.split("::")
    if collection.has_file(path):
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
    entries = ledger.entries
    patterns = [(one, index) for index, entry in enumerate(entries) for one in entry.patterns]
    tree = Index(patterns)
    # A pattern is a test of its own, so that overlaps also show in suites that weren't collected.
    samples = [*known_ids(runs), *("*".join(pieces(pattern)) for pattern, _ in patterns)]
    examples: dict[tuple[int, ...], str] = {}
    for test in samples:
        examples.setdefault(tuple(sorted(set(tree.find(test)))), test)
    reported = set()
    for listing, test in examples.items():
        for first, second in combinations(listing, 2):
            if second not in reported and _may_coincide(entries[first], entries[second], matrix):
                reported.add(second)
                message = f"this entry overlaps the one on line {ledger.lines[first]}: both cover"
                fix = "remove one, or tell them apart with 'when', 'raises' or 'match'"
                yield Finding(second, f"{message} {test}", fix)


def _may_coincide(one: Entry, other: Entry, matrix: Matrix) -> bool:
    """Whether one failure could be covered by both. Values that differ are taken as disjoint."""
    whens = [entry.when or When() for entry in (one, other)]
    pairs = [(one.outcomes, other.outcomes), (one.raises, other.raises), (one.match, other.match)]
    pairs += [(getattr(whens[0], key), getattr(whens[1], key)) for key in _MACHINE_KEYS]
    if any(mine and theirs and set(each(mine)).isdisjoint(each(theirs)) for mine, theirs in pairs):
        return False
    shared = [lock for lock in matrix.locks_for(whens[0]) if lock in matrix.locks_for(whens[1])]
    # Without a written lock, bounds on a package can't be weighed against each other.
    doubtful = any(whens[1].packages.get(name, b) != b for name, b in whens[0].packages.items())
    return any(lock.lock or not doubtful for lock in shared)
