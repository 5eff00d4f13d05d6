"""What an installed pixi environment holds, and whether that is what its lock says."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness.base.errors import MachineError
from harness.base.text import some
from harness.config.pixi import PIXI_LOCK, PixiPlatform
from harness.envs import packages
from harness.envs.packages import InstalledPackage
from harness.envs.pixi import pins
from harness.locks.pins import same_version


class _CondaRecord(msgspec.Struct):
    """The part of a file in `conda-meta/` that says which package is installed."""

    name: str
    version: str
    build: str
    sha256: str | None = None


@dataclass(frozen=True)
class Contents:
    """The packages of an installed environment."""

    #: The locked platform that pixi chose to install.
    platform: PixiPlatform
    #: Python's version in full, and its folder of packages.
    python: str
    site: Path
    #: The Python packages in `site`, whether they came from conda or from PyPI.
    distributions: dict[str, InstalledPackage]
    #: The version of everything, under conda's name and under Python's, like pytorch and torch.
    versions: dict[str, str]
    #: The Python packages that something other than pixi has installed.
    foreign: tuple[str, ...]


def read_contents(prefix: Path, environment: str, candidates: Sequence[PixiPlatform]) -> Contents:
    """Read the environment in `prefix`. Raise if it lacks a locked package, or has another build.

    `candidates` are the locked platforms that pixi may have chosen, and each has a Python.
    """
    texts = [path.read_bytes() for path in sorted((prefix / "conda-meta").glob("*.json"))]
    records: dict[str, _CondaRecord] = {}
    for text in texts:
        with contextlib.suppress(msgspec.DecodeError):
            record = msgspec.json.decode(text, type=_CondaRecord)
            records[record.name] = record
    platform = min(candidates, key=lambda one: len(_conda_mismatches(one, records)))
    site = prefix / f"lib/python{platform.python}/site-packages"
    found = packages.scan([site])
    from_pypi = {pins.name_of(one): one for one in platform.packages if not one.is_conda}
    wrong = _conda_mismatches(platform, records) + [
        name
        for name, locked in from_pypi.items()
        if name not in found
        or (locked.sha256 and not same_version(locked.version, found[name].version))
    ]
    if wrong:
        raise MachineError(
            f"the pixi environment '{environment}' differs from {PIXI_LOCK} in {some(wrong, 10)}",
            f"pixi clean --environment {environment}",
        )
    foreign = [
        name for name in found if name not in from_pypi and not _is_conda(found[name], texts)
    ]
    versions = packages.versions(found)
    for package in platform.packages:
        if package.is_conda and (name := pins.name_of(package)) not in (*from_pypi, *foreign):
            versions[name] = records[package.name].version
    python = records["python"].version
    return Contents(platform, python, site, found, dict(sorted(versions.items())), tuple(foreign))


def _conda_mismatches(platform: PixiPlatform, records: dict[str, _CondaRecord]) -> list[str]:
    """Return the conda packages that are missing, not locked, or installed from another file."""
    locked = {package.name: package for package in platform.packages if package.is_conda}
    wrong = locked.keys() ^ records.keys()
    for name in locked.keys() & records.keys():
        one, record = locked[name], records[name]
        is_same = (one.version, one.build) == (record.version, record.build)
        # A package that is built from sources has no hash.
        if one.sha256 and not (is_same and record.sha256 in (None, one.sha256)):
            wrong.add(name)
    return sorted(wrong)


def _is_conda(package: InstalledPackage, records: Sequence[bytes]) -> bool:
    """Say whether a conda package installed a Python package. `records` list their files."""
    with contextlib.suppress(OSError):
        if (package.info / "INSTALLER").read_bytes().strip() == b"conda":
            return True  # Most say so, which saves a search through megabytes.
    name = f"site-packages/{package.info.name}".encode()
    return any(name in record for record in records)
