import math
import time
from types import ModuleType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from harness.plugin.testing.expectations import Expect
from harness.plugin.testing.inputs import LAYOUTS, Arrays

NAN, INF = math.nan, math.inf
expect = Expect(np, seed=7)
arrays = Arrays(np, np.random.default_rng(0))


def complaint(check, *arguments, **options):
    with pytest.raises(AssertionError) as caught:
        check(*arguments, **options)
    return str(caught.value)


def test_a_failure_gives_the_count_the_worst_element_the_tolerance_and_the_seed():
    want = np.array([[1, 1000], [2, 4]], "float32")
    got = np.array([[1, 1001], [2.5, 4]], "float32")
    assert complaint(expect.close, got, want).splitlines() == [
        "2 of 4 float32 elements differ",
        "  worst at index (1, 0): got 2.5, want 2.0",
        "  off by 0.5, tolerance 1.91e-06 (9.54e-07 relative)",
        "  seed 7",
    ]


@pytest.mark.parametrize("check", [expect.close, expect.equal])
@pytest.mark.parametrize(
    ("got", "message"),
    [
        ([1.0, 1.0], "not a plain NumPy array: it is a builtins.list"),
        (np.ma.masked_all(2), "it is a numpy.ma"),
        (np.ones(2, "float32"), "the dtype is float32, want float64"),
        (np.ones((1, 2)), "the shape is (1, 2), want (2,)"),
        (np.float64(1), "the shape is (), want (2,)"),
    ],
)
def test_type_dtype_and_shape_come_before_values(check, got, message):
    assert message in complaint(check, got, np.ones(2))


def test_under_cupy_a_host_result_fails():
    cupy = ModuleType("cupy")
    cupy.ndarray = type("ndarray", (), {})
    assert "not on the device" in complaint(Expect(cupy, 0).close, np.ones(2), np.ones(2))


@pytest.mark.parametrize(("dtype", "units"), [("f2", 2), ("f4", 8), ("f8", 8), ("c8", 8)])
@pytest.mark.parametrize("terms", [1, 100])
def test_the_tolerance_follows_from_dtype_and_terms(dtype, units, terms):
    eps, limit = np.finfo(dtype).eps, units * math.isqrt(terms)
    one = np.ones(1, dtype)
    expect.close(one + limit * eps, one, terms=terms)
    assert "1 of 1" in complaint(expect.close, one + (limit + 1) * eps, one, terms=terms)


def test_a_result_near_zero_needs_the_scale_of_what_cancelled():
    got, want = np.full(2, 1e-16), np.zeros(2)
    assert "2 of 2" in complaint(expect.close, got, want)
    assert "index (1,)" in complaint(expect.close, got, want, scale=np.array([1, 1e-9]))
    expect.close(got, want, scale=1)


@pytest.mark.parametrize("options", [{"scale": INF}, {"scale": NAN}, {"terms": 10**6}])
def test_a_tolerance_that_lets_anything_pass_is_refused(options):
    with pytest.raises(ValueError, match="any result would pass"):
        expect.close(np.zeros(1, "f2"), np.ones(1, "f2"), **options)


@pytest.mark.parametrize("check", [expect.close, expect.equal])
@pytest.mark.parametrize("got", [1.0, 1e308, INF, -INF, NAN])
@pytest.mark.parametrize("want", [1.0, 1e308, INF, -INF, NAN])
def test_a_value_that_is_not_finite_matches_only_itself(check, got, want):
    for lift in (np.float64, lambda x: np.complex128(complex(2, x))):
        if repr(got) == repr(want):
            check(lift(got), want=lift(want))
        else:
            assert "1 of 1" in complaint(check, lift(got), lift(want))


def test_only_equal_tells_the_zeros_apart():
    expect.close(np.array(-0.0), 0.0)
    assert "got -0.0, want 0.0" in complaint(expect.equal, np.array(-0.0), 0.0)


def test_integers_are_compared_exactly_however_large():
    assert "tolerance 0" in complaint(expect.close, np.array([2**62 + 1]), [2**62], terms=1000)


def test_a_reference_may_have_more_precision():
    expect.close(np.array([0.1, INF], "f2"), [0.1, 1e9], dtype="f2")
    assert "want float16" in complaint(expect.close, np.array([0.1]), [0.1], dtype="f2")
    assert "1 of 1" in complaint(expect.close, np.ones(1), [1 + 1j], dtype="f8")


def test_a_gradient_is_checked_element_by_element():
    x = arrays.random((3, 4))
    right = np.cos(x)
    expect.gradient(lambda x: np.sin(x).sum(), x, right)
    right[2, 1] += 1e-6
    message = complaint(expect.gradient, lambda x: np.sin(x).sum(), x, right)
    assert "against finite differences, 1 of 12" in message
    assert "index (2, 1)" in message


def test_a_gradient_check_that_could_show_nothing_is_refused():
    with pytest.raises(TypeError, match="need float64"):
        expect.gradient(np.sum, np.ones(2, "f4"), np.ones(2, "f4"))
    with pytest.raises(TypeError, match="must return a scalar"):
        expect.gradient(np.sin, np.ones(2), np.ones(2))
    assert "not finite" in complaint(expect.gradient, lambda x: NAN, np.ones(1), np.full(1, NAN))


@pytest.mark.slow
def test_growth_is_what_piles_up_not_what_is_cached_or_replaced():
    pile, cache = [], {}
    assert "5 repeats leak 400 bytes" in complaint(
        expect.no_growth, lambda: pile.append(np.ones(10)), repeats=5
    )
    expect.no_growth(lambda: cache.setdefault("first", np.ones(10)))
    expect.no_growth(lambda: cache.update(last=np.ones(10)))


def test_speed_is_a_ratio_of_best_times(monkeypatch):
    clock, hiccups = [0.0], iter([0, 99])
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def taking(seconds):
        return lambda: clock.append(clock.pop() + seconds + next(hiccups, 0))

    expect.as_fast(taking(2), taking(1), within=2)
    assert "3.0 times as slow" in complaint(expect.as_fast, taking(3), taking(1), within=2)


@given(
    array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(["bool", "int8", "uint64", "float16", "complex128"]),
)
def test_every_layout_holds_a_copy_of_the_same_values(shape, layout, dtype):
    host = arrays.random(shape, dtype)
    placed = arrays.put(host, layout)
    assert (type(placed), placed.dtype, placed.shape) == (np.ndarray, dtype, shape)
    assert placed.tolist() == host.tolist()
    assert not np.shares_memory(placed, host)


def test_the_layouts_differ():
    placed = {name: arrays.put(np.zeros((2, 3), "i1"), name) for name in LAYOUTS}
    assert {name: x.strides for name, x in placed.items()} == {
        "contiguous": (3, 1),
        "transposed": (1, 2),
        "strided": (12, 2),
        "reversed": (-3, -1),
        "offset": (3, 1),
        "nested": (-2, -12),
    }
    assert placed["offset"].ctypes.data % 2 == 1


def test_mistaken_inputs_are_explained():
    with pytest.raises(ValueError, match="no layout 'F': choose from contiguous, "):
        arrays.put([1], "F")
    with pytest.raises(ValueError, match="give both"):
        arrays.random(3, low=5)
    with pytest.raises(TypeError, match="booleans and numbers"):
        arrays.random(3, "U1")
