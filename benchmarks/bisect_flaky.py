"""How well the search does on a flaky test, in seeded simulated worlds.

    python benchmarks/bisect_flaky.py [WORLDS] [--rates GOOD,BAD ...] [--commits N]

A world has 6 to 40 changed pins of 1 to 25 releases each, or with `--commits` one history. Its test
fails at one rate before a random release, and at another from it on. The search is told neither.
A world is solved if the search names exactly that release or, where the two rates are equal, calls
the test flaky. Naming any other release is wrong.
"""

import argparse
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness.bisect.search.causes import NoCulprit
from tests.support.worlds import World, causes_of

RATES = [(0.3, 0.3), (0.5, 0.5), (0.3, 0.7), (0.3, 1), (0, 0.3), (0, 0.7)]


def measure(count: int, rates: tuple[float, float], commits: int | None) -> list[str]:
    """Search so many worlds, and return the cells of their row of the table."""
    wrong = solved = 0
    runs, environments = [], []
    for seed in range(count):
        world = World.history(seed, commits) if commits else World(seed)
        truth = world.flaky(*rates)
        [finding] = world.search()
        causes = causes_of(finding)
        wrong += causes not in (truth, set())
        solved += causes == truth if truth else finding.no_culprit is NoCulprit.FLAKY
        runs.append(len(world.runs))
        environments.append(world.environments)
    shares = [f"{rate:.0%}" for rate in rates]
    return [*shares, str(wrong), f"{solved / count:.1%}", spread(runs), spread(environments)]


def spread(values: list[int]) -> str:
    """Return the mean of some values and their 95th percentile."""
    return f"{statistics.fmean(values):.1f} / {sorted(values)[len(values) * 95 // 100]}"


def pair(text: str) -> tuple[float, float]:
    good, bad = text.split(",")
    return float(good), float(bad)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("worlds", nargs="?", type=int, default=10_000)
    parser.add_argument("--rates", nargs="+", type=pair, default=RATES, metavar="GOOD,BAD")
    parser.add_argument("--commits", type=int, metavar="N")
    args = parser.parse_args()
    print(f"{args.worlds:,} worlds a row. Runs and environments are the mean / 95th percentile.")
    print("| Fails when good | When bad | Wrong | Solved | Runs | Environments |")
    print("|--:|--:|--:|--:|--:|--:|")
    for rates in args.rates:
        print(f"| {' | '.join(measure(args.worlds, rates, args.commits))} |", flush=True)


if __name__ == "__main__":
    main()
