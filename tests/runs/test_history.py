import pytest

from harness.base.errors import Exit
from harness.model import Problem, Verdict
from harness.reports import save
from harness.runs.history import id_matcher, read_history
from tests.support.runs import failed, make_run, passed, skipped, write_run

CLEAN = {"commit": "a" * 40}


def history(*oldest_first):
    return read_history(reversed(oldest_first), None)


def runs_of(marks, **facts):
    return [make_run({"p": passed, "f": failed, "s": skipped}[m]("test_a"), **facts) for m in marks]


def test_it_says_when_a_test_first_failed_and_what_changed_then(home, cli):
    runs = runs_of("pp", packages={"numpy": "2.4"}) + runs_of("fsf", packages={"numpy": "2.5"})
    for run in runs:
        write_run(home.state_dir() / "runs" / run.id, run)
    text = cli("history").out
    assert all(run.id in text for run in runs)
    assert f"Failing on cpu-3.12 since {runs[2].id} (2 runs)" in text
    assert "changed: numpy 2.4 -> 2.5" in text
    assert f"harness diff {runs[1].id} {runs[2].id}" in text
    assert f"It first failed in {runs[2].id}: AssertionError" in cli("history", "test_a").out


def test_a_test_is_chosen_by_any_part_of_its_id(home, cli):
    assert "No run is stored" in cli("history").out
    save.save_run(home, make_run(passed("test_add[1]"), passed("test_add_at")))
    assert "test_add_at" in cli("history", "it*_add").out
    text = cli("history", "tests/test_it.py::test_add").out
    assert "test_add[1]" in text
    assert "test_add_at" not in text
    assert cli("history", "test_sub").code == 2


def test_a_test_that_was_removed_is_not_failing_but_one_that_was_filtered_out_is():
    assert not history(*runs_of("f"), make_run(passed("other"))).failing
    assert history(*runs_of("f"), make_run(passed("other"), filtered=True)).failing


def test_another_python_or_a_bad_machine_says_nothing_about_a_test():
    first, other = runs_of("f") + runs_of("p", python="3.13.0")
    (failing,) = history(first, other).failing
    assert (failing.since.id, failing.last_pass) == (first.id, None)
    dead = runs_of("f", problems=(Problem("no GPU", Exit.MACHINE),), **CLEAN)
    found = history(*runs_of("p", **CLEAN), *dead)
    assert found.failing == found.flips == []


@pytest.mark.parametrize(
    ("runs", "certain"),
    [
        (runs_of("pf", **CLEAN), [True]),
        (runs_of("p", **CLEAN) + runs_of("f", commit="b" * 40), []),
        (runs_of("p", **CLEAN) + runs_of("f", **CLEAN, seed=1), []),
        (runs_of("p", **CLEAN) + runs_of("f", **CLEAN, packages={"x": "1"}), []),
        (runs_of("fp", **CLEAN, dirty=True), []),
        (runs_of("pfp"), [False]),
        ([make_run(passed("a", verdict=Verdict.FLAKY, retried=failed("a").failures))], [True]),
    ],
)
def test_a_flip_counts_only_when_nothing_changed(runs, certain):
    assert [flip.certain for flip in history(*runs).flips] == certain


@pytest.mark.parametrize(
    ("times", "slower"),
    [([0.2, 9, 0.2, 0.9], [(0.2, 0.9)]), ([0.001, 0.05], []), ([5, 6], []), ([1, 9, 1], [])],
)
def test_slower_means_twice_the_usual_time_and_more_than_noise(times, slower):
    found = history(*(make_run(passed("a", duration=time)) for time in times))
    assert [(one.usual, one.last) for one in found.slower] == slower


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("a.py::TestA", True),
        ("a.py::Test", False),
        ("TestA::test_add", True),
        ("TestA::test_add[", True),
        ("TestA::test_add[x-1]", True),
        ("TestA::test_a", False),
        ("TestA::test_a*", True),
        ("st_a", True),
    ],
)
def test_a_pattern_with_a_separator_must_end_where_a_name_ends(pattern, matches):
    assert id_matcher(pattern)("t/a.py::TestA::test_add[x-1]") == matches
