"""Rendering `report.html`, one file that needs no network.

The results travel as JSON inside `assets/page.html`, and the scripts put them on the page as text
nodes only. The page's policy allows no script but its own, and no request.
"""

import base64
import hashlib
import re
from operator import attrgetter
from pathlib import Path
from typing import Any

from harness.base.text import clean, excerpt, gist, label, shell
from harness.model import Failure, Outcome, Problem, Result, Verdict, test_ids
from harness.reports import notices, summary, tables
from harness.reports.findings import Findings, Group, ordered_failures, title_of
from harness.runs import report_json, rerun_commands
from harness.runs.merge import Column, Merged

#: Tracebacks and output beyond this are left to report.json. Each cause's first test goes first.
DETAIL_BYTES = 16 * 2**20

_ASSETS = Path(__file__).parent / "assets"
#: The scripts are joined in this order, and share one scope.
_SCRIPTS = ("core", "filter", "detail", "findings", "notices", "table", "timeline", "main")
_PLACEHOLDER = re.compile(rb"\{\{(\w+)\}\}")
_HEADINGS = {name: index for index, name in enumerate(tables.HEADINGS)}
_OUTCOMES = {outcome: index for index, outcome in enumerate(Outcome)}
#: Results that agree in these fields share their details.
_DETAIL_FIELDS = attrgetter(
    *("outcome", "verdict", "gpu_memory", "failures", "retried", "output"),
    *("reason", "listed", "notes", "depends_on_order", "only_sanitized"),
)

Json = dict[str, Any]


def render(merged: Merged) -> bytes:
    """Return the page of a merged result."""
    findings = Findings(merged)
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    name = f"{len(merged.columns)} runs" if findings.has_several_runs else merged.columns[0].name
    fields = {
        "title": _escape(label(f"{name}: {_headline(merged)}")),
        "digest": digest.encode(),
        "style": _asset("page.css").encode(),
        "plain": _escape(_plain_text(findings)),
        # With no `<` in it, nothing in the data can end its element.
        "data": report_json.encode(_page_data(name, findings)).replace(b"<", b"\\u003c"),
        "script": script.encode(),
    }
    return _PLACEHOLDER.sub(lambda match: fields[match[1].decode()], _asset("page.html").encode())


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _escape(text: str) -> bytes:
    """Escape text for an element. Importing `html.escape` would take longer than the whole page."""
    return text.replace("&", "&amp;").replace("<", "&lt;").encode()


def _headline(merged: Merged) -> str:
    parts = filter(None, map(summary.part_line, merged.runs.values()))
    modes = dict.fromkeys(run.environment.sanitize for run in merged.runs.values())
    under = (f"under {mode}" for mode in modes if mode.tools)
    return "; ".join([summary.tally(merged.counts), *parts, *under])


def _plain_text(findings: Findings) -> str:
    """Return the conclusion, red tests and warnings, for a server that forbids scripts."""
    merged = findings.merged
    lines = [summary.conclusion(merged), *(gist(problem.message) for problem in merged.problems)]
    for group in findings.groups[:50]:
        lines += ["", f"{group.verdict}: {gist(group.title)}"]
        lines += (f"  {label(test)}" for test in list(group.by_test)[:10])
    if warnings := notices.raised_warnings(merged.runs):
        lines += ["", notices.warnings_title(warnings)]
        lines += (f"  {label(warning.line())}" for warning in warnings[:50])
    return "\n".join(lines)


def _page_data(name: str, findings: Findings) -> Json:
    """Return what the scripts know as `data`.

    To keep it small, each test, column, heading, outcome and set of details is listed once, and is
    elsewhere given by its number in that list.
    """
    merged = findings.merged
    ids = sorted({result.id for column in merged.columns for result in column.run.tests})
    numbers = {test: number for number, test in enumerate(ids)}
    details = _Details()
    groups = findings.groups
    # The first test of each group gets its traceback before the room runs out.
    for case in [*(group.cases[0] for group in groups), *findings.cases(Verdict.REGRESSION)]:
        details.number(case.result)
    column_numbers = {column.name: number for number, column in enumerate(merged.columns)}
    return {
        "name": label(name),
        "code": merged.exit_code,
        "status": summary.status(merged.exit_code, merged.problems),
        "tally": _headline(merged),
        "headings": tables.HEADINGS,
        "outcomes": list(Outcome),
        "problems": [_problem(problem) for problem in merged.problems],
        "notes": [
            clean(note)
            for note in (*notices.sanitizers(merged.runs), *notices.notes(merged.runs.values()))
        ],
        "warnings": [clean(line) for line in notices.harness_warnings(merged.runs.values())],
        "raised": [_raised(warning) for warning in notices.raised_warnings(merged.runs)],
        "ids": [label(test) for test in ids],
        "selectors": {numbers[test]: _selector(test) for test in ids if _needs_selector(test)},
        "correlations": {
            numbers[test]: label(words) for test, words in findings.correlations.items()
        },
        "columns": [_column(findings, column, numbers, details) for column in merged.columns],
        "groups": [_group(findings, group, numbers, column_numbers) for group in groups],
        "details": details.all,
    }


