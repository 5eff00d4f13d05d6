"""The dependency tables of Hatch, PDM, Poetry and uv, translated into the settings of a suite."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from harness.config.requirements import holds_credential
from harness.init.other_tools.translate import (
    SuiteSettings,
    as_list,
    from_requirement,
    from_requirements,
    from_variable,
    git_url,
    left_out,
    merge,
)
from harness.locks import normalise
from harness.locks.pyproject import Metadata, read_toml

#: The environment of `hatch test`. It does not inherit from `default`.
HATCH_TEST = "hatch-test"
_HATCH_ROOT = r"\{root(:real)?\}"
#: The keys that are not carried over, each with the key of a suite that could take its place.
_HATCH_NOT_CARRIED = {
    "overrides": "requires",
    "pre-install-commands": "requires",
    "post-install-commands": "requires",
    "default-args": "pytest-args",
    "extra-args": "pytest-args",
}


# Hatch


def hatch_environment(metadata: Metadata, name: str) -> SuiteSettings:
    """Return the settings of one of Hatch's environments. They are empty if it does not exist."""
    own = Metadata(metadata.folder, read_toml(metadata.folder / "hatch.toml"))
    envs = {**metadata.table("tool", "hatch", "envs"), **own.table("envs")}
    if name not in envs:
        return SuiteSettings()
    keys, where = _hatch_inherited(envs, name), f"Hatch's environment {name}"
    parts = [
        SuiteSettings(
            extras=tuple(map(str, as_list(keys.get("features")))),
            groups=tuple(map(str, as_list(keys.get("dependency-groups")))),
        ),
        from_requirements(keys.get("dependencies"), where),
        from_requirements(keys.get("extra-dependencies"), where),
        *(from_variable(key, value, where, _HATCH_ROOT) for key, value in keys["env-vars"].items()),
        *(
            left_out(where, f"`{key}`", to)
            for key, to in _HATCH_NOT_CARRIED.items()
            if keys.get(key)
        ),
    ]
    if name == HATCH_TEST and "dependencies" not in keys:
        parts.append(left_out(where, "each plugin that Hatch adds, like pytest-mock,", "requires"))
    return merge(parts)


def _hatch_inherited(envs: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Return the keys of an environment, with those that it inherits from its templates."""
    keys: dict[str, Any] = {}
    variables: dict[str, Any] = {}
    seen = set()
    while name not in seen and isinstance(env := envs.get(name), dict):
        seen.add(name)
        keys = env | keys
        if isinstance(env.get("env-vars"), dict):
            variables = env["env-vars"] | variables
        if not env.get("detached"):
            name = str(env.get("template", HATCH_TEST if name == HATCH_TEST else "default"))
    return keys | {"env-vars": variables}


# PDM


def pdm_group(metadata: Metadata, name: str) -> SuiteSettings:
    """Return one group of PDM's development dependencies."""
    groups = metadata.table("tool", "pdm", "dev-dependencies")
    return from_requirements(groups.get(name), "[tool.pdm.dev-dependencies]")


# Poetry


def poetry_group(metadata: Metadata, name: str) -> SuiteSettings:
    """Return one of Poetry's dependency groups, with the groups that it includes."""
    names = [name]
    tables: list[tuple[str, ...]] = [("dev-dependencies",)] if name == "dev" else []
    for one in names:
        included = metadata.table("tool", "poetry", "group", one).get("include-groups")
        names += [str(other) for other in as_list(included) if str(other) not in names]
        tables.append(("group", one, "dependencies"))
    return merge(
        _poetry_dependency(package, given, f"[tool.poetry.{'.'.join(keys)}]")
        for keys in tables
        for package, choices in metadata.table("tool", "poetry", *keys).items()
        for given in as_list(choices or "*")
        if package != "python"
    )


def poetry_sources(metadata: Metadata) -> SuiteSettings:
    """Return a note on each of Poetry's own indexes, which are not carried over."""
    given = as_list(metadata.table("tool", "poetry").get("source"))
    names = [one.get("name") for one in given if isinstance(one, dict) and "url" in one]
    return merge(left_out("[[tool.poetry.source]]", f"the index {n}", "indexes") for n in names)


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
    if {"path", "file"} & keys.keys():
        return left_out(where, f"{name}, which is a local path,", "requires")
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


# uv


def uv_dev_dependencies(metadata: Metadata) -> SuiteSettings:
    """Return the `dev-dependencies` of `[tool.uv]`."""
    return from_requirements(metadata.table("tool", "uv").get("dev-dependencies"), "[tool.uv]")


def uv_sources(metadata: Metadata, names: set[str]) -> SuiteSettings:
    """Return the git and URL sources of the packages in `names`, and the indexes of `[tool.uv]`.

    An `explicit` index is taken only if one of these packages uses it.
    """
    requires, notes, used = [], [], set()
    for name, given in metadata.table("tool", "uv", "sources").items():
        sources = [one for one in as_list(given) if isinstance(one, dict)]
        source = next((one for one in sources if not {"extra", "group"} & one.keys()), {})
        if normalise(name) not in names:
            continue
        if "index" in source:
            used.add(source["index"])
        elif "git" in source and not holds_credential(source["git"]):
            requires.append(f"{name} @ {git_url(source['git'], source)}")
        elif "url" in source and not holds_credential(source["url"]):
            requires.append(f"{name} @ {source['url']}")
        else:
            notes.append(f"[tool.uv.sources] of {name} was left out, so it comes from the index")
    indexes = []
    for index in metadata.table("tool", "uv").get("index", []):
        url = str(index.get("url", ""))
        if index.get("explicit") and index.get("name") not in used:
            continue
        if holds_credential(url) or "://" not in url:
            notes.append(
                "an index of [tool.uv] was left out, since it holds a credential or is a path; "
                "add it to the suite's 'indexes', like https://ci:${INDEX_TOKEN}@host/simple"
            )
        else:
            indexes.append(url)
    return SuiteSettings(requires=tuple(requires), indexes=tuple(indexes), notes=tuple(notes))
