"""`bors r+`, as conversations."""

import pytest

from harness.bot import merge_queue
from tests.support.forge.runners import CPU, GPU, REPORT, Exit, failing
from tests.support.gitlab.scene import in_memory, project_files


@pytest.mark.slow
def test_the_target_fast_forwards_to_the_very_commit_that_passed(gitlab):
    base = gitlab.head()
    iid = gitlab.open({"a": "1"}, title="Fix [SKIP CI] it")
    assert "approved by `developer`" in gitlab.ask(iid, "bors r=developer")
    [pipeline] = gitlab.running()
    assert gitlab.head() == base
    gitlab.finish()
    assert gitlab.moves == [("bot", base, pipeline.sha)]
    assert gitlab.merged() == [iid]
    assert "Landed" in gitlab.last(iid)
    assert "Approved-by: developer" in gitlab.repo.message(pipeline.sha)


@pytest.mark.slow
def test_a_red_batch_is_split_until_the_culprit_is_found_and_the_rest_land(gitlab):
    gitlab.approve({"a": "1"}, {"b": "2"}, {"c": "bad"}, {"d": "4"})
    gitlab.drain()
    assert gitlab.merged() == [1, 2, 4]
    assert "Build failed" in gitlab.last(3)
    assert [pipeline.status for pipeline in gitlab.builds()] == ["failed", "success"] * 2


@pytest.mark.slow
def test_a_target_that_moved_is_tested_again(gitlab):
    [iid] = gitlab.approve({"a": "clash 1"})
    gitlab.poll()
    moved = gitlab.commit("main", {"b": "clash 1"})
    gitlab.finish()
    assert gitlab.head() == moved
    gitlab.finish()
    assert "Build failed" in gitlab.last(iid)


@pytest.mark.slow
def test_a_target_that_moves_just_before_the_push_is_not_overwritten(gitlab):
    gitlab.approve({"a": "1"})
    gitlab.poll()
    gitlab.run(gitlab.running()[0], gitlab.by_files)

    def meanwhile(method, path, act):
        if path.endswith("/merge_requests/1") and not gitlab.moves:
            gitlab.commit("main", {"b": "2"})
        return act()

    gitlab.intercept = meanwhile
    assert "main has moved" in gitlab.bot.poll()[0].message
    gitlab.drain()
    assert {"a", "b"} <= set(gitlab.repo.files(gitlab.head()))
    assert [pipeline.status for pipeline in gitlab.builds()] == ["success", "success"]


@pytest.mark.slow
def test_a_push_cancels_the_approval_even_after_the_build_passed(gitlab):
    gitlab.approve({"a": "1"}, {"b": "2"})
    gitlab.poll()
    gitlab.push(1, {"a": "unreviewed"})
    gitlab.finish()
    assert "Cancelled the approval: the request has moved on" in gitlab.last(1)
    gitlab.finish()
    assert gitlab.merged() == [2]
    assert "a" not in gitlab.repo.files(gitlab.head())


@pytest.mark.slow
def test_of_two_requests_that_conflict_the_first_lands(gitlab):
    gitlab.approve({"shared.txt": "first\n"}, {"shared.txt": "second\n"})
    gitlab.drain()
    assert gitlab.merged() == [1]
    assert "The approval is withdrawn.\n\n- `shared.txt`" in gitlab.last(2)


@pytest.mark.slow
def test_a_bad_runner_is_named_and_retried_and_the_request_lands(gitlab):
    [iid] = gitlab.approve({"a": "1"})
    gitlab.poll()
    gitlab.finish(failing(GPU, code=3, runner="no-driver"))
    assert "does not count against this request" in gitlab.last(iid)
    assert "`no-driver`" in gitlab.last(iid)
    gitlab.finish()
    assert gitlab.merged() == [iid]
    assert len(gitlab.builds()) == 1


