"""The first `harness.yaml` of a project, and its locks."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from harness.base import yamlfile
from harness.base.errors import InputError
from harness.base.files import read_text
from harness.config import CONFIG_NAME, OLDEST_MINOR, Config, Project
from harness.envs.project.sources import Sources
from harness.init import gpu
from harness.init.dependencies import find_dependencies, unread_options
from harness.init.other_tools.gitlab_stages import DEFAULT_STAGE, choose_stage, read_stages
from harness.init.other_tools.project_managers import poetry_ranges, uv_sources
from harness.init.other_tools.pytest_config import find_test_paths, required_plugins
from harness.init.other_tools.translate import (
    SuiteSettings,
)
from harness.init.other_tools.xdist import find_workers
from harness.locks import Lock, Pin, Unresolvable, suite_requirements
from harness.locks.pyproject import Metadata
from harness.locks.requirements import name_of
from harness.locks.resolution.plan import plan_locks
from harness.machine.pythons import RUNNING
from harness.model import LockId

NEWEST_MINOR = 14
_PYTHON_REQUIRES = re.compile(r"""python_requires *= *["']?([<>=!~][<>=!~\d.*, ]+)""")
_BARE = re.compile(r"[A-Za-z_.][\w./-]*")
#: Gives the pins that a lock should keep if it can.
Seed = Callable[[LockId], Mapping[str, Pin]]


