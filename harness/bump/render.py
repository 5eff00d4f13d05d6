"""The words for a bump: its summary, its output in a terminal, and its files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.base.files import shown, write_all
from harness.base.redact import Redactor
from harness.base.text import count, gist, label, some
from harness.bisect import render_culprit
from harness.bisect.search.timing.comparison import Speed
from harness.bisect.slower import render as table
from harness.bump.result import Bump, Lost, Upgraded
from harness.locks.holds import Hold
from harness.model.lock_id import LOCK_FOLDER
from harness.reports import markdown, out_folder
from harness.reports.screen import Screen
from harness.runs.report_json import encode

_MAX_NAMED = 30


def summary(locks: Sequence[Upgraded], held: Sequence[Hold], lifted: Sequence[Hold]) -> str:
    """Return what a green bump did in one line, like "Upgrade 2 packages; hold numpy"."""
    clauses = []
    if moved := {move.package for lock in locks for move in lock.moves}:
        clauses.append(f"upgrade {count(len(moved), 'package')}")
    for verb, holds in (("hold", held), ("lift the hold on", lifted)):
        if holds:
            clauses.append(f"{verb} {some(sorted({hold.name for hold in holds}))}")
    if lost := {one.test for lock in locks for one in lock.lost}:
        clauses.append(f"stop running {count(len(lost), 'test')} that passed before")
    if slower := {test for lock in locks for item in lock.slower for test in item.tests}:
        clauses.append(f"leave {count(len(slower), 'benchmark')} slower")
    text = "; ".join(clauses) or "nothing to upgrade"
    return text[0].upper() + text[1:]


def lock_line(lock: Upgraded, name: str = "") -> str:
    """Return how a lock's run went, in one line that starts with `name` or else with its path."""
    state = f"no failure, but {no_longer_run(lock.lost)}" if lock.lost else "green"
    skips = f", {lock.skips:,} of them skipped" if lock.skips else ""
    timed = f"; benchmarks: {table.tally(lock.benchmarks)}" if lock.benchmarks else ""
    return f"{name or lock.lock}: {state} ({count(lock.tests, 'test')}{skips}{timed})"


def no_longer_run(lost: Sequence[Lost]) -> str:
    """Return a clause that counts the tests which an upgrade stops running."""
    return f"the upgrade stops running {count(len(lost), 'test')} that passed before"


def clear(folder: Path) -> None:
    """Remove the files of the previous bump, so that they can't pass for those of this one."""
    if out_folder.recorded(folder, "bump", Bump):
        out_folder.remove(folder, ["bump.md", "bump.json"])


def save(done: Bump, folder: Path) -> None:
    """Write `bump.json` and `bump.md`."""
    redact = Redactor()
    files = {"bump.json": encode(done).decode(), "bump.md": as_markdown(done)}
    write_all({folder / name: redact(text) for name, text in files.items()})


def show(done: Bump, folder: Path) -> None:
    """Print a bump whose files are in `folder`."""
    screen, redact = Screen(), Redactor()
    for lock in done.locks:
        screen.section(lock_line(lock))
        rows = [[m.package, m.old or "absent", "->", m.new or "absent"] for m in lock.moves]
        if rows:
            screen.table(rows, left=4, indent="  ")
    for title, lines in _caveats(done):
        screen.section(title, "yellow")
        for text in lines:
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
    """Return the text of `bump.md`, which is the description for a merge request."""
    return "\n\n".join(filter(None, _paragraphs(done))) + "\n"


def _paragraphs(done: Bump) -> Iterator[str]:
    yield f"**{markdown.text(done.summary)}**"
    for title, lines in _caveats(done):
        yield f"### {title}"
        yield "\n".join(f"- {markdown.code(text)}" for text in lines)
    for item in done.stuck.unexplained if done.stuck else ():
        yield f"### Stuck: {markdown.text(item.reason)}"
        yield render_culprit.tests_as_list(item.tests)
        yield f"Try: {markdown.text(item.fix)}."
    for title, holds in _hold_groups(done):
        yield f"### {title}"
        yield "\n".join(
            f"- {markdown.code(hold.constraint + _where(hold))}: {markdown.text(hold.reason)}"
            for hold in holds
        )
    for culprit in done.culprits:
        yield from render_culprit.as_bump_section(culprit)
    if any(lock.moves for lock in done.locks):
        yield "### Upgraded"
        yield _table_of_moves(done)
    if done.locks:
        yield "### Tested"
        yield "\n".join(f"- {lock_line(lock, markdown.code(lock.lock))}" for lock in done.locks)
    if done.skipped:
        yield "### Not run here, and unchanged"
        yield "\n".join(
            f"- {markdown.code(one.lock)}: {markdown.text(one.reason)}" for one in done.skipped
        )


def _caveats(done: Bump) -> Iterator[tuple[str, list[str]]]:
    """Yield what a green bump has let through, each kind with its heading."""
    locks = done.locks
    groups = {
        "Passed before, and no longer run": {
            one.test: one.reason for lock in locks for one in lock.lost
        },
        "Slower, with no release to hold": {
            test: item.reason for lock in locks for item in lock.slower for test in item.tests
        },
        "Benchmarks that may be slower": {
            one.id: one.reason
            for lock in locks
            for one in lock.benchmarks
            if one.verdict is Speed.UNSURE
        },
    }
    for title, reasons in groups.items():
        lines = [f"{test}: {gist(reason)}" for test, reason in reasons.items()]
        if len(lines) > _MAX_NAMED:
            lines[_MAX_NAMED:] = [f"and {len(reasons) - _MAX_NAMED:,} more in bump.json"]
        if lines:
            yield title, lines


def _table_of_moves(done: Bump) -> str:
    """Return a table with a row for each move, which names the locks that make it."""
    locks: dict[tuple[str, str, str], list[str]] = {}
    for lock in done.locks:
        name = str(Path(lock.lock).relative_to(LOCK_FOLDER).with_suffix(""))
        for move in lock.moves:
            key = move.package, move.old or "absent", move.new or "absent"
            locks.setdefault(key, []).append(name)
    rows = [["Package", "From", "To", "Locks"]]
    for cells, names in sorted(locks.items()):
        where = "all" if len(names) == len(done.locks) else ", ".join(names)
        rows.append([*(markdown.code(cell, in_table=True) for cell in cells), markdown.text(where)])
    return markdown.table(rows, left=4)


def _hold_groups(done: Bump) -> Iterator[tuple[str, Sequence[Hold]]]:
    """Yield each kind of hold that the bump has, with its heading."""
    groups = {"Held back": done.held, "Holds lifted": done.lifted, "Still held": done.kept}
    return ((title, holds) for title, holds in groups.items() if holds)


def _where(hold: Hold) -> str:
    """Return the Pythons and suites that a hold is limited to, in brackets, or nothing."""
    places = [*(f"Python {python}" for python in hold.pythons), *hold.suites]
    return f" ({', '.join(places)})" if places else ""
