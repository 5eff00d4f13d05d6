"""Which of a launch's processes have run out of time. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.runner.launch.blame import Activity

#: Between asking a process for its stacks and killing it.
STACK_SECONDS = 0.2
#: After a worker's death, xdist may leave the others waiting for tests that it never sends.
STALL_SECONDS = 10.0


@dataclass
class Overrun:
    limit: float
    noticed: float
    #: The start of what took too long, as `Activity.since` had it.
    since: float
    killed: bool = False


@dataclass
class Process:
    activity: Activity
    overrun: Overrun | None = None
    died_at: float | None = None

    @property
    def moved_on(self) -> bool:
        """It ended what took too long after all, and what it does now is not to blame."""
        return self.overrun is not None and self.overrun.since != self.activity.since


def late(living: Mapping[int, Process], main: int, now: float, silence: float) -> list[int]:
    """`silence` is the time since any of the processes was heard."""
    busy = {pid: one.activity for pid, one in living.items() if one.activity.is_busy}
    if busy:
        return [pid for pid, activity in busy.items() if 0 < activity.limit < now - activity.since]
    # Idle processes wait for one another, so only their common silence means a hang.
    idle = [pid for pid, one in living.items() if 0 < one.activity.limit < silence]
    return [pid for pid in idle if pid != main] or idle


def has_stalled(workers: list[Activity], silence: float) -> bool:
    waiting = [one for one in workers if not one.done]
    are_idle = all(one.has_collected and not one.is_busy for one in waiting)
    return bool(waiting) and are_idle and silence > STALL_SECONDS