@dataclass(frozen=True)
class Draft:
    """A `harness.yaml` that is not written yet, and notes on how it came about."""

    root: Path
    pythons: tuple[str, ...]
    #: The keys of the suite `cpu`. `gpu` has them too, and `cuda`.
    suite: Mapping[str, Any]
    #: Where CI installs the harness from.
    install: str
    #: The requirements for each CUDA major. Without any, there is no suite `gpu`.
    cuda: Mapping[int, list[str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    stage: str = DEFAULT_STAGE

    @property
    def text(self) -> str:
        """Return the file's text, without the keys that are empty."""
        keys = [
            f"    {key}: {_inline_yaml(value)}"
            for key, value in self.suite.items()
            if value or value == 0
        ]
        lines = [f"pythons: {_inline_yaml(list(self.pythons))}", "suites:", "  cpu:", *keys]
        if self.cuda:
            lines += ["  gpu:", *keys, "    cuda:"]
            lines += [
                f"      {major}: {_inline_yaml(requires)}" for major, requires in self.cuda.items()
            ]
        lines += ["gitlab:", f"  install: {_inline_yaml(self.install)}"]
        if self.stage != DEFAULT_STAGE:
            lines.append(f"  stage: {_inline_yaml(self.stage)}")
        return "\n".join([*lines, ""])

    @property
    def project(self) -> Project:
        """Return the project that this text would make."""
        return Project(self.root, yamlfile.parse(self.text, CONFIG_NAME, Config).value)


def draft_config(sources: Sources, install: str) -> Draft:
    """Draft a config from a project's files alone. Nothing is resolved yet."""
    metadata, root = sources.metadata, sources.metadata.folder
    settings = find_dependencies(metadata)
    under_test = _under_test(sources, settings)
    files = list(settings.files)
    # A project that declares its dependencies has no need of a requirements.txt as well.
    if (root / "requirements.txt").is_file() and not (under_test and metadata.dependencies):
        files = list(dict.fromkeys(["requirements.txt", *files]))
    suite: dict[str, Any] = {
        "paths": find_test_paths(metadata, sources.files) or ["tests"],
        "project": under_test,
        "requires-files": files,
        "requires": list(settings.requires),
        "env": dict(settings.env),
        "workers": find_workers(metadata, files),
    }
    draft = Draft(root, _pythons(metadata), suite, install, stage=choose_stage(read_stages(root)))

    # The rest depends on which packages the draft asks for so far.
    project = draft.project
    asked = [
        text for lock_id in project.lock_ids() for text in suite_requirements(project, lock_id)
    ]
    names = set(map(name_of, asked))
    of_uv = uv_sources(metadata, names)
    plugins = [text for text in required_plugins(metadata) if name_of(text) not in names]
    requires = [*settings.requires, *plugins, *of_uv.requires]
    return replace(
        draft,
        suite=suite | {"requires": requires, "indexes": list(of_uv.indexes)},
        notes=(*of_uv.notes, *settings.notes, *unread_options(root, files).notes),
        cuda=gpu.cuda_table(metadata, asked, sources.files),
    )


def lock_draft(draft: Draft, seed: Seed) -> tuple[Draft, dict[LockId, Lock]]:
    """Resolve a draft's locks, and return them with the draft as it had to be changed.

    Each Python and CUDA major that can't be resolved is left out, with a note.
    """
    if draft.cuda and (major := _bundled_cuda(draft, seed)):
        # Any other major would drag PyTorch back to a release for it, in every suite.
        fitting = draft.cuda.get(major, ["torch"] if _only_torch(draft) else None)
        if fitting is not None:
            # CuPy finds the libraries that PyTorch brings, and its own would conflict with them.
            draft = replace(draft, cuda={major: [text.replace("[ctk]", "") for text in fitting]})
    try:
        return draft, plan_locks(draft.project, seed=seed)
    except Unresolvable:
        draft = _without_unresolvable(draft, seed)
        return draft, plan_locks(draft.project, seed=seed)


def _only_torch(draft: Draft) -> bool:
    return list(draft.cuda.values()) == [["torch"]]


def _bundled_cuda(draft: Draft, seed: Seed) -> int | None:
    """Resolve one lock, to learn which CUDA major its packages bring along, if any."""
    python = RUNNING if RUNNING in draft.pythons else draft.pythons[-1]
    lock_id = (
        LockId("gpu", python, min(draft.cuda)) if _only_torch(draft) else LockId("cpu", python)
    )
    try:
        return gpu.bundled_cuda(plan_locks(draft.project, only=[lock_id], seed=seed)[lock_id])
    except Unresolvable:
        return None


def _without_unresolvable(draft: Draft, seed: Seed) -> Draft:
    """Try each lock alone, and leave out the Pythons and CUDA majors that fail.

    If no Python is left, it raises the error of the running one, or else of the first.
    """
    project, failed = draft.project, {}
    for lock_id in project.lock_ids():
        try:
            plan_locks(project, only=[lock_id], seed=seed)
        except Unresolvable as error:
            failed[lock_id] = error
    pythons = [python for python in draft.pythons if LockId("cpu", python) not in failed]
    if not pythons:
        raise failed.get(LockId("cpu", RUNNING)) or next(iter(failed.values()))
    # The Python in use is worth more than a CUDA major.
    main = RUNNING if RUNNING in pythons else pythons[-1]
    cuda = {
        major: requires
        for major, requires in draft.cuda.items()
        if LockId("gpu", main, major) not in failed
    }
    pythons = [
        python
        for python in pythons
        if not any(LockId("gpu", python, major) in failed for major in cuda)
    ]
    causes: dict[str, Unresolvable] = {}
    for lock_id, cause in failed.items():
        lost_major = lock_id.cuda is not None and lock_id.cuda not in cuda
        what = f"CUDA {lock_id.cuda}" if lost_major else f"Python {lock_id.python}"
        causes.setdefault(what, cause)
    notes = [f"{what} was left out, since {causes[what].message}" for what in sorted(causes)]
    return replace(draft, pythons=tuple(pythons), cuda=cuda, notes=(*draft.notes, *notes))


def _under_test(sources: Sources, settings: SuiteSettings) -> str | dict[str, Any] | None:
    """Return the suite's `project` key, or None if the folder is not a Python project.

    A project that can't be built, or says that it is no package, gets `install: false`.
    """
    metadata = sources.metadata
    has_setup_py = (metadata.folder / "setup.py").is_file()
    of_poetry = metadata.table("tool", "poetry")
    has_setup_cfg = (metadata.folder / "setup.cfg").is_file() and metadata.table("build-system")
    if not (
        has_setup_py or of_poetry or has_setup_cfg or metadata.table("project") or settings.groups
    ):
        return None
    has_plain_layout = len(sources.packages()) == 1 or (metadata.folder / "src").is_dir()
    builds = (
        has_setup_py
        or metadata.table("build-system")
        or (has_plain_layout and metadata.table("project"))
    )
    package_flags = metadata.table("tool", "uv").get("package"), of_poetry.get("package-mode")
    keys: dict[str, Any] = {"extras": list(settings.extras), "groups": list(settings.groups)}
    keys = {key: value for key, value in keys.items() if value}
    if not builds or False in package_flags:
        keys["install"] = False
    return keys or "."


def _pythons(metadata: Metadata) -> tuple[str, ...]:
    """Return each Python that the project allows, or the running one if it does not say."""
    stated = metadata.table("project").get("requires-python")
    for path in (metadata.folder / "setup.cfg", metadata.folder / "setup.py"):
        if not stated and path.is_file() and (match := _PYTHON_REQUIRES.search(read_text(path))):
            stated = match[1].rstrip(", ")
    of_poetry = not stated and metadata.table("tool", "poetry", "dependencies").get("python")
    stated = stated or of_poetry
    if not stated or of_poetry == "*":
        return (RUNNING,)
    try:
        allowed = poetry_ranges(stated) if of_poetry else [SpecifierSet(str(stated))]
    except ValueError:
        message = f"{metadata.where}: requires-python is {stated!r}, which is no version range"
        raise InputError(message, 'write it like ">=3.10"') from None
    minors = range(OLDEST_MINOR, max(NEWEST_MINOR, int(RUNNING.partition(".")[2])) + 1)
    fit = [
        f"3.{minor}"
        for minor in minors
        if any(f"3.{minor}.{patch}" in one for one in allowed for patch in range(30))
    ]
    if not fit:
        message = f"{metadata.where} requires Python {stated}, and harness tests 3.{OLDEST_MINOR}"
        raise InputError(f"{message} to 3.{minors[-1]}", f"write {CONFIG_NAME} by hand")
    return tuple(fit)


def _inline_yaml(value: object) -> str:
    """Return a value as YAML on one line, with quotes only where they are needed."""
    if isinstance(value, list):
        return f"[{', '.join(map(_inline_yaml, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_inline_yaml(item)}' for key, item in value.items())}}}"
    bare = isinstance(value, str) and value.lower() != "null" and _BARE.fullmatch(value)
    return str(value) if bare else json.dumps(value, ensure_ascii=False)
