"""What the client makes of workflow runs, their jobs and their uploads."""

import pytest

from harness.ci import names
from harness.forge.values import JobExit
from tests.support.forge.runners import CPU, GPU, REPORT, Exit, failing
from tests.support.forge.scene import BUILD
from tests.support.forge.server import Reply
from tests.support.forge.simulation import Killed

LOST = {"reason": "runner_system_failure"}
NOTE = f"{names.folder_of(CPU)}/note"


def ended_run(scene, runner):
    run = scene.start_pipeline("main", scene.head(), "maintainer")
    scene.run(run, runner)
    return run


@pytest.mark.parametrize(
    "how",
    [{"code": 3}, LOST, {"sections": ("get_sources",)}],
    ids=["its exit code", "a lost runner", "no upload"],
)
def test_a_machines_fault_is_retried_and_only_that_job_and_the_report_run_again(quick, how):
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    quick.finish(failing(GPU, **how))
    assert "Retry 1 of 2: 1 job failed through the machine" in quick.last(iid)
    [run] = quick.running()
    assert {job.name for job in run.jobs if job.status == "pending"} == {GPU, REPORT}
    quick.finish()
    assert quick.merged() == [iid]
    assert quick.last(iid).count(f"`{GPU}`") == 1


def test_the_upload_of_an_earlier_attempt_does_not_speak_for_a_later_one(quick):
    run, forge = ended_run(quick, failing(CPU)), quick.bot.forge
    assert forge.job_exit(forge.job(run.job(CPU).id)) == JobExit(1)
    quick.retry(run)
    quick.run(run, failing(CPU, sections=("get_sources",)))
    assert "harness-py3.12-cpu-1" in [upload.name for upload in run.uploads]
    assert forge.job_exit(forge.job(run.job(CPU).id)) == JobExit(outside_script=True)


def test_the_upload_of_a_later_attempt_does_not_speak_for_an_earlier_one(quick):
    run = ended_run(quick, failing(CPU, artifacts={NOTE: b"first"}))
    first = run.job(CPU)
    quick.retry(run)
    quick.run(run, failing(CPU, artifacts={NOTE: b"second"}))
    assert quick.bot.forge.artifact(run.job(CPU).id, NOTE, 100) == b"second"
    assert quick.bot.forge.artifact(first.id, NOTE, 100) is None


def test_a_job_that_a_rerun_has_only_copied_keeps_its_upload(quick):
    run = ended_run(quick, lambda _, job: Exit(int(job.name != CPU), artifacts={NOTE: b"kept"}))
    first = run.job(CPU)
    quick.retry(run)
    assert run.job(CPU).id != first.id
    assert quick.bot.forge.artifact(run.job(CPU).id, NOTE, 100) == b"kept"


def test_a_file_that_is_absent_too_large_or_expired_is_none(quick):
    run, forge = ended_run(quick, failing(CPU, artifacts={NOTE: b"four"})), quick.bot.forge
    job = run.job(CPU).id
    assert (forge.artifact(job, NOTE, 4), forge.artifact(job, NOTE, 3)) == (b"four", None)
    assert forge.artifact(job, f"{NOTE}s", 4) is None
    for upload in run.uploads:
        upload.expired = True
    assert forge.artifact(job, NOTE, 4) is None


def test_shards_that_were_skipped_behind_a_lost_wheel_run_after_its_retry(make_scene):
    scene = make_scene(pythons=["3.12"], jobs={"gpu": {"shards": 2, "wheel": "make"}})
    [iid] = scene.approve({"a": "1"})
    scene.poll()
    [run] = scene.running()
    scene.finish(failing(f"{GPU}:wheel", **LOST))
    skipped = [job.name for job in run.everything if job.status == "skipped"]
    assert skipped.count(f"{GPU} ${{{{ matrix.shard }}}}/2") == 1
    scene.finish()
    assert {f"{GPU} 1/2", f"{GPU} 2/2"} < {job.name for job in run.jobs}
    assert scene.merged() == [iid]


def test_a_run_that_appears_late_is_waited_for_and_not_asked_for_again(quick):
    quick.run_delay = 200
    [iid] = quick.approve({"a": "1"})
    for _ in range(3):
        assert not quick.running()
        quick.restart()
        quick.poll()
        quick.tick(70)
    quick.finish()
    assert (quick.merged(), len(quick.builds())) == ([iid], 1)


@pytest.mark.parametrize(("delay", "runs"), [(0, 1), (100, 2)])
def test_a_kill_after_the_dispatch_repeats_it_only_if_its_run_has_not_appeared(quick, delay, runs):
    quick.run_delay = delay
    [iid] = quick.approve({"a": "1"})

    def kill_once_dispatched(method, path, act):
        reply = act()
        if path.endswith("/dispatches"):
            raise Killed
        return reply

    quick.intercept = kill_once_dispatched
    with pytest.raises(Killed):
        quick.poll()
    quick.restart()
    with quick.undisturbed():
        quick.poll()
        quick.tick(delay)
        quick.drain()
    assert (quick.merged(), len(quick.builds())) == ([iid], runs)


def test_a_fork_that_gives_its_branch_the_name_of_a_build_is_not_cancelled_with_it(quick):
    iid = quick.open({"a": "1"})
    quick.open({"b": "2"}, source="bors/try/1-1")
    quick.ask(iid, "bors try")
    quick.ask(iid, "bors try-")
    statuses = {run.source: run.status for run in quick.builds()}
    assert statuses == {"pull_request": "running", "workflow_dispatch": "canceled"}


@pytest.mark.parametrize(
    ("change", "said"),
    [(lambda text: None, "answered 404"), (lambda text: text.replace(" locks:", " x:"), "inputs")],
    ids=["no workflow", "another input"],
)
def test_a_dispatch_that_is_refused_gives_no_answer_and_says_why(quick, change, said):
    quick.commit("main", {BUILD: change(quick.repo.files(quick.head())[BUILD])})
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors try")
    assert quick.last(iid).startswith("**Try gave no answer**")
    assert said in quick.last(iid)


@pytest.mark.slow
def test_only_a_token_of_its_own_can_push_changed_workflows(hosted):
    iid = hosted.open({".github/workflows/new.yml": "name: new\n"})
    assert "refusing to allow" in hosted.ask(iid, "bors try workflows+")
    assert not hosted.builds()
    hosted.use_own_token()
    hosted.ask(iid, "bors try")
    assert hosted.running()


def test_a_run_that_appears_after_its_try_was_cancelled_is_cancelled_too(quick):
    quick.run_delay, iid = 30, quick.open({"a": "1"})
    for command in ("try", "try-"):
        quick.ask(iid, f"bors {command}")
    for seconds in (60, 600):
        quick.tick(seconds)
        quick.poll()
        assert [run.status for run in quick.builds()] == ["canceled"]
    quick.calls.clear()
    quick.poll()
    assert not [call for call in quick.calls if "/actions/" in call]


def test_the_wait_for_a_run_begins_with_its_dispatch(quick):
    [iid] = quick.approve({"a": "1"})
    quick.intercept = lambda method, path, act: Reply(502, {}) if "dispatch" in path else act()
    assert quick.bot.poll()
    quick.run_delay, quick.intercept = 30, lambda method, path, act: act()
    for seconds in (1800, 10, 30):
        quick.tick(seconds)
        quick.poll()
    quick.finish()
    assert quick.merged() == [iid]
    assert len(quick.answers(iid)) == 2
