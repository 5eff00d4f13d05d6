"""A stored run under today's ledger."""

import re

from msgspec.structs import replace

from harness.config import Project
from harness.ledger import Judge, Ledger
from harness.model import Run

_FROM_THE_OLD_LEDGER = re.compile(r": this entry expired on | matches no test|harness broken check")


def rejudge(run: Run, ledger: Ledger, project: Project | None = None) -> Run:
    """Outcomes stay as they were; verdicts and the ledger's warnings are made anew."""
    judge = Judge(ledger, run.environment)
    tests = tuple(map(judge, run.tests))
    complete = not (run.filtered or run.shard or run.problems)
    kept = (warning for warning in run.warnings if not _FROM_THE_OLD_LEDGER.search(warning))
    return replace(run, tests=tests, warnings=(*kept, *judge.warnings(tests, complete, project)))
