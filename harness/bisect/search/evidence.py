"""The answers that trials have given for one test, and how far they can be trusted."""

from collections import defaultdict

from harness.bisect.search.oracle import Answer, Observation, Oracle
from harness.bisect.search.pins import Pins, PinsKey, key_of

#: The rounds, of one run on each side, that confirm a test which may be flaky. Whatever its rate of
#: failure, a test that ignores the pins gets a round right at most one time in four.
ROUNDS = 7
#: The failures that confirm a rare one. They must all come before any failure on the good side.
FAILURES = 12
#: A test that agrees with a steady one in this many runs has not done so by luck.
_NO_COINCIDENCE = 12
#: If runs on the same pins differ, the first of these that occurred is the answer for the pins.
_PRECEDENCE = (Answer.BAD, Answer.OTHER, Answer.UNTESTABLE, Answer.GOOD)


class Flaky(Exception):
    """A run that was meant to confirm an answer did not."""


class Evidence:
    """Asks the oracle about one test, and keeps each observation.

    Every step of the search asks through this class. `ask` uses the runs that it has already, so
    asking twice is free, while `confirm` always asks for further runs.
    """

    def __init__(self, oracle: Oracle, test: str, repeat: int = 1) -> None:
        self.oracle, self.test, self.repeat = oracle, test, repeat
        self._runs: dict[PinsKey, list[Observation]] = defaultdict(list)

    @property
    def trials(self) -> int:
        """The number of runs of the tests that this evidence rests on."""
        seen = (run for runs in self._runs.values() for run in runs)
        return sum(run.answer is not Answer.UNTESTABLE for run in seen)

    def ask(self, pins: Pins | None) -> Answer:
        """Return the answer for some pins. They are good only if `repeat` runs all are.

        None, which `Oracle.nearest` gives where there is no environment, is untestable.
        """
        if pins is None:
            return Answer.UNTESTABLE
        runs = self._runs[key_of(pins)]
        while len(runs) < self.repeat and all(run.answer is Answer.GOOD for run in runs):
            self._run(pins)
        return min((run.answer for run in runs), key=_PRECEDENCE.index)

    def confirm(self, good: Pins, bad: Pins, runs: int) -> None:
        """Run the two sides in turn, and raise `Flaky` unless they keep their answers.

        A steady test gets `runs` runs in all. One that shows any sign of chance gets many more.
        """
        if self.repeat > 1:
            self._confirm_rare_failure(good, bad)
            return
        self._alternate(good, bad, runs)
        # If the same pins give different messages, something in the test varies.
        if len({run.message for run in self._runs[key_of(bad)]}) == 1:
            return
        self._alternate(good, bad, 2 * ROUNDS)

    def also_explains(self, test: str) -> bool:
        """Say whether another test gave the same answer in every run, and so shares the culprits.

        If that test may be flaky and this one is not, a few runs in agreement are not enough.
        """
        oracle = self.oracle
        is_doubtful = False
        for key, runs in self._runs.items():
            pins = dict(key)
            theirs = [oracle.observe(test, pins, attempt) for attempt in range(len(runs))]
            if [run.answer for run in theirs] != [run.answer for run in runs]:
                return False
            is_doubtful |= _varies(theirs) and not _varies(runs)
        return not is_doubtful or self.trials >= _NO_COINCIDENCE

    def _alternate(self, good: Pins, bad: Pins, runs: int) -> None:
        for number in range(runs):
            pins, expected = (good, Answer.GOOD) if number % 2 else (bad, Answer.BAD)
            if self._run(pins) is not expected:
                raise Flaky

    def _confirm_rare_failure(self, good: Pins, bad: Pins) -> None:
        failures = 0
        for _ in range(2 * FAILURES * self.repeat):
            if self._run(bad) is Answer.BAD:
                failures += 1
            if self._run(good) is not Answer.GOOD:
                break
            if failures == FAILURES:
                return
        raise Flaky

    def _run(self, pins: Pins) -> Answer:
        runs = self._runs[key_of(pins)]
        runs.append(self.oracle.observe(self.test, pins, len(runs)))
        return runs[-1].answer


def _varies(runs: list[Observation]) -> bool:
    return len(set(runs)) > 1
