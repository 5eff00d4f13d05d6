"""Ends a block of work when its time is up, in the middle of a trial if need be."""

import contextlib
import signal
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Budget:
    """The seconds that some work may take. None stands for no limit."""

    seconds: float | None
    is_spent: bool = False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Start the clock. When it runs out, this process acts as if it had been sent SIGTERM.

        Every step knows how to clean up after that signal, and raises `Terminated` for it.
        """
        if self.seconds is None:
            yield
            return
        previous = signal.signal(signal.SIGALRM, self._run_out)
        signal.setitimer(signal.ITIMER_REAL, self.seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

    def _run_out(self, *_: object) -> None:
        self.is_spent = True
        signal.raise_signal(signal.SIGTERM)
