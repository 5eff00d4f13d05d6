"""The whole search: find every cause of every red test, and confirm it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from harness.bisect.search.binary import steps_for
from harness.bisect.search.evidence import Evidence, Flaky
from harness.bisect.search.oracle import Answer, Oracle
from harness.bisect.search.pins import Pins, Sides, mix
from harness.bisect.search.releases import Boundary, Inseparable, find_boundary, find_commit

#: The trials that one culprit may take besides its two binary searches. They go to the ends, to
#: the checks for a partner and for a further cause, and to confirmation.
EXTRA_TRIALS = 6
#: The runs that confirm a boundary, both sides together: at least, at most, and where the bound on
#: trials does not apply.
FEWEST_RUNS, MOST_RUNS, DEFAULT_RUNS = 2, 8, 6
#: How often a rare failure is searched for. A confirmation that fails corrects one answer, so the
#: next search takes another way.
MAX_SEARCHES = 4
#: How often the bad end is run before it is said to pass.
BAD_END_RUNS = 14


class NoCulprit(Enum):
    """Why a test has no culprit."""

    BAD_END_PASSES = "bad end passes"
    GOOD_END_FAILS = "good end fails"
    #: At the good end the test fails in another way, or gives no answer at all.
    GOOD_END_DIFFERS = "good end differs"
    FLAKY = "flaky"
    INSEPARABLE = "inseparable"


#: The packages that break a test only together. Most causes have just one.
Cause = tuple[Boundary, ...]


@dataclass(frozen=True)
class Rates:
    """How often a flaky test failed on each side of its culprit, or else at each end."""

    good_failures: int
    good_runs: int
    bad_failures: int
    bad_runs: int


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What the search found for some tests that behave alike: their causes, or why it has none."""

    tests: tuple[str, ...] = ()
    #: Each cause breaks the tests without the others.
    causes: tuple[Cause, ...] = ()
    no_culprit: NoCulprit | None = None
    #: The packages that no trial could tell apart, if that is why there is no culprit.
    inseparable: tuple[str, ...] = ()
    #: The bad end with the culprits held back, and whether the tests then fail in another way.
    held: Pins | None = None
    fails_when_held: bool = False
    #: How often the tests failed, if they fail by chance. It is None for steady tests.
    rates: Rates | None = None

    @property
    def good_end_fails(self) -> bool:
        """Whether the tests fail at the good end too, in whichever way."""
        return self.no_culprit in (NoCulprit.GOOD_END_FAILS, NoCulprit.GOOD_END_DIFFERS)


def search(oracle: Oracle, ends: Sides, tests: Sequence[str], repeat: int = 1) -> Iterator[Finding]:
    """Yield one finding for each group of tests that behave alike.

    Pins count as good only if `repeat` runs pass. Steady tests are searched first, because they
    take fewer trials to confirm and their findings may cover the others.
    """
    left = list(tests)
    while left:
        evidence = Evidence(oracle, left[0], repeat)
        finding = _explain(evidence, ends)
        alike = {test for test in left[1:] if evidence.also_explains(test)} | {left[0]}
        yield replace(finding, tests=tuple(test for test in left if test in alike))
        left = [test for test in left if test not in alike]


def _explain(evidence: Evidence, ends: Sides) -> Finding:
    """Take one test through every step of the search."""
    for _ in range(1 if evidence.repeat == 1 else MAX_SEARCHES):
        if no_culprit := _check_ends(evidence, ends):
            return Finding(no_culprit=no_culprit)
        try:
            causes, held = _find_causes(evidence, ends)
            _confirm(evidence, ends, causes)
        except Flaky:
            continue
        except Inseparable as error:
            return Finding(no_culprit=NoCulprit.INSEPARABLE, inseparable=tuple(error.names))
        return Finding(
            causes=tuple(tuple(_with_commits(evidence, one) for one in cause) for cause in causes),
            held=held,
            fails_when_held=evidence.ask(held) is Answer.OTHER,
        )
    return Finding(no_culprit=NoCulprit.FLAKY)


