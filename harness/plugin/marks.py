"""The marks `gpu` and `timeout`. A project that registers a `gpu` mark of its own keeps it."""

from __future__ import annotations

import contextlib
import os
import re
from importlib.util import find_spec
from typing import Any

import pytest

from .gpu import driver

_GPU_LIBRARIES = ("cupy", "torch", "jax", "numba")
_GPU = (
    "gpu(memory=None, capability=None, count=1, exclusive=False): the test needs a GPU; "
    "it is skipped where the needs are not met"
)
_TIMEOUT = "timeout(seconds): the time limit of this test; 0 for none"
_UNITS = {"": 1, "b": 1} | {
    f"{prefix}{infix}b": base**power
    for power, prefix in enumerate("kmgt", 1)
    for infix, base in (("", 1000), ("i", 1024))
}


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Register each of our marks, unless the project has one of that name.

    By now its settings, plugins and first conftests have registered theirs.
    """
    for line in (_GPU, _TIMEOUT):
        if not _registered_lines(session.config, _mark_name(line)):
            session.config.addinivalue_line("markers", line)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """Fail a test whose mark has bad arguments, and skip a `gpu` test outside a GPU run."""
    limit = _marked_limit(item)
    is_bad = limit is not None and _seconds(limit) is None
    if is_bad and _registered_lines(item.config, "timeout") == [_TIMEOUT]:
        pytest.fail(f"bad timeout mark: it takes a number of seconds, not {limit!r}", pytrace=False)
    if (mark := gpu_mark(item)) is not None:
        try:
            _need(*mark.args, **mark.kwargs)
        except (TypeError, ValueError) as error:
            why = str(error).removeprefix("_need() ")
            pytest.fail(f"bad gpu mark: {why}. It reads {_GPU.partition(':')[0]}", pytrace=False)
        if not _is_gpu_run(item.config):
            pytest.skip("needs a GPU, and this is not a GPU suite")


def _is_gpu_run(config: pytest.Config) -> bool:
    if config.option.harness_xp:
        return bool(config.option.harness_xp == "cupy")
    # Under plain pytest, no suite says whether this is a GPU run.
    return any(map(find_spec, _GPU_LIBRARIES)) and driver.is_installed()


def gpu_mark(item: pytest.Item) -> Any:
    """Return a test's `gpu` mark, or None if it has none or the mark is the project's own."""
    mark = item.get_closest_marker("gpu")
    return mark if mark is not None and _registered_lines(item.config, "gpu") == [_GPU] else None


def needs_of(items: list[pytest.Item]) -> dict[pytest.Item, dict[str, Any]]:
    """Return the needs of each test whose `gpu` mark has valid arguments."""
    needs = {}
    for item in items:
        if (mark := gpu_mark(item)) is not None and (mark.args or mark.kwargs):
            with contextlib.suppress(TypeError, ValueError):  # The test's setup reports it.
                needs[item] = _need(*mark.args, **mark.kwargs)
    return needs


def timeout_of(item: pytest.Item) -> dict[str, Any]:
    """Return a test's own time limit, and the one that pytest-timeout enforces, if it is there."""
    own = _seconds(_marked_limit(item))
    config = item.config
    if not hasattr(config.option, "timeout_method"):
        return {} if own is None else {"timeout": own}
    settings = (
        own,
        config.option.timeout,
        os.environ.get("PYTEST_TIMEOUT"),
        config.getini("timeout"),
    )
    plugin_limit = next((limit for limit in map(_seconds, settings) if limit is not None), None)
    return {"timeout": own, "plugin_timeout": plugin_limit}


def _marked_limit(item: pytest.Item) -> object:
    if (mark := item.get_closest_marker("timeout")) is None:
        return None
    return mark.args[0] if mark.args else mark.kwargs.get("timeout", mark.kwargs.get("seconds"))


def _seconds(value: Any) -> float | None:
    """Return a value as a time limit, or None if it is not a number."""
    try:
        return min(max(0.0, float(value)), 1e9)
    except (TypeError, ValueError):
        return None


def _need(
    *, memory: object = 0, capability: object = "0", count: object = 1, exclusive: object = False
) -> dict[str, Any]:
    """Check the arguments of a `gpu` mark, and return them as the supervisor's `Need`."""
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", str(memory or 0).lower())
    if not size or size[2] not in _UNITS:
        raise ValueError(f"memory is bytes or a size like '8GiB', not {memory!r}")
    version = re.fullmatch(r"(\d{1,2})(?:\.(\d))?", str(capability or 0))
    if not version or int(version[1]) >= 30:  # "80" is how nvcc spells 8.0.
        raise ValueError(f"capability is like '8.0', not {capability!r}")
    if not isinstance(count, int) or count < 1:
        raise ValueError(f"count is 1 or more, not {count!r}")
    return {
        "memory": int(float(size[1]) * _UNITS[size[2]]),
        "capability": [int(version[1]), int(version[2] or 0)],
        "count": count,
        "exclusive": bool(exclusive),
    }


def _registered_lines(config: pytest.Config, name: str) -> list[str]:
    """Return the lines of pytest's `markers` setting that register this mark."""
    return [line for line in config.getini("markers") if _mark_name(line) == name]


def _mark_name(line: str) -> str:
    return line.partition(":")[0].partition("(")[0].strip()
