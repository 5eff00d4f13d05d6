"""Simulated worlds for the bisect searches: packages, releases and tests, with no process run."""

import math
import random

from harness.bisect.search.causes import search
from harness.bisect.search.oracle import Answer, Observation
from harness.bisect.search.pins import Sides, key_of


def causes_of(finding):
    """Return a finding's causes, each of them a set of (package, last good, first bad)."""
    return {
        frozenset((one.name, int(one.last_good), int(one.first_bad)) for one in cause)
        for cause in finding.causes
    }


class World:
    """An `Oracle` of seeded, made-up packages.

    A package's releases are the numbers from 0, at the good end, to `last`, at the bad end. A test
    is a function of the releases that says whether it fails, or returns an `Answer`. `runs` has an
    item for each trial that was made.
    """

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
        """Choose packages, give each at least so many releases, and return one release of each."""
        names = self.random.sample(sorted(self.last), count)
        for name in names:
            self.last[name] = max(self.last[name], releases)
        return [(name, self.random.randint(1, self.last[name])) for name in names]

    def flaky(self, good_rate, bad_rate):
        """Add a test that fails at one rate before some release and at another from it on.

        Return its true causes, as `culprits` would.
        """
        [(name, release)] = self.pick()
        self.tests["t"] = lambda at: (
            self.random.random() < (bad_rate if at[name] >= release else good_rate)
        )
        return {frozenset([(name, release - 1, release)])} if good_rate != bad_rate else set()

    def search(self, repeat=1):
        """Search between the ends for every test, and return the findings."""
        ends = Sides(dict.fromkeys(self.last, "0"), {n: str(r) for n, r in self.last.items()})
        return list(search(self, ends, list(self.tests), repeat))

    def culprits(self, repeat=1):
        """Return each test's causes, as `causes_of` gives them."""
        findings = self.search(repeat)
        return {test: causes_of(finding) for finding in findings for test in finding.tests}

    def bound(self, name):
        """Return the most trials that it may take to find a lone culprit in this package."""
        return math.ceil(math.log2(len(self.last))) + math.ceil(math.log2(self.last[name])) + 6

    def nearest(self, pins, fixed):
        at = {name: int(release) for name, release in pins.items()}
        for follower, (leader, allowed) in self.follows.items():
            if at[follower] in allowed(at[leader]):
                continue
            if follower not in fixed:
                at[follower] = min(allowed(at[leader]), key=lambda r: abs(r - at[follower]))
                continue
            fits = [r for r in range(self.last[leader] + 1) if at[follower] in allowed(r)]
            if leader in fixed or not fits:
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

    def suspect(self, test, boundary):
        pass

    def observe(self, test, pins, attempt):
        at = {name: int(release) for name, release in pins.items()}
        if self.unbuildable & at.items():
            return Observation(Answer.UNTESTABLE)
        assert self.nearest(pins, ()) == pins, "an inconsistent environment was tried"
        run = key_of(pins), attempt
        if run not in self.runs:
            self.runs[run] = {
                name: self._observation(fails(at)) for name, fails in self.tests.items()
            }
        return self.runs[run][test]

    def _observation(self, fails):
        if isinstance(fails, Answer):
            return Observation(fails)
        message = str(self.random.random()) if fails and self.messages_vary else ""
        return Observation(Answer.BAD if fails else Answer.GOOD, message)
