"""Results, runs and trials that are made by hand, with no process run."""

from harness.model import Environment, Failure, Outcome, Result, Run, Verdict
from harness.trials.trial import Trial

TEST, MODULE = "tests/test_a.py::test_x", "tests/test_a.py"
PASSED = Result(TEST, Outcome.PASSED, Verdict.PASS)
SKIPPED = Result(TEST, Outcome.SKIPPED, Verdict.SKIP)
ABSENT = Result(TEST, Outcome.NOT_RUN, Verdict.MISSING)


def red(raises="TypeError", message="", id=TEST, outcome=Outcome.ERROR, verdict=Verdict.REGRESSION):
    """Return the result of a test that raised, or of a module that could not be imported."""
    phase = "call" if "::" in id else "collect"
    failure = Failure(outcome, raises, (), message, "", phase)
    return Result(id, outcome, verdict, failures=(failure,))


def run(*results, problems=()):
    environment = Environment(suite="cpu", python="3.12.0")
    return Run(id="", started="", environment=environment, tests=results, problems=problems)


def trial(*results, problems=()):
    return Trial.of(run(*results, problems=problems))
