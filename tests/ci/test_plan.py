"""What holds for the jobs on every forge."""

import pytest

from harness.ci import names
from harness.ci.gitlab import matrix_of
from harness.ci.jobs import Event
from harness.ci.matrix import Selection
from harness.ci.plan import plan_jobs
from tests.support.forge.runners import CPU, GPU, REPORT
from tests.support.gitlab.scene import parse_project, project_files


@pytest.fixture
def jobs():
    files = project_files(pythons=["3.12"], jobs={"cpu": {"shards": 2}})
    plan = plan_jobs(matrix_of(parse_project(files["harness.yaml"])), shard="$SHARD")
    return {job.name: job for job in plan.jobs}


def test_a_gpu_job_runs_only_for_a_commit_that_a_member_asked_for(jobs):
    events = {event for job in jobs.values() if "gpu" in job.tags for event in job.events}
    assert events == {Event.TRY, Event.STAGING, Event.BISECT, Event.RELEASED}


def test_a_job_with_the_token_runs_on_a_schedule_and_restores_no_cache(jobs):
    with_token = [job for job in jobs.values() if job.needs_token]
    assert [job.events for job in with_token] == [(Event.BUMP_SCHEDULE,), (Event.BOT_SCHEDULE,)]
    assert not any(job.cache for job in with_token)


def test_the_final_job_follows_every_suite_whenever_one_runs(jobs):
    assert jobs[REPORT].is_final
    assert jobs[REPORT].needs == (CPU, GPU)
    final = jobs[REPORT].events + jobs[names.GPU_REPORT_JOB].events
    assert set(final) == {*jobs[CPU].events, *jobs[GPU].events}


def test_each_shard_writes_to_the_uploaded_folder_where_the_bot_looks(jobs):
    job = jobs[CPU]
    folder = names.shard_folder(names.lock_id_of(f"{CPU} 2/2"), 2)
    assert job.shards == 2
    assert f'--out "{folder}"' in job.command.replace("$SHARD", "2")
    assert folder == f"{job.artifacts.folder}/2"


def test_a_job_with_shards_asks_for_its_shard_and_no_other_job_does(jobs):
    assert '--shard "$SHARD/2"' in jobs[CPU].command
    assert "--shard" not in jobs[GPU].command


WIDE = """
pythons: ["3.14"]
suites:
  cpu:
    paths: [tests]
    pythons: ["3.14t"]
    platform: [x86_64-manylinux_2_28, aarch64-manylinux_2_28]
  nightly: {paths: [tests], resolution: nightly}
gitlab: {install: ./harness}
"""


def test_each_platform_has_a_job_that_refuses_any_other_runner():
    matrix = matrix_of(parse_project(WIDE))
    intel, arm = [job for job in plan_jobs(matrix, "1").jobs if "ci run cpu" in job.command]
    assert (intel.tags, arm.tags, arm.image) == ((), ("aarch64",), "python:3.14")
    assert "--python 3.14t --platform x86_64-manylinux_2_28 " in intel.command
    assert "--platform aarch64-manylinux_2_28 " in arm.command
    assert [names.lock_id_of(job.name) for job in (intel, arm)] == [intel.lock_id, arm.lock_id]
    assert not intel.lock_id.matches(arm.lock_id)


def test_a_nightly_job_runs_on_its_schedule_or_by_name_and_holds_up_no_landing():
    matrix = matrix_of(parse_project(WIDE))
    jobs = {job.name: job for job in plan_jobs(matrix, "1").jobs}
    nightly = "harness:nightly:py3.14"
    assert jobs[nightly].events == (Event.NAMED_TRY, Event.WATCH_SCHEDULE)
    assert jobs[names.NIGHTLY_REPORT_JOB].needs == (nightly,)
    assert Event.WATCH_SCHEDULE not in jobs[REPORT].events
    assert nightly not in matrix.required_jobs()
    assert matrix.required_jobs(matrix.scope_for(Selection(("nightly",))).locks) == (
        nightly,
        REPORT,
    )
