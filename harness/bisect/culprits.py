"""Turning the search's findings into culprits, and into reasons why some tests have none."""

import platform
from collections.abc import Hashable, Sequence
from dataclasses import asdict

from msgspec.structs import replace

from harness.base.checkouts import mirror
from harness.base.git import is_ancestor
from harness.base.text import count, gist, shell, some
from harness.bisect import advice, render_culprit
from harness.bisect.deprecation import deprecated_line
from harness.bisect.oracles import history
from harness.bisect.oracles.commit_oracle import PROJECT, WORKING_TREE
from harness.bisect.oracles.pin_oracle import PinOracle
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.oracles.upstream import as_pin, commit_of
from harness.bisect.request import BisectRequest
from harness.bisect.result import (
    Bisection,
    Culprit,
    Kind,
    Rates,
    Reason,
    Side,
    Slowdown,
    Unexplained,
)
from harness.bisect.search.boundary import Boundary
from harness.bisect.search.causes import Cause, Finding, NoCulprit
from harness.bisect.search.pins import Pins
from harness.config import Resolution
from harness.locks import moves
from harness.locks.holds import constraint_for
from harness.locks.pins import split_git_url
from harness.model import Result, Verdict
from harness.trials.runner import TrialRunner
from harness.trials.trial import Trial

NOT_COVERED = "Bisection does not cover the pins of pixi.lock"

LACKS_COMMIT = "The test needs this commit, which the bad end lacks."

_TESTS_IN_HOLD = 5


