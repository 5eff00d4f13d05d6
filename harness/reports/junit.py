"""Rendering `junit.xml`, in which a case is red exactly when its verdict is.

The XML is written as text, since a tree of elements takes much more time and memory.
"""

from collections.abc import Iterator, Mapping

from harness.base.text import clean, excerpt, label
from harness.ledger.causes import main_failure
from harness.model import Listed, Outcome, Problem, Result, Run, Verdict, test_ids
from harness.reports import notices, summary

#: GitLab refuses a file of 30 MB, so tracebacks and output stop once they have taken this much.
DETAIL_BYTES = 12 * 2**20
#: A run lists at most this many of its tests' warnings.
WARNINGS = 500


def render(runs: Mapping[str, Run]) -> bytes:
    """Return a JUnit file with one `testsuite` for each named run.

    A run's name starts each of its `classname`s, to keep one test's cases in two runs apart.
    """
    suites = [_Suite(name, run, DETAIL_BYTES // len(runs)) for name, run in runs.items()]
    totals = {key: sum(suite.totals[key] for suite in suites) for key in suites[0].totals}
    time = sum(run.duration for run in runs.values())
    title = _attribute("; ".join(["harness", *filter(None, map(summary.part_line, runs.values()))]))
    parts = [
        b'<?xml version="1.0" encoding="utf-8"?>\n',
        f'<testsuites name="{title}"{_count_attributes(totals)} time="{time:.3f}">\n'.encode(),
        *(part for suite in suites for part in suite.parts()),
        b"</testsuites>\n",
    ]
    return b"".join(parts)


class _Suite:
    """The `testsuite` of one run. `room` is the number of bytes for tracebacks and output."""

    def __init__(self, name: str, run: Run, room: int) -> None:
        self._name, self._run, self._room = name, run, room
        self._classnames: dict[str, str] = {}
        self._seen: set[tuple[str, str]] = set()
        self.totals = {"tests": 0, "failures": 0, "errors": 0, "skipped": 0}
        self._cases = [
            *(self._problem_case(problem) for problem in run.problems if problem.exit_code),
            *map(self._result_case, run.tests),
        ]

    def parts(self) -> Iterator[bytes]:
        """Yield the element in pieces, so that the file is joined only once."""
        run = self._run
        yield (
            f'<testsuite name="{_attribute(self._name)}"{_count_attributes(self.totals)}'
            f' time="{run.duration:.3f}" timestamp="{_attribute(run.started[:19])}">\n<properties>'
        ).encode()
        for name, value in self._properties():
            yield f'<property name="{name.lower()}" value="{_attribute(value)}"/>'.encode()
        yield b"</properties>\n"
        yield from self._cases
        for tag, lines in (("system-out", run.plugin_header), ("system-err", self._warnings())):
            if text := "\n".join(lines):
                yield f"<{tag}>{_text(text)}</{tag}>\n".encode()
        yield b"</testsuite>\n"

    def _properties(self) -> Iterator[tuple[str, str]]:
        run = self._run
        yield "Run", run.id
        if run.shard:
            yield "Shard", summary.part_line(run)
        yield from summary.header(run)
        yield from (("Note", note) for note in notices.notes([run]))
        yield from (("Harness warning", warning) for warning in notices.harness_warnings([run]))

    def _warnings(self) -> Iterator[str]:
        """Yield the lines that list the tests' warnings."""
        warnings = notices.raised_warnings({self._name: self._run})
        for warning in warnings[:WARNINGS]:
            yield from (warning.line(1000), f"  {warning.occurrences}")
        if len(warnings) > WARNINGS:
            yield f"... and {len(warnings) - WARNINGS:,} more in report.json"

    def _problem_case(self, problem: Problem) -> bytes:
        """Return a case for a problem of the whole run, so that the file is red too."""
        self.totals["errors"] += 1
        text = "\n".join(filter(None, [problem.details, problem.fix and f"fix: {problem.fix}"]))
        body = _element("error", "problem", problem.message, text)
        return self._case("", summary.status(problem.exit_code, [problem]), 0.0, body)

    def _result_case(self, result: Result) -> bytes:
        path, name = test_ids.split(result.id)
        return self._case(path, name or path, result.duration, self._body(result))

    def _case(self, path: str, name: str, duration: float, body: str) -> bytes:
        """Count a case, and return its `testcase` element around `body`."""
        self.totals["tests"] += 1
        if path not in self._classnames:
            module = path.removesuffix(".py").replace("/", ".")
            self._classnames[path] = _attribute(f"{self._name}.{module or 'harness'}")
        classname, name = self._classnames[path], _attribute(name)
        # GitLab keeps only the first of the cases that share both names.
        if (classname, name) in self._seen:
            name = f"{name} ({self.totals['tests']})"
        self._seen.add((classname, name))
        file = f' file="{_attribute(path)}"' if body and path else ""
        start = f'<testcase classname="{classname}" name="{name}"{file} time="{duration:.3f}"'
        return (f"{start}>{body}</testcase>\n" if body else f"{start}/>\n").encode()

    def _body(self, result: Result) -> str:
        """Count a result that is skipped or red, and return the content of its `testcase`."""
        verdict = result.verdict
        if verdict is Verdict.PASS:
            return ""
        why = summary.result_line(result)
        reason = result.listed.reason if result.listed else result.reason
        if verdict is Verdict.FLAKY and result.outcome is Outcome.PASSED:
            return f"<system-out>{_text(f'flaky: {reason or why}')}</system-out>"
        if verdict.is_green:
            self.totals["skipped"] += 1
            if result.listed and result.outcome is Outcome.SKIPPED:
                return _element("skipped", verdict, why, _entry_line(result.listed))
            lead = "" if verdict is Verdict.SKIP else f"{verdict}: "
            return _element("skipped", verdict, lead + (reason or why), why if lead else "")
        return self._red_body(result, why)

    def _red_body(self, result: Result, why: str) -> str:
        """Return a `failure` or an `error`, with its tracebacks and output while there is room."""
        verdict = result.verdict
        failed = result.outcome in (Outcome.FAILED, Outcome.PASSED)
        self.totals["failures" if failed else "errors"] += 1
        kind = (result.failures and result.failures[0].raises) or verdict
        # GitLab shows the text of the element, and not its message.
        lines = [why, *summary.remarks(result)]
        if finding := main_failure(result).finding:
            lines.insert(0, finding.headline)
        if result.listed and verdict is Verdict.FIXED:
            lines.append(_entry_line(result.listed))
        if summary.is_unlisted_skip(result):
            lines.append(f"fix: {summary.SKIP_ADVICE}")
        output = ""
        if self._room > 0:
            lines += (excerpt(summary.failure_text(each), 50, 150) for each in result.failures)
            output = result.output and f"<system-out>{_text(result.output)}</system-out>"
        body = _element("failure" if failed else "error", kind, why, "\n\n".join(lines)) + output
        self._room -= len(body.encode())
        return body


def _entry_line(listed: Listed) -> str:
    return f"ledger line {listed.line}: {listed.reason}"


def _element(tag: str, kind: str, message: str, text: str) -> str:
    start = f'<{tag} type="{_attribute(kind)}" message="{_attribute(clean(message))}"'
    return f"{start}>{_text(text)}</{tag}>" if text else f"{start}/>"


def _count_attributes(totals: Mapping[str, int]) -> str:
    return "".join(f' {name}="{number}"' for name, number in totals.items())


def _text(text: str) -> str:
    """Escape text for an element. What XML can't hold is spelt out."""
    return clean(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _attribute(text: str) -> str:
    """Escape text for an attribute, on one line."""
    return _text(label(text)).replace('"', "&quot;")
