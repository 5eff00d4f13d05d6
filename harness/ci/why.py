"""Runs `harness why` inside a job: after a red run if the settings say so, and for `bors why`.

It gets a process of its own, and is stopped well before the job's time limit. So nothing that it
does can change a run's exit code, and the job still has the time to upload its artifacts.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from harness.base.errors import Exit
from harness.base.files import cache_dir, write_atomic
from harness.base.git import git, resolve
from harness.base.text import gist, seconds
from harness.ci import names
from harness.ci.jobs import WATCHING
from harness.ci.matrix import Matrix
from harness.config import Project
from harness.reports.screen import warn
from harness.runs import store
from harness.why.result import Explanation

#: With `-P`, no module of the project can stand in for one of the harness's.
COMMAND = (sys.executable, "-P", "-m", "harness", "why")
#: A search that is this many seconds over its budget is told to stop, and as much later is killed.
GRACE = 45.0
#: The job's last seconds are kept for stopping the search, and for the uploads.
RESERVE = 300.0
#: A search with fewer seconds than this is not begun.
MIN_BUDGET = 1.0

#: The folders of the harness's cache in which a search clones repositories.
_CLONES = ("checkouts", "history")
_NO_TIME = "The job is too near its time limit to look for the cause."

#: Returns the seconds that the job has until its time limit.
TimeLeft = Callable[[], float]


def after_red_run(matrix: Matrix, out: Path | None, time_left: TimeLeft) -> None:
    """Explain the run in `out` if the settings ask for that, into a folder beside its report.

    This never raises, since the job must end with the exit code of its run.
    """
    if not any(_budget(matrix, suite) for suite in matrix.project.config.suites):
        return
    try:
        if out is None:
            warn("the setting 'why' needs --out, as the folder for its answers")
        else:
            _explain_beside(matrix, out, time_left)
    except (Exception, KeyboardInterrupt) as error:
        warn(f"`harness why` gave no answer: {gist(str(error)) or type(error).__name__}")


def _budget(matrix: Matrix, suite: str) -> int:
    return matrix.why_budget(suite, is_watching=bool(os.environ.get(WATCHING)))


def _explain_beside(matrix: Matrix, out: Path, time_left: TimeLeft) -> None:
    report = out / store.REPORT
    if not (wanted := _budget(matrix, store.load_run(None, str(report)).environment.suite)):
        return
    answers = out / names.WHY_SUBFOLDER
    shutil.rmtree(answers, ignore_errors=True)  # A runner may keep the files of an earlier job.
    if (budget := min(wanted, time_left() - RESERVE)) < MIN_BUDGET:
        warn(_NO_TIME)
        return
    _search([str(report), "--out", str(answers)], budget)
    for stray in list(answers.rglob(store.REPORT)):
        stray.unlink()  # The merging job would take it for one more run.
    if cache_dir().resolve().is_relative_to(matrix.project.root.resolve()):
        # This cache is the job's own. It is uploaded, and every later job would download them.
        for name in _CLONES:
            shutil.rmtree(cache_dir() / name, ignore_errors=True)


def on_request(matrix: Matrix, run_suite: Callable[[Path], int], time_left: TimeLeft) -> int:
    """Explain the merge that is checked out, as `bors why` asks, and return the job's exit code.

    If the bot has sent no report along, `run_suite` is called to write one into a folder.
    """
    project = matrix.project
    out, red = project.root / names.BISECT_FOLDER, project.state_dir() / "red"
    shutil.rmtree(out, ignore_errors=True)
    if not _take_sent_report(project, red):
        code = run_suite(red)
        if code == Exit.OK:
            _write_no_answers(out, "The suite passed this time, so there is nothing to explain.")
        if code not in (Exit.CODE, Exit.MACHINE):
            return code
    # The bot gives up on a pipeline after its own timeout, however long the job may take.
    budget = min(time_left() - RESERVE, matrix.settings.timeout / 2)
    if budget < MIN_BUDGET:
        _write_no_answers(out, _NO_TIME)
        return Exit.CODE
    # The first step back from a merge is the target. As `--good`, it would also be the last step,
    # which leaves a test that is red on the target unexplained.
    code = _search([str(red / store.REPORT), "--out", str(out)], budget)
    return code if Exit.OK <= code <= Exit.HARNESS else Exit.CODE


def _take_sent_report(project: Project, folder: Path) -> bool:
    """Write the report that the bot has sent into a folder, and say whether there is one.

    It is a file of the merge's third parent. That commit's own parent is the merge that the
    report is of. It has the same files as this one, and is checked out in its place.
    """
    root = project.root
    if not (sent := resolve(root, "HEAD^3")):
        return False
    report = git(root, "cat-file", "blob", f"{sent}:{store.REPORT}")
    write_atomic(folder / store.REPORT, report)
    # Only a stored run is repeated with all its arguments and pins. This one deserves that, since
    # the code that wrote it is the code that this job runs anyway.
    run = store.load_run(project, str(folder))
    write_atomic(store.run_folder(project, run) / store.REPORT, report)
    git(root, "checkout", "-q", "--detach", f"{sent}^")
    return True


def _write_no_answers(out: Path, summary: str) -> None:
    print(summary)
    nothing = Explanation(summary=summary, trials=0, answers=())
    write_atomic(out / names.WHY_JSON, msgspec.json.encode(nothing))


def _search(args: Sequence[str], budget: float) -> int:
    """Run `harness why` with its output in the job's log, and return how its process ended."""
    print(f"\nLooking for the cause, for at most {seconds(budget)}.", flush=True)
    command = [*COMMAND, *args, "--budget", f"{budget:.0f}"]
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    try:
        child.wait(budget + GRACE)
    except subprocess.TimeoutExpired:
        warn("`harness why` is over its budget, and is stopped")
    finally:
        _stop(child)
    return child.returncode


def _stop(child: subprocess.Popen[bytes]) -> None:
    """End a process if it still runs. It first gets the chance to write what it knows so far."""
    child.terminate()
    try:
        child.wait(GRACE)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
