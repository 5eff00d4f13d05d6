"""Reports from xdist's controller how each worker ended, and what went wrong there."""

from __future__ import annotations

import contextlib
import shlex
import subprocess
import sys
import threading
import traceback
from collections.abc import Generator
from typing import Any

import pytest

from . import internals
from .channel import Channel
from .failures import describe_exception

_REAP_SECONDS = 5


class ControllerHooks:
    """The hooks for xdist's controller. They do nothing in a worker, or without xdist."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._reapers: dict[str, threading.Thread] = {}
        self._exit_seconds: float | None = _REAP_SECONDS
        self._workers_given_tests: set[str] = set()

    @property
    def is_active(self) -> bool:
        """Say whether this process is xdist's controller, and has started workers."""
        return bool(self._reapers)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: list[Any]) -> None:
        """Have the supervisor make room for the workers that the project's settings ask for."""
        if not all(spec.popen and not spec.via for spec in specs):
            self.channel.send("usage-error", why="--tx may only start workers on this machine")
        if self.channel.plan.workers is None:
            granted = self.channel.ask_for_workers(len(specs))
            if granted < len(specs):
                del specs[granted:]
                config.option.tx = ["popen"] * granted  # The scheduler counts its workers here.
        if (sanitize := self.channel.plan.sanitize) and sanitize.wrapper:
            for spec in specs:  # Each worker gets a log of its own, so reports can't be mixed up.
                spec.python = shlex.join([*sanitize.wrapper, spec.python or sys.executable])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        """Start a thread that waits for a new worker's exit status and reports it.

        xdist has no public way to that status, and ignores a crash at a worker's exit. It takes a
        thread, since xdist's loop may be far behind, and a process that holds a GPU or writes to a
        busy disk may end long after its pipes have closed.
        """
        if internals.require(self.channel, "xdist", gateway, "_io.popen.wait", "_io.kill"):
            reaper = threading.Thread(target=self._reap, args=(gateway._io.popen,), daemon=True)
            reaper.start()
            self._reapers[gateway.id] = reaper

    def _reap(self, worker: subprocess.Popen[bytes]) -> None:
        self.channel.send("worker-exited", worker=worker.pid, code=worker.wait())

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        """Let a dead worker give back its GPU memory before xdist starts the next one.

        xdist's limit on replacements is lifted, so that any number of tests may crash. It comes
        back when a worker goes down without any test, since each replacement might do the same.
        """
        if error and node.gateway.id not in self._workers_given_tests:
            node.config.pluginmanager.get_plugin("dsession")._max_worker_restart = 0
        reaper = self._reapers.get(node.gateway.id)
        if reaper and error and not hasattr(node, "workeroutput"):
            reaper.join(_REAP_SECONDS)

    def wait_for_exits(self) -> None:
        """Wait for the workers' exit statuses to be sent. After an abort, wait only briefly."""
        for reaper in self._reapers.values():
            reaper.join(self._exit_seconds)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Note which workers are given tests, and drop commands to one that has just died.

        Such a command would be an internal error. Nothing is lost: xdist takes the worker's tests
        back when it hears of the death.
        """
        if not internals.require(self.channel, "xdist", node, "sendcommand", "gateway.id"):
            return
        send = node.sendcommand

        def send_if_alive(name: str, **kwargs: object) -> None:
            if name == "runtests" and kwargs.get("indices"):
                self._workers_given_tests.add(node.gateway.id)
            with contextlib.suppress(OSError):
                send(name, **kwargs)

        node.sendcommand = send_if_alive

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        """Let the workers exit in their own time after a whole session, or report an abort."""
        outcome = yield
        controller = session.config.pluginmanager.get_plugin("dsession")
        if controller is None:
            return
        if controller.session_finished:
            # xdist would kill a worker that is slow to exit; the supervisor has a limit for that.
            self._exit_seconds = None
            for gateway in controller.nodemanager.group:
                gateway._io.kill = lambda: None
        elif outcome.excinfo:
            self.channel.send("controller-aborted")

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Report an exception that a plugin raised in the controller."""
        self._report(excinfo.value)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Report a `KeyboardInterrupt` or a `pytest.exit` in the controller."""
        self._report(excinfo.value)

    def _report(self, error: BaseException) -> None:
        """Send an exception in the controller to the supervisor, unless it is xdist's own.

        Those follow from what the workers did, which is reported by itself.
        """
        if self.is_active and not _is_xdists_own(error):
            halt = isinstance(error, pytest.exit.Exception)
            self.channel.send("controller-error", failure=describe_exception(error, ""), halt=halt)


def _is_xdists_own(error: BaseException) -> bool:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    module = frames[-1].f_globals.get("__name__", "") if frames else ""
    return module.partition(".")[0] in ("xdist", "execnet")
