"""`--project-wheel`: a wheel that was built elsewhere, tested in place of a project's sources."""

import hashlib
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from harness import uv
from harness.base.errors import InputError, choose_from
from harness.base.files import shown
from harness.config import Project
from harness.envs import packages
from harness.envs.project.built import BuiltProject
from harness.envs.project.editable import prefer_installed
from harness.envs.project.sources import Sources
from harness.locks import normalise
from harness.locks.inputs import under_test
from harness.model import test_ids


@dataclass(frozen=True)
class ProjectWheel:
    """One wheel that the user gave."""

    path: Path
    #: The normalised name of its package.
    name: str
    #: Like `sha256:…`.
    hash: str

    @property
    def slot(self) -> str:
        """The name under which an environment keeps it, as it does a `ProjectBuild`."""
        return f"wheel_{self.name.replace('-', '_')}"

    def install(self, python: Path, site: Path, tests: Sequence[Path]) -> BuiltProject:
        """Install it without its dependencies, so that it wins over the project's sources."""
        line = f"{self.name} @ {self.path.as_uri()} --hash={self.hash}"
        try:
            uv.install_pins(python, [line], uv.Indexes(no_index=True), from_source=(), copy=True)
        except uv.Refusal as refusal:
            fix = "give a wheel that was built for this Python and platform"
            raise InputError(f"{shown(self.path)} can't be installed: {refusal}", fix) from None
        hint = prefer_installed(packages.scan([site])[self.name], self.slot, tests)
        return BuiltProject(self.hash, self.name, hint=hint)


def read_wheels(given: Iterable[Path]) -> tuple[ProjectWheel, ...]:
    """Return the wheels at some paths. A name with `*` stands for every file that it matches."""
    wheels: dict[str, ProjectWheel] = {}
    for path in (path.absolute() for pattern in given for path in _matches(pattern)):
        try:
            name = parse_wheel_filename(path.name)[0]
        except InvalidWheelFilename:
            fix = (
                "give a wheel under the name that its build gave it, like NAME-1.0-py3-none-any.whl"
            )
            raise InputError(f"{shown(path)} is not named like a wheel", fix) from None
        if not zipfile.is_zipfile(path):
            raise InputError(
                f"{shown(path)} is damaged: it is no zip file", "build or copy it again"
            )
        if name in wheels and wheels[name].path != path:
            message = f"{wheels[name].path.name} and {path.name} are both wheels of {name}"
            raise InputError(message, "give --project-wheel the one for this Python and platform")
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        wheels[name] = ProjectWheel(path, name, f"sha256:{digest}")
    return tuple(wheels.values())


def replaced_folders(
    project: Project, suite: str, wheels: Sequence[ProjectWheel]
) -> dict[str, str]:
    """Return the `path` of each of a suite's projects that a wheel stands in for, with its name.

    A wheel that is of none of them is refused, since the sources would be tested in its place.
    """
    projects = under_test(project, suite)
    known = {metadata.name: spec.path for spec, metadata in projects if metadata.name}
    unnamed = [spec.path for spec, metadata in projects if not metadata.name]
    others = [wheel for wheel in wheels if wheel.name not in known]
    if others and projects and len(others) != len(unnamed):
        wheel = others[0]
        fix = choose_from(wheel.name, known) if known else "give one for each of its projects"
        raise InputError(f"{shown(wheel.path)} is a wheel of no project of suite '{suite}'", fix)
    found = {known[wheel.name]: wheel.name for wheel in wheels if wheel.name in known}
    return found | dict(zip(unnamed, (wheel.name for wheel in others), strict=False))


def check_contents(project: Project, suite: str, wheels: Sequence[ProjectWheel]) -> tuple[str, ...]:
    """Return a warning for each package of the sources that its project's wheel lacks.

    The tests would import it from the sources. If it is the project's main one, that is an error.
    """
    replaced, tests = replaced_folders(project, suite, wheels), suite_paths(project, suite)
    by_name, warnings = {wheel.name: wheel for wheel in wheels}, []
    for spec, metadata in (one for one in under_test(project, suite) if one[0].path in replaced):
        wheel = by_name[replaced[spec.path]]
        with zipfile.ZipFile(wheel.path) as archive:
            shipped = {
                part.partition(".")[0] for name in archive.namelist() for part in _tops(name)
            }
        own = Sources(metadata.folder, metadata).packages()
        for name in (one for one in own if one not in shipped):
            lacks = f"{shown(wheel.path)} lacks the package {name}"
            if normalise(name) == wheel.name or not shipped:
                raise InputError(f"{lacks}, so its sources would be tested", "correct the build")
            if not any(test.is_relative_to(own[name] / name) for test in tests):
                warnings.append(f"{lacks}, so a test that imports it may get the sources")
    return tuple(warnings)


def _tops(file: str) -> list[str]:
    """Return the name that a file of a wheel has at the top of site-packages, if it goes there."""
    parts = file.split("/")
    if parts[0].endswith(".data"):
        return parts[2:3]
    return [] if parts[0].endswith(".dist-info") else parts[:1]


def hashes_by_path(project: Project, wheels: Iterable[ProjectWheel]) -> dict[str, str]:
    """Return what a report records of some wheels: their hashes, by path from the project."""
    return {os.path.relpath(wheel.path, project.root): wheel.hash for wheel in wheels}


def suite_paths(project: Project, suite: str) -> list[Path]:
    """Return the folders and files of a suite's tests."""
    root = project.root.resolve()
    return [root / test_ids.path_of(path) for path in project.suite(suite).paths]


def _matches(pattern: Path) -> Iterator[Path]:
    found = sorted(pattern.parent.glob(pattern.name)) if "*" in pattern.name else [pattern]
    if not found or not all(map(os.path.isfile, found)):
        fix = "give --project-wheel the file that `python -m build` or `uv build` wrote"
        raise InputError(f"there is no wheel {shown(pattern)}", fix)
    return iter(found)
