"""Finding the steps at which a benchmark became slower.

A *span* is two environments of which the second is slower. The search for a boundary asks whether
an environment is good or bad, and here it is bad if its time is nearer to the span's slow side. The
boundary is therefore where the time crosses the middle of the span. If there is a real step, fresh
turns confirm it. In any case, the parts before and after the boundary become spans in their turn,
if they are still slower. That finds further steps, makes up for an answer that noise has spoilt,
and takes a slow drift apart until no part of it is left that could hold a step.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Protocol

from harness.bisect.search.boundary import Boundary
from harness.bisect.search.causes import Cause
from harness.bisect.search.evidence import Evidence
from harness.bisect.search.oracle import Answer, Oracle
from harness.bisect.search.pins import Pins, PinsKey, Sides, key_of, mix
from harness.bisect.search.releases import Inseparable, find_boundary, with_commits
from harness.bisect.search.timing.comparison import Limits, Speed, compare
from harness.bisect.search.timing.ratio import Ratio, Turn, estimate

#: An environment gets the answer that has this many more turns for it than against it.
LEAD = 2
#: Without such a lead after this many turns, it lies so near the middle that either answer will do.
MAX_VOTES = 9
#: A quick look, which only decides where to search, is wrong at this risk and has so many turns.
QUICK_RISK, QUICK_TURNS = 0.04, 16
#: If those turns don't settle it, a sure change of this share of the threshold is followed up.
PROMISING = 0.8
#: The most boundaries that are looked for, for one benchmark.
MAX_BOUNDARIES = 40


class Stopwatch(Protocol):
    """All that the search knows about time."""

    def turn(self, test: str, sides: Sides, name: str) -> Turn | Answer:
        """Return a benchmark's timings in the turn of this name, or else why there are none.

        One turn serves every benchmark, and asking about it again must not repeat it.
        """

    def note(self, test: str, sides: Sides, turns: Sequence[Turn]) -> None:
        """Take note of the turns that have answered one question."""


@dataclass(frozen=True)
class Step:
    """A change that makes a benchmark slower, and by how much."""

    cause: Cause
    ratio: Ratio


@dataclass
class Steps:
    """What the search found for one benchmark."""

    #: The ratio of the two ends.
    whole: Ratio
    confirmed: list[Step] = field(default_factory=list)
    #: Each set of packages that is confirmed to be slower, and that no trial could part.
    inseparable: list[tuple[tuple[str, ...], Ratio]] = field(default_factory=list)
    #: The boundaries that were looked at, and at which no step was confirmed.
    small: list[Step] = field(default_factory=list)
    #: The largest step that the noise may have hidden.
    hidden: float = 1.0
    #: The time of each environment that was tried, as a ratio to that of the good end.
    levels: dict[PinsKey, float] = field(default_factory=dict)

    @property
    def rest(self) -> float:
        """The ratio that is left of the whole, at the least, beside the confirmed steps."""
        ratios = [*(step.ratio for step in self.confirmed), *(one for _, one in self.inseparable)]
        return self.whole.low / math.prod(ratio.high for ratio in ratios)

    @property
    def is_drift(self) -> bool:
        """Whether the rest is known to be spread out, since no hidden step could be most of it."""
        return self.hidden**2 < self.whole.value


def find_steps(
    oracle: Oracle, stopwatch: Stopwatch, ends: Sides, test: str, whole: Ratio, limits: Limits
) -> Steps:
    """Return the steps between two ends, which a comparison has shown to differ by `whole`."""
    return _Search(oracle, stopwatch, ends, test, whole, limits).run()


class _Search:
    """The search for one benchmark."""

    def __init__(
        self,
        oracle: Oracle,
        stopwatch: Stopwatch,
        ends: Sides,
        test: str,
        whole: Ratio,
        limits: Limits,
    ) -> None:
        self.oracle, self.stopwatch, self.test = oracle, stopwatch, test
        self._ends, self._limits = ends, limits
        self.found = Steps(whole, levels={key_of(ends.good): 1.0, key_of(ends.bad): whole.value})
        self._spans = [(ends, whole.value)]
        self._searched: list[Sides] = []

    def run(self) -> Steps:
        """Search one span after another, the steepest first."""
        while self._spans and len(self._searched) < MAX_BOUNDARIES:
            self._spans.sort(key=lambda span: span[1])
            span, ratio = self._spans.pop()
            self._searched.append(span)
            crossing = self._search(span, ratio)
            for part in (Sides(span.good, crossing.good), Sides(crossing.bad, span.bad)):
                if part not in self._searched:
                    self._add_span(part)
        self.found.hidden = max([self.found.hidden, *(ratio for _, ratio in self._spans)])
        return self.found

    def _add_span(self, sides: Sides) -> None:
        if sides.names and (ratio := self._quick_look(sides)) and self._is_promising(ratio):
            self._spans.append((sides, ratio.value))

    def _search(self, span: Sides, ratio: float) -> Sides:
        """Look for a step where the time crosses a span's middle, and return that place's sides."""
        try:
            boundary = find_boundary(self._judge(span, ratio), span, span.names)
        except Inseparable as error:
            if size := self._confirm(error.sides):
                self.found.inseparable.append((tuple(error.names), size))
            return error.sides
        crossing, first = boundary.step or boundary.sides, self._quick_look(boundary.proof)
        if first and self._is_promising(first):
            self.oracle.suspect(self.test, boundary)
            if size := self._confirm(boundary.proof):
                self._record(span, self._with_commit(boundary, size), size)
                return crossing
        if first:
            self.found.small.append(Step((boundary,), first))
        # Noise may have misled the parting of pins that move together, so that gets a second try.
        if boundary.proof != crossing and self._searched.count(crossing) < 2:
            self._add_span(crossing)
        return crossing

    def _record(self, span: Sides, boundary: Boundary, size: Ratio) -> None:
        known = (one for step in self.found.confirmed for one in step.cause)
        if all((one.name, one.first_bad) != (boundary.name, boundary.first_bad) for one in known):
            partners = self._partners(span, boundary, size)
            self.found.confirmed.append(Step((boundary, *partners), size))

    def _with_commit(self, boundary: Boundary, size: Ratio) -> Boundary:
        """Follow a boundary into its commits, if one of them is a step by itself."""
        finer = with_commits(self._judge(boundary.sides, size.value), boundary)
        return finer if finer.in_commits and self._confirm(finer.in_commits.proof) else boundary

    def _partners(self, span: Sides, boundary: Boundary, size: Ratio) -> list[Boundary]:
        """Return the boundary of another package, if the step shows only together with that."""
        bad, names = (boundary.step or boundary.sides).bad, [boundary.name]
        alone = self.oracle.nearest(mix(span.good, bad, names), names)
        if alone is None or not (rest := Sides(alone, bad)).names:
            return []
        ratio = self._quick_look(Sides(span.good, alone), is_aside=True)
        if not ratio or ratio.high >= self._limits.threshold:
            return []
        try:
            partner = find_boundary(self._judge(rest, size.value), rest, rest.names)
        except Inseparable:
            return []
        return [partner] if partner.name != boundary.name and self._confirm(partner.proof) else []

    def _judge(self, span: Sides, ratio: float) -> "_Middle":
        return _Middle(self, span, ratio, f"steer {self._searched.count(span)}")

    def _quick_look(self, sides: Sides, is_aside: bool = False) -> Ratio | None:
        """Take a few turns, until two sides plainly do or don't differ by the threshold.

        Unless the question is an aside, what stays in doubt counts as a step that may be hidden.
        """
        if sides == self._ends:
            return self.found.whole
        turns: list[Turn] = []
        while True:
            turn = self.stopwatch.turn(self.test, sides, f"look {len(turns)}")
            if isinstance(turn, Answer):
                self.found.hidden = self.found.hidden if is_aside else math.inf
                return None
            turns.append(turn)
            ratio, threshold = estimate(turns, QUICK_RISK), self._limits.threshold
            is_plain = ratio.high < threshold or (ratio.low > 1 and ratio.value > threshold)
            if is_plain or len(turns) == QUICK_TURNS:
                break
        self.measured(sides, turns)
        if not (is_plain or is_aside or self._is_promising(ratio)):
            self.found.hidden = max(self.found.hidden, ratio.high)
        return ratio

    def _is_promising(self, ratio: Ratio) -> bool:
        threshold = self._limits.threshold
        is_near = ratio.low > 1 and ratio.high >= threshold and ratio.value > threshold**PROMISING
        return is_near or ratio.value > threshold

    def _confirm(self, sides: Sides) -> Ratio | None:
        """Compare two sides on fresh turns, and return their ratio if the second is slower."""
        if sides == self._ends:  # Nothing has singled them out, so their comparison stands.
            return self.found.whole
        turns: list[Turn] = []

        def take_turn(_: Sequence[str], number: int) -> Mapping[str, Turn]:
            turn = self.stopwatch.turn(self.test, sides, f"confirm {number}")
            if isinstance(turn, Answer):
                return {}
            turns.append(turn)
            return {self.test: turn}

        compared = compare([self.test], take_turn, self._limits).get(self.test)
        if turns:
            self.measured(sides, turns)
        if not compared or compared.speed is Speed.UNSURE:
            self.found.hidden = max(
                self.found.hidden, compared.ratio.high if compared else math.inf
            )
        return compared.ratio if compared and compared.speed is Speed.SLOWER else None

    def measured(self, sides: Sides, turns: Sequence[Turn]) -> None:
        """Report some turns, and work out the level of their bad side unless it is known."""
        self.stopwatch.note(self.test, sides, turns)
        levels, ratio = self.found.levels, median(after / before for before, after in turns)
        if (good := levels.get(key_of(sides.good))) is not None:
            levels.setdefault(key_of(sides.bad), good * ratio)


class _Middle:
    """A `Judge` that calls pins bad if their time is nearer to that of a span's slow side.

    It takes turns with the span's good side, so that the answer does not depend on the hour.
    """

    def __init__(self, search: _Search, span: Sides, ratio: float, name: str) -> None:
        self._search, self._good, self._name = search, span.good, name
        self._middle = math.sqrt(ratio)
        self.evidence = Evidence(search.oracle, search.test)
        self._answers: dict[PinsKey, Answer] = {}
        self._settle(span.good, Answer.GOOD)
        self._settle(span.bad, Answer.BAD)

    def ask(self, pins: Pins | None) -> Answer:
        """Return the answer for some pins."""
        if pins is None:
            return Answer.UNTESTABLE
        if key_of(pins) not in self._answers:
            self._settle(pins, self._vote(Sides(self._good, pins)))
        return self._answers[key_of(pins)]

    def _settle(self, pins: Pins, answer: Answer) -> None:
        self._answers[key_of(pins)] = answer
        if answer is Answer.BAD:
            # A forced mix that passes and is slow can't be slow just because it is forced. So it
            # always has the bad side's message, by which `lockstep.py` believes it.
            self.evidence.runs(pins).messages.add(Speed.SLOWER)

    def _vote(self, sides: Sides) -> Answer:
        search, lead = self._search, 0
        turns: list[Turn] = []
        while abs(lead) < LEAD and len(turns) < MAX_VOTES:
            turn = search.stopwatch.turn(search.test, sides, f"{self._name} {len(turns)}")
            if isinstance(turn, Answer):
                return turn
            turns.append(turn)
            lead += 1 if turn[1] > self._middle * turn[0] else -1
        search.measured(sides, turns)
        return Answer.BAD if lead > 0 else Answer.GOOD
