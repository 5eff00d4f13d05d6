"""Another test as the cause: the polluters of a test, or the tests that it needs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from harness.base.text import count, some
from harness.bisect.request import in_order
from harness.bisect.search.oracle import Answer as Seen
from harness.bisect.search.subset import smallest_subset
from harness.model import Outcome, Result, Run, test_ids
from harness.runs.rerun_commands import selectors
from harness.trials.selection import Selection
from harness.trials.trial import scope_of
from harness.why.case import Case, alone
from harness.why.result import Answer, Kind

#: The runs that one polluter may take. Those that the search leaves go to confirmation, which gets
#: at least and at most so many.
RUNS, FEWEST_CHECKS, MOST_CHECKS = 18, 3, 12
#: Pollution that strikes only at times gets this many tries for each list of tests. It is confirmed
#: by so many failures with the polluters, before there is any without them.
TRIES, FAILURES = 6, 10

#: The arguments that keep a plugin from shuffling, by the flag of its seed.
_UNSHUFFLED = {
    "--randomly-seed": "--randomly-dont-reorganize",
    "--random-order-seed": "--random-order-bucket=none",
}


def ran_before(run: Run, test: str) -> list[str]:
    """Return the tests that a test's own process ran before it, in their order."""
    if not (own := next((result for result in run.tests if result.id == test), None)):
        return []
    earlier: list[str] = []
    for result in in_order(run):
        if result is own:
            break
        if result.worker == own.worker and _is_test_that_ran(result):
            earlier.append(result.id)
            if result.outcome.ends_process:  # A new process has taken the worker's place.
                earlier.clear()
    return earlier


def _is_test_that_ran(result: Result) -> bool:
    is_test = not (test_ids.is_path(result.id) or test_ids.is_fixture(result.id))
    return is_test and result.outcome is not Outcome.NOT_RUN


def find_polluters(case: Case, tests: Sequence[str], tries: int = 1) -> dict[str, Selection]:
    """Settle those of some tests that pass alone, and fail after what their worker ran first.

    Return the tests that don't pass alone either, and need others to fail as they did. Each comes
    with the selection in which it does.
    """
    contexts = {}
    for test in tests:
        if not case.open_among([test]) or not (before := _replayed(case, test, tests, tries)):
            continue
        began, by_itself = case.runner.count, case.see(test, alone(test))
        if by_itself is Seen.BAD:
            continue
        headline = f"It fails after the {count(len(before), 'test')} that ran before it."
        case.lead(case.answer(Kind.ORDER, [test], f"{headline} It passes alone."))
        fails = partial(_fails_after, case, test, tries)
        polluters = smallest_subset(before, fails)
        if by_itself is Seen.OTHER:
            contexts[test] = alone(test, before=polluters)
            continue
        case.lead(_answer(case, [test], polluters=polluters))
        if tries > 1:
            is_confirmed = _confirm_rare(case, test, polluters)
        else:
            polluters = _without_needless_tests(case, test, polluters)
            spare = RUNS - 2 - (case.runner.count - began)
            is_confirmed = _confirm(case, test, polluters, Seen.BAD, spare)
        if is_confirmed:
            others = _also_turned(case, case.open_among(tests), test, polluters, Seen.BAD)
            case.settle(_answer(case, [test, *others], polluters=polluters))
        else:
            case.lead(case.answer(Kind.FLAKY, [test], "It passes at times, and fails at others."))
    return contexts


def _replayed(case: Case, test: str, tests: Sequence[str], tries: int) -> list[str]:
    """Return what ran before a test if it fails after that again, and else nothing.

    The red tests of one worker share a replay. If the test passes there, the modules that the
    worker only imported are added.
    """
    own = case.symptoms[test].result
    if case.symptoms[test].is_scope and not test_ids.is_path(test):
        return []
    before = ran_before(case.run, test)
    peers = [one for one in tests if case.symptoms[one].result.worker == own.worker]
    last = peers[-1] if test in ran_before(case.run, peers[-1]) else test
    replay = [*ran_before(case.run, last), last]
    every = [result.id for result in case.run.tests]
    every += case.run.shard.elsewhere if case.run.shard else []
    imported = {test_ids.path_of(one) for one in (*before, test)}
    modules = [one for one in dict.fromkeys(map(test_ids.path_of, every)) if one not in imported]
    first = next((at for at, one in enumerate(replay) if one in peers), 0)
    for extra in ([], modules) if modules else ([],):
        selection = alone(*replay[first:], before=[*extra, *replay[:first]])
        if (extra or before) and any(case.fails(test, selection, at) for at in range(tries)):
            return [*extra, *before]
    return []


def _fails_after(case: Case, test: str, tries: int, before: Sequence[str]) -> bool:
    return any(case.fails(test, alone(test, before=before), attempt) for attempt in range(tries))


def _without_needless_tests(case: Case, test: str, polluters: tuple[str, ...]) -> tuple[str, ...]:
    """Return the module of a lone polluter in its place, if the import alone does the harm."""
    module = test_ids.path_of(polluters[0])
    if len(polluters) > 1 or module in (polluters[0], test_ids.path_of(test)):
        return polluters
    return (module,) if case.fails(test, alone(test, before=[module])) else polluters


