"""What only a real GPU can show. These are skipped where there is none, as in CPU-only CI."""

import shutil
from importlib.util import find_spec

import pytest

from harness.machine import probe_machine
from tests.support.project import REPO

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        bool(probe_machine().fault) or not all(map(find_spec, ["cupy", "torch", "numba", "jax"])),
        reason="needs a GPU, CuPy, PyTorch, Numba and JAX",
    ),
]
needs_program = pytest.mark.skipif(
    not shutil.which("compute-sanitizer"), reason="needs the toolkit"
)

#: The kind of each silent bug, and the bytes of its array.
SILENT = {
    "writes_one_past_the_end": ("write past the end", 4000),
    "has_no_bounds_check": ("write past the end", 4000),
    "writes_before_the_start": ("write before the start", 4000),
    "reads_past_the_end_and_drops_it": ("read past the end", 4000),
    "sums_memory_that_it_never_cleared": ("use of unwritten memory", 20000),
    "writes_after_free": ("write after free", 4000),
    "stores_without_a_mask": ("write past the end", 4000),
    "loads_without_a_mask": ("read past the end", 4000),
    "leaves_the_tail_unwritten": ("use of unwritten memory", 4000),
}
BARRIER = '''
    import cupy
    SOURCE = """extern "C" __global__ void k(int* x, int n) {
        __shared__ volatile int s[64];
        s[threadIdx.x] = 1;
        if (n != 1) __syncthreads();
        if (n == 2) { if (threadIdx.x < 17) __syncwarp(0xffff); }
        x[threadIdx.x] = s[63 - threadIdx.x] + x[64];
    }"""
'''


@pytest.fixture(autouse=True)
def gpu_suite(project):
    cuda = {major: [f"cupy-cuda{major}x"] for major in (12, 13)}
    project.configure(suites={"gpu": {"paths": ["tests"], "cuda": cuda}})
    project.env["HARNESS_GPU_LOCK_DIR"] = project.root / "locks"  # these tests may share it


def add_cases(project, *names):
    for name in names:
        shutil.copy(REPO / f"tests/cases/{name}.py", project.root / f"tests/test_{name}.py")


def findings(run):
    """Return the first failure's finding for each red test. It is empty if there is none."""
    return {
        test["id"].partition("::")[2].removeprefix("test_guilty_"): (
            test.get("failures", [{}])[0].get("finding", {})
        )
        for test in run.report["tests"]
        if test["verdict"] != "pass"
    }


def kinds(run):
    return {
        name: (one.get("kind", "").removeprefix("likely "), one.get("size"))
        for name, one in findings(run).items()
    }


@pytest.mark.parametrize("workers", [0, 4])
def test_the_guard_by_itself_finds_and_places_every_silent_bug_but_the_race(project, workers):
    add_cases(project, "silent", "silent_torch")
    alone = {"HARNESS_COMPUTE_SANITIZER": "absent"}
    run = project.run("gpu", "--sanitize", "guard", "-n", workers, env=alone)
    assert (kinds(run), run.code) == (SILENT, 1), run.output
    assert all(one["made_at"].startswith("tests/test_silent") for one in findings(run).values())


@needs_program
@pytest.mark.parametrize("workers", [0, 4])
def test_all_finds_every_silent_bug_with_its_kernel_line_and_thread(project, workers):
    add_cases(project, "silent", "silent_torch")
    run = project.run("gpu", "--sanitize", "all", "-n", workers)
    race = {"races_in_shared_memory": ("race in shared memory", None)}
    assert (kinds(run), run.code) == (SILENT | race, 1), run.output
    assert all(one["kernel"] and one["thread"] for one in findings(run).values())
    # That read happens in one of PyTorch's own kernels, which come without their lines.
    without_line = [name for name, one in findings(run).items() if "line" not in one]
    assert without_line == ["leaves_the_tail_unwritten"]
    assert findings(run)["writes_one_past_the_end"]["source"].endswith("if (i <= n) x[i] = 2; }")


def test_the_guard_finds_an_overrun_under_numba(project):
    add_cases(project, "silent_numba")
    run = project.run("gpu", "--sanitize", "guard", "-n", 0)
    assert kinds(run) == {
        "writes_one_past_the_end": ("write past the end", 4000),
        "writes_into_the_padding_and_resets_the_gpu": ("write past the end", 4004),
    }, run.output


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_correct_code_is_green_under_the_guard_and_fallbacks_are_counted(project, library):
    add_cases(project, f"guarded_{library}")
    run = project.run("gpu", "--sanitize", "guard", "-n", 0)
    assert (findings(run), run.code) == ({}, 0), run.output
    assert list(run.tests["test_a_graph_allocates_and_is_replayed"]["unguarded"]) == [
        "graph capture"
    ]
    assert list(run.tests["test_ipc"]["unguarded"]) == ["IPC"]
    assert run.tests["test_a_graph_allocates_and_is_replayed"]["gpu_memory"] >= 2 * 4004


