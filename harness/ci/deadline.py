"""Stops a run shortly before its job's time limit, at which a forge would upload no report."""

import contextlib
import math
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from harness.base.errors import Exit, HarnessError, Terminated
from harness.base.files import write_all
from harness.model import Problem, Verdict
from harness.reports import save
from harness.reports.screen import warn
from harness.runs import report_json, store
from harness.runs.merge import single

#: The job's last seconds are kept for stopping the tests, and for the uploads.
RESERVE = 180.0
#: The time that is left is looked at this often, in seconds.
INTERVAL = 0.5

MESSAGE = "the run was stopped, since its job is about to reach its time limit"
FIX = "give the suite's jobs more 'shards', or a longer 'timeout'"


def run_in_time(run: Callable[[], int], out: Path | None, time_left: Callable[[], float]) -> int:
    """Call `run`, which writes its report to `out`, and return its exit code.

    Near the time limit it is stopped as by SIGTERM. That is no evidence against the code, so the
    exit code then blames the machine, unless the report already has regressions.
    """
    if math.isinf(time_left()):
        return run()
    is_late = threading.Event()
    try:
        with _stopping(time_left, is_late):
            code = run()
    except (Exception, KeyboardInterrupt) as error:
        if not (is_late.is_set() and _is_termination(error)):
            raise
        code = Exit.SIGTERM
    if code != Exit.SIGTERM or not is_late.is_set():
        return code
    warn(f"{MESSAGE}; {FIX}")
    return _explain_in_report(out) if out and (out / store.REPORT).is_file() else Exit.MACHINE


@contextlib.contextmanager
def _stopping(time_left: Callable[[], float], is_late: threading.Event) -> Iterator[None]:
    """Set `is_late` and send this thread one SIGTERM, if time runs out during the block."""
    is_over, thread_id = threading.Event(), threading.get_ident()

    def watch() -> None:
        while not is_over.wait(INTERVAL):
            if time_left() <= RESERVE:
                is_late.set()
                signal.pthread_kill(thread_id, signal.SIGTERM)
                return

    def terminate(*_: object) -> None:
        if not is_over.is_set():  # The signal may have been on its way when the block ended.
            raise Terminated

    watcher = threading.Thread(target=watch, daemon=True)
    previous = signal.signal(signal.SIGTERM, terminate)
    watcher.start()
    try:
        yield
    finally:
        is_over.set()
        watcher.join()
        signal.signal(signal.SIGTERM, previous)


def _is_termination(error: BaseException) -> bool:
    """Say whether an error is what a SIGTERM turns into. click wraps it in one of its own."""
    if isinstance(error, HarnessError):
        return error.exit_code == Exit.SIGTERM
    return isinstance(error, Terminated) or isinstance(error.__cause__, Terminated)


def _explain_in_report(out: Path) -> Exit:
    """Put the time limit in the signal's place in a report, and return the job's exit code.

    The job that merges the reports then ends with the same code as this one.
    """
    run = store.load_run(None, str(out / store.REPORT))
    code = Exit.CODE if run.counts[Verdict.REGRESSION] else Exit.MACHINE
    others = [problem for problem in run.problems if problem.exit_code != Exit.SIGTERM]
    run = replace(run, problems=(*others, Problem(MESSAGE, code, FIX)))
    files = {out / name: render(single(run)) for name, render in save.RUN_FORMATS.items()}
    write_all({out / store.REPORT: report_json.encode(run), **files})
    return run.exit_code
