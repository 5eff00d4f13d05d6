"""Whatever would make plain pytest red makes a run red, from any process and in any launch."""

import pytest

from tests.support.supervised import outcomes, run

pytestmark = pytest.mark.slow

DOUBLE_FREE = """
    class Buffer:
        def __del__(self): raise RuntimeError("double free")
    def test_leaves_garbage():
        import gc; gc.disable()
        buffer = Buffer(); buffer.cycle = buffer
"""


def messages(done):
    return " ".join(problem.message for problem in done.problems)


def test_a_session_that_fails_in_a_worker_alone_is_red(project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    project.add_test(DOUBLE_FREE)
    done = run(project, workers=2)
    assert (done.exit_code, outcomes(done)) == (1, {"test_leaves_garbage": "passed"})
    assert "double free" in done.problems[0].details


def test_a_later_launch_does_not_clear_an_objection(project):
    project.write("tests/conftest.py", """
        def pytest_sessionfinish(session):
            if any(item.name == "test_leaks" for item in session.items):
                session.exitstatus = 1
    """)  # fmt: skip
    project.add_test("def test_leaks(): pass\ndef test_apart(): pass")
    project.add_broken(test="*::test_apart", outcome="crashed", flaky=True)
    done = run(project, pytest_args=("--junitxml=j.xml",))
    assert (done.exit_code, "exit status to 1" in messages(done)) == (1, True)


@pytest.mark.parametrize(
    "in_retry", ["import atexit; atexit.register(os.abort)", "shared.append('broken')"]
)
def test_what_goes_wrong_beside_a_retry_that_passes_counts(project, in_retry):
    project.add_test(f"""
        @pytest.fixture(scope="module")
        def shared():
            state = []
            yield state
            assert not state
        def test_flaky(shared):
            if not os.path.exists("ran"):
                open("ran", "w").close()
                assert 0
            {in_retry}
    """)
    done = run(project, retries=1)
    assert (outcomes(done)["test_flaky"], done.exit_code) == ("passed", 1)


@pytest.mark.parametrize(
    ("flag", "workers"), [("shouldstop", 0), ("shouldfail", 0), ("shouldstop", 1)]
)
def test_a_plugin_that_stops_the_session_is_obeyed_and_named(project, flag, workers):
    hook = f"def pytest_runtest_teardown(item): item.session.{flag} = 'enough'"
    project.write("tests/conftest.py", hook)
    project.add_test("def test_a(): pass\ndef test_b(): pass")
    done = run(project, workers=workers)
    assert outcomes(done) == {"test_a": "passed", "test_b": "not-run"}
    assert "stopped the run: enough" in messages(done)


def test_a_conftest_that_fails_in_the_workers_alone_is_blamed_at_once(project):
    project.write("tests/conftest.py", "import os\nassert 'PYTEST_XDIST_WORKER' not in os.environ")
    project.add_test("def test_a(): pass")
    done = run(project, workers=2)
    assert (outcomes(done), done.exit_code) == ({"tests": "error"}, 1)


@pytest.mark.parametrize("dist", ["load", "loadscope", "worksteal"])
@pytest.mark.parametrize("ending", ["raise ValueError('leak')", "os._exit(0)", "os.abort()"])
def test_workers_that_all_go_down_at_their_end_are_not_replaced_for_ever(project, ending, dist):
    conftest = f"""
        import os, pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_sessionfinish(session):
            yield
            if hasattr(session.config, "workerinput"):
                with open("endings", "a") as endings: endings.write("x")
                if os.path.getsize("endings") < 12: {ending}
    """
    project.write("tests/conftest.py", conftest)
    project.write("pytest.ini", f"[pytest]\naddopts = --dist {dist}")
    project.add_test("def test_a(): pass\ndef test_b(): pass")
    done = run(project, workers=2)
    assert (done.exit_code, outcomes(done)) == (1, {"test_a": "passed", "test_b": "passed"})
    assert len((project.root / "endings").read_text()) <= 4


def test_a_shared_fixture_that_fails_after_an_early_stop_is_blamed_itself(project):
    project.add_test("""
        @pytest.fixture(scope="session", autouse=True)
        def database():
            yield
            raise RuntimeError("teardown")
        @pytest.mark.xfail(strict=True)
        def test_a(): pass
        def test_b(): pass
    """)
    done = run(project, pytest_args=("-x",))
    assert outcomes(done) == {"fixture:database": "error", "test_a": "passed", "test_b": "not-run"}
    assert not done.problems


def test_a_report_that_only_the_controller_fails_is_red(project):
    project.write("tests/conftest.py", """
        import os, pytest
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_logreport(report):
            if report.when == "call" and "PYTEST_XDIST_WORKER" not in os.environ:
                report.outcome, report.longrepr = "failed", "too slow"
            yield
    """)  # fmt: skip
    project.add_test("def test_a(): pass")
    assert run(project, workers=1).exit_code == 1


def test_a_worker_that_collects_more_tests_than_another_is_red(project):
    project.add_test("""
        @pytest.mark.parametrize("i", range(2 + int(os.getenv("PYTEST_XDIST_WORKER", "0")[-1])))
        def test_n(i): pass
    """)
    assert "different numbers of tests" in messages(run(project, workers=2))


def test_an_xfail_mark_covers_its_own_test_alone(project):
    project.add_test("""
        @pytest.fixture
        def own():
            yield
            raise RuntimeError("own")
        @pytest.fixture(scope="module")
        def device():
            yield
            raise RuntimeError("leaked")
        @pytest.mark.xfail(strict=True)
        def test_strict(own): pass
        @pytest.mark.xfail
        def test_last(device): assert 0
    """)
    assert project.run().verdicts == {
        "fixture:device": "regression",
        "test_strict": "fixed",
        "test_last": "broken",
    }


def test_an_xfail_mark_does_not_cover_the_teardown_of_the_previous_parameter(project):
    project.add_test("""
        @pytest.fixture(scope="module", params=["a", pytest.param("b", marks=pytest.mark.xfail)])
        def device(request):
            yield
            assert request.param == "b"
        def test_it(device): pass
    """)
    assert project.run().verdicts["fixture:device[0]"] == "regression"


def test_a_listed_failure_of_a_shared_fixture_does_not_hide_another_of_its_failures(project):
    project.add_test("""
        @pytest.fixture(scope="module")
        def device():
            errors = []
            yield errors
            raise errors[0]
        def test_a(device): device.append(KeyError())
        def test_apart(device): device.append(MemoryError())
    """)
    project.add_broken(test="*::fixture:device", raises="KeyError")
    project.add_broken(test="*::test_apart", outcome="crashed", flaky=True)
    assert project.run().verdicts["fixture:device"] == "regression"


@pytest.mark.parametrize("attempt", [0, 1])
def test_a_retry_never_clears_a_sticky_error(project, gpus, attempt):
    project.add_test(f"""
        def test_stray(device):
            device.compute()
            with open("attempts", "a") as file:
                number = file.tell()
                file.write(".")
            if number == {attempt}:
                device.write_out_of_bounds()
            assert number >= {attempt}
    """)
    done = project.run("gpu", "--retries", 3)
    assert (done.outcomes, done.code) == ({"test_stray": "crashed"}, 1)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stream_that_is_left_capturing_is_charged_to_its_test(project, gpus, workers):
    project.add_test("""
        @pytest.fixture
        def capturing(device):
            stream = device.begin_capture(blocking=True)
            yield
            device.end_capture(stream)
        def test_ends_it_in_teardown(capturing): pass
        def test_guilty(device):
            device.begin_capture()
            raise ValueError("in the capture")
        @pytest.mark.parametrize("i", range(6))
        def test_innocent(device, i): device.compute()
    """)
    done = project.run("gpu", "-n", workers)
    assert [name for name, verdict in done.verdicts.items() if verdict != "pass"] == ["test_guilty"]
    (failure,) = done.tests["test_guilty"]["failures"]
    assert ("capturing" in failure["message"], "in the capture" in failure["details"]) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("args", "code"),
    [((), 2), (("--ignore=nothing",), 2), (("-k", "test_a"), 0), (("--shard", "1/2"), 0)],
)
def test_a_whole_suite_of_skips_proves_nothing(project, args, code):
    project.add_test("def test_a(): pytest.skip('no card')\ndef test_b(): pytest.skip('no card')")
    done = project.run("cpu", *args)
    assert (done.code, "proves nothing: no card" in done.output) == (code, code == 2)


