"""Whatever goes wrong, the guilty party is named and all other tests run."""

import random
import shutil

import psutil
import pytest

from harness.model import test_ids
from harness.runner.launch import launch, timeouts, wrappers
from tests.cases.events import wait_for
from tests.support.project import REPO
from tests.support.supervised import outcomes, run, skip_pretended_time

GUILTY = {
    "test_guilty_segfault": ("crashed", "SIGSEGV"),
    "test_guilty_abort": ("crashed", "SIGABRT"),
    "test_guilty_os_exit_0": ("crashed", "exit"),
    "test_guilty_sigkill": ("crashed", "SIGKILL"),
    "test_guilty_hang_c_gil": ("timeout", None),
    "test_guilty_hang_python_sleep": ("timeout", None),
    "test_guilty_fixture_setup_crash": ("crashed", "SIGSEGV"),
    "test_guilty_fixture_teardown_crash": ("crashed", "SIGSEGV"),
    "test_guilty_crash_with_forked_child": ("crashed", "SIGSEGV"),
    "test_guilty_sys_exit_0": ("error", "SystemExit"),
    "test_guilty_fail_printing_50mb": ("failed", "Failed"),
}
serial_and_parallel = pytest.mark.parametrize("workers", [0, 2])


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2, 4])
def test_each_kind_of_fault_blames_its_own_test_alone(project, workers):
    shutil.copy(REPO / "tests/cases/faults.py", project.root / "tests/test_faults.py")
    project.write("tests/conftest.py", """
        import pytest
        def pytest_itemcollected(item):
            if "hang" not in item.name:  # on a busy disk, printing 50 MB takes seconds
                item.add_marker(pytest.mark.timeout(100))
    """)  # fmt: skip
    done = run(project, workers=workers, timeout=4)
    red = {test_ids.split(r.id)[1]: r for r in done.tests if r.verdict != "pass"}
    assert {n: (r.outcome, r.failures[0].raises or None) for n, r in red.items()} == GUILTY
    assert len(done.tests) == 44
    assert not done.problems
    assert "in test_guilty_hang_c_gil" in red["test_guilty_hang_c_gil"].failures[0].details
    assert red["test_guilty_fixture_teardown_crash"].failures[0].phase == "teardown"
    assert len(red["test_guilty_fail_printing_50mb"].output) < 10_000


