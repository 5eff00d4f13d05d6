"""A bump in a terminal, and as a merge request's description."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.base.files import shown, write_all
from harness.base.redact import Redactor
from harness.base.text import gist, label, some
from harness.bisect import render as bisection
from harness.bump import wording
from harness.bump.result import Bump
from harness.locks.holds import Hold
from harness.reports import markdown, out_folder
from harness.reports.screen import Screen
from harness.runs.report_json import encode

FILES = ("bump.json", "bump.md")
_LOST = "Passed before, and no longer run"
_NAMED = 30


def clear(folder: Path) -> None:
    if out_folder.recorded(folder, "bump", Bump):
        out_folder.remove(folder, FILES[::-1])


def save(done: Bump, folder: Path) -> None:
    redact = Redactor()
    texts = encode(done).decode(), as_markdown(done)
    write_all({folder / name: redact(text) for name, text in zip(FILES, texts, strict=True)})


def show(done: Bump, folder: Path) -> None:
    screen, redact = Screen(), Redactor()
    for lock in done.locks:
        screen.section(wording.verdict(lock))
        rows = [[m.package, m.old or "absent", "->", m.new or "absent"] for m in lock.moves]
        if rows:
            screen.table(rows, left=4, indent="  ")
    if lost := _lost(done):
        screen.section(_LOST, "yellow")
        for text in lost:
            screen.line("  ", redact(label(text)))
    for title, holds in _hold_groups(done):
        screen.section(title)
        for hold in holds:
            screen.line(f"  {hold.constraint}{_where(hold)}: ", redact(label(hold.reason)))
    if done.skipped:
        screen.section("Not run here, and unchanged", "yellow")
    for one in done.skipped:
        screen.line(f"  {one.lock}: ", redact(one.reason))
    for item in done.stuck.unexplained if done.stuck else ():
        screen.section(f"Stuck: {item.reason}", "red")
        screen.line("  ", some([label(test) for test in item.tests], 10))
        screen.line(f"  Try: {item.fix}")
    screen.section(done.summary)
    screen.line(f"Summary: {shown(folder / 'bump.md')}")


def as_markdown(done: Bump) -> str:
    return "\n\n".join(filter(None, _paragraphs(done))) + "\n"


def _paragraphs(done: Bump) -> Iterator[str]:
    yield f"**{markdown.text(done.summary)}**"
    if lost := _lost(done):
        yield f"### {_LOST}"
        yield "\n".join(f"- {markdown.code(text)}" for text in lost)
    for item in done.stuck.unexplained if done.stuck else ():
        yield f"### Stuck: {markdown.text(item.reason)}"
        yield bisection.test_list(item.tests)
        yield f"Try: {markdown.text(item.fix)}."
    for title, holds in _hold_groups(done):
        yield f"### {title}"
        yield "\n".join(
            f"- {markdown.code(hold.constraint + _where(hold))}: {markdown.text(hold.reason)}"
            for hold in holds
        )
    for culprit in done.culprits:
        yield f"### Culprit: {markdown.text(culprit.headline)}"
        yield from bisection.evidence(culprit)
    if any(lock.moves for lock in done.locks):
        yield "### Upgraded"
        yield _table_of_moves(done)
    if done.locks:
        yield "### Tested"
        yield "\n".join(
            f"- {wording.verdict(lock, markdown.code(lock.lock))}" for lock in done.locks
        )
    if done.skipped:
        yield "### Not run here, and unchanged"
        yield "\n".join(
            f"- {markdown.code(one.lock)}: {markdown.text(one.reason)}" for one in done.skipped
        )


def _lost(done: Bump) -> list[str]:
    lost = {one.test: gist(one.reason) for lock in done.locks for one in lock.lost}
    more = [f"and {len(lost) - _NAMED:,} more in bump.json"] if len(lost) > _NAMED else []
    return [*(f"{test}: {lost[test]}" for test in list(lost)[:_NAMED]), *more]


def _table_of_moves(done: Bump) -> str:
    locks: dict[tuple[str, str, str], list[str]] = {}
    for lock in done.locks:
        for move in lock.moves:
            key = move.package, move.old or "absent", move.new or "absent"
            locks.setdefault(key, []).append(lock.lock.partition("/")[2].removesuffix(".txt"))
    rows = [["Package", "From", "To", "Locks"]]
    for cells, names in sorted(locks.items()):
        where = "all" if len(names) == len(done.locks) else ", ".join(names)
        rows.append([*(markdown.code(cell, in_table=True) for cell in cells), markdown.text(where)])
    return markdown.table(rows, left=4)


def _hold_groups(done: Bump) -> Iterator[tuple[str, Sequence[Hold]]]:
    groups = {"Held back": done.held, "Holds lifted": done.lifted, "Still held": done.kept}
    return ((title, holds) for title, holds in groups.items() if holds)


def _where(hold: Hold) -> str:
    places = [*(f"Python {python}" for python in hold.pythons), *hold.suites]
    return f" ({', '.join(places)})" if places else ""
