"""Runs under a double of compute-sanitizer, which replays reports that the real one has made."""

import pytest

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
