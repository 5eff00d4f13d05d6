"""Only the same failure is bad, and only a pass is good."""

import pytest

from harness.base.errors import Exit
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.search.oracle import Answer
from harness.model import Outcome, Problem, Verdict
from harness.trials.trial import WHOLE_RUN
from tests.support.trials import ABSENT, MODULE, PASSED, SKIPPED, red, trial


@pytest.mark.parametrize(
    ("seen", "answer"),
    [
        (red(message="in other words"), Answer.BAD),
        (PASSED, Answer.GOOD),
        (red(verdict=Verdict.BROKEN), Answer.BAD),
        (red("ValueError", verdict=Verdict.BROKEN), Answer.OTHER),
        (red("ValueError"), Answer.OTHER),
        (red(outcome=Outcome.CRASHED), Answer.OTHER),
        (red(id=MODULE), Answer.OTHER),
        (SKIPPED, Answer.OTHER),
        (ABSENT, Answer.OTHER),
    ],
)
def test_only_the_same_failure_is_bad_and_only_a_pass_is_good(seen, answer):
    assert Symptom(red()).observe(trial(seen)).answer is answer


def test_for_a_bump_whatever_is_green_at_the_good_end_is_good_unless_pytest_died():
    symptom = Symptom.of_red_verdict(red(), trial(ABSENT))
    assert symptom.observe(trial(red(verdict=Verdict.BROKEN))).answer is Answer.GOOD
    died = Problem("a pytest process died of SIGSEGV before any test", Exit.CODE, signal="SIGSEGV")
    assert symptom.observe(trial(ABSENT)).answer is Answer.GOOD
    assert symptom.observe(trial(ABSENT, problems=(died,))).answer is Answer.OTHER


def test_a_module_that_failed_to_import_is_good_once_its_tests_run():
    symptom = Symptom(red("ImportError", id=MODULE))
    assert symptom.observe(trial(red())).answer is Answer.GOOD
    assert symptom.observe(trial(red("ValueError", id=MODULE))).answer is Answer.OTHER


def test_pytest_failing_as_a_whole_is_a_failure_like_any_other():
    problem = Problem("pytest quit", Exit.CODE, details="Traceback:\nmod.PluginError: no such hook")
    broken = trial(problems=(problem,))
    assert broken.red == (WHOLE_RUN,)
    symptom = Symptom(broken.results[WHOLE_RUN])
    assert symptom.result.failures[0].message == "no such hook"
    assert [symptom.observe(one).answer for one in (broken, trial(PASSED))] == [
        Answer.BAD,
        Answer.GOOD,
    ]


def test_addresses_and_paths_are_no_sign_of_a_varying_message():
    def observe(message):
        return Symptom(red()).observe(trial(red(message=message)))

    assert observe("<A at 0x7f01> in '/t/pytest-1/a'") == observe(
        "<A at 0x7fe2> in '/t/pytest-2/a'"
    )
    assert observe("0.31 > 0.3") != observe("0.32 > 0.3")
