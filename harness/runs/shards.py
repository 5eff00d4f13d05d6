"""Joins the shards of one run, and checks that each test ran exactly once."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.base.text import count, some
from harness.model import Outcome, Problem, Result, Run, Shard, Verdict
from harness.model.test_ids import scope_of

_SAME_JOB = "merge the shards of one pipeline only"
_MUST_AGREE: dict[str, Callable[[Run], object]] = {
    "commit": lambda run: run.environment.commit,
    "lock": lambda run: run.environment.lock_text,
}
_SHOULD_AGREE: dict[str, Callable[[Run], object]] = {
    "installed packages": lambda run: run.environment.packages,
    "seed": lambda run: run.environment.seed,
    "pytest arguments": lambda run: run.pytest_args,
}


def shard_of(run: Run) -> Shard:
    return run.shard or Shard(1, 1)


def is_whole(parts: Sequence[Run]) -> bool:
    indexes = sorted(shard_of(part).index for part in parts)
    return len(parts) == shard_of(parts[0]).count and indexes == list(range(1, len(parts) + 1))


def join(parts: Sequence[Run]) -> Run:
    """The run that these shards are parts of. What is amiss is in its problems."""
    parts = sorted(parts, key=lambda part: shard_of(part).index)
    results, repeated = _results(parts)
    collections = [_collection(part) for part in parts]
    absent = sorted(set().union(*collections) - results.keys())
    reason = "no shard that reported ran it"
    missing = [Result(test, Outcome.NOT_RUN, Verdict.MISSING, reason=reason) for test in absent]
    problems = [
        *(_named(problem, part) for part in parts for problem in part.problems),
        *_check_numbers(parts, repeated),
        *(Problem(text, Exit.INPUT, _SAME_JOB) for text in _disagreements(parts, _MUST_AGREE)),
        *_check_collections(parts, collections),
    ]
    warnings = [text for part in parts for text in part.warnings]
    return replace(
        parts[0],
        started=min(part.started for part in parts),
        duration=max(part.duration for part in parts),
        environment=replace(parts[0].environment, runner=_runners(parts)),
        filtered=any(part.filtered for part in parts),
        shard=None,
        workers=sum(part.workers for part in parts),
        problems=tuple(problems),
        warnings=tuple(dict.fromkeys([*warnings, *_disagreements(parts, _SHOULD_AGREE)])),
        plugin_summary="\n".join(filter(None, (part.plugin_summary for part in parts))),
        tests=(*results.values(), *missing),
    )


def _runners(parts: Sequence[Run]) -> str:
    return ", ".join(dict.fromkeys(part.environment.runner for part in parts))


def _results(parts: Sequence[Run]) -> tuple[dict[str, Result], list[str]]:
    """Each test's worst result, with the workers numbered through, and the tests that ran twice."""
    results: dict[str, Result] = {}
    repeated = []
    first_worker = 0
    for part in parts:
        for result in part.tests:
            earlier = results.get(result.id)
            if earlier and _is_a_test(result):
                repeated.append(result.id)
            if earlier is None or (earlier.verdict.is_green and not result.verdict.is_green):
                results[result.id] = replace(result, worker=first_worker + result.worker)
        first_worker += 1 + max((result.worker for result in part.tests), default=0)
    return results, repeated


def _is_a_test(result: Result) -> bool:
    """Any shard may report a module that can't be imported, or a shared fixture."""
    collecting = any(failure.phase == "collect" for failure in result.failures)
    return "::" in result.id and scope_of(result.id) == result.id and not collecting


def _collection(part: Run) -> set[str]:
    own = {result.id for result in part.tests if _is_a_test(result)}
    return own.union(shard_of(part).elsewhere)


def _name(part: Run) -> str:
    return f"shard {shard_of(part).index}/{shard_of(part).count}"


def _named(problem: Problem, part: Run) -> Problem:
    runner = f" on {part.environment.runner}" if part.environment.runner else ""
    return replace(problem, message=f"{_name(part)}{runner}: {problem.message}")


def _check_numbers(parts: Sequence[Run], repeated: Sequence[str]) -> Iterator[Problem]:
    total = shard_of(parts[0]).count
    times = Counter(shard_of(part).index for part in parts)
    # No more than can be shown, whatever count a damaged report claims.
    absent = [f"{i}/{total}" for i in range(1, min(total, 10_000) + 1) if i not in times]
    if absent:
        which = f"shard {absent[0]} is" if len(absent) == 1 else f"shards {some(absent, 8)} are"
        yield Problem(f"{which} missing", Exit.CODE, "see why that job left no report; rerun it")
    twice = [index for index, number in times.items() if number > 1]
    for index in twice:
        message = f"shard {index}/{total} was given {times[index]} times"
        yield Problem(message, Exit.INPUT, "keep one report of each shard")
    if repeated and not twice:
        yield Problem(
            f"{count(len(repeated), 'test')} ran in more than one shard: {some(repeated)}",
            Exit.INPUT,
            "run every shard from the same commit, so that all split the tests alike",
        )


def _disagreements(parts: Sequence[Run], facts: dict[str, Callable[[Run], object]]) -> list[str]:
    return [
        f"{_name(parts[0])} and {_name(other)} disagree on the {name}"
        for name, fact in facts.items()
        if (other := next((part for part in parts if fact(part) != fact(parts[0])), None))
    ]


def _check_collections(parts: Sequence[Run], collections: Sequence[set[str]]) -> Iterator[Problem]:
    # A shard that stopped early has said why, and may have collected nothing.
    sound = [
        (part, {test for test in tests if "::" in test})
        for part, tests in zip(parts, collections, strict=True)
        if not part.problems
    ]
    for part, tests in sound[1:]:
        if odd := sorted(tests ^ sound[0][1]):
            pair = f"{_name(sound[0][0])} and {_name(part)}"
            fix = f"{_SAME_JOB}, and keep test ids free of time, chance and the machine"
            yield Problem(f"{pair} collected different tests: {some(odd)}", Exit.INPUT, fix)
            return
