"""What a pipeline says about the commit that it tested.

A green pipeline is not enough to pass, since a request can change the CI file: every required job
must have run and passed too. A red one counts against the commit only if some job failed through
no fault of its machine or of the harness.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from harness.base.errors import Exit
from harness.base.text import seconds
from harness.ci import names
from harness.ci.names import ShardName
from harness.forge.interface import Forge
from harness.forge.values import Job, JobExit, Pipeline, Status

#: The seconds that a forge gets to make a pipeline of a push.
APPEARS_WITHIN = 600.0


class Ending(Enum):
    """What a pipeline means for its commit."""

    RUNNING = auto()
    PASSED = auto()
    #: It failed through the commit's own fault.
    FAILED = auto()
    #: It failed only through the fault of machines, or through a bug in the harness.
    MACHINE = auto()
    #: It was skipped, cancelled, absent or too slow, which is no pass and nobody's fault.
    UNCLEAR = auto()


@dataclass(frozen=True)
class Judgement:
    """An ending, with the evidence for it."""

    ending: Ending
    #: A phrase that explains the ending, where the failed jobs don't.
    reason: str = ""
    pipeline: Pipeline | None = None
    #: The last attempt at each job.
    jobs: tuple[Job, ...] = ()
    #: The jobs that failed through the commit.
    failed: tuple[Job, ...] = ()
    #: The jobs that failed through their machine or the harness, which is worth a rerun.
    machine_failed: tuple[Job, ...] = ()
    #: The failed attempts before the last.
    retried: tuple[Job, ...] = ()
    #: Those of `machine_failed` that met a bug in the harness.
    harness_failed: tuple[Job, ...] = ()

    @property
    def newest_job(self) -> int:
        """The highest id of any job, or 0. A rerun shows as a job with a higher one."""
        return max((job.id for job in self.jobs), default=0)

    @property
    def can_rerun(self) -> bool:
        """Whether a rerun of the failed jobs could make it pass. Trigger jobs are not rerun."""
        red = [job for job in self.jobs if job.status in (Status.FAILED, Status.CANCELLED)]
        triggers = [job for job in red if job.is_trigger]
        return len(red) > len(triggers) and all(
            job.may_fail and job not in self.failed for job in triggers
        )


def discard(forge: Forge, branch: str) -> None:
    """Cancel a branch's pipelines, to free their runners, and delete the branch."""
    forge.cancel_pipelines(branch)
    forge.delete_branch(branch)


def why_overdue(branch: str, waited: float, has_appeared: bool, timeout: float) -> str:
    """Return the reason to wait no longer for a branch's pipeline, or "" if there is none."""
    if not has_appeared and waited > APPEARS_WITHIN:
        return f"no pipeline appeared for {branch}; check the CI file's workflow rules"
    return f"the pipeline did not finish in {seconds(timeout)}" if waited > timeout else ""


def fetch_and_judge(forge: Forge, pipeline: Pipeline, required: Sequence[str]) -> Judgement:
    """Judge a pipeline, asking the forge for its jobs only once it has ended."""
    attempts = forge.jobs(pipeline.id) if pipeline.status.has_ended else []
    return judge(pipeline, attempts, required, forge.job_exit)


def last_attempts(attempts: Iterable[Job]) -> dict[str, Job]:
    """Return the last attempt at each job, by its name, in the order of the first attempts."""
    return {job.name: job for job in sorted(attempts, key=lambda job: job.id)}


