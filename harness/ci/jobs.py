"""The values that describe CI jobs on any forge. `plan.py` makes them, for the renderers."""

from dataclasses import dataclass
from enum import Enum, auto

from harness.model import LockId

#: The time limit, in seconds, of the jobs that run no tests.
SHORT_TIMEOUT = 1800.0
#: This variable is set in the jobs of `Event.WATCH_SCHEDULE`, which also get the whole history.
WATCHING = "HARNESS_WATCHING"
#: The jobs that need the token declare this environment, so that it can be kept from the rest.
TOKEN_ENVIRONMENT = "harness-bot"
#: The jobs install the `harness` command here.
TOOL_FOLDER = ".harness/bin"


class Event(Enum):
    """What starts a pipeline."""

    #: A request was opened or pushed to. No maintainer need have seen its code.
    REQUEST = auto()
    DEFAULT_BRANCH = auto()
    #: The bot builds a batch that lands if it passes.
    STAGING = auto()
    #: A job with a lock runs only if the commit's trailers name that lock, or name none.
    TRY = auto()
    #: For these two, a job runs only if the commit's trailers name its lock.
    NAMED_TRY = auto()
    BISECT = auto()
    #: The GPU jobs alone, for a commit that a maintainer has released with a label, or has landed.
    #: Not every forge has this event.
    RELEASED = auto()
    WATCH_SCHEDULE = auto()
    BUMP_SCHEDULE = auto()
    BOT_SCHEDULE = auto()


@dataclass(frozen=True)
class Cache:
    """The folders that a job keeps from one pipeline to the next, whether it passes or fails."""

    #: The cache starts afresh when this file changes.
    key_file: str
    folders: tuple[str, ...]
    #: The variables, with their values, that make the job use those folders.
    variables: tuple[tuple[str, str], ...] = ()
    is_read_only: bool = False


@dataclass(frozen=True)
class Artifacts:
    """The folder that a job uploads, whether it passes or fails."""

    folder: str
    #: A glob for the JUnit files in it.
    junit: str | None = None
    days_kept: int = 30


@dataclass(frozen=True, kw_only=True)
class Job:
    """One job. Its shell runs the plan's `setup`, then `before`, `command` and `after`."""

    name: str
    events: tuple[Event, ...]
    lock_id: LockId | None = None

    before: tuple[str, ...] = ()
    #: The job must end with the very exit code of this line, which says whose fault a failure is.
    command: str
    after: tuple[str, ...] = ()
    #: The folder, among its artifacts, in which a failed job leaves `names.EXIT_FILE`. It may spell
    #: the shard as the shell does.
    out: str | None = None
    #: Its time limit in seconds.
    timeout: float = SHORT_TIMEOUT

    #: None stands for the plan's image.
    image: str | None = None
    #: The tags that a runner must have.
    tags: tuple[str, ...] = ()
    shards: int = 1
    cache: Cache | None = None
    artifacts: Artifacts | None = None

    #: The jobs that it waits for, and whose artifacts it gets. With None, it waits for whatever
    #: the project's own CI file puts before it.
    needs: tuple[str, ...] | None = None
    #: It runs last, even if a job that it needs has failed or is not in the pipeline.
    is_final: bool = False
    #: A newer commit on the same branch may cancel it.
    is_interruptible: bool = False
    #: No two pipelines run it at the same time.
    is_exclusive: bool = False
    needs_history: bool = False
    #: It gets the bot's token, so it must restore no cache, unpack no artifacts and run nobody
    #: else's code. What it needs of other jobs, it reads through the API, as data.
    needs_token: bool = False


@dataclass(frozen=True)
class Plan:
    """The jobs, and what they all share."""

    image: str
    #: The shell lines that start each job, and install the harness.
    setup: tuple[str, ...]
    jobs: tuple[Job, ...]
    #: How often the forge itself should rerun a job that exits with `Exit.MACHINE`.
    machine_retries: int = 2
