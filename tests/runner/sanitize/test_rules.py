"""The rules by which sanitizers are found, results are merged and arrays are searched for."""

import pytest
from msgspec.structs import replace

from harness.base.errors import MachineError
from harness.ledger import Judge, Ledger, parse_ledger
from harness.machine.slots import Slot
from harness.model import Environment, Failure, Finding, Gpu, Outcome, Result, Sanitizer, Verdict
from harness.runner.launch.protocol import Sanitize
from harness.runner.sanitize import compute_sanitizer
from harness.runner.sanitize.explain import find_read
from harness.runner.sanitize.fallback import fallback_for
from harness.runner.sanitize.merging import Merged

PASSED = Result("a.py::t", Outcome.PASSED, Verdict.PASS)


def failed(raises, tool=None):
    finding = tool and Finding(Sanitizer(tool), raises)
    failure = Failure(Outcome.FAILED, raises, finding=finding)
    return Result("a.py::t", Outcome.FAILED, Verdict.REGRESSION, failures=(failure,))


def merged(**results):
    passes = Merged()
    for tool in Sanitizer.ALL.tools:
        if (result := results.get(tool, PASSED)) is not None:
            passes.add(tool, [result])
    result = Judge(Ledger(), Environment(suite="gpu", python="3.12.1"))(passes.results()[0])
    return result.verdict, [failure.raises for failure in result.failures]


def test_one_stray_access_counts_once_and_a_race_beside_it_counts_too():
    assert merged(
        guard=failed("OutOfBounds", "guard"),
        initcheck=failed("UninitializedRead", "initcheck"),
        racecheck=failed("Race", "racecheck"),
        synccheck=failed("RuntimeError"),
    ) == ("regression", ["OutOfBounds", "Race"])


def test_an_ordinary_failure_counts_once_and_hides_no_finding():
    plain = failed("ValueError")
    assert merged(guard=plain, memcheck=plain, initcheck=failed("Read", "initcheck")) == (
        "regression",
        ["ValueError", "Read"],
    )


def test_a_test_has_passed_only_if_it_has_under_every_tool():
    assert merged() == ("pass", [])
    assert merged(synccheck=None) == ("missing", [])
    assert merged(memcheck=Result("a.py::t", Outcome.NOT_RUN, Verdict.MISSING)) == ("missing", [])
    assert merged(memcheck=Result("a.py::t", Outcome.SKIPPED, Verdict.SKIP)) == ("skip", [])


@pytest.mark.parametrize("count", [1, 2, 3, 7, 100])
def test_the_array_behind_a_read_is_found_wherever_it_is_among_the_others(count):
    for guilty in range(count):
        runs = []

        def run(fence, guilty=guilty, runs=runs):
            runs.append(fence)
            fenced = range(fence[1], count, fence[0])
            size = guilty + 1 if len(fenced) == 1 else None
            return Finding(Sanitizer.GUARD, "illegal address", size) if guilty in fenced else None

        assert find_read(run) == Finding(Sanitizer.GUARD, "read past the end", guilty + 1)
        assert len(runs) <= count.bit_length() + 1


def test_a_fault_that_never_comes_back_names_no_array():
    assert find_read(lambda fence: None) is None


@pytest.mark.parametrize("folder", ["cu13/compute-sanitizer", "cu13/bin", "cuda_sanitizer_api/bin"])
def test_the_program_of_the_environment_comes_before_the_toolkits(tmp_path, folder):
    programs = [tmp_path / "site/nvidia" / folder, tmp_path / "cuda/bin"]
    for place in programs:
        place.mkdir(parents=True)
        (place / "compute-sanitizer").touch(0o755)
    variables = {"CUDA_HOME": str(tmp_path / "cuda")}
    assert compute_sanitizer.find([tmp_path / "site"], variables, 13).parent == programs[0]
    assert compute_sanitizer.find([], variables, 13).parent == programs[1]


def test_without_the_program_the_remedy_names_the_wheel(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(MachineError) as error:
        compute_sanitizer.find([], {}, 12)
    assert "add nvidia-cuda-sanitizer-api-cu12 to" in error.value.fix


def test_the_guard_and_the_pool_together_keep_to_a_slot():
    slot = Slot((Gpu("0", "A", "9.0", 2**34, 2**34),), 3 * 2**30)
    variables = slot.variables({}, is_sanitized=True)
    assert variables["HARNESS_GUARD_MEMORY"] == "1024"
    assert variables["CUPY_GPU_MEMORY_LIMIT"] == str(2 * 2**30)
    assert "HARNESS_GUARD_MEMORY" not in slot.variables({})


def test_a_test_that_a_later_tool_does_not_collect_has_not_passed():
    assert merged(memcheck=Result("b.py::t", Outcome.PASSED, Verdict.PASS)) == ("missing", [])
    assert merged(memcheck=Result("a.py", Outcome.SKIPPED, Verdict.SKIP)) == ("skip", [])


def test_a_later_tools_fallback_shows_and_its_crash_over_a_known_bug_stops_nothing():
    passes = Merged()
    passes.add(Sanitizer.GUARD, [failed("OutOfBounds", "guard")])
    assert passes.soften(failed("RuntimeError")).verdict.is_green
    assert not passes.soften(failed("Race", "racecheck")).verdict.is_green
    passes.add(Sanitizer.RACECHECK, [replace(PASSED, notes=("Rerun.",), unguarded={"IPC": 2})])
    [result] = passes.results()
    assert (result.notes, result.unguarded) == (("Rerun.",), {"IPC, under racecheck": 2})


def test_an_array_that_fills_its_pages_may_have_been_read_on_either_side():
    found = find_read(lambda fence: Finding(Sanitizer.GUARD, "illegal address", 2**22))
    assert found.kind == "read outside the array"


@pytest.mark.parametrize("more", ["", ", flaky: true", ", outcome: failed"])
def test_an_entry_that_says_nothing_of_findings_covers_none(more):
    ledger = parse_ledger(f"- {{test: a.py, reason: The tolerance is too tight{more}}}")
    judge = Judge(ledger, Environment(suite="gpu", python="3.12.1", sanitize=Sanitizer.GUARD))
    assert judge(failed("AssertionError")).verdict.is_green
    assert judge(failed("OutOfBounds", "guard")).verdict == "regression"


@pytest.mark.parametrize("start", ["CUDAPluggableAllocator", "pluggable"])
def test_what_only_pytorchs_own_allocator_can_do_falls_back_and_keeps_compute_sanitizer(start):
    failure = Failure(Outcome.ERROR, "RuntimeError", message=f"{start} does not yet support x.")
    result = replace(PASSED, failures=(failure,))
    assert fallback_for(result, Sanitize("guard")).settings == Sanitize("", "PyTorch's x")
    wrapped = fallback_for(result, Sanitize("racecheck", wrapper=("program",))).settings
    assert (wrapped.tool, wrapped.wrapper, fallback_for(result, wrapped)) == (
        "racecheck",
        ("program",),
        None,
    )
