"""One bisection, from its request to its result, and the single trial of `--trial`."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from harness.base.errors import InputError
from harness.base.git import resolve
from harness.base.text import count
from harness.bisect import advice, ends
from harness.bisect.culprits import ResultBuilder
from harness.bisect.oracles.commit_oracle import PROJECT, WORKING_TREE, CommitOracle
from harness.bisect.oracles.mixer import Mixer, pins_of
from harness.bisect.oracles.pin_oracle import PinOracle
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.oracles.upstream import Upstream
from harness.bisect.request import BisectRequest
from harness.bisect.result import Bisection
from harness.bisect.search.causes import Finding, NoCulprit, search
from harness.bisect.search.pins import Sides
from harness.envs.env import Say
from harness.locks import Lock, moves
from harness.model import Result, Run, Verdict
from harness.model.test_ids import is_under
from harness.runner import RunRequest, choose_env
from harness.trials.journal import Journal
from harness.trials.runner import TrialRunner
from harness.trials.trial import scope_of
from harness.trials.workspace import Workspace, open_workspace

#: Red tests by id, each with its result at the bad end.
_Red = dict[str, Result]


def bisect(request: BisectRequest, say: Say) -> Bisection:
    """Find the culprits between two ends.

    After an interruption or a fault of the machine, the next call reuses the finished trials.
    """
    with open_workspace(request.run, say) as workspace:
        lock_id = workspace.lock_id
        commit = ends.commit_to_check_out(workspace.project, request.bad)
        good, bad = ends.installable(workspace, commit, request.good, request.bad)
        request = replace(request, good=good, bad=bad)
        journal = _open_journal(workspace, request, commit)
        runner = TrialRunner(
            workspace,
            journal,
            say,
            whole_suite=request.whole_suite,
            must_run=request.tests if request.must_run else (),
        )
        changed = len(moves(good.lock, bad.lock))
        say(f"{lock_id.path}: {count(changed, 'pin')} changed from {good.label} to {bad.label}")
        found = _Bisector(request, runner, commit, say).run()
        journal.discard()
    return Bisection(
        summary=found.summary,
        suite=lock_id.suite,
        python=lock_id.python,
        cuda=lock_id.cuda,
        machine=f"{platform.system()} {platform.machine()}",
        good=good.label,
        bad=bad.label,
        changed=changed,
        trials=runner.count,
        resumed=runner.resumed,
        culprits=found.culprits,
        unexplained=found.unexplained,
    )


def single_trial(
    request: RunRequest, trial: str, bad: str | None, say: Say
) -> tuple[Run, list[str]]:
    """Run the tests once, on the pins of `--trial` and the code of `--bad` or else of `--trial`.

    Return the run, and the command that repeats it, without pytest's arguments.
    """
    project, lock_id = request.project, choose_env(request).lock_id
    end = ends.read_end(project, lock_id, trial, "--trial")
    if bad is not None:
        end = replace(end, commit=ends.read_end(project, lock_id, bad, "--bad").commit)
    with open_workspace(request, say) as workspace:
        commit = ends.commit_to_check_out(project, end)
        if workspace.overlay:
            lock = workspace.overlay.only(end.lock, end.lock.pins)
        else:
            lock = ends.installable(workspace, commit, end, end)[1].lock
        run = workspace.run(commit, lock)
    # The workspace adds arguments of its own, which the user should not be told to repeat.
    as_asked = structs.replace(run, pytest_args=request.pytest_args)
    return as_asked, advice.trial_command(workspace, trial, bad)


def _open_journal(workspace: Workspace, request: BisectRequest, commit: str | None) -> Journal:
    """Open the journal that only a bisection with the same trials would open."""
    journal = Journal(
        workspace.project,
        workspace.lock_id,
        request.run,
        request.tests,
        request.whole_suite,
        workspace.overlay.installed if workspace.overlay else None,
        commit,
        pins_of(request.good.lock),
        pins_of(request.bad.lock),
    )
    if request.fresh:
        journal.discard()
    return journal


class _Bisector:
    """Decides which searches to make, and with which oracle.

    It runs the bad end to learn which tests are red, and searches among the pins for those. A test
    that fails with the good end's pins too gets two more chances. The bad end's code may need a
    package that the good end lacks, so the pins are searched again with that added. What is left
    after that is searched among the project's commits.
    """

    def __init__(
        self, request: BisectRequest, runner: TrialRunner, commit: str | None, say: Say
    ) -> None:
        """`commit` has the bad end's code, or is None if the working tree has it."""
        self._request, self._runner, self._commit, self._say = request, runner, commit, say
        self._workspace = workspace = runner.workspace
        self._project, self._lock_id = workspace.project_at(commit), workspace.lock_id
        #: The METADATA files of each lock's pins, by the lock's text.
        self._metadata: dict[str, Mapping[str, str]] = {}
        self._upstream = Upstream(
            self._project,
            self._lock_id,
            self._package_metadata,
            request.repositories,
            request.commits,
        )
        self._found = ResultBuilder(workspace, request)

    def run(self) -> ResultBuilder:
        """Make every search, and return what they found."""
        oracle = self._pin_oracle(self._request.good.lock)
        red = self._run_ends(oracle)
        left = self._search_pins(oracle, red)
        if left and (fuller := self._good_end_with_new_requirements()):
            differing = [one for one in left if one.no_culprit is NoCulprit.GOOD_END_DIFFERS]
            left = [one for one in left if one not in differing]
            left += self._search_pins(self._pin_oracle(fuller), _tests_of(differing, red))
        if left:
            self._search_commits(oracle, left, _tests_of(left, red))
        return self._found

    def _run_ends(self, oracle: PinOracle) -> _Red:
        """Run both ends, select the bad end's red tests for all later trials, and return those."""
        red = self._red_at_bad_end(oracle)
        self._runner.select(list(red) or self._request.tests)
        at_good = oracle.trial(oracle.ends.good, required=True)
        problem = oracle.trial(oracle.ends.bad).input_problem
        # If pytest refuses its input at both ends and no test is red, the input is at fault.
        if problem and at_good.input_problem and not any(map(scope_of, red)):
            raise InputError(problem.message, problem.fix)
        passing = [test for test in self._request.tests if not is_under(test, red)]
        if passing or not red:
            self._found.add_passing_at_bad_end(passing, good_end_fails=bool(at_good.red))
        return red

    def _red_at_bad_end(self, oracle: PinOracle) -> _Red:
        """Run the bad end up to `repeat` times, until each test that should be red has been so."""
        self._runner.select(self._request.tests)
        red: _Red = {}
        for attempt in range(self._request.repeat):
            trial = oracle.trial(oracle.ends.bad, attempt, required=True)
            red = {test: trial.results[test] for test in trial.red} | red
            if red and all(is_under(test, red) for test in self._request.tests):
                break
        return red

    def _search_pins(self, oracle: PinOracle, red: _Red) -> list[Finding]:
        """Search among the pins, and return the findings of tests that the good end's pins fail."""
        if not red:
            return []
        at_good = oracle.trial(oracle.ends.good)
        oracle.symptoms |= {test: Symptom.of(result, at_good) for test, result in red.items()}
        findings = list(search(oracle, oracle.ends, list(red), self._request.repeat))
        findings += [more for one in findings for more in self._search_hidden_tests(oracle, one)]
        for finding in findings:
            if not finding.good_end_fails:
                self._found.add_pins(oracle, finding)
        return [finding for finding in findings if finding.good_end_fails]

    def _search_hidden_tests(self, oracle: PinOracle, finding: Finding) -> Iterator[Finding]:
        """Search for the tests that turn out to be red once a finding's culprits are held back.

        A module that fails to import hides its tests, and another package may break those.
        """
        modules = [test for test in finding.tests if oracle.symptoms[test].is_scope]
        if not (modules and finding.held) or finding.fails_when_held:
            return
        at_good = oracle.trial(oracle.ends.good)
        hidden = {
            test: Symptom.of(result, at_good)
            for test, result in oracle.trial(finding.held).results.items()
            if result.verdict is Verdict.REGRESSION
            and test not in oracle.symptoms
            and is_under(test, modules)
        }
        oracle.symptoms |= hidden
        sides = Sides(oracle.ends.good, finding.held)
        for more in search(oracle, sides, list(hidden), self._request.repeat):
            if not more.good_end_fails:
                yield more
                yield from self._search_hidden_tests(oracle, more)

    def _good_end_with_new_requirements(self) -> Lock | None:
        """Return the good end plus any packages that the bad end's code has come to require."""
        if self._workspace.overlay:
            return None
        project, lock_id, good = self._project, self._lock_id, self._request.good
        if not (unpinned := ends.unpinned_requirements(project, lock_id, good.lock)):
            return None
        try:
            return ends.completed(project, lock_id, good, unpinned, self._request.bad.lock).lock
        except InputError:
            return None

    def _search_commits(self, pin_oracle: PinOracle, left: Sequence[Finding], red: _Red) -> None:
        """Search among the project's commits. If the ends span none, the findings `left` stand."""
        good, bad = self._request.good.commit, self._request.bad.commit
        head = bad or resolve(self._workspace.project.root, "HEAD")
        if not good or not head or good == bad:
            for finding in left:
                self._found.add_pins(pin_oracle, finding)
            return
        self._say(
            "the good end's pins fail too, so the locks are not the cause; trying the commits"
        )
        bad = bad or WORKING_TREE
        oracle = CommitOracle(pin_oracle, bad, head)
        at_good = oracle.trial(good)
        oracle.symptoms = {test: Symptom.of(result, at_good) for test, result in red.items()}
        sides = Sides({PROJECT: good}, {PROJECT: bad})
        for finding in search(oracle, sides, list(red), self._request.repeat):
            self._found.add_commits(oracle, finding)

    def _pin_oracle(self, good: Lock) -> PinOracle:
        bad, overlay = self._request.bad.lock, self._workspace.overlay
        given = overlay.installed.keys() - {*good.pins, *bad.pins} if overlay else ()
        mixer = Mixer(self._project, self._lock_id, (good, bad), self._lock_metadata, given)
        sides = Sides(pins_of(good), pins_of(bad))
        return PinOracle(self._runner, mixer, self._upstream, sides, self._commit)

    def _package_metadata(self, name: str) -> str:
        good, bad = self._request.good.lock, self._request.bad.lock
        return self._lock_metadata(bad if name in bad.pins else good).get(name, "")

    def _lock_metadata(self, lock: Lock) -> Mapping[str, str]:
        if lock.text not in self._metadata:
            self._metadata[lock.text] = self._workspace.metadata(self._commit, lock)
        return self._metadata[lock.text]


def _tests_of(findings: Sequence[Finding], red: _Red) -> _Red:
    return {test: red[test] for finding in findings for test in finding.tests}
