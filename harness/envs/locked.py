"""Environments that hold exactly a lock."""

import contextlib
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from harness import uv
from harness.base import process
from harness.base.errors import InputError, MachineError
from harness.config import Project
from harness.envs import bytecode, packages, plugin
from harness.envs.dependencies import unmet
from harness.envs.env import ReadyEnv, Say, joined, quiet
from harness.envs.install import install
from harness.envs.project.build import Build, aside
from harness.envs.project.editable import remove_redirect
from harness.envs.sharing import shared
from harness.envs.stamp import NAME, Stamp, fingerprint, pin_digest, read_stamp, write_stamp
from harness.envs.wheels.folder import install_from, offline
from harness.locks import Lock, Pin, current_lock
from harness.locks.requirements import marker_values
from harness.machine.pythons import find_python
from harness.model import LockId
from harness.uv.indexes import Indexes, suite_indexes


@dataclass(frozen=True)
class LockedEnv:
    """A virtual environment that holds a lock's pins, the project under test, and nothing else."""

    project: Project
    lock_id: LockId
    #: Other pins than those of the project's lock file, as a trial has. Give a `folder` too.
    lock: Lock | None = None
    folder: Path | None = None
    #: Install from this folder of wheels alone, and use no index.
    wheels: Path | None = None

    @contextlib.contextmanager
    def open(self, say: Say = quiet) -> Iterator[ReadyEnv]:
        """Install the pins that differ from the last time. Other runs may share the result."""
        project, lock_id = self.project, self.lock_id
        if self.wheels:
            offline(self.wheels)  # a wrong path is an error even while the environment is warm
        builder = _Builder(
            project,
            lock_id,
            self.lock or current_lock(project, lock_id),
            (self.folder or env_folder(project, lock_id)).resolve(),
            self.wheels,
            say,
            own_lock=self.lock is None,
        )
        with shared(builder.folder, builder.ready, builder.build, say) as stamp:
            bytecode.link_packages(builder.site, stamp.bytecode)
            bytecode.forget_edited(bytecode.prefix(), project.root)
            yield ReadyEnv(
                lock_id=lock_id,
                python=builder.python,
                version=stamp.version,
                packages=stamp.packages,
                sites=(builder.site,),
                variables=_variables(builder.folder),
                lock=builder.lock,
                lock_name=lock_id.path,
            )


def env_folder(project: Project, lock_id: LockId) -> Path:
    return project.state_dir() / "envs" / lock_id.folder_name


def _variables(folder: Path) -> dict[str, str]:
    return {
        "PATH": joined(folder / "bin", os.environ.get("PATH", os.defpath)),
        "VIRTUAL_ENV": str(folder),
        "PYTHONPATH": "",
        "PYTHONHOME": "",
        "PYTHONNOUSERSITE": "1",
        **bytecode.variables(bytecode.prefix()),
    }


