"""Simulated worlds in which benchmarks take time, on a machine that is not steady."""

import math

from harness.bisect.search.oracle import Answer
from harness.bisect.search.pins import Sides, key_of
from harness.bisect.search.timing.comparison import Limits, Speed, compare
from harness.bisect.search.timing.steps import find_steps
from tests.support.worlds import World

#: The share of processes that are 1.3 to 2 times as slow.
OUTLIERS = 0.08


class Machine:
    """Gives each process its own error, and takes a second for it.

    `noise` is the spread of a process's offset, of which half is common to its benchmarks. The
    machine's speed also wanders by as much, and drifts steadily by up to as much in a minute.
    """

    def __init__(self, chance, noise):
        self._chance, self._noise = chance, noise
        self._wander, self._slope = 0.0, chance.uniform(-noise, noise) / 60
        self.processes = 0

    def limits(self, threshold=1.1, budget=120):
        return Limits(threshold, budget, lambda: self.processes)

    def process(self, seconds):
        """Return what one process measures for benchmarks whose true times are given by name."""
        chance, half = self._chance, self._noise / math.sqrt(2)
        self.processes += 1
        self._wander = 0.98 * self._wander + chance.gauss(0, 0.2 * self._noise)
        common = self._wander + self._slope * self.processes + chance.gauss(0, half)
        if self._noise and chance.random() < OUTLIERS:
            common += math.log(chance.uniform(1.3, 2))
        return {
            name: time * math.exp(common + chance.gauss(0, half)) for name, time in seconds.items()
        }

    def turn(self, old, new):
        """Return the two timings of each benchmark, measured in an order that a coin decides."""
        sides = old, new
        timings = {at: self.process(sides[at]) for at in self._chance.sample(range(2), 2)}
        return {name: (timings[0][name], timings[1][name]) for name in old}

    def compare(self, ratios, **limits):
        """Compare benchmarks that have these true ratios."""

        def take_turn(tests, _):
            return self.turn(dict.fromkeys(tests, 1.0), {test: ratios[test] for test in tests})

        return compare(list(ratios), take_turn, self.limits(**limits))


class TimedWorld(World):
    """A world with one benchmark, whose true time is `seconds(releases)`. It is a `Stopwatch` too.

    Where `seconds` gives None, the benchmark fails.
    """

    def __init__(self, seed, noise=0.0, pins=None):
        super().__init__(seed, pins)
        self.machine = Machine(self.random, noise)
        self.seconds = lambda at: 1.0
        self._turns = {}

    def plant_steps(self, *sizes):
        """Make a step of each size at some release, and return those as `named` would."""
        steps = [self.pick()[0] for _ in sizes]
        self.seconds = lambda at: math.prod(
            size for size, (name, release) in zip(sizes, steps, strict=True) if at[name] >= release
        )
        return set(steps)

    def plant_drift(self, size, releases):
        """Make each of so many releases of one package slower by a factor."""
        [(name, _)] = self.pick()
        self.last[name] = releases
        self.seconds = lambda at: size ** at[name]

    def steps(self):
        """Compare the ends, and return what the search finds, or None if they don't differ."""
        given = dict.fromkeys(self.last, "0"), {name: str(at) for name, at in self.last.items()}
        ends, limits = Sides(*(self.nearest(end, ()) for end in given)), self.machine.limits()
        whole = compare(["t"], lambda _, n: {"t": self.turn("t", ends, str(n))}, limits)["t"]
        if whole.speed is not Speed.SLOWER:
            return None
        return find_steps(self, self, ends, "t", whole.ratio, limits)

    def turn(self, test, sides, name):
        key = key_of(sides.good), key_of(sides.bad), name
        both = [{n: float(at) for n, at in pins.items()} for pins in (sides.good, sides.bad)]
        if self.unbuildable & both[1].items():
            return Answer.UNTESTABLE
        old, new = map(self.seconds, both)
        if None in (old, new):
            return Answer.OTHER
        if key not in self._turns:
            self._turns[key] = self.machine.turn({test: old}, {test: new})[test]
        return self._turns[key]

    def note(self, test, sides, turns):
        assert turns


def named(steps):
    """Return the package and the first bad release of each boundary that a search has blamed."""
    found = steps.confirmed if steps else ()
    return {(one.name, int(one.first_bad)) for step in found for one in step.cause}
