"""All that the bot and `harness try` may ask of a forge and of git."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from harness.base.errors import InputError, MachineError
from harness.ci.matrix import Matrix
from harness.ci.trailers import Scope
from harness.config import Config
from harness.config.ci import CiSettings, Role
from harness.forge.values import (
    Comment,
    Finding,
    HostedProject,
    Issue,
    Job,
    JobExit,
    Merge,
    Pipeline,
    PipelineId,
    Push,
    Remote,
    Request,
    Traits,
    User,
)


class Unavailable(MachineError):
    """The forge gave no usable answer. What was asked may or may not have happened."""


class Refused(InputError):
    """The forge said no, and would say so again."""


class Repository(Protocol):
    """The project's git repository, through a local copy in which nothing is checked out.

    A commit can be used only after it was fetched or made here. Any method may raise `Unavailable`.
    """

    def heads(self) -> dict[str, str]:
        """Ask the server for the commit of each branch."""

    def fetch(self, commit: str, ref: str) -> bool:
        """Fetch `ref` unless `commit` is here already, and say whether it is here now."""

    def read(self, commit: str, path: str) -> str | None:
        """Return the text of a file in a commit, or None if it has no such file."""

    def contains(self, commit: str, ancestor: str) -> bool:
        """Say whether `ancestor` is `commit` itself or in its history."""

    def changed_files(self, old: str, new: str) -> list[str]:
        """Return the paths that differ between two commits. A renamed file counts under both."""

    def author(self, commit: str) -> str:
        """Return the name of a commit's author."""

    def merge(self, ours: str, theirs: str) -> Merge:
        """Merge two commits, without moving any branch."""

    def commit(self, like: str, parents: Sequence[str], message: str, when: float) -> str:
        """Make a commit with the files of `like`, dated `when`, or now if that is 0.

        With a date, the same arguments give the same commit.
        """

    def commit_file(self, parent: str | None, path: str, text: str) -> str:
        """Make a commit with the files of `parent`, if there is one, and with this file."""

    def commit_folder(self, parent: str, source: Path, folder: str, message: str) -> str:
        """Make a commit like `parent`, with `folder` replaced by the one under `source`."""

    def push(self, commit: str, branch: str, expect: str | None) -> None:
        """Move a branch to a commit, provided that it is at `expect`, or is absent for None.

        Raise `Unavailable` if it is elsewhere, and `Refused` if the push is forbidden.
        """

    def check_push(self, commit: str, branch: str) -> None:
        """Raise `Refused` unless the token may push at all. Nothing is pushed."""


