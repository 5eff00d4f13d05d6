"""The good and the bad end of a search: sets of pins, each with the code that goes with it.

- `read.py` has `End`, and reads one from a file, a date, a git revision or a run.
- `files.py` reads the locks and lists of other tools, and reports.
- `stable.py` has the default ends of an oldest and of a nightly suite.
- `complete.py` makes an end ready to install, by adding the pins that it lacks.
- `unneeded.py` leaves out the pins that can't be had and that the suite does not need.

What must always hold: a pin that is left out or replaced is named, and one that the suite needs is
never left out.
"""

from harness.bisect.ends.complete import completed, installable, trial_lock, with_requirements
from harness.bisect.ends.read import (
    End,
    commit_to_check_out,
    committed_id,
    last_committed,
    lock_at,
    read_end,
    read_ends,
)

__all__ = [
    "End",
    "commit_to_check_out",
    "committed_id",
    "completed",
    "installable",
    "last_committed",
    "lock_at",
    "read_end",
    "read_ends",
    "trial_lock",
    "with_requirements",
]
