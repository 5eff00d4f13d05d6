"""The settings of CI jobs and of the bot, which every forge's section of `harness.yaml` has."""

import re
from enum import StrEnum
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from harness.base.yamlfile import Invalid

#: GitLab allows no more parallel jobs than this.
MAX_SHARDS = 200
#: GitLab's lowest time limit for a project's jobs, in seconds.
MIN_JOB_TIMEOUT = 600


class Role(StrEnum):
    """A user's role in the project. Each of the four has the rights of those before it."""

    REPORTER = "reporter"
    DEVELOPER = "developer"
    MAINTAINER = "maintainer"
    OWNER = "owner"
    #: These are GitHub's words for the same four.
    TRIAGE = "triage"
    WRITE = "write"
    MAINTAIN = "maintain"
    ADMIN = "admin"

    def is_at_least(self, other: "Role") -> bool:
        """Say whether this role has all the rights of `other`."""
        roles = list(Role)
        return roles.index(self) % 4 >= roles.index(other) % 4

    @property
    def holders(self) -> str:
        """What a table calls the users who have this role."""
        return f"{self.title()}s" if self.endswith("er") else f"The {self} role"


class Jobs(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """How CI runs one suite."""

    pythons: Annotated[
        tuple[str, ...] | None, Meta(description="The Pythons that get a job. Default: all.")
    ] = None
    cuda: Annotated[
        tuple[int, ...] | None, Meta(description="The CUDA majors that get a job. Default: all.")
    ] = None
    platforms: Annotated[
        tuple[str, ...] | None, Meta(description="The platforms that get a job. Default: all.")
    ] = None
    shards: Annotated[int, Meta(description="Parallel jobs for each lock.")] = 1
    tags: Annotated[
        tuple[str, ...] | None,
        Meta(description="Runner tags; {python}, {cuda} and {arch} are filled in."),
    ] = None
    image: Annotated[str | None, Meta(description="Replaces the section's image.")] = None
    flags: Annotated[tuple[str, ...], Meta(description="More flags for `harness run`.")] = ()
    why: Annotated[int | None, Meta(description="Replaces the section's `why`.")] = None
    timeout: Annotated[
        int | None, Meta(description="Seconds for one job. Default: the section's `timeout`.")
    ] = None
    changes: Annotated[
        tuple[str, ...],
        Meta(description="A try runs the suite only if it changes such a file; * matches any."),
    ] = ()
    wheel: Annotated[
        str | None,
        Meta(description="A shell line that builds the project's wheel into dist/, in a CPU job."),
    ] = None
    watch: Annotated[
        bool | None,
        Meta(description="Run it on a schedule, with an issue. Default: if nightly or oldest."),
    ] = None

    def __post_init__(self) -> None:
        if not 1 <= self.shards <= MAX_SHARDS:
            raise Invalid(f"'shards' is {self.shards}", f"use 1 to {MAX_SHARDS}", "shards")
        _check_why(self.why or 0)
        if self.timeout is not None and self.timeout < MIN_JOB_TIMEOUT:
            fix = f"give seconds, and at least {MIN_JOB_TIMEOUT}"
            raise Invalid(f"'timeout' is {self.timeout}", fix, "timeout")
        if self.wheel is not None and self.wheel.strip().lower() in ("", "true", "false", "yes"):
            fix = "write it like 'uv build --wheel --python {python}'"
            raise Invalid("'wheel' is no command", fix, "wheel")


class CiSettings(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """What the jobs and the bot are told. Each forge's section extends this."""

    #: The section's key in `harness.yaml`, for messages.
    section: ClassVar[str]

    install: Annotated[
        str | None,
        Meta(description="Where jobs get harness: a git+https URL, or a wheel in the repository."),
    ] = None
    image: Annotated[str, Meta(description="The jobs' image; {python} is filled in.")] = (
        "python:{python}"
    )
    setup: Annotated[tuple[str, ...], Meta(description="Shell lines that start each job.")] = ()
    jobs: Annotated[dict[str, Jobs], Meta(description="How CI runs each suite, by name.")] = {}
    bump_tags: Annotated[
        tuple[str, ...], Meta(description="Runner tags for the scheduled bump.")
    ] = ()
    why: Annotated[
        int, Meta(description="Seconds that a red job may spend on `harness why`; 0 for none.")
    ] = 0

    trigger: Annotated[str, Meta(description="The word that starts a command.")] = "bors"
    try_role: Annotated[Role, Meta(description="The lowest role that may try.")] = Role.DEVELOPER
    approve_role: Annotated[Role, Meta(description="The lowest role that may approve.")] = (
        Role.MAINTAINER
    )
    required: Annotated[
        tuple[str, ...], Meta(description="Jobs of your own that a landing needs; * matches any.")
    ] = ()
    optional: Annotated[
        tuple[str, ...], Meta(description="Generated jobs that may be absent; * matches any.")
    ] = ()
    batch_size: Annotated[int, Meta(description="The most requests in one build.")] = 8
    retries: Annotated[
        int, Meta(description="How often the bot reruns jobs that failed through their machine.")
    ] = 2
    timeout: Annotated[float, Meta(description="Seconds for one pipeline.")] = 4 * 3600.0

    def __post_init__(self) -> None:
        if not re.fullmatch(r"@?\w[\w.-]{0,63}", self.trigger):
            raise Invalid(f"{self.trigger!r} is not one word", "write it like bors", "trigger")
        for key, value, lowest in [
            ("batch-size", self.batch_size, 1),
            ("retries", self.retries, 0),
            ("timeout", self.timeout, 1),
        ]:
            if value < lowest:
                raise Invalid(f"'{key}' is {value:g}", f"use {lowest} or more", key)
        _check_why(self.why)
        if self.install is not None:
            _check_install(self.install)

    @property
    def deciding_statuses(self) -> tuple[str, ...]:
        """The commit statuses that decide a build in place of the generated jobs, if any do."""
        return ()

    def default_tags(self, has_gpu: bool, arch: str | None) -> tuple[str, ...]:
        """Return the runner tags of a job whose suite names none.

        `arch` is None on the suite's first platform.
        """
        return (*(["gpu"] if has_gpu else []), *([arch] if arch else []))


def _check_why(budget: int) -> None:
    if budget < 0:
        raise Invalid(f"'why' is {budget}", "give seconds, like 600, or 0 to turn it off", "why")


def _check_install(source: str) -> None:
    """Refuse a source that an index would resolve, or that would put a secret in the CI file."""
    if not re.search(r"://|^\.|^\$|/|\.whl$|\.tar\.gz$", source) or source.startswith("-"):
        raise Invalid(
            f"{source!r} is no URL or path; a bare name would install a stranger's package",
            "write it like git+https://host/group/harness@COMMIT or ./vendor/NAME.whl",
            "install",
        )
    if re.search(r"https?://[^/$]*@", source):
        raise Invalid(
            "this URL holds a credential",
            "use a CI variable, like https://gitlab-ci-token:$CI_JOB_TOKEN@host/group/harness",
            "install",
        )
