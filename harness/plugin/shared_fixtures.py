"""Charges an error in teardown to the shared fixture that raised it.

A fixture is shared if its scope is wider than a function. pytest tears it down as part of whichever
test came last, and that test is not to blame.
"""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from typing import Any

from . import ids
from .failures import describe_exception


def split_teardown_errors(
    error: BaseException, details: str
) -> tuple[list[dict[str, Any]], list[BaseException]]:
    """Return results for the shared fixtures that raised, and the errors that are the test's."""
    found = list(_by_owner(error))
    results, own = [], []
    for owner, one in found:
        if owner is None:
            own.append(one)
        else:
            failure = {
                **describe_exception(one, "teardown", details if len(found) == 1 else ""),
                "where": owner,
            }
            results.append({"id": owner, "outcome": "error", "failures": [failure]})
    return results, own


def _by_owner(error: BaseException) -> Iterator[tuple[str | None, BaseException]]:
    """Yield each error with the id of the shared fixture that raised it, or with None.

    pytest shows whose teardown raised only through the frame of that fixture's `finish`.
    """
    finishing = [
        frame.f_locals
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_name == "finish" and frame.f_globals["__name__"] == "_pytest.fixtures"
    ]
    if finishing and "request" in finishing[-1]:
        fixturedef, request = finishing[-1]["self"], finishing[-1]["request"]
        yield None if request.scope == "function" else ids.of_fixture(fixturedef, request), error
    elif type(error).__name__.endswith("ExceptionGroup"):
        for member in getattr(error, "exceptions", ()):
            yield from _by_owner(member)
    else:
        yield None, error
