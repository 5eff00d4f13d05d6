"""Subtle faults of array libraries. Each stands in for one function, and is given the real one."""

import contextlib
import warnings
from collections.abc import Callable
from typing import NamedTuple

FAULTS = {}
KEPT = []


class Fault(NamedTuple):
    """A faulty `replacement` for the library's function `target`."""

    target: str
    replacement: Callable
    #: The file in suites/ that has to catch it, and the exceptions that count as a catch.
    subject: str
    raises: tuple[str, ...]
    gpu_only: bool

    @property
    def path(self):
        """Return the path of the file that has to catch the fault."""
        return f"suites/{self.subject}.py"


def fault(target, subject, *, gpu_only=False, raises=("AssertionError", "Failed")):
    """Return a decorator that registers a function as a fault, under its name with hyphens."""

    def register(function):
        name = function.__name__.replace("_", "-")
        FAULTS[name] = Fault(target, function, subject, raises, gpu_only)

    return register


@fault("negative", "test_layouts")
def ignored_strides(xp, real, x, **options):
    if x.ndim == 1 and x.strides[0] > x.itemsize:
        x = xp.lib.stride_tricks.as_strided(x, x.shape, (x.itemsize,))
    return real(x, **options)


@fault("sum", "test_layouts")
def dropped_tail_element(xp, real, x, **options):
    return real(x[:-1] if x.shape == (1025,) else x, **options)


