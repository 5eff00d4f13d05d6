"""Gives each test one result from the passes of `--sanitize all`, one for each tool."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.ledger.causes import signature
from harness.ledger.findings import could_find
from harness.model import Failure, Outcome, Result, Sanitizer, Verdict, test_ids


class Merged:
    """The results of the passes so far. The guard's pass comes first, and settles the tests."""

    def __init__(self) -> None:
        self._results: dict[str, Result] = {}
        self._done: list[Sanitizer] = []

    def tests_for(self, tool: Sanitizer) -> set[str] | None:
        """Return the tests that a tool must run, or None if it is the first.

        A test with a finding is left to the tools that could find something else.
        """
        if not self._done:
            return None
        return {
            test
            for test, result in self._results.items()
            if not (result.has_finding and could_find(Sanitizer.GUARD, tool))
        }

    def soften(self, result: Result) -> Result:
        """Make a result of one pass green if it won't be red in the end, so that -x goes on."""
        if result.verdict is Verdict.FIXED and result.listed:  # Another tool may yet fail it.
            return replace(result, verdict=Verdict.PASS, listed=None)
        known = self._results.get(result.id)
        if known and result.failures and not any(_is_news(one, known) for one in result.failures):
            return replace(result, verdict=Verdict.BROKEN)
        return result

    def add(self, tool: Sanitizer, results: Sequence[Result]) -> None:
        """Take in a pass. A test that it lacks shares the fate of its module, or has not run."""
        new = {result.id: result for result in results}
        for test in (self.tests_for(tool) or set()) - new.keys():
            if not (test_ids.is_fixture(test) or test_ids.is_path(test)):
                owner = next((new[one] for one in test_ids.owners(test) if one in new), None)
                is_skipped = owner is not None and owner.outcome is Outcome.SKIPPED
                new[test] = owner if owner and is_skipped else _not_run("pytest did not collect it")
        for test, result in new.items():
            known = self._results.get(test)
            self._results[test] = result if known is None else _combined(known, result, tool)
        self._done.append(tool)

    def results(self) -> list[Result]:
        """Return the results, to be judged again. If a tool had no pass, no test has passed."""
        results = list(self._results.values())
        for tool in [tool for tool in Sanitizer.ALL.tools if tool not in self._done][:1]:
            results = [_combined(one, _not_run("the run ended earlier"), tool) for one in results]
        return results


def _not_run(reason: str) -> Result:
    return Result("", Outcome.NOT_RUN, Verdict.MISSING, reason=reason)


def _combined(known: Result, new: Result, tool: Sanitizer) -> Result:
    """Add what a later tool has seen to a test's result so far."""
    total = replace(known, duration=round(known.duration + new.duration, 6))
    if notes := [note for note in new.notes if note not in known.notes]:  # It has fallen back.
        lost = {f"{reason}, under {tool}": number for reason, number in new.unguarded.items()}
        total = replace(total, notes=(*known.notes, *notes), unguarded=known.unguarded | lost)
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
        notes=(*total.notes, f"It fails under {tool}."),
    )


def _is_news(failure: Failure, known: Result) -> bool:
    """Say whether a later tool's failure is more than the known bug in another guise."""
    if failure.finding and not could_find(Sanitizer.GUARD, failure.finding.tool):
        return True
    if known.has_finding:
        return False
    return bool(failure.finding) or all(signature(failure) != signature(f) for f in known.failures)
