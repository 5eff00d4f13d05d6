"""Measure what the end of a run costs: all its reports, against junitparser writing JUnit alone.

    python benchmarks/reports.py [--browser] [TESTS...]

Times are CPU seconds, each from a process of its own. One test in a hundred fails.
"""

import contextlib
import io
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.config import load_project
from harness.model import Environment, Failure, Outcome, Result, Run, Verdict, test_ids
from harness.reports import save, terminal

TRACEBACK = "    def test_it():\n" + "        step()\n" * 15 + ">       assert a == b\nE   {}"


def make_run(size: int) -> Run:
    """Return a run of `size` tests, in 200 modules."""
    tests = []
    for n in range(size):
        test = f"tests/part{n % 10}/test_module{n % 200}.py::test_function{n % 2000}[float32-{n}]"
        timing = {"duration": 0.001 * (n % 7), "started": n / 2000, "worker": n % 8}
        if n % 100:
            tests.append(Result(test, Outcome.PASSED, Verdict.PASS, **timing))
        else:
            message = f"assert {n} == 0"
            failure = Failure(
                Outcome.FAILED, "AssertionError", (), message, TRACEBACK.format(message)
            )
            tests.append(
                Result(test, Outcome.FAILED, Verdict.REGRESSION, failures=(failure,), **timing)
            )
    environment = Environment(suite="cpu", python="3.12.1")
    return Run(
        id="20260101-000000-cpu-0000", started="", environment=environment, tests=tuple(tests)
    )


def ours(run: Run, folder: Path) -> None:
    """Save and print a run, as `harness run` does."""
    (folder / "harness.yaml").write_text("{pythons: ['3.12'], suites: {cpu: {paths: [tests]}}}")
    with contextlib.redirect_stdout(io.StringIO()):
        terminal.print_run(run, save.save_run(load_project(folder), run, folder))


def peer(run: Run, folder: Path) -> None:
    """Write a run's JUnit file with junitparser."""
    import junitparser

    cases = []
    for result in run.tests:
        path, name = test_ids.split(result.id)
        cases.append(junitparser.TestCase(name, path, result.duration))
        if result.failures:
            failure = junitparser.Failure(result.failures[0].message)
            failure.text = result.failures[0].details
            cases[-1].result = [failure]
    suite = junitparser.TestSuite("cpu")
    suite.add_testcases(cases)
    suite.write(str(folder / "peer.xml"))


def measure(which: str, size: int, folder: Path) -> None:
    """Print the CPU seconds and the peak megabytes of `ours` or `peer`."""
    run = make_run(size)
    began = time.process_time()
    {"ours": ours, "peer": peer}[which](run, folder)
    print(time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def measure_in_subprocess(which: str, size: int, folder: str) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of `measure` in a process of its own."""
    command = [sys.executable, __file__, "--measure", which, str(size), folder]
    seconds, megabytes = subprocess.check_output(command).split()
    return float(seconds), float(megabytes)


def in_browser(path: Path) -> str:
    """Describe how long Chromium's main thread takes to open a page, and to search in it."""
    from playwright.sync_api import sync_playwright

    search = """words => {
        document.getElementById("search").value = words;
        applyFilter();
        document.body.getBoundingClientRect();
    }"""
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(one["value"] for one in metrics if one["name"] == "TaskDuration")

        page.goto(path.as_uri())
        opened, slowest = busy(), 0.0
        for words in ("t", "module17", ""):
            before = busy()
            page.evaluate(search, words)
            slowest = max(slowest, busy() - before)
    megabytes = path.stat().st_size / 1e6
    return f"page of {megabytes:.1f} MB: opens in {opened:.2f} s, slowest search {slowest:.2f} s"


def main(args: list[str]) -> None:
    """Print one line for each number of tests."""
    if args[:1] == ["--measure"]:
        return measure(args[1], int(args[2]), Path(args[3]))
    for size in [int(arg) for arg in args if arg.isdecimal()] or [100, 20_000, 200_000]:
        with tempfile.TemporaryDirectory() as folder:
            time_, memory = measure_in_subprocess("ours", size, folder)
            peer_time, peer_memory = measure_in_subprocess("peer", size, folder)
            print(
                f"{size:>7,} tests: {time_:.3f} s, {memory:.0f} MB; junitparser {peer_time:.3f} s, "
                f"{peer_memory:.0f} MB; time ratio {time_ / peer_time:.2f}"
            )
            if "--browser" in args:
                print(" " * 14, in_browser(Path(folder, "report.html")))


if __name__ == "__main__":
    main(sys.argv[1:])
