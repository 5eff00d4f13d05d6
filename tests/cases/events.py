"""Ways to wait for an event, for tests that order several processes.

`add_events` in tests/support/supervised.py copies this module into a project. Its paths are
relative to the project's root, where pytest runs.
"""

import os
import time
from pathlib import Path

# This only guards against a hang. It is longer than the supervisor's wait for an exit status.
DEADLINE_SECONDS = 90


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the event never came"
        time.sleep(0.01)


def announce(name):
    Path(name).touch()


def wait_for(name):
    wait_until(Path(name).exists)


def is_worker():
    return "PYTEST_XDIST_WORKER" in os.environ


def note_pid():
    Path("pid.tmp").write_text(str(os.getpid()))
    Path("pid.tmp").rename("pid")


def wait_until_reaped():
    """Wait until the process that called `note_pid` is dead and its exit status is collected."""

    def is_reaped():
        try:
            os.kill(int(Path("pid").read_text()), 0)
        except ProcessLookupError:
            return True
        return False

    wait_for("pid")
    wait_until(is_reaped)


def wait_for_instruction(config):
    """Wait until the supervisor has sent this launch an instruction, such as to stop."""
    wait_until(Path(config.option.harness_plan, "instructions.jsonl").read_text)


def pretend_to_take(seconds):
    """Stand in for a sleep, as far as time limits go. It needs `skip_pretended_time`.

    Return once the supervisor has found that so much time is within this process's limit.
    """
    request = Path(f"pretend-{os.getpid()}-{seconds}")
    request.touch()
    wait_until(lambda: not request.exists())
