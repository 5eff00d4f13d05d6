"""The oracle that runs the red tests on the project's own commits."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from harness.base.checkouts import NoSubmodules
from harness.base.errors import InputError
from harness.base.git import git
from harness.bisect.ends import lock_at
from harness.bisect.oracles import history
from harness.bisect.oracles.mixer import pins_of
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.oracles.today import Laid, Today
from harness.bisect.search.boundary import Boundary
from harness.bisect.search.oracle import Answer, Observation
from harness.bisect.search.pins import Pins
from harness.locks import Lock
from harness.locks.resolution.suite import resolve_suite
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.trial import Trial
from harness.trials.workspace import Workspace

#: The name of the one package that the search sees: the project itself.
PROJECT = "(project)"
#: The "release" of the project that has the uncommitted changes. It comes after HEAD.
WORKING_TREE = "working tree"


class CommitLocks:
    """The locks that a commit is tried on."""

    def __init__(self, workspace: Workspace, todays: Lock, overlaid: Collection[str] = ()) -> None:
        """With `--use-installed`, only the packages in `overlaid` are taken from a lock."""
        self._workspace, self._todays, self._overlaid = workspace, todays, overlaid
        self.own, self.dated = cache(self._own), cache(self._dated)
        self._dates: dict[tuple[str, str], str] = {}

    def of(self, commit: str) -> Iterator[tuple[Lock, str]]:
        """Yield the locks to try in turn, each with the words for it in a trial's label.

        A commit that has none of its own gets today's, and then one as of its date.
        """
        own, overlay = self.own(commit), self._workspace.overlay
        if overlay:
            yield overlay.only(own or self._todays, self._overlaid), ""
        elif own:
            yield own, ""
        elif not self._workspace.request.suite_config.pixi:
            yield self._todays, " on today's lock"
            if dated := self.dated(commit):
                yield dated, " on a lock as of its date"

    def date_of(self, trial: TrialRequest) -> str:
        """Return the date as of which a trial's lock was resolved, or nothing if it was not."""
        return self._dates.get((trial.code.commit, trial.lock().text), "") if trial.code else ""

    def _own(self, commit: str) -> Lock | None:
        try:
            return lock_at(self._workspace.project, self._workspace.lock_id, commit)
        except InputError:
            return None

    def _dated(self, commit: str) -> Lock | None:
        workspace = self._workspace
        date = git(workspace.project.root, "log", "-1", "--format=%cI", commit)
        try:
            lock = resolve_suite(workspace.project_at(commit), workspace.lock_id, as_of=date)
        except (InputError, NoSubmodules):
            return None
        self._dates[commit, lock.text] = date
        return lock


@dataclass(frozen=True)
class CommitOracle:
    """An `Oracle` with a single package, `PROJECT`, whose releases are the project's commits.

    A commit may take several trials to give an answer: with today's files and then with its own
    tests, on each of its locks. The methods without a docstring are those of the protocol.
    """

    runner: TrialRunner
    today: Today
    locks: CommitLocks
    #: The trial of the bad end, which is the working tree or a commit.
    bad_end: TrialRequest
    symptoms: Mapping[str, Symptom]
    suspect: Callable[[str, Boundary], None]
    #: What is laid over a commit in its first trial.
    laid: Laid = Laid.TESTS

    @property
    def bad(self) -> str:
        """The bad end's commit, or `WORKING_TREE`."""
        return self.bad_end.code.commit if self.bad_end.code else WORKING_TREE

    def request(self, test: str, commit: str) -> TrialRequest | None:
        """Return a commit's first request that gives an answer for a test, or else its first."""
        first = None
        for request in self.requests(commit):
            if self.symptoms[test].observe(self.runner.get(request)).answer.is_known:
                return request
            first = first or request
        return first

    def requests(self, commit: str) -> Iterator[TrialRequest]:
        """Yield the requests of a commit, in the order in which they are tried."""
        if commit == self.bad:
            yield self.bad_end
            return
        for lock, words in self.locks.of(commit):
            for laid in dict.fromkeys([self.laid, Laid.NOTHING]):
                yield self._request(commit, laid, lock, words)

    def trial(self, test: str, commit: str, attempt: int = 0) -> Trial:
        """Return the trial that speaks for a test at a commit."""
        request = self.request(test, commit)
        return self.runner.get(request, attempt) if request else Trial(obstacle="it has no lock")

    def answer(self, test: str, commit: str) -> Answer:
        """Return what a commit's first run says about a test."""
        return self.symptoms[test].observe(self.trial(test, commit)).answer

    def exact_answer(self, test: str, commit: str) -> Answer:
        """Do as `answer`, but tell apart the ways in which a commit gives none.

        It is `OTHER` if the test fails at another statement, or if the commit's own test fails in
        another way. Where it can't run, or only today's test exists, it is `UNTESTABLE`.
        """
        symptom, trial = self.symptoms[test], self.trial(test, commit)
        if symptom.observe(trial).answer.is_known:
            return symptom.observe_exactly(trial)
        own = self.laying(Laid.NOTHING).trial(test, commit).result_for(test)
        return Answer.OTHER if own and own.failures else Answer.UNTESTABLE

    def laying(self, laid: Laid) -> "CommitOracle":
        """Return an oracle that lays more or less over each commit, and shares these trials."""
        return replace(self, laid=laid)

    def nearest(self, pins: Pins, fixed: Collection[str]) -> Pins | None:
        return pins

    def order(self, names: Collection[str]) -> list[str]:
        return list(names)

    def between(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        if not good or not bad:
            return ()
        if bad != WORKING_TREE:
            return history.route(self.runner.workspace.project.root, good, bad)
        head = self.today.head
        return () if good == head else [*self.between(name, good, head), head]

    def within(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        if not good or not bad or bad == WORKING_TREE:
            return ()
        return history.merged_branch(self.runner.workspace.project.root, good, bad)

    def observe(self, test: str, pins: Pins, attempt: int) -> Observation:
        return self.symptoms[test].observe(self.trial(test, pins[PROJECT], attempt))

    def _request(self, commit: str, laid: Laid, lock: Lock, on_lock: str) -> TrialRequest:
        code = self.today.code(commit, laid)
        label = (
            f"commit {commit[:12]}" + (f" with today's {code.laid}" if code.laid else "") + on_lock
        )
        moved = self.today.moved(commit) if laid is Laid.NOTHING else ()
        return TrialRequest(code, pins_of(lock), lambda: lock, lambda: label, moved=moved)
