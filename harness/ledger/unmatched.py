"""Patterns that match no test, and the tests that they were probably meant for."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from posixpath import normpath

from harness.base.errors import closest
from harness.config import Project
from harness.ledger.entry import Entry
from harness.ledger.pattern import Index, literal, pieces, scopes
from harness.model import Result
from harness.model.test_ids import function_of

# Comparing strings is slow, so only those that share the longest start are compared.
_MAX_COMPARED = 500


def may_lie_in(pattern: str, scope: str) -> bool:
    """Whether a pattern could cover a test in this folder, file or class, whatever its name."""
    head, *rest = pieces(pattern)
    scope = pieces(literal(normpath(scope)))[0]
    if scope == "." or head.startswith((f"{scope}/", f"{scope}::")):
        return True
    return scope.startswith(head) if rest else head in scopes(scope)


def belongs_elsewhere(pattern: str, entry: Entry, suite: str, project: Project | None) -> bool:
    """Whether the pattern may be for tests that only another suite collects."""
    if project is None or suite not in project.config.suites:
        return False
    own = project.suite(suite)
    return any(
        may_lie_in(pattern, path)
        for name, other in project.config.suites.items()
        if name in (entry.suites or [name])
        for path in other.paths
        if path not in own.paths or other.pytest_args != own.pytest_args
    )


class Collection:
    """The tests that exist, as far as some results show."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.ids: dict[str, None] = {}
        #: Modules and classes that were skipped or failed as a whole, which hides their tests.
        self.closed: set[str] = set()
        for result in results:
            self.ids[result.id] = None
            if "::" not in result.id or any(one.phase == "collect" for one in result.failures):
                self.closed.add(result.id)

    def unmatched(self, entries: Mapping[int, Entry]) -> list[tuple[int, str]]:
        patterns = [(index, one) for index, entry in entries.items() for one in entry.patterns]
        tree = Index((pair[1], pair) for pair in patterns)
        matched = {pair for test_id in self.ids for pair in tree.find(test_id)}
        return [pair for pair in patterns if pair not in matched and not self.hides(pair[1])]

    def hides(self, pattern: str) -> bool:
        return any(may_lie_in(pattern, scope) for scope in self.closed)

    def has_file(self, path: str) -> bool:
        return path in self._names

    def has_function(self, scope: str) -> bool:
        path, _, name = scope.partition("::")
        return name in self._names.get(path, ())

    def nearest(self, pattern: str) -> str | None:
        """A pattern like this one that does match: after a rename, a move or a slip."""
        function = function_of(pattern)
        parameters = pattern[len(function) :]
        meant = self._nearest_scope(function)
        if meant is None or not parameters:
            return meant and literal(meant)
        cases = self._cases.get(meant, [])
        kept = Index([(literal(meant) + parameters, True)])
        if any(kept.find(meant + case) for case in cases):
            return literal(meant) + parameters
        return literal(meant + (_closest(pieces(literal(parameters))[0], cases) or ""))

    def _nearest_scope(self, scope: str) -> str | None:
        path, _, name = scope.replace("\\", "/").partition("::")
        if not name:
            return _closest(path, self._names) or self._nearest_scope(f"*::{path}")
        if name in self._names.get(path, ()):
            return f"{path}::{name}"
        if moved := [file for file, names in self._names.items() if name in names]:
            # A name that many files use was more likely renamed in place than moved.
            renamed = len(moved) > 1 and _closest(name, self._names.get(path, ()))
            return (
                f"{path}::{renamed}" if renamed else f"{_closest(path, moved) or moved[0]}::{name}"
            )
        file = path if path in self._names else _closest(path, self._names)
        files = [file] if file else self._names
        names = {one: file for file in files for one in self._names[file]}
        renamed = _closest(name, names)
        return renamed and f"{names[renamed]}::{renamed}"

    @cached_property
    def _cases(self) -> dict[str, list[str]]:
        cases = defaultdict(list)
        for test_id in self.ids:
            function = function_of(test_id)
            cases[function].append(test_id[len(function) :])
        return dict(cases)

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        """Each folder and file, with the classes and functions in it."""
        names: dict[str, set[str]] = {}
        for function in self._cases:
            for scope in scopes(function):
                path, _, name = scope.partition("::")
                names.setdefault(path, set()).update([name] if name else [])
        return names


def _closest(word: str, known: Iterable[str]) -> str | None:
    ordered = sorted(known)
    start = max(0, bisect(ordered, word) - _MAX_COMPARED // 2)
    return closest(word, ordered[start : start + _MAX_COMPARED])
