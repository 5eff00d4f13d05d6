"""Turning the search's findings into culprits, and into reasons why some tests have none."""

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from harness.base.checkouts import mirror
from harness.base.git import is_ancestor
from harness.base.text import count, shell, some
from harness.bisect import advice, render_culprit
from harness.bisect.oracles import history
from harness.bisect.oracles.commit_oracle import PROJECT, WORKING_TREE, CommitOracle
from harness.bisect.oracles.pin_oracle import PinOracle
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.oracles.upstream import as_pin, commit_of
from harness.bisect.request import BisectRequest
from harness.bisect.result import Culprit, Kind, Side, Unexplained
from harness.bisect.search.causes import Cause, Finding, NoCulprit
from harness.bisect.search.pins import Pins
from harness.bisect.search.releases import Boundary
from harness.config import Resolution
from harness.envs.pixi import pins as pixi_pins
from harness.locks import moves
from harness.locks.holds import constraint_for
from harness.locks.pins import split_git_url
from harness.model import Result
from harness.trials.workspace import Workspace

NOT_COVERED = "Bisection does not cover the pins of pixi.lock"

_TESTS_IN_HOLD = 5
_LACKS_COMMIT = "The test needs this commit, which the bad end lacks."


class ResultBuilder:
    """Collects findings, and gives the culprits, the unexplained tests and the summary.

    Findings that lead to the same culprit become one culprit with all their tests, and likewise
    those that have no culprit for the same reason.
    """

    def __init__(self, workspace: Workspace, request: BisectRequest) -> None:
        self._workspace, self._request = workspace, request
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
                ledger_entry=advice.ledger_entry(culprit, results),
            )
            for culprit, results in self._culprits.values()
        )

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
        if left := sum(map(len, self._unexplained.values())):
            clauses.append(f"no culprit can be named for {count(left, 'other test')}")
        if floors := render_culprit.floors_to_declare(culprits):
            return f"{'; '.join(clauses)}. Declare {', '.join(floors)}."
        if any(culprit.kind is Kind.PROJECT and culprit.moved_with for culprit in culprits):
            return f"{'; '.join(clauses)}. {NOT_COVERED}, and some moved with it."
        if self._request.run.suite_config.pixi and left:
            return f"{'; '.join(clauses)}."  # The pins may yet be what broke the others.
        if all(culprit.kind is Kind.PROJECT for culprit in culprits):
            return f"The locks are not the cause: {'; '.join(clauses)}."
        return f"{'; '.join(clauses)}."

    def add_passing_at_bad_end(self, tests: Sequence[str], good_end_fails: bool) -> None:
        """Record that these tests pass at the bad end. With no tests, the whole of it passes."""
        if good_end_fails and not tests:
            reason = "the bad end passes and the good end fails"
            why = Unexplained((), reason, "swap --good and --bad", good_end_fails=True)
        else:
            why = self._why(Finding(no_culprit=NoCulprit.BAD_END_PASSES))
        self._add_unexplained(tests, why)

    def add_pins(self, oracle: PinOracle, finding: Finding) -> None:
        """Record a finding of a search among the pins."""
        if finding.no_culprit:
            why = replace(self._why(finding), packages=finding.inseparable)
            self._add_unexplained(finding.tests, why)
        symptoms = [oracle.symptoms[test] for test in finding.tests]
        for cause in finding.causes:
            for boundary in cause:
                culprit = self._package_culprit(oracle, boundary, cause, symptoms)
                notes = (
                    *_other_failure_notes(oracle, boundary, finding.tests[0]),
                    *culprit.notes,
                    *advice.notes(culprit, symptoms[0], finding),
                    *self._no_commit_notes(oracle, culprit),
                )
                self._add_culprit(replace(culprit, notes=notes), symptoms)

    def add_commits(self, oracle: CommitOracle, finding: Finding) -> None:
        """Record a finding of a search among the project's commits."""
        if finding.good_end_fails:
            how = "too" if finding.no_culprit is NoCulprit.GOOD_END_FAILS else "in another way"
            reason = f"the good end fails {how}, on its own code"
            if not self._request.run.suite_config.pixi:
                reason += ", so the locks are not the cause"
            why = Unexplained((), reason, "give an earlier --good", good_end_fails=True)
            self._add_unexplained(finding.tests, why)
        elif finding.no_culprit:
            self._add_unexplained(finding.tests, self._why(finding))
        symptoms = [oracle.symptoms[test] for test in finding.tests]
        for cause in finding.causes:
            self._add_culprit(self._project_culprit(oracle, cause[0], symptoms), symptoms)

    def _add_culprit(self, culprit: Culprit, symptoms: Sequence[Symptom]) -> None:
        key = culprit.package, culprit.first_bad, culprit.commit, frozenset(culprit.together_with)
        _, results = self._culprits.setdefault(key, (culprit, []))
        results.extend(symptom.result for symptom in symptoms)

    def _add_unexplained(self, tests: Sequence[str], why: Unexplained) -> None:
        self._unexplained.setdefault(why, []).extend(tests)

    def _why(self, finding: Finding) -> Unexplained:
        """Return the reason why a finding has no culprit, and what the user can try."""
        try_harder = f"if the failure is rare, add --repeat {10 * self._request.repeat}"
        if not self._request.whole_suite:
            try_harder += "; if it needs the other tests to run, add --whole-suite"
        go_back = "give an earlier --good; with git revisions, the commits are bisected too"
        is_oldest = self._request.run.suite_config.resolution is Resolution.OLDEST
        match finding.no_culprit:
            case _ if finding.good_end_fails and is_oldest and not self._request.good.commit:
                reason = f"the good end, {self._request.good.label}, fails too"
                fix = "releases in between may work; give --good pins or a date at which it passed"
            case NoCulprit.BAD_END_PASSES:
                reason, fix = "the bad end passes", try_harder
            case NoCulprit.GOOD_END_FAILS:
                reason, fix = "the good end fails too, so the locks are not the cause", go_back
            case NoCulprit.GOOD_END_DIFFERS:
                reason, fix = "the good end fails too, in another way", go_back
            case NoCulprit.INSEPARABLE:
                names = some(finding.inseparable, 8)
                reason = f"the failure comes with {names}, and no trial tells them apart"
                fix = "hold them back together"
            case _:
                reason, fix = "the same pins pass at times and fail at others (flaky)", try_harder
        return Unexplained((), reason, fix, good_end_fails=finding.good_end_fails)

    def _package_culprit(
        self, oracle: PinOracle, boundary: Boundary, cause: Cause, symptoms: Sequence[Symptom]
    ) -> Culprit:
        """Describe a package's boundary. Its tests and its ledger entry are filled in later."""
        name, good, bad = boundary.name, boundary.last_good, boundary.first_bad
        sides = boundary.sides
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
            error=advice.error_line(symptoms[0].result),
            details=advice.error_details(symptoms[0].result),
            good=self._side(oracle, name, "good", sides.good, symptoms),
            bad=self._side(oracle, name, "bad", sides.bad, symptoms),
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
        command = advice.pins_command(self._workspace, self._request, file, oracle.commit, symptoms)
        requirements = tuple(as_pin(*item).requirement for item in sorted(pins.items()))
        url = as_pin(name, pins[name]).url if name in pins else None
        return Side(requirements, shell(command), file, url or "")

    def _no_commit_notes(self, oracle: PinOracle, culprit: Culprit) -> list[str]:
        """Say why a release was not followed to its commit, if that was asked for."""
        if not self._request.commits or culprit.commit or culprit.kind is not Kind.RELEASE:
            return []
        vague = "its tags don't build, or don't behave like its releases"
        why = oracle.upstream.why_no_commits.get(culprit.package, vague)
        return [f"No commit can be named: {why}."] if why else []

    def _project_culprit(
        self, oracle: CommitOracle, boundary: Boundary, symptoms: Sequence[Symptom]
    ) -> Culprit:
        """Describe a boundary among the project's commits."""
        root, first = self._workspace.project.root, symptoms[0]
        # A commit inside a merged branch is named only if it comes after its good side.
        inner = boundary.in_commits
        if inner and is_ancestor(root, inner.sides.good[PROJECT], inner.sides.bad[PROJECT]):
            boundary = inner
        good, bad = boundary.sides.good[PROJECT], boundary.sides.bad[PROJECT]
        commit = None if bad == WORKING_TREE else bad
        notes = []
        if commit and not is_ancestor(root, good, bad):
            commit = good
            notes.append(_LACKS_COMMIT)
        if first.may_not_run and not oracle.ran(first.result.id, good):
            notes.append("The test does not exist, or is skipped, before this change.")
        moved = []
        if self._request.run.suite_config.pixi:
            before, after = oracle.lock(good), oracle.lock(bad)
            moved = pixi_pins.differing(before, after) if before and after else []
        if moved:
            notes.append(f"The cause may be this change's code or its pins. {NOT_COVERED}.")

        def side(at: str) -> Side:
            command = advice.commit_command(self._workspace, self._request, at, symptoms)
            return Side((), shell(command))

        return Culprit(
            package=PROJECT,
            kind=Kind.PROJECT,
            last_good=good,
            first_bad=bad,
            untestable=boundary.untestable,
            tests=(),
            moved_with=tuple(moved),
            commit=commit,
            commit_subject=history.subject(root, commit) if commit else "",
            error=advice.error_line(first.result),
            details=advice.error_details(first.result),
            good=side(good),
            bad=side(bad),
            notes=tuple(notes),
        )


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
        notes=(_LACKS_COMMIT,) if goes_back else (),
    )
