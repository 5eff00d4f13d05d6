"""One suite of `harness.yaml`, and the checks of its values."""

import math
import posixpath
import re
from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr

from harness.base.yamlfile import Invalid, Key
from harness.config.pythons import check_pythons
from harness.config.requirements import check_constraints, check_overrides, check_requirements
from harness.model import Sanitizer
from harness.model.lock_id import PLATFORM

DEFAULT_TIMEOUT = 300.0
DEFAULT_PLATFORM = "x86_64-manylinux_2_28"
MAX_THRESHOLD = 10_000
#: This matches `${NAME}` in the address of an index.
VARIABLE = re.compile(r"\$\{(\w+)\}")


class Skips(StrEnum):
    """Which skipped tests a suite accepts: any, or those that the ledger lists."""

    ANY = "any"
    LISTED = "listed"


class Resolution(StrEnum):
    """Which releases a suite gets: the newest, the oldest that it allows, or today's nightlies."""

    NEWEST = "newest"
    OLDEST = "oldest"
    NIGHTLY = "nightly"


class UnderTest(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The project under test. Its dependencies are locked; it is installed from its sources."""

    path: Annotated[str, Meta(description="The folder of its pyproject.toml or setup.py.")] = "."
    extras: Annotated[tuple[str, ...], Meta(description="Its extras to install.")] = ()
    groups: Annotated[tuple[str, ...], Meta(description="Its dependency groups to install.")] = ()
    install: Annotated[
        bool, Meta(description="If false, take its dependencies alone: it is no package.")
    ] = True
    editable: Annotated[
        bool, Meta(description="Import it from its sources. If false, from a wheel built of them.")
    ] = True
    build_isolation: Annotated[
        bool, Meta(description="If false, build it with the packages of the lock alone.")
    ] = True
    exclude: Annotated[
        tuple[str, ...],
        Meta(description="Files and folders whose changes need no new build; * matches any text."),
    ] = ()

    def __post_init__(self) -> None:
        for index, pattern in enumerate(self.exclude):
            if not pattern.strip() or pattern.startswith(("/", "~", "!")) or "\\" in pattern:
                fix = 'write a path from the folder of harness.yaml, like docs/images or "*.md"'
                raise Invalid(f"{pattern!r} can't be excluded", fix, "exclude", index)


class Index(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """A package index that is searched before the default one."""

    url: Annotated[str, Meta(description="Its address. ${NAME} stands for a variable.")]
    cuda: Annotated[int | None, Meta(description="Use it for this CUDA major only.")] = None


class BenchSettings(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """How a suite's benchmarks are compared."""

    threshold: Annotated[
        float, Meta(description="The percentage by which a benchmark may change and be the same.")
    ] = 10.0
    budget: Annotated[
        float, Meta(description="Seconds of further runs for benchmarks that are undecided.")
    ] = 120.0
    hold: Annotated[
        bool, Meta(description="Have `harness bump` hold back a release that slows the suite.")
    ] = False
    pytest_args: Annotated[
        tuple[str, ...], Meta(description="More arguments for pytest, in comparisons alone.")
    ] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= MAX_THRESHOLD:
            fix = f"give a percentage from 0 to {MAX_THRESHOLD:,}, like 10"
            raise Invalid(f"'threshold' is {self.threshold:g}", fix, "threshold")
        if not 0 <= self.budget < math.inf:
            raise Invalid(f"'budget' is {self.budget:g}", "give seconds, like 120", "budget")


class Suite(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """A set of tests, with the packages and settings that they run with."""

    paths: Annotated[tuple[str, ...], Meta(description="Folders and files of tests.")]
    requires: Annotated[
        tuple[str, ...], Meta(description="PEP 508 requirements. pytest and xdist are added.")
    ] = ()
    requires_files: Annotated[
        tuple[str, ...], Meta(description="Requirements files, which add to 'requires'.")
    ] = ()
    constraints: Annotated[
        tuple[str, ...], Meta(description="Bounds, or files of them. They install nothing.")
    ] = ()
    overrides: Annotated[
        tuple[str, ...],
        Meta(description="Requirements, or files of them, that replace all others on a package."),
    ] = ()
    project: Annotated[
        str | UnderTest | tuple[str | UnderTest, ...] | None,
        Meta(description="The project under test or just its folder, or a list for a workspace."),
    ] = None
    resolution: Annotated[
        Resolution, Meta(description="Which releases to test. Nightly has no committed lock.")
    ] = Resolution.NEWEST
    pixi: Annotated[
        str | None, Meta(description="Run in this environment of the project's pixi.lock.")
    ] = None
    pythons: Annotated[
        tuple[str, ...] | None, Meta(description="The Pythons of this suite. Default: the file's.")
    ] = None
    indexes: Annotated[
        tuple[str | Index, ...], Meta(description="Indexes to search before the default one.")
    ] = ()
    platform: Annotated[
        str | tuple[str, ...], Meta(description="The platform to lock for, or a list of them.")
    ] = DEFAULT_PLATFORM
    cuda: Annotated[
        dict[int, tuple[str, ...]],
        Meta(description="Requirements for each CUDA major. Makes this a GPU suite."),
    ] = {}
    env: Annotated[dict[str, str], Meta(description="Environment variables for the tests.")] = {}
    setup: Annotated[
        tuple[str, ...], Meta(description="Shell commands to run in the environment, before tests.")
    ] = ()
    pytest_args: Annotated[tuple[str, ...], Meta(description="Arguments for pytest.")] = ()
    timeout: Annotated[float, Meta(description="Seconds for one test; 0 for no limit.")] = (
        DEFAULT_TIMEOUT
    )
    #: The key `workers`. It is read as text, and `__post_init__` converts a number.
    typed_workers: Annotated[
        Annotated[str, Meta(pattern=r"^([0-9]+|[aA][uU][tT][oO])$")] | int | None,
        Meta(description="xdist workers, 0 for none, or auto. Default: as pytest's settings say."),
    ] = field(default=None, name="workers")
    skips: Annotated[
        Skips, Meta(description="If listed, a skip that the ledger lacks is a regression.")
    ] = Skips.ANY
    sanitize: Annotated[
        Sanitizer,
        Meta(description="Look for GPU memory bugs with this tool. guard is the quick one."),
    ] = Sanitizer.NONE
    bench: Annotated[
        BenchSettings | None,
        Meta(description="How its benchmarks are compared. Makes it the suite to compare."),
    ] = None

    def __post_init__(self) -> None:
        if not self.paths:
            raise Invalid("'paths' is empty", "name a folder of tests, like [tests]", "paths")
        if self.timeout < 0:
            raise Invalid("'timeout' is negative", "use 0 or more", "timeout")
        if self.sanitize is not Sanitizer.NONE and not self.cuda:
            fix = "move it to a suite that has the key 'cuda', or write 'sanitize: none' here"
            raise Invalid("only a GPU suite can be sanitized", fix, "sanitize")
        if self.typed_workers is not None:
            force_setattr(self, "typed_workers", _read_workers(str(self.typed_workers)))
        for name in self.env:
            if not re.fullmatch(r"[^=\s]+", name):
                raise Invalid(f"{name!r} is no variable name", "write 'NAME: value'", "env", name)
        for position, command in enumerate(self.setup):
            if not command.strip() or "\0" in command:
                fix = "write it like 'python tools/fetch_data.py'"
                raise Invalid(f"{command!r} is no command", fix, "setup", position)
        if self.pythons is not None:
            check_pythons(self.pythons)
        self._check_packages()
        self._check_platforms()
        if self.pixi is not None:
            self._check_pixi(self.pixi)

    def _check_packages(self) -> None:
        """Check the keys that say which packages the suite gets, and from where."""
        check_requirements(self.requires, "requires")
        check_constraints(self.constraints)
        check_overrides(self.overrides)
        for major, requires in self.cuda.items():
            if not 10 <= major <= 99:
                raise Invalid(f"{major} is no CUDA major", "write it like 12 or 13", "cuda", major)
            check_requirements(requires, "cuda", major)
        for position, index in enumerate(self._indexes):
            _check_index(index, self, "indexes", position)
        folders = [posixpath.normpath(one.path) for one in self.projects]
        for position, folder in enumerate(folders):
            if folder in folders[:position]:
                message = f"the project '{folder}' is listed twice"
                raise Invalid(message, "remove one", "project", position)

    def _check_platforms(self) -> None:
        fix = f"write it like {DEFAULT_PLATFORM}, aarch64-manylinux_2_34, aarch64-apple-darwin"
        if not self.platforms:
            raise Invalid("'platform' is empty", fix, "platform")
        for position, platform in enumerate(self.platforms):
            if platform != DEFAULT_PLATFORM and not re.fullmatch(PLATFORM, platform):
                raise Invalid(f"{platform!r} is no platform", fix, "platform", position)
            if platform in self.platforms[:position]:
                raise Invalid(f"{platform} is listed twice", "remove one", "platform", position)

    def _check_pixi(self, environment: str) -> None:
        """Refuse the keys that only our own locks can honour, since pixi.lock decides them."""
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", environment):
            fix = "name one that `pixi workspace environment list` shows, like default"
            raise Invalid(f"{environment!r} can't name a pixi environment", fix, "pixi")
        given = {
            "requires": self.requires,
            "requires-files": self.requires_files,
            "constraints": self.constraints,
            "overrides": self.overrides,
            "project": self.projects,
            "indexes": self.indexes,
            "pythons": self.pythons,
            "resolution": self.resolution is not Resolution.NEWEST,
            "platform": self.platforms != (DEFAULT_PLATFORM,),
        }
        for key in (key for key, value in given.items() if value):
            fix = f"remove '{key}' from this suite, and say it in pixi's manifest"
            raise Invalid(f"a pixi suite can't have '{key}', since pixi.lock decides it", fix, key)
        if len(self.cuda) > 1 or any(self.cuda.values()):
            fix = "name the one major that the environment is for, like 'cuda: {12: []}'"
            raise Invalid("a pixi suite takes its CUDA packages from pixi.lock", fix, "cuda")

    @property
    def workers(self) -> int | Literal["auto"] | None:
        """Return the number of workers, or "auto", or None to do as pytest's settings say."""
        return "auto" if isinstance(self.typed_workers, str) else self.typed_workers

    @property
    def needs_gpu(self) -> bool:
        """Say whether this is a GPU suite, which is one that lists CUDA majors."""
        return bool(self.cuda)

    @property
    def is_nightly(self) -> bool:
        """Say whether the suite's pins are resolved afresh for each run."""
        return self.resolution is Resolution.NIGHTLY

    @property
    def has_lock_files(self) -> bool:
        """Say whether `harness lock` writes locks for the suite."""
        return not self.is_nightly and self.pixi is None

    @property
    def platforms(self) -> tuple[str, ...]:
        """Return the platforms to lock for, which are at least one."""
        return (self.platform,) if isinstance(self.platform, str) else self.platform

    @property
    def projects(self) -> tuple[UnderTest, ...]:
        """Return each project under test in its long form."""
        given = self.project if isinstance(self.project, tuple) else (self.project,)
        listed = (one for one in given if one is not None)
        return tuple(UnderTest(one) if isinstance(one, str) else one for one in listed)

    @property
    def _indexes(self) -> list[Index]:
        """Return each index in its long form."""
        return [Index(index) if isinstance(index, str) else index for index in self.indexes]

    def index_urls(self, cuda: int | None) -> tuple[str, ...]:
        """Return the addresses of the indexes for a CUDA major, with their variables unexpanded."""
        return tuple(index.url for index in self._indexes if index.cuda in (None, cuda))


def _read_workers(text: str) -> int | str:
    """Return a value of `workers`, which must be a whole number from 0 up, or `auto`."""
    if not re.fullmatch(r"[0-9]{1,9}|auto", text.lower()):
        cause = "is negative" if re.fullmatch(r"-\d+", text) else f"can't be '{text[:60]}'"
        fix = (
            "use auto, a number like 4, or 0 for none; or remove it to do as pytest's settings say"
        )
        raise Invalid(f"'workers' {cause}", fix, "workers")
    return int(text) if text.isdigit() else "auto"


def _check_index(index: Index, suite: Suite, *keys: Key) -> None:
    """Check that an index has an address with no credential, and a CUDA major of the suite."""
    if not re.fullmatch(r"(https?://|file://|\$\{\w+\})\S*", index.url):
        fix = "write it like https://host/simple or ${NIGHTLY_INDEX}"
        raise Invalid("this is no address of an index", fix, *keys)
    user = re.match(r"\w+://([^/]*)@", index.url)
    if user and not VARIABLE.fullmatch(user[1].rpartition(":")[2]):
        fix = "name a variable in its place, like https://ci:${INDEX_TOKEN}@host/simple"
        raise Invalid("this index's address holds a credential", fix, *keys)
    if index.cuda is not None and index.cuda not in suite.cuda:
        fix = f"add '{index.cuda}: []' under the suite's 'cuda'"
        raise Invalid(f"the suite has no CUDA {index.cuda}", fix, *keys, "cuda")
