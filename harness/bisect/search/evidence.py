"""The runs of one test, and the way in which the steps of the search get answers from them."""

from typing import Protocol

from harness.bisect.search.oracle import Answer, Oracle
from harness.bisect.search.pins import Pins, PinsKey, key_of


class Runs:
    """The runs of one test in one environment."""

    def __init__(self, oracle: Oracle, test: str, pins: Pins) -> None:
        self._oracle, self._test, self.pins = oracle, test, pins
        self.answers: list[Answer] = []
        #: The numbers of bad and of good answers. Any other answer counts as neither.
        self.failures = self.passes = 0
        #: The messages of the bad answers.
        self.messages: set[str] = set()

    @property
    def known(self) -> int:
        """The number of runs that were good or bad."""
        return self.failures + self.passes

    @property
    def varies(self) -> bool:
        """Whether the runs have not all given the same answer."""
        return len(set(self.answers)) > 1

    def add(self) -> Answer:
        """Run the test once more, and return its answer."""
        seen = self._oracle.observe(self._test, self.pins, len(self.answers))
        self.answers.append(seen.answer)
        if seen.answer is Answer.BAD:
            self.failures += 1
            self.messages.add(seen.message)
        elif seen.answer is Answer.GOOD:
            self.passes += 1
        return seen.answer

    def add_until(self, answer: Answer, limit: int) -> None:
        """Run the test until it has given this answer, or has been run `limit` times in all."""
        while len(self.answers) < limit and {answer, Answer.UNTESTABLE}.isdisjoint(self.answers):
            self.add()

    def add_while_good(self, limit: int) -> None:
        """Run the test until it has not passed, or has been run `limit` times in all."""
        while self.passes == len(self.answers) < limit:
            self.add()


class Evidence:
    """Every run that has been made for one test.

    The search draws on the same runs whether it takes the test to be steady or flaky, so none is
    lost when it changes its mind.
    """

    def __init__(self, oracle: Oracle, test: str, repeat: int = 1) -> None:
        """Pins count as good only if `repeat` runs pass."""
        self.oracle, self.test, self.repeat = oracle, test, repeat
        self._runs: dict[PinsKey, Runs] = {}

    @property
    def shows_chance(self) -> bool:
        """Whether the test has both passed and failed in one environment."""
        return any(runs.failures and runs.passes for runs in self._runs.values())

    def runs(self, pins: Pins) -> Runs:
        """Return the runs on some pins. There may be none yet."""
        key = key_of(pins)
        if key not in self._runs:
            self._runs[key] = Runs(self.oracle, self.test, pins)
        return self._runs[key]

    def also_explains(self, test: str) -> bool:
        """Say whether another test gave the same answer in every run.

        A search for that test would then make the same runs and confirm the same culprits, so
        sharing the finding is no more open to luck than searching again.
        """
        return all(
            self.oracle.observe(test, runs.pins, attempt).answer is answer
            for runs in self._runs.values()
            for attempt, answer in enumerate(runs.answers)
        )


class Judge(Protocol):
    """Decides whether pins are good or bad, with as many runs as that takes."""

    evidence: Evidence

    def ask(self, pins: Pins | None) -> Answer:
        """Return the answer for some pins. Asking again makes no further run.

        None, which `Oracle.nearest` gives where there is no environment, is untestable.
        """
