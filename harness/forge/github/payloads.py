"""GitHub's JSON, with the fields that we read, and its translation into our values."""

import re
from datetime import datetime

from msgspec import Struct

from harness.config.ci import Role
from harness.forge import values
from harness.forge.values import RequestState, Status

#: The user of a workflow's default token, which any workflow of the repository can act as.
ACTIONS_USER = "github-actions[bot]"

_ROLES = (Role.ADMIN, Role.MAINTAIN, Role.WRITE, Role.TRIAGE)
_CONCLUSIONS = {
    "success": Status.PASSED,
    "failure": Status.FAILED,
    "timed_out": Status.FAILED,
    "startup_failure": Status.FAILED,
    "cancelled": Status.CANCELLED,
    "stale": Status.CANCELLED,
    "skipped": Status.SKIPPED,
    "neutral": Status.SKIPPED,
    "action_required": Status.MANUAL,
}
#: `error` is what a CI reports when it could not test, as GitLab does for a cancelled pipeline.
_STATES = {
    "success": Status.PASSED,
    "failure": Status.FAILED,
    "error": Status.CANCELLED,
    "skipped": Status.SKIPPED,
}
#: The steps that the runner adds before a job's own.
_RUNNER_STEPS = ("Set up job", "Set up runner", "Initialize containers")


class User(Struct, frozen=True):
    """An account, of a person or of an App."""

    id: int
    login: str

    def translate(self) -> values.User:
        """Return our value for this user."""
        return values.User(self.id, self.login)


class Permission(Struct, frozen=True):
    """A user's rights. A custom role has a name of its own, and the `permission` of its base."""

    permission: str
    role_name: str = ""

    def translate(self) -> Role | None:
        """Return the role. Mere `read`, which anyone has on a public repository, is none."""
        if self.permission == Role.OWNER:  # Gitea has it. On GitHub only a custom role can.
            return Role.OWNER
        return next((role for role in _ROLES if role in (self.role_name, self.permission)), None)


class Repository(Struct, frozen=True):
    """A repository."""

    id: int
    full_name: str
    html_url: str
    default_branch: str | None = None
    private: bool = False
    has_issues: bool = True

    def translate(self) -> values.HostedProject:
        """Return our value for this repository."""
        return values.HostedProject(
            id=self.id, path=self.full_name, url=self.html_url, default_branch=self.default_branch
        )


class Branch(Struct, frozen=True):
    """A branch. It is `protected` if any classic rule or ruleset covers it."""

    protected: bool = False


class Rule(Struct, frozen=True):
    """One rule of a ruleset that is in force for a branch."""

    type: str
    ruleset_id: int | None = None


class Side(Struct, frozen=True):
    """The head or the base of a pull request. A fork that was deleted leaves no repository."""

    ref: str
    sha: str
    repo: Repository | None = None


class Named(Struct, frozen=True):
    """Something of which we read only the name, such as a label."""

    name: str


class PullRequest(Struct, frozen=True):
    """A pull request. A merged one is `closed` too."""

    number: int
    state: str
    head: Side
    base: Side
    updated_at: datetime
    title: str = ""
    user: User | None = None
    draft: bool = False
    merged_at: datetime | None = None
    labels: tuple[Named, ...] = ()
    html_url: str = ""

    def translate(self) -> values.Request:
        """Return our value for this request."""
        ended = RequestState.MERGED if self.merged_at else RequestState.CLOSED
        return values.Request(
            number=self.number,
            state=RequestState.OPEN if self.state == "open" else ended,
            title=self.title,
            author=self.user.translate() if self.user else None,
            target=self.base.ref,
            head=self.head.sha or None,
            is_draft=self.draft,
            updated_at=self.updated_at,
            comment_count=0,  # A list does not give it, and each comment moves `updated_at`.
            url=self.html_url,
            labels=tuple(label.name for label in self.labels),
        )


class Activity(Struct, frozen=True):
    """A move of a branch, timed by the server. A commit's own dates are its author's to choose."""

    after: str
    timestamp: datetime


class Event(Struct, frozen=True):
    """Something that happened to a pull request, other than a comment or a push."""

    event: str
    created_at: datetime
    label: Named | None = None


