"""What tests need, and the translation that the tables of other tools have in common."""

import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from packaging.markers import Marker
from packaging.requirements import Requirement

from harness.base.errors import InputError
from harness.config.suite import holds_credential
from harness.locks.requirements import parse_requirement

_ITSELF = re.compile(r"(?:-e *)?(?:\./?|file:///\$\{PROJECT_ROOT\}/?)(?:\[(.*)\])?")


@dataclass(frozen=True)
class Needs:
    """In the terms of a suite."""

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    #: On what could not be carried over.
    notes: tuple[str, ...] = ()

    @property
    def packages(self) -> tuple[str, ...]:
        """All that brings packages, as a user would name it."""
        extras = [f"the extra {name}" for name in self.extras]
        groups = [f"the group {name}" for name in self.groups]
        return (*extras, *groups, *self.files, *self.requires)


def join(parts: Iterable[Needs]) -> Needs:
    fields = zip(*map(astuple, parts), strict=True)
    return Needs(*(tuple(dict.fromkeys(x for one in field for x in one)) for field in fields))


def left_out(where: str, what: str, key: str) -> Needs:
    fix = f"if the tests need it, put it in the suite's '{key}'"
    return Needs(notes=(f"{where}: {what} was left out; {fix}",))


def requirement(text: object, where: str, marker: str = "") -> Needs:
    """Other tools allow lines of their own among the requirements."""
    line = str(text).strip()
    if not marker and (itself := _ITSELF.fullmatch(line)):
        return Needs(extras=tuple(re.findall(r"[\w.-]+", itself[1] or "")))
    try:
        parsed = parse_requirement(re.sub(r"^-e +(?=\S+ *@ )", "", line), where)
        if marker:
            parsed.marker = Marker(f"({parsed.marker}) and ({marker})" if parsed.marker else marker)
    except (InputError, ValueError):
        return left_out(where, f"`{line}`", "requires")
    if holds_credential(parsed.url or ""):
        return left_out(where, f"{parsed.name}, whose URL holds a credential,", "requires")
    if not _portable(parsed):
        return left_out(where, f"`{line}`", "requires")
    return Needs(requires=(str(parsed),))


def requirements(texts: object, where: str) -> Needs:
    return join(requirement(text, where) for text in listed(texts))


def variable(name: str, value: object, where: str, root: str) -> Needs:
    """`root` is the tool's pattern for the project's folder, where the tests start."""
    if name == "PYTHONPATH" and isinstance(value, str):
        value = re.sub(root, ".", value)
    if re.fullmatch(r"\w+", name) and isinstance(value, str) and value and "{" not in value:
        return Needs(env=((name, value),))
    return left_out(where, f"the variable {name}", "env")


def listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


def _portable(parsed: Requirement) -> bool:
    return not parsed.url or ("://" in parsed.url and "{" not in parsed.url)
