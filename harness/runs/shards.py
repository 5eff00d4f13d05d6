"""Joining the shards of one run, and checking that each test ran exactly once.

Each shard reports its own results, and the ids of the tests that it left to the others. So any one
shard knows the whole suite, and the tests of a shard without a report become `missing`.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.base.text import count, label, shell, some
from harness.config import Resolution
from harness.model import Outcome, Problem, Result, Run, Shard, Verdict, WarningGroup, test_ids
from harness.runs import same_code
from harness.runs.facts import Kind, differences
from harness.runs.report_json import ledger_warnings_of
from harness.runs.same_code import digests, has_tracked_changes

_FIX_ONE_PIPELINE = "merge the shards of one pipeline only"
_FIX_SAME_FILES = (
    "run every shard on the same files; if the tests or the job write these, add them to "
    ".gitignore or write them outside the project"
)
#: It is a problem if shards differ in one of these.
_MUST_AGREE: dict[str, Callable[[Run], object]] = {
    "commit": lambda run: run.environment.commit,
    "lock": lambda run: run.environment.lock_text,
    "sanitizer": lambda run: run.environment.sanitize,
    "project's wheel": lambda run: sorted(run.environment.project_wheels.values()),
}
#: It is a warning if shards differ in one of these.
_SHOULD_AGREE: dict[str, Callable[[Run], object]] = {
    "installed packages": lambda run: run.environment.packages,
    "seed": lambda run: run.environment.seed,
    "pytest arguments": lambda run: run.pytest_args,
}
#: Absent shards are looked for up to this number, whatever count a damaged report claims.
_MAX_SHARDS = 10_000
#: A group of warnings names at most this many tests, unless one shard named more.
_TESTS_OF_WARNING = 3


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
    code_problems, code_warnings = _check_code(parts)
    problems = [
        *(_with_shard_name(problem, part) for part in parts for problem in part.problems),
        *_check_each_ran_once(parts, repeated),
        *(
            Problem(text, Exit.INPUT, _fix_for_disagreement(parts))
            for text in _disagreements(parts, _MUST_AGREE)
        ),
        *code_problems,
        *_check_collections(parts, collections),
    ]
    warnings = [text for part in parts for text in part.warnings]
    warnings += [*_disagreements(parts, _SHOULD_AGREE), *code_warnings]
    # The first shard to start had none of the files that the tests went on to write.
    earliest = min(parts, key=lambda part: part.started)
    code = {"dirty": earliest.environment.dirty, "changes": earliest.environment.changes}
    ledger_warnings = [text for part in parts for text in ledger_warnings_of(part)]
    notes = [note for part in parts for note in part.notes]
    runners = ", ".join(dict.fromkeys(part.environment.runner for part in parts))
    return replace(
        parts[0],
        started=earliest.started,
        duration=max(part.duration for part in parts),
        environment=replace(parts[0].environment, runner=runners, **code),
        filtered=any(part.filtered for part in parts),
        maybe_whole=all(part.maybe_whole for part in parts),
        shard=None,
        workers=sum(part.workers for part in parts),
        problems=tuple(problems),
        warnings=tuple(dict.fromkeys(warnings)),
        ledger_warnings=tuple(dict.fromkeys(ledger_warnings)),
        notes=tuple(dict.fromkeys([*notes, *_seed_notes(parts)])),
        test_warnings=_join_test_warnings(parts),
        plugin_header=tuple(dict.fromkeys(line for part in parts for line in part.plugin_header)),
        seed_args=_seed_args(parts),
        show_skips=any(part.show_skips for part in parts),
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


def _join_test_warnings(parts: Sequence[Run]) -> tuple[WarningGroup, ...]:
    """Add up the groups that have the same class, message and place, the most frequent first."""
    groups: dict[tuple[str, str, str], WarningGroup] = {}
    for group in (group for part in parts for group in part.test_warnings):
        key = group.category, group.message, group.place
        if known := groups.get(key):
            most = max(_TESTS_OF_WARNING, len(known.tests), len(group.tests))
            tests = tuple(dict.fromkeys(known.tests + group.tests))[:most]
            groups[key] = replace(known, count=known.count + group.count, tests=tests)
        else:
            groups[key] = group
    return tuple(sorted(groups.values(), key=lambda group: -group.count))


def _seed_args(parts: Sequence[Run]) -> tuple[str, ...]:
    """Return the seeds of the first red shard, which are the ones worth repeating, or else any."""
    return min(parts, key=lambda part: (not part.seed_args, not part.exit_code)).seed_args


def _seed_notes(parts: Sequence[Run]) -> list[str]:
    """Return a note on each shard's seeds if they differ, since a run has room for one set."""
    if len({part.seed_args for part in parts}) == 1:
        return []
    return [f"{_name(part)} ran with {shell(part.seed_args)}" for part in parts if part.seed_args]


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


def _disagreements(parts: Sequence[Run], facts: Mapping[str, Callable[[Run], object]]) -> list[str]:
    """Return a message for each of the facts in which some shard differs from the first."""
    return [
        f"{_name(parts[0])} and {_name(other)} disagree on the {name}"
        for name, fact in facts.items()
        if (other := next((part for part in parts if fact(part) != fact(parts[0])), None))
    ]


def _fix_for_disagreement(parts: Sequence[Run]) -> str:
    """Return the remedy for shards that disagree. Nightly ones may, even in one pipeline."""
    first = parts[0].environment
    moved = dict.fromkeys(
        f"{one.fact.name} {one.first or 'absent'} and {one.second or 'absent'}"
        for part in parts[1:]
        for one in differences(first, part.environment)
        if one.fact.kind in (Kind.PACKAGE, Kind.CUDA_LIBRARY)
    )
    if first.resolution != Resolution.NIGHTLY or not moved:
        return _FIX_ONE_PIPELINE
    return f"run all the shards again; the nightlies changed in between: {some(list(moved))}"


def _check_code(parts: Sequence[Run]) -> tuple[list[Problem], list[str]]:
    """Return the problems and the warnings that the uncommitted changes of the shards call for."""
    if len(parts) == 1 or len({part.environment.commit for part in parts}) > 1:
        return [], []
    differing, written = same_code.compare(parts)
    messages, warnings = [], []
    if differing:
        pairs = ((parts[0], other) for other in parts[1:])
        pair = next((pair for pair in pairs if _differ_in(differing[0], *pair)), parts[:2])
        kind = "uncommitted changes" if parts[0].environment.commit else "files"
        files = some([label(path) for path in differing], 8)
        messages.append(
            f"{' and '.join(map(_name, pair))} ran different code; their {kind} differ in {files}"
        )
    if written:
        files = some([label(path) for path in written])
        warnings.append(f"{files} appeared while a shard ran; keep what tests write in .gitignore")
    if any(part.environment.changes is None for part in parts):
        is_changed = {"uncommitted changes": lambda run: has_tracked_changes(run.environment)}
        messages += _disagreements(parts, is_changed)
        if all(has_tracked_changes(part.environment) for part in parts):
            warnings.append("the shards had uncommitted changes, and not all recorded which")
    return [Problem(message, Exit.INPUT, _FIX_SAME_FILES) for message in messages], warnings


def _differ_in(path: str, first: Run, second: Run) -> bool:
    return digests(first.environment).get(path) != digests(second.environment).get(path)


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
