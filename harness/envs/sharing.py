"""Many runs may use an environment at once, but none while it is being changed."""

import contextlib
import fcntl
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeVar

from harness.envs.env import Say

T = TypeVar("T")


@contextlib.contextmanager
def shared(
    folder: Path, ready: Callable[[], T | None], build: Callable[[], T], say: Say
) -> Iterator[T]:
    """Hold `folder` for use, after a `build` in private if it is not `ready`.

    `flock` can't turn a shared hold into an exclusive one, or back, in one step. So all pass a
    gate first, one at a time, and nobody can slip in between.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    waiting = f"waiting for another run that uses {folder.name}"
    with folder.with_name(f".{folder.name}.use").open("a+") as use:
        with folder.with_name(f".{folder.name}.gate").open("a+") as gate:
            _take(gate, fcntl.LOCK_EX, lambda: say(waiting))
            fcntl.flock(use, fcntl.LOCK_SH)
            if (value := ready()) is None:
                _take(use, fcntl.LOCK_EX, lambda: say(waiting))
                value = build()
                fcntl.flock(use, fcntl.LOCK_SH)
        yield value


def _take(file: IO[str], mode: int, on_wait: Callable[[], None]) -> None:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        on_wait()
        fcntl.flock(file, mode)
