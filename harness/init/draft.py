"""The first `harness.yaml` of a project, drafted from its files alone."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from harness.base import yamlfile
from harness.base.errors import InputError
from harness.base.files import read_text
from harness.config import CONFIG_NAME, OLDEST_MINOR, Config, Project
from harness.config.requirements import names_file
from harness.config.suite import DEFAULT_PLATFORM
from harness.envs.project.sources import Sources
from harness.init import gpu
from harness.init.dependencies import find_dependencies, options_in
from harness.init.floors import declared_floors
from harness.init.forge import find_forge, unusual_default_branch
from harness.init.other_tools.gitlab_stages import DEFAULT_STAGE, choose_stage, read_stages
from harness.init.other_tools.pixi import PixiChoice, choose_environments
from harness.init.other_tools.project_managers import poetry_ranges
from harness.init.other_tools.pytest_config import required_plugins
from harness.init.other_tools.translate import SuiteSettings, merge
from harness.init.other_tools.uv import Workspace
from harness.init.other_tools.xdist import find_workers
from harness.init.paths import find_collection
from harness.init.projects import find_projects
from harness.locks import suite_requirements
from harness.locks.pyproject import Metadata
from harness.locks.requirements import name_of
from harness.machine.platforms import this_platform
from harness.machine.pythons import RUNNING

NEWEST_MINOR = 14
_PYTHON_REQUIRES = re.compile(r"""python_requires *= *["']?([<>=!~][<>=!~\d.*, ]+)""")
_BARE = re.compile(r"[A-Za-z_.][\w./-]*")
#: The keys that say how tests run, which a pixi suite can have too.
_HOW_TESTS_RUN = ("paths", "pytest-args", "env", "workers")
_OF_THE_RESOLVER = ("constraints", "overrides", "resolution", "indexes")


