"""Markdown for a job summary or a GitLab comment.

What `text`, `code` and `block` return can't mention anyone, link anywhere or run a quick action.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from harness.base.text import clean, count, excerpt, gist, label, shell, shorten, some
from harness.model import Run, Verdict
from harness.reports import matrix, summary
from harness.reports.findings import NAMED, Findings, Group, failures_of, what_to_do
from harness.runs.merge import Merged, merge_runs

MAX_CHARACTERS = 60_000
_GROUPS, _ROWS = 10, 20

_PUNCTUATION = re.compile(r"[\\`*_{}\[\]()#+!|~$=^%]|^[-/:]|(?<=^\d)\.|(?<=^\d\d)\.")
# GitLab finds references, addresses and emoji in the rendered text, where a backslash is gone.
_REFERENCE = re.compile(r"@|[#!%&$~^:](?=[\w\"/])|(?<=www)(?=\.)", re.I)
_JOINER = "\u2060"


def text(words: str) -> str:
    """One line of plain text, which is also safe in a table."""
    line = _REFERENCE.sub(rf"\g<0>{_JOINER}", " ".join(clean(words).split()))
    line = _PUNCTUATION.sub(r"\\\g<0>", line)
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def code(words: str, *, in_table: bool = False) -> str:
    """An inline code span."""
    line = label(words) or " "
    if in_table:
        line = line.replace("|", "\\|")
    ticks = "`" * (_longest_ticks(line) + 1)
    gap = " " if len(ticks) > 1 or line != line.strip() else ""
    return f"{ticks}{gap}{line}{gap}{ticks}"


def block(words: str, language: str = "text") -> str:
    """A fenced block. No line starts a command, since older GitLabs end a block at any ticks."""
    body = re.sub(r"(?m)^(?=[/`])", " ", clean(words))
    fence = "`" * max(3, _longest_ticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def _longest_ticks(words: str) -> int:
    return max(map(len, re.findall("`+", words)), default=0)


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Headings and rows, already escaped. The first `left` columns are aligned left."""
    rule = ["---" if index < left else "--:" for index in range(len(rows[0]))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def render(result: Merged | Iterable[Run], *, limit: int = MAX_CHARACTERS) -> str:
    """The conclusion, the matrix, and all that is red, in at most `limit` characters."""
    merged = result if isinstance(result, Merged) else merge_runs(result)
    cut = "The rest is in `report.html`."
    kept, room = [], limit - len(cut) - 3
    for paragraph in _paragraphs(Findings(merged)):
        if (room := room - len(paragraph) - 2) < 0:
            kept.append(cut)
            break
        kept.append(paragraph)
    return "\n\n".join(kept) + "\n"


def _paragraphs(found: Findings) -> Iterator[str]:
    merged = found.merged
    yield f"**{text(summary.conclusion(merged.exit_code, merged.counts, merged.problems))}**"
    for problem in merged.problems:
        fix = f"\n  - Fix: {text(gist(problem.fix, 500))}" if problem.fix else ""
        yield f"- Error: {text(gist(problem.message, 500))}{fix}"
    overview = [[text(cell) for cell in row] for row in matrix.overview(merged)]
    has_gpu = bool(overview[0][2])
    yield table([row if has_gpu else row[:2] + row[3:] for row in overview], left=2 + has_gpu)
    if found.several:
        yield from _matrix(merged)
    yield from _regressions(found)
    for verdict, groups in ((Verdict.FIXED, found.fixed), (Verdict.MISSING, found.missing)):
        if groups:
            yield f"### {len(found.cases(verdict)):,} {verdict}"
        for group in groups[:_GROUPS]:
            advice = f" ({what_to_do(group)})" if verdict is Verdict.FIXED else ""
            yield f"{text(gist(group.title))}{advice}:\n\n{_tests(found, group)}"
        yield from _more(len(groups) - _GROUPS, "group")
    if warnings := list(dict.fromkeys(w for run in merged.runs.values() for w in run.warnings)):
        yield "### Warnings"
        yield "\n".join(f"- {text(gist(warning, 500))}" for warning in warnings[:_ROWS])
        yield from _more(len(warnings) - _ROWS, "warning")


def _more(number: int, noun: str) -> Iterator[str]:
    if number > 0:
        yield f"And {count(number, f'more {noun}')}."


def _matrix(merged: Merged) -> Iterator[str]:
    if tests := matrix.rows(merged):
        rows = [["Test", *(text(column.name) for column in merged.columns)]]
        for test in list(tests)[:_ROWS]:
            cells = (f"**{w}**" if w.isupper() else w for w in map(matrix.cell, tests[test]))
            rows.append([code(shorten(test, 150), in_table=True), *cells])
        yield table(rows, left=len(rows[0]))
        yield from _more(len(tests) - _ROWS, "test")


def _regressions(found: Findings) -> Iterator[str]:
    if groups := found.regressions:
        total = count(len(found.cases(Verdict.REGRESSION)), "regression")
        yield f"### {total}, {count(len(groups), 'cause')}"
    for group in groups[:_GROUPS]:
        follows = f", failing {text(phrase)}" if (phrase := found.shared_phrase(group)) else ""
        yield f"{code(group.title)} in {count(len(group.by_test), 'test')}{follows}:"
        yield _tests(found, group)
        for failure in failures_of(group.cases[0].result)[:1]:
            trace = block(excerpt(summary.failure_text(failure), 5, 25))
            yield f"<details><summary>Traceback</summary>\n\n{trace}\n\n</details>"
        yield block(shell(found.rerun(group)), "sh")
    yield from _more(len(groups) - _GROUPS, "cause")


def _tests(found: Findings, group: Group) -> str:
    lines = []
    for test in list(group.by_test)[:NAMED]:
        cases = group.by_test[test]
        said = [f"in {some([case.column.name for case in cases])}"] if found.several else []
        if phrase := found.own_phrase(group, test):
            said.append(f"fails {phrase}")
        said += summary.remarks(cases[0].result)
        lines.append(f"- {code(shorten(test, 300))} {text(gist('; '.join(said), 600))}".rstrip())
    if len(group.by_test) > NAMED:
        lines.append(f"- and {len(group.by_test) - NAMED:,} more")
    return "\n".join(lines)
