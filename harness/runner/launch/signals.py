"""Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that no result is left half recorded."""

import signal
import threading
from typing import Any, Self

from harness.base.errors import Exit, HarnessError


class Interrupted(HarnessError):
    """A signal has ended the run."""

    def __init__(self, signum: int) -> None:
        super().__init__(f"the run was interrupted by {signal.Signals(signum).name}")
        self.exit_code = Exit.SIGINT if signum == signal.SIGINT else Exit.SIGTERM


class SignalCatcher:
    """Notes the signals that arrive inside its `with` block. It works in the main thread only."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                # Under nohup, SIGHUP stays ignored.
                if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:
                    self._previous[signum] = signal.signal(signum, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for signum, handler in self._previous.items():
            signal.signal(signum, handler)

    def _receive(self, signum: int, _: object) -> None:
        self.received = signum

    def check(self) -> None:
        """Raise `Interrupted` if a signal has arrived."""
        if self.received:
            raise Interrupted(self.received)
