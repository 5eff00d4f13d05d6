"""The `when` key of an entry, which says in which environments the entry applies.

A condition on a fact that is unknown never holds.

To add a key:

1. Add a field to `When`, and a line to `When._conditions` that compares it with the environment.
   The fact that it tests must be a field of `model.Environment`, so that stored runs have it.
2. Add it to each of the `_KEYS` below that describes it. A key in none of them takes plain names,
   and may hold under any lock.
3. Write `schemas/ledger.schema.json` again with `harness schema ledger`, and add a row to the
   table in `docs/ledger.md`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from harness.base.errors import choose_from
from harness.base.yamlfile import Invalid, Key
from harness.ledger.versions import specifiers, within
from harness.locks import normalise
from harness.model import Environment, Sanitizer

T = TypeVar("T")
OneOrMore = str | tuple[str, ...]

#: The keys whose values are version bounds.
VERSION_KEYS = ("python", "cuda", "driver", "compute_capability")
#: The keys that can hold only in a GPU suite.
GPU_KEYS = ("cuda", "driver", "gpu", "compute_capability")
#: The keys that a lock decides, which `Matrix` compares with each lock. Only a run shows the rest.
LOCK_KEYS = ("suite", "python", "free_threaded", "packages", "cuda")

#: Each name that `platform` takes, and the `sys.platform` that it means.
PLATFORMS = {
    "linux": "linux",
    "darwin": "darwin",
    "macos": "darwin",
    "win32": "win32",
    "windows": "win32",
}
_ARCH_ALIASES = {"amd64": "x86_64", "arm64": "aarch64"}
_CUDA_RUNTIMES = ("nvidia-cuda-runtime", "nvidia-cuda-runtime-cu{}", "cuda-toolkit", "cuda-version")
_CUDA_MINORS = range(20)
_FREE_THREADED = re.compile(r"^(3\.[0-9]+)t$")


class When(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, rename="kebab"):
    """Conditions that must all hold. A list means any of its items."""

    suite: Annotated[OneOrMore | None, Meta(description="A suite's name.")] = None
    python: Annotated[OneOrMore | None, Meta(description='Like 3.12, 3.14t or ">=3.11".')] = None
    free_threaded: Annotated[bool | None, Meta(description="Whether Python lacks the GIL.")] = None
    packages: Annotated[
        dict[str, OneOrMore],
        Meta(description='Versions of installed packages, like {cupy: "<15"}; "*" for any.'),
    ] = {}
    platform: Annotated[OneOrMore | None, Meta(description="linux, darwin or win32.")] = None
    arch: Annotated[OneOrMore | None, Meta(description="Like x86_64 or aarch64.")] = None
    cuda: Annotated[OneOrMore | None, Meta(description='Like 12 or ">=12.4".')] = None
    driver: Annotated[OneOrMore | None, Meta(description='Like 580 or "<570.86".')] = None
    gpu: Annotated[OneOrMore | None, Meta(description="Words of the GPU's name, like H100.")] = None
    compute_capability: Annotated[OneOrMore | None, Meta(description='Like 9.0 or "<8".')] = None
    sanitize: Annotated[
        Sanitizer | tuple[Sanitizer, ...] | None,
        Meta(description="The run's sanitizer, like guard. Each tool holds under all, too."),
    ] = None

    def __post_init__(self) -> None:
        for name, key in zip(self.__struct_fields__, self.__struct_encode_fields__, strict=True):
            check_filled(getattr(self, name), key)
        for name in VERSION_KEYS:
            bounds = as_tuple(getattr(self, name))
            if name == "python":
                bounds = tuple(_FREE_THREADED.sub(r"\1", bound) for bound in bounds)
            _check_bounds(bounds, name.replace("_", "-"))
        for name, bound in self.packages.items():
            if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
                fix = 'write it like {numpy: "<2"}'
                raise Invalid(f"{name!r} is not a package's name", fix, "packages", name)
            check_filled(bound, "packages", name)
            _check_bounds(bound, "packages", name)
        for name in as_tuple(self.platform):
            if name.lower() not in PLATFORMS:
                fix = choose_from(name, PLATFORMS)
                raise Invalid(f"there is no platform {name!r}", fix, "platform")

    def holds(self, environment: Environment) -> bool:
        """Say whether the environment meets every condition."""
        return all(any(answers) for answers in self._conditions(environment) if answers)

    def _conditions(self, env: Environment) -> Iterator[list[bool]]:
        """Yield a list for each condition, which says whether each of its values is met.

        The list is empty for a key that is not given.
        """
        yield [name == env.suite for name in as_tuple(self.suite)]
        yield [_is_python(env, bound) for bound in as_tuple(self.python)]
        yield [wanted == env.free_threaded for wanted in as_tuple(self.free_threaded)]
        for name, bounds in self.packages.items():
            version = installed_version(env.packages, name)
            yield [within(version, bound) for bound in as_tuple(bounds)]
        yield [PLATFORMS[name.lower()] == env.platform for name in as_tuple(self.platform)]
        yield [_arch(name) == _arch(env.arch) for name in as_tuple(self.arch)]
        yield [mode in (env.sanitize, *env.sanitize.tools) for mode in as_tuple(self.sanitize)]
        yield _meets_each(env.driver, self.driver)
        if self.cuda:
            for version in cuda_versions(env.cuda, env.packages) or [None]:
                yield _meets_each(version, self.cuda)
        # A result does not say which GPU it ran on, so each of them has to fit.
        gpus = [(gpu.name, gpu.capability or None) for gpu in env.gpus]
        for name, capability in gpus or [("", None)]:
            yield [_names_gpu(words, name) for words in as_tuple(self.gpu)]
            yield _meets_each(capability, self.compute_capability)


def as_tuple(value: T | tuple[T, ...] | None) -> tuple[T, ...]:
    """Return the values of a key that takes one value or a list."""
    if value is None:
        return ()
    return value if isinstance(value, tuple) else (value,)


def one_or_more(values: Sequence[T]) -> T | tuple[T, ...]:
    """Return values as people write them for such a key: a single one has no list around it."""
    return values[0] if len(values) == 1 else tuple(values)


def check_filled(value: object, *keys: Key) -> None:
    """Refuse an empty list or a blank text as the value that `keys` lead to."""
    if value == () or any(isinstance(one, str) and not one.strip() for one in as_tuple(value)):
        raise Invalid(f"'{keys[-1]}' is empty", "give it a value", *keys)


def package_name(name: str) -> str:
    """Return the name that a `when` uses for a package. All of CuPy's builds are `cupy`."""
    return "cupy" if name.startswith(("cupy-cuda", "cupy-rocm")) else name


