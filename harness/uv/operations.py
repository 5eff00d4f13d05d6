"""The things that the harness asks of uv, one function each, with uv's flags and output formats."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from harness.model import minor
from harness.uv.command import run_uv, scratch
from harness.uv.errors import Refusal
from harness.uv.indexes import Indexes
from harness.uv.logins import check_logins


@dataclass(frozen=True)
class Platform:
    """The Python and the machine to resolve for, which need not be the ones that we run on."""

    #: Like "3.12".
    python: str
    #: Like "x86_64-manylinux_2_28".
    name: str
    #: The interpreter that builds a source archive, where only a build can tell what it needs.
    #: uv takes from it whether to choose wheels for a free-threaded Python.
    interpreter: Path
    #: The patch release of the Python, such as 2 for 3.9.2.
    patch: int = 0

    def flags(self) -> list[str]:
        """Return the flags that make uv resolve for this platform."""
        return [
            f"--python={self.interpreter}",
            f"--python-version={minor(self.python)}.{self.patch}",
            f"--python-platform={self.name}",
        ]


@dataclass(frozen=True, kw_only=True)
class ResolveRequest:
    """What to resolve. The first four lists hold lines of requirements files."""

    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    overrides: Sequence[str] = ()
    #: Pins that stay as they are, if they can.
    preferred: Sequence[str] = ()
    #: The names of packages to leave out, along with what only they need.
    without: Sequence[str] = ()
    hashes: bool = True
    #: Ignore the files that were uploaded after this time, given in ISO 8601.
    exclude_newer: str = ""
    #: The packages that `exclude_newer` does not apply to.
    undated: Collection[str] = ()
    #: Take the lowest release of each of the requirements, and the newest of what they need.
    lowest: bool = False
    prereleases: bool = False
    #: Ask the indexes again, whatever uv has cached of them.
    refresh: bool = False


@dataclass(frozen=True)
class Resolution:
    """What uv resolved a request to. Packages go by their normalised names."""

    #: The pins, as a plain requirements file.
    text: str
    #: For each package, the packages that it depends on.
    needs: Mapping[str, frozenset[str]]
    #: For each package, those of its extras that something asks for.
    extras: Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Link:
    """The address of a wheel or a source archive."""

    url: str = field(repr=False)
    #: The hashes that the index states for the file, like `sha256:…`.
    hashes: tuple[str, ...]
    #: Its bytes, if the index states them.
    size: int | None = None

    @property
    def name(self) -> str:
        """The file's name."""
        return Path(unquote(urlsplit(self.url).path)).name


def compile_requirements(
    request: ResolveRequest, platform: Platform, indexes: Indexes
) -> Resolution:
    """Resolve a request to one pin for each package.

    Raises a `Refusal` if no set of releases meets it.
    """
    # An override whose marker is never true takes a package out of the resolution.
    left_out = [f"{name} ; sys_platform == 'none'" for name in request.without]
    files = {
        "requirements.in": request.requirements,
        "constraints.txt": request.constraints,
        "overrides.txt": [*left_out, *request.overrides],
        "lock.txt": request.preferred,
    }
    command = [
        *("pip", "compile", "requirements.in", "-c", "constraints.txt", "-o", "lock.txt"),
        *("--overrides=overrides.txt", "--no-header", "--no-strip-extras", "--no-sources"),
        *("--annotation-style=line", *platform.flags()),
    ]
    if request.hashes:
        command.append("--generate-hashes")
    if request.exclude_newer:
        command.append(f"--exclude-newer={request.exclude_newer}")
        command += [f"--exclude-newer-package={name}=false" for name in request.undated]
    # Both are always given, since the user's `uv.toml` would otherwise have a say.
    command.append(f"--resolution={'lowest-direct' if request.lowest else 'highest'}")
    command.append(f"--prerelease={'allow' if request.prereleases else 'if-necessary-or-explicit'}")
    if request.refresh and not indexes.is_offline:
        command.append("--refresh")
    python = str(platform.interpreter)
    check_logins(indexes, _names(request.requirements), python)
    with scratch() as folder:
        for name, lines in files.items():
            _write_lines(folder / name, lines)
        resolution = _read_resolution(run_uv(command, folder, indexes))
    check_logins(indexes, _names(resolution.text.splitlines()), python)
    return resolution


def _names(requirements: Iterable[str]) -> set[str]:
    """Return the packages that some requirements would take from an index."""
    found = (
        re.match(r"([A-Za-z0-9][\w.-]*)(?![\w.-]|(\[.*?\])? *@|[+:])", one) for one in requirements
    )
    return {canonicalize_name(match[1]) for match in found if match}


def _read_resolution(output: str) -> Resolution:
    """Read uv's output, in which each pin ends with a comment like `# via scipy, -r file.in`."""
    needs: dict[str, set[str]] = {}
    extras: dict[str, tuple[str, ...]] = {}
    name = ""
    for line in output.splitlines():
        if pin := re.match(r"([A-Za-z0-9][\w.-]*)(?:\[(.*?)\])?", line):
            name = canonicalize_name(pin[1])
            needs.setdefault(name, set())
            extras[name] = tuple(re.findall(r"[\w.-]+", pin[2] or ""))
        for parent in line.partition("# via ")[2].split(", "):
            if parent and not parent.startswith("-"):
                needs.setdefault(canonicalize_name(parent), set()).add(name)
    return Resolution(output, {name: frozenset(names) for name, names in needs.items()}, extras)


