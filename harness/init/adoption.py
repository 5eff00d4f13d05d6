"""The plan of `harness init`: the files to add, and the notes for the user."""

import json
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.base import git
from harness.base.errors import HarnessError, InputError, MachineError
from harness.ci.github import files as github_files
from harness.ci.gitlab import CI_FILE, INCLUDE, JOBS_FILE, includes_jobs, render_jobs
from harness.config import CONFIG_NAME, Project, load_project
from harness.envs.project.sources import Sources
from harness.init import gpu
from harness.init.draft import draft_config, read_settings
from harness.init.forge import find_forge
from harness.init.install_source import WHEEL_PATH, find_install_source
from harness.init.lock_failure import explain
from harness.init.locking import Locker
from harness.init.noxfile import NOXFILE, OWN_NOXFILE, noxfile_text
from harness.init.other_tools.gitlab_stages import BUILT_IN_STAGES, DEFAULT_STAGE, read_stages
from harness.init.other_tools.lock_files import find_lock_file
from harness.init.other_tools.translate import optional_text
from harness.init.other_tools.uv import Workspace
from harness.init.paths import FIRST_FOLDER, is_test_file
from harness.locks import Lock, Pin, current_lock, parse_lock
from harness.locks.pyproject import Metadata, read_metadata
from harness.model import LockId

_LEDGER_TEXT = """\
# Tests that are known to fail, and how. `harness broken add --reason TEXT` lists those of the
# last run. An entry looks like this:
#
# - test: tests/test_io.py::test_read[gzip-*]
#   reason: The reader does not know gzip yet.
#   raises: NotImplementedError
"""
_FIRST_TEST = '''\
"""A first test, so that the suite has something to run. Replace it with your own."""

import importlib.metadata


def test_the_environment_has_pytest():
    assert importlib.metadata.version("pytest")
'''


@dataclass
class Adoption:
    """All that `harness init` is going to write and say. The steps of the plan fill it in."""

    project: Project
    #: The content of each file to add, by its path from the root. None of them exists yet.
    files: dict[str, str | bytes] = field(default_factory=dict)
    #: What the user should know, or has to do by hand.
    notes: list[str] = field(default_factory=list)
    #: The command that runs nox with our sessions.
    nox: str = "nox"
    #: The suite to run first, with a shell comment if it needs a GPU.
    first_suite: str = ""
    #: Why the locks can't be made. The files are then only those that don't depend on the config.
    failure: HarnessError | None = None

    @property
    def is_new(self) -> bool:
        """Say whether this plan brings the config, the sessions or all of the locks."""
        locks = {lock_id.path for lock_id in self.project.lock_files()}
        is_first = bool({CONFIG_NAME, NOXFILE, OWN_NOXFILE} & self.files.keys())
        return is_first or (bool(locks) and locks <= self.files.keys())

    def add(self, name: str, content: str | bytes) -> None:
        """Plan a file, unless the project has one of that name already."""
        if not self.has(name):
            self.files[name] = content

    def has(self, name: str) -> bool:
        """Say whether the project has this path on disk, if only as a broken link."""
        path = self.project.root / name
        return path.exists() or path.is_symlink()

    def has_told(self, note: str) -> bool:
        """Say whether there is this note already, or another on the same line of a file."""
        place = re.match(r"\S+:\d+: ", note)
        return any(one == note or (place and one.startswith(place[0])) for one in self.notes)

    def text(self, name: str) -> str:
        """Return the text of a file on disk, which is empty if there is no such file."""
        return optional_text(self.project.root / name)


def plan_adoption(root: Path) -> Adoption:
    """Plan the files that the project in `root` lacks, and write nothing.

    If it has a `harness.yaml` already, that is used as it is, and only what is missing is planned.
    """
    sources = Sources(root, read_metadata(root))
    locker = _locker(sources.metadata)
    if (root / CONFIG_NAME).exists():
        adoption, locks = _with_own_config(load_project(root), locker)
    else:
        adoption, locks = _with_new_config(sources, locker)
    if adoption.failure:
        return adoption
    for lock_id, lock in locks.items():
        adoption.add(lock_id.path, lock.text)
        adoption.notes += [text for text in lock.notes if not adoption.has_told(text)]
        if locker.lock_file and (moved := _moved_pins(locker.seed(lock_id), lock)):
            adoption.notes.append(
                f"{lock_id.path} could not keep {moved} of {locker.lock_file.name}"
            )
    _check_cuda(adoption, locks)
    adoption.add(adoption.project.config.ledger, _LEDGER_TEXT)
    source = _add_install_source(adoption)
    _add_sessions(adoption, source)
    _add_jobs(adoption)
    _check_stage(adoption)
    _check_runners(adoption)
    _choose_first_suite(adoption, sources)
    _check_package_discovery(adoption, sources)
    _check_gitignore(adoption)
    return adoption