FAULTS = {
    "pass": "passed",
    "pytest.skip('no')": "skipped",
    "assert 0": "failed",
    "raise OSError": "error",
    "sys.exit(0)": "error",
    "raise KeyboardInterrupt": "error",
    "os.abort()": "crashed",
    "os._exit(0)": "crashed",
    "os.killpg(0, 9)": "crashed",
    "request.addfinalizer(os.abort)": "crashed",
    "request.addfinalizer(lambda: 1 / 0)": "error",
    "os.closerange(0, 200); os.abort()": "crashed",
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_no_mix_of_faults_loses_repeats_or_misblames_a_result(project, seed):
    rng = random.Random(seed)
    log = project.root / "ran"
    expected = {}
    for index in range(24):
        body = rng.choice(list(FAULTS)) if rng.random() < 0.4 else "pass"
        expected[f"test_{index}"] = FAULTS[body]
        mark = f"open({str(log)!r}, 'a').write('{index} ')"
        project.add_test(f"def test_{index}(request): {mark}; {body}", f"test_{index % 3}.py")
    dist = ("load", "loadfile", "worksteal")[seed // 2]
    done = run(project, workers=(0, 2, 3, 2, 2, 3)[seed], pytest_args=(f"--dist={dist}",))
    assert outcomes(done) == expected
    assert sorted(map(int, log.read_text().split())) == list(range(24))
    assert not done.problems


@pytest.mark.slow
def test_a_hundred_crashers_among_a_thousand_tests_give_a_thousand_right_results(project):
    project.add_test("""
        @pytest.mark.parametrize("i", range(1000))
        def test_n(i):
            if i % 10 == 3:
                os._exit(1)
    """)
    expected = {f"test_n[{i}]": "crashed" if i % 10 == 3 else "passed" for i in range(1000)}
    assert outcomes(run(project, workers=2)) == expected


@pytest.mark.slow
@serial_and_parallel
def test_a_crash_keeps_its_last_output_and_its_stack(project, workers):
    project.add_test("""
        def launch_kernel():
            os.write(2, b"from C")
            os.abort()
        def test_boom():
            print("last words", flush=True)
            launch_kernel()
    """)
    (result,) = run(project, workers=workers).tests
    assert "last words" in result.output
    assert "from C" in result.output
    assert "in launch_kernel" in result.failures[0].details
    assert "_pytest" not in result.failures[0].details


@pytest.mark.slow
def test_long_last_output_is_cut_at_a_line(project):
    project.add_test("def test_boom(): os.write(1, b'a whole line\\n' * 1000); os.abort()")
    assert set(run(project, workers=0).tests[0].output.splitlines()[1:]) == {"a whole line"}


@pytest.mark.slow
@serial_and_parallel
def test_faults_at_import_are_charged_to_their_modules(project, workers, monkeypatch):
    skip_pretended_time(project, monkeypatch)
    project.add_test("os.abort()", "test_a.py")
    project.add_test("import absent", "test_b.py")
    project.add_test("sys.exit(0)", "test_c.py")
    project.add_test("import events; events.pretend_to_take(999)", "test_d.py")
    project.add_test("pytest.importorskip('absent')", "test_e.py")
    project.add_test("def test_fine(): pass", "test_f.py")
    done = run(project, workers=workers, timeout=120)
    assert outcomes(done) == {
        "tests/test_a.py": "crashed",
        "tests/test_b.py": "error",
        "tests/test_c.py": "error",
        "tests/test_d.py": "timeout",
        "tests/test_e.py": "skipped",
        "test_fine": "passed",
    }
    assert done.tests[1].failures[0].raises == "ModuleNotFoundError"
    assert not done.problems


@pytest.mark.slow
@serial_and_parallel
def test_naming_a_test_in_a_module_that_fails_to_import_blames_the_module(project, workers):
    project.add_test("import absent", "test_a.py")
    project.add_test("def test_fine(): pass\ndef test_other(): pass", "test_b.py")
    args = ("tests/test_a.py::test_x", "tests/test_b.py::test_fine")
    done = run(project, workers=workers, pytest_args=args)
    assert outcomes(done) == {"tests/test_a.py": "error", "test_fine": "passed"}
    assert done.exit_code == 1


@pytest.mark.slow
def test_a_conftest_that_fails_to_import_is_the_codes_problem(project):
    project.write("tests/conftest.py", "import absent")
    project.add_test("def test_a(): pass")
    done = run(project)
    assert outcomes(done) == {"tests": "error"}
    assert done.tests[0].failures[0].raises == "ModuleNotFoundError"
    assert done.exit_code == 1


@serial_and_parallel
def test_a_conftest_that_crashes_is_charged_to_the_run(project, workers):
    project.write("tests/conftest.py", "import os; os.abort()")
    project.add_test("def test_a(): pass")
    done = run(project, workers=workers)
    assert (done.exit_code, done.tests) == (1, ())
    assert "SIGABRT before any test" in done.problems[0].message
    assert "conftest.py" in done.problems[0].details


@pytest.mark.slow
@serial_and_parallel
def test_a_crash_at_exit_is_charged_to_the_run(project, workers):
    project.add_test("import atexit\ndef test_a(): atexit.register(os.abort)")
    done = run(project, workers=workers)
    assert (outcomes(done), done.exit_code) == ({"test_a": "passed"}, 1)
    assert "SIGABRT at exit" in done.problems[0].message


@pytest.mark.slow
@serial_and_parallel
def test_a_death_between_tests_blames_none(project, workers):
    project.write("tests/conftest.py", """
        import os, pytest
        class Late:
            @pytest.hookimpl(hookwrapper=True, tryfirst=True)
            def pytest_runtest_protocol(self, item):
                yield
                if item.name == "test_n[1]":
                    os.abort()
        def pytest_configure(config):
            config.pluginmanager.register(Late())
    """)  # fmt: skip
    project.add_test("@pytest.mark.parametrize('i', range(6))\ndef test_n(i): pass")
    done = run(project, workers=workers)
    assert list(outcomes(done).values()) == ["passed"] * 6
    assert "between tests" in done.problems[0].message


@pytest.mark.slow
@serial_and_parallel
def test_a_shared_fixture_that_dies_in_teardown_is_blamed_and_not_the_last_test(project, workers):
    project.add_test("""
        @pytest.fixture(scope="module")
        def pool():
            yield
            os.abort()
        def test_a(pool): pass
        def test_b(pool): assert 0
    """)
    project.add_test("def test_c(): pass", "test_later.py")
    assert outcomes(run(project, workers=workers)) == {
        "fixture:pool": "crashed",
        "test_a": "passed",
        "test_b": "failed",
        "test_c": "passed",
    }


@pytest.mark.slow
def test_shared_fixtures_that_raise_in_teardown_are_blamed_whatever_the_retries(project):
    project.add_test("""
        @pytest.fixture(scope="module")
        def pool():
            yield
            raise ValueError("leaked")
        def test_a(pool): pass
        def test_b(): pass
    """)
    project.add_test("""
        @pytest.fixture
        def own():
            yield
            raise KeyError
        def test_c(own): pass
    """, "test_later.py")  # fmt: skip
    done = run(project, workers=0, retries=1)
    assert outcomes(done) == {
        "fixture:pool": "error",
        "test_a": "passed",
        "test_b": "passed",
        "test_c": "error",
    }
    assert (done.tests[0].failures[0].message, done.tests[0].verdict) == ("leaked", "regression")


@pytest.mark.slow
def test_a_parameter_that_reads_like_a_fixtures_id_names_its_own_test(project):
    project.add_test("@pytest.mark.parametrize('x', ['a::fixture:b', 'c'])\ndef test_n(x): pass")
    done = run(project, only=("tests/test_it.py::test_n[a::fixture:b]",))
    assert outcomes(done) == {"test_n[a::fixture:b]": "passed"}


@pytest.mark.slow
def test_a_shared_fixture_that_dies_in_setup_is_named_and_not_tried_for_every_test(project):
    project.add_test("""
        @pytest.fixture(scope="session")
        def pool():
            with open("tries", "a") as tries:
                tries.write("x")
            os.abort()
        @pytest.mark.parametrize("i", range(20))
        def test_n(pool, i): pass
        def test_other(): pass
    """)
    done = run(project, workers=0)
    assert list(outcomes(done).values()) == ["crashed"] * 20 + ["passed"]
    assert {r.failures[0].message for r in done.tests[:20]} == {
        "the fixture 'pool' died of SIGABRT in setup"
    }
    assert project.read("tries") == "xx"


@pytest.mark.slow
def test_a_tests_own_time_limit_beats_the_suites(project, monkeypatch):
    skip_pretended_time(project, monkeypatch)
    project.configure(timeout=120)
    project.add_test("""
        import events
        @pytest.mark.timeout(600)
        def test_slow(): events.pretend_to_take(300)
        def test_hang(): events.pretend_to_take(300)
    """)
    assert outcomes(run(project, workers=0)) == {"test_slow": "passed", "test_hang": "timeout"}


@pytest.mark.slow
def test_a_timeout_mark_is_obeyed_or_refused_and_never_ignored(project):
    project.add_test("""
        @pytest.mark.timeout(seconds=0.2)
        def test_named(): time.sleep(30)
        @pytest.mark.timeout("5m")
        def test_typo(): pass
        @pytest.mark.timeout(method="thread")
        def test_no_limit(): pass
    """)
    done = run(project, workers=0)
    expected = {"test_named": "timeout", "test_typo": "error", "test_no_limit": "passed"}
    assert outcomes(done) == expected
    assert "a number of seconds, not '5m'" in done.tests[1].failures[0].message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "step", "starts"),
    [(launch, "_signal", 1), (wrappers, "kill_group", 2)],
    ids=["asked-for-stacks", "killed"],
)
def test_a_test_that_ends_just_past_its_limit_gets_no_other_blamed(
    project, monkeypatch, module, step, starts
):
    skip_pretended_time(project, monkeypatch)
    project.add_test("""
        import events
        @pytest.mark.timeout(0.1)
        def test_close(): events.wait_for("overdue")
        def test_innocent():
            open("starts", "a").write("x")
            events.announce("next-test-runs")
            events.pretend_to_take(0)  # It runs on until the supervisor has looked again.
    """)
    take_step = getattr(module, step)

    def take_step_too_late(*args):
        (project.root / "overdue").touch()
        wait_for(project.root / "next-test-runs")
        take_step(*args)

    monkeypatch.setattr(module, step, take_step_too_late)
    monkeypatch.setattr(timeouts, "STACK_SECONDS", 0)
    assert outcomes(run(project, workers=0)) == {"test_close": "passed", "test_innocent": "passed"}
    assert len(project.read("starts")) == starts