def _confirm(case: Case, test: str, others: Sequence[str], effect: Seen, spare: int) -> bool:
    """Say whether a test keeps one result after some others, and the opposite one alone.

    Failures with different messages are a sign of chance, and call for all of the checks.
    """
    opposite = Seen.GOOD if effect is Seen.BAD else Seen.BAD
    sides = [(alone(test, before=others), effect), (alone(test), opposite)]
    symptom = case.symptoms[test]
    messages: set[str] = set()
    for number in range(MOST_CHECKS):
        if number >= max(spare, FEWEST_CHECKS) and len(messages) < 2:
            break
        selection, expected = sides[number % 2]
        attempt = 1 + number // 2
        if case.see(test, selection, attempt) is not expected:
            return False
        if expected is Seen.BAD:
            messages |= {symptom.observe(case.trial(selection, at)).message for at in (0, attempt)}
    return True


def _confirm_rare(case: Case, test: str, polluters: Sequence[str]) -> bool:
    failures = 0
    for attempt in range(TRIES, TRIES + FAILURES * TRIES):
        failures += case.fails(test, alone(test, before=polluters), attempt)
        if not case.passes(test, alone(test), attempt):
            return False
        if failures == FAILURES:
            return True
    return False


def _also_turned(
    case: Case, tests: Sequence[str], known: str, others: Sequence[str], effect: Seen
) -> list[str]:
    """Return those of some tests on which `others` have the same effect as on the `known` one."""
    opposite = Seen.GOOD if effect is Seen.BAD else Seen.BAD
    tried = [test for test in tests if test != known and test not in others]
    sides = [(alone(*tried, before=others), effect), (alone(*tried), opposite)]
    for number in range(FAILURES):
        selection, expected = sides[number % 2]
        tried = [test for test in tried if case.see(test, selection, number // 2) is expected]
    return tried


def find_needs(case: Case, tests: Sequence[str], whole_suite: bool) -> None:
    """Settle those of some tests that fail alone, and pass after certain others.

    Unless it may try the `whole_suite`, it tries only their own files, and what ran before them in
    a run where they passed.
    """
    tests = [test for test in tests if not case.symptoms[test].is_scope]
    for selection, before_of in _probes(case, tests, whole_suite) if tests else ():
        for test in case.open_among(tests):
            if case.open_among([test]) and case.passes(test, selection):
                _search_needs(case, test, before_of(test), tests)


def _probes(
    case: Case, tests: Sequence[str], whole_suite: bool
) -> Iterator[tuple[Selection, Callable[[str], Sequence[str]]]]:
    """Yield selections in which the tests may pass, each with what runs before a test in it."""
    run, files = case.run, set(map(test_ids.path_of, tests))
    is_whole = not (run.filtered or run.shard)
    every = [
        one.id for one in (run if is_whole else case.collected).tests if scope_of(one.id) == one.id
    ]
    every = [one for one in every if not test_ids.is_path(one)]
    deadly = {one.id for one in run.tests if one.outcome.ends_process}
    others = [one for one in every if one not in deadly and one not in case.symptoms]
    lists = [[one for one in others if test_ids.path_of(one) in files]]
    lists += [ran_before(one, tests[0]) for one in case.passing_runs(tests[0])[:1]]
    if whole_suite:
        lists.append(others)
    for before in filter(None, lists):
        before = [one for one in before if one not in tests]
        yield alone(*tests, before=before), lambda _, before=before: before  # type: ignore[misc]
    # A serial run of the whole suite has shown already how the tests do in pytest's own order.
    if whole_suite and (run.workers or not is_whole):
        natural = Selection(tuple(tests), whole_suite=True, workers=0)
        yield natural, lambda test: every[: every.index(test)] if test in every else []


def _search_needs(case: Case, test: str, before: Sequence[str], tests: Sequence[str]) -> None:
    began = case.runner.count
    if not before or not case.passes(test, alone(test, before=before)):
        return
    needs = smallest_subset(before, lambda some: case.passes(test, alone(test, before=some)))
    lead = case.leads.get(test)
    case.lead(_answer(case, [test], needs=needs))
    if _confirm(case, test, needs, Seen.GOOD, RUNS - 2 - (case.runner.count - began)):
        others = _also_turned(case, case.open_among(tests), test, needs, Seen.GOOD)
        case.settle(_answer(case, [test, *others], needs=needs))
    elif lead:
        case.lead(lead)


def _answer(
    case: Case, tests: Sequence[str], polluters: tuple[str, ...] = (), needs: tuple[str, ...] = ()
) -> Answer:
    others = polluters or needs
    names = some([f"the import of {one}" if test_ids.is_path(one) else one for one in others])
    together = " together" if len(others) > 1 else ""
    if polluters:
        headline = f"Another test: it fails after {names}{together}."
        proof = "It passes alone. Further runs, with and without, gave the same results."
        fix = f"Undo what {names} changes, for example in a fixture or with monkeypatch."
    else:
        headline = f"Another test: it passes only after {names}{together}."
        proof = "It fails alone. Further runs, with and without, gave the same results."
        fix = f"Move what it needs from {names} into a fixture."
    flags = (arg.partition("=")[0] for arg in case.run.seed_args)
    args = [_UNSHUFFLED[flag] for flag in flags if flag in _UNSHUFFLED]
    args += [f"--deselect={one}::" for one in others if test_ids.is_path(one)]
    return replace(
        case.answer(Kind.ORDER, tests, headline, proof),
        polluters=polluters,
        needs=needs,
        advice=(fix,),
        commands=(case.command([*args, *selectors([*others, tests[0]])]),),
    )
