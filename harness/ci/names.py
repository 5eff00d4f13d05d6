"""The names of the generated jobs, and the folders of their reports.

A suite's job is named like `harness:gpu-cuda13:py3.12`, and one shard of it like
`harness:gpu-cuda13:py3.12 2/3`. That name is all that the bot has to go by, so it leads back to the
lock, the shard and the folder of the reports.
"""

import re
from dataclasses import dataclass

from harness.model import LockId

#: The name of every generated job starts with this.
PREFIX = "harness:"
REPORT_JOB = f"{PREFIX}report"
NIGHTLY_REPORT_JOB = f"{REPORT_JOB}:nightly"
BUMP_JOB = f"{PREFIX}bump"
PROPOSE_JOB = f"{PREFIX}propose"
BOT_JOB = f"{PREFIX}bot"

REPORTS_FOLDER = "harness-reports"
MERGED_FOLDER = f"{REPORTS_FOLDER}/merged"
BISECT_FOLDER = f"{REPORTS_FOLDER}/bisect"
BUMP_FOLDER = f"{REPORTS_FOLDER}/bump"
#: The files of `harness why` lie in `BISECT_FOLDER`, or in this folder under that of a red shard.
WHY_SUBFOLDER = "why"
WHY_JSON, WHY_PAGE = "why.json", "why.md"

_BISECT_SUFFIX = ":bisect"
_SHARD = re.compile(r"(.*) (\d{1,3})/(\d{1,3})")
_SUITE_JOB = re.compile(rf"{PREFIX}(\w[\w.+-]*):py(3\.\d+t?)")


@dataclass(frozen=True)
class ShardName:
    """A job's name, taken apart: `test 2/3` is shard 2 of the 3 of `test`."""

    job: str
    number: int = 1
    total: int = 1


def suite_job(lock_id: LockId) -> str:
    """Return the name of the job that runs a lock's suite."""
    return f"{PREFIX}{lock_id.stem}:py{lock_id.python}"


def bisect_job(lock_id: LockId) -> str:
    """Return the name of the job that bisects a lock's suite, or explains it for `bors why`."""
    return f"{suite_job(lock_id)}{_BISECT_SUFFIX}"


def is_bisect_job(name: str) -> bool:
    """Say whether a job is named like one that bisects."""
    return name.endswith(_BISECT_SUFFIX)


def split_shard(name: str) -> ShardName:
    """Take the shard off any job's name. A job without shards is its own only shard."""
    found = _SHARD.fullmatch(name)
    return ShardName(found[1], int(found[2]), int(found[3])) if found else ShardName(name)


def lock_id_of(name: str) -> LockId | None:
    """Return the lock whose suite a job runs, or None for any other job."""
    found = _SUITE_JOB.fullmatch(split_shard(name).job)
    return LockId.from_stem(found[1], found[2]) if found else None


def lock_folder(lock_id: LockId) -> str:
    """Return the folder that holds the reports of all the shards of a lock's job."""
    return f"{REPORTS_FOLDER}/py{lock_id.python}/{lock_id.stem}"


def shard_folder(lock_id: LockId, shard: int | str) -> str:
    """Return the folder of one shard's reports. `shard` may be a shell variable or a glob."""
    return f"{lock_folder(lock_id)}/{shard}"


def matches(pattern: str, name: str) -> bool:
    """Say whether a name fits a pattern, in which `*` is the only wildcard and crosses slashes."""
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name))
