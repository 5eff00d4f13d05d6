"""Which sanitizer the trials of a bisection get."""

import pytest

from harness.bisect.request import choose_suite
from harness.config import load_project
from harness.model import Sanitizer
from harness.runner import RunRequest
from harness.runs import store
from tests.support.findings import found, gpu_run
from tests.support.runs import passed, write_run


@pytest.fixture
def chosen(project):
    """Return a function that stores some runs, and returns the mode and the run to bisect."""
    project.configure(["3.12"], {"gpu": {"paths": ["tests"], "cuda": {13: []}}})
    home = load_project(project.root)

    def choose(*runs, flag=None):
        for run in runs:
            write_run(store.run_folder(home, run), run)
        request, red_run = choose_suite([RunRequest(project=home, suite="gpu", sanitize=flag)])
        return request.sanitizer, red_run

    return choose


def test_a_later_pass_hides_a_red_run_only_if_it_had_its_sanitizer(chosen):
    red = gpu_run("guard", found("a"))
    assert chosen(red, gpu_run("none", passed("a"))) == (Sanitizer.GUARD, red)
    assert chosen(gpu_run("all", passed("a"))) == (Sanitizer.NONE, None)


def test_the_flag_outranks_the_red_run(chosen):
    red = gpu_run("guard", found("a"))
    assert chosen(red, flag=Sanitizer.MEMCHECK) == (Sanitizer.MEMCHECK, None)
