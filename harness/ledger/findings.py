"""What the ledger knows of the failures that a sanitizer makes.

A rerun may attach a `Finding` to an ordinary failure, to explain it. That failure stays an ordinary
one here, since the next run may not explain it.
"""

from collections.abc import Iterable

from harness.model import Failure, Outcome, Result, Sanitizer

#: One access out of bounds ends in either of these, as the size of the array decides.
_OUT_OF_BOUNDS = frozenset({"CUDA_ERROR_ILLEGAL_ADDRESS", "OutOfBounds"})
#: These see the same stray access, and a run with all tools keeps only the first one's finding.
_OF_GLOBAL_MEMORY = frozenset({Sanitizer.GUARD, Sanitizer.MEMCHECK, Sanitizer.INITCHECK})
#: What a finding raises if it does not crash.
ERRORS = frozenset(
    {"OutOfBounds", "UseAfterFree", "UninitializedRead", "Race", "BarrierError", "SanitizerError"}
)


def is_finding(failure: Failure) -> bool:
    """Say whether a sanitizer itself has failed the test, and has not just explained a failure."""
    is_fault = failure.outcome is Outcome.CRASHED and failure.raises.startswith("CUDA_")
    return failure.finding is not None and (is_fault or failure.raises in ERRORS)


def could_find(mode: Sanitizer, tool: Sanitizer) -> bool:
    """Say whether a mode looks for the kind of bug that a tool has found."""
    return tool in mode.tools or {mode, tool} <= _OF_GLOBAL_MEMORY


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