def _problem(problem: Problem) -> Json:
    text = excerpt(problem.details, 50, 150)
    return {"message": clean(problem.message), "fix": clean(problem.fix), "text": text}


def _raised(warning: notices.RaisedWarning) -> Json:
    return {
        "text": excerpt(f"{warning.category}: {warning.message}", 10, 10),
        "place": label(warning.place),
        "times": warning.times,
        "tests": [label(test) for test in warning.tests],
        "runs": [label(name) for name in warning.runs],
    }


def _needs_selector(test: str) -> bool:
    """Say whether the page needs more than a test's id in quotes for its rerun command."""
    if not test or test.startswith(("-", "@")) or not test.isprintable():
        return True
    return test_ids.is_fixture(test)


def _selector(test: str) -> str:
    return shell(rerun_commands.selectors([test]))


def _column(
    findings: Findings, column: Column, numbers: dict[str, int], details: "_Details"
) -> Json:
    """Return the facts and the results of one run."""
    run, env = column.run, column.run.environment
    reruns = findings.reruns(column)
    facts = {
        "Run": ", ".join(part.id for part in column.parts),
        "Started": run.started,
        **dict(summary.header(run)),
        "Runner": env.runner,
        "Shard": run.shard and f"{run.shard.index} of {run.shard.count}",
        "Workers": str(run.workers or ""),
        "Timeout": run.timeout and f"{run.timeout:g} s",
        "pytest": shell(run.pytest_args),
    }
    return {
        "name": label(column.name),
        "status": tables.column_status(column),
        "duration": run.duration,
        "facts": {name: label(value) for name, value in facts.items() if value and column.parts},
        "packages": env.packages,
        "variables": env.variables,
        "drift": [label(summary.drift_line(drift)) for drift in env.drift],
        "plugins": clean("\n".join([*run.plugin_header, run.plugin_summary]).strip("\n")),
        "rerun": shell([*rerun_commands.run_command(run), "--", *reruns.options]),
        "rerunTimed": shell(
            [*rerun_commands.run_command(run, with_timeout=True), "--", *reruns.options]
        ),
        # A list for each field takes a fraction of the size of an object for each result.
        "test": [numbers[result.id] for result in run.tests],
        "heading": [_HEADINGS[tables.heading(result)] for result in run.tests],
        "outcome": [_OUTCOMES[result.outcome] for result in run.tests],
        "time": [round(result.duration, 4) for result in run.tests],
        "start": [round(result.started, 4) for result in run.tests],
        "worker": [result.worker for result in run.tests],
        "detail": [details.number(result) for result in run.tests],
    }


def _group(
    findings: Findings, group: Group, numbers: dict[str, int], column_numbers: dict[str, int]
) -> Json:
    """Return a red group, with each case as the numbers of its column and its test."""
    return {
        "verdict": group.verdict,
        "correlation": label(findings.group_correlation(group)),
        "advice": group.advice,
        "cases": [
            (column_numbers[case.column.name], numbers[case.result.id]) for case in group.cases
        ],
    }


class _Details:
    """The list of what the page shows about results, with one item for all that share it.

    Tracebacks and output are kept until they have taken `DETAIL_BYTES`.
    """

    def __init__(self) -> None:
        #: The first item is empty, for a pass about which there is nothing to say.
        self.all: list[Json] = [{}]
        self._numbers: dict[tuple[object, ...], int] = {}
        self._room = DETAIL_BYTES

    def number(self, result: Result) -> int:
        """Return the index of a result's details in `all`, adding them if they are new."""
        if result.verdict is Verdict.PASS and not result.notes and result.gpu_memory is None:
            return 0
        key = _DETAIL_FIELDS(result)
        if key not in self._numbers:
            self._numbers[key] = len(self.all)
            self.all.append({name: value for name, value in self._detail(result).items() if value})
        return self._numbers[key]

    def _detail(self, result: Result) -> Json:
        listed = result.listed
        failures = ordered_failures(result) or result.retried
        line = "" if result.verdict is Verdict.PASS else summary.result_line(result)
        title = "" if result.verdict.is_green else gist(title_of(result), 300)
        return {
            "line": line,
            # A card is named after the first of its cases that the filter shows.
            "title": title != line and title,
            "remarks": [clean(remark) for remark in summary.remarks(result)],
            "entry": listed and [listed.line, clean(listed.reason), label(listed.issue)],
            "reason": failures and clean(result.reason),
            "memory": result.gpu_memory,
            "cut": bool(failures) and self._room <= 0,
            "failures": self._room > 0 and [self._failure(each) for each in failures[:20]],
            "moreFailures": max(len(failures) - 20, 0),
            "output": self._room > 0 and self._spend_room(result.output),
        }

    def _failure(self, failure: Failure) -> tuple[str, str]:
        return label(summary.failure_place(failure)), self._spend_room(
            summary.failure_text(failure)
        )

    def _spend_room(self, text: str) -> str:
        """Return an excerpt of a text, and count it against the room that is left."""
        kept = excerpt(text, 200, 300) if text else ""
        self._room -= len(kept)
        return kept
