"""What the stored runs say together: since when tests fail, which flip, and which got slower."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.model import LockId, Outcome, Result, Run, Verdict
from harness.reports.summary import gpu_names
from harness.runs.facts import facts_of

#: A test is slower if its last pass took this many times its usual time, and this much longer.
SLOWER_FACTOR, SLOWER_SECONDS = 2.0, 0.1
#: The usual time is the median of this many passes before the last.
USUAL_PASSES = 20


@dataclass(frozen=True)
class Stored:
    """A run without its tests, so that a long history is never in memory at once."""

    run: Run
    counts: Counter[Verdict]
    exit_code: Exit


@dataclass(frozen=True)
class Failing:
    target: str
    test: str
    #: The first of the failures that last until now, and the pass before it.
    since: Run
    last_pass: Run | None
    failures: int


@dataclass(frozen=True)
class Flip:
    target: str
    test: str
    passes: int
    failures: int
    #: False if the runs had uncommitted changes or no commit, so that the code may have changed.
    certain: bool


@dataclass(frozen=True)
class Slower:
    target: str
    test: str
    usual: float
    last: float


@dataclass(frozen=True)
class History:
    #: Newest first.
    runs: list[Stored]
    failing: list[Failing]
    flips: list[Flip]
    slower: list[Slower]
    #: If tests were chosen: for each target and test, its results, newest first.
    results: dict[tuple[str, str], list[tuple[Run, Result]]]


@dataclass(slots=True)
class _Track:
    """One test on one target, newest first."""

    is_regression: bool
    #: For each run that it passed or failed in: twice that run's index, plus 1 for a failure.
    marks: list[int] = field(default_factory=list)
    durations: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class _View:
    """How one run's results enter the tracks."""

    target: str
    mark: int
    #: It ran on the newest run's GPUs, so that its times can be compared.
    comparable: bool
    current: bool


def read_history(newest_first: Iterable[Run], chosen: Callable[[str], bool] | None) -> History:
    runs: list[Stored] = []
    tracks: dict[tuple[str, str], _Track] = {}
    results = defaultdict(list)
    first_gpus: dict[str, str] = {}
    #: Targets with a newer run of the whole suite. A test that was not in it is gone.
    settled: set[str] = set()
    for index, whole in enumerate(newest_first):
        run, target = replace(whole, tests=(), shard=None), LockId.of(whole.environment).name
        runs.append(Stored(run, whole.counts, whole.exit_code))
        gpus = gpu_names(run.environment)
        comparable = first_gpus.setdefault(target, gpus) == gpus
        view = _View(target, 2 * index, comparable, current=target not in settled)
        if not (
            whole.filtered or whole.shard or whole.problems or runs[-1].counts[Verdict.MISSING]
        ):
            settled.add(target)
        for result in whole.tests if not chosen else filter(lambda r: chosen(r.id), whole.tests):
            if chosen:
                results[target, result.id].append((run, result))
            # What fails on a faulty machine says nothing about the test.
            if runs[-1].exit_code != Exit.MACHINE:
                _note(tracks, view, result)
    states = _states(runs)
    return History(
        runs,
        [_failing(key, track, runs) for key, track in tracks.items() if track.is_regression],
        [flip for key, track in tracks.items() for flip in _flip(key, track, runs, states)],
        sorted(_slower(tracks), key=lambda slower: slower.usual - slower.last),
        dict(results),
    )


def _note(tracks: dict[tuple[str, str], _Track], view: _View, result: Result) -> None:
    passed = result.outcome is Outcome.PASSED
    if not passed and not result.outcome.is_failure:
        return
    if (track := tracks.get(key := (view.target, result.id))) is None:
        track = tracks[key] = _Track(view.current and result.verdict is Verdict.REGRESSION)
    track.marks.append(view.mark if passed else view.mark + 1)
    if passed and result.retried:
        track.marks.append(view.mark + 1)
    elif passed and view.comparable and len(track.durations) <= USUAL_PASSES:
        track.durations.append(result.duration)


def _states(runs: list[Stored]) -> list[int]:
    """A number for each run, which is the same where nothing recorded has changed."""
    numbers: dict[object, int] = {}
    keys = (
        (frozenset(facts_of(stored.run.environment).items()), stored.run.timeout) for stored in runs
    )
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def _failing(key: tuple[str, str], track: _Track, runs: list[Stored]) -> Failing:
    marks = track.marks
    failures = next((at for at, mark in enumerate(marks) if mark % 2 == 0), len(marks))
    last_pass = runs[marks[failures] // 2].run if failures < len(marks) else None
    return Failing(*key, runs[marks[failures - 1] // 2].run, last_pass, failures)


def _flip(
    key: tuple[str, str], track: _Track, runs: list[Stored], states: list[int]
) -> Iterator[Flip]:
    if len({mark % 2 for mark in track.marks}) < 2:
        return
    by_state = defaultdict(list)
    for mark in track.marks:
        by_state[states[mark // 2]].append(mark)
    flips = []
    for marks in by_state.values():
        environment = runs[marks[0] // 2].run.environment
        retried = len({mark // 2 for mark in marks}) < len(marks)
        certain = retried or bool(environment.commit and not environment.dirty)
        failed = [mark % 2 for mark in marks]
        turns = sum(one != other for one, other in pairwise(failed))
        # With code that may have changed, one turn is most likely a bug or its fix.
        if turns >= (1 if certain else 2):
            flips.append(Flip(*key, len(failed) - sum(failed), sum(failed), certain))
    if flips:
        yield max(flips, key=lambda flip: (flip.certain, flip.failures))


def _slower(tracks: dict[tuple[str, str], _Track]) -> Iterator[Slower]:
    for key, track in tracks.items():
        if len(track.durations) > 1 and (last := track.durations[0]) >= SLOWER_SECONDS:
            usual = median(track.durations[1:])
            if last >= max(usual * SLOWER_FACTOR, usual + SLOWER_SECONDS):
                yield Slower(*key, usual, last)
