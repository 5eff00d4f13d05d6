"""Finds the interpreter of a Python version, through the library `python-discovery`.

The library searches PATH and uv's installs, starts each candidate to ask what it is, and caches the
answers. Of pyenv, asdf and mise it sees only the active version. So the PATH that it is given also
has the folders of their other versions.
"""

import os
import re
import sys
from collections.abc import Container, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.errors import MachineError
from harness.base.files import cache_dir
from harness.model import minor, series

if TYPE_CHECKING:
    from python_discovery import PythonInfo

#: The version of the Python that runs the harness, like "3.12" or "3.14t".
RUNNING = series(f"{sys.version_info.major}.{sys.version_info.minor}", "t" in sys.abiflags)


def find_python(version: str) -> Path:
    """Return what `locate_python` finds, or raise an error that says how to install it."""
    if found := locate_python(version):
        return found
    raise MachineError(
        f"Python {version} is not on this machine",
        f"run `uv python install {version}` or `pyenv install {version}`, "
        f"or put python{version} on PATH",
    )


def locate_python(version: str) -> Path | None:
    """Return the interpreter of a version like "3.12", or None if this machine has none.

    It is the real file, never a shim or a virtual environment's link to it. The running Python
    serves for its own version, without a search.
    """
    if version == RUNNING:
        return Path(sys.executable).resolve()
    found = _discover(version)
    return Path(found.system_executable).resolve() if found and found.system_executable else None


@cache
def patch_release(version: str) -> int:
    """Return 7 if `locate_python` finds 3.11.7 for "3.11", and 0 if it finds none."""
    if version == RUNNING:
        return sys.version_info.micro
    found = _discover(version)
    return found.version_info.micro if found else 0


def candidates(version: str) -> Iterator[Path]:
    """Yield the interpreters of a version, for a caller that cares what each has installed.

    A virtual environment's interpreter is followed by the one that it was made from.
    """
    seen: set[str | None] = set()
    while found := _discover(version, skip=seen):
        seen.add(found.system_executable)
        paths = dict.fromkeys([found.executable, found.system_executable])
        yield from (Path(path) for path in paths if path)


def _discover(version: str, skip: Container[str | None] = ()) -> "PythonInfo | None":
    """Return the first CPython of a version whose base is not in `skip`.

    It is free-threaded if the version ends with `t`, and only then.
    """
    # Under nox, this is nox's own copy of the library, which may lack `iter_interpreters`.
    from python_discovery import DiskCache, get_interpreter

    # A PYTHONHOME or PYTHONPATH that is meant for one Python may keep another from starting.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env["PATH"] = os.pathsep.join(map(str, _folders_to_search(version)))
    return get_interpreter(
        f"cpython{version}",
        cache=DiskCache(cache_dir() / "pythons"),
        env=env,
        predicate=lambda found: found.system_executable not in skip,
    )


def _folders_to_search(version: str) -> list[Path]:
    """Return PATH, with the folders where pyenv, asdf and mise have a version, newest first.

    Folders of shims come last, since a shim is slow, and fails unless its version is active.
    """
    home = Path(os.environ.get("HOME", "/"))
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    stores = [
        Path(os.environ.get("PYENV_ROOT") or home / ".pyenv") / "versions",
        Path(os.environ.get("ASDF_DATA_DIR") or home / ".asdf") / "installs/python",
        Path(os.environ.get("MISE_DATA_DIR") or data / "mise") / "installs/python",
    ]
    on_path = [Path(folder).absolute() for folder in os.get_exec_path() if folder]
    folders = [folder for folder in on_path if folder.name != "shims"]
    for store in stores:
        installed = [python.parent for python in store.glob(f"*/bin/python{minor(version)}")]
        folders += sorted(installed, key=_release, reverse=True)
    return folders + [folder for folder in on_path if folder.name == "shims"]


def _release(folder: Path) -> list[int]:
    """Return the numbers in the name of an install, like [3, 12, 1] for `3.12.1/bin`."""
    return [int(number) for number in re.findall(r"\d+", folder.parent.name)]
