"""Issues, and what the client makes of failed jobs and pipelines."""

import pytest

from harness.ci import names
from harness.ci.gitlab import CI_FILE, INCLUDE
from harness.forge.pipelines import Ending, fetch_and_judge
from harness.forge.values import JobExit
from tests.support.forge.runners import CPU, failing
from tests.support.gitlab.scene import in_memory, project_files
from tests.support.gitlab.world import LOG_LIMIT, OtherProject

EXIT_FILE = f"{names.folder_of(CPU)}/{names.EXIT_FILE}"


def judged(gitlab, runner=None, changes=None):
    """Return the judgement of a build of main, with some files changed."""
    sha = gitlab.repo.commit(gitlab.head(), changes or {}, "Build")
    pipeline, forge = gitlab.start_pipeline("bors/staging/1", sha, "bot"), gitlab.bot.forge
    if runner:
        gitlab.run(pipeline, runner)
    return fetch_and_judge(forge, forge.pipeline(pipeline.id), [CPU])


def test_an_issue_is_opened_updated_and_closed_and_those_of_others_are_not_ours(gitlab):
    forge = gitlab.bot.forge
    gitlab.open_issue("Red", "Somebody else's")
    first, second = forge.create_issue("Red", "One"), forge.create_issue("Empty", "")
    assert forge.own_issues() == [first, second]
    assert (first.number, first.url) == (2, f"{gitlab.url}/group/project/-/issues/2")
    forge.update_issue(2, "Still red", "Two")
    forge.comment_on_issue(2, "Green again")
    forge.close_issue(2)
    issue = gitlab.issues[2]
    assert (issue.title, issue.body, issue.edits, issue.state) == ("Still red", "Two", 1, "closed")
    assert [note.body for note in issue.notes] == ["Green again"]
    assert forge.own_issues() == [second]


def test_a_job_is_found_by_its_id(quick):
    [job] = judged(quick, failing(CPU)).failed
    assert quick.bot.forge.job(job.id) == job
    assert quick.bot.forge.job(1) is None


def test_the_exit_file_tells_a_machines_fault_though_the_log_was_cut(quick):
    runner = failing(CPU, code=3, output="x" * LOG_LIMIT, artifacts={EXIT_FILE: b"3\n"})
    assert judged(quick, runner).ending is Ending.MACHINE
    assert "exit code" not in quick.pipelines[0].job(CPU).trace
    assert not [call for call in quick.calls if call.endswith("/trace")]


@pytest.mark.parametrize("data", [None, b"", b"0\n", b"three", b"\xff", b"3" * 100])
def test_without_a_usable_exit_file_the_log_is_read(quick, data):
    judgement = judged(quick, failing(CPU, code=4, artifacts={EXIT_FILE: data}))
    assert quick.bot.forge.job_exit(judgement.machine_failed[0]) == JobExit(4)


@pytest.mark.parametrize(
    "reason",
    [
        "job_execution_timeout",
        "job_execution_server_timeout",
        "server_timeout_running",
        "server_timeout_canceling",
        "missing_dependency_failure",
    ],
)
def test_a_time_limit_or_a_lost_artifact_is_no_evidence_against_the_commit(quick, reason):
    assert judged(quick, failing(CPU, reason=reason)).ending is Ending.MACHINE


def test_an_include_that_the_bot_cannot_read_counts_only_against_the_request_that_adds_it():
    with_include = {CI_FILE: INCLUDE + "  - {project: tools/ci, file: all.yml}\n"}
    gitlab = in_memory(project_files())
    gitlab.other_projects["tools/ci"] = OtherProject(("maintainer",), {"all.yml": ".a: {}"})
    assert judged(gitlab, changes=with_include).ending is Ending.FAILED
    gitlab.commit("main", with_include)
    assert judged(gitlab).ending is Ending.UNCLEAR


@pytest.mark.parametrize(
    ("version", "asked"),
    [
        ((19, 1), ["trigger_jobs", "bridges", "bridges"]),
        ((19, 2), ["trigger_jobs", "trigger_jobs"]),
    ],
)
def test_trigger_jobs_are_listed_under_the_newest_name_that_the_server_has(quick, version, asked):
    quick.version = version
    quick.commit("main", {CI_FILE: INCLUDE + "child: {trigger: other/project}\n"})

    def triggers():
        return [job.name for job in quick.bot.forge.jobs(quick.pipelines[0].id) if job.is_trigger]

    assert triggers() == triggers() == ["child"]
    endings = [call.rpartition("/")[2] for call in quick.calls]
    assert [word for word in endings if word in ("trigger_jobs", "bridges")] == asked
    quick.version = (20, 0)
    assert triggers() == ["child"]
