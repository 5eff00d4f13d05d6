"""`harness try` with a sanitizer, or without a suite's own."""

import pytest

from harness.cli import call
from tests.support.findings import add_overrun

HERE = ["try", "topic", "--use-installed", "-n", "0"]


def set_sanitizer(project, mode):
    project.configure(suites={"gpu": {"paths": ["tests"], "cuda": {13: []}, "sanitize": mode}})


@pytest.mark.slow
def test_the_target_runs_under_the_sanitizer_that_the_branch_turns_on(project, gpus):
    add_overrun(project)
    project.commit()
    project.git("switch", "-qc", "topic")
    set_sanitizer(project, "guard")
    project.commit()
    called = project.harness(*HERE)
    assert called.code == 1, called.output
    assert "(under the sanitizer that the branch sets)" in called.output

    called = project.harness(*HERE, "--sanitize", "none")
    assert called.code == 0, called.output
    assert called.stdout.splitlines()[-2:] == [
        "Not run: gpu under its sanitizer, guard.",
        "The merge is green in gpu, but it was not tested in full.",
    ]


@pytest.mark.slow
def test_a_sanitizer_is_refused_if_no_gpu_suite_would_run(project, capsys, monkeypatch):
    project.add_test("def test_one(): pass")
    project.commit()
    project.git("branch", "topic")
    monkeypatch.chdir(project.root)
    assert call([*HERE, "--sanitize", "guard"]) == 2
    assert "--sanitize guard is for GPU suites, and none would run" in capsys.readouterr().err
