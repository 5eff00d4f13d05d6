"""GitLab's JSON, with the fields that we read, and its translation into our values."""

import re
from collections.abc import Iterable
from datetime import date, datetime

from msgspec import Struct

from harness.config.ci import Role
from harness.forge import values
from harness.forge.values import RequestState, Status

#: GitLab's `access_level` for each role, lowest first.
LEVELS = {Role.REPORTER: 20, Role.DEVELOPER: 30, Role.MAINTAINER: 40, Role.OWNER: 50}

_REQUEST_STATES = {
    "opened": RequestState.OPEN,
    "merged": RequestState.MERGED,
    "closed": RequestState.CLOSED,
}
_STATUSES = {
    "created": Status.CREATED,
    "success": Status.PASSED,
    "failed": Status.FAILED,
    "canceled": Status.CANCELLED,
    "skipped": Status.SKIPPED,
    "manual": Status.MANUAL,
}
#: The beginnings of each `failure_reason` that says nothing against the commit.
_MACHINE_REASONS = (
    "runner_",
    "stuck_",
    "no_updates_",
    "no_matching_runner",
    "api_failure",
    "ci_quota_exceeded",
    "data_integrity_failure",
    "image_pull_failure",
    "job_execution_",  # A slow runner looks the same as a test that hangs.
    "job_router_failure",
    "missing_dependency_failure",
    "scheduler_failure",
    "server_timeout_",
    "unknown_failure",
    "unmet_prerequisites",
)
_EXIT_CODE = re.compile(rb"ERROR: Job failed[^\n]{0,200}?exit (?:code|status) (\d{1,3})")
_SECTION = re.compile(rb"section_start:\d+:(get_sources|step_|upload_artifacts_on_success)")


class User(Struct, frozen=True):
    """An account. Only `/user` gives its `commit_email`."""

    id: int
    username: str
    commit_email: str | None = None

    def translate(self) -> values.User:
        """Return our value for this user."""
        return values.User(self.id, self.username, self.commit_email)


class Member(Struct, frozen=True):
    """A user's membership of the project, direct or through a group."""

    access_level: int
    state: str = "active"
    membership_state: str = "active"

    def translate(self) -> Role | None:
        """Return the highest role that the level reaches. A blocked or waiting member has none."""
        if self.state != "active" or self.membership_state != "active":
            return None
        reached = [role for role, level in LEVELS.items() if self.access_level >= level]
        return reached[-1] if reached else None


class Project(Struct, frozen=True):
    """A project. Only a Maintainer is told its CI settings."""

    id: int
    path_with_namespace: str
    web_url: str
    default_branch: str | None = None
    ci_push_repository_for_job_token_allowed: bool | None = False
    ci_pipeline_variables_minimum_override_role: str | None = None
    #: In older GitLabs, the role above counts only if this is on.
    restrict_user_defined_variables: bool | None = None
    ci_allow_fork_pipelines_to_run_in_parent_project: bool | None = None
    issues_access_level: str | None = None

    def translate(self) -> values.HostedProject:
        """Return our value for this project, without its settings."""
        return values.HostedProject(
            id=self.id,
            path=self.path_with_namespace,
            url=self.web_url,
            default_branch=self.default_branch,
        )


class Access(Struct, frozen=True):
    """Whom a rule lets in: a user, a group, a key, or a level and above. Level 0 is nobody."""

    access_level: int | None = None
    user_id: int | None = None
    group_id: int | None = None
    deploy_key_id: int | None = None


class ProtectedBranch(Struct, frozen=True):
    """A rule for the branches that match `name`."""

    name: str
    push_access_levels: tuple[Access, ...] = ()
    merge_access_levels: tuple[Access, ...] = ()


class Branch(Struct, frozen=True):
    """A branch, with what the token's user may do to it."""

    protected: bool
    can_push: bool


class Token(Struct, frozen=True):
    """An access token of a person, a project or a group."""

    scopes: tuple[str, ...]
    expires_at: date | None = None


class Variable(Struct, frozen=True):
    """A CI variable of the project. Its value may be a secret, and is not read."""

    key: str
    protected: bool = False
    environment_scope: str = "*"


class Issue(Struct, frozen=True):
    """An issue."""

    iid: int
    title: str
    description: str | None = None
    web_url: str = ""

    def translate(self) -> values.Issue:
        """Return our value for this issue."""
        body = self.description or ""
        return values.Issue(number=self.iid, title=self.title, body=body, url=self.web_url)


class MergeRequest(Struct, frozen=True):
    """A merge request. Its `state` is `locked` while GitLab merges it."""

    iid: int
    state: str
    target_branch: str
    updated_at: datetime
    title: str = ""
    sha: str | None = None
    author: User | None = None
    draft: bool = False
    user_notes_count: int = 0
    source_project_id: int | None = None
    web_url: str = ""

    def translate(self) -> values.Request:
        """Return our value for this request."""
        return values.Request(
            number=self.iid,
            state=_REQUEST_STATES.get(self.state, RequestState.BUSY),
            title=self.title,
            author=self.author.translate() if self.author else None,
            target=self.target_branch,
            head=self.sha,
            is_draft=self.draft,
            updated_at=self.updated_at,
            comment_count=self.user_notes_count,
            url=self.web_url,
        )