def _check_ends(evidence: Evidence, ends: Sides) -> NoCulprit | None:
    if evidence.ask(ends.bad) is not Answer.BAD:
        return NoCulprit.BAD_END_PASSES
    answer = evidence.ask(ends.good)
    if answer is Answer.GOOD:
        return None
    return NoCulprit.GOOD_END_FAILS if answer is Answer.BAD else NoCulprit.GOOD_END_DIFFERS


def _find_causes(evidence: Evidence, ends: Sides) -> tuple[list[Cause], Pins | None]:
    """Take each cause out of the bad end in turn, until what is left of it is no longer bad.

    Return the causes, and the bad end with them held back if a trial showed that to be enough.
    """
    causes: list[Cause] = []
    while True:
        cause = _find_cause(evidence, ends)
        causes.append(cause)
        name = cause[0].name
        held = _mixed(evidence, ends.bad, cause[0].sides.good, [name])
        if evidence.ask(held) is not Answer.BAD:
            return causes, held
        rest = _mixed(evidence, ends.bad, ends.good, [name])
        if rest is None or len(Sides(ends.good, rest).names) >= len(ends.names):
            return causes, None
        if evidence.ask(rest) is not Answer.BAD:
            return causes, None
        ends = Sides(ends.good, rest)


def _find_cause(evidence: Evidence, ends: Sides) -> Cause:
    """Find boundaries until their packages alone are enough to turn the good end bad."""
    cause: Cause = (find_boundary(evidence, ends, ends),)
    while True:
        names = [boundary.name for boundary in cause]
        alone = _mixed(evidence, ends.good, ends.bad, names)
        if evidence.ask(alone) is not Answer.GOOD:
            return cause
        # Of all the bad trials, only the last boundary's is known to hold no other cause.
        bad = cause[-1].sides.bad
        good = _mixed(evidence, ends.good, bad, names)
        if good is None or evidence.ask(good) is not Answer.GOOD:
            return cause
        partner = find_boundary(evidence, ends, Sides(good, bad))
        if partner.name in names:
            return cause
        cause = (*cause, partner)


def _mixed(evidence: Evidence, base: Pins, source: Pins, names: Sequence[str]) -> Pins | None:
    """Return the environment nearest to `base` that has the named packages as in `source`."""
    return evidence.oracle.nearest(mix(base, source, names), names)


def _confirm(evidence: Evidence, ends: Sides, causes: Sequence[Cause]) -> None:
    """Confirm each boundary. A lone culprit gets the trials that are left within its bound."""
    boundaries = [boundary for cause in causes for boundary in cause]
    first = boundaries[0]
    bound = steps_for(len(ends.names)) + steps_for(first.releases) + EXTRA_TRIALS
    spare = bound - evidence.trials
    fewest = FEWEST_RUNS
    if first.last_good == ends.good.get(first.name) and first.sides.good != ends.good:
        fewest -= 1  # The last good release has passed twice: at the good end, and on this side.
    runs = min(spare, MOST_RUNS) if len(boundaries) == 1 and spare >= fewest else DEFAULT_RUNS
    for boundary in boundaries:
        evidence.oracle.suspect(evidence.test, boundary)
        evidence.confirm(boundary.sides.good, boundary.sides.bad, runs)


def _with_commits(evidence: Evidence, boundary: Boundary) -> Boundary:
    """Follow a boundary into its commits, and on into merged branches for as long as there are any.

    If the commit can't be confirmed, the boundary still stands without it.
    """
    inner = boundary
    while commits := evidence.oracle.within(inner.name, inner.last_good, inner.first_bad):
        finer = find_commit(evidence, inner, commits)
        if not finer or (finer.last_good, finer.first_bad) == (inner.last_good, inner.first_bad):
            break
        inner = finer
    if inner is boundary:
        return boundary
    try:
        evidence.confirm(inner.sides.good, inner.sides.bad, FEWEST_RUNS)
    except Flaky:
        return boundary
    return replace(boundary, in_commits=inner)
