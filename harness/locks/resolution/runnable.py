"""The oldest pytest and xdist that can run under the harness, on each Python."""

from harness.model import minor_number

#: The first release of pytest that works on each Python from the given minor version on.
_PYTEST = {9: "6.2", 10: "6.2.5", 12: "7.3.2"}
_XDIST = "2.2"


def pytest_floors(python: str) -> list[str]:
    """Return the constraints that keep pytest and xdist new enough for a lock's Python."""
    floor = _PYTEST[max(minor for minor in _PYTEST if minor <= minor_number(python))]
    return [f"pytest>={floor}", f"pytest-xdist>={_XDIST}"]
