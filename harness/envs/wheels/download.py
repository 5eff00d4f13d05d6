"""Finding the file of a pin for another machine, and downloading it. uv can only install."""

import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from harness.base.errors import InputError, MachineError
from harness.envs.env import Say
from harness.uv import Link
from harness.uv.indexes import Indexes

_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def choose(files: Iterable[Link], python: str, platform: str) -> Link | None:
    """The wheel that fits best, or else the source archive."""
    tags = supported_tags(python, platform)
    ranks = {f: wheel_rank(f.name, tags) if f.name.endswith(".whl") else len(tags) for f in files}
    usable = {file: rank for file, rank in ranks.items() if rank is not None}
    return min(usable, key=usable.__getitem__, default=None)


def wheel_rank(name: str, tags: Sequence[str]) -> int | None:
    from packaging.tags import parse_tag

    own = {str(tag) for tag in parse_tag("-".join(name.removesuffix(".whl").split("-")[-3:]))}
    return next((rank for rank, tag in enumerate(tags) if tag in own), None)


@cache
def supported_tags(python: str, platform: str) -> tuple[str, ...]:
    """Best first."""
    from packaging import tags

    arch, _, system = platform.partition("-")
    if "darwin" in system:
        platforms = list(tags.mac_platforms((14, 0), arch.replace("aarch64", "arm64")))
    elif "musl" in system:
        platforms = [f"musllinux_1_2_{arch}", f"musllinux_1_1_{arch}", f"linux_{arch}"]
    else:
        newest = 17 if system == "manylinux2014" else int(system.rpartition("_")[2])
        names = [(f"manylinux_2_{n}", _OLD_MANYLINUX.get(n)) for n in range(newest, 4, -1)]
        platforms = [f"{name}_{arch}" for pair in [*names, ["linux"]] for name in pair if name]
    version = 3, int(python.partition(".")[2])
    abi = f"cp3{version[1]}"
    found = [
        *tags.cpython_tags(version, [abi], platforms),
        *tags.compatible_tags(version, abi, platforms),
    ]
    return tuple(map(str, found))


def download(link: Link, hashes: Collection[str], folder: Path, indexes: Indexes, say: Say) -> Path:
    """Into `folder`, unless it is there. It must have one of `hashes`, or else the index's own."""
    path, allowed = folder / link.name, hashes or link.hashes
    if path.is_file() and _matches(path, allowed):
        return path
    say(f"downloading {link.name}")
    partial = folder / f".{link.name}.{os.urandom(4).hex()}.tmp"
    try:
        with partial.open("wb") as file:
            _fetch(link, file, indexes)
        if allowed and not _matches(partial, allowed):
            raise InputError(
                f"{link.name} has a hash that is not in the lock, so it was refused",
                "if the lock was edited, restore it from git; if not, distrust the file's source",
            )
        return partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _matches(path: Path, hashes: Collection[str]) -> bool:
    for kind in {one.partition(":")[0] for one in hashes}:
        with path.open("rb") as file:
            if f"{kind}:{hashlib.file_digest(file, kind).hexdigest()}" in hashes:
                return True
    return False


def _fetch(link: Link, file: IO[bytes], indexes: Indexes) -> None:
    import requests

    if link.url.startswith("file:"):
        with Path(unquote(urlsplit(link.url).path)).open("rb") as source:
            return shutil.copyfileobj(source, file)
    options: dict[str, Any] = {"stream": True, "timeout": 60, "auth": _login(link.url, indexes)}
    options["verify"] = os.environ.get("SSL_CERT_FILE") or True
    try:
        with requests.get(link.url, **options) as answer:
            if answer.ok:
                return file.writelines(answer.iter_content(2**20))
            cause = f"the index answered {answer.status_code}"
    except requests.RequestException as error:
        cause = type(error).__name__  # its text holds the address
    raise MachineError(
        f"can't download {link.name}: {cause}",
        "check the network, and the credentials in the index's address or in ~/.netrc",
    )


def _login(url: str, indexes: Indexes) -> tuple[str, str] | None:
    """That of the index on the same host, which uv leaves out of the addresses of files."""

    def host(address: str) -> str:
        return re.sub(r"^(\w+://)(?:[^/]*@)?([^/]*).*", r"\1\2", address)

    for index in map(urlsplit, indexes.urls):
        if index.username and host(index.geturl()) == host(url):
            return unquote(index.username), unquote(index.password or "")
    for name, address in re.findall(
        r"([\w.-]+)=(\w+://\S+)", indexes.variables.get("UV_INDEX", "")
    ):
        stem = f"UV_INDEX_{re.sub(r'[.-]', '_', name).upper()}"
        if host(address) == host(url) and f"{stem}_PASSWORD" in os.environ:
            return os.environ.get(f"{stem}_USERNAME", ""), os.environ[f"{stem}_PASSWORD"]
    return None
