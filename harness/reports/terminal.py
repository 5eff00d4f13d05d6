"""The summary at the end of `harness run` and `harness report`."""

from collections.abc import Sequence
from pathlib import Path

from harness.base.errors import Exit
from harness.base.files import shown
from harness.base.text import count, excerpt, gist, label, seconds, shorten, some
from harness.model import Problem, Result, Run, Verdict
from harness.reports import matrix, summary, tree
from harness.reports.findings import NAMED, Case, Findings, Group, failures_of, what_to_do
from harness.reports.live import live_progress
from harness.reports.screen import Piece, Screen
from harness.runs.merge import Merged, single

__all__ = ["live_progress", "print_merged", "print_run"]

#: Causes beyond the first get no traceback, and those beyond the second only a count.
FULL_CAUSES, LISTED_CAUSES = 20, 100
LISTED = 30

_STYLE = {"Pass": "green", "Broken": "yellow", "Flaky": "yellow", "Skip": "dim"}


def print_run(run: Run, folder: Path | None = None, command: Sequence[str] = ()) -> None:
    """`command` reruns its tests, where `harness run` would use other pins."""
    print_merged(single(run), folder, command)


def print_merged(merged: Merged, folder: Path | None = None, command: Sequence[str] = ()) -> None:
    screen, found = Screen(), Findings(merged)
    code, problems = merged.exit_code, merged.problems
    if not found.several:
        _header(screen, merged.columns[0].run)
    _problems(screen, problems)
    if found.several:
        _matrix(screen, found)
    elif merged.counts:
        _table(screen, merged.columns[0].run)
    _asides(screen, found)
    _regressions(screen, found, command)
    _groups(screen, found, Verdict.FIXED, found.fixed)
    _groups(screen, found, Verdict.MISSING, found.missing)
    screen.line()
    if folder:
        screen.line(("Reports: ", "dim"), shown(folder))
    has_scrolled_away = bool(merged.counts)
    if has_scrolled_away and problems and problems[0].exit_code == code and problems[0].fix:
        screen.line(("Fix: ", "dim"), problems[0].fix)
    screen.line((summary.conclusion(code, merged.counts, problems), "red" if code else "green"))
    screen.flush()


def _header(screen: Screen, run: Run) -> None:
    shard = f", shard {run.shard.index}/{run.shard.count}" if run.shard else ""
    workers = f", {count(run.workers, 'worker')}" if run.workers else ""
    screen.section(
        f"{run.environment.suite}{shard}: run {run.id}, {seconds(run.duration)}{workers}"
    )
    facts = summary.header(run.environment)
    screen.table([[(name, "dim"), value] for name, value in facts], left=2, indent="  ")


def _problems(screen: Screen, problems: Sequence[Problem]) -> None:
    for problem in problems:
        screen.line()
        screen.block(f"error: {problem.message}", "", "red")
        if problem.details:
            screen.block(excerpt(problem.details, 10, 40), "  | ")
        if problem.fix:
            screen.block(f"fix: {problem.fix}")


def _table(screen: Screen, run: Run) -> None:
    nodes = list(tree.rows(run.environment.suite, run.tests))
    names = tree.headings(nodes[0][1].counts)
    rows: list[list[Piece]] = [[(name, "bold") for name in ("", *names, "Total", "Time")]]
    for depth, node in nodes:
        rows.append(
            [
                ("  " * depth + shorten(label(node.name), 60), "red" if node.is_red else ""),
                *(
                    (f"{node.counts[n]:,}" if node.counts[n] else "", _STYLE.get(n, "red"))
                    for n in names
                ),
                f"{node.counts.total():,}",
                (seconds(node.duration), "dim"),
            ]
        )
    screen.line()
    screen.table(rows)


def _matrix(screen: Screen, found: Findings) -> None:
    """The columns are numbered, since their names side by side would not fit a screen."""
    headings, *overview = matrix.overview(found.merged)
    rows: list[list[Piece]] = [[(name, "bold") for name in ("", *headings)]]
    for number, (name, status, *rest) in enumerate(overview, 1):
        rows.append([f"[{number}]", name, (status, "green" if status == "green" else "red"), *rest])
    screen.line()
    screen.table(rows, left=4)
    if not (tests := matrix.rows(found.merged)):
        return
    rows = [[("Test", "bold"), *((f"[{n}]", "bold") for n in range(1, len(overview) + 1))]]
    for test in list(tests)[:LISTED]:
        words = map(matrix.cell, tests[test])
        cells = ((word, "red" if word.isupper() else "dim") for word in words)
        rows.append([shorten(label(test), 70), *cells])
    screen.line()
    screen.table(rows, left=len(rows[0]))
    _more(screen, len(tests) - LISTED, "")


