"""Measure the errors of `harness bench` and `harness bisect --slower` in seeded simulated worlds.

    python benchmarks/slower_worlds.py [WORLDS]

The rule of `asv find` is measured in the same worlds. This fails if over 1 in 100 comparisons
raises a false alarm, or over 1 in 1,000 searches blames a wrong release.
"""

import random
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness.bisect.search.timing.comparison import Speed
from tests.support.timings import Machine, TimedWorld, named

NOISES = (0.01, 0.03, 0.1)
#: Each kind of world, with what plants it and returns its true steps.
KINDS = {
    "no change": lambda world: set(),
    "drift: 12 releases of 4%": lambda world: world.plant_drift(1.04, 12) or set(),
    "one step of 1.25": lambda world: world.plant_steps(1.25),
    "one step of 2": lambda world: world.plant_steps(2),
    "steps of 1.5 and 2": lambda world: world.plant_steps(1.5, 2),
}


def asv_find(world: TimedWorld) -> tuple[str, int]:
    """Return the release that `asv find` would name, in a history that upgrades one at a time.

    It times both ends and the middle once each, and goes on in the half with the larger rise.
    """
    history = [(name, at) for name, last in world.last.items() for at in range(1, last + 1)]

    @cache
    def timing(commits: int) -> float:
        releases = dict.fromkeys(world.last, 0) | dict(history[:commits])
        return world.machine.process({"t": world.seconds(releases)})["t"]

    low, high = 0, len(history)
    while high - low > 1:
        middle = (low + high) // 2
        first, between, last = map(timing, (low, middle, high))
        is_early = max(between - first, 0) >= max(last - between, 0)
        low, high = (low, middle) if is_early else (middle, high)
    return history[low]


def comparisons(worlds: int) -> bool:
    print("| Noise | Threshold | Comparisons with an alarm | Same | Processes |")
    print("|--:|--:|--:|--:|--:|")
    most = 0
    for noise, threshold in [*((noise, 10) for noise in NOISES), (0.1, 0)]:
        alarms, verdicts, processes = 0, Counter(), []
        for seed in range(worlds):
            machine = Machine(random.Random(seed), noise)
            found = machine.compare(dict.fromkeys(range(50), 1.0), threshold=1 + threshold / 100)
            speeds = Counter(one.speed for one in found.values())
            alarms += bool(speeds[Speed.SLOWER] or speeds[Speed.FASTER])
            verdicts += speeds
            processes.append(machine.processes)
        same = verdicts[Speed.SAME] / verdicts.total()
        cells = f"{noise:.0%} | {threshold}% | {alarms} | {same:.0%} | {median(processes):.0f}"
        print(f"| {cells} |", flush=True)
        most = max(most, alarms)
    return most <= worlds / 100


def searches(worlds: int) -> bool:
    print("| World | Noise | Wrong culprit | Solved | Processes | `asv find` is wrong |")
    print("|---|--:|--:|--:|--:|--:|")
    most = 0
    for kind, plant in KINDS.items():
        for noise in NOISES:
            wrong = solved = peer = 0
            processes = []
            for seed in range(worlds):
                world = TimedWorld(seed, noise)
                truth, steps = plant(world), world.steps()
                wrong += bool(named(steps) - truth)
                is_told = "drift" not in kind or bool(steps and steps.is_drift)
                solved += named(steps) == truth and is_told
                processes.append(world.machine.processes)
                peer += asv_find(world) not in truth
            cells = f"{wrong} | {solved / worlds:.1%} | {median(processes):.0f} | {peer}"
            print(f"| {kind} | {noise:.0%} | {cells} |", flush=True)
            most = max(most, wrong)
    return most <= worlds / 1000


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    sys.exit(not all([comparisons(count), searches(count)]))
