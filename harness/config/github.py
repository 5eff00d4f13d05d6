"""The `github` section of `harness.yaml`."""

import re
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from harness.base.yamlfile import Invalid
from harness.config.ci import CiSettings, Role

_CRON = re.compile(r"[\w*,/-]+( +[\w*,/-]+){4}", re.ASCII)
_WORKFLOW = re.compile(r"\w[\w.-]*\.ya?ml", re.ASCII)


def _is_cron(line: str) -> bool:
    if not _CRON.fullmatch(line):
        return False
    fields = zip(line.split(), (59, 23, 31, 12, 7), strict=True)
    return all(
        int(n) <= most for field, most in fields for n in re.findall(r"(?<![/\d])\d{1,9}", field)
    )


class Schedules(Struct, frozen=True, forbid_unknown_fields=True):
    """When the scheduled workflows run, as cron lines in UTC. An empty line means never."""

    bot: Annotated[str, Meta(description="The bot's fallback poll.")] = "7,22,37,52 * * * *"
    cache: Annotated[str, Meta(description="The default branch's run, which fills the caches.")] = (
        "23 2 * * *"
    )
    watch: Annotated[str, Meta(description="The run of the watched suites.")] = "23 4 * * *"
    bump: Annotated[str, Meta(description="The bump of the locks.")] = ""

    def __post_init__(self) -> None:
        for key in self.__struct_fields__:
            if (cron := getattr(self, key)) and not _is_cron(cron):
                fix = 'write five fields, like "23 4 * * 1", or "" for never'
                raise Invalid(f"{cron!r} is no cron line", fix, key)


class GitHub(CiSettings, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """Workflows and the bot."""

    section: ClassVar[str] = "github"

    image: Annotated[
        str, Meta(description="The container of the suites' jobs; {python} is filled in.")
    ] = ""
    try_role: Annotated[Role, Meta(description="The lowest role that may try.")] = Role.WRITE
    approve_role: Annotated[Role, Meta(description="The lowest role that may approve.")] = (
        Role.MAINTAIN
    )

    default_branch: Annotated[
        str | None, Meta(description="The default branch, if it is neither main nor master.")
    ] = None
    runs_on: Annotated[
        tuple[str, ...], Meta(description="Runner labels for the jobs that have no tags.")
    ] = ("ubuntu-latest",)
    label: Annotated[
        str, Meta(description="The label that runs the GPU jobs of a pull request; empty for none.")
    ] = "gpu"
    workflows: Annotated[
        tuple[str, ...], Meta(description="Reusable workflows of your own that each build calls.")
    ] = ()
    token: Annotated[
        str | None, Meta(description="The name of the secret that holds the bot's own token.")
    ] = None
    bot_workflow: Annotated[
        bool, Meta(description="Run the bot in a workflow. Turn it off if a process of yours does.")
    ] = True
    schedules: Schedules = Schedules()
    statuses: Annotated[
        tuple[str, ...], Meta(description="Commit statuses that decide a build, not Actions.")
    ] = ()
    status_authors: Annotated[
        tuple[str, ...], Meta(description="The accounts whose statuses count. Default: all.")
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.runs_on:
            raise Invalid("'runs-on' is empty", "name a label, like [ubuntu-latest]", "runs-on")
        if not re.fullmatch(r"[^'{}\x00-\x1f]{0,50}", self.label):
            fix = "use up to 50 characters on one line, without ' { or }"
            raise Invalid(f"{self.label!r} can't be the label", fix, "label")
        if self.default_branch is not None and not re.fullmatch(r"\w[\w./-]*", self.default_branch):
            fix = "use letters, digits and the signs . / - _"
            raise Invalid(f"{self.default_branch!r} can't be the branch", fix, "default-branch")
        for index, name in enumerate(self.workflows):
            if not _WORKFLOW.fullmatch(name) or name.startswith("harness"):
                fix = "name a file of your own in .github/workflows, like lint.yml"
                raise Invalid(f"{name!r} can't be called", fix, "workflows", index)
        self._check_token()
        self._check_statuses()

    def _check_token(self) -> None:
        # The value is not shown, since it may be the token itself.
        if self.token is not None and not re.fullmatch(r"(?!GITHUB_)[A-Z_][A-Z0-9_]*", self.token):
            fix = "write the secret's name, like HARNESS_TOKEN; it can't start with GITHUB_"
            raise Invalid("'token' is not the name of a secret", fix, "token")

    def _check_statuses(self) -> None:
        for index, name in enumerate(self.statuses):
            if "*" in name or not name.strip():
                fix = "write its name in full, since the bot must know what to wait for"
                raise Invalid(f"{name!r} names no single status", fix, "statuses", index)
        for key, value in [("workflows", self.workflows), ("required", self.required)]:
            if value and self.statuses:
                fix = "list all that a landing needs under 'statuses'"
                raise Invalid(f"'{key}' has no effect beside 'statuses'", fix, key)
        if self.status_authors and not self.statuses:
            raise Invalid("'status-authors' needs 'statuses'", "add or remove", "status-authors")

    @property
    def deciding_statuses(self) -> tuple[str, ...]:
        """The commit statuses that decide a build in place of the generated jobs."""
        return self.statuses

    def default_tags(self, has_gpu: bool, arch: str | None) -> tuple[str, ...]:
        """Return the labels of a job whose suite names none. GitHub hosts Arm runners too."""
        if has_gpu:
            return (
                "self-hosted",
                "gpu",
                *{"aarch64": ["ARM64"], "x86_64": ["X64"]}.get(arch or "", []),
            )
        return ("ubuntu-24.04-arm",) if arch == "aarch64" else ()
