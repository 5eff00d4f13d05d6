"""How the project under test is to be built, and whether an earlier build is still good."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.config import Project
from harness.config.suite import UnderTest
from harness.envs.project.built import BuiltProject, Change, slot_folder
from harness.envs.project.inputs import Inputs
from harness.locks import Lock
from harness.locks.inputs import project_metadata, project_specs
from harness.locks.requirements import applies, marker_values, name_of, parse_requirement, satisfies
from harness.model import LockId

if TYPE_CHECKING:
    from packaging.requirements import Requirement

    from harness.envs.project.sources import Sources

#: The inherited variables that choose a compiler or its flags. Nothing can show which variables a
#: build reads, so any other must be in the suite's `env` to count.
_COMPILER_VARIABLES = (
    *("CC", "CXX", "FC", "NVCC", "CUDA_HOME", "CUDA_PATH", "CMAKE_ARGS"),
    *("CFLAGS", "CXXFLAGS", "CPPFLAGS", "FFLAGS", "LDFLAGS", "RUSTFLAGS"),
)


@dataclass(frozen=True)
class ProjectBuild:
    """How the project under test is installed for one lock.

    Where it can be, the project is installed as editable by its own backend. Otherwise a wheel is
    built from a copy of the sources. It is built again only when its settings or its
    inputs have changed.
    """

    project: Project
    spec: UnderTest
    lock_id: LockId
    lock: Lock
    #: The suite's `env`, which the build gets too, since compilers take settings from variables.
    variables: Mapping[str, str]

    @classmethod
    def all_of(cls, project: Project, lock_id: LockId, lock: Lock) -> list["ProjectBuild"]:
        """Return the build of each project that a lock's suite installs."""
        specs, variables = project_specs(project, lock_id.suite), project.suite(lock_id.suite).env
        return [cls(project, spec, lock_id, lock, variables) for spec in specs if spec.install]

    @cached_property
    def slot(self) -> str:
        """The name under which an environment keeps what belongs to this project alone."""
        return hashlib.sha256(os.fsencode(os.path.normpath(self.spec.path))).hexdigest()[:8]

    @property
    def label(self) -> str:
        """What messages call it."""
        path = os.path.normpath(self.spec.path)
        return "the project" if path == "." else f"the project in {path}"

    @cached_property
    def folder(self) -> Path:
        """The folder of the project's `pyproject.toml` or `setup.py`."""
        return (self.project.root / self.spec.path).resolve()

    @cached_property
    def root(self) -> Path:
        """The folder of `harness.yaml`, or the project's own if that lies outside it."""
        root = self.project.root.resolve()
        return root if self.folder.is_relative_to(root) else self.folder

    @cached_property
    def sources(self) -> "Sources":
        """The project's files and metadata. A warm run of a pure project does not read them."""
        from harness.envs.project.sources import Sources

        return Sources(self.root, project_metadata(self.project, self.lock_id.suite, self.spec))

    @property
    def from_wheel(self) -> bool:
        """Whether a wheel is built, instead of the backend's own editable install."""
        return self.sources.compiled or self.sources.discovers_packages or not self.spec.editable

    def build_pins(self, compiled: bool) -> list[str]:
        """Return the pins that the build must keep to, as requirements.

        An extension must be built with the NumPy that it will run with. So a compiled project keeps
        to the lock's pin of each build requirement that allows it. A build without isolation has
        all of the lock's pins.
        """
        if not self.spec.build_isolation:
            return [pin.requirement for pin in self.lock.pins.values()]
        if not compiled:
            return []
        metadata, markers = (
            self.sources.metadata,
            marker_values(self.lock_id.python, self.project.platform(self.lock_id)),
        )
        needs = [parse_requirement(text, metadata.where) for text in metadata.build_requires]
        by_name: dict[str, list[Requirement]] = {}
        for need in needs:
            if applies(need, markers):
                by_name.setdefault(name_of(need), []).append(need)
        pins = [self.lock.pins[name] for name in by_name if name in self.lock.pins]
        return [p.requirement for p in pins if all(satisfies(p, r) for r in by_name[p.name])]

    def key(self, compiled: bool) -> str:
        """Return the digest of all that a build depends on, other than the contents of files."""
        parts = [
            (self.root, self.folder),
            [(folder / ".git").exists() for folder in (self.root, *self.root.parents)],
            (self.spec.editable, self.spec.build_isolation),
            self.build_pins(compiled),
            {name: os.environ.get(name) for name in _COMPILER_VARIABLES} | dict(self.variables),
        ]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]

    def inputs(self, env_folder: Path) -> Inputs | None:
        """Return the inputs of the build in an environment, or None if it has no record of them."""
        return Inputs.load(self.project, slot_folder(env_folder, self.slot), self.spec.exclude)

    def change_since(self, built: BuiltProject, env_folder: Path) -> Change | None:
        """Return why the build in an environment is out of date, or None if it is not."""
        if built.key != self.key(built.compiled):
            return Change("its settings, variables or pins changed", can_be_excluded=False)
        if not (inputs := self.inputs(env_folder)):
            return Change("the inputs of its last build are not known", can_be_excluded=False)
        return inputs.change()
