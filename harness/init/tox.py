"""The base environment of tox, as it is for a plain `tox -e py312`."""

import configparser
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import read_text
from harness.init.needs import Needs, join, left_out, listed, requirement, variable
from harness.locks.pyproject import Metadata, read_toml
from harness.locks.requirements import read_requirements

MAX_REFERENCES = 200

_ROOT = r"\{(?:toxinidir|tox_root)\}"
_CONDITION = re.compile(r"([\w{}.!,-]+(?:, +[\w{}.!,-]+)*) *:(?:\s+|$)(.*)")
_PYTHON = re.compile(r"(!?)(?:py3\.?|3\.)(\d+)")
_REFERENCE = re.compile(r"\{\[([^\]]+)\]([\w-]+)\}")
_PLAIN_PYTEST = re.compile(r"(\S*python\S* -m )?py\.?test( +(-[vq]+|tests?/?|\{posargs[^-]*\}))*")
_NOT_CARRIED = {
    "commands": "pytest-args",
    "commands_pre": "requires",
    "constraints": "requires",
    "changedir": "paths",
    "change_dir": "paths",
}


def base_environment(metadata: Metadata) -> Needs:
    """From the first of its files that has one, in tox's own order."""
    root = metadata.folder
    texts = {n: read_text(root / n) for n in ("tox.ini", "setup.cfg") if (root / n).is_file()}
    texts["[tool.tox]"] = str(metadata.table("tool", "tox").get("legacy_tox_ini", ""))
    for where, text in texts.items():
        if "[testenv" in text:
            return _ini(text, where, root)
    if metadata.table("tool", "tox"):
        return _toml(Metadata(root, metadata.table("tool", "tox")), "[tool.tox]")
    return _toml(Metadata(root, read_toml(root / "tox.toml")), "tox.toml")


def _ini(text: str, where: str, root: Path) -> Needs:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return left_out(where, "all of it, which is not valid INI,", "requires")
    base = parser["testenv"] if parser.has_section("testenv") else ()
    parts = [
        _line(key, line, where, root) for key in base for line in _lines(parser, "testenv", key)
    ]
    names = [name.partition(":")[2] for name in parser if name.startswith("testenv:")]
    return join([*parts, _others(names, where)])


def _toml(config: Metadata, where: str) -> Needs:
    base = config.table("env_run_base")
    parts = [
        variable(*pair, where, _ROOT) for pair in config.table("env_run_base", "set_env").items()
    ]
    for key, value in base.items():
        if key != "set_env" or not isinstance(value, Mapping):
            parts += [_line(key, _words(one), where, config.folder) for one in listed(value)]
    return join([*parts, _others(list(config.table("env")), where)])


def _words(value: object) -> str:
    if isinstance(value, dict) and value.get("replace") == "posargs":
        return "{posargs}"
    return " ".join(map(_words, value)) if isinstance(value, list) else str(value)


def _others(names: list[str], where: str) -> Needs:
    tests = [name for name in names if re.search(r"test|unit|^py(\d|\{|$)|^3\.", name)]
    return join(left_out(where, f"the environment {name}", "requires") for name in tests)


def _lines(parser: configparser.ConfigParser, section: str, key: str) -> Iterator[str]:
    """With each line like `{[base]deps}` replaced by what it stands for."""
    pending, budget = parser[section][key].replace("\\\n", " ").splitlines(), MAX_REFERENCES
    while pending:
        line = re.sub(r"(^|\s)#.*", "", pending.pop(0)).strip()
        if budget and (found := _REFERENCE.fullmatch(line)) and parser.has_option(*found.groups()):
            budget -= 1
            pending[:0] = parser[found[1]][found[2]].replace("\\\n", " ").splitlines()
        elif line:
            yield line


def _line(key: str, line: str, where: str, root: Path) -> Needs:
    conditional = _CONDITION.fullmatch(line)
    marker, text = (_marker(conditional[1]), conditional[2]) if conditional else ("", line)
    if key == "deps":
        if marker == "" and (file := re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", text)):
            return _file(file[1], where, root)
        if marker is not None and not text.startswith(("-r", "--r")):
            return requirement(re.sub(_ROOT, ".", text), where, marker)
        return left_out(where, f"`{line}`", "requires")
    if key in ("setenv", "set_env"):
        name, _, value = (part.strip() for part in text.partition("="))
        return variable(name, value if marker == "" else None, where, _ROOT)
    if key in ("extras", "dependency_groups"):
        if marker != "":
            return left_out(where, f"`{line}` of {key}", "project")
        names = tuple(filter(None, map(str.strip, text.split(","))))
        return Needs(extras=names) if key == "extras" else Needs(groups=names)
    if key in _NOT_CARRIED and not _PLAIN_PYTEST.fullmatch(line):
        return left_out(where, f"`{line}` of {key}", _NOT_CARRIED[key])
    return Needs()


def _file(given: str, where: str, root: Path) -> Needs:
    name = os.path.normpath(re.sub(_ROOT, ".", given).replace("{/}", "/"))
    try:
        list(read_requirements(root / name))
    except InputError as error:
        return left_out(where, f"`-r {given}` ({error.message})", "requires-files")
    return Needs(files=(name,))


def _marker(condition: str) -> str | None:
    """Empty if it always holds, None if it needs a factor that is no Python version."""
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
    """`py{39,310}-a,b` is py39-a, py310-a and b."""
    for choice in re.split(r",(?![^{]*\})", condition):
        if braces := re.search(r"\{([^{}]*)\}", choice):
            for part in braces[1].split(","):
                span = re.fullmatch(r"(\d{1,3})-(\d{1,3})", part)
                for one in range(int(span[1]), int(span[2]) + 1) if span else [part]:
                    yield from _expand(f"{choice[: braces.start()]}{one}{choice[braces.end() :]}")
        else:
            yield choice
