"""The oracle that runs each of the project's own commits on that commit's lock."""

from collections.abc import Collection, Sequence
from functools import cache

from harness.base.errors import InputError
from harness.bisect.ends import lock_at
from harness.bisect.oracles import history
from harness.bisect.oracles.flakiness import shows_chance
from harness.bisect.oracles.mixer import pins_of
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.search.oracle import Observation
from harness.bisect.search.pins import Pins
from harness.locks import Lock
from harness.model import test_ids
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.trial import Trial

#: The name of the one package that the search sees: the project itself.
PROJECT = "(project)"
#: The "release" of the project that has the uncommitted changes. It comes after HEAD.
WORKING_TREE = "working tree"


class CommitOracle:
    """An `Oracle` with a single package, `PROJECT`, whose releases are the project's commits.

    The methods without a docstring are those of the protocol.
    """

    def __init__(
        self,
        runner: TrialRunner,
        bad_end: TrialRequest,
        bad: str,
        head: str,
        overlaid: Collection[str] = (),
    ) -> None:
        """`bad` is the bad end's commit or `WORKING_TREE`, and `head` is the last real commit.

        `bad_end` is the trial of the bad end, which has been run already. With `--use-installed`,
        the packages in `overlaid` are the only ones that are taken from a commit's lock.
        """
        self._runner, self._bad_end, self._bad, self._head = runner, bad_end, bad, head
        self._workspace, self._overlaid = runner.workspace, overlaid
        self._shows_chance = cache(
            lambda function: shows_chance(self._workspace.project_at(bad_end.commit).root, function)
        )
        self._root = self._workspace.project.root
        self._request_for = cache(self._make_request)
        #: The symptom of each test. The caller adds it before it searches for that test.
        self.symptoms: dict[str, Symptom] = {}

    def trial(self, commit: str, attempt: int = 0, *, required: bool = False) -> Trial:
        """Return the trial of a commit. One without a readable lock has an obstacle."""
        if commit == self._bad:
            return self._runner.get(self._bad_end, attempt, required=required)
        if not (request := self._request_for(commit)):
            return Trial(obstacle="no lock")
        return self._runner.get(request, attempt, required=required)

    def lock(self, commit: str) -> Lock | None:
        """Return the lock that a commit's trial runs on, or None if it has none."""
        request = self._bad_end if commit == self._bad else self._request_for(commit)
        return request.lock() if request else None

    def ran(self, test: str, commit: str) -> bool:
        """Say whether a test gave an answer at a commit by running, and not by being absent."""
        return Symptom(self.symptoms[test].result).observe(self.trial(commit)).answer.is_known

    def nearest(self, pins: Pins, fixed: Collection[str]) -> Pins | None:
        return pins

    def order(self, names: Collection[str]) -> list[str]:
        return list(names)

    def between(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        if not good or not bad:
            return ()
        if bad != WORKING_TREE:
            return history.route(self._root, good, bad)
        return () if good == self._head else [*self.between(name, good, self._head), self._head]

    def within(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        if not good or not bad or bad == WORKING_TREE:
            return ()
        return history.merged_branch(self._root, good, bad)

    def observe(self, test: str, pins: Pins, attempt: int) -> Observation:
        return self.symptoms[test].observe(self.trial(pins[PROJECT], attempt))

    def may_be_flaky(self, test: str) -> bool:
        return self._shows_chance(test_ids.function_of(test))

    def _make_request(self, commit: str) -> TrialRequest | None:
        try:
            found = lock_at(self._workspace.project, self._workspace.lock_id, commit)
        except InputError:
            return None
        if found is None:
            return None
        overlay = self._workspace.overlay
        lock = overlay.only(found, self._overlaid) if overlay else found
        return TrialRequest(commit, pins_of(lock), lambda: lock, lambda: f"commit {commit[:12]}")
