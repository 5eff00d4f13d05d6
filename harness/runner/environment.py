"""The variables that pytest gets, and the record of all that a result may depend on."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping

from harness.base import git
from harness.base.errors import InputError, MachineError
from harness.base.redact import Redactor
from harness.envs import ReadyEnv
from harness.machine import Machine, usable_gpus
from harness.machine.host import runner_name
from harness.model import Environment
from harness.runner.gpu import kernel_cache
from harness.runner.request import RunRequest

#: Recorded in the report when set, and compared by `harness diff`.
AFFECT_RESULTS = (
    "CUBLAS_WORKSPACE_CONFIG",
    "CUDA_DEVICE_ORDER",
    "CUDA_HOME",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_PATH",
    "CUDA_VISIBLE_DEVICES",
    "CUPY_ACCELERATORS",
    "CUPY_COMPILE_WITH_PTX",
    "CUPY_GPU_MEMORY_LIMIT",
    "CUPY_TF32",
    "JAX_DEFAULT_MATMUL_PRECISION",
    "JAX_ENABLE_X64",
    "JAX_PLATFORMS",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "MKL_NUM_THREADS",
    "NPY_DISABLE_CPU_FEATURES",
    "NUMBA_DISABLE_JIT",
    "NVIDIA_TF32_OVERRIDE",
    "OMP_NUM_THREADS",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_NUM_THREADS",
    "PYTEST_ADDOPTS",
    "PYTHONHASHSEED",
    "PYTHONOPTIMIZE",
    "PYTHONWARNINGS",
    "PYTORCH_CUDA_ALLOC_CONF",
    "SCIPY_ARRAY_API",
    "TZ",
    "XLA_FLAGS",
)


def variables_for(request: RunRequest, env: ReadyEnv) -> dict[str, str]:
    """Return all the environment variables of pytest. The suite's own have the last word."""
    suite = request.suite_config
    # Those of an outer pytest, when the harness runs inside a test.
    outer = ("PYTEST_XDIST_", "PYTEST_CURRENT_TEST")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(outer)}
    # Workers disagree on the order of a set of parameters unless this is fixed.
    variables.setdefault("PYTHONHASHSEED", str(request.seed % 2**32))
    for name, value in {**env.variables, **request.variables}.items():
        variables[name] = value
        if not value:
            del variables[name]
    search = os.pathsep.join(
        filter(None, [variables.get("PYTHONPATH"), suite.env.get("PYTHONPATH")])
    )
    variables |= suite.env | ({"PYTHONPATH": search} if search else {})
    return variables | (kernel_cache.cache_variables(variables) if suite.needs_gpu else {})


def check_one_cupy(packages: Iterable[str], lock: str | None) -> None:
    """`lock` is where the packages come from; None if the user installed them."""
    found = sorted(name for name in packages if re.fullmatch(r"cupy(-cuda.*|-rocm.*)?", name))
    if len(found) < 2:
        return
    names = " and ".join(found)
    if lock is None:
        fix = f"pip uninstall {' '.join(found)}, then install one"
        raise MachineError(f"{names} are installed together, and overwrite each other", fix)
    fix = "ask for one under each CUDA major in harness.yaml, then run: harness lock"
    raise InputError(f"{lock} has {names}, which overwrite each other", fix)


def describe(
    request: RunRequest, env: ReadyEnv, machine: Machine, variables: Mapping[str, str]
) -> Environment:
    """Return the record of all that the run's results may depend on, besides the code."""
    lock_id = env.lock_id
    commit, dirty = git.checkout_state(request.project.root)
    redact = Redactor(variables)
    is_path = not re.fullmatch(r"[\d.]*", request.python or "")
    return Environment(
        suite=lock_id.suite,
        python=env.version,
        platform=sys.platform,
        arch=platform.machine(),
        runner=runner_name(),
        lock=env.lock_name,
        lock_text=env.lock.text if env.lock else "",
        packages=dict(env.packages),
        use_installed=env.installed,
        interpreter=str(env.python) if env.installed and is_path else None,
        drift=env.drift,
        cuda=lock_id.cuda,
        driver=machine.driver,
        driver_cuda=machine.driver_cuda,
        gpus=usable_gpus(machine, lock_id.cuda) if lock_id.cuda else (),
        commit=commit,
        dirty=dirty,
        seed=request.seed,
        variables={name: redact(variables[name]) for name in AFFECT_RESULTS if name in variables},
    )