class Forge(Protocol):
    """One project on a forge, as one token sees it.

    Any method that asks the server may raise `Unavailable` or `Refused`. A token that the server
    does not accept is a plain `InputError`, since no later step could succeed either.
    """

    @property
    def traits(self) -> Traits:
        """The constants in which this forge differs from others."""

    def settings(self, config: Config) -> CiSettings:
        """Return this forge's section of `harness.yaml`."""

    def configured(self, settings: CiSettings) -> "Forge":
        """Return this forge as the settings have it, which may replace its pipelines."""

    def now(self) -> float:
        """Return the time by the server's clock, in seconds since the epoch."""

    # The project and its people

    def project(self) -> HostedProject:
        """Ask for the project."""

    def verify_project(self, repo: Repository, target: str | None) -> HostedProject:
        """Ask for the project, and raise if its settings would let someone forge a landing.

        None stands for the default branch. Where the token can, this also protects the branch of
        the bot's state, if nothing does yet.
        """

    def check_setup(self, repo: Repository, target: str, matrix: Matrix) -> list[Finding]:
        """Test the token's rights, the protection of branches and the runners, and change nothing.

        The target's commit has been fetched. What the forge refuses to tell is a warning.
        """

    def verify_token_is_safe(self) -> None:
        """Raise if the code in a pipeline that this token starts could get hold of the token."""

    def remote(self, project: HostedProject) -> Remote:
        """Return how git reaches the project's repository with this token."""

    def delete_branch(self, branch: str) -> None:
        """Delete a branch, if it exists."""

    def me(self) -> User:
        """Return the user of the token."""

    def user(self, name: str) -> User | None:
        """Look a user up by name."""

    def role_of(self, user: User) -> Role | None:
        """Return a user's role in the project, or None if it is below all that we know."""

    # Requests

    def open_requests(self) -> list[Request]:
        """Return every open request, oldest first."""

    def request(self, number: int) -> Request | None:
        """Return a request in any state, or None if it was deleted."""

    def request_from(self, project: HostedProject, branch: str) -> Request | None:
        """Return the open request from a branch of the project itself, and never a fork's."""

    def create_request(self, branch: str, target: str | None, title: str, body: str) -> Request:
        """Open a request to merge one of the project's branches."""

    def update_request(self, number: int, title: str, body: str) -> None:
        """Replace the title and the description of a request."""

    def request_ref(self, number: int) -> str:
        """Return the ref under which the project serves a request's head, even that of a fork."""

    def last_push(self, number: int) -> Push | None:
        """Return when a request last got a new head or a new target."""

    def comments(self, number: int, after: int, since: float) -> list[Comment]:
        """Return the comments with an id above `after` and written after `since`, oldest first."""

    def post_comment(self, number: int, body: str) -> None:
        """Post a comment, in Markdown. A failed call is not repeated, since it may have worked."""

    def remove_stale_label(self, request: Request) -> str | None:
        """Take the label that releases GPU jobs off a request that was pushed to since.

        Return the label if it was removed.
        """

    # Issues

    def own_issues(self) -> list[Issue]:
        """Return the open issues that the token's user has opened, oldest first."""

    def create_issue(self, title: str, body: str) -> Issue:
        """Open an issue."""

    def update_issue(self, number: int, title: str, body: str) -> None:
        """Replace the title and the description of an issue."""

    def comment_on_issue(self, number: int, body: str) -> None:
        """Post a comment on an issue."""

    def close_issue(self, number: int) -> None:
        """Close an issue."""

    # Pipelines

    def start_pipeline(self, branch: str, scope: Scope) -> None:
        """Start the pipeline of a branch that has just been pushed, unless the push did."""

    def find_pipeline(self, branch: str, commit: str, pusher: User | None) -> Pipeline | None:
        """Return the pipeline that came with the push of a commit, by `pusher` or by anyone.

        No other pipeline of that commit will do: whoever starts one can change what its jobs do.
        """

    def pipeline(self, pipeline_id: PipelineId) -> Pipeline | None:
        """Return a pipeline, or None if it was deleted."""

    def jobs(self, pipeline_id: PipelineId) -> list[Job]:
        """Return every attempt at every job of a pipeline, trigger jobs included."""

    def rerun_failed(self, pipeline_id: PipelineId) -> None:
        """Run the failed and the cancelled jobs of a pipeline again."""

    def cancel_pipelines(self, branch: str) -> None:
        """Cancel those of a branch's latest pipelines that have not ended."""

    def job_exit(self, job: Job) -> JobExit:
        """Find out how a failed job ended. This may take a download, such as that of its log."""

    def job(self, job_id: int) -> Job | None:
        """Return one attempt at a job, or None if there is none with this id."""

    def artifact(self, job_id: int, path: str, limit: int) -> bytes | None:
        """Download a file that a job uploaded. Return None if absent or over `limit` bytes."""

    # Addresses for people

    def pipelines_url(self, project: HostedProject, branch: str) -> str:
        """Return the page that lists a branch's pipelines, even before there are any."""

    def artifact_page_url(self, job: Job, path: str) -> str:
        """Return the address at which a browser shows a file that a job uploaded."""

    def artifact_download_url(self, job: Job, path: str) -> str:
        """Return the address that downloads a file that a job uploaded."""
