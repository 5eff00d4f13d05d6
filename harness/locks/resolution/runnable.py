"""The oldest pytest and xdist that can run under the harness, on each Python."""

from harness.model import minor_number

#: The first releases of pytest and of xdist that work together, from each minor version on.
_FLOORS = {9: ("6.2", "2.0"), 10: ("6.2.5", "2.0"), 12: ("7.3.2", "3.0.2")}
#: An older xdist needs the library `py`, which pytest stopped bringing along in 7.2.
_XDIST_FOR_ANY_PYTEST = "3.0.2"
#: From this minor version on, older releases of these two dependencies can't be imported.
_BENEATH_FROM, _BENEATH = 11, ("execnet>=1.9", "py>=1.11")


def pytest_floors(python: str, *, of_one_day: bool) -> list[str]:
    """Return the constraints that keep pytest and xdist new enough for a lock's Python.

    `of_one_day` says that the two will be releases of the same time.
    """
    pytest, xdist = _FLOORS[max(minor for minor in _FLOORS if minor <= minor_number(python))]
    xdist = xdist if of_one_day else _XDIST_FOR_ANY_PYTEST
    beneath = _BENEATH if minor_number(python) >= _BENEATH_FROM else ()
    return [f"pytest>={pytest}", f"pytest-xdist>={xdist}", *beneath]
