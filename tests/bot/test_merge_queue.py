"""`bors r+`, as conversations."""

import re

import pytest

from harness.bot import merge_queue
from tests.support.forge.fixtures import only
from tests.support.forge.runners import CPU, GPU, REPORT, Exit, failing
from tests.support.forge.scene import BUILD, only_job


@pytest.mark.slow
def test_the_target_fast_forwards_to_the_very_commit_that_passed(hosted):
    base = hosted.head()
    iid = hosted.open({"a": "1"}, title="Fix [SKIP CI] it")
    assert "approved by `developer`" in hosted.ask(iid, "bors r=developer")
    [pipeline] = hosted.running()
    assert hosted.head() == base
    hosted.finish()
    assert hosted.moves == [("bot", base, pipeline.sha)]
    assert hosted.merged() == [iid]
    assert "Landed" in hosted.last(iid)
    assert "Approved-by: developer" in hosted.repo.message(pipeline.sha)


@pytest.mark.slow
def test_a_red_batch_is_split_until_the_culprit_is_found_and_the_rest_land(hosted):
    hosted.approve({"a": "1"}, {"b": "2"}, {"c": "bad"}, {"d": "4"})
    hosted.drain()
    assert hosted.merged() == [1, 2, 4]
    assert "Build failed" in hosted.last(3)
    assert [pipeline.status for pipeline in hosted.builds()] == ["failed", "success"] * 2


@pytest.mark.slow
def test_a_target_that_moved_is_tested_again(hosted):
    [iid] = hosted.approve({"a": "clash 1"})
    hosted.poll()
    moved = hosted.commit("main", {"b": "clash 1"})
    hosted.finish()
    assert hosted.head() == moved
    hosted.finish()
    assert "Build failed" in hosted.last(iid)


@pytest.mark.slow
def test_a_target_that_moves_just_before_the_push_is_not_overwritten(hosted):
    hosted.approve({"a": "1"})
    hosted.poll()
    hosted.run(hosted.running()[0], hosted.by_files)

    def meanwhile(method, path, act):
        if path.endswith(("/merge_requests/1", "/pulls/1")) and not hosted.moves:
            hosted.commit("main", {"b": "2"})
        return act()

    hosted.intercept = meanwhile
    assert "main has moved" in hosted.bot.poll()[0].message
    hosted.drain()
    assert {"a", "b"} <= set(hosted.repo.files(hosted.head()))
    assert [pipeline.status for pipeline in hosted.builds()] == ["success", "success"]


@pytest.mark.slow
def test_a_push_cancels_the_approval_even_after_the_build_passed(hosted):
    hosted.approve({"a": "1"}, {"b": "2"})
    hosted.poll()
    hosted.push(1, {"a": "unreviewed"})
    hosted.finish()
    assert "Cancelled the approval: the request has moved on" in hosted.last(1)
    hosted.finish()
    assert hosted.merged() == [2]
    assert "a" not in hosted.repo.files(hosted.head())


@pytest.mark.slow
def test_of_two_requests_that_conflict_the_first_lands(hosted):
    hosted.approve({"shared.txt": "first\n"}, {"shared.txt": "second\n"})
    hosted.drain()
    assert hosted.merged() == [1]
    assert "The approval is withdrawn.\n\n- `shared.txt`" in hosted.last(2)


@pytest.mark.slow
def test_a_bad_runner_is_named_and_retried_and_the_request_lands(hosted):
    [iid] = hosted.approve({"a": "1"})
    hosted.poll()
    hosted.finish(failing(GPU, code=3, runner="no-driver"))
    assert "does not count against this request" in hosted.last(iid)
    assert "`no-driver`" in hosted.last(iid)
    hosted.finish()
    assert hosted.merged() == [iid]
    assert len(hosted.builds()) == 1


@pytest.mark.slow
def test_a_landing_that_the_forge_refuses_is_said_once_and_happens_after_the_repair(hosted):
    with hosted.target_locked():
        [iid] = hosted.approve({"a": "1"})
        hosted.poll()
        hosted.run(hosted.running()[0], hosted.by_files)
        for _ in range(2):
            assert re.search("not allowed to push|rule violations", hosted.bot.poll()[0].message)
    assert sum("refuses the push" in answer for answer in hosted.answers(iid)) == 1
    hosted.poll()
    assert hosted.merged() == [iid]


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
    expected = ["Merge !4 into main", "Merge !1 !3 into main", "Merge !2 into main"]
    assert subjects == [subject.replace("!", quick.sign) for subject in expected]


