"""Downloads the reports of a pipeline or a job, for the commands that take a RUN."""

import shutil
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import write_atomic
from harness.ci import names
from harness.forge.interface import Forge
from harness.forge.values import Job
from harness.runs.store import REPORT

MAX_REPORT_BYTES = 256 * 2**20


def fetch_reports(forge: Forge, pipeline: int | None, job: int | None, folder: Path) -> None:
    """Fill a folder with the report of a job, or else with that of a whole pipeline.

    A pipeline is taken by its merged report, which alone knows what is missing from it.
    """
    shutil.rmtree(folder, ignore_errors=True)
    chosen = _one_job(forge, job) if job else _merging_job(forge, pipeline or 0)
    path = f"{names.folder_of(chosen.name)}/{REPORT}"
    if not chosen.status.has_ended:
        raise InputError(f"the job {chosen.name} has not ended", f"wait for {chosen.url}")
    if (data := forge.artifact(chosen.id, path, MAX_REPORT_BYTES)) is None:
        raise InputError(
            f"the job {chosen.name} has no report: it left none, or its upload has expired",
            f"read its log at {chosen.url}, or give the address of another job",
        )
    write_atomic(folder / REPORT, data)


def _one_job(forge: Forge, job_id: int) -> Job:
    if (job := forge.job(job_id)) is None:
        raise InputError(f"the project has no job {job_id}", "check the address and the token")
    if not (names.lock_id_of(job.name) or names.is_report_job(job.name)):
        raise InputError(f"the job {job.name} runs no suite", "give the address of one that does")
    return job


def _merging_job(forge: Forge, pipeline_id: int) -> Job:
    if (pipeline := forge.pipeline(pipeline_id)) is None:
        fix = "check the address and the token"
        raise InputError(f"the project has no pipeline {pipeline_id}", fix)
    attempts = sorted(forge.jobs(pipeline_id), key=lambda job: job.id)
    merging = [job for job in attempts if names.is_report_job(job.name)]
    # A suite's job that is being run again outdates the merged report.
    is_busy = any(names.lock_id_of(job.name) and not job.status.has_ended for job in attempts)
    if merging and not is_busy:
        return merging[-1]
    if not pipeline.status.has_ended:
        raise InputError(f"pipeline {pipeline_id} has not ended", "wait, or name one of its jobs")
    raise InputError(
        f"pipeline {pipeline_id} has no job that merged the reports of its latest jobs",
        "give the address of one of its jobs",
    )
