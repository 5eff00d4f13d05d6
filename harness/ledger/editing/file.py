"""Edits to the ledger's file, which keep the comments, order and layout of all else."""

import difflib
import fcntl
import os
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from harness.base import yamlfile
from harness.base.errors import InputError
from harness.base.files import decode, read_bytes, shown, write_atomic
from harness.ledger.editing.render import inline, render_entry, scalar
from harness.ledger.editing.yaml_layout import Layout, Part, Splice
from harness.ledger.entry import Entry, Ledger, parse_ledger
from harness.ledger.when import each


@dataclass(frozen=True)
class Changes:
    #: By position: the entries that take one's place. The first differs in `test` and `when` alone.
    replaced: Mapping[int, tuple[Entry, ...]] = field(default_factory=dict)
    added: tuple[Entry, ...] = ()
    #: What was left undone or had to be guessed, for the user.
    notes: tuple[str, ...] = ()

    def applied_to(self, ledger: Ledger) -> list[Entry]:
        kept = (self.replaced.get(index, (entry,)) for index, entry in enumerate(ledger.entries))
        return [*(entry for entries in kept for entry in entries), *self.added]


class LedgerFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        data = read_bytes(path, yamlfile.MAX_BYTES) if path.exists() else b""
        self._saved = decode(data, shown(path))
        self.ledger = parse_ledger(self._saved.text, shown(path))

    def apply(self, changes: Changes, *, dry_run: bool = False) -> str:
        """Write the changes, unless it is a dry run, and return them as a diff."""
        before, name = self._saved.text, self.ledger.name
        after = edited(before, self.ledger, changes)
        if len(data := self._saved.encode(after)) > yamlfile.MAX_BYTES:
            message = f"{name} would be larger than the limit of {yamlfile.MAX_BYTES >> 20} MiB"
            raise InputError(message, "list whole functions or files instead of single tests")
        if after != before and not dry_run:
            write_atomic(self.path, data)
        old, new = (text.splitlines() for text in (before, after))
        return "".join(
            f"{line}\n" for line in difflib.unified_diff(old, new, name, name, lineterm="")
        )


