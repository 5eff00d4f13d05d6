"""What a forge tells us, in our own words. Each forge translates its answers into these.

A request is a merge request or a pull request. A pipeline is all the jobs that one event started.
A field named `..._label` holds the forge's own word, which may be shown but must decide nothing.
"""

from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

#: Where commit statuses stand in for a pipeline, its id is the commit.
PipelineId = int | str


@dataclass(frozen=True, kw_only=True)
class Traits:
    """The constants in which one forge differs from another."""

    #: The forge's name, for messages.
    name: str
    #: What stands before a request's number to make a link of it.
    request_sign: str
    #: What else makes a comment count as edited, as a phrase for a message; "" if nothing does.
    looks_like_edit: str
    #: Until a request's `updated_at` is this many seconds old, a change may leave it as it is.
    settles_in: float
    #: A regular expression for the words that skip the pipeline if a commit's message has them in
    #: square brackets.
    skip_words: str
    #: The push of a build's branch starts its pipeline. Otherwise, `start_pipeline` must.
    push_starts_pipeline: bool = True
    #: The files and folders that decide a pipeline's rights. A change to them needs leave to run.
    workflow_paths: tuple[str, ...] = ()
    #: A browser can show or download one file of a job's upload, and not only the whole archive.
    serves_files: bool = True


@dataclass(frozen=True)
class User:
    """An account. Its id stays the same when it is renamed."""

    id: int
    name: str
    #: The address for commits. It is known only for the user of the token.
    email: str | None = None


@dataclass(frozen=True, kw_only=True)
class HostedProject:
    """The project as the forge has it."""

    id: int
    #: Its name with its owner's, like `group/name`.
    path: str
    url: str
    #: None while the repository is empty.
    default_branch: str | None


@dataclass(frozen=True, kw_only=True)
class Remote:
    """How git reaches the project's repository, and as whom."""

    #: The server's address. The token is sent to nothing outside it.
    server: str
    url: str
    project: HostedProject
    #: The author of the commits that are made.
    user: User
    #: The user name and the password of HTTP's basic authentication.
    login: str
    token: str = field(repr=False)
    #: The forge's own words for a push that it forbids, and for one that it merely failed to take.
    refusal_words: tuple[str, ...] = ()
    outage_words: tuple[str, ...] = ()


class RequestState(Enum):
    """Where a request is in its life."""

    OPEN = auto()
    MERGED = auto()
    CLOSED = auto()
    #: The forge is changing it, as during a merge. It will soon be one of the others.
    BUSY = auto()


@dataclass(frozen=True, kw_only=True)
class Request:
    """A request to merge a branch."""

    #: The number by which people know it in its project.
    number: int
    state: RequestState
    title: str
    author: User | None
    #: The branch that it asks to be merged into.
    target: str
    #: Its latest commit, if the forge knows one yet.
    head: str | None
    is_draft: bool
    updated_at: datetime
    comment_count: int
    url: str
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Issue:
    """An issue of the project."""

    number: int
    title: str
    body: str
    url: str


@dataclass(frozen=True)
class Push:
    """The moment, by the server's clock, at which a request came to be at a commit."""

    commit: str | None
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Comment:
    """A comment on a request. A later comment has a higher id."""

    id: int
    body: str
    #: None if the forge itself wrote it, or does not say who did.
    author: User | None
    created_at: datetime
    #: It may have been changed since, and by someone other than its author.
    is_edited: bool


class Status(Enum):
    """How far a pipeline or a job has come."""

    #: It has not been queued, as when it waits for the jobs before it.
    CREATED = auto()
    #: It is queued or running, or has a status that we don't know.
    RUNNING = auto()
    PASSED = auto()
    FAILED = auto()
    CANCELLED = auto()
    SKIPPED = auto()
    #: It goes on only if a person starts it.
    MANUAL = auto()

    @property
    def has_ended(self) -> bool:
        """Whether nothing more will happen unless someone asks for it."""
        return self not in (Status.CREATED, Status.RUNNING)


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """The jobs that one event started for one commit."""

    id: PipelineId
    status: Status
    status_label: str
    url: str
    #: Why the commit's CI file is not valid, if it is not.
    config_error: str | None = None


@dataclass(frozen=True)
class Runner:
    """The machine that ran a job."""

    id: int
    description: str | None = None


@dataclass(frozen=True, kw_only=True)
class Job:
    """One attempt at a job. A later attempt has the same name and a higher id."""

    id: int
    name: str
    #: The name without the values that a matrix in the CI file has added to it.
    base_name: str
    status: Status
    status_label: str
    url: str
    runner: Runner | None = None
    #: The CI file lets the pipeline pass even if this job fails.
    may_fail: bool = False
    #: Why it failed, unless it was simply its script that did.
    failure_label: str | None = None
    #: The forge puts the failure down to a runner or to itself.
    machine_failed: bool = False
    #: It only starts another pipeline. It has no machine and no log, and is never run again.
    is_trigger: bool = False


@dataclass(frozen=True)
class JobExit:
    """How a failed job ended, as far as the forge can find out."""

    code: int | None = None
    #: The runner failed before the script began, or after it had passed.
    outside_script: bool = False


class Grade(Enum):
    """How one part of a set-up stands."""

    OK = "ok"
    #: The bot works, but not with every guarantee or feature. Or the forge would not tell.
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    """What `harness bot --check` has found out about one part of a set-up."""

    grade: Grade
    #: One word, such as token, rights, protection or runners.
    topic: str
    message: str
    fix: str = ""


@dataclass(frozen=True)
class Merge:
    """A commit that holds both sides of a merge, or else the files in conflict."""

    commit: str | None
    conflicts: tuple[str, ...] = ()
