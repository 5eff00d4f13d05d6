"""Bringing a locked environment up to date, with as little work as its stamp allows."""

import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from harness import uv
from harness.base import process
from harness.base.errors import InputError, MachineError
from harness.config import Project
from harness.envs import bytecode, packages, plugin
from harness.envs.dependencies import unmet_requirements
from harness.envs.env import Say
from harness.envs.installer import install
from harness.envs.locked.stamp import STAMP_NAME, Stamp, fingerprint, read_stamp, write_stamp
from harness.envs.project.build import ProjectBuild, built_folder
from harness.envs.project.editable import remove_redirect
from harness.envs.wheels.folder import folder_as_index, install_from
from harness.locks import Lock, Pin
from harness.locks.requirements import marker_values
from harness.machine.pythons import find_python
from harness.model import LockId
from harness.uv.indexes import Indexes, suite_indexes


@dataclass
class Builder:
    """Compares one environment with its lock, and changes what differs.

    A build removes the pins whose lines changed, installs those that are missing, and then adds the
    project under test and the plugin. The stamp is saved after each step, so a build that fails
    does not undo the earlier ones. The stamp is marked complete only after the last check.
    """

    project: Project
    lock_id: LockId
    lock: Lock
    folder: Path
    wheels: Path | None
    say: Say
    #: Whether to refuse pins that don't meet each other's requirements, as a lock file's must.
    check_pins: bool

    @property
    def python(self) -> Path:
        """The environment's interpreter."""
        return self.folder / "bin/python"

    @property
    def site(self) -> Path:
        """The environment's site-packages."""
        return self.folder / f"lib/python{self.lock_id.python}/site-packages"

    @cached_property
    def pins(self) -> dict[str, str]:
        """The digest of each pin of the lock, by its name."""
        return {name: pin.digest for name, pin in self.lock.pins.items()}

    @cached_property
    def plugin_sources(self) -> dict[str, bytes]:
        """The files of the plugin that the environment should have."""
        return plugin.plugin_sources()

    @cached_property
    def under_test(self) -> ProjectBuild | None:
        """The build of the project under test, or None if the suite installs none."""
        return ProjectBuild.of(self.project, self.lock_id, self.lock)

    def ready(self) -> Stamp | None:
        """Return the environment's stamp if it is up to date, and None if it needs a `build`."""
        stamp = self._untouched()
        if not stamp or not stamp.complete or stamp.pins != self.pins:
            return None
        has_plugin = stamp.plugin == plugin.plugin_digest(self.plugin_sources)
        return stamp if has_plugin and self._has_project(stamp) else None

    def build(self) -> Stamp:
        """Bring the environment up to date, and return its new stamp. No run may be using it."""
        stamp = self._untouched()
        if not stamp or self._shares_files(stamp):
            stamp = self._create()
        stamp = self._save(replace(stamp, complete=False))
        if stamp.project and not self._has_project(stamp):
            uv.uninstall(self.python, [stamp.project.name])
            remove_redirect(self.site, built_folder(self.python))
            stamp = self._save(replace(stamp, project=None))
        stamp = self._save(self._sync_pins(stamp))
        stamp = self._add_project(stamp)
        plugin.install_plugin(self.folder / "plugin", self.site, self.plugin_sources)
        # Another version of the plugin may have been at the same path within the same second.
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
        """Return the stamp, unless somebody else has changed the environment since."""
        stamp = read_stamp(self.folder)
        if stamp and stamp.fingerprint and stamp.fingerprint == fingerprint(self.folder, self.site):
            return stamp
        return None

    def _create(self) -> Stamp:
        """Replace whatever is in the folder with an empty environment."""
        base = find_python(self.lock_id.python)
        old = read_stamp(self.folder)
        if old and old.complete and not self._untouched():
            self.say(f"{self.folder.name} was changed from outside, so it is built anew")
        if self.folder.exists():
            (self.folder / STAMP_NAME).unlink(missing_ok=True)
            shutil.rmtree(self.folder)
        try:
            uv.create_venv(base, self.folder)
        except uv.Refusal as refusal:
            raise MachineError(f"{base} makes no environment: {refusal}", "reinstall it") from None
        return Stamp(version=_full_version(self.folder))

    def _pins_to_remove(self, stamp: Stamp) -> list[str]:
        return [name for name, digest in stamp.pins.items() if self.pins.get(name) != digest]

    def _shares_files(self, stamp: Stamp) -> bool:
        """Say whether a package that is to be removed has a file that another has too.

        Removing it would take that file from the other, so the environment must be built anew.
        """
        if not (leaving := self._pins_to_remove(stamp)):
            return False
        files = {n: {row[0] for row in p.record()} for n, p in packages.scan([self.site]).items()}
        owners = Counter(path for paths in files.values() for path in paths)
        return any(owners[path] > 1 for name in leaving for path in files.get(name, ()))

    def _sync_pins(self, stamp: Stamp) -> Stamp:
        """Remove the pins whose lines changed, and install those that are missing.

        The old ones must go first, since uv checks no hash of a release that is installed already.
        """
        if leaving := self._pins_to_remove(stamp):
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
        return (
            folder_as_index(self.wheels)
            if self.wheels
            else suite_indexes(self.project, self.lock_id)
        )

    def _has_project(self, stamp: Stamp) -> bool:
        """Say whether the installed project is up to date, or is absent and should be."""
        return self.under_test.is_current(stamp.project) if self.under_test else not stamp.project

    def _add_project(self, stamp: Stamp) -> Stamp:
        if stamp.project or not self.under_test:
            return stamp
        self.say(f"building the project for {self.folder.name}")
        bytecode.forget_bytecode(built_folder(self.python))
        built = self.under_test.install(self.python, self.site, self._indexes())
        return replace(stamp, project=built)

    def _check(self, stamp: Stamp, installed: Mapping[str, packages.InstalledPackage]) -> None:
        """Raise an error if a pin hides the project, or if the pins don't fit each other."""
        name = stamp.project.name if stamp.project else ""
        if self.under_test:
            self.under_test.check_imports(self.python, self.site, name)
        markers = marker_values(
            self.lock_id.python, self.project.suite(self.lock_id.suite).platform
        )
        if self.check_pins and (reason := next(unmet_requirements(installed, markers, name), None)):
            raise InputError(f"{self.lock_id.path} is out of date: {reason}", "harness lock")


def _full_version(folder: Path) -> str:
    ask = "import platform; print(platform.python_version())"
    return process.run([folder / "bin/python", "-I", "-S", "-c", ask]).stdout.strip()
