"""An environment of `pixi.lock` as a `Lock`, which can be recorded and compared but not installed.

Its text has a line for each package, like `libblas 3.11.0 (8_openblas)  # SHA256`. A pin's `url` is
no address. It holds that hash and that label, so that a new build or a new file counts as a move.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from harness.base import yamlfile
from harness.base.errors import InputError
from harness.base.git import try_git
from harness.base.text import some
from harness.config import CONFIG_NAME, Config, Project
from harness.config.pixi import PIXI_LOCK, PixiPackage, PixiPlatform, parse_pixi_lock, this_subdir
from harness.locks import Lock, Pin, moves, normalise
from harness.model import Environment

_TITLE = f"# The packages of one environment of {PIXI_LOCK}."
_LINE = re.compile(r"^([^\s#]+) (.+)  # (.*)$", re.MULTILINE)
#: A message names this many of the pins that differ, and counts the rest.
_MAX_NAMED = 40


def name_of(package: PixiPackage) -> str:
    """Return the name under which reports and the ledger know a package."""
    return package.name if package.name.startswith("_") else normalise(package.name)


def versions(platform: PixiPlatform) -> dict[str, str]:
    """Return the locked versions by name. A PyPI package hides a conda one of the same name."""
    conda_first = sorted(platform.packages, key=lambda package: not package.is_conda)
    return {name_of(package): package.version for package in conda_first}


def as_lock(platforms: Iterable[PixiPlatform]) -> Lock:
    """Return the packages of some platforms as a lock. Those of one name share a pin."""
    by_name: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for platform in platforms:
        for package in platform.packages:
            by_name[name_of(package)].add((package.label, package.sha256 or "-"))
    lines = []
    for name, found in sorted(by_name.items()):
        labels, hashes = zip(*sorted(found), strict=True)
        lines.append(f"{name} {' and '.join(dict.fromkeys(labels))}  # {' '.join(hashes)}")
    return _from_text("\n".join([_TITLE, *lines, ""]))


def _from_text(text: str) -> Lock:
    lines = _LINE.findall(text)
    return Lock({name: Pin(name, url=f"{sha}/{label}") for name, label, sha in lines}, text)


def for_this_machine(platforms: Iterable[PixiPlatform]) -> list[PixiPlatform]:
    """Return the platforms among which pixi chooses on this machine. Most often there is one."""
    return [platform for platform in platforms if platform.subdir == this_subdir()]


def present_lock(project: Project, suite: str) -> Lock:
    """Return what the working tree's `pixi.lock` has for a suite on this machine."""
    return as_lock(for_this_machine(project.pixi_platforms(suite)))


def lock_in(data: bytes, name: str, environment: str) -> Lock | None:
    """Return what the contents of a `pixi.lock` have for an environment here, if anything."""
    platforms = for_this_machine(parse_pixi_lock(data, name).get(environment, ()))
    return as_lock(platforms) if platforms else None


def lock_at(project: Project, suite: str, commit: str) -> Lock | None:
    """Return a suite's pins at a commit, or None if it had no pixi environment for this machine."""
    config, lock = (
        try_git(project.root, "show", f"{commit}:./{name}") for name in (CONFIG_NAME, PIXI_LOCK)
    )
    if config.code or lock.code:
        return None
    suites = yamlfile.parse(config.stdout, f"{CONFIG_NAME} of {commit[:12]}", Config).value.suites
    if suite not in suites or not (environment := suites[suite].pixi):
        return None
    return lock_in(lock.stdout.encode(), f"{PIXI_LOCK} of {commit[:12]}", environment)


def is_pixi_run(environment: Environment) -> bool:
    """Say whether a run took place in a pixi environment."""
    return environment.lock == PIXI_LOCK


def recorded_lock(environment: Environment) -> Lock:
    """Return the pins of a run in a pixi environment. For any other run there are none."""
    return _from_text(environment.lock_text if is_pixi_run(environment) else "")


def differing(old: Lock, new: Lock) -> list[str]:
    """Describe each pin that differs, like `libblas 3.9.0 (1_mkl) -> 3.9.0 (1_openblas)`."""
    return [
        f"{move.name} {move.new.label} from another file"
        if move.old and move.new and move.old.label == move.new.label
        else str(move)
        for move in moves(old, new)
    ]


def describe_differing(old: Lock, new: Lock) -> str:
    """List the pins that differ in one line, which is empty if there are none."""
    return some(differing(old, new), _MAX_NAMED)


def uncommitted(project: Project, suite: str) -> str:
    """List the pins that differ from those of HEAD. The line is empty if that can't be told."""
    try:
        committed = lock_at(project, suite, "HEAD")
        return describe_differing(committed, present_lock(project, suite)) if committed else ""
    except InputError:
        return ""
