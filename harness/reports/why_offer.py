"""Which red results are worth a `harness why`, and the command that finds their run from here."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from harness.base.errors import Exit, HarnessError
from harness.base.files import shown
from harness.model import Run, Verdict
from harness.runs import store
from harness.runs.merge import Column, Merged

LEAD = "To find the cause: "

_PLAIN_ID = re.compile(r"\d{8}-\d{6}-[\w.+-]+")


def column_to_explain(merged: Merged) -> Column | None:
    """Return the first column with a regression or a fault of its machine, if the result is red.

    A mistake in the input, an interrupt, a fixed test and a lost report each name their own cause.
    """
    if merged.exit_code not in (Exit.CODE, Exit.MACHINE):
        return None
    return next((column for column in merged.columns if any(map(_is_open, column.parts))), None)


def command(merged: Merged, folder: Path | None = None, refs: Sequence[str] = ()) -> list[str]:
    """Return the command that explains a result, or nothing if it needs none or can't be named.

    `folder` is where the result was saved, and `refs` are the RUNs that it was read from.
    """
    if (column := column_to_explain(merged)) is None:
        return []
    run = next(filter(_is_open, column.parts))
    pick = ["--pick", column.name] if len(merged.columns) > 1 else []
    if folder and folder.parts[-3:] != (".harness", "runs", run.id):
        # The folder itself would also name any reports below it.
        return ["harness", "why", _as_argument(shown(folder / store.REPORT)), *pick]
    if folder or _is_stored(run):
        return ["harness", "why", run.id]
    return ["harness", "why", _as_argument(refs[0]), *pick] if len(refs) == 1 else []


def _is_open(run: Run) -> bool:
    """Say whether a run is red for a reason that takes experiments to find."""
    has_regression = any(result.verdict is Verdict.REGRESSION for result in run.tests)
    return run.exit_code == Exit.MACHINE or (run.exit_code == Exit.CODE and has_regression)


def _is_stored(run: Run) -> bool:
    """Say whether the project around the working directory has a run in its store."""
    with contextlib.suppress(HarnessError):
        return bool(_PLAIN_ID.fullmatch(run.id) and store.locate(None, run.id))
    return False


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
