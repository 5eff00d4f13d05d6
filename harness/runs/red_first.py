"""Runs what earlier runs left red: for `--failed`, for `--watch`, and for pytest's `--lf`.

A quick green must never stand in for a slow red. So wherever the red tests are not all that may be
wrong, the request's whole selection runs instead, and a note says why.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from harness.base.errors import HarnessError, InputError
from harness.base.text import count, gist, label, shell, some
from harness.model import LockId, Outcome, Run, test_ids
from harness.runner import (
    Progress,
    RunRequest,
    choose_env,
    pytest_args,
    raise_if_interrupted,
    run_suite,
)
from harness.runs import latest


def red_ids(request: RunRequest) -> tuple[str, ...]:
    """Return the ids that are red for a request's lock, or none if the whole suite must run."""
    red = latest.still_red(request.project, choose_env(request).lock_id, request.sanitizer)
    return () if red.problem else red.ids


def run_and_remember(request: RunRequest, progress: Progress) -> Run:
    """Run all that a request selects, and record the results for the next `--failed`."""
    return _remember(request, run_suite(request, progress))


def run_failed(request: RunRequest, progress: Progress) -> Run:
    """Run the red tests among those that a request selects, or else all that it selects.

    What another sanitizer has left red stays so, and the run names it.
    """
    lock_id = choose_env(request).lock_id
    chosen, red = _what_to_rerun(request, lock_id)
    notes = []
    if chosen.sanitizer is not request.sanitizer:
        notes.append(f"--failed runs with --sanitize {chosen.sanitizer}, as the red run did")
        progress.say(notes[0])
    run = _run_failed(chosen, lock_id, red, progress)
    for mode, left in latest.red_by_mode(request.project, lock_id).items():
        if not chosen.sanitizer.includes(mode):
            what = _named(left.ids) if left.ids else gist(left.problem)
            notes.append(f"Still red with --sanitize {mode}, which this run lacks: {what}")
    return msgspec.structs.replace(run, notes=(*run.notes, *notes))


def _what_to_rerun(request: RunRequest, lock_id: LockId) -> tuple[RunRequest, latest.Red]:
    """Return the request to make, and what is red for it.

    If nothing is red under the request's sanitizer, the red tests of another are taken. Unless the
    user has named a sanitizer, they then run under one that can see their failures.
    """
    own = latest.still_red(request.project, lock_id, request.sanitizer)
    if own.ids or own.problem:
        return request, own
    for mode, red in latest.red_by_mode(request.project, lock_id).items():
        is_seen = request.sanitizer.includes(mode)
        if not red.problem and not (is_seen and red.started < own.started):
            return (
                request if is_seen or request.sanitize else replace(request, sanitize=mode)
            ), red
    return request, own


def _run_failed(request: RunRequest, lock_id: LockId, red: latest.Red, progress: Progress) -> Run:
    if (red.ids or red.problem) and red.project_wheels and not request.project_wheels:
        flags = shell(word for path in red.project_wheels for word in ("--project-wheel", path))
        message = "the last run was red on a wheel, and --failed alone would test the sources"
        raise InputError(message, f"add {flags}, or leave out --failed")
    is_selection = pytest_args.may_filter(request.pytest_args)
    if not (why := _why_not_red_alone(request, lock_id, red)):
        run, absent, skipped = _run_red(request, red.ids, progress)
        if skipped and not run.exit_code:
            why = f"what was red is skipped when it runs apart: {_named(skipped)}"
        elif not absent:
            return run
        elif run.tests and (run.exit_code or is_selection):
            how = "not selected, or no longer there" if is_selection else "no longer there"
            return _with_note(run, f"Red before, but {how}: {_named(absent)}")
        elif is_selection:
            why = "none of it is red"
        else:  # A test that was renamed may still fail, and only the whole suite can tell.
            why = f"{count(len(absent), 'red test')} could not be found"
    what = "all that is selected" if is_selection else "the whole suite"
    note = f"--failed runs {what}, since {why}"
    progress.say(note)
    return _with_note(run_and_remember(request, progress), note)


def _why_not_red_alone(request: RunRequest, lock_id: LockId, red: latest.Red) -> str:
    """Return why a run of the red tests alone would prove nothing, or "" if it would."""
    if red.problem:
        return f"an earlier run had a problem ({gist(red.problem)})"
    if red.order_dependent:
        return f"a failure depends on the other tests: {_named(red.order_dependent)}"
    if red.ids:
        return ""
    name, others = lock_id.name, latest.red_by_lock(request.project).items()
    why = f"nothing is red in {name}" if red.started else f"{name} has no earlier run"
    names = [
        other.name
        for other, left in others
        if other.suite == request.suite and other != lock_id and left.ids
    ]
    return f"{why} (still red: {some(names)})" if names else why


def run_red_then_all(request: RunRequest, progress: Progress) -> Run:
    """Run the red tests, and if they are green, all that the request selects."""
    if ids := latest.still_red(request.project, choose_env(request).lock_id, request.sanitizer).ids:
        run = _run_red(request, ids, progress).run
        raise_if_interrupted(run)
        if not run.filtered or any(not result.verdict.is_green for result in run.tests):
            return run
        progress.say("Nothing that was red is still red, so all the tests run")
    return run_and_remember(request, progress)


class _RedRun(NamedTuple):
    """A run of the red tests, and those of them that stay red for want of an answer."""

    run: Run
    #: pytest did not find these, and the run leaves them out.
    absent: Sequence[str] = ()
    #: These were skipped, perhaps only because a test that they need did not run.
    skipped: Sequence[str] = ()


def _run_red(request: RunRequest, ids: Sequence[str], progress: Progress) -> _RedRun:
    """Run these ids, and record the results of those that gave an answer."""
    if any(test_ids.scope_of(test) in ("", ".") for test in ids):  # It concerns every test.
        return _RedRun(run_and_remember(request, progress))
    run = run_suite(replace(request, only=tuple(ids), with_dependents=True), progress)
    named, absent = set(ids), _not_found(run)
    declined = (one for one in run.tests if one.declined_to_run and one.verdict.is_green)
    skipped = [one.id for one in declined if one.id in named]
    noted = _remember(request, _without(run, set(absent)))
    run = msgspec.structs.replace(noted, tests=run.tests)
    return _RedRun(_without(run, set(absent)), absent, skipped)


def _without(run: Run, ids: set[str]) -> Run:
    return msgspec.structs.replace(run, tests=tuple(one for one in run.tests if one.id not in ids))


def _not_found(run: Run) -> list[str]:
    """Return the ids that did not run, although nothing stopped the run."""
    not_run = [] if run.problems else [one for one in run.tests if one.outcome is Outcome.NOT_RUN]
    return [result.id for result in not_run if not result.reason.startswith("stopped")]


def _remember(request: RunRequest, run: Run) -> Run:
    """Record a run's results. Return it with a word on the red tests that are gone."""
    try:
        gone = latest.remember(request.project, run)
    except (HarnessError, OSError) as error:  # The checkout may be read-only.
        warning = f"--failed will not know of this run: {error}"
        return msgspec.structs.replace(run, warnings=(*run.warnings, warning))
    return _with_note(run, f"Red before, but no longer there: {_named(gone)}") if gone else run


def _named(tests: Sequence[str]) -> str:
    return some([label(test) for test in tests], 5)


def _with_note(run: Run, note: str) -> Run:
    return msgspec.structs.replace(run, notes=(*run.notes, note))
