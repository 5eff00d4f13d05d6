"""The dependency tables of PDM and Poetry, translated into the settings of a suite."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from harness.init.other_tools.resolver import from_bounds
from harness.init.other_tools.translate import (
    SuiteSettings,
    as_list,
    from_requirement,
    from_requirements,
    git_url,
    left_out,
    merge,
    note,
)
from harness.locks.pyproject import Metadata

# PDM


def pdm_group(metadata: Metadata, name: str) -> SuiteSettings:
    """Return one group of PDM's development dependencies."""
    groups = metadata.table("tool", "pdm", "dev-dependencies")
    return from_requirements(groups.get(name), "[tool.pdm.dev-dependencies]")


def pdm_settings(metadata: Metadata) -> SuiteSettings:
    """Return PDM's overrides, and a note on each of its indexes and other resolver settings."""
    where, table = "[tool.pdm.resolution]", metadata.table("tool", "pdm", "resolution")
    overrides = [
        f"{name} @ {given}" if "://" in str(given) else name + re.sub(r"^(?=\d)", "==", str(given))
        for name, given in metadata.table("tool", "pdm", "resolution", "overrides").items()
    ]
    sources = as_list(metadata.table("tool", "pdm").get("source"))
    names = [one.get("name") for one in sources if isinstance(one, dict)]
    return merge(
        [
            from_bounds("overrides", overrides, where),
            *(note(where, f"`{key}` was left out") for key in table if key != "overrides"),
            *(left_out("[[tool.pdm.source]]", f"the index {name}", "indexes") for name in names),
        ]
    )


# Poetry


def poetry_group(metadata: Metadata, name: str) -> SuiteSettings:
    """Return one of Poetry's dependency groups, with the groups that it includes."""
    names = [name]
    tables: list[tuple[str, ...]] = [("dev-dependencies",)] if name == "dev" else []
    for one in names:
        included = metadata.table("tool", "poetry", "group", one).get("include-groups")
        names += [str(other) for other in as_list(included) if str(other) not in names]
        tables.append(("group", one, "dependencies"))
    return _poetry_tables(metadata, tables)


def poetry_dependencies(metadata: Metadata) -> SuiteSettings:
    """Return what the project itself requires, in Poetry's own table."""
    return _poetry_tables(metadata, [("dependencies",)])


def _poetry_tables(metadata: Metadata, tables: list[tuple[str, ...]]) -> SuiteSettings:
    return merge(
        _poetry_dependency(package, given, f"[tool.poetry.{'.'.join(keys)}]")
        for keys in tables
        for package, choices in metadata.table("tool", "poetry", *keys).items()
        for given in as_list(choices or "*")
        if package != "python"
    )


def poetry_sources(metadata: Metadata) -> SuiteSettings:
    """Return the folders that the project always needs, and a note on each of Poetry's indexes."""
    local = SuiteSettings(folders=poetry_dependencies(metadata).folders)
    given = as_list(metadata.table("tool", "poetry").get("source"))
    names = [one.get("name") for one in given if isinstance(one, dict) and "url" in one]
    notes = [left_out("[[tool.poetry.source]]", f"the index {n}", "indexes") for n in names]
    return merge([local, *notes])


def poetry_ranges(constraint: object) -> list[SpecifierSet]:
    """Translate a constraint into one range for each alternative of `a || b`.

    It raises ValueError for text that is no constraint.
    """
    text = re.sub(r"(?<=[<>=^~])\s+", "", str(constraint))
    return [
        SpecifierSet(
            ",".join(s for term in re.findall(r"[^\s,]+", one) for s in _poetry_specifiers(term))
        )
        for one in re.split(r"\|\|?", text)
    ]


def _poetry_specifiers(term: str) -> list[str]:
    """Translate one term of a constraint, such as `^1.2` into `>=1.2` and `<2`."""
    if term == "*":
        return []
    if term[0] not in "^~" or term.startswith("~="):
        return [re.sub(r"^=?(?=[\dv])", "==", term)]
    release = Version(term[1:]).release
    if term[0] == "^":
        fixed = next((at for at, part in enumerate(release) if part), len(release) - 1)
    else:
        fixed = min(1, len(release) - 1)
    limit = ".".join(map(str, [*release[:fixed], release[fixed] + 1]))
    return [f">={term[1:]}", f"<{limit}"]


def _poetry_dependency(name: str, given: object, where: str) -> SuiteSettings:
    """Translate one dependency, which is `given` as a constraint or as a table."""
    keys: Mapping[str, Any] = given if isinstance(given, dict) else {"version": given}
    if path := keys.get("path") or keys.get("file"):
        folder = os.path.normpath(str(path)), tuple(map(str, as_list(keys.get("extras"))))
        return SuiteSettings(folders=(folder,))
    extras = ",".join(map(str, as_list(keys.get("extras"))))
    name += f"[{extras}]" if extras else ""
    try:
        marker = " and ".join(f"({one})" for one in _poetry_markers(keys))
    except ValueError:
        return left_out(where, f"{name} for Python {keys['python']}", "requires")
    if "git" in keys:
        repository = str(keys["git"]).removeprefix("git+")
        # Poetry takes `git@host:repo`, which a requirement has to spell as a URL.
        repository = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", repository)
        return from_requirement(f"{name} @ {git_url(repository, keys)}", where, marker)
    if "url" in keys:
        return from_requirement(f"{name} @ {keys['url']}", where, marker)
    version = keys.get("version", "*")
    try:
        (allowed,) = poetry_ranges(version)
    except ValueError:
        note = left_out(where, f"the constraint `{version}` of {name}", "requires")
        return merge([from_requirement(name, where, marker), note])
    return from_requirement(f"{name}{allowed}", where, marker)


def _poetry_markers(keys: Mapping[str, Any]) -> Iterator[str]:
    """Yield an environment marker for each key that says where a dependency applies."""
    if "python" in keys and all(choices := poetry_ranges(keys["python"])):
        yield " or ".join(" and ".join(sorted(map(_python_marker, one))) for one in choices)
    if "platform" in keys:
        yield f'sys_platform == "{keys["platform"]}"'
    if "markers" in keys:
        yield str(keys["markers"])


def _python_marker(specifier: Specifier) -> str:
    name = "python_full_version" if specifier.version.count(".") > 1 else "python_version"
    return f'{name} {specifier.operator} "{specifier.version}"'
