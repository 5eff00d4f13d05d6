"""One red run under investigation: its trials, and what is known of each of its tests."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from msgspec import structs

from harness.base.changes import read_checkout
from harness.base.text import count, shell, shorten
from harness.bisect import advice
from harness.bisect.bisection import bad_end
from harness.bisect.culprits import ResultBuilder
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.request import BisectRequest
from harness.bisect.search.oracle import Answer as Seen
from harness.model import Outcome, Result, Run, test_ids
from harness.runs.rerun_commands import for_pytest, run_command
from harness.trials.checkout import Code
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.selection import Selection
from harness.trials.trial import WHOLE_RUN, Trial, scope_of
from harness.why.red_runs import RedRun
from harness.why.result import Answer, Kind, as_advice


def alone(*tests: str, before: Sequence[str] = ()) -> Selection:
    """Return the selection that runs some tests in one process, after any that are `before`."""
    return Selection(tuple(dict.fromkeys(map(scope_of, tests))), tuple(before), workers=0)


class Case:
    """Runs experiments on the code and the pins of a red run, and collects the answers.

    A test is *open* until it is settled or has a culprit. Until then it may have a *lead*, which is
    what to say of it if the search is stopped.
    """

    def __init__(self, red_run: RedRun, request: BisectRequest, runner: TrialRunner) -> None:
        """`request` has the red run for its bad end, and for its good end too without `--good`."""
        self.red_run, self.run, self.request = red_run, red_run.run, request
        self.runner, self.workspace = runner, runner.workspace
        #: The good end that the user gave, if any.
        self.good = None if request.good is request.bad else request.good
        self.symptoms = {test: Symptom(result) for test, result in red_run.red.items()}
        lock, overlay = request.bad.lock, self.workspace.overlay
        self.bad = bad_end(request.bad.commit, overlay.only(lock, ()) if overlay else lock)
        #: Gets what the searches among pins and commits find.
        self.found = ResultBuilder(runner, request)
        self.settled: list[Answer] = []
        self.leads: dict[str, Answer] = {}
        #: The tests that are known to pass without the red run's sanitizer.
        self.only_sanitized = {test for test, one in red_run.red.items() if one.only_sanitized}
        #: The runner remembers trials too, but thousands of tests may each ask for the same one.
        self._trials: dict[object, Trial] = {}
        self._instead: TrialRequest | None = None

    def trial(self, selection: Selection, attempt: int = 0) -> Trial:
        """Return a trial of some tests on the red run's code and pins.

        A test that the user did not run may write files, so it runs only in a copy.
        """
        key = selection, attempt, self._instead and self._instead.code
        if key not in self._trials:
            self._trials[key] = self._run(selection, attempt)
        return self._trials[key]

    def _run(self, selection: Selection, attempt: int) -> Trial:
        base = self._instead or (self.bad if self._was_run(selection) else self.copy)
        if base is None:
            return Trial(obstacle="the working tree can't be copied without git")
        where = "" if base is self.bad else ", in a copy"
        request = replace(base, selection=selection, label=lambda: _label(selection) + where)
        return self.runner.get(request, attempt)

    @cached_property
    def copy(self) -> TrialRequest | None:
        """The red run's code and pins in a checkout, or None for a project without git."""
        if self.bad.code:
            return self.bad
        checkout = read_checkout(self.workspace.project.root)
        names = frozenset(file.name for file in checkout.changed) - checkout.logs
        return (
            replace(self.bad, code=Code(checkout.commit, copied=names)) if checkout.commit else None
        )

    @contextlib.contextmanager
    def on(self, base: TrialRequest) -> Iterator[None]:
        """Run the trials of a block on other code than the red run's."""
        self._instead = base
        try:
            yield
        finally:
            self._instead = None

    def everything(self, tests: Sequence[str] = ()) -> Selection:
        """Return the selection that runs all that the red run did, for the results of `tests`."""
        if not self._is_partial:
            return Selection(alone(*tests).tests, whole_suite=True)
        return Selection(tuple(result.id for result in self.run.tests))

    @property
    def _is_partial(self) -> bool:
        return bool(self.run.tests and (self.run.filtered or self.run.shard))

    def _was_run(self, selection: Selection) -> bool:
        if not self._is_partial or selection.check_only:
            return True
        others = (one for one in selection.before if not test_ids.is_path(one))
        return not selection.is_everything and {one.id for one in self.run.tests}.issuperset(others)

    def see(self, test: str, selection: Selection, attempt: int = 0) -> Seen:
        """Return whether a test passes in a trial, or fails just as it did in the red run."""
        return self.symptoms[test].observe_exactly(self.trial(selection, attempt))

    def passes(self, test: str, selection: Selection, attempt: int = 0) -> bool:
        """Say whether a test passes in a trial."""
        return self.see(test, selection, attempt) is Seen.GOOD

    def fails(self, test: str, selection: Selection, attempt: int = 0) -> bool:
        """Say whether a test fails in a trial as it did in the red run."""
        return self.see(test, selection, attempt) is Seen.BAD

    @cached_property
    def collected(self) -> Run:
        """A run that only collects the whole suite. It also describes this machine."""
        return self.workspace.run(self.bad.code, self.bad.lock(), collect_only=True)

    def passing_runs(self, test: str) -> list[Run]:
        """Return the other runs in which a test passed under the same sanitizer, newest first."""
        symptom = self.symptoms[test]
        return [
            run
            for run, trial in self._other_trials
            if symptom.observe(trial).answer is Seen.GOOD and not _was_retried(trial, test)
        ]

    @cached_property
    def _other_trials(self) -> list[tuple[Run, Trial]]:
        scopes = frozenset(map(scope_of, self.symptoms))
        mode = self.run.environment.sanitize
        runs = (
            run
            for run in self.red_run.others
            if not run.exit_code.is_fault and run.environment.sanitize.includes(mode)
        )
        return [(run, Trial.of(run, scopes)) for run in runs]

    def results(self, tests: Iterable[str]) -> list[Result]:
        """Return what some tests did in the red run."""
        return [self.symptoms[test].result for test in tests]

    def open_among(self, tests: Iterable[str]) -> list[str]:
        """Return those of some tests that have no answer yet."""
        closed = self.found.explained.union(*(answer.tests for answer in self.settled))
        return [test for test in tests if test not in closed]

    def answer(self, kind: Kind, tests: Sequence[str], headline: str, *proof: str) -> Answer:
        """Return an answer for some tests, to which the caller may add. It is not yet confirmed."""
        error = advice.error_line(self.symptoms[tests[0]].result)
        return Answer(
            kind=kind,
            tests=tuple(tests),
            headline=headline,
            confirmed=False,
            run=self.run.id,
            error=error,
            proof=proof,
        )

    def settle(self, answer: Answer) -> None:
        """Record an answer as final. One that differs from another only in its tests joins it."""
        answer = structs.replace(answer, confirmed=answer.kind is not Kind.UNKNOWN)
        for number, known in enumerate(self.settled):
            if structs.replace(known, tests=answer.tests, error=answer.error) == answer:
                self.settled[number] = structs.replace(known, tests=known.tests + answer.tests)
                return
        self.settled.append(answer)

    def give_up(self, tests: Sequence[str], reason: str, fix: str) -> None:
        """Record that the cause of some tests can't be found."""
        answer = self.answer(Kind.UNKNOWN, tests, "The cause was not found.", reason)
        self.settle(structs.replace(answer, advice=as_advice(fix)))

    def lead(self, answer: Answer) -> None:
        """Keep what is known of some tests so far."""
        self.leads.update(dict.fromkeys(answer.tests, answer))

    def command(self, args: Sequence[str], seed: int | None = None) -> str:
        """Return the command that runs pytest with some arguments, on the red run's code."""
        workspace, request = self.workspace, self.workspace.request
        if seed is not None:
            request = Selection(seed=seed).applied_to(request)
        if commit := self.request.bad.commit:
            words = advice.trial_command(
                workspace, commit[:12], request=replace(request, workers=0)
            )
        else:
            environment = structs.replace(
                self.run.environment,
                seed=request.seed,
                project_wheels={},
                suite_sanitize=request.suite_config.sanitize,
            )
            run = structs.replace(self.run, environment=environment, reproduces="")
            hangs = any(one.result.outcome is Outcome.TIMEOUT for one in self.symptoms.values())
            words = run_command(run, with_timeout=hangs)
        return shell([*words, "-n", "0", *for_pytest([*request.pytest_args, *args])])


def _was_retried(trial: Trial, test: str) -> bool:
    return bool((result := trial.results.get(test)) and result.retried)


def _label(selection: Selection) -> str:
    """Describe an experiment in a few words, for its line of progress."""
    tests, before = selection.tests, selection.before
    if selection.is_everything:
        words = "the check" if selection.check_only else "the whole suite"
    elif len(tests) == 1 and tests[0] != WHOLE_RUN:
        words = shorten(test_ids.split(tests[0])[1] or tests[0], 60)
    else:
        words = count(len(tests), "test")
    if len(before) == 1:
        how = "after the import of" if test_ids.is_path(before[0]) else "after"
        words += f" {how} {shorten(before[0], 60)}"
    elif before:
        words += f" after {len(before):,} others"
    elif not selection.is_everything:
        words += " alone"
    if selection.workers is None and selection.tests:
        words += ", on the red run's workers"
    if selection.sanitize:
        words += f", with --sanitize {selection.sanitize}"
    return words if selection.seed is None else f"{words}, with seed {selection.seed}"
