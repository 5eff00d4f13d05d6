"""Whether this machine can run a suite, and if not, why."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from harness.base.errors import Exit, HarnessError
from harness.envs import ReadyEnv, choose_python, find_python
from harness.envs.locked import env_folder
from harness.envs.packages import scan
from harness.ledger import load_ledger
from harness.locks import current_lock, suite_requirements
from harness.locks.requirements import name_of
from harness.machine import Machine, choose_cuda, usable_gpus
from harness.machine.cuda import has_room, too_little_memory
from harness.machine.gpus import VISIBLE
from harness.model import LockId, Problem
from harness.runner.choice import choose_env
from harness.runner.environment import check_one_cupy, variables_for
from harness.runner.gpu.health import check_disks
from harness.runner.gpu.probe import Probe, gpu_libraries
from harness.runner.progress import Progress
from harness.runner.request import RunRequest
from harness.runner.run import check_paths


@dataclass
class Diagnosis:
    suite: str
    lock: str | None = None
    #: What was found to work.
    checked: list[str] = field(default_factory=list)
    #: Any of these stops the suite.
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @property
    def exit_code(self) -> Exit:
        return max((problem.exit_code for problem in self.problems), default=Exit.OK)

    def attempt(self, check: Callable[[], object], into: list[Problem] | None = None) -> bool:
        """Goes on after a fault, so that one visit finds them all."""
        try:
            check()
        except HarnessError as error:
            found = self.problems if into is None else into
            if Problem.of(error) not in found:
                found.append(Problem.of(error))
            return False
        return True


@dataclass(frozen=True)
class Doctor:
    request: RunRequest
    machine: Machine
    #: Build an environment that is not there yet, which may take a large download.
    build: bool
    progress: Progress

    def examine(self) -> Diagnosis:
        project, suite = self.request.project, self.request.suite_config
        found = Diagnosis(self.request.suite)
        found.attempt(lambda: check_paths(self.request))
        found.attempt(lambda: check_disks(project.root))
        found.attempt(lambda: load_ledger(project.ledger_path))
        if suite.needs_gpu:
            found.attempt(self._check_gpus)
        if not self.request.use_installed:
            self._check_pythons(found)
        found.attempt(lambda: self._check_environment(found))
        return found

    def _check_gpus(self) -> None:
        cuda = choose_cuda(self.request.suite_config, self.machine, self.request.cuda)
        if not any(map(has_room, gpus := usable_gpus(self.machine, cuda))):
            raise too_little_memory(gpus)

    def _check_pythons(self, found: Diagnosis) -> None:
        project = self.request.project
        found.attempt(lambda: find_python(choose_python(project, self.request.python)))
        for python in () if self.request.python or found.problems else project.config.pythons:
            found.attempt(partial(find_python, python), found.warnings)
        if project.suite(found.suite).needs_gpu:
            # They would stop `--use-installed` and plain pytest, though not a locked run.
            found.attempt(
                lambda: check_one_cupy(scan(filter(None, sys.path)), None), found.warnings
            )

    def _check_environment(self, found: Diagnosis) -> None:
        project, needs_gpu = self.request.project, self.request.suite_config.needs_gpu
        request = self.request if needs_gpu else replace(self.request, cuda=None)
        env = choose_env(request, self.machine)
        lock_id = env.lock_id
        if not request.use_installed:
            found.lock = lock_id.path
            check_one_cupy(current_lock(project, lock_id).pins, lock_id.path)
            found.checked.append(f"{lock_id.path} is up to date")
        if found.problems:
            return
        if request.use_installed or self.build or env_folder(project, lock_id).exists():
            with env.open(self.progress.say) as ready:
                self._check_libraries(found, ready)
            return
        message = "the environment is not built yet, so its libraries were not loaded"
        found.warnings.append(Problem(message, Exit.OK, "harness doctor --build"))
        if needs_gpu:
            self._probe(found, lock_id, Path(sys.executable), dict(os.environ), ["kernel"])

    def _check_libraries(self, found: Diagnosis, env: ReadyEnv) -> None:
        project, suite, lock_id = self.request.project, self.request.suite_config, env.lock_id
        found.lock = env.lock_name
        found.checked.append(f"Python {env.version} has {len(env.packages)} packages")
        found.warnings += [Problem(text, Exit.OK, "harness lock") for text in env.warnings]
        for drift in env.drift:
            message = (
                f"drift: {drift.package} is {drift.installed or 'absent'}, locked {drift.locked}"
            )
            found.warnings.append(Problem(message, Exit.OK, "leave out --use-installed"))
        asked = suite_requirements(project, lock_id)
        libraries = gpu_libraries(asked) if suite.needs_gpu else []
        steps = ["kernel"] if suite.needs_gpu else []
        steps += [f"load:{name}" for name in _names(asked) if name in env.packages]
        steps += [f"import:{library}" for library in libraries]
        steps += [f"{kind}:{library}" for library in libraries[:1] for kind in ("count", "use")]
        self._probe(found, lock_id, env.python, variables_for(self.request, env), steps)

    def _probe(
        self,
        found: Diagnosis,
        lock_id: LockId,
        python: Path,
        variables: dict[str, str],
        steps: list[str],
    ) -> None:
        if lock_id.cuda:
            gpus = [gpu for gpu in usable_gpus(self.machine, lock_id.cuda) if has_room(gpu)]
            variables = {**variables, VISIBLE: ",".join(gpu.id for gpu in gpus)}
        fault = Probe(python, self.request.project.root, variables, steps).fault()
        passed = steps[: steps.index(fault.step) if fault.step in steps else 0] if fault else steps
        found.checked += _describe(passed)
        if fault:
            raise fault.as_error()


def _describe(steps: list[str]) -> Iterator[str]:
    if "kernel" in steps:
        yield "a kernel ran on each GPU"
    if names := [step.partition(":")[2] for step in steps if step.startswith("load:")]:
        yield f"these load: {', '.join(names)}"
    for step in steps:
        if step.startswith("use:"):
            yield f"{step.partition(':')[2]} compiled a kernel, and called BLAS, solver and FFT"


def _names(asked: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(name_of(text) for text in asked))
