"""Repeats a run from its report, and says what is not the same."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from harness.base.errors import InputError
from harness.base.text import count, label, shorten, some
from harness.config import Project
from harness.envs import Env, LockedEnv, ReadyEnv, Say, quiet
from harness.locks import Lock, Pin, Uninstallable, make_lock, moves, stored_lock
from harness.machine import choose_cuda, probe_machine
from harness.model import LockId, Result, Run
from harness.model.test_ids import scope_of
from harness.reports.screen import Piece, Screen
from harness.reports.summary import result_line
from harness.runner import Progress, RunRequest, choose_env, run_suite
from harness.runs import pins
from harness.runs.facts import COMMIT, RUNNER, Difference, differences
from harness.runs.merge import merge_runs
from harness.runs.recipe import Recipe, check_sources

LISTED = 20


@dataclass(frozen=True)
class Reproduction:
    recipe: Recipe
    run: Run

    @property
    def unmatched(self) -> list[Difference]:
        found = differences(self.recipe.run.environment, self.run.environment)
        return [difference for difference in found if difference.fact != RUNNER]

    @property
    def failures(self) -> list[Result]:
        """Those of the recorded run that were to be repeated."""
        ran = {result.id for result in self.run.tests}
        return [one for one in self.recipe.failures if one.id in ran or not self.recipe.narrowed]

    @property
    def elusive(self) -> list[tuple[Result, Result | None]]:
        """The failures that did not come back in the same way, each with what came instead."""
        now = {result.id: result for result in self.run.tests}
        pairs = ((before, now.get(before.id)) for before in self.failures)
        return [(before, after) for before, after in pairs if _manner(before) != _manner(after)]


def _manner(result: Result | None) -> tuple[str, ...]:
    return (result.outcome, *(f.raises for f in result.failures[:1])) if result else ()


def pick_run(runs: Sequence[Run], name: str | None, progress: Progress) -> Run:
    """Of an artifact's runs, the named one or else the first that is red."""
    if len(runs) == 1 and not name and runs[0].id:
        return runs[0]
    found = {title: run for title, run in merge_runs(runs).runs.items() if run.id}
    red = [title for title, run in found.items() if run.exit_code]
    chosen = name or next(iter(red or found), "")
    if chosen not in found:
        fix = f"use one of: {label(', '.join(found))}" if found else "name the report of a job"
        raise InputError(f"the reports have no run '{label(chosen)}'", fix)
    if not name and len(red) > 1:
        progress.say(f"Taking {chosen}. Also red, for --pick: {some(red[1:], 10)}")
    return found[chosen]


def reproduce(
    request: RunRequest, recipe: Recipe, progress: Progress, trust_urls: bool = False
) -> Reproduction:
    """Run a recipe. The request says where to run, and the recipe says what and how."""
    recorded = recipe.run
    for line in recipe.left_out:
        progress.say(f"warning: {line}")
    env = choose_env(request) if request.use_installed else _rebuilt(request, recorded, trust_urls)
    request = replace(
        request,
        env=_Announced(env, recipe.variables),
        variables=recipe.variables,
        pytest_args=recipe.pytest_args,
        only=recipe.only,
        check_paths=False,
        workers=recipe.workers if request.workers is None else request.workers,
        timeout=max(recorded.timeout, 0),
        seed=recorded.environment.seed,
        remember=False,
    )
    run = run_suite(request, progress)
    return Reproduction(recipe, msgspec.structs.replace(run, reproduces=recorded.id))


def _rebuilt(request: RunRequest, recorded: Run, trust_urls: bool) -> "RecordedEnv":
    """Return an environment with the pins of a recorded run, if they are safe to install."""
    project, suite, environment = request.project, request.suite_config, recorded.environment
    if request.python and not re.fullmatch(r"3\.[0-9]{1,2}", request.python):
        raise InputError(f"--python can't be {request.python!r}", "give a version like 3.12")
    cuda = choose_cuda(suite, probe_machine(), environment.cuda) if suite.needs_gpu else None
    lock_id = LockId(request.suite, request.python or pins.python_of(environment), cuda)
    lock = pins.lock_of(environment, project)
    if not trust_urls:
        check_sources(lock, project)
    return RecordedEnv(project, lock_id, lock, recorded, request.wheels)


