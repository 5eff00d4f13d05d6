"""The search among pins: the same code, on mixes of two locks."""

from collections.abc import Iterator, Mapping, Sequence

from harness.base.errors import InputError
from harness.bisect import ends
from harness.bisect.culprits import ResultBuilder
from harness.bisect.oracles.mixer import Mixer, pins_of
from harness.bisect.oracles.pin_oracle import PinOracle
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.oracles.upstream import Upstream
from harness.bisect.request import BisectRequest
from harness.bisect.search.causes import Finding, NoCulprit, search
from harness.bisect.search.oracle import Answer
from harness.bisect.search.pins import Sides
from harness.locks import Lock
from harness.model import Result, Verdict
from harness.model.test_ids import is_under
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.trial import Trial

#: Red tests by id, each with its result at the bad end.
Red = Mapping[str, Result]


class PinSearch:
    """Searches between a good lock and the pins of a bad trial, on that trial's code."""

    def __init__(
        self,
        request: BisectRequest,
        runner: TrialRunner,
        found: ResultBuilder,
        good: Lock,
        bad: TrialRequest,
    ) -> None:
        """`request` says how to search, and `found` gets the culprits."""
        self._request, self._runner, self._found = request, runner, found
        self._workspace = workspace = runner.workspace
        self._good, self._bad, self._bad_trial = good, bad.lock(), bad
        self._project, self._lock_id = workspace.checked_out(bad.code), workspace.lock_id
        #: The METADATA files of each lock's pins, by the lock's text.
        self._metadata: dict[str, Mapping[str, str]] = {}
        self._upstream = Upstream(
            self._project,
            self._lock_id,
            self._package_metadata,
            request.repositories,
            request.commits,
        )
        self.oracle = self._oracle(good)

    def run(self, red: Red, notes: Sequence[str] = ()) -> list[Finding]:
        """Record each culprit with the `notes`, and return the findings that have none here.

        Those are of the tests that fail on the good pins too, or by chance on both. The code may
        need a package that the good pins lack, so such a test gets a second search with that added.
        """
        left = self._search(self.oracle, red, notes)
        differing = [one for one in left if one.no_culprit is NoCulprit.GOOD_END_DIFFERS]
        if differing and (fuller := self._good_with_new_requirements()):
            again = self._search(self._oracle(fuller), tests_of(differing, red), notes)
            left = [one for one in left if one not in differing] + again
        return left

    def run_where_cured(self, red: Red, notes: Sequence[str] = ()) -> list[str]:
        """Do as `run` for the tests that one run on the good pins does not show to fail alike.

        Return the tests that the pins don't explain.
        """
        at_good = self.oracle.trial(self.oracle.ends.good)
        if at_good.obstacle:
            return list(red)
        answers = {test: Symptom(result).observe(at_good).answer for test, result in red.items()}
        cured = {test: red[test] for test in red if answers[test] is not Answer.BAD}
        left = tests_of(self.run(cured, notes), red)
        return [test for test in red if test in left or test not in cured]

    def _search(self, oracle: PinOracle, red: Red, notes: Sequence[str]) -> list[Finding]:
        if not red:
            return []
        at_good = oracle.trial(oracle.ends.good)
        oracle.symptoms |= {test: self._symptom(result, at_good) for test, result in red.items()}
        left = []
        for finding in search(oracle, oracle.ends, list(red), self._request.repeat):
            if finding.good_end_fails or finding.no_culprit is NoCulprit.FLAKY:
                left.append(finding)
                continue
            self._found.add_pins(oracle, finding, notes)
            for more in self._search_hidden_tests(oracle, finding):
                self._found.add_pins(oracle, more, notes)
        return left

    def _search_hidden_tests(self, oracle: PinOracle, finding: Finding) -> Iterator[Finding]:
        """Search for the tests that turn out to be red once a finding's culprits are held back.

        A module that fails to import hides its tests, and another package may break those.
        """
        modules = [test for test in finding.tests if oracle.symptoms[test].is_scope]
        if not (modules and finding.held) or finding.fails_when_held:
            return
        at_good = oracle.trial(oracle.ends.good)
        hidden = {
            test: self._symptom(result, at_good)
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

    def _symptom(self, result: Result, at_good: Trial) -> Symptom:
        is_bump = self._request.green_is_good
        return Symptom.of_red_verdict(result, at_good) if is_bump else Symptom(result)

    def _good_with_new_requirements(self) -> Lock | None:
        """Return the good pins plus any packages that the code has come to require."""
        try:
            fuller = ends.with_requirements(self._workspace, self._project, self._good, self._bad)
        except InputError:
            return None
        return None if fuller is self._good else fuller

    def _oracle(self, good: Lock) -> PinOracle:
        bad, overlay = self._bad, self._workspace.overlay
        given = overlay.installed.keys() - {*good.pins, *bad.pins} if overlay else ()
        mixer = Mixer(self._project, self._lock_id, (good, bad), self._lock_metadata, given)
        sides = Sides(pins_of(good), pins_of(bad))
        suspect = self._found.add_suspect
        return PinOracle(self._runner, mixer, self._upstream, sides, self._bad_trial, suspect)

    def _package_metadata(self, name: str) -> str:
        return self._lock_metadata(self._bad if name in self._bad.pins else self._good).get(
            name, ""
        )

    def _lock_metadata(self, lock: Lock) -> Mapping[str, str]:
        if lock.text not in self._metadata:
            self._metadata[lock.text] = self._workspace.metadata(self._bad_trial.code, lock)
        return self._metadata[lock.text]


def tests_of(findings: Sequence[Finding], red: Red) -> Red:
    """Return those of the red tests that some findings are about."""
    return {test: red[test] for finding in findings for test in finding.tests}
