"""Bringing a locked environment up to date, with as little work as its stamp allows."""

import re
import shutil
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness import uv
from harness.base import process
from harness.base.errors import InputError, MachineError
from harness.envs import bytecode, packages, plugin
from harness.envs.dependencies import extras_asked_of, unmet_requirements
from harness.envs.env import Say
from harness.envs.installer import install
from harness.envs.locked.stamp import STAMP_NAME, Stamp, read_stamp, write_stamp
from harness.envs.locked.venv import Venv
from harness.envs.project.built import Change
from harness.envs.project.editable import remove_redirect
from harness.envs.project.install import check_imports, install_project
from harness.envs.project.wheel import suite_paths
from harness.envs.wheels.folder import folder_as_index, install_from
from harness.locks import Pin
from harness.locks.check import lock_name
from harness.locks.inputs import overridden, project_specs
from harness.locks.requirements import marker_values
from harness.machine.pythons import find_python
from harness.model import minor
from harness.uv.indexes import Indexes, suite_indexes


@dataclass
class Builder:
    """Changes what differs between one environment and its lock.

    A build removes the pins whose lines changed, installs those that are missing, and then adds the
    projects under test and the plugin. The stamp is saved after each step, so a build that fails
    does not undo the earlier ones. The stamp is marked complete only after the last check.
    """

    venv: Venv
    wheels: Path | None
    say: Say
    #: Whether to refuse pins that don't meet each other's requirements, as a lock file's must.
    check_pins: bool

    def build(self) -> Stamp:
        """Bring the environment up to date, and return its new stamp. No run may be using it."""
        stamp = self.venv.intact_stamp()
        if not stamp or stamp.is_copied != self.venv.is_copied or self._shares_files(stamp):
            stamp = self._create()
        self._check_patch(stamp.version)
        stamp = self._save(replace(stamp, complete=False))
        changes = self.venv.project_changes(stamp)
        stamp = self._remove_projects(stamp, changes)
        stamp = self._save(self._sync_pins(stamp))
        stamp = self._add_projects(stamp, changes)
        plugin.install_plugin(self.venv.folder / "plugin", self.venv.site, self.venv.plugin_sources)
        # Another version of the plugin may have been at the same path within the same second.
        bytecode.forget_bytecode(self.venv.folder / "plugin")
        stamp = self._save(stamp)
        installed = packages.scan([self.venv.site])
        self._check(stamp, installed)
        done = replace(
            stamp,
            packages=packages.versions(installed),
            bytecode=bytecode.content_keys(installed.values()),
            plugin=plugin.plugin_digest(self.venv.plugin_sources),
            complete=True,
        )
        return self._save(done)

    def _save(self, stamp: Stamp) -> Stamp:
        return write_stamp(self.venv.folder, self.venv.site, stamp)

    def _create(self) -> Stamp:
        """Replace whatever is in the folder with an empty environment."""
        base = find_python(self.venv.lock_id.python)
        old = read_stamp(self.venv.folder)
        if old and old.complete and not self.venv.intact_stamp():
            self.say(f"{self.venv.folder.name} was changed from outside, so it is built anew")
        if self.venv.folder.exists():
            (self.venv.folder / STAMP_NAME).unlink(missing_ok=True)
            shutil.rmtree(self.venv.folder)
        try:
            uv.create_venv(base, self.venv.folder)
        except uv.Refusal as refusal:
            raise MachineError(f"{base} makes no environment: {refusal}", "reinstall it") from None
        return Stamp(
            version=_full_version(self.venv.folder), projects={}, is_copied=self.venv.is_copied
        )

    def _pins_to_remove(self, stamp: Stamp) -> list[str]:
        return [name for name, digest in stamp.pins.items() if self.venv.pins.get(name) != digest]

    def _shares_files(self, stamp: Stamp) -> bool:
        """Say whether a package that is to be removed has a file that another has too.

        Removing it would take that file from the other, so the environment must be built anew.
        """
        if not (leaving := self._pins_to_remove(stamp)):
            return False
        files = {
            n: {row[0] for row in p.record()} for n, p in packages.scan([self.venv.site]).items()
        }
        owners = Counter(path for paths in files.values() for path in paths)
        return any(owners[path] > 1 for name in leaving for path in files.get(name, ()))

    def _sync_pins(self, stamp: Stamp) -> Stamp:
        """Remove the pins whose lines changed, and install those that are missing.

        The old ones must go first, since uv checks no hash of a release that is installed already.
        """
        if leaving := self._pins_to_remove(stamp):
            left = {name: digest for name, digest in stamp.pins.items() if name not in leaving}
            try:
                uv.uninstall(self.venv.python, leaving)
                stamp = self._save(replace(stamp, pins=left))
            except MachineError:  # uv installs some old releases that it can't remove.
                stamp = self._save(self._create())
        if coming := [pin for pin in self.venv.lock.pins.values() if pin.name not in stamp.pins]:
            total, name = len(self.venv.pins), self.venv.folder.name
            self.say(f"installing {len(coming)} of {total} pins into {name}")
            self._install(coming)
        return replace(stamp, pins=self.venv.pins)

    def _install(self, pins: list[Pin]) -> None:
        if self.wheels:
            install_from(
                self.wheels, self.venv.python, pins, self.venv.lock_id, self.venv.is_copied
            )
        else:
            install(self.venv.python, pins, self._indexes(), self._lock_name, self.venv.is_copied)

    def _indexes(self) -> Indexes:
        return (
            folder_as_index(self.wheels)
            if self.wheels
            else suite_indexes(self.venv.project, self.venv.lock_id)
        )

    def _check_patch(self, version: str) -> None:
        """Refuse a Python that is older than the first patch release that the pins allow."""
        patch = re.match(r"\d+\.\d+\.(\d+)", version)
        if patch and int(patch[1]) < self.venv.lock.patch:
            needed = f"{minor(version)}.{self.venv.lock.patch}"
            shutil.rmtree(self.venv.folder)  # The next run looks for a Python again.
            raise MachineError(
                f"{self._lock_name} needs Python {needed} or newer, and this machine has {version}",
                f"run `uv python install {self.venv.lock_id.python}`, or give the suite "
                "'constraints' that keep out the release which needs it",
            )

    def _remove_projects(self, stamp: Stamp, slots: Collection[str]) -> Stamp:
        if not (leaving := [slot for slot in stamp.projects if slot in slots]):
            return stamp
        uv.uninstall(self.venv.python, [stamp.projects[slot].name for slot in leaving])
        for slot in leaving:
            remove_redirect(self.venv.site, slot)
        left = {slot: built for slot, built in stamp.projects.items() if slot not in leaving}
        return self._save(replace(stamp, projects=left))

    def _add_projects(self, stamp: Stamp, changes: Mapping[str, Change]) -> Stamp:
        venv, name = self.venv, self.venv.folder.name
        for wheel in (one for one in venv.project_wheels if one.slot not in stamp.projects):
            if wheel.name in venv.lock.pins:
                raise InputError(
                    f"{self._lock_name} pins a release of {wheel.name}, which is to be tested",
                    "name its folder in the suite's 'project', and run `harness lock`",
                )
            self.say(f"installing {wheel.path.name} into {name}")
            built = wheel.install(
                venv.python, venv.site, suite_paths(venv.project, venv.lock_id.suite)
            )
            stamp = self._save(replace(stamp, projects={**stamp.projects, wheel.slot: built}))
        for slot, build in venv.builds.items():
            if slot not in stamp.projects:
                self.say(f"building {build.label} for {name}{_reason(changes.get(slot))}")
                built = install_project(build, venv.python, venv.site, self._indexes())
                stamp = self._save(replace(stamp, projects={**stamp.projects, slot: built}))
        return stamp

    def _check(self, stamp: Stamp, installed: Mapping[str, packages.InstalledPackage]) -> None:
        """Raise an error if a pin hides a project, or if the pins don't fit each other."""
        venv, project, lock_id = self.venv, self.venv.project, self.venv.lock_id
        for build in venv.builds.values():
            check_imports(build, venv.python, venv.site)
        if not self.check_pins:
            return
        names = venv.replaced | {
            b.spec.path: stamp.projects[b.slot].name for b in venv.builds.values()
        }
        extras: dict[str, Collection[str]] = {built.name: () for built in stamp.projects.values()}
        extras |= {
            names[one.path]: one.extras
            for one in project_specs(project, lock_id.suite)
            if one.path in names
        }
        markers = marker_values(lock_id.python, project.platform(lock_id), venv.lock.patch)
        lifted = overridden(project, lock_id)
        for reason in unmet_requirements(installed, markers, extras, lifted):
            fix = "harness lock"
            if venv.project_wheels:
                fix += "; the wheel must be built from the commit that is checked out"
            raise InputError(f"{self._lock_name} is out of date: {reason}", fix)
        for pin, name, extra in extras_asked_of(extras, installed, markers) if extras else ():
            for reason in unmet_requirements(installed, markers, {**extras, name: [extra]}, lifted):
                fix = (
                    f"add '{extra}' to that project's 'extras' in the suite, and run `harness lock`"
                )
                raise InputError(f"{pin} needs {name}[{extra}], and then {reason}", fix)

    @property
    def _lock_name(self) -> str:
        return lock_name(self.venv.project, self.venv.lock_id)


def _reason(change: Change | None) -> str:
    """Return the end of the message about a build: why it is needed, and how to avoid the next."""
    if not change or not change.text:
        return ""
    advice = " (if the build does not depend on it, add it to the suite's 'project.exclude')"
    return f", since {change.text}{advice if change.can_be_excluded else ''}"


def _full_version(folder: Path) -> str:
    ask = "import platform; print(platform.python_version())"
    return process.run([folder / "bin/python", "-I", "-S", "-c", ask]).stdout.strip()
