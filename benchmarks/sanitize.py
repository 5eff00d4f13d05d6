"""Time a GPU suite under the guard and under memcheck, as ratios to a plain warm run.

    python benchmarks/sanitize.py [--rounds N] [--memcheck SECONDS] SUITE [FLAGS OF harness run]

Run it in a project's folder, on a machine with a GPU. A first guarded run warms the kernel caches,
and its red tests are left out from then on, since each finding costs a new process. Plain and
guarded runs then take turns. memcheck runs for so many seconds to compile its own kernels, and is
then timed on the tests that it finished, beside those tests' plain durations.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def run(args: list[str], tool: str, seconds: float | None = None) -> dict:
    """Return the report of one run, which is stopped after `seconds`."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "harness", "run", "--sanitize", tool, "--out", out, *args]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as child:
            try:
                child.wait(seconds)
            except subprocess.TimeoutExpired:
                child.terminate()
        return json.loads(Path(out, "report.json").read_text())


def durations(report: dict) -> dict[str, float]:
    """Return the seconds of each test that passed."""
    return {
        one["id"]: one.get("duration", 0) for one in report["tests"] if one["verdict"] == "pass"
    }


def red_or_found(report: dict) -> list[str]:
    """Return the tests that are regressions, or have a finding that the ledger lists."""
    return [
        test["id"]
        for test in report["tests"]
        if test["verdict"] == "regression"
        or any("finding" in failure for failure in test.get("failures", ()))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--memcheck", type=float, default=60, metavar="SECONDS")
    options, args = parser.parse_known_args()
    left_out = red_or_found(run(args, "guard"))
    args += [f"--deselect={test}" for test in left_out]

    reports = {"none": [], "guard": []}
    for _ in range(options.rounds):
        for tool, made in reports.items():
            made.append(run(args, tool))
    seconds = {tool: [report["duration"] for report in made] for tool, made in reports.items()}
    plain, guarded = (statistics.median(times) for times in seconds.values())
    tests = reports["guard"][-1]["tests"]
    print(
        f"{len(tests)} tests, less {len(left_out)}; red now: {red_or_found(reports['guard'][-1])}"
    )
    print(f"{sum(test.get('guarded', 0) for test in tests)} allocations guarded")
    print(f"plain {seconds['none']} s, guard {seconds['guard']} s: {guarded / plain:.2f}")
    own = [sum(durations(made[-1]).values()) for made in reports.values()]
    print(f"the tests' own durations: {own[0]:.1f} s and {own[1]:.1f} s: {own[1] / own[0]:.2f}")

    if options.memcheck:
        compiled = durations(run(args, "memcheck", options.memcheck))
        report = run(args, "memcheck", options.memcheck)
        slow, quick = durations(report), durations(reports["none"][-1])
        both = slow.keys() & compiled.keys() & quick.keys()
        times = [sum(one[test] for test in both) for one in (quick, slow)]
        print(f"memcheck, on {len(both)} tests: {times[0]:.1f} s and {times[1]:.1f} s: ", end="")
        print(f"{times[1] / times[0]:.1f}; red: {red_or_found(report)}")


if __name__ == "__main__":
    main()
