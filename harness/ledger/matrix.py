"""A project's test matrix: the environments that its locks stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from harness.base.errors import InputError
from harness.config import Project
from harness.config.pixi import PIXI_LOCK
from harness.ledger.unmatched import may_lie_in
from harness.ledger.versions import within
from harness.ledger.when import (
    GPU_KEYS,
    When,
    as_tuple,
    cuda_versions,
    installed_version,
    package_name,
)
from harness.locks import normalise, stored_lock, suite_requirements
from harness.locks.inputs import ALWAYS
from harness.locks.requirements import name_of
from harness.model import Environment, LockId

#: This stands in for the version of a pin that names a commit or a file.
_UNKNOWN_VERSION = "?"
_PYTHON_PATCHES = range(40)


@dataclass(frozen=True)
class Matrix:
    """What the config and the locks tell of each environment, without a run.

    A lock says nothing of the machine, so the matrix can tell only where a `when` could hold.
    """

    #: An environment for each lock. Its `python` has no patch number, and its `lock` is None if
    #: the lock is not written yet. Its `sanitize` is the suite's own.
    locks: tuple[Environment, ...] = ()
    #: Each suite's folders and files.
    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The packages that the suites ask for by name, which most likely explain a difference.
    key_packages: tuple[str, ...] = ()
    #: The suites that install the project under test, whose version no lock holds.
    with_project: frozenset[str] = frozenset()

    @classmethod
    def of(cls, project: Project) -> "Matrix":
        """Read the matrix from a project's config and stored locks."""
        locks, names = [], []
        for lock_id in project.lock_ids():
            if project.suite(lock_id.suite).pixi:
                locks.append(_pixi_environment(project, lock_id))
                continue
            lock = stored_lock(project, lock_id)
            pins = lock.pins.values() if lock else ()
            locks.append(
                replace(
                    lock_id.bare_environment(),
                    lock=lock_id.path if lock else None,
                    packages={pin.name: pin.version or _UNKNOWN_VERSION for pin in pins},
                )
            )
            names += [name_of(text) for text in suite_requirements(project, lock_id)]
        suites = project.config.suites
        return cls(
            tuple(replace(lock, sanitize=suites[lock.suite].sanitize) for lock in locks),
            {name: suite.paths for name, suite in suites.items()},
            tuple(dict.fromkeys(package_name(name) for name in names if name not in ALWAYS)),
            frozenset(name for name, suite in suites.items() if suite.project),
        )

    @cached_property
    def packages(self) -> set[str]:
        """Return the name of each package in any lock, as a `when` spells it."""
        return {package_name(name) for lock in self.locks for name in lock.packages}

    def collects(self, suite: str, pattern: str) -> bool:
        """Say whether a pattern could cover a test under a suite's paths."""
        return any(may_lie_in(pattern, path) for path in self.paths.get(suite, ()))

    def locks_for(self, when: When | None) -> list[Environment]:
        """Return the locks under which a `when` could hold, on some machine."""
        return [lock for lock in self.locks if when is None or self._may_hold(when, lock)]

    def _may_hold(self, when: When, lock: Environment) -> bool:
        """Say whether the conditions that a lock decides (`LOCK_KEYS`) could hold under it."""
        if lock.suite not in (as_tuple(when.suite) or [lock.suite]):
            return False
        if lock.cuda is None and any(getattr(when, key) for key in GPU_KEYS):
            return False
        # Anyone may sanitize a GPU suite with the flag, whatever the suite says.
        if lock.cuda is None and not When(sanitize=when.sanitize).holds(lock):
            return False
        on_python = When(python=when.python, free_threaded=when.free_threaded)
        patches = (replace(lock, python=f"{lock.python}.{patch}") for patch in _PYTHON_PATCHES)
        if not any(map(on_python.holds, patches)):
            return False
        cudas, bounds = cuda_versions(lock.cuda, lock.packages), as_tuple(when.cuda)
        if bounds and not any(within(v, b, rounded=True) for b in bounds for v in cudas):
            return False
        return all(
            self._may_have(lock, name, as_tuple(when.packages[name])) for name in when.packages
        )

    def _may_have(self, lock: Environment, name: str, bounds: tuple[str, ...]) -> bool:
        """Say whether a package could be within its bounds under a lock.

        A package that no lock holds may be the project under test, at any version. Under
        `pixi.lock`, any package may come with one of another name, as torch does with pytorch.
        """
        version = installed_version(lock.packages, name)
        if version is None:
            in_no_lock = normalise(name) not in self.packages
            may_be_project = in_no_lock and lock.suite in self.with_project
            return lock.lock in (None, PIXI_LOCK) or may_be_project
        return version == _UNKNOWN_VERSION or any(within(version, bound) for bound in bounds)


def _pixi_environment(project: Project, lock_id: LockId) -> Environment:
    """Return what `pixi.lock` tells of a suite. A version that differs by platform is unknown."""
    from harness.envs.pixi import pins  # The other suites have no use for it.

    try:
        platforms = project.pixi_platforms(lock_id.suite)
    except InputError:
        return lock_id.bare_environment()
    packages: dict[str, str] = {}
    for name, version in (item for one in platforms for item in pins.versions(one).items()):
        if not version or packages.setdefault(name, version) != version:
            packages[name] = _UNKNOWN_VERSION
    return replace(lock_id.bare_environment(), lock=PIXI_LOCK, packages=packages)
