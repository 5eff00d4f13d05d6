"""The translation of other tools' settings into those of a suite.

In the functions here, `where` is what a note calls the place that a setting came from.
"""

import configparser
import glob
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement

from harness.base.errors import InputError
from harness.base.files import read_text
from harness.config.requirements import holds_credential
from harness.locks.requirements import parse_requirement

#: Among `SuiteSettings.not_isolated`, this stands for all packages.
EVERY_PACKAGE = "*"
# This is a folder with any extras, as tox, Hatch and PDM spell it among their requirements.
_FOLDER = re.compile(
    r"(?:(?:-e|--editable)[ =]*)?(?:[\w.-]+(?:\[(?P<before>[^]]*)\])? *@ *)?"
    r"(?P<path>(?:file:///\$\{PROJECT_ROOT\}|\{root:uri\}|\.\.?|[\w-]+(?=/))(?:/[\w./-]*)?)"
    r"(?:#egg=[\w.-]+)?(?:\[(?P<after>[^]]*)\])?"
)


@dataclass(frozen=True)
class SuiteSettings:
    """What another tool's settings ask for, in the terms of a suite."""

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    #: Requirements files, by their paths from the root.
    files: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    indexes: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    #: Other projects to install, each as its path from the root and its extras.
    folders: tuple[tuple[str, tuple[str, ...]], ...] = ()
    #: The packages that are built without isolation.
    not_isolated: tuple[str, ...] = ()
    #: These two have a value for each tool that sets one, and the last counts.
    resolution: tuple[str, ...] = ()
    as_of: tuple[str, ...] = ()
    #: Notes for the user on what could not be carried over.
    notes: tuple[str, ...] = ()

    @property
    def packages(self) -> tuple[str, ...]:
        """Return each setting that brings packages, worded for a note."""
        extras = [f"the extra {name}" for name in self.extras]
        groups = [f"the group {name}" for name in self.groups]
        folders = [f"the folder {path}" for path, _ in self.folders]
        return (*extras, *groups, *self.files, *self.requires, *folders)

    @property
    def without_packages(self) -> "SuiteSettings":
        """Return the settings that say how packages are chosen and how the tests run."""
        return replace(self, extras=(), groups=(), files=(), requires=(), folders=())


def merge(parts: Iterable[SuiteSettings]) -> SuiteSettings:
    """Return all the settings of the parts, in order and without repeats."""
    fields = zip(*map(astuple, parts), strict=True)
    return SuiteSettings(
        *(tuple(dict.fromkeys(x for one in field for x in one)) for field in fields)
    )


def note(where: str, text: str) -> SuiteSettings:
    """Return a note for the user."""
    return SuiteSettings(notes=(f"{where}: {text}",))


def left_out(where: str, what: str, key: str) -> SuiteSettings:
    """Return a note that something was not carried over, and under which `key` it would go."""
    fix = f"if the tests need it, put it in the suite's '{key}'"
    return note(where, f"{what} was left out; {fix}")


def from_requirement(text: object, where: str, marker: str = "") -> SuiteSettings:
    """Translate one line of a list of requirements, and add `marker` to it.

    Other tools allow lines of their own in such lists. These are left out with a note, and so is a
    URL that holds a credential or works only on this machine.
    """
    line = str(text).strip()
    if not marker and (found := _FOLDER.fullmatch(line)):
        extras = tuple(re.findall(r"[\w.-]+", found["before"] or found["after"] or ""))
        path = os.path.normpath(re.sub(r"^.*\}", ".", found["path"]))
        return (
            SuiteSettings(extras=extras)
            if path == "."
            else SuiteSettings(folders=((path, extras),))
        )
    try:
        parsed = parse_requirement(re.sub(r"^-e +(?=\S+ *@ )", "", line), where)
        if marker:
            parsed.marker = Marker(f"({parsed.marker}) and ({marker})" if parsed.marker else marker)
    except (InputError, ValueError):
        return left_out(where, f"`{line}`", "requires")
    if holds_credential(parsed.url or ""):
        return left_out(where, f"{parsed.name}, whose URL holds a credential,", "requires")
    if not _is_portable(parsed):
        return left_out(where, f"`{line}`", "requires")
    return SuiteSettings(requires=(str(parsed),))


def from_requirements(texts: object, where: str) -> SuiteSettings:
    """Translate a list of requirements, or a single one."""
    return merge(from_requirement(text, where) for text in as_list(texts))


def git_url(repository: str, keys: Mapping[str, Any]) -> str:
    """Return the URL of a requirement on a repository, from the keys that Poetry and uv share."""
    ref = next((f"@{keys[key]}" for key in ("rev", "tag", "branch") if key in keys), "")
    folder = f"#subdirectory={keys['subdirectory']}" if "subdirectory" in keys else ""
    return f"git+{repository.removeprefix('git+')}{ref}{folder}"


def expand(root: Path, pattern: str) -> list[str]:
    """Return what a glob matches, by paths from the root.

    This is pytest's own way. `Path.glob` would match hidden names, and refuses some patterns.
    """
    found = sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    return [os.path.relpath(root / name, root) for name in found]


def find_folders(root: Path, patterns: object, excluded: object) -> list[str]:
    """Return the folders of the projects that a workspace's globs match, by their paths."""
    found = (name for pattern in as_list(patterns) for name in expand(root, str(pattern)))
    unwanted = [os.path.normpath(str(pattern)) for pattern in as_list(excluded)]
    return [
        name
        for name in dict.fromkeys(found)
        if is_project(root / name) and not any(fnmatch(name, pattern) for pattern in unwanted)
    ]


def is_project(folder: Path) -> bool:
    """Say whether a folder has a file from which a Python project can be read."""
    return any((folder / name).is_file() for name in ("pyproject.toml", "setup.py"))


def optional_text(path: Path) -> str:
    """Return the text of a file, which is empty if there is no such file."""
    return read_text(path) if path.is_file() else ""


def ini_section(path: Path, section: str) -> dict[str, str]:
    """Return a section of an INI file, which is empty if it is absent or the file is not valid."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(optional_text(path))
    except configparser.Error:
        return {}  # The file's own tool will report the mistake.
    return dict(parser[section]) if parser.has_section(section) else {}


def as_list(value: object) -> list[object]:
    """Return the values of a setting that may be a list, a single value or absent."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def _is_portable(parsed: Requirement) -> bool:
    """Say whether a requirement means the same elsewhere: it has no bare path or substitution."""
    return not parsed.url or ("://" in parsed.url and "{" not in parsed.url)
