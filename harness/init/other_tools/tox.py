"""The base environment of tox, as it is for a plain `tox -e py312`."""

import configparser
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.base.errors import InputError
from harness.init.other_tools.resolver import from_bounds, from_flags, from_option
from harness.init.other_tools.translate import (
    SuiteSettings,
    as_list,
    from_requirement,
    left_out,
    merge,
    note,
    optional_text,
)
from harness.init.other_tools.variables import from_variable
from harness.locks.pip_files import read_requirements
from harness.locks.pyproject import Metadata, read_toml

MAX_REFERENCES = 200

_ROOT = r"\{(?:toxinidir|tox_root)\}"
# This is a line that holds only in some environments, like `py{310,311}: numpy<2`.
_CONDITION = re.compile(r"([\w{}.!,-]+(?:, +[\w{}.!,-]+)*) *:(?:\s+|$)(.*)")
_PYTHON = re.compile(r"(!?)(?:py3\.?|3\.)(\d+)")
_REFERENCE = re.compile(r"\{\[([^\]]+)\]([\w-]+)\}")
# This command does nothing that a suite does not do anyway.
_PLAIN_PYTEST = re.compile(
    r"(\S*python\S* -m )?py\.?test( +(-[vq]+|-n *\w+|tests?/?|\{posargs[^-]*\}))*"
)
#: The keys that are not carried over, each with the key of a suite that could take its place.
_NOT_CARRIED = {
    "commands": "pytest-args",
    "commands_pre": "requires",
    "changedir": "paths",
    "change_dir": "paths",
}
#: The keys that are an option of the resolver, each with that option's name.
_OPTIONS = {"pip_pre": "pre", "uv_resolution": "resolution", "constraints": "constraint"}


def base_environment(metadata: Metadata) -> SuiteSettings:
    """Return the settings of the base environment, from the first of tox's files that has one."""
    root = metadata.folder
    texts = {name: optional_text(root / name) for name in ("tox.ini", "setup.cfg")}
    texts["[tool.tox]"] = str(metadata.table("tool", "tox").get("legacy_tox_ini", ""))
    for where, text in texts.items():
        if "[testenv" in text:
            return _from_ini(text, where, root)
    if metadata.table("tool", "tox"):
        return _from_toml(Metadata(root, metadata.table("tool", "tox")), "[tool.tox]")
    return _from_toml(Metadata(root, read_toml(root / "tox.toml")), "tox.toml")


def _from_ini(text: str, where: str, root: Path) -> SuiteSettings:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return left_out(where, "all of it, which is not valid INI,", "requires")
    base = parser["testenv"] if parser.has_section("testenv") else ()
    parts = [
        _from_line(key, line, where, root)
        for key in base
        for line in _lines(parser, "testenv", key)
    ]
    names = [name.removeprefix("testenv:") for name in parser if name.startswith("testenv:")]
    if parser.has_option("tox", "indexserver"):
        parts.append(left_out(where, "`indexserver`", "indexes"))
    return merge([*parts, _note_other_environments(names, where)])


def _from_toml(config: Metadata, where: str) -> SuiteSettings:
    base = config.table("env_run_base")
    parts = [
        from_variable(name, value, where, config.folder, _ROOT)
        for name, value in config.table("env_run_base", "set_env").items()
    ]
    for key, value in base.items():
        if key != "set_env" or not isinstance(value, Mapping):
            parts += [
                _from_line(key, _as_line(one), where, config.folder) for one in as_list(value)
            ]
    return merge([*parts, _note_other_environments(list(config.table("env")), where)])


def _as_line(value: object) -> str:
    """Return a value from tox's TOML as the line that its INI would have."""
    if isinstance(value, dict) and value.get("replace") == "posargs":
        return "{posargs}"
    return " ".join(map(_as_line, value)) if isinstance(value, list) else str(value)


def _note_other_environments(names: list[str], where: str) -> SuiteSettings:
    """Return a note on each of these environments whose name suggests that it runs tests."""
    tests = [name for name in names if re.search(r"test|unit|^py(\d|\{|$)|^3\.", name)]
    return merge(left_out(where, f"the environment {name}", "requires") for name in tests)


def _lines(parser: configparser.ConfigParser, section: str, key: str) -> Iterator[str]:
    """Yield the lines of a key, with each reference like `{[base]deps}` expanded."""
    pending, budget = parser[section][key].replace("\\\n", " ").splitlines(), MAX_REFERENCES
    while pending:
        line = re.sub(r"(^|\s)#.*", "", pending.pop(0)).strip()
        if budget and (found := _REFERENCE.fullmatch(line)) and parser.has_option(*found.groups()):
            budget -= 1
            pending[:0] = parser[found[1]][found[2]].replace("\\\n", " ").splitlines()
        elif line:
            yield line


