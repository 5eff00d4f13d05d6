"""Which locks get a CI job. The plan, the running jobs and the bot all go by this."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

from harness.base.errors import InputError, choose_from
from harness.ci import names
from harness.ci.trailers import Scope, parse_sanitizer
from harness.config import CONFIG_NAME, Project, Resolution
from harness.config.ci import MIN_JOB_TIMEOUT, CiSettings, Jobs
from harness.model import LockId, Sanitizer

#: The fewest seconds that a red job of the watch gets for `harness why`.
WATCH_BUDGET = 1800


@dataclass(frozen=True)
class Selection:
    """The part of the matrix that a user asks for, as typed. An empty field means all."""

    suites: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()
    cuda: tuple[str, ...] = ()
    #: An expression for pytest's `-k`.
    filter: str = ""
    #: The sanitizer of the GPU jobs. With None, each has its own.
    sanitize: Sanitizer | None = None


@dataclass(frozen=True)
class Matrix:
    """A project's locks, as one forge's section of `harness.yaml` narrows them."""

    project: Project
    settings: CiSettings

    def jobs_of(self, suite: str) -> Jobs:
        """Return how CI runs a suite."""
        return self.settings.jobs.get(suite, Jobs())

    def sanitizer_of(self, suite: str) -> Sanitizer:
        """Return the sanitizer that a suite's jobs have: that of their flags, or the suite's."""
        words = [word for flag in self.jobs_of(suite).flags for word in flag.split("=", 1)]
        named = [value for flag, value in pairwise(words) if flag == "--sanitize"]
        return parse_sanitizer(named[-1]) if named else self.project.suite(suite).sanitize

    def missed_sanitizers(
        self, scope: Scope, wanted: Sanitizer | None = None
    ) -> dict[str, Sanitizer]:
        """Return the GPU suites that a build runs without a sanitizer, each with that sanitizer.

        It is the one that is `wanted`, or by default the suite's own.
        """
        named = [lock_id for lock_id in self.lock_ids() if lock_id.path in scope.locks]
        suites = (one.suite for one in named or self.usual_lock_ids() if one.cuda is not None)
        own = {suite: self.sanitizer_of(suite) for suite in suites}
        return {
            suite: wanted or mode
            for suite, mode in own.items()
            if not (scope.sanitize or mode).includes(wanted or mode)
        }

    def why_budget(self, suite: str, is_watching: bool = False) -> int:
        """Return the seconds that a suite's red job may spend on `harness why`, or 0 for none.

        On the watch's schedule there is always a budget, since its issue is to name the culprit.
        """
        own = self.jobs_of(suite).why
        budget = self.settings.why if own is None else own
        return max(budget, WATCH_BUDGET) if is_watching else budget

    def job_timeout(self, suite: str) -> float:
        """Return the seconds that one job of a suite may take."""
        return self.jobs_of(suite).timeout or max(self.settings.timeout, MIN_JOB_TIMEOUT)

    def lock_ids(self) -> list[LockId]:
        """Return the locks that get a job. Raise if the settings name what the project lacks."""
        self._check_settings()
        return [lock_id for lock_id in self.project.lock_ids() if self._has_job(lock_id)]

    def is_nightly(self, lock_id: LockId) -> bool:
        """Say whether a lock's job runs only on its schedule, and when its suite is named."""
        return self.project.suite(lock_id.suite).is_nightly

    def is_watched(self, lock_id: LockId) -> bool:
        """Say whether a lock's job runs on the watch's schedule."""
        asked = self.jobs_of(lock_id.suite).watch
        moves = self.project.suite(lock_id.suite).resolution is not Resolution.NEWEST
        return moves if asked is None else asked

    def watched_lock_ids(self) -> list[LockId]:
        """Return the locks that run on the watch's schedule."""
        return [lock_id for lock_id in self.lock_ids() if self.is_watched(lock_id)]

    def usual_lock_ids(self) -> list[LockId]:
        """Return the locks that a build runs when it names none."""
        return [lock_id for lock_id in self.lock_ids() if not self.is_nightly(lock_id)]

    def select(self, selection: Selection) -> list[LockId]:
        """Return the locks that a try or a bisect asks for. Raise for a word that fits no job."""
        lock_ids = self.lock_ids() if selection.suites else self.usual_lock_ids()
        for noun, words, field in [
            ("suite", selection.suites, "suite"),
            ("Python", selection.pythons, "python"),
            ("CUDA major", selection.cuda, "cuda"),
        ]:
            values = {lock_id: getattr(lock_id, field) for lock_id in lock_ids}
            known = dict.fromkeys(str(value) for value in values.values() if value is not None)
            for word in words:
                if word not in known:
                    fix = choose_from(word, known) if known else "leave it out"
                    raise InputError(f"CI has no such job for the {noun} '{word}'", fix)
            if words:
                lock_ids = [lock_id for lock_id, value in values.items() if str(value) in words]
        if selection.sanitize and all(lock_id.cuda is None for lock_id in lock_ids):
            fix = "name a GPU suite, or leave the sanitizer out"
            raise InputError("a sanitizer is for GPU jobs, and none would run", fix)
        return lock_ids

    def bench_scope(self, selection: Selection) -> tuple[LockId, Scope]:
        """Return the lock whose benchmarks a selection means, and the scope that compares them.

        It is the last lock of the one suite that is named, or that has the key `bench`.
        """
        if self.settings.deciding_statuses:
            message = "commit statuses carry no reports, so they can't show a comparison"
            raise InputError(message, "run 'harness try --bench' on a machine of your own")
        if selection.sanitize:
            raise InputError("benchmarks are never timed under a sanitizer", "leave it out")
        lock_ids = self.select(selection)
        lock_ids = [one for one in lock_ids if self.project.suite(one.suite).bench] or lock_ids
        if len(suites := list(dict.fromkeys(one.suite for one in lock_ids))) != 1:
            message = f"one suite is compared at a time, and these have jobs: {', '.join(suites)}"
            raise InputError(message, "name one, or give it the key 'bench' in harness.yaml")
        return lock_ids[-1], Scope((lock_ids[-1].path,), selection.filter)

    def scope_for(self, selection: Selection, changed: Collection[str] | None = None) -> Scope:
        """Return the scope of a try. It lists no locks unless something narrows them.

        `changed` has the files that the merge changes. A suite that they don't concern is spared,
        unless the selection names suites, CUDA majors or a sanitizer, or nothing else would run.
        """
        if self.settings.deciding_statuses and not self.project.config.gitlab.install:
            if selection != Selection():
                message = "the CI that sets the statuses runs no generated jobs, so it can't narrow"
                raise InputError(message, "leave the options out")
            return Scope()
        if self.settings.deciding_statuses and selection.sanitize:
            message = "commit statuses carry no reports, so they can't show that a sanitizer ran"
            raise InputError(message, "leave it out, and set 'sanitize' in the suite")
        chosen = lock_ids = self.select(selection)
        if changed is not None and not (selection.suites or selection.cuda or selection.sanitize):
            lock_ids = [one for one in chosen if self._is_concerned(one, changed)] or chosen
        if lock_ids == chosen and not (selection.suites or selection.pythons or selection.cuda):
            lock_ids = []
        paths = tuple(lock_id.path for lock_id in lock_ids)
        return Scope(paths, selection.filter, selection.sanitize)

    def _is_concerned(self, lock_id: LockId, changed: Collection[str]) -> bool:
        """Say whether changed files fit a suite's `changes`, or say how its job is to run."""
        if not (patterns := self.jobs_of(lock_id.suite).changes):
            return True
        own = (CONFIG_NAME, self.project.config.ledger, self.project.lock_path(lock_id))
        paths = (*patterns, *own, *self.project.suite(lock_id.suite).paths)
        return any(_covers(pattern, file) for pattern in paths for file in changed)

    def required_jobs(self, locks: Collection[str] = ()) -> tuple[str, ...]:
        """Return the patterns of which each must match a job that passed.

        `locks` narrows a try to the jobs of the locks with those paths.
        """
        if self.settings.deciding_statuses:
            return self.settings.deciding_statuses
        named = [lock_id for lock_id in self.lock_ids() if lock_id.path in locks]
        lock_ids = named if locks else self.usual_lock_ids()
        generated = [*map(names.suite_job, lock_ids), names.REPORT_JOB] if lock_ids else []
        kept = [
            job
            for job in generated
            if not any(names.matches(pattern, job) for pattern in self.settings.optional)
        ]
        return (*kept, *self.settings.required)

    def _has_job(self, lock_id: LockId) -> bool:
        jobs = self.jobs_of(lock_id.suite)
        has_python = jobs.pythons is None or lock_id.python in jobs.pythons
        has_platform = jobs.platforms is None or self.project.platform(lock_id) in jobs.platforms
        return has_python and has_platform and (jobs.cuda is None or lock_id.cuda in jobs.cuda)

    def _check_settings(self) -> None:
        config, where = self.project.config, f"{self.settings.section}.jobs"
        for suite, jobs in self.settings.jobs.items():
            _refuse_unknown("suite", [suite], config.suites, where)
            pythons, platforms = self.project.pythons(suite), config.suites[suite].platforms
            _refuse_unknown("Python", jobs.pythons or (), pythons, f"{where}.{suite}")
            _refuse_unknown("platform", jobs.platforms or (), platforms, f"{where}.{suite}")
            majors = [str(major) for major in config.suites[suite].cuda]
            _refuse_unknown("CUDA major", map(str, jobs.cuda or ()), majors, f"{where}.{suite}")


def _covers(pattern: str, file: str) -> bool:
    """Say whether a pattern names a file, or a folder that holds it."""
    pattern = posixpath.normpath(pattern.partition("::")[0].replace("**/", "*")).lstrip("/")
    return pattern == "." or names.matches(pattern, file) or names.matches(f"{pattern}/*", file)


def _refuse_unknown(noun: str, given: Iterable[str], known: Collection[str], where: str) -> None:
    for word in given:
        if word not in known:
            fix = choose_from(word, known) if known else "remove it"
            raise InputError(f"{CONFIG_NAME}: {where} names the unknown {noun} '{word}'", fix)
