"""Noticing CuPy, PyTorch or JAX, and what a GPU suite then requires for each CUDA major."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import Requirement

from harness.locks import Lock, normalise
from harness.locks.pyproject import Metadata
from harness.locks.requirements import parse_requirement

MAJORS = (12, 13)
MAX_SCANNED_FILES = 5000

_CUPY = re.compile(r"cupy(?:-cuda(\d\d)\w*)?")
_IMPORT = re.compile(
    rb"^\s*(?:import|from) (cupy|torch|jax)\b|importorskip\(.(cupy|torch|jax)\b", re.MULTILINE
)
_PLAIN_IMPORT = re.compile(rb"^(?:import|from) (cupy|torch|jax)\b", re.MULTILINE)


def cuda_table(metadata: Metadata, asked: Iterable[str], files: list[str]) -> dict[int, list[str]]:
    """The `cuda` key of a GPU suite, which `asked` does not have yet; empty if it needs none."""
    always = [parse_requirement(text, metadata.where) for text in asked]
    optional = [parse_requirement(text, metadata.where) for text in _optional(metadata)]
    names = {_library(requirement.name) for requirement in [*always, *optional]}
    libraries = names - {""} or set(_imported(metadata.folder, files))
    if _library(metadata.name):
        return {major: [] for major in MAJORS}
    if "cupy" in libraries:
        return _cupy(metadata, always, optional)
    if "jax" in libraries:
        return {major: [f"jax[cuda{major}]"] for major in MAJORS}
    return {MAJORS[0]: ["torch"]} if libraries else {}


def bundled_cuda(lock: Lock) -> int | None:
    """PyTorch's wheels bring a CUDA of their own choice, which only the lock can tell."""
    for pin in lock.pins.values():
        found = re.search(r"\+cu(\d\d)|^cuda-toolkit==(\d\d)|^nvidia-.*-cu(\d\d)=", pin.requirement)
        if found:
            return int(next(filter(None, found.groups())))
    return None


def gpu_only(root: Path, test_files: Iterable[str], cpu_lock: str) -> str:
    """Why the tests are unlikely to pass in the suite with this lock; empty if nothing says so."""
    locked = {_library(name) for name in re.findall(r"^[\w.-]+", cpu_lock, re.MULTILINE)}
    if "cupy" in locked:
        return "the project requires CuPy, which works only on a GPU"
    for name in [name for name in test_files if name.endswith(".py")][:MAX_SCANNED_FILES]:
        text = (root / name).read_bytes()
        for library in map(bytes.decode, _PLAIN_IMPORT.findall(text)):
            if library not in locked and b"importorskip" not in text:
                return f"{name} imports {library}, which only the GPU suite installs"
    return ""


def _cupy(
    metadata: Metadata, always: list[Requirement], optional: list[Requirement]
) -> dict[int, list[str]]:
    if any(_library(requirement.name) == "cupy" for requirement in always):
        # A second build of CuPy can't stand beside the one that is always installed.
        majors = {_major(requirement.name) for requirement in always} - {0}
        return {major: [_wheel(major)] for major in sorted(majors)} or {m: [] for m in MAJORS}
    table: dict[int, list[str]] = {}
    for extra, texts in metadata.extras.items():
        majors = {_major(parse_requirement(text, metadata.where).name) for text in texts} - {0}
        if len(majors) == 1 and metadata.dependencies is not None:
            major = majors.pop()
            table.setdefault(major, [_wheel(major), f"{metadata.name}[{extra}]"])
    named = [requirement for requirement in optional if _library(requirement.name) == "cupy"]
    limit = str(named[0].specifier) if named else ""
    return dict(sorted(table.items())) or {major: [_wheel(major) + limit] for major in MAJORS}


def _wheel(major: int) -> str:
    return f"cupy-cuda{major}x" + "[ctk]" * (major in MAJORS)


def _library(name: str) -> str:
    name = normalise(name)
    return "cupy" if _CUPY.fullmatch(name) else name if name in ("torch", "jax") else ""


def _major(name: str) -> int:
    match = _CUPY.fullmatch(normalise(name))
    return int(match[1] or 0) if match else 0


def _optional(metadata: Metadata) -> Iterator[str]:
    for texts in [*metadata.extras.values(), *metadata.table("dependency-groups").values()]:
        yield from (text for text in texts if isinstance(text, str))


def _imported(root: Path, files: list[str]) -> Iterator[str]:
    for name in [name for name in files if name.endswith(".py")][:MAX_SCANNED_FILES]:
        for first, second in _IMPORT.findall((root / name).read_bytes()):
            yield (first or second).decode()
