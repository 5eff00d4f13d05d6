"""The environments of a project's `pixi.lock` that can run its tests."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.base.errors import InputError
from harness.config.pixi import PIXI_LOCK, PixiPlatform, read_pixi_lock, this_subdir
from harness.config.pythons import OLDEST_MINOR
from harness.init.other_tools.translate import SuiteSettings, left_out, merge, note
from harness.locks.pyproject import Metadata, read_toml
from harness.model import minor_number

_USUAL_NAMES = ("test", "tests", "testing", "default")


@dataclass(frozen=True)
class PixiEnvironment:
    """An environment that has pytest."""

    name: str
    python: str
    #: The CUDA major that its packages are for, if they are for one.
    cuda: int | None


@dataclass(frozen=True)
class PixiChoice:
    """The environments to test in, without and with a GPU, and notes on all the rest."""

    cpu: PixiEnvironment | None = None
    gpu: PixiEnvironment | None = None
    notes: tuple[str, ...] = ()


def choose_environments(metadata: Metadata) -> PixiChoice:
    """Choose among the locked environments that have pytest, by how usual their names are."""
    root = metadata.folder
    if not ((root / "pixi.toml").is_file() or metadata.table("tool", "pixi")):
        return PixiChoice()
    later = "then give a suite the key 'pixi' with the name of an environment"
    try:
        lock = read_pixi_lock(root)
    except InputError as error:
        told = note("pixi", f"it was left out, since {error.message}; {error.fix}, and {later}")
        return PixiChoice(notes=told.notes)
    usable = [one for name in sorted(lock, key=_rank) if (one := _usable(name, lock[name]))]
    if not usable:
        why = f"none has pytest and Python 3.{OLDEST_MINOR} or newer for {this_subdir()}"
        told = note(PIXI_LOCK, f"its environments were left out, since {why}; add them, {later}")
        return PixiChoice(notes=told.notes)
    cpu = next((one for one in usable if not one.cuda), None)
    gpu = next((one for one in usable if one.cuda), None)
    parts = []
    if others := ", ".join(one.name for one in usable if one not in (cpu, gpu)):
        fix = "to test in one, add a suite that names it under 'pixi'"
        parts.append(
            note(PIXI_LOCK, f"of the environments with pytest, {others} got no suite; {fix}")
        )
    return PixiChoice(cpu, gpu, merge([*parts, _note_tasks(metadata)]).notes)


def _note_tasks(metadata: Metadata) -> SuiteSettings:
    try:
        manifest = read_toml(metadata.folder / "pixi.toml") or metadata.table("tool", "pixi")
    except InputError:  # pixi takes a newer TOML than Python does.
        return left_out("pixi.toml", "whatever its tasks add to pytest", "pytest-args")
    if tasks := ", ".join(dict.fromkeys(_tasks_with_settings(manifest))):
        return left_out("pixi", f"what the tasks {tasks} add to pytest", "pytest-args")
    return SuiteSettings()


def _rank(name: str) -> tuple[int, bool, int, str]:
    usual = _USUAL_NAMES.index(name) if name in _USUAL_NAMES else len(_USUAL_NAMES)
    return usual, "test" not in name, len(name), name


def _usable(name: str, platforms: tuple[PixiPlatform, ...]) -> PixiEnvironment | None:
    """Return an environment as it is on this machine, or None if it can't run tests here."""
    found = []
    for platform in platforms:
        versions = {package.name: package.version for package in platform.packages}
        python, major = platform.python, versions.get("cuda-version", "").partition(".")[0]
        is_supported = python and minor_number(python) >= OLDEST_MINOR
        if python and is_supported and platform.subdir == this_subdir() and "pytest" in versions:
            found.append(PixiEnvironment(name, python, int(major) if major.isdecimal() else None))
    return min(found, key=lambda one: one.cuda or 0, default=None)


def _tasks_with_settings(table: Mapping[str, object]) -> Iterator[str]:
    """Yield the tasks, of any feature or target, that do more than start a plain pytest."""
    for key, value in table.items():
        if key == "tasks" and isinstance(value, Mapping):
            for name, task in value.items():
                keys = task if isinstance(task, Mapping) else {"cmd": task}
                is_plain = re.fullmatch(r"(python -m )?pytest( -[vq]+)*", str(keys.get("cmd")))
                has_more = keys.keys() & {"env", "cwd", "depends-on"}
                if "pytest" in str(keys.get("cmd")) and (has_more or not is_plain):
                    yield name
        elif isinstance(value, Mapping):
            yield from _tasks_with_settings(value)