@contextmanager
def open_ledger(path: Path) -> Iterator[LedgerFile]:
    """Two edits at once take turns. The folder is locked, since the file gets replaced."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems can't lock a folder
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield LedgerFile(path)
    finally:
        os.close(handle)


def edited(text: str, ledger: Ledger, changes: Changes) -> str:
    """The new text is read back, and must hold exactly the entries that were meant."""
    if not changes.replaced and not changes.added:
        return text
    meant = [_meaning(entry) for entry in changes.applied_to(ledger)]
    for spell_out in (False, True):
        new = text if text.endswith("\n") or not text else f"{text}\n"
        if changes.replaced:
            new = _Editor(new, ledger).replace(changes.replaced, spell_out)
        if changes.added:
            new = _append(new, changes.added)
        with suppress(InputError):
            if [_meaning(entry) for entry in parse_ledger(new).entries] == meant:
                return new
    raise InputError(
        f"{ledger.name} is laid out in a way that this edit would damage, so it was left as it is",
        "write it as a plain list, with each entry starting '- test:'",
    )


def _meaning(entry: Entry) -> object:
    return replace(entry, test=tuple(sorted(set(entry.patterns))), reason=entry.reason.strip())


def _append(text: str, entries: tuple[Entry, ...]) -> str:
    layout = Layout(text)
    root = layout.root
    if root and root.children and root.in_brackets:
        end = root.children[-1].end
        added = "".join(f",\n  {inline(_values(entry))}" for entry in entries)
        return layout.spliced([(end, end, added)])
    splices, indent, spacing = [], "", "\n"
    if root and root.children:
        indent = layout.indent(layout.dash(root.children[0]))
        if len(root.children) > 1 and "\n\n" not in text[root.start : root.end]:
            spacing = ""
    elif root:
        splices.append((root.start, root.end, ""))  # `[]` or `null`
    head = layout.spliced(splices, 0, layout.end)
    head = head if head.strip() else ""
    lead = spacing if head and not head.endswith("\n\n") else ""
    added = spacing.join(textwrap.indent(render_entry(entry), indent) for entry in entries)
    return head + lead + added + text[layout.end :]


def _values(entry: Entry) -> dict[str, Any]:
    values: dict[str, Any] = msgspec.to_builtins(entry)
    return values


class _Editor(Layout):
    def __init__(self, text: str, ledger: Ledger) -> None:
        super().__init__(text)
        assert self.root
        self._list, self._entries = self.root, ledger.entries
        self._lost: set[str] = set()

    def replace(self, replaced: Mapping[int, tuple[Entry, ...]], spell_out: bool) -> str:
        """With `spell_out`, each alias of an anchor in a changed entry gives way to its value."""
        items = []
        for index, (part, old) in enumerate(zip(self._list.children, self._entries, strict=True)):
            new = replaced.get(index, (old,))
            texts = [self._fresh(part, entry) for entry in new[1:]]
            items.append([self._updated(part, old, new[0]), *texts] if new else [])
            if spell_out and (index in replaced or self._uses_lost(part)):
                self._lost.update(part.names(aliases=False))
        return self.spliced([self.refill(self._list, items)])

    def _uses_lost(self, part: Part) -> bool:
        return bool(self._lost) and not self._lost.isdisjoint(part.names(aliases=True))

    def _fresh(self, part: Part, entry: Entry) -> str:
        if self._list.in_brackets:
            return inline(_values(entry))
        return textwrap.indent(render_entry(entry), self.indent(self.dash(part)))

    def _updated(self, part: Part, old: Entry, new: Entry) -> str:
        span = self.item_span(self._list, part)
        if old == new and not self._uses_lost(part):
            return self.spliced([], *span)
        if not self._is_plain_mapping(part):
            return self._fresh(part, new)
        return self.spliced(self._update_mapping(part, _values(old), _values(new)), *span)

    def _is_plain_mapping(self, part: Part) -> bool:
        merged = part.pairs().get("<<") if part.is_mapping else None
        return part.is_mapping and not (merged and self._uses_lost(merged[1]))

    def _update_mapping(
        self, part: Part, old: Mapping[str, Any], new: Mapping[str, Any]
    ) -> Iterator[Splice]:
        pairs = part.pairs()
        for name, value in new.items():
            if name not in pairs:
                if value != old.get(name):
                    yield self._insert(part, name, value)
                continue
            key, given = pairs[name]
            if self._uses_lost(given) or value != old.get(name):
                yield from self._update_value(part, key, given, old.get(name), value)

    def _update_value(
        self, owner: Part, key: Part, given: Part, old: Any, new: Any
    ) -> Iterator[Splice]:
        is_test = owner.pairs().get("test", (None,))[0] is key and "reason" in owner.pairs()
        if given.children and self._is_plain_mapping(given):
            yield from self._update_mapping(given, old, new)
        elif is_test and given.is_list and not self._uses_lost(given):
            yield self._update_patterns(given, old, each(new))
        elif is_test and not isinstance(new, str) and not owner.in_brackets:
            indent = self.indent(key.start)
            yield key.end, given.end, ":" + "".join(f"\n{indent}  - {scalar(one)}" for one in new)
        elif given.is_list and not given.in_brackets:
            yield key.end, given.end, f": {inline(new)}"
        else:
            yield given.start, given.end, inline(new, in_brackets=owner.in_brackets)

    def _update_patterns(self, part: Part, old: tuple[str, ...], new: tuple[str, ...]) -> Splice:
        """The new patterns go where the first one was taken out."""
        before, after = set(old), set(new)
        fresh = [scalar(one, part.in_brackets) for one in new if one not in before]
        if not part.in_brackets:
            fresh = [f"{self.indent(self.dash(part.children[0]))}- {one}\n" for one in fresh]
        items = [
            [self.spliced([], *self.item_span(part, child))] if pattern in after else []
            for child, pattern in zip(part.children, old, strict=True)
        ]
        next((item for item in items if not item), items[-1]).extend(fresh)
        return self.refill(part, items)

    def _insert(self, part: Part, name: str, value: object) -> Splice:
        _, previous = part.pairs().get("reason") or part.children[-2:]
        pair = f"{scalar(name, True)}: {inline(value, in_brackets=part.in_brackets)}"
        if part.in_brackets:
            return previous.end, previous.end, f", {pair}"
        end = self.line_end(previous.end)
        return end, end, f"{self.indent(part.children[0].start)}{pair}\n"
