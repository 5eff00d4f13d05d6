"""What a failure follows: the facts that part the runs where it fails from the others."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from itertools import combinations

from packaging.version import InvalidVersion, Version

from harness.base.text import some
from harness.model import Outcome, Run, minor
from harness.runs.facts import PYTHON, RUNNER, SUITE, Fact, Kind, facts_of

Facts = dict[Fact, str]

_NAMED = 4
_MAX_PAIRED = 40


def follows(runs: Sequence[Run], tests: Collection[str]) -> dict[str, str]:
    """A phrase for each of the tests that failed, and ran more than once."""
    failed: dict[str, list[int]] = defaultdict(list)
    passed: dict[str, list[int]] = defaultdict(list)
    for index, run in enumerate(runs):
        for result in run.tests:
            if result.id in tests and result.outcome.is_failure:
                failed[result.id].append(index)
            elif result.id in tests and result.outcome is Outcome.PASSED:
                passed[result.id].append(index)
    facts = [facts_of(run.environment) for run in runs]

    @cache
    def phrase(bad: tuple[int, ...], good: tuple[int, ...]) -> str:
        return _explain([facts[index] for index in bad], [facts[index] for index in good])

    phrases = {test: phrase(tuple(bad), tuple(passed[test])) for test, bad in failed.items()}
    return {test: words for test, words in phrases.items() if words}


def _explain(bad: list[Facts], good: list[Facts]) -> str:
    if not good:
        return f"in all {len(bad)} runs that ran it" if len(bad) > 1 else ""
    if any(facts in good for facts in bad):
        return "in one run and not in another with nothing changed, so it may be flaky"
    known = dict.fromkeys(fact for facts in (*bad, *good) for fact in facts)
    found = {fact: words for fact in known if (words := _parts(fact, bad, good))}
    if SUITE in found:
        # All that only one of the suites has comes with it.
        found = {f: words for f, words in found.items() if all(f in x for x in (*bad, *good))}
    # Every job has a runner, so one failure on one says little while anything else differs.
    if len(bad) == 1 and len(found) > 1:
        found.pop(RUNNER, None)
    if len(found) > 1:
        return f"only {some(list(found.values()), _NAMED)} (these runs can't tell which matters)"
    return next((f"only {words}" for words in found.values()), "") or _pair(bad, good)


def _parts(fact: Fact, bad: list[Facts], good: list[Facts]) -> str:
    """How the fact's values part the runs, if they do."""
    failing, passing = ({facts.get(fact, "") for facts in side} for side in (bad, good))
    if fact == PYTHON and not set(map(minor, failing)) & set(map(minor, passing)):
        failing, passing = set(map(minor, failing)), set(map(minor, passing))
    if failing & passing:
        return ""
    if len(failing) == 1:
        return _phrase(fact, *failing)
    if fact.kind in (Kind.CODE, Kind.VARIABLE) or fact == RUNNER:
        return ""
    if passing == {""}:
        return f"with {fact.name}"
    try:
        low, high = min(failing, key=Version), max(failing, key=Version)
        if all(Version(version) < Version(low) for version in passing):
            return f"{_phrase(fact, low)} or newer"
        if all(Version(version) > Version(high) for version in passing):
            return f"{_phrase(fact, high)} or older"
    except InvalidVersion:
        pass
    return ""


def _pair(bad: list[Facts], good: list[Facts]) -> str:
    shared = [
        (fact, value)
        for fact, value in bad[0].items()
        if all(facts.get(fact) == value for facts in bad)
        and any(facts.get(fact) != value for facts in good)
    ]
    for pair in combinations(shared[:_MAX_PAIRED], 2):
        if not any(all(facts.get(fact) == value for fact, value in pair) for facts in good):
            return f"only {_phrase(*pair[0])} and {_phrase(*pair[1])} together"
    return ""


def _phrase(fact: Fact, value: str) -> str:
    if not value:
        return f"without {fact.name}"
    if fact.kind is Kind.VARIABLE:
        return f"with {fact.name}={value}"
    word = {"suite": "in", "commit": "at", "runner": "on", "GPU": "on", "platform": "on"}
    return f"{word.get(fact.name, 'with')} {fact.name} {value}"
