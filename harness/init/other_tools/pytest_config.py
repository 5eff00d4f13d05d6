"""What a project's pytest settings say, and which plugins they need."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.base.errors import InputError
from harness.init.other_tools.translate import as_list, ini_section, optional_text
from harness.locks.pyproject import Metadata, read_toml
from harness.locks.requirements import parse_requirement

# Each regex finds a setting or an option that pytest would refuse without the plugin beside it.
_PLUGINS = {
    r"--cov\b": "pytest-cov",
    r"--timeout\b|^timeout ": "pytest-timeout",
    r"^asyncio_": "pytest-asyncio",
    r"--reruns\b": "pytest-rerunfailures",
    r"--benchmark-": "pytest-benchmark",
    r"--hypothesis-": "hypothesis",
    r"--doctest-plus|^doctest_plus ": "pytest-doctestplus",
}


def required_plugins(metadata: Metadata) -> list[str]:
    """Return a requirement for each plugin that pytest's settings name or use."""
    settings = pytest_settings(metadata)
    lines = "\n".join(f"{key} {value}" for key, value in settings.items())
    required = settings.get("required_plugins", [])
    texts = required.split() if isinstance(required, str) else required
    named = []
    for text in texts if isinstance(texts, list) else ():
        with suppress(InputError):  # pytest will report the mistake.
            named.append(str(parse_requirement(str(text), "required_plugins")))
    return [*named, *(name for key, name in _PLUGINS.items() if re.search(key, lines, re.M))]


def pytest_settings(metadata: Metadata) -> Mapping[str, Any]:
    """Return the settings that pytest takes when it starts in the project's folder."""
    return find_config(metadata.folder)[1]


def find_config(folder: Path) -> tuple[str, Mapping[str, Any]]:
    """Return the name of the file in a folder that pytest takes, or "", and its settings.

    The order is pytest's. One of its own files counts even if it is empty, and any other only if
    it has a section for pytest.
    """
    for name in ("pytest.toml", ".pytest.toml"):
        if (folder / name).is_file():
            return name, Metadata(folder, read_toml(folder / name)).table("pytest")
    for name in ("pytest.ini", ".pytest.ini"):
        if (folder / name).is_file():
            return name, ini_section(folder / name, "pytest")
    project = Metadata(folder, read_toml(folder / "pyproject.toml"))
    if native := project.table("tool", "pytest"):
        others = {key: value for key, value in native.items() if key != "ini_options"}
        return "pyproject.toml", others or project.table("tool", "pytest", "ini_options")
    for name, section in (("tox.ini", "pytest"), ("setup.cfg", "tool:pytest")):
        if re.search(rf"^\[{section}\]", optional_text(folder / name), re.MULTILINE):
            return name, ini_section(folder / name, section)
    return "", {}


def words_of(settings: Mapping[str, Any], key: str, where: str) -> list[str]:
    """Return a setting that is a list, or text that pytest splits as a shell would."""
    value = settings.get(key)
    try:
        return shlex.split(value) if isinstance(value, str) else list(map(str, as_list(value)))
    except ValueError as error:
        message = f"{where}: pytest's '{key}' can't be read: {str(error).lower()}"
        raise InputError(message, "write it as you would in a shell, with paired quotes") from None
