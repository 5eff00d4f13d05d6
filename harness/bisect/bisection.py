"""One bisection, from its request to its result, and the single trial of `--trial`."""

import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from harness.base.changes import read_checkout
from harness.base.errors import InputError
from harness.base.git import resolve
from harness.base.text import count
from harness.bisect import advice, ends
from harness.bisect.culprits import NOT_COVERED, ResultBuilder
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
from harness.envs.pixi.pins import describe_differing
from harness.locks import Lock, moves
from harness.locks.check import lock_name
from harness.model import Result, Run, Verdict
from harness.model.test_ids import is_under
from harness.runner import RunRequest, choose_env
from harness.trials.journal import Journal
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.trial import Trial, scope_of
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
        path = lock_name(workspace.project, lock_id)
        say(f"{path}: {count(changed, 'pin')} changed from {good.label} to {bad.label}")
        if request.run.suite_config.pixi:
            found = _search_commits_alone(request, runner, say)
        else:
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
        if request.suite_config.pixi:
            message = "a pixi suite can't run the code of --bad on the pins of --trial"
            raise InputError(message, "leave out --bad: each commit runs on its own pixi.lock")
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


def _search_commits_alone(request: BisectRequest, runner: TrialRunner, say: Say) -> ResultBuilder:
    """Search among the commits of a pixi suite, whose pins only pixi could mix.

    Even HEAD is checked out. In the working tree it would run in the user's own environment, and
    be blamed for whatever is amiss there.
    """
    workspace, good, lock = runner.workspace, request.good.commit, request.bad.lock
    if differing := describe_differing(request.good.lock, lock):
        say(f"{NOT_COVERED}, so it tries the commits. The pins that differ: {differing}")
    head = request.bad.commit or resolve(workspace.project.root, "HEAD")
    if not good or not head:
        message = f"--good must be a git revision. {NOT_COVERED}"
        raise InputError(message, "give one like HEAD~1")
    is_dirty = not request.bad.commit and read_checkout(workspace.project.root).is_dirty
    bad, commit = (WORKING_TREE, None) if is_dirty else (head, head)
    bad_end = TrialRequest(commit, pins_of(lock), lambda: lock, lambda: "the bad end")
    oracle, found = CommitOracle(runner, bad_end, bad, head), ResultBuilder(workspace, request)
    red = _run_ends(
        request,
        runner,
        found,
        lambda: oracle.trial(good, required=True),
        lambda attempt: oracle.trial(bad, attempt, required=True),
    )
    _search_commits(oracle, Sides({PROJECT: good}, {PROJECT: bad}), red, request.repeat, found)
    return found


def _run_ends(
    request: BisectRequest,
    runner: TrialRunner,
    found: ResultBuilder,
    good_end: Callable[[], Trial],
    bad_end: Callable[[int], Trial],
) -> _Red:
    """Run both ends, select the bad end's red tests for all later trials, and return those.

    The bad end is run up to `repeat` times, until each test that should be red has been so.
    """
    runner.select(request.tests)
    red: _Red = {}
    for attempt in range(request.repeat):
        trial = bad_end(attempt)
        red = {test: trial.results[test] for test in trial.red} | red
        if red and all(is_under(test, red) for test in request.tests):
            break
    runner.select(list(red) or request.tests)
    at_good, problem = good_end(), bad_end(0).input_problem
    # If pytest refuses its input at both ends and no test is red, the input is at fault.
    if problem and at_good.input_problem and not any(map(scope_of, red)):
        raise InputError(problem.message, problem.fix)
    passing = [test for test in request.tests if not is_under(test, red)]
    if passing or not red:
        found.add_passing_at_bad_end(passing, good_end_fails=bool(at_good.red))
    return red


def _search_commits(
    oracle: CommitOracle, sides: Sides, red: _Red, repeat: int, found: ResultBuilder
) -> None:
    """Search for the commits that broke some tests, and add them to `found`."""
    at_good = oracle.trial(sides.good[PROJECT])
    oracle.symptoms = {test: Symptom.of(result, at_good) for test, result in red.items()}
    for finding in search(oracle, sides, list(red), repeat):
        found.add_commits(oracle, finding)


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
        red = _run_ends(
            self._request,
            self._runner,
            self._found,
            lambda: oracle.trial(oracle.ends.good, required=True),
            lambda attempt: oracle.trial(oracle.ends.bad, attempt, required=True),
        )
        left = self._search_pins(oracle, red)
        if left and (fuller := self._good_end_with_new_requirements()):
            differing = [one for one in left if one.no_culprit is NoCulprit.GOOD_END_DIFFERS]
            left = [one for one in left if one not in differing]
            left += self._search_pins(self._pin_oracle(fuller), _tests_of(differing, red))
        if left:
            self._search_commits(oracle, left, _tests_of(left, red))
        return self._found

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
        bad_end = pin_oracle.request(pin_oracle.ends.bad)
        oracle = CommitOracle(self._runner, bad_end, bad, head, pin_oracle.ends.names)
        sides = Sides({PROJECT: good}, {PROJECT: bad})
        _search_commits(oracle, sides, red, self._request.repeat, self._found)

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
