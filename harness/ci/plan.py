"""Which lock gets which job. The generator, the jobs and the bot all go by this."""

import re
from dataclasses import dataclass

from harness.base.errors import InputError, choose_from
from harness.ci.branches import matches
from harness.ci.trailers import Scope
from harness.config import CONFIG_NAME, Project
from harness.config.gitlab import Jobs
from harness.model import LockId

REPORTS = "harness-reports"
REPORT_JOB = "harness:report"
MERGED = f"{REPORTS}/merged"
BISECTED = f"{REPORTS}/bisect"
BUMPED = f"{REPORTS}/bump"

_SHARD = re.compile(r"(.*) (\d{1,3})/(\d{1,3})")
_SUITE_JOB = re.compile(r"harness:(\w[\w.+-]*):py(3\.\d+)")


@dataclass(frozen=True)
class Cell:
    """One lock of the matrix, with its suite's CI settings."""

    lock_id: LockId
    jobs: Jobs

    @property
    def lock(self) -> str:
        return self.lock_id.path

    @property
    def job(self) -> str:
        return f"harness:{self.lock_id.stem}:py{self.lock_id.python}"

    @property
    def folder(self) -> str:
        """Each shard writes to a numbered folder under this one."""
        return f"{REPORTS}/py{self.lock_id.python}/{self.lock_id.stem}"

    @property
    def needs_gpu(self) -> bool:
        return self.lock_id.cuda is not None


@dataclass(frozen=True)
class Place:
    """Where a job stands in the matrix, as far as its name says."""

    lock_name: str
    python: str
    shard: int

    @property
    def folder(self) -> str:
        return f"{REPORTS}/py{self.python}/{self.lock_name}/{self.shard}"

    @property
    def lock(self) -> str:
        return f"lockfiles/py{self.python}/{self.lock_name}.txt"


def matrix(project: Project) -> list[Cell]:
    _check(project)
    settings = project.config.gitlab.jobs
    cells = [Cell(lock_id, settings.get(lock_id.suite, Jobs())) for lock_id in project.lock_ids()]
    return [
        cell
        for cell in cells
        if (cell.jobs.pythons is None or cell.lock_id.python in cell.jobs.pythons)
        and (cell.jobs.cuda is None or cell.lock_id.cuda in cell.jobs.cuda)
    ]


def _check(project: Project) -> None:
    config = project.config
    for name, jobs in config.gitlab.jobs.items():
        _known("suite", [name], list(config.suites), "gitlab.jobs")
        _known("Python", list(jobs.pythons or ()), list(config.pythons), f"gitlab.jobs.{name}")
        majors = [str(major) for major in config.suites[name].cuda]
        _known("CUDA major", list(map(str, jobs.cuda or ())), majors, f"gitlab.jobs.{name}")


def _known(noun: str, given: list[str], known: list[str], where: str) -> None:
    for word in given:
        if word not in known:
            fix = choose_from(word, known) if known else "remove it"
            raise InputError(f"{CONFIG_NAME}: {where} names the unknown {noun} '{word}'", fix)


def select(
    project: Project, suites: tuple[str, ...], pythons: tuple[str, ...], cuda: tuple[str, ...]
) -> list[Cell]:
    """The cells that a try or a bisect asks for. An empty choice means all."""
    cells = matrix(project)
    for noun, wanted, field in [
        ("suite", suites, "suite"),
        ("Python", pythons, "python"),
        ("CUDA major", cuda, "cuda"),
    ]:
        values = [getattr(cell.lock_id, field) for cell in cells]
        known = list(dict.fromkeys(str(value) for value in values if value is not None))
        for word in wanted:
            if word not in known:
                fix = choose_from(word, known) if known else "leave it out"
                raise InputError(f"CI has no such job for the {noun} '{word}'", fix)
        if wanted:
            cells = [c for c, value in zip(cells, values, strict=True) if str(value) in wanted]
    return cells


def scope_for(
    project: Project,
    suites: tuple[str, ...],
    pythons: tuple[str, ...],
    cuda: tuple[str, ...],
    expression: str,
) -> Scope:
    cells = select(project, suites, pythons, cuda) if suites or pythons or cuda else []
    return Scope(tuple(cell.lock for cell in cells), expression)


def required_jobs(project: Project, locks: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Patterns, each of which must match a job that passed. `locks` narrows a try."""
    settings = project.config.gitlab
    generated = [cell.job for cell in matrix(project) if not locks or cell.lock in locks]
    kept = [
        name
        for name in ([*generated, REPORT_JOB] if generated else [])
        if not any(matches(pattern, name) for pattern in settings.optional)
    ]
    return (*kept, *settings.required)


def bisect_job(cell_job: str) -> str:
    return f"{cell_job}:bisect"


def split_shard(job_name: str) -> tuple[str, int, int]:
    """`test 2/3` is shard 2 of the 3 of `test`."""
    found = _SHARD.fullmatch(job_name)
    return (found[1], int(found[2]), int(found[3])) if found else (job_name, 1, 1)


def place_of(job_name: str) -> Place | None:
    name, shard, _ = split_shard(job_name)
    found = _SUITE_JOB.fullmatch(name)
    return Place(found[1], found[2], shard) if found else None
