"""Lets C code call Python at moments that ctypes is not made for.

A tensor may be freed while an exception is on its way up, or after Python has shut down. A plain
ctypes callback loses the exception in the first case, and crashes in the second.
"""

from __future__ import annotations

import atexit
import ctypes
from collections.abc import Callable
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_uint, c_void_p, py_object
from functools import cache
from typing import Any

_TP_DEALLOC = 52
_api = ctypes.PyDLL(None)


class _TypeSlot(Structure):
    _fields_ = (("slot", c_int), ("function", c_void_p))


class _TypeSpec(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("basic_size", c_int),
        ("item_size", c_int),
        ("flags", c_uint),
        ("slots", POINTER(_TypeSlot)),
    )


def address_of(function: Callable[..., object], result: Any, *arguments: Any) -> int:
    """Return the address of a C function that calls a Python one, and is never freed."""
    callback = ctypes.CFUNCTYPE(result, *arguments)(function)
    _api.Py_IncRef(py_object(callback))
    return ctypes.cast(callback, c_void_p).value or 0


def keeping_exceptions(function: Callable[..., None]) -> Callable[..., object]:
    """Wrap a callback that returns nothing, so that an exception on its way survives it.

    ctypes clears any exception that is set when a callback returns, and only then drops the
    callback's result. So we take the exception aside, and return an object that raises it again as
    it is dropped.
    """
    raise_if_pending = _api.PyErr_Occurred  # A call of `PyDLL` raises whatever is set.
    pending: list[BaseException] = []

    def raise_again() -> None:
        __tracebackhide__ = True
        raise pending.pop()

    raiser = _type_that_is_called_when_dropped()
    raiser.__call__ = staticmethod(raise_again)

    def callback(*args: object) -> object:
        __tracebackhide__ = True
        try:
            raise_if_pending()
        except BaseException as error:
            function(*args)
            pending.append(error)
            return raiser()
        function(*args)
        return None

    return callback


def _type_that_is_called_when_dropped() -> Any:
    """Return a type whose instances are called, without `self`, in place of being freed.

    `__del__` would not do, since Python discards what it raises.
    """
    call = ctypes.cast(_api.PyObject_CallNoArgs, c_void_p)
    slots = (_TypeSlot * 2)(_TypeSlot(_TP_DEALLOC, call), _TypeSlot())
    spec = _TypeSpec(b"harness.Raiser", object.__basicsize__, 0, 0, slots)
    _api.Py_IncRef(py_object(spec))  # Before Python 3.11, the type does not copy its name.
    from_spec = ctypes.PYFUNCTYPE(py_object, POINTER(_TypeSpec))(("PyType_FromSpec", _api))
    return from_spec(byref(spec))


@cache
def exit_when_python_has_shut_down() -> None:
    """Skip the C++ destructors at the process's exit, since some of them free tensors."""
    libc = ctypes.CDLL(None)

    def register() -> None:
        libc.fflush(None)
        libc.on_exit(libc._exit, None)  # The latest handler runs first, and gets the exit status.

    atexit.register(register)
