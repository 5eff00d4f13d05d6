"""Runs under the guard, against doubles of the driver and of CuPy."""

import pytest

pytestmark = pytest.mark.slow

SILENT_BUGS = """
    import cupy

    def test_innocent():
        assert cupy.ones(1000)[999] == 1

    def test_writes_past_the_end():
        x = cupy.ones(4000)
        cupy.write(x.data.ptr, 4001)

    def test_writes_into_the_padding():
        x = cupy.ones(4001)
        cupy.write(x.data.ptr, 4002)

    def test_reads_past_the_end():
        others = [cupy.ones(size) for size in range(16, 100, 16)]
        x = cupy.ones(4000)
        x[4000]

    def test_writes_before_the_start():
        x = cupy.ones(4000)
        cupy.write(x.data.ptr - 4)

    def test_writes_after_free():
        cupy.write(cupy.ones(4000).data.ptr + 8)

    def test_relies_on_what_the_pool_left():
        cupy.ones(2000)
        x = cupy.empty(2000)
        assert x[0] == 1

    def test_plainly_fails():
        assert cupy.ones(1)[0] == 2

    def test_innocent_too():
        assert cupy.ones(4000)[0] == 1
"""


@pytest.fixture(autouse=True)
def cupy(gpus):
    gpus.add_cupy()
    gpus.project.env["HARNESS_COMPUTE_SANITIZER"] = "absent"


def findings(run):
    return {
        name: (found["kind"], found.get("size"), found.get("made_at"))
        for name, test in run.tests.items()
        for failure in test.get("failures", ())
        if (found := failure.get("finding"))
    }


def unguarded(run):
    return {name: test["unguarded"] for name, test in run.tests.items() if "unguarded" in test}


def test_the_guard_alone_names_the_kind_the_size_and_the_line_of_each_silent_bug(project):
    project.add_test(SILENT_BUGS)
    run = project.run("gpu", "--sanitize", "guard", "-n", "0", "--retries", "1")
    assert findings(run) == {
        "test_writes_past_the_end": ("write past the end", 4000, "tests/test_it.py:10"),
        "test_writes_into_the_padding": ("write past the end", 4001, "tests/test_it.py:14"),
        "test_reads_past_the_end": ("read past the end", 4000, "tests/test_it.py:19"),
        "test_writes_before_the_start": ("write before the start", 4000, "tests/test_it.py:23"),
        "test_writes_after_free": ("write after free", 4000, "tests/test_it.py:27"),
        "test_relies_on_what_the_pool_left": (
            "likely use of unwritten memory",
            2000,
            "tests/test_it.py:31",
        ),
    }
    red = {name for name, verdict in run.verdicts.items() if verdict != "pass"}
    assert (red, run.code) == ({*findings(run), "test_plainly_fails"}, 1)
    assert {name for name in red if run.tests[name].get("only_sanitized")} == set(findings(run))
    assert "tests/test_it.py:19" in run.output


def test_findings_in_workers_are_listed_and_a_plain_run_does_not_call_them_fixed(project):
    project.add_test(SILENT_BUGS)
    project.add_broken(test=["*::test_writes*", "*::test_re*"], when={"sanitize": "guard"})
    project.add_broken(test="*::test_plainly_fails")
    run = project.run("gpu", "--sanitize", "guard", "-n", "2")
    assert (sorted(run.verdicts.values()), run.code) == (["broken"] * 7 + ["pass"] * 2, 0)
    run = project.run("gpu", "-n", "0")
    assert (sorted(run.verdicts.values()), run.code) == (["broken"] + ["pass"] * 8, 0)


