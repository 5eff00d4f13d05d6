"""Reads a project's `pixi.lock`: its environments, and the packages that each has on a platform.

Only pixi writes that file, and only pixi says whether it fits its manifest. It is read here since
it gives a pixi suite its Python, which commands need before they start pixi, or without it.
"""

import contextlib
import hashlib
import platform
import re
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
import yaml
from msgspec import Struct

from harness.base import yamlfile
from harness.base.errors import HarnessError, InputError
from harness.base.files import cache_dir, decode, read_bytes, write_atomic
from harness.base.text import gist
from harness.model import series
from harness.model.lock_id import PYTHON

PIXI_LOCK = "pixi.lock"
#: The oldest format that is read. pixi has written it, or a later one, since its release 0.39.
OLDEST_FORMAT = 6

_MAX_BYTES = 64 * 2**20
_RESTORE = "restore the file from git, or run `pixi lock`"
_CONDA_FILE = re.compile(r"(.+)-([^-]+)-([^-]+)\.(?:conda|tar\.bz2)")
_SOURCE = re.compile(r"([^\s\[]+)(?:\[\w*\])? @ (.+)")
_COMMIT = re.compile(r"git\+.*[#@]([0-9a-f]{40})")


class PixiPackage(Struct, frozen=True, array_like=True):
    """One locked package. It holds no address, since that of a channel may have a token in it."""

    #: The name as its channel or index spells it.
    name: str
    #: It is empty if only a build can tell it.
    version: str
    is_conda: bool
    #: A conda package's build string, or the commit of a package from git.
    build: str = ""
    #: The hash of its file. It is empty for a package that is built from sources.
    sha256: str = ""
    #: The folder that it is built from, as the lock spells it, or nothing.
    path: str = ""

    @property
    def label(self) -> str:
        """Return how messages show it, like `2.1.0 (py312h58c1407_0)`."""
        return f"{self.version} ({self.build})".lstrip() if self.build else self.version or "local"


class PixiPlatform(Struct, frozen=True, array_like=True):
    """The packages that one environment has on one platform."""

    #: conda's name for the system and the processor, like `linux-64`.
    subdir: str
    packages: tuple[PixiPackage, ...]

    @property
    def python(self) -> str | None:
        """Return its Python as a lock's name spells it, like `3.14t`, or None if it has none."""
        for package in self.packages:
            if package.is_conda and package.name == "python":
                name = series(package.version, bool(re.search(r"_cp\d+t$", package.build)))
                return name if re.fullmatch(PYTHON, name) else None
        return None


#: The platforms of each environment, by the environment's name. Several may have one `subdir`,
#: such as one with CUDA and one without.
PixiLock = dict[str, tuple[PixiPlatform, ...]]


def this_subdir() -> str:
    """Return conda's name for this machine's system and processor, like `linux-64`."""
    system = {"darwin": "osx", "win32": "win"}.get(sys.platform, sys.platform)
    return f"{system}-{platform.machine().lower().replace('x86_64', '64').replace('amd64', '64')}"


def read_pixi_lock(root: Path) -> PixiLock:
    """Return the environments of the `pixi.lock` in a folder, or raise an `InputError`."""
    if not (root / PIXI_LOCK).exists():
        raise InputError(f"{PIXI_LOCK} does not exist", "run `pixi lock`, and commit the file")
    return parse_pixi_lock(read_bytes(root / PIXI_LOCK, _MAX_BYTES), PIXI_LOCK)


@lru_cache(maxsize=8)
def parse_pixi_lock(data: bytes, name: str) -> PixiLock:
    """Return the environments in the contents of a `pixi.lock`. `name` is what errors call it.

    A real lock has a megabyte of YAML, so what it says is kept in the cache under its digest.
    """
    # The time of this file stands for the release of the harness that read the lock.
    digest = hashlib.sha256(b"%d %b" % (Path(__file__).stat().st_mtime_ns, data)).hexdigest()
    memo = cache_dir() / "pixi" / f"{digest[:32]}.msgpack"
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.msgpack.decode(memo.read_bytes(), type=PixiLock)
    lock = _parse(decode(data, name).text, name)
    with contextlib.suppress(HarnessError, OSError):
        write_atomic(memo, msgspec.msgpack.encode(lock))
    return lock


