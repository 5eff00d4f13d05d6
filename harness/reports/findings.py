"""What is red in one run or many, in the groups and the order in which every report shows it."""

import re
from collections import defaultdict
from functools import cached_property

from msgspec import Struct

from harness.base.text import gist
from harness.ledger.causes import group_by_cause, headline, main_failure
from harness.model import Failure, Result, Verdict
from harness.reports.summary import SKIP_ADVICE, failure_line, is_unlisted_skip, result_line
from harness.runs.merge import Column, Merged
from harness.runs.rerun_commands import Reruns


class Case(Struct, frozen=True):
    """One test's result in one column."""

    column: Column
    result: Result


class Group(Struct, frozen=True, eq=False, dict=True):
    """Red cases with one verdict and one explanation, which is the title."""

    title: str
    cases: tuple[Case, ...]

    @property
    def verdict(self) -> Verdict:
        """The verdict of all its cases."""
        return self.cases[0].result.verdict

    @cached_property
    def by_test(self) -> dict[str, list[Case]]:
        """The cases of each test, by its id. A test has one for each column where it is red."""
        tests = defaultdict(list)
        for case in self.cases:
            tests[case.result.id].append(case)
        return dict(tests)

    @property
    def advice(self) -> str:
        """What to do about `fixed` tests, unlisted skips or a missing module. Else it is empty."""
        if is_unlisted_skip(self.cases[0].result):
            return SKIP_ADVICE
        if self.verdict is not Verdict.FIXED:
            return module_advice(self.cases[0].result)
        if self.cases[0].result.listed:
            return "remove or narrow the entry; `harness broken prune` does it"
        return "remove the xfail mark"


class Findings:
    """The red and flaky results of a merged result. Each grouping is made when it is first used."""

    def __init__(self, merged: Merged) -> None:
        self.merged = merged
        self.has_several_runs = len(merged.columns) > 1
        self._reruns: dict[str, Reruns] = {}
        self._group_correlations: dict[Group, str] = {}
        self._cases: dict[Verdict, list[Case]] = defaultdict(list)
        for column in merged.columns:
            for result in column.run.tests:
                if result.verdict is Verdict.FLAKY or not result.verdict.is_green:
                    self._cases[result.verdict].append(Case(column, result))

    def cases(self, verdict: Verdict) -> list[Case]:
        """Return the cases with a verdict, which must be `flaky` or a red one."""
        return self._cases.get(verdict, [])

    @cached_property
    def regressions(self) -> list[Group]:
        """The regressions, grouped by cause, with the largest group first."""
        cases = self.cases(Verdict.REGRESSION)
        # A cause holds results, which must be traced back to their cases. Runs may share one
        # result object, so each object has a stack of its cases.
        cases_of = defaultdict(list)
        for case in reversed(cases):
            cases_of[id(case.result)].append(case)
        return [
            Group(
                title_of(cause.results[0]),
                tuple(cases_of[id(result)].pop() for result in cause.results),
            )
            for cause in group_by_cause(case.result for case in cases)
        ]

    @cached_property
    def fixed(self) -> list[Group]:
        """The `fixed` cases, grouped by their ledger entry or their xfail mark."""
        return self._by_title(Verdict.FIXED)

    @cached_property
    def missing(self) -> list[Group]:
        """The `missing` cases, grouped by the reason why they did not run."""
        return self._by_title(Verdict.MISSING)

    def _by_title(self, verdict: Verdict) -> list[Group]:
        groups = defaultdict(list)
        for case in self.cases(verdict):
            groups[title_of(case.result)].append(case)
        return [Group(title, tuple(cases)) for title, cases in groups.items()]

    @property
    def groups(self) -> list[Group]:
        """All the red groups, in the order in which reports show them."""
        return [*self.regressions, *self.fixed, *self.missing]

    @cached_property
    def correlations(self) -> dict[str, str]:
        """For each regression that ran in several columns, a phrase like "only with numpy 2.5"."""
        if not self.has_several_runs:
            return {}
        from harness.runs.correlation import correlations

        parts = [part for column in self.merged.columns for part in column.parts]
        return correlations(parts, {case.result.id for case in self.cases(Verdict.REGRESSION)})

    def group_correlation(self, group: Group) -> str:
        """Return the correlation that all the regressions of a group share, or else ""."""
        if group.verdict is not Verdict.REGRESSION:
            return ""
        if group not in self._group_correlations:
            phrases = {self.correlations.get(test, "") for test in group.by_test}
            self._group_correlations[group] = phrases.pop() if len(phrases) == 1 else ""
        return self._group_correlations[group]

    def own_correlation(self, group: Group, test: str) -> str:
        """Return the correlation of one regression, or "" if that of its group already says it."""
        if group.verdict is not Verdict.REGRESSION or self.group_correlation(group):
            return ""
        return self.correlations.get(test, "")

    def reruns(self, column: Column) -> Reruns:
        """Return the builder of the commands that rerun a column's tests."""
        if column.name not in self._reruns:
            self._reruns[column.name] = Reruns(column.run)
        return self._reruns[column.name]

    def rerun_command(self, group: Group) -> list[str]:
        """Return the command that reruns the first tests of a group, in the column of the first.

        If one of them needs other tests, it reruns the whole run or shard that had the first.
        """
        column, first = group.cases[0].column, group.cases[0].result
        results = [case.result for case in group.cases if case.column is column]
        if any(result.depends_on_order or result.needs_earlier_tests for result in results):
            parts = (part for part in column.parts if any(t.id == first.id for t in part.tests))
            return Reruns(next(parts, column.run)).together()
        return self.reruns(column).alone(results)


def title_of(result: Result) -> str:
    """Return the title of a group that starts with this red result."""
    if result.verdict is Verdict.MISSING:
        return result.reason or "not run"
    if result.verdict is Verdict.FIXED:
        if listed := result.listed:
            return f"ledger line {listed.line}: {listed.reason}"
        return f"strict xfail mark: {result.reason}".removesuffix(": ")
    if is_unlisted_skip(result):
        return result_line(result)
    main = main_failure(result)
    if main.finding:
        return gist(main.finding.headline, 300)
    return failure_line(Failure(main.outcome, main.raises, message=headline(main.message)))


def ordered_failures(result: Result) -> list[Failure]:
    """Return a result's failures, starting with the one that gave the test its cause."""
    if not result.failures:
        return []
    main = main_failure(result)
    return [main, *(failure for failure in result.failures if failure is not main)]


def module_advice(result: Result) -> str:
    """Return what to do if a test fails for want of a top-level module, and otherwise nothing."""
    for failure in result.failures[:1]:
        is_top_level = re.fullmatch(r"No module named '\w+'", failure.message)
        if failure.raises == "ModuleNotFoundError" and is_top_level:
            return (
                "if that module comes from a package, add it to the suite's 'requires' or to its "
                "project's 'extras', and run `harness lock`"
            )
    return ""