def test_shards_of_skips_prove_nothing_together_whatever_their_flags(project):
    project.add_test("def test_a(): pytest.skip()\ndef test_b(): pytest.skip()")
    shards = [project.run("cpu", "--shard", part, "--doctest-modules") for part in ("1/2", "2/2")]
    assert project.harness("report", *(shard.folder for shard in shards)).code == 2


def test_lf_knows_crashes_and_leaves_out_what_the_ledger_covers(project):
    project.add_test(
        "def test_crash(): os.abort()\ndef test_known(): assert 0\ndef test_ok(): pass"
    )
    project.run()
    project.add_broken(test="*::test_known")
    again = project.run(env={"PYTEST_ADDOPTS": "--lf"})
    assert (again.verdicts, again.report["filtered"]) == ({"test_crash": "regression"}, True)


def test_sw_stops_at_the_first_red_test_and_goes_on_from_there(project):
    project.add_test("""
        def test_known(): assert 0
        def test_red(): assert os.path.exists("mended")
        def test_later(): pass
    """)
    project.add_broken(test="*::test_known")
    assert list(project.run("cpu", "--sw").verdicts.values()) == ["broken", "regression", "missing"]
    project.write("mended", "")
    assert project.run("cpu", "--sw").verdicts == {"test_red": "pass", "test_later": "pass"}


