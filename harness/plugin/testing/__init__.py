"""The testing API: fixtures for tests that run on NumPy and on CuPy alike.

This file has the options, the fixtures `xp`, `rng`, `arrays` and `expect`, and the mark `no_leaks`.

- `seeds.py` gives each test random numbers of its own.
- `inputs.py` is behind `arrays`, and `expectations.py` is behind `expect`.
- `compare.py` compares arrays and says how they differ.
- `device.py` finds hidden synchronisation, and times code.
- `leaks.py` finds array memory that is never given back.
- `examples.py` makes tests of a Markdown file's code blocks, which `markdown.py` finds.

NumPy and CuPy are imported by the fixtures alone, so a project without them pays nothing. No
fixture here depends on `xp` or `rng`, which a project may define in its own way.
"""

from __future__ import annotations

import importlib
import importlib.util
from types import ModuleType
from typing import TYPE_CHECKING

import pytest

from . import examples, leaks, seeds

if TYPE_CHECKING:
    import numpy as np

    from .expectations import Expect
    from .inputs import Arrays

LIBRARIES = ("numpy", "cupy")


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add `--harness-xp` and `--harness-seed`."""
    group = parser.getgroup("harness")
    group.addoption(
        "--harness-xp",
        choices=LIBRARIES,
        help="the array library behind `xp` (default: cupy if it is installed, else numpy)",
    )
    group.addoption(
        "--harness-seed",
        type=int,
        default=0,
        metavar="N",
        help="varies the random inputs of every test (default: 0)",
    )


def pytest_configure(config: pytest.Config) -> None:
    """Register the mark `no_leaks`, and the collector of Markdown files."""
    config.addinivalue_line(
        "markers", "no_leaks: fail if the test returns while array memory that it took is in use"
    )
    config.pluginmanager.register(examples.Collector(), "harness-examples")


def pytest_collection_finish(session: pytest.Session) -> None:
    """Register the hooks of `no_leaks` if a test has that mark. They cost time in every test."""
    plugins = session.config.pluginmanager
    is_used = any(item.get_closest_marker("no_leaks") for item in session.items)
    if is_used and not plugins.has_plugin("harness-leak-watcher"):
        watcher = leaks.LeakWatcher(_library_of)
        plugins.register(watcher, "harness-leak-watcher")
        plugins.register(leaks.LeakCheck(watcher), "harness-leak-check")


@pytest.fixture(scope="session")
def xp(pytestconfig: pytest.Config) -> ModuleType:
    """The array library under test: CuPy in a GPU suite, else NumPy."""
    return _library(pytestconfig)


@pytest.fixture
def rng(request: pytest.FixtureRequest) -> np.random.Generator:
    """A NumPy generator that depends on the run's seed and the test's id, and on nothing else."""
    return seeds.generator(request.node, "rng")


@pytest.fixture
def arrays(request: pytest.FixtureRequest) -> Arrays:
    """Makes seeded inputs, and moves them to the device in a chosen layout and back."""
    from .inputs import Arrays

    return Arrays(_library_for(request), seeds.generator(request.node, "arrays"))


@pytest.fixture
def expect(request: pytest.FixtureRequest) -> Expect:
    """Assertions on values, gradients, synchronisation, memory and speed."""
    from .expectations import Expect

    return Expect(_library_for(request), seeds.of_run(request.config))


def _library(config: pytest.Config) -> ModuleType:
    """Import the library that `--harness-xp` names, or else CuPy if it is there, or else NumPy."""
    name = config.getoption("harness_xp")
    return importlib.import_module(
        name or ("cupy" if importlib.util.find_spec("cupy") else "numpy")
    )


def _library_or_default(candidate: object, config: pytest.Config) -> ModuleType:
    if isinstance(candidate, ModuleType) and candidate.__name__ in LIBRARIES:
        return candidate
    return _library(config)


def _library_for(request: pytest.FixtureRequest) -> ModuleType:
    """Return the test's `xp`, whoever defines it, if it is NumPy or CuPy; else the default."""
    used = request.getfixturevalue("xp") if "xp" in request.fixturenames else None
    return _library_or_default(used, request.config)


def _library_of(item: pytest.Item) -> ModuleType:
    """Do as `_library_for` does, for a test whose fixtures are already set up."""
    return _library_or_default(getattr(item, "funcargs", {}).get("xp"), item.config)
