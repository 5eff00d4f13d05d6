"""The environments that a project's locks stand for, as far as the locks tell."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from harness.config import Project
from harness.ledger.unmatched import may_lie_in
from harness.ledger.versions import within
from harness.ledger.when import When, cuda_versions, each, installed, package_name
from harness.locks import normalise, stored_lock, suite_requirements
from harness.locks.inputs import ALWAYS
from harness.locks.requirements import name_of
from harness.model import Environment

#: Stands in for the version of a pin that names a commit or a file.
UNKNOWN = "?"
_PATCHES = range(40)


@dataclass(frozen=True)
class Matrix:
    #: One for each lock, with Python's minor version alone. `lock` is None if it isn't written.
    locks: tuple[Environment, ...] = ()
    #: Each suite's folders and files.
    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The packages that the suites ask for by name, the likeliest causes of a difference.
    key_packages: tuple[str, ...] = ()
    #: The suites that install the project under test, whose version no lock holds.
    with_project: frozenset[str] = frozenset()

    @classmethod
    def of(cls, project: Project) -> "Matrix":
        locks, names = [], []
        for lock_id in project.lock_ids():
            lock = stored_lock(project, lock_id)
            pins = lock.pins.values() if lock else ()
            locks.append(
                Environment(
                    suite=lock_id.suite,
                    python=lock_id.python,
                    cuda=lock_id.cuda,
                    lock=lock_id.path if lock else None,
                    packages={pin.name: pin.version or UNKNOWN for pin in pins},
                )
            )
            names += [name_of(text) for text in suite_requirements(project, lock_id)]
        suites = project.config.suites
        return cls(
            tuple(locks),
            {name: suite.paths for name, suite in suites.items()},
            tuple(dict.fromkeys(package_name(name) for name in names if name not in ALWAYS)),
            frozenset(name for name, suite in suites.items() if suite.project),
        )

    @cached_property
    def packages(self) -> set[str]:
        return {package_name(name) for lock in self.locks for name in lock.packages}

    def collects(self, suite: str, pattern: str) -> bool:
        return any(may_lie_in(pattern, path) for path in self.paths.get(suite, ()))

    def locks_for(self, when: When | None) -> list[Environment]:
        """Those under which it could hold, on some machine."""
        return [lock for lock in self.locks if when is None or self._may_hold(when, lock)]

    def _may_hold(self, when: When, lock: Environment) -> bool:
        if lock.suite not in (each(when.suite) or [lock.suite]):
            return False
        if lock.cuda is None and (when.cuda or when.driver or when.gpu or when.compute_capability):
            return False
        pythons: list[str | None] = [f"{lock.python}.{patch}" for patch in _PATCHES]
        cudas = cuda_versions(lock.cuda, lock.packages)
        for versions, bounds in [(pythons, each(when.python)), (cudas, each(when.cuda))]:
            if bounds and not any(within(v, b, rounded=True) for b in bounds for v in versions):
                return False
        return all(self._may_have(lock, name, each(when.packages[name])) for name in when.packages)

    def _may_have(self, lock: Environment, name: str, bounds: tuple[str, ...]) -> bool:
        version = installed(lock.packages, name)
        if version is None:
            unlocked = lock.suite in self.with_project and normalise(name) not in self.packages
            return lock.lock is None or unlocked
        return version == UNKNOWN or any(within(version, bound) for bound in bounds)
