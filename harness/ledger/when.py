"""Where an entry applies. A fact that is unknown meets no condition."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from packaging.utils import canonicalize_name

from harness.base.errors import choose_from
from harness.base.yamlfile import Invalid, Key
from harness.ledger.versions import specifiers, within
from harness.model import Environment

T = TypeVar("T")
OneOrMore = str | tuple[str, ...]

PLATFORMS = {"linux": "linux", "darwin": "darwin", "macos": "darwin"}
PLATFORMS |= {"win32": "win32", "windows": "win32"}
_ARCHES = {"amd64": "x86_64", "arm64": "aarch64"}
_CUDA_RUNTIMES = ("nvidia-cuda-runtime", "nvidia-cuda-runtime-cu{}", "cuda-toolkit")


def each(value: T | tuple[T, ...] | None) -> tuple[T, ...]:
    """A key that takes one value or a list, as a list."""
    if value is None:
        return ()
    return value if isinstance(value, tuple) else (value,)


def check_filled(value: object, *keys: Key) -> None:
    if value == () or any(isinstance(one, str) and not one.strip() for one in each(value)):
        raise Invalid(f"'{keys[-1]}' is empty", "give it a value", *keys)


class When(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, rename="kebab"):
    """Conditions that must all hold. A list means any of its items."""

    suite: Annotated[OneOrMore | None, Meta(description="A suite's name.")] = None
    python: Annotated[OneOrMore | None, Meta(description='Like 3.12 or ">=3.11".')] = None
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

    def __post_init__(self) -> None:
        for name, key in zip(self.__struct_fields__, self.__struct_encode_fields__, strict=True):
            check_filled(getattr(self, name), key)
        for key in ("python", "cuda", "driver", "compute-capability"):
            _check_bounds(getattr(self, key.replace("-", "_")), key)
        for name, bounds in self.packages.items():
            if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
                fix = 'write it like {numpy: "<2"}'
                raise Invalid(f"{name!r} is not a package's name", fix, "packages", name)
            check_filled(bounds, "packages", name)
            _check_bounds(bounds, "packages", name)
        for name in each(self.platform):
            if name.lower() not in PLATFORMS:
                fix = choose_from(name, PLATFORMS)
                raise Invalid(f"there is no platform {name!r}", fix, "platform")

    def holds(self, environment: Environment) -> bool:
        return all(any(met) for met in self._conditions(environment) if met)

    def _conditions(self, env: Environment) -> Iterator[list[bool]]:
        yield [name == env.suite for name in each(self.suite)]
        yield [within(env.python, bound, rounded=True) for bound in each(self.python)]
        for name, bounds in self.packages.items():
            yield [within(installed(env.packages, name), bound) for bound in each(bounds)]
        yield [PLATFORMS[name.lower()] == env.platform for name in each(self.platform)]
        yield [_arch(name) == _arch(env.arch) for name in each(self.arch)]
        yield [within(env.driver, bound, rounded=True) for bound in each(self.driver)]
        if self.cuda:
            for version in cuda_versions(env.cuda, env.packages) or [None]:
                yield [within(version, bound, rounded=True) for bound in each(self.cuda)]
        # A result does not say which GPU it ran on, so each of them has to fit.
        for name, level in [(gpu.name, gpu.capability or None) for gpu in env.gpus] or [("", None)]:
            yield [_names_gpu(words, name) for words in each(self.gpu)]
            yield [within(level, bound, rounded=True) for bound in each(self.compute_capability)]


def package_name(name: str) -> str:
    """`cupy` for each of CuPy's builds."""
    return "cupy" if name.startswith(("cupy-cuda", "cupy-rocm")) else name


def installed(packages: Mapping[str, str], name: str) -> str | None:
    name = canonicalize_name(name)
    if name == "cupy":
        return next((packages[one] for one in packages if package_name(one) == name), None)
    return packages.get(name)


def cuda_versions(major: int | None, packages: Mapping[str, str]) -> list[str | None]:
    """What CUDA's version may be. Without a runtime among the packages only the major is known."""
    if major is None:
        return []
    for name in _CUDA_RUNTIMES:
        if (version := packages.get(name.format(major), "")).startswith(f"{major}."):
            return [version]
    return [f"{major}.{minor}" for minor in range(20)]


def _arch(name: str) -> str:
    return _ARCHES.get(name.lower(), name.lower())


def _names_gpu(words: str, name: str) -> bool:
    """Whole words, so that A10 does not name an A100."""
    wanted, actual = (re.sub(r"[^a-z0-9*]+", " ", one.lower()).strip() for one in (words, name))
    return bool(actual) and fnmatchcase(f" {actual} ", f"* {wanted} *")


def _check_bounds(bounds: OneOrMore | None, *keys: Key) -> None:
    for bound in each(bounds):
        try:
            specifiers(bound)
        except ValueError:
            fix = 'write it like "2.1", "<15" or ">=3.11,<3.13", in quotes'
            raise Invalid(f"{bound!r} is not a version or a bound", fix, *keys) from None
