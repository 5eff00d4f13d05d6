"""Says which processes of a launch have run out of time."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.runner.launch.blame import Activity

#: The time between asking a process for its stacks and killing it.
STACK_SECONDS = 0.2
#: After a worker's death, xdist may leave the others waiting for tests that it never sends.
STALL_SECONDS = 10.0


@dataclass
class Overrun:
    """A time limit that a process has passed, and when we noticed."""

    limit: float
    noticed: float
    #: The start of what took too long, as `Activity.since` had it.
    since: float
    killed: bool = False


@dataclass
class ProcessState:
    """What a launch knows of one of its processes."""

    activity: Activity
    overrun: Overrun | None = None
    died_at: float | None = None

    @property
    def has_moved_on(self) -> bool:
        """Say whether it finished the overdue work after all. Its next work is not to blame."""
        return self.overrun is not None and self.overrun.since != self.activity.since


def overdue(living: Mapping[int, ProcessState], main: int, now: float, silence: float) -> list[int]:
    """Return the ids of the processes that are past their limits.

    `silence` is the time since any process sent an event. While one is busy, no idle one is
    overdue. Among idle ones, the workers are taken before the main process.
    """
    busy = {pid: one.activity for pid, one in living.items() if one.activity.is_busy}
    if busy:
        return [pid for pid, activity in busy.items() if 0 < activity.limit < now - activity.since]
    # Idle processes wait for one another, so only their common silence means a hang.
    idle = [pid for pid, one in living.items() if 0 < one.activity.limit < silence]
    return [pid for pid in idle if pid != main] or idle


def has_stalled(workers: list[Activity], silence: float) -> bool:
    """Say whether all the unfinished workers have waited too long for tests from xdist."""
    waiting = [one for one in workers if not one.done]
    are_idle = all(one.has_collected and not one.is_busy for one in waiting)
    return bool(waiting) and are_idle and silence > STALL_SECONDS
