"""What counts as evidence: the same failure, on the same code, from a test that can be trusted."""

import pytest

from harness.base.errors import Exit
from harness.bisect.oracles.flakiness import shows_chance
from harness.bisect.oracles.symptom import WHOLE_RUN, Symptom, Trial
from harness.bisect.search.oracle import Answer
from harness.config import load_project
from harness.model import Environment, Failure, LockId, Outcome, Problem, Result, Run, Verdict
from harness.trials.journal import Journal

TEST, MODULE = "tests/test_a.py::test_x", "tests/test_a.py"
ENVIRONMENT = Environment(suite="cpu", python="3.12.0")


def red(raises="TypeError", message="", id=TEST, outcome=Outcome.ERROR, verdict=Verdict.REGRESSION):
    phase = "call" if "::" in id else "collect"
    return Result(
        id, outcome, verdict, failures=(Failure(outcome, raises, (), message, "", phase),)
    )


def trial(*results, problems=()):
    return Trial.of(
        Run(id="", started="", environment=ENVIRONMENT, tests=results, problems=problems), ()
    )


PASSED = Result(TEST, Outcome.PASSED, Verdict.PASS)
SKIPPED = Result(TEST, Outcome.SKIPPED, Verdict.SKIP)
ABSENT = Result(TEST, Outcome.NOT_RUN, Verdict.MISSING)


@pytest.mark.parametrize(
    ("seen", "answer"),
    [
        (red(message="in other words"), Answer.BAD),
        (PASSED, Answer.GOOD),
        (red(verdict=Verdict.BROKEN), Answer.GOOD),
        (red("ValueError"), Answer.OTHER),
        (red(outcome=Outcome.CRASHED), Answer.OTHER),
        (red(id=MODULE), Answer.OTHER),
        (SKIPPED, Answer.OTHER),
        (ABSENT, Answer.OTHER),
    ],
)
def test_only_the_same_failure_is_bad_and_only_a_green_run_is_good(seen, answer):
    assert Symptom(red()).sight(trial(seen)).answer is answer


def test_a_test_that_the_good_end_lacks_is_good_where_it_is_absent_unless_pytest_died():
    symptom = Symptom(red(), may_not_run=True)
    died = Problem("a pytest process died of SIGSEGV before any test", Exit.CODE, signal="SIGSEGV")
    assert symptom.sight(trial(ABSENT)).answer is Answer.GOOD
    assert symptom.sight(trial(ABSENT, problems=(died,))).answer is Answer.OTHER


def test_a_module_that_failed_to_import_is_good_once_its_tests_run():
    symptom = Symptom(red("ImportError", id=MODULE))
    assert symptom.sight(trial(red())).answer is Answer.GOOD
    assert symptom.sight(trial(red("ValueError", id=MODULE))).answer is Answer.OTHER


def test_pytest_failing_as_a_whole_is_a_failure_like_any_other():
    problem = Problem("pytest quit", Exit.CODE, details="Traceback:\nmod.PluginError: no such hook")
    broken = trial(problems=(problem,))
    assert broken.red() == [WHOLE_RUN]
    symptom = Symptom(broken.results[WHOLE_RUN])
    assert symptom.result.failures[0].message == "no such hook"
    assert [symptom.sight(one).answer for one in (broken, trial(PASSED))] == [
        Answer.BAD,
        Answer.GOOD,
    ]


def test_addresses_and_paths_are_no_sign_of_a_varying_message():
    def sight(message):
        return Symptom(red()).sight(trial(red(message=message)))

    assert sight("<A at 0x7f01> in '/t/pytest-1/a'") == sight("<A at 0x7fe2> in '/t/pytest-2/a'")
    assert sight("0.31 > 0.3") != sight("0.32 > 0.3")


@pytest.mark.parametrize(
    ("source", "shows"),
    [
        ("def test_x(): assert random.random() > 0.3", True),
        ("from random import choice\ndef test_x(): assert choice([0, 1])", True),
        ("def roll(): return os.urandom(1)\nclass T:\n def test_x(self): assert roll()", True),
        ("def test_x(dice): assert dice", True),
        ("def test_x(): assert time.time_ns() % 10 > 2", True),
        ("def test_x(): assert np.random.default_rng(0).random() > 0.3", False),
        ("import random\ndef test_y(): random.random()\ndef test_x(): time.sleep(1)", False),
        ("def test_x(: urandom", False),
    ],
)
def test_chance_is_seen_in_what_the_test_uses(project, source, shows):
    project.write("conftest.py", "def dice(): return np.random.default_rng().random()")
    project.write(MODULE, source)
    assert shows_chance(project.root, TEST) is shows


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
