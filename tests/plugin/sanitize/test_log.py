"""The reading of logs that compute-sanitizer 2025.3 wrote on an H200, for a kernel `scale`."""

import pytest

from harness.plugin.sanitize import log
from harness.plugin.sanitize.findings import Array
from tests.support.cuda import recorded_log

RECORDED_PADDING = 512
ILLEGAL = "CUDA_ERROR_ILLEGAL_ADDRESS"


def read(name, *arrays):
    return log.read(recorded_log(name), "memcheck", arrays, RECORDED_PADDING)


@pytest.mark.parametrize(
    ("name", "kind", "raises", "size", "thread", "block"),
    [
        ("overrun", "write past the end", ILLEGAL, 4000, 232, 3),
        ("underrun", "read before the start", ILLEGAL, 4000, 0, 0),
        ("wide", "write past the end", ILLEGAL, 20, 1, 0),
        ("null", "write at an illegal address", ILLEGAL, None, 0, 0),
        ("shared", "write outside shared memory", ILLEGAL, None, 96, 2),
        ("misaligned", "misaligned write", "CUDA_ERROR_MISALIGNED_ADDRESS", None, 0, 0),
        ("unwritten", "use of unwritten memory", "UninitializedRead", None, 0, 2),
        ("race", "race in shared memory", "Race", None, 223, 2),
        ("warp_race", "race in shared memory", "Race", None, 31, 0),
        ("barrier", "barrier error", "BarrierError", None, 0, 2),
    ],
)
def test_a_report_gives_its_kind_kernel_line_and_thread(name, kind, raises, size, thread, block):
    failure = read(name).failure
    finding = failure["finding"]
    assert (finding["kind"], failure["raises"], finding.get("size")) == (kind, raises, size)
    assert (finding["kernel"], finding["line"][-11:]) == ("scale", ".cubin.cu:4")
    assert finding["thread"] == f"thread ({thread},0,0) of block ({block},0,0)"
    assert failure["details"].count(failure["details"].partition("\n")[0]) == 1


def test_a_report_in_a_device_function_has_its_line_and_the_kernel_that_called_it():
    finding = read("callee").failure["finding"]
    assert (finding["kernel"], finding["line"][-5:]) == ("scale", ".cu:1")


def test_an_address_is_traced_to_the_line_that_made_its_array():
    live, freed = Array(0x7F81D4800000, 4000, ("a.py", 1)), Array(0x7F81D4801200, 4000, ("b.py", 2))
    finding = read("freed", live, freed).failure["finding"]
    assert (finding["kind"], finding["made_at"]) == ("write after free", "b.py:2")
    finding = read("copy", Array(0x7F6CC8800000, 4000, ("c.py", 3))).failure["finding"]
    assert (finding["kind"], finding["made_at"]) == ("use of unwritten memory", "c.py:3")


def test_an_array_that_was_once_where_the_padding_is_does_not_make_an_overrun_a_use_after_free():
    live, old = Array(0x7FA50A800000, 4000, ("a.py", 1)), Array(0x7FA50A800000, 8000, ("b.py", 2))
    finding = read("overrun", live, old).failure["finding"]
    assert (finding["kind"], finding["made_at"]) == ("write past the end", "a.py:1")


def test_a_clean_log_says_nothing():
    assert read("clean") == log.Reading(None, "", ())


def test_a_line_that_is_not_understood_is_a_fault_of_the_tool_and_never_silence():
    text = "========= Warning: no lines\n========= Internal Sanitizer Error: out of memory\n"
    expected = log.Reading(None, "Internal Sanitizer Error: out of memory", ("Warning: no lines",))
    assert log.read(text, "memcheck", [], RECORDED_PADDING) == expected
