"""What to take from a report in order to repeat its run.

A report may come from anyone, so its pytest arguments and variables are taken only if they are
known to be harmless, and its tests only if they lie inside the project.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from harness.base.errors import InputError
from harness.base.text import gist, label, shell, some
from harness.model import Result, Run, test_ids
from harness.runner import Progress
from harness.runner.environment import AFFECT_RESULTS
from harness.runs import pins
from harness.runs.merge import merge_runs
from harness.runs.rerun_commands import names_tests, pytest_options

_SAFE_FLAG = re.compile(
    r"--(runxfail|showlocals|doctest-modules|strict-markers|strict-config)|--(tb|dist)=\w+"
    r"|--import-mode=\w+|-l|--[\w-]*seed=[\w:-]{1,80}"
)
# These options are safe with such a value. The category of a warning may have no dot, since Python
# would then import it.
_SAFE_VALUE = {
    "-m": re.compile(r"\w[\w\s()]*|\([\w\s()]*"),
    "-W": re.compile(r"\w+(:[^:]*(:\w*)?)?"),
    "-p": re.compile(r"no:(randomly|random_order)"),
    "--tb": re.compile(r"\w+"),
    "--dist": re.compile(r"\w+"),
}
# These choose tests or change what is printed, and the report names the tests itself.
_NEEDLESS = re.compile(r"-[qvxs]+|-k.+|-r\w+|--(maxfail|durations|color|deselect)=.*|--exitfirst")
_NEEDLESS_WITH_VALUE = {"-k", "--maxfail", "--deselect", "--durations"}

# These variables belong to a machine, or can load code.
_NEVER_SET = re.compile(r"LD_.*|CUDA_(HOME|PATH|VISIBLE_DEVICES|DEVICE_ORDER)|PYTEST_.*|XLA_FLAGS")
# Any other is set only to a plain value, which for two of them has a form of its own.
_PLAIN_VALUE = r"[\w.,:%+ -]+"
_PLAIN_VALUE_OF = {"PYTHONWARNINGS": r"[\w:,]+", "TZ": r"[\w+-]+(/[\w+-]+)*"}

_MAX_WORKERS = 64


@dataclass(frozen=True)
class ReproductionPlan:
    """The tests to run again, and the settings of the recorded run to run them with."""

    recorded: Run
    #: The recorded results that were not green.
    failures: tuple[Result, ...]
    #: The ids of the tests to run. It is empty for the whole suite, or for the user's own choice.
    only: tuple[str, ...]
    user_chose_tests: bool
    #: The recorded number of workers, if a failure needs the other tests around it.
    workers: int | None
    pytest_args: tuple[str, ...]
    #: The variables to change. An empty value unsets one.
    variables: dict[str, str]
    #: A message for each thing in the report that is not used.
    left_out: tuple[str, ...]


def pick_run(runs: Sequence[Run], name: str | None, progress: Progress) -> Run:
    """Return the run of an artifact that has this name, or else the first red one, or the first."""
    if len(runs) == 1 and not name and runs[0].id:
        return runs[0]
    by_name = {column.name: column.run for column in merge_runs(runs).columns if column.run.id}
    red = [column_name for column_name, run in by_name.items() if run.exit_code]
    chosen = name or next(iter(red or by_name), "")
    if chosen not in by_name:
        fix = f"use one of: {label(', '.join(by_name))}" if by_name else "name the report of a job"
        raise InputError(f"the reports have no run '{label(chosen)}'", fix)
    if not name and len(red) > 1:
        progress.say(f"Taking {chosen}. Also red, for --pick: {some(red[1:], 10)}")
    return by_name[chosen]


def plan_reproduction(
    run: Run, everything: bool = False, user_args: Sequence[str] = (), is_trusted: bool = False
) -> ReproductionPlan:
    """Return the plan that repeats a run's red tests, or with `everything` all of its tests.

    All are also run if none was red, or if one depends on the order of the tests. `user_args` are
    passed to pytest as they are, and if they choose tests, their choice replaces the report's.
    A run that `is_trusted` keeps its other pytest arguments too, whatever they are.
    """
    failures = tuple(result for result in run.tests if not result.verdict.is_green)
    depends_on_order = any(result.depends_on_order for result in failures)
    user_chose_tests = any(word.startswith("-k") or names_tests(word, run) for word in user_args)
    chosen = failures
    if user_chose_tests:
        chosen = ()
    elif everything or depends_on_order or not failures:
        chosen = run.tests if run.filtered or run.shard else ()
    safe, refused = _split_safe_args(pytest_options(run))
    if is_trusted:
        safe, refused = [*safe, *refused], []
    left_out = list(pins.left_out(run.environment))
    if run.environment.project_wheels:
        left_out.append("the run tested a wheel of --project-wheel, and this tests the sources")
    if refused := [word for word in refused if word not in user_args]:
        left_out.append(
            f"pytest arguments not passed on; if you trust them, add: -- {shell(refused)}"
        )
    for result in chosen:
        _check_in_project(result.id)
    return ReproductionPlan(
        recorded=run,
        failures=failures,
        only=tuple(result.id for result in chosen),
        user_chose_tests=user_chose_tests,
        workers=min(max(run.workers, 0), _MAX_WORKERS) if depends_on_order else None,
        pytest_args=(*safe, *user_args),
        variables=dict(_safe_variables(run)),
        left_out=tuple(left_out),
    )


def _check_in_project(test: str) -> None:
    """Refuse an id that leads out of the project, or that pytest would read as an option."""
    path = test_ids.path_of(test)
    if path.startswith(("-", "@", "/")) or ".." in path.split("/") or "\0" in path:
        message = f"the report names the test {gist(test)!r}, which is not in the project"
        raise InputError(message, "use the report as the harness wrote it")


def _split_safe_args(args: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return the safe pytest arguments and the refused ones. Needless ones are in neither list."""
    words = list(args)
    safe: list[str] = []
    refused = []
    while words:
        word = words.pop(0)
        short_option, attached_value = word[:2], word[2:]
        if short_option in _SAFE_VALUE and _SAFE_VALUE[short_option].fullmatch(attached_value):
            safe.append(word)
        elif word in _SAFE_VALUE and words and _SAFE_VALUE[word].fullmatch(words[0]):
            safe += [word, words.pop(0)]
        elif word in _NEEDLESS_WITH_VALUE:
            del words[:1]
        elif _SAFE_FLAG.fullmatch(word):
            safe.append(word)
        elif not _NEEDLESS.fullmatch(word):
            refused.append(word)
    return safe, refused


def _safe_variables(run: Run) -> Iterator[tuple[str, str]]:
    """Yield each variable that is safe to set, and whose recorded value is not the one here."""
    for name in AFFECT_RESULTS:
        value = run.environment.variables.get(name, "")
        if not _NEVER_SET.fullmatch(name) and value != os.environ.get(name, ""):
            plain = _PLAIN_VALUE_OF.get(name, _PLAIN_VALUE)
            if not value or (len(value) < 200 and re.fullmatch(plain, value)):
                yield name, value
