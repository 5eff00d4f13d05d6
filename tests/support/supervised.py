"""Runs under a supervisor in this process, with no pytest plugin but xdist.

TESTED_PYTHON names an interpreter with another pytest to run the cases in.
"""

import os
from unittest import mock

from harness.config import load_project
from harness.runner import RunRequest, run_suite
from tests.support.project import XDIST_ALONE


def run(project, **options):
    """Without the reruns that look for order dependence."""
    request = RunRequest(
        project=load_project(project.root),
        suite="cpu",
        use_installed=True,
        python=os.environ.get("TESTED_PYTHON"),
        diagnose=False,
        **options,
    )
    with mock.patch.dict(os.environ, XDIST_ALONE):
        return run_suite(request)


def outcomes(run):
    assert len({result.id for result in run.tests}) == len(run.tests)
    return {result.id.split("::", 1)[-1]: result.outcome for result in run.tests}
