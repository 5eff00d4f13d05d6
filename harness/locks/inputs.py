"""What a suite asks for, collected from `harness.yaml`, requirements files and its projects."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from harness.base.errors import InputError
from harness.base.files import read_bytes
from harness.config import CONFIG_NAME, Project, Resolution
from harness.config.requirements import names_file
from harness.config.suite import UnderTest
from harness.locks.errors import refuse_credential
from harness.locks.pins import Inputs, normalise
from harness.locks.pip_files import Kind, Line, read_lines
from harness.locks.pyproject import Metadata, dependency_files, read_metadata
from harness.locks.requirements import (
    LAST_PATCH,
    applies,
    canonical_text,
    marker_values,
    name_of,
    parse_requirement,
)
from harness.model import LockId

if TYPE_CHECKING:
    from packaging.requirements import Requirement

#: Every suite asks for these, whether or not it names them.
ALWAYS = ("pytest", "pytest-xdist")
#: Each of a suite's projects under test, with its metadata.
Projects = Sequence[tuple[UnderTest, Metadata]]


def suite_requirements(
    project: Project, lock_id: LockId, projects: Projects | None = None
) -> tuple[str, ...]:
    """Return the normalised requirements of a lock, without the projects under test.

    The order is the resolver's priority. The GPU library comes first, so that a cap of its own
    holds NumPy back, and a new NumPy does not bring an old GPU library. What only a build can tell
    is left out, unless it is given in `projects`.
    """
    suite = project.suite(lock_id.suite)
    asked = [
        (text, CONFIG_NAME) for text in (*suite.cuda.get(lock_id.cuda or 0, ()), *suite.requires)
    ]
    asked += _of_kind(Kind.REQUIREMENT, _requires_files(project, lock_id.suite))
    if projects is None:
        projects = under_test(project, lock_id.suite)
    for spec, metadata in projects:
        own = [*(metadata.dependencies or ())]
        if metadata.dependencies is not None:
            own += [text for extra in spec.extras for text in metadata.extra(extra)]
        own += [text for group in spec.groups for text in metadata.group(group)]
        asked += [(text, metadata.where) for text in own]
    asked += [(text, CONFIG_NAME) for text in ALWAYS]
    return _in_force(project, lock_id, asked, projects)


def suite_constraints(project: Project, lock_id: LockId) -> tuple[str, ...]:
    """Return the normalised constraints of a lock: the suite's own, and those of `-c` lines."""
    lines = [
        *_items(project, lock_id.suite, "constraints"),
        *_requires_files(project, lock_id.suite),
    ]
    for line in _items(project, lock_id.suite, "constraints"):
        if line.kind is Kind.REQUIREMENT:  # A `-r` in a file of constraints gives more of them.
            lines.append(Line(Kind.CONSTRAINT, line.text, line.where))
    return _in_force(project, lock_id, _of_kind(Kind.CONSTRAINT, lines))


def suite_overrides(project: Project, lock_id: LockId) -> tuple[str, ...]:
    """Return the normalised overrides of a lock.

    One whose marker is false is left out, and so overrides nothing.
    """
    lines = _items(project, lock_id.suite, "overrides")
    return _in_force(
        project, lock_id, [(one.text, one.where) for one in lines if one.kind is not Kind.UNUSED]
    )


def overridden(project: Project, lock_id: LockId) -> frozenset[str]:
    """Return the packages on which no requirement counts but the suite's override."""
    return frozenset(map(name_of, suite_overrides(project, lock_id)))


def unused_lines(project: Project, suite: str) -> Iterator[str]:
    """Yield a sentence for each line of a suite's files that its locks don't honour."""
    listed = {os.path.normpath(spec.path): spec for spec in project_specs(project, suite)}
    config = project.suite(suite)
    indexes = {url.rstrip("/") for cuda in (None, *config.cuda) for url in config.index_urls(cuda)}
    for line in _all_lines(project, suite):
        if line.kind is Kind.UNUSED and line.index.rstrip("/") not in indexes:
            yield f"{line.where}: {line.text}"
        elif line.kind is Kind.FOLDER and line.text not in listed:
            yield f"{line.where}: the project is not installed: give suite '{suite}' a 'project'"
        elif line.kind is Kind.FOLDER:
            known = set(map(normalise, listed[line.text].extras))
            for extra in (one for one in line.extras if normalise(one) not in known):
                yield f"{line.where}: the extra '{extra}' is not used: add it to 'project.extras'"


