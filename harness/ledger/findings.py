"""What the ledger knows of the failures that a sanitizer makes.

A rerun may attach a `Finding` to an ordinary failure, to explain it. That failure stays an ordinary
one here, since the next run may not explain it.
"""

from collections.abc import Iterable

from harness.model import Failure, Outcome, Result, Sanitizer

#: One access out of bounds ends in either of these, as the size of the array decides.
_OUT_OF_BOUNDS = frozenset({"CUDA_ERROR_ILLEGAL_ADDRESS", "OutOfBounds"})
#: What a finding raises if it does not crash.
ERRORS = frozenset(
    {"OutOfBounds", "UseAfterFree", "UninitializedRead", "Race", "BarrierError", "SanitizerError"}
)


def is_finding(failure: Failure) -> bool:
    """Say whether a sanitizer itself has failed the test, and has not just explained a failure."""
    is_own = failure.outcome is Outcome.CRASHED or failure.raises in ERRORS
    return failure.finding is not None and is_own


def needed_mode(result: Result, failure: Failure, mode: Sanitizer) -> Sanitizer | None:
    """Return the sanitizer that a failure is known to need, given the mode of its run.

    Of a run with all tools, that is the one that made the finding.
    """
    if failure.finding and is_finding(failure) and failure.finding.tool in mode.tools:
        return failure.finding.tool
    return mode if mode.tools and (failure.finding or result.only_sanitized) else None


def names_to_list(findings: Iterable[Failure]) -> list[str]:
    """Return the `raises` of an entry for some findings, which holds for arrays of any size."""
    names = {failure.raises for failure in findings}
    return sorted(names | _OUT_OF_BOUNDS if names & _OUT_OF_BOUNDS else names)
