"""The GPU suite of a project that uses CuPy, PyTorch or JAX."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import Requirement

from harness.locks import Lock, normalise
from harness.locks.pyproject import Metadata
from harness.locks.requirements import parse_requirement

MAJORS = (12, 13)
MAX_SCANNED_FILES = 5000

_CUPY = re.compile(r"cupy(?:-cuda(\d\d)\w*)?")
# Python files are searched as bytes, since they may be in any encoding that they declare.
_IMPORT = re.compile(
    rb"^\s*(?:import|from) (cupy|torch|jax)\b|importorskip\(.(cupy|torch|jax)\b", re.MULTILINE
)
_TOP_LEVEL_IMPORT = re.compile(rb"^(?:import|from) (cupy|torch|jax)\b", re.MULTILINE)


def cuda_table(metadata: Metadata, asked: Iterable[str], files: list[str]) -> dict[int, list[str]]:
    """Return the `cuda` key of a GPU suite: what it requires for each CUDA major.

    `asked` is what the CPU suite requires. The table is empty if the project uses no GPU library,
    going by its requirements or else by its imports.
    """
    always = [parse_requirement(text, metadata.where) for text in asked]
    optional = [
        parse_requirement(text, metadata.where) for text in _optional_requirements(metadata)
    ]
    names = {_library(requirement.name) for requirement in [*always, *optional]}
    libraries = names - {""} or set(_imported_libraries(metadata.folder, files))
    if _library(metadata.name):  # The project is the GPU library itself.
        return {major: [] for major in MAJORS}
    if "cupy" in libraries:
        return _cupy_table(metadata, always, optional)
    if "jax" in libraries:
        return {major: [f"jax[cuda{major}]"] for major in MAJORS}
    return {MAJORS[0]: ["torch"]} if libraries else {}


def bundled_cuda(lock: Lock) -> int | None:
    """Return the CUDA major that a lock's packages bring along, or None if they bring none.

    PyTorch's wheels bring a CUDA of their own choice, which only the lock can tell.
    """
    for pin in lock.pins.values():
        found = re.search(r"\+cu(\d\d)|^cuda-toolkit==(\d\d)|^nvidia-.*-cu(\d\d)=", pin.requirement)
        if found:
            return int(next(filter(None, found.groups())))
    return None


def reason_to_need_gpu(root: Path, test_files: Iterable[str], cpu_lock: Lock) -> str:
    """Return why the tests are unlikely to pass under the CPU suite's lock, or "" if they may."""
    locked = {_library(name) for name in cpu_lock.pins}
    if "cupy" in locked:
        return "the project requires CuPy, which works only on a GPU"
    for name in _python_files(test_files):
        text = (root / name).read_bytes()
        for library in map(bytes.decode, _TOP_LEVEL_IMPORT.findall(text)):
            if library not in locked and b"importorskip" not in text and _imports(text, library):
                return f"{name} imports {library}, which only the GPU suite installs"
    return ""


def _imports(source: bytes, library: str) -> bool:
    """Say whether a module imports a library as it loads, and does not merely quote such a line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(source).body
    except (SyntaxError, ValueError):  # It may be written for a newer Python than this one.
        return True
    names = [one.module or "" for one in statements if isinstance(one, ast.ImportFrom)]
    names += [name.name for one in statements if isinstance(one, ast.Import) for name in one.names]
    return library in (name.partition(".")[0] for name in names)


def _cupy_table(
    metadata: Metadata, always: list[Requirement], optional: list[Requirement]
) -> dict[int, list[str]]:
    """Return the `cuda` key for a project that uses CuPy, keeping to the builds that it names."""
    if any(_library(requirement.name) == "cupy" for requirement in always):
        # A second build of CuPy can't stand beside the one that is always installed.
        majors = {_cupy_major(requirement.name) for requirement in always} - {0}
        return {major: [_cupy_wheel(major)] for major in sorted(majors)} or {m: [] for m in MAJORS}
    table: dict[int, list[str]] = {}
    for extra, texts in metadata.extras.items():
        majors = {_cupy_major(parse_requirement(text, metadata.where).name) for text in texts} - {0}
        if len(majors) == 1 and metadata.dependencies is not None:
            major = majors.pop()
            table.setdefault(major, [_cupy_wheel(major), f"{metadata.name}[{extra}]"])
    named = [requirement for requirement in optional if _library(requirement.name) == "cupy"]
    limit = str(named[0].specifier) if named else ""
    return dict(sorted(table.items())) or {major: [_cupy_wheel(major) + limit] for major in MAJORS}


def _cupy_wheel(major: int) -> str:
    """Return the requirement on CuPy for a CUDA major, with CUDA's libraries if it is in MAJORS."""
    return f"cupy-cuda{major}x[ctk]" if major in MAJORS else f"cupy-cuda{major}x"


def _library(name: str) -> str:
    """Return which GPU library a package is, or "" if it is none."""
    name = normalise(name)
    if _CUPY.fullmatch(name):
        return "cupy"
    return name if name in ("torch", "jax") else ""


def _cupy_major(name: str) -> int:
    """Return the CUDA major in the name of a build of CuPy, and 0 for any other package."""
    match = _CUPY.fullmatch(normalise(name))
    return int(match[1] or 0) if match else 0


def _optional_requirements(metadata: Metadata) -> Iterator[str]:
    for texts in [*metadata.extras.values(), *metadata.table("dependency-groups").values()]:
        yield from (text for text in texts if isinstance(text, str))


def _imported_libraries(root: Path, files: list[str]) -> Iterator[str]:
    for name in _python_files(files):
        for first, second in _IMPORT.findall((root / name).read_bytes()):
            yield (first or second).decode()


def _python_files(files: Iterable[str]) -> list[str]:
    return [name for name in files if name.endswith(".py")][:MAX_SCANNED_FILES]
