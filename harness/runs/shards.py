"""Joining the shards of one run, and checking that each test ran exactly once.

Each shard reports its own results, and the ids of the tests that it left to the others. So any one
shard knows the whole suite, and the tests of a shard without a report become `missing`.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.base.text import count, some
from harness.model import Outcome, Problem, Result, Run, Shard, Verdict, test_ids
from harness.runs.report_json import ledger_warnings_of

_FIX_ONE_PIPELINE = "merge the shards of one pipeline only"
#: It is a problem if shards differ in one of these.
_MUST_AGREE: dict[str, Callable[[Run], object]] = {
    "commit": lambda run: run.environment.commit,
    "lock": lambda run: run.environment.lock_text,
}
#: It is a warning if shards differ in one of these.
_SHOULD_AGREE: dict[str, Callable[[Run], object]] = {
    "installed packages": lambda run: run.environment.packages,
    "seed": lambda run: run.environment.seed,
    "pytest arguments": lambda run: run.pytest_args,
}
#: Absent shards are looked for up to this number, whatever count a damaged report claims.
_MAX_SHARDS = 10_000


def shard_of(run: Run) -> Shard:
    """Return a run's shard. A run that was not split is shard 1 of 1."""
    return run.shard or Shard(1, 1)


def is_complete(parts: Sequence[Run]) -> bool:
    """Say whether these are all the shards of a run, each exactly once."""
    indexes = sorted(shard_of(part).index for part in parts)
    return len(parts) == shard_of(parts[0]).count and indexes == list(range(1, len(parts) + 1))


def join(parts: Sequence[Run]) -> Run:
    """Return the run that these shards are parts of. What is wrong with them is in its problems."""
    parts = sorted(parts, key=lambda part: shard_of(part).index)
    results, repeated = _join_results(parts)
    collections = [_collected_tests(part) for part in parts]
    absent = sorted(set().union(*collections) - results.keys())
    reason = "no shard that reported ran it"
    missing = [Result(test, Outcome.NOT_RUN, Verdict.MISSING, reason=reason) for test in absent]
    problems = [
        *(_with_shard_name(problem, part) for part in parts for problem in part.problems),
        *_check_each_ran_once(parts, repeated),
        *(
            Problem(text, Exit.INPUT, _FIX_ONE_PIPELINE)
            for text in _disagreements(parts, _MUST_AGREE)
        ),
        *_check_collections(parts, collections),
    ]
    warnings = [text for part in parts for text in part.warnings]
    warnings += _disagreements(parts, _SHOULD_AGREE)
    ledger_warnings = [text for part in parts for text in ledger_warnings_of(part)]
    runners = ", ".join(dict.fromkeys(part.environment.runner for part in parts))
    return replace(
        parts[0],
        started=min(part.started for part in parts),
        duration=max(part.duration for part in parts),
        environment=replace(parts[0].environment, runner=runners),
        filtered=any(part.filtered for part in parts),
        shard=None,
        workers=sum(part.workers for part in parts),
        problems=tuple(problems),
        warnings=tuple(dict.fromkeys(warnings)),
        ledger_warnings=tuple(dict.fromkeys(ledger_warnings)),
        plugin_summary="\n".join(part.plugin_summary for part in parts if part.plugin_summary),
        tests=(*results.values(), *missing),
    )


def _join_results(parts: Sequence[Run]) -> tuple[dict[str, Result], list[str]]:
    """Return each test's result by its id, and the ids of the tests that ran more than once.

    Of two results for one test, a red one wins. Workers are numbered through all the shards.
    """
    results: dict[str, Result] = {}
    repeated = []
    first_worker = 0
    for part in parts:
        for result in part.tests:
            previous = results.get(result.id)
            if previous and _is_a_test(result):
                repeated.append(result.id)
            if previous is None or (previous.verdict.is_green and not result.verdict.is_green):
                results[result.id] = replace(result, worker=first_worker + result.worker)
        first_worker += 1 + max((result.worker for result in part.tests), default=0)
    return results, repeated


def _is_a_test(result: Result) -> bool:
    """Say whether a result is that of a test, which belongs to one shard alone.

    Any shard may also report a shared fixture, or a module or class that can't be collected.
    """
    if test_ids.is_path(result.id) or test_ids.is_fixture(result.id):
        return False
    return not any(failure.phase == "collect" for failure in result.failures)


def _collected_tests(part: Run) -> set[str]:
    """Return the ids of the tests that a shard ran, and of those that it left to the others."""
    own = {result.id for result in part.tests if _is_a_test(result)}
    return own.union(shard_of(part).elsewhere)


def _name(part: Run) -> str:
    return f"shard {shard_of(part).index}/{shard_of(part).count}"


def _with_shard_name(problem: Problem, part: Run) -> Problem:
    runner = f" on {part.environment.runner}" if part.environment.runner else ""
    return replace(problem, message=f"{_name(part)}{runner}: {problem.message}")


def _check_each_ran_once(parts: Sequence[Run], repeated_tests: Sequence[str]) -> Iterator[Problem]:
    """Yield a problem for absent shards, for repeated shards, and for repeated tests."""
    total = shard_of(parts[0]).count
    times = Counter(shard_of(part).index for part in parts)
    indexes = range(1, min(total, _MAX_SHARDS) + 1)
    if absent := [f"{index}/{total}" for index in indexes if index not in times]:
        which = f"shard {absent[0]} is" if len(absent) == 1 else f"shards {some(absent, 8)} are"
        yield Problem(f"{which} missing", Exit.CODE, "see why that job left no report; rerun it")
    repeated_shards = [index for index, number in times.items() if number > 1]
    for index in repeated_shards:
        message = f"shard {index}/{total} was given {times[index]} times"
        yield Problem(message, Exit.INPUT, "keep one report of each shard")
    if repeated_tests and not repeated_shards:
        tests = count(len(repeated_tests), "test")
        yield Problem(
            f"{tests} ran in more than one shard: {some(repeated_tests)}",
            Exit.INPUT,
            "run every shard from the same commit, so that all split the tests alike",
        )


def _disagreements(parts: Sequence[Run], facts: dict[str, Callable[[Run], object]]) -> list[str]:
    """Return a message for each of the facts in which some shard differs from the first."""
    return [
        f"{_name(parts[0])} and {_name(other)} disagree on the {name}"
        for name, fact in facts.items()
        if (other := next((part for part in parts if fact(part) != fact(parts[0])), None))
    ]


def _check_collections(parts: Sequence[Run], collections: Sequence[set[str]]) -> Iterator[Problem]:
    """Yield one problem if the shards did not all collect the same tests.

    A shard with a problem of its own is left out: it has said why, and may have collected nothing.
    """
    compared = [
        (part, {test for test in tests if not test_ids.is_path(test)})
        for part, tests in zip(parts, collections, strict=True)
        if not part.problems
    ]
    for part, tests in compared[1:]:
        first_part, first_tests = compared[0]
        if differing := sorted(tests ^ first_tests):
            pair = f"{_name(first_part)} and {_name(part)}"
            fix = f"{_FIX_ONE_PIPELINE}, and keep test ids free of time, chance and the machine"
            yield Problem(f"{pair} collected different tests: {some(differing)}", Exit.INPUT, fix)
            return
