"""Bytecode that outlives an environment, and is never stale.

Compiling is most of a first run. So Python keeps its bytecode in a mirror of the file system
under the cache, and there each installed package's folder is a link into a store that is named by
the package's contents. Environments share it, and two releases never do: Python itself would
accept the bytecode of any source that has the same size and the same second of modification.
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.base.files import cache_dir
from harness.envs.packages import InstalledPackage

_MARKER = ".linked"


def prefix(name: str = "locked") -> Path:
    """Return a folder for PYTHONPYCACHEPREFIX. All locked environments use the default one."""
    return cache_dir() / "bytecode" / name


def variables(root: Path) -> dict[str, str]:
    """Return the variables that make Python read and write its bytecode under `root`."""
    return {"PYTHONPYCACHEPREFIX": str(root), "PYTHONDONTWRITEBYTECODE": ""}


def content_keys(installed: Iterable[InstalledPackage]) -> dict[str, str]:
    """Return a digest of the installed sources of each top-level folder or module."""
    sources: dict[str, list[str]] = {}
    for package in installed:
        for path, digest, *_ in (row for row in package.record() if len(row) > 1):
            if path.endswith(".py") and not path.startswith((".", "/")):
                identity = f"{path} {digest or package.info.name}"
                sources.setdefault(path.partition("/")[0], []).append(identity)
    return {top: _digest(sorted(lines)) for top, lines in sources.items()}


def link_packages(site: Path, keys: Mapping[str, str]) -> None:
    """Link the mirror of a site-packages to the store, by the keys of `content_keys`.

    Nothing changes if the links are right already.
    """
    # The runs that share an environment may all find it unlinked at once.
    guard = os.open(site, os.O_RDONLY)
    try:
        fcntl.flock(guard, fcntl.LOCK_EX)
        _link(_mirror(prefix(), site), keys)
    finally:
        os.close(guard)


def _link(mirror: Path, keys: Mapping[str, str]) -> None:
    """Make a mirror anew with a link for each package, unless its marker shows these keys."""
    marker, digest = mirror / _MARKER, _digest(sorted(map(str, keys.items())))
    with contextlib.suppress(OSError):
        if marker.read_text() == digest:
            return
    shutil.rmtree(mirror, ignore_errors=True)
    mirror.mkdir(parents=True, exist_ok=True)
    for top, key in keys.items():
        if not top.endswith(".py"):
            store = prefix() / ".store" / f"{top}-{key}"
            store.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):  # a running pytest has just made it
                (mirror / top).symlink_to(os.path.relpath(store, mirror))
    marker.write_text(digest)


def forget_bytecode(folder: Path) -> None:
    """Drop all bytecode of the sources under a folder that was just written anew."""
    for spelling in {folder.absolute(), folder.resolve()}:
        for root in prefix().parent.glob("installed-*"):
            shutil.rmtree(_mirror(root, spelling), ignore_errors=True)
        shutil.rmtree(_mirror(prefix(), spelling), ignore_errors=True)


def forget_edited(root: Path, folder: Path) -> None:
    """Drop the bytecode of each source under `folder` that was touched after it was compiled."""
    for spelling in {folder.absolute(), folder.resolve()}:
        mirror = _mirror(root, spelling)
        for parent, folders, names in os.walk(mirror):
            folders[:] = [name for name in folders if name not in (".harness", "site-packages")]
            sources = spelling / os.path.relpath(parent, mirror)
            for name in names:
                compiled, source = Path(parent, name), sources / f"{name.split('.cpython-')[0]}.py"
                with contextlib.suppress(OSError):
                    if source.stat().st_ctime_ns >= compiled.stat().st_mtime_ns:
                        compiled.unlink()


def _mirror(root: Path, folder: Path) -> Path:
    """Return where Python keeps the bytecode of a folder when its prefix is `root`."""
    return root / folder.relative_to(folder.anchor)


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
