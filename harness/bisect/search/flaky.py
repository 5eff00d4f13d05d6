"""The search for a test that fails by chance, more often with the culprit than without it.

It takes the same steps as the search for a steady test, but their answers come from a posterior.
Each environment that a step asks about lies between the good and the bad side of that moment. So
the environments form a *row* from good to bad, and the culprit lies in one of the *gaps* between
neighbours. A new environment halves the likeliest gap, and none is built until one gap is likely
enough. Until then, the runs go to the environments that are there already.
"""

import math
from collections.abc import Callable
from contextlib import suppress

from harness.bisect.search.boundary import Boundary
from harness.bisect.search.evidence import Evidence, Runs
from harness.bisect.search.oracle import Answer
from harness.bisect.search.pins import Pins, Sides
from harness.bisect.search.posterior import Counts, Posterior, Rates
from harness.bisect.search.releases import Inseparable, find_boundary, with_commits

#: A gap must be this likely before a new environment is built inside it.
LIKELY = 0.8
#: To confirm a boundary, all other candidates together must have less than this probability.
DOUBT = 1e-4
#: Fresh runs of its two sides, taken alone, must also leave less than this to "nothing changed".
#: They are the check on the model, which knows only two rates of failure.
FRESH_DOUBT = 0.02
#: The most runs for one boundary, besides the first ones in each environment.
MAX_RUNS = 1000
#: Runs come in batches, since a change of environment takes time. A batch grows by one after this
#: many runs: the more that have been needed, the less a single one can decide.
RUNS_PER_STEP = 40
#: "Nothing changed" wins at a probability of 1 - runs / PATIENCE, and never below one half. No
#: number of runs can rule out a tiny change, so a fixed threshold might never be reached.
PATIENCE = 400
#: Outside a row, pins are run until one side's rate fits them this many times better.
ODDS = 30
#: After this many runs, the rate that fits better is taken in any case.
MAX_RUNS_OUTSIDE = 60


class Unconfirmed(Exception):
    """The runs show no change in the rate of failure, or too little to say where it is."""


class _Revised(Exception):
    """The likeliest gap has moved, so an answer that the steps were given no longer holds."""


