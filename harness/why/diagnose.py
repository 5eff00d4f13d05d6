"""The experiments on one red run, in their order. The cheapest come first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec import structs

from harness.base.text import gist, some
from harness.bisect import advice
from harness.bisect.result import Reason
from harness.bisect.search.binary import steps_for
from harness.model import Outcome, test_ids
from harness.reports.findings import module_advice
from harness.trials.selection import Selection
from harness.trials.trial import BUILD_FAILED, LIBRARY_FAILED, WHOLE_RUN, scope_of
from harness.why.case import Case, alone
from harness.why.causes import always, chance, leftovers, machine, order, sanitizer
from harness.why.causes.chance import Tally
from harness.why.causes.changes import Changes
from harness.why.result import Kind

#: The other seeds that a failing test gets at once, and before it is said never to have passed.
_FIRST_SEEDS, _ALL_SEEDS = 3, 10
#: The runs with and without xdist that it takes to say that xdist makes the difference.
_ROUNDS = 4
#: A suite whose tests take no more seconds than this is cheaper to run than history is to search.
_QUICK_SUITE = 10.0


def diagnose(case: Case) -> None:
    """Give each red test of a case an answer."""
    tests = [test for test in case.symptoms if test != WHOLE_RUN]
    # Tests share their trials, so one that hangs would make each of the others wait.
    for group in ([one for one in tests if _hangs(case, one) is hangs] for hangs in (False, True)):
        if group:
            _diagnose_tests(case, group)
    if WHOLE_RUN in case.symptoms:
        _diagnose_whole_run(case)


def _without(tests: Iterable[str], others: Iterable[str]) -> list[str]:
    """Return each of some tests once, unless it is among the others."""
    gone = set(others)
    return [test for test in dict.fromkeys(tests) if test not in gone]


def _hangs(case: Case, test: str) -> bool:
    return case.symptoms[test].result.outcome is Outcome.TIMEOUT


def _diagnose_tests(case: Case, tests: list[str]) -> None:
    together = alone(*tests)
    if obstacle := case.trial(together).obstacle:
        _cannot_build(case, tests, obstacle)
        return
    steady = [test for test in tests if case.fails(test, together)]
    for part in _apart(steady):
        backward = alone(*reversed(part))
        again = int(backward == together)
        cured = {test for test in part if not case.fails(test, backward, again)}
        steady = _without(steady, cured)
    if steady:
        case.lead(case.answer(Kind.UNKNOWN, steady, "It fails again, apart from the other tests."))
    if missing := max((module_advice(case.symptoms[test].result) for test in steady), default=""):
        # The history will show whether it was ever there, but that can take minutes.
        case.runner.say(f"note: a module is missing; {missing}")
    sanitizer.try_unsanitized(case, steady)
    unsteady = _without(tests, steady)
    contexts = order.find_polluters(case, unsteady)
    leftovers.find_leftovers(case, steady)
    steady = case.open_among(steady)
    by_luck = _diagnose_steady(case, steady, alone(*steady))
    for selection, alike in _grouped(contexts).items():
        by_luck += _diagnose_steady(case, alike, selection)
    if case.run.workers:
        _diagnose_under_xdist(case, case.open_among(_without(unsteady, contexts)))
    if left := case.open_among(_without([*unsteady, *by_luck], contexts)):
        _diagnose_unsteady(case, left, alone(*left))
    for test in case.open_among(contexts):
        _diagnose_unsteady(case, [test], contexts[test])


def _apart(tests: Sequence[str]) -> list[list[str]]:
    """Return parts of some tests, such that each file is in a part without any one other file.

    Running each part backwards rules out that one red test pollutes another, or that the import of
    its file does. Many files are split by each bit of their number, which takes few parts.
    """
    number = {file: at for at, file in enumerate(dict.fromkeys(map(test_ids.path_of, tests)))}
    bits = steps_for(len(number))
    if len(number) <= max(2 * bits, 1):
        return [[test for test in tests if test_ids.path_of(test) == file] for file in number]
    return [
        [test for test in tests if number[test_ids.path_of(test)] >> bit & 1 == side]
        for bit in range(bits)
        for side in (0, 1)
    ]


def _diagnose_under_xdist(case: Case, tests: Sequence[str]) -> None:
    """Explain those of some tests that keep failing on the red run's workers, and pass without."""
    serial = alone(*tests)
    parallel = replace(serial, workers=None)
    for attempt in range(_ROUNDS):
        tests = [one for one in tests if case.fails(one, parallel, attempt)]
        tests = [one for one in tests if case.passes(one, serial, attempt)]
    _diagnose_steady(case, tests, replace(parallel, tests=alone(*tests).tests))


