"""`harness broken import`: entries from a plain list of test ids, or from JUnit XML."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.base.errors import InputError
from harness.base.files import decode, read_bytes, shown
from harness.base.redact import Redactor
from harness.config import Project
from harness.ledger.editing.file import Changes
from harness.ledger.entry import Entry, Ledger
from harness.ledger.importing.chooser import Chooser
from harness.ledger.importing.existing import ExistingTests
from harness.ledger.importing.junit import JUnitReader, is_xml
from harness.ledger.importing.plain_list import ListReader
from harness.ledger.pattern import PatternIndex, split_wildcards
from harness.ledger.when import When, one_or_more
from harness.model import Run

MAX_BYTES = 64 * 2**20


@dataclass(frozen=True)
class ImportRequest:
    """The file to import, and what the user has said about its tests."""

    path: Path
    #: The project's root, which tells whether a name is that of a file.
    root: Path
    #: The reason for the tests that the file gives no reason for.
    reason: str | None = None
    when: When | None = None
    #: Whether a line matches anywhere in an id, as array-api-tests does.
    substring: bool = False


def existing_tests(project: Project, suites: Collection[str], runs: Sequence[Run]) -> ExistingTests:
    """Return what some collections show of the tests of these suites."""
    whole = {run.environment.suite for run in runs if not run.filtered}
    paths = [path for name in suites if name not in whole for path in project.suite(name).paths]
    return ExistingTests(project.root, (result for run in runs for result in run.tests), paths)


def plan_import(
    ledger: Ledger, request: ImportRequest, tests: ExistingTests | None = None
) -> Changes:
    """Return the entries to add for the tests in a file, less those that are listed already.

    Without `tests`, every id is taken as it is written. It is an error if the file has ids, and
    none of them can be listed.
    """
    name, redact = shown(request.path), Redactor()
    data = read_bytes(request.path, MAX_BYTES)
    chooser = Chooser(tests or ExistingTests(request.root, (), ()))
    if is_xml(data):
        junit = JUnitReader(name, request.root, chooser, redact.test_id)
        entries = junit.entries(data, request.reason)
    else:
        reader = ListReader(name, request.root, chooser, redact.test_id, request.substring)
        reason = request.reason or f"Imported from {request.path.name}."
        entries = list(reader.entries(decode(data, name).text, reason))
    if chooser.left_out and not entries:
        lines = [f"no id in {name} names exactly one test", *chooser.left_out.values()]
        fix = "correct the ids, or list them as they are with --unchecked"
        raise InputError(redact("\n  ".join(lines)), fix)
    added, repeated = _unlisted(entries, ledger, request.when)
    notes = chooser.notes() if entries else [f"{name} names no failing test"]
    if repeated:
        notes.append(f"{repeated} of the ids in {name} were repeated or listed already")
    masked = (
        replace(entry, reason=redact(entry.reason), issue=entry.issue and redact(entry.issue))
        for entry in added
    )
    return Changes(added=tuple(masked), notes=tuple(map(redact, notes)))


def _unlisted(
    entries: Iterable[Entry], ledger: Ledger, when: When | None
) -> tuple[list[Entry], int]:
    """Return the entries under `when` without the patterns that are listed, and count those."""
    relevant = [
        entry
        for entry in ledger.entries
        if entry.when in (None, when) and not entry.is_for_slowdowns
    ]
    listed = {_identity(entry, pattern) for entry in relevant for pattern in entry.patterns}
    any_failure = PatternIndex(
        (pattern, True)
        for entry in relevant
        if not (entry.outcome or entry.raises or entry.match)
        for pattern in entry.patterns
    )
    added, repeated = [], 0
    for entry in entries:
        unlisted = []
        for pattern in entry.patterns:
            test, *after_wildcards = split_wildcards(pattern)
            is_covered = not (entry.outcome or after_wildcards) and any_failure.find(test)
            if (identity := _identity(entry, pattern)) in listed or is_covered:
                repeated += 1
            else:
                listed.add(identity)
                unlisted.append(pattern)
        if unlisted:
            added.append(replace(entry, test=one_or_more(unlisted), when=when))
    return added, repeated


def _identity(entry: Entry, pattern: str) -> object:
    """Return a key that is equal for patterns that list the same thing.

    A crash or a timeout is a new fact about a test that is listed as failing, and a failure is
    one about a test that is listed as skipped.
    """
    kind = entry.is_for_skips, "crashed" in entry.outcomes, "timeout" in entry.outcomes
    return tuple(split_wildcards(pattern)), kind
