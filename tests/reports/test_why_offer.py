"""When a report offers `harness why`, and that the RUN in the offer leads to the red run."""

import shlex
from pathlib import Path

import pytest

from harness.base.errors import Exit
from harness.config import load_project
from harness.model import LockId, Problem
from harness.reports import markdown, save, terminal
from harness.reports.terminal.diff import print_diff
from harness.reports.why_offer import LEAD
from harness.runs import store
from harness.runs.diff import compare
from harness.runs.merge import merge_runs, single
from harness.runs.reproduce.plan import pick_run
from tests.support.runs import failed, fixed, make_run, passed, write_run


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return load_project(project.root)


def offered(capsys):
    """Return the arguments of `harness why` in the line before the conclusion."""
    line = capsys.readouterr().out.splitlines()[-2]
    assert line.startswith(f"{LEAD}harness why ")
    return shlex.split(line.removeprefix(LEAD))[2:]


def test_a_stored_run_is_offered_by_its_id_also_when_it_is_shown_again(here, capsys):
    run = make_run(failed("test_a"))
    terminal.print_run(run, save.save_run(here, run))
    assert offered(capsys) == [run.id]
    terminal.print_run(run)
    assert offered(capsys) == [run.id]


@pytest.mark.parametrize("out", ["my out", "-out", "."])
def test_a_run_in_a_folder_is_offered_by_a_path_that_names_it_alone(here, capsys, out):
    run = make_run(failed("test_a"))
    write_run(Path(out, "older"), make_run(failed("test_b")))
    terminal.print_run(run, save.save_run(here, run, Path(out)))
    [ref] = offered(capsys)
    assert not ref.startswith("-")
    assert store.load_runs(here, [ref]) == [run]


def test_a_merge_is_offered_with_the_run_that_has_a_regression(here, capsys):
    red = make_run(failed("test_a"), python="3.13.1")
    merged = merge_runs([make_run(fixed("test_a")), red])
    save.save_merged(merged, Path("merged"))
    terminal.print_merged(merged, Path("merged"))
    ref, flag, name = offered(capsys)
    assert (flag, pick_run(store.load_runs(here, [ref]), name, None)) == ("--pick", red)


def test_a_run_from_elsewhere_is_offered_only_by_the_run_that_the_user_named(here, capsys):
    merged = single(make_run(failed("test_a")))
    terminal.print_merged(merged, refs=["artifacts.zip"])
    assert offered(capsys) == ["artifacts.zip"]
    terminal.print_merged(merged)
    assert LEAD not in capsys.readouterr().out


def with_problem(code):
    return single(make_run(failed("test_a"), problems=(Problem("it went wrong", code),)))


@pytest.mark.parametrize(
    ("merged", "is_offered"),
    [
        pytest.param(single(make_run(failed("test_a"))), True, id="regression"),
        pytest.param(with_problem(Exit.MACHINE), True, id="machine"),
        pytest.param(single(make_run(passed("test_a"))), False, id="green"),
        pytest.param(single(make_run(fixed("test_a"))), False, id="fixed"),
        pytest.param(merge_runs([], [LockId.parse("cpu")]), False, id="no report"),
        pytest.param(with_problem(Exit.INPUT), False, id="input"),
        pytest.param(with_problem(Exit.HARNESS), False, id="harness"),
        pytest.param(with_problem(Exit.SIGINT), False, id="interrupt"),
    ],
)
def test_only_a_red_result_with_an_open_cause_has_the_offer(capsys, merged, is_offered):
    terminal.print_merged(merged, Path("out"))
    assert ("harness why" in capsys.readouterr().out) is is_offered
    assert ("harness why" in markdown.render(merged)) is is_offered


def test_a_trial_of_other_pins_has_no_offer(capsys):
    terminal.print_run(make_run(failed("test_a")), Path("out"), ["harness", "bisect", "--trial"])
    assert LEAD not in capsys.readouterr().out


def test_a_diff_offers_it_for_a_stored_run_in_which_a_test_has_turned_red(here, capsys):
    green, red = make_run(passed("test_a")), make_run(failed("test_a"))
    save.save_run(here, red)
    print_diff(compare(green, red))
    assert capsys.readouterr().out.endswith(f"{LEAD}harness why {red.id}\n")
    print_diff(compare(red, red))
    assert LEAD not in capsys.readouterr().out
