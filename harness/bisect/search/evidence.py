"""The evidence about one test, and how far it can be trusted."""

from collections import defaultdict

from harness.bisect.search.oracle import Answer, Lab, Pins, PinsKey, Sight, key_of

#: Rounds of both sides that settle a doubt. Whatever its rate of failure, a test that ignores the
#: pins passes on one side and fails on the other in at most one round of four.
ROUNDS = 7
#: The same for a failure that is rare: so many on the bad side, before any on the good side.
FAILURES = 12
#: A test that agrees with a steady one in this many runs has not done so by luck.
_NO_COINCIDENCE = 12


class Unsteady(Exception):
    """The same pins gave two answers."""


class Witness:
    def __init__(self, lab: Lab, test: str, repeat: int = 1) -> None:
        self.lab, self.test, self.repeat = lab, test, repeat
        self._sights: dict[PinsKey, list[Sight]] = defaultdict(list)

    @property
    def spent(self) -> int:
        """The runs of the tests that this evidence took."""
        sights = (sight for runs in self._sights.values() for sight in runs)
        return sum(sight.answer is not Answer.UNTESTABLE for sight in sights)

    def ask(self, pins: Pins | None) -> Answer:
        """Pins are good only if every one of `repeat` runs is."""
        if pins is None:
            return Answer.UNTESTABLE
        runs = self._sights[key_of(pins)]
        while len(runs) < self.repeat and all(run.answer is Answer.GOOD for run in runs):
            self._run(pins)
        answers = {run.answer for run in runs}
        return next(answer for answer in (Answer.BAD, *_NEITHER, Answer.GOOD) if answer in answers)

    def confirm(self, good: Pins, bad: Pins, runs: int) -> None:
        """Run the two sides in turn, `runs` times in all, and many more if there is any doubt."""
        if self.repeat == 1 and not self.lab.by_chance(self.test):
            self._alternate(good, bad, runs)
            # The same pins, and yet another message: something in the test varies.
            if len({run.message for run in self._sights[key_of(bad)]}) == 1:
                return
        self._prove(good, bad)

    def _prove(self, good: Pins, bad: Pins) -> None:
        if self.repeat == 1:
            self._alternate(good, bad, 2 * ROUNDS)
            return
        failures = 0
        for _ in range(2 * FAILURES * self.repeat):
            failures += self._run(bad) is Answer.BAD
            if self._run(good) is not Answer.GOOD:
                break
            if failures == FAILURES:
                return
        raise Unsteady

    def _alternate(self, good: Pins, bad: Pins, runs: int) -> None:
        for turn in range(runs):
            pins, expected = (good, Answer.GOOD) if turn % 2 else (bad, Answer.BAD)
            if self._run(pins) is not expected:
                raise Unsteady

    def speaks_for(self, test: str) -> bool:
        """Whether another test did just the same in every run, so that its search would too."""
        has_doubt = self.lab.by_chance(test) and not self.lab.by_chance(self.test)
        for key, runs in self._sights.items():
            pins = dict(key)
            theirs = [self.lab.see(test, pins, attempt) for attempt in range(len(runs))]
            if [run.answer for run in theirs] != [run.answer for run in runs]:
                return False
            has_doubt |= _varies(theirs) and not _varies(runs)
        return not has_doubt or self.spent >= _NO_COINCIDENCE

    def _run(self, pins: Pins) -> Answer:
        runs = self._sights[key_of(pins)]
        runs.append(self.lab.see(self.test, pins, len(runs)))
        return runs[-1].answer


_NEITHER = (Answer.OTHER, Answer.UNTESTABLE)


def _varies(runs: list[Sight]) -> bool:
    return len(set(runs)) > 1
