"""Reads the reports in compute-sanitizer's log."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import findings
from .findings import Array

_PREFIX = "========="
_HARMLESS = re.compile(
    r"COMPUTE-SANITIZER$|\w+ SUMMARY:|Target application returned|Error: process didn't terminate"
)
_PLACE = re.compile(
    r"\bat (?:0x\w+ in )?(?P<kernel>[^\n]+?)(?:\+0x\w+)(?: in (?P<line>\S.*?:\d+))?"
)
_THREAD = re.compile(r"[Tt]hread (\(\d+,\d+,\d+\))")
_BLOCK = re.compile(r"block (\(\d+,\d+,\d+\))")
_ADDRESS = re.compile(
    r"(?:Address|Access (?:to|at)|Uninitialized access (?:to|at|between)) (0x\w+)"
)
_NEAREST = re.compile(r"nearest allocation at (0x\w+) of size ([\d,]+) bytes")


class Reading(NamedTuple):
    """What some lines of the log say."""

    #: The failure for the first report of a bug.
    failure: dict[str, Any] | None = None
    #: The first sign that the tool itself has failed, after which its silence proves nothing.
    fault: str = ""
    warnings: tuple[str, ...] = ()


def read(text: str, tool: str, arrays: Sequence[Array], padding: int) -> Reading:
    """Read new lines of the log.

    `arrays` are the live ones, and then the latest freed ones. memcheck has left `padding` bytes
    free after each.
    """
    faults, warnings = [], []
    for report in _reports(text):
        title = report.partition("\n")[0]
        if failure := _failure(report, tool, arrays, padding):
            return Reading(failure)
        if title.startswith("Warning"):
            warnings.append(title)
        elif not _HARMLESS.match(title):
            faults.append(title)
    return Reading(None, "".join(faults[:1]), tuple(warnings))


def _reports(text: str) -> list[str]:
    """Split the log into reports. Each starts with a line that is not indented."""
    lines = [line[len(_PREFIX) + 1 :] for line in text.splitlines() if line.startswith(_PREFIX)]
    return [report.strip() for report in re.split(r"\n(?=\S)", "\n".join(lines)) if report.strip()]


def _failure(
    report: str, tool: str, arrays: Sequence[Array], padding: int
) -> dict[str, Any] | None:
    """Return the failure for a report, or None if it is about no bug in the tests."""
    title = report.partition("\n")[0]
    finding = {"tool": tool, **_kernel_facts(report)}
    address = int(found[1], 16) if (found := _ADDRESS.search(report)) else None
    if access := re.match(r"Invalid __(\w+)__ (\w+)", title):
        kind, raises, array = _invalid_access(
            access[1], access[2], report, address, arrays, padding
        )
    elif re.search(r"Uninitialized (__\w+__ memory|access)", report):
        kind, raises, array = findings.UNWRITTEN, "UninitializedRead", _holding(address, arrays)
    elif re.search(r"hazard detected|Race reported", title):
        kind, raises, array = "race in shared memory", "Race", None
    elif title.startswith("Barrier error"):
        kind, raises, array = "barrier error", "BarrierError", None
    elif "kernel" in finding or re.match(r"Host API memory access|Program hit|Use-|Malloc/", title):
        kind, raises, array = re.sub(r" (at|of size) .*", "", title), "SanitizerError", None
    else:
        return None
    finding.update(kind=kind, **(array.facts if array else {}))
    return findings.failure_for(finding, raises, report)


def _kernel_facts(report: str) -> dict[str, str]:
    """Return the fields `kernel`, `line` and `thread` of a finding, as far as a report has them."""
    facts: dict[str, str] = {}
    if place := _PLACE.search(report):
        # A report names the device function that was running, and then its callers.
        callers = re.findall(r"Device Frame: ?(.+?)\+0x", report)
        kernel = re.sub(
            r"\[abi:.*", "", (callers or [place["kernel"]])[-1]
        )  # Numba adds its flags.
        facts.update(kernel=kernel, line=place["line"] or "")
    thread, block = _THREAD.search(report), _BLOCK.search(report)
    if thread and block:
        facts["thread"] = f"thread {thread[1]} of block {block[1]}"
    return facts


def _invalid_access(
    space: str, verb: str, report: str, address: int | None, arrays: Sequence[Array], padding: int
) -> tuple[str, str, Array | None]:
    """Return the kind, the `raises` and the array of an access that memcheck has stopped."""
    if "is misaligned" in report:
        return f"misaligned {verb}", "CUDA_ERROR_MISALIGNED_ADDRESS", _holding(address, arrays)
    if space != "global" or address is None:
        return f"{verb} outside {space} memory", findings.ILLEGAL_ADDRESS, None
    array, distance = None, 2**64
    if nearest := _NEAREST.search(report):
        ptr, size = int(nearest[1], 16), int(nearest[2].replace(",", ""))
        known = (one for one in arrays if (one.ptr, one.size) == (ptr, size))
        array, distance = next(known, Array(ptr, size)), max(ptr - address, address - ptr - size)
        if distance < 0:
            address = ptr + size  # The access begins in the array, and is too wide for it.
    # Within the padding, no other array can have been. Beyond it, a freed one is the likelier.
    if distance >= padding and (freed := _holding(address, arrays)):
        array = freed
    elif array is None or distance > max(array.size, 2**20):
        return f"{verb} at an illegal address", findings.ILLEGAL_ADDRESS, None
    return f"{verb} {array.side_of(address)}", findings.ILLEGAL_ADDRESS, array


def _holding(address: int | None, arrays: Sequence[Array]) -> Array | None:
    if address is None:
        return None
    return next((one for one in arrays if one.ptr <= address < one.ptr + one.size), None)