def _locker(metadata: Metadata) -> Locker:
    """Return what makes the first locks: from another tool's lock, or else as of its date."""
    with suppress(InputError):  # Drafting reports the mistake, and a config has no need of these.
        top = Workspace.of(metadata).top.folder
        if lock_file := find_lock_file(metadata.folder) or find_lock_file(top):
            return Locker(lock_file)
        return Locker(as_of=next(reversed(read_settings(metadata).as_of), None))
    return Locker(find_lock_file(metadata.folder))


def _with_own_config(project: Project, locker: Locker) -> tuple[Adoption, dict[LockId, Lock]]:
    """Start the plan of a project that has a config, and resolve the locks that it lacks."""
    adoption = Adoption(project)
    old = [one for one in project.lock_files() if adoption.has(one.path)]
    missing = [one for one in project.lock_files() if one not in old]
    if old:
        locker = replace(locker, as_of=None)  # A new lock keeps to the pins of the others.
        _check_old_locks(adoption, old)
    try:
        return adoption, locker.plan(project, missing)
    except InputError as error:
        adoption.failure = explain(error, project, adoption.text(CONFIG_NAME), locker)
        return adoption, {}


def _check_old_locks(adoption: Adoption, old: list[LockId]) -> None:
    """Name the first lock on disk that no run would accept, since `init` changes no file."""
    try:
        for lock_id in old:
            current_lock(adoption.project, lock_id)
    except InputError as error:
        adoption.notes.append(f"{error.message}; run `harness lock`")


def _with_new_config(sources: Sources, locker: Locker) -> tuple[Adoption, dict[LockId, Lock]]:
    """Start the plan with a new config, which is planned even if its locks can't be made."""
    draft, failure = draft_config(sources, find_install_source().install), None
    locks: dict[LockId, Lock] = {}
    try:
        draft = locker.with_bundled_cuda(draft)
        draft, locks = locker.lock_draft(draft)
    except (InputError, MachineError) as error:
        failure = explain(error, draft.project, draft.text, locker)
        if failure is error and isinstance(error, MachineError):
            raise  # No line is to blame, and the next try will draft a better config.
    adoption = Adoption(
        draft.project, {CONFIG_NAME: draft.text}, list(draft.notes), failure=failure
    )
    paths = {suite.paths for suite in adoption.project.config.suites.values()}
    if paths == {(FIRST_FOLDER,)} and not any(sources.root.glob(f"{FIRST_FOLDER}/**/*.py")):
        adoption.add(f"{FIRST_FOLDER}/test_first.py", _FIRST_TEST)
    return adoption, locks


def _moved_pins(kept: dict[str, Pin], lock: Lock) -> str:
    """Name the pins of another tool's lock that the new lock has at another version."""
    pairs = [(kept[name], pin) for name, pin in lock.pins.items() if name in kept]
    return ", ".join(f"{old.name} {old.label}" for old, new in pairs if not old.same_release(new))


def _check_cuda(adoption: Adoption, locks: dict[LockId, Lock]) -> None:
    """Warn of a CUDA major beside another that the packages bring along without being asked.

    A draft whose locks failed could not learn of that, so its config may list both.
    """
    brought = {gpu.bundled_cuda(lock) for lock_id, lock in locks.items() if not lock_id.cuda}
    listed = {lock_id.cuda for lock_id in locks if lock_id.cuda}
    if len(brought) == 1 and (major := brought.pop()) and listed - {major}:
        adoption.notes.append(
            f"the project's packages bring CUDA {major} along, which may clash with any other; "
            f"keep only {major} under 'cuda' in {CONFIG_NAME}, "
            "and run `harness lock` and `harness ci`"
        )


def _add_install_source(adoption: Adoption) -> str:
    """Return where to install the harness from, and add its wheel if that is needed."""
    stated = adoption.project.config.github_install
    if stated and (stated != f"./{WHEEL_PATH}" or adoption.has(WHEEL_PATH)):
        return stated
    source = find_install_source(as_wheel=bool(stated))
    has_sessions = "harness.sessions" in adoption.text(NOXFILE) + adoption.text(OWN_NOXFILE)
    if source.wheel and (stated or not has_sessions):
        adoption.add(WHEEL_PATH, source.wheel)
    return source.install


def _add_sessions(adoption: Adoption, source: str) -> None:
    """Add the nox sessions: as the noxfile, or beside the project's own noxfile."""
    theirs, ours = adoption.text(NOXFILE), noxfile_text(source)
    if not adoption.has(NOXFILE):
        adoption.add(NOXFILE, ours)
    elif "harness.sessions" not in theirs:
        adoption.add(OWN_NOXFILE, ours)
        if OWN_NOXFILE not in theirs:
            adoption.nox = f"nox -f {OWN_NOXFILE}"
            lines = f'import runpy\nrunpy.run_path("{OWN_NOXFILE}")\n'
            adoption.notes.append(_lines_to_add(NOXFILE, "for plain `nox -s cpu`", lines))


def _add_jobs(adoption: Adoption) -> None:
    """Add the CI jobs of each forge that the config has a section for."""
    project = adoption.project
    if not project.config.github_install:
        forge = "github" if project.config.github else find_forge(project.root)
        fix = f"add '{forge}: {{install: SOURCE}}' to {CONFIG_NAME} and run `harness ci`"
        if not adoption.has(JOBS_FILE):
            adoption.notes.append(f"for CI jobs, {fix}")
        return
    if project.config.github:
        for name, text in github_files.wanted_files(project).items():
            adoption.add(name, text)
    if project.config.gitlab.install:
        _add_gitlab_jobs(adoption)


