"""Gives each test one result from the passes of `--sanitize all`, one for each tool."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from harness.ledger import Judge
from harness.ledger.causes import signature
from harness.model import Failure, Outcome, Result, Sanitizer, Verdict

#: These tools look at other things than the rest, which all see one stray access in their own way.
_OF_SHARED_MEMORY = (Sanitizer.RACECHECK, Sanitizer.SYNCCHECK)


def settled(passes: Mapping[Sanitizer, Sequence[Result]], tool: Sanitizer) -> set[str]:
    """Return the tests that a tool need not run, since it could only find their bug again."""
    results = (result for results in passes.values() for result in results)
    found = {one.id for one in results if any(failure.finding for failure in one.failures)}
    return set() if tool in _OF_SHARED_MEMORY else found


def merge(passes: Mapping[Sanitizer, Sequence[Result]], judge: Judge) -> list[Result]:
    """Return one judged result for each id. If a tool had no pass, no test counts as passed."""
    merged: dict[str, Result] = {}
    for tool, results in passes.items():
        for result in results:
            known = merged.get(result.id)
            merged[result.id] = result if known is None else _combined(known, result, tool)
    for tool in [tool for tool in Sanitizer.ALL.tools if tool not in passes][:1]:
        left_out = Result("", Outcome.NOT_RUN, Verdict.MISSING, reason="the run ended earlier")
        merged = {test: _combined(known, left_out, tool) for test, known in merged.items()}
    return [judge(result) for result in merged.values()]


def _combined(known: Result, new: Result, tool: Sanitizer) -> Result:
    """Add what a later tool has seen to a test's result so far."""
    total = replace(known, duration=round(known.duration + new.duration, 6))
    if new.outcome in (Outcome.NOT_RUN, Outcome.SKIPPED) and known.outcome is Outcome.PASSED:
        return replace(total, outcome=new.outcome, reason=f"under {tool}: {new.reason}")
    added = tuple(failure for failure in new.failures if _is_news(failure, known))
    if not added:
        return replace(total, retried=known.retried or new.retried)
    failures = sorted((*known.failures, *added), key=lambda failure: failure.xfail)
    return replace(
        total,
        outcome=failures[0].outcome,
        failures=tuple(failures),
        reason=known.reason if failures[0].xfail else "",
        xpass_strict=False,
        output=known.output or new.output,
        only_sanitized=known.only_sanitized or new.only_sanitized,
        depends_on_order=known.depends_on_order or new.depends_on_order,
        notes=(*known.notes, f"It fails under {tool}."),
    )


def _is_news(failure: Failure, known: Result) -> bool:
    """Say whether a later tool's failure is more than the known bug in another guise."""
    if failure.finding and failure.finding.tool in _OF_SHARED_MEMORY:
        return True
    if any(one.finding for one in known.failures):
        return False
    return bool(failure.finding) or all(signature(failure) != signature(f) for f in known.failures)
