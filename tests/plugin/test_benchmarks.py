"""What becomes of pytest-benchmark's benchmarks in a plain run, and in a timed one."""

import shutil

import pytest

from harness.config import load_project
from harness.runner import RunRequest, run_suite
from tests.support.benchmarks import TIMER
from tests.support.project import REPO, XDIST_ALONE

pytestmark = pytest.mark.slow

PLUGINS = ["pytest_benchmark.plugin"]
COUNTING = """
    def test_counts(benchmark):
        calls = []
        benchmark.pedantic(calls.append, (1,), rounds=4)
        assert len(calls) == int(os.environ["CALLS"])
"""


@pytest.fixture
def timed(project, monkeypatch):
    """Return a function that makes a timed run, and returns its results by name."""

    def run(suite="cpu", *plugins):
        variables = XDIST_ALONE | {"PYTEST_PLUGINS": ",".join(["xdist.plugin", *PLUGINS, *plugins])}
        variables = {name: str(value) for name, value in (project.env | variables).items()}
        request = RunRequest(
            project=load_project(project.root),
            suite=suite,
            use_installed=True,
            is_timed=True,
            variables=variables,
        )
        found = run_suite(request)
        assert not found.problems, found.problems
        return {result.id.split("::test_")[-1]: result for result in found.tests}

    return run


@pytest.mark.parametrize(
    ("addopts", "calls"),
    [("--benchmark-min-rounds=9", 1), ("--benchmark-enable", 4), ("--benchmark-only", 4)],
)
def test_a_plain_run_calls_a_benchmark_once_unless_the_project_wants_timings(
    project, addopts, calls
):
    project.write("pytest.ini", f"[pytest]\naddopts = {addopts}")
    project.add_test(COUNTING)
    run = project.run(plugins=PLUGINS, env={"CALLS": calls})
    assert (run.verdicts, run.code) == ({"test_counts": "pass"}, 0), run.output
    assert "timing" not in run.tests["test_counts"]


def test_a_benchmark_that_reads_its_timings_in_a_plain_run_is_told_how_to_have_them(project):
    project.add_test("def test_a(benchmark): benchmark(int); assert benchmark.stats.stats.min < 9")
    [failure] = project.run(plugins=PLUGINS).tests["test_a"]["failures"]
    assert "add --benchmark-enable" in failure["details"]


def test_a_timed_run_times_the_benchmarks_alone_whatever_the_projects_options_say(project, timed):
    options = "-n 2 --benchmark-skip --benchmark-json=own.json --cov=tests --cov-fail-under=100"
    project.write("pytest.ini", f"[pytest]\naddopts = {options} -m 'not benchmark'")
    project.configure(bench={"pytest-args": ["-m", "benchmark"]})
    project.add_test(TIMER)
    project.add_test("""
        def test_plain(): assert False
        def test_compiles(benchmark):
            costs = iter([900, 50])
            assert benchmark(lambda by: spend(by * next(costs, 2)) or "result", by=1) == "result"
            assert benchmark.stats.stats.max == 2 and sys.gettrace() is None
        def test_pedantic(benchmark):
            costs = iter([9, 3, 1, 7, 5, 8, 6, 4])
            benchmark.pedantic(spend, setup=lambda: ((next(costs),), {}), rounds=8)
        def test_subtests(benchmark, subtests):
            with subtests.test():
                pass
            benchmark(function_to_benchmark=lambda: spend(5))
        def test_unused(benchmark): pass
        def test_fails_afterwards(benchmark): benchmark(spend, 1); assert False
    """)
    results = timed("cpu", "pytest_cov.plugin")
    assert {name: (one.outcome, one.timing) for name, one in results.items()} == {
        "compiles": ("passed", 2),
        "pedantic": ("passed", 4),
        "subtests": ("passed", 5),
        "unused": ("passed", None),
        "fails_afterwards": ("failed", None),
    }
    assert not (project.root / "own.json").exists() or not project.read("own.json")


def test_on_a_gpu_the_clock_waits_for_the_device_which_no_other_run_may_use(project, gpus):
    project.configure(suites={"gpu": {"paths": ["tests"], "cuda": {13: []}, "sanitize": "guard"}})
    project.add_test("""
        import ctypes, fcntl, pathlib
        driver, QUEUED, DONE = ctypes.CDLL("libcuda.so.1"), [], [0]

        def timer():
            # Work takes its time only once the host has waited for it.
            while QUEUED and QUEUED[0][0] < driver.double_waits():
                DONE[0] += QUEUED.pop(0)[1]
            return DONE[0]

        def launch(device, costs):
            device.compute()
            QUEUED.append((driver.double_waits(), next(costs, 3)))

        @pytest.mark.benchmark(timer=timer, max_time=0.001)
        @pytest.mark.parametrize("is_pedantic", [False, True])
        def test_kernel(benchmark, device, is_pedantic):
            args = device, iter([900])
            benchmark.pedantic(launch, args) if is_pedantic else benchmark(launch, *args)
            assert benchmark.stats.stats.max == benchmark.stats.stats.min == 3
            [use] = pathlib.Path(os.environ["HARNESS_GPU_LOCK_DIR"]).glob("*.use")
            with pytest.raises(BlockingIOError):
                fcntl.flock(use.open(), fcntl.LOCK_SH | fcntl.LOCK_NB)
    """)
    project.write("pins.txt", f"pytest=={pytest.__version__}")
    sides = "--against", "pins.txt", "--candidate", "pins.txt"
    env = {"PYTEST_PLUGINS": PLUGINS[0]}
    called = project.harness("bench", "--use-installed", *sides, env=env)
    assert called.stdout.endswith("No slowdown: 2 same\n"), called.output


def test_a_plain_run_that_times_benchmarks_on_a_gpu_waits_for_it_too(project, gpus):
    project.add_test("""
        @pytest.mark.benchmark(max_time=0.001, min_rounds=20)
        def test_kernel(benchmark, device):
            before = device.driver.double_waits()
            benchmark(device.compute)
            assert device.driver.double_waits() - before > 2 * benchmark.stats.stats.rounds >= 40
    """)
    run = project.run("gpu", "--", "--benchmark-enable", plugins=PLUGINS)
    assert run.verdicts == {"test_kernel": "pass"}, run.output


def test_the_benchmarks_of_our_own_suite_pass_on_numpy(project):
    shutil.copy(REPO / "suites/speed/test_benchmarks.py", project.root / "tests")
    run = project.run(plugins=PLUGINS)
    assert (list(run.verdicts.values()), run.code) == (["pass"] * 9, 0), run.output
