"""From what the searches found to culprits, and to reasons why there is none."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.base.checkouts import mirror
from harness.base.git import is_ancestor
from harness.base.text import count, shell, some
from harness.bisect import advice
from harness.bisect.oracles import history
from harness.bisect.oracles.oracles import PROJECT, WORKING_TREE, CommitLab, PinLab
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.oracles.upstream import as_pin, commit_of
from harness.bisect.request import Settings
from harness.bisect.result import Culprit, Kind, Side, Unexplained
from harness.bisect.search.causes import Cause, Doubt, Finding, Suspect
from harness.bisect.search.oracle import Pins
from harness.bisect.search.releases import Edge
from harness.locks import moves
from harness.locks.holds import constraint_for
from harness.locks.pins import split_git_url
from harness.model import Result
from harness.trials.workspace import Workspace

_TESTS_IN_HOLD = 5


class Conclusions:
    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
    ) -> None:
        self._workspace, self._settings = workspace, settings
        self._culprits: dict[object, tuple[Culprit, list[Result]]] = {}
        self._unexplained: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}

    @property
    def culprits(self) -> tuple[Culprit, ...]:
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
        return tuple(Unexplained(tuple(tests), *why) for why, tests in self._unexplained.items())

    @property
    def summary(self) -> str:
        if not self._culprits:
            return f"No culprit can be named: {next(iter(self._unexplained))[0]}."
        causes: dict[object, list[Culprit]] = {}
        for culprit in self.culprits:
            group = frozenset({culprit.package, *culprit.together_with}), culprit.tests
            causes.setdefault(group, []).append(culprit)
        said = [
            f"{' together with '.join(one.headline for one in cause)} "
            f"broke {count(len(cause[0].tests), 'test')}"
            for cause in causes.values()
        ]
        if left := sum(map(len, self._unexplained.values())):
            said.append(f"no culprit can be named for {count(left, 'other test')}")
        only_own = all(culprit.kind is Kind.PROJECT for culprit in self.culprits)
        return f"{'The locks are not the cause: ' * only_own}{'; '.join(said)}."

    def bad_end_passes(self, tests: Sequence[str], good_end_fails: bool) -> None:
        if good_end_fails and not tests:
            self._doubt(tests, "the bad end passes and the good end fails", "swap --good and --bad")
        else:
            self._doubt(tests, "the bad end passes", self._harder())

    def add(self, lab: PinLab, finding: Finding) -> None:
        if finding.doubt:
            self._doubt(finding.tests, *self._why(finding), finding.names)
        symptoms = [lab.symptoms[test] for test in finding.tests]
        for cause in finding.causes:
            for suspect in cause:
                culprit = self._package(lab, suspect, cause, symptoms)
                notes = advice.notes(culprit, symptoms[0], finding, self._lost(lab, culprit))
                detour = self._detour(lab, suspect.edge, finding.tests[0])
                self._keep(replace(culprit, notes=(*detour, *notes)), symptoms)

    def add_commits(self, lab: CommitLab, finding: Finding) -> None:
        if finding.doubt in (Doubt.GOOD_END_FAILS, Doubt.GOOD_END_DIFFERS):
            how = "too" if finding.doubt is Doubt.GOOD_END_FAILS else "in another way"
            reason = f"the good end fails {how}, on its own code, so the locks are not the cause"
            self._doubt(finding.tests, reason, "give an earlier --good")
        elif finding.doubt:
            self._doubt(finding.tests, *self._why(finding))
        symptoms = [lab.symptoms[test] for test in finding.tests]
        for cause in finding.causes:
            self._keep(self._commit(lab, cause[0], symptoms), symptoms)

    def _keep(self, culprit: Culprit, symptoms: Sequence[Symptom]) -> None:
        key = culprit.package, culprit.first_bad, culprit.commit, frozenset(culprit.together_with)
        results = self._culprits.setdefault(key, (culprit, []))[1]
        results += [symptom.result for symptom in symptoms]

    def _doubt(
        self, tests: Sequence[str], reason: str, fix: str, names: tuple[str, ...] = ()
    ) -> None:
        self._unexplained.setdefault((reason, fix, names), []).extend(tests)

    def _harder(self) -> str:
        fix = f"if the failure is rare, add --repeat {10 * self._settings.repeat}"
        in_company = "; if it needs the other tests to run, add --whole-suite"
        return fix + in_company * (not self._settings.whole_suite)

    def _why(self, finding: Finding) -> tuple[str, str]:
        earlier = "give an earlier --good; with git revisions, the commits are bisected too"
        return {
            Doubt.BAD_END_PASSES: ("the bad end passes", self._harder()),
            Doubt.GOOD_END_FAILS: (
                "the good end fails too, so the locks are not the cause",
                earlier,
            ),
            Doubt.GOOD_END_DIFFERS: ("the good end fails too, in another way", earlier),
            Doubt.UNSTEADY: (
                "the same pins pass at times and fail at others (flaky)",
                self._harder(),
            ),
            Doubt.INSEPARABLE: (
                f"the failure comes with {some(finding.names, 8)}, and no trial tells them apart",
                "hold them back together",
            ),
        }[finding.doubt or Doubt.UNSTEADY]

    def _package(
        self, lab: PinLab, suspect: Suspect, cause: Cause, symptoms: Sequence[Symptom]
    ) -> Culprit:
        edge, upstream = suspect.edge, lab.upstream
        name, good, bad = edge.name, edge.last_good, edge.first_bad
        kind = Kind.ADDED if not good else Kind.REMOVED if not bad else Kind.RELEASE
        in_git = commit_of(good) and commit_of(bad)
        shown = [commit_of(one) or one for one in (good, bad)]
        locks = [lab.mixer.lock(pins) for pins in (edge.sides.good, edge.sides.bad)]
        releases = [one for one in (good, *edge.untestable, bad) if one]
        error, details = advice.error_of(symptoms[0].result)
        culprit = Culprit(
            package=name,
            kind=Kind.COMMIT if in_git else kind,
            last_good=shown[0],
            first_bad=shown[1],
            untestable=tuple(commit_of(one) or one for one in edge.untestable),
            yanked=tuple(one for one in releases if upstream.is_yanked(name, one)),
            tests=(),
            together_with=tuple(other.edge.name for other in cause if other is not suspect),
            moved_with=tuple(str(move) for move in moves(*locks) if move.name != name),
            error=error,
            details=details,
            good=self._side(lab, edge.sides.good, "good", name, symptoms),
            bad=self._side(lab, edge.sides.bad, "bad", name, symptoms),
            constraint=constraint_for(name, good, bad or "") if good and bad else name * bool(good),
        )
        if good and bad:
            link = upstream.compare(name, good, bad)
            culprit = replace(culprit, compare=link.url, compare_is_guess=link.guessed)
        inner = next((one for one in (suspect.commit, edge) if one and _pins_commit(one)), None)
        culprit = _with_commit(culprit, inner) if inner else culprit
        if good and in_git:
            tests = tuple(symptom.result.id for symptom in symptoms[:_TESTS_IN_HOLD])
            hold = advice.hold_entry(self._workspace.project, replace(culprit, tests=tests), good)
            return replace(culprit, hold=hold)
        return culprit

    def _detour(self, lab: PinLab, edge: Edge, test: str) -> list[str]:
        if not edge.detour:
            return []
        seen = lab.trials.get(lab.setup(edge.detour), 0).result_for(test)
        release = as_pin(edge.name, edge.detour[edge.name]).label
        if seen and seen.failures:
            return [f"With {release} the test fails in another way: {advice.error_of(seen)[0]}"]
        return [f"With {release} the test is skipped, or does not run."]

    def _lost(self, lab: PinLab, culprit: Culprit) -> str:
        """Why a release was not followed to its commit, if that was asked for."""
        if not self._settings.commits or culprit.commit or culprit.kind is not Kind.RELEASE:
            return ""
        vague = "its tags don't build, or don't behave like its releases"
        return lab.upstream.obstacles.get(culprit.package, vague)

    def _side(
        self, lab: PinLab, pins: Pins, side: str, name: str, symptoms: Sequence[Symptom]
    ) -> Side:
        number = len(self._culprits) + 1
        while any(self._settings.folder.glob(f"{number}-{name}-*")):  # the user's, so it stays
            number += 100
        file = f"{number}-{name}-{side}.txt"
        code = ["--bad", lab.commit[:12]] if lab.commit else []
        words = advice.trial_command(self._workspace, self._settings, file, code, symptoms)
        lines = (as_pin(*item).requirement for item in sorted(pins.items()))
        return Side(tuple(lines), shell(words), file)

    def _commit(self, lab: CommitLab, suspect: Suspect, symptoms: Sequence[Symptom]) -> Culprit:
        root = self._workspace.project.root
        edge = suspect.commit or suspect.edge
        if not is_ancestor(root, edge.last_good or "", edge.first_bad or ""):
            edge = suspect.edge
        good, bad = edge.sides.good[PROJECT], edge.sides.bad[PROJECT]
        commit = None if bad == WORKING_TREE else bad
        notes = []
        if commit and not is_ancestor(root, good, bad):
            commit = good
            notes.append(advice.LACKS_COMMIT)
        if symptoms[0].may_not_run and not lab.ran(symptoms[0].result.id, good):
            notes.append("The test does not exist, or is skipped, before this change.")
        error, details = advice.error_of(symptoms[0].result)
        sides = [
            Side((), shell(advice.commit_command(self._workspace, self._settings, one, symptoms)))
            for one in (good, bad)
        ]
        return Culprit(
            package=PROJECT,
            kind=Kind.PROJECT,
            last_good=good,
            first_bad=bad,
            untestable=edge.untestable,
            tests=(),
            commit=commit,
            commit_subject=history.subject(root, commit) if commit else "",
            error=error,
            details=details,
            good=sides[0],
            bad=sides[1],
            notes=tuple(notes),
        )


def _pins_commit(edge: Edge) -> bool:
    return bool(commit_of(edge.last_good) and commit_of(edge.first_bad))


def _with_commit(culprit: Culprit, edge: Edge) -> Culprit:
    (other, good, _), (address, bad, _) = (
        split_git_url(release or "") for release in (edge.last_good, edge.first_bad)
    )
    if other.removesuffix(".git") != address.removesuffix(".git"):
        return culprit
    repo = mirror(address, [good, bad])
    commit = good if is_ancestor(repo, bad, good) else bad
    return replace(
        culprit,
        commit=commit,
        commit_subject=history.subject(repo, commit),
        untestable_commits=tuple(filter(None, map(commit_of, edge.untestable))),
        notes=(advice.LACKS_COMMIT,) * (commit == good),
    )
