"""In an adopted project, compare `nox -s cpu` with plain pytest in the same environment.

    python PATH/benchmarks/adoption.py [PYTEST ARGS]

Both run once, in one process, with no bytecode. It exits 1 if any test's outcome differs.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

RECORDER = """
import json, pathlib

outcomes = {}

def pytest_runtest_logreport(report):
    outcome = "xfail" if hasattr(report, "wasxfail") and report.skipped else report.outcome
    if outcomes.get(report.nodeid, "passed") == "passed" or outcome == "failed":
        outcomes[report.nodeid] = outcome

def pytest_collectreport(report):
    if not report.passed:
        outcomes[report.nodeid] = report.outcome

def pytest_sessionfinish():
    pathlib.Path(__file__).with_name("plain.json").write_text(json.dumps(outcomes))
"""


def timed(command, **variables):
    """Run a command, and return the seconds that it took by the clock and of CPU."""

    def now():
        return time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = now()
    subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)
    return [end - start for start, end in zip(before, now(), strict=True)]


def in_pytests_words(test):
    """Return the outcome of a test in our report as pytest would name it."""
    if any(failure.get("xfail") for failure in test.get("failures", ())):
        return "xfail"
    return "failed" if test["outcome"] == "error" else test["outcome"]


def main(args, folder):
    python = subprocess.check_output(["harness", "env", "cpu"], text=True).strip()
    (folder / "recorder.py").write_text(RECORDER)
    ours = timed(
        ["nox", "-s", "cpu", "--", "-n", "0", "--out", folder / "run", *args],
        HARNESS_CACHE_DIR=str(folder / "cache"),
    )
    flags = ["-p", "recorder", "-p", "no:_harness_plugin", "--continue-on-collection-errors"]
    theirs = timed(
        [python, "-m", "pytest", "-q", *flags, *args],
        PYTHONPATH=str(folder),
        PYTHONPYCACHEPREFIX=str(folder / "bytecode"),
        PYTHONDONTWRITEBYTECODE="",
    )
    plain = json.loads((folder / "plain.json").read_text())
    tests = json.loads((folder / "run/report.json").read_text())["tests"]
    found = {test["id"]: in_pytests_words(test) for test in tests}
    differing = sorted(name for name in {*plain, *found} if plain.get(name) != found.get(name))
    print(f"{len(found):,} tests: {dict(Counter(found.values()))}; {len(differing)} differ")
    for name in differing[:20]:
        print(f"  {name}: pytest {plain.get(name)}, harness {found.get(name)}")
    for what, mine, other in zip(("clock", "CPU"), ours, theirs, strict=True):
        print(f"{what}: {mine:.1f} s / {other:.1f} s = {mine / other:.2f}")
    return bool(differing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(sys.argv[1:], Path(scratch)))
