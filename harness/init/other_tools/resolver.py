"""The options that steer uv's or pip's resolver, however a project spells them.

An option may be a key of `[tool.uv]`, a variable like `UV_CONSTRAINT` or a flag like `-c`. Each
spelling is reduced to the option's long name, and translated in one place. An option that is not
known here is named in a note, so a new one is never lost in silence.
"""

import datetime
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.base.yamlfile import Invalid
from harness.config.requirements import check_constraints, holds_credential, names_file
from harness.init.other_tools.translate import (
    EVERY_PACKAGE,
    SuiteSettings,
    from_requirement,
    left_out,
    merge,
    note,
)
from harness.locks import normalise

_ALIASES = {
    "c": "constraint",
    "constraints": "constraint",
    "overrides": "override",
    "i": "index-url",
    "f": "find-links",
    "default-index": "index-url",
    "extra-index-url": "index",
}
#: These say how the tool itself works, or how it locks for many platforms at once.
_WITHOUT_EFFECT = re.compile(
    r"(no-)?(cache.*|colou?r|progress.*|managed.*|compile.*|input)|concurrent-.*|python-downloads"
    r"|link-mode|quiet|verbose|q+|v+|upgrade|U|disable-pip-version-check|required-version"
    r"|python-preference|(check|publish)-url|trusted-publishing|build-backend|add-bounds"
    r"|require-hashes|generate-hashes|conflicts|(required-)?environments|fork-strategy"
)
_TRUE = ("1", "true", "yes", "on")
_FLAG = re.compile(r"--([\w-]+)(?:=(.*))?|-([cif])(.+)?|-(\w+)")


def from_option(
    name: str, values: Sequence[str], what: str, where: str, root: Path
) -> SuiteSettings:
    """Translate an option, given by its long name. `what` is how a note spells it.

    A switch has the value `true`. No note shows a value that may hold a secret.
    """
    name, word = _ALIASES.get(name, name), " ".join(values).lower()
    if name in ("constraint", "override"):
        return merge(_from_file(name, value, what, where, root) for value in values)
    if name in ("index", "index-url"):
        return merge(from_index(url, what, where, replaces=name == "index-url") for url in values)
    if name == "resolution" and word in ("lowest", "lowest-direct"):
        kept = "only the direct requirements go to their lowest releases"
        differs = note(where, f"{what} became 'resolution: oldest', under which {kept}")
        return merge(
            [SuiteSettings(resolution=("oldest",)), *([differs] if word == "lowest" else [])]
        )
    if (name, word) == ("prerelease", "allow") or (name == "pre" and word in _TRUE):
        how = "a suite with 'resolution: nightly' tests pre-releases"
        return note(where, f"{what} was left out, so the locks prefer stable releases; {how}")
    if name == "exclude-newer":
        return _from_date(word, what, where)
    if name == "no-build-isolation" and word in _TRUE:
        return SuiteSettings(not_isolated=(EVERY_PACKAGE,))
    if name == "no-build-isolation-package":
        return SuiteSettings(not_isolated=tuple(map(normalise, values)))
    if name == "find-links":
        fix = "set UV_FIND_LINKS wherever the harness runs"
        return note(where, f"{what} was left out; if the tests need it, {fix}")
    if _WITHOUT_EFFECT.fullmatch(name) or (name, word) == ("resolution", "highest"):
        return SuiteSettings()
    return note(where, f"{what} was left out, since a suite has no such setting")


def is_resolver_variable(name: str) -> bool:
    """Say whether a variable is meant for uv or pip. In a suite's `env` it would steer no lock."""
    return name.upper().startswith(("UV_", "PIP_"))


def from_resolver_variable(name: str, value: object, where: str, root: Path) -> SuiteSettings:
    """Translate a variable of uv or pip, whose value is None if it can't be known."""
    option, what = normalise(name).partition("-")[2], f"the variable {name}"
    # pip reads PIP_NO_BUILD_ISOLATION as the opposite of what its name says.
    if name.upper() == "PIP_NO_BUILD_ISOLATION":
        return left_out(where, what, "project.build-isolation")
    if value is None or "{" in str(value):
        if _WITHOUT_EFFECT.fullmatch(option):
            return SuiteSettings()
        key = {"constraint": "constraints", "override": "overrides"}.get(option)
        key = key or ("indexes" if option.endswith(("index", "index-url")) else None)
        return left_out(where, what, key) if key else note(where, f"{what} was left out")
    return from_option(option, str(value).split(), what, where, root)


