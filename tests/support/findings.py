"""The results and runs that a sanitizer makes, for the tests of what reads them."""

from harness.model import Failure, Finding, Outcome, Result, Sanitizer, Verdict
from tests.support.runs import make_run

OVERRUN = "write past the end"


def finding(raises="OutOfBounds", tool="guard", kind=OVERRUN, **facts):
    """Return a failure with a finding. It is a crash if it raises a CUDA error."""
    outcome = Outcome.CRASHED if raises.startswith("CUDA_") else Outcome.FAILED
    message = f"{kind} of an array of {facts.get('size', 40)} bytes, made at tests/test_it.py:7"
    found = Finding(Sanitizer(tool), kind, **facts)
    return Failure(outcome, raises, message=message, phase="call", finding=found)


def crash(**how):
    """Return the failure of an overrun that reached the guard page."""
    return finding("CUDA_ERROR_ILLEGAL_ADDRESS", **how)


def found(name, *failures, **fields):
    """Return a regression with these failures, or else with an overrun."""
    failures = failures or (finding(),)
    test = f"tests/test_it.py::{name}"
    return Result(test, failures[0].outcome, Verdict.REGRESSION, failures=failures, **fields)


def gpu_run(mode, *tests, **fields):
    """Return a run of the suite `gpu` under a sanitizer."""
    return make_run(*tests, **{"suite": "gpu", "cuda": 13, "sanitize": Sanitizer(mode), **fields})


def add_overrun(project, is_there=True):
    """Give a project of the fixture `gpus` a test that may fault, but only under the guard."""
    project.write(
        "tests/test_it.py",
        f"""
        import os

        def test_overrun(device):
            device.compute()
            if {is_there} and os.environ.get("HARNESS_SANITIZE") == "guard":
                device.write_out_of_bounds()
        """,
    )