@dataclass(frozen=True)
class RecordedEnv:
    """An environment with the packages of a recorded run, or the nearest that can be installed."""

    project: Project
    lock_id: LockId
    lock: Lock
    recorded: Run
    wheels: Path | None

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        project, lock_id, lock = self.project, self.lock_id, self.lock
        environment = self.recorded.environment
        if changes := [str(move) for move in moves(stored_lock(project, lock_id), lock)]:
            say(f"Compared with {lock_id.path}: {some(changes, LISTED)}")
        folder = project.state_dir() / "envs" / f"reproduce-{lock_id.folder_name}"
        with contextlib.ExitStack() as stack:
            while True:
                try:
                    env = LockedEnv(project, lock_id, lock, folder, self.wheels)
                    ready = stack.enter_context(env.open(say))
                    break
                except Uninstallable as error:
                    if not environment.use_installed or error.package not in lock.pins:
                        raise
                    lock = _without(lock, error.package, pins.recorded_lock(environment), say)
            yield replace(ready, lock_name=f"the pins of run {label(self.recorded.id)}")


@dataclass(frozen=True)
class _Announced:
    """Says which interpreter and variables an environment runs with, once it is open."""

    env: Env
    variables: Mapping[str, str]

    @property
    def lock_id(self) -> LockId:
        return self.env.lock_id

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        with self.env.open(say) as ready:
            settings = ", ".join(f"{name}={value}" for name, value in self.variables.items())
            say(f"Using {ready.python}" + (f" with {settings}" if settings else ""))
            yield ready


def _without(lock: Lock, name: str, recorded: Lock | None, say: Say) -> Lock:
    """An image may hold builds that no index has. The next best thing stands in, once each."""
    pin, locked = lock.pins[name], recorded.pins.get(name) if recorded else None
    others = [other for other in lock.pins.values() if other is not pin]
    if pin.version and "+" in pin.version and pin != locked:
        others.append(Pin(name, pin.version.partition("+")[0]))
    elif locked and locked.version and not locked.same_release(pin):
        others.append(locked)
    instead = f"trying {others[-1].label}" if len(others) == len(lock.pins) else "leaving it out"
    say(f"warning: {name} {pin.label} can't be installed; {instead}")
    return make_lock(others)


def print_comparison(reproduction: Reproduction) -> None:
    screen, recipe = Screen(), reproduction.recipe
    rows: list[list[Piece]] = [
        [d.fact.name, shorten(d.first, 60) or "-", shorten(d.second, 60) or "-"]
        for d in reproduction.unmatched
    ]
    if rows:
        screen.line()
        titles: list[Piece] = [(title, "yellow") for title in ("Not matched", "There", "Here")]
        screen.table([titles, *rows], left=3)
    else:
        screen.section("All that the report records was matched.", "green")
    for line in (*recipe.left_out, *_about_the_code(reproduction)):
        screen.line((line, "yellow"))
    if not (failures := reproduction.failures):
        screen.section("None of these tests was red in that run.")
        return
    elusive = reproduction.elusive
    total = count(len(failures), "failure")
    screen.section(f"Reproduced {len(failures) - len(elusive):,} of {total}.")
    for before, after in elusive[:LISTED]:
        gone = "not seen again" if scope_of(before.id) != before.id else "not run"
        screen.line(f"  {label(before.id)}: here {result_line(after) if after else gone}")
    if len(elusive) > LISTED:
        screen.line((f"  ... and {len(elusive) - LISTED:,} more", "dim"))


def _about_the_code(reproduction: Reproduction) -> Iterator[str]:
    there, here = reproduction.recipe.run.environment, reproduction.run.environment
    if not there.commit:
        yield "That run recorded no commit, so the code may differ."
    elif there.dirty:
        yield "That run had uncommitted changes, so the code may differ."
    differs = any(d.fact == COMMIT for d in reproduction.unmatched) and there.commit != here.commit
    if differs and re.fullmatch("[0-9a-f]{40,64}", commit := there.commit or ""):
        yield f"For its code: git fetch origin {commit} && git switch --detach {commit}"