def places_that_name(project: Project, suite: str, text: str) -> list[str]:
    """Return where a suite's files have a requirement on a package that a text mentions."""
    words = set(map(normalise, re.findall(r"\w[\w.-]*\w", text)))
    lines = [
        one for one in _all_lines(project, suite) if one.kind in (Kind.REQUIREMENT, Kind.CONSTRAINT)
    ]
    places = (
        one.where for one in lines if name_of(parse_requirement(one.text, one.where)) in words
    )
    return list(dict.fromkeys(places))


def project_specs(project: Project, suite: str) -> tuple[UnderTest, ...]:
    """Return a suite's projects under test: its `project`, and the folders in its files.

    The folder of `harness.yaml` itself is installed only if `project` names it.
    """
    specs = {os.path.normpath(spec.path): spec for spec in project.suite(suite).projects}
    for line in _requires_files(project, suite):
        if line.kind is Kind.FOLDER and line.text not in (*specs, "."):
            if not _is_project(project, line.text):
                message = f"{line.where}: '{line.text}' has no pyproject.toml or setup.py"
                raise InputError(message, f"give its path from the folder of {CONFIG_NAME}")
            specs[line.text] = UnderTest(line.text, line.extras, editable=line.editable)
    return tuple(specs.values())


def under_test(project: Project, suite: str) -> Projects:
    """Return each of a suite's projects under test with what it says of itself, unbuilt."""
    found = [(one, project_metadata(project, suite, one)) for one in project_specs(project, suite)]
    names = [metadata.name for _, metadata in found]
    for position, name in enumerate(names):
        if name and name in names[:position]:
            message = f"two projects of suite '{suite}' are named {name}"
            raise project.error_in(suite, message, "remove one", "project", position)
    return found


def local_names(project: Project, suite: str) -> frozenset[str]:
    """Return the names of a suite's projects under test, as far as they are known unbuilt."""
    return frozenset(metadata.name for _, metadata in under_test(project, suite) if metadata.name)


def project_metadata(project: Project, suite: str, spec: UnderTest) -> Metadata:
    """Return the metadata of a project that a suite names, which must exist."""
    if not _is_project(project, spec.path):
        listed = project.suite(suite).projects
        raise project.error_in(
            suite,
            f"the project of suite '{suite}' is '{spec.path}', "
            "which has no pyproject.toml or setup.py",
            f"correct 'project' in {CONFIG_NAME}; the folder of {CONFIG_NAME} is '.'",
            *("project", listed.index(spec) if spec in listed else 0),
        )
    return read_metadata((project.root / spec.path).resolve())


def current_inputs(project: Project, lock_id: LockId) -> Inputs:
    """Return the inputs that a lock would record now, as far as they are known without a build."""
    suite = project.suite(lock_id.suite)
    build_files = [
        word
        for spec, metadata in under_test(project, lock_id.suite)
        if metadata.dependencies is None
        for word in (metadata.digest(), *sorted(map(normalise, spec.extras)))
    ]
    return Inputs(
        python=lock_id.python,
        platform=project.platform(lock_id),
        requires=tuple(sorted(suite_requirements(project, lock_id))),
        indexes=_digest(suite.index_urls(lock_id.cuda)),
        project=" ".join(build_files),
        resolution="" if suite.resolution is Resolution.NEWEST else suite.resolution.value,
        constraints=_digest(sorted(suite_constraints(project, lock_id))),
        overrides=_digest(sorted(suite_overrides(project, lock_id))),
    )