@fault("add", "test_layouts")
def overlap_unnoticed(xp, real, x, y, out=None):
    if out is None:
        return real(x, y)
    for half in (slice(len(x) // 2), slice(len(x) // 2, None)):
        real(x[half], y[half], out=out[half])
    return out


@fault("argmax", "test_layouts", gpu_only=True)
def index_of_32_bits(xp, real, x, **options):
    return real(x, **options).astype("int32").astype("int64")


@fault("exp", "test_elementwise")
def fast_math(xp, real, x):
    return xp.exp2(x * 1.44269) if x.dtype == "float32" else real(x)


@fault("remainder", "test_elementwise")
def remainder_as_in_c(xp, real, x, y):
    return xp.fmod(x, y)


@fault("mean", "test_types")
def float32_becomes_float64(xp, real, x):
    return real(x, dtype="float64")


@fault("add", "test_types")
def python_scalar_promotes(xp, real, x, y):
    return real(x, xp.asarray(y))


@fault("negative", "test_types")
def lost_sign_of_zero(xp, real, x):
    return 0 - x


@fault("maximum", "test_types")
def swallowed_nan(xp, real, x, y):
    return xp.fmax(x, y)


@fault("sum", "test_reductions")
def float16_accumulation(xp, real, x, **options):
    if x.dtype != "float16" or x.ndim != 1:
        return real(x, **options)
    total = xp.zeros((), "float16")
    for value in x:
        total += value
    return total


@fault("max", "test_reductions")
def keepdims_ignored_over_several_axes(xp, real, x, axis=None, keepdims=False):
    return real(x, axis=axis, keepdims=keepdims and not isinstance(axis, tuple))


@fault("prod", "test_reductions")
def empty_product_is_zero(xp, real, x, **options):
    return real(x, **options) * bool(x.size)


@fault("var", "test_reductions")
def variance_in_one_pass(xp, real, x, **options):
    return real(x, **options) if options else xp.mean(x * x) - xp.mean(x) ** 2


@fault("argsort", "test_sorting")
def unstable_sort(xp, real, x, axis=-1, kind=None):
    length = x.size if axis is None else x.shape[axis]
    return length - 1 - real(xp.flip(x, axis), axis=axis, kind=kind)


@fault("add.at", "test_indexing")
def scatter_without_atomics(xp, real, x, places, values):
    x[places] += values


@fault("flip", "test_indexing", raises=("DeprecationWarning",))
def stray_warning(xp, real, x, axis):
    warnings.warn("an internal call is deprecated", DeprecationWarning, stacklevel=1)
    return real(x, axis)


@fault("vdot", "test_linalg")
def missing_conjugate(xp, real, a, b):
    return xp.dot(a, b)


@fault("matmul", "test_linalg")
def float32_rounded_for_tensor_cores(xp, real, a, b, **options):
    if a.dtype == "float32":
        a, b = (x.astype("float16").astype("float32") for x in (a, b))
    return real(a, b, **options)


@fault("linalg.eigh", "test_linalg")
def wrong_triangle(xp, real, a, UPLO):
    return real(a)


@fault("fft.irfft", "test_fft")
def input_overwritten(xp, real, spectrum, **options):
    result = real(spectrum, **options)
    spectrum[-1] = 0
    return result


@fault("fft.ifft", "test_fft")
def scaled_by_the_length_before_padding(xp, real, x, n=None, **options):
    return real(x, n=n, **options) * (n / x.shape[-1] if n else 1)


@fault("scipy.sparse.csr_array.conj", "test_sparse")
def sparse_conjugate_skipped(xp, real, matrix):
    return matrix


@fault("random.default_rng", "test_random")
def seed_truncated(xp, real, seed):
    return real(seed >> 16)


@fault("split", "test_networks")
def swapped_gru_gate(xp, real, x, sections, axis):
    first, second, *rest = real(x, sections, axis=axis)
    return [second, first, *rest] if sections == 3 else [first, second, *rest]


@fault("where", "test_networks")
def wrong_huber_branch(xp, real, condition, x, y):
    condition = condition.copy()
    condition[-1] = True
    return real(condition, x, y)


@fault("zeros_like", "test_networks")
def gradient_buffer_not_cleared(xp, real, x):
    return real(x) + 1e-5


@fault("from_dlpack", "test_host_device")
def dlpack_copies(xp, real, x, **options):
    return real(x, **options).copy()


@fault("cumsum", "test_reductions", gpu_only=True)
def result_left_on_the_host(xp, real, x, **options):
    return real(x, **options).get()


@fault("asnumpy", "test_host_device", gpu_only=True)
def zeros_read_before_the_stream_finished(xp, real, x, stream=None, **options):
    return real(x, stream=stream and xp.cuda.Stream(non_blocking=True), **options)


@fault("cuda.Stream", "test_host_device", gpu_only=True)
def event_not_waited_for(xp, real, **options):
    return type("Stream", (real,), {"wait_event": lambda self, event: None})(**options)


@fault("exp", "test_host_device", gpu_only=True)
def hidden_synchronisation(xp, real, x):
    return x if xp.isnan(x).all() else real(x)


@fault("mean", "test_host_device", gpu_only=True)
def hidden_upload(xp, real, x, axis):
    return xp.sum(x, axis=axis) / xp.asarray([x.shape[axis]], x.dtype)


@fault("matmul", "test_host_device", gpu_only=True)
def host_operand_accepted(xp, real, a, b):
    return real(xp.asarray(a), xp.asarray(b))


@fault("RawKernel", "test_kernels", gpu_only=True)
def launch_error_swallowed(xp, real, *arguments):
    class Quiet(real):
        def __call__(self, *arguments, **options):
            with contextlib.suppress(xp.cuda.driver.CUDADriverError):
                super().__call__(*arguments, **options)

    return Quiet(*arguments)


@fault("sort", "test_memory")
def leak_in_a_loop(xp, real, x):
    KEPT.append(xp.empty(1))
    return real(x)


@fault("lexsort", "test_sorting", gpu_only=True)
def leak_in_one_call(xp, real, keys):
    KEPT.append(xp.empty(1))
    return real(keys)


@fault("add", "speed/test_cliffs", gpu_only=True)
def a_kernel_for_each_row_of_a_view(xp, real, x, y):
    if x.flags.c_contiguous:
        return real(x, y)
    out = xp.empty(x.shape, x.dtype)
    for row in range(len(x)):
        real(x[row], y[row], out=out[row])
    return out
