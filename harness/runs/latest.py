"""The latest result of each test in this checkout, which says what is still red.

Each lock has one file `.harness/latest/LOCK.json`, in the format of a report. A run of the whole
suite replaces it, and any other run changes only the results that it has new ones for. Only
`harness run` writes it, since a try or a reproduction runs other code or other packages. The stored
runs could not serve instead: they are trimmed, and a red test must outlast any number of them.

Each sanitizer has files of its own, like `.harness/latest/guard/LOCK.json`, so that no run clears
what only another sanitizer can see.
"""

import fcntl
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.base.errors import Exit, InputError
from harness.base.files import write_atomic
from harness.config import Project
from harness.ledger import Judge, load_ledger
from harness.model import LockId, Problem, Result, Run, Sanitizer, test_ids
from harness.runner import pytest_args
from harness.runs.report_json import encode, read_report

# These leave out only tests that were not red.
_TAKE_ALL_RED = ("--lf", "--last-failed")


class Red(NamedTuple):
    """What the runs of one lock have left red, by today's ledger."""

    #: The ids of the red tests, modules and shared fixtures.
    ids: tuple[str, ...] = ()
    #: A fault of a whole run, which no later run of the whole suite has shown to be mended.
    problem: str = ""
    #: When the last run started. It is empty if there was none.
    started: str = ""
    #: Those of the ids that failed among the other tests, and passed alone.
    order_dependent: tuple[str, ...] = ()
    #: The wheels of `--project-wheel` that the last run tested.
    project_wheels: tuple[str, ...] = ()


def still_red(project: Project, lock_id: LockId, mode: Sanitizer = Sanitizer.NONE) -> Red:
    """Return what is red for a lock under a sanitizer.

    Each result is judged again, since the ledger may be new.
    """
    try:
        latest = _read(project, lock_id, mode)
    except InputError as error:
        return Red(problem=error.message)
    if latest is None:
        return Red()
    judge = Judge(load_ledger(project.ledger_path), latest.environment)
    red = [result for result in latest.tests if not judge(result).verdict.is_green]
    return Red(
        ids=tuple(result.id for result in red),
        problem=latest.problems[-1].message if latest.problems else "",
        started=latest.started,
        order_dependent=tuple(result.id for result in red if result.depends_on_order),
        project_wheels=tuple(latest.environment.project_wheels),
    )


def red_by_mode(project: Project, lock_id: LockId) -> dict[Sanitizer, Red]:
    """Return what is red for a lock under each sanitizer that has left any, the newest first."""
    found = [(mode, still_red(project, lock_id, mode)) for mode in Sanitizer]
    found.sort(key=lambda item: item[1].started, reverse=True)
    return {mode: red for mode, red in found if red.ids or red.problem}


def red_by_lock(project: Project) -> dict[LockId, Red]:
    """Return what is red for each lock that has been run, the most recent run first.

    Of a lock's sanitizers, it takes the last that has left something red, or else the last.
    """
    found = {}
    for path in _folder(project).rglob("py*-*.json"):
        python, _, stem = path.stem.removeprefix("py").partition("-")
        is_suite = stem in project.config.suites
        lock_id = LockId(stem, python) if is_suite else LockId.from_stem(stem, python)
        if lock_id.suite in project.config.suites and lock_id not in found:
            modes = (still_red(project, lock_id, mode) for mode in Sanitizer)
            found[lock_id] = max(modes, key=lambda red: (bool(red.ids or red.problem), red.started))
    return dict(sorted(found.items(), key=lambda item: item[1].started, reverse=True))


def remember(project: Project, run: Run) -> list[str]:
    """Add the results of a run. Return the ids that were red, and that it shows to be gone."""
    lock_id, mode = LockId.of(run.environment), run.environment.sanitize
    project.state_dir()
    _path(project, lock_id, mode).parent.mkdir(parents=True, exist_ok=True)
    with (_folder(project) / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Shards may end at the same time.
        try:
            earlier = _read(project, lock_id, mode) or replace(run, tests=(), problems=())
        except InputError as error:
            earlier = replace(run, tests=(), problems=(Problem(error.message, Exit.CODE),))
        if run.filtered:
            # Apart from the other tests, one that declines to run has not shown that it is mended.
            was_red = {one.id for one in earlier.tests if not one.verdict.is_green}
            answers = (one for one in run.tests if not (one.declined_to_run and one.id in was_red))
            run = replace(run, tests=tuple(answers))
        unanswered = _without_new_result(earlier.tests, run, project.root)
        is_whole = not (run.filtered or run.shard or run.problems)
        latest = Run(
            id=run.id,
            started=run.started,
            environment=replace(run.environment, lock_text=""),
            filtered=run.filtered,
            problems=() if is_whole else _open_problems(earlier, run),
            tests=(*(() if is_whole else unanswered), *map(_brief, run.tests)),
        )
        write_atomic(_path(project, lock_id, mode), encode(latest))
    return [result.id for result in unanswered if is_whole and not result.verdict.is_green]


def _without_new_result(earlier: Sequence[Result], run: Run, root: Path) -> list[Result]:
    """Return the earlier results that a run says nothing about.

    The result of a module stands for all of its tests. The other way round, a module or a shared
    fixture has no result when all is well, so it is mended once all its tests have been taken.
    """
    ids = {result.id for result in run.tests}
    left = [one for one in earlier if one.id not in ids and not test_ids.is_under(one.id, ids)]
    taken = _paths_taken_whole(run, root)
    if not left or not taken:
        return left
    reached = {owner for test in ids for owner in test_ids.owners(test)}
    scopes = (test_ids.scope_of(result.id) or "." for result in left)
    return [
        result
        for result, scope in zip(left, scopes, strict=True)
        if not (scope in reached and test_ids.is_under(scope, taken))
    ]


def _paths_taken_whole(run: Run, root: Path) -> list[str]:
    """Return the files and folders in which a run left out nothing that was red."""
    if run.shard or run.problems:
        return []
    if not run.filtered:
        return ["."]
    inherited = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    args = [arg for arg in (*inherited, *run.pytest_args) if arg not in _TAKE_ALL_RED]
    paths = [arg for arg in args if os.path.lexists(root / arg)]
    if pytest_args.may_filter([arg for arg in args if arg not in paths]):
        return []
    return [os.path.relpath(root / path, root) for path in paths] or ["."]


def _open_problems(earlier: Run, run: Run) -> tuple[Problem, ...]:
    """Return the last problem that only a run of the whole suite can show to be mended.

    A selection that went wrong through no fault of the code, such as a `-k` that matched nothing,
    counts only until the next run.
    """
    lasting = [
        replace(problem, exit_code=Exit.CODE)
        for problem in earlier.problems
        if problem.exit_code == Exit.CODE or not earlier.filtered
    ]
    return (*lasting[-1:], *(replace(problem, details="") for problem in run.problems))


def _brief(result: Result) -> Result:
    """Return a result without the long texts, which no verdict depends on."""
    if not result.failures:
        return result
    failures = tuple(replace(failure, details="") for failure in result.failures)
    return replace(result, failures=failures, output="")


def _read(project: Project, lock_id: LockId, mode: Sanitizer) -> Run | None:
    path = _path(project, lock_id, mode)
    return read_report(path).runs[0] if path.exists() else None


def _folder(project: Project) -> Path:
    return project.root / ".harness" / "latest"


def _path(project: Project, lock_id: LockId, mode: Sanitizer) -> Path:
    folder = _folder(project) / mode if mode.tools else _folder(project)
    return folder / f"{lock_id.folder_name}.json"
