"""Hatch's environments."""

from collections.abc import Mapping
from typing import Any

from harness.init.needs import Needs, join, left_out, listed, requirements, variable
from harness.locks.pyproject import Metadata, read_toml

#: The environment of `hatch test`. It does not inherit from `default`.
TEST = "hatch-test"
_ROOT = r"\{root(:real)?\}"
_NOT_CARRIED = {
    "overrides": "requires",
    "pre-install-commands": "requires",
    "post-install-commands": "requires",
    "default-args": "pytest-args",
    "extra-args": "pytest-args",
}


def environment(metadata: Metadata, name: str) -> Needs:
    own = Metadata(metadata.folder, read_toml(metadata.folder / "hatch.toml"))
    envs = {**metadata.table("tool", "hatch", "envs"), **own.table("envs")}
    if name not in envs:
        return Needs()
    keys, where = _inherited(envs, name), f"Hatch's environment {name}"
    parts = [
        Needs(
            extras=tuple(map(str, listed(keys.get("features")))),
            groups=tuple(map(str, listed(keys.get("dependency-groups")))),
        ),
        requirements(keys.get("dependencies"), where),
        requirements(keys.get("extra-dependencies"), where),
        *(variable(key, value, where, _ROOT) for key, value in keys["env-vars"].items()),
        *(left_out(where, f"`{key}`", to) for key, to in _NOT_CARRIED.items() if keys.get(key)),
    ]
    if name == TEST and "dependencies" not in keys:
        parts.append(left_out(where, "each plugin that Hatch adds, like pytest-mock,", "requires"))
    return join(parts)


def _inherited(envs: Mapping[str, Any], name: str) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    variables: dict[str, Any] = {}
    seen = set()
    while name not in seen and isinstance(env := envs.get(name), dict):
        seen.add(name)
        keys = env | keys
        if isinstance(env.get("env-vars"), dict):
            variables = env["env-vars"] | variables
        if not env.get("detached"):
            name = str(env.get("template", TEST if name == TEST else "default"))
    return keys | {"env-vars": variables}