def _diagnose_whole_run(case: Case) -> None:
    """Explain a fault of the run as a whole, for which no test is to blame."""
    raises = case.symptoms[WHOLE_RUN].result.failures[0].raises
    is_check = raises in (BUILD_FAILED, LIBRARY_FAILED)
    selection = Selection(check_only=True) if is_check else case.everything()
    if problem := machine.machine_problem(case.run):
        if not Changes(case, [WHOLE_RUN], selection).search_library():
            case.settle(
                structs.replace(machine.failed_check(case.run, problem), tests=(WHOLE_RUN,))
            )
    elif (obstacle := case.trial(selection).obstacle) and not case.fails(WHOLE_RUN, selection):
        _cannot_build(case, [WHOLE_RUN], obstacle)
    elif not case.fails(WHOLE_RUN, selection) or _diagnose_steady(case, [WHOLE_RUN], selection):
        _diagnose_unsteady(case, [WHOLE_RUN], selection)


def _cannot_build(case: Case, tests: Sequence[str], obstacle: str) -> None:
    reason = f"The run's environment can't be built here: {gist(obstacle, 400)}"
    case.give_up(tests, reason, "mend that, and run this command again")


def _diagnose_steady(case: Case, tests: Sequence[str], selection: Selection) -> list[str]:
    """Explain tests that fail each time. Return those that turn out to pass at times after all."""
    if not tests:
        return []
    by_luck: list[str] = []

    def left() -> list[str]:
        return _without(case.open_among(tests), by_luck)

    is_quick = sum(result.duration for result in case.run.tests) <= _QUICK_SUITE
    # Each run of a test that hangs costs its whole limit, and history most likely has the answer.
    is_cheap = not (selection.check_only or _hangs(case, tests[0]))
    if is_cheap:
        # If a test has passed with this very seed, a change is the likelier cause.
        doubtful = [test for test in tests if not chance.has_passed_with_seed(case, test)]
        by_luck += chance.try_seeds(case, doubtful, selection, _FIRST_SEEDS)
        order.find_needs(case, left(), whole_suite=is_quick)
    by_luck += machine.passes_elsewhere(case, left(), selection)
    if not left():
        return by_luck
    changes = _search_changes(case, left(), selection)
    by_luck += _settle_unexplained(case, left())
    if not (is_quick and is_cheap):
        order.find_needs(case, left(), whole_suite=True)
    leftovers.find_ignored(case, [test for test in left() if test != WHOLE_RUN])
    if context := _after_earlier_tests(case, left(), selection, is_quick):
        _search_changes(case, [test for test in left() if case.fails(test, context)], context)
        by_luck += _settle_unexplained(case, left())
    seeds = 0 if selection.check_only else _ALL_SEEDS if is_cheap else _FIRST_SEEDS
    by_luck += chance.try_seeds(case, left(), selection, seeds)
    for test in left():
        always.never_passed(case, test, selection, changes.commits, changes.history)
    return by_luck


def _search_changes(case: Case, tests: Sequence[str], selection: Selection) -> Changes:
    """Search for the changes that broke some tests. Only the selection's other red tests go."""
    gone = {scope_of(test) for test in case.symptoms} - set(map(scope_of, tests))
    needs_all = selection.is_everything or WHOLE_RUN in tests or selection.workers is None
    kept = (
        selection.tests if needs_all else tuple(one for one in selection.tests if one not in gone)
    )
    changes = Changes(case, tests, replace(selection, tests=kept))
    changes.search()
    return changes


def _after_earlier_tests(
    case: Case, tests: Sequence[str], selection: Selection, is_quick: bool
) -> Selection | None:
    """Return the selection in which tests that never passed alone follow what ran before them.

    They may always have needed those. A slow suite gives only the tests of their own files.
    """
    if selection.before or selection.workers is None:
        return None
    files = set(map(test_ids.path_of, tests))
    earlier = dict.fromkeys(one for test in tests for one in order.ran_before(case.run, test))
    before = [
        one
        for one in earlier
        if one not in case.symptoms and (is_quick or test_ids.path_of(one) in files)
    ]
    return alone(*tests, before=before) if before else None


