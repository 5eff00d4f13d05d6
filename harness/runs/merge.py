"""Many runs as one result: shards are joined, and what is left makes the columns of a matrix."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.model import Environment, LockId, Problem, Run, Verdict, minor
from harness.reports.summary import gpu_names, gravest_first
from harness.runs import shards


@dataclass(frozen=True)
class Column:
    #: `gpu-3.12-cuda13`, and more where that does not tell it from another.
    name: str
    run: Run
    #: The runs as they were given: the shards, or the one run. Empty if no job reported.
    parts: tuple[Run, ...]


@dataclass(frozen=True)
class Merged:
    columns: tuple[Column, ...]

    @property
    def runs(self) -> dict[str, Run]:
        return {column.name: column.run for column in self.columns}

    @cached_property
    def counts(self) -> Counter[Verdict]:
        return sum((column.run.counts for column in self.columns), Counter())

    @cached_property
    def exit_code(self) -> Exit:
        return max(column.run.exit_code for column in self.columns)

    @property
    def problems(self) -> list[Problem]:
        """Gravest first, and each named for its column if there are several."""
        several = len(self.columns) > 1
        return gravest_first(
            replace(problem, message=f"{column.name}: {problem.message}") if several else problem
            for column in self.columns
            for problem in column.run.problems
        )


def single(run: Run) -> Merged:
    """One run as it is, even if it is a shard."""
    return Merged((Column(LockId.of(run.environment).name, run, (run,)),))


def merge_runs(runs: Iterable[Run], expected: Sequence[LockId] = ()) -> Merged:
    """The result is green only if every shard and every expected job is there, once.

    With `expected`, the runs are taken for one pipeline, and must be of one commit.
    """
    groups = sorted(_groups(runs), key=lambda parts: _order(parts[0]))
    joined = [
        _require_tests(shards.join(parts) if parts[0].shard else parts[0]) for parts in groups
    ]
    if expected:
        joined = _require_one_commit(joined)
    columns = list(map(Column, _names(joined), joined, map(tuple, groups)))
    for job in dict.fromkeys(expected):
        if not any(job.matches(LockId.of(run.environment)) for run in joined):
            columns.append(_absent(job))
    return Merged(tuple(columns) or (_absent(LockId("any", "")),))


def _groups(runs: Iterable[Run]) -> list[list[Run]]:
    whole: list[Run] = []
    sharded = []
    for run in runs:
        if run.shard:
            sharded.append(run)
        elif run not in whole:
            whole.append(run)
    by_job = _split(
        sharded, lambda run: (LockId.of(run.environment).name, shards.shard_of(run).count)
    )
    return [[run] for run in whole] + [parts for job in by_job for parts in _sets(job)]


def _sets(parts: list[Run]) -> list[list[Run]]:
    """One job's shards, or several complete sets of them that ran on different things."""
    keys: list[Callable[[Run], Hashable]] = [
        lambda run: (run.environment.commit, run.environment.lock_text),
        lambda run: gpu_names(run.environment),
    ]
    splits = (_split(parts, key) for key in keys)
    return next(
        (sets for sets in splits if len(sets) > 1 and all(map(shards.is_whole, sets))), [parts]
    )


def _split(runs: Iterable[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def _order(run: Run) -> tuple[str, list[int], int]:
    env = run.environment
    return env.suite, [int(n) for n in re.findall("[0-9]{1,9}", minor(env.python))], env.cuda or 0


def _with(run: Run, problem: Problem) -> Run:
    return replace(run, problems=(*run.problems, problem))


def _require_tests(run: Run) -> Run:
    if run.tests or run.exit_code:
        return run
    return _with(run, Problem("the report holds no test", Exit.INPUT, "check the job's filter"))


def _require_one_commit(runs: list[Run]) -> list[Run]:
    commits = Counter(run.environment.commit for run in runs if run.environment.commit)
    usual = max(commits, key=commits.__getitem__, default="")
    fix = "merge the reports of one pipeline only"
    return [
        _with(run, Problem(f"it ran commit {commit[:10]}, not {usual[:10]}", Exit.INPUT, fix))
        if (commit := run.environment.commit) and commit != usual
        else run
        for run in runs
    ]


def _absent(job: LockId) -> Column:
    problem = Problem(
        f"the report is missing: no run of {job.name} was given",
        Exit.CODE,
        "read that job's log: it stopped before its tests, or its artifacts were not passed on",
    )
    environment = Environment(suite=job.suite, python=job.python, cuda=job.cuda)
    return Column(
        job.name, Run(id="", started="", environment=environment, problems=(problem,)), ()
    )


def _names(runs: Sequence[Run]) -> list[str]:
    """Runs of one target are told apart by the first thing that does so."""
    names = [LockId.of(run.environment).name for run in runs]
    marks: list[Callable[[Run], str]] = [
        lambda run: gpu_names(run.environment),
        lambda run: run.environment.runner,
        lambda run: (run.environment.commit or "")[:8],
    ]
    for name in [name for name, times in Counter(names).items() if times > 1]:
        twins = [index for index, other in enumerate(names) if other == name]
        choices = ([mark(runs[index]) for index in twins] for mark in marks)
        numbers = [f"run {number}" for number in range(1, len(twins) + 1)]
        chosen = next((c for c in choices if all(c) and len(set(c)) == len(c)), numbers)
        for index, mark in zip(twins, chosen, strict=True):
            names[index] = f"{name} ({mark})"
    return names
