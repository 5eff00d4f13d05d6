"""The summary and the annotations of the job that merges the reports."""

import os
from collections.abc import Iterator
from pathlib import Path

from harness.base.text import clean, count, gist, some
from harness.ledger.causes import main_failure
from harness.model import Result, Verdict, test_ids
from harness.reports import markdown
from harness.reports.findings import Findings
from harness.runs.merge import Merged

#: GitHub shows no more errors of one step.
MAX_ANNOTATIONS = 10


def write_summary(merged: Merged) -> None:
    """Add a report to the summary of the job that this process runs in, if it has one."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as summary:
            summary.write(markdown.render(merged))


def commands(merged: Merged) -> list[str]:
    """Return the workflow commands that mark what is red: the runs' problems, then the lines."""
    problems = [_error(problem.message, title="harness") for problem in merged.problems]
    lines = sorted(_on_lines(merged), key=lambda ranked: ranked[0])
    shown = problems[: MAX_ANNOTATIONS // 2 if lines else None]
    return [*shown, *(command for _, command in lines)][:MAX_ANNOTATIONS]


def _on_lines(merged: Merged) -> Iterator[tuple[int, str]]:
    """Yield a command for each line at which a cause shows, with its rank among those of the cause.

    So each cause is marked once before any is marked twice. A test that did not run is not to
    blame, and is left unmarked if a problem says what happened.
    """
    has_problems = bool(merged.problems)
    for group in Findings(merged).groups:
        places: dict[tuple[str, str], list[str]] = {}
        for test, cases in group.by_test.items():
            result = cases[0].result
            if not (result.verdict is Verdict.MISSING and has_problems):
                places.setdefault(_place(result), []).append(test)
        for rank, ((file, line), tests) in enumerate(places.items()):
            title = gist(tests[0], 100) if len(tests) == 1 else count(len(tests), "test")
            message = f"{gist(group.title, 500)}\n{some([gist(test) for test in tests], 5)}"
            yield rank, _error(message, file=file, line=line, title=title)


def _place(result: Result) -> tuple[str, str]:
    """Return the file and the line of a failure. After a crash, only the test's file is known."""
    place = main_failure(result).place if result.failures else ""
    file, _, line = place.rpartition(":")
    return (file, line) if line.isdecimal() else (test_ids.split(result.id)[0], "")


def _error(message: str, **properties: str) -> str:
    """Return one command on one line, whatever a test has put into its parts."""
    listed = ",".join(
        f"{key}={_escape(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    return f"::error {listed}::{_escape(message)}"


def _escape(text: str) -> str:
    return clean(text).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
