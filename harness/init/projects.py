"""The `project` of a suite: the project in the root, and the local packages that it needs."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from packaging.requirements import Requirement

from harness.base.errors import InputError
from harness.envs.project.sources import Sources
from harness.init.dependencies import find_dependencies
from harness.init.other_tools.translate import (
    EVERY_PACKAGE,
    SuiteSettings,
    is_project,
    left_out,
    merge,
    note,
)
from harness.init.other_tools.uv import Workspace
from harness.locks import normalise
from harness.locks.pip_files import read_requirements
from harness.locks.pyproject import Metadata, read_metadata
from harness.locks.requirements import name_of, parse_requirement

#: The value of a suite's `project`: one project or a list, each as its folder or as its keys.
ProjectKey = str | dict[str, Any] | list[str | dict[str, Any]] | None


def find_projects(
    sources: Sources, workspace: Workspace, settings: SuiteSettings, tested: Collection[str]
) -> tuple[ProjectKey, SuiteSettings]:
    """Return the suite's `project`, and the settings with all that those projects add.

    It lists the root, the members of the workspace in `tested`, and each folder that one of them
    requires. A root that is only the top of a workspace brings every member.
    """
    root, is_virtual = sources.root, not sources.metadata.table("project")
    start = {".": settings}
    for folder in workspace.member_folders:
        if folder in tested:
            start.setdefault(folder, _for_tests_of(read_metadata(root / folder), folder))
        elif is_virtual and not folder.startswith(".."):
            start.setdefault(folder, SuiteSettings())
    chosen, added = _with_required(sources, workspace, start)
    # Only the root has the extras and groups of `settings`.
    found = merge(
        [settings, *(replace(one, extras=(), groups=()) for one in chosen.values()), added]
    )
    required = {folder for folder, _ in found.folders}
    listed, parts = [], [found]
    unmatched = set(found.not_isolated) - {EVERY_PACKAGE}
    for folder, own in chosen.items():
        metadata = read_metadata(root / folder)
        keys = _keys_of(Sources(root, metadata), own, is_required=folder in required)
        if keys is None:
            continue
        if "install" not in keys and {EVERY_PACKAGE, metadata.name} & {*found.not_isolated}:
            keys["build-isolation"] = False
            parts.append(SuiteSettings(requires=_build_requires(metadata)))
            unmatched.discard(metadata.name)
        listed.append({"path": folder, **keys} if keys and folder != "." else keys or folder)
        if not metadata.folder.resolve().is_relative_to(sources.checkout or root):
            parts.append(note(folder, "it lies outside the repository, and CI will need it there"))
    if unmatched or EVERY_PACKAGE in found.not_isolated:
        whom = ", ".join(sorted(unmatched)) or "packages from an index"
        why = "only a project under test can be built that way"
        parts.append(note("no-build-isolation", f"it was left out for {whom}, since {why}"))
    if others := [one for one in workspace.member_folders if one not in chosen]:
        parts.append(left_out("[tool.uv.workspace]", f"each of {', '.join(others)}", "project"))
    return (listed if len(listed) > 1 else next(iter(listed), None)), merge(parts)


def _for_tests_of(metadata: Metadata, folder: str) -> SuiteSettings:
    """Return the packages that the tests of a workspace's member need."""
    own = find_dependencies(metadata)
    return SuiteSettings(
        extras=own.extras,
        groups=own.groups,
        requires=own.requires,
        files=tuple(os.path.normpath(f"{folder}/{name}") for name in own.files),
        folders=tuple((os.path.normpath(f"{folder}/{path}"), more) for path, more in own.folders),
        notes=tuple(f"{folder}: {text}" for text in own.notes),
    )


def _with_required(
    sources: Sources, workspace: Workspace, start: dict[str, SuiteSettings]
) -> tuple[dict[str, SuiteSettings], SuiteSettings]:
    """Follow the projects' requirements to local folders, until they bring no new one.

    Return what is chosen of each folder, and what the sources of their requirements add.
    """
    chosen = dict(start)
    # This has the extras that some project asks of each package.
    asked: dict[str, frozenset[str]] = {}
    while True:
        before, parts = (dict(chosen), dict(asked)), []
        for folder, own in list(chosen.items()):
            metadata = read_metadata(sources.root / folder)
            requirements = _requirements(sources, metadata, own, asked.get(metadata.name, ()))
            for requirement in requirements:
                name = name_of(requirement)
                asked[name] = asked.get(name, frozenset()) | requirement.extras
            names = {*map(name_of, requirements), *_source_names(metadata)}
            of_uv = workspace.sources(metadata, names, own)
            parts += [of_uv, workspace.unused_sources(metadata, names, own)]
            for path, extras in (*own.folders, *of_uv.folders):
                if is_project(sources.root / path):
                    known = chosen.get(path, SuiteSettings())
                    chosen[path] = merge([known, SuiteSettings(extras=extras)])
                else:
                    what = "it was left out, since it is no folder with a Python project"
                    parts.append(note(path, f"{what}; a package of its name comes from the index"))
        if before == (chosen, asked):
            return chosen, merge(parts)


def _source_names(metadata: Metadata) -> list[str]:
    """Return the packages that have a source, if only a build can tell which ones are required."""
    return list(metadata.uv_sources) if metadata.dependencies is None else []


def _requirements(
    sources: Sources, metadata: Metadata, chosen: SuiteSettings, more_extras: Iterable[str]
) -> list[Requirement]:
    """Return what a project requires in the suite. Locking reports any line that is not valid."""
    texts = [*(metadata.dependencies or ()), *chosen.requires, *chosen.overrides]
    for extra in (*chosen.extras, *more_extras):
        texts += metadata.extras.get(normalise(extra), ())
    with suppress(InputError):
        for group in chosen.groups:
            texts += metadata.group(group)
        for name in chosen.files:
            texts += read_requirements(sources.root / name)
    found = []
    for text in texts:
        with suppress(InputError):
            found.append(parse_requirement(text, metadata.where))
    return found


def _keys_of(
    sources: Sources, chosen: SuiteSettings, *, is_required: bool
) -> dict[str, Any] | None:
    """Return the keys of one project other than its path, or None if the folder has no project.

    A project that can't be built, or says that it is no package, gets `install: false`.
    """
    metadata = sources.metadata
    has_setup_py = (metadata.folder / "setup.py").is_file()
    of_poetry = metadata.table("tool", "poetry")
    has_setup_cfg = (metadata.folder / "setup.cfg").is_file() and metadata.table("build-system")
    if not (
        has_setup_py or of_poetry or has_setup_cfg or metadata.table("project") or chosen.groups
    ):
        return None
    has_plain_layout = len(sources.packages()) == 1 or (metadata.folder / "src").is_dir()
    builds = (
        has_setup_py
        or is_required
        or metadata.table("build-system")
        or (has_plain_layout and metadata.table("project"))
    )
    package_flags = metadata.table("tool", "uv").get("package"), of_poetry.get("package-mode")
    keys: dict[str, Any] = {"extras": list(chosen.extras), "groups": list(chosen.groups)}
    keys = {key: value for key, value in keys.items() if value}
    if not builds or False in package_flags:
        keys["install"] = False
    return keys


def _build_requires(metadata: Metadata) -> tuple[str, ...]:
    """Return what the lock must hold for a project to be built with no environment of its own."""
    backend = str(metadata.table("build-system").get("build-backend", ""))
    # Hatchling asks for this one only once it is building an editable wheel.
    return (*metadata.build_requires, *(["editables"] if backend.startswith("hatchling") else []))
