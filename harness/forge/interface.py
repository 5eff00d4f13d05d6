"""All that the bot knows of GitLab and of git: plain values, and two interfaces."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from harness.base.errors import InputError, MachineError


class Unavailable(MachineError):
    """GitLab gave no usable answer. What was asked may or may not have happened."""


class Refused(InputError):
    """GitLab said no, and would say so again."""


class User(Struct, frozen=True):
    id: int
    username: str
    #: Only for the user of the token.
    commit_email: str | None = None


class Home(Struct, frozen=True):
    """The GitLab project."""

    id: int
    path_with_namespace: str
    web_url: str
    default_branch: str | None = None
    ci_push_repository_for_job_token_allowed: bool | None = False
    ci_pipeline_variables_minimum_override_role: str | None = None
    #: In older GitLabs, the role above counts only if this is on.
    restrict_user_defined_variables: bool | None = None


class Access(Struct, frozen=True):
    access_level: int | None = None
    user_id: int | None = None
    group_id: int | None = None
    deploy_key_id: int | None = None


class Protection(Struct, frozen=True):
    name: str
    push_access_levels: tuple[Access, ...] = ()
    merge_access_levels: tuple[Access, ...] = ()


class Request(Struct, frozen=True):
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


class Version(Struct, frozen=True):
    id: int
    created_at: datetime
    head_commit_sha: str | None = None


class Note(Struct, frozen=True):
    id: int
    body: str
    created_at: datetime
    updated_at: datetime
    author: User | None = None
    system: bool = False


class Pipeline(Struct, frozen=True):
    id: int
    sha: str
    ref: str
    status: str
    source: str | None = None
    web_url: str = ""
    yaml_errors: str | None = None
    user: User | None = None


class Runner(Struct, frozen=True):
    id: int
    description: str | None = None


class Job(Struct, frozen=True):
    id: int
    name: str
    status: str
    allow_failure: bool = False
    failure_reason: str | None = None
    runner: Runner | None = None
    web_url: str = ""
    is_trigger: bool = False


class Trace(Struct, frozen=True):
    """What a failed job's log says, and the API does not."""

    exit_code: int | None = None
    #: The runner failed before the script began, or after it had passed.
    outside_script: bool = False


class Forge(Protocol):
    """Every method may raise `Unavailable` or `Refused`."""

    def now(self) -> float:
        """By the server's clock."""

    def me(self) -> User: ...
    def home(self) -> Home: ...
    def protections(self) -> list[Protection]: ...
    def protect(self, branch: str) -> None: ...
    def delete_branch(self, branch: str) -> None: ...
    def user(self, username: str) -> User | None: ...
    def access_level(self, user: int) -> int: ...
    def open_requests(self) -> list[Request]: ...
    def request(self, iid: int) -> Request | None: ...
    def latest_version(self, iid: int) -> Version | None: ...
    def notes(self, iid: int, after: int, since: float) -> list[Note]:
        """Those with an id above `after`, written after the time `since`. Oldest first."""

    def comment(self, iid: int, body: str) -> None: ...
    def pipelines(self, branch: str) -> list[Pipeline]:
        """The latest few, newest first, without `user` and `yaml_errors`."""

    def pipeline(self, number: int) -> Pipeline | None: ...
    def jobs(self, pipeline: int) -> list[Job]:
        """With the attempts that were retried, and with trigger jobs."""

    def retry(self, pipeline: int) -> None: ...
    def cancel(self, pipeline: int) -> None: ...
    def trace(self, job: int) -> Trace: ...
    def artifact(self, job: int, path: str, limit: int) -> bytes | None:
        """None if it is absent or longer than `limit`."""


class Merge(Struct, frozen=True):
    """A commit that holds both sides, or else the files in conflict."""

    commit: str | None
    conflicts: tuple[str, ...] = ()


class Repository(Protocol):
    """The project's git repository, through a copy that has no work tree."""

    def heads(self) -> dict[str, str]: ...
    def obtain(self, commit: str, ref: str) -> bool:
        """Fetch `ref`, unless `commit` is here already. False if it still is not."""

    def read(self, commit: str, path: str) -> str | None: ...
    def contains(self, commit: str, ancestor: str) -> bool: ...
    def merge(self, ours: str, theirs: str) -> Merge: ...
    def commit(self, like: str, parents: Sequence[str], message: str, when: float) -> str:
        """A commit with the files of `like`. The same arguments give the same commit."""

    def commit_file(self, parent: str | None, path: str, text: str) -> str: ...
    def push(self, commit: str, branch: str, expect: str | None) -> None:
        """Only if the branch is at `expect`, or is absent for None; else `Unavailable`."""