@pytest.mark.slow
def test_a_landing_that_gitlab_refuses_is_said_once_and_happens_after_the_repair(gitlab):
    gitlab.protected["main"] = (0, 40)
    [iid] = gitlab.approve({"a": "1"})
    gitlab.poll()
    gitlab.run(gitlab.running()[0], gitlab.by_files)
    for _ in range(2):
        assert "not allowed to push" in gitlab.bot.poll()[0].message
    assert sum("refuses the push" in answer for answer in gitlab.answers(iid)) == 1
    gitlab.protected["main"] = (40, 40)
    gitlab.poll()
    assert gitlab.merged() == [iid]


def test_of_two_requests_that_fail_only_together_the_first_lands(quick):
    quick.approve({"a": "clash 1"}, {"b": "clash 1"})
    quick.drain()
    assert quick.merged() == [1]
    assert "Build failed" in quick.last(2)


def test_priority_and_single_shape_the_batches(quick):
    quick.approve(*({name: "1"} for name in "abcd"))
    quick.say(4, "bors p=5")
    quick.say(2, "bors single")
    quick.drain()
    subjects = [quick.repo.message(pipeline.sha).split("\n")[0] for pipeline in quick.builds()]
    assert subjects == ["Merge !4 into main", "Merge !1 !3 into main", "Merge !2 into main"]


def test_an_r_minus_that_arrives_during_the_last_poll_still_stops_the_landing(quick):
    [iid] = quick.approve({"a": "1"})
    quick.poll()

    def meanwhile(method, path, act):
        if path.endswith("/bridges"):
            quick.say(iid, "bors r-", "author")
        return act()

    quick.intercept = meanwhile
    quick.finish()
    assert "Cancelled the approval" in quick.last(iid)
    assert not quick.moves


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"state": "closed"}, "was closed"),
        ({"draft": True}, "a draft again"),
        ({"target": "release"}, "no longer targets"),
    ],
)
def test_a_request_that_is_taken_away_does_not_land_and_needs_a_new_approval(quick, change, cause):
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    quick.change(iid, **change)
    quick.finish()
    assert cause in quick.last(iid)
    quick.poll()
    quick.change(iid, state="opened", draft=False, target="main")
    quick.drain()
    assert not quick.moves
    assert len(quick.answers(iid)) == 2


def cancel(gitlab):
    gitlab.cancel(gitlab.running()[0])


def skip(gitlab):
    vars(gitlab.running()[0]).update(status="skipped", attempts=[])


def lose(gitlab):
    gitlab.pipelines.clear()
    gitlab.tick(601)


def dawdle(gitlab):
    gitlab.tick(4 * 3600 + 1)


@pytest.mark.parametrize(
    ("mishap", "said"),
    [(cancel, "cancelled"), (skip, "skipped"), (lose, "no pipeline"), (dawdle, "did not finish")],
)
def test_a_pipeline_without_an_answer_is_no_pass_and_no_rejection(quick, mishap, said):
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    mishap(quick)
    quick.poll()
    assert said in quick.last(iid)
    assert "The approval stands" in quick.last(iid)
    assert not quick.moves
    assert not quick.running()
    quick.tick(merge_queue.PAUSE + 1)
    quick.drain()
    assert quick.merged() == [iid]


def test_machines_that_keep_failing_exhaust_the_limit_but_never_the_approval(quick):
    [iid] = quick.approve({"a": "1"})
    for _ in range(10):
        quick.tick(3 * 3600)
        quick.poll()
        while quick.running():
            quick.finish(failing(GPU, reason="runner_system_failure"))
    assert len(quick.builds()) == merge_queue.MAX_SETBACKS
    assert sum(job.name == GPU for job in quick.builds()[0].attempts) == 3
    assert not any("Build failed" in answer for answer in quick.answers(iid))
    assert "only after `bors retry`" in quick.last(iid)
    quick.ask(iid, "bors retry")
    quick.finish()
    assert quick.merged() == [iid]


