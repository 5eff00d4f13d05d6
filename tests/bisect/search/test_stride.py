"""Stepping back through history for a good end."""

from harness.bisect.search.oracle import Answer
from harness.bisect.search.stride import find_good

ANSWERS = {"b": Answer.BAD, "g": Answer.GOOD, "o": Answer.OTHER, "?": Answer.UNTESTABLE}


def step_back(history):
    """Return the point that is found in a history, newest first, and the points that were asked."""
    asked = []
    return find_good(len(history), lambda at: asked.append(at) or ANSWERS[history[at]]), asked


def test_strides_double_and_end_with_the_first_commit():
    assert step_back("b" * 20) == (None, [0, 1, 2, 4, 8, 16, 19])
    assert step_back("b" * 5 + "g" * 15) == (8, [0, 1, 2, 4, 8])
    assert step_back("") == (None, [])


def test_a_single_pass_between_the_failures_and_the_tests_absence_is_found():
    for failing in range(1, 70):
        assert step_back("b" * failing + "g" + "?" * 100)[0] == failing


def test_failures_in_another_way_do_not_end_the_search():
    assert step_back("bb" + "o" * 40 + "g" + "?" * 100)[0] == 42


def test_a_few_commits_without_an_answer_are_stepped_over_and_many_end_the_search():
    assert step_back("bb???bbbbggg")[0] == 11
    found, asked = step_back("b" + "?" * 4000)
    assert (found, max(asked)) == (None, 4)
