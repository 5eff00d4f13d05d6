"""Compares two host arrays, and says how they differ."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def tolerance(dtype: np.dtype[Any], terms: int) -> float:
    """Return the relative error that rounding explains in a result made of `terms` terms.

    CUDA's and NumPy's functions are each within about 4 units in the last place, so 8 of each
    other. Both compute float16 in float32 and round once, which leaves 2. Independent rounding
    errors grow with the root of their number.
    """
    if dtype.kind not in "fc":
        return 0.0
    units = 2 if dtype == np.float16 else 8
    return units * float(np.finfo(dtype).eps) * math.sqrt(max(terms, 1))


def inexact(
    got: NDArray[Any], want: NDArray[Any], relative: float, scale: NDArray[Any]
) -> str | None:
    """Describe how `got` differs from `want` beyond the tolerance, or return None.

    The tolerance of an element is `relative` times the larger of `want`'s size and `scale`.
    """
    wide = np.result_type(got, want, np.float64)
    with np.errstate(all="ignore"):
        # A reference in higher precision may hold what the result's dtype rounds to infinity.
        rounded = want.astype(got.dtype if want.dtype.kind == got.dtype.kind else wide)
        same = _identical(got, rounded, signed_zero=False)
        want_wide = want.astype(wide)
        error = np.abs(got.astype(wide) - want_wide)
        # Below the smallest normal number, the spacing of floats stops shrinking.
        floor = np.maximum(scale, float(np.finfo(got.dtype).tiny))
        allowed = relative * np.fmax(np.abs(want_wide), floor)
        wrong = ~same & ~(np.isfinite(error) & (error <= allowed))
        if not wrong.any():
            return None
        excess = np.where(np.isfinite(error), error / allowed, np.inf)
    worst = _worst(wrong, excess)
    return (
        f"{_describe(got, want, wrong, worst)}\n"
        f"  off by {error[worst]:.3g}, tolerance {allowed[worst]:.3g} ({relative:.3g} relative)"
    )


def exact(got: NDArray[Any], want: NDArray[Any]) -> str | None:
    """Describe how the arrays differ, or return None. NaN equals NaN, and 0.0 is not -0.0."""
    wrong = ~_identical(got, want, signed_zero=True)
    if not wrong.any():
        return None
    error = np.zeros(got.shape)
    if got.dtype.kind in "iufc":
        with np.errstate(all="ignore"):
            error = np.abs(got.astype(complex) - want.astype(complex))
    worst = _worst(wrong, np.where(np.isnan(error), np.inf, error))
    return f"{_describe(got, want, wrong, worst)}\n  tolerance 0"


def _identical(got: NDArray[Any], want: NDArray[Any], *, signed_zero: bool) -> NDArray[np.bool_]:
    if "c" in (got.dtype.kind, want.dtype.kind):
        real = _identical(got.real, want.real, signed_zero=signed_zero)
        return np.asarray(real & _identical(got.imag, want.imag, signed_zero=signed_zero))
    same = got == want
    if got.dtype.kind == "f":
        if signed_zero:
            same = same & (np.signbit(got) == np.signbit(want))
        same = same | (np.isnan(got) & np.isnan(want))
    elif got.dtype.kind in "mM" and want.dtype.kind in "mM":
        same = same | (np.isnat(got) & np.isnat(want))
    return np.asarray(same)


def _worst(wrong: NDArray[np.bool_], badness: NDArray[Any]) -> tuple[int, ...]:
    """Return the index of the wrong element with the highest `badness`."""
    flat = np.argmax(np.where(wrong, badness, -1))
    return tuple(int(i) for i in np.unravel_index(flat, wrong.shape))


def _describe(
    got: NDArray[Any], want: NDArray[Any], wrong: NDArray[np.bool_], worst: tuple[int, ...]
) -> str:
    return (
        f"{np.count_nonzero(wrong)} of {wrong.size} {got.dtype} elements differ\n"
        f"  worst at index {worst}: got {got[worst]!s}, want {want[worst]!s}"
    )
