"""One bisection, from two ends to what is to be done."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from harness.base.errors import InputError
from harness.base.git import resolve
from harness.base.text import count
from harness.bisect import culprits
from harness.bisect.ends import End, code_of, completed, lacking
from harness.bisect.oracles.mixer import Mixer, pins_of
from harness.bisect.oracles.oracles import PROJECT, WORKING_TREE, CommitLab, PinLab
from harness.bisect.oracles.symptom import Symptom, Trial, scope_of
from harness.bisect.oracles.upstream import Upstream
from harness.bisect.request import Settings
from harness.bisect.result import Bisection
from harness.bisect.search.causes import Doubt, Finding, search
from harness.bisect.search.oracle import Answer, Sight
from harness.bisect.search.packages import Sides
from harness.envs.env import Say
from harness.locks import Lock, moves
from harness.model import Result, Run, Verdict
from harness.model.test_ids import is_under
from harness.trials.journal import Journal
from harness.trials.trials import Trials
from harness.trials.workspace import Workspace

_GOOD_END = (Doubt.GOOD_END_FAILS, Doubt.GOOD_END_DIFFERS)


def bisect(workspace: Workspace, good: End, bad: End, settings: Settings, say: Say) -> Bisection:
    """An interruption or a fault of the machine leaves the trials so far for the next call."""
    project, lock_id = workspace.project, workspace.lock_id
    code = code_of(project, bad)
    good, bad = _installable(workspace, code, good, bad)
    beneath = workspace.overlay.installed if workspace.overlay else None
    facts = workspace.request, settings.tests, settings.whole_suite, beneath
    journal = Journal(project, lock_id, *facts, code, pins_of(good.lock), pins_of(bad.lock))
    if settings.fresh:
        journal.discard()
    demanded = settings.tests if settings.must_run else ()
    trials = Trials(workspace, journal, say, settings.whole_suite, demanded)
    changed = len(moves(good.lock, bad.lock))
    say(f"{lock_id.path}: {count(changed, 'pin')} changed from {good.label} to {bad.label}")

    found = _Inquiry(trials, good, bad, code, settings, say).answers()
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
        trials=trials.count,
        resumed=trials.resumed,
        culprits=found.culprits,
        unexplained=found.unexplained,
    )


def single_trial(workspace: Workspace, end: End) -> Run:
    code = code_of(workspace.project, end)
    if overlay := workspace.overlay:
        return workspace.run(code, overlay.only(end.lock, end.lock.pins))
    return workspace.run(code, _installable(workspace, code, end, end)[1].lock)


def _installable(workspace: Workspace, code: str | None, good: End, bad: End) -> tuple[End, End]:
    """A plain file may leave out pytest, or the dependencies of its pins."""
    if overlay := workspace.overlay:
        names = [move.name for move in moves(good.lock, bad.lock)]
        return replace(good, lock=overlay.only(good.lock, names)), replace(
            bad, lock=overlay.only(bad.lock, names)
        )
    project, lock_id = workspace.code(code), workspace.lock_id
    more = lacking(project, lock_id, good.lock, bad.lock)

    def whole(end: End, other: End) -> End:
        needed = [*more, *([] if "pytest" in end.lock.pins else ["pytest"])]
        if end.lock.inputs and not needed:
            return end
        return replace(
            end, lock=completed(project, lock_id, end.lock, needed, other.lock, end.label)
        )

    bad = whole(bad, good)
    return whole(good, bad), bad


class _Inquiry:
    def __init__(
        self, trials: Trials, good: End, bad: End, code: str | None, settings: Settings, say: Say
    ) -> None:
        self._trials, self._good, self._bad, self._code = trials, good, bad, code
        self._settings, self._say, self._workspace = settings, say, trials.workspace
        self._project, self._lock_id = self._workspace.code(code), self._workspace.lock_id
        self._read: dict[str, Mapping[str, str]] = {}
        self._upstream = Upstream(
            self._project, self._lock_id, self._metadata, settings.repositories, settings.commits
        )
        self._found = culprits.Conclusions(self._workspace, settings)

    def answers(self) -> culprits.Conclusions:
        lab = self._lab(self._good.lock)
        red = self._red_at_bad_end(lab)
        self._trials.watch(list(red) or self._settings.tests)
        at_good = self._trials.get(lab.setup(lab.ends.good), 0, must_run=True)
        at_bad = self._trials.get(lab.setup(lab.ends.bad), 0)
        if at_bad.objection and at_good.objection and not any(map(scope_of, red)):
            raise InputError(at_bad.objection.message, at_bad.objection.fix)
        passing = [t for t in self._settings.tests if not is_under(t, red)]
        if passing or not red:
            self._found.bad_end_passes(passing, good_end_fails=bool(at_good.red()))

        left = self._among_pins(lab, red)
        if left and (fuller := self._with_new_requirements()):
            differing = {t: red[t] for f in left if f.doubt is _GOOD_END[1] for t in f.tests}
            left = [f for f in left if f.doubt is not _GOOD_END[1]]
            left += self._among_pins(self._lab(fuller), differing)
        if left:
            self._among_commits(lab, {test: red[test] for f in left for test in f.tests}, left)
        return self._found

    def _lab(self, good: Lock) -> PinLab:
        bad, overlay = self._bad.lock, self._workspace.overlay
        given = overlay.installed.keys() - {*good.pins, *bad.pins} if overlay else ()
        mixer = Mixer(self._project, self._lock_id, (good, bad), self._metadata_of, given)
        ends = Sides(pins_of(good), pins_of(bad))
        return PinLab(self._trials, mixer, self._upstream, ends, self._code)

    def _red_at_bad_end(self, lab: PinLab) -> dict[str, Result]:
        """With `repeat`, go on until each test that is known to be red has been seen so."""
        self._trials.watch(self._settings.tests)
        red: dict[str, Result] = {}
        for attempt in range(self._settings.repeat):
            trial = self._trials.get(lab.setup(lab.ends.bad), attempt, must_run=True)
            red = {test: trial.results[test] for test in trial.red()} | red
            if red and all(is_under(test, red) for test in self._settings.tests):
                break
        return red

    def _among_pins(self, lab: PinLab, red: dict[str, Result]) -> list[Finding]:
        """Returns the findings of tests that the good end's pins don't cure."""
        if not red:
            return []
        at_good = self._trials.get(lab.setup(lab.ends.good), 0)
        lab.symptoms |= {test: _symptom(result, at_good) for test, result in red.items()}
        findings = list(search(lab, lab.ends, list(red), self._settings.repeat))
        findings += [more for one in findings for more in self._behind_import(lab, one, at_good)]
        for finding in findings:
            if finding.doubt not in _GOOD_END:
                self._found.add(lab, finding)
        return [finding for finding in findings if finding.doubt in _GOOD_END]

    def _behind_import(self, lab: PinLab, finding: Finding, at_good: Trial) -> Iterator[Finding]:
        """A module that failed to import may hide tests that another package breaks."""
        modules = [test for test in finding.tests if lab.symptoms[test].is_scope]
        if not (modules and finding.held) or finding.fails_when_held:
            return
        held = self._trials.get(lab.setup(finding.held), 0)
        hidden = {
            test: _symptom(result, at_good)
            for test, result in held.results.items()
            if result.verdict is Verdict.REGRESSION
            and test not in lab.symptoms
            and is_under(test, modules)
        }
        lab.symptoms |= hidden
        ends = Sides(lab.ends.good, finding.held)
        for more in search(lab, ends, list(hidden), self._settings.repeat):
            if more.doubt not in _GOOD_END:
                yield more
                yield from self._behind_import(lab, more, at_good)

    def _with_new_requirements(self) -> Lock | None:
        """The good end, with the packages that the bad end's code has come to require."""
        good = self._good
        if self._workspace.overlay or not (
            more := lacking(self._project, self._lock_id, good.lock)
        ):
            return None
        try:
            return completed(
                self._project, self._lock_id, good.lock, more, self._bad.lock, good.label
            )
        except InputError:
            return None

    def _among_commits(self, pins: PinLab, red: dict[str, Result], left: Sequence[Finding]) -> None:
        root, start = self._workspace.project.root, self._good.commit
        head = self._bad.commit or resolve(root, "HEAD")
        if not start or not head or start == self._bad.commit:
            for finding in left:
                self._found.add(pins, finding)
            return
        self._say(
            "the good end's pins fail too, so the locks are not the cause; trying the commits"
        )
        ends = Sides({PROJECT: start}, {PROJECT: self._bad.commit or WORKING_TREE})
        lab = CommitLab(pins, ends.bad[PROJECT], head)
        setup = lab.setup(start)
        at_good = self._trials.get(setup, 0) if setup else Trial(obstacle="no lock")
        lab.symptoms = {test: _symptom(result, at_good) for test, result in red.items()}
        for finding in search(lab, ends, list(red), self._settings.repeat):
            self._found.add_commits(lab, finding)

    def _metadata(self, name: str) -> str:
        lock = self._bad.lock if name in self._bad.lock.pins else self._good.lock
        return self._metadata_of(lock).get(name, "")

    def _metadata_of(self, lock: Lock) -> Mapping[str, str]:
        if lock.text not in self._read:
            self._read[lock.text] = self._workspace.metadata(self._code, lock)
        return self._read[lock.text]


def _symptom(result: Result, at_good: Trial) -> Symptom:
    strict = Symptom(result)
    return strict if strict.sight(at_good) == Sight(Answer.GOOD) else Symptom(result, True)