def test_a_stray_write_of_an_import_a_fixture_or_an_xfail_test_is_charged_to_it(project):
    stray = "cupy.write(cupy.ones(64).data.ptr - 1)"
    project.add_test(f"import cupy; {stray}", "test_a.py")
    project.add_test(f"""
        import cupy
        kept = {{}}
        @pytest.fixture(scope="module")
        def shared():
            yield
            {stray}
        @pytest.mark.xfail
        def test_expected_to_fail(): {stray}; assert False
        def test_frees(): kept["address"] = cupy.ones(64).data.ptr
        def test_writes_what_an_earlier_test_freed(): cupy.write(kept["address"])
        def test_last(shared): cupy.ones(64)
    """)
    project.add_broken(test="tests", raises=["OutOfBounds", "UseAfterFree"], flaky=True)
    run = project.run("gpu", "--sanitize", "guard", "-n", "0")
    assert {name: kind for name, (kind, _, _) in findings(run).items()} == {
        "tests/test_a.py": "write before the start",
        "test_expected_to_fail": "write before the start",
        "test_writes_what_an_earlier_test_freed": "write after free",
        "fixture:shared": "write before the start",
    }
    assert (run.outcomes["test_frees"], run.outcomes["test_last"]) == ("passed", "passed")


def test_what_can_not_be_guarded_falls_back_and_is_counted(project):
    project.add_test("""
        import cupy
        def test_capture():
            before = cupy.ones(16)
            with cupy.cuda.Stream() as stream:
                own = cupy.ones(16)
                stream.begin_capture()
                cupy.ones(16), cupy.ones(16)
                del before, own
                stream.end_capture()
        def test_own_allocator():
            own, default = cupy.cuda.MemoryPool(), cupy.get_default_memory_pool()
            cupy.cuda.set_allocator(own.malloc)
            assert cupy.cuda.get_allocator() == own.malloc
            cupy.ones(16)
            cupy.cuda.set_allocator(default.malloc)
            assert cupy.cuda.get_allocator() == default.malloc
            before, x = default.used_bytes(), cupy.ones(16)
            assert default.used_bytes() == before + 512
        def test_many_arrays():
            arrays = [cupy.ones(16) for _ in range(20)]
            assert cupy.driver.double_bytes_taken() <= 2 * 2**26 + 2**20
        def test_ipc():
            x, y = cupy.ones(16), cupy.ones(16)
            assert cupy.cuda.runtime.ipcGetMemHandle(x.data.ptr) == b"handle"
        def test_needs_alignment():
            x = cupy.ones(48)
            if x.data.ptr % 256:
                raise RuntimeError("CUSPARSE_STATUS_INVALID_VALUE")
        def test_asks_for_a_rounded_size():
            size = cupy.ones(48).data.mem.size
            assert size % 512 == 0
    """)
    run = project.run("gpu", "--sanitize", "guard", "-n", "0", env={"HARNESS_GUARD_MEMORY": 1})
    assert (set(run.verdicts.values()), run.code) == ({"pass"}, 0), run.output
    assert unguarded(run) == {
        "test_capture": {"graph capture": 2},
        "test_own_allocator": {"a test's own allocator": 1},
        "test_many_arrays": {"past the budget": 4},
        "test_ipc": {"IPC": 2},
        "test_asks_for_a_rounded_size": {"its check of the pool's rounding": 1},
    }
    assert run.tests["test_own_allocator"]["guarded"] == 1
    assert run.tests["test_ipc"]["notes"] == ["It was rerun without the sanitizer, because of IPC."]
    assert "aligned to 512 bytes" in run.tests["test_needs_alignment"]["notes"][0]


def test_a_guarded_run_that_guarded_nothing_is_not_green_and_says_what_jax_needs(project):
    project.write("jax.py", "")
    project.add_test("import jax\ndef test_it(device): device.compute()")
    run = project.run("gpu", "--sanitize", "guard", "-n", "0")
    assert (run.verdicts, run.code) == ({"test_it": "pass"}, 2)
    assert "has guarded no allocation" in run.output
    assert "the guard can't watch JAX's memory" in run.output


def test_a_library_that_can_not_be_connected_stops_the_run(project):
    project.write("cupy.py", "")
    project.add_test("import cupy\ndef test_it(device): device.compute()")
    run = project.run("gpu", "--sanitize", "guard", "-n", "0")
    assert run.code == 3
    assert "can't take over the memory of cupy" in run.output


