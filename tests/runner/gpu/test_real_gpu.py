"""What only a real GPU can show. These are skipped where there is none, as in CPU-only CI."""

import json
import shutil
from importlib.util import find_spec

import pytest

from harness.machine import probe_machine
from tests.support.project import REPO
from tests.support.why import exit_codes, only_answer

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        bool(probe_machine().fault) or not find_spec("cupy"), reason="needs a GPU and CuPy"
    ),
]


@pytest.fixture(autouse=True)
def gpu_suite(project):
    cuda = {major: [f"cupy-cuda{major}x"] for major in (12, 13)}
    project.configure(suites={"gpu": {"paths": ["tests"], "cuda": cuda}})
    project.env["HARNESS_GPU_LOCK_DIR"] = project.root / "locks"  # these tests may share it
    project.is_hasty = False


def red(run):
    return {
        name: (test["outcome"], test["failures"][0]["raises"])
        for name, test in run.tests.items()
        if test["verdict"] != "pass"
    }


@pytest.mark.parametrize("workers", [0, 4])
def test_an_illegal_address_blames_number_10_alone(project, workers):
    shutil.copy(REPO / "tests/cases/sticky.py", project.root / "tests/test_sticky.py")
    run = project.run("gpu", "-n", workers)
    assert red(run) == {"test_n[10]": ("crashed", "CUDA_ERROR_ILLEGAL_ADDRESS")}
    assert (len(run.tests), run.code) == (200, 1)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_capture_that_is_left_open_blames_its_test_alone(project, workers, non_blocking):
    project.add_test(f"""
        import cupy
        @pytest.mark.parametrize("i", range(20))
        def test_n(i):
            x = cupy.arange(8) + 1
            assert int(x.sum()) == 36
            if i in (3, 12):
                with cupy.cuda.Stream(non_blocking={non_blocking}) as stream:
                    stream.begin_capture()
                    if i == 3:
                        raise ValueError("in the capture")
                    stream.end_capture()
    """)
    run = project.run("gpu", "-n", workers, "--retries", 1)
    assert red(run) == {"test_n[3]": ("crashed", "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED")}
    assert "in the capture" in run.tests["test_n[3]"]["failures"][0]["details"]


FAULTS = {
    "torch": (
        "import torch",
        "assert torch.ones(8, device='cuda').sum() == 8",
        "torch.ones(8, device='cuda')[torch.tensor([99], device='cuda')]",
        "CUDA_ERROR_ASSERT",
    ),
    "numba": (
        # numba-cuda still refers to an alias that NumPy 2.5 has dropped.
        "import numpy; numpy.row_stack = numpy.vstack\n"
        "from numba import cuda\n@cuda.jit\ndef store(x, i): x[i] = 1",
        "x = cuda.device_array(8); store[1, 1](x, 0); assert x.copy_to_host()[0] == 1",
        "store[1, 1](x, 2**40)",
        "CUDA_ERROR_ILLEGAL_ADDRESS",
    ),
    "jax": (
        "import cupy, jax.numpy as jnp, threading",
        "assert jnp.ones(8).sum() == 8",
        # JAX clamps its indices, so another thread spoils the context that it shares.
        "thread = threading.Thread(target=lambda: cupy.ElementwiseKernel("
        "'', 'raw T y', 'y[1ll << 40] = 1')(cupy.ones(1), size=1)); thread.start(); thread.join()",
        "CUDA_ERROR_ILLEGAL_ADDRESS",
    ),
}


@pytest.mark.parametrize(
    ("library", "workers"), [("torch", 0), ("torch", 2), ("numba", 0), ("jax", 0)]
)
def test_a_sticky_error_is_seen_under_any_library(project, library, workers):
    if not find_spec(library):
        pytest.skip(f"needs {library}")
    imports, work, fault, error = FAULTS[library]
    project.add_test(imports)
    project.add_test(f"""
        @pytest.mark.parametrize("i", range(20))
        def test_n(i):
            {work}
            if i == 10:
                {fault}
    """)
    run = project.run("gpu", "-n", workers)
    assert (red(run), run.code) == ({"test_n[10]": ("crashed", error)}, 1), run.output[-3000:]


def test_the_check_creates_no_context(project):
    project.add_test("""
        import ctypes, cupy
        @pytest.mark.parametrize("i", range(2))
        def test_n(i):
            cupy.cuda.runtime.getDeviceCount()
            active = ctypes.c_int(1)
            state = ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState
            assert state(0, ctypes.byref(ctypes.c_uint()), ctypes.byref(active)) == 0
            assert not active.value
    """)
    run = project.run("gpu", "-n", "0")
    assert (red(run), run.code) == ({}, 2)  # no test ran on the GPU


def test_peak_memory_is_recorded_and_a_test_over_its_budget_passes_alone(project):
    project.add_test("""
        import cupy
        def test_small():
            for _ in range(3):
                cupy.empty(2**20, "uint8")
        def test_most_of_the_gpu():
            cupy.empty(int(cupy.cuda.Device().mem_info[1] * 0.3), "uint8")
    """)
    run = project.run("gpu", "-n", "4")
    assert (red(run), run.tests["test_small"]["gpu_memory"]) == ({}, 2**20)
    assert "GPU to itself" in run.tests["test_most_of_the_gpu"]["notes"][0]


def test_doctor_is_right_with_the_gpu_visible_and_hidden(project):
    visible = project.harness("doctor", "--use-installed", "--json")
    checked = " ".join(json.loads(visible.stdout)["suites"]["gpu"]["checked"])
    assert (visible.code, "a kernel ran" in checked, "cupy compiled" in checked) == (0, True, True)
    hidden = project.harness("doctor", "--use-installed", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (hidden.code, "hides all" in hidden.output) == (3, True)


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
def test_why_names_the_test_that_leaves_tf32_switched_on(project):
    project.add_test("""
        import torch

        @pytest.mark.parametrize("fast", [False, False, True])
        def test_speed(fast):
            if fast:
                torch.backends.cuda.matmul.allow_tf32 = True
            assert torch.ones(8, device="cuda").sum() == 8

        def test_other(): assert torch.zeros(8, device="cuda").sum() == 0

        def test_matmul():
            matrix = torch.randn(512, 512, generator=torch.manual_seed(0)).cuda()
            assert (matrix @ matrix - matrix.double() @ matrix.double()).abs().max() < 1e-3
    """)
    project.commit()
    assert project.run("gpu").code == 1
    answer = only_answer(project)
    assert answer["polluters"] == ["tests/test_it.py::test_speed[True]"]
    assert exit_codes(project, answer) == [1]


def test_why_calls_a_kernels_race_chance(project):
    project.add_test("""
        import cupy

        def test_count():
            source = 'extern "C" __global__ void add(volatile int *sum) { '
            source += "for (int i = 0; i < 100; i++) *sum += 1; }"
            total = cupy.zeros(1, cupy.int32)
            cupy.RawKernel(source, "add")((1000,), (32,), (total,))
            assert int(total[0]) % 2 == 0  # It would be, if no addition were lost.
    """)
    project.commit()
    assert any(project.run("gpu").code == 1 for _ in range(30))
    answer = only_answer(project)
    assert answer["kind"] == "flaky" and 0.1 < answer["rate"] < 0.9
