"""What only a real GPU can show. These are skipped where there is none, as in CPU-only CI."""

from importlib.util import find_spec

import pytest

from harness.config import load_project
from harness.machine import probe_machine
from harness.runner import RunRequest, run_suite

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        bool(probe_machine().fault) or not all(map(find_spec, ["cupy", "torch", "numba", "jax"])),
        reason="needs a GPU, CuPy, PyTorch, Numba and JAX",
    ),
]

#: For each library, a `work(steps)` that starts a chain of so many steps, and does not wait for it.
LIBRARIES = {
    "cupy on another stream": '''
        import cupy
        KERNEL = cupy.RawKernel("""extern "C" __global__ void k(float* x, int n) {
            float v = *x; for (int i = 0; i < n; i++) v = 0.5f * v + 1; *x = v; }""", "k")
        X, STREAM = cupy.zeros(1, "float32"), cupy.cuda.Stream(non_blocking=True)
        def work(steps):
            KERNEL((1,), (1,), (X, cupy.int32(steps)), stream=STREAM)
    ''',
    "torch": """
        import torch
        def work(steps):
            torch.cuda._sleep(4 * steps)
    """,
    "numba": """
        import numpy
        from numba import cuda
        numpy.row_stack = numpy.vstack  # Numba's compiler asks for a name that NumPy has dropped.
        pytestmark = pytest.mark.filterwarnings("ignore")
        @cuda.jit
        def kernel(x, steps):
            value = x[0]
            for _ in range(steps):
                value = 0.5 * value + 1
            x[0] = value
        X = cuda.to_device([0.0])
        def work(steps):
            kernel[1, 1](X, steps)
    """,
    "jax": """
        import functools, jax
        X = jax.numpy.ones((1024, 1024))
        @functools.partial(jax.jit, static_argnums=0)
        def chain(count, x):
            for _ in range(count):
                x = jax.lax.dot(x, x, precision="highest") / 1024
            return x
        def work(steps):
            return chain(steps // 20_000, X)
    """,
}
BENCHMARKS = """
    def test_short(benchmark):
        benchmark(work, 200_000)

    def test_long(benchmark):
        benchmark(work, 800_000)

    def test_once(benchmark):
        benchmark.pedantic(work, (400_000,))
"""


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_clock_waits_for_the_device_and_leaves_out_compilation(project, library):
    cuda = {major: [f"cupy-cuda{major}x"] for major in (12, 13)}
    project.configure(suites={"gpu": {"paths": ["tests"], "cuda": cuda}})
    project.add_test(LIBRARIES[library])
    project.add_test(BENCHMARKS)
    request = RunRequest(
        project=load_project(project.root), suite="gpu", use_installed=True, is_timed=True
    )

    run = run_suite(request)

    assert run.exit_code == 0, (run.problems, [result.failures for result in run.tests])
    short, long, once = (result.timing for result in run.tests)
    print(library, short, long, once)
    # The launches alone would take the same time, and a compilation hundreds of times as long.
    assert 2.5 < long / short < 5.5
    assert 1.3 < once / short < 6
