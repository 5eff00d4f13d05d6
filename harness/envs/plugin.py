"""Copies of the pytest plugin, under a name that no project under test has."""

import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from harness.base.files import cache_dir

PLUGIN = "_harness_plugin"

_SOURCE = Path(__file__).parents[1] / "plugin"


def plugin_sources() -> dict[str, bytes]:
    paths = sorted(_SOURCE.rglob("*.py"))
    return {path.relative_to(_SOURCE).as_posix(): path.read_bytes() for path in paths}


def plugin_digest(sources: dict[str, bytes]) -> str:
    parts = (part for name, source in sources.items() for part in (name.encode(), source))
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def install_plugin(folder: Path, site: Path, sources: dict[str, bytes]) -> None:
    """Make pytest find it by itself. It lies outside site-packages, which holds the lock alone."""
    shutil.rmtree(folder, ignore_errors=True)
    _write(folder / PLUGIN, sources)
    info = {
        "METADATA": b"Metadata-Version: 2.1\nName: harness-plugin\nVersion: 0\n",
        "entry_points.txt": f"[pytest11]\n{PLUGIN} = {PLUGIN}\n".encode(),
    }
    _write(folder / "harness_plugin-0.dist-info", info)
    (site / f"{PLUGIN}.pth").write_text(f"{folder}\n")


def cached_plugin() -> Path:
    """A folder for PYTHONPATH. It is named by its contents, so it never changes under a run."""
    sources = plugin_sources()
    folder = cache_dir() / "plugin" / plugin_digest(sources)
    if not (folder / PLUGIN / "__init__.py").exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            staged = Path(scratch, PLUGIN)
            _write(staged, sources)
            _compile(staged)
            folder.mkdir(exist_ok=True)
            try:
                staged.rename(folder / PLUGIN)
            except OSError:
                if not (folder / PLUGIN / "__init__.py").exists():  # else another run was faster
                    raise
    return folder


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _compile(folder: Path) -> None:
    """Where bytecode is forbidden, every worker would otherwise compile the plugin anew."""
    import py_compile

    for path in list(folder.rglob("*.py")):
        compiled = path.parent / "__pycache__" / f"{path.stem}.{sys.implementation.cache_tag}.pyc"
        py_compile.compile(str(path), str(compiled), quiet=2)
