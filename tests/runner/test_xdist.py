"""Trouble in xdist or in its controller blames no test, and hides no failure."""

import pytest

from harness.runner.launch import blame
from tests.support.supervised import outcomes, run


def test_the_death_of_xdists_controller_blames_no_running_test(project):
    project.add_test("""
        @pytest.mark.parametrize("i", range(6))
        def test_n(i):
            if i == 1 and not os.path.exists("once"):
                open("once", "w").close()
                os.kill(os.getppid(), 9)
                time.sleep(30)
    """)
    done = run(project, workers=2)
    assert list(outcomes(done).values()) == ["passed"] * 6
    assert done.exit_code == 1


#: The wait is longer than the supervisor's for an exit status, unless that is collected at once.
REAPED = """
    import os, pathlib, time
    def note_pid():
        pathlib.Path("pid").write_text(str(os.getpid()))
    def wait_until_reaped():
        for _ in range(900):
            try:
                os.kill(int(pathlib.Path("pid").read_text()), 0)
            except ProcessLookupError:
                return
            except (FileNotFoundError, ValueError):
                pass
            time.sleep(0.1)
"""


def test_a_crash_keeps_its_signal_while_xdists_controller_is_busy(project):
    project.write("tests/conftest.py", REAPED + """
    def pytest_runtest_logstart(nodeid):
        if "PYTEST_XDIST_WORKER" not in os.environ and nodeid.endswith("boom"):
            wait_until_reaped()
    """)  # fmt: skip
    project.add_test(REAPED)
    project.add_test("def test_boom(): note_pid(); os.abort()\ndef test_fine(): pass")
    assert run(project, workers=2).tests[0].failures[0].raises == "SIGABRT"


def test_a_worker_that_is_slow_to_die_keeps_its_signal(project):
    project.add_test(REAPED)
    project.add_test("""
        import signal
        def test_boom():
            note_pid()
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # execnet's, when its pipes are gone
            os.closerange(0, 200)  # xdist takes it for dead from here on
            time.sleep(5.5)
            os.abort()
        def test_long(): wait_until_reaped()
    """)
    assert run(project, workers=2).tests[0].failures[0].raises == "SIGABRT"


def test_sending_tests_to_a_worker_that_has_just_died_disturbs_no_other(project):
    project.write("tests/conftest.py", """
        import os, time
        from xdist.workermanage import WorkerController
        hear = WorkerController.process_from_remote
        def hear_of_deaths_late(node, message):
            time.sleep(0 if isinstance(message, tuple) else 1.5)
            hear(node, message)
        WorkerController.process_from_remote = hear_of_deaths_late
        def pytest_runtest_logfinish(nodeid):
            if "PYTEST_XDIST_WORKER" not in os.environ and nodeid.endswith("[4]"):
                time.sleep(0.5)
    """)  # fmt: skip
    project.add_test("""
        @pytest.mark.parametrize("i", range(32))
        def test_n(i):
            open("ran", "a").write(f"{i} ")
            if i == 0:
                time.sleep(6.5)
            if i == 6:
                os.abort()
    """)
    done = run(project, workers=2)
    assert outcomes(done) == {f"test_n[{i}]": "crashed" if i == 6 else "passed" for i in range(32)}
    assert sorted(map(int, project.read("ran").split())) == list(range(32))
    assert not done.problems


@pytest.mark.parametrize("on_interrupt", ["raise", "time.sleep(60)"])
def test_an_error_in_xdists_controller_blames_no_running_test(project, on_interrupt):
    project.write("tests/conftest.py", """
        import os, time
        def pytest_runtest_logstart():
            if "PYTEST_XDIST_WORKER" not in os.environ and not os.path.exists("failed"):
                while not os.path.exists("running"):
                    time.sleep(0.01)
                open("failed", "w").close()
                raise RuntimeError("a plugin's bug")
    """)  # fmt: skip
    project.add_test(f"""
        def test_long():
            if not os.path.exists("running"):
                try:
                    open("running", "w").close()
                    time.sleep(60)
                except KeyboardInterrupt:
                    {on_interrupt}
        def test_short(): pass
    """)
    done = run(project, workers=2)
    assert outcomes(done) == {"test_long": "passed", "test_short": "passed"}
    assert done.exit_code == 1
    assert "a plugin's bug" in done.problems[0].details