def judge(
    pipeline: Pipeline,
    attempts: Iterable[Job],
    required: Sequence[str],
    job_exit: Callable[[Job], JobExit],
) -> Judgement:
    """Judge a pipeline by the last attempt at each of its jobs.

    Each pattern in `required` must match a job that passed. `job_exit` is asked only about the
    failed jobs for which the forge has not blamed a machine already.
    """
    ordered = sorted(attempts, key=lambda job: job.id)
    jobs = tuple(last_attempts(ordered).values())
    retried = tuple(job for job in ordered if job.status is Status.FAILED and job not in jobs)
    if not _has_ended(pipeline, jobs):
        return Judgement(Ending.RUNNING, "", pipeline, jobs)
    counted = [job for job in jobs if not job.may_fail or _is_required(job, required)]
    red = [job for job in counted if job.status is Status.FAILED]
    # The merge of the reports fails whenever a job before it did.
    red = [job for job in red if not names.is_report_job(job.name)] or red
    blamed = {job.id: _whose_fault(job, job_exit) for job in red}
    machine_failed = tuple(job for job in red if blamed[job.id].is_fault)
    harness_failed = tuple(job for job in red if blamed[job.id] is Exit.HARNESS)
    failed = tuple(job for job in red if job not in machine_failed)
    if any(job.status is Status.CANCELLED for job in counted):
        failed = tuple(job for job in failed if not names.is_report_job(job.name))
    if failed:
        ending, reason = Ending.FAILED, ""
    elif harness_failed:
        ending, reason = Ending.MACHINE, "jobs met a bug in the harness"
    elif machine_failed:
        ending, reason = Ending.MACHINE, "jobs failed through their machines"
    else:
        ending, reason = _ending_without_failures(pipeline, counted, required)
    return Judgement(
        ending, reason, pipeline, jobs, failed, machine_failed, retried, harness_failed
    )


def _has_ended(pipeline: Pipeline, jobs: Sequence[Job]) -> bool:
    if pipeline.status is Status.MANUAL:
        # The jobs behind a manual one stay as they were created, for good.
        return all(job.status is not Status.RUNNING for job in jobs)
    return pipeline.status.has_ended and all(job.status.has_ended for job in jobs)


def _ending_without_failures(
    pipeline: Pipeline, jobs: Sequence[Job], required: Sequence[str]
) -> tuple[Ending, str]:
    """Return the ending of a pipeline in which no job is to blame, and the reason for it."""
    if pipeline.config_error:
        return Ending.FAILED, f"the CI file is not valid: {pipeline.config_error}"
    if pipeline.status is Status.CANCELLED or any(job.status is Status.CANCELLED for job in jobs):
        return Ending.UNCLEAR, "the pipeline was cancelled"
    if pipeline.status is Status.SKIPPED:
        return Ending.UNCLEAR, "the pipeline was skipped"
    if pipeline.status is Status.MANUAL:
        return Ending.UNCLEAR, "the pipeline waits for a manual job"
    if pipeline.status is not Status.PASSED:
        return Ending.UNCLEAR, "the pipeline failed, but no job did"
    if absent := [pattern for pattern in required if not _has_passed_in_full(pattern, jobs)]:
        return Ending.FAILED, f"required jobs did not run in full: {', '.join(absent)}"
    if not any(job.status is Status.PASSED for job in jobs):
        return Ending.FAILED, "no job ran"
    return Ending.PASSED, ""


def _has_passed_in_full(pattern: str, jobs: Sequence[Job]) -> bool:
    """Say whether some job matches a pattern, and all that do have passed with every shard."""
    matching = [job for job in jobs if _is_required(job, [pattern])]
    present = {names.split_shard(job.name) for job in matching}
    expected = {
        ShardName(shard.job, number, shard.total)
        for shard in present
        for number in range(1, shard.total + 1)
    }
    all_passed = all(job.status is Status.PASSED for job in matching)
    return bool(matching) and expected <= present and all_passed


def _is_required(job: Job, required: Sequence[str]) -> bool:
    """Say whether a pattern names the job. `test` also names its shards and its matrix's jobs."""
    spellings = {job.name, job.base_name, names.split_shard(job.name).job}
    return any(names.matches(pattern, name) for pattern in required for name in spellings)


def _whose_fault(job: Job, job_exit: Callable[[Job], JobExit]) -> Exit:
    """Return the exit code that says whether the code, the machine or the harness failed a job."""
    if job.machine_failed:
        return Exit.MACHINE
    if job.is_trigger:
        return Exit.CODE
    ended = job_exit(job)
    if ended.outside_script:
        return Exit.MACHINE
    # To other programs than the harness, the exit codes 3 and 4 mean something else.
    is_ours = job.name.startswith(names.PREFIX)
    faults = (code for code in Exit if is_ours and code.is_fault and code == ended.code)
    return next(faults, Exit.CODE)
