"""The whole search: find every cause of every red test, and confirm it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum

from harness.bisect.search.boundary import Boundary
from harness.bisect.search.evidence import Evidence
from harness.bisect.search.flaky import FlakySearch, Unconfirmed
from harness.bisect.search.oracle import Answer, Oracle
from harness.bisect.search.pins import Pins, Sides, mix
from harness.bisect.search.posterior import Rates
from harness.bisect.search.releases import Inseparable
from harness.bisect.search.steady import Contradiction, SteadySearch

#: How often the bad end is run before it is said to pass. A test that fails in 30% of its runs
#: passes that many less than once in 100 times.
BAD_END_RUNS = 14
#: How often the good end is run before it is said to fail. A steady test often does fail there,
#: when the pins are not the cause, and finding that out must stay cheap.
GOOD_END_RUNS = 5

_Search = SteadySearch | FlakySearch


class NoCulprit(Enum):
    """Why a test has no culprit."""

    BAD_END_PASSES = "bad end passes"
    GOOD_END_FAILS = "good end fails"
    #: At the good end the test fails in another way, or gives no answer at all.
    GOOD_END_DIFFERS = "good end differs"
    #: The test fails by chance, and no change in its rate of failure could be confirmed.
    FLAKY = "flaky"
    INSEPARABLE = "inseparable"


#: The packages that break a test only together. Most causes have just one.
Cause = tuple[Boundary, ...]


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

    Pins count as good only if `repeat` runs pass.
    """
    left = list(tests)
    while left:
        evidence = Evidence(oracle, left[0], repeat)
        finding = _explain(evidence, ends)
        alike = {test for test in left[1:] if evidence.also_explains(test)} | {left[0]}
        yield replace(finding, tests=tuple(test for test in left if test in alike))
        left = [test for test in left if test not in alike]


def _explain(evidence: Evidence, ends: Sides) -> Finding:
    """Search as if a test were steady, and go on by its posterior once it proves not to be."""
    if no_culprit := _check_ends(evidence, ends):
        return Finding(no_culprit=no_culprit)
    steady = SteadySearch(evidence)
    with suppress(Contradiction):
        if (steady.ask(ends.bad), steady.ask(ends.good)) == (Answer.BAD, Answer.GOOD):
            return _finding(steady, ends)
    flaky = FlakySearch(evidence)
    try:
        finding = _finding(flaky, ends)
    except Unconfirmed:
        good, bad = evidence.runs(ends.good), evidence.runs(ends.bad)
        rates = Rates(good.failures, good.known, bad.failures, bad.known)
        return Finding(no_culprit=NoCulprit.FLAKY, rates=rates)
    return replace(finding, rates=flaky.rates if evidence.shows_chance else None)


def _check_ends(evidence: Evidence, ends: Sides) -> NoCulprit | None:
    """Run each end until it gives the answer that it should, and say what is wrong if it won't."""
    good, bad = evidence.runs(ends.good), evidence.runs(ends.bad)
    bad.add_until(Answer.BAD, max(BAD_END_RUNS, evidence.repeat))
    if not bad.failures:
        return NoCulprit.BAD_END_PASSES
    good.add_until(Answer.GOOD, GOOD_END_RUNS)
    if not good.known:
        return NoCulprit.GOOD_END_DIFFERS
    return None if good.passes or bad.passes else NoCulprit.GOOD_END_FAILS


def _finding(method: _Search, ends: Sides) -> Finding:
    try:
        causes, held = _find_causes(method, ends)
    except Inseparable as error:
        return Finding(no_culprit=NoCulprit.INSEPARABLE, inseparable=tuple(error.names))
    fails_when_held = method.ask(held) is Answer.OTHER
    return Finding(causes=tuple(causes), held=held, fails_when_held=fails_when_held)


def _find_causes(method: _Search, ends: Sides) -> tuple[list[Cause], Pins | None]:
    """Take each cause out of the bad end in turn, until what is left of it is no longer bad.

    Return the causes, and the bad end with them held back if a trial showed that to be enough.
    """
    causes = [_find_cause(method, ends)]
    while True:
        first = causes[-1][0]
        held = _mixed(method, ends.bad, (first.step or first.sides).good, [first.name])
        if method.ask(held) is not Answer.BAD:
            return causes, held
        rest = _mixed(method, ends.bad, ends.good, [first.name])
        if rest is None or len(Sides(ends.good, rest).names) >= len(ends.names):
            return causes, None
        if method.ask(rest) is not Answer.BAD:
            return causes, None
        ends = Sides(ends.good, rest)
        try:
            causes.append(_find_cause(method, ends))
        except Unconfirmed:
            return causes, None


def _find_cause(method: _Search, ends: Sides) -> Cause:
    """Find boundaries until their packages alone are enough to turn the good end bad."""
    cause: Cause = (method.boundary(ends, ends),)
    while True:
        names = [boundary.name for boundary in cause]
        alone = _mixed(method, ends.good, ends.bad, names)
        if method.ask(alone) is not Answer.GOOD:
            return cause
        # Of all the bad trials, only the last boundary's is known to hold no other cause.
        bad = (cause[-1].step or cause[-1].sides).bad
        good = _mixed(method, ends.good, bad, names)
        if good is None or method.ask(good) is not Answer.GOOD:
            return cause
        try:
            partner = method.boundary(ends, Sides(good, bad))
        except Unconfirmed:
            return cause
        if partner.name in names:
            return cause
        cause = (*cause, partner)


def _mixed(method: _Search, base: Pins, source: Pins, names: Sequence[str]) -> Pins | None:
    """Return the environment nearest to `base` that has the named packages as in `source`."""
    return method.evidence.oracle.nearest(mix(base, source, names), names)