class ResultBuilder:
    """Collects findings, and gives the culprits, the unexplained tests and the summary.

    Findings that lead to the same culprit become one culprit with all their tests, and likewise
    those that have no culprit for the same reason.
    """

    def __init__(self, runner: TrialRunner, request: BisectRequest) -> None:
        self._runner, self._workspace, self._request = runner, runner.workspace, request
        #: The latest suspect of each test that has had one.
        self.suspects: dict[str, Boundary] = {}
        self._shown: set[tuple[str, str]] = set()
        #: Each culprit, with the bad end's results of the tests that it breaks.
        self._culprits: dict[Hashable, tuple[Culprit, list[Result]]] = {}
        #: The tests for each reason. The keys have no tests of their own.
        self._unexplained: dict[Unexplained, list[str]] = {}

    @property
    def culprits(self) -> tuple[Culprit, ...]:
        """The culprits, in the order in which they were found."""
        return tuple(
            replace(
                culprit,
                tests=tuple(dict.fromkeys(result.id for result in results)),
                is_fix=all(result.verdict is Verdict.FIXED for result in results),
                ledger_entry=advice.ledger_entry(culprit, results, self._request.run.sanitizer),
            )
            for culprit, results in self._culprits.values()
        )

    @property
    def explained(self) -> set[str]:
        """The tests that have a culprit."""
        return {result.id for _, results in self._culprits.values() for result in results}

    @property
    def unexplained(self) -> tuple[Unexplained, ...]:
        """The tests that have no culprit, grouped by the reason."""
        return tuple(replace(why, tests=tuple(tests)) for why, tests in self._unexplained.items())

    @property
    def summary(self) -> str:
        """The whole result in one sentence."""
        if not (culprits := self.culprits):
            return f"No culprit can be named: {self.unexplained[0].reason}."
        clauses = render_culprit.as_clauses(culprits)
        unexplained = [test for tests in self._unexplained.values() for test in tests]
        if partly := self.explained.intersection(unexplained if self._request.slower else ()):
            clauses.append(
                f"that is only part of the slowdown of {count(len(partly), 'benchmark')}"
            )
        if left := sum(test not in partly for test in unexplained):
            clauses.append(f"no culprit can be named for {count(left, 'other test')}")
        if floors := render_culprit.floors_to_declare(culprits):
            return f"{'; '.join(clauses)}. Declare {', '.join(floors)}."
        is_pixi = self._request.run.suite_config.pixi
        if is_pixi and any(culprit.moved_with for culprit in culprits):
            return f"{'; '.join(clauses)}. {NOT_COVERED}, and some moved with it."
        if (
            (is_pixi and left)
            or self._request.slower
            or any(culprit.moved_with for culprit in culprits)
        ):
            return f"{'; '.join(clauses)}."  # The pins may yet have a part in it.
        if all(culprit.kind is Kind.PROJECT for culprit in culprits):
            return f"The locks are not the cause: {'; '.join(clauses)}."
        return f"{'; '.join(clauses)}."

    @property
    def bisection(self) -> Bisection:
        """The whole result."""
        good, bad, lock_id = self._request.good, self._request.bad, self._workspace.lock_id
        return Bisection(
            summary=self.summary,
            suite=lock_id.suite,
            python=lock_id.python,
            cuda=lock_id.cuda,
            machine=f"{platform.system()} {platform.machine()}",
            good=good.label,
            bad=bad.label,
            changed=len(moves(good.lock, bad.lock)),
            trials=self._runner.count,
            resumed=self._runner.resumed,
            environments=self._runner.environments,
            culprits=self.culprits,
            unexplained=self.unexplained,
        )

    def add_suspect(self, test: str, boundary: Boundary) -> None:
        """Show a boundary that is yet to be confirmed. It is kept in case the search stops."""
        if (test, name := suspect_name(boundary)) not in self._shown:
            self._shown.add((test, name))
            self.suspects[test] = boundary
            self._runner.say(f"suspect   {name}, which is yet to be confirmed")

    def add_passing_at_bad_end(
        self, tests: Sequence[str], trial: Trial, good_end_fails: bool
    ) -> None:
        """Record that these tests are not red in the bad end's trial. With none, no test is."""
        if good_end_fails and not tests:
            reason = "the bad end passes and the good end fails"
            why = Unexplained((), reason, "swap --good and --bad", good_end_fails=True)
        elif not trial.has_passed(*tests):
            reason = "at the bad end the tests neither pass nor are red"
            why = Unexplained((), reason, "see that they are not skipped there, or in the ledger")
        else:
            why = self.why(Finding(no_culprit=NoCulprit.BAD_END_PASSES))
        self.add_unexplained(tests, why)

    def add_pins(self, oracle: PinOracle, finding: Finding, notes: Sequence[str] = ()) -> None:
        """Record a finding of a search among the pins. Its culprits get the `notes`."""
        if finding.no_culprit:
            silent = good_end_says_nothing(oracle.trial(oracle.ends.good), finding.tests[0])
            why = replace(self.why(finding), packages=finding.inseparable)
            self.add_unexplained(finding.tests, silent if silent and why.good_end_fails else why)
        symptoms = [oracle.symptoms[test] for test in finding.tests]
        for cause in finding.causes:
            for boundary in cause:
                culprit = self.package_culprit(oracle, boundary, cause, symptoms)
                all_notes = (
                    *notes,
                    *_other_failure_notes(oracle, boundary, finding.tests[0]),
                    *culprit.notes,
                    *advice.notes(culprit, symptoms[0], finding),
                    *self.no_commit_notes(oracle, culprit),
                )
                self.add_culprit(
                    replace(culprit, notes=all_notes, rates=rates_of(finding)), symptoms
                )

    def add_culprit(self, culprit: Culprit, symptoms: Sequence[Symptom]) -> None:
        """Record a culprit of some tests."""
        partners = frozenset(culprit.together_with)
        key: tuple[Hashable, ...]
        key = culprit.package, culprit.first_bad, culprit.commit, partners, culprit.files
        key += (culprit.inseparable,) if culprit.slowdowns else ()
        first, results = self._culprits.get(key, (replace(culprit, slowdowns=()), []))
        self._culprits[key] = (
            replace(first, slowdowns=first.slowdowns + culprit.slowdowns),
            [*results, *(symptom.result for symptom in symptoms)],
        )

    def add_unexplained(self, tests: Sequence[str], why: Unexplained) -> None:
        """Record that some tests have no culprit."""
        self._unexplained.setdefault(why, []).extend(tests)

    def why(self, finding: Finding) -> Unexplained:
        """Return the reason why a finding has no culprit, and what the user can try."""
        go_back = "give an earlier --good, or run `harness why`, which looks for one"
        is_oldest = self._request.run.suite_config.resolution is Resolution.OLDEST
        match finding.no_culprit:
            case _ if finding.good_end_fails and is_oldest and not self._request.good.commit:
                reason = f"the good end, {self._request.good.label}, fails too"
                fix = "releases in between may work; give --good pins or a date at which it passed"
            case NoCulprit.BAD_END_PASSES:
                reason = "the bad end passes"
                fix = f"if the failure is very rare, add --repeat {100 * self._request.repeat}"
                if not self._request.whole_suite:
                    fix += "; if it needs the other tests to run, add --whole-suite"
                return Unexplained((), reason, fix, code=Reason.FLAKY)
            case NoCulprit.GOOD_END_FAILS:
                reason, fix = "the good end fails too, so the locks are not the cause", go_back
            case NoCulprit.GOOD_END_DIFFERS:
                reason, fix = "the good end fails too, in another way", go_back
            case NoCulprit.INSEPARABLE:
                names = some(finding.inseparable, 8)
                reason = f"the failure comes with {names}, and no trial tells them apart"
                fix = "hold them back together"
            case _:
                reason = "the same pins pass at times and fail at others (flaky)"
                fix = "run `harness why`, which measures the rate and drafts a ledger entry"
                return Unexplained((), reason, fix, code=Reason.FLAKY)
        return Unexplained((), reason, fix, good_end_fails=finding.good_end_fails)

    def package_culprit(
        self,
        oracle: PinOracle,
        boundary: Boundary,
        cause: Cause,
        symptoms: Sequence[Symptom],
        slowdown: Slowdown | None = None,
    ) -> Culprit:
        """Describe a package's boundary. Its tests and its ledger entry are filled in later."""
        name, good, bad = boundary.name, boundary.last_good, boundary.first_bad
        sides = boundary.sides
        shown = boundary.step or sides  # A command can install only pins that fit together.
        moved = moves(oracle.mixer.lock(sides.good), oracle.mixer.lock(sides.bad))
        releases = [one for one in (good, *boundary.untestable, bad) if one]
        culprit = Culprit(
            package=name,
            kind=_kind(boundary),
            last_good=commit_of(good) or good,
            first_bad=commit_of(bad) or bad,
            untestable=tuple(commit_of(one) or one for one in boundary.untestable),
            yanked=tuple(one for one in releases if oracle.upstream.is_yanked(name, one)),
            tests=(),
            together_with=tuple(other.name for other in cause if other is not boundary),
            moved_with=tuple(str(move) for move in moved if move.name != name),
            deprecation=deprecated_line(symptoms[0].result, name),
            inseparable=tuple(str(move) for move in moved if move.name in boundary.inseparable),
            slowdowns=(slowdown,) if slowdown else (),
            error=slowdown.words if slowdown else advice.error_line(symptoms[0].result),
            details=advice.error_details(symptoms[0].result),
            good=self._side(oracle, name, "good", shown.good, symptoms),
            bad=self._side(oracle, name, "bad", shown.bad, symptoms),
        )
        if not good:
            return culprit
        if not bad:
            return replace(culprit, constraint=name)
        constraint = constraint_for(name, good, bad)
        is_oldest = self._request.run.suite_config.resolution is Resolution.OLDEST
        is_floor = is_oldest and constraint.startswith(f"{name}>=")
        link = oracle.upstream.compare(name, *((bad, good) if is_floor else (good, bad)))
        culprit = replace(
            culprit,
            constraint=constraint,
            is_floor=is_floor,
            compare=link.url,
            compare_is_guess=link.is_guess,
        )
        for candidate in (boundary.in_commits, boundary):
            if candidate and _kind(candidate) is Kind.COMMIT:
                culprit = _with_commit(culprit, candidate)
                break
        if culprit.kind is Kind.COMMIT:
            tests = tuple(symptom.result.id for symptom in symptoms[:_TESTS_IN_HOLD])
            hold = advice.hold_entry(self._workspace.project, culprit, tests)
            return replace(culprit, hold=hold)
        return culprit

    def _side(
        self, oracle: PinOracle, name: str, side: str, pins: Pins, symptoms: Sequence[Symptom]
    ) -> Side:
        """Describe the good or the bad side of a package, and choose the name of its file."""
        number = len(self._culprits) + 1
        while any(self._request.folder.glob(f"{number}-{name}-*")):  # Such a file is the user's.
            number += 100
        file = f"{number}-{name}-{side}.txt"
        command = advice.pins_command(self._runner, self._request, file, oracle.bad_end, symptoms)
        requirements = tuple(as_pin(*item).requirement for item in sorted(pins.items()))
        url = as_pin(name, pins[name]).url if name in pins else None
        return Side(requirements, shell(command), file, url or "")

    def no_commit_notes(self, oracle: PinOracle, culprit: Culprit) -> list[str]:
        """Say why a release was not followed to its commit, if that was asked for."""
        if not self._request.commits or culprit.commit or culprit.kind is not Kind.RELEASE:
            return []
        vague = "its tags don't build, or don't behave like its releases"
        why = oracle.upstream.why_no_commits.get(culprit.package, vague)
        return [f"No commit can be named: {why}."] if why else []


