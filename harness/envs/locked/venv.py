"""The folder of a locked environment, and whether it is up to date.

This is all that a warm run needs, so it does not import uv.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.config import Project
from harness.envs import plugin
from harness.envs.locked.stamp import Stamp, fingerprint, read_stamp
from harness.envs.project.built import Change
from harness.locks import Lock
from harness.locks.inputs import project_specs
from harness.model import LockId

if TYPE_CHECKING:
    from harness.envs.project.build import ProjectBuild
    from harness.envs.project.wheel import ProjectWheel


@dataclass(frozen=True)
class Venv:
    """A virtual environment's folder, with what it should hold."""

    project: Project
    lock_id: LockId
    lock: Lock
    folder: Path
    project_wheels: Sequence["ProjectWheel"] = ()

    @property
    def python(self) -> Path:
        """The environment's interpreter."""
        return self.folder / "bin/python"

    @property
    def site(self) -> Path:
        """The environment's site-packages."""
        return self.folder / f"lib/python{self.lock_id.python}/site-packages"

    @property
    def is_copied(self) -> bool:
        """Whether it needs files of its own. A `setup` command may edit one that others share."""
        return bool(self.project.suite(self.lock_id.suite).setup)

    @cached_property
    def pins(self) -> dict[str, str]:
        """The digest of each pin of the lock, by its name."""
        return {name: pin.digest for name, pin in self.lock.pins.items()}

    @cached_property
    def plugin_sources(self) -> dict[str, bytes]:
        """The files of the plugin that the environment should have."""
        return plugin.plugin_sources()

    @cached_property
    def replaced(self) -> dict[str, str]:
        """The name of each project that a wheel stands in for, by its `path`."""
        if not self.project_wheels:
            return {}
        from harness.envs.project.wheel import replaced_folders

        return replaced_folders(self.project, self.lock_id.suite, self.project_wheels)

    @cached_property
    def builds(self) -> dict[str, "ProjectBuild"]:
        """The build of each project that is installed from its sources, by its slot."""
        if not project_specs(self.project, self.lock_id.suite):
            return {}
        from harness.envs.project.build import ProjectBuild

        builds = ProjectBuild.all_of(self.project, self.lock_id, self.lock)
        return {one.slot: one for one in builds if one.spec.path not in self.replaced}

    def ready(self) -> Stamp | None:
        """Return the environment's stamp if it is up to date, and None if it must be built."""
        stamp = self.intact_stamp()
        if not stamp or not stamp.complete or stamp.pins != self.pins:
            return None
        if stamp.is_copied != self.is_copied:
            return None
        has_plugin = stamp.plugin == plugin.plugin_digest(self.plugin_sources)
        return stamp if has_plugin and not self.project_changes(stamp) else None

    def intact_stamp(self) -> Stamp | None:
        """Return the stamp, unless somebody else has changed the environment since."""
        stamp = read_stamp(self.folder)
        if stamp and stamp.fingerprint and stamp.fingerprint == fingerprint(self.folder, self.site):
            return stamp
        return None

    def project_changes(self, stamp: Stamp) -> dict[str, Change]:
        """Return why each project, by its slot, must be installed or removed. The rest are good."""
        wanted = {*self.builds, *(wheel.slot for wheel in self.project_wheels)}
        differing = wanted ^ stamp.projects.keys()
        for wheel in self.project_wheels:
            if wheel.slot in stamp.projects and stamp.projects[wheel.slot].key != wheel.hash:
                differing.add(wheel.slot)
        changes = dict.fromkeys(differing, Change("", can_be_excluded=False))
        for slot in self.builds.keys() - differing:
            if change := self.builds[slot].change_since(stamp.projects[slot], self.folder):
                changes[slot] = change
        return changes
