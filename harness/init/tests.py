"""Where a project's tests are, and what they need."""

import configparser
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from harness.base.files import read_text
from harness.init import hatch, poetry, tox
from harness.init.needs import Needs, join, left_out, requirements
from harness.locks import normalise
from harness.locks.pyproject import Metadata, read_toml
from harness.locks.requirements import is_index_option, logical_lines

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_NOT_TESTS = ("docs", "doc", "examples", "benchmarks", "bench", "scripts", "tools", "vendor")
_FOR_TESTS = ("test", "tests", "testing")
_FOR_WORK = ("dev", "develop", "development")
_FILES = (
    "requirements[-_.]{}.txt",
    "{}[-_]requirements.txt",
    "requirements/{}.txt",
    "{}/requirements.txt",
)
# A setting or an option of pytest's config, and the plugin without which pytest would refuse it.
_PLUGINS = {
    r"--cov\b": "pytest-cov",
    r"--timeout\b|^timeout ": "pytest-timeout",
    r"^asyncio_": "pytest-asyncio",
    r"--reruns\b": "pytest-rerunfailures",
    r"--benchmark-": "pytest-benchmark",
    r"--hypothesis-": "hypothesis",
    r"--doctest-plus|^doctest_plus ": "pytest-doctestplus",
}


def find_paths(metadata: Metadata, files: Iterable[str]) -> list[str]:
    """pytest's `testpaths`, or else each top-level folder that has test files."""
    root, stated = metadata.folder, _pytest_settings(metadata).get("testpaths", [])
    patterns = shlex.split(stated) if isinstance(stated, str) else map(str, stated)
    paths = [
        path.relative_to(root).as_posix()
        for pattern in patterns
        if not pattern.startswith("/")
        for path in ([root] if pattern in (".", "./", "") else sorted(root.glob(pattern)))
    ]
    tops = {name.partition("/")[0] for name in files if _TEST_FILE.search(name)}
    tops = {top for top in tops if not top.startswith(".")}
    if any(top.endswith(".py") for top in tops):
        tops = {"."}
    custom = [name for name in _FOR_TESTS if any((root / name).glob("**/*.py"))]
    return paths or sorted(tops.difference(_NOT_TESTS)) or custom


def find_needs(metadata: Metadata) -> Needs:
    """What is named for tests; failing that, for development; failing that, what tox installs."""
    of_tox = tox.base_environment(metadata)
    ranked = [_named(metadata, _FOR_TESTS), _named(metadata, _FOR_WORK), of_tox]
    ranked = [_existing(metadata, needs) for needs in ranked]
    rank = next((at for at, needs in enumerate(ranked) if needs.packages), len(ranked) - 1)
    # tox's variables are for the tests, wherever their packages are listed.
    parts = [Needs(env=of_tox.env), *ranked[: rank + 1], Needs(notes=of_tox.notes)]
    for where, needs in list(zip(("", "for development", "for tox"), ranked, strict=True))[
        rank + 1 :
    ]:
        if unused := [one for one in needs.packages if one not in ranked[rank].packages]:
            parts.append(left_out(f"listed only {where}", ", ".join(unused), "requires"))
    return join([*parts, poetry.sources(metadata)])


def unread_options(root: Path, files: Iterable[str]) -> Needs:
    """The lines of requirements files that a lock does not heed."""
    return join(
        left_out(
            f"{name}:{number}", f"`{line}`", "indexes" if is_index_option(line) else "requires"
        )
        for name in files
        for number, line in logical_lines(read_text(root / name))
        if is_index_option(line) or line.startswith(("-c", "--constraint"))
    )


def plugins(metadata: Metadata) -> list[str]:
    settings = _pytest_settings(metadata)
    lines = "\n".join(f"{key} {value}" for key, value in settings.items())
    required = settings.get("required_plugins", [])
    named = _valid(required.split() if isinstance(required, str) else required)
    return [*named, *(name for key, name in _PLUGINS.items() if re.search(key, lines, re.M))]


def extra_names(metadata: Metadata) -> list[str]:
    if metadata.dependencies is not None:
        return list(metadata.extras)
    root = metadata.folder
    names = [*metadata.extras, *metadata.table("tool", "poetry", "extras")]
    names += metadata.table("tool", "setuptools", "dynamic", "optional-dependencies")
    names += _ini(root / "setup.cfg", "options.extras_require")
    names += re.findall(r"^Provides-Extra: (\S+)", _text(root / "PKG-INFO"), re.MULTILINE)
    script = _text(root / "setup.py")
    if "extras_require" in script:
        names += re.findall(r"""["']([\w-]+)["']\s*:\s*[\[(a-zA-Z]""", script)
    return list(dict.fromkeys(map(normalise, names)))


def _pytest_settings(metadata: Metadata) -> Mapping[str, Any]:
    """From the first of its files that has any, in pytest's own order."""
    root = metadata.folder
    return (
        read_toml(root / "pytest.toml").get("pytest")
        or _ini(root / "pytest.ini", "pytest")
        or _ini(root / ".pytest.ini", "pytest")
        or metadata.table("tool", "pytest", "ini_options")
        or metadata.table("tool", "pytest")
        or _ini(root / "tox.ini", "pytest")
        or _ini(root / "setup.cfg", "tool:pytest")
    )


def _requirements_files(root: Path, names: Iterable[str]) -> Iterator[str]:
    for pattern in _FILES:
        for name in names:
            yield from (p.relative_to(root).as_posix() for p in root.glob(pattern.format(name)))


def _named(metadata: Metadata, names: tuple[str, ...]) -> Needs:
    """From the standard tables, and those of Hatch, PDM, Poetry and uv."""
    parts = [
        Needs(
            extras=tuple(name for name in extra_names(metadata) if name in names),
            groups=tuple(g for g in metadata.table("dependency-groups") if normalise(g) in names),
            files=tuple(_requirements_files(metadata.folder, names)),
        ),
        hatch.environment(metadata, hatch.TEST if names == _FOR_TESTS else "default"),
    ]
    pdm = metadata.table("tool", "pdm", "dev-dependencies")
    for name in names:
        parts += [hatch.environment(metadata, name), poetry.group(metadata, name)]
        parts.append(requirements(pdm.get(name), "[tool.pdm.dev-dependencies]"))
    if names == _FOR_WORK:
        parts.append(
            requirements(metadata.table("tool", "uv").get("dev-dependencies"), "[tool.uv]")
        )
    return join(parts)


def _existing(metadata: Metadata, needs: Needs) -> Needs:
    """Less the extras and groups that another tool names and the project does not have."""
    extras, groups = extra_names(metadata), set(map(normalise, metadata.table("dependency-groups")))
    kept = replace(
        needs,
        extras=tuple(name for name in map(normalise, needs.extras) if name in extras),
        groups=tuple(name for name in needs.groups if normalise(name) in groups),
    )
    absent = Needs(
        extras=tuple(name for name in needs.extras if normalise(name) not in extras),
        groups=tuple(name for name in needs.groups if name not in kept.groups),
    )
    return join([kept, *(left_out("not found", one, "project") for one in absent.packages)])


def _valid(texts: object) -> list[str]:
    found = []
    for text in texts if isinstance(texts, list) else ():
        try:
            found.append(str(Requirement(str(text))))
        except InvalidRequirement:
            continue
    return found


def _ini(path: Path, section: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(_text(path))
    except configparser.Error:
        return {}  # its own tool will say so
    return dict(parser[section]) if parser.has_section(section) else {}


def _text(path: Path) -> str:
    return read_text(path) if path.is_file() else ""
