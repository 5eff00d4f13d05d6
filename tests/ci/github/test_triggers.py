"""Which jobs run for each event."""

import pytest

from tests.ci.github.events import (
    MERGE_GROUP,
    SUITES,
    Event,
    comment,
    configure,
    dispatch,
    pull_request,
    push,
    run_requested,
    schedule,
)
from tests.support.project import Sandbox

CPU = {"harness:cpu:py3.12 1/2", "harness:cpu:py3.12 2/2"}
GPU, NIGHTLY = "harness:gpu-cuda12:py3.12", "harness:nightly:py3.12"
REPORT, WAKE, BOT, LINT = "harness:report", "harness:wake", "harness:bot", "lint / ruff"
RELEASE, GPU_REPORT = "harness:release", "harness:report:gpu"
WATCHED = {NIGHTLY, "harness:report:nightly"}
CHECKS = {*CPU, LINT, REPORT}
LABELLED = pull_request("labeled", label="gpu")

JOBS_OF_EVENTS = {
    "a request": (pull_request(), CHECKS),
    "a fork's branch named like a try": (pull_request(branch="bors/try/7-1"), CHECKS),
    "a fork's branch named like a batch": (pull_request(branch="bors/staging/1"), CHECKS),
    "a fork's branch named like a bisect": (pull_request(branch="bors/bisect/7-1"), CHECKS),
    "the merge queue": (MERGE_GROUP, CHECKS),
    "a push to main": (push("main"), CHECKS),
    "a push to another branch": (push("feature"), set()),
    "a push to a try's branch": (push("bors/try/7-1"), set()),
    "a manual dispatch": (dispatch("main"), {*CHECKS, WAKE}),
    "a manual dispatch that names a lock": (dispatch("feature", "gpu-cuda12"), {*CHECKS, WAKE}),
    "a try": (dispatch("bors/try/7-1"), {*CHECKS, GPU, WAKE}),
    "a narrowed try": (dispatch("bors/try/7-1", "gpu-cuda12"), {GPU, LINT, REPORT, WAKE}),
    "a try of the nightly": (dispatch("bors/try/7-1", "cpu", "nightly"), {*CHECKS, NIGHTLY, WAKE}),
    "a batch": (dispatch("bors/staging/1"), {*CHECKS, GPU, WAKE}),
    "a batch can't be narrowed": (dispatch("bors/staging/1", "nightly"), {*CHECKS, GPU, WAKE}),
    "a bisect": (dispatch("bors/bisect/7-1", "gpu-cuda12"), {f"{GPU}:bisect", WAKE}),
    "a bisect of no lock": (dispatch("bors/bisect/7-1"), {WAKE}),
    "the label": (LABELLED, {RELEASE, GPU, GPU_REPORT}),
    "another label": (pull_request("labeled", label="gpu-bug"), set()),
    "a push after the label": (pull_request("synchronize", label="gpu"), CHECKS),
    "the caches' schedule": (schedule("23 2 * * *"), {*CHECKS, RELEASE, GPU, GPU_REPORT}),
    "the watch's schedule": (schedule("23 4 * * *"), {*WATCHED, "harness:watch"}),
    "the watch on a branch": (dispatch("feature", file="harness-watch.yml"), WATCHED),
    "the bump's schedule": (schedule("0 5 * * 1"), {"harness:bump", "harness:propose"}),
    "the bump on a branch": (dispatch("feature", file="harness-bump.yml"), {"harness:bump"}),
    "the bot's schedule": (schedule("7,22,37,52 * * * *"), {BOT}),
    "the bot is woken": (dispatch("main", file="harness-bot.yml"), {BOT}),
    "the bot on a branch": (dispatch("bors/try/7-1", file="harness-bot.yml"), set()),
    "a command": (comment("Thanks!\nBors r+"), {BOT}),
    "another comment": (comment("Thanks!"), set()),
    "a command on an issue": (comment("bors try", on_request=False), set()),
    "a request's run begins": (run_requested("pull_request"), {BOT}),
    "a build's run begins": (run_requested("workflow_dispatch"), set()),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("project"))
    jobs, schedules = {"cpu": {"shards": 2}}, {"bump": "0 5 * * 1"}
    return configure(project, jobs=jobs, workflows=["lint.yml"], schedules=schedules)


@pytest.mark.parametrize(("event", "jobs"), JOBS_OF_EVENTS.values(), ids=JOBS_OF_EVENTS)
def test_an_event_runs_just_its_jobs(files, event, jobs):
    assert event.jobs(files) == jobs


