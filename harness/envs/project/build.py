"""Installing the project under test, so that it is what the tests import."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from harness import uv
from harness.base import process
from harness.base.errors import InputError
from harness.config import Project
from harness.config.suite import UnderTest
from harness.envs import packages
from harness.envs.project import editable
from harness.envs.project.sources import Sources
from harness.envs.stamp import Built
from harness.locks import Lock, Uninstallable, normalise
from harness.locks.inputs import under_test
from harness.locks.requirements import applies, marker_values, parse_requirement, satisfies
from harness.model import LockId
from harness.uv.indexes import Indexes

_ORIGINS = """
import importlib.util, json, sys
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({name: spec.origin for name, spec in specs.items() if spec and spec.origin}))
"""


@dataclass(frozen=True)
class Build:
    """One project, for one lock."""

    spec: UnderTest
    sources: Sources
    lock_id: LockId
    lock: Lock
    #: The suite's own, since compilers read theirs.
    variables: Mapping[str, str]

    @classmethod
    def of(cls, project: Project, lock_id: LockId, lock: Lock) -> "Build | None":
        suite, metadata = project.suite(lock_id.suite), under_test(project, lock_id.suite)
        if not suite.under_test or not suite.under_test.install or not metadata:
            return None
        inside = metadata.folder.is_relative_to(project.root.resolve())
        sources = Sources(project.root.resolve() if inside else metadata.folder, metadata)
        return cls(suite.under_test, sources, lock_id, lock, suite.env)

    @property
    def from_wheel(self) -> bool:
        return self.sources.compiled or self.sources.discovers_packages or not self.spec.editable

    def build_pins(self) -> list[str]:
        """The pins that it is built with: an extension must fit the NumPy that it will meet."""
        if not self.spec.build_isolation:
            return [pin.requirement for pin in self.lock.pins.values()]
        metadata, markers = self.sources.metadata, marker_values(self.lock_id.python)
        needs = [parse_requirement(text, metadata.where) for text in metadata.build_requires]
        by_name: dict[str, list[Requirement]] = {}
        for need in needs if self.sources.compiled else ():
            if applies(need, markers):
                by_name.setdefault(normalise(need.name), []).append(need)
        pins = [self.lock.pins[name] for name in by_name if name in self.lock.pins]
        return [p.requirement for p in pins if all(satisfies(p, r) for r in by_name[p.name])]

    def is_current(self, built: Built | None) -> bool:
        return built is not None and built.key == self._key(built.live, self._digests(built.live))

    def install(self, python: Path, site: Path, indexes: Indexes) -> Built:
        """Into an environment that has the lock's pins, and no earlier copy of the project."""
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
            live = editable.redirect(package, self.sources, aside(python))
        return Built(self._key(live, before), name, live)

    def check_imports(self, python: Path, site: Path, name: str) -> None:
        """A pin may give a module of the same name, and the tests would pass against that."""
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

    def _installed(self, site: Path) -> tuple[str, packages.Installed]:
        extra = [pair for pair in packages.scan([site]).items() if pair[0] not in self.lock.pins]
        if len(extra) != 1:
            message = f"{self.lock_id.path} pins a release of the project under test"
            raise InputError(message, "harness lock")
        return extra[0]

    def _digests(self, live: tuple[str, ...]) -> dict[str, str]:
        names = self.sources.build_inputs(live) if self.from_wheel else ()
        return {name: self.sources.digest(name) for name in names}

    def _key(self, live: tuple[str, ...], digests: Mapping[str, str]) -> str:
        parts = [
            self.sources.metadata.folder,
            (self.from_wheel, self.spec.editable, self.spec.build_isolation),
            self.sources.describe(exact=not self.sources.compiled),
            self.build_pins(),
        ]
        if self.from_wheel:
            parts += [self.variables, [digests.get(n) for n in self.sources.build_inputs(live)]]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def aside(python: Path) -> Path:
    """Where an environment keeps what was built of a compiled project."""
    return python.parents[1] / "built"
