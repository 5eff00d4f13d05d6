"""Simulated worlds for the bisect searches: packages, releases and tests, with no process run."""

import math
import random

from harness.bisect.search.causes import search
from harness.bisect.search.oracle import Answer, Sight, key_of
from harness.bisect.search.packages import Sides


class World:
    """A `Lab`. Releases are the numbers from 0, the good end, and a test is a function of them."""

    def __init__(self, seed, pins=None):
        self.random = random.Random(seed)
        count = pins or self.random.randint(6, 40)
        self.last = {f"p{n:02}": self.random.randint(1, 25) for n in range(count)}
        self.tests = {}
        self.unbuildable = set()  # of (name, release)
        self.follows = {}  # follower: (leader, the follower's releases that a release allows)
        self.chance_shows = False
        self.messages_vary = False
        self.runs = {}

    def pick(self, count=1, releases=1):
        """Packages with at least so many releases, each with one of its releases."""
        names = self.random.sample(sorted(self.last), count)
        for name in names:
            self.last[name] = max(self.last[name], releases)
        return [(name, self.random.randint(1, self.last[name])) for name in names]

    def flaky(self, good_rate, bad_rate):
        """Add a test that fails at one rate before some release and at another from it on."""
        [(name, release)] = self.pick()
        self.tests["t"] = lambda at: (
            self.random.random() < (bad_rate if at[name] >= release else good_rate)
        )
        return {frozenset([(name, release - 1, release)])} if good_rate != bad_rate else set()

    def search(self, repeat=1):
        ends = Sides(dict.fromkeys(self.last, "0"), {n: str(r) for n, r in self.last.items()})
        return list(search(self, ends, list(self.tests), repeat))

    def culprits(self, repeat=1):
        """For each test, its causes: each a set of (package, last good, first bad)."""
        return {
            test: {
                frozenset(
                    (s.edge.name, int(s.edge.last_good), int(s.edge.first_bad)) for s in cause
                )
                for cause in finding.causes
            }
            for finding in self.search(repeat)
            for test in finding.tests
        }

    def bound(self, name):
        return math.ceil(math.log2(len(self.last))) + math.ceil(math.log2(self.last[name])) + 6

    def nearest(self, wanted, insist):
        at = {name: int(release) for name, release in wanted.items()}
        for follower, (leader, allowed) in self.follows.items():
            if at[follower] in allowed(at[leader]):
                continue
            if follower not in insist:
                at[follower] = min(allowed(at[leader]), key=lambda r: abs(r - at[follower]))
                continue
            fits = [r for r in range(self.last[leader] + 1) if at[follower] in allowed(r)]
            if leader in insist or not fits:
                return None
            at[leader] = min(fits, key=lambda r: abs(r - at[leader]))
        return {name: str(release) for name, release in at.items()}

    def between(self, name, good, bad):
        step = 1 if int(good) < int(bad) else -1
        return [str(release) for release in range(int(good) + step, int(bad), step)]

    def within(self, name, good, bad):
        return ()

    def order(self, names):
        return sorted(
            names, key=lambda name: (self.follows.get(name, [name])[0], name in self.follows)
        )

    def by_chance(self, test):
        return self.chance_shows

    def see(self, test, pins, attempt):
        at = {name: int(release) for name, release in pins.items()}
        if self.unbuildable & at.items():
            return Sight(Answer.UNTESTABLE)
        assert self.nearest(pins, ()) == pins, "an inconsistent environment was tried"
        run = key_of(pins), attempt
        if run not in self.runs:
            self.runs[run] = {name: self._sight(fails(at)) for name, fails in self.tests.items()}
        return self.runs[run][test]

    def _sight(self, fails):
        if isinstance(fails, Answer):
            return Sight(fails)
        message = str(self.random.random()) if fails and self.messages_vary else ""
        return Sight(Answer.BAD if fails else Answer.GOOD, message)
