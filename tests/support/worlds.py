"""Simulated worlds for the bisect searches: packages, releases and tests, with no process run."""

import math
import random

from harness.bisect.search.causes import search
from harness.bisect.search.oracle import Answer, Observation
from harness.bisect.search.pins import Sides, key_of


def worlds(count=60):
    """Return the worlds of the first seeds."""
    return [World(seed) for seed in range(count)]


def from_release(name, release):
    """Return a test that fails from one release of a package on."""
    return lambda at: at[name] >= release


def cause(*steps):
    """Return one cause as `causes_of` gives it, from each package and its first bad release."""
    return frozenset((name, release - 1, release) for name, release in steps)


def causes_of(finding):
    """Return a finding's causes, each of them a set of (package, last good, first bad)."""
    return {
        frozenset((one.name, int(one.last_good), int(one.first_bad)) for one in cause)
        for cause in finding.causes
    }


class World:
    """An `Oracle` of seeded, made-up packages.

    A package's releases are the numbers from 0, at the good end, to `last`, at the bad end. A test
    is a function of the releases that says whether it fails, or returns an `Answer` or an
    `Observation`. `runs` has an item for each trial that was made.
    """

    def __init__(self, seed, pins=None):
        self.random = random.Random(seed)
        count = pins or self.random.randint(6, 40)
        self.last = {f"p{n:02}": self.random.randint(1, 25) for n in range(count)}
        self.tests = {}
        self.unbuildable = set()  # of (name, release)
        self.follows = {}  # follower: (leader, the follower's releases that a release allows)
        self.needs = {}  # a package that only one end has: (leader, the releases that need it)
        self.forced = None  # what every test gives on a mix that breaks a bound, if not its own
        self.commits = 0  # how many commits lie within each step, as releases like 3.25
        self.runs = {}
        self.suspects = []  # of (boundary, the number of runs before it was shown)
        self._releases = {}

    @classmethod
    def history(cls, seed, commits):
        """Return a world of one package, which stands for a project and its commits."""
        world = cls(seed, pins=1)
        world.last["p00"] = commits
        return world

    @property
    def environments(self):
        """The number of distinct sets of pins that were run."""
        return len({pins for pins, _ in self.runs})

    def pick(self, count=1, releases=1):
        """Choose packages, give each at least so many releases, and return one release of each."""
        names = self.random.sample(sorted(self.last), count)
        for name in names:
            self.last[name] = max(self.last[name], releases)
        return [(name, self.random.randint(1, self.last[name])) for name in names]

    def by_chance(self, is_bad, good_rate, bad_rate):
        """Return a test that fails at one rate where `is_bad` is false, and at another where true.

        Where `is_bad` gives an `Answer`, so does the test.
        """

        def fails(at):
            if isinstance(bad := is_bad(at), Answer):
                return bad
            return self.random.random() < (bad_rate if bad else good_rate)

        return fails

    def flaky(self, good_rate, bad_rate):
        """Add a test that fails at one rate before some release and at another from it on.

        Return its true causes, as `culprits` would.
        """
        [step] = self.pick()
        self.tests["t"] = self.by_chance(from_release(*step), good_rate, bad_rate)
        return {cause(step)} if good_rate != bad_rate else set()

    def search(self, repeat=1):
        """Search between the ends for every test, and return the findings."""
        ends = dict.fromkeys(self.last, "0"), {n: str(r) for n, r in self.last.items()}
        sides = Sides(*(self.nearest(end, ()) for end in ends))
        return list(search(self, sides, list(self.tests), repeat))

    def culprits(self, repeat=1):
        """Return each test's causes, as `causes_of` gives them."""
        findings = self.search(repeat)
        return {test: causes_of(finding) for finding in findings for test in finding.tests}

    def bound(self, name):
        """Return the most environments that it may take to find a lone culprit in this package."""
        pins = len(self.last) + len(self.needs)
        return math.ceil(math.log2(pins)) + math.ceil(math.log2(self.last[name])) + 6

    def nearest(self, pins, fixed):
        pins = dict(pins)
        for follower, (leader, allowed) in self.follows.items():
            leads, follows = int(pins[leader]), int(pins[follower])
            if follows in allowed(leads):
                continue
            if follower not in fixed:
                pins[follower] = str(min(allowed(leads), key=lambda r: abs(r - follows)))
                continue
            fits = [r for r in range(self.last[leader] + 1) if follows in allowed(r)]
            if leader in fixed or not fits:
                return None
            pins[leader] = str(min(fits, key=lambda r: abs(r - leads)))
            return self.nearest(pins, [*fixed, leader])
        for name, (leader, releases) in self.needs.items():
            if name in pins or int(pins[leader]) not in releases:
                continue
            if name not in fixed:
                pins[name] = "1"
                continue
            if leader in fixed:
                return None
            pins[leader] = str(self.last[leader] if 0 in releases else 0)
            return self.nearest(pins, [*fixed, leader])
        return pins

    def between(self, name, good, bad):
        if not good or not bad:
            return []
        step = 1 if int(good) < int(bad) else -1
        return [str(release) for release in range(int(good) + step, int(bad), step)]

    def within(self, name, good, bad):
        if not self.commits or "." in good + bad:
            return ()
        return [str(int(good) + n / (self.commits + 1)) for n in range(1, self.commits + 1)]

    def order(self, names):
        leaders = {name: leader for name, (leader, _) in (self.follows | self.needs).items()}
        return sorted(names, key=lambda name: (leaders.get(name, name), name in leaders, name))

    def suspect(self, test, boundary):
        self.suspects.append((boundary, len(self.runs)))

    def observe(self, test, pins, attempt):
        key = key_of(pins)
        if key not in self._releases:
            self._releases[key] = {name: float(release) for name, release in pins.items()}
        at = self._releases[key]
        if self.unbuildable and self.unbuildable & at.items():
            return Observation(Answer.UNTESTABLE)
        forced = self.forced if self.forced and self.nearest(pins, ()) != pins else None
        if forced is Answer.UNTESTABLE:
            return Observation(forced)
        if (key, attempt) not in self.runs:
            self.runs[key, attempt] = {
                name: _observation(forced or fails(at)) for name, fails in self.tests.items()
            }
        return self.runs[key, attempt][test]


def _observation(fails):
    if isinstance(fails, Observation):
        return fails
    if isinstance(fails, Answer):
        return Observation(fails)
    return Observation(Answer.BAD if fails else Answer.GOOD)
