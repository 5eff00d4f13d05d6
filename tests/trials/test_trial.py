"""What a trial keeps of a run, and which of its tests are red."""

import pytest

from harness.base.errors import Exit
from harness.model import Outcome, Problem, Result, Verdict
from harness.trials.trial import WHOLE_RUN, Trial, red_tests
from tests.support.trials import ABSENT, MODULE, PASSED, SKIPPED, TEST, red, run, trial

OTHER = "tests/test_b.py::test_y"
FIXED = Result(OTHER, Outcome.PASSED, Verdict.FIXED)
DIED = Problem("a pytest process died", Exit.CODE, signal="SIGSEGV")


@pytest.mark.parametrize(
    ("results", "found"),
    [([red(), FIXED], (TEST,)), ([PASSED, FIXED], (OTHER,)), ([PASSED], ()), ([ABSENT], ())],
)
def test_the_red_tests_are_the_regressions_or_else_the_fixed_ones(results, found):
    assert red_tests(results) == trial(*results).red == found


def test_pytest_as_a_whole_is_red_only_if_no_test_is():
    assert trial(red(), problems=(DIED,)).red == (TEST,)
    assert trial(PASSED, problems=(DIED,)).red == (WHOLE_RUN,)


def test_a_trial_drops_only_the_green_results_that_were_not_selected():
    bystander = Result("tests/test_b.py::test_z", Outcome.PASSED, Verdict.PASS)
    kept = Trial.of(run(PASSED, red(id=OTHER), bystander), [MODULE])
    assert list(kept.results) == [TEST, OTHER, WHOLE_RUN]


def test_a_module_that_failed_to_import_stands_for_its_tests():
    module = red("ImportError", id=MODULE)
    assert trial(ABSENT, module).result_for(TEST) == module


@pytest.mark.parametrize(
    ("seen", "reason"),
    [
        (trial(PASSED), None),
        (trial(SKIPPED), "it is skipped"),
        (trial(), "it is no longer collected"),
        (trial(red("ImportError", id=MODULE)), None),
        (trial(problems=(DIED,)), None),
    ],
)
def test_a_test_that_must_run_fails_if_it_is_left_out_and_no_failure_explains_that(seen, reason):
    assert seen.why_not_run(TEST) == reason
    assert (TEST in seen.failing_unless_run([TEST]).red) == bool(reason)
