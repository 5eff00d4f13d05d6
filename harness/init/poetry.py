"""Poetry's dependency tables, in PEP 508."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from harness.init.needs import Needs, join, left_out, listed, requirement
from harness.locks.pyproject import Metadata


def group(metadata: Metadata, name: str) -> Needs:
    """With the groups that it includes."""
    names = [name]
    tables: list[tuple[str, ...]] = [("dev-dependencies",)] if name == "dev" else []
    for one in names:
        included = metadata.table("tool", "poetry", "group", one).get("include-groups")
        names += [str(other) for other in listed(included) if str(other) not in names]
        tables.append(("group", one, "dependencies"))
    return join(
        _dependency(package, given, f"[tool.poetry.{'.'.join(keys)}]")
        for keys in tables
        for package, choices in metadata.table("tool", "poetry", *keys).items()
        for given in listed(choices or "*")
        if package != "python"
    )


def sources(metadata: Metadata) -> Needs:
    given = listed(metadata.table("tool", "poetry").get("source"))
    names = [one.get("name") for one in given if isinstance(one, dict) and "url" in one]
    return join(left_out("[[tool.poetry.source]]", f"the index {n}", "indexes") for n in names)


def ranges(constraint: object) -> list[SpecifierSet]:
    """One for each alternative of `a || b`. Raises ValueError for what is no constraint."""
    text = re.sub(r"(?<=[<>=^~])\s+", "", str(constraint))
    return [
        SpecifierSet(",".join(s for term in re.findall(r"[^\s,]+", one) for s in _specifiers(term)))
        for one in re.split(r"\|\|?", text)
    ]


def _specifiers(term: str) -> list[str]:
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


def _dependency(name: str, given: object, where: str) -> Needs:
    keys: Mapping[str, Any] = given if isinstance(given, dict) else {"version": given}
    if {"path", "file"} & keys.keys():
        return left_out(where, f"{name}, which is a local path,", "requires")
    extras = ",".join(map(str, listed(keys.get("extras"))))
    name += f"[{extras}]" if extras else ""
    try:
        marker = " and ".join(f"({one})" for one in _markers(keys))
    except ValueError:
        return left_out(where, f"{name} for Python {keys['python']}", "requires")
    if "git" in keys:
        ref = next((f"@{keys[key]}" for key in ("rev", "tag", "branch") if key in keys), "")
        folder = f"#subdirectory={keys['subdirectory']}" if "subdirectory" in keys else ""
        url = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", str(keys["git"]).removeprefix("git+"))
        return requirement(f"{name} @ git+{url}{ref}{folder}", where, marker)
    if "url" in keys:
        return requirement(f"{name} @ {keys['url']}", where, marker)
    version = keys.get("version", "*")
    try:
        (allowed,) = ranges(version)
    except ValueError:
        note = left_out(where, f"the constraint `{version}` of {name}", "requires")
        return join([requirement(name, where, marker), note])
    return requirement(f"{name}{allowed}", where, marker)


def _markers(keys: Mapping[str, Any]) -> Iterator[str]:
    if "python" in keys and all(choices := ranges(keys["python"])):
        yield " or ".join(" and ".join(sorted(map(_python, one))) for one in choices)
    if "platform" in keys:
        yield f'sys_platform == "{keys["platform"]}"'
    if "markers" in keys:
        yield str(keys["markers"])


def _python(specifier: Specifier) -> str:
    name = "python_full_version" if specifier.version.count(".") > 1 else "python_version"
    return f'{name} {specifier.operator} "{specifier.version}"'