def test_an_r_minus_that_arrives_during_the_last_poll_still_stops_the_landing(quick):
    [iid] = quick.approve({"a": "1"})
    quick.poll()

    def meanwhile(method, path, act):
        if path.endswith("/jobs") and len(quick.requests[iid].notes) == 2:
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


def cancel(scene):
    scene.cancel(scene.running()[0])


def skip(scene):
    scene.skip(scene.running()[0])


def lose(scene):
    scene.pipelines.clear()
    scene.tick(601)


def dawdle(scene):
    scene.tick(4 * 3600 + 1)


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


def replace_the_jobs(scene):
    return only_job("fine")


def turn_one_job_off(scene):
    workflow = scene.repo.files(scene.head()).get(BUILD, "")
    return {
        ".gitlab-ci.yml": f"include: [local: .gitlab/harness.yml]\n'{GPU}': {{rules: []}}",
        BUILD: re.sub(rf"(?s)(name: {GPU}\n    if:).*?(\n    runs-on)", r"\1 false\2", workflow),
    }


def change_the_settings_too(scene):
    return scene.project_files(suites={"cpu": {"paths": ["tests"]}}, optional=["*"])


@pytest.mark.parametrize("changes", [replace_the_jobs, turn_one_job_off, change_the_settings_too])
def test_a_request_that_drops_a_required_job_does_not_land(quick, changes):
    quick.use_own_token()
    iid = quick.open(changes(quick))
    quick.say(iid, "bors r+ workflows+")
    quick.drain()
    assert quick.builds()[0].status == "success"
    assert "required jobs did not run" in quick.last(iid)
    assert not quick.moves


def test_a_python_is_dropped_in_two_requests(quick):
    quick.use_own_token()
    for settings in ({"optional": ["*:py3.11"]}, {"pythons": ["3.12"]}):
        quick.say(quick.open(quick.project_files(**settings)), "bors r+ workflows+")
        quick.drain()
    assert quick.merged() == [1, 2]


def test_a_project_can_require_jobs_of_its_own_instead(make_scene):
    scene = make_scene(only_job("unit"), required=["unit"], optional=["harness:*"], trigger="robot")
    iid = scene.open({"a": "1"})
    assert scene.ask(iid, "bors r+") == ""
    scene.ask(iid, "robot r+")
    scene.finish()
    assert scene.merged() == [iid]


@only("gitlab")
def test_a_failed_trigger_job_is_the_requests_failure(quick):
    ci = "include: [local: .gitlab/harness.yml]\ndownstream: {trigger: group/other}"
    [iid] = quick.approve({".gitlab-ci.yml": ci})
    quick.poll()
    quick.finish(lambda _, job: Exit(int(job.name == "downstream"), "unknown_failure"))
    assert "Build failed" in quick.last(iid)
    assert REPORT not in quick.last(iid)


@pytest.mark.parametrize("command", ["r+", "try"])
@only("gitlab")
def test_retry_builds_anew_after_a_failed_trigger_job_which_gitlab_would_not_rerun(quick, command):
    ci = "include: [local: .gitlab/harness.yml]\ndownstream: {trigger: group/other}"
    iid = quick.open({".gitlab-ci.yml": ci})
    quick.ask(iid, f"bors {command}")
    quick.finish(lambda _, job: Exit(int(job.name == "downstream"), "unknown_failure"))
    quick.ask(iid, "bors retry")
    quick.finish()
    statuses = [pipeline.status for pipeline in quick.builds()]
    assert (statuses[0], statuses[-1]) == ("failed", "success")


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
def test_a_script_failure_outside_the_script_is_the_machines(quick, sections, lands):
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    quick.finish(failing(GPU, sections=sections, output="A long log\n" * 20_000))
    quick.drain()
    assert quick.merged() == ([iid] if lands else [])
