"""What a run's results may depend on, as named values that can be compared between runs."""

import contextlib
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from harness.base.errors import InputError
from harness.config import Resolution
from harness.config.pixi import PIXI_LOCK
from harness.locks import Pin, parse_lock
from harness.model import Environment, LockId
from harness.runs.same_code import digests


class Kind(StrEnum):
    """The groups of facts, in the order in which differences are listed."""

    CODE = "code"
    PYTHON = "python"
    MACHINE = "machine"
    PACKAGE = "package"
    CUDA_LIBRARY = "cuda library"
    VARIABLE = "variable"


@dataclass(frozen=True)
class Fact:
    """One thing that has a value in a run, such as the driver or the package numpy."""

    kind: Kind
    name: str


@dataclass(frozen=True)
class Difference:
    """A fact with its two values in two runs. A value that is absent or unknown is empty."""

    fact: Fact
    first: str
    second: str


SUITE = Fact(Kind.CODE, "suite")
COMMIT = Fact(Kind.CODE, "commit")
SEED = Fact(Kind.CODE, "seed")
SANITIZER = Fact(Kind.CODE, "sanitizer")
PYTHON = Fact(Kind.PYTHON, "Python")
RUNNER = Fact(Kind.MACHINE, "runner")

_CUDA_LIBRARIES = ("nvidia-", "cuda-", "cutensor", "nccl")


def facts_of(environment: Environment) -> dict[Fact, str]:
    """Return the value of each fact that is known about a run."""
    env = environment
    facts = {
        SUITE: env.suite,
        SANITIZER: env.sanitize.value if env.sanitize.tools else "",
        COMMIT: env.commit and env.commit[:12] + _changes_clause(env),
        Fact(Kind.CODE, "project's wheel"): ", ".join(
            f"{path.rpartition('/')[2]} ({digest[7:19]})"
            for path, digest in env.project_wheels.items()
        ),
        PYTHON: env.python_name,
        Fact(Kind.MACHINE, "GPU"): gpu_names(env),
        Fact(Kind.MACHINE, "driver"): env.driver,
        Fact(Kind.MACHINE, "driver's CUDA"): env.driver_cuda,
        Fact(Kind.PYTHON, "CUDA"): env.cuda and str(env.cuda),
        Fact(Kind.MACHINE, "platform"): f"{env.platform} {env.arch}".strip(),
        **{_package_fact(name): version for name, version in _versions(env).items()},
        **{Fact(Kind.VARIABLE, name): value or '""' for name, value in env.variables.items()},
        SEED: str(env.seed),
        RUNNER: env.runner,
    }
    return {fact: value for fact, value in facts.items() if value}


def differences(first: Environment, second: Environment) -> list[Difference]:
    """Return the facts whose values differ between two runs, in the order of their kinds."""
    before, after = facts_of(first), facts_of(second)
    if first.lock_text != second.lock_text:
        _tell_files_apart(first, second, before, after)
    order = list(Kind)
    return [
        Difference(fact, before.get(fact, ""), after.get(fact, ""))
        for fact in sorted(before | after, key=lambda fact: order.index(fact.kind))
        if before.get(fact) != after.get(fact)
    ]


def _tell_files_apart(
    first: Environment, second: Environment, before: dict[Fact, str], after: dict[Fact, str]
) -> None:
    """Add a hash to each package that differs in nothing but its file.

    That happens in a `pixi.lock`, and with a nightly that is uploaded again under its old version.
    """
    old, new = _file_hashes(first), _file_hashes(second)
    for name in old.keys() & new.keys():
        fact = _package_fact(name)
        if old[name].isdisjoint(new[name]) and fact in before and before[fact] == after.get(fact):
            before[fact] += f" from file {min(old[name])}"
            after[fact] += f" from file {min(new[name])}"


def _file_hashes(environment: Environment) -> dict[str, set[str]]:
    """Return the short hashes that each package's file may have, in a pixi or a nightly run."""
    if environment.lock == PIXI_LOCK:
        pins = _pixi_pins(environment)
        return {name: {(pin.url or "").partition("/")[0][:12]} for name, pin in pins.items()}
    with contextlib.suppress(InputError):
        if environment.resolution == Resolution.NIGHTLY:
            pins = parse_lock(environment.lock_text, "the report's lock").pins
            return {n: {one[7:19] for one in pin.hashes} for n, pin in pins.items() if pin.hashes}
    return {}


def _pixi_pins(environment: Environment) -> Mapping[str, Pin]:
    from harness.envs.pixi.pins import recorded_lock  # The other runs have no use for it.

    return recorded_lock(environment).pins


def lock_and_mode(environment: Environment) -> str:
    """Return the name of a run's lock with its sanitizer, like `gpu-3.12-cuda13 (guard)`."""
    name, mode = LockId.of(environment).name, environment.sanitize
    return f"{name} ({mode})" if mode.tools else name


def gpu_names(environment: Environment) -> str:
    """Return the models of a run's GPUs, like `2 x H100, T4`. It is empty without a GPU."""
    names = Counter(gpu.name for gpu in environment.gpus)
    return ", ".join(name if times == 1 else f"{times} x {name}" for name, times in names.items())


def _changes_clause(environment: Environment) -> str:
    """Return what to add to the commit: nothing, or words that tell two sets of changes apart."""
    if not environment.dirty:
        return ""
    files = sorted(digests(environment).items())
    return f" with changes {zlib.crc32(ascii(files).encode()):08x}" if files else " with changes"


def _package_fact(name: str) -> Fact:
    return Fact(Kind.CUDA_LIBRARY if name.startswith(_CUDA_LIBRARIES) else Kind.PACKAGE, name)


def _versions(environment: Environment) -> dict[str, str]:
    """Return the version of each package, by name.

    Two commits of a git pin may have one version, so its commit is added to the version. So is the
    build of a conda package.
    """
    versions = dict(sorted(environment.packages.items()))
    if environment.lock == PIXI_LOCK:
        for name, pin in _pixi_pins(environment).items():
            if name in versions and pin.label != versions[name] and "(" in pin.label:
                is_locked = versions[name] in pin.label.split()
                versions[name] = pin.label if is_locked else f"{versions[name]}, locked {pin.label}"
    elif not environment.use_installed and " @ git+" in environment.lock_text:
        for line in environment.lock_text.splitlines():
            name, is_git, url = line.partition(" @ git+")
            if is_git and name in versions:
                versions[name] += f" at {url.rpartition('@')[2][:12]}"
    return versions
