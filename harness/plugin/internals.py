"""Checks the private parts of pytest and xdist that the plugin relies on.

If one has changed, results could be wrong without any sign. So the supervisor is told, and refuses
the run. xdist's parts are checked as soon as they exist, which is before any test runs.
"""

from __future__ import annotations

import sys
from operator import attrgetter
from typing import Any

import pytest

from .channel import Channel


def require(channel: Channel, package: str, owner: object, *attributes: str) -> bool:
    """Say whether an object has all these dotted attributes, and report the first that it lacks."""
    for attribute in attributes:
        try:
            attrgetter(attribute)(owner)
        except AttributeError:
            name = getattr(owner, "__name__", type(owner).__name__)
            report_change(channel, package, f"{name}.{attribute}")
            return False
    return True


def report_change(channel: Channel, package: str, part: str) -> None:
    """Tell the supervisor that a part of a package, such as "xdist", is not as expected."""
    version = getattr(sys.modules.get(package), "__version__", "")
    channel.send("internals-changed", package=f"{package} {version}".strip(), part=part)


class InternalsCheck:
    """Makes the checks that are possible when a session starts."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Check pytest's own parts, and those of xdist's controller if this process is one."""
        import _pytest

        channel, config = self.channel, session.config
        require(channel, "pytest", _pytest, "fixtures.FixtureDef.finish", "reports.CollectReport")
        require(channel, "pytest", config, "_parser.optparser._actions")
        if reporter := config.pluginmanager.get_plugin("terminalreporter"):
            require(channel, "pytest", reporter, "_tw._file", "reportchars")
        controller: Any = config.pluginmanager.get_plugin("dsession")
        if controller:
            parts = ("session_finished", "nodemanager", "_max_worker_restart")
            require(channel, "xdist", controller, *parts)