class Comment(Struct, frozen=True):
    """A comment in the conversation of a pull request. A review is none."""

    id: int
    created_at: datetime
    updated_at: datetime
    body: str = ""
    user: User | None = None

    def translate(self) -> values.Comment:
        """Return our value for this comment."""
        return values.Comment(
            id=self.id,
            body=self.body,
            author=self.user.translate() if self.user else None,
            created_at=self.created_at,
            # Anyone with write access can rewrite anyone's comment.
            is_edited=self.updated_at != self.created_at,
        )


class Issue(Struct, frozen=True):
    """An issue. The list of them holds the pull requests too."""

    number: int
    title: str
    html_url: str
    body: str | None = None
    user: User | None = None
    pull_request: dict[str, object] | None = None

    def translate(self) -> values.Issue:
        """Return our value for this issue."""
        return values.Issue(
            number=self.number, title=self.title, body=self.body or "", url=self.html_url
        )


def _status(status: str | None, conclusion: str | None) -> Status:
    if status != "completed":
        return Status.RUNNING
    return _CONCLUSIONS.get(conclusion or "", Status.RUNNING)


class Run(Struct, frozen=True):
    """A workflow run. Its `actor` started it, whoever has rerun it since."""

    id: int
    head_sha: str
    event: str
    head_branch: str | None = None
    status: str | None = None
    conclusion: str | None = None
    actor: User | None = None
    html_url: str = ""

    def translate(self) -> values.Pipeline:
        """Return our value for this run."""
        is_invalid = self.conclusion == "startup_failure"
        return values.Pipeline(
            id=self.id,
            status=_status(self.status, self.conclusion),
            status_label=self.conclusion or self.status or "",
            url=self.html_url,
            config_error="GitHub could not start the workflow" if is_invalid else None,
        )


class Step(Struct, frozen=True):
    """A step of a job."""

    name: str
    conclusion: str | None = None


class Job(Struct, frozen=True):
    """One attempt at a job. A rerun gives new ids even to the jobs that it does not run again."""

    id: int
    run_id: int
    name: str
    status: str
    conclusion: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    steps: tuple[Step, ...] = ()
    runner_id: int | None = None
    runner_name: str | None = None
    html_url: str | None = None

    def translate(self, may_fail: bool = False) -> values.Job:
        """Return our value for this job. If none of its own steps failed, its runner did."""
        status = _status(self.status, self.conclusion)
        failed = [step.name for step in self.steps if step.conclusion == "failure"]
        is_runners = status is Status.FAILED and (not failed or failed[0] in _RUNNER_STEPS)
        return values.Job(
            id=self.id,
            name=self.name,
            base_name=re.sub(r" \(.*\)$", "", self.name),  # A matrix makes `test (a, b)` of `test`.
            status=status,
            status_label="failed" if status is Status.FAILED else self.conclusion or self.status,
            url=self.html_url or "",
            runner=values.Runner(self.runner_id, self.runner_name) if self.runner_id else None,
            may_fail=may_fail,
            failure_label="the runner failed" if is_runners else None,
            machine_failed=is_runners,
        )


class Artifact(Struct, frozen=True):
    """One upload of a run, which is a zip. It does not say which job made it."""

    id: int
    name: str
    expired: bool = False
    created_at: datetime | None = None


class CommitStatus(Struct, frozen=True):
    """One report on a commit. A later one of the same `context` replaces it."""

    id: int
    context: str
    #: Gitea gives the `state` as `status`.
    state: str = ""
    status: str = ""
    creator: User | None = None
    target_url: str | None = None
    description: str | None = None

    def translate(self) -> values.Job:
        """Return the job that this status stands for."""
        state = self.state or self.status
        # GitLab reports a pipeline that it has skipped as a success, and tells only in words.
        if state == "success" and (self.description or "").startswith("Pipeline skipped"):
            state = "skipped"
        return values.Job(
            id=self.id,
            name=self.context,
            base_name=self.context,
            status=_STATES.get(state, Status.RUNNING),
            status_label=state,
            url=self.target_url or "",
            is_trigger=True,
        )