def test_under_jax_the_guard_says_what_it_can_not_do(project):
    project.add_test("import jax.numpy as jnp\ndef test_it(): assert jnp.ones(5).sum() == 5")
    run = project.run("gpu", "--sanitize", "guard", "-n", 0)
    assert (run.code, "can't watch JAX's memory" in run.output) == (2, True), run.output
    if shutil.which("compute-sanitizer"):
        run = project.run("gpu", "--sanitize", "memcheck", "-n", 0)
        assert run.code == 0, run.output


@needs_program
@pytest.mark.parametrize(
    ("tool", "bug", "kind"),
    [
        ("racecheck", 1, "race in shared memory"),
        ("synccheck", 2, "barrier error"),
        ("initcheck", 3, "use of unwritten memory"),
    ],
)
def test_each_report_is_charged_to_its_own_test_among_many_quick_ones(project, tool, bug, kind):
    project.add_test(BARRIER)
    project.add_test(f"""
        @pytest.mark.parametrize("i", range(120))
        def test_n(i):
            n = {bug} if i % 20 == 7 else 0
            x = (cupy.empty if n == 3 else cupy.zeros)(65, "int32")
            cupy.RawKernel(SOURCE, "k")((1,), (64,), (x, cupy.int32(n)))
    """)
    run = project.run("gpu", "--sanitize", tool, "-n", 2)
    found = {name: kind for name, (kind, _) in kinds(run).items()}
    assert found == {f"test_n[{i}]": kind for i in range(7, 120, 20)}, run.output
    assert "6 regressions, 1 cause" in run.output


@needs_program
@pytest.mark.parametrize("workers", [0, 2])
def test_a_crash_and_a_hang_under_compute_sanitizer_are_named_as_without_it(project, workers):
    project.add_test("""
        import cupy, signal
        def test_crash(): cupy.ones(3); os.kill(os.getpid(), signal.SIGSEGV)
        @pytest.mark.timeout(0.1)
        def test_hang(): time.sleep(3600)
        def test_fine(): assert cupy.ones(3).sum() == 3
    """)
    run = project.run("gpu", "--sanitize", "memcheck", "-n", workers)
    expected = {"test_crash": "crashed", "test_hang": "timeout", "test_fine": "passed"}
    assert run.outcomes == expected, run.output
    assert run.tests["test_crash"]["failures"][0]["raises"] == "SIGSEGV"
    assert not [line for line in run.report["warnings"] if "left a process" in line]


def test_an_overrun_that_only_passes_the_filling_on_is_found(project):
    project.add_test('''
        import cupy
        @pytest.mark.parametrize("dtype", ["float", "double"])
        @pytest.mark.parametrize("body", ["y[i] = x[i]", "y[i] = 2 * x[i]", "atomicAdd(y + i, 1)"])
        def test_n(dtype, body):
            x, y = (cupy.ones(101, dtype[0]) for _ in "xy")
            source = f"""extern "C" __global__ void k({dtype}* x, {dtype}* y) {{
                int i = threadIdx.x; {body}; }}"""
            cupy.RawKernel(source, "k")((1,), (102,), (x, y))
    ''')
    project.add_broken(test="tests", when={"sanitize": "guard"}, raises="OutOfBounds")
    run = project.run("gpu", "--sanitize", "guard", "-n", 3)
    # An atomic addition leaves a float64 NaN exactly as it was, which the manual lists as a limit.
    unseen = [name for name, verdict in run.verdicts.items() if verdict != "broken"]
    assert (unseen, len(run.tests)) == (["test_n[atomicAdd(y + i, 1)-double]"], 6), run.output


@needs_program
def test_an_overrun_by_a_whole_block_of_threads_is_traced_to_its_own_array(project):
    project.add_test("""
        import cupy
        def test_it():
            arrays = [cupy.ones(size, "int64") for size in (2, 1, 3)]
            source = 'extern "C" __global__ void k(long long* x) { x[1023] = 0; }'
            cupy.RawKernel(source, "k")((1,), (1,), (arrays[1],))
    """)
    run = project.run("gpu", "--sanitize", "memcheck", "-n", 0)
    assert kinds(run) == {"test_it": ("write past the end", 8)}, run.output
