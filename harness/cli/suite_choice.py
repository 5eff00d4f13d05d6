"""Chooses the suite for a command that names none."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.base.errors import InputError, MachineError
from harness.bench.suites import with_benchmarks
from harness.config import Project, Resolution
from harness.machine import choose_cuda, probe_machine
from harness.model import test_ids
from harness.runs import latest


def obvious_suite(
    project: Project,
    tests: Sequence[str],
    rerun: bool,
    say: Callable[[str], None],
    benchmarks: bool = False,
) -> str:
    """Return the one suite that can be meant and say why, or raise an error with the choices.

    `tests` are the paths and ids that the user named, and `rerun` is true for `--failed`. With
    `benchmarks`, the suite is for `harness bench`.
    """
    names = list(project.config.suites)
    if len(names) == 1:
        return names[0]
    rules: dict[str, Callable[[], list[str]]] = {
        "the only one that holds those tests": lambda: _holding(project, names, tests),
        "the only one with benchmarks": lambda: (
            with_benchmarks(project, names) if benchmarks else []
        ),
        "that of the last red run": lambda: _last(project, names, red=True) if rerun else [],
        "that of the last run": lambda: _last(project, names, red=False) if rerun else [],
        "the only one that this machine can run": lambda: _runnable(project, names),
        "the only one on the newest releases": lambda: [
            name for name in names if project.suite(name).resolution is Resolution.NEWEST
        ],
    }
    for why, narrow in rules.items():
        names = narrow() or names
        if len(names) == 1:
            say(f"Taking the suite {names[0]}: {why}")
            return names[0]
    raise InputError(
        f"more than one suite could be meant: {', '.join(names)}",
        f"name one, as in `harness {'bench' if benchmarks else 'run'} {names[0]}`",
    )


def _holding(project: Project, names: list[str], tests: Sequence[str]) -> list[str]:
    """Return the suites whose paths hold all these tests, which start at the working directory."""

    def holds(name: str, test: str) -> bool:
        path = test_ids.path_of(test)
        typed = Path(path) if os.path.lexists(path) else project.root / path
        folders = (project.root / test_ids.path_of(one) for one in project.suite(name).paths)
        return any(typed.resolve().is_relative_to(folder.resolve()) for folder in folders)

    return [name for name in names if all(holds(name, test) for test in tests)]


def _last(project: Project, names: list[str], red: bool) -> list[str]:
    """Return the suite that was run last, or with `red` the last one that is still red."""
    return [
        lock_id.suite
        for lock_id, left in latest.red_by_lock(project).items()
        if lock_id.suite in names and (left.ids or left.problem or not red)
    ][:1]


def _runnable(project: Project, names: list[str]) -> list[str]:
    """Return the suites that need no GPU, and those whose GPU and driver this machine has."""
    suites = {name: project.suite(name) for name in names}
    if not any(suite.needs_gpu for suite in suites.values()):
        return names
    machine, runnable = probe_machine(), []
    for name, suite in suites.items():
        with contextlib.suppress(MachineError):
            if suite.needs_gpu:
                choose_cuda(suite, machine)
            runnable.append(name)
    return runnable
