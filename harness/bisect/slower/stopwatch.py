"""The turns that a comparison or a search asks for, as trials."""

import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from harness.base.text import count, gist, times
from harness.bisect import advice
from harness.bisect.oracles.commit_oracle import PROJECT
from harness.bisect.oracles.upstream import as_pin
from harness.bisect.search.oracle import Answer
from harness.bisect.search.pins import Pins, Sides
from harness.bisect.search.timing.comparison import Compared, Limits, compare
from harness.bisect.search.timing.ratio import Turn
from harness.config.suite import BenchSettings
from harness.model import Outcome
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.trial import WHOLE_RUN, Trial
from harness.trials.turns import take_turn, timing_of

#: A comparison says how far it is after this many turns, and whenever a benchmark is decided.
_TURNS_PER_LINE = 10


def limits_of(settings: BenchSettings) -> Limits:
    """Return the limits that a suite's settings, or the flags, ask for."""
    return Limits(1 + settings.threshold / 100, settings.budget, time.monotonic)


def compare_requests(
    runner: TrialRunner,
    sides: tuple[TrialRequest, TrialRequest],
    tests: Sequence[str],
    limits: Limits,
) -> tuple[dict[str, Compared], dict[str, tuple[Trial, Trial]]]:
    """Compare two sides. Also return the turn at which each failing benchmark dropped out."""
    dropped, shown = {}, 0

    def take(waiting: Sequence[str], number: int) -> Mapping[str, Turn]:
        nonlocal shown
        if len(waiting) != shown or not number % _TURNS_PER_LINE:
            shown = len(waiting)
            runner.say(f"turn {number + 1:<4} {count(shown, 'benchmark')} undecided")
        trials = take_turn(runner, sides, waiting, f"compare {number}")
        turns = {test: turn for test in waiting if (turn := _turn_of(trials, test))}
        dropped.update({test: trials for test in waiting if test not in turns})
        return turns

    return compare(tests, take, limits), dropped


def why_not_timed(trial: Trial, test: str) -> str:
    """Say what a benchmark did in a trial, like "is absent", or nothing if it was timed."""
    if timing_of(trial, test):
        return ""
    if trial.obstacle:
        return f"can't be tried ({gist(trial.obstacle)})"
    result = trial.result_for(test)
    if not result and trial.was_cut_short:
        result = trial.results[WHOLE_RUN]
    if not result:
        return "is absent"
    if result.failures:
        return f"fails ({advice.error_line(result)})"
    if result.outcome is Outcome.SKIPPED:
        return f"is skipped ({gist(result.reason)})" if result.reason else "is skipped"
    if result.timing is not None:
        return "takes no time by its timer"
    return "does not call pytest-benchmark's fixture"


def release_label(name: str, release: str | None) -> str:
    """Spell a release of a package, or a commit of the project, in short."""
    if not release:
        return "absent"
    return release[:12] if name == PROJECT else as_pin(name, release).label


def _turn_of(trials: tuple[Trial, Trial], test: str) -> Turn | None:
    before, after = (timing_of(trial, test) for trial in trials)
    return (before, after) if before and after else None


class TrialStopwatch:
    """A `Stopwatch` whose turns each run all the benchmarks that are being searched for.

    The methods without a docstring are those of the protocol.
    """

    def __init__(
        self,
        runner: TrialRunner,
        request_of: Callable[[Pins], TrialRequest | None],
        ends: Sides,
        tests: Sequence[str],
    ) -> None:
        """`request_of` gives the trial of some pins, or None if they can have none."""
        self._runner, self._request_of, self._tests = runner, request_of, tests
        self._ends, self._noted = ends, runner.count

    def turn(self, test: str, sides: Sides, name: str) -> Turn | Answer:
        good, bad = self._request_of(sides.good), self._request_of(sides.bad)
        if not (good and bad):
            return Answer.UNTESTABLE
        trials = take_turn(self._runner, (good, bad), self._tests, name)
        if turn := _turn_of(trials, test):
            return turn
        if trials[0].obstacle:
            return Answer.UNTESTABLE
        trial = trials[0] if timing_of(trials[1], test) else trials[1]
        self._say(f"{self._label(sides)}: on one side it {why_not_timed(trial, test)}")
        return Answer.OTHER

    def note(self, test: str, sides: Sides, turns: Sequence[Turn]) -> None:
        ratio = times(median(after / before for before, after in turns))
        self._say(f"{self._label(sides)}: {ratio} in {count(len(turns), 'turn')}")

    def _label(self, sides: Sides) -> str:
        """Describe two sides by the pins in which they differ, or by those that no end has."""
        names = sorted(sides.names)
        if len(names) > 1:
            ends = self._ends
            names = [
                n for n in names if sides.bad.get(n) not in (ends.good.get(n), ends.bad.get(n))
            ]
        moves = [
            f"{'commit' if name == PROJECT else name} "
            + " -> ".join(release_label(name, side.get(name)) for side in (sides.good, sides.bad))
            for name in names[:2]
        ]
        more = len(sides.names) - len(moves)
        return ", ".join([*moves, *([count(more, "more pin" if moves else "pin")] if more else [])])

    def _say(self, text: str) -> None:
        """Print a line of progress, unless it is only about turns that an earlier line covers."""
        if self._runner.count > self._noted:
            self._noted = self._runner.count
            self._runner.say(f"trial {self._noted:<3} {text}")
