"""A few pins, laid over the packages of the user's own interpreter.

This is how a bisection works under `--use-installed`. The pins that differ go into a virtual
environment of their own, which sees the user's packages beneath them. So do the wheels of
`--project-wheel`.
"""

import contextlib
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from harness import uv
from harness.base.errors import MachineError
from harness.config import Project
from harness.envs import packages
from harness.envs.bytecode import forget_bytecode
from harness.envs.dependencies import DependencyGraph
from harness.envs.env import ReadyEnv, Say, joined, quiet
from harness.envs.installed import InstalledEnv
from harness.envs.installer import install
from harness.envs.project.wheel import (
    ProjectWheel,
    check_contents,
    hashes_by_path,
    read_wheels,
    replaced_folders,
    suite_paths,
)
from harness.locks import Lock, Pin, Uninstallable, make_lock
from harness.locks.inputs import overridden
from harness.locks.requirements import Declaration, marker_values, name_of
from harness.model import LockId


class Overlay:
    """The folder that holds the pins. It serves one `OverlaidEnv` after another."""

    def __init__(self, base: InstalledEnv, folder: Path) -> None:
        self.base, self._folder = base, folder
        self._site = folder / f"lib/python{base.lock_id.python}/site-packages"
        self._user_env = base.describe()
        self._declaration = cache(lambda package: Declaration.read(package.metadata()))
        #: The pins in the folder, or None while that is not known.
        self._held: dict[str, Pin] | None = None

    @property
    def installed(self) -> dict[str, str]:
        """The versions of the user's own packages."""
        return self._user_env.packages

    def only(self, lock: Lock, names: Collection[str]) -> Lock:
        """Return the named pins of a lock.

        An installed package can't be hidden, so one that the lock lacks keeps its own version.
        """
        pins = {name: Pin(name, version) for name, version in self.installed.items()}
        pins.update(lock.pins)
        return make_lock(pins[name] for name in names if name in pins)

    def switch_to(self, lock: Lock) -> ReadyEnv:
        """Make the folder hold those pins of `lock` that the user has not installed."""
        self._swap(
            self._folder / "bin/python",
            {
                name: pin
                for name, pin in lock.pins.items()
                if pin.url or pin.version != self.installed.get(name)
            },
        )
        own = packages.scan([self._site])
        self._check(own, {**self.installed, **packages.versions(own)})
        return replace(self._with_own(own), lock=lock)

    def with_wheels(self, wheels: Sequence[ProjectWheel]) -> ReadyEnv:
        """Make the folder hold the wheels of `--project-wheel`, and nothing else."""
        project = self.base.project
        warnings = check_contents(project, self.base.lock_id.suite, wheels)
        self._create()
        tests = suite_paths(project, self.base.lock_id.suite)
        built = [wheel.install(self._folder / "bin/python", self._site, tests) for wheel in wheels]
        return replace(
            self._with_own(packages.scan([self._site])),
            warnings=(*self._user_env.warnings, *warnings),
            hints=tuple(one.hint for one in built if one.hint),
            project_wheels=hashes_by_path(project, wheels),
        )

    def _with_own(self, own: dict[str, packages.InstalledPackage]) -> ReadyEnv:
        """Return the user's environment, as it is seen through the packages of the folder."""
        python, user_env = self._folder / "bin/python", self._user_env
        present = {**self.installed, **packages.versions(own)}
        variables = {
            **user_env.variables,
            "PATH": joined(python.parent, user_env.variables["PATH"]),
            # The user's PYTHONPATH comes before any site-packages.
            "PYTHONPATH": joined(self._site, user_env.variables["PYTHONPATH"]),
        }
        sites = (self._site, *user_env.sites)
        return replace(
            user_env,
            python=python,
            user_python=user_env.python,
            packages=present,
            sites=sites,
            variables=variables,
        )

    def _swap(self, python: Path, pins: dict[str, Pin]) -> None:
        """Make the folder hold exactly these pins, changing only those that differ."""
        # If this fails halfway, the next call starts from an empty folder.
        held, self._held = self._held, None
        if held is None:
            self._create()
            held = {}
        if leaving := [name for name, pin in held.items() if pins.get(name) != pin]:
            try:
                uv.uninstall(python, leaving)
            except MachineError:  # uv installs some old releases that it can't remove.
                self._create()
                held = {}
            forget_bytecode(self._site)
        if coming := [pin for name, pin in pins.items() if held.get(name) != pin]:
            lock_id = self.base.lock_id
            install(python, coming, uv.suite_indexes(self.base.project, lock_id), lock_id.path)
        self._held = pins

    def _create(self) -> None:
        """Make an empty environment that sees the user's packages through a `.pth` file.

        `--system-site-packages` would miss them if the user's interpreter is in a venv itself.
        """
        shutil.rmtree(self._folder, ignore_errors=True)
        forget_bytecode(self._folder)
        uv.create_venv(self._user_env.python, self._folder)
        lines = [f"import site; site.addsitedir({str(path)!a})\n" for path in self._user_env.sites]
        (self._site / "zz_harness_beneath.pth").write_text("".join(lines))

    def _check(self, own: dict[str, packages.InstalledPackage], present: dict[str, str]) -> None:
        """Refuse pins that conflict with the user's packages, which the resolver does not see."""
        known = {
            (name, present[name]): declaration
            for name, package in {**self.base.interpreter.installed, **own}.items()
            if (declaration := self._declaration(package)).is_complete
        }
        lock_id = self.base.lock_id
        lifted = overridden(self.base.project, lock_id)
        graph = DependencyGraph(known, (), marker_values(lock_id.python), overridden=lifted)
        for name, need in graph.conflicts(present):
            if name in own or name_of(need) in own:
                raise Uninstallable(
                    f"{name} {present[name]} needs {need}, which the other packages don't meet",
                    "leave out --use-installed",
                )


@dataclass(frozen=True)
class OverlaidEnv:
    """The user's own interpreter, with the pins of `lock` in place of its own releases."""

    overlay: Overlay
    lock: Lock
    #: A checkout of the project, to test in place of the user's working tree.
    checkout: Project | None = None

    @property
    def lock_id(self) -> LockId:
        """The suite, Python and CUDA major of the user's own environment."""
        return self.overlay.base.lock_id

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        """Put the lock's pins into the overlay, in place of those that it held before."""
        ready = self.overlay.switch_to(self.lock)
        if self.checkout:
            folders = self.overlay.base.folders_in(self.checkout)
            path = joined(*folders, ready.variables["PYTHONPATH"])
            ready = replace(ready, variables={**ready.variables, "PYTHONPATH": path})
        yield ready


@dataclass(frozen=True)
class InstalledWithWheels:
    """The user's own interpreter, with wheels in place of the sources of their projects."""

    base: InstalledEnv
    paths: tuple[Path, ...]

    @property
    def lock_id(self) -> LockId:
        """The suite, Python and CUDA major of the user's own environment."""
        return self.base.lock_id

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        """Install the wheels into an overlay that lasts for this run."""
        project, wheels = self.base.project, read_wheels(self.paths)
        replaced = replaced_folders(project, self.lock_id.suite, wheels)
        base = replace(self.base, replaced=frozenset(replaced))
        with tempfile.TemporaryDirectory(prefix="wheel-", dir=project.state_dir()) as folder:
            yield Overlay(base, Path(folder, "env")).with_wheels(wheels)
