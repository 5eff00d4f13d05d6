"""Describes an exception in the terms of `harness.model.Failure`."""

from __future__ import annotations

import re
import traceback
from typing import Any

import pytest

from .places import locate

MESSAGE_CHARS = 4_000
DETAILS_CHARS = 16_000
OUTPUT_CHARS = 8_000

_ASSERTIONS = {"builtins.AssertionError", "doctest.DocTestFailure"}
# These only carry the exception that the user knows.
_WRAPPERS = ("CollectError", "ConftestImportFailure")
# The testing API is not among these, since it raises on behalf of tests.
_OWN_PACKAGES = (__package__, f"{__package__}.gpu")


class FixtureDied(Exception):
    """Stands in for a fixture that is known to take its process down."""

    def __init__(self, failure: dict[str, Any]) -> None:
        super().__init__(failure["message"])
        self.failure = failure


def describe_exception(
    error: BaseException, phase: str, details: str = "", node: object = None
) -> dict[str, Any]:
    """Return the failure for an exception. `details` defaults to its traceback.

    The outcome is `failed` only for an assertion in the test's own body. `node` is the test or the
    collector that raised, if there is one.
    """
    if isinstance(error, FixtureDied):
        return error.failure
    example = _doctest_example(error)
    error = _unwrap(error)
    message = _message(error)
    if isinstance(error, pytest.fail.Exception) and re.match(r"Timeout \(?>", message):
        outcome = "timeout"  # pytest-timeout has failed it.
    else:
        outcome = "failed" if phase == "call" and _is_assertion(error) else "error"
    details = details or "".join(
        traceback.format_exception(type(error), error, error.__traceback__)
    )
    if details.startswith(("def ", "async def ", "@")):
        details = f"    {details}"  # pytest strips the indentation of the first line.
    found = locate(error, node)
    statement = "" if outcome == "timeout" else example or found.get("statement", "")
    return {
        "outcome": outcome,
        "raises": type(error).__name__,
        "classes": _classes(error),
        "message": clip(message, MESSAGE_CHARS),
        "details": clip(details, DETAILS_CHARS),
        "phase": phase,
        "statement": clip(statement, MESSAGE_CHARS),
        "place": clip(found.get("place", ""), MESSAGE_CHARS),
        "warned_at_place": found.get("warned_at_place", False),
    }


def describe_report(report: Any) -> dict[str, Any]:
    """Return the failure for a report that a plugin has failed without an exception."""
    text = report.longreprtext
    return {
        "outcome": "failed" if report.when == "call" else "error",
        "message": clip(text, MESSAGE_CHARS),
        "details": clip(text, DETAILS_CHARS),
        "phase": report.when,
    }


def is_plugin_bug(error: BaseException) -> bool:
    """Say whether an exception is a mistake of this plugin, and not of the code under test."""
    if not isinstance(error, Exception) or isinstance(error, (RecursionError, MemoryError)):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return bool(frames) and frames[-1].f_globals.get("__package__") in _OWN_PACKAGES


def skip_reason(report: Any) -> str:
    """Return the reason that a skipped report gives."""
    longrepr = report.longrepr
    reason = longrepr[2] if isinstance(longrepr, (tuple, list)) else longrepr
    return clip(str(reason or "").removeprefix("Skipped: "), MESSAGE_CHARS)


def output_of(report: Any) -> str:
    """Return the end of the output that pytest captured for a report."""
    text = "".join(f"--- {title} ---\n{body.rstrip()}\n" for title, body in report.sections)
    return escape_surrogates(text[-OUTPUT_CHARS:])


def clip(text: str, limit: int) -> str:
    """Cut the middle out of a text that is longer than `limit`, and make it safe to send."""
    if len(text) > limit:
        half = limit // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters cut]\n{text[-half:]}"
    return escape_surrogates(text)


def escape_surrogates(text: str) -> str:
    """Escape lone surrogates, which are valid in neither JSON nor xdist's wire format."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _unwrap(error: BaseException) -> BaseException:
    """Return the user's own exception from inside pytest's or doctest's wrapper."""
    name = type(error).__name__
    if name in _WRAPPERS and (inner := error.__cause__ or error.__context__):
        return _unwrap(inner)
    if name == "UnexpectedException" and hasattr(error, "exc_info"):  # doctest wraps errors so.
        return _unwrap(error.exc_info[1])
    if name == "MultipleDoctestFailures" and hasattr(error, "failures"):
        return _unwrap(error.failures[0])
    return error


def _doctest_example(error: Any) -> str:
    """Return the source of the example that a doctest failed at, or "" for any other error."""
    name = type(error).__name__
    if name == "MultipleDoctestFailures" and hasattr(error, "failures"):
        return _doctest_example(error.failures[0])
    if name in ("DocTestFailure", "UnexpectedException") and hasattr(error, "example"):
        return " ".join(error.example.source.split())
    return ""


def _is_assertion(error: BaseException) -> bool:
    if type(error).__name__.endswith("ExceptionGroup"):
        return all(map(_is_assertion, getattr(error, "exceptions", ())))
    return isinstance(error, pytest.fail.Exception) or not _ASSERTIONS.isdisjoint(_classes(error))


def _classes(error: BaseException) -> list[str]:
    """Return the full names of an exception's class and its bases, for the ledger's `raises`."""
    return [
        f"{cls.__module__}.{cls.__name__}"
        for cls in type(error).__mro__
        if cls not in (BaseException, object)
    ]


def _message(error: Any) -> str:
    name = type(error).__name__
    if name == "DocTestFailure":
        example = error.example
        return f"{example.source.strip()}: expected {example.want!r}, got {error.got!r}"
    if name == "FixtureLookupError":
        return str(error.msg or f"fixture {error.argname!r} not found")
    try:
        return str(error).strip()
    except Exception:
        return f"<unprintable {name}>"
