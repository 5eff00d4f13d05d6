"""The guard's heap, in a process of its own, since a driver that is loaded stays loaded."""

import subprocess
import sys

import pytest

from tests.support.project import REPO


@pytest.mark.slow
def test_the_heap_keeps_its_books_on_the_double_of_the_driver(project, gpus):
    gpus.add_cupy()
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--noconftest", "tests/cases/guard_heap.py"],
        cwd=REPO,
        env=project.environ({"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
