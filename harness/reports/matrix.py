"""Tests by Python, suite and GPU: the rows that the terminal and Markdown show."""

from collections import Counter

from harness.base.errors import Exit
from harness.base.text import seconds
from harness.model import Result, Verdict
from harness.reports import tree
from harness.reports.summary import gpu_names
from harness.runs.merge import Column, Merged

_STATUS = {Exit.OK: "green", Exit.CODE: "red", Exit.INPUT: "input", Exit.MACHINE: "machine"}


def status(column: Column) -> str:
    return _STATUS.get(column.run.exit_code, "stopped") if column.parts else "no report"


def overview(merged: Merged) -> list[list[str]]:
    """Headings, then a row for each column. The first three cells are words."""
    counts = [Counter(map(tree.heading, column.run.tests)) for column in merged.columns]
    names = tree.headings(sum(counts, Counter()))
    has_gpu = any(column.run.environment.gpus for column in merged.columns)
    return [["Run", "Result", "GPU" if has_gpu else "", *names, "Total", "Time"]] + [
        [
            column.name,
            status(column),
            ", ".join(dict.fromkeys(gpu_names(part.environment) for part in column.parts)),
            *(f"{tally[name]:,}" if tally[name] else "" for name in names),
            f"{tally.total():,}",
            seconds(column.run.duration),
        ]
        for column, tally in zip(merged.columns, counts, strict=True)
    ]


def rows(merged: Merged) -> dict[str, list[Result | None]]:
    """Each test that is red anywhere, with its result in each column. Regressions come first."""
    rank: dict[str, bool] = {}
    for column in merged.columns:
        for result in column.run.tests:
            if not result.verdict.is_green:
                is_mild = result.verdict is not Verdict.REGRESSION
                rank[result.id] = rank.get(result.id, True) and is_mild
    table: dict[str, list[Result | None]] = {
        test: [None] * len(merged.columns) for test in sorted(rank, key=lambda t: (rank[t], t))
    }
    for index, column in enumerate(merged.columns):
        for result in column.run.tests:
            if result.id in table:
                table[result.id][index] = result
    return table


def cell(result: Result | None) -> str:
    """Red results are in capitals, to stand out without colour."""
    if result is None:
        return "-"
    word = result.outcome if result.verdict is Verdict.REGRESSION else result.verdict
    return word.lower() if result.verdict.is_green else word.upper()
