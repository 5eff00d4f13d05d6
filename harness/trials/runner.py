"""Running each trial once, however often it is asked for."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from harness.base.checkouts import NoSubmodules
from harness.base.errors import InputError
from harness.base.redact import redact
from harness.base.text import gist
from harness.envs.env import Say
from harness.locks import Lock, PinError, Uninstallable
from harness.locks.errors import Unbuildable
from harness.model import Outcome, Result, Verdict
from harness.trials.checkout import Code
from harness.trials.journal import Journal
from harness.trials.selection import Selection
from harness.trials.trial import BUILD_FAILED, LIBRARY_FAILED, WHOLE_RUN, Trial, scope_of
from harness.trials.workspace import LibraryFailed, Workspace


@dataclass(frozen=True)
class TrialRequest:
    """The code, the pins and the tests of a trial, which together are its identity."""

    #: None stands for the working tree.
    code: Code | None
    #: Each package's version or URL.
    pins: Mapping[str, str]
    #: Makes the lock of these pins. Most requests are answered from the journal, and need none.
    lock: Callable[[], Lock]
    #: Makes the words for the trial's line of progress, like "the bad end with numpy 2.0".
    label: Callable[[], str]
    #: None stands for the runner's own.
    selection: Selection | None = None
    #: As in `Selection`. It adds to the runner's own selection.
    moved: tuple[tuple[str, str], ...] = ()
    #: Names the turn of a comparison that it is part of. Such trials are too many to announce.
    turn: str = ""


class TrialRunner:
    """Answers from the journal, or else runs the trial in the workspace and records it.

    A caller first selects all the tests that it cares about, and each trial then serves every one
    of them.
    """

    def __init__(
        self, workspace: Workspace, journal: Journal, say: Say, *, must_run: Sequence[str] = ()
    ) -> None:
        """A test in `must_run` is a regression wherever it is skipped or not collected."""
        self.workspace, self._journal, self.say = workspace, journal, say
        self._must_run = must_run
        #: The tests of each request that names none, and the key that stands for them.
        self._selection, self._selection_key = Selection(), Journal.key(Selection())
        #: Each trial so far by its key, with the code and the pins that it ran on.
        self._counted: dict[str, Hashable] = {}
        #: How many of the trials had been run before an interruption.
        self.resumed = 0
        #: Gives pins that may work where a GPU library fails. If they do, the library is at fault.
        self.control: Callable[[], Lock | None] = lambda: None

    @property
    def count(self) -> int:
        """The number of distinct trials so far, without those that had no environment."""
        return len(self._counted)

    @property
    def environments(self) -> int:
        """The number of distinct pairs of a commit and a set of pins that those trials ran on."""
        return len(set(self._counted.values()))

    @property
    def before(self) -> tuple[str, ...]:
        """The tests that run before the selected ones."""
        return self._selection.before

    def select(self, selection: Selection) -> None:
        """Run these tests in the trials to come."""
        self._selection = replace(selection, tests=_scopes(selection.tests))
        self._selection_key = Journal.key(self._selection)

    def narrow(self, tests: Sequence[str], check_only: bool = False) -> None:
        """Go on with only some of the selected tests. The trials so far still answer for them."""
        self._selection = replace(self._selection, tests=_scopes(tests), check_only=check_only)

    def know(self, trial: Trial) -> None:
        """Have later trials use this trial's ids, unless they go by those of a run already."""
        request = self.workspace.request
        self.workspace.request = replace(
            request, known_ids=request.known_ids or tuple(trial.results)
        )

    def get(self, request: TrialRequest, attempt: int = 0, *, required: bool = False) -> Trial:
        """Return a trial. To run the same request again, ask with the next `attempt`.

        If no environment can be made, the trial has an `obstacle`, or with `required` the error
        is raised.
        """
        code, pins = request.code, sorted(request.pins.items())
        laid = (
            [sorted(names) for names in (code.restored, code.copied, code.without)] if code else []
        )
        files = code and (code.commit, code.source, laid)
        tests = Journal.key(request.selection) if request.selection else self._selection_key
        key = Journal.key(files, pins, tests, request.moved, request.turn or attempt)
        trial = self._journal.trials.get(key)
        is_new = trial is None
        if trial is None:
            trial = self._run(request, required)
            self._journal.check_unchanged()
            self._journal.add(key, trial)
        if trial.obstacle and is_new:
            self.say(f"skipped   {request.label()}: {gist(trial.obstacle, 120)}")
        elif not trial.obstacle and key not in self._counted:
            self._counted[key] = code and code.commit, tuple(pins)
            self.resumed += not is_new
            if not request.turn:
                label = request.label() + (", again" if attempt else "")
                label += "" if is_new else ", from before the interruption"
                self.say(f"trial {self.count:<3} {label}: {_summary(trial)}")
        return trial

    def _run(self, request: TrialRequest, required: bool) -> Trial:
        selection = replace(request.selection or self._selection, moved=request.moved)
        try:
            only = selection.check_only
            run = self.workspace.run(request.code, request.lock(), selection, collect_only=only)
        except LibraryFailed as error:
            if not self._control_works(request):
                raise
            return Trial.failing_with(LIBRARY_FAILED, error.message)
        except NoSubmodules as error:
            if required:
                raise
            return Trial({}, redact(error.message))
        except InputError as error:
            # An old commit may have no such suite yet, or a project that does not build.
            if required or not (isinstance(error, Uninstallable) or request.code):
                raise
            cause = redact(error.cause if isinstance(error, PinError) else error.message)
            is_build = isinstance(error, Unbuildable)
            return Trial.failing_with(BUILD_FAILED, cause, cause) if is_build else Trial({}, cause)
        if selection.check_only:
            return Trial.of(structs.replace(run, tests=()))
        wanted = frozenset(selection.tests)
        must_run = [test for test in self._must_run if selection.is_everything or test in wanted]
        return Trial.of(run, wanted).failing_unless_run(must_run)

    def _control_works(self, failed: TrialRequest) -> bool:
        """Check the GPU with the control's pins. It may have died, so each failure gets a check."""
        lock = self.control()
        if lock is None or lock.pins == failed.lock().pins:
            return False
        try:
            self.workspace.run(failed.code, lock, self._selection, collect_only=True)
        except InputError:
            return False
        return True


def _scopes(tests: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(scope_of, tests)))


def _summary(trial: Trial) -> str:
    """Describe a trial in a few words, like "green" or "2 red (TypeError)"."""
    red = [trial.results[test] for test in trial.red]
    if not red:
        absent = sum(result.outcome is Outcome.NOT_RUN for result in trial.results.values())
        if absent:
            return f"{absent:,} not run"
        ran = (one for one in trial.results.values() if one.id != WHOLE_RUN)
        return "skipped" if {one.outcome for one in ran} == {Outcome.SKIPPED} else "green"
    if red[0].verdict is Verdict.FIXED:
        return f"{len(red):,} fixed"
    return f"{len(red):,} red ({', '.join(list(dict.fromkeys(map(_kind, red)))[:3])})"


def _kind(red: Result) -> str:
    if red.failures:
        return red.failures[0].raises or red.failures[0].outcome
    return "skipped" if red.outcome is Outcome.SKIPPED else "passed against an xfail mark"