def test_the_required_job_is_skipped_only_in_a_bisect_whatever_has_failed(files):
    """A skipped job counts as passed, and a bisect's commit is the head of no request."""
    skipped_for = {
        event.ref
        for event, _ in JOBS_OF_EVENTS.values()
        for workflow in event.workflows(files)
        if REPORT in (job.name for job in workflow.jobs)
        for failing in [(), {*CPU, GPU, LINT}]
        if REPORT not in event.jobs(files, failing)
    }
    assert skipped_for == {"refs/heads/bors/bisect/7-1"}


def test_the_required_job_runs_in_a_run_that_was_cancelled(files):
    [workflow] = pull_request().workflows(files)
    results = {job.id: "cancelled" for job in workflow.jobs}
    left = [job for job in workflow.jobs if workflow.should_run(job, results, is_cancelled=True)]
    assert [job.name for job in left] == [REPORT]


def test_a_label_from_someone_who_may_not_try_runs_no_gpu_job_and_is_not_green(files):
    assert LABELLED.jobs(files, failing={RELEASE}) == {RELEASE, GPU_REPORT}


def test_another_label_leaves_no_skipped_check_in_the_place_of_the_gpu_result(files):
    [workflow] = pull_request("labeled", label="bug").workflows(files)
    assert GPU_REPORT not in {name for job in workflow.jobs for name in (job.name, job.raw_name)}


def test_a_red_build_wakes_the_bot_and_a_red_watch_keeps_its_issue(files):
    assert WAKE in dispatch("bors/staging/1").jobs(files, failing={GPU, REPORT})
    assert "harness:watch" in schedule("23 4 * * *").jobs(files, failing=WATCHED)


def test_a_bump_that_failed_is_not_proposed(files):
    assert schedule("0 5 * * 1").jobs(files, failing={"harness:bump"}) == {"harness:bump"}


def test_a_gpu_suites_wheel_is_built_only_where_the_suite_may_run(project):
    files, wheel = configure(project, jobs={"gpu": {"wheel": "uv build"}}), f"{GPU}:wheel"
    assert wheel not in pull_request().jobs(files)
    assert LABELLED.jobs(files) == {RELEASE, wheel, GPU, GPU_REPORT}
    assert LABELLED.jobs(files, failing={RELEASE}) == {RELEASE, GPU_REPORT}
    assert {wheel, GPU, REPORT} & dispatch("bors/staging/1").jobs(files, {wheel}) == {wheel, REPORT}


def test_a_project_with_only_gpu_suites_runs_nothing_for_a_request(project):
    files = configure(project, {"gpu": SUITES["gpu"]})
    assert pull_request().workflows(files) == []
    assert dispatch("bors/try/7-1").jobs(files) == {GPU, REPORT, WAKE}


def test_the_label_and_the_default_branch_can_be_named(project):
    files = configure(project, label="ci: GPU", default_branch="trunk")
    assert (LABELLED.jobs(files), push("main").jobs(files)) == (set(), set())
    assert GPU in pull_request("labeled", label="ci: GPU").jobs(files)
    assert REPORT in push("trunk").jobs(files)
    assert LABELLED.workflows(configure(project, label="")) == []


def test_with_statuses_only_a_finished_status_or_a_command_starts_anything(project):
    files = configure(project, statuses=["ci/mirror"])
    assert Event("status", payload={"state": "failure"}).jobs(files) == {BOT}
    assert Event("status", payload={"state": "pending"}).jobs(files) == set()
    assert comment("bors try").jobs(files) == {BOT}
    assert pull_request().jobs(files) == set()


def test_without_the_bots_workflow_nothing_wakes_it(project):
    files = configure(project, bot_workflow=False)
    assert comment("bors try").jobs(files) == set()
    assert dispatch("bors/try/7-1").jobs(files) == {"harness:cpu:py3.12", GPU, REPORT}


def test_the_final_job_waits_for_each_of_the_projects_workflows_once(project):
    files = configure(project, workflows=["lint.yml", "lint.yaml", "lint.yml"])
    [workflow] = pull_request().workflows(files)
    [report] = [job for job in workflow.jobs if job.name == REPORT]
    own = [job.id for job in workflow.jobs if job.caller]
    assert [one for one in report.needs if "/" in one] == own
    assert len(own) == 2
