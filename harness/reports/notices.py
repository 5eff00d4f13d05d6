"""What is worth knowing about some runs, yet turns nothing red: notes, warnings and skips.

The harness's own warnings are kept apart from those that the tests raised. Like the wording in
`summary.py`, the text is not escaped for any format.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from harness.base.text import count, gist, shell, shorten, some
from harness.model import Outcome, Run, WarningGroup
from harness.reports import sanitizing


class RaisedWarning(Struct, frozen=True):
    """A warning of the tests, with all the times that one place raised it in any of the runs."""

    category: str
    message: str
    place: str
    times: int
    #: Some of the tests that raised it.
    tests: tuple[str, ...]
    #: The names of the runs that had it. It is empty if there is only one run.
    runs: tuple[str, ...]

    def line(self, width: int = 300) -> str:
        """Return it in one line, like `a.py:3: DeprecationWarning: going away`."""
        parts = shorten(self.place, 200), gist(self.category), gist(self.message, width)
        return ": ".join(filter(None, parts))

    @property
    def occurrences(self) -> str:
        """A phrase that says how often it was raised, by which tests, and in which runs."""
        tests = ", ".join(shorten(test, 200) for test in self.tests[:3])
        parts = (
            "once" if self.times == 1 else f"{self.times:,} times",
            tests and f"from {tests}" + (" and others" if len(self.tests) > 3 else ""),
            self.runs and f"in {some(self.runs)}",
        )
        return ", ".join(part for part in parts if part)


def raised_warnings(runs: Mapping[str, Run]) -> list[RaisedWarning]:
    """Return the warnings of the tests of some named runs, with the most frequent first."""
    alike: dict[tuple[str, str, str], list[tuple[str, WarningGroup]]] = defaultdict(list)
    for name, run in runs.items():
        for group in run.test_warnings:
            alike[group.category, group.message, group.place].append((name, group))
    warnings = [
        RaisedWarning(
            *key,
            times=sum(group.count for _, group in found),
            tests=tuple(dict.fromkeys(test for _, group in found for test in group.tests)),
            runs=tuple(dict.fromkeys(name for name, _ in found)) if len(runs) > 1 else (),
        )
        for key, found in alike.items()
    ]
    return sorted(warnings, key=lambda warning: -warning.times)


def warnings_title(warnings: Iterable[RaisedWarning]) -> str:
    """Return the title of a list of the tests' warnings, which counts them."""
    return f"{count(sum(warning.times for warning in warnings), 'warning')} from the tests"


def harness_warnings(runs: Iterable[Run]) -> list[str]:
    """Return each distinct warning of the harness's own."""
    found = (warning for run in runs for warning in (*sanitizing.warnings(run), *run.warnings))
    return list(dict.fromkeys(found))


def sanitizers(runs: Mapping[str, Run]) -> list[str]:
    """Return a line on each of some named runs that had a sanitizer, for a report of several."""
    lines = {name: sanitizing.coverage(run) for name, run in runs.items()}
    return [f"{name} ran under {line}" for name, line in lines.items() if line]


def notes(runs: Iterable[Run]) -> list[str]:
    """Return each distinct neutral remark on the runs, such as that one had only some tests."""
    lines = []
    for run in runs:
        if run.filtered:
            lines.append(_selection(run))
        lines += run.notes
    return list(dict.fromkeys(lines))


def _selection(run: Run) -> str:
    inherited = run.environment.variables.get("PYTEST_ADDOPTS")
    sources = [shell(run.pytest_args), inherited and f"PYTEST_ADDOPTS={shell([inherited])}"]
    by = shorten(" and ".join(filter(None, sources)), 200) or "a list of tests"
    if run.maybe_whole:
        return f"{run.environment.suite} ran with {by}, which may leave tests out"
    return f"the tests of {run.environment.suite} were selected by {by}"


def skip_reasons(runs: Iterable[Run]) -> dict[str, list[str]]:
    """Return the ids of the skipped tests by their reason, with the most common reason first.

    A skip that is red is left out, since it is shown among the regressions.
    """
    tests: dict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        for result in run.tests:
            if result.outcome is Outcome.SKIPPED and result.verdict.is_green:
                reason = gist(result.reason, 300) or "no reason was given"
                if result.listed:
                    reason += f" (ledger line {result.listed.line}: {gist(result.listed.reason)})"
                tests[reason][result.id] = None
    ordered = sorted(tests, key=lambda reason: -len(tests[reason]))
    return {reason: list(tests[reason]) for reason in ordered}
