"""Where trials run: an environment and a checkout of their own, apart from the user's."""

import contextlib
import fcntl
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.base.checkouts import cache_folder
from harness.base.errors import Exit, InputError, InternalError, MachineError
from harness.config import Project, load_project
from harness.envs import Env, InstalledEnv, LockedEnv, Say, packages
from harness.envs.overlay import OverlaidEnv, Overlay
from harness.envs.pixi import PixiEnv
from harness.locks import Lock
from harness.model import Run
from harness.runner import RunRequest, choose_env, raise_if_interrupted, run_suite
from harness.trials.checkout import CHECKOUT_VARIABLES, check_out_project

#: A search returns to recent pins, above all when it confirms a culprit by running both of its
#: sides in turn. With this many environments, those trials install nothing.
KEPT_ENVS = 3


@contextlib.contextmanager
def open_workspace(request: RunRequest, say: Say) -> Iterator["Workspace"]:
    """Hold the workspace of the request's lock. A second user waits, since they would share it."""
    if request.suite_config.pixi and request.use_installed:
        message = (
            f"a bisection of the pixi suite '{request.suite}' installs each commit's pixi.lock"
        )
        raise InputError(message, "leave out --use-installed")
    env = choose_env(request)
    home = request.project.state_dir() / "bisect" / env.lock_id.folder_name
    home.mkdir(parents=True, exist_ok=True)
    with (home / "turn").open("a") as mutex:
        try:
            fcntl.flock(mutex, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another bisection of {request.project.lock_path(env.lock_id)}")
            fcntl.flock(mutex, fcntl.LOCK_EX)
        yield Workspace(request, env, home)


class Workspace:
    """Runs one request again and again, on other pins and on the code of other commits.

    Wherever a method takes a commit, None stands for the user's working tree.
    """

    def __init__(self, request: RunRequest, usual: Env, home: Path) -> None:
        """`usual` is the environment that the request would get in a plain run."""
        self.request, self.project, self.lock_id = request, request.project, usual.lock_id
        #: With `--use-installed`, this holds a trial's pins on top of the user's packages.
        self.overlay = Overlay(usual, home / "overlay") if isinstance(usual, InstalledEnv) else None
        self._home = home
        # Each environment would need a build of its own of the project under test.
        count = 1 if request.suite_config.projects else KEPT_ENVS
        #: The text of the lock that each environment holds, from the least to the last used.
        self._folders = {home / f"env{number}": "" for number in range(count)}
        self._checked_out: tuple[str, Path] | None = None

    def run(
        self,
        commit: str | None,
        lock: Lock,
        only: tuple[str, ...] = (),
        *,
        check_order: bool = False,
    ) -> Run:
        """Run the tests in `only`, or all of them, on a commit's code and a lock's pins.

        A fault of the machine or the harness is raised, and so is an interruption, since none is
        evidence about the pins or the code. `check_order` is as in `RunRequest`.
        """
        project = self.project_at(commit)
        run = run_suite(
            replace(
                self.request,
                project=project,
                env=self._env(project, lock),
                variables=CHECKOUT_VARIABLES if commit else {},
                # With `-x`, the first red test would hide the others.
                pytest_args=(*self.request.pytest_args, "--maxfail=0"),
                only=only,
                check_paths=False,
                check_order=check_order,
                save_durations=not only,
            )
        )
        raise_if_interrupted(run)
        for problem in run.problems:
            if problem.exit_code == Exit.HARNESS:
                raise InternalError(problem.message, problem.fix)
            if problem.exit_code == Exit.MACHINE:
                raise MachineError(problem.message, problem.fix)
        return run

    def metadata(self, commit: str | None, lock: Lock) -> dict[str, str]:
        """Install a lock, and return the METADATA file of each of its pins."""
        with self._env(self.project_at(commit), lock).open() as env:
            found = packages.scan(env.sites)
            return {name: found[name].metadata() for name in lock.pins if name in found}

    def project_at(self, commit: str | None) -> Project:
        """Return the project at a commit, which is checked out if it is not already."""
        if commit is None:
            return self.project
        if not self._checked_out or self._checked_out[0] != commit:
            self._checked_out = None  # If the checkout fails halfway, it holds neither commit.
            tree = cache_folder("checkouts", bytes(self._home))
            self._checked_out = commit, check_out_project(self.project.root, commit, tree)
        return load_project(self._checked_out[1])

    def _env(self, project: Project, lock: Lock) -> Env:
        if self.request.suite_config.pixi:
            return PixiEnv(
                project, self.lock_id
            )  # pixi installs the code's own lock, and no other.
        if self.overlay:
            return OverlaidEnv(self.overlay, lock)
        return LockedEnv(project, self.lock_id, lock, self._folder_for(lock))

    def _folder_for(self, lock: Lock) -> Path:
        """Return the environment that holds these pins already, or else the one unused longest."""
        holding = (folder for folder, text in self._folders.items() if text == lock.text)
        folder = next(holding, next(iter(self._folders)))
        del self._folders[folder]
        self._folders[folder] = lock.text
        return folder
