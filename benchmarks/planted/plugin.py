"""A pytest plugin whose `xp` is the array library with one fault planted in it.

The library itself stays as it is: NumPy is also the reference, and the comparisons use it.
"""

import importlib
from types import ModuleType

import pytest

from .faults import FAULTS


class Wrapped(ModuleType):
    """A proxy for a module or a ufunc. Attributes that are set on it hide the real ones."""

    def __init__(self, real):
        super().__init__(real.__name__)
        self._real = real

    def __getattr__(self, name):
        return getattr(self._real, name)

    def __call__(self, *arguments, **options):
        return self._real(*arguments, **options)


def plant(library, fault):
    """Return a proxy of the library in which the fault's target is replaced."""
    owner = wrapped = Wrapped(library)
    *path, name = fault.target.split(".")
    if path[:1] == ["scipy"]:
        prefix = "cupyx." if library.__name__ == "cupy" else ""
        owner = getattr(importlib.import_module(prefix + ".".join(path[:-1])), path[-1])
    else:
        for step in path:
            setattr(owner, step, Wrapped(getattr(owner, step)))
            owner = getattr(owner, step)
    real = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: fault.replacement(library, real, *args, **kwargs))
    return wrapped


class Fixtures:
    """Overrides `xp` with the library that has the fault of `--plant` in it."""

    @pytest.fixture(scope="session")
    @classmethod
    def xp(cls, xp, pytestconfig):
        name = pytestconfig.getoption("plant")
        return plant(xp, FAULTS[name]) if name else Wrapped(xp)


def pytest_addoption(parser):
    parser.addoption("--plant", choices=list(FAULTS), help="the fault to plant")


def pytest_sessionstart(session):
    # Registered after the harness's plugin, this `xp` overrides that one.
    session.config.pluginmanager.register(Fixtures())
