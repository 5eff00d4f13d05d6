"""Where trials run: environments and checkouts of their own, apart from the user's."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from msgspec import structs

from harness.base.checkouts import cache_folder
from harness.base.errors import Exit, InputError, InternalError, MachineError
from harness.base.git import git
from harness.config import CONFIG_NAME, Project, load_project
from harness.envs import Env, InstalledEnv, LockedEnv, Say, packages
from harness.envs.overlay import OverlaidEnv, Overlay
from harness.envs.pixi import PixiEnv
from harness.locks import Lock
from harness.model import Run, test_ids
from harness.runner import RunRequest, choose_env, raise_if_interrupted, run_suite
from harness.trials import ignored
from harness.trials.checkout import CHECKOUT_VARIABLES, Code, check_out_code, undo_writes
from harness.trials.selection import Selection, is_seed

#: A search returns to recent pins, above all when it confirms a culprit by running both of its
#: sides in turn. With this many environments, those trials install nothing.
KEPT_ENVS = 3
#: Likewise, the two sides of a commit are each checked out and built only once.
KEPT_CHECKOUTS = 2
EVERYTHING = Selection()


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


class LibraryFailed(MachineError):
    """A GPU library failed the first check. That is the machine's fault unless other pins work."""


class Workspace:
    """Runs one request again and again, on other pins and on the code of other commits.

    Wherever a method takes a commit or some `Code`, None stands for the user's working tree.
    """

    def __init__(self, request: RunRequest, usual: Env, home: Path) -> None:
        """`usual` is the environment that the request would get in a plain run."""
        #: It names its sanitizer, since the config of another commit may name another.
        self.request = replace(request, sanitize=request.sanitizer)
        self.project, self.lock_id = request.project, usual.lock_id
        #: With `--use-installed`, this holds a trial's pins on top of the user's packages.
        self.overlay = Overlay(usual, home / "overlay") if isinstance(usual, InstalledEnv) else None
        self._home = home
        #: The text of the lock in each environment, and the code in each checkout. Both are in the
        #: order from the least to the last used.
        self._envs: dict[Path, object] = {home / f"env{number}": "" for number in range(KEPT_ENVS)}
        self._trees: dict[Path, object] = {
            cache_folder("checkouts", bytes(home / str(number))): None
            for number in range(KEPT_CHECKOUTS)
        }

    def run(
        self,
        code: Code | None,
        lock: Lock,
        selection: Selection = EVERYTHING,
        *,
        check_order: bool = False,
        collect_only: bool = False,
    ) -> Run:
        """Run some tests on some code and a lock's pins.

        A fault of the machine or the harness is raised, and so is an interruption, since none is
        evidence about the pins or the code. The last two arguments are as in `RunRequest`.
        """
        request = selection.applied_to(self.request)
        project = self.checked_out(code)
        request = replace(
            request,
            project=_with_paths(project, request.suite, request.only) if code else project,
            env=self._env(code, lock),
            variables={**request.variables, **(CHECKOUT_VARIABLES if code else {})},
            # With `-x`, the first red test would hide the others.
            pytest_args=(*request.pytest_args, "--maxfail=0"),
            check_paths=False,
            check_order=check_order,
            collect_only=collect_only,
            save_durations=not request.only and not code,
        )
        run = run_suite(request)
        # These pins may lack the plugin that had drawn a seed.
        refusals = " ".join(one.message for one in run.problems if one.exit_code == Exit.INPUT)
        args = tuple(arg for arg in request.pytest_args if not (is_seed(arg) and arg in refusals))
        if args != request.pytest_args:
            run = run_suite(replace(request, pytest_args=args))
        if code:
            since = datetime.fromisoformat(run.started).timestamp()
            undo_writes(self.project.root, code, _take(self._trees, code), since)
        _raise_faults(run)
        return selection.with_todays_ids(run)

    def metadata(self, code: Code | None, lock: Lock) -> dict[str, str]:
        """Install a lock, and return the METADATA file of each of its pins."""
        with self._env(code, lock).open() as env:
            found = packages.scan(env.sites)
            return {name: found[name].metadata() for name in lock.pins if name in found}

    def project_at(self, commit: str | None) -> Project:
        """Return the project as it is at a commit."""
        return self.checked_out(Code(commit) if commit else None)

    def checked_out(self, code: Code | None) -> Project:
        """Return the project with some code, which is checked out if it is not already.

        Code from before the project had the suite gets today's config.
        """
        if code is None:
            return self.project
        tree = _take(self._trees, code)
        if self._trees[tree] != code:
            self._trees[tree] = None  # If the checkout fails halfway, it holds neither code.
            check_out_code(self.project.root, code, tree)
            ignored.bring(
                [name for name in self._ignored_data if name not in code.without], self._top, tree
            )
            self._trees[tree] = code
        root = tree / self.project.root.resolve().relative_to(self._top)
        if not root.is_dir():
            raise InputError(f"commit {code.commit[:12]} does not have the project's folder")
        own = load_project(root) if (root / CONFIG_NAME).exists() else None
        has_suite = own and self.request.suite in own.config.suites
        return own if own and has_suite else Project(root, self.project.config)

    @cached_property
    def _top(self) -> Path:
        return Path(git(self.project.root, "rev-parse", "--show-toplevel"))

    @cached_property
    def _ignored_data(self) -> list[str]:
        is_built = bool(self.request.suite_config.projects) and not self.overlay
        return ignored.ignored_data(self._top, is_built)

    def _env(self, code: Code | None, lock: Lock) -> Env:
        project = self.checked_out(code)
        if self.request.suite_config.pixi:
            # pixi installs the code's own lock, and no other.
            return PixiEnv(project, self.lock_id)
        if self.overlay:
            return OverlaidEnv(self.overlay, lock, project if code else None)
        if self.request.suite_config.projects:
            # An environment holds a build of the project, so each folder of code gets just one.
            name = f"env-{_take(self._trees, code).name}" if code else "env0"
            return LockedEnv(project, self.lock_id, lock, self._home / name)
        folder = _take(self._envs, lock.text)
        self._envs[folder] = lock.text
        return LockedEnv(project, self.lock_id, lock, folder)


