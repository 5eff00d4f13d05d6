"""The stamp, a file in each locked environment that records what it was built from.

It lets a run see that an environment is up to date without starting any process.
"""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.base.files import write_atomic
from harness.envs.project.built import BuiltProject

STAMP_NAME = "harness-stamp.json"


class Stamp(Struct, frozen=True):
    """What an environment held when we last changed it."""

    #: Python's version in full.
    version: str
    #: Each project under test that is installed, by its slot.
    projects: dict[str, BuiltProject]
    #: What `fingerprint` gave when the stamp was written.
    fingerprint: str = ""
    #: The digest of each installed pin, by its name.
    pins: dict[str, str] = {}
    #: The version of each installed package, by its name.
    packages: dict[str, str] = {}
    #: The keys of the packages in the store of bytecode.
    bytecode: dict[str, str] = {}
    #: The digest of the plugin's files.
    plugin: str = ""
    #: Whether its packages' files are copies, and not links into uv's cache.
    is_copied: bool = False
    #: Whether the last build ran to its end, with all checks.
    complete: bool = False


def read_stamp(folder: Path) -> Stamp | None:
    """Return an environment's stamp, or None if it has none that can be read."""
    try:
        return msgspec.json.decode((folder / STAMP_NAME).read_bytes(), type=Stamp)
    except (OSError, msgspec.DecodeError):
        return None


def write_stamp(folder: Path, site: Path, stamp: Stamp) -> Stamp:
    """Save a stamp with the environment's present fingerprint, and return what was saved."""
    stamp = msgspec.structs.replace(stamp, fingerprint=fingerprint(folder, site))
    write_atomic(folder / STAMP_NAME, msgspec.json.encode(stamp))
    return stamp


def fingerprint(folder: Path, site: Path) -> str:
    """Return a digest that changes when anything is installed or removed, or the folder moves.

    It does not notice an edit inside a package's folder. It is "" if the environment is incomplete.
    """
    lines = []
    try:
        for path in [folder / "pyvenv.cfg", folder / "bin/python", *sorted(site.iterdir())]:
            if path.name.endswith(".dist-info"):
                path /= "RECORD"
            if not path.is_dir():
                status = path.stat()
                lines.append(f"{path} {status.st_size} {int(status.st_mtime)}")
            elif path.name != "__pycache__":
                lines.append(path.name)
    except OSError:
        return ""
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:16]
