"""A change as the cause: finding a good end, and having the commits and the pins searched."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from harness.base.errors import InputError, MachineError
from harness.base.git import git, is_ancestor, resolve
from harness.base.text import gist, label
from harness.bisect import ends
from harness.bisect.among_commits import CommitSearch, Span
from harness.bisect.among_pins import PinSearch
from harness.bisect.bisection import bad_end
from harness.bisect.ends import End
from harness.bisect.ends.stable import stable_pins
from harness.bisect.oracles.today import Laid
from harness.bisect.result import Reason
from harness.bisect.search.oracle import Answer as Seen
from harness.config import Resolution
from harness.locks import moves
from harness.model import LockId, Run
from harness.runs import pins
from harness.runs.reproduce.recorded_env import check_urls
from harness.trials.runner import TrialRequest
from harness.trials.selection import Selection
from harness.why.case import Case
from harness.why.causes.always import MAX_COMMITS
from harness.why.causes.chance import RUNS, Tally
from harness.why.red_runs import is_clean
from harness.why.result import Kind

#: A flaky test is taken to pass at a good end if its rate leaves it this small a chance of that.
_BY_LUCK = 0.02


class Changes:
    """Searches for the change that broke some tests, which all run in one selection."""

    def __init__(self, case: Case, tests: Sequence[str], selection: Selection) -> None:
        self._case, self._tests, self._selection = case, tests, selection
        self._project, self._lock_id = case.workspace.project, case.workspace.lock_id
        self._suite = case.workspace.request.suite_config
        self._head = case.request.bad.commit or resolve(self._project.root, "HEAD")
        #: The commits that lead to the red run's, newest first, and the search among them.
        self.history: list[str] = []
        self.commits: CommitSearch | None = None
        if self._head:
            walk = ("rev-list", "--first-parent", f"-{MAX_COMMITS + 1}", self._head)
            self.history = git(self._project.root, *walk).split()
            red = {test: case.symptoms[test].result for test in tests}
            searched = (case.request, case.runner, case.found, case.bad, self._head, red)
            self.commits = CommitSearch(*searched)

    def search(self) -> None:
        """Search from each test's good end, or else from one that is found by stepping back."""
        case, commits = self._case, self.commits
        case.runner.select(self._selection)
        good_ends = {test: self._good_end(test) for test in self._tests}
        by_label = {end.label: end for end in good_ends.values() if end}
        for other in filter(self._has_other_pins, by_label.values()):
            self._search_pins(other, [test for test in self._open if good_ends[test] == other])
        if self._suite.is_nightly and not case.good:
            self._search_pins(End(*stable_pins(self._project, self._lock_id)), self._open)
        if not commits or not self._open:
            return
        if case.good and case.good.commit:
            commits.from_good_end(case.good.commit, self._open)
            return
        spans = {}
        for test in self._open:
            end = good_ends[test]
            span = commits.span_from(test, end.commit) if end and end.commit else None
            if span := span or commits.step_back(test, self.history):
                spans[test] = span
                self._lead_from(test, span)
        commits.run(spans)
        # A test that turns out to be flaky may have passed at its good end only by luck.
        flaky = (one.tests for one in case.found.unexplained if one.code is Reason.FLAKY)
        lucky = case.open_among(test for tests in flaky for test in tests if test in spans)
        further = {test: commits.step_back_past_luck(test, self.history) for test in lucky}
        commits.run({test: span for test, span in further.items() if span})
        for older in self._older_pins():
            self._search_pins(older, self._open)

    def search_flaky(self, tallies: Mapping[str, Tally]) -> None:
        """Search for a change that made some tests flaky, where a good end never fails them."""
        case, commits = self._case, self.commits
        case.runner.select(self._selection)
        for test in self._tests:
            runs = math.ceil(math.log(_BY_LUCK) / math.log1p(-tallies[test].rate))
            end = self._good_end(test) or self.earlier_lock()
            if not end or runs > RUNS or test not in self._open:
                continue
            if self._has_other_pins(end):
                if (both := self._trials_of(end)) and self._keeps_passing(test, both[0], runs):
                    self._search_pins(end, [test])
            elif commits and end.commit:
                request = commits.oracle.request(test, end.commit)
                if request and self._keeps_passing(test, request, runs):
                    commits.run({test: Span(end.commit, commits.oracle.bad, Laid.TESTS)})

    def search_library(self) -> bool:
        """Search for the pins that keep a GPU library from working. Say whether any pins work."""
        case, test = self._case, self._tests[0]
        case.runner.select(self._selection)
        end = self._good_end(test) or self.earlier_lock()
        if not (end and (both := self._trials_of(end))):
            return False
        case.runner.control = both[0].lock
        with contextlib.suppress(MachineError):
            if case.symptoms[test].observe(case.runner.get(both[1])).answer is Seen.BAD:
                self._search_pins(end, self._tests)
        return not self._open

    def earlier_lock(self) -> End | None:
        """Return the pins from before the last change of the lock, with no code of their own."""
        if self._suite.pixi or self._case.workspace.overlay:
            return None
        with contextlib.suppress(InputError):
            if self._suite.resolution is not Resolution.NEWEST:
                return End(*stable_pins(self._project, self._lock_id))
            end = ends.last_committed(self._project, self._lock_id, self._case.request.bad)
            return replace(end, commit=None)
        return None

    @property
    def _open(self) -> list[str]:
        """The tests that have no answer, and of which no search has said why it found none."""
        given_up = {test for one in self._case.found.unexplained for test in one.tests}
        return [test for test in self._case.open_among(self._tests) if test not in given_up]

    def _good_end(self, test: str) -> End | None:
        """Return the end that the user gave, or else that of a test's last pass."""
        if self._case.good:
            return self._case.good
        runs = (run for run in self._case.passing_runs(test) if self._is_comparable(run))
        return next(filter(None, map(self._end_of, runs)), None)

    def _is_comparable(self, run: Run) -> bool:
        here, there = self._case.run.environment, run.environment
        return (LockId.of(here), here.use_installed) == (LockId.of(there), there.use_installed)

    def _end_of(self, run: Run) -> End | None:
        """Return a run as a good end. Its commit counts only if it leads to the red run's."""
        env, root = run.environment, self._project.root
        commit = resolve(root, env.commit) if env.commit and is_clean(env) else None
        if not (commit and self._head and is_ancestor(root, commit, self._head)):
            commit = None
        try:
            lock = (
                self._case.request.bad.lock
                if self._suite.pixi
                else pins.lock_of(env, self._project)
            )
            if not self._suite.pixi:
                check_urls(lock, self._project)
        except InputError:
            return None
        is_other = commit or moves(lock, self._case.request.bad.lock)
        return End(f"run {label(run.id)}", lock, commit) if is_other else None

    def _has_other_pins(self, end: End) -> bool:
        """Say whether an end has pins that differ from the red run's, and that no commit gives."""
        if self._suite.pixi or not moves(end.lock, self._case.request.bad.lock):
            return False
        if not (end.commit and self.commits) or self._suite.is_nightly:
            return True
        own = self.commits.oracle.locks.own(end.commit)
        if self._case.workspace.overlay:  # A commit's lock says nothing of what was installed.
            return not own or bool(moves(own, end.lock))
        return bool(own and moves(own, end.lock))

    def _older_pins(self) -> Iterator[End]:
        """Yield the pins to try on a test that no commit passes on its own lock, or on today's."""
        if self._suite.pixi or self._case.workspace.overlay or not (self.commits and self._open):
            return
        if self._suite.resolution is Resolution.OLDEST:
            yield End(*stable_pins(self._project, self._lock_id))
        locks, tried = self.commits.oracle.locks, self.commits.tried[self._open[0]]
        oldest = next((one for one in reversed(self.history) if tried.get(one) is Seen.BAD), None)
        if oldest and not locks.own(oldest) and (dated := locks.dated(oldest)):
            yield End(f"the releases at the time of {oldest[:12]}", dated)

    def _trials_of(self, end: End) -> tuple[TrialRequest, TrialRequest] | None:
        """Return the trials of the red run's code on an end's pins and its own, if they differ."""
        case, commit = self._case, self._case.request.bad.commit
        try:
            good, bad = ends.installable(
                case.workspace, commit, end, case.request.bad, case.runner.say
            )
        except InputError as error:
            case.runner.say(f"skipped   the pins of {end.label}: {gist(error.message, 120)}")
            return None
        if not moves(good.lock, bad.lock):
            return None
        return bad_end(commit, good.lock, f"the pins of {end.label}"), bad_end(commit, bad.lock)

    def _search_pins(self, end: End, tests: Sequence[str]) -> None:
        case = self._case
        if tests and (both := self._trials_of(end)):
            search = PinSearch(case.request, case.runner, case.found, both[0].lock(), both[1])
            search.run_where_cured({test: case.symptoms[test].result for test in tests})

    def _keeps_passing(self, test: str, request: TrialRequest, runs: int) -> bool:
        trials = (self._case.runner.get(request, attempt) for attempt in range(runs))
        return all(self._case.symptoms[test].observe(one).answer is Seen.GOOD for one in trials)

    def _lead_from(self, test: str, span: Span) -> None:
        headline = f"It passes at commit {span.good[:12]}, so a later change broke it."
        self._case.lead(self._case.answer(Kind.UNKNOWN, [test], headline))