def _settle_unexplained(case: Case, tests: Sequence[str]) -> list[str]:
    """Settle the tests for which a search found no culprit. Return those that it found flaky."""
    flaky = []
    for item in case.found.unexplained:
        if not (alike := [test for test in item.tests if test in tests]):
            continue
        if item.code is Reason.FLAKY:
            flaky += alike
        elif item.code is Reason.WORKING_TREE:
            machine.only_in_working_tree(case, alike)
        else:
            case.give_up(alike, f"No culprit can be named: {item.reason}.", item.fix)
    return flaky


def _diagnose_unsteady(case: Case, tests: Sequence[str], selection: Selection) -> None:
    """Explain tests that have not failed each time: by chance, or by what the red run had."""
    tallies = chance.measure(case, tests, selection)
    if mixed := [test for test in tests if tallies[test].is_mixed]:
        Changes(case, mixed, selection).search_flaky(tallies)
    for test in case.open_among(mixed):
        case.settle(chance.by_chance(case, [test], tallies[test]))
    failing = [test for test in tests if 0 < tallies[test].failures == tallies[test].runs]
    for test in _diagnose_steady(case, failing, selection):
        proof = "It failed in each run that was to measure it, and has passed in another trial."
        case.settle(
            chance.by_chance(case, [test], Tally(tallies[test].runs, tallies[test].runs + 1), proof)
        )
    if absent := [test for test in tests if not tallies[test].failures]:
        _diagnose_absent(case, absent, tallies)


def _diagnose_absent(case: Case, tests: Sequence[str], tallies: dict[str, Tally]) -> None:
    """Explain failures that don't come back alone. Each step is more like the red run."""
    for test in tests:
        case.lead(case.answer(Kind.UNKNOWN, [test], "It does not fail again alone."))
    single = [test for test in tests if test != WHOLE_RUN]
    order.find_polluters(case, single, order.TRIES)
    if case.run.workers and (left := case.open_among(single)):
        selection = case.everything(left)
        tries = range(order.TRIES if case.run.duration <= _QUICK_SUITE else 2)
        if back := [one for one in left if any(case.fails(one, selection, at) for at in tries)]:
            _diagnose_in_whole_suite(case, back, selection)
    for test in case.open_among(tests):
        _not_reproduced(case, test, tallies[test])


def _diagnose_in_whole_suite(case: Case, tests: Sequence[str], selection: Selection) -> None:
    """Explain tests that fail only while other workers run the rest of the suite."""
    steady = [test for test in tests if all(case.fails(test, selection, at) for at in (1, 2))]
    _diagnose_steady(case, steady, selection)
    for test, tally in chance.measure(case, case.open_among(tests), selection).items():
        case.settle(chance.in_whole_suite(case, test, tally))


def _not_reproduced(case: Case, test: str, tally: Tally) -> None:
    if doubt := case.red_run.other_code:
        case.give_up([test], f"It does not fail here. {doubt[0]}", doubt[1])
    elif packages := machine.other_packages(case):
        reason = f"It does not fail here, but these packages differ: {some(packages, 8)}."
        case.give_up([test], reason, "run this command where the red run's packages are installed")
    elif case.run.environment.project_wheels:
        reason = "It does not fail on the sources, and the red run tested a wheel of them."
        case.give_up([test], reason, "look at what the wheel holds, and how it was built")
    elif not tally.runs:
        trial = case.trial(alone(test))
        seen = trial.result_for(test)
        how = advice.error_line(seen) if seen and seen.failures else trial.why_not_run(test)
        reason = f"Here it neither passes nor fails as it did: {gist(how or 'it does not run')}."
        case.give_up([test], reason, "run this command on the machine of the red run")
    elif machine.passes_here(case, [test], tally.runs):
        return
    elif again := machine.failing_twins(case, test):
        reason = f"It failed in {again + 1} runs of this code, and yet it passes in each trial."
        case.give_up(
            [test], reason, "look for a variable, or for a test that runs at the same time"
        )
    else:
        proof = "Its one failure is that of the red run. It has passed in each trial since."
        case.settle(chance.by_chance(case, [test], Tally(1, tally.runs + 1), proof))


def _grouped(contexts: dict[str, Selection]) -> dict[Selection, list[str]]:
    """Return one selection for the tests that need the same others before them."""
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for test, selection in contexts.items():
        groups[selection.before].append(test)
    return {alone(*tests, before=before): tests for before, tests in groups.items()}
