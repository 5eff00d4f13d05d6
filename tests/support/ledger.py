"""Results, runs and ledgers for the tests of the ledger."""

import itertools
import textwrap

from harness.ledger import Judge, parse_ledger
from harness.ledger.editing.file import edited
from harness.ledger.matrix import Matrix
from harness.model import Environment, Failure, Outcome, Result, Run, Verdict

_serial = itertools.count()


def environment(**facts):
    return Environment(**{"suite": "cpu", "python": "3.12.4", "platform": "linux", **facts})


def failure(raises="ValueError", message="boom", outcome=None, **more):
    outcome = Outcome(outcome or ("failed" if raises == "AssertionError" else "error"))
    if outcome in ("failed", "error"):
        more.setdefault("classes", (f"builtins.{raises}", "builtins.Exception"))
    return Failure(outcome, raises, message=message, **more)


def result(test_id, outcome="passed", **more):
    return Result(test_id, Outcome(outcome), Verdict.MISSING, **more)


def failing(test_id, *failures):
    failures = failures or (failure(),)
    return result(test_id, failures[0].outcome, failures=failures)


def run(*results, problems=(), filtered=False, shard=None, **facts):
    """Return a run of these results, which is newer than the one made before it."""
    serial = next(_serial)
    return Run(
        id=f"20260101-{serial:06}-cpu-0000",
        started=f"2026-01-01T00:00:00.{serial:06}+00:00",
        environment=environment(**facts),
        tests=results,
        problems=problems,
        filtered=filtered,
        shard=shard,
    )


def ledger(text):
    return parse_ledger(textwrap.dedent(text), "known-broken.yaml")


def verdicts(known, run):
    judge = Judge(known, run.environment)
    return {one.id: judge(one).verdict for one in run.tests}


def matrix(*locks, key_packages=()):
    """Return a matrix with a lock for each dict of facts. All its suites collect `tests`."""
    found = tuple(
        Environment(**{"suite": "cpu", "python": "3.12", "lock": "lock.txt", **facts})
        for facts in locks or [{}]
    )
    return Matrix(found, {lock.suite: ("tests",) for lock in found}, key_packages)


def after(text, plan):
    """Return the text of a ledger with the changes that `plan` makes of it."""
    text = textwrap.dedent(text).lstrip("\n")
    return edited(text, ledger(text), plan(ledger(text)))
