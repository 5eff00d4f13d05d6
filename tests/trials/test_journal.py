"""Finished trials outlast an interruption, for as long as they still hold."""

import pytest

from harness.config import load_project
from harness.model import LockId
from harness.trials.journal import Journal
from tests.support.trials import PASSED, trial


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("tests/test_a.py", False),
        ("tests/data.csv", False),
        ("src/kernel.cu", False),
        ("known-broken.yaml", False),
        ("tests/written-by-tests.log", True),
        ("bisect.log", True),
    ],
)
def test_trials_are_kept_across_an_interruption_but_not_across_a_change(project, name, kept):
    def journal():
        return Journal(load_project(project.root), LockId("cpu", "3.12"))

    first = journal()
    project.write("tests/written-by-tests.log", "1")
    first.add("key", trial(PASSED))
    [path] = project.root.glob(".harness/bisect/unfinished/*")
    path.write_bytes(path.read_bytes() + b'{"key": "cut o')
    project.write(name, "2")
    assert journal().trials == ({"key": trial(PASSED)} if kept else {})
