"""The record of what an environment was built from, by which a warm one costs no process."""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.base.files import write_atomic
from harness.locks import Pin

NAME = "harness-stamp.json"


class Built(Struct, frozen=True):
    """The project under test, as it is installed."""

    #: A digest of all that went into the build.
    key: str
    name: str
    #: The sources that are imported as they are, although a wheel was built.
    live: tuple[str, ...] = ()


class Stamp(Struct, frozen=True):
    #: Python's, in full.
    version: str
    fingerprint: str = ""
    #: A digest of each pin's line.
    pins: dict[str, str] = {}
    packages: dict[str, str] = {}
    bytecode: dict[str, str] = {}
    plugin: str = ""
    project: Built | None = None
    #: Its last build ran to the end, with all checks.
    complete: bool = False


def read_stamp(folder: Path) -> Stamp | None:
    try:
        return msgspec.json.decode((folder / NAME).read_bytes(), type=Stamp)
    except (OSError, msgspec.DecodeError):
        return None


def write_stamp(folder: Path, site: Path, stamp: Stamp) -> Stamp:
    stamp = msgspec.structs.replace(stamp, fingerprint=fingerprint(folder, site))
    write_atomic(folder / NAME, msgspec.json.encode(stamp))
    return stamp


def pin_digest(pin: Pin) -> str:
    return hashlib.sha256(" ".join([pin.requirement, *pin.hashes]).encode()).hexdigest()[:16]


def fingerprint(folder: Path, site: Path) -> str:
    """Changes when anything is installed or removed, or the folder moves."""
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