def _add_gitlab_jobs(adoption: Adoption) -> None:
    """Add GitLab's jobs, and the CI file that includes them."""
    adoption.add(JOBS_FILE, render_jobs(adoption.project))
    adoption.add(CI_FILE, INCLUDE)
    if adoption.has(CI_FILE) and not includes_jobs(adoption.text(CI_FILE)):
        adoption.notes.append(_lines_to_add(CI_FILE, "for the CI jobs", INCLUDE))


def _check_stage(adoption: Adoption) -> None:
    """Tell the user if the pipeline lacks the jobs' stage, or if we chose an unusual one."""
    settings, listed = adoption.project.config.gitlab, read_stages(adoption.project.root)
    if not settings.install or listed is None:
        return
    if settings.stage not in [*listed, *BUILT_IN_STAGES]:
        adoption.notes.append(
            f"GitLab will refuse the CI jobs: add '{settings.stage}' to the 'stages' of {CI_FILE}, "
            f"or set 'gitlab.stage' in {CONFIG_NAME} to one of them and run `harness ci`"
        )
    elif settings.stage != DEFAULT_STAGE and CONFIG_NAME in adoption.files:
        adoption.notes.append(
            f"{CI_FILE} has no stage '{DEFAULT_STAGE}', so the CI jobs are in '{settings.stage}'; "
            f"for another, change 'gitlab.stage' in {CONFIG_NAME} and run `harness ci`"
        )


def _check_runners(adoption: Adoption) -> None:
    """Tell the user that a second platform in a new config needs CI runners of its own."""
    forge = "github" if adoption.project.config.github else "gitlab"
    for name, suite in adoption.project.config.suites.items():
        if CONFIG_NAME in adoption.files and (others := suite.platforms[1:]):
            adoption.notes.append(
                f"the suite '{name}' is also locked for this machine, {others[0]}, and has CI jobs "
                f"for it. If no runner is of that kind, set '{forge}.jobs.{name}.platforms' to "
                f"[{suite.platforms[0]}] in {CONFIG_NAME} and run `harness ci`"
            )


def _choose_first_suite(adoption: Adoption, sources: Sources) -> None:
    """Suggest the first suite, or a GPU suite with the same tests if they seem to need a GPU."""
    project = adoption.project
    name, suite = next(iter(project.config.suites.items()))
    adoption.first_suite = name
    gpu_suites = [
        other_name
        for other_name, other in project.config.suites.items()
        if other.needs_gpu and other.paths == suite.paths
    ]
    if suite.needs_gpu or not suite.has_lock_files or not gpu_suites:
        return
    path = next(lock_id.path for lock_id in project.lock_ids() if lock_id.suite == name)
    tests = filter(is_test_file, sources.files)
    files = [name for name in tests if any(Path(name).is_relative_to(p) for p in suite.paths)]
    text = str(adoption.files.get(path) or adoption.text(path))
    try:
        lock = parse_lock(text, path)
    except InputError:
        return  # A run will say what is wrong with the lock.
    if why := gpu.reason_to_need_gpu(project.root, files, lock):
        adoption.first_suite = f"{gpu_suites[0]}  # on a machine with a GPU"
        adoption.notes.append(
            f"{why}, and the suite '{name}' has the same tests as '{gpu_suites[0]}'. "
            f"In {CONFIG_NAME}, narrow its 'paths' to the tests that need no GPU, or remove it "
            "and run `harness ci`. Or mark the others with @pytest.mark.gpu, and import the "
            "library with pytest.importorskip"
        )


def _check_package_discovery(adoption: Adoption, sources: Sources) -> None:
    """Warn if setuptools would take `lockfiles/` for a package in the project's own builds."""
    if sources.discovers_packages and (tops := list(sources.packages())):
        if (sources.metadata.folder / f"{tops[0]}.py").exists():
            lines = f"[tool.setuptools]\npy-modules = {json.dumps(tops)}\n"
        else:
            patterns = json.dumps([f"{top}*" for top in tops])
            lines = f"[tool.setuptools.packages.find]\ninclude = {patterns}\n"
        why = "so that setuptools does not take lockfiles/ for a package in your own builds"
        adoption.notes.append(_lines_to_add("pyproject.toml", why, lines))


def _check_gitignore(adoption: Adoption) -> None:
    """Warn of new files that git ignores, which would be missing on every other machine."""
    if adoption.files and shutil.which("git"):
        ignored = git.try_git(adoption.project.root, "check-ignore", "--", *adoption.files)
        if ignored.code == 0:
            names = " ".join(ignored.stdout.split())
            adoption.notes.append(f"git ignores files that others will need: git add -f {names}")


def _lines_to_add(name: str, why: str, lines: str) -> str:
    return f"{why}, add these lines to {name}:\n\n{lines}"
