"""Where each value of a YAML text lies, and splices that leave the text around it alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import yaml

#: The text from one offset to another, and what replaces it.
Splice = tuple[int, int, str]

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Part:
    """A scalar, an alias or a collection. A mapping's children are its keys and values in turn."""

    event: yaml.NodeEvent
    start: int
    end: int
    children: list["Part"] = field(default_factory=list)

    @property
    def is_list(self) -> bool:
        return isinstance(self.event, yaml.SequenceStartEvent)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def in_brackets(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))

    def pairs(self) -> dict[str, tuple["Part", "Part"]]:
        keys, values = self.children[::2], self.children[1::2]
        return {getattr(k.event, "value", ""): (k, v) for k, v in zip(keys, values, strict=True)}

    def names(self, *, aliases: bool) -> Iterator[str]:
        """The anchors that are used in it, or else those that are defined in it."""
        if self.event.anchor and isinstance(self.event, yaml.AliasEvent) == aliases:
            yield self.event.anchor
        for child in self.children:
            yield from child.names(aliases=aliases)


class Layout:
    def __init__(self, text: str) -> None:
        """`text` is valid YAML that ends with a newline."""
        self.text = text
        self.root: Part | None = None
        #: Before the `...` that closes the document, if there is one.
        self.end = len(text)
        self._lines = [0, *(found.end() for found in re.finditer("[\n\x85\u2028\u2029]", text))]
        self._read()

    def _read(self) -> None:
        open_parts: list[Part] = []
        for event in yaml.parse(self.text, _Loader):
            start, end = self._offset(event.start_mark), self._offset(event.end_mark)
            if isinstance(event, yaml.NodeEvent):
                # A folded or literal scalar takes in the empty lines after it.
                part = Part(event, start, start + len(self.text[start:end].rstrip()))
                if open_parts:
                    open_parts[-1].children.append(part)
                self.root = self.root or part
                if isinstance(event, yaml.CollectionStartEvent):
                    open_parts.append(part)
            elif isinstance(event, yaml.CollectionEndEvent):
                part = open_parts.pop()
                part.end = end if part.in_brackets else part.children[-1].end
            elif isinstance(event, yaml.DocumentEndEvent) and event.explicit:
                self.end = start

    def _offset(self, mark: Any) -> int:
        return self._lines[min(int(mark.line), len(self._lines) - 1)] + int(mark.column)

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        return self.text.index("\n", offset) + 1

    def indent(self, offset: int) -> str:
        return " " * (offset - self.line_start(offset))

    def dash(self, item: Part) -> int:
        """The `-` that opens an item of a list, which may be on a line of its own."""
        end = item.start
        while True:
            start = self.line_start(end)
            if found := re.match(r" *-(?!\S)", self.text[start:end]):
                return start + found.end() - 1
            end = start - 1

    def item_span(self, owner: Part, item: Part) -> tuple[int, int]:
        """Without brackets: its whole lines, with the comments that are indented under it."""
        if owner.in_brackets:
            return item.start, item.end
        dash, end = self.dash(item), self.line_end(item.end)
        under = re.compile(rf"({self.indent(dash)} +#.*\n)*").match(self.text, end)
        return self.line_start(dash), under.end() if under else end

    def spliced(self, splices: Iterable[Splice], start: int = 0, end: int | None = None) -> str:
        parts = []
        for begin, stop, text in sorted(splices, key=lambda splice: splice[:2]):
            parts += [self.text[start:begin], text]
            start = stop
        return "".join([*parts, self.text[start:end]])

    def refill(self, owner: Part, items: Sequence[Sequence[str]]) -> Splice:
        """Replace each item of a list by any number of texts, shaped as `item_span` cuts them."""
        spans = [self.item_span(owner, item) for item in owner.children]
        gaps = [self.text[one[1] : other[0]] for one, other in pairwise(spans)]
        if owner.in_brackets:
            return spans[0][0], spans[-1][1], _join_in_brackets(items, gaps)
        return spans[0][0], spans[-1][1], _join_lines(items, gaps)


def _join_in_brackets(items: Sequence[Sequence[str]], gaps: list[str]) -> str:
    text, pending = "", ""
    for texts, gap in zip(items, [*gaps, ""], strict=True):
        if texts:
            text, pending = text + pending + ", ".join(texts), gap
    return text + (pending if "#" in pending else "")


def _join_lines(items: Sequence[Sequence[str]], gaps: list[str]) -> str:
    """Comments between items stay. An item that goes takes one stretch of empty lines along."""
    spacing = "\n" if any(gap.startswith("\n") for gap in gaps) else ""
    parts, pending = [], ""
    for texts, gap in zip(items, [*gaps, None], strict=True):
        if texts:
            parts += [pending, spacing.join(texts)]
            pending = gap or ""
        elif gap is None:
            pending = pending if pending.strip() else ""
        elif pending.strip():
            pending += gap
        else:
            pending = pending + gap.lstrip("\n") if pending or not parts else gap
    return "".join([*parts, pending])