def installed_version(packages: Mapping[str, str], name: str) -> str | None:
    """Return the version of the package that a `when` calls `name`, or None if it is absent."""
    name = normalise(name)
    if name == "cupy":
        return next((packages[one] for one in packages if package_name(one) == name), None)
    return packages.get(name)


def cuda_versions(major: int | None, packages: Mapping[str, str]) -> list[str | None]:
    """Return each version that CUDA may have, and none for a CPU suite.

    A CUDA runtime among the packages gives the one version. Without it, any minor is possible.
    """
    if major is None:
        return []
    for name in _CUDA_RUNTIMES:
        if (version := packages.get(name.format(major), "")).startswith(f"{major}."):
            return [version]
    return [f"{major}.{minor}" for minor in _CUDA_MINORS]


def _meets_each(version: str | None, bounds: OneOrMore | None) -> list[bool]:
    return [within(version, bound, rounded=True) for bound in as_tuple(bounds)]


def _is_python(env: Environment, bound: str) -> bool:
    """Say whether a run's Python meets a bound. `3.14` takes both builds, and `3.14t` only one."""
    if series := _FREE_THREADED.match(bound):
        return env.free_threaded and within(env.python, series[1], rounded=True)
    return within(env.python, bound, rounded=True)


def _arch(name: str) -> str:
    return _ARCH_ALIASES.get(name.lower(), name.lower())


def _names_gpu(words: str, name: str) -> bool:
    """Say whether a GPU's name holds these as whole words, so that A10 does not name an A100."""
    words, name = (re.sub(r"[^a-z0-9*]+", " ", one.lower()).strip() for one in (words, name))
    return bool(name) and fnmatchcase(f" {name} ", f"* {words} *")


def _check_bounds(bounds: OneOrMore | None, *keys: Key) -> None:
    for bound in as_tuple(bounds):
        try:
            specifiers(bound)
        except ValueError:
            fix = 'write it like "2.1", "<15" or ">=3.11,<3.13", in quotes'
            raise Invalid(f"{bound!r} is not a version or a bound", fix, *keys) from None


#: The `when` that has no condition.
ANYWHERE = When()
