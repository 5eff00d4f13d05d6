"""What a build is asked to do, carried in the trailers of its commit message.

Pipeline variables would be simpler, but projects can forbid them.
"""

import json
import re

from msgspec import Struct

from harness.base.errors import InputError, choose_from
from harness.model import Sanitizer

LOCK = "Harness-Lock"
FILTER = "Harness-Filter"
SANITIZE = "Harness-Sanitize"
#: Each of these whole lines makes a bisect job run `harness why` or `harness bench` instead.
WHY, BENCH = "Harness-Task: why", "Harness-Task: bench"
MAX_FILTER = 500


class Scope(Struct, frozen=True, omit_defaults=True):
    """The part of the matrix that a try covers. The default is all of it."""

    #: The paths of the locks.
    locks: tuple[str, ...] = ()
    #: An expression for pytest's `-k`.
    filter: str = ""
    #: The sanitizer of the GPU jobs. With None, each has its own.
    sanitize: Sanitizer | None = None

    @property
    def is_partial(self) -> bool:
        """Whether some of the matrix is left out."""
        return bool(self.locks or self.filter)


def write(scope: Scope) -> list[str]:
    """Return the trailers that carry a scope, one a line."""
    lines = [f"{LOCK}: {lock}" for lock in scope.locks]
    if scope.sanitize:
        lines.append(f"{SANITIZE}: {scope.sanitize}")
    if scope.filter:
        # Job rules search the whole message, and `[skip ci]` anywhere in it stops the pipeline.
        escaped = json.dumps(scope.filter).replace("[", "\\u005b").replace(":", "\\u003a")
        lines.append(f"{FILTER}: {escaped}")
    return lines


def read(message: str) -> Scope:
    """Return the scope in a commit's message. Raise for a value that `write` would not write."""
    locks = re.findall(rf"^{LOCK}: (\S+)$", message, re.MULTILINE)
    found = re.search(rf"^{FILTER}: (.*)$", message, re.MULTILINE)
    mode = re.search(rf"^{SANITIZE}: (.*)$", message, re.MULTILINE)
    expression = _decode_filter(found[1]) if found else ""
    return Scope(tuple(locks), expression, parse_sanitizer(mode[1]) if mode else None)


def parse_sanitizer(word: str) -> Sanitizer:
    """Return the sanitizer that a word names, or raise with the choices."""
    names = [mode.value for mode in Sanitizer]
    if word.lower() not in names:
        raise InputError(f"there is no sanitizer '{word[:40]}'", choose_from(word[:40], names))
    return Sanitizer(word.lower())


def asks_for(task: str, message: str) -> bool:
    """Say whether a commit's message has the line `WHY` or `BENCH`."""
    return task in message.split("\n")


def _decode_filter(quoted: str) -> str:
    try:
        text = json.loads(quoted) if quoted.startswith('"') else None
    except ValueError:
        text = None
    if not isinstance(text, str):
        raise InputError(f"the commit's {FILTER} is not a JSON string", 'write it like "fft"')
    return check_filter(text)


def check_filter(text: str) -> str:
    """Return a filter unchanged, or raise if a trailer can't carry it."""
    if len(text) > MAX_FILTER or not text.isprintable() or not text.strip():
        raise InputError(
            f"a filter is 1 to {MAX_FILTER} printable characters",
            'write it as for pytest -k, like "fft and not slow"',
        )
    return text
