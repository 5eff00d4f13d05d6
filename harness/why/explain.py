"""One `harness why`, from its request to its answers. It can be stopped at any time."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from harness.base.errors import Exit, HarnessError, InputError, MachineError
from harness.base.text import count, gist, label
from harness.bisect import ends, render
from harness.bisect.ends import End
from harness.bisect.ends.stable import nightly_pins
from harness.bisect.request import BisectRequest, like
from harness.envs.env import Say
from harness.envs.pixi import pins as pixi_pins
from harness.ledger.causes import main_failure, signature
from harness.model import LockId, Run
from harness.runner import RunRequest, choose_env
from harness.runs import pins
from harness.runs.reproduce.plan import plan_reproduction
from harness.runs.reproduce.recorded_env import check_urls
from harness.trials.journal import Journal
from harness.trials.runner import TrialRunner
from harness.trials.workspace import open_workspace
from harness.why.answers import answers_of
from harness.why.budget import Budget
from harness.why.case import Case
from harness.why.causes import machine
from harness.why.diagnose import diagnose
from harness.why.red_runs import RedRun, WhyRequest, find_red_runs, request_for
from harness.why.result import Answer, Explanation, Kind, as_advice

_NAMES = {
    Kind.MACHINE: "the machine",
    Kind.FLAKY: "chance",
    Kind.ORDER: "another test",
    Kind.DEPENDENCY: "a dependency",
    Kind.COMMIT: "a commit",
    Kind.UNCOMMITTED: "uncommitted changes",
    Kind.ALWAYS: "never passed",
    Kind.UNKNOWN: "unknown",
}


def explain(request: WhyRequest, say: Say) -> tuple[Explanation, BaseException | None]:
    """Explain the red runs of a request.

    An interruption or an error leaves what is known so far. It is returned too, for the caller to
    raise once it has shown that. An error that comes before any trial is raised at once.
    """
    explainer, budget = _Explainer(request, say), Budget(request.budget)
    try:
        with budget.running():
            explainer.waiting = find_red_runs(request, say)
            explainer.explain_all()
    except KeyboardInterrupt as interrupt:
        if budget.is_spent:
            return explainer.explanation("budget"), None
        return explainer.explanation("interrupt"), interrupt
    except HarnessError as error:
        if not (explainer.trials or explainer.has_answers):
            raise
        return explainer.explanation("error"), error
    return explainer.explanation(""), None


class _Explainer:
    """Takes the red runs in turn, and keeps their answers."""

    def __init__(self, request: WhyRequest, say: Say) -> None:
        self._request, self._say = request, say
        #: The red runs that have not been begun.
        self.waiting: list[RedRun] = []
        self.trials = 0
        self._answers: list[Answer] = []
        #: Each test that has a confirmed answer, with the way in which it failed.
        self._explained: set[object] = set()

    @property
    def has_answers(self) -> bool:
        """Whether any answer is confirmed so far."""
        return any(answer.confirmed for answer in self._answers)

    def explain_all(self) -> None:
        """Explain each run that is waiting."""
        while self.waiting:
            red_run = self.waiting[0]
            red = {
                test: one
                for test, one in red_run.red.items()
                if _key(red_run, test) not in self._explained
            }
            if len(red) < len(red_run.red):
                alike = count(len(red_run.red) - len(red), "test")
                self._say(
                    f"run {label(red_run.run.id)}: {alike} failed as in a run explained above"
                )
            if red or not red_run.red:
                self._explain(replace(red_run, red=red))
            self.waiting = [one for one in self.waiting if one.run is not red_run.run]

    def explanation(self, stopped: str) -> Explanation:
        """Return what is known. `stopped` is as in `Explanation`."""
        untried = [_unknown(one, "It was not yet tried.") for one in self.waiting]
        answers = (*self._answers, *untried)
        return Explanation(
            summary=_summary(answers, stopped), trials=self.trials, answers=answers, stopped=stopped
        )

    def _explain(self, red_run: RedRun) -> None:
        run = red_run.run
        if (fault := machine.machine_problem(run)) and not fault.library:
            self._answers.append(machine.failed_check(run, fault))
            return
        own_words = [one for one in run.problems if one.exit_code not in (Exit.CODE, Exit.MACHINE)]
        for problem in own_words:
            headline = f"The run did not get through: {gist(problem.message, 400)}"
            self._answers.append(_unknown(replace(red_run, red={}), headline, problem.fix))
        if not red_run.red:
            if not own_words:
                self._answers.append(_unknown(red_run, "Some tests did not run.", "run them again"))
            return
        asked = request_for(run, self._request)
        try:
            choose_env(asked)
        except (MachineError, InputError) as error:
            headline = f"The run can't be repeated on this machine: {gist(error.message, 400)}"
            cannot = _unknown(red_run, headline, "run this command on a machine like the run's")
            self._answers.append(machine.failed_check(run, fault) if fault else cannot)
            return
        self._investigate(red_run, asked)

    def _investigate(self, red_run: RedRun, asked: RunRequest) -> None:
        run, request, say = red_run.run, self._request, self._say
        plan = plan_reproduction(run, everything=True, is_trusted=red_run.is_trusted)
        for line in plan.left_out:
            say(f"warning: {line}")
        asked = replace(
            like(run, asked),
            pytest_args=(*plan.pytest_args, *_exclusions(run)),
            variables=plan.variables,
        )
        of_run = f" of run {label(run.id)}" if run.id else ""
        say(f"explaining {count(len(red_run.red), 'red result')}{of_run}")
        with open_workspace(asked, say) as workspace:
            project, lock_id = workspace.project, workspace.lock_id
            bad = self._bad_end(red_run, lock_id)
            good = (
                bad
                if request.good is None
                else ends.read_end(project, lock_id, request.good, "--good", asked.use_installed)
            )
            installed = workspace.overlay and workspace.overlay.installed
            journal = Journal(project, lock_id, "why", run.id, asked, installed)
            if request.fresh:
                journal.discard()
            runner = TrialRunner(workspace, journal, say)
            searched = BisectRequest(run=asked, good=good, bad=bad, folder=request.folder)
            case = Case(red_run, searched, runner)
            try:
                diagnose(case)
                journal.discard()
            finally:
                self._close(case)

    def _bad_end(self, red_run: RedRun, lock_id: LockId) -> End:
        """Return the red run's code and pins."""
        project, run = self._request.project, red_run.run
        suite, commit = project.suite(lock_id.suite), red_run.commit
        if suite.pixi:
            lock = pixi_pins.lock_at(project, lock_id.suite, commit) if commit else None
            return End(
                "the red run", lock or pixi_pins.present_lock(project, lock_id.suite), commit
            )
        lock = pins.lock_of(run.environment, project)
        if not (red_run.is_trusted or self._request.trust_urls):
            check_urls(lock, project)
        if suite.is_nightly and not run.environment.use_installed:
            lock = nightly_pins(project, lock_id, run, self._say)[1]
        return End("the red run", lock, commit)

    def _close(self, case: Case) -> None:
        """Take over the answers of a case, and write the files of its culprits."""
        answers = answers_of(case)
        self.waiting = [one for one in self.waiting if one.run is not case.run]
        self._answers += answers
        self.trials += case.runner.count
        for answer in answers:
            if answer.confirmed and answer.kind is not Kind.MACHINE:
                tests = (test for test in answer.tests if test in case.symptoms)
                self._explained |= {_key(case.red_run, test) for test in tests}
        if case.found.culprits:
            render.write_redacted(render.culprit_files(case.found.bisection), self._request.folder)


