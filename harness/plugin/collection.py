"""Tells the supervisor what was collected, and keeps the tests that it selects."""

from __future__ import annotations

import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from . import ids, marks, ties
from .channel import Channel
from .failures import describe_exception, describe_report, output_of, skip_reason
from .gpu.check import GpuCheck


class Selector:
    """Limits a launch to the files in its plan, and to the tests that the supervisor selects."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        #: The id of each item: unique, and the same with and without xdist.
        self.ids: dict[pytest.Item, str] = {}
        self._files = None if channel.plan.files is None else set(channel.plan.files)
        self._ignore = set(channel.plan.ignore)
        #: The node id of each item from before plugins changed it. The key is `id(item)`, since an
        #: item's hash may change with its node id.
        self._original: dict[int, str] = {}
        self._names_paths = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, None]:
        """Settle which of the paths on the command line pytest collects."""
        config = session.config
        args = _paths_to_collect(config.args, self.channel.plan.paths)
        self._names_paths = args != self.channel.plan.paths
        config.args = [arg for arg in args if not self._names_a_test_left_out(config, arg)]
        yield

    def _names_a_test_left_out(self, config: pytest.Config, arg: str) -> bool:
        """Say whether an argument points into a collector that this launch leaves out.

        Such a collector is empty, and pytest would stop at the argument.
        """
        path = Path(ids.path_of(arg))
        node = ids.of_path(config, path)
        if any(node.startswith(f"{folder}/") for folder in self._ignore):
            return True
        return not ids.is_path(arg) and path.exists() and self._leaves_out(node, is_file=True)

    def _leaves_out(self, node: str, is_file: bool) -> bool:
        return node in self._ignore or (
            is_file and self._files is not None and node not in self._files
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Any:
        """Give a collector that is left out an empty report, so that it is never imported."""
        is_file = isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
        if self._leaves_out(ids.of_node(collector), is_file):
            from _pytest.reports import CollectReport  # It is public only from pytest 7 on.

            return CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        """Note the node ids, which xdist and other plugins may go on to change."""
        self._original.update((id(item), item.nodeid) for item in items)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, Any, None]:
        """Select the tests once every other plugin has had its say on them and on their order."""
        if sys.exc_info()[1] is None:  # pytest also calls this hook while an error is on its way.
            self._select(session.config, session.items)
        yield

    def _select(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        """Report the tests, unless another process has, and keep those that are selected."""
        self.ids.update(ids.of_items(items, self._original))
        selected = self.channel.selection()
        if selected is None:
            needs = marks.needs_of(items) if self.channel.plan.gpu else {}
            self.channel.send(
                "collected",
                tests=list(self.ids.values()),
                needs={self.ids[item]: need for item, need in needs.items()},
                ties=ties.find_ties(config, self.ids),
                names_paths=self._names_paths,
            )
            selected = self.channel.wait_for_selection()
        by_id = {name: item for item, name in self.ids.items()}
        items[:] = [by_id[name] for name in selected if name in by_id]
        self.channel.send("ready", collected=len(by_id))


class CollectorReporter:
    """Reports which collector is at work, so that a crash at import can be blamed on it."""

    def __init__(self, channel: Channel, check_gpu: GpuCheck | None) -> None:
        self.channel, self._check_gpu = channel, check_gpu
        self._open: list[str] = [""]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        """Report a collector's start and end, and its result if it fails or is skipped."""
        name = ids.of_node(collector)
        self._open.append(name)
        self.channel.send("collecting", id=name)
        outcome = yield
        if self._check_gpu and (failure := self._check_gpu(may_capture=False)):
            self.channel.quit_over(failure)
        self._open.pop()
        self.channel.send("collecting", id=self._open[-1])
        if outcome.excinfo:
            # pytest lets SystemExit through, and that ends the session.
            self.channel.charged_error = outcome.excinfo[1]
            result = _error_result(name, describe_exception(outcome.excinfo[1], "collect"))
            self.channel.send("non-test-result", result=result)
        elif not (report := outcome.get_result()).passed:
            report.harness_recorded = report.outcome
            self.channel.send("non-test-result", result=_result_of(collector, name, report))


def report_conftest_failure(channel: Channel, config: pytest.Config, error: Any) -> None:
    """Charge the failure to the conftest's folder, as pytest does for those that it finds late."""
    if type(error).__name__ == "ConftestImportFailure":
        folder = ids.of_path(config, Path(error.path).parent)
        channel.send(
            "non-test-result", result=_error_result(folder, describe_exception(error, "collect"))
        )


def _result_of(collector: pytest.Collector, name: str, report: Any) -> dict[str, Any]:
    """Return the result of a collector that failed or was skipped."""
    if report.skipped:
        return {"id": name, "outcome": "skipped", "reason": skip_reason(report)}
    excinfo = getattr(getattr(report, "call", None), "excinfo", None)
    if excinfo is None:
        return _error_result(name, describe_report(report))
    failure = describe_exception(excinfo.value, "collect", report.longreprtext, collector)
    return {**_error_result(name, failure), "output": output_of(report)}


def _error_result(name: str, failure: dict[str, Any]) -> dict[str, Any]:
    return {"id": name or ids.ROOT, "outcome": "error", "failures": [failure]}


def _paths_to_collect(args: list[str], paths: list[str]) -> list[str]:
    """Return the paths that the user has named, or else those of the suite.

    The supervisor puts the suite's paths before the user's arguments. The choice is made here,
    since only pytest can tell a path from the value of an option.
    """
    for start in range(len(args)):
        end = start + len(paths)
        if args[start:end] == paths:
            return args[end:] or args
    return args
