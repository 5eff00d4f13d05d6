"""C code calls Python while an exception is on its way, and after Python has shut down."""

import ctypes
import subprocess
import sys

import pytest

from harness.plugin.sanitize.libraries import callbacks

new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def test_an_exception_survives_the_callbacks_of_the_temporaries_that_it_frees():
    freed = []
    free = callbacks.address_of(callbacks.keeping_exceptions(freed.append), None, ctypes.c_void_p)
    with pytest.raises(TypeError, match="unsupported operand"):
        new_capsule(1, None, free) + new_capsule(1, None, free)
    assert len(freed) == 2
    new_capsule(1, None, free)
    assert len(freed) == 3


def test_a_destructor_that_would_call_python_at_exit_is_skipped_and_the_status_is_kept():
    script = f"""if True:
        import ctypes, runpy
        callbacks = runpy.run_path({callbacks.__file__!r})
        late = callbacks["address_of"](print, None, ctypes.c_int, ctypes.c_void_p)
        ctypes.CDLL(None).on_exit(ctypes.c_void_p(late), None)
        callbacks["exit_when_python_has_shut_down"]()
        raise SystemExit(5)
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == 5
