"""The plan of a run: everything that is decided before pytest starts."""

import os
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from harness.base.redact import Redactor
from harness.envs import PLUGIN, ReadyEnv
from harness.machine import Machine
from harness.model import Environment, LockId
from harness.runner import pytest_args
from harness.runner.environment import describe
from harness.runner.gpu import kernel_cache
from harness.runner.gpu.libraries import check_one_cupy
from harness.runner.launch.launch import PytestCommand
from harness.runner.request import RunRequest
from harness.runner.sanitize import tools


class RunPlan(Struct, frozen=True, kw_only=True):
    """A request, resolved against one open environment and one machine."""

    #: The request, with its workers and timeout filled in from the suite and pytest's arguments.
    request: RunRequest
    lock_id: LockId
    command: PytestCommand
    #: The folders that hold the environment's packages.
    sites: tuple[Path, ...]
    #: What the report records, and what the ledger's conditions are judged on.
    environment: Environment
    #: What the environment had to warn of, such as a lock that it could not be compared with.
    warnings: tuple[str, ...]
    #: What the environment has to say if tests fail.
    hints: tuple[str, ...]
    #: Masks the secrets among our variables and those of the tests.
    redact: Redactor
    started: datetime

    @property
    def is_filtered(self) -> bool:
        """Say whether the request may leave some of the suite's tests out."""
        return bool(self.request.only) or pytest_args.may_filter(self._users_args)

    @property
    def is_selection(self) -> bool:
        """Say whether the request plainly chooses some tests, other than by their paths."""
        return bool(self.request.only) or pytest_args.selects(self._users_args)

    @property
    def _users_args(self) -> list[str]:
        return [*pytest_args.from_variables(os.environ), *self.request.pytest_args]


def plan_run(request: RunRequest, env: ReadyEnv, machine: Machine) -> RunPlan:
    """Decide how pytest is started, and describe where it will run. The run's clock starts here."""
    started = datetime.now(UTC)
    request = _with_defaults(request, env)
    command = pytest_command(request, env)
    tools.check_request(request, command.variables)
    if request.suite_config.needs_gpu:
        check_one_cupy(env.packages, None if env.installed else env.lock_name or "the lock")
    return RunPlan(
        request=request,
        lock_id=env.lock_id,
        command=command,
        sites=env.sites,
        environment=describe(request, env, machine, command.variables),
        warnings=env.warnings,
        hints=env.hints,
        redact=Redactor({**os.environ, **command.variables}),
        started=started,
    )


def pytest_command(request: RunRequest, env: ReadyEnv) -> PytestCommand:
    """Return how to start pytest for a request: the suite's arguments first, then the user's."""
    suite, root, began = request.suite_config, request.project.root, time.monotonic()
    variables = variables_for(request, env)
    pytest_args.from_variables(variables)  # pytest would end in a traceback on a bad one.
    return PytestCommand(
        python=env.python,
        cwd=root,
        args=[
            *("-p", PLUGIN, f"--rootdir={root}"),
            *suite.pytest_args,
            *(suite.bench.pytest_args if suite.bench and request.is_timed else ()),
            f"--harness-xp={'cupy' if suite.needs_gpu else 'numpy'}",
            f"--harness-seed={request.seed}",
            *suite.paths,
            *request.pytest_args,
        ],
        variables=variables,
        timeout=request.timeout or 0,
        attached=pytest_args.wants_terminal(request.pytest_args),
        clock=lambda: time.monotonic() - began,
    )


def variables_for(request: RunRequest, env: ReadyEnv) -> dict[str, str]:
    """Return all the environment variables of pytest. The suite's own have the last word."""
    suite = request.suite_config
    # These are set when the harness itself runs inside a test.
    of_outer_pytest = ("PYTEST_XDIST_", "PYTEST_CURRENT_TEST", "HARNESS_SANITIZE")
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(of_outer_pytest)
    }
    # Workers disagree on the order of a set of parameters unless this is fixed.
    variables.setdefault("PYTHONHASHSEED", str(request.seed % 2**32))
    for name, value in {**env.variables, **request.variables}.items():
        variables[name] = value
        if not value:
            del variables[name]
    variables = dict.fromkeys(env.blank, "") | variables
    python_path = os.pathsep.join(
        filter(None, [variables.get("PYTHONPATH"), suite.env.get("PYTHONPATH")])
    )
    variables |= suite.env | ({"PYTHONPATH": python_path} if python_path else {})
    return variables | (kernel_cache.cache_variables(variables) if suite.needs_gpu else {})


def _with_defaults(request: RunRequest, env: ReadyEnv) -> RunRequest:
    """Fill in the workers and the timeout from the suite and from pytest's arguments."""
    suite = request.suite_config
    typed, args = pytest_args.split_workers(request.pytest_args)
    configured, _ = pytest_args.split_workers(suite.pytest_args)
    asked = (typed, request.workers, suite.workers, configured)
    workers = next((count for count in asked if count is not None), None)
    timeout = suite.timeout if request.timeout is None else request.timeout
    if pytest_args.wants_debugger(args):
        workers, timeout = 0, 0
    elif pytest_args.wants_terminal(args) and typed is None:
        # xdist would swallow the output.
        workers = request.workers if isinstance(request.workers, int) else 0
    if request.collect_only or request.is_timed or "pytest-xdist" not in env.packages:
        workers = 0
    # On the user's terminal a rerun would print again, or open the debugger again.
    check_order = request.check_order and not pytest_args.wants_terminal(args)
    return replace(
        request, workers=workers, timeout=timeout, pytest_args=args, check_order=check_order
    )
