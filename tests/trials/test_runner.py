"""Each trial is run once. The journal is real, and the workspace answers from a list."""

import os

import pytest

from harness.base.errors import InputError, MachineError
from harness.config import load_project
from harness.locks import Uninstallable
from harness.model import LockId
from harness.trials.checkout import Code
from harness.trials.journal import Journal
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.selection import Selection
from tests.support.trials import PASSED, SKIPPED, TEST, red, run


class ScriptedWorkspace:
    """Gives each of `answers` in turn, or raises it, and notes which tests were asked for."""

    def __init__(self, answers):
        self.answers, self.asked = list(answers), []

    def run(self, code, lock, selection, collect_only):
        self.asked.append(selection.tests)
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        return run(answer)


@pytest.fixture
def said():
    return []


@pytest.fixture
def start(project, said):
    """Start a runner, as a new process would."""

    def start(*answers, **how):
        journal = Journal(load_project(project.root), LockId("cpu", "3.12"))
        return TrialRunner(ScriptedWorkspace(answers), journal, said.append, **how)

    return start


def alpha(version, commit=None):
    return TrialRequest(
        commit and Code(commit), {"alpha": version}, lambda: None, lambda: f"alpha {version}"
    )


def test_a_trial_runs_again_only_for_a_further_attempt(start, said):
    runner = start(red(), PASSED)
    assert runner.get(alpha("1")).red == runner.get(alpha("1")).red == (TEST,)
    assert runner.get(alpha("1"), 1).red == ()
    assert said == ["trial 1   alpha 1: 1 red (TypeError)", "trial 2   alpha 1, again: green"]


def test_the_same_pins_on_other_code_are_another_trial(start):
    runner = start(red(), PASSED)
    assert [runner.get(alpha("1", commit)).red for commit in (None, "abc")] == [(TEST,), ()]


def test_a_fault_of_the_machine_is_not_remembered_but_the_trials_before_it_are(start, said):
    first = start(red(), MachineError("the GPU died"))
    first.get(alpha("2"))
    with pytest.raises(MachineError):
        first.get(alpha("1"))

    second = start(PASSED)

    assert [second.get(alpha(version)).red for version in "21"] == [(TEST,), ()]
    assert (second.count, second.resumed) == (2, 1)
    assert "alpha 2, from before the interruption" in said[1]


def test_pins_that_do_not_install_are_no_trial_and_an_error_only_if_required(start, said):
    runner = start(Uninstallable("no wheel"), Uninstallable("no wheel"))
    assert runner.get(alpha("1")).obstacle == runner.get(alpha("1")).obstacle == "no wheel"
    assert (runner.count, said) == (0, ["skipped   alpha 1: no wheel"])
    with pytest.raises(Uninstallable):
        runner.get(alpha("2"), required=True)


def test_bad_input_is_an_obstacle_at_an_old_commit_and_an_error_in_the_working_tree(start):
    runner = start(InputError("no such suite"), InputError("no such suite"))
    assert runner.get(alpha("1", "abc")).obstacle == "no such suite"
    with pytest.raises(InputError):
        runner.get(alpha("1"))


def test_an_edit_of_the_code_stops_the_trials_and_a_mere_touch_does_not(start, project):
    project.write("lib.py", "1")
    project.commit()
    runner = start(red(), PASSED)
    os.utime(project.root / "lib.py", (0, 0))
    assert runner.get(alpha("1")).red == (TEST,)
    project.write("lib.py", "22")
    with pytest.raises(InputError, match=r"lib\.py was changed during the search"):
        runner.get(alpha("1"), 1)


def test_a_test_that_must_run_is_red_where_it_is_skipped(start):
    runner = start(SKIPPED, must_run=[TEST])
    runner.select(Selection((TEST,)))
    assert runner.get(alpha("1")).red == (TEST,)


def test_a_trial_answers_for_fewer_tests_than_it_ran_and_never_for_others(start):
    runner = start(red(), PASSED)
    runner.select(Selection((TEST, "other")))
    first = runner.get(alpha("1"))
    runner.narrow([TEST])
    assert runner.get(alpha("1")) is first
    runner.select(Selection(("third",)))
    assert runner.get(alpha("1")) is not first
    assert runner.workspace.asked == [(TEST, "other"), ("third",)]
    assert (runner.count, runner.environments) == (2, 1)
