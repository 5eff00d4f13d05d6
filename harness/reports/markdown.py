"""Markdown for a job summary or a GitLab comment, and the escaping of text for any Markdown.

What `text`, `code` and `block` return can't mention anyone, link anywhere or run a quick action.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from harness.base.text import clean, count, excerpt, gist, label, shell, shorten, some
from harness.model import Run, Verdict
from harness.reports import notices, summary, tables, why_offer
from harness.reports.findings import Findings, Group, ordered_failures
from harness.runs.merge import Merged, merge_runs
from harness.runs.rerun_commands import NAMED_TESTS

MAX_CHARACTERS = 60_000
#: A section has at most this many groups, and a table or a list this many rows.
_GROUPS, _ROWS = 10, 20

_PUNCTUATION = re.compile(r"[\\`*_{}\[\]()#+!|~$=^%]|^[-/:]|(?<=^\d)\.|(?<=^\d\d)\.")
# GitLab finds references, addresses and emoji in the rendered text, where a backslash is gone. So
# an invisible word joiner breaks them up.
_REFERENCE = re.compile(r"@|[#!%&$~^:](?=[\w\"/])|(?<=www)(?=\.)", re.I)
_JOINER = "\u2060"


def text(words: str) -> str:
    """Return any text as one line of plain text, which is also safe in a table."""
    line = _REFERENCE.sub(rf"\g<0>{_JOINER}", " ".join(clean(words).split()))
    line = _PUNCTUATION.sub(r"\\\g<0>", line)
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def code(words: str, *, in_table: bool = False) -> str:
    """Return any text as an inline code span."""
    line = label(words) or " "
    if in_table:
        line = line.replace("|", "\\|")
    ticks = "`" * (_longest_ticks(line) + 1)
    gap = " " if len(ticks) > 1 or line != line.strip() else ""
    return f"{ticks}{gap}{line}{gap}{ticks}"


def block(words: str, language: str = "text") -> str:
    """Return any text as a fenced block.

    A line that starts with `/` or a backtick is indented, since older GitLabs end a block at any
    backticks, and would then run a quick action.
    """
    body = re.sub(r"(?m)^(?=[/`])", " ", clean(words))
    fence = "`" * max(3, _longest_ticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def _longest_ticks(words: str) -> int:
    """Return the length of the longest run of backticks."""
    return max(map(len, re.findall("`+", words)), default=0)


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Return a table of cells that are already escaped, with the headings in the first row.

    The first `left` columns are aligned left, and the rest right.
    """
    rule = ["---" if index < left else "--:" for index in range(len(rows[0]))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def render(result: Merged | Iterable[Run], *, limit: int = MAX_CHARACTERS) -> str:
    """Return the conclusion, the matrix and all that is red, in at most `limit` characters.

    A report that is too long is cut between paragraphs.
    """
    merged = result if isinstance(result, Merged) else merge_runs(result)
    cut = "The rest is in `report.html`."
    kept, room = [], limit - len(cut) - 3
    for paragraph in _paragraphs(Findings(merged)):
        if (room := room - len(paragraph) - 2) < 0:
            kept.append(cut)
            break
        kept.append(paragraph)
    return "\n\n".join(kept) + "\n"


def _paragraphs(findings: Findings) -> Iterator[str]:
    """Yield the paragraphs of the report, the most important first."""
    merged = findings.merged
    yield f"**{text(summary.conclusion(merged))}**"
    for problem in merged.problems:
        fix = f"\n  - Fix: {text(gist(problem.fix, 500))}" if problem.fix else ""
        yield f"- Error: {text(gist(problem.message, 500))}{fix}"
    yield _overview(merged)
    if lines := notices.sanitizers(merged.runs):
        yield "\n".join(f"- {text(line)}" for line in lines[:_ROWS])
    if findings.has_several_runs:
        yield from _matrix(merged)
    yield from _regressions(findings)
    if why_offer.column_to_explain(merged):
        yield "To find the cause, run `harness why report.json` in a checkout of the project."
    for verdict, groups in ((Verdict.FIXED, findings.fixed), (Verdict.MISSING, findings.missing)):
        if groups:
            yield f"### {len(findings.cases(verdict)):,} {verdict}"
        for group in groups[:_GROUPS]:
            advice = f" ({group.advice})" if group.advice else ""
            yield f"{text(gist(group.title))}{advice}:\n\n{_test_list(findings, group)}"
        yield from _more(len(groups) - _GROUPS, "group")
    yield from _notices(merged)


def _notices(merged: Merged) -> Iterator[str]:
    """Yield what is worth knowing, yet turns nothing red."""
    runs = merged.runs.values()
    own = [text(gist(warning, 500)) for warning in notices.harness_warnings(runs)]
    yield from _section("Warnings from the harness", own, "warning")
    raised = notices.raised_warnings(merged.runs)
    items = [f"{code(warning.line())} {text(warning.occurrences)}" for warning in raised]
    yield from _section(notices.warnings_title(raised), items, "warning")
    if any(run.show_skips for run in runs):
        reasons = notices.skip_reasons(runs).items()
        items = [text(f"{reason} ({count(len(tests), 'test')})") for reason, tests in reasons]
        yield from _section("Skip reasons", items, "reason")
    yield from _section("Notes", [text(gist(note, 500)) for note in notices.notes(runs)], "note")
    yield from _section("From pytest's plugins", _plugin_lines(merged), "line")


def _plugin_lines(merged: Merged) -> list[str]:
    """Return the plugins' seeds in each run, and then each distinct line of their headers."""
    seeds = [
        f"Seeds of {text(name)}: {code(shorten(shell(run.seed_args), 300))}"
        for name, run in merged.runs.items()
        if run.seed_args
    ]
    lines = dict.fromkeys(line for run in merged.runs.values() for line in run.plugin_header)
    return [*seeds, *(code(gist(line)) for line in lines)]


def _section(title: str, items: Sequence[str], noun: str) -> Iterator[str]:
    """Yield a heading and the first items, which are already escaped, if there are any."""
    if items:
        yield f"### {title}"
        yield "\n".join(f"- {item}" for item in items[:_ROWS])
        yield from _more(len(items) - _ROWS, noun)


def _more(number: int, noun: str) -> Iterator[str]:
    """Yield a paragraph that counts what was left out, if anything was."""
    if number > 0:
        yield f"And {count(number, f'more {noun}')} in `report.html`."


def _overview(merged: Merged) -> str:
    """Return the table with a row for each run. It has a column of GPUs only if a run had one."""
    rows = [[text(cell) for cell in row] for row in tables.overview_rows(merged)]
    gpu_heading = rows[0][2]
    if gpu_heading:
        return table(rows, left=3)
    return table([[name, status, *numbers] for name, status, _, *numbers in rows], left=2)


def _matrix(merged: Merged) -> Iterator[str]:
    """Yield the table of each red test's result in each run, if any test is red."""
    if tests := tables.matrix_rows(merged):
        rows = [["Test", *(text(column.name) for column in merged.columns)]]
        for test in list(tests)[:_ROWS]:
            words = map(tables.matrix_cell, tests[test])
            cells = (f"**{word}**" if word.isupper() else word for word in words)
            rows.append([code(shorten(test, 150), in_table=True), *cells])
        yield table(rows, left=len(rows[0]))
        yield from _more(len(tests) - _ROWS, "test")


def _regressions(findings: Findings) -> Iterator[str]:
    """Yield each cause with its tests, the traceback of the first, and a rerun command."""
    if groups := findings.regressions:
        total = count(len(findings.cases(Verdict.REGRESSION)), "regression")
        yield f"### {total}, {count(len(groups), 'cause')}"
    for group in groups[:_GROUPS]:
        phrase = findings.group_correlation(group)
        correlation = f", failing {text(phrase)}" if phrase else ""
        yield f"{code(group.title)} in {count(len(group.by_test), 'test')}{correlation}:"
        yield _test_list(findings, group)
        for failure in ordered_failures(group.cases[0].result)[:1]:
            trace = block(excerpt(summary.failure_text(failure), 5, 25))
            yield f"<details><summary>Traceback</summary>\n\n{trace}\n\n</details>"
        if group.advice:
            yield f"To do: {group.advice}."
        yield block(shell(findings.rerun_command(group)), "sh")
    yield from _more(len(groups) - _GROUPS, "cause")


def _test_list(findings: Findings, group: Group) -> str:
    """Return a list of the first tests of a group, with what is particular to each."""
    lines = []
    for test in list(group.by_test)[:NAMED_TESTS]:
        cases = group.by_test[test]
        notes = []
        if findings.has_several_runs:
            notes.append(f"in {some([case.column.name for case in cases])}")
        if phrase := findings.own_correlation(group, test):
            notes.append(f"fails {phrase}")
        notes += summary.remarks(cases[0].result)
        lines.append(f"- {code(shorten(test, 300))} {text(gist('; '.join(notes), 600))}".rstrip())
    if len(group.by_test) > NAMED_TESTS:
        lines.append(f"- and {len(group.by_test) - NAMED_TESTS:,} more")
    return "\n".join(lines)
