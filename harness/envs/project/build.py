"""Installing the project under test, so that it is what the tests import."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from packaging.requirements import Requirement

from harness.base import process
from harness.base.errors import InputError
from harness.config import Project
from harness.config.suite import UnderTest
from harness.envs import packages
from harness.envs.project import editable
from harness.envs.project.sources import Sources
from harness.locks import Lock, Uninstallable
from harness.locks.inputs import under_test
from harness.locks.requirements import applies, marker_values, name_of, parse_requirement, satisfies
from harness.model import LockId

if TYPE_CHECKING:
    from harness.uv import Indexes

#: This prints the file that each module named in its arguments would be imported from.
_ORIGINS = """
import importlib.util, json, sys
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({name: spec.origin for name, spec in specs.items() if spec and spec.origin}))
"""


class BuiltProject(Struct, frozen=True):
    """The project under test as it was installed, which the environment's stamp records."""

    #: A digest of all that went into the build.
    key: str
    name: str
    #: The sources that are imported as they are, although a wheel was built.
    live: tuple[str, ...] = ()


@dataclass(frozen=True)
class ProjectBuild:
    """How the project under test is installed for one lock.

    Where it can be, the project is installed as editable by its own backend. Otherwise a wheel is
    built from a copy of the sources. Each build has a key, which is a digest of all that it depends
    on, and the project is built again only when the key changes.
    """

    spec: UnderTest
    sources: Sources
    lock_id: LockId
    lock: Lock
    #: The suite's `env`, which the build gets too, since compilers take settings from variables.
    variables: Mapping[str, str]

    @classmethod
    def of(cls, project: Project, lock_id: LockId, lock: Lock) -> "ProjectBuild | None":
        """Return the build for a lock, or None if its suite installs no project."""
        suite, metadata = project.suite(lock_id.suite), under_test(project, lock_id.suite)
        if not suite.under_test or not suite.under_test.install or not metadata:
            return None
        inside = metadata.folder.is_relative_to(project.root.resolve())
        sources = Sources(project.root.resolve() if inside else metadata.folder, metadata)
        return cls(suite.under_test, sources, lock_id, lock, suite.env)

    @property
    def from_wheel(self) -> bool:
        """Whether a wheel is built, instead of the backend's own editable install."""
        return self.sources.compiled or self.sources.discovers_packages or not self.spec.editable

    def build_pins(self) -> list[str]:
        """Return the pins that the build must keep to, as requirements.

        An extension must be built with the NumPy that it will run with. So a compiled project keeps
        to the lock's pin of each build requirement that allows it. A build without isolation has
        all of the lock's pins.
        """
        if not self.spec.build_isolation:
            return [pin.requirement for pin in self.lock.pins.values()]
        metadata, markers = self.sources.metadata, marker_values(self.lock_id.python)
        needs = [parse_requirement(text, metadata.where) for text in metadata.build_requires]
        by_name: dict[str, list[Requirement]] = {}
        for need in needs if self.sources.compiled else ():
            if applies(need, markers):
                by_name.setdefault(name_of(need), []).append(need)
        pins = [self.lock.pins[name] for name in by_name if name in self.lock.pins]
        return [p.requirement for p in pins if all(satisfies(p, r) for r in by_name[p.name])]

    def is_current(self, built: BuiltProject | None) -> bool:
        """Say whether an earlier build was made from the same sources and settings as now."""
        return built is not None and built.key == self._key(built.live, self._digests(built.live))

    def install(self, python: Path, site: Path, indexes: "Indexes") -> BuiltProject:
        """Build the project, and install it into an environment.

        The environment must have the lock's pins, and no earlier copy of the project.
        """
        from harness import uv  # A warm run has no use for it.

        before = self._digests(())  # taken first, so that an edit during the build is not missed
        metadata = self.sources.metadata
        with uv.scratch() as folder:
            try:
                uv.install_project(
                    python,
                    self.sources.copy_to(folder) if self.from_wheel else metadata.folder,
                    folder,
                    indexes,
                    name=metadata.name,
                    editable=not self.from_wheel,
                    build_pins=self.build_pins() if self.spec.build_isolation else None,
                    variables=self.variables,
                )
            except uv.Refusal as refusal:
                message = f"the project can't be built: {refusal}"
                fix = "correct its build, or the suite's 'project'"
                raise Uninstallable(message, fix, refusal=refusal) from None
        name, package = self._installed(site)
        live: tuple[str, ...] = ()
        if not self.spec.editable:
            editable.prefer_installed(package)
        elif self.from_wheel:
            live = editable.redirect(package, self.sources, built_folder(python))
        return BuiltProject(self._key(live, before), name, live)

    def check_imports(self, python: Path, site: Path, name: str) -> None:
        """Raise an error if importing the project would give a module of one of the pins.

        The tests would otherwise pass against that module. `name` is the project's own.
        """
        modules = list(self.sources.packages())
        answer = process.run([python, "-I", "-B", "-c", _ORIGINS, *modules], cwd=Path("/"))
        if answer.code:
            raise InputError(f"the project can't be imported: {answer.stderr.strip()[-2000:]}")
        others = {n: p for n, p in packages.scan([site]).items() if n != name}
        owners = {str(site / row[0]): n for n, p in others.items() for row in p.record()}
        for module, origin in json.loads(answer.stdout.splitlines()[-1]).items():
            if origin in owners:
                raise InputError(
                    f"`import {module}` would give the pin {owners[origin]}, and not the project",
                    f"remove what requires {owners[origin]} from suite '{self.lock_id.suite}'",
                )

    def _installed(self, site: Path) -> tuple[str, packages.InstalledPackage]:
        """Return the name and the package of the project: the only one that is no pin."""
        extra = [pair for pair in packages.scan([site]).items() if pair[0] not in self.lock.pins]
        if len(extra) != 1:
            message = f"{self.lock_id.path} pins a release of the project under test"
            raise InputError(message, "harness lock")
        return extra[0]

    def _digests(self, live: tuple[str, ...]) -> dict[str, str]:
        """Return the digest of each file that goes into the wheel, by its path."""
        names = self.sources.build_inputs(live) if self.from_wheel else ()
        return {name: self.sources.digest(name) for name in names}

    def _key(self, live: tuple[str, ...], digests: Mapping[str, str]) -> str:
        """Return the digest of all that a build depends on, given the digests of its files."""
        parts = [
            self.sources.metadata.folder,
            (self.from_wheel, self.spec.editable, self.spec.build_isolation),
            self.sources.describe(exact=not self.sources.compiled),
            self.build_pins(),
        ]
        if self.from_wheel:
            parts += [self.variables, [digests.get(n) for n in self.sources.build_inputs(live)]]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def built_folder(python: Path) -> Path:
    """Return the folder in which an environment keeps the files of the project's wheel."""
    return python.parents[1] / "built"