def _exclusions(run: Run) -> Iterator[str]:
    """Yield the arguments by which the user kept tests out. No experiment may run those."""
    for previous, arg in pairwise(("", *run.pytest_args)):
        word = f"{previous}={arg}" if previous == "--deselect" else arg
        word = f"-k{arg}" if previous == "-k" else word
        if word.startswith("--deselect=") or (
            word.startswith("-k") and re.search(r"\bnot\b", word[2:])
        ):
            yield word


def _key(red_run: RedRun, test: str) -> object:
    return test, signature(main_failure(red_run.red[test]))


def _unknown(red_run: RedRun, headline: str, fix: str = "") -> Answer:
    return Answer(
        kind=Kind.UNKNOWN,
        tests=tuple(red_run.red),
        headline=headline,
        confirmed=False,
        run=red_run.run.id,
        advice=as_advice(fix),
    )


def _summary(answers: tuple[Answer, ...], stopped: str) -> str:
    """Return the whole result in a sentence or two."""
    ending = {
        "budget": "The budget ran out",
        "interrupt": "It was interrupted",
        "error": "It failed",
    }
    stop = f"{ending[stopped]} before the end." if stopped else ""
    if not answers:
        return stop or "The run is green, so there is nothing to explain."
    known = Counter(_NAMES[one.kind] for one in answers if one.confirmed)
    kinds = ", ".join(name if times == 1 else f"{name} ({times})" for name, times in known.items())
    parts = [f"{count(known.total(), 'cause')} found: {kinds}."] if known else []
    if left := [one for one in answers if not one.confirmed]:
        tests = sum(len(one.tests) for one in left)
        parts.append(f"No cause is confirmed for {count(tests, 'test') if tests else 'the run'}.")
    return " ".join([*parts, stop]).strip()
