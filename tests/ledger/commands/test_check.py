import datetime
from pathlib import Path

import pytest
import yaml

from harness.ledger.commands.check import check_ledger
from tests.support.ledger import ledger, matrix, result, run

F = "tests/test_fft.py::test_forward"
LOCKS = matrix(
    {"packages": {"numpy": "2.1.0"}},
    {"python": "3.11", "packages": {"numpy": "1.26.4"}},
    {"suite": "gpu", "cuda": 13, "packages": {"cupy-cuda13x": "14.2.0"}},
)
TESTS = [rf"{F}[5 \xb5m]", f"{F}[real-1]", "tests/test_dot.py::TestDot::test_empty"]
RUNS = [run(*map(result, TESTS)), run(*map(result, TESTS), suite="gpu", cuda=13)]


def check(*entries, runs=RUNS, root=Path()):
    known = ledger(yaml.safe_dump([{"test": F, "reason": "x", **entry} for entry in entries]))
    return check_ledger(known, LOCKS, runs, root, datetime.date(2027, 6, 1))


def said(*entries, **how):
    return [f"{one.message} | {one.fix}" for one in check(*entries, **how).findings]


def test_an_entry_expires_after_its_last_day():
    assert said({"expires": "2027-06-01"}) == []
    assert "expired on 2027-05-31" in said({"expires": "2027-05-31"})[0]


@pytest.mark.parametrize(
    ("pattern", "meant"),
    [
        ("tests/test_fft.py::test_forwards", F),
        ("tests/test_fft.py::test_forwards[real-*]", f"{F}[real-*]"),
        ("tests/old/test_fourier.py::test_forward", F),
        (f"{F}[real-2]", f"{F}[real-1]"),
        ("tests/test_dot.py::test_empty", "tests/test_dot.py::TestDot::test_empty"),
        ("tests/test_ftt.py", "tests/test_fft.py"),
        ("*::test_froward", F),
        ("test_forward", F),
    ],
)
def test_a_pattern_that_matches_no_test_gets_the_renamed_one_suggested(pattern, meant):
    assert said({"test": pattern}) == [f"{pattern} matches no test | did you mean {meant}?"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"when": {"suite": ["cpu", "gup"]}}, "no suite 'gup' | did you mean 'gpu'?"),
        ({"when": {"python": "<3.11"}}, "can never apply"),
        ({"when": {"python": "3.12", "packages": {"numpy": "<2"}}}, "can never apply"),
        ({"when": {"packages": {"nunpy": "<2"}}}, "did you mean 'numpy'?"),
        ({"when": {"suite": "cpu", "gpu": "H100"}}, "can never apply"),
        ({"when": {"cuda": "12"}}, "can never apply"),
        ({"raises": "SIGSEGV"}, "outcome: crashed"),
    ],
)
def test_an_entry_that_can_never_apply_is_found(entry, words):
    [finding] = said(entry)
    assert words in finding


@pytest.mark.parametrize(
    "when", [{"python": "<3.12.3"}, {"gpu": "B200", "cuda": ">=13.1"}, {"packages": {"cupy": "14"}}]
)
def test_what_some_machine_could_meet_is_no_finding(when):
    assert said({"when": when}) == []


def test_entries_overlap_only_if_one_failure_could_meet_both():
    [finding] = said({"test": "*[real-*]"}, {"raises": "KeyError"})
    assert finding.startswith(f"this entry overlaps the one on line 1: both cover {F}[real-1]")
    for one, other in [
        ({"raises": "KeyError"}, {"raises": "OSError"}),
        ({}, {"outcome": "crashed"}),
        ({"when": {"suite": "cpu"}}, {"when": {"suite": "gpu"}}),
        ({"when": {"packages": {"numpy": "<2"}}}, {"when": {"python": "3.12"}}),
        ({"when": {"gpu": "A100"}}, {"when": {"gpu": "H100"}}),
    ]:
        assert said(one, other) == []


def test_for_a_suite_that_was_not_collected_only_the_files_can_convict_a_pattern(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_fft.py").write_text("if gpu:\n    def test_plan(): ...\n")
    unsure = [f"{F}[half]", "tests/test_fft.py::test_plan"]
    gone = ["tests/test_fft.py::test_old", "tests/test_gone.py::test_forward"]
    checked = check({"test": unsure + gone, "when": {"suite": "gpu"}}, runs=RUNS[:1], root=tmp_path)
    assert [pattern for _, pattern in checked.unverified] == unsure
    assert [finding.message.split()[0] for finding in checked.findings] == gone


def test_with_no_collection_at_all_a_name_that_can_not_come_from_elsewhere_is_gone(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/a.py").write_text("class TestOwn: ...\nclass TestHeir(Base): ...\n")
    (tmp_path / "tests/b.py").write_text("from shared import *\n")
    unsure = ["tests/a.py::TestHeir::test_old", "tests/b.py::test_old"]
    gone = ["tests/a.py::test_old", "tests/a.py::TestOwn::test_old", "tests/a.py::TestOld::test_x"]
    checked = check({"test": unsure + gone}, runs=[], root=tmp_path)
    assert [pattern for _, pattern in checked.unverified] == unsure
    assert [finding.message.split()[0] for finding in checked.findings] == gone


SCOPES = [".", "tests", "tests/test_dot.py", "tests/test_dot.py::TestDot"]


@pytest.mark.parametrize("outcome", ["not-run", "skipped"])
@pytest.mark.parametrize("scope", SCOPES)
def test_a_shared_fixture_may_still_fail_unless_all_the_tests_that_share_it_ran(scope, outcome):
    entry = {"test": f"{scope}::fixture:pool", "when": {"suite": "cpu"}}
    assert said(entry, runs=[run(result(F), result(TESTS[2], outcome))]) == []
    [finding] = said(entry)
    assert "fixture:pool matches no test" in finding


def test_a_shared_fixture_is_gone_with_the_tests_that_shared_it():
    collected = [run(*(result(test, "not-run") for test in TESTS))]
    [finding] = said({"test": "tests/a.py::fixture:pool", "when": {"suite": "cpu"}}, runs=collected)
    assert "fixture:pool matches no test" in finding


def test_the_files_convict_a_shared_fixture_only_by_its_scope(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_dot.py").write_text("class TestDot: ...\n")
    unsure = [f"{scope}::fixture:pool" for scope in SCOPES]
    gone = ["tests/test_gone.py::fixture:pool", "tests/test_dot.py::TestOld::fixture:pool"]
    checked = check({"test": unsure + gone}, runs=[], root=tmp_path)
    assert [pattern for _, pattern in checked.unverified] == unsure
    assert [finding.message.split()[0] for finding in checked.findings] == gone
