"""Judging a pipeline, given in GitLab's words so that their translation is tested too."""

import pytest

from harness.forge.gitlab.payloads import Job, Pipeline
from harness.forge.pipelines import Ending, judge
from harness.forge.values import JobExit

CPU, REPORT = "harness:cpu:py3.12", "harness:report"


def ending(status, *jobs, required=(CPU,), code=1, **pipeline):
    """A job is (name, status), then its failure reason, then whether it may fail."""
    made = [
        Job(number, job[0], job[1], job[3:] == (True,), job[2] if job[2:] else None).translate()
        for number, job in enumerate(jobs, 1)
    ]
    return judge(
        Pipeline(1, "a", "b", status, **pipeline).translate(),
        made,
        required,
        lambda _: JobExit(code),
    ).ending


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("success", Ending.PASSED),
        *((status, Ending.UNCLEAR) for status in ("failed", "canceled", "skipped", "manual")),
        *(
            (status, Ending.RUNNING)
            for status in (
                *("created", "waiting_for_resource", "preparing", "waiting_for_callback"),
                *("pending", "running", "canceling", "scheduled", "of_a_later_gitlab"),
            )
        ),
    ],
)
def test_only_success_is_a_pass_even_if_every_job_passed(status, expected):
    assert ending(status, (CPU, "success")) is expected


@pytest.mark.parametrize(
    "jobs",
    [
        [],
        [("other", "success")],
        [(CPU, "skipped")],
        [(CPU, "manual", None, True)],
        [(CPU, "failed", "script_failure", True)],
        [(f"{CPU} 1/3", "success"), (f"{CPU} 3/3", "success")],
        [(f"{CPU}:bisect", "success")],
    ],
)
def test_a_green_pipeline_without_its_required_job_in_full_has_failed(jobs):
    assert ending("success", *jobs) is Ending.FAILED


def test_a_required_name_covers_shards_and_matrices_and_takes_a_wildcard():
    jobs = [(name, "success") for name in ("a 1/2", "a 2/2", "b: [x, y]", "docs-html")]
    assert ending("success", *jobs, required=("a", "b", "docs-*")) is Ending.PASSED


def test_with_nothing_required_some_job_must_still_pass():
    assert ending("success", ("a", "manual", None, True), required=()) is Ending.FAILED


def test_a_job_behind_a_manual_one_does_not_keep_the_pipeline_running():
    jobs = [("gate", "manual"), (CPU, "created")]
    assert ending("manual", *jobs) is Ending.UNCLEAR
    assert ending("manual", *jobs, ("other", "running")) is Ending.RUNNING
    assert ending("failed", *jobs) is Ending.RUNNING


def test_the_last_attempt_of_a_job_counts():
    assert ending("success", (CPU, "failed"), (CPU, "success")) is Ending.PASSED
    assert ending("success", (CPU, "success"), (CPU, "pending")) is Ending.RUNNING


def test_a_job_that_may_fail_and_is_not_required_is_ignored():
    assert ending("success", (CPU, "success"), ("x", "failed", None, True)) is Ending.PASSED


@pytest.mark.parametrize(
    ("job", "code", "expected"),
    [
        ((CPU, "failed", "script_failure"), 3, Ending.MACHINE),
        ((CPU, "failed", "script_failure"), 2, Ending.FAILED),
        (("pytest", "failed", "script_failure"), 3, Ending.FAILED),
        ((CPU, "failed", "runner_system_failure"), None, Ending.MACHINE),
        ((CPU, "failed", "stuck_pending_no_matching_runners"), None, Ending.MACHINE),
        ((CPU, "failed", "job_execution_timeout"), None, Ending.MACHINE),
    ],
)
def test_a_failure_is_the_machines_by_its_reason_or_by_exit_code_3(job, code, expected):
    assert ending("failed", job, (REPORT, "failed", "script_failure"), code=code) is expected


def test_a_real_failure_counts_beside_a_bad_runner_or_a_cancelled_job():
    red = ("lint", "failed", "script_failure")
    assert ending("failed", (CPU, "failed", "runner_system_failure"), red) is Ending.FAILED
    assert ending("canceled", (CPU, "canceled"), red) is Ending.FAILED


def test_the_report_job_is_to_blame_only_when_no_other_is():
    red = (REPORT, "failed", "script_failure")
    assert ending("failed", (CPU, "success"), red) is Ending.FAILED
    assert ending("failed", (CPU, "canceled"), red) is Ending.UNCLEAR


def test_an_invalid_ci_file_is_the_commits_fault():
    assert ending("failed", yaml_errors="jobs:x config should implement a script") is Ending.FAILED
