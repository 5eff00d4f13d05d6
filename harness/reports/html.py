"""`report.html`: one file that needs no network.

Results travel as JSON, and the scripts put them on the page as text nodes only. The page's policy
allows no script but its own, and no request.
"""

import base64
import hashlib
import re
from html import escape
from pathlib import Path
from typing import Any

from harness.base.text import clean, excerpt, gist, label, shell
from harness.model import Failure, Outcome, Result, Verdict
from harness.reports import matrix, summary, tree
from harness.reports.findings import Findings, Group, failures_of, what_to_do
from harness.runs import commands, report_json
from harness.runs.merge import Column, Merged

#: Tracebacks and output beyond this are left to report.json. Each cause's first test goes first.
DETAIL_BYTES = 16 * 2**20

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("core.js", "detail.js", "findings.js", "table.js", "timeline.js", "main.js")
_HEADINGS = {name: index for index, name in enumerate(tree.HEADINGS)}
_OUTCOMES = {outcome: index for index, outcome in enumerate(Outcome)}

Json = dict[str, Any]


def render(merged: Merged) -> bytes:
    found = Findings(merged)
    conclusion = summary.conclusion(merged.exit_code, merged.counts, merged.problems)
    script = "".join(_asset(name) for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    name = f"{len(merged.columns)} runs" if found.several else merged.columns[0].name
    fields = {
        "title": escape(label(f"{name}: {summary.tally(merged.counts)}")).encode(),
        "digest": digest.encode(),
        "style": _asset("page.css").encode(),
        "plain": escape(_plain(conclusion, found)).encode(),
        # With no `<` in it, nothing in the data can end its element.
        "data": report_json.encode(_data(name, found)).replace(b"<", b"\\u003c"),
        "script": script.encode(),
    }
    parts = re.split(r"\{\{(\w+)\}\}", _asset("page.html"))
    return b"".join(fields[part] if i % 2 else part.encode() for i, part in enumerate(parts))


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _plain(conclusion: str, found: Findings) -> str:
    """For a server that forbids scripts in artifacts."""
    lines = [conclusion, *(gist(problem.message) for problem in found.merged.problems)]
    for group in [*found.regressions, *found.fixed, *found.missing][:50]:
        lines += ["", f"{group.cases[0].result.verdict}: {gist(group.title)}"]
        lines += (f"  {label(test)}" for test in list(group.by_test)[:10])
    return "\n".join(lines)


def _data(name: str, found: Findings) -> Json:
    merged = found.merged
    ids = sorted({result.id for column in merged.columns for result in column.run.tests})
    numbers = {test: number for number, test in enumerate(ids)}
    details = _Details()
    groups = [*found.regressions, *found.fixed, *found.missing]
    for case in [*(group.cases[0] for group in groups), *found.cases(Verdict.REGRESSION)]:
        details.number(case.result)
    places = {column.name: place for place, column in enumerate(merged.columns)}
    return {
        "name": label(name),
        "code": merged.exit_code,
        "whose": summary.whose(merged.exit_code, merged.problems),
        "tally": summary.tally(merged.counts),
        "headings": tree.HEADINGS,
        "outcomes": list(Outcome),
        "problems": [
            {"message": clean(p.message), "fix": clean(p.fix), "text": excerpt(p.details, 50, 150)}
            for p in merged.problems
        ],
        "ids": [label(test) for test in ids],
        "selectors": {numbers[test]: _selector(test) for test in ids if _is_odd(test)},
        "follows": {numbers[test]: label(words) for test, words in found.follows.items()},
        "columns": [_column(found, column, numbers, details) for column in merged.columns],
        "groups": [_group(found, group, numbers, places) for group in groups],
        "details": details.all,
    }


def _is_odd(test: str) -> bool:
    """The page can't make this test's rerun command by quoting its name."""
    return "::fixture:" in test or test[:1] in "-@" or not test.isprintable()


def _selector(test: str) -> str:
    return shell(commands.selectors([test]))


def _column(found: Findings, column: Column, numbers: dict[str, int], details: "_Details") -> Json:
    run, env = column.run, column.run.environment
    reruns = found.reruns(column)
    facts = {
        "Run": ", ".join(part.id for part in column.parts),
        "Started": run.started,
        **dict(summary.header(env)),
        "Runner": env.runner,
        "Shard": run.shard and f"{run.shard.index} of {run.shard.count}",
        "Workers": str(run.workers or ""),
        "Timeout": run.timeout and f"{run.timeout:g} s",
        "pytest": shell(run.pytest_args),
    }
    return {
        "name": label(column.name),
        "status": matrix.status(column),
        "duration": run.duration,
        "facts": {name: label(value) for name, value in facts.items() if value and column.parts},
        "packages": env.packages,
        "variables": env.variables,
        "drift": [label(summary.drift_line(drift)) for drift in env.drift],
        "warnings": [clean(warning) for warning in run.warnings],
        "plugins": clean(run.plugin_summary),
        "rerun": shell([*commands.run_command(run), "--", *reruns.options]),
        "rerunTimed": shell([*commands.run_command(run, timed=True), "--", *reruns.options]),
        # One list for each field: a fraction of the size of one object for each result.
        "test": [numbers[result.id] for result in run.tests],
        "heading": [_HEADINGS[tree.heading(result)] for result in run.tests],
        "outcome": [_OUTCOMES[result.outcome] for result in run.tests],
        "time": [round(result.duration, 4) for result in run.tests],
        "start": [round(result.started, 4) for result in run.tests],
        "worker": [result.worker for result in run.tests],
        "detail": [details.number(result) for result in run.tests],
    }


def _group(found: Findings, group: Group, numbers: dict[str, int], places: dict[str, int]) -> Json:
    verdict = group.cases[0].result.verdict
    return {
        "verdict": verdict,
        "title": gist(group.title, 300),
        "follows": label(found.shared_phrase(group)),
        "advice": what_to_do(group) if verdict is Verdict.FIXED else "",
        "cases": [(places[case.column.name], numbers[case.result.id]) for case in group.cases],
    }


class _Details:
    """What there is to say about results, once for all that share it."""

    def __init__(self) -> None:
        self.all: list[Json] = [{}]
        self._numbers: dict[tuple[object, ...], int] = {}
        self._room = DETAIL_BYTES

    def number(self, result: Result) -> int:
        r = result
        if r.verdict is Verdict.PASS and not r.notes and r.gpu_memory is None:
            return 0
        said = (r.failures, r.retried, r.output, r.reason, r.listed, r.notes, r.depends_on_order)
        key = (r.verdict, r.gpu_memory, *said)
        if key not in self._numbers:
            self._numbers[key] = len(self.all)
            self.all.append({name: value for name, value in self._detail(r).items() if value})
        return self._numbers[key]

    def _detail(self, result: Result) -> Json:
        listed = result.listed
        failures = failures_of(result) or result.retried
        return {
            "line": "" if result.verdict is Verdict.PASS else summary.result_line(result),
            "remarks": [clean(remark) for remark in summary.remarks(result)],
            "entry": listed and [listed.line, clean(listed.reason), label(listed.issue)],
            "reason": failures and clean(result.reason),
            "memory": result.gpu_memory,
            "cut": bool(failures) and self._room <= 0,
            "failures": self._room > 0 and [self._failure(each) for each in failures[:20]],
            "moreFailures": max(len(failures) - 20, 0),
            "output": self._room > 0 and self._text(result.output),
        }

    def _failure(self, failure: Failure) -> tuple[str, str]:
        return label(summary.failure_place(failure)), self._text(summary.failure_text(failure))

    def _text(self, text: str) -> str:
        kept = excerpt(text, 200, 300) if text else ""
        self._room -= len(kept)
        return kept
