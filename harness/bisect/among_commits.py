"""The search among the project's commits, and on into the pins or the files that one changed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from harness.bisect import commit_culprit
from harness.bisect.among_pins import PinSearch, Red
from harness.bisect.culprits import ResultBuilder
from harness.bisect.ends import committed_id
from harness.bisect.oracles.commit_oracle import PROJECT, WORKING_TREE, CommitLocks, CommitOracle
from harness.bisect.oracles.mixer import pins_of
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.oracles.today import Laid, Today
from harness.bisect.request import BisectRequest
from harness.bisect.result import Reason, Unexplained
from harness.bisect.search.binary import binary_search
from harness.bisect.search.boundary import Boundary
from harness.bisect.search.causes import Finding, search
from harness.bisect.search.oracle import Answer
from harness.bisect.search.pins import Sides
from harness.bisect.search.stride import find_good
from harness.bisect.search.subset import smallest_subset
from harness.model import test_ids
from harness.trials.runner import TrialRequest, TrialRunner

#: The passes in a row that make a good end for a test which has passed by luck.
_PASSES = 6
_ONLY_HERE = Unexplained(
    (),
    "the tests fail in the working tree, and not in a fresh checkout of the same files",
    "look at the files that git ignores, such as an old build: `git clean -ndX` lists them",
    code=Reason.WORKING_TREE,
)


@dataclass(frozen=True)
class Span:
    """Two commits to search between, and what must be laid over the good one for it to pass."""

    good: str
    bad: str
    laid: Laid


class CommitSearch:
    """Finds what broke some tests in the history of the bad end."""

    def __init__(
        self,
        request: BisectRequest,
        runner: TrialRunner,
        found: ResultBuilder,
        bad_end: TrialRequest,
        head: str,
        red: Red,
        overlaid: Collection[str] = (),
    ) -> None:
        """`head` is the bad end's last commit, and `overlaid` is as for `CommitLocks`."""
        self._request, self._runner, self._found, self._red = request, runner, found, red
        self._workspace = workspace = runner.workspace
        project = replace(workspace.project, config=workspace.checked_out(bad_end.code).config)
        self._today = Today(project, workspace.request.suite, head, not bad_end.code, red)
        locks = CommitLocks(workspace, bad_end.lock(), overlaid)
        symptoms = {test: Symptom(result) for test, result in red.items()}
        #: For each test, what the commits said that were tried in the search for a good end.
        self.tried: dict[str, dict[str, Answer]] = defaultdict(dict)
        self.oracle = CommitOracle(runner, self._today, locks, bad_end, symptoms, found.add_suspect)

    def from_good_end(self, good: str, tests: Iterable[str]) -> None:
        """Search from a commit that is said to be good. If a test can't run there, start later."""
        bad = self.oracle.bad
        newest_first = [*reversed(self.oracle.between(PROJECT, good, bad)), good]
        spans = {}
        for test in tests:
            if not (span := self.span_from(test, good)):
                own = self.oracle.laying(Laid.NOTHING).answer(test, good)
                if own is Answer.GOOD:
                    span = Span(good, bad, Laid.NOTHING)
                elif not own.is_known:
                    span = self.step_back(test, newest_first)
            spans[test] = span or Span(good, bad, Laid.TESTS)
        self.run(spans)

    def span_from(self, test: str, good: str) -> Span | None:
        """Return the span from a commit to the bad end, if today's test passes at that commit."""
        laid = self._passes_with(test, good)
        return self._or_edit_of_test(test, Span(good, self.oracle.bad, laid)) if laid else None

    def step_back(self, test: str, newest_first: Sequence[str]) -> Span | None:
        """Look among some commits for one at which a test passes, and return the span from there.

        Today's test is tried first. If it passes nowhere, it may be the test that was broken, so
        each commit's own is tried.
        """
        if span := self._step_back(self.oracle, test, newest_first):
            return self._or_edit_of_test(test, span)
        return self._step_back(self.oracle.laying(Laid.NOTHING), test, newest_first)

    def step_back_past_luck(self, test: str, newest_first: Sequence[str]) -> Span | None:
        """Do as `step_back` for a test that fails in most runs, and so needs several passes."""
        oracle = self.oracle

        def ask(point: int) -> Answer:
            commit = newest_first[point]
            if (first := oracle.exact_answer(test, commit)) is not Answer.GOOD:
                return first
            again = (oracle.observe(test, {PROJECT: commit}, at) for at in range(1, _PASSES))
            return Answer.GOOD if all(one.answer is Answer.GOOD for one in again) else Answer.BAD

        point = find_good(len(newest_first), ask)
        return None if point is None else Span(newest_first[point], oracle.bad, Laid.TESTS)

    def run(self, spans: dict[str, Span]) -> None:
        """Search each test's span, and record the culprits or why there are none."""
        groups: dict[Span, list[str]] = defaultdict(list)
        for test, span in spans.items():
            groups[span].append(test)
        for span, tests in groups.items():
            oracle = self.oracle.laying(span.laid)
            sides = Sides({PROJECT: span.good}, {PROJECT: span.bad})
            tests = self._without_those_of_pins(oracle, span, tests)
            for finding in search(oracle, sides, tests, self._request.repeat):
                self._record(oracle, span, finding)

    def _step_back(self, oracle: CommitOracle, test: str, commits: Sequence[str]) -> Span | None:
        bad_points: list[int] = []

        def ask(point: int) -> Answer:
            if oracle.laid is Laid.TESTS and self._passes_with(test, commits[point]):
                return Answer.GOOD
            answer = oracle.exact_answer(test, commits[point])
            self.tried[test].setdefault(commits[point], answer)
            if answer is Answer.BAD:
                self.tried[test][commits[point]] = answer
                bad_points.append(point)
            return answer

        if (point := find_good(len(commits), ask)) is None:
            return None
        good = commits[point]
        laid = (self._passes_with(test, good) if oracle.laid is Laid.TESTS else None) or oracle.laid
        nearest = max((one for one in bad_points if one < point), default=None)
        is_known = nearest is not None and laid is oracle.laid
        return Span(good, commits[nearest or 0] if is_known else oracle.bad, laid)

    def _or_edit_of_test(self, test: str, span: Span) -> Span:
        """Return the span of a later edit of the test, if that edit asks for older behaviour.

        Today's test passes at `span.good`. If a later commit passes its own test, and that one
        fails at `span.good`, then the behaviour was changed on purpose and the edit broke the test.
        """
        oracle, good = self.oracle, span.good
        if not self._today.has_edits_since(good):
            return span
        later = oracle.between(PROJECT, good, oracle.bad)[::-1]
        own = self._step_back(oracle.laying(Laid.NOTHING), test, later)
        if not (own and (at_good := oracle.request(test, good))):
            return span
        moved = self._today.moved(own.good)
        theirs = self._today.as_at(own.good, test_ids.moved(test, dict(moved)))
        label = f"commit {good[:12]} with the test of {own.good[:12]}"
        request = replace(
            at_good, code=theirs.code(good, Laid.TESTS), moved=moved, label=lambda: label
        )
        contradicts = oracle.symptoms[test].observe(self._runner.get(request)).answer is Answer.BAD
        return own if contradicts else span

    def _passes_with(self, test: str, commit: str) -> Laid | None:
        """Return what to lay over a commit so that a test passes there, or None if it fails.

        The whole suite may hold the bug itself, so only a pass with it is believed.
        """
        answer = self.oracle.answer(test, commit)
        if answer.is_known:
            return Laid.TESTS if answer is Answer.GOOD else None
        passes = self.oracle.laying(Laid.SUITE).answer(test, commit) is Answer.GOOD
        return Laid.SUITE if passes else None

    def _without_those_of_pins(
        self, oracle: CommitOracle, span: Span, tests: Sequence[str]
    ) -> list[str]:
        """Explain the tests that a change of the lock broke, and return the others.

        The search among the pins confirms its own culprit, so a plain binary search is enough to
        find the commit. Its trials serve the full search too.
        """
        requests = [oracle.request(tests[0], commit) for commit in (span.good, span.bad)]
        if not (requests[0] and requests[1]) or requests[0].pins == requests[1].pins:
            return list(tests)
        commits = [span.good, *oracle.between(PROJECT, span.good, span.bad), span.bad]
        steps: dict[tuple[str, str], list[str]] = defaultdict(list)
        left = []
        for test in tests:
            if oracle.answer(test, span.good) is Answer.GOOD:
                steps[_first_step(oracle, test, commits)].append(test)
            else:
                left.append(test)
        for (good, bad), alike in steps.items():
            left += self._search_pins(oracle, good, bad, alike)
        return left

    def _search_pins(
        self, oracle: CommitOracle, good: str, bad: str, tests: Sequence[str]
    ) -> list[str]:
        """Search the pins that differ between two commits, and return the tests that are left."""
        before, after = (oracle.request(tests[0], commit) for commit in (good, bad))
        is_pixi = self._workspace.request.suite_config.pixi
        if is_pixi or not (before and after) or before.pins == after.pins:
            return list(tests)
        notes = [commit_culprit.lock_note(oracle, bad)]
        search = PinSearch(self._request, self._runner, self._found, before.lock(), after)
        return search.run_where_cured({test: self._red[test] for test in tests}, notes)

    def _record(self, oracle: CommitOracle, span: Span, finding: Finding) -> None:
        if finding.no_culprit:
            why = commit_culprit.why_none(oracle, finding, span.good)
            self._found.add_unexplained(finding.tests, why or self._found.why(finding))
        for cause in finding.causes:
            boundary = commit_culprit.innermost(self._workspace.project.root, cause[0])
            good, bad = boundary.sides.good[PROJECT], boundary.sides.bad[PROJECT]
            if tests := self._search_pins(oracle, good, bad, finding.tests):
                self._record_change(oracle, boundary, replace(finding, tests=tuple(tests)))

    def _record_change(self, oracle: CommitOracle, boundary: Boundary, finding: Finding) -> None:
        """Record a commit, or the uncommitted files that it takes to break each test."""
        by_files: dict[tuple[str, ...] | None, list[str]] = defaultdict(list)
        for test in finding.tests:
            is_commit = boundary.first_bad != WORKING_TREE
            by_files[() if is_commit else self._guilty_files(oracle, test, finding)].append(test)
        for files, tests in by_files.items():
            if files is None:
                self._found.add_unexplained(tests, _ONLY_HERE)
            else:
                alike = replace(finding, tests=tuple(tests))
                culprit = commit_culprit.describe(oracle, self._request, boundary, alike, files)
                self._found.add_culprit(culprit, [oracle.symptoms[test] for test in tests])

    def _guilty_files(
        self, oracle: CommitOracle, test: str, finding: Finding
    ) -> tuple[str, ...] | None:
        """Return the fewest uncommitted files that make HEAD fail, or None if all of them don't.

        A test that fails by chance gets all of the files, since one run can't clear any.
        """
        workspace, base = self._workspace, oracle.request(test, self._today.head)
        if not base or not (code := base.code):
            return ()
        names = sorted(self._today.uncommitted - code.copied)
        lock_id = committed_id(workspace.project, workspace.lock_id)
        lock_file = self._today.from_top(workspace.project.lock_path(lock_id))

        def fails(files: tuple[str, ...]) -> bool:
            lock = oracle.bad_end.lock() if lock_file in files else base.lock()
            label = commit_culprit.files_label(files)
            laid = replace(code, copied=code.copied.union(files))
            request = TrialRequest(laid, pins_of(lock), lambda: lock, lambda: label)
            return oracle.symptoms[test].observe(self._runner.get(request)).answer is Answer.BAD

        if names and finding.rates:
            return tuple(names)
        return smallest_subset(names, fails) if names and fails(tuple(names)) else None


def _first_step(oracle: CommitOracle, test: str, commits: Sequence[str]) -> tuple[str, str]:
    """Return a good commit and the next bad one, going by one run of each."""
    low, high = binary_search(0, len(commits) - 1, lambda at: oracle.answer(test, commits[at]))
    return commits[low], commits[high]
