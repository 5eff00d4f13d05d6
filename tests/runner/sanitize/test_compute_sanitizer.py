"""Runs under a double of compute-sanitizer, which replays reports that the real one has made."""

import pytest

from tests.support.cuda import recorded_log

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def doubles(gpus):
    gpus.add_cupy()
    gpus.add_compute_sanitizer()


@pytest.mark.parametrize("workers", [0, 2])
def test_a_crash_and_a_hang_are_named_as_without_it(project, workers):
    project.add_test("""
        import cupy, signal
        def test_crash(): os.kill(os.getpid(), signal.SIGSEGV)
        @pytest.mark.timeout(0.01)
        def test_hang(): time.sleep(3600)
        def test_fine(): cupy.ones(3); assert os.environ["DOUBLE_TOOL"] == "memcheck"
    """)
    run = project.run("gpu", "--sanitize", "memcheck", "-n", workers)
    expected = {"test_crash": "crashed", "test_hang": "timeout", "test_fine": "passed"}
    assert run.outcomes == expected, run.output
    assert run.tests["test_crash"]["failures"][0]["raises"] == "SIGSEGV"
    hang = run.tests["test_hang"]["failures"][0]
    assert (hang["message"], "test_hang" in hang["details"]) == (
        "the test hung for more than 0.2 s",
        True,
    )
    assert not [line for line in run.report["warnings"] if "left a process" in line]


def add_reporting_test(project, name, tool, log, body="cupy.ones(16)"):
    """Add a test during which the double writes a recorded log, if it runs as this tool."""
    project.add_test(f"""
        import cupy
        def {name}():
            {body}
            if os.environ.get("DOUBLE_TOOL") == {tool!r}:
                cupy.report({recorded_log(log)!r})
    """)


def kinds(run):
    return {
        name: [(one["finding"]["kind"], one["finding"].get("kernel")) for one in test["failures"]]
        for name, test in run.tests.items()
        if "failures" in test
    }


def test_all_runs_each_tool_and_gives_each_test_one_result(project):
    overrun = (
        "cupy.write(cupy.ones(4000).data.ptr + 4000 * (os.getenv('HARNESS_SANITIZE') == 'guard'))"
    )
    add_reporting_test(project, "test_overrun", "memcheck", "overrun", overrun)
    add_reporting_test(project, "test_race", "racecheck", "race")
    add_reporting_test(project, "test_innocent", "memcheck", "clean")
    add_reporting_test(project, "test_barrier", "synccheck", "barrier")
    project.add_broken(test=["*::test_race", "*::test_innocent"], when={"sanitize": "racecheck"})
    project.add_broken(test="*::test_barrier", when={"sanitize": "synccheck"})
    run = project.run("gpu", "--sanitize", "all", "-n", 0)
    assert kinds(run) == {
        "test_overrun": [("write past the end", "scale")],
        "test_race": [("race in shared memory", "scale")],
        "test_barrier": [("barrier error", "scale")],
    }
    assert list(run.verdicts.values()) == ["regression", "broken", "fixed", "broken"]
    assert "thread (232,0,0) of block (3,0,0)" in run.output


@pytest.mark.parametrize("setting", ["-n 2", "-p no:xdist.plugin"])
def test_the_process_that_runs_a_test_is_under_it_whatever_the_project_says(project, setting):
    project.write("pytest.ini", f"[pytest]\naddopts = {setting}\n")
    project.add_test("""
        import cupy
        def test_settings():
            cupy.ones(1)
            assert os.environ["DOUBLE_TOOL"] == os.environ["HARNESS_SANITIZE"] == "racecheck"
            assert os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] == "1"
            assert os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] == "platform"
            assert "-lineinfo" in cupy.cuda.compiler._compile_module_with_cache("", ())
    """)
    add_reporting_test(project, "test_race", "racecheck", "race")
    project.add_broken(test="*::test_race", raises="Race")
    run = project.run("gpu", "--sanitize", "racecheck", *(() if "-n" in setting else ("-n", 2)))
    assert run.verdicts == {"test_settings": "pass", "test_race": "broken"}, run.output


def test_pytest_timeouts_limit_is_stretched_too(project):
    project.add_test("""
        import cupy, signal
        @pytest.mark.timeout(100)
        def test_it(): cupy.ones(1); assert signal.getitimer(signal.ITIMER_REAL)[0] > 1000
    """)
    run = project.run("gpu", "--sanitize", "memcheck", "-n", 0, plugins=["pytest_timeout"])
    assert run.code == 0, run.output


def test_a_program_that_is_absent_refuses_the_gpu_or_fails_later_is_exit_3(project):
    project.add_test("""
        import cupy
        def test_it(): cupy.ones(1); cupy.report("========= Error: The tool ran out of memory\\n")
    """)
    cases = {
        "which is no program": {"HARNESS_COMPUTE_SANITIZER": "absent"},
        "GPU: Error: Device not supported": {
            "DOUBLE_REFUSAL": "========= Error: Device not supported\n"
        },
        "proves nothing: Error: The tool ran out": {},
    }
    for words, variables in cases.items():
        run = project.run("gpu", "--sanitize", "memcheck", "-n", 0, env=variables)
        assert (run.code, words in " ".join(run.output.split())) == (3, True), run.output
        assert "pass" not in run.verdicts.values()


def test_the_guards_guess_at_unwritten_memory_stands_only_if_initcheck_confirms_it(project):
    body = "x = cupy.empty(16); assert os.getenv('HARNESS_SANITIZE') != 'guard'"
    add_reporting_test(project, "test_reads_it", "initcheck", "unwritten", body)
    add_reporting_test(project, "test_only_holds_it", "initcheck", "clean", body)
    run = project.run("gpu", "--sanitize", "guard", "-n", 0)
    [read], [held] = (test["failures"] for test in run.tests.values())
    assert (read["finding"]["kind"], read["finding"]["size"]) == ("use of unwritten memory", 16)
    assert "finding" not in held
    assert all(test["only_sanitized"] for test in run.tests.values())


def test_a_race_is_found_before_and_after_a_fallback(project):
    project.add_test(f"""
        import cupy
        def race():
            if os.getenv("DOUBLE_TOOL"): cupy.report({recorded_log("race")!r})
        @pytest.fixture
        def ipc_at_the_end():
            yield
            cupy.cuda.runtime.ipcGetMemHandle(0)
        def test_before(ipc_at_the_end):
            if os.getenv("PYTORCH_NO_CUDA_MEMORY_CACHING"): race()
        def test_after(): cupy.cuda.runtime.ipcGetMemHandle(0); race()
    """)
    project.add_broken(test="tests", raises="Race")
    run = project.run("gpu", "--sanitize", "racecheck", "-n", 0)
    assert run.verdicts == {"test_before": "broken", "test_after": "broken"}


def test_a_daemon_that_a_test_leaves_does_not_keep_the_program_waiting(project):
    project.add_test("""
        import cupy, subprocess
        def test_it():
            cupy.ones(1)
            subprocess.Popen(["sleep", "3600"], start_new_session=True)
    """)
    run = project.run("gpu", "--sanitize", "memcheck", "-n", 0, "--timeout", 0)
    assert (run.verdicts, run.code) == ({"test_it": "pass"}, 0)
