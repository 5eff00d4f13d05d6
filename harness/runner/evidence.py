"""Refuses a run that would be green although it has shown nothing."""

from collections import Counter

from harness.base.errors import InputError, MachineError
from harness.model import Outcome, Result
from harness.runner.results import ResultTracker

_SHOWN_REASONS = 3


def require_tests(tracker: ResultTracker) -> None:
    """Refuse a run that has no test, and no failure to explain that."""
    results = tracker.results.values()
    if not tracker.tests and not any(result.outcome.is_failure for result in results):
        skipped = [f"; {one.id} was skipped: {one.reason}" for one in results]
        fix = "check the suite's paths and requirements, and -k or -m"
        raise InputError(f"no test was collected{''.join(skipped[:_SHOWN_REASONS])}", fix)


def require_gpu_use(tracker: ResultTracker, unmet_needs: int) -> None:
    """Refuse a green GPU run that never used the GPU. `unmet_needs` counts the tests left out."""
    is_green = all(
        test in tracker.results and tracker.results[test].verdict.is_green for test in tracker.tests
    )
    if tracker.tests and is_green and not any(map(_ran_on_gpu, tracker.results.values())):
        message = "this is a GPU suite, and no test ran on the GPU"
        if unmet_needs:
            fix = f"{unmet_needs} were skipped for needs that this machine does not meet"
            raise MachineError(message, f"use another machine: {fix}")
        raise InputError(message, "select a test that uses the GPU, or mark one with `gpu`")


def require_guarded_memory(tracker: ResultTracker, may_lack_arrays: bool) -> None:
    """Refuse a green run under the guard in which the guard has watched nothing.

    With `may_lack_arrays`, as for a few named tests, it is enough that nothing went unguarded.
    """
    results = tracker.results.values()
    has_watched = any(result.guarded or result.has_finding for result in results)
    if has_watched or not tracker.tests or not all(one.verdict.is_green for one in results):
        return
    message = "the guard has guarded no allocation, so this run proves nothing"
    if reasons := sorted({reason for result in results for reason in result.unguarded}):
        fix = "select tests that it can guard too, or use --sanitize none"
        raise InputError(f"{message}; they went unguarded because of: {', '.join(reasons)}", fix)
    if not may_lack_arrays:
        fix = "it watches CuPy, PyTorch and Numba; for JAX and the rest, use --sanitize memcheck"
        raise InputError(message, fix)


def require_more_than_skips(tracker: ResultTracker) -> None:
    """Refuse a run in which every test was skipped."""
    outcomes = {result.outcome for result in tracker.results.values()}
    if outcomes == {Outcome.SKIPPED} and all(test in tracker.results for test in tracker.tests):
        reasons = Counter(result.reason for result in tracker.results.values())
        why = "; ".join(reason for reason, _ in reasons.most_common(_SHOWN_REASONS))
        raise InputError(
            f"every test was skipped, so this run proves nothing: {why}",
            "give the suite what its tests need, such as a package or a variable",
        )


def _ran_on_gpu(result: Result) -> bool:
    if result.outcome.ends_process or result.has_finding:
        return True  # The dead process could not say. Only a ledger entry makes this green.
    return result.used_gpu and result.outcome != Outcome.SKIPPED
