"""Many runs as one result: shards are joined, and each run that is left is a column of a matrix.

Every report is rendered from a `Merged`, so a single run is a `Merged` with one column. What is
wrong with a set of reports becomes a `Problem` of one column's run, and so makes the result red.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.model import LockId, Outcome, Problem, Run, Verdict, minor
from harness.runs import shards
from harness.runs.facts import gpu_names

#: Two complete sets of one job's shards are two runs if they differ in one of these.
_SETS_DIFFER_IN: list[Callable[[Run], Hashable]] = [
    lambda run: (run.environment.commit, run.environment.lock_text),
    lambda run: gpu_names(run.environment),
    lambda run: run.environment.sanitize,
]
#: Columns of one lock get the first of these that tells them all apart, or else a number.
_NAME_SUFFIXES: list[Callable[[Run], str]] = [
    lambda run: run.environment.sanitize if run.environment.sanitize.tools else "unsanitized",
    lambda run: gpu_names(run.environment),
    lambda run: run.environment.runner,
    lambda run: (run.environment.commit or "")[:8],
]


@dataclass(frozen=True)
class Column:
    """One run of a merged result."""

    #: The lock's name, like `gpu-3.12-cuda13`, with a suffix if another column has the same lock.
    name: str
    run: Run
    #: The runs as they were given: the shards, or the one run. It is empty if no job reported.
    parts: tuple[Run, ...]


@dataclass(frozen=True)
class Merged:
    """The result of one or many runs. It has at least one column."""

    columns: tuple[Column, ...]

    @property
    def runs(self) -> dict[str, Run]:
        """The run of each column, by the column's name."""
        return {column.name: column.run for column in self.columns}

    @cached_property
    def counts(self) -> Counter[Verdict]:
        """The number of results with each verdict, over all columns."""
        return sum((column.run.counts for column in self.columns), Counter())

    @cached_property
    def exit_code(self) -> Exit:
        """The gravest exit code of any column."""
        return max(column.run.exit_code for column in self.columns)

    @property
    def problems(self) -> list[Problem]:
        """All problems, gravest first. Each starts with its column's name if there are several."""
        several = len(self.columns) > 1
        problems = [
            replace(problem, message=f"{column.name}: {problem.message}") if several else problem
            for column in self.columns
            for problem in column.run.problems
        ]
        return sorted(problems, key=lambda problem: -problem.exit_code)


def single(run: Run) -> Merged:
    """Return one run as a result of its own. If it is a shard, the others are not missed."""
    return Merged((Column(LockId.of(run.environment).name, run, (run,)),))


def merge_runs(runs: Iterable[Run], expected: Sequence[LockId] = ()) -> Merged:
    """Merge runs into a result that is green only if each shard and expected job is there, once.

    With `expected`, the runs are taken for one pipeline, and must be of one commit.
    """
    groups = sorted(_group_by_column(runs), key=lambda parts: _sort_key(parts[0]))
    joined = [_require_tests(_join(parts) if parts[0].shard else parts[0]) for parts in groups]
    if expected:
        joined = _require_one_commit(joined)
    columns = [
        Column(name, run, tuple(parts))
        for name, run, parts in zip(_column_names(joined), joined, groups, strict=True)
    ]
    for job in dict.fromkeys(expected):
        if not any(job.matches(LockId.of(run.environment)) for run in joined):
            columns.append(_absent_column(job))
    return Merged(tuple(columns) or (_absent_column(LockId("any", "")),))


def _group_by_column(runs: Iterable[Run]) -> list[list[Run]]:
    """Return the parts of each column: a set of shards, or one whole run without its copies."""
    whole: list[Run] = []
    sharded = []
    for run in runs:
        if run.shard:
            sharded.append(run)
        elif run not in whole:
            whole.append(run)
    jobs = _group_by(
        sharded, lambda run: (LockId.of(run.environment).name, shards.shard_of(run).count)
    )
    return [[run] for run in whole] + [parts for job in jobs for parts in _sets_of_shards(job)]


def _sets_of_shards(parts: list[Run]) -> list[list[Run]]:
    """Split one job's shards into complete sets that ran on different things, if they are such."""
    for key in _SETS_DIFFER_IN:
        sets = _group_by(parts, key)
        if len(sets) > 1 and all(map(shards.is_complete, sets)):
            return sets
    return [parts]


def _group_by(runs: Iterable[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def _sort_key(run: Run) -> tuple[str, list[int], bool, str, int]:
    """Order runs by suite, Python, platform and CUDA major, with 3.9 before 3.10."""
    env = run.environment
    python = [int(number) for number in re.findall("[0-9]{1,9}", minor(env.python))]
    return env.suite, python, env.free_threaded, env.lock_platform, env.cuda or 0


def _with_problem(run: Run, problem: Problem) -> Run:
    return replace(run, problems=(*run.problems, problem))


def _require_tests(run: Run) -> Run:
    """Add a problem to a run that would be green without a single test."""
    if run.tests or run.exit_code:
        return run
    problem = Problem("the report holds no test", Exit.INPUT, "check the job's filter")
    return _with_problem(run, problem)


def _join(parts: Sequence[Run]) -> Run:
    """Join shards. One of them may hold only skips, but a whole suite of skips proves nothing."""
    run = shards.join(parts)
    only_skips = {result.outcome for result in run.tests} == {Outcome.SKIPPED}
    if not only_skips or run.problems or (run.filtered and not run.maybe_whole):
        return run
    message = "no test passed or failed: every test of every shard was skipped"
    return _with_problem(run, Problem(message, Exit.INPUT, "see the reasons for the skips"))


def _require_one_commit(runs: list[Run]) -> list[Run]:
    """Add a problem to each run whose commit is not the most common one."""
    commits = Counter(run.environment.commit for run in runs if run.environment.commit)
    usual = max(commits, key=commits.__getitem__, default="")

    def checked(run: Run) -> Run:
        commit = run.environment.commit
        if not commit or commit == usual:
            return run
        message = f"it ran commit {commit[:10]}, not {usual[:10]}"
        fix = "merge the reports of one pipeline only"
        return _with_problem(run, Problem(message, Exit.INPUT, fix))

    return [checked(run) for run in runs]


def _absent_column(job: LockId) -> Column:
    """Return the red column that stands in for an expected job without a report."""
    problem = Problem(
        f"the report is missing: no run of {job.name} was given",
        Exit.CODE,
        "read that job's log: it stopped before its tests, or its artifacts were not passed on; "
        "if there is no such job, run `harness ci`",
    )
    run = Run(id="", started="", environment=job.bare_environment(), problems=(problem,))
    return Column(job.name, run, ())


def _column_names(runs: Sequence[Run]) -> list[str]:
    """Return a name for each run: that of its lock, with a suffix where runs share a lock."""
    names = [LockId.of(run.environment).name for run in runs]
    for shared in [name for name, times in Counter(names).items() if times > 1]:
        indexes = [index for index, name in enumerate(names) if name == shared]
        suffixes = _distinct_suffixes([runs[index] for index in indexes])
        for index, suffix in zip(indexes, suffixes, strict=True):
            names[index] = f"{shared} ({suffix})"
    return names


def _distinct_suffixes(runs: Sequence[Run]) -> list[str]:
    for suffix_of in _NAME_SUFFIXES:
        suffixes = [suffix_of(run) for run in runs]
        if all(suffixes) and len(set(suffixes)) == len(runs):
            return suffixes
    return [f"run {number}" for number in range(1, len(runs) + 1)]
