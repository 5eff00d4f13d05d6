r"""Patterns over pytest's ids.

`*` stands for any text and `\*` for a star; all else is literal. A pattern covers a test if it
matches the whole id, or the id of a folder, file, class or function above it.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from harness.model.test_ids import function_of

T = TypeVar("T")

_WILDCARD = re.compile(r"(?<!\\)\*+")
_ESCAPED_BY_PYTEST = re.compile(r"[^ -~]+")


def literal(test_id: str) -> str:
    """The pattern for this id and no other."""
    return test_id.replace("*", r"\*")


def pieces(pattern: str) -> list[str]:
    """The literal text before, between and after the wildcards."""
    pattern = pattern.removeprefix("./")
    if "::" not in pattern:
        pattern = pattern.rstrip("/")
    if "*" not in pattern:
        return [_escaped(pattern)]
    return [_escaped(piece.replace(r"\*", "*")) for piece in _WILDCARD.split(pattern)]


def scopes(test_id: str) -> list[str]:
    """The folders, file, classes and function that hold a test, outermost first, then the test."""
    function = function_of(test_id)
    found = [function[: cut.start()] for cut in re.finditer("/|::", function) if cut.start()]
    return [*found, function] if function == test_id else [*found, function, test_id]


def _escaped(text: str) -> str:
    """pytest writes `µ` as `\\xb5`. Patterns and ids are both compared in that spelling."""
    if text.isascii() and text.isprintable():
        return text
    return _ESCAPED_BY_PYTEST.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _ends_scope(test_id: str, position: int) -> bool:
    if position == len(test_id):
        return True
    end = len(function_of(test_id))
    return position == end or (position < end and test_id.startswith(("/", "::"), position))


class _Node(Generic[T]):
    __slots__ = ("edges", "star", "values")

    def __init__(self) -> None:
        self.edges: dict[str, tuple[str, _Node[T]]] = {}  # by the label's first character
        self.star: _Node[T] | None = None
        self.values: list[T] = []

    def grow(self, text: str) -> "_Node[T]":
        node = self
        while text:
            label, child = node.edges.setdefault(text[0], (text, _Node()))
            if not text.startswith(label):
                shared = 1
                while shared < len(text) and text[shared] == label[shared]:
                    shared += 1
                fork: _Node[T] = _Node()
                fork.edges[label[shared]] = label[shared:], child
                label, child = node.edges[text[0]] = label[:shared], fork
            node, text = child, text[len(label) :]
        return node

    def starts(self, text: str, position: int) -> Iterator[int]:
        """Where a wildcard that begins at `position` can hand over to an edge, in order."""
        if len(self.edges) != 1:
            yield from (at for at in range(position, len(text)) if text[at] in self.edges)
            return
        [(label, _)] = self.edges.values()
        while (position := text.find(label, position) + 1) > 0:
            yield position - 1


class Index(Generic[T]):
    """Many patterns, with a look-up that costs about the length of the id.

    Those without a wildcard are hashed, and the others share one radix tree. A wildcard is
    entered only once, at the earliest position. That loses no match, and it keeps a pattern with
    many stars from backtracking.
    """

    def __init__(self, patterns: Iterable[tuple[str, T]]) -> None:
        self._root: _Node[T] = _Node()
        self._literal: dict[str, list[T]] = {}
        self._by_function: dict[str, list[T]] = {}
        for pattern, value in patterns:
            first, *rest = pieces(pattern)
            if not rest:
                self._literal.setdefault(first, []).append(value)
                continue
            node = self._root.grow(first)
            for piece in rest:
                node.star = node.star or _Node()
                node = node.star.grow(piece)
            node.values.append(value)

    def find(self, test_id: str) -> list[T]:
        """The value of each pattern that covers the test."""
        text = _escaped(test_id)
        found = self._look_up(text) if self._literal else []
        return found + self._walk(text) if self._root.edges or self._root.star else found

    def _look_up(self, text: str) -> list[T]:
        function = function_of(text)
        if (above := self._by_function.get(function)) is None:
            above = [value for scope in scopes(function) for value in self._literal.get(scope, ())]
            self._by_function[function] = above
        return [*above] if function == text else [*above, *self._literal.get(text, ())]

    def _walk(self, text: str) -> list[T]:
        found: dict[_Node[T], None] = {}
        entered: set[_Node[T]] = set()
        walks: list[tuple[_Node[T], Iterable[int]]] = [(self._root, (0,))]
        for first, starts in walks:
            for position in starts:
                node = first
                while True:
                    if node.values and _ends_scope(text, position):
                        found[node] = None
                    if (star := node.star) and star not in entered:
                        entered.add(star)
                        found[star] = None
                        if star.edges:
                            walks.append((star, star.starts(text, position)))
                    edge = node.edges.get(text[position : position + 1])
                    if edge is None or not text.startswith(edge[0], position):
                        break
                    position += len(edge[0])
                    node = edge[1]
        return [value for node in found for value in node.values]
