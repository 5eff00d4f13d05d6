"""Trouble in xdist or in its controller blames no test, and hides no failure."""

import pytest

from tests.support.supervised import add_events, outcomes, run, skip_pretended_time

pytestmark = pytest.mark.slow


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


def test_a_crash_keeps_its_signal_while_xdists_controller_is_busy(project):
    add_events(project)
    project.write("tests/conftest.py", """
        import events
        def pytest_runtest_logstart(nodeid):
            if not events.is_worker() and nodeid.endswith("boom"):
                events.wait_until_reaped()
    """)  # fmt: skip
    project.add_test("""
        import events
        def test_boom(): events.note_pid(); os.abort()
        def test_fine(): pass
    """)
    assert run(project, workers=2).tests[0].failures[0].raises == "SIGABRT"


def test_a_worker_that_is_slow_to_die_keeps_its_signal(project):
    add_events(project)
    project.write("tests/conftest.py", """
        import events, pytest
        from _harness_plugin import xdist_controller
        xdist_controller._REAP_SECONDS = 0
        @pytest.hookimpl(hookwrapper=True)
        def pytest_testnodedown():
            yield
            events.announce("controller-went-on")
    """)  # fmt: skip
    project.add_test("""
        import events, signal
        def test_boom():
            events.note_pid()
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # execnet's, when its pipes are gone
            os.closerange(0, 200)  # xdist takes it for dead from here on
            events.wait_for("controller-went-on")
            os.abort()
        def test_long(): events.wait_until_reaped()
    """)
    assert run(project, workers=2).tests[0].failures[0].raises == "SIGABRT"


def test_sending_tests_to_a_worker_that_has_just_died_disturbs_no_other(project):
    # One worker starts with tests 0 to 3, and the other with 4 to 7. The controller is held at
    # test 4 until that worker has died in 6, and hears of the death only after a failed send.
    add_events(project)
    project.write("tests/conftest.py", """
        import events
        from xdist.scheduler import LoadScheduling
        from xdist.workermanage import WorkerController

        def pytest_runtest_logfinish(nodeid):
            if not events.is_worker() and nodeid.endswith("[4]"):
                events.wait_until_reaped()

        complete = LoadScheduling.mark_test_complete
        def complete_in_no_time(scheduler, node, index, duration):
            complete(scheduler, node, index, 0)  # After a slow test, xdist would send no more.
        LoadScheduling.mark_test_complete = complete_in_no_time

        send = WorkerController.sendcommand
        def send_and_tell(node, name, **arguments):
            try:
                send(node, name, **arguments)
            except OSError:
                events.announce(f"failed-to-send-{name}")
                raise
        WorkerController.sendcommand = send_and_tell

        hear = WorkerController.process_from_remote
        def hear_of_deaths_late(node, message):
            if not isinstance(message, tuple):
                events.wait_for("failed-to-send-runtests")
            hear(node, message)
        WorkerController.process_from_remote = hear_of_deaths_late

        def pytest_testnodedown():
            events.announce("controller-went-on")
    """)  # fmt: skip
    project.add_test("""
        import events
        @pytest.mark.parametrize("i", range(32))
        def test_n(i):
            open("ran", "a").write(f"{i} ")
            if i == 0:
                events.wait_for("controller-went-on")
            if i == 6:
                events.note_pid()
                os.abort()
    """)
    done = run(project, workers=2)
    assert (project.root / "failed-to-send-runtests").exists()
    assert outcomes(done) == {f"test_n[{i}]": "crashed" if i == 6 else "passed" for i in range(32)}
    assert sorted(map(int, project.read("ran").split())) == list(range(32))
    assert not done.problems


@pytest.mark.parametrize(
    ("on_interrupt", "seconds_until_kill"), [("raise", 60), ("time.sleep(60)", 0.1)]
)
def test_an_error_in_xdists_controller_blames_no_running_test(
    project, on_interrupt, seconds_until_kill
):
    add_events(project)
    project.write("tests/conftest.py", f"""
        import events, os
        from xdist.workermanage import NodeManager
        def pytest_runtest_logstart():
            if not events.is_worker() and not os.path.exists("failed"):
                events.wait_for("running")
                events.announce("failed")
                NodeManager.EXIT_TIMEOUT = {seconds_until_kill}
                raise RuntimeError("a plugin's bug")
    """)  # fmt: skip
    project.add_test(f"""
        import events
        from execnet.gateway_base import WorkerPool
        def skip_the_five_seconds_before_execnet_interrupts():
            wait = WorkerPool.waitall
            WorkerPool.waitall = lambda pool, timeout=None: timeout != 5 and wait(pool, timeout)
        def test_long():
            if not os.path.exists("running"):
                skip_the_five_seconds_before_execnet_interrupts()
                try:
                    events.announce("running")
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


QUICK_EXIT = "from xdist.workermanage import NodeManager; NodeManager.EXIT_TIMEOUT = 0.1"


def test_a_workers_exit_has_the_harnesss_time_limit_and_not_xdists(project, monkeypatch):
    skip_pretended_time(project, monkeypatch)
    project.write("tests/conftest.py", f"""
        import events
        {QUICK_EXIT}
        def pytest_unconfigure():
            if not events.is_worker():
                events.announce("xdist-gave-up")
    """)  # fmt: skip
    project.add_test("""
        import atexit, events
        def close_the_pool():
            events.wait_for("xdist-gave-up")
            events.pretend_to_take(999)
        def test_a(): atexit.register(close_the_pool)
    """)
    (problem,) = run(project, workers=2, timeout=120).problems
    assert "hung for more than 120 s at exit" in problem.message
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


def test_a_pytest_that_these_tests_start_has_no_folders_of_other_runs_to_delete(
    project, tmp_path_factory
):
    project.add_test("def test_a(tmp_path): open('where', 'w').write(str(tmp_path))")
    assert run(project, workers=2).exit_code == 0
    assert project.read("where").startswith(f"{tmp_path_factory.getbasetemp()}/")
