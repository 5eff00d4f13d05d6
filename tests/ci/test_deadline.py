"""A run near its job's time limit. Time runs out when a test says so, and never by the clock."""

import json
import math
import signal
import threading

import click
import pytest

from harness.base.errors import InputError, Terminated
from harness.ci import deadline
from harness.cli import call
from tests.support.project import XDIST_ALONE


@pytest.fixture(autouse=True)
def short_interval(monkeypatch):
    monkeypatch.setattr(deadline, "INTERVAL", 0.005)


def hang():
    threading.Event().wait()


@pytest.mark.parametrize("left", [math.inf, deadline.RESERVE + 1])
@pytest.mark.parametrize("code", [0, 1, 143])
def test_a_run_that_ends_in_time_keeps_its_exit_code_and_leaves_nothing_behind(left, code):
    before = signal.getsignal(signal.SIGTERM), threading.active_count()
    assert deadline.run_in_time(lambda: code, None, lambda: left) == code
    assert (signal.getsignal(signal.SIGTERM), threading.active_count()) == before


@pytest.mark.parametrize("error", [Terminated, KeyboardInterrupt, InputError("wrong")])
def test_an_error_or_a_signal_from_elsewhere_passes_through(error):
    def run():
        raise error

    with pytest.raises((KeyboardInterrupt, InputError)):
        deadline.run_in_time(run, None, lambda: 3600)


def test_a_run_that_is_stopped_before_it_has_a_report_blames_the_machine(tmp_path, capsys):
    def run():
        return click.command()(hang).main([], standalone_mode=False)

    assert deadline.run_in_time(run, tmp_path, lambda: deadline.RESERVE) == 3
    assert deadline.MESSAGE in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(("first", "code"), [("pass", 3), ("regression", 1)])
def test_a_stopped_run_leaves_a_report_that_says_why(project, monkeypatch, first, code):
    project.add_test(f"def test_first(): assert {first == 'pass'}")
    project.add_test("def test_hangs(): open('started', 'w').close(); time.sleep(600)")
    monkeypatch.chdir(project.root)
    for name, value in XDIST_ALONE.items():
        monkeypatch.setenv(name, value)
    out = project.root / "out"

    def run():
        return call(["run", "cpu", "--use-installed", "--out", str(out)])

    def time_left():
        return 0 if (project.root / "started").exists() else 3600

    assert deadline.run_in_time(run, out, time_left) == code
    report = json.loads((out / "report.json").read_text())
    assert [test["verdict"] for test in report["tests"]] == [first, "missing"]
    problems = [(problem["message"], problem["exit_code"]) for problem in report["problems"]]
    assert problems == [(deadline.MESSAGE, code)]
    assert deadline.MESSAGE in (out / "junit.xml").read_text()
    assert call(["report", str(out)]) == code
