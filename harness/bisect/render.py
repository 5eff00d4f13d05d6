"""A whole bisection in a terminal, and as files: JSON, Markdown, and the pins of each side."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from harness.base.files import shown, write_all
from harness.base.redact import Redactor
from harness.base.text import count
from harness.bisect import render_culprit
from harness.bisect.result import Bisection, Culprit, Kind
from harness.bisect.slower import render as table
from harness.reports import markdown, out_folder
from harness.reports.screen import Screen
from harness.runs.report_json import encode

#: Only `--slower` writes this file.
PAGE = "bisect.html"


def clear(folder: Path, keep: Collection[Path] = ()) -> None:
    """Remove the files of the previous bisection, except those to `keep`.

    Otherwise its answer would seem to be that of a bisection which fails.
    """
    if found := out_folder.recorded(folder, "bisect", Bisection):
        kept = {path.resolve() for path in keep}
        names = [
            name for name in file_names(found.culprits) if (folder / name).resolve() not in kept
        ]
        page = [] if found.threshold is None else [PAGE]
        out_folder.remove(folder, [*names, *page, "bisect.md", "bisect.json"])


def file_names(culprits: Sequence[Culprit]) -> list[str]:
    """Return the names of the files that `culprit_files` gives for some culprits."""
    return [
        name
        for culprit in _with_files(culprits)
        for name in (culprit.good.file, culprit.bad.file, culprit.upstream_file)
    ]


def culprit_files(found: Bisection) -> dict[str, str]:
    """Return the text of each package's pins and of its upstream report, by the file's name."""
    files = {}
    for culprit in _with_files(found.culprits):
        for side in (culprit.good, culprit.bad):
            files[side.file] = "".join(f"{pin}\n" for pin in side.pins)
        files[culprit.upstream_file] = render_culprit.as_upstream_report(
            culprit, found.python, found.machine, found.cuda
        )
    return files


def save(found: Bisection, folder: Path) -> None:
    """Write `bisect.json`, `bisect.md`, the files of the culprits, and any plots."""
    files = {"bisect.json": encode(found).decode(), "bisect.md": as_markdown(found)}
    if found.threshold is not None:
        lines = [f"{found.suite} on Python {found.python}, from {found.good} to {found.bad}"]
        lines += found.notes
        files[PAGE] = table.as_page(
            found.summary, lines, found.benchmarks, found.threshold, found.timelines
        )
    write_redacted(files | culprit_files(found), folder)


def write_redacted(files: Mapping[str, str], folder: Path) -> None:
    """Write some files into a folder, all or none, with any secret masked."""
    redact = Redactor()
    write_all({folder / name: redact(text) for name, text in files.items()})


def show(found: Bisection, folder: Path) -> None:
    """Print a bisection whose files are in `folder`."""
    screen = Screen()
    if found.benchmarks:
        table.show(screen, found.benchmarks, found.notes)
    for culprit in found.culprits:
        render_culprit.show(screen, culprit, folder)
    for item in found.unexplained:
        screen.section(f"No culprit can be named: {item.reason}", "yellow")
        render_culprit.show_tests(screen, item.tests)
        render_culprit.show_row(screen, "Try", item.fix)
    screen.line()
    screen.line((found.summary, "bold"), f" ({_trials(found)})")
    plots = f", with plots in {shown(folder / PAGE)}" if found.benchmarks else ""
    screen.line(f"Report: {shown(folder / 'bisect.md')}{plots}")


def as_markdown(found: Bisection) -> str:
    """Return the text of `bisect.md`, which is safe to post as a comment."""
    ends = f"{markdown.code(found.good)} to {markdown.code(found.bad)}"
    paragraphs = [
        f"**{markdown.text(found.summary)}**",
        f"Suite {markdown.code(found.suite)} on Python {found.python}, from {ends}: "
        f"{count(found.changed, 'pin')} changed, {_trials(found)}.",
    ]
    for culprit in found.culprits:
        paragraphs += render_culprit.as_section(culprit)
    for item in found.unexplained:
        paragraphs += [
            f"### No culprit can be named: {markdown.text(item.reason)}",
            render_culprit.tests_as_list(item.tests),
            f"Try: {markdown.text(item.fix)}.",
        ]
    if found.benchmarks:
        paragraphs += ["### The two ends", *table.as_paragraphs(found.benchmarks, found.notes)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _with_files(culprits: Sequence[Culprit]) -> list[Culprit]:
    """Return the culprits that have files of their own. A commit of the project has none."""
    return [culprit for culprit in culprits if culprit.kind is not Kind.PROJECT]


def _trials(found: Bisection) -> str:
    before = f", {found.resumed} of them before the interruption" if found.resumed else ""
    return f"{count(found.trials, 'trial')}{before}"
