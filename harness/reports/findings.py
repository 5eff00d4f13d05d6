"""What is red in one run or many, in the order and the groups in which reports show it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from harness.ledger.causes import group_by_cause, main_failure
from harness.model import Failure, Result, Verdict
from harness.reports.summary import failure_line
from harness.runs.commands import Reruns
from harness.runs.merge import Column, Merged

#: How many tests of a group are named, in its list and in its rerun command.
NAMED = 10


@dataclass(frozen=True, slots=True)
class Case:
    """One test in one column."""

    column: Column
    result: Result


@dataclass(frozen=True)
class Group:
    title: str
    cases: tuple[Case, ...]

    @cached_property
    def by_test(self) -> dict[str, list[Case]]:
        tests = defaultdict(list)
        for case in self.cases:
            tests[case.result.id].append(case)
        return dict(tests)


class Findings:
    def __init__(self, merged: Merged) -> None:
        self.merged = merged
        self.several = len(merged.columns) > 1
        self._reruns: dict[str, Reruns] = {}
        self._shared: dict[int, str] = {}
        self._cases: dict[Verdict, list[Case]] = defaultdict(list)
        for column in merged.columns:
            for result in column.run.tests:
                if result.verdict is Verdict.FLAKY or not result.verdict.is_green:
                    self._cases[result.verdict].append(Case(column, result))

    def cases(self, verdict: Verdict) -> list[Case]:
        """Those with a verdict that is red or `flaky`."""
        return self._cases.get(verdict, [])

    @cached_property
    def regressions(self) -> list[Group]:
        """By cause, the largest group first."""
        cases = self.cases(Verdict.REGRESSION)
        # Runs may share one result object, so each object has a queue of its cases.
        waiting = defaultdict(list)
        for case in reversed(cases):
            waiting[id(case.result)].append(case)
        return [
            Group(
                failure_line(Failure(cause.outcome, cause.raises, message=cause.message)),
                tuple(waiting[id(result)].pop() for result in cause.results),
            )
            for cause in group_by_cause(case.result for case in cases)
        ]

    @cached_property
    def fixed(self) -> list[Group]:
        """By ledger entry."""
        groups = defaultdict(list)
        for case in self.cases(Verdict.FIXED):
            listed, mark = case.result.listed, case.result.reason
            entry = listed and f"ledger line {listed.line}: {listed.reason}"
            groups[entry or f"strict xfail mark: {mark}".removesuffix(": ")].append(case)
        return [Group(title, tuple(cases)) for title, cases in groups.items()]

    @cached_property
    def missing(self) -> list[Group]:
        """By reason."""
        groups = defaultdict(list)
        for case in self.cases(Verdict.MISSING):
            groups[case.result.reason or "not run"].append(case)
        return [Group(title, tuple(cases)) for title, cases in groups.items()]

    @cached_property
    def follows(self) -> dict[str, str]:
        """For a regression that ran in several columns, what it follows."""
        if not self.several:
            return {}
        from harness.reports.follows import follows

        parts = [part for column in self.merged.columns for part in column.parts]
        return follows(parts, {case.result.id for case in self.cases(Verdict.REGRESSION)})

    def shared_phrase(self, group: Group) -> str:
        """What all the regressions of a group follow, if it is the same."""
        if group.cases[0].result.verdict is not Verdict.REGRESSION:
            return ""
        if id(group) not in self._shared:
            phrases = {self.follows.get(test, "") for test in group.by_test}
            self._shared[id(group)] = phrases.pop() if len(phrases) == 1 else ""
        return self._shared[id(group)]

    def own_phrase(self, group: Group, test: str) -> str:
        """What one test follows, where its group does not say so."""
        if group.cases[0].result.verdict is not Verdict.REGRESSION or self.shared_phrase(group):
            return ""
        return self.follows.get(test, "")

    def reruns(self, column: Column) -> Reruns:
        if column.name not in self._reruns:
            self._reruns[column.name] = Reruns(column.run)
        return self._reruns[column.name]

    def rerun(self, group: Group) -> list[str]:
        """Runs the first tests of a group, in the column of the very first."""
        column, first = group.cases[0].column, group.cases[0].result
        results = [case.result for case in group.cases if case.column is column]
        if any(result.depends_on_order for result in results):
            ran_it = (p for p in column.parts if any(r.id == first.id for r in p.tests))
            return Reruns(next(ran_it, column.run)).together()
        return self.reruns(column).alone(results, NAMED)


def failures_of(result: Result) -> list[Failure]:
    """The one that gave the test its cause comes first."""
    if not result.failures:
        return []
    main = main_failure(result)
    return [main, *(failure for failure in result.failures if failure is not main)]


def what_to_do(group: Group) -> str:
    """For a group of `fixed` tests."""
    if group.cases[0].result.listed:
        return "remove or narrow the entry; `harness broken prune` does it"
    return "remove the xfail mark"
