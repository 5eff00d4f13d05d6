"""`harness why` on a run that is red only under a sanitizer."""

import pytest

from tests.support.findings import add_overrun
from tests.support.why import add_counter, only_answer, start


@pytest.mark.slow
def test_the_answer_names_the_commit_and_the_sanitizer_and_not_the_machine(project, gpus):
    start(project)
    add_overrun(project, is_there=False)
    project.commit()
    add_overrun(project)
    culprit = project.commit("Write too far")
    assert project.run("gpu", "-n", "0", "--sanitize", "guard").code == 1
    assert project.run("gpu", "-n", "0").code == 0

    answer = only_answer(project)
    assert (answer["kind"], answer["commit"]) == ("commit", culprit)
    assert "It fails only with --sanitize guard. The sanitizer found: " in answer["headline"]
    assert answer["only_sanitized"] == ["tests/test_it.py::test_overrun"]
    assert all("--sanitize guard" in command for command in answer["commands"])
    assert "when: {sanitize: guard}" in answer["ledger_entry"]


@pytest.mark.slow
def test_a_command_turns_off_the_suites_sanitizer_once_if_the_red_run_did(project, gpus):
    start(project)
    project.configure(suites={"gpu": {"paths": ["tests"], "cuda": {13: []}, "sanitize": "guard"}})
    project.commit()
    add_counter(project)
    project.add_test("def test_it(device): device.compute(); assert count('runs') % 2 == 0")
    assert project.run("gpu", "-n", "0", "--sanitize", "none").code == 1

    commands = only_answer(project)["commands"]
    assert {command.count("--sanitize none") for command in commands} == {1}
