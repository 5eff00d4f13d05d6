"""The environments of Hatch, translated into the settings of a suite."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from harness.init.other_tools.resolver import is_resolver_variable
from harness.init.other_tools.translate import (
    SuiteSettings,
    as_list,
    find_folders,
    from_requirements,
    left_out,
    merge,
)
from harness.init.other_tools.variables import from_variable
from harness.locks.pyproject import Metadata, read_toml

#: The environment of `hatch test`. It does not inherit from `default`.
HATCH_TEST = "hatch-test"
_ROOT = r"\{root(:real|:uri)?\}"
#: The keys that are not carried over, each with the key of a suite that could take its place.
_NOT_CARRIED = {
    "pre-install-commands": "setup",
    "post-install-commands": "setup",
    "default-args": "pytest-args",
    "extra-args": "pytest-args",
    "sources": "requires",
    "locked": "constraints",
    "lock-filename": "constraints",
}


def environment(metadata: Metadata, name: str) -> SuiteSettings:
    """Return the settings of one of Hatch's environments. They are empty if it does not exist."""
    envs = _environments(metadata)
    if name not in envs:
        return SuiteSettings()
    keys, where = _inherited(envs, name), f"Hatch's environment {name}"
    parts = [
        SuiteSettings(
            extras=tuple(map(str, as_list(keys.get("features")))),
            groups=tuple(map(str, as_list(keys.get("dependency-groups")))),
            folders=tuple(_members(metadata, keys.get("workspace"))),
        ),
        from_requirements(keys.get("dependencies"), where),
        from_requirements(keys.get("extra-dependencies"), where),
        *(
            from_variable(key, value, where, metadata.folder, _ROOT)
            for key, value in keys["env-vars"].items()
        ),
        *(left_out(where, f"`{key}`", to) for key, to in _NOT_CARRIED.items() if keys.get(key)),
    ]
    if overridden := _overridden(keys.get("overrides")):
        parts.append(left_out(where, f"`overrides`, which sets {overridden},", "requires"))
    if name == HATCH_TEST and "dependencies" not in keys:
        parts.append(left_out(where, "each plugin that Hatch adds, like pytest-mock,", "requires"))
    return merge(parts)


def test_settings(metadata: Metadata, names: Iterable[str]) -> SuiteSettings:
    """Return what `default` sets for the tests, and name the other environments that run tests.

    `names` are the environments that the suite takes besides `hatch-test`. If one of them exists,
    the tests don't run in `default`.
    """
    envs, taken = _environments(metadata), {HATCH_TEST, *names}
    others = [name for name in envs if "test" in name and name not in taken]
    notes = [left_out("Hatch", f"the environment {name}", "requires") for name in others]
    if taken & envs.keys():
        return merge(notes)
    return merge([environment(metadata, "default").without_packages, *notes])


def _environments(metadata: Metadata) -> dict[str, Any]:
    own = Metadata(metadata.folder, read_toml(metadata.folder / "hatch.toml"))
    return {**metadata.table("tool", "hatch", "envs"), **own.table("envs")}


def _inherited(envs: Mapping[str, Any], name: str) -> dict[str, Any]:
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


def _members(metadata: Metadata, workspace: object) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the folder and the extras of each member of an environment's workspace."""
    table = workspace if isinstance(workspace, dict) else {}
    for given in as_list(table.get("members")):
        member = given if isinstance(given, dict) else {"path": given}
        extras = tuple(map(str, as_list(member.get("features"))))
        pattern = re.sub(_ROOT, ".", str(member.get("path")))
        is_absent = not find_folders(metadata.folder, pattern, None)
        found = find_folders(metadata.folder, pattern, table.get("exclude"))
        yield from ((folder, extras) for folder in ([pattern] if is_absent else found))


def _overridden(overrides: object) -> str:
    """Name the keys and the resolver's variables that `overrides` sets under some condition."""
    keys = [
        key
        for source in (overrides.values() if isinstance(overrides, dict) else ())
        for condition in (source.values() if isinstance(source, dict) else ())
        for key in (condition if isinstance(condition, dict) else ())
    ]
    variables = filter(is_resolver_variable, re.findall(r"\b[A-Z_]+\b", str(overrides)))
    return ", ".join(dict.fromkeys([*keys, *variables]))
