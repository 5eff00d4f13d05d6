"""The `expect` fixture."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import compare, device, leaks
from .inputs import to_host

Action = Callable[[], object]


class Expect:
    """The assertions of `expect`. Each returns if all is well, or raises `AssertionError`."""

    def __init__(self, xp: ModuleType, seed: int) -> None:
        self._xp = xp
        self._seed = seed
        self._on_gpu = xp.__name__ == "cupy"

    def equal(self, got: Any, want: Any) -> None:
        """Assert that `got` is an array of `xp`, with `want`'s dtype, shape and values."""
        __tracebackhide__ = True
        want = to_host(want)
        self._fail_on(compare.exact(self._fetch(got, want.dtype, want.shape), want))

    def close(
        self, got: Any, want: Any, *, terms: int = 1, scale: Any = 0, dtype: DTypeLike | None = None
    ) -> None:
        """Assert the same as `equal`, but let floats differ by what rounding explains.

        `terms` is how many values were combined into each element. Where they may cancel, `scale`
        is their size, as a number or an array. `dtype` is the one that `got` must have, if `want`
        was computed in another.
        """
        __tracebackhide__ = True
        want, scale = to_host(want), np.abs(to_host(scale))
        got = self._fetch(got, want.dtype if dtype is None else np.dtype(dtype), want.shape)
        if got.dtype.kind not in "fc":
            self._fail_on(compare.exact(got, want))
            return
        relative = compare.tolerance(got.dtype, terms)
        if relative >= 1 or not np.isfinite(scale).all():
            raise ValueError("with these terms and this scale, any result would pass")
        scale = np.broadcast_to(scale.astype(float), want.shape)
        self._fail_on(compare.inexact(got, want, relative, scale))

    def gradient(self, function: Callable[[Any], Any], x: Any, gradient: Any) -> None:
        """Assert that `gradient` is that of the scalar `function` at `x`, by finite differences."""
        __tracebackhide__ = True
        if x.dtype != np.float64:
            raise TypeError(f"finite differences need float64, and x is {x.dtype}")
        point = to_host(x)
        got = self._fetch(gradient, point.dtype, point.shape)
        eps = float(np.finfo(float).eps)
        # This step balances rounding against curvature. Their sum, about eps ** (2/3), is
        # several hundred times below the tolerance.
        steps = eps ** (1 / 3) * np.maximum(np.abs(point), 1)
        values = [
            function(self._xp.asarray(_moved(point, index, sign * steps[index])))
            for index in np.ndindex(point.shape)
            for sign in (1, -1)
        ]
        if any(np.ndim(value) for value in values):
            raise TypeError("the function must return a scalar: sum its result, with weights")
        ahead, behind = np.array([float(value) for value in values]).reshape(-1, 2).T
        want = np.asarray((ahead - behind).reshape(point.shape) / (2 * steps))
        if not np.isfinite(want).all():
            self._fail_on("the function is not finite around x")
        scale = np.maximum(np.abs(want).max(initial=0), np.abs(ahead).max(initial=0) / 100)
        problem = compare.inexact(got, want, eps**0.5, np.asarray(scale))
        self._fail_on(problem and f"against finite differences, {problem}")

    def no_sync(self, action: Action) -> None:
        """Assert that `action`, once warm, neither waits for the GPU nor copies to or from it."""
        __tracebackhide__ = True
        action()
        if self._on_gpu:
            self._fail_on(device.hidden_traffic(self._xp, action))

    def no_growth(self, action: Action, *, repeats: int = 20) -> None:
        """Assert that repeating `action`, once it is warm, takes no more memory."""
        __tracebackhide__ = True
        self._fail_on(leaks.growth(self._xp, action, repeats))

    def as_fast(self, action: Action, twin: Action, *, within: float) -> None:
        """Assert that `action` takes at most `within` times as long as `twin`."""
        __tracebackhide__ = True
        seconds, twin_seconds = device.best_times(self._xp, action, twin)
        if seconds > within * twin_seconds:
            self._fail_on(
                f"{seconds / twin_seconds:.1f} times as slow as its twin, where {within:g} is "
                f"allowed\n  {seconds * 1e3:.3g} ms against {twin_seconds * 1e3:.3g} ms"
            )

    def _fetch(self, got: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        """Check the type, dtype and shape of a result, and return it as a host array."""
        __tracebackhide__ = True
        # Where CuPy returns a 0-d array, NumPy returns a scalar. A mask could hide wrong values.
        kinds = self._xp.ndarray if self._on_gpu else (np.ndarray, np.generic)
        if not isinstance(got, kinds) or hasattr(got, "mask"):
            where = "is not on the device" if self._on_gpu else "is not a plain NumPy array"
            self._fail_on(
                f"the result {where}: it is a {type(got).__module__}.{type(got).__name__}"
            )
        if got.dtype != dtype:
            self._fail_on(f"the dtype is {got.dtype}, want {dtype}")
        if got.shape != shape:
            self._fail_on(f"the shape is {got.shape}, want {shape}")
        return to_host(got)

    def _fail_on(self, problem: str | None) -> None:
        __tracebackhide__ = True
        if problem:
            raise AssertionError(f"{problem}\n  seed {self._seed}")


def _moved(point: NDArray[Any], index: tuple[int, ...], step: float) -> NDArray[Any]:
    """Return a copy of `point` with `step` added to one element."""
    moved = point.copy()
    moved[index] += step
    return moved
