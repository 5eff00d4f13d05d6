"""The `harness` command with fewer runs for confirmation, for tests of steady failures.

Most of a search's runs repeat a result in order to rule out chance. A test about which culprit is
found learns nothing from them, and they would double its time. A test about chance, or about the
number of runs, sets `Sandbox.is_hasty` to False.
"""

from unittest import mock

from harness.cli import main

FEWER = {
    "harness.bisect.search.steady.CONFIRMING_RUNS": 2,
    "harness.bisect.search.causes.GOOD_END_RUNS": 1,
    # With a made-up timer, one turn says all that there is to know.
    "harness.bisect.search.timing.comparison.RISK": 1000,
    "harness.bisect.search.timing.steps.QUICK_RISK": 1,
    "harness.bisect.search.timing.steps.LEAD": 1,
    "harness.why.diagnose._FIRST_SEEDS": 1,
    "harness.why.diagnose._ALL_SEEDS": 1,
    "harness.why.diagnose._ROUNDS": 1,
    "harness.why.causes.chance.RUNS": 8,
    "harness.why.causes.chance._SEED_ROUNDS": 1,
    "harness.why.causes.leftovers._ROUNDS": 2,
    "harness.why.causes.machine._STEADY_RUNS": 2,
    "harness.why.causes.order.MOST_CHECKS": 2,
    "harness.why.causes.order.FAILURES": 3,
}

if __name__ == "__main__":
    for name, runs in FEWER.items():
        mock.patch(name, runs).start()
    main()