def from_flags(line: str, where: str, root: Path) -> SuiteSettings:
    """Translate the flags in a line for pip or uv, and pass over the words before the first."""
    try:
        words = shlex.split(line)
    except ValueError:
        return note(where, "a line of flags was left out, since its quotes are not paired")
    return merge(
        from_option(flag.lstrip("-"), values or ["true"], f"`{flag}`", where, root)
        for flag, values in _flags(words)
    )


def from_bounds(key: str, texts: Sequence[object], where: str) -> SuiteSettings:
    """Translate requirements into a suite's `constraints` or `overrides`, which `key` names."""
    parts = []
    for text in texts:
        found = from_requirement(text, where).requires
        if found and (key == "overrides" or _is_constraint(found[0])):
            parts.append(_bounds(key, found[0]))
        else:
            shown = re.split(r" *@|\w+://", str(text))[0] or "a URL"
            parts.append(left_out(where, f"`{shown}` among the {key}", key))
    return merge(parts)


def from_index(url: str, what: str, where: str, *, replaces: bool = False) -> SuiteSettings:
    """Translate the address of an index. `replaces` says that it takes the default one's place."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    url = re.sub(r"^[\w.-]+=", "", url)  # uv's variables may give an index a name.
    if url.rstrip("/") == PYPI_SIMPLE_ENDPOINT.rstrip("/"):
        return SuiteSettings()
    if holds_credential(url) or not re.fullmatch(r"https?://[^\s?{]+", url):
        return note(
            where,
            f"{what} was left out, since it holds a credential or is no plain URL; "
            "add it to the suite's 'indexes', like https://ci:${INDEX_TOKEN}@host/simple",
        )
    taken = SuiteSettings(indexes=(url,))
    if not replaces:
        return taken
    fix = "to use no other, set UV_DEFAULT_INDEX to it wherever the harness runs"
    return merge([taken, note(where, f"{what} is searched before the default index; {fix}")])


def _flags(words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each flag with its value, if it has one. tox's `{opts}` and `{packages}` are none."""
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if found := _FLAG.fullmatch(word):
            flag = f"--{found[1]}" if found[1] else f"-{found[3] or found[5]}"
            is_value = not following.startswith(("-", "{opts", "{packages"))
            value = found[2] or found[4] or (following if is_value else "")
            yield flag, [value] if value else []


def _from_file(option: str, given: str, what: str, where: str, root: Path) -> SuiteSettings:
    """Translate the path of a file of constraints or overrides."""
    name, key = os.path.normpath(given), f"{option}s"
    if "://" in given or name.startswith("/"):
        return left_out(where, f"{what}, which names a file outside the project,", key)
    if not (root / name).is_file():
        return left_out(where, f"{what}, whose file {name} does not exist,", key)
    if not names_file(f"./{name}"):
        return left_out(where, f"{what}, whose file {name} would be read as a requirement,", key)
    return _bounds(key, name if names_file(name) else f"./{name}")


def _bounds(key: str, item: str) -> SuiteSettings:
    if key == "constraints":
        return SuiteSettings(constraints=(item,))
    return SuiteSettings(overrides=(item,))


def _is_constraint(text: str) -> bool:
    try:
        check_constraints((text,))
    except Invalid:
        return False
    return True


def _from_date(text: str, what: str, where: str) -> SuiteSettings:
    """Translate `exclude-newer`. No key of a suite keeps it, but the first locks can heed it."""
    moment = text.upper().replace(" ", "T")
    try:
        datetime.datetime.fromisoformat(moment)
    except ValueError:
        fix = "`harness lock --as-of DATE` takes no newer release"
        return note(where, f"{what} was left out, since it is no fixed date; {fix}")
    fix = f"later, only `harness lock --as-of {moment}` keeps to it"
    return merge(
        [SuiteSettings(as_of=(moment,)), note(where, f"{what} holds for the first locks; {fix}")]
    )
