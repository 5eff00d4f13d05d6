"""What a Python project says of itself, as far as that can be read without building it."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.base.errors import InputError, choose_from
from harness.base.files import read_text, shown
from harness.locks.pins import normalise

BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True)
class Metadata:
    """The name, the requirements and the build settings of the project in a folder."""

    folder: Path
    #: The whole of `pyproject.toml`. It is empty if the project has none.
    pyproject: Mapping[str, Any]
    #: The normalised name, or "" where only a build can tell it.
    name: str = ""
    #: The requirements, or None where only a build can tell them.
    dependencies: tuple[str, ...] | None = None
    #: The requirements of each extra, by its normalised name.
    extras: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def table(self, *keys: str) -> Mapping[str, Any]:
        """Return a nested table of `pyproject.toml`, or an empty one if it is absent."""
        found: Any = self.pyproject
        for key in keys:
            found = found.get(key) if isinstance(found, Mapping) else None
        return found if isinstance(found, Mapping) else {}

    @property
    def where(self) -> str:
        """The file that an error about the project should name."""
        return shown(self.folder / ("pyproject.toml" if self.pyproject else "setup.py"))

    @property
    def build_requires(self) -> tuple[str, ...]:
        """The requirements for building it, which are setuptools unless it says otherwise."""
        given = self.table("build-system").get("requires", ["setuptools"])
        return _strings(given, f"{self.where}: build-system.requires")

    @property
    def uv_sources(self) -> dict[str, list[Mapping[str, Any]]]:
        """The sources that `[tool.uv.sources]` gives each package, by its normalised name."""
        given = self.table("tool", "uv", "sources")
        return {normalise(name): tables_in(value) for name, value in given.items()}

    def extra(self, name: str) -> tuple[str, ...]:
        """Return the requirements of an extra, which must exist."""
        if normalise(name) not in self.extras:
            fix = choose_from(name, self.extras) if self.extras else "remove it from 'extras'"
            raise InputError(f"{self.where} has no extra '{name}'", fix)
        return self.extras[normalise(name)]

    def group(self, name: str) -> tuple[str, ...]:
        """Return the requirements of a dependency group, with those of the groups it includes."""
        import dependency_groups

        groups = self.table("dependency-groups")
        if normalise(name) not in map(normalise, groups):
            fix = choose_from(name, groups) if groups else "remove it from 'groups'"
            raise InputError(f"{self.where} has no dependency group '{name}'", fix)
        try:
            return tuple(dependency_groups.resolve(groups, name))
        except (ValueError, LookupError, TypeError) as error:
            message = f"{self.where}: dependency group '{name}': {error}"
            raise InputError(message, "correct the group") from None

    def digest(self) -> str:
        """Return a digest of the files from which a build usually takes the dependencies."""
        texts = [read_text(path) for path in dependency_files(self.folder)]
        return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def files_digest(root: Path, names: Iterable[str]) -> str:
    """Return a digest of some files under `root`, which is the same whatever their line endings."""
    digest = hashlib.sha256()
    for name in names:
        try:
            content = (root / name).read_bytes() if (root / name).is_file() else b""
        except OSError:
            content = b""
        digest.update(hashlib.sha256(content.replace(b"\r\n", b"\n")).digest())
    return digest.hexdigest()[:16]


def dependency_files(folder: Path) -> list[Path]:
    """Return the files in a project's folder from which a build usually takes the dependencies."""
    paths = [folder / name for name in BUILD_FILES]
    paths += sorted([*folder.glob("requirements*.txt"), *folder.glob("requirements/*")])
    return [path for path in paths if path.is_file()]


def read_metadata(folder: Path) -> Metadata:
    """Read the metadata of the project in a folder, without running any of its code."""
    bare = Metadata(folder, read_toml(folder / "pyproject.toml"))
    project = bare.table("project")
    if not project:
        poetry = bare.table("tool", "poetry")
        builds = poetry or bare.table("build-system") or (folder / "setup.py").exists()
        name = normalise(str(poetry.get("name", "")))
        return replace(bare, name=name, dependencies=None if builds else ())
    extras = {
        normalise(name): _strings(given, f"{bare.where}: the extra '{name}'")
        for name, given in bare.table("project", "optional-dependencies").items()
    }
    dependencies = _strings(project.get("dependencies", []), f"{bare.where}: dependencies")
    dynamic = _strings(project.get("dynamic", []), f"{bare.where}: dynamic")
    static = not {"dependencies", "optional-dependencies"} & set(dynamic)
    name = normalise(str(project.get("name", "")))
    return Metadata(folder, bare.pyproject, name, dependencies if static else None, extras)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file. One that does not exist reads as empty."""
    import tomllib

    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{shown(path)}: not valid TOML: {error}", "correct it") from None


def tables_in(value: object) -> list[Mapping[str, Any]]:
    """Return the tables of a setting that may be a list of them, a single one or absent."""
    if isinstance(value, list):
        return [one for one in value if isinstance(one, Mapping)]
    return [value] if value and isinstance(value, Mapping) else []


def _strings(value: object, what: str) -> tuple[str, ...]:
    """Return a value that must be a list of strings. `what` names it in the error."""
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise InputError(f"{what} must be a list of strings", 'write it like ["numpy>=2"]')
    return tuple(value)
