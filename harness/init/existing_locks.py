"""What a project has settled with other tools: versions, git sources and indexes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.version import Version

from harness.base.errors import InputError
from harness.config.suite import holds_credential
from harness.locks import Pin, normalise
from harness.locks.pyproject import Metadata, read_toml
from harness.locks.requirements import marker_values

LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")


def earlier_lock(root: Path) -> Path | None:
    return next((root / name for name in LOCK_FILES if (root / name).is_file()), None)


def earlier_pins(path: Path, python: str) -> dict[str, Pin]:
    """Of several versions of a package, the newest that is meant for this Python on Linux."""
    markers, found = marker_values(python), []
    try:
        for package in read_toml(path).get("package", []):
            forks = package.get("resolution-markers") or ["python_version >= '3'"]
            if (pin := _pin(package)) and any(Marker(fork).evaluate(markers) for fork in forks):
                found.append(((_meant(package, markers), Version(package["version"])), pin))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        message = f"{path.name} can't be read: {type(error).__name__}: {error}"
        raise InputError(message, "write it anew with its own tool, or move it away") from None
    return {pin.name: pin for _, pin in sorted(found, key=lambda pair: pair[0])}


def _meant(package: Mapping[str, Any], markers: dict[str, str]) -> bool:
    """By Poetry's markers, which it gives once or for each group."""
    given = package.get("markers") or {}
    texts = given.values() if isinstance(given, dict) else [given]
    return not texts or any(Marker(text).evaluate(markers) for text in texts)


def _pin(package: Mapping[str, Any]) -> Pin | None:
    name, source = normalise(package["name"]), package.get("source", {})
    # Poetry and PDM keep the commit in a key of its own.
    theirs = source if source.get("type") == "git" else package
    if commit := theirs.get("resolved_reference") or theirs.get("revision"):
        inner = f"#subdirectory={theirs['subdirectory']}" if "subdirectory" in theirs else ""
        return Pin(name, None, f"git+{theirs.get('git') or theirs['url']}@{commit}{inner}")
    if "git" in source:
        address, _, commit = source["git"].partition("#")
        repository, _, query = address.partition("?")
        folder = [part for part in query.split("&") if part.startswith("subdirectory=")]
        return Pin(
            name, None, "#".join([f"git+{repository}@{commit}", *folder]).replace("%2F", "/")
        )
    from_index = not source or "registry" in source or source.get("type") == "legacy"
    return Pin(name, package["version"]) if from_index else None


def uv_sources(metadata: Metadata, names: set[str]) -> tuple[list[str], list[str], list[str]]:
    """`[tool.uv]` as a suite's requirements and indexes, and notes on what could not be kept."""
    requires, notes, used = [], [], set()
    for name, given in metadata.table("tool", "uv", "sources").items():
        sources = [
            one for one in (given if isinstance(given, list) else [given]) if isinstance(one, dict)
        ]
        source = next((one for one in sources if not {"extra", "group"} & one.keys()), {})
        if normalise(name) not in names:
            continue
        if "index" in source:
            used.add(source["index"])
        elif "git" in source and not holds_credential(source["git"]):
            ref = next((f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source), "")
            folder = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
            requires.append(f"{name} @ git+{source['git'].removeprefix('git+')}{ref}{folder}")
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
    return requires, indexes, notes
