"""The whole search: every cause of every regressed test, confirmed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from harness.bisect.search.binary import steps_for
from harness.bisect.search.evidence import Unsteady, Witness
from harness.bisect.search.oracle import Answer, Lab, Pins, mix
from harness.bisect.search.packages import Sides
from harness.bisect.search.releases import Edge, Inseparable, descend, locate

#: Trials for one culprit besides its two binary searches: the ends, checks and confirmations.
ALLOWANCE = 6
#: Confirming runs of an edge, both sides together: at least, at most, and when no budget binds.
FEWEST_RUNS, MOST_RUNS, AMPLE_RUNS = 2, 8, 6
#: Searches of a rare failure. Each confirmation that fails corrects one answer for the next.
ATTEMPTS = 4


class Doubt(Enum):
    """Why a test has no culprit."""

    BAD_END_PASSES = "bad end passes"
    GOOD_END_FAILS = "good end fails"
    GOOD_END_DIFFERS = "good end differs"
    UNSTEADY = "unsteady"
    INSEPARABLE = "inseparable"


@dataclass(frozen=True)
class Suspect:
    edge: Edge
    #: The same edge, followed into the commits of the release or of a merge.
    commit: Edge | None = None


#: Packages that break a test only together. Most causes have just one.
Cause = tuple[Suspect, ...]


@dataclass(frozen=True)
class Finding:
    tests: tuple[str, ...]
    #: Each of them breaks the tests without the others.
    causes: tuple[Cause, ...] = ()
    doubt: Doubt | None = None
    #: For `INSEPARABLE`: the pins that the search got down to.
    names: tuple[str, ...] = ()
    #: The bad end with the culprits held back, and whether the tests then fail in another way.
    held: Pins | None = None
    fails_when_held: bool = False


def search(lab: Lab, ends: Sides, tests: Sequence[str], repeat: int = 1) -> Iterator[Finding]:
    """One finding for each group of tests that behave alike."""
    left = sorted(tests, key=lab.by_chance)
    while left:
        witness = Witness(lab, left[0], repeat)
        finding = _explain(witness, ends)
        alike = {test for test in left[1:] if witness.speaks_for(test)} | {left[0]}
        yield replace(finding, tests=tuple(test for test in left if test in alike))
        left = [test for test in left if test not in alike]


def _explain(witness: Witness, ends: Sides) -> Finding:
    for _ in range(1 if witness.repeat == 1 else ATTEMPTS):
        if doubt := _check_ends(witness, ends):
            return Finding((), doubt=doubt)
        try:
            causes, held = _causes(witness, ends)
            _confirm(witness, ends, causes)
        except Unsteady:
            continue
        except Inseparable as stuck:
            return Finding((), doubt=Doubt.INSEPARABLE, names=tuple(stuck.names))
        followed = tuple(tuple(_follow(witness, edge) for edge in cause) for cause in causes)
        return Finding((), followed, held=held, fails_when_held=witness.ask(held) is Answer.OTHER)
    return Finding((), doubt=Doubt.UNSTEADY)


def _check_ends(witness: Witness, ends: Sides) -> Doubt | None:
    if witness.ask(ends.bad) is not Answer.BAD:
        return Doubt.BAD_END_PASSES
    answer = witness.ask(ends.good)
    if answer is Answer.GOOD:
        return None
    return Doubt.GOOD_END_FAILS if answer is Answer.BAD else Doubt.GOOD_END_DIFFERS


def _causes(witness: Witness, ends: Sides) -> tuple[list[list[Edge]], Pins | None]:
    """Take each cause out of the bad end in turn, until what is left of it passes."""
    causes: list[list[Edge]] = []
    while True:
        cause = _cause(witness, ends)
        causes.append(cause)
        name = cause[0].name
        held = witness.lab.nearest(mix(ends.bad, cause[0].sides.good, [name]), [name])
        if witness.ask(held) is not Answer.BAD:
            return causes, held
        rest = witness.lab.nearest(mix(ends.bad, ends.good, [name]), [name])
        if rest is None or len(Sides(ends.good, rest).names) >= len(ends.names):
            return causes, None
        if witness.ask(rest) is not Answer.BAD:
            return causes, None
        ends = Sides(ends.good, rest)


def _cause(witness: Witness, ends: Sides) -> list[Edge]:
    """Add edges until their packages alone are enough to turn the good end bad."""
    edges = [locate(witness, ends, ends)]
    while True:
        names = [edge.name for edge in edges]
        alone = _alone(witness, ends, names)
        if alone is None or witness.ask(alone) is not Answer.GOOD:
            return edges
        # Of all the bad trials, the last edge's is the one known to hold no other cause.
        bad = edges[-1].sides.bad
        base = witness.lab.nearest(mix(ends.good, bad, names), names)
        if base is None or witness.ask(base) is not Answer.GOOD:
            return edges
        partner = locate(witness, ends, Sides(base, bad))
        if partner.name in names:
            return edges
        edges.append(partner)


def _alone(witness: Witness, ends: Sides, names: Sequence[str]) -> Pins | None:
    return witness.lab.nearest(mix(ends.good, ends.bad, names), names)


def _confirm(witness: Witness, ends: Sides, causes: Sequence[Sequence[Edge]]) -> None:
    """A lone culprit gets every trial that its budget has left."""
    edges = [edge for cause in causes for edge in cause]
    budget = steps_for(len(ends.names)) + steps_for(edges[0].releases) + ALLOWANCE
    spare = budget - witness.spent
    # A good side at the good end's own release has been run already, to check the answer.
    checked = edges[0].last_good == ends.good.get(edges[0].name)
    fewest = FEWEST_RUNS - (checked and edges[0].sides.good != ends.good)
    runs = min(spare, MOST_RUNS) if len(edges) == 1 and spare >= fewest else AMPLE_RUNS
    for edge in edges:
        witness.confirm(edge.sides.good, edge.sides.bad, runs)


def _follow(witness: Witness, edge: Edge) -> Suspect:
    """Go down into commits for as long as there are any. A doubt costs only the commit."""
    inner = edge
    while commits := witness.lab.within(inner.name, inner.last_good, inner.first_bad):
        finer = descend(witness, inner, commits)
        if finer is None or (finer.last_good, finer.first_bad) == (
            inner.last_good,
            inner.first_bad,
        ):
            break
        inner = finer
    if inner is edge:
        return Suspect(edge)
    try:
        witness.confirm(inner.sides.good, inner.sides.bad, FEWEST_RUNS)
    except Unsteady:
        return Suspect(edge)
    return Suspect(edge, inner)
