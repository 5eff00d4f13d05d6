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
_NEEDS_TORCHS_OWN = re.compile(r"Allocator does not (?:yet )?support (\w+)")


class Fallback(NamedTuple):
    """The settings for a test's rerun, whose result counts, and the note that it then gets."""

    settings: Sanitize
    note: str


def fallback_for(result: Result, settings: Sanitize | None) -> Fallback | None:
    """Return how to rerun a test that failed under these settings, or None if its result stands."""
    if settings is None or not settings.tool:
        return None
    for failure in result.failures:
        if failure.raises == CANNOT_SANITIZE:
            return unsanitized(failure.message)
        if lacking := _NEEDS_TORCHS_OWN.search(failure.message):
            return unsanitized(f"PyTorch's {lacking[1]}")
    said = "\n".join(f"{one.raises} {one.message}" for one in result.failures if not one.finding)
    asks_for_rounding = _ASKS_FOR_ROUNDING.search(said)
    can_align = settings.tool == Sanitizer.GUARD and settings.alignment < _POOL_ALIGNMENT
    if can_align and (asks_for_rounding or _MAY_NEED_ALIGNMENT.search(said)):
        note = f"It was rerun with its arrays aligned to {_POOL_ALIGNMENT} bytes, as a pool's are."
        return Fallback(replace(settings, alignment=_POOL_ALIGNMENT), note)
    return unsanitized("its check of the pool's rounding") if asks_for_rounding else None


def unsanitized(reason: str) -> Fallback:
    """Return the fallback in which a test's allocations are only counted, under this reason."""
    return Fallback(
        Sanitize("", reason), f"It was rerun without the sanitizer, because of {reason}."
    )
