"""Making the ends, and the commits between them, able to run today's benchmarks.

Whatever an old side is given of today's files or packages can hide a slowdown, since both sides
then have it. So it gets the least with which it can be timed, and a note names the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.base.changes import read_checkout
from harness.base.errors import InputError
from harness.base.git import is_ancestor, resolve
from harness.base.text import some
from harness.bisect import ends
from harness.bisect.ends import End
from harness.bisect.oracles.commit_oracle import WORKING_TREE, CommitLocks
from harness.bisect.oracles.mixer import pins_of
from harness.bisect.oracles.today import Laid, Today
from harness.bisect.request import BisectRequest
from harness.config import CONFIG_NAME
from harness.locks import Lock, moves
from harness.model import Run, test_ids
from harness.model.lock_id import LOCK_FOLDER
from harness.trials.checkout import Code
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.selection import Selection

PLUGIN = "pytest-benchmark"


@dataclass(frozen=True)
class _Help:
    """What an old side is given."""

    laid: Laid
    #: It gets all that the suite has come to require, and not only pytest-benchmark.
    has_requirements: bool


#: These are tried in turn. With the last, a commit keeps its own `conftest.py`.
_HELP = (
    _Help(Laid.BENCHMARKS, False),
    _Help(Laid.BENCHMARKS, True),
    _Help(Laid.HELPERS, False),
    _Help(Laid.HELPERS, True),
    _Help(Laid.TESTS, True),
)


@dataclass(frozen=True)
class TimedEnd:
    """An end as it is timed, with the run that showed which benchmarks work there."""

    request: TrialRequest
    first_run: Run
    help: _Help = _HELP[0]


class TimedSides:
    """Runs all benchmarks at each end as it is made. That also fills the caches.

    Today's benchmarks are those of the working tree, or those of the bad end if it has none.
    """

    def __init__(self, request: BisectRequest, runner: TrialRunner, commit: str | None) -> None:
        """`commit` has the bad end's code. None stands for the working tree."""
        self._request, self._say, self._workspace = request, runner.say, runner.workspace
        self.project = runner.workspace.project
        #: The bad end's commit, or `WORKING_TREE`.
        self.bad_commit = commit or WORKING_TREE
        #: The runs that were made here, beside the runner's trials.
        self.first_runs = 0
        #: What the user should know about the two sides.
        self.notes: list[str] = []

        good, bad = request.good, request.bad
        self.after, self.today = self._todays(commit)
        self._wanted = _timed(self.after.first_run)
        if commit and not self.after.request.code:
            self.after = self._fit(bad, lambda laid: self._code(commit, laid))
        #: Whether the ends differ in more than their pins.
        self.spans_commits = bool(good.commit and self._has_other_code(good.commit, commit))
        if self.spans_commits:
            self._check_installed()
            self.before = self._fit(good, lambda laid: self._code(good.commit, laid))
        else:
            self.before = self._fit(good, lambda _: self.after.request.code)
            if self.before.request.pins == self.after.request.pins:
                self.notes.append("Both sides have the same code and the same pins.")
            elif not good.commit:
                self.notes.append("Both sides have the same code, and only their pins differ.")
        moved = [move.name for move in moves(good.lock, bad.lock)]
        self.locks = CommitLocks(self._workspace, bad.lock, moved)
        self.at_commit = cache(self._at_commit)

    def old_side_has(self, commit: str) -> bool:
        """Say whether a commit is in the history of the good end's code."""
        code = self.before.request.code
        return is_ancestor(self.project.root, commit, code.commit if code else "HEAD")

    def _todays(self, commit: str | None) -> tuple[TimedEnd, Today | None]:
        """Run today's benchmarks on the bad end's pins. `Today` is None if no end is a commit."""
        bad = self._request.bad
        lock = self._lock(bad.lock, has_requirements=bool(commit))
        found = self._run(None, lock, "the working tree" if commit else bad.label)
        if commit and not _tests(found.first_run):
            found = self._run(Code(commit), bad.lock, bad.label)
            self.project = replace(self.project, config=self._workspace.project_at(commit).config)
        if not (commit or self._request.good.commit):
            return found, None
        code, suite = found.request.code, self._request.run.suite
        head = code.commit if code else resolve(self.project.root, "HEAD") or ""
        return found, Today(self.project, suite, head, not code, _tests(found.first_run))

    def _has_other_code(self, good: str, bad: str | None) -> bool:
        assert self.today
        if bad or self._request.run.suite_config.pixi:
            return good != bad
        locks = f"{self.today.from_top(LOCK_FOLDER)}/"
        submodules = [file for file in read_checkout(self.project.root).changed if file.commit]
        names = self.today.differing(good)
        return bool(submodules) or any(not name.startswith(locks) for name in names)

    def _check_installed(self) -> None:
        """Refuse to compare commits if both would import one installed build of the project."""
        overlay = self._workspace.overlay
        if not overlay or self._request.run.suite_config.projects:
            return
        for name, package in overlay.base.interpreter.installed.items():
            address = urlsplit(str(package.origin().get("url", "")))
            source = Path(unquote(address.path))
            is_ours = source == self.project.root or source.parent == self.project.root / "dist"
            if address.scheme == "file" and is_ours:
                message = f"both sides would time the installed {name}, and not their own code"
                raise InputError(message, "name it in the suite's 'project'")
        self.notes.append(
            "The suite has no 'project', so the sides differ only in what the benchmarks import "
            "from a checkout, and not in any installed copy of it."
        )

    def _fit(self, end: End, code_with: Callable[[Laid], Code | None]) -> TimedEnd:
        """Return an end with the least help that lets it time the most of today's benchmarks."""
        tried: list[TimedEnd] = []
        errors = []
        for given in _HELP:
            try:
                code, lock = code_with(given.laid), self._lock(end.lock, given.has_requirements)
                if any((one.request.code, one.request.lock()) == (code, lock) for one in tried):
                    continue
                tried.append(replace(self._run(code, lock, end.label), help=given))
            except InputError as error:
                errors.append(error)
                if tried or given.has_requirements:
                    break
                continue
            if self._wanted <= _timed(tried[-1].first_run):
                break
        if not tried:
            raise errors[0]
        best = max(tried, key=lambda one: len(self._wanted & _timed(one.first_run)))
        self.notes += self._notes_on(end, best, code_with(Laid.BENCHMARKS))
        return best

    def _notes_on(self, end: End, fitted: TimedEnd, least: Code | None) -> Iterator[str]:
        """Say how an end differs from what it was, beyond the benchmarks themselves."""
        name, code = end.label, fitted.request.code
        if fitted.help.has_requirements and (added := moves(end.lock, fitted.request.lock())):
            packages = some([move.name for move in added], 8)
            yield f"To run the benchmarks, {name} was given {packages}."
        if not (code and least and self.today and end.commit == code.commit):
            return
        laid = code.restored | code.copied
        if files := sorted(laid - least.restored - least.copied):
            yield f"To run the benchmarks, {name} was given these new files: {some(files, 8)}."
        if files := self.today.left_beside_tests(code):
            yield f"Files beside the benchmarks count as part of the change: {some(files, 5)}."
        if self.today.from_top(CONFIG_NAME) in laid:
            yield f"{CONFIG_NAME} has changed, and {name} runs with today's, such as its 'env'."

    def _at_commit(self, commit: str) -> TrialRequest | None:
        """Return the trial of a commit on its own lock, or None if it can have none."""
        if commit in (self.bad_commit, self._request.good.commit):
            return (self.after if commit == self.bad_commit else self.before).request
        if not (found := next(self.locks.of(commit), None)):
            return None
        given = self.before.help
        try:
            lock = self._lock(found[0], given.has_requirements)
        except InputError:
            return None
        return _request(self._code(commit, given.laid), lock, f"commit {commit[:12]}")

    def _code(self, commit: str | None, laid: Laid) -> Code:
        assert self.today and commit
        return self.today.code(commit, laid)

    def _lock(self, lock: Lock, has_requirements: bool) -> Lock:
        only = None if has_requirements else [PLUGIN]
        prefer = self._request.bad.lock
        return ends.with_requirements(self._workspace, self.project, lock, prefer, only)

    def _run(self, code: Code | None, lock: Lock, label: str) -> TimedEnd:
        self._say(f"running the benchmarks on {label}")
        self.first_runs += 1
        run = self._workspace.run(code, lock, Selection(self._request.tests))
        return TimedEnd(_request(code, lock, label), run)


def _request(code: Code | None, lock: Lock, label: str) -> TrialRequest:
    return TrialRequest(code, pins_of(lock), lambda: lock, lambda: label)


def _tests(run: Run) -> list[str]:
    """Return a run's benchmarks. A module that does not load may be a source with none in it."""
    return [result.id for result in run.tests if not test_ids.is_path(result.id)]


def _timed(run: Run) -> set[str]:
    return {result.id for result in run.tests if result.timing}