@dataclass(frozen=True)
class Draft:
    """A `harness.yaml` that is not written yet, and notes on how it came about."""

    root: Path
    pythons: tuple[str, ...]
    #: The keys of the suite `cpu`. `gpu` has them too, and `cuda`. Empty if pixi runs all tests.
    suite: Mapping[str, Any]
    #: Where CI installs the harness from.
    install: str
    #: The requirements for each CUDA major. Without any, there is no suite `gpu`.
    cuda: Mapping[int, list[str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    stage: str = DEFAULT_STAGE
    #: The platforms of the suites `cpu` and `gpu`.
    platforms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The keys of each suite that runs in an environment of pixi, by the suite's name.
    of_pixi: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: Whether the text has a suite `oldest` in a comment, for the user to take up.
    offers_oldest: bool = False

    @property
    def text(self) -> str:
        """Return the file's text, without the keys that are empty."""
        lines = [f"pythons: {_inline_yaml(list(self.pythons))}", "suites:"]
        if self.suite:
            lines += ["  cpu: &cpu" if self.offers_oldest else "  cpu:", *self._keys_of("cpu")]
        if self.offers_oldest:
            python = _inline_yaml([self.pythons[0]])
            oldest = ["oldest:", "  <<: *cpu", "  resolution: oldest", f"  pythons: {python}"]
            lines += [f"  # {line}" for line in oldest]
        if self.cuda:
            lines += ["  gpu:", *self._keys_of("gpu"), "    cuda:"]
            lines += [
                f"      {major}: {_inline_yaml(requires)}" for major, requires in self.cuda.items()
            ]
        for name, keys in self.of_pixi.items():
            lines += [f"  {name}:", *_key_lines(keys)]
        return "\n".join([*lines, *self._forge_section, ""])

    @cached_property
    def _forge_section(self) -> list[str]:
        forge = find_forge(self.root)
        lines = [f"{forge}:", f"  install: {_inline_yaml(self.install)}"]
        if forge == "gitlab" and self.stage != DEFAULT_STAGE:
            lines.append(f"  stage: {_inline_yaml(self.stage)}")
        if forge == "github" and (branch := unusual_default_branch(self.root)):
            lines.append(f"  default-branch: {_inline_yaml(branch)}")
        return lines

    @property
    def project(self) -> Project:
        """Return the project that this text would make."""
        return Project(self.root, yamlfile.parse(self.text, CONFIG_NAME, Config).value)

    def noting(self, *notes: str) -> "Draft":
        """Return the draft with more notes."""
        return replace(self, notes=(*self.notes, *notes))

    def _keys_of(self, suite: str) -> list[str]:
        platforms = list(self.platforms.get(suite, ()))
        is_usual = platforms == [DEFAULT_PLATFORM]
        return _key_lines({**self.suite, "platform": None if is_usual else platforms})


def read_settings(metadata: Metadata) -> SuiteSettings:
    """Return what the project's other tools say of its tests and of how to resolve its packages."""
    root = metadata.folder
    settings = merge([Workspace.of(metadata).settings(), find_dependencies(metadata)])
    # A project that declares its dependencies has no need of a requirements.txt as well.
    if (root / "requirements.txt").is_file() and not metadata.dependencies:
        settings = merge([SuiteSettings(files=("requirements.txt",)), settings])
    bounds = filter(names_file, (*settings.constraints, *settings.overrides))
    return merge([settings, options_in(root, [*settings.files, *bounds])])


def draft_config(sources: Sources, install: str) -> Draft:
    """Draft a config from a project's files alone. Nothing is resolved yet."""
    metadata, root = sources.metadata, sources.metadata.folder
    settings, workspace = read_settings(metadata), Workspace.of(metadata)
    code = [".", *workspace.member_folders, *(path for path, _ in settings.folders)]
    collection = find_collection(root, sources.files, dict(settings.env), code)
    tested = [one for one in workspace.member_folders if collection.reaches(one, sources.files)]
    lists_packages = bool(settings.packages)
    under_test, settings = find_projects(sources, workspace, settings, tested)
    suite: dict[str, Any] = {
        "paths": list(collection.paths),
        "pytest-args": list(collection.pytest_args),
        "project": under_test,
        "requires-files": list(settings.files),
        "requires": list(settings.requires),
        "constraints": list(settings.constraints),
        "overrides": list(settings.overrides),
        "resolution": next(reversed(settings.resolution), None),
        "indexes": list(settings.indexes),
        "env": dict(settings.env),
        "workers": find_workers(metadata, settings.files),
    }
    stage, pixi = choose_stage(read_stages(root)), choose_environments(metadata)
    notes = (*collection.notes, *settings.notes, *pixi.notes)
    if (first := pixi.cpu or pixi.gpu) and not lists_packages:
        of_pixi = _pixi_suites(pixi, suite, "cpu", "gpu")
        if lost := ", ".join(key for key in _OF_THE_RESOLVER if suite[key]):
            notes += (f"the {lost} of other tools were left out, since pixi.lock decides them",)
        return Draft(root, (first.python,), {}, install, notes=notes, stage=stage, of_pixi=of_pixi)
    draft = Draft(
        root,
        _pythons(metadata),
        suite,
        install,
        notes=notes,
        stage=stage,
        platforms=_platforms(),
        of_pixi=_pixi_suites(pixi, suite, "pixi", "pixi-gpu"),
    )

    # The rest depends on which packages the draft asks for so far.
    asked = _asked(draft)
    names = set(map(name_of, asked))
    plugins = [text for text in required_plugins(metadata) if name_of(text) not in names]
    draft = replace(
        draft,
        suite=suite | {"requires": [*settings.requires, *plugins]},
        cuda=gpu.cuda_table(metadata, asked, sources.files),
    )
    return draft if suite["resolution"] else _offering_oldest(draft)


def _asked(draft: Draft) -> list[str]:
    """Return what the draft requires on any Python, as far as that can be read.

    A mistake in a requirements file is reported by locking, after the config is drafted.
    """
    for one in (draft, replace(draft, suite={**draft.suite, "requires-files": []})):
        project = one.project
        with suppress(InputError):
            return [
                text for lock in project.lock_files() for text in suite_requirements(project, lock)
            ]
    return []


def _platforms() -> dict[str, tuple[str, ...]]:
    """Return the usual platform of CI and this machine's. CUDA is only for Linux with glibc."""
    both = tuple(dict.fromkeys([DEFAULT_PLATFORM, this_platform()]))
    return {"cpu": both, "gpu": tuple(one for one in both if "manylinux" in one)}


def _pixi_suites(
    pixi: PixiChoice, suite: Mapping[str, Any], cpu: str, gpu: str
) -> dict[str, dict[str, Any]]:
    """Return a suite for each chosen environment, under the names `cpu` and `gpu`."""
    shared = {key: suite[key] for key in _HOW_TESTS_RUN}
    return {
        name: {**shared, "pixi": one.name, "cuda": {one.cuda: []} if one.cuda else None}
        for name, one in ((cpu, pixi.cpu), (gpu, pixi.gpu))
        if one
    }


def _offering_oldest(draft: Draft) -> Draft:
    """Offer the suite `oldest` if the project's own requirements have floors.

    It is only offered, since floors that nobody has tested are often wrong, and CI would be red.
    """
    floors = declared_floors(draft.project, "cpu")
    if not any(floors.values()):
        return draft
    text = (
        f"the project declares floors, which only a suite with 'resolution: oldest' tests. "
        f"To add one, uncomment 'oldest' in {CONFIG_NAME}, and run `harness lock` and `harness ci`"
    )
    if lacking := ", ".join(name for name in floors if not floors[name]):
        text += f". First give a floor to {lacking}, or the very first release is taken"
    return replace(draft, offers_oldest=True).noting(text)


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


def _key_lines(keys: Mapping[str, Any]) -> list[str]:
    """Return a line of a suite for each of these keys that is not empty."""
    return [
        f"    {key}: {_inline_yaml(value)}" for key, value in keys.items() if value or value == 0
    ]


def _inline_yaml(value: object) -> str:
    """Return a value as YAML on one line, with quotes only where they are needed."""
    if isinstance(value, list):
        return f"[{', '.join(map(_inline_yaml, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_inline_yaml(item)}' for key, item in value.items())}}}"
    bare = isinstance(value, str) and value.lower() != "null" and _BARE.fullmatch(value)
    return str(value) if bare else json.dumps(value, ensure_ascii=False)
