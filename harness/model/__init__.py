"""The values that every other package shares.

- `results.py` is the one result model. A `Run` holds a `Result` for each test, and the
  `Environment` that they ran in. `report.json` is a `Run`.
- `lock_id.py` has `LockId`, which names a lock, and so an environment, a CI job and a column.
- `sanitizers.py` names the modes of `--sanitize`, and has the `Finding` that a failure may carry.
- `test_ids.py` splits and compares pytest's ids.

Nothing here does I/O. A result has an outcome, which is what happened, and a verdict, which is
what that means under the ledger. Its verdict is `missing` until it is judged, so a result that
nobody judged is never green. Stored reports must keep opening, so a field may be added with a
default, but never renamed or removed.
"""

from harness.model.lock_id import LockId, minor, minor_number, series
from harness.model.results import (
    FORMAT,
    Drift,
    Environment,
    Failure,
    FileState,
    Gpu,
    Listed,
    Outcome,
    Problem,
    Result,
    Run,
    Shard,
    Verdict,
    WarningGroup,
    exit_code,
)
from harness.model.sanitizers import Finding, Sanitizer

__all__ = [
    "FORMAT",
    "Drift",
    "Environment",
    "Failure",
    "FileState",
    "Finding",
    "Gpu",
    "Listed",
    "LockId",
    "Outcome",
    "Problem",
    "Result",
    "Run",
    "Sanitizer",
    "Shard",
    "Verdict",
    "WarningGroup",
    "exit_code",
    "minor",
    "minor_number",
    "series",
]
