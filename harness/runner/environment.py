"""Describes where a run takes place: its packages, its machine, its commit and its variables."""

import hashlib
import platform
import re
import sys
from collections.abc import Mapping
from contextlib import suppress

from harness.base.changes import Changed, Checkout, read_checkout
from harness.base.redact import Redactor
from harness.base.text import label
from harness.envs import ReadyEnv
from harness.machine import Machine, usable_gpus
from harness.machine.host import runner_name
from harness.model import Environment, FileState
from harness.runner.request import RunRequest

#: The report records those of these variables that are set, and `harness diff` compares them.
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
    "PYTHON_GIL",
    "PYTHONHASHSEED",
    "PYTHONOPTIMIZE",
    "PYTHONWARNINGS",
    "PYTORCH_CUDA_ALLOC_CONF",
    "SCIPY_ARRAY_API",
    "TZ",
    "XLA_FLAGS",
)
#: A run that is no shard records its uncommitted changes only within these limits.
QUICK_FILES, QUICK_BYTES = 200, 4 * 2**20


def describe(
    request: RunRequest, env: ReadyEnv, machine: Machine, variables: Mapping[str, str]
) -> Environment:
    """Return the record of all that the run's results may depend on, besides the code."""
    lock_id = env.lock_id
    checkout = read_checkout(request.project.root)
    redact = Redactor(variables)
    is_path = not re.fullmatch(r"[\d.]*t?", request.python or "")
    return Environment(
        suite=lock_id.suite,
        python=env.version,
        free_threaded=lock_id.free_threaded,
        platform=sys.platform,
        arch=platform.machine(),
        runner=runner_name(),
        lock=env.lock_name,
        lock_text=env.lock.text if env.lock else "",
        lock_platform=lock_id.platform,
        resolution=request.suite_config.resolution,
        project_wheels=env.project_wheels,
        packages=dict(env.packages),
        use_installed=env.installed,
        interpreter=str(env.user_python or env.python) if env.installed and is_path else None,
        drift=env.drift,
        cuda=lock_id.cuda,
        driver=machine.driver,
        driver_cuda=machine.driver_cuda,
        gpus=usable_gpus(machine, lock_id.cuda) if lock_id.cuda else (),
        commit=checkout.commit,
        dirty=checkout.is_dirty,
        changes=_changes(checkout, redact) if request.shard or _is_quick(checkout) else None,
        checkout=_checkout_id(checkout) if request.shard else "",
        skips=request.suite_config.skips,
        sanitize=request.sanitizer,
        suite_sanitize=request.suite_config.sanitize,
        seed=request.seed,
        variables={name: redact(variables[name]) for name in AFFECT_RESULTS if name in variables},
    )


def _is_quick(checkout: Checkout) -> bool:
    """Say whether the changes can be read without delaying the start of a run."""
    if not checkout.commit or len(checkout.changed) > QUICK_FILES:
        return False
    size = 0
    for file in checkout.changed:
        with suppress(OSError):
            size += file.path.lstat().st_size
    return size <= QUICK_BYTES


def _changes(checkout: Checkout, redact: Redactor) -> dict[str, FileState]:
    states = {}
    for file in checkout.changed:
        digest = "" if file.name in checkout.logs else file.digest()
        states[redact(label(file.name))] = FileState(digest, _written(file))
    return states


def _written(file: Changed) -> float | None:
    """Return when an untracked file was last written, by the time that no copy can carry over."""
    if file.is_tracked:
        return None
    with suppress(OSError):
        return file.path.lstat().st_ctime
    return 0.0


def _checkout_id(checkout: Checkout) -> str:
    place = (platform.node(), checkout.top, checkout.top.stat().st_ino)
    return hashlib.sha256(ascii(place).encode()).hexdigest()[:16]
