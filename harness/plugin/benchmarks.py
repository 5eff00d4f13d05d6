"""Adapts pytest-benchmark: a benchmark runs once in a plain run, and is timed in a timed one.

A timed run keeps only the tests that use the fixture `benchmark`. It gives each of them one number,
since the rounds of one process are too alike to be evidence by themselves.
"""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Generator
from functools import cache, partial
from typing import Any

import pytest

from . import internals
from .channel import Channel
from .gpu import driver
from .system import REAL

#: A timed run measures each benchmark for this many seconds, unless its `max_time` is less.
MEASURE_SECONDS = 0.1
#: Before that, it runs for this share of the time, which lets caches fill and a GPU's clock rise.
WARM_UP_SHARE = 0.25
#: Quick calls are repeated until a round takes this long, so that the wait at its end is small.
ROUND_SECONDS = 0.002
#: A benchmark gets at least this many rounds, or only one if a call takes over `LONG_CALL` seconds.
MIN_ROUNDS, LONG_CALL = 3, 0.5

#: With any of these options, the project asks pytest-benchmark for timings of its own.
_NEED_TIMINGS = (
    *("enable", "only", "json", "save", "autosave"),
    *("compare", "compare_fail", "histogram", "cprofile"),
)
_RAN_ONCE = (
    "A plain run calls a benchmark once, so `benchmark.stats` is None. "
    "To have timings, add --benchmark-enable to pytest's arguments."
)

Function = Callable[..., Any]


class Benchmarks:
    """The hooks that decide whether benchmarks are timed, and report their timings."""

    def __init__(self, channel: Channel) -> None:
        self.channel, self._plan = channel, channel.plan
        self._has_disabled = False
        #: The running test's fixture, if it has pytest-benchmark's.
        self._fixture: Any = None

    def pytest_configure(self, config: pytest.Config) -> None:
        """Set pytest-benchmark's options, after any conftest has and before it reads them."""
        options = vars(config.option)
        if "benchmark_disable" not in options:
            return
        asked = [name for name in _NEED_TIMINGS if options.get(f"benchmark_{name}")]
        if self._plan.is_timed:
            # Its own files and comparisons would be made anew in each of many processes.
            for name in (*asked, "skip", "disable"):
                options[f"benchmark_{name}"] = None
            options["benchmark_histogram"] = []
        elif not asked:
            options["benchmark_disable"] = self._has_disabled = True

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """In a timed run, keep only the benchmarks."""
        if self._plan.is_timed:
            items[:] = [item for item in items if "benchmark" in getattr(item, "fixturenames", ())]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        """Give pytest-benchmark's fixture our way of measuring."""
        outcome = yield
        if fixturedef.argname != "benchmark" or outcome.excinfo:
            return
        fixture, plan = outcome.get_result(), self._plan
        if type(fixture).__module__ != "pytest_benchmark.fixture":
            return
        self._fixture = fixture
        if fixture.disabled or not (plan.is_timed or plan.gpu):
            return
        if internals.require(self.channel, "pytest_benchmark", fixture, "_timer", "_max_time"):
            # The plugin refuses a fixture that is not an instance of its own class.
            base: Any = type(fixture)
            fixture.__class__ = _adapted(base, plan.is_timed, plan.gpu)
            if plan.gpu:
                fixture._timer = _after_gpu(fixture._timer)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        """Attach the timing to the report of a benchmark's body."""
        outcome = yield
        fixture = self._fixture
        if call.when == "teardown":
            self._fixture = None
        if fixture is None or call.when != "call" or outcome.excinfo:
            return
        report = outcome.get_result()
        if self._plan.is_timed and fixture.stats and not fixture.has_error:
            # Other work on the machine only ever adds time, so a quick round is the truer one.
            rounds = sorted(fixture.stats.stats.data)
            report.harness_timing = float(rounds[len(rounds) // 4])
        elif self._has_disabled and report.failed and "NoneType" in report.longreprtext:
            with contextlib.suppress(AttributeError):
                report.longrepr.addsection("benchmark", _RAN_ONCE)


@cache
def _adapted(base: Any, is_timed: bool, on_gpu: bool) -> type:
    """Return a subclass of pytest-benchmark's fixture that does not time the warm-up."""
    wait: Callable[[], object] = driver.wait if on_gpu else lambda: None

    class Adapted(base):  # type: ignore[misc]
        def __call__(self, function_to_benchmark: Function, *args: Any, **kwargs: Any) -> Any:
            function = _blocking(function_to_benchmark)
            function(*args, **kwargs)  # The first call may compile, load or tune kernels.
            wait()
            if not is_timed:
                return super().__call__(function, *args, **kwargs)
            # The plugin's own calibration would take a second in each process.
            seconds = min(self._max_time, MEASURE_SECONDS)
            calls, rounds = _calibrate(partial(function, *args, **kwargs), wait, seconds)
            return super().pedantic(function, args, kwargs, rounds=rounds, iterations=calls)

        def pedantic(self, target: Function, *args: Any, **kwargs: Any) -> Any:
            import inspect  # Few tests need it.

            given = inspect.signature(super().pedantic).bind(_blocking(target), *args, **kwargs)
            if on_gpu and not given.arguments.get("warmup_rounds"):
                given.arguments["warmup_rounds"] = 1
            return super().pedantic(**given.arguments)

    return Adapted


def _calibrate(
    call: Callable[[], object], wait: Callable[[], object], seconds: float
) -> tuple[int, int]:
    """Warm a call up, and return the calls in a round and the rounds that fill `seconds`."""
    calls, full_rounds, began = 1, 0, REAL.monotonic()
    while True:
        start = REAL.monotonic()
        for _ in range(calls):
            call()
        wait()
        end = REAL.monotonic()
        if (took := end - start) < ROUND_SECONDS:
            calls = math.ceil(calls * 1.2 * ROUND_SECONDS / max(took, ROUND_SECONDS / 10))
            continue
        full_rounds += 1
        if took > LONG_CALL:
            return calls, 1
        # One slow round may only have finished what the first call left undone.
        if full_rounds > 1 and end - began >= WARM_UP_SHARE * seconds:
            return calls, max(MIN_ROUNDS, round(seconds / took))


@cache
def _after_gpu(timer: Callable[[], float]) -> Callable[[], float]:
    """Return a clock that is read only when the GPU has finished all that it was given."""

    def after_gpu() -> float:
        driver.wait()
        return timer()

    return after_gpu


def _blocking(function: Function) -> Function:
    """Return a function that also waits for any arrays of JAX among its results.

    JAX may hand work to a device later and from another thread, so the driver can't know of it.
    """
    jax: Any = sys.modules.get("jax")
    if not hasattr(jax, "Array"):
        return function
    has_arrays = None

    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal has_arrays
        result = function(*args, **kwargs)
        if has_arrays is None:
            has_arrays = False
            with contextlib.suppress(TypeError, ValueError):  # JAX can't walk every container.
                leaves = jax.tree_util.tree_leaves(result)
                has_arrays = any(isinstance(leaf, jax.Array) for leaf in leaves)
        return jax.block_until_ready(result) if has_arrays else result

    return call
