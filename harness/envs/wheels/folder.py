"""A folder of wheels for a machine with no network: gathering it, and installing from it."""

import hashlib
import shutil
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from harness import uv
from harness.base.checkouts import check_out_remote
from harness.base.errors import InputError, MachineError
from harness.base.files import read_bytes, shown, write_atomic
from harness.config import Project
from harness.envs.env import Say, quiet
from harness.envs.installer import exact_line, install, install_error
from harness.envs.project.build import ProjectBuild
from harness.envs.wheels.download import choose_file, download
from harness.locks import Lock, Pin, Uninstallable, current_lock
from harness.locks.pins import split_git_url
from harness.locks.resolution.resolver import platform_of
from harness.locks.tags import supported_tags, wheel_rank
from harness.machine.pythons import find_python
from harness.model import LockId
from harness.uv import Link, Refusal, scratch
from harness.uv.indexes import Indexes, suite_indexes

MANIFEST = "harness-wheels.json"

#: What build backends ask for only once they run, so that no `pyproject.toml` lists it.
_BACKEND_REQUIRES = {
    "hatchling": ["editables"],
    "setuptools": ["wheel"],
    "scikit_build_core": ["cmake", "ninja"],
    "mesonpy": ["ninja", "patchelf ; sys_platform == 'linux'"],
}


class RecordedWheel(Struct, frozen=True):
    """The wheel that stands for a pin that is a URL, or that had to be built."""

    #: Its path inside the folder.
    file: str
    sha256: str


class Manifest(Struct, frozen=True):
    """The contents of `harness-wheels.json`, which has the hashes that a lock can't know."""

    format: int
    #: The wheels by `_key`, which is made of the Python and the digest of the pin.
    wheels: dict[str, RecordedWheel]


def folder_as_index(folder: Path) -> Indexes:
    """Return the settings under which uv uses this folder alone. The folder must exist."""
    if not folder.is_dir():
        raise InputError(f"{shown(folder)} is not a folder", "make it with `harness wheels`")
    return uv.folder_only(folder)


def install_from(
    folder: Path, python: Path, pins: Collection[Pin], lock_id: LockId, copy: bool = False
) -> None:
    """Install pins from a folder of wheels, or raise an error that names one that it lacks."""
    source, recorded = folder_as_index(folder), _read_manifest(folder).wheels
    fix = f"on a connected machine: harness wheels {lock_id.suite} --python {lock_id.python}"
    local = []
    for pin in pins:
        wheel = recorded.get(_key(lock_id, pin))
        if wheel and (folder / wheel.file).is_file():
            url = (folder.resolve() / wheel.file).as_uri()
            local.append(Pin(pin.name, None, url, (f"sha256:{wheel.sha256}",)))
        elif pin.url:
            raise InputError(f"{shown(folder)} has no wheel of {pin.name} {pin.label}", fix)
        else:
            local.append(pin)
    try:
        install(python, local, source, lock_id.path, copy)
    except Uninstallable as error:
        named = (f"{pin.name} {pin.label}" for pin in pins if pin.name == error.package)
        what = next(named, f"a pin ({error.message})")
        message = f"{shown(folder)} has no wheel of {what} for this Python and machine"
        raise InputError(message, fix) from None


def gather(project: Project, lock_id: LockId, folder: Path, say: Say = quiet) -> list[Path]:
    """Add the wheels of a lock to `folder`, and return their paths.

    The wheels that are needed to build the project under test are among them.
    """
    lock = current_lock(project, lock_id)
    folder.mkdir(parents=True, exist_ok=True)
    platform = platform_of(project, lock_id, lock.patch)
    gatherer = _Gatherer(lock_id, platform, suite_indexes(project, lock_id), folder, say)
    try:
        wheels = gatherer.pins(lock)
        for build in ProjectBuild.all_of(project, lock_id, lock):
            if build.spec.build_isolation:
                wheels += gatherer.build_requirements(build)
        return wheels
    except Refusal as refusal:
        raise install_error(refusal, lock.pins.values(), lock_id.path) from None


