"""What the bot remembers. It is one JSON file on a branch that only Maintainers can write."""

from enum import StrEnum

import msgspec
from msgspec import Struct

from harness.base.errors import InputError
from harness.ci import branches
from harness.ci.trailers import Scope

FORMAT = 1
FILE = "state.json"


class Kind(StrEnum):
    TRY = "try"
    STAGING = "staging"
    BISECT = "bisect"


class Member(Struct, frozen=True):
    """A merge request at one commit."""

    iid: int
    sha: str


class Build(Struct, frozen=True, omit_defaults=True):
    """One merge commit on a branch of its own, and the pipeline that tests it."""

    number: int
    kind: Kind
    members: tuple[Member, ...]
    #: The target's commit that the members were merged into.
    base: str
    sha: str
    message: str
    #: When it was made, or last rerun.
    started: float
    required: tuple[str, ...]
    scope: Scope = Scope()
    pipeline: int | None = None
    #: While no job has a higher id than this, the failed jobs have yet to be rerun.
    rerun_after: int = 0
    #: Reruns for faults of machines.
    retries: int = 0
    #: It passed, GitLab refused the landing, and the members have been told.
    blocked: bool = False

    @property
    def branch(self) -> str:
        if self.kind is Kind.STAGING:
            return f"{branches.STAGING}{self.number}"
        prefix = branches.TRY if self.kind is Kind.TRY else branches.BISECT
        return f"{prefix}{self.members[0].iid}-{self.number}"

    @property
    def iids(self) -> tuple[int, ...]:
        return tuple(member.iid for member in self.members)

    def sha_of(self, iid: int) -> str:
        return next(member.sha for member in self.members if member.iid == iid)


class Approval(Struct, frozen=True, omit_defaults=True):
    sha: str
    reviewers: tuple[str, ...]
    #: The approving comment. Its id is the place in the queue.
    note: int
    #: Builds that ended without an answer.
    setbacks: int = 0
    not_before: float = 0
    #: `retry` asked for the failed jobs of the last build, if that is still the same merge.
    resume: bool = False


class Comment(Struct, frozen=True):
    key: str
    body: str


class Failed(Struct, frozen=True, omit_defaults=True):
    """The last build that did not pass, kept for `retry` and `bisect`."""

    build: Build
    #: The locks whose jobs failed.
    locks: tuple[str, ...] = ()
    approval: Approval | None = None


class Record(Struct, frozen=True, omit_defaults=True):
    """One merge request."""

    #: The last note that was handled.
    cursor: int = 0
    #: How the request looked when it had been quiet for long enough to trust its timestamp.
    seen: str = ""
    priority: int = 0
    single: bool = False
    delegates: tuple[int, ...] = ()
    approval: Approval | None = None
    failed: Failed | None = None
    #: Comments that have not yet been seen on the request.
    outbox: tuple[Comment, ...] = ()


class State(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    #: Older comments are never read.
    since: float
    builds_made: int = 0
    comments_made: int = 0
    records: dict[int, Record] = {}
    builds: tuple[Build, ...] = ()
    #: Requests that failed together, and have not been cleared since.
    suspects: tuple[int, ...] = ()


def encode(state: State) -> str:
    return msgspec.json.format(msgspec.json.encode(state)).decode() + "\n"


class _Head(Struct):
    format: int


def decode(text: str) -> State:
    where = f"{FILE} on the branch {branches.STATE}"
    try:
        if (found := msgspec.json.decode(text, type=_Head).format) != FORMAT:
            raise InputError(
                f"{where} has format {found}, and this harness reads format {FORMAT}",
                "use the version of the harness that wrote it",
            )
        return msgspec.json.decode(text, type=State)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{where} is not the bot's state: {error}",
            "revert the commit that changed it, or delete the branch to start with an empty queue",
        ) from None
