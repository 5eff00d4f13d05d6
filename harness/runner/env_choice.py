"""Chooses the environment of a request on this machine: its kind, Python, CUDA and platform."""

from harness.base.errors import InputError
from harness.envs import Env, InstalledEnv, LockedEnv, choose_python
from harness.envs.installed import find_installed
from harness.machine import Machine, choose_cuda, probe_machine
from harness.machine.platforms import choose_platform
from harness.model import LockId
from harness.runner.gpu.libraries import check_one_cupy
from harness.runner.request import RunRequest


def machine_for(request: RunRequest) -> Machine:
    """Probe the GPUs if the suite needs one. A CPU suite never touches the driver."""
    return probe_machine() if request.suite_config.needs_gpu else Machine()


def choose_env(request: RunRequest, machine: Machine | None = None) -> Env:
    """Return the environment to run in, without building it.

    A GPU suite that has no usable GPU fails here, before anything is downloaded.
    """
    if request.env:
        return request.env
    if request.cuda and not request.suite_config.needs_gpu:
        raise InputError(f"--cuda is for GPU suites, and '{request.suite}' is none", "leave it out")
    machine = machine or machine_for(request)
    if request.use_installed:
        return _installed(request, machine)
    return _pixi(request, machine) if request.suite_config.pixi else _locked(request, machine)


def refuse_for_pixi(suite: str, what: str) -> InputError:
    """Return the error for a flag or a command about wheels, which a pixi suite has no use for."""
    return InputError(
        f"{what} does not cover the suite '{suite}', since pixi installs all of its packages",
        "use another suite; for a machine with no network, fill pixi's cache with `pixi install`",
    )


def _pixi(request: RunRequest, machine: Machine) -> Env:
    from harness.envs.pixi import PixiEnv  # The other suites have no use for it.

    suite = request.suite_config
    if request.wheels:
        raise refuse_for_pixi(request.suite, "--wheels")
    if request.project_wheels:
        message = f"--project-wheel does not cover the suite '{request.suite}', which pixi installs"
        raise InputError(message, "leave it out, or use another suite")
    if request.platform:
        choose_platform(suite, request.platform)
    cuda = choose_cuda(suite, machine, request.cuda) if suite.needs_gpu else None
    return PixiEnv.of(request.project, request.suite, request.python, cuda)


def _locked(request: RunRequest, machine: Machine) -> LockedEnv:
    suite = request.suite_config
    platform = choose_platform(suite, request.platform)
    python = choose_python(request.project, request.suite, request.python)
    cuda = choose_cuda(suite, machine, request.cuda) if suite.needs_gpu else None
    lock_id = LockId(request.suite, python, cuda, platform)
    return LockedEnv(
        request.project, lock_id, wheels=request.wheels, project_wheels=request.project_wheels
    )


def _installed(request: RunRequest, machine: Machine) -> Env:
    """Return the installed environment. Its build of CuPy gives the default CUDA major."""
    suite, interpreter, cuda = request.suite_config, find_installed(request.python), None
    if suite.needs_gpu:
        check_one_cupy(interpreter.installed, None)
        builds = (major for major in suite.cuda if f"cupy-cuda{major}x" in interpreter.installed)
        cuda = choose_cuda(suite, machine, request.cuda or next(builds, None))
    platform = choose_platform(suite, request.platform, strict=request.platform is not None)
    lock_id = LockId(request.suite, interpreter.series, cuda, platform)
    env = InstalledEnv(request.project, lock_id, interpreter)
    if not request.project_wheels:
        return env
    from harness.envs.overlay import InstalledWithWheels  # Other runs have no use for it.

    return InstalledWithWheels(env, request.project_wheels)
