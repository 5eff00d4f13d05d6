"""The pins in the lock of uv, Poetry or PDM, so that a project's first locks keep its versions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.version import Version

from harness.base.errors import InputError
from harness.locks import Pin, normalise
from harness.locks.pyproject import read_toml
from harness.locks.requirements import marker_values

LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")


def find_lock_file(root: Path) -> Path | None:
    """Return the lock of another tool in a project's root, or None if there is none."""
    return next((root / name for name in LOCK_FILES if (root / name).is_file()), None)


def read_pins(path: Path, python: str) -> dict[str, Pin]:
    """Return the pins in another tool's lock, by name.

    Of several versions of a package, it takes the newest that is meant for this Python on Linux.
    """
    markers, found = marker_values(python), []
    try:
        for package in read_toml(path).get("package", []):
            forks = package.get("resolution-markers") or ["python_version >= '3'"]
            if (pin := _pin(package)) and any(Marker(fork).evaluate(markers) for fork in forks):
                rank = _poetry_markers_hold(package, markers), Version(package["version"])
                found.append((rank, pin))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        message = f"{path.name} can't be read: {type(error).__name__}: {error}"
        raise InputError(message, "write it anew with its own tool, or move it away") from None
    return {pin.name: pin for _, pin in sorted(found, key=lambda pair: pair[0])}


def _poetry_markers_hold(package: Mapping[str, Any], markers: dict[str, str]) -> bool:
    """Say whether any of a package's markers holds. Poetry gives one, or one for each group."""
    given = package.get("markers") or {}
    texts = given.values() if isinstance(given, dict) else [given]
    return not texts or any(Marker(text).evaluate(markers) for text in texts)


def _pin(package: Mapping[str, Any]) -> Pin | None:
    """Return the pin for a package from an index or from git, and None for any other."""
    name, source = normalise(package["name"]), package.get("source", {})
    # Poetry and PDM keep the commit in a key of its own.
    keys = source if source.get("type") == "git" else package
    if commit := keys.get("resolved_reference") or keys.get("revision"):
        inner = f"#subdirectory={keys['subdirectory']}" if "subdirectory" in keys else ""
        return Pin(name, None, f"git+{keys.get('git') or keys['url']}@{commit}{inner}")
    if "git" in source:
        address, _, commit = source["git"].partition("#")
        repository, _, query = address.partition("?")
        folder = [part for part in query.split("&") if part.startswith("subdirectory=")]
        url = "#".join([f"git+{repository}@{commit}", *folder])
        return Pin(name, None, url.replace("%2F", "/"))
    from_index = not source or "registry" in source or source.get("type") == "legacy"
    return Pin(name, package["version"]) if from_index else None
