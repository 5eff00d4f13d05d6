"""Turns Ctrl-C and SIGTERM into a flag, so that the books are never left half written."""

import signal
import threading
from typing import Any, Self

from harness.base.errors import Exit, HarnessError


class Interrupted(HarnessError):
    def __init__(self, signum: int) -> None:
        super().__init__(f"the run was interrupted by {signal.Signals(signum).name}")
        self.exit_code = Exit.SIGINT if signum == signal.SIGINT else Exit.SIGTERM


class Signals:
    def __init__(self) -> None:
        self.received: int | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:  # nohup
                    self._previous[signum] = signal.signal(signum, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for signum, handler in self._previous.items():
            signal.signal(signum, handler)

    def _receive(self, signum: int, _: object) -> None:
        self.received = signum

    def check(self) -> None:
        if self.received:
            raise Interrupted(self.received)
