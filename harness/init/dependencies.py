"""The choice of what a project's tests need, from all the places where projects list that."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from harness.base.files import read_text
from harness.init.other_tools import hatch, project_managers, tox, uv
from harness.init.other_tools.resolver import from_flags
from harness.init.other_tools.translate import (
    SuiteSettings,
    from_requirement,
    ini_section,
    left_out,
    merge,
    note,
    optional_text,
)
from harness.locks import normalise
from harness.locks.pyproject import Metadata
from harness.locks.requirements import is_index_option, logical_lines

# These are the usual names of extras, groups, environments and requirements files.
_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPMENT = ("dev", "develop", "development")
_REQUIREMENTS_FILES = (
    "requirements[-_.]{}.txt",
    "{}[-_]requirements.txt",
    "requirements/{}.txt",
    "{}/requirements.txt",
)


def find_dependencies(metadata: Metadata) -> SuiteSettings:
    """Return the packages, the variables and the resolver's settings that a project's tests need.

    The packages are those named for tests, or else those named for development, or else those that
    tox installs. A note names the packages that only a later one of these has.
    """
    of_tox = tox.base_environment(metadata)
    ranked = {
        "for tests": _named_for_tests(metadata),
        "for development": _named_for_development(metadata),
        "for tox": of_tox,
    }
    # The other settings of tox and Hatch are for the tests, wherever their packages are listed.
    taken = [of_tox.without_packages, hatch.test_settings(metadata, _FOR_TESTS)]
    notes = []
    packages: tuple[str, ...] = ()
    for purpose, given in ranked.items():
        settings = _without_unknown_names(metadata, given)
        if not packages:
            taken.append(settings)
            packages = settings.packages
        elif unused := [one for one in settings.packages if one not in packages]:
            notes.append(left_out(f"listed only {purpose}", ", ".join(unused), "requires"))
    others = project_managers.poetry_sources(metadata), project_managers.pdm_settings(metadata)
    return merge([*taken, *notes, *others])


def options_in(root: Path, files: Iterable[str]) -> SuiteSettings:
    """Translate what these requirements files say that a lock does not take from them.

    That is where packages come from, and the extras on a line for the project itself.
    """
    parts = []
    for name in _with_included(root, files):
        for number, line in logical_lines(read_text(root / name)):
            where = f"{name}:{number}"
            if is_index_option(line):
                parts.append(found := from_flags(line, where, root))
                if found.indexes and not found.notes:
                    parts.append(note(where, "its index was added to the suite's 'indexes'"))
            else:
                parts.append(SuiteSettings(extras=from_requirement(line, where).extras))
    return merge(parts)


def _with_included(root: Path, files: Iterable[str]) -> list[str]:
    """Return these requirements files, and those that they include with `-r` or `-c`."""
    names = list(files)
    for name in names:
        for _, line in logical_lines(read_text(root / name)):
            if found := re.fullmatch(r"(?:-[rc]|--requirement|--constraint)[ =]*(.+)", line):
                other = os.path.normpath(Path(name).parent / found[1])
                if other not in names and (root / other).is_file():
                    names.append(other)
    return names


def _named_for_tests(metadata: Metadata) -> SuiteSettings:
    return _named(metadata, _FOR_TESTS, hatch_environment=hatch.HATCH_TEST)


def _named_for_development(metadata: Metadata) -> SuiteSettings:
    named = _named(metadata, _FOR_DEVELOPMENT, hatch_environment="default")
    return merge([named, uv.dev_dependencies(metadata)])


def _named(metadata: Metadata, names: tuple[str, ...], hatch_environment: str) -> SuiteSettings:
    """Return all that has one of these names, in the standard places and in any tool's tables.

    `hatch_environment` is Hatch's own name for the same purpose.
    """
    parts = [
        SuiteSettings(
            extras=tuple(name for name in _extra_names(metadata) if name in names),
            groups=tuple(g for g in metadata.table("dependency-groups") if normalise(g) in names),
            files=tuple(_requirements_files(metadata.folder, names)),
        ),
        hatch.environment(metadata, hatch_environment),
    ]
    for name in names:
        parts += [
            hatch.environment(metadata, name),
            project_managers.poetry_group(metadata, name),
            project_managers.pdm_group(metadata, name),
        ]
    return merge(parts)


def _without_unknown_names(metadata: Metadata, settings: SuiteSettings) -> SuiteSettings:
    """Turn each extra or group that the project does not have into a note."""
    extras, groups = (
        _extra_names(metadata),
        set(map(normalise, metadata.table("dependency-groups"))),
    )
    kept = replace(
        settings,
        extras=tuple(name for name in map(normalise, settings.extras) if name in extras),
        groups=tuple(name for name in settings.groups if normalise(name) in groups),
    )
    absent = SuiteSettings(
        extras=tuple(name for name in settings.extras if normalise(name) not in extras),
        groups=tuple(name for name in settings.groups if name not in kept.groups),
    )
    return merge([kept, *(left_out("not found", one, "project") for one in absent.packages)])


def _extra_names(metadata: Metadata) -> list[str]:
    """Return the names of the project's extras, as far as they show without a build."""
    if metadata.dependencies is not None:
        return list(metadata.extras)
    root = metadata.folder
    names = [*metadata.extras, *metadata.table("tool", "poetry", "extras")]
    names += metadata.table("tool", "setuptools", "dynamic", "optional-dependencies")
    names += ini_section(root / "setup.cfg", "options.extras_require")
    names += re.findall(r"^Provides-Extra: (\S+)", optional_text(root / "PKG-INFO"), re.MULTILINE)
    script = optional_text(root / "setup.py")
    if "extras_require" in script:
        names += re.findall(r"""["']([\w-]+)["']\s*:\s*[\[(a-zA-Z]""", script)
    return list(dict.fromkeys(map(normalise, names)))


def _requirements_files(root: Path, names: Iterable[str]) -> Iterator[str]:
    for pattern in _REQUIREMENTS_FILES:
        for name in names:
            yield from (p.relative_to(root).as_posix() for p in root.glob(pattern.format(name)))
