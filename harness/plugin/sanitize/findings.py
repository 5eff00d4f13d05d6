"""Describes an array, and words what was found as a `harness.model.Failure`."""

from __future__ import annotations

from typing import Any

ILLEGAL_ADDRESS = "CUDA_ERROR_ILLEGAL_ADDRESS"
UNWRITTEN = "use of unwritten memory"
PAST_THE_END, BEFORE_THE_START, AFTER_FREE = "past the end", "before the start", "after free"

#: The project's file and line that made an array. The file is empty if none of them was running.
Site = tuple[str, int]


class Array:
    """One allocation that a library has made."""

    __slots__ = ("ptr", "site", "size")

    def __init__(self, ptr: int = 0, size: int = 0, site: Site = ("", 0)) -> None:
        self.ptr, self.size, self.site = ptr, size, site

    @property
    def facts(self) -> dict[str, Any]:
        """Return the fields of a finding that describe the array."""
        file, line = self.site
        return {"size": self.size, "made_at": f"{file}:{line}" if file else ""}

    def side_of(self, address: int) -> str:
        """Say how an access to this address is wrong. Within the array, it must have been freed."""
        if address < self.ptr:
            return BEFORE_THE_START
        return PAST_THE_END if address >= self.ptr + self.size else AFTER_FREE


def failure_for(finding: dict[str, Any], raises: str, details: str = "") -> dict[str, Any]:
    """Return the failure that carries a finding. It is a crash if it has cost the CUDA context."""
    message = finding["kind"]
    if finding.get("kernel"):
        message += f" in the kernel {finding['kernel']}"
    if "size" in finding:
        message += f": an array of {finding['size']:,} bytes"
        if finding.get("made_at"):
            message += f", made at {finding['made_at']}"
    return {
        "outcome": "crashed" if raises.startswith("CUDA_ERROR") else "failed",
        "raises": raises,
        "message": message,
        "details": details,
        "finding": finding,
    }


def cannot_sanitize(reason: str) -> dict[str, Any]:
    """Return the failure that has the supervisor run a test again without the sanitizer."""
    details = (
        "The sanitizer can't go on after this. A test would be rerun without it, but an import, a "
        "shared fixture's teardown or a hook can't be. Leave this out if HARNESS_SANITIZE is set."
    )
    return {"outcome": "crashed", "raises": "CannotSanitize", "message": reason, "details": details}


def stray_write(array: Array, address: int) -> dict[str, Any]:
    """Return the failure for a byte of the guard's filling that something has changed."""
    side = array.side_of(address)
    return failure_for(
        {"tool": "guard", "kind": f"write {side}", **array.facts},
        "UseAfterFree" if side == AFTER_FREE else "OutOfBounds",
        f"The first byte that was changed is at offset {address - array.ptr:,} of the array.",
    )
