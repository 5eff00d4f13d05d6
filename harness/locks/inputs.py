"""What a suite asks for, collected from `harness.yaml`, requirements files and the project."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from harness.base.errors import InputError
from harness.base.files import read_bytes
from harness.config import CONFIG_NAME, Project
from harness.config.suite import UnderTest
from harness.locks.errors import refuse_credential
from harness.locks.pins import Inputs, normalise
from harness.locks.pyproject import Metadata, dependency_files, read_metadata
from harness.locks.requirements import (
    applies,
    canonical_text,
    marker_values,
    name_of,
    parse_requirement,
    read_requirements,
    requirement_lines,
)
from harness.model import LockId

if TYPE_CHECKING:
    from packaging.requirements import Requirement

#: Every suite asks for these, whether or not it names them.
ALWAYS = ("pytest", "pytest-xdist")


def suite_requirements(project: Project, lock_id: LockId) -> tuple[str, ...]:
    """Return the normalised requirements of a lock, without the project under test.

    The order is the resolver's priority. The GPU library comes first, so that a cap of its own
    holds NumPy back, and a new NumPy does not bring an old GPU library.
    """
    suite = project.suite(lock_id.suite)
    asked = [*suite.cuda.get(lock_id.cuda or 0, ()), *suite.requires]
    for name in suite.requires_files:
        asked += read_requirements(project.root / name)
    metadata = under_test(project, lock_id.suite)
    if metadata and (spec := suite.under_test):
        if metadata.dependencies is not None:
            asked += metadata.dependencies
            asked += [text for extra in spec.extras for text in metadata.extra(extra)]
        asked += [text for group in spec.groups for text in metadata.group(group)]
    markers = marker_values(lock_id.python, project.platform(lock_id))
    found = _applicable([*asked, *ALWAYS], markers, metadata, set())
    return tuple(dict.fromkeys(map(canonical_text, found)))


def under_test(project: Project, suite: str) -> Metadata | None:
    """Return the metadata of a suite's project under test, or None if the suite has none."""
    spec = project.suite(suite).under_test
    return project_metadata(project, suite, spec) if spec else None


def project_metadata(project: Project, suite: str, spec: UnderTest) -> Metadata:
    """Return the metadata of the project that a suite names, which must exist."""
    folder = project.root / spec.path
    if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise InputError(
            f"the project of suite '{suite}' is '{spec.path}', "
            "which has no pyproject.toml or setup.py",
            f"correct 'project' in {CONFIG_NAME}; the folder of {CONFIG_NAME} is '.'",
        )
    return read_metadata(folder.resolve())


def current_inputs(project: Project, lock_id: LockId, asked: Iterable[str] | None = None) -> Inputs:
    """Return the inputs that a lock would record if it were resolved now.

    `asked` takes the place of the suite's own requirements.
    """
    suite = project.suite(lock_id.suite)
    urls = " ".join(suite.index_urls(lock_id.cuda))
    build_files = ""
    metadata = under_test(project, lock_id.suite)
    if metadata and suite.under_test and metadata.dependencies is None:
        build_files = " ".join(
            [metadata.digest(), *sorted(map(normalise, suite.under_test.extras))]
        )
    return Inputs(
        lock_id.python,
        project.platform(lock_id),
        tuple(sorted(set(suite_requirements(project, lock_id) if asked is None else asked))),
        hashlib.sha256(urls.encode()).hexdigest()[:16] if urls else "",
        build_files,
    )


def raw_inputs(project: Project, lock_id: LockId) -> list[object]:
    """Return all that `current_inputs` works from, without the cost of parsing it."""
    suite = project.suite(lock_id.suite)
    paths = [project.root / name for name in suite.requires_files]
    lines = [text for path in paths for text, _ in requirement_lines(path)]
    files = dependency_files(project.root / suite.under_test.path) if suite.under_test else []
    return [lock_id, suite, lines, [(path.name, read_bytes(path)) for path in files]]


def _applicable(
    texts: Iterable[str], markers: dict[str, str], own: Metadata | None, expanded: set[str]
) -> Iterator["Requirement"]:
    """Yield the requirements whose markers hold.

    A requirement on the project itself, like `name[test]`, is replaced by the requirements of those
    extras. `expanded` collects the extras that were replaced, since they may name each other.
    """
    for text in texts:
        requirement = parse_requirement(text, own.where if own else CONFIG_NAME)
        if not applies(requirement, markers):
            continue
        refuse_credential(requirement.name, requirement.url)
        if not own or name_of(requirement) != own.name:
            yield requirement
        elif own.dependencies is None:
            if requirement.extras:  # only a build can tell what they stand for
                yield requirement
        else:
            for extra in sorted(set(map(normalise, requirement.extras)) - expanded):
                expanded.add(extra)
                yield from _applicable(own.extra(extra), markers, own, expanded)