@pytest.mark.parametrize("hook", ["testnodedown(error)", "handlecrashitem()"])
def test_a_known_crash_does_not_excuse_a_plugins_error_in_the_controller(project, hook):
    project.write("tests/conftest.py", f"def pytest_{hook}: raise RuntimeError('a bug')")
    project.add_test("def test_known(): os.abort()\ndef test_known_too(): os.abort()")
    project.add_broken(test="*::test_known*", outcome="crashed")
    done = run(project, workers=2)
    assert [result.verdict for result in done.tests] == ["broken", "broken"]
    assert [problem.message for problem in done.problems] == [
        "xdist's controller stopped with RuntimeError: a bug"
    ]
    assert "conftest.py" in done.problems[0].details


@pytest.mark.parametrize(
    ("statement", "runs_on"),
    [("pytest.exit('enough', returncode=0)", False), ("raise KeyboardInterrupt('enough')", True)],
)
def test_a_plugin_that_ends_the_session_in_the_controller_is_heard(project, statement, runs_on):
    project.write("tests/conftest.py", f"""
        import os, pytest
        def pytest_runtest_logstart():
            if "PYTEST_XDIST_WORKER" not in os.environ and not os.path.exists("once"):
                open("once", "w").close()
                {statement}
    """)  # fmt: skip
    project.add_test("@pytest.mark.parametrize('i', range(40))\ndef test_n(i): pass")
    done = run(project, workers=2)
    assert (done.exit_code, "enough" in done.problems[0].message) == (1, True)
    assert ("not-run" not in outcomes(done).values()) == runs_on


def test_a_crash_of_the_controller_is_told_from_a_workers(project):
    project.write("tests/conftest.py", """
        import os
        def pytest_sessionfinish():
            if "PYTEST_XDIST_WORKER" not in os.environ:
                os.abort()
    """)  # fmt: skip
    project.add_test("def test_a(): pass")
    (problem,) = run(project, workers=2).problems
    assert problem.message == "xdist's controller died of SIGABRT; no test is to blame"
    assert "in pytest_sessionfinish" in problem.details


QUICK_EXIT = "from xdist.workermanage import NodeManager; NodeManager.EXIT_TIMEOUT = 0.5"


def test_a_workers_exit_has_the_harnesss_time_limit_and_not_xdists(project, monkeypatch):
    monkeypatch.setattr(blame, "MIN_LIMIT_OUTSIDE_TESTS", 12)
    project.write("tests/conftest.py", QUICK_EXIT)
    project.add_test("""
        import atexit
        def close_the_pool(): time.sleep(99)
        def test_a(): atexit.register(close_the_pool)
    """)
    (problem,) = run(project, workers=2, timeout=12).problems
    assert "hung for more than 12 s at exit" in problem.message
    assert "in close_the_pool" in problem.details


def test_a_forked_child_that_holds_a_workers_pipes_does_not_hang_the_run(project):
    project.write("tests/conftest.py", QUICK_EXIT)
    project.add_test("""
        def test_a():
            if not os.fork():
                time.sleep(99)
    """)
    done = run(project, workers=2, timeout=30)
    assert done.exit_code == 0
    assert "left a process running" in done.tests[0].notes[0]


def test_running_each_test_on_every_worker_is_refused(project):
    project.add_test("def test_a(): assert os.environ['PYTEST_XDIST_WORKER'] == 'gw0'")
    done = run(project, workers=2, pytest_args=("--dist=each",))
    assert (done.exit_code, done.tests) == (2, ())
    assert "--dist each" in done.problems[0].message


def test_a_group_stays_out_of_the_ids_that_the_ledger_matches(project):
    project.add_test("""
        pytestmark = pytest.mark.xdist_group("g")
        def test_mended(): pass
        def test_fine(): pass
    """)
    project.add_broken(test="tests/test_it.py::test_mended")
    done = run(project, workers=2, pytest_args=("--dist=loadgroup",))
    assert {result.id: result.verdict for result in done.tests} == {
        "tests/test_it.py::test_mended": "fixed",
        "tests/test_it.py::test_fine": "pass",
    }
