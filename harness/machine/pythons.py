"""Finding interpreters: on PATH, and where pyenv, uv, asdf and mise keep theirs."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from harness.base import process
from harness.base.errors import MachineError

RUNNING = f"{sys.version_info.major}.{sys.version_info.minor}"

_DESCRIBE = (
    "import sys, sysconfig; print('%d.%d' % sys.version_info[:2], sys.implementation.name,"
    " bool(sysconfig.get_config_var('Py_GIL_DISABLED')), sys._base_executable)"
)


def find_python(version: str) -> Path:
    if found := locate_python(version):
        return found
    raise MachineError(
        f"Python {version} is not on this machine",
        f"run `uv python install {version}` or `pyenv install {version}`, "
        f"or put python{version} on PATH",
    )


def locate_python(version: str) -> Path | None:
    """The interpreter itself, never a shim or a virtual environment's link to it."""
    if version == RUNNING:
        return Path(sys.executable).resolve()
    for candidate in candidates(version):
        if found := _verified(candidate, version):
            return found
    return None


def candidates(version: str) -> Iterator[Path]:
    """Files that may be this Python. Shims come last: they are slow, and fail when inactive."""
    name = f"python{version}"
    on_path = [Path(folder) for folder in os.get_exec_path() if folder]
    home = Path(os.environ.get("HOME", "/"))
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    stores = [
        Path(os.environ.get("PYENV_ROOT") or home / ".pyenv") / "versions",
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python"),
        home / ".asdf/installs/python",
        data / "mise/installs/python",
    ]
    paths = [folder / name for folder in on_path if folder.name != "shims"]
    for store in stores:
        paths += sorted(store.glob(f"*/bin/{name}"), key=_numbers, reverse=True)
    paths += [folder / name for folder in on_path if folder.name == "shims"]
    return (path for path in paths if os.access(path, os.X_OK))


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path.parents[1].name)]


@cache
def _verified(candidate: Path, version: str) -> Path | None:
    try:
        answer = process.run([candidate, "-I", "-S", "-c", _DESCRIBE], timeout=60)
    except MachineError:
        return None
    wanted = f"{version} cpython False "
    if answer.code or not answer.stdout.startswith(wanted):
        return None
    return Path(answer.stdout.removeprefix(wanted).strip()).resolve()
