"""Reads what a pipeline's jobs have uploaded: the reports of runs, and what searches have found.

The code of a request wrote these files, so they are not trusted. Each is limited in size, and one
that is absent or makes no sense is passed over. They explain a judgement, and never turn it
into a pass.
"""

import contextlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import msgspec

from harness.base.errors import Exit
from harness.bench.result import Bench
from harness.bisect.result import BriefBisection
from harness.ci import names
from harness.forge.interface import Forge, Refused, Unavailable
from harness.forge.pipelines import Ending, Judgement, last_attempts
from harness.forge.values import Job, PipelineId, Status
from harness.model import LockId, Run, Sanitizer
from harness.runs import diff
from harness.runs.merge import Merged, merge_runs, single
from harness.runs.report_json import read_report
from harness.why.result import BriefWhy

MAX_REPORT_BYTES = 32 * 2**20
MAX_RESULT_BYTES = 4 * 2**20
#: Without a merged report, the reports of this many failed jobs are read.
MAX_REPORTS = 3
MAX_RUNS = 200
#: The answers of `harness why` are looked for in this many failed jobs.
MAX_EXPLAINED_JOBS = 10

T = TypeVar("T")


@dataclass(frozen=True)
class ReportFolder:
    """The folder, among a job's artifacts, that holds its reports."""

    job: Job
    path: str


def merged_folders(judgement: Judgement) -> list[ReportFolder]:
    """Return the folder of the merged report, if the pipeline has the job that writes it."""
    jobs = [job for job in judgement.jobs if job.name == names.REPORT_JOB]
    return [ReportFolder(job, names.MERGED_FOLDER) for job in jobs]


def failed_folders(judgement: Judgement) -> list[ReportFolder]:
    """Return the folder of each suite's job that failed through the commit."""
    return [
        ReportFolder(job, names.shard_folder(lock_id, names.split_shard(job.name).number))
        for job in judgement.failed
        if (lock_id := names.lock_id_of(job.name))
    ]


def red_reports(forge: Forge, judgement: Judgement) -> dict[ReportFolder, Merged]:
    """Return the merged report of a failed pipeline, or else those of a few of its failed jobs."""
    if not judgement.failed:
        return {}
    for folders in (merged_folders(judgement), failed_folders(judgement)[:MAX_REPORTS]):
        if found := {folder: report for folder in folders if (report := read_red(forge, folder))}:
            return found
    return {}


def read_bisection(forge: Forge, job: Job) -> BriefBisection | None:
    """Return what a bisect job found, or None if it left nothing that can be read."""
    return _read_result(forge, job, f"{names.BISECT_FOLDER}/bisect.json", BriefBisection)


def read_bench(forge: Forge, judgement: Judgement) -> tuple[Job, Bench] | None:
    """Return the job that has compared benchmarks and its result, if that agrees with its end."""
    for job in (job for job in judgement.jobs if names.is_bisect_job(job.name)):
        found = _read_result(forge, job, f"{names.BISECT_FOLDER}/bench.json", Bench)
        if found and (job.status is Status.PASSED) == (found.exit_code is Exit.OK):
            return job, found
    return None


def read_why(forge: Forge, folder: ReportFolder) -> BriefWhy | None:
    """Return what `harness why` found in a job, or None if it left nothing that can be read."""
    return _read_result(forge, folder.job, f"{folder.path}/{names.WHY_JSON}", BriefWhy)


def explanations(forge: Forge, judgement: Judgement) -> dict[ReportFolder, BriefWhy]:
    """Return the answers of those failed jobs that have run `harness why` by themselves."""
    folders = [
        ReportFolder(red.job, f"{red.path}/{names.WHY_SUBFOLDER}")
        for red in failed_folders(judgement)[:MAX_EXPLAINED_JOBS]
    ]
    return {folder: found for folder in folders if (found := read_why(forge, folder))}