def list_files(
    requirements: Sequence[str], platform: Platform, indexes: Indexes, *, with_dependencies: bool
) -> dict[str, list[Link]]:
    """Return the files of each package that the requirements resolve to, by its name."""
    import tomllib

    command = ["pip", "compile", "requirements.in", "--format=pylock.toml", "--no-header"]
    command += [*platform.flags(), *([] if with_dependencies else ["--no-deps"])]
    check_logins(indexes, _names(requirements), str(platform.interpreter))
    with scratch() as folder:
        _write_lines(folder / "requirements.in", requirements)
        found = tomllib.loads(run_uv(command, folder, indexes)).get("packages", [])
        return {package["name"]: _links_of(package, folder) for package in found}


def _links_of(package: dict[str, Any], folder: Path) -> list[Link]:
    """Return the files of one package of a `pylock.toml` that was written in `folder`."""
    files = [*package.get("wheels", []), package.get("sdist"), package.get("archive")]
    return [
        Link(
            file.get("url") or (folder / file["path"]).resolve().as_uri(),
            tuple(f"{kind}:{digest}" for kind, digest in file.get("hashes", {}).items()),
            file.get("size"),
        )
        for file in filter(None, files)
    ]


def export_lock(text: str, root: str | None, extras: Sequence[str], groups: Sequence[str]) -> str:
    """Return the pins of a `uv.lock` as requirements with markers, without its local packages.

    `root` names the project at the lock's top, if there is one. No index is asked. Raises a
    `Refusal` if uv can't read the lock.
    """
    command = ["export", "--frozen", "--all-packages", "--no-default-groups", "--no-emit-local"]
    command += ["--no-hashes", "--no-header", "--no-annotate"]
    command += [*(f"--extra={one}" for one in extras), *(f"--group={one}" for one in groups)]
    # uv wants a project beside the lock, but takes no more than names from it.
    project = f'[project]\nname = {json.dumps(root)}\nversion = "0"' if root else ""
    tables = ["[tool.uv.workspace]", "[dependency-groups]"]
    tables += [f"{json.dumps(group)} = []" for group in groups]
    with scratch() as folder:
        (folder / "uv.lock").write_text(text, encoding="utf-8")
        _write_lines(folder / "pyproject.toml", [project, *tables])
        return run_uv(command, folder)


def create_venv(interpreter: Path, folder: Path) -> None:
    """Make an empty virtual environment."""
    with scratch() as here:
        run_uv(["venv", "--no-project", f"--python={interpreter}", folder], here)


def install_pins(
    python: Path,
    pins: Collection[str],
    indexes: Indexes,
    *,
    from_source: Collection[str],
    copy: bool = False,
) -> None:
    """Install exactly these lines, check their hashes, and build only those in `from_source`.

    Each line is like `name==1.0` or `name @ URL`, followed by its hashes. Raises `WheelMissing` if
    any other package would have to be built. With `copy`, no file is a link into uv's cache.
    """
    command = ["pip", "install", f"--python={python}", "--no-deps", "-r", "pins.txt"]
    command += ["--only-binary=:all:", *(f"--no-binary={name}" for name in from_source)]
    command += ["--verify-hashes", "-c", "exact.txt", *(["--link-mode=copy"] if copy else [])]
    # `==3.1` also matches 3.1+cpu. `===3.1` does not, but some releases of uv check no hash on it.
    versions = (re.match(r"([\w.-]+)==(\S+)", line) for line in pins)
    check_logins(indexes, _names(pins), str(python))
    with scratch() as folder:
        _write_lines(folder / "pins.txt", pins)
        _write_lines(folder / "exact.txt", (f"{one[1]}==={one[2]}" for one in versions if one))
        try:
            run_uv(command, folder, indexes)
        except Refusal as refusal:
            if indexes.is_offline or not refusal.may_be_stale:
                raise
            # uv's cache may be older than the lock, and lack a new release or a new upload.
            run_uv([*command, "--refresh"], folder, indexes)


def install_requirements(python: Path, requirements: Sequence[str], indexes: Indexes) -> None:
    """Install the newest releases that fit, with their dependencies, as for a build."""
    if requirements:
        check_logins(indexes, _names(requirements), str(python))
        with scratch() as folder:
            _write_lines(folder / "build.txt", requirements)
            run_uv(["pip", "install", f"--python={python}", "-r", "build.txt"], folder, indexes)


def install_project(
    python: Path,
    source: Path,
    folder: Path,
    indexes: Indexes,
    *,
    name: str,
    editable: bool,
    build_requires: Iterable[str],
    build_pins: Iterable[str] | None,
    variables: Mapping[str, str],
) -> None:
    """Build the project in `source` and install it, without its dependencies.

    `folder` comes from `scratch`, and may hold `source`. `name` is empty if only the build can
    tell it. The build is isolated and keeps to `build_pins`; with None, it uses the environment.
    """
    command = ["pip", "install", f"--python={python}", "--no-deps", "--no-sources"]
    if build_pins is None:
        command.append("--no-build-isolation")
    else:
        check_logins(indexes, _names(build_requires), str(python))
        _write_lines(folder / "pins.txt", build_pins)
        command.append("--build-constraints=pins.txt")
    command.append(f"--reinstall-package={name}" if name else "--reinstall")
    run_uv([*command, *(["-e"] if editable else []), source], folder, indexes, variables)


def uninstall(python: Path, names: Sequence[str]) -> None:
    """Remove packages from an environment."""
    with scratch() as folder:
        run_uv(["pip", "uninstall", f"--python={python}", *names], folder)


def build_wheel(python: Path, source: Path, folder: Path, indexes: Indexes) -> Path:
    """Build a wheel of a source archive or folder, inside `folder`, which comes from `scratch`."""
    command = ["build", "--wheel", "--no-sources", f"--python={python}", "--out-dir=built"]
    run_uv([*command, source], folder, indexes)
    (wheel,) = (folder / "built").glob("*.whl")
    return wheel


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines))