def _from_line(key: str, line: str, where: str, root: Path) -> SuiteSettings:
    """Translate one line of a key of the base environment."""
    conditional = _CONDITION.fullmatch(line)
    marker, text = (_marker(conditional[1]), conditional[2]) if conditional else ("", line)
    if key == "deps":
        return _from_dependency(line, text, marker, where, root)
    if key in ("setenv", "set_env"):
        name, _, value = (part.strip() for part in text.partition("="))
        return from_variable(name, value if marker == "" else None, where, root, _ROOT)
    if key in (*_OPTIONS, "install_command"):
        if marker != "":
            return note(where, f"`{line}` of {key} was left out, since it has a condition")
        return _from_resolver_key(key, _with_root(text), where, root)
    if key in ("extras", "dependency_groups"):
        if marker != "":
            return left_out(where, f"`{line}` of {key}", "project")
        names = tuple(filter(None, map(str.strip, text.split(","))))
        return SuiteSettings(extras=names) if key == "extras" else SuiteSettings(groups=names)
    if key in _NOT_CARRIED and not _PLAIN_PYTEST.fullmatch(line):
        return left_out(where, f"`{line}` of {key}", _NOT_CARRIED[key])
    return SuiteSettings()


def _from_dependency(
    line: str, text: str, marker: str | None, where: str, root: Path
) -> SuiteSettings:
    """Translate a line of `deps`. `text` is the line without its condition, which gave `marker`."""
    is_flag = text.startswith("-") and not text.startswith(("-e", "--editable"))
    if marker == "" and (file := re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", text)):
        return _from_file(file[1], where, root)
    if marker == "" and is_flag:
        return from_flags(_with_root(text), where, root)
    if marker is not None and not is_flag:
        return from_requirement(_with_root(text), where, marker)
    return left_out(where, f"`{line}`", "constraints" if text.startswith("-c") else "requires")


def _from_resolver_key(key: str, text: str, where: str, root: Path) -> SuiteSettings:
    if key == "install_command":
        return from_flags(text.rpartition(" install")[2], f"{key} of {where}", root)
    if key == "constraints" and re.search(r"[<>=]", text):
        return from_bounds(key, [text], where)
    if text.lower() == "false":
        return SuiteSettings()
    return from_option(_OPTIONS[key], [text], f"`{key}`", where, root)


def _with_root(text: str) -> str:
    """Fill in tox's names for the project's folder and for the separator of paths."""
    return re.sub(_ROOT, ".", text).replace("{/}", "/")


def _from_file(given: str, where: str, root: Path) -> SuiteSettings:
    """Translate a `-r FILE` among the `deps`, if the file can be read."""
    name = os.path.normpath(_with_root(given))
    try:
        list(read_requirements(root / name))
    except InputError as error:
        return left_out(where, f"`-r {given}` ({error.message})", "requires-files")
    return SuiteSettings(files=(name,))


def _marker(condition: str) -> str | None:
    """Return the environment marker for a line's condition.

    It is empty if the condition always holds, and None if the condition needs a factor that is no
    Python version.
    """
    choices = []
    for choice in _expand(condition.replace(" ", "")):
        factors = [factor for factor in choice.split("-") if factor not in ("py", "py3")]
        if all(_PYTHON.fullmatch(factor) or factor.startswith("!") for factor in factors):
            pythons = filter(None, map(_PYTHON.fullmatch, factors))
            choices.append(
                " and ".join(f'python_version {p[1] or "="}= "3.{p[2]}"' for p in pythons)
            )
    if not choices:
        return None
    return " or ".join(choices) if all(choices) else ""


def _expand(condition: str) -> Iterator[str]:
    """Yield the alternatives of a condition: `py{39,310}-a,b` gives py39-a, py310-a and b."""
    for choice in re.split(r",(?![^{]*\})", condition):
        if braces := re.search(r"\{([^{}]*)\}", choice):
            for part in braces[1].split(","):
                span = re.fullmatch(r"(\d{1,3})-(\d{1,3})", part)
                for one in range(int(span[1]), int(span[2]) + 1) if span else [part]:
                    yield from _expand(f"{choice[: braces.start()]}{one}{choice[braces.end() :]}")
        else:
            yield choice
