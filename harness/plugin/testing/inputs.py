"""The `arrays` fixture: inputs, and their way to the device and back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Shape = tuple[int, ...]
# A layout takes an array's shape. It returns the shape of a buffer, and a function that gives the
# view of that buffer which has the array's shape.
Layout = Callable[[Shape], tuple[Shape, Callable[[Any], Any]]]


def _every_axis(shape: Shape, part: slice) -> tuple[Any, ...]:
    """Return the index that applies one slice to every axis."""
    # The ellipsis keeps a 0-d array from turning into a scalar.
    return (*[part] * len(shape), ...)


def _offset(shape: Shape) -> tuple[Shape, Callable[[Any], Any]]:
    """Lay an array out contiguously, one element past the start of its buffer."""
    size = int(np.prod(shape))
    return (size + 2,), lambda buffer: buffer[1:-1].reshape(shape)


def _nested(shape: Shape) -> tuple[Shape, Callable[[Any], Any]]:
    """Lay an array out as a view that is cropped, transposed, reversed and strided at once."""
    inner, back = _every_axis(shape, slice(1, -1)), _every_axis(shape, slice(None, None, -2))
    return tuple(2 * n + 2 for n in shape[::-1]), lambda buffer: buffer[inner].T[back]


LAYOUTS: dict[str, Layout] = {
    "contiguous": lambda shape: (shape, lambda buffer: buffer),
    "transposed": lambda shape: (shape[::-1], lambda buffer: buffer.T),
    "strided": lambda shape: (
        tuple(2 * n for n in shape),
        lambda buffer: buffer[_every_axis(shape, slice(None, None, 2))],
    ),
    "reversed": lambda shape: (
        shape,
        lambda buffer: buffer[_every_axis(shape, slice(None, None, -1))],
    ),
    "offset": _offset,
    "nested": _nested,
}


def to_host(array: Any) -> NDArray[Any]:
    """Return an array as NumPy's, copying it from the device if it is there."""
    on_device = hasattr(array, "__cuda_array_interface__") and hasattr(array, "get")
    return np.asarray(array.get() if on_device else array)


class Arrays:
    """Makes seeded inputs on the host, and moves arrays to the library under test and back."""

    def __init__(self, xp: ModuleType, rng: np.random.Generator) -> None:
        self._xp = xp
        self._rng = rng

    def random(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = "float64",
        *,
        low: float | None = None,
        high: float | None = None,
    ) -> NDArray[Any]:
        """Return a host array that is uniform from `low` to `high`.

        The default is -1 to 1, or -9 to 9 for integers. The bounds hold for both parts of a complex
        number. Unsigned integers start at 0.
        """
        kind = np.dtype(dtype).kind
        if kind not in "biufc":
            raise TypeError(f"arrays.random makes booleans and numbers, not {np.dtype(dtype)}")
        reach = 9 if kind in "iu" else 1
        low = (0 if kind in "bu" else -reach) if low is None else low
        high = reach if high is None else high
        if low > high:
            raise ValueError(f"low={low} is above high={high}: give both")
        values: Any
        if kind in "biu":
            draw: Any = self._rng.integers
            values = draw(low, high, shape, dtype=dtype, endpoint=True)
        else:
            values = self._rng.uniform(low, high, shape)
            if kind == "c":
                values = values + 1j * self._rng.uniform(low, high, shape)
        return np.asarray(values, dtype=dtype)

    def put(self, host: Any, layout: str = "contiguous") -> Any:
        """Copy `host` to the library under test, with its elements placed as `layout` says.

        No kernel runs, so a fault in the library's own strided copies can't spoil the input.
        """
        if layout not in LAYOUTS:
            raise ValueError(f"there is no layout {layout!r}: choose from {', '.join(LAYOUTS)}")
        host = np.asarray(host)
        shape, view = LAYOUTS[layout](host.shape)
        # Whatever reads the gaps between the elements gets a visibly wrong result.
        filler = np.nan if host.dtype.kind in "fc" else 101
        buffer = np.full(shape, filler, host.dtype)
        view(buffer)[...] = host
        return view(self._xp.asarray(buffer))

    def get(self, array: Any) -> NDArray[Any]:
        """Return a copy of `array` on the host."""
        return to_host(array).copy()