@pytest.mark.parametrize("target_moves", [False, True])
def test_retry_reruns_the_failed_jobs_only_while_the_merge_is_the_same(quick, target_moves):
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    quick.finish(failing(CPU))
    if target_moves:
        quick.commit("main", {"b": "2"})
    assert "may not" in quick.ask(iid, "bors retry", "developer")
    quick.ask(iid, "bors retry")
    pending = [job for job in quick.running()[0].jobs if job.status == "pending"]
    assert len(pending) == (5 if target_moves else 2)
    quick.finish()
    assert quick.merged() == [iid]


def test_retry_does_not_bring_back_an_approval_after_r_minus_or_a_push(quick):
    quick.approve({"a": "bad"}, {"b": "bad"})
    quick.drain()
    quick.ask(1, "bors r-")
    quick.push(2, {"b": "unreviewed"})
    for iid in (1, 2):
        assert "Nothing was done" in quick.ask(iid, "bors retry")
    assert not quick.running()


@pytest.mark.parametrize(
    "changes",
    [
        {".gitlab-ci.yml": "fine: {script: ['true']}"},
        {".gitlab-ci.yml": f"include: [local: .gitlab/harness.yml]\n'{GPU}': {{rules: []}}"},
        project_files(suites={"cpu": {"paths": ["tests"]}}, optional=["*"]),
    ],
    ids=["replaced", "one job off", "settings too"],
)
def test_a_request_that_drops_a_required_job_does_not_land(quick, changes):
    [iid] = quick.approve(changes)
    quick.drain()
    assert quick.builds()[0].status == "success"
    assert "required jobs did not run" in quick.last(iid)
    assert not quick.moves


def test_a_python_is_dropped_in_two_requests(quick):
    for changes in (project_files(optional=["*:py3.11"]), project_files(pythons=["3.12"])):
        quick.approve(changes)
        quick.drain()
    assert quick.merged() == [1, 2]


def test_a_project_can_require_jobs_of_its_own_instead():
    files = project_files(required=["unit"], optional=["harness:*"], trigger="robot")
    gitlab = in_memory(files | {".gitlab-ci.yml": "unit: {script: [make]}"})
    iid = gitlab.open({"a": "1"})
    assert gitlab.ask(iid, "bors r+") == ""
    gitlab.ask(iid, "robot r+")
    gitlab.finish()
    assert gitlab.merged() == [iid]


def test_a_failed_trigger_job_is_the_requests_failure(quick):
    ci = "include: [local: .gitlab/harness.yml]\ndownstream: {trigger: group/other}"
    [iid] = quick.approve({".gitlab-ci.yml": ci})
    quick.poll()
    quick.finish(lambda _, job: Exit(int(job.name == "downstream"), "unknown_failure"))
    assert "Build failed" in quick.last(iid)
    assert REPORT not in quick.last(iid)


@pytest.mark.parametrize("command", ["r+", "try"])
def test_retry_builds_anew_after_a_failed_trigger_job_which_gitlab_would_not_rerun(quick, command):
    ci = "include: [local: .gitlab/harness.yml]\ndownstream: {trigger: group/other}"
    iid = quick.open({".gitlab-ci.yml": ci})
    quick.ask(iid, f"bors {command}")
    quick.finish(lambda _, job: Exit(int(job.name == "downstream"), "unknown_failure"))
    quick.ask(iid, "bors retry")
    quick.finish()
    statuses = [pipeline.status for pipeline in quick.builds()]
    assert (statuses[0], statuses[-1]) == ("failed", "success")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sections", "lands"),
    [
        (("get_sources", "upload_artifacts_on_failure"), True),
        (("get_sources", "step_script", "upload_artifacts_on_success"), True),
        (("get_sources", "step_script", "upload_artifacts_on_failure"), False),
        ((), False),
    ],
    ids=["the clone failed", "the upload failed", "the script failed", "the log does not say"],
)
def test_a_script_failure_outside_the_script_is_the_machines(gitlab, sections, lands):
    [iid] = gitlab.approve({"a": "1"})
    gitlab.poll()
    gitlab.finish(failing(GPU, sections=sections, output="A long log\n" * 20_000))
    gitlab.drain()
    assert gitlab.merged() == ([iid] if lands else [])