def _take(folders: dict[Path, object], wanted: object) -> Path:
    """Return the folder that holds what is wanted, or else the one that was unused longest."""
    folder = next((one for one, held in folders.items() if held == wanted), next(iter(folders)))
    folders[folder] = folders.pop(folder)
    return folder


def _with_paths(project: Project, name: str, tests: Sequence[str]) -> Project:
    """Return a checkout's project with the suite's paths that it has, and those of some tests.

    The config may be today's, and the tests may have been elsewhere at the time.
    """
    suite = project.suite(name)
    present = [path for path in suite.paths if (project.root / test_ids.path_of(path)).exists()]
    if "--pyargs" in suite.pytest_args:
        return project
    files = dict.fromkeys(map(test_ids.path_of, tests))
    scopes = {os.path.normpath(path) for path in present}
    present += [
        file
        for file in files
        if (project.root / file).exists() and not test_ids.is_under(file, scopes)
    ]
    if not present or tuple(present) == suite.paths:
        return project
    suites = {**project.config.suites, name: structs.replace(suite, paths=tuple(present))}
    return replace(project, config=structs.replace(project.config, suites=suites))


def _raise_faults(run: Run) -> None:
    raise_if_interrupted(run)
    for problem in run.problems:
        if problem.exit_code == Exit.HARNESS:
            raise InternalError(problem.message, problem.fix)
        if problem.library:
            raise LibraryFailed(problem.message, problem.fix)
        if problem.exit_code == Exit.MACHINE:
            raise MachineError(problem.message, problem.fix)