def rates_of(finding: Finding) -> Rates | None:
    """Return a finding's rates as a culprit has them."""
    return Rates(**asdict(finding.rates)) if finding.rates else None


def good_end_says_nothing(trial: Trial, test: str) -> Unexplained | None:
    """Return the reason for a test that does not run at the good end, or None if it runs there."""
    if trial.obstacle or (why := trial.why_not_run(test)) is None:
        return None
    how = f"is skipped ({gist(why, 80)})" if trial.result_for(test) else "does not exist"
    reason = f"at the good end the test {how}, so it may never have passed"
    return Unexplained((), reason, "give a --good at which it passes", good_end_fails=True)


def suspect_name(boundary: Boundary) -> str:
    """Name the bad side of a boundary in a few words, like "numpy 2.0.0"."""
    name, bad = boundary.name, boundary.first_bad
    if name == PROJECT:
        return "the working tree" if bad == WORKING_TREE else f"commit {(bad or '')[:12]}"
    return f"{name} {as_pin(name, bad).label}" if bad else f"removing {name}"


def _kind(boundary: Boundary) -> Kind:
    if not boundary.last_good:
        return Kind.ADDED
    if not boundary.first_bad:
        return Kind.REMOVED
    in_git = commit_of(boundary.last_good) and commit_of(boundary.first_bad)
    return Kind.COMMIT if in_git else Kind.RELEASE


