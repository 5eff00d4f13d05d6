"""Which facts separate the runs in which a test fails from those in which it passes.

The answer is a phrase that completes "fails ...", such as "only with numpy 2.5 or newer". It names
one fact, a bound on a version, or failing those a pair of facts. It is only a correlation, which
`harness bisect` can prove.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from itertools import combinations

from packaging.version import InvalidVersion, Version

from harness.base.text import some
from harness.model import Outcome, Run, minor
from harness.runs.facts import PYTHON, RUNNER, SUITE, Fact, Kind, facts_of

Facts = dict[Fact, str]

#: A phrase names at most this many facts.
_NAMED_FACTS = 4
#: Pairs are tried among at most this many facts.
_MAX_PAIRED = 40
_PREPOSITIONS = {"suite": "in", "commit": "at", "runner": "on", "GPU": "on", "platform": "on"}


def correlations(runs: Sequence[Run], tests: Collection[str]) -> dict[str, str]:
    """Return a phrase for each of the tests that failed, where the runs give one.

    A run counts for a test only if the test passed or failed in it.
    """
    failed_in: dict[str, list[int]] = defaultdict(list)
    passed_in: dict[str, list[int]] = defaultdict(list)
    for index, run in enumerate(runs):
        for result in run.tests:
            if result.id in tests and result.outcome.is_failure:
                failed_in[result.id].append(index)
            elif result.id in tests and result.outcome is Outcome.PASSED:
                passed_in[result.id].append(index)
    facts = [facts_of(run.environment) for run in runs]

    @cache
    def phrase_for(bad: tuple[int, ...], good: tuple[int, ...]) -> str:
        return _explain([facts[index] for index in bad], [facts[index] for index in good])

    return {
        test: phrase
        for test, bad in failed_in.items()
        if (phrase := phrase_for(tuple(bad), tuple(passed_in[test])))
    }


def _explain(bad: list[Facts], good: list[Facts]) -> str:
    """Return the phrase for a test that failed in the `bad` runs and passed in the `good` ones."""
    if not good:
        return f"in all {len(bad)} runs that ran it" if len(bad) > 1 else ""
    if any(facts in good for facts in bad):
        return "in one run and not in another with nothing changed, so it may be flaky"
    runs = [*bad, *good]
    known = dict.fromkeys(fact for facts in runs for fact in facts)
    phrases = {fact: phrase for fact in known if (phrase := _separating_value(fact, bad, good))}
    if SUITE in phrases:
        # A fact that only one of the suites has comes with that suite, and adds nothing.
        phrases = {
            fact: phrase for fact, phrase in phrases.items() if all(fact in run for run in runs)
        }
    # Every job has a runner, so one failure on one says little while anything else differs.
    if len(bad) == 1 and len(phrases) > 1:
        phrases.pop(RUNNER, None)
    if not phrases:
        return _separating_pair(bad, good)
    doubt = " (these runs can't tell which matters)" if len(phrases) > 1 else ""
    return f"only {some(list(phrases.values()), _NAMED_FACTS)}{doubt}"


def _separating_value(fact: Fact, bad: list[Facts], good: list[Facts]) -> str:
    """Describe the values of a fact that only the bad runs have. Return "" if no phrase fits."""
    failing, passing = ({facts.get(fact, "") for facts in side} for side in (bad, good))
    if fact == PYTHON and not set(map(minor, failing)) & set(map(minor, passing)):
        failing, passing = set(map(minor, failing)), set(map(minor, passing))
    if failing & passing:
        return ""
    if len(failing) == 1:
        return _describe(fact, *failing)
    if fact.kind in (Kind.CODE, Kind.VARIABLE) or fact == RUNNER:
        return ""
    if passing == {""}:
        return f"with {fact.name}"
    try:
        low, high = min(failing, key=Version), max(failing, key=Version)
        if all(Version(version) < Version(low) for version in passing):
            return f"{_describe(fact, low)} or newer"
        if all(Version(version) > Version(high) for version in passing):
            return f"{_describe(fact, high)} or older"
    except InvalidVersion:
        pass
    return ""


def _separating_pair(bad: list[Facts], good: list[Facts]) -> str:
    """Describe two values that all bad runs have, and no good run has together, or return ""."""
    shared = [
        (fact, value)
        for fact, value in bad[0].items()
        if all(facts.get(fact) == value for facts in bad)
        and any(facts.get(fact) != value for facts in good)
    ]
    for pair in combinations(shared[:_MAX_PAIRED], 2):
        if not any(all(facts.get(fact) == value for fact, value in pair) for facts in good):
            return f"only {_describe(*pair[0])} and {_describe(*pair[1])} together"
    return ""


def _describe(fact: Fact, value: str) -> str:
    """Return words like `with numpy 2.5`, `without scipy` or `on runner gpu-7`."""
    if not value:
        return f"without {fact.name}"
    if fact.kind is Kind.VARIABLE:
        return f"with {fact.name}={value}"
    return f"{_PREPOSITIONS.get(fact.name, 'with')} {fact.name} {value}"
