"""What the bot remembers. It is one JSON file, on a branch that only maintainers can write.

A bot must read what an older one stored, so a field may be added with a default, but its key in the
file never changes. Where the key is a poor name, `field(name=...)` keeps it.
"""

from enum import StrEnum

import msgspec
from msgspec import Struct, field

from harness.base.errors import InputError
from harness.ci import branches
from harness.ci.trailers import Scope
from harness.forge.values import PipelineId

FORMAT = 1
FILE = "state.json"


class Kind(StrEnum):
    """What a build is for. Only a staging build, which is the merge queue's, can land."""

    TRY = "try"
    STAGING = "staging"
    BISECT = "bisect"
    WHY = "why"
    BENCH = "bench"
    #: The target by itself. Its member, if any, is not merged: it is the request that failed.
    TARGET = "target"

    @property
    def noun(self) -> str:
        """What a message calls such a build."""
        return {Kind.WHY: "search for the cause", Kind.BENCH: "comparison"}.get(self, self.value)


#: The kinds of build that the merge queue starts and waits for.
QUEUE_KINDS = (Kind.STAGING, Kind.TARGET)


class Member(Struct, frozen=True):
    """A request in a build, at the commit that was merged."""

    #: The request's number.
    request: int = field(name="iid")
    sha: str


class Build(Struct, frozen=True, omit_defaults=True):
    """One merge commit on a branch of its own, and the pipeline that tests it."""

    #: Builds are counted from 1, whatever their kind.
    number: int
    kind: Kind
    members: tuple[Member, ...]
    #: The target's commit that the members were merged into.
    base: str
    #: The merge commit, and its message.
    sha: str
    message: str
    #: When it was made, or last rerun.
    started: float
    #: Patterns, of which each must match a job that passed.
    required: tuple[str, ...]
    scope: Scope = Scope()
    #: The id of its pipeline, once that has been found.
    pipeline: PipelineId | None = None
    #: While no job has a higher id than this, the failed jobs have yet to be rerun.
    rerun_after: int = 0
    #: How often it was rerun for the fault of a machine.
    retries: int = 0
    #: It passed, the forge refused the landing, and the members have been told.
    blocked: bool = False
    #: For `why`: the commit that holds the report to explain. It is the merge's last parent.
    report: str = ""
    #: Its pipeline has been asked for, on a forge where the push does not start one.
    dispatched: bool = False

    @property
    def branch(self) -> str:
        """The branch that it is pushed to, which no other build shares."""
        if self.kind is Kind.TARGET and self.scope.is_partial:
            return f"{branches.TRY}0-{self.number}"
        if self.kind in QUEUE_KINDS:
            return f"{branches.STAGING}{self.number}"
        prefix = branches.TRY if self.kind is Kind.TRY else branches.BISECT
        return f"{prefix}{self.members[0].request}-{self.number}"

    @property
    def merged(self) -> tuple[Member, ...]:
        """The members whose commits it holds."""
        return () if self.kind is Kind.TARGET else self.members

    @property
    def requests(self) -> tuple[int, ...]:
        """The numbers of its requests."""
        return tuple(member.request for member in self.members)

    def sha_of(self, request: int) -> str:
        """Return the commit at which one of its requests was merged."""
        return next(member.sha for member in self.members if member.request == request)


class Approval(Struct, frozen=True, omit_defaults=True):
    """Leave for one commit of a request to land, and its standing in the merge queue."""

    sha: str
    reviewers: tuple[str, ...]
    #: The id of the approving comment, by which the queue is ordered.
    comment: int = field(name="note")
    #: How many of its builds have ended without an answer.
    setbacks: int = 0
    #: When the pause after the last of those ends.
    not_before: float = 0
    #: `retry` asked for the failed jobs of the last build, if that is still the same merge.
    resume: bool = False


class Reply(Struct, frozen=True):
    """A comment of the bot's, with a key that no other has."""

    key: str
    body: str


class Failed(Struct, frozen=True, omit_defaults=True):
    """The last build that did not pass, kept for `retry`, `why` and `bisect`."""

    build: Build
    #: The paths of the locks whose jobs failed.
    locks: tuple[str, ...] = ()
    #: The approval that `retry` restores, if this was a staging build.
    approval: Approval | None = None


class Record(Struct, frozen=True, omit_defaults=True):
    """What is remembered of one request."""

    #: The id of the last comment that was handled.
    cursor: int = 0
    #: How the request looked when it had been quiet for long enough to trust its timestamp.
    seen: str = ""
    priority: int = 0
    #: It is kept out of batches.
    single: bool = False
    #: The ids of the users who may try and approve it, whatever their roles.
    delegates: tuple[int, ...] = ()
    approval: Approval | None = None
    failed: Failed | None = None
    #: The replies that have not yet been seen on the request.
    outbox: tuple[Reply, ...] = ()
    #: The commit whose changes to the workflows a maintainer has allowed to run.
    workflows_allowed: str = ""


class RedTarget(Struct, frozen=True):
    """A commit of the target that has failed by itself."""

    sha: str
    #: The locks that were tested, or none for the whole build, and the address of that pipeline.
    locks: tuple[str, ...]
    url: str
    #: When it was last tested, and how often.
    checked: float
    checks: int
    #: The requests that have been built on it, and did not turn it green.
    tried: tuple[Member, ...] = ()


class State(Struct, frozen=True, kw_only=True):
    """The whole of the stored file."""

    format: int = FORMAT
    #: Comments from before this time are never read.
    since: float
    builds_made: int = 0
    comments_made: int = 0
    #: The records, by the numbers of their requests.
    records: dict[int, Record] = {}
    #: The builds that have not ended.
    builds: tuple[Build, ...] = ()
    #: The requests that failed together, and have not been cleared since.
    suspects: tuple[int, ...] = ()
    #: The commit of the target that has passed since the suspects failed, if one has.
    green_target: str = ""
    #: While this is set, the queue is held.
    red_target: RedTarget | None = None
    #: The branches of dropped builds whose pipelines may yet appear, and until when.
    late: dict[str, float] = {}


def encode(state: State) -> str:
    """Return the text of the stored file."""
    return msgspec.json.format(msgspec.json.encode(state)).decode() + "\n"


class _Head(Struct):
    """The one field that every format has."""

    format: int


def decode(text: str) -> State:
    """Read the text of the stored file. Raise if it is damaged, or has another format."""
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
