"""Choosing the file of a pin for another machine, and downloading it.

uv can only install. `pip download` is no substitute: it does not know that an older manylinux tag
fits a newer system, it takes the sdist when a wheel has the wrong hash, it reads none of uv's
settings, and it reports an index that is down as a release that does not exist.
"""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from harness.base.errors import InputError, MachineError
from harness.envs.env import Say
from harness.locks.tags import supported_tags, wheel_rank
from harness.uv import Indexes, Link


def choose_file(files: Iterable[Link], python: str, platform: str) -> Link | None:
    """Return the wheel that fits best, or else the source archive, or None if there is neither."""
    tags = supported_tags(python, platform)
    ranks = {f: wheel_rank(f.name, tags) if f.name.endswith(".whl") else len(tags) for f in files}
    usable = {file: rank for file, rank in ranks.items() if rank is not None}
    return min(usable, key=usable.__getitem__, default=None)


def download(link: Link, hashes: Collection[str], folder: Path, indexes: Indexes, say: Say) -> Path:
    """Download a file into `folder`, unless it is there already, and return its path.

    The file must have one of `hashes`. If there are none, it must have one that the index states.
    """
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
    """Say whether a file has one of these hashes."""
    for kind in {one.partition(":")[0] for one in hashes}:
        with path.open("rb") as file:
            if f"{kind}:{hashlib.file_digest(file, kind).hexdigest()}" in hashes:
                return True
    return False


def _fetch(link: Link, file: IO[bytes], indexes: Indexes) -> None:
    """Write the contents of a link to an open file."""
    import requests

    if link.url.startswith("file:"):
        with Path(unquote(urlsplit(link.url).path)).open("rb") as source:
            return shutil.copyfileobj(source, file)
    try:
        with indexes.get(link.url, stream=True) as answer:
            if answer.ok:
                return file.writelines(answer.iter_content(2**20))
            cause = f"the index answered {answer.status_code}"
    except requests.RequestException as error:
        cause = type(error).__name__  # its text holds the address
    raise MachineError(
        f"can't download {link.name}: {cause}",
        "check the network, and the credentials in the index's address or in ~/.netrc",
    )