def test_a_cpu_suite_and_a_bad_budget_are_refused(project):
    run = project.run("gpu", "--sanitize", "guard", env={"HARNESS_GUARD_MEMORY": "2GB"})
    assert (run.code, "give a number of MiB" in run.output) == (2, True)
    project.configure()
    run = project.run("cpu", "--sanitize", "guard")
    assert (run.code, "only a GPU suite can be sanitized" in run.output) == (2, True)


def test_a_fallback_clears_no_failure_that_is_not_the_sanitizers_doing(project):
    project.add_test("""
        import cupy
        def ipc(): cupy.cuda.runtime.ipcGetMemHandle(0)
        @pytest.fixture
        def ipc_at_the_end():
            yield
            ipc()
        @pytest.mark.parametrize("offset", [-1, 64])
        def test_stray_write(offset):
            x = cupy.ones(64)
            cupy.write(x.data.ptr + offset)
            ipc()
        def test_unwritten(ipc_at_the_end):
            assert cupy.empty(8)[1] < 2
        @pytest.mark.dependency()
        def test_first(): ipc()
        @pytest.mark.dependency(depends=["test_first"])
        def test_second(): assert False
        state = []
        def test_polluter(): state.append(1)
        def test_polluted(): assert not state, "wrong alignment score"
    """)
    project.add_broken(test="tests", when={"sanitize": "guard"}, flaky=True)
    run = project.run("gpu", "--sanitize", "guard", "-n", "0", plugins=["pytest_dependency"])
    assert run.outcomes == {
        "test_stray_write[-1]": "failed",
        "test_stray_write[64]": "crashed",
        "test_unwritten": "failed",
        "test_first": "passed",
        "test_second": "failed",
        "test_polluter": "passed",
        "test_polluted": "failed",
    }


def test_a_fallback_keeps_the_coverage_and_one_that_is_impossible_is_a_problem(project):
    project.write("lib.py", "def before():\n    pass\ndef during():\n    pass\n")
    project.add_test("""
        import cupy, lib
        def test_before(): cupy.ones(1); lib.before()
        def test_ipc(): cupy.cuda.runtime.ipcGetMemHandle(0); lib.during()
    """)
    flags = ("--sanitize", "guard", "-n", "0", "--cov=lib", "--cov-fail-under=100")
    run = project.run("gpu", *flags, plugins=["pytest_cov.plugin"])
    assert run.code == 0, run.output
    hook = "def pytest_sessionfinish(): import cupy; cupy.cuda.runtime.ipcGetMemHandle(0)"
    project.write("conftest.py", hook)
    run = project.run("gpu", *flags[:4], "-k", "before")
    assert (run.code, "quit outside any test: CannotSanitize: IPC" in run.output) == (1, True)


def test_an_xfail_mark_does_not_cover_the_finding_of_a_shared_fixture(project):
    project.add_test("""
        import cupy
        @pytest.fixture(scope="module")
        def shared(): cupy.write(cupy.ones(64).data.ptr - 1)
        @pytest.mark.xfail
        @pytest.mark.parametrize("i", range(4))
        def test_n(shared, i): assert False
    """)
    project.add_broken(test="tests", when={"sanitize": "guard"})
    run = project.run("gpu", "--sanitize", "guard", "-n", "0")
    failures = [failure for test in run.tests.values() for failure in test["failures"]]
    assert [(one["raises"], one.get("xfail")) for one in failures] == [("OutOfBounds", None)] * 4


def test_failed_does_not_clear_a_finding_by_a_run_that_guarded_nothing(project):
    project.add_test("import cupy\ndef test_it(): cupy.write(cupy.ones(64).data.ptr - 1)")
    assert project.run("gpu", "--sanitize", "guard", "-n", "0").code == 1
    run = project.run("gpu", "--sanitize", "guard", "--failed", env={"HARNESS_GUARD_MEMORY": 0})
    assert (run.code, "unguarded because of: past the budget" in run.output) == (2, True)
