"""`lockfiles/holds.yaml`: packages that are kept from moving past their last good release."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import yaml
from msgspec import Meta, Struct
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.base import yamlfile
from harness.base.errors import choose_from
from harness.base.yamlfile import Invalid
from harness.config import Project
from harness.config.pythons import check_python
from harness.config.requirements import CREDENTIAL_FIX, holds_credential
from harness.model import LockId

FORMAT = 1
HOLDS_PATH = "lockfiles/holds.yaml"

_HEADER = """\
# Packages held back. `harness bump` adds and lifts holds; `harness lock --upgrade` respects them.
# Edit freely, but put notes in `reason`: comments are not kept.
"""
_GIT_COMMIT = re.compile(r"git\+\S+@[0-9a-f]{40}(#\S*)?")


class Hold(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, rename="kebab"):
    """One package, kept on the good side of a regression."""

    package: Annotated[str, Meta(description="The package's name.")]
    at: Annotated[str, Meta(description="The last good release, or git+URL@COMMIT.")]
    reason: Annotated[str, Meta(description="Why it is held.")]
    first_bad: Annotated[str, Meta(description="The first release or commit that fails.")] = ""
    tests: Annotated[
        tuple[str, ...], Meta(description="What it breaks. Without tests, no bump lifts the hold.")
    ] = ()
    pythons: Annotated[tuple[str, ...], Meta(description="Where it holds. Default: all.")] = ()
    suites: Annotated[tuple[str, ...], Meta(description="Where it holds. Default: all.")] = ()
    found_in: Annotated[
        str, Meta(description="The lock, like gpu-cuda13, that must pass for it to be lifted.")
    ] = ""
    slower: Annotated[
        bool,
        Meta(description="Its tests are benchmarks, which must be as fast for it to be lifted."),
    ] = False

    def __post_init__(self) -> None:
        try:
            canonicalize_name(self.package, validate=True)
        except InvalidName:
            fix = "write the name alone, and the release under 'at'"
            raise Invalid(f"{self.package!r} is no package name", fix, "package") from None
        if not (_version(self.at) or _GIT_COMMIT.fullmatch(self.at)):
            fix = 'write it like "1.26.4", or "git+URL@COMMIT" with the commit in full'
            raise Invalid(f"{self.at!r} is neither a release nor a commit", fix, "at")
        if holds_credential(self.at):
            raise Invalid("this URL holds a credential", CREDENTIAL_FIX, "at")
        for index, python in enumerate(self.pythons):
            check_python(python, "pythons", index)

    @property
    def name(self) -> str:
        """The package's normalised name."""
        return canonicalize_name(self.package)

    @property
    def constraint(self) -> str:
        """The requirement that keeps the package on the good side."""
        return constraint_for(self.name, self.at, self.first_bad)

    def covers(self, lock_id: LockId) -> bool:
        """Say whether the hold applies to a lock."""
        on_python = not self.pythons or lock_id.python in self.pythons
        return on_python and (not self.suites or lock_id.suite in self.suites)


class Holds(Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of `lockfiles/holds.yaml`."""

    format: int = FORMAT
    holds: tuple[Hold, ...] = ()

    def __post_init__(self) -> None:
        if self.format != FORMAT:
            message = f"this file has format {self.format}, and this harness reads format {FORMAT}"
            raise Invalid(message, "upgrade the harness", "format")


def constraint_for(name: str, last_good: str, first_bad: str = "") -> str:
    """Return the requirement that allows `last_good` and keeps `first_bad` out.

    For a git commit, that is `name @ git+URL@COMMIT`.
    """
    good, bad = _version(last_good), _version(first_bad)
    if good is None:
        return f"{name} @ {last_good}"
    if good.local:  # only == can tell one local version from another
        return f"{name}=={last_good}"
    if bad and bad.public == good.public:
        return f"{name}==={last_good}"
    return f"{name}{'>=' if bad and bad < good else '<='}{last_good}"


def holds_path(project: Project) -> Path:
    """Return the path of a project's file of holds, which need not exist."""
    return project.root / HOLDS_PATH


def load_holds(project: Project) -> tuple[Hold, ...]:
    """Read and check a project's holds. There are none if the file does not exist."""
    if not holds_path(project).exists():
        return ()
    document = yamlfile.load(holds_path(project), Holds)
    known = project.config.suites
    for index, hold in enumerate(document.value.holds):
        for position, suite in enumerate(hold.suites):
            if suite not in known:
                keys = ("holds", index, "suites", position)
                message = f"the hold on {hold.name} names the unknown suite '{suite}'"
                raise document.error(message, choose_from(suite, known), *keys)
    return document.value.holds


def constraints(project: Project, lock_id: LockId) -> tuple[str, ...]:
    """Return the constraints that the project's file of holds puts on one lock."""
    return constraints_of(load_holds(project), lock_id)


def constraints_of(holds: Sequence[Hold], lock_id: LockId) -> tuple[str, ...]:
    """Return the constraints that the given holds put on one lock."""
    return tuple(dict.fromkeys(hold.constraint for hold in holds if hold.covers(lock_id)))


def render_holds(holds: Sequence[Hold]) -> str:
    """Return the text of a file with these holds, in a fixed order."""
    ordered = sorted(holds, key=lambda hold: (hold.name, hold.pythons, hold.suites))
    return _HEADER + as_yaml(Holds(FORMAT, tuple(ordered)))


def as_yaml(part: object) -> str:
    """Return holds, or any part of their file, in the style that the file is written in."""
    return yaml.safe_dump(msgspec.to_builtins(part), sort_keys=False, allow_unicode=True, width=100)


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None
