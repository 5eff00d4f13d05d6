"""Starts and supervises pytest: a `RunRequest` goes in, and a `Run` comes out."""

from harness.runner.choice import choose_env
from harness.runner.progress import Progress
from harness.runner.request import RunRequest
from harness.runner.run import ask_pytest, raise_if_interrupted, run_suite

__all__ = [
    "Progress",
    "RunRequest",
    "ask_pytest",
    "choose_env",
    "raise_if_interrupted",
    "run_suite",
]