def _other_failure_notes(oracle: PinOracle, boundary: Boundary, test: str) -> list[str]:
    """Say what the test did on an untestable release, if one of them could be installed."""
    if not (pins := boundary.other_failure):
        return []
    result = oracle.trial(pins).result_for(test)
    release = as_pin(boundary.name, pins[boundary.name]).label
    if result and result.failures:
        return [f"With {release} the test fails in another way: {advice.error_line(result)}"]
    return [f"With {release} the test is skipped, or does not run."]


def _with_commit(culprit: Culprit, boundary: Boundary) -> Culprit:
    """Return the culprit with the commit of a boundary, if both sides are in one repository."""
    good_address, good, _ = split_git_url(boundary.last_good or "")
    address, bad, _ = split_git_url(boundary.first_bad or "")
    if not history.same_repository(good_address, address):
        return culprit
    repo = mirror(address, [good, bad])
    # If the way from good to bad leads back in history, the test needs the commit that it undoes.
    goes_back = is_ancestor(repo, bad, good)
    commit = good if goes_back else bad
    return replace(
        culprit,
        commit=commit,
        commit_subject=history.subject(repo, commit),
        untestable_commits=tuple(filter(None, map(commit_of, boundary.untestable))),
        notes=(LACKS_COMMIT,) if goes_back else (),
    )
