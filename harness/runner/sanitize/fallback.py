"""Says which failures are the sanitizer's own doing, and how such a test must run again."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from harness.model import Result, Sanitizer
from harness.runner.launch.protocol import CANNOT_SANITIZE, Sanitize

#: What the driver and the libraries' own pools promise.
_POOL_ALIGNMENT = 512
#: A kernel faults on an address that is less aligned than it needs, and a library refuses one.
_MAY_NEED_ALIGNMENT = re.compile(
    r"(?i:misalign|unaligned|not .{0,20}aligned|alignment|\baligned to)"
    r"|_STATUS_(INVALID_VALUE|NOT_SUPPORTED|BAD_PARAM|EXECUTION_FAILED|INTERNAL_ERROR)"
    r"|CUFFT_(INVALID_VALUE|EXEC_FAILED)"
)
#: A test asserts that an address or a size is rounded as a pool would have it.
_ASKS_FOR_ROUNDING = re.compile(r"assert \(\d+ % (32|64|128|256|512)\) == 0")
_NEEDS_TORCHS_OWN = re.compile(r"(?:Allocator|pluggable) does not (?:yet )?support (\w+)")


class Fallback(NamedTuple):
    """The settings for a test's rerun, whose result counts, and the note that it then gets."""

    settings: Sanitize
    note: str
    #: Only the wording of the failure calls for it. So the test must first fail again alone, or a
    #: failure that comes by chance or through another test would be cleared.
    is_guess: bool = False


def fallback_for(result: Result, settings: Sanitize | None) -> Fallback | None:
    """Return how to rerun a test that failed under these settings, or None if its result stands."""
    if settings is None or settings.reason:
        return None
    for failure in result.failures:
        if failure.raises == CANNOT_SANITIZE:
            return with_own_pools(settings, failure.message)
        if lacking := _NEEDS_TORCHS_OWN.search(failure.message):
            return with_own_pools(settings, f"PyTorch's {lacking[1]}")
    said = "\n".join(f"{one.raises} {one.message}" for one in result.failures if not one.finding)
    rounding = _ASKS_FOR_ROUNDING.search(said)
    can_align = settings.tool == Sanitizer.GUARD and settings.alignment < _POOL_ALIGNMENT
    if can_align and (rounding or _MAY_NEED_ALIGNMENT.search(said)):
        note = f"It was rerun with its arrays aligned to {_POOL_ALIGNMENT} bytes, as a pool's are."
        return Fallback(replace(settings, alignment=_POOL_ALIGNMENT), note, is_guess=True)
    if rounding and int(rounding[1]) == _POOL_ALIGNMENT:  # It is about a size, then.
        return with_own_pools(settings, "its check of the pool's rounding")._replace(is_guess=True)
    return None


def with_own_pools(settings: Sanitize, reason: str) -> Fallback:
    """Return the fallback in which the libraries keep their pools, and allocations are counted.

    That is the end of the guard. compute-sanitizer goes on, and sees what the pools don't hide.
    """
    how = f"under {settings.tool} with pools on" if settings.wrapper else "without the sanitizer"
    tool = settings.tool if settings.wrapper else ""
    note = f"It was rerun {how}, because of {reason}."
    return Fallback(replace(settings, tool=tool, reason=reason), note)