def _asides(screen: Screen, found: Findings) -> None:
    """What is worth knowing, yet turns nothing red."""
    runs = [column.run for column in found.merged.columns]
    for run in runs:
        if run.plugin_summary:
            screen.line()
            screen.block(run.plugin_summary.strip("\n"), "")
    drift = [summary.drift_line(drift) for run in runs for drift in run.environment.drift]
    _list(screen, "Drift from the lock", drift, limit=len(drift))
    flaky = [
        f"{label(case.result.id)}: {summary.result_line(case.result)}"
        for case in found.cases(Verdict.FLAKY)
        if case.result.failures or case.result.retried
    ]
    _list(screen, "Flaky", flaky)
    notes = [
        f"{label(result.id)}: {note}"
        for run in runs
        for result in run.tests
        if result.verdict is not Verdict.REGRESSION
        for note in result.notes
    ]
    _list(screen, "Notes", notes)
    filters = [summary.filter_line(run) for run in runs if run.filtered]
    _list(screen, "Warnings", [*filters, *(warning for run in runs for warning in run.warnings)])


def _list(screen: Screen, title: str, lines: Sequence[str], limit: int = LISTED) -> None:
    if distinct := list(dict.fromkeys(lines)):
        screen.section(title, "yellow")
        for line in distinct[:limit]:
            screen.block(line)
        _more(screen, len(distinct) - limit, "  ")


def _more(screen: Screen, number: int, indent: str) -> None:
    if number > 0:
        screen.line((f"{indent}... and {number:,} more in the report", "dim"))


def _regressions(screen: Screen, found: Findings, command: Sequence[str]) -> None:
    if not (groups := found.regressions):
        return
    total = count(len(found.cases(Verdict.REGRESSION)), "regression")
    screen.section(f"{total}, {count(len(groups), 'cause')}", "red")
    for number, group in enumerate(groups[:LISTED_CAUSES], 1):
        # On a faulty machine a traceback would only draw the eye from the fault.
        doubtful = group.cases[0].column.run.exit_code == Exit.MACHINE
        tests = f"  ({count(len(group.by_test), 'test')})" if len(group.by_test) > 1 else ""
        screen.line()
        screen.line((f"{number}. {group.title}", "red"), tests)
        if phrase := found.shared_phrase(group):
            screen.line((f"   fails {phrase}", "yellow"))
        _cases(screen, found, group, messages=True)
        if doubtful:
            screen.line(("   This may be due to the machine's problem above.", "yellow"))
        elif number <= FULL_CAUSES:
            _details(screen, group.cases[0].result)
        words = found.rerun(group)
        if command:
            words = [*command, *(words[words.index("--") :] if "--" in words else ())]
        screen.command("   rerun: ", words)
    _more(screen, len(groups) - LISTED_CAUSES, "")


def _cases(screen: Screen, found: Findings, group: Group, messages: bool = False) -> None:
    shown_message = summary.result_line(group.cases[0].result)
    for test in list(group.by_test)[:NAMED]:
        cases = group.by_test[test]
        screen.line("   ", (shorten(label(test), 300), "bold"), (_columns(found, cases), "dim"))
        if not messages:
            continue
        if (message := summary.result_line(cases[0].result)) != shown_message:
            screen.line("     ", message)
        if phrase := found.own_phrase(group, test):
            screen.line((f"     fails {phrase}", "yellow"))
        for remark in summary.remarks(cases[0].result):
            screen.block(remark, "     ", "yellow")
    _more(screen, len(group.by_test) - NAMED, "   ")


def _columns(found: Findings, cases: Sequence[Case]) -> str:
    return f"  in {some([case.column.name for case in cases])}" if found.several else ""


def _details(screen: Screen, result: Result) -> None:
    failures = failures_of(result)
    for failure in failures[:3]:
        if place := summary.failure_place(failure):
            screen.line((f"   in {gist(place)}:", "dim"))
        screen.block(excerpt(summary.failure_text(failure), 20, 35), "   | ")
    _more(screen, len(failures) - 3, "   ")
    if result.output.strip():
        screen.line(("   output:", "dim"))
        screen.block(excerpt(result.output, 0, 20), "   | ")


def _groups(screen: Screen, found: Findings, verdict: Verdict, groups: Sequence[Group]) -> None:
    if not groups:
        return
    meaning = "known to be broken, yet passed" if verdict is Verdict.FIXED else "not run"
    screen.section(f"{len(found.cases(verdict)):,} {verdict}: {meaning}", "red")
    for group in groups[:LISTED]:
        screen.line(" ", gist(group.title))
        _cases(screen, found, group)
        if verdict is Verdict.FIXED:
            screen.line("   fix: ", what_to_do(group))
    _more(screen, len(groups) - LISTED, " ")