@pytest.mark.slow
@serial_and_parallel
def test_leftover_children_are_ended_and_charged_to_their_tests(project, workers):
    project.add_test("""
        import subprocess
        def test_daemon():
            child = subprocess.Popen(["sleep", "99"], start_new_session=True)
            open("daemon", "w").write(str(child.pid))
        def test_tidy():
            subprocess.run(["true"])
    """)
    done = run(project, workers=workers)
    assert [bool(result.notes) for result in done.tests] == [True, False]
    pid = int(project.read("daemon"))
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.slow
def test_pytest_exit_with_code_0_is_not_green(project):
    project.add_test("def test_a(): pytest.exit('enough', returncode=0)\ndef test_b(): pass")
    done = run(project, workers=0)
    assert (outcomes(done), done.exit_code) == ({"test_a": "error", "test_b": "not-run"}, 1)


@pytest.mark.slow
@serial_and_parallel
def test_ids_that_differ_in_each_process_still_get_one_result_each(project, workers):
    project.add_test("""
        def test_boom(): os.abort()
        @pytest.mark.parametrize("name", [os.urandom(4).hex() for _ in range(3)])
        def test_random(name): pass
    """)
    assert list(outcomes(run(project, workers=workers)).values()) == ["crashed", *["passed"] * 3]
