"""Finds out whether this machine can run a suite, and if not, why."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from harness import pixi
from harness.base.errors import Exit, HarnessError
from harness.envs import ReadyEnv, choose_python, find_python
from harness.envs.locked import env_folder
from harness.envs.packages import scan
from harness.envs.pixi import PixiEnv
from harness.ledger import load_ledger
from harness.locks import current_lock, suite_requirements
from harness.locks.requirements import name_of
from harness.machine import Machine, choose_cuda, usable_gpus
from harness.machine.cuda import has_room, is_slice, too_little_memory
from harness.machine.gpus import VISIBLE_DEVICES
from harness.model import LockId, Problem
from harness.runner.env_choice import choose_env
from harness.runner.gpu.health import check_disks
from harness.runner.gpu.libraries import check_one_cupy, gpu_libraries
from harness.runner.gpu.probe import Probe
from harness.runner.plan import pytest_command, variables_for
from harness.runner.progress import Progress
from harness.runner.request import RunRequest
from harness.runner.run import check_paths
from harness.runner.sanitize.tools import Toolbox


@dataclass
class Diagnosis:
    """What the doctor found out about one suite."""

    suite: str
    lock: str | None = None
    #: What was found to work.
    checked: list[str] = field(default_factory=list)
    #: Any of these stops the suite.
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @property
    def exit_code(self) -> Exit:
        """Return the highest exit code among the problems, or 0 if there is none."""
        return max((problem.exit_code for problem in self.problems), default=Exit.OK)

    def run_check(self, check: Callable[[], object], into: list[Problem] | None = None) -> None:
        """Run a check, and add its error to `into`, which is `problems` by default.

        The error is not raised, so that one call of the doctor finds every fault.
        """
        try:
            check()
        except HarnessError as error:
            problems = self.problems if into is None else into
            if Problem.of(error) not in problems:
                problems.append(Problem.of(error))


@dataclass(frozen=True)
class Doctor:
    """Checks all that a run of one suite would need, without running a test."""

    request: RunRequest
    machine: Machine
    #: Build an environment that is not there yet, which may take a large download.
    build: bool
    progress: Progress

    def examine(self) -> Diagnosis:
        """Check the suite's paths, the disks, the ledger, the GPUs, Python and the environment."""
        project, suite = self.request.project, self.request.suite_config
        diagnosis = Diagnosis(self.request.suite)
        diagnosis.run_check(lambda: check_paths(self.request))
        diagnosis.run_check(lambda: check_disks(project.root))
        diagnosis.run_check(lambda: load_ledger(project.ledger_path))
        if suite.needs_gpu:
            diagnosis.run_check(self._check_gpus)
        if not (self.request.use_installed or suite.pixi):
            self._check_pythons(diagnosis)
        diagnosis.run_check(lambda: self._check_environment(diagnosis))
        return diagnosis

    def _check_gpus(self) -> None:
        cuda = choose_cuda(self.request.suite_config, self.machine, self.request.cuda)
        if not any(map(has_room, gpus := usable_gpus(self.machine, cuda))):
            raise too_little_memory(gpus)

    def _check_pythons(self, diagnosis: Diagnosis) -> None:
        """Look for the Python that a run would take. The lack of another one is only a warning."""
        project, suite = self.request.project, self.request.suite
        diagnosis.run_check(lambda: find_python(choose_python(project, suite, self.request.python)))
        if not self.request.python and not diagnosis.problems:
            for python in project.pythons(suite):
                diagnosis.run_check(partial(find_python, python), diagnosis.warnings)
        if project.suite(diagnosis.suite).needs_gpu:
            # Two CuPys here would stop `--use-installed` and plain pytest, but not a locked run.
            diagnosis.run_check(
                lambda: check_one_cupy(scan(filter(None, sys.path)), None), diagnosis.warnings
            )

    def _check_environment(self, diagnosis: Diagnosis) -> None:
        """Check the lock, and then the libraries if the environment exists or may be built."""
        project, needs_gpu = self.request.project, self.request.suite_config.needs_gpu
        request = self.request if needs_gpu else replace(self.request, cuda=None)
        env = choose_env(request, self.machine)
        lock_id = env.lock_id
        if not request.use_installed and not request.suite_config.is_nightly:
            diagnosis.lock = project.lock_path(lock_id)
            if isinstance(env, PixiEnv):
                pixi.check(project.root, env.name)
            else:
                check_one_cupy(current_lock(project, lock_id).pins, lock_id.path)
            diagnosis.checked.append(f"{diagnosis.lock} is up to date")
        if diagnosis.problems:
            return
        exists = (
            env.was_opened if isinstance(env, PixiEnv) else env_folder(project, lock_id).exists()
        )
        if request.use_installed or self.build or exists:
            with env.open(self.progress.say) as ready:
                self._check_libraries(diagnosis, ready)
            return
        message = "the environment is not built yet, so its libraries were not loaded"
        diagnosis.warnings.append(Problem(message, Exit.OK, "harness doctor --build"))
        if needs_gpu:
            self._probe(diagnosis, lock_id, Path(sys.executable), dict(os.environ), ["kernel"])

    def _check_libraries(self, diagnosis: Diagnosis, env: ReadyEnv) -> None:
        project, suite, lock_id = self.request.project, self.request.suite_config, env.lock_id
        diagnosis.lock = env.lock_name
        diagnosis.checked.append(f"Python {env.version} has {len(env.packages)} packages")
        fix = "harness lock" if suite.has_lock_files else ""
        diagnosis.warnings += [Problem(text, Exit.OK, fix) for text in env.warnings]
        for drift in env.drift:
            message = (
                f"drift: {drift.package} is {drift.installed or 'absent'}, locked {drift.locked}"
            )
            diagnosis.warnings.append(Problem(message, Exit.OK, "leave out --use-installed"))
        requirements = suite_requirements(project, lock_id)
        # Only pixi's manifest says what a pixi suite asks for, so each library that it has counts.
        asked = [name for name in env.packages if name[0].isalnum()] if suite.pixi else requirements
        libraries = gpu_libraries(asked) if suite.needs_gpu else []
        steps = ["kernel"] if suite.needs_gpu else []
        steps += [f"load:{name}" for name in _package_names(requirements) if name in env.packages]
        steps += [f"import:{library}" for library in libraries]
        steps += [f"{kind}:{library}" for library in libraries[:1] for kind in ("count", "use")]
        self._probe(diagnosis, lock_id, env.python, variables_for(self.request, env), steps)
        if self.request.sanitizer.needs_compute_sanitizer and lock_id.cuda:
            command, gpus = (
                pytest_command(self.request, env),
                usable_gpus(self.machine, lock_id.cuda),
            )
            program = Toolbox(command, env.sites, gpus, lock_id.cuda).program(
                lambda: time.sleep(0.01)
            )
            diagnosis.checked.append(f"a kernel ran under {program}")

    def _probe(
        self,
        diagnosis: Diagnosis,
        lock_id: LockId,
        python: Path,
        variables: dict[str, str],
        steps: list[str],
    ) -> None:
        """Run the probe's steps, list those that passed, and raise the error of one that fails."""
        root, failure = self.request.project.root, None
        if lock_id.cuda:
            gpus = [gpu for gpu in usable_gpus(self.machine, lock_id.cuda) if has_room(gpu)]
            variables = {**variables, VISIBLE_DEVICES: ",".join(gpu.id for gpu in gpus)}
            if len(gpus) > 1 and any(map(is_slice, gpus)):
                for gpu in gpus:
                    alone = {**variables, VISIBLE_DEVICES: gpu.id}
                    failure = failure or Probe(python, root, alone, ["kernel"]).wait()
        failure = failure or Probe(python, root, variables, steps).wait()
        passed = steps
        if failure:
            passed = steps[: steps.index(failure.step)] if failure.step in steps else []
        diagnosis.checked += _describe_steps(passed)
        if failure:
            raise failure.as_error()


def _describe_steps(steps: list[str]) -> Iterator[str]:
    """Yield a line for the user on each kind of step that passed."""
    if "kernel" in steps:
        yield "a kernel ran on each GPU"
    if names := [step.partition(":")[2] for step in steps if step.startswith("load:")]:
        yield f"these load: {', '.join(names)}"
    for step in steps:
        if step.startswith("use:"):
            yield f"{step.partition(':')[2]} compiled a kernel, and called BLAS, solver and FFT"


def _package_names(requirements: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(name_of(text) for text in requirements))
