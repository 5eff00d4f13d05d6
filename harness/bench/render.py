"""A comparison in a terminal, and as files: JSON, Markdown and HTML."""

from collections.abc import Iterator
from pathlib import Path

from harness.base.errors import Exit
from harness.base.files import shown
from harness.base.text import count, gist
from harness.bench.result import Bench
from harness.bisect.render import write_redacted
from harness.bisect.search.timing.comparison import Speed
from harness.bisect.slower import render as table
from harness.reports import markdown, out_folder
from harness.reports.screen import Screen
from harness.runs.report_json import encode

JSON, MARKDOWN, PAGE = FILES = ("bench.json", "bench.md", "bench.html")


def clear(folder: Path) -> None:
    """Remove the files of the previous comparison, so that they can't pass for this one's."""
    if out_folder.recorded(folder, "bench", Bench):
        out_folder.remove(folder, FILES)
    out_folder.require_absent(folder / PAGE)


def save(found: Bench, folder: Path) -> None:
    """Write `bench.json`, `bench.md` and `bench.html`."""
    lines = [_setting(found), *found.notes]
    files = {
        JSON: encode(found).decode(),
        MARKDOWN: "\n\n".join(filter(None, as_paragraphs(found))) + "\n",
        PAGE: table.as_page(summary(found), lines, found.tests, found.threshold),
    }
    write_redacted(files, folder)


def show(found: Bench, folder: Path, bisect: list[str] | None = None) -> None:
    """Print a comparison whose files are in `folder`, and the command that finds a culprit."""
    screen = Screen()
    screen.section(_setting(found))
    table.show(screen, found.tests, found.notes)
    screen.line()
    if bisect and any(one.is_slowdown for one in found.tests):
        screen.command("To find the cause: ", bisect)
    screen.line(f"Report: {shown(folder / PAGE)}")
    style = "red" if found.exit_code else "yellow" if _has_doubt(found) else "green"
    screen.line((summary(found), style))
    screen.flush()


def summary(found: Bench) -> str:
    """Return the result in one sentence."""
    if found.exit_code is Exit.INPUT:
        verdict = "Nothing could be compared"
    elif found.exit_code:
        verdict = "Slower" if any(one.is_slowdown for one in found.tests) else "Red"
    elif _has_doubt(found):
        verdict = "No slowdown was found, but not all is known"
    else:
        verdict = "No new slowdown" if any(one.listed for one in found.tests) else "No slowdown"
    return f"{verdict}: {table.tally(found.tests)}"


def as_paragraphs(found: Bench) -> Iterator[str]:
    """Yield the paragraphs of `bench.md`, which are safe to post as a comment."""
    yield f"**{markdown.text(summary(found))}**"
    yield markdown.text(gist(_setting(found), 600))
    yield from table.as_paragraphs(found.tests, found.notes)


def _setting(found: Bench) -> str:
    on = f"Python {found.python}" + (f" and {found.gpu}" if found.gpu else "")
    return (
        f"{found.suite} on {on}: {found.candidate} against {found.against}, with a threshold of "
        f"{found.threshold:g}%, in {count(found.trials, 'process', 'processes')}"
    )


def _has_doubt(found: Bench) -> bool:
    return any(one.verdict is Speed.UNSURE for one in found.tests)
