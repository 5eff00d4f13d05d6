"""The check of a list of Pythons, which the file and each of its suites may have."""

import re

from harness.base.yamlfile import Invalid
from harness.model import minor_number
from harness.model.lock_id import PYTHON

#: The oldest Python that tests may run on is 3.9.
OLDEST_MINOR = 9
_FIRST_FREE_THREADED = 13


def check_pythons(pythons: tuple[str, ...]) -> None:
    """Check that there are Pythons, and that each is supported and is listed once."""
    if not pythons:
        raise Invalid("'pythons' is empty", 'name one, like ["3.12"]', "pythons")
    for index, python in enumerate(pythons):
        check_python(python, "pythons", index)
        if minor_number(python) < OLDEST_MINOR:
            fix = f"use 3.{OLDEST_MINOR} or newer"
            raise Invalid(f"Python {python} is too old", fix, "pythons", index)
        if python.endswith("t") and minor_number(python) < _FIRST_FREE_THREADED:
            fix = f"free-threaded builds start at 3.{_FIRST_FREE_THREADED}t"
            raise Invalid(f"there is no Python {python}", fix, "pythons", index)
        if python in pythons[:index]:
            raise Invalid(f"Python {python} is listed twice", "remove one", "pythons", index)


def check_python(python: str, *keys: str | int) -> None:
    """Check that a text is spelled like the Python of a lock. `keys` lead to it."""
    if not re.fullmatch(PYTHON, python):
        fix = 'write the major and minor version alone, like "3.12", or "3.14t" without the GIL'
        raise Invalid(f"{python!r} is not a Python version", fix, *keys)
