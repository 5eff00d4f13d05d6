"""Measure how the cost of judging 100,000 results grows from 50 ledger entries to 5,000.

    python benchmarks/ledger_scale.py

Judging includes building the index. Exits with 1 if it takes twice as long or more.
"""

import sys
import time

from harness.ledger import Entry, Judge, parse_ledger
from harness.ledger.editing.render import render_entry
from harness.model import Environment, Failure, Outcome, Result, Verdict

SMALL, LARGE, CASES = 50, 5_000, 20
ENVIRONMENT = Environment(suite="cpu", python="3.12.1")
FAILURE = Failure(Outcome.ERROR, "ValueError", ("builtins.ValueError",), "no kernel")

SPREAD = "tests/test_m{module}.py::test_op{n}[float32-{case}]"
SHARED = "tests/test_ops.py::test_op[op{n}-float32-{case}]"
# Each shape has the ids, the pattern of entry n, and how many of its 20 cases fail under it.
SHAPES = {
    "exact ids": (SPREAD, "tests/test_m{module}.py::test_op{n}[float32-0]", 1),
    "one function": (SHARED, "tests/test_ops.py::test_op[op{n}-*-0]", 1),
    "leading *": (SPREAD, "*::test_op{n}[*-0]", 1),
    "* on both sides": (SHARED, "*op{n}-float32-0*", 1),
    "every test listed": (SPREAD, "tests/test_m{module}.py::test_op{n}", CASES),
}


def results(test_id, failing):
    """Yield 100,000 results, in which the first `failing` cases of each function fail."""
    for n in range(LARGE):
        for case in range(CASES):
            name = test_id.format(module=n % 100, n=n, case=case)
            if case < failing:
                yield Result(name, Outcome.ERROR, Verdict.MISSING, failures=(FAILURE,))
            else:
                yield Result(name, Outcome.PASSED, Verdict.MISSING)


def measure(pattern, size, tests, failing):
    """Return the CPU seconds that it takes to read a ledger of `size` entries, and to judge."""
    patterns = (pattern.format(module=n % 100, n=n) for n in range(0, LARGE, LARGE // size))
    text = "".join(render_entry(Entry(one, "Known.", raises="ValueError")) for one in patterns)
    began = time.process_time()
    ledger = parse_ledger(text)
    read = time.process_time()
    judged = list(map(Judge(ledger, ENVIRONMENT), tests))
    ended = time.process_time()
    assert sum(result.verdict is Verdict.BROKEN for result in judged) == size * failing
    return read - began, ended - read


def main():
    print(f"{'patterns':20}{'50':>8}{'5,000':>8}{'ratio':>7}{'reading 5,000':>15}")
    worst = 0
    for name, (test_id, pattern, failing) in SHAPES.items():
        tests = list(results(test_id, failing))
        rounds = [[measure(pattern, n, tests, failing) for n in (SMALL, LARGE)] for _ in range(3)]
        small, large = (min(pair[at][1] for pair in rounds) for at in (0, 1))
        reading = min(pair[1][0] for pair in rounds)
        print(f"{name:20}{small:7.2f}s{large:7.2f}s{large / small:7.2f}{reading:14.2f}s")
        worst = max(worst, large / small)
    return int(worst >= 2)


if __name__ == "__main__":
    sys.exit(main())