class FlakySearch:
    """Finds boundaries by their posterior. As a `Judge`, it goes by the first boundary's rates."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        #: The pooled counts on the two sides of the first boundary, once that is confirmed.
        self.rates: Rates | None = None

    def ask(self, pins: Pins | None) -> Answer:
        """Return the side whose rate of failure some pins have, by a sequential test."""
        if pins is None:
            return Answer.UNTESTABLE
        assert self.rates, "there is no boundary to compare with"
        runs = self.evidence.runs(pins)
        if unknown := _first_runs(runs, self.evidence.repeat):
            return unknown
        while True:
            log_odds = self.rates.log_odds_of_bad(runs.failures, runs.passes)
            if abs(log_odds) >= math.log(ODDS) or len(runs.answers) >= MAX_RUNS_OUTSIDE:
                return Answer.BAD if log_odds > 0 else Answer.GOOD
            runs.add()

    def boundary(self, ends: Sides, sides: Sides) -> Boundary:
        """Return a confirmed boundary between `sides`, or raise `Inseparable` or `Unconfirmed`.

        Releases are tried among the pins of the sides only, since any others would leave the row.
        If no commit can be confirmed, the boundary stands without one.
        """
        row = _Row(self.evidence, sides)
        try:
            boundary = row.settle(lambda: find_boundary(row, sides, ends.names))
        except Inseparable:
            self.rates = self.rates or row.rates
            raise
        self.rates = self.rates or row.rates
        if self.evidence.oracle.within(boundary.name, boundary.last_good, boundary.first_bad):
            commits = _Row(self.evidence, boundary.sides)
            with suppress(Unconfirmed):
                return commits.settle(lambda: with_commits(commits, boundary), boundary)
        return boundary


class _Row:
    """A `Judge` that keeps its environments in a row, and answers by the likeliest gap."""

    def __init__(self, evidence: Evidence, sides: Sides) -> None:
        self.evidence = evidence
        self._row = [evidence.runs(sides.good), evidence.runs(sides.bad)]
        for runs in self._row:
            runs.add_while_good(evidence.repeat)
        self._priors = [1.0]
        self._spent = 0
        self._posterior = Posterior(self._counts(), self._priors)

    @property
    def rates(self) -> Rates:
        """The pooled counts before and after the likeliest gap."""
        counts, first_bad = self._counts(), self._posterior.best + 1
        return Rates.of(counts[:first_bad], counts[first_bad:])

    def ask(self, pins: Pins | None) -> Answer:
        """Return the side of the likeliest gap that some pins are on, and add them if they are new.

        Raises `_Revised` if the runs that this takes overturn an earlier answer.
        """
        if pins is None:
            return Answer.UNTESTABLE
        runs = self.evidence.runs(pins)
        if runs not in self._row:
            if unknown := _first_runs(runs, self.evidence.repeat):
                return unknown
            gap = self._posterior.best
            self._row.insert(gap + 1, runs)
            self._priors[gap : gap + 1] = [self._priors[gap] / 2] * 2
            self._posterior = Posterior(self._counts(), self._priors)
            self._find_likely_gap()
            if self._posterior.best not in (gap, gap + 1):
                raise _Revised
        return Answer.GOOD if self._row.index(runs) <= self._posterior.best else Answer.BAD

    def settle(self, find: Callable[[], Boundary], confirmed: Boundary | None = None) -> Boundary:
        """Call `find` until the boundary that it gives is confirmed, or is the `confirmed` one.

        After an answer is revised, `find` starts over, which repeats no run.
        """
        suspect = confirmed
        while True:
            self._find_likely_gap()
            with suppress(_Revised):
                try:
                    boundary = find()
                except Inseparable as error:
                    self._confirm(error.sides)
                    raise
                if boundary != suspect:
                    self.evidence.oracle.suspect(self.evidence.test, boundary)
                    suspect = boundary
                if boundary != confirmed:
                    self._confirm((boundary.in_commits or boundary).proof)
                return boundary

    def _find_likely_gap(self) -> None:
        while max(self._posterior.gaps) < LIKELY:
            self._run(self._row[self._posterior.most_telling(range(len(self._row)))])

    def _confirm(self, sides: Sides) -> None:
        """Run two sides until the culprit is known to lie between them, or raise `_Revised`."""
        good, bad = self.evidence.runs(sides.good), self.evidence.runs(sides.bad)
        low, high = self._row.index(good), self._row.index(bad)
        before = [(side, side.failures, side.passes) for side in (good, bad)]
        while True:
            fresh = [
                (side.failures - failed, side.passes - passed) for side, failed, passed in before
            ]
            if sum(self._posterior.gaps[low:high]) < 1 - DOUBT:
                self._run(self._row[self._posterior.most_telling([low, high])])
            elif Posterior(fresh, [1.0]).unchanged > FRESH_DOUBT:
                self._run(good if sum(fresh[0]) <= sum(fresh[1]) else bad)
            else:
                return
            if not low <= self._posterior.best < high:
                raise _Revised

    def _run(self, runs: Runs) -> None:
        """Make a batch of runs, unless "nothing changed" has won or the runs are used up."""
        known = sum(one.known for one in self._row) / self.evidence.repeat
        if self._posterior.unchanged >= max(1 - known / PATIENCE, 0.5) or self._spent == MAX_RUNS:
            raise Unconfirmed
        for _ in range(min(1 + self._spent // RUNS_PER_STEP, MAX_RUNS - self._spent)):
            runs.add()
            self._spent += 1
        self._posterior = Posterior(self._counts(), self._priors)

    def _counts(self) -> list[Counts]:
        return [(runs.failures, runs.passes) for runs in self._row]


def _first_runs(runs: Runs, repeat: int) -> Answer | None:
    """Make the runs that any pins get, and return their answer if it is neither good nor bad.

    Another failure may come by chance too, so it takes two of them to give the pins up.
    """
    runs.add_while_good(repeat)
    if runs.answers == [Answer.OTHER]:
        runs.add()
    return None if runs.known else runs.answers[0]