class _Place(Struct):
    name: str
    subdir: str = ""


class _Environment(Struct):
    packages: dict[str, list[dict[str, Any]]] = {}


class _File(Struct):
    """The parts of `pixi.lock` that are read. pixi may add others."""

    version: int
    environments: dict[str, _Environment]
    packages: list[dict[str, Any]] = []
    platforms: list[_Place] = []


def _parse(text: str, name: str) -> PixiLock:
    if conflict := re.search(r"^<{7} ", text, re.MULTILINE):
        line = text.count("\n", 0, conflict.start()) + 1
        raise InputError(f"{name}:{line}: a merge conflict is not resolved", _RESTORE)
    try:
        plain = _plain(yamlfile.compose(text, name), [yamlfile.MAX_VALUES * 10])
        version = plain.get("version", "") if isinstance(plain, dict) else ""
        if str(version).isdecimal() and int(version) < OLDEST_FORMAT:
            message = f"{name} has format {version}, and harness reads {OLDEST_FORMAT} and later"
            raise InputError(message, "write it anew with `pixi update`")
        return _environments(msgspec.convert(plain, _File, strict=False))
    except InputError as error:
        raise InputError(error.message, error.fix if "pixi" in error.fix else _RESTORE) from None
    except (msgspec.ValidationError, ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a lock of pixi: {gist(str(error))}", _RESTORE) from None


def _plain(node: yaml.Node | None, budget: list[int]) -> Any:
    """Return a node as texts, lists and dicts. YAML's own guess would turn 1.10 into 1.1."""
    budget[0] -= 1
    if budget[0] < 0:
        raise ValueError("it has too many values")
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): _plain(value, budget) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, budget) for item in node.value]
    return node.value if node else None


def _environments(file: _File) -> PixiLock:
    records = {_key(record): record for record in file.packages}
    subdirs = {place.name: place.subdir or place.name for place in file.platforms}

    def packages(listed: list[dict[str, Any]]) -> Iterator[PixiPackage]:
        for entry in listed:
            if (key := _key(entry)) not in records:
                raise ValueError("it has no record of a package that an environment lists")
            yield _package(*key, {**records[key], **entry})

    return {
        name: tuple(
            PixiPlatform(subdirs.get(place, place), tuple(packages(listed)))
            for place, listed in environment.packages.items()
        )
        for name, environment in file.environments.items()
    }


def _key(entry: Mapping[str, Any]) -> tuple[str, str]:
    """Return the kind and the address by which an environment refers to a package."""
    for kind in ("conda", "conda_source", "pypi"):
        if isinstance(entry.get(kind), str):
            return kind, entry[kind]
    raise ValueError("a package is neither from conda nor from PyPI")


def _package(kind: str, address: str, record: Mapping[str, Any]) -> PixiPackage:
    """Return a package. Its record leaves out whatever its address says."""
    name = version = build = ""
    if kind == "conda_source" and (source := _SOURCE.fullmatch(address)):
        name, address = source.groups()
    filename = unquote(address.partition("?")[0].rpartition("/")[2])
    if kind == "conda" and (parts := _CONDA_FILE.fullmatch(filename)):
        name, version, build = parts.groups()
    name, version = str(record.get("name", name)), str(record.get("version", version))
    if not name:
        raise ValueError("a package has no name")
    is_file = bool(build) or filename.endswith((".whl", ".tar.gz", ".zip"))
    path = "" if is_file or "://" in address else address
    commit = _COMMIT.match(address)
    build = commit[1][:12] if commit else "" if path else str(record.get("build", build))
    sha256 = "" if path else str(record.get("sha256", ""))
    return PixiPackage(name, version, kind != "pypi", build, sha256, path)
