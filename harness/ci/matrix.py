"""Which locks get a CI job. The plan, the running jobs and the bot all go by this."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from harness.base.errors import InputError, choose_from
from harness.ci import names
from harness.ci.trailers import Scope
from harness.config import CONFIG_NAME, Project
from harness.config.ci import CiSettings, Jobs
from harness.model import LockId


@dataclass(frozen=True)
class Selection:
    """The part of the matrix that a user asks for, as typed. An empty field means all."""

    suites: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()
    cuda: tuple[str, ...] = ()
    #: An expression for pytest's `-k`.
    filter: str = ""


@dataclass(frozen=True)
class Matrix:
    """A project's locks, as one forge's section of `harness.yaml` narrows them."""

    project: Project
    settings: CiSettings

    def jobs_of(self, suite: str) -> Jobs:
        """Return how CI runs a suite."""
        return self.settings.jobs.get(suite, Jobs())

    def why_budget(self, suite: str) -> int:
        """Return the seconds that a suite's red job may spend on `harness why`, or 0 for none."""
        own = self.jobs_of(suite).why
        return self.settings.why if own is None else own

    def lock_ids(self) -> list[LockId]:
        """Return the locks that get a job. Raise if the settings name what the project lacks."""
        self._check_settings()
        return [lock_id for lock_id in self.project.lock_ids() if self._has_job(lock_id)]

    def is_nightly(self, lock_id: LockId) -> bool:
        """Say whether a lock's job runs only on its schedule, and when its suite is named."""
        return self.project.suite(lock_id.suite).is_nightly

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
        return lock_ids

    def scope_for(self, selection: Selection) -> Scope:
        """Return the scope of a try. It lists no locks unless the selection narrows them."""
        is_narrowed = selection.suites or selection.pythons or selection.cuda
        lock_ids = self.select(selection) if is_narrowed else []
        return Scope(tuple(lock_id.path for lock_id in lock_ids), selection.filter)

    def required_jobs(self, locks: Collection[str] = ()) -> tuple[str, ...]:
        """Return the patterns of which each must match a job that passed.

        `locks` narrows a try to the jobs of the locks with those paths.
        """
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


def _refuse_unknown(noun: str, given: Iterable[str], known: Collection[str], where: str) -> None:
    for word in given:
        if word not in known:
            fix = choose_from(word, known) if known else "remove it"
            raise InputError(f"{CONFIG_NAME}: {where} names the unknown {noun} '{word}'", fix)
