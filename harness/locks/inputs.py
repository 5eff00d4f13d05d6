"""What a suite asks for."""

import hashlib
from collections.abc import Iterable, Iterator

from packaging.requirements import Requirement

from harness.base.errors import InputError
from harness.config import CONFIG_NAME, Project
from harness.config.suite import holds_credential
from harness.locks.pins import Inputs, normalise
from harness.locks.pyproject import Metadata, read_metadata
from harness.locks.requirements import (
    applies,
    marker_values,
    parse_requirement,
    read_requirements,
    spell,
)
from harness.model import LockId

ALWAYS = ("pytest", "pytest-xdist")


def suite_requirements(project: Project, lock_id: LockId) -> tuple[str, ...]:
    """All that applies to this lock, normalised, without the project under test.

    The order is the resolver's priority: the GPU library comes first, so that a cap of its own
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
    markers = marker_values(lock_id.python, suite.platform)
    found = _applicable([*asked, *ALWAYS], markers, metadata, set())
    return tuple(dict.fromkeys(map(spell, found)))


def under_test(project: Project, suite: str) -> Metadata | None:
    if not (spec := project.suite(suite).under_test):
        return None
    folder = project.root / spec.path
    if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise InputError(
            f"the project of suite '{suite}' is '{spec.path}', "
            "which has no pyproject.toml or setup.py",
            f"correct 'project' in {CONFIG_NAME}; the folder of {CONFIG_NAME} is '.'",
        )
    return read_metadata(folder.resolve())


def inputs(project: Project, lock_id: LockId, asked: Iterable[str] | None = None) -> Inputs:
    suite = project.suite(lock_id.suite)
    urls = " ".join(suite.index_urls(lock_id.cuda))
    built = ""
    metadata = under_test(project, lock_id.suite)
    if metadata and suite.under_test and metadata.dependencies is None:
        built = " ".join([metadata.digest(), *sorted(map(normalise, suite.under_test.extras))])
    return Inputs(
        lock_id.python,
        suite.platform,
        tuple(sorted(set(suite_requirements(project, lock_id) if asked is None else asked))),
        hashlib.sha256(urls.encode()).hexdigest()[:16] if urls else "",
        built,
    )


def _applicable(
    texts: Iterable[str], markers: dict[str, str], own: Metadata | None, expanded: set[str]
) -> Iterator[Requirement]:
    """A requirement on the project itself, like `name[test]`, stands for those extras."""
    for text in texts:
        requirement = parse_requirement(text, own.where if own else CONFIG_NAME)
        if not applies(requirement, markers):
            continue
        if holds_credential(requirement.url or ""):
            raise InputError(
                f"the URL of {requirement.name} holds a credential, which would end up in the lock",
                "leave it out, and use ~/.netrc or a git credential helper",
            )
        if not own or normalise(requirement.name) != own.name:
            yield requirement
        elif own.dependencies is None:
            yield from [requirement] if requirement.extras else []
        else:
            for extra in sorted(set(map(normalise, requirement.extras)) - expanded):
                expanded.add(extra)
                yield from _applicable(own.extra(extra), markers, own, expanded)