def first_red_report(
    forge: Forge, pipeline: PipelineId, lock_id: LockId, limit: int
) -> tuple[Job, str] | None:
    """Return a lock's first failed job with a red report of at most `limit` bytes, and its text."""
    for job in last_attempts(forge.jobs(pipeline)).values():
        if job.status is Status.FAILED and names.lock_id_of(job.name) == lock_id:
            folder = names.shard_folder(lock_id, names.split_shard(job.name).number)
            data = _download(forge, job, f"{folder}/report.json", limit)
            if (report := _parse(data)) and report.exit_code == Exit.CODE:
                return job, data.decode(errors="replace")
    return None


def _read_result(forge: Forge, job: Job, path: str, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(_download(forge, job, path, MAX_RESULT_BYTES), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def lost_tests(
    forge: Forge, judgement: Judgement, target: str, base: str
) -> dict[str, dict[str, str]]:
    """Return, by lock, the tests that pass on the target and that a pipeline no longer runs.

    The target's results are those of its own pipeline for the commit `base`. If that left no merged
    report, or has no job for a lock, nothing is known.
    """
    if judgement.ending not in (Ending.PASSED, Ending.FAILED) or not merged_folders(judgement):
        return {}
    try:
        pipeline = forge.find_pipeline(target, base, None)
        jobs = sorted(forge.jobs(pipeline.id), key=lambda job: job.id) if pipeline else []
    except (Unavailable, Refused):
        return {}
    before = merged_runs(forge, jobs)
    after = merged_runs(forge, judgement.jobs) if before else {}
    return {
        name: lost
        for name, run in after.items()
        if name in before and (lost := diff.lost_tests(before[name], run))
    }


def require_sanitizer(forge: Forge, judgement: Judgement, mode: Sanitizer | None) -> Judgement:
    """Take a pass back unless the merged report shows that each GPU suite ran under a sanitizer.

    The jobs may install a harness that is too old to know what was asked of it.
    """
    if judgement.ending is not Ending.PASSED or not (mode and mode.tools):
        return judgement
    runs = merged_runs(forge, judgement.jobs).values()
    modes = [run.environment.sanitize for run in runs if run.environment.cuda is not None]
    if modes and all(one.includes(mode) for one in modes):
        return judgement
    reason = (
        f"the jobs passed, but not under the sanitizer {mode}; have them install a newer harness"
        if modes
        else f"the jobs passed, but no report shows that they ran under the sanitizer {mode}"
    )
    return replace(judgement, ending=Ending.UNCLEAR, reason=reason)


def merged_runs(forge: Forge, jobs: Sequence[Job]) -> dict[str, Run]:
    """Return the runs that the last attempt at the report's job merged, by their locks' names."""
    for job in reversed(jobs):
        if names.is_report_job(job.name):
            report = _read(forge, ReportFolder(job, names.MERGED_FOLDER))
            return report.runs if report else {}
    return {}


def read_red(forge: Forge, folder: ReportFolder) -> Merged | None:
    """Return a folder's report if it is red. A green one under a red pipeline would mislead."""
    report = _read(forge, folder)
    return report if report and report.exit_code else None


def _read(forge: Forge, folder: ReportFolder) -> Merged | None:
    return _parse(_download(forge, folder.job, f"{folder.path}/report.json", MAX_REPORT_BYTES))


def _parse(data: bytes) -> Merged | None:
    # A report of the right shape can still hold anything, and none may stop the queue.
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(Exception):
        path = Path(scratch, "report.json")
        path.write_bytes(data)
        runs, is_merged = read_report(path)
        if len(runs) > MAX_RUNS:
            return None
        return merge_runs(runs) if is_merged else single(runs[0])
    return None


def _download(forge: Forge, job: Job, path: str, limit: int) -> bytes:
    """Return a file that a job uploaded, or no bytes if it can't be had."""
    try:
        return forge.artifact(job.id, path, limit) or b""
    except (Unavailable, Refused):
        return b""
