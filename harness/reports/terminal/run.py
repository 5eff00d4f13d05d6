"""The summary at the end of `harness run` and `harness report`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.base.errors import Exit
from harness.base.files import shown
from harness.base.text import count, excerpt, gist, label, seconds, shorten, some
from harness.model import Problem, Result, Run, Verdict
from harness.reports import notices, summary, tables, why_offer
from harness.reports.findings import Case, Findings, Group, ordered_failures
from harness.reports.screen import Piece, Screen
from harness.runs.merge import Merged, single
from harness.runs.rerun_commands import NAMED_TESTS

#: This many causes get a traceback.
FULL_CAUSES = 20
#: This many causes are listed, and the rest are counted.
LISTED_CAUSES = 100
#: Any other list has at most this many rows.
LISTED = 30
#: The header has at most this many of the lines that pytest's plugins added to pytest's.
PLUGIN_LINES = 8

_STYLE = {"Pass": "green", "Broken": "yellow", "Flaky": "yellow", "Skip": "dim"}
_NOT_THE_CODE = {Exit.MACHINE: "the machine's problem", Exit.HARNESS: "the bug in the harness"}


def print_run(run: Run, folder: Path | None = None, command: Sequence[str] = ()) -> None:
    """Print the summary of one run. The other arguments are those of `print_merged`."""
    print_merged(single(run), folder, command)


def print_merged(
    merged: Merged,
    folder: Path | None = None,
    command: Sequence[str] = (),
    refs: Sequence[str] = (),
) -> None:
    """Print the summary of a merged result, which ends with its conclusion.

    `folder` is where its files were saved. `command` replaces `harness run` and its flags in each
    rerun command, for a run whose pins are not those of the project's lock. `refs` are the RUNs
    that the result was read from.
    """
    screen, findings = Screen(), Findings(merged)
    code, problems = merged.exit_code, merged.problems
    if not findings.has_several_runs:
        _print_header(screen, merged.columns[0].run)
    _print_problems(screen, problems)
    if findings.has_several_runs:
        _print_matrix(screen, findings)
    elif merged.counts:
        _print_tree(screen, merged.columns[0].run)
    _print_notices(screen, findings)
    _print_regressions(screen, findings, command)
    _print_groups(screen, findings, Verdict.FIXED, findings.fixed)
    _print_groups(screen, findings, Verdict.MISSING, findings.missing)
    screen.line()
    if folder:
        screen.line(("Reports: ", "dim"), shown(folder))
    # After a table of results, the fix for the deciding problem is out of view, so it is repeated.
    has_scrolled_away = bool(merged.counts)
    if has_scrolled_away and problems and problems[0].exit_code == code and problems[0].fix:
        screen.line(("Fix: ", "dim"), problems[0].fix)
    if not command and (why := why_offer.command(merged, folder, refs)):
        screen.command(why_offer.LEAD, why)
    screen.line((summary.conclusion(merged), "red" if code else "green"))
    screen.flush()


def _print_header(screen: Screen, run: Run) -> None:
    shard = f", shard {run.shard.index}/{run.shard.count}" if run.shard else ""
    workers = f", {count(run.workers, 'worker')}" if run.workers else ""
    screen.section(
        f"{run.environment.suite}{shard}: run {run.id}, {seconds(run.duration)}{workers}"
    )
    screen.table([[(name, "dim"), value] for name, value in summary.header(run)], 2, "  ")
    for line in run.plugin_header[:PLUGIN_LINES]:
        screen.line("  ", (gist(line), "dim"))
    _print_more(screen, len(run.plugin_header) - PLUGIN_LINES, "  ")


def _print_problems(screen: Screen, problems: Sequence[Problem]) -> None:
    for problem in problems:
        screen.line()
        screen.block(f"error: {problem.message}", "", "red")
        if problem.details:
            screen.block(excerpt(problem.details, 10, 40), "  | ")
        if problem.fix:
            screen.block(f"fix: {problem.fix}")


def _print_tree(screen: Screen, run: Run) -> None:
    nodes = list(tables.tree_rows(run.environment.suite, run.tests))
    names = tables.shown_headings(nodes[0][1].counts)
    rows: list[list[Piece]] = [[(name, "bold") for name in ("", *names, "Total", "Time")]]
    for depth, node in nodes:
        rows.append(
            [
                ("  " * depth + shorten(label(node.name), 60), "red" if node.is_red else ""),
                *(_count_cell(node.counts[name], name) for name in names),
                f"{node.counts.total():,}",
                (seconds(node.duration), "dim"),
            ]
        )
    screen.line()
    screen.table(rows)


def _count_cell(number: int, heading: str) -> Piece:
    return f"{number:,}" if number else "", _STYLE.get(heading, "red")


def _print_matrix(screen: Screen, findings: Findings) -> None:
    """Print the overview of the runs, and each red test's result in each.

    The columns are numbered, since their names side by side would not fit a screen.
    """
    headings, *overview = tables.overview_rows(findings.merged)
    rows: list[list[Piece]] = [[(name, "bold") for name in ("", *headings)]]
    for number, (name, status, *rest) in enumerate(overview, 1):
        rows.append([f"[{number}]", name, (status, "green" if status == "green" else "red"), *rest])
    screen.line()
    screen.table(rows, left=4)
    _print_list(screen, "Sanitizers", notices.sanitizers(findings.merged.runs), style="bold")
    if not (tests := tables.matrix_rows(findings.merged)):
        return
    rows = [[("Test", "bold"), *((f"[{n}]", "bold") for n in range(1, len(overview) + 1))]]
    for test in list(tests)[:LISTED]:
        words = map(tables.matrix_cell, tests[test])
        cells = ((word, "red" if word.isupper() else "dim") for word in words)
        rows.append([shorten(label(test), 70), *cells])
    screen.line()
    screen.table(rows, left=len(rows[0]))
    _print_more(screen, len(tests) - LISTED, "")


def _print_notices(screen: Screen, findings: Findings) -> None:
    """Print what is worth knowing, yet turns nothing red."""
    runs = [column.run for column in findings.merged.columns]
    for run in runs:
        if run.plugin_summary:
            screen.line()
            screen.block(run.plugin_summary.strip("\n"), "")
    drift = [summary.drift_line(drift) for run in runs for drift in run.environment.drift]
    _print_list(screen, "Drift from the lock", drift, limit=len(drift))
    flaky = [
        f"{label(case.result.id)}: {summary.result_line(case.result)}"
        for case in findings.cases(Verdict.FLAKY)
        if case.result.failures or case.result.retried
    ]
    _print_list(screen, "Flaky", flaky)
    if any(run.show_skips for run in runs):
        _print_skips(screen, notices.skip_reasons(runs))
    _print_raised(screen, notices.raised_warnings(findings.merged.runs))
    notes = [
        f"{label(result.id)}: {note}"
        for run in runs
        for result in run.tests
        if result.verdict is not Verdict.REGRESSION
        for note in result.notes
    ]
    _print_list(screen, "Notes", [*notices.notes(runs), *notes], style="bold")
    _print_list(screen, "Warnings from the harness", notices.harness_warnings(runs))


def _print_skips(screen: Screen, reasons: Mapping[str, Sequence[str]]) -> None:
    if reasons:
        screen.section("Skip reasons")
    for reason, tests in list(reasons.items())[:LISTED_CAUSES]:
        screen.line("  ", reason, (f"  ({count(len(tests), 'test')})", "dim"))
        screen.line((f"    {label(some(tests))}", "dim"))
    _print_more(screen, len(reasons) - LISTED_CAUSES, "  ")


def _print_raised(screen: Screen, warnings: Sequence[notices.RaisedWarning]) -> None:
    if warnings:
        screen.section(notices.warnings_title(warnings), "yellow")
    for warning in warnings[:LISTED]:
        screen.line("  ", warning.line())
        screen.line((f"    {warning.occurrences}", "dim"))
    _print_more(screen, len(warnings) - LISTED, "  ")


def _print_list(
    screen: Screen, title: str, lines: Sequence[str], limit: int = LISTED, style: str = "yellow"
) -> None:
    """Print a section with each distinct line, if there are any."""
    if distinct := list(dict.fromkeys(lines)):
        screen.section(title, style)
        for line in distinct[:limit]:
            screen.block(line)
        _print_more(screen, len(distinct) - limit, "  ")


def _print_more(screen: Screen, left_out: int, indent: str) -> None:
    if left_out > 0:
        screen.line((f"{indent}... and {left_out:,} more in the report", "dim"))


def _print_regressions(screen: Screen, findings: Findings, command: Sequence[str]) -> None:
    """Print each cause with its tests, the traceback of the first, and a rerun command."""
    if not (groups := findings.regressions):
        return
    total = count(len(findings.cases(Verdict.REGRESSION)), "regression")
    screen.section(f"{total}, {count(len(groups), 'cause')}", "red")
    for number, group in enumerate(groups[:LISTED_CAUSES], 1):
        code = group.cases[0].column.run.exit_code
        tests = f"  ({count(len(group.by_test), 'test')})" if len(group.by_test) > 1 else ""
        screen.line()
        screen.line((f"{number}. {group.title}", "red"), tests)
        if phrase := findings.group_correlation(group):
            screen.line((f"   fails {phrase}", "yellow"))
        _print_cases(screen, findings, group, with_messages=True)
        if code in _NOT_THE_CODE:
            screen.line((f"   This may be due to {_NOT_THE_CODE[code]} above.", "yellow"))
        # On a faulty machine a traceback would only draw the eye from the fault.
        if code != Exit.MACHINE and number <= FULL_CAUSES:
            _print_details(screen, group.cases[0].result)
        if group.advice:
            screen.line("   fix: ", group.advice)
        words = findings.rerun_command(group)
        if command:
            words = [*command, *(words[words.index("--") :] if "--" in words else ())]
        screen.command("   rerun: ", words)
    _print_more(screen, len(groups) - LISTED_CAUSES, "")


def _print_cases(
    screen: Screen, findings: Findings, group: Group, with_messages: bool = False
) -> None:
    """Print the first tests of a group, and `with_messages` what is particular to each."""
    shown_message = summary.result_line(group.cases[0].result)
    for test in list(group.by_test)[:NAMED_TESTS]:
        cases = group.by_test[test]
        screen.line(
            "   ", (shorten(label(test), 300), "bold"), (_column_names(findings, cases), "dim")
        )
        if not with_messages:
            continue
        if (message := summary.result_line(cases[0].result)) != shown_message:
            screen.line("     ", message)
        if phrase := findings.own_correlation(group, test):
            screen.line((f"     fails {phrase}", "yellow"))
        for remark in summary.remarks(cases[0].result):
            screen.block(remark, "     ", "yellow")
    _print_more(screen, len(group.by_test) - NAMED_TESTS, "   ")


def _column_names(findings: Findings, cases: Sequence[Case]) -> str:
    return f"  in {some([case.column.name for case in cases])}" if findings.has_several_runs else ""


def _print_details(screen: Screen, result: Result) -> None:
    """Print a result's first tracebacks, and the end of its output."""
    failures = ordered_failures(result)
    for failure in failures[:3]:
        if place := summary.failure_place(failure):
            screen.line((f"   in {gist(place)}:", "dim"))
        screen.block(excerpt(summary.failure_text(failure), 20, 35), "   | ")
    _print_more(screen, len(failures) - 3, "   ")
    if result.output.strip():
        screen.line(("   output:", "dim"))
        screen.block(excerpt(result.output, 0, 20), "   | ")


def _print_groups(
    screen: Screen, findings: Findings, verdict: Verdict, groups: Sequence[Group]
) -> None:
    """Print the groups of `fixed` or of `missing` tests."""
    if not groups:
        return
    meaning = "known to be broken, yet passed" if verdict is Verdict.FIXED else "not run"
    screen.section(f"{len(findings.cases(verdict)):,} {verdict}: {meaning}", "red")
    for group in groups[:LISTED]:
        screen.line(" ", gist(group.title))
        _print_cases(screen, findings, group)
        if verdict is Verdict.FIXED:
            screen.line("   fix: ", group.advice)
    _print_more(screen, len(groups) - LISTED, " ")
