"""Show that the suites catch faults: plant each in turn, and run the file that must catch it.

    python benchmarks/plant_faults.py cpu
    python benchmarks/plant_faults.py gpu --use-installed

Exits with 1 if a fault goes unnoticed, or if the same files are not green without one.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from planted.faults import FAULTS

from harness.base.errors import HarnessError
from harness.config import load_project
from harness.model import Verdict
from harness.runner import RunRequest, run_suite

ROOT = Path(__file__).resolve().parents[1]


def main():
    """Check that the files are green without a fault, then plant each one. Return the exit code."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", choices=["cpu", "gpu"])
    parser.add_argument("faults", nargs="*", metavar="FAULT", help="default: all of that suite")
    parser.add_argument("--use-installed", action="store_true", help="as for `harness run`")
    parser.add_argument("--seed", type=int, default=0, help="as for `harness run`")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs side by side")
    args = parser.parse_intermixed_args()
    known = [name for name, fault in FAULTS.items() if args.suite == "gpu" or not fault.gpu_only]
    if unknown := set(args.faults) - set(known):
        parser.error(f"no fault {min(unknown)!r}: choose from {', '.join(known)}")
    names = args.faults or known

    began = time.monotonic()
    paths = sorted({FAULTS[name].path for name in names})
    with ThreadPoolExecutor(args.jobs) as pool:
        for path, control in zip(paths, pool.map(lambda p: run(args, p), paths), strict=True):
            if control.exit_code:
                sys.exit(f"{path} is not green without a fault: {first_problem(control)}")
        runs = pool.map(lambda name: run(args, FAULTS[name].path, f"--plant={name}"), names)
        caught = sum(map(report, names, runs))
    print(f"{caught} of {len(names)} faults caught in {time.monotonic() - began:.0f} s")
    return int(caught < len(names))


def run(args, path, *pytest_args):
    """Run one file of the suites up to its first regression, with the planting plugin."""
    request = RunRequest(
        project=load_project(ROOT),
        suite="speed" if "/speed/" in path else args.suite,
        workers=0,
        use_installed=args.use_installed,
        seed=args.seed,
        only=(path,),
        pytest_args=("-p", "benchmarks.planted.plugin", "-x", *pytest_args),
        check_order=False,
        save_durations=False,
    )
    return run_suite(request)


def report(name, run):
    """Print and return whether a run caught the fault.

    An exception other than the expected ones is a mistake in the planting, and no catch.
    """
    for result in run.tests:
        failure = result.failures[0] if result.verdict is Verdict.REGRESSION else None
        if failure and failure.raises in FAULTS[name].raises and not result.listed:
            print(f"caught  {name}\n        {result.id}\n        {failure.message.splitlines()[0]}")
            return True
    print(f"MISSED  {name}: {first_problem(run)}")
    return False


def first_problem(run):
    """Return the first reason why a run is not green."""
    problems = [problem.message for problem in run.problems]
    problems += [
        f"{result.id} is {result.verdict} {' '.join(f.message for f in result.failures)}"
        for result in run.tests
        if not result.verdict.is_green
    ]
    return problems[0] if problems else "every test is green"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HarnessError as error:
        print(f"error: {error.message}\n  fix: {error.fix}", file=sys.stderr)
        sys.exit(error.exit_code)