def raw_inputs(project: Project, lock_id: LockId) -> list[object]:
    """Return all that `current_inputs` works from, without the cost of parsing it."""
    lines = [(one.kind, one.text, one.extras) for one in _all_lines(project, lock_id.suite)]
    folders = [project.root / spec.path for spec in project_specs(project, lock_id.suite)]
    files = [(path.name, read_bytes(path)) for one in folders for path in dependency_files(one)]
    return [lock_id, project.suite(lock_id.suite), lines, files]


def _is_project(project: Project, path: str) -> bool:
    files = (project.root / path / name for name in ("pyproject.toml", "setup.py"))
    return any(map(os.path.isfile, files))


def _all_lines(project: Project, suite: str) -> list[Line]:
    limits = (line for key in ("constraints", "overrides") for line in _items(project, suite, key))
    return [*_requires_files(project, suite), *limits]


def _requires_files(project: Project, suite: str) -> Iterator[Line]:
    for position, name in enumerate(project.suite(suite).requires_files):
        yield from _file(project, suite, name, Kind.REQUIREMENT, "requires-files", position)


def _items(project: Project, suite: str, key: str) -> Iterator[Line]:
    """Yield the lines of a suite's `constraints` or `overrides`, with its files read."""
    for position, item in enumerate(getattr(project.suite(suite), key)):
        if names_file(item):
            yield from _file(project, suite, item, Kind.CONSTRAINT, key, position)
        else:
            yield Line(Kind.CONSTRAINT, item, CONFIG_NAME)


def _file(
    project: Project, suite: str, name: str, kind: Kind, key: str, position: int
) -> Iterator[Line]:
    """Return the lines of a file that the item at `position` of a suite's `key` names."""
    if not os.path.isfile(project.root / name):  # noqa: PTH113  # The name may be overlong.
        message = f"the file '{name[:200]}' in '{key}' does not exist"
        fix = f"give its path from the folder of {CONFIG_NAME}"
        raise project.error_in(suite, message, fix, key, position)
    return read_lines(project.root / name, kind)


def _of_kind(kind: Kind, lines: Iterable[Line]) -> list[tuple[str, str]]:
    return [(line.text, line.where) for line in lines if line.kind is kind]


def _digest(words: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16] if words else ""


def _in_force(
    project: Project, lock_id: LockId, asked: Sequence[tuple[str, str]], projects: Projects = ()
) -> tuple[str, ...]:
    """Return those of some requirements, each given with its place, that hold for a lock.

    A lock serves every patch release of its Python. So it has what the last one needs, and any
    further package that only the first ones need.
    """
    local = {metadata.name: metadata for _, metadata in projects}

    def at(patch: int) -> list["Requirement"]:
        markers = marker_values(lock_id.python, project.platform(lock_id), patch)
        return list(_applicable(asked, markers, local, set()))

    found = at(LAST_PATCH) if asked else []
    names = set(map(name_of, found))
    found += [one for one in at(0) if name_of(one) not in names]
    return tuple(dict.fromkeys(map(canonical_text, found)))


def _applicable(
    asked: Iterable[tuple[str, str]],
    markers: dict[str, str],
    local: dict[str, Metadata],
    expanded: set[tuple[str, str]],
) -> Iterator["Requirement"]:
    """Yield the requirements whose markers hold.

    A requirement on a project under test, like `name[test]`, is replaced by the requirements of
    those extras. `expanded` collects the extras that were replaced, since they may name each other.
    """
    for text, where in asked:
        requirement = parse_requirement(text, where)
        if not applies(requirement, markers):
            continue
        refuse_credential(requirement.name, requirement.url)
        if not (own := local.get(name_of(requirement))):
            yield requirement
        elif own.dependencies is None:
            if requirement.extras:  # only a build can tell what they stand for
                yield requirement
        else:
            for extra in sorted(map(normalise, requirement.extras)):
                if (own.name, extra) not in expanded:
                    expanded.add((own.name, extra))
                    more = [(text, own.where) for text in own.extra(extra)]
                    yield from _applicable(more, markers, local, expanded)
