"""The sources of the project under test, and which of them a build depends on."""

import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from harness.base import git
from harness.locks.pyproject import BUILD_FILES, Metadata
from harness.model.lock_id import LOCK_FOLDER

#: Folders beside a project's packages that are no part of what it installs.
_NOT_INSTALLED = frozenset(
    {"tests", "test", "testing", "suites", "docs", "doc", "examples", "benchmarks", LOCK_FOLDER}
)

#: Files that only testing reads, wherever they are.
_FOR_TESTING = ("noxfile.py", "conftest.py", "known-broken.yaml")

#: A source file of a compiled language.
_NATIVE = re.compile(r"\.(c|cc|cpp|cxx|cu|hip|m|mm|pyx|rs|f|f77|f90|f95|pyf|go|zig|s|asm|i)$", re.I)
#: Any other file that compiling may read, such as a header, a template or a build script.
_NATIVE_INPUT = re.compile(
    r"\.(h|hh|hpp|hxx|cuh|inc|inl|ipp|tpp|def|pxd|pxi|in|tp|src|tmpl|j2|jinja2?|template|proto"
    r"|cmake|mk|build|options|wrap)$|(^|/)(CMakeLists\.txt|Makefile|Cargo\.(toml|lock)|go\.mod"
    r"|meson_options\.txt|[^/]*(build|setup|generate)[^/]*\.py)$"
)
#: A build requirement that shows that something is compiled.
_NATIVE_BUILD = re.compile(
    r"meson|scikit.build|maturin|cython|mypyc|cffi|pybind|nanobind|rust", re.I
)
#: A tool that takes a version from git tags.
_TAG_VERSION = re.compile(r"scm|vcs|versioneer|versioningit|git.version|dynamic.version|pbr|pdm")
#: A file that may state the project's version, and a line in it that does.
_VERSION_FILE = re.compile(r"([^/]+/){0,3}(__init__\.py|__about__\.py|[^/]*(?i:version)[^/]*)")
_VERSION_LINE = re.compile(rb"^(?:\w*version\w*\s*(?::.*)?=.*|v?\d+\.\d.*)$", re.I | re.MULTILINE)
#: A hidden file, or one that a build or a run leaves behind.
_OUTPUT = re.compile(r"(^|/)(\.|__pycache__/|[^/]+\.egg-info/|(report\.\w+|junit\.xml)$)|\.log$")


