"""What a pipeline says about the commit that it tested."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from harness.base.errors import Exit
from harness.base.text import seconds
from harness.ci.branches import matches
from harness.ci.plan import REPORT_JOB, split_shard
from harness.forge.interface import Forge, Job, Pipeline, Trace, User

#: Seconds for GitLab to make a pipeline of a push.
APPEARS_WITHIN = 600.0

# Any other status, such as one that a later GitLab adds, counts as still running.
_ENDED = {"success", "failed", "canceled", "skipped", "manual"}
_MACHINE_REASONS = (
    "runner_",
    "stuck_",
    "no_updates_",
    "no_matching_runner",
    "api_failure",
    "ci_quota_exceeded",
    "data_integrity_failure",
    "image_pull_failure",
    "job_router_failure",
    "scheduler_failure",
    "unknown_failure",
    "unmet_prerequisites",
)


class Ending(Enum):
    RUNNING = auto()
    PASSED = auto()
    #: Through the commit's own fault.
    FAILED = auto()
    #: Only through the fault of machines.
    MACHINE = auto()
    #: Skipped, cancelled, absent or too slow: no pass, and nobody's fault.
    UNCLEAR = auto()


@dataclass(frozen=True)
class Judgement:
    ending: Ending
    reason: str = ""
    pipeline: Pipeline | None = None
    #: The last attempt of each job.
    jobs: tuple[Job, ...] = ()
    #: The jobs that failed through the commit, and those that failed through their machine.
    failed: tuple[Job, ...] = ()
    unlucky: tuple[Job, ...] = ()
    #: The failed attempts before the last.
    retried: tuple[Job, ...] = ()

    @property
    def newest_job(self) -> int:
        return max((job.id for job in self.jobs), default=0)

    @property
    def can_rerun(self) -> bool:
        """GitLab's retry of a pipeline leaves its trigger jobs as they are."""
        red = [job for job in self.jobs if job.status in ("failed", "canceled")]
        stuck = [job for job in red if job.is_trigger]
        return len(red) > len(stuck) and all(
            job.allow_failure and job not in self.failed for job in stuck
        )


def find(forge: Forge, branch: str, sha: str, pusher: User | None) -> Pipeline | None:
    """The pipeline of the push itself.

    A Developer can start others on the same commit, with variables that change what jobs do.
    """
    for listed in forge.pipelines(branch):
        if (listed.sha, listed.ref, listed.source) == (sha, branch, "push"):
            pipeline = forge.pipeline(listed.id)
            if pipeline and (pusher is None or (pipeline.user and pipeline.user.id == pusher.id)):
                return pipeline
    return None


def discard(forge: Forge, branch: str) -> None:
    """Free the runners, and delete the branch."""
    for pipeline in forge.pipelines(branch):
        if pipeline.status not in _ENDED:
            forge.cancel(pipeline.id)
    forge.delete_branch(branch)


def overdue(branch: str, waited: float, has_appeared: bool, timeout: float) -> str:
    """Why to wait no longer, if so."""
    if not has_appeared and waited > APPEARS_WITHIN:
        return f"no pipeline appeared for {branch}; check the CI file's workflow rules"
    return f"the pipeline did not finish in {seconds(timeout)}" if waited > timeout else ""


def look(forge: Forge, pipeline: Pipeline, required: Sequence[str]) -> Judgement:
    attempts = forge.jobs(pipeline.id) if pipeline.status in _ENDED else []
    return judge(pipeline, attempts, required, forge.trace)


def judge(
    pipeline: Pipeline,
    attempts: Iterable[Job],
    required: Sequence[str],
    trace: Callable[[int], Trace],
) -> Judgement:
    ordered = sorted(attempts, key=lambda job: job.id)
    jobs = tuple({job.name: job for job in ordered}.values())
    retried = tuple(job for job in ordered if job.status == "failed" and job not in jobs)
    # A blocked pipeline leaves the later jobs as `created` for good.
    ended = _ENDED | {"created"} if pipeline.status == "manual" else _ENDED
    if pipeline.status not in _ENDED or any(job.status not in ended for job in jobs):
        return Judgement(Ending.RUNNING, "", pipeline, jobs)
    counted = [job for job in jobs if not job.allow_failure or _is_required(job, required)]
    red = [job for job in counted if job.status == "failed"]
    # The merge of the reports fails whenever a job before it did.
    red = [job for job in red if job.name != REPORT_JOB] or red
    unlucky = tuple(job for job in red if _is_machine(job, trace))
    failed = tuple(job for job in red if job not in unlucky)
    if any(job.status == "canceled" for job in counted):
        failed = tuple(job for job in failed if job.name != REPORT_JOB)
    if failed:
        ending, reason = Ending.FAILED, ""
    elif unlucky:
        ending, reason = Ending.MACHINE, "jobs failed through their machines"
    else:
        ending, reason = _without_failures(pipeline, counted, required)
    return Judgement(ending, reason, pipeline, jobs, failed, unlucky, retried)


def _without_failures(
    pipeline: Pipeline, jobs: Sequence[Job], required: Sequence[str]
) -> tuple[Ending, str]:
    if pipeline.yaml_errors:
        return Ending.FAILED, f"the CI file is not valid: {pipeline.yaml_errors}"
    if pipeline.status == "canceled" or any(job.status == "canceled" for job in jobs):
        return Ending.UNCLEAR, "the pipeline was cancelled"
    if pipeline.status != "success":
        words = {"skipped": "was skipped", "manual": "waits for a manual job"}
        return (
            Ending.UNCLEAR,
            f"the pipeline {words.get(pipeline.status, 'failed, but no job did')}",
        )
    if absent := [pattern for pattern in required if not _has_passed(pattern, jobs)]:
        return Ending.FAILED, f"required jobs did not run in full: {', '.join(absent)}"
    if not any(job.status == "success" for job in jobs):
        return Ending.FAILED, "no job ran"
    return Ending.PASSED, ""


def _has_passed(pattern: str, jobs: Sequence[Job]) -> bool:
    named = [job for job in jobs if _is_required(job, [pattern])]
    shards = {split_shard(job.name) for job in named}
    whole = {(name, index + 1, count) for name, _, count in shards for index in range(count)}
    return bool(named) and whole <= shards and all(job.status == "success" for job in named)


def _is_required(job: Job, required: Sequence[str]) -> bool:
    """`test` also names `test 1/2`, and `test: [a, b]` of a matrix."""
    names = {job.name, split_shard(job.name)[0], job.name.partition(": [")[0]}
    return any(matches(pattern, name) for pattern in required for name in names)


def _is_machine(job: Job, trace: Callable[[int], Trace]) -> bool:
    if (job.failure_reason or "").startswith(_MACHINE_REASONS):
        return True
    if job.is_trigger:
        return False
    # A failed clone, download or upload is a `script_failure` too.
    log = trace(job.id)
    # To other programs, 3 means something else.
    return log.outside_script or (job.name.startswith("harness:") and log.exit_code == Exit.MACHINE)
