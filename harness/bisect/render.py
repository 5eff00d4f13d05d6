"""A bisection in a terminal, and as files: JSON, Markdown, and the pins of each side."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from harness.base.files import shown, write_all
from harness.base.redact import Redactor
from harness.base.text import count, excerpt, label, shorten, some
from harness.bisect.result import Bisection, Culprit, Kind
from harness.locks.holds import HOLDS_PATH
from harness.reports import markdown, out_folder
from harness.reports.screen import Screen
from harness.runs.report_json import encode

_NAMED = 10


def clear(folder: Path, keep: Collection[Path] = ()) -> None:
    """An earlier answer must not outlive a failure to find this one."""
    if not (found := out_folder.recorded(folder, "bisect", Bisection)):
        return
    pinned = [culprit for culprit in found.culprits if culprit.kind is not Kind.PROJECT]
    names = [name for c in pinned for name in (c.good.file, c.bad.file, _upstream_file(c))]
    kept = {path.resolve() for path in keep}
    names = [name for name in names if (folder / name).resolve() not in kept]
    out_folder.remove(folder, [*names, "bisect.md", "bisect.json"])


def save(found: Bisection, folder: Path) -> None:
    files = {"bisect.json": encode(found).decode(), "bisect.md": as_markdown(found)}
    for culprit in found.culprits:
        if culprit.kind is not Kind.PROJECT:
            for side in (culprit.good, culprit.bad):
                files[side.file] = "".join(f"{pin}\n" for pin in side.pins)
            files[_upstream_file(culprit)] = upstream_report(found, culprit)
    redact = Redactor()
    write_all({folder / name: redact(text) for name, text in files.items()})


def show(found: Bisection, folder: Path) -> None:
    screen, redact = Screen(), Redactor()
    for culprit in found.culprits:
        screen.section(f"Culprit: {culprit.headline}", "red")
        for name, value in _facts(culprit):
            screen.line(f"  {name:<14}", redact(label(value)))
        _show_tests(screen, culprit.tests)
        screen.line(f"  {'Error':<14}", culprit.error)
        for note in culprit.notes:
            screen.line(f"  {'Note':<14}", (redact(note), "yellow"))
        screen.line()
        screen.line("  To see it pass, and fail:")
        for side in (culprit.good, culprit.bad):
            screen.line("    ", (redact(side.command), "cyan"))
        for lead, text in _to_paste(culprit):
            screen.line(f"  {lead}")
            screen.block(redact(text).rstrip(), "    ")
        if culprit.kind is not Kind.PROJECT:
            screen.line(f"  To report it upstream: {shown(folder / _upstream_file(culprit))}")
    for item in found.unexplained:
        screen.section(f"No culprit can be named: {item.reason}", "yellow")
        _show_tests(screen, item.tests)
        screen.line(f"  {'Try':<14}", item.fix)
    screen.line()
    screen.line((found.summary, "bold"), f" ({_effort(found)})")
    screen.line(f"Report: {shown(folder / 'bisect.md')}")


def _show_tests(screen: Screen, tests: Sequence[str]) -> None:
    for number, test in enumerate(_listed(tests)):
        screen.line(f"  {'' if number else 'Tests':<14}", label(test))


def _listed(tests: Sequence[str]) -> list[str]:
    more = [f"and {len(tests) - _NAMED:,} more"] if len(tests) > _NAMED else []
    return [*(shorten(test, 300) for test in tests[:_NAMED]), *more]


def _effort(found: Bisection) -> str:
    before = f", {found.resumed} of them before the interruption" if found.resumed else ""
    return f"{count(found.trials, 'trial')}{before}"


def _facts(culprit: Culprit) -> Iterator[tuple[str, str]]:
    yield "Last good", culprit.label(culprit.last_good)
    if culprit.untestable:
        yield "Untestable", some([culprit.label(one) for one in culprit.untestable], _NAMED)
    yield "First bad", culprit.label(culprit.first_bad)
    if culprit.together_with:
        yield "Only with", ", ".join(culprit.together_with)
    if culprit.moved_with:
        yield "Moves along", some(culprit.moved_with, _NAMED)
    if culprit.commit:
        yield "Commit", f"{culprit.commit} {culprit.commit_subject}"
    if culprit.untestable_commits and culprit.untestable_commits != culprit.untestable:
        yield "Or one of", some([commit[:12] for commit in culprit.untestable_commits], _NAMED)
    if culprit.compare:
        guess = " (the tags' names are a guess)" if culprit.compare_is_guess else ""
        yield "Compare", culprit.compare + guess


def _to_paste(culprit: Culprit) -> Iterator[tuple[str, str]]:
    if culprit.hold:
        yield f"To hold it back, add to {HOLDS_PATH} and run `harness lock`:", culprit.hold
    elif culprit.constraint and _has_url(culprit):
        yield "To hold it back, replace its requirement with:", f'"{culprit.constraint}"'
    elif culprit.constraint:
        verb = "keep it" if culprit.kind is Kind.REMOVED else "hold it back"
        yield f"To {verb}, add to the suite's requires:", f'- "{culprit.constraint}"'
    if culprit.ledger_entry:
        yield "To accept the failure, add to the ledger:", culprit.ledger_entry


def _has_url(culprit: Culprit) -> bool:
    """A second requirement would conflict with one that names a URL."""
    return any(pin.startswith(f"{culprit.package} @") for pin in culprit.bad.pins)


def _upstream_file(culprit: Culprit) -> str:
    return culprit.bad.file.removesuffix("bad.txt") + "upstream.md"


def as_markdown(found: Bisection) -> str:
    """Safe to post as a GitLab comment."""
    ends = f"{markdown.code(found.good)} to {markdown.code(found.bad)}"
    parts = [
        f"**{markdown.text(found.summary)}**",
        f"Suite {markdown.code(found.suite)} on Python {found.python}, from {ends}: "
        f"{count(found.changed, 'pin')} changed, {_effort(found)}.",
    ]
    for culprit in found.culprits:
        parts += [f"### {markdown.text(culprit.headline)}", *evidence(culprit)]
        parts += ["To see it pass, and fail:"]
        parts += [markdown.block(f"{culprit.good.command}\n{culprit.bad.command}", "sh")]
        for lead, text in _to_paste(culprit):
            parts += [lead, markdown.block(excerpt(text, 100, 20), "yaml")]
    for item in found.unexplained:
        parts += [f"### No culprit can be named: {markdown.text(item.reason)}"]
        parts += [test_list(item.tests), f"Try: {markdown.text(item.fix)}."]
    return "\n\n".join(filter(None, parts)) + "\n"


def upstream_report(found: Bisection, culprit: Culprit) -> str:
    good, bad = (
        markdown.code(culprit.label(one)) for one in (culprit.last_good, culprit.first_bad)
    )
    cuda = f", CUDA {found.cuda}" if found.cuda else ""
    pins = markdown.block("\n".join(culprit.bad.pins))
    parts = [
        f"# Regression: {markdown.text(culprit.headline)}",
        f"The tests below pass with {markdown.code(culprit.package)} {good} and fail with {bad}, "
        f"on Python {found.python} ({markdown.text(found.machine)}{cuda}). "
        "This was found by bisection, and both sides were run again to confirm it.",
        *evidence(culprit),
        f"<details><summary>The pins that fail</summary>\n\n{pins}\n\n</details>",
    ]
    return "\n\n".join(parts) + "\n"


def evidence(culprit: Culprit) -> Iterator[str]:
    yield "\n".join(f"- {name}: {_value(name, value)}" for name, value in _facts(culprit))
    yield f"It breaks {count(len(culprit.tests), 'test')}, with {markdown.code(culprit.error)}:"
    yield test_list(culprit.tests)
    if culprit.details:
        trace = markdown.block(excerpt(culprit.details, 5, 25))
        yield f"<details><summary>Traceback</summary>\n\n{trace}\n\n</details>"
    yield from map(markdown.text, culprit.notes)


def _value(name: str, value: str) -> str:
    url, _, rest = value.partition(" ")
    if name == "Compare" and re.fullmatch(r"https://[\w./%+-]+", url):
        return f"<{url}> {markdown.text(rest)}".rstrip()
    return markdown.code(value)


def test_list(tests: Sequence[str]) -> str:
    lines = [f"- {markdown.code(test)}" for test in _listed(tests)[:_NAMED]]
    return "\n".join([*lines, *(f"- {more}" for more in _listed(tests)[_NAMED:])])
