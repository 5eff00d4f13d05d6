"""Running the tests on some pins and code: once, however many searches ask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.base.errors import InputError
from harness.base.redact import redact
from harness.base.text import gist
from harness.bisect.oracles.symptom import Trial, scope_of
from harness.bisect.search.oracle import Pins
from harness.envs.env import Say
from harness.locks import Lock, PinError, Uninstallable
from harness.model import Outcome, Verdict
from harness.trials.journal import Journal
from harness.trials.workspace import Workspace


@dataclass(frozen=True)
class Setup:
    #: None for the working tree.
    commit: str | None
    pins: Pins
    #: Only called for a trial that has to be run.
    lock: Callable[[], Lock]
    label: Callable[[], str]


class Trials:
    def __init__(
        self,
        workspace: Workspace,
        journal: Journal,
        say: Say,
        whole_suite: bool,
        demanded: Sequence[str] = (),
    ) -> None:
        self.workspace, self._journal, self._say = workspace, journal, say
        self._whole_suite, self._demanded = whole_suite, demanded
        self._watched: frozenset[str] = frozenset()
        self._counted: set[str] = set()
        #: How many of the trials had been run before an interruption.
        self.resumed = 0

    @property
    def count(self) -> int:
        return len(self._counted)

    def watch(self, tests: Sequence[str]) -> None:
        """From now on, run these tests alone."""
        self._watched = frozenset(map(scope_of, tests))

    def get(self, setup: Setup, attempt: int, *, must_run: bool = False) -> Trial:
        key = Journal.key(setup.commit, setup.pins, attempt)
        trial, is_new = self._journal.trials.get(key), False
        if trial is None:
            trial, is_new = self._run(setup, must_run), True
            self._journal.add(key, trial)
        if trial.obstacle and is_new:
            self._say(f"skipped   {setup.label()}: {gist(trial.obstacle, 120)}")
        elif not trial.obstacle and key not in self._counted:
            self._counted.add(key)
            self.resumed += not is_new
            notes = [*["again"] * bool(attempt), *["from before the interruption"] * (not is_new)]
            label = ", ".join([setup.label(), *notes])
            self._say(f"trial {self.count:<3} {label}: {_tally(trial)}")
        return trial

    def _run(self, setup: Setup, must_run: bool) -> Trial:
        everything = self._whole_suite or "" in self._watched
        try:
            only = () if everything else tuple(sorted(self._watched))
            run = self.workspace.run(setup.commit, setup.lock(), only)
        except InputError as error:
            # An old commit may have no such suite yet, or a project that does not build.
            if must_run or not (isinstance(error, Uninstallable) or setup.commit):
                raise
            cause = error.cause if isinstance(error, PinError) else error.message
            return Trial(obstacle=redact(cause))
        demanded = [test for test in self._demanded if everything or test in self._watched]
        return Trial.of(run, self._watched).demanding(demanded)


def _tally(trial: Trial) -> str:
    red = [trial.results[test] for test in trial.red()]
    if not red:
        absent = sum(result.outcome is Outcome.NOT_RUN for result in trial.results.values())
        return f"{absent:,} not run" if absent else "green"
    if red[0].verdict is Verdict.FIXED:
        return f"{len(red):,} fixed"
    kinds = dict.fromkeys(f.raises or f.outcome for result in red for f in result.failures[:1])
    return f"{len(red):,} red ({', '.join(list(kinds)[:3]) or 'passed against an xfail mark'})"
