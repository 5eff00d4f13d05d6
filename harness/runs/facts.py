"""What a result may depend on, as named values that can be compared between runs."""

from dataclasses import dataclass
from enum import StrEnum

from harness.model import Environment
from harness.reports.summary import gpu_names


class Kind(StrEnum):
    CODE = "code"
    PYTHON = "python"
    MACHINE = "machine"
    PACKAGE = "package"
    CUDA_LIBRARY = "cuda library"
    VARIABLE = "variable"


@dataclass(frozen=True)
class Fact:
    kind: Kind
    name: str


@dataclass(frozen=True)
class Difference:
    fact: Fact
    #: Empty for what is absent or not known.
    first: str
    second: str


SUITE = Fact(Kind.CODE, "suite")
COMMIT = Fact(Kind.CODE, "commit")
SEED = Fact(Kind.CODE, "seed")
PYTHON = Fact(Kind.PYTHON, "Python")
RUNNER = Fact(Kind.MACHINE, "runner")

_CUDA_LIBRARIES = ("nvidia-", "cuda-", "cutensor", "nccl")


def facts_of(environment: Environment) -> dict[Fact, str]:
    """Only those that are known."""
    env = environment
    facts = {
        SUITE: env.suite,
        COMMIT: env.commit and env.commit[:12] + (" with changes" if env.dirty else ""),
        PYTHON: env.python,
        Fact(Kind.MACHINE, "GPU"): gpu_names(env),
        Fact(Kind.MACHINE, "driver"): env.driver,
        Fact(Kind.MACHINE, "driver's CUDA"): env.driver_cuda,
        Fact(Kind.PYTHON, "CUDA"): env.cuda and str(env.cuda),
        Fact(Kind.MACHINE, "platform"): f"{env.platform} {env.arch}".strip(),
        **{_package(name): version for name, version in _versions(env).items()},
        **{Fact(Kind.VARIABLE, name): value or '""' for name, value in env.variables.items()},
        SEED: str(env.seed),
        RUNNER: env.runner,
    }
    return {fact: value for fact, value in facts.items() if value}


def _package(name: str) -> Fact:
    return Fact(Kind.CUDA_LIBRARY if name.startswith(_CUDA_LIBRARIES) else Kind.PACKAGE, name)


def _versions(environment: Environment) -> dict[str, str]:
    """Two commits of a git pin may have one version, so the commit is part of it."""
    versions = dict(sorted(environment.packages.items()))
    if not environment.use_installed and " @ git+" in environment.lock_text:
        for line in environment.lock_text.splitlines():
            name, is_git, url = line.partition(" @ git+")
            if is_git and name in versions:
                versions[name] += f" at {url.rpartition('@')[2][:12]}"
    return versions


def differences(first: Environment, second: Environment) -> list[Difference]:
    ours, theirs = facts_of(first), facts_of(second)
    order = list(Kind)
    return [
        Difference(fact, ours.get(fact, ""), theirs.get(fact, ""))
        for fact in sorted(ours | theirs, key=lambda fact: order.index(fact.kind))
        if ours.get(fact) != theirs.get(fact)
    ]