class Version(Struct, frozen=True):
    """A version of a merge request's diff. Each push, and each change of target, makes one."""

    id: int
    created_at: datetime
    head_commit_sha: str | None = None

    def translate(self) -> values.Push:
        """Return the push that made this version."""
        return values.Push(self.head_commit_sha, self.created_at)


class Note(Struct, frozen=True):
    """A comment, or with `system` a line that GitLab wrote in the name of a user."""

    id: int
    body: str
    created_at: datetime
    updated_at: datetime
    author: User | None = None
    system: bool = False

    def translate(self) -> values.Comment:
        """Return our value for this note."""
        return values.Comment(
            id=self.id,
            body=self.body,
            author=self.author.translate() if self.author and not self.system else None,
            created_at=self.created_at,
            # Maintainers can rewrite anyone's comment, and the API does not say who did.
            is_edited=self.updated_at != self.created_at,
        )


class Pipeline(Struct, frozen=True):
    """A pipeline. In a list of them, GitLab leaves out `user` and `yaml_errors`."""

    id: int
    sha: str
    ref: str
    status: str
    source: str | None = None
    web_url: str = ""
    yaml_errors: str | None = None
    user: User | None = None

    def translate(self) -> values.Pipeline:
        """Return our value for this pipeline."""
        return values.Pipeline(
            id=self.id,
            status=_STATUSES.get(self.status, Status.RUNNING),
            status_label=self.status,
            url=self.web_url,
            config_error=self.yaml_errors,
        )


class ScheduleVariable(Struct, frozen=True):
    """A variable that a schedule gives its pipelines."""

    key: str
    value: str | None = None


class Schedule(Struct, frozen=True):
    """A pipeline schedule. In a list of them, GitLab leaves out the last two fields."""

    id: int
    description: str
    active: bool
    last_pipeline: Pipeline | None = None
    variables: tuple[ScheduleVariable, ...] = ()


class LintedJob(Struct, frozen=True):
    """A job of the CI file, with all that it includes and extends."""

    name: str
    tag_list: tuple[str, ...] | None = None


class Lint(Struct, frozen=True):
    """What GitLab makes of a CI file, with the rights of the token's user."""

    errors: tuple[str, ...]
    jobs: tuple[LintedJob, ...] | None = None


class Runner(Struct, frozen=True):
    """A runner. Only the answer about one runner has the last two fields."""

    id: int
    description: str | None = None
    run_untagged: bool = False
    access_level: str = "not_protected"

    @property
    def is_protected(self) -> bool:
        """Whether it takes the jobs of protected branches alone."""
        return self.access_level == "ref_protected"


class Job(Struct, frozen=True):
    """A job, or a bridge, which is GitLab's word for a trigger job."""

    id: int
    name: str
    status: str
    allow_failure: bool = False
    failure_reason: str | None = None
    runner: Runner | None = None
    web_url: str = ""

    def translate(self, *, is_bridge: bool = False) -> values.Job:
        """Return our value for this job."""
        # A bridge has no machine, and gives `unknown_failure` when its pipeline fails.
        reason = None if is_bridge else self.failure_reason
        return values.Job(
            id=self.id,
            name=self.name,
            base_name=self.name.partition(": [")[0],  # A matrix makes `test: [a, b]` of `test`.
            status=_STATUSES.get(self.status, Status.RUNNING),
            status_label=self.status,
            url=self.web_url,
            runner=values.Runner(self.runner.id, self.runner.description) if self.runner else None,
            may_fail=self.allow_failure,
            failure_label=None if reason == "script_failure" else reason,
            machine_failed=(reason or "").startswith(_MACHINE_REASONS),
            is_trigger=is_bridge,
        )


def is_denied_include(error: str) -> bool:
    """Say whether a CI file's error is that the pipeline's user can't read an included project."""
    return "not found or access denied" in error


def read_exit_file(data: bytes) -> values.JobExit | None:
    """Return how a job ended, from the file in which it says so, or None if that has no code."""
    found = re.fullmatch(rb"([1-9]\d{0,2})\s*", data)
    return values.JobExit(int(found[1])) if found else None


def read_log(chunks: Iterable[bytes]) -> values.JobExit:
    """Return how a job ended, from its log.

    The API gives no exit code, and calls a failed clone, download or upload a `script_failure` too.
    But the runner marks each part of a job in the log, and ends it with the exit code,
    unless it has cut the log short.
    """
    tail, sections = b"", set()
    for chunk in chunks:
        sections.update(_SECTION.findall(tail + chunk))
        tail = (tail + chunk)[-4096:]
    if not (codes := _EXIT_CODE.findall(tail)):
        return values.JobExit()
    outside_script = sections == {b"get_sources"} or b"upload_artifacts_on_success" in sections
    return values.JobExit(int(codes[-1]), outside_script)