def test_unpaired_quotes_in_pytest_addopts_are_the_inputs_problem(project):
    done = project.run(env={"PYTEST_ADDOPTS": "-k 'a"})
    assert (done.code, "PYTEST_ADDOPTS" in done.output) == (2, True)
    project.write("pytest.ini", "[pytest]\naddopts = -k 'a")
    done = project.run()
    assert (done.code, "closing quotation" in done.output) == (2, True), done.output


def test_a_check_of_a_green_session_is_made_although_a_retry_is_needed(project):
    project.write("tests/conftest.py", """
        def pytest_sessionfinish(session):
            if session.exitstatus == 0 and len(session.items) > 1:
                session.exitstatus = 6
    """)  # fmt: skip
    project.add_test("def test_a(): pass")
    project.add_test("def test_flaky(): assert os.path.exists('ran') or os.mkdir('ran')")
    done = run(project, retries=1)
    assert set(outcomes(done).values()) == {"passed"}
    assert "exit status to 6" in messages(done)


def test_a_retry_runs_the_tests_that_gave_up_because_of_the_failure(project):
    project.add_test("""
        done = []
        def test_first():
            assert os.path.exists("ran") or os.mkdir("ran")
            done.append(1)
        def test_second():
            if not done:
                pytest.xfail("the previous test failed")
            assert 1 == 2
    """)
    verdicts = project.run("cpu", "--retries", 1).verdicts
    assert verdicts == {"test_first": "flaky", "test_second": "regression"}


@pytest.mark.slow
def test_a_listed_timeout_does_not_hide_the_crash_of_a_shared_fixture_after_it(project):
    project.add_test("""
        @pytest.fixture(scope="module")
        def shared():
            yield
            os.abort()
        @pytest.mark.timeout(0.05)
        def test_hangs(shared): time.sleep(3600)
    """)
    project.add_broken(test="*::test_hangs", outcome="timeout")
    run = project.run("cpu", "-n", 0, plugins=["pytest_timeout"])
    assert (run.outcomes["fixture:shared"], run.code) == ("crashed", 1)