@dataclass(frozen=True)
class Sources:
    """The files of a project, and what their names and its metadata show about its build."""

    #: The folder of `harness.yaml`. A build may reach anywhere in it.
    root: Path
    metadata: Metadata

    @cached_property
    def files(self) -> list[str]:
        """The paths of its files from the root, sorted.

        They are those that git tracks or does not ignore. Without git, they are all files outside
        the usual folders of outputs.
        """
        if self.checkout:
            listed = git.try_git(self.root, "ls-files", "-z", "-co", "--exclude-standard").stdout
            names = {name.rstrip("/") for name in listed.split("\0") if name}
            if names & {self._from_root(name) for name in BUILD_FILES}:
                return sorted(found for name in names for found in self._files_at(name))
        return sorted(self._files_at("."))

    @cached_property
    def checkout(self) -> Path | None:
        """The top folder of the git checkout that holds the root, or None if there is none."""
        folders = (self.root, *self.root.parents) if shutil.which("git") else ()
        return next((folder for folder in folders if (folder / ".git").exists()), None)

    @cached_property
    def compiled(self) -> bool:
        """Whether the project seems to have parts that must be compiled."""
        if self.metadata.table("build-system").get("build-backend") == "flit_core.buildapi":
            return False
        own = [name.removeprefix(self._from_root("")) for name in self.files]
        return any(map(_NATIVE_BUILD.match, self.metadata.build_requires)) or any(
            _NATIVE.search(name) and name.partition("/")[0] not in _NOT_INSTALLED for name in own
        )

    @cached_property
    def discovers_packages(self) -> bool:
        """Whether setuptools is left to guess the packages of a flat layout.

        It would count `lockfiles` as one of them.
        """
        metadata = self.metadata
        backend = str(metadata.table("build-system").get("build-backend", "setuptools"))
        stated = " ".join([*metadata.table("tool", "setuptools"), self._scripts])
        return (
            backend.startswith("setuptools")
            and not (metadata.folder / "src").is_dir()
            and not re.search(r"\b(packages|py.modules|package.dir)\b", stated)
            and ("project" in metadata.pyproject or "ext_modules" not in stated)
        )

    def packages(self) -> dict[str, Path]:
        """Return what look like its top-level packages and modules, with each one's folder."""
        found: dict[str, Path] = {}
        module = self.metadata.name.replace("-", "_")
        for name in ("src", "lib", "python", "."):
            folder = self.metadata.folder / name
            tops = [path.parent.name for path in sorted(folder.glob("*/__init__.py"))]
            tops += [module] if (folder / f"{module}.py").exists() else []
            if name == "." or not (folder / "__init__.py").exists():
                found = {top: folder for top in tops if top not in _NOT_INSTALLED} | found
        return found

    def describe(self, exact: bool) -> list[str]:
        """Return lines that change whenever the installed metadata would, such as the version.

        Where the version comes from git tags, a commit without a new tag counts only if `exact`.
        """
        lines = [self.digest(self._from_root(name)) for name in BUILD_FILES]
        lines += sorted(self.packages())
        project = self.metadata.table("project")
        if "version" in project:
            return lines
        for name in filter(_VERSION_FILE.fullmatch, self.files):
            generated = self._version_from_tags and "version" in name
            if name.partition("/")[0] not in _NOT_INSTALLED and not generated:
                stated = _VERSION_LINE.findall((self.root / name).read_bytes())
                lines += [line.decode(errors="replace") for line in stated]
        if self.checkout and self._version_from_tags:
            detail = ["--long", "--always"] if exact else ["--abbrev=0"]
            lines.append(git.try_git(self.metadata.folder, "describe", "--tags", *detail).stdout)
        return lines

    def build_inputs(self, live: Collection[str]) -> Iterator[str]:
        """Yield the files on which a wheel depends, given the folders that are imported live.

        With no `live` folder, that is all files but tests, docs and outputs. Otherwise it is the
        inputs of compiling, and the Python files outside those folders.
        """
        for name in self.files:
            top = name.removeprefix(self._from_root("")).partition("/")[0]
            if _OUTPUT.search(name) or name.startswith(f"{LOCK_FOLDER}/"):
                continue
            if _NATIVE.search(name) or _NATIVE_INPUT.search(name):
                yield name
            elif top not in _NOT_INSTALLED and not name.endswith(_FOR_TESTING):
                is_live = any(f"{name}/".startswith(f"{folder}/") for folder in live)
                if not live or (name.endswith(".py") and not is_live):
                    yield name

    def digest(self, name: str) -> str:
        """Return a file's path and the hash of its contents, or "" if it does not exist."""
        try:
            with (self.root / name).open("rb") as file:
                return f"{name} {hashlib.file_digest(file, 'sha256').hexdigest()}"
        except FileNotFoundError:
            return ""

    def copy_to(self, folder: Path) -> Path:
        """Copy the sources into `folder`, and return the copy of the project's own folder.

        A build in the real tree would reuse the object files of another environment's build. What
        lies around the root in its checkout is linked, for versions from git tags and for paths
        that lead upwards.
        """
        real, copy = self.checkout or self.root, folder / "tree"
        copy.mkdir()
        if self.checkout:
            (copy / ".git").symlink_to(real / ".git")
        for part in self.root.relative_to(real).parts:
            for path in real.iterdir():
                if path.name not in (part, ".git"):
                    (copy / path.name).symlink_to(path)
            real, copy = real / part, copy / part
            copy.mkdir()
        for name in self.files:
            if self.discovers_packages and name.startswith(f"{LOCK_FOLDER}/"):
                continue
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.root / name, copy / name)
        return copy / self._from_root("")

    @cached_property
    def _version_from_tags(self) -> bool:
        """Whether its version may come from git tags."""
        return bool(_TAG_VERSION.search(" ".join([*self.metadata.build_requires, self._scripts])))

    @cached_property
    def _scripts(self) -> str:
        """The text of its `setup.py` and `setup.cfg`."""
        paths = [self.metadata.folder / name for name in ("setup.py", "setup.cfg")]
        return " ".join(path.read_text(errors="replace") for path in paths if path.is_file())

    def _from_root(self, name: str) -> str:
        """Return the path from the root of a file in the project's own folder."""
        folder = PurePosixPath(os.path.relpath(self.metadata.folder, self.root))
        return f"{folder}/{name}".removeprefix("./")

    def _files_at(self, name: str) -> Iterator[str]:
        """Yield the file at a path, or the files under it, less those in folders of outputs.

        A name from git needs this too: git lists a submodule as one name, and still lists a file
        that was deleted.
        """
        if (self.root / name).is_file():
            yield name
        for parent, folders, files in os.walk(self.root / name):
            top = Path(parent) == self.root
            folders[:] = [
                folder
                for folder in folders
                if not _OUTPUT.search(f"{folder}/")
                and not (top and folder in ("build", "dist", "target", "node_modules"))
                and not Path(parent, folder, "pyvenv.cfg").exists()
            ]
            paths = (Path(parent, file) for file in files if file != ".git")
            yield from (path.relative_to(self.root).as_posix() for path in paths if path.is_file())