@dataclass(frozen=True)
class _Gatherer:
    """Puts the wheels for one lock into a folder, by downloading or building each."""

    lock_id: LockId
    platform: uv.Platform
    indexes: Indexes
    folder: Path
    say: Say

    def pins(self, lock: Lock) -> list[Path]:
        """Gather a wheel for each pin of the lock."""
        lines = [exact_line(pin) for pin in lock.pins.values() if not pin.commit]
        found = uv.list_files(lines, self.platform, self.indexes, with_dependencies=False)
        return [self._wheel(pin, found.get(pin.name, [])) for pin in lock.pins.values()]

    def build_requirements(self, build: ProjectBuild) -> list[Path]:
        """Gather the wheels that an isolated build of the project installs."""
        metadata = build.sources.metadata
        backend = str(metadata.table("build-system").get("build-backend", "setuptools"))
        late = _BACKEND_REQUIRES.get(backend.partition(".")[0], [])
        lines = [*metadata.build_requires, *late, *build.build_pins(build.sources.compiled)]
        found = uv.list_files(lines, self.platform, self.indexes, with_dependencies=True)
        return [self._wheel(Pin(name), files) for name, files in found.items()]

    def _wheel(self, pin: Pin, files: Iterable[Link]) -> Path:
        """Return a pin's wheel in the folder, after downloading or building it if need be.

        A build requirement comes as a pin with neither a version nor a URL.
        """
        known = _read_manifest(self.folder).wheels.get(_key(self.lock_id, pin))
        if known and _sha256(self.folder / known.file) == known.sha256:
            return self.folder / known.file
        link = choose_file(files, self.lock_id.python, self.platform.name)
        if not link and not pin.commit:
            message = f"{pin.name} {pin.label} has no file for {self.platform.name}"
            raise Uninstallable(message, "check the suite's 'platform'", package=pin.name)
        if link and link.name.endswith(".whl"):
            wheel = download(link, pin.hashes, self.folder, self.indexes, self.say)
            return self._record(pin, wheel) if pin.url else wheel
        with scratch() as here:
            source = (
                download(link, pin.hashes, here, self.indexes, self.say)
                if link
                else _checkout(pin, here / "checkout")
            )
            return self._record(pin, self._build(pin, source, here))

    def _build(self, pin: Pin, source: Path, here: Path) -> Path:
        """Build a wheel in the scratch folder `here`, and move it into the folder of wheels."""
        self.say(f"building {pin.name} {pin.label}")
        python = find_python(self.lock_id.python)
        wheel = uv.build_wheel(python, source, here, self.indexes)
        if wheel_rank(wheel.name, supported_tags(self.lock_id.python, self.platform.name)) is None:
            message = (
                f"{wheel.name}, built on this {sys.platform} machine, "
                f"is not for {self.platform.name}"
            )
            raise MachineError(message, "gather the wheels on a machine of that platform")
        # A pin gets a subfolder, since two commits may build to one file name, and an index's own
        # wheel may have it too. A build requirement goes to the top, where uv looks for it.
        locked = pin.version or pin.url
        place = self.folder / "built" / _key(self.lock_id, pin) if locked else self.folder
        place.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(wheel, place / wheel.name))

    def _record(self, pin: Pin, wheel: Path) -> Path:
        """Add a pin's wheel to the manifest, and return it. A build requirement is left out."""
        if pin.version or pin.url:
            entry = RecordedWheel(wheel.relative_to(self.folder).as_posix(), _sha256(wheel))
            wheels = _read_manifest(self.folder).wheels | {_key(self.lock_id, pin): entry}
            write_atomic(self.folder / MANIFEST, msgspec.json.encode(Manifest(1, wheels)))
        return wheel


def _checkout(pin: Pin, folder: Path) -> Path:
    """Check a git pin out in `folder`, and return the folder of its package."""
    repository, commit, fragment = split_git_url(pin.url or "")
    check_out_remote(repository, commit, folder)
    return folder / fragment.partition("subdirectory=")[2].partition("&")[0]


def _key(lock_id: LockId, pin: Pin) -> str:
    platform = f"-{lock_id.platform}" if lock_id.platform else ""
    return f"py{lock_id.python}{platform}-{pin.name}-{pin.digest}"


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        manifest = msgspec.json.decode(read_bytes(path), type=Manifest) if path.exists() else None
    except msgspec.DecodeError as error:
        fix = "delete it, and run `harness wheels` again"
        raise InputError(f"{shown(path)} is damaged: {error}", fix) from None
    if manifest and manifest.format != 1:
        raise InputError(f"{shown(path)} has format {manifest.format}", "upgrade harness")
    return manifest or Manifest(1, {})


def _sha256(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