@dataclass
class _Builder:
    project: Project
    lock_id: LockId
    lock: Lock
    folder: Path
    wheels: Path | None
    say: Say
    own_lock: bool

    @property
    def python(self) -> Path:
        return self.folder / "bin/python"

    @property
    def site(self) -> Path:
        return self.folder / f"lib/python{self.lock_id.python}/site-packages"

    @cached_property
    def pins(self) -> dict[str, str]:
        return {name: pin_digest(pin) for name, pin in self.lock.pins.items()}

    @cached_property
    def plugin_sources(self) -> dict[str, bytes]:
        return plugin.plugin_sources()

    @cached_property
    def under_test(self) -> Build | None:
        return Build.of(self.project, self.lock_id, self.lock)

    def ready(self) -> Stamp | None:
        stamp = self._untouched()
        if (
            not stamp
            or not stamp.complete
            or stamp.pins != self.pins
            or not self._has_project(stamp)
        ):
            return None
        return stamp if stamp.plugin == plugin.plugin_digest(self.plugin_sources) else None

    def build(self) -> Stamp:
        stamp = self._untouched()
        if not stamp or self._shares_files(stamp):
            stamp = self._create(
                foreign=not stamp and bool((old := read_stamp(self.folder)) and old.complete)
            )
        stamp = self._save(replace(stamp, complete=False))
        if stamp.project and not self._has_project(stamp):
            uv.uninstall(self.python, [stamp.project.name])
            remove_redirect(self.site, aside(self.python))
            stamp = self._save(replace(stamp, project=None))
        stamp = self._add_project(self._save(self._sync(stamp)))
        plugin.install_plugin(self.folder / "plugin", self.site, self.plugin_sources)
        # Its path may have held another version of it a second ago.
        bytecode.forget_bytecode(self.folder / "plugin")
        stamp = self._save(stamp)
        installed = packages.scan([self.site])
        self._check(stamp, installed)
        done = replace(
            stamp,
            packages=packages.versions(installed),
            bytecode=bytecode.content_keys(installed.values()),
            plugin=plugin.plugin_digest(self.plugin_sources),
            complete=True,
        )
        return self._save(done)

    def _save(self, stamp: Stamp) -> Stamp:
        return write_stamp(self.folder, self.site, stamp)

    def _untouched(self) -> Stamp | None:
        """The stamp, if nobody else has changed the environment since it was written."""
        stamp = read_stamp(self.folder)
        same = (
            stamp and stamp.fingerprint and stamp.fingerprint == fingerprint(self.folder, self.site)
        )
        return stamp if same else None

    def _create(self, foreign: bool) -> Stamp:
        base = find_python(self.lock_id.python)
        if foreign:
            self.say(f"{self.folder.name} was changed from outside, so it is built anew")
        if self.folder.exists():
            (self.folder / NAME).unlink(missing_ok=True)
            shutil.rmtree(self.folder)
        try:
            uv.create_venv(base, self.folder)
        except uv.Refusal as refusal:
            raise MachineError(f"{base} makes no environment: {refusal}", "reinstall it") from None
        return Stamp(version=_full_version(self.folder))

    def _leaving(self, stamp: Stamp) -> list[str]:
        return [name for name, digest in stamp.pins.items() if self.pins.get(name) != digest]

    def _shares_files(self, stamp: Stamp) -> bool:
        """Removing a package would then take a file of one that stays."""
        if not (leaving := self._leaving(stamp)):
            return False
        files = {n: {row[0] for row in p.record()} for n, p in packages.scan([self.site]).items()}
        owners = Counter(path for paths in files.values() for path in paths)
        return any(owners[path] > 1 for name in leaving for path in files.get(name, ()))

    def _sync(self, stamp: Stamp) -> Stamp:
        """Old pins go first, since uv checks no hash of a release that is installed already."""
        if leaving := self._leaving(stamp):
            uv.uninstall(self.python, leaving)
            left = {name: digest for name, digest in stamp.pins.items() if name not in leaving}
            stamp = self._save(replace(stamp, pins=left))
        if coming := [pin for pin in self.lock.pins.values() if pin.name not in stamp.pins]:
            self.say(f"installing {len(coming)} of {len(self.pins)} pins into {self.folder.name}")
            self._install(coming)
        return replace(stamp, pins=self.pins)

    def _install(self, pins: list[Pin]) -> None:
        if self.wheels:
            install_from(self.wheels, self.python, pins, self.lock_id)
        else:
            install(self.python, pins, self._indexes(), self.lock_id.path)

    def _indexes(self) -> Indexes:
        return offline(self.wheels) if self.wheels else suite_indexes(self.project, self.lock_id)

    def _has_project(self, stamp: Stamp) -> bool:
        return self.under_test.is_current(stamp.project) if self.under_test else not stamp.project

    def _add_project(self, stamp: Stamp) -> Stamp:
        if stamp.project or not self.under_test:
            return stamp
        self.say(f"building the project for {self.folder.name}")
        bytecode.forget_bytecode(aside(self.python))
        built = self.under_test.install(self.python, self.site, self._indexes())
        return replace(stamp, project=built)

    def _check(self, stamp: Stamp, installed: Mapping[str, packages.Installed]) -> None:
        name = stamp.project.name if stamp.project else ""
        if self.under_test:
            self.under_test.check_imports(self.python, self.site, name)
        markers = marker_values(
            self.lock_id.python, self.project.suite(self.lock_id.suite).platform
        )
        if self.own_lock and (reason := next(unmet(installed, markers, name), None)):
            raise InputError(f"{self.lock_id.path} is out of date: {reason}", "harness lock")


def _full_version(folder: Path) -> str:
    ask = "import platform; print(platform.python_version())"
    return process.run([folder / "bin/python", "-I", "-S", "-c", ask]).stdout.strip()
