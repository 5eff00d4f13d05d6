"""Progress while a run goes: a bar on a terminal, and plain lines in a log."""

import contextlib
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

from harness.base.text import count, gist, label, seconds, shorten
from harness.model import Environment, Outcome, Result, Sanitizer, Verdict
from harness.reports.screen import Screen, is_terminal
from harness.runner.progress import Progress

if TYPE_CHECKING:
    import rich.progress

#: A log gets a line this often even if no test ends, since CI kills a job that falls silent.
HEARTBEAT_SECONDS = 15.0
#: Beyond this many, red tests are left to the summary.
ANNOUNCED = 20
#: The end of a run needs these modules. They are imported while pytest starts, which costs no time.
PRELOADED = (
    "psutil",
    "harness.reports.save",
    "harness.reports.terminal",
    "harness.reports.junit",
    "harness.reports.html",
)


@contextlib.contextmanager
def live_progress() -> Iterator[Progress]:
    """Yield a `Progress` that shows a run on stderr, which leaves stdout to the summary."""
    progress = _BarProgress() if is_terminal(sys.stderr) else _LogProgress()
    try:
        yield progress
    finally:
        progress.close()


class _LogProgress(Progress):
    """Prints a line for each step, for each of the first red tests, and at each heartbeat."""

    preload: tuple[str, ...] = PRELOADED

    def __init__(self) -> None:
        self._counts: Counter[Verdict] = Counter()
        self._total = 0
        self._red_count = 0
        self._shows_each_test = False
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._background, daemon=True)

    def say(self, text: str) -> None:
        self._print(text, "dim")

    def started(self, environment: Environment) -> None:
        self.say(f"Running {environment.suite} on Python {environment.python_name}")
        if self._thread.ident is None:
            self._thread.start()

    def begin_pass(self, tool: Sanitizer) -> None:
        self._counts.clear()
        self.say(f"Under {tool}")

    def show_each_test(self) -> None:
        self._shows_each_test = True

    def collected(self, total: int) -> None:
        self._total = total
        self.say(f"Collected {count(total, 'test')}")

    def result(self, result: Result) -> None:
        self._counts[result.verdict] += 1
        if self._shows_each_test:
            self._print_test(result)
        elif not result.verdict.is_green and result.verdict is not Verdict.MISSING:
            self._red_count += 1
            if self._red_count <= ANNOUNCED:
                what: str = result.outcome if result.outcome.is_failure else result.verdict
                if result.outcome is Outcome.SKIPPED:
                    what = "unlisted skip"
                self._print(f"{what}: {shorten(label(result.id), 200)}", "red")

    def _print_test(self, result: Result) -> None:
        """Print a line like `a.py::test_b FAILED (broken) [2/9]`, with the id in full."""
        line = f"{label(result.id)} {result.outcome.upper()}"
        if result.verdict not in (Verdict.PASS, Verdict.SKIP):
            line += f" ({result.verdict})"
        if result.reason and result.outcome in (Outcome.SKIPPED, Outcome.NOT_RUN):
            line += f": {gist(result.reason)}"
        # A module that can't be imported has a result, and yet is not among the collected tests.
        if (done := self._counts.total()) <= self._total:
            line += f" [{done:,}/{self._total:,}]"
        is_plain = result.verdict is Verdict.PASS
        self._print(line, "" if is_plain else "yellow" if result.verdict.is_green else "red")

    def close(self) -> None:
        """Stop showing progress."""
        self._closed.set()

    def _background(self) -> None:
        """Import what the end of the run needs, and then print heartbeats until it has ended."""
        began = time.monotonic()
        for module in self.preload:
            import_module(module)
        while not self._closed.wait(HEARTBEAT_SECONDS):
            self._heartbeat(time.monotonic() - began)

    def _heartbeat(self, elapsed: float) -> None:
        """Print how far the run has come."""
        counts = self._counts.copy()
        done = f"{counts.total():,}/{self._total:,}" if self._total else "collecting"
        self.say(f"[{seconds(elapsed)}] {done}" + (f": {_tally(counts)}" if counts else ""))

    def _print(self, text: str, style: str) -> None:
        # A log that has gone away must not cost the run its report.
        with self._lock, contextlib.suppress(OSError):
            screen = Screen(sys.stderr)
            screen.block(text, "", style)
            screen.flush()


class _BarProgress(_LogProgress):
    """Shows a bar in place of the heartbeat, from when the number of tests is known.

    With a line for each test there is no bar, since it would be drawn again after each line.
    """

    preload = ("rich.progress", *PRELOADED)
    _bar: "rich.progress.Progress | None" = None

    def show_each_test(self) -> None:
        super().show_each_test()
        self._stop_bar()

    def collected(self, total: int) -> None:
        if self._shows_each_test:
            super().collected(total)
            return
        from rich import console, progress

        self._total = total
        if self._bar is None:
            # While the bar shows, rich prints what goes to stderr above it, as plain text.
            self._bar = progress.Progress(
                progress.BarColumn(bar_width=24),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task("")
            self._bar.start()
        self._bar.update(self._task, total=total)

    def result(self, result: Result) -> None:
        super().result(result)
        if self._bar:
            tally = _tally(self._counts)
            self._bar.update(self._task, completed=self._counts.total(), description=tally)

    def close(self) -> None:
        """Stop showing progress."""
        super().close()
        self._stop_bar()

    def _stop_bar(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _heartbeat(self, elapsed: float) -> None:
        """Print nothing while there is a bar, which has its own clock."""
        if self._shows_each_test:
            super()._heartbeat(elapsed)


def _tally(counts: Counter[Verdict]) -> str:
    # This file is imported before pytest starts, so it leaves the rest to `PRELOADED`.
    from harness.reports.summary import tally

    return tally(counts)
