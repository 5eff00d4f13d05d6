"""An explanation in a terminal, and as `why.md` and `why.json`. Both end with what to do."""

from collections.abc import Iterator
from pathlib import Path

from harness.base.files import shown
from harness.base.redact import Redactor
from harness.base.text import count, excerpt
from harness.bisect import render, render_culprit
from harness.reports import markdown, out_folder
from harness.reports.screen import Screen
from harness.runs.report_json import encode
from harness.why.result import Answer, Explanation, Kind

_GO_ON = "Run the same command again to go on. The finished trials are kept."
_TO_SEE = "To see it:"
_TO_ACCEPT = "To accept the failure, add to the ledger:"


def clear(folder: Path) -> None:
    """Remove the files of the previous explanation, so that they can't pass for this one's."""
    if found := out_folder.recorded(folder, "why", Explanation):
        culprits = [answer.culprit for answer in found.answers if answer.culprit]
        out_folder.remove(folder, [*render.file_names(culprits), "why.md", "why.json"])


def save(found: Explanation, folder: Path) -> None:
    """Write `why.json` and `why.md`."""
    render.write_redacted(
        {"why.json": encode(found).decode(), "why.md": as_markdown(found)}, folder
    )


def show(found: Explanation, folder: Path) -> None:
    """Print an explanation whose files are in `folder`."""
    screen, redact = Screen(), Redactor()
    for number, answer in enumerate(found.answers, 1):
        screen.section(redact(_title(number, answer)), "red" if answer.confirmed else "yellow")
        if answer.culprit:
            render_culprit.show_details(screen, answer.culprit, folder)
            continue
        render_culprit.show_tests(screen, answer.tests)
        for name, text in _rows(answer):
            render_culprit.show_row(screen, name, redact(text))
        if answer.commands:
            screen.line(f"  {_TO_SEE}")
        for command in answer.commands:
            screen.line("    ", (redact(command), "cyan"))
        if answer.ledger_entry:
            screen.line(f"  {_TO_ACCEPT}")
            screen.block(redact(answer.ledger_entry).rstrip(), "    ")
    screen.line()
    screen.line((found.summary, "bold"), f" ({count(found.trials, 'trial')})")
    screen.line(f"Report: {shown(folder / 'why.md')}")
    if steps := list(_steps(found)):
        screen.section("What to do")
    for step in steps:
        screen.line(f"  {redact(step)}")
    screen.flush()


def as_markdown(found: Explanation) -> str:
    """Return the text of `why.md`, which is safe to post as a comment."""
    paragraphs = [f"**{markdown.text(found.summary)}** ({count(found.trials, 'trial')})"]
    for number, answer in enumerate(found.answers, 1):
        paragraphs += [f"### {markdown.text(_title(number, answer))}", *_section(answer)]
    if steps := list(_steps(found)):
        paragraphs += ["### What to do", "\n".join(f"- {markdown.text(step)}" for step in steps)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _section(answer: Answer) -> Iterator[str]:
    if answer.culprit:
        yield from render_culprit.as_details(answer.culprit)
        return
    yield render_culprit.tests_as_list(answer.tests)
    if answer.error:
        yield f"The error is {markdown.code(answer.error)}."
    yield markdown.text(" ".join(answer.proof))
    if answer.commands:
        yield _TO_SEE
        yield markdown.block("\n".join(answer.commands), "sh")
    if answer.ledger_entry:
        yield _TO_ACCEPT
        yield markdown.block(excerpt(answer.ledger_entry, 100, 20), "yaml")


def _title(number: int, answer: Answer) -> str:
    is_suspicion = not answer.confirmed and answer.kind is not Kind.UNKNOWN
    return f"{number}. {'(Unconfirmed) ' if is_suspicion else ''}{answer.headline}"


def _rows(answer: Answer) -> Iterator[tuple[str, str]]:
    if answer.error:
        yield "Error", answer.error
    for number, sentence in enumerate(answer.proof):
        yield "" if number else "Proof" if answer.confirmed else "Known", sentence


def _steps(found: Explanation) -> Iterator[str]:
    for number, answer in enumerate(found.answers, 1):
        if answer.advice and (answer.confirmed or not found.stopped):
            yield f"{number}. {' '.join(answer.advice)}"
    if found.stopped:
        yield _GO_ON
