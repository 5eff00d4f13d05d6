"""A target that is red by itself holds the queue, and gets nobody rejected."""

from harness.bot import red_target
from tests.support.forge.runners import CPU, GPU, REPORT, failing
from tests.support.forge.scene import last_comment


def subjects(scene):
    lines = [scene.repo.message(pipeline.sha).split("\n")[0] for pipeline in scene.builds()]
    return [line.replace(scene.sign, "").removesuffix(" into main") for line in lines]


def held_queue(scene, count=1):
    scene.commit("main", {"broken": "bad"})
    iids = scene.approve(*({f"f{number}": "good"} for number in range(count)))
    scene.drain()
    return iids


def test_every_approval_stands_until_a_request_turns_the_target_green(quick):
    iids = held_queue(quick, 3)
    assert not quick.merged()
    assert all("`main` is" in "".join(quick.answers(iid)) for iid in iids)
    assert "The queue is held" in quick.ask(iids[1], "bors ping")
    assert "The queue is held" in quick.ask(fix := quick.open({"broken": None}), "bors r+")
    quick.drain()
    assert quick.merged() == [*iids, fix]
    assert subjects(quick) == [
        *("Merge 1 2 3", "Merge 1", "Test main by itself"),
        *("Merge 3", "Merge 2"),
        *("Merge 4", "Merge 1 2 3"),
    ]


def test_the_request_that_met_it_first_is_told_that_it_is_not_to_blame(quick):
    [iid] = held_queue(quick)
    assert last_comment(quick, iid).startswith(
        f"**`main` is red** for its commit `{quick.head()[:10]}`, with only "
        "`lockfiles/py3.12/cpu.txt` ([pipeline N](PIPELINE)). This request is not to blame, and "
        "is back in the queue. The queue is held, but for a request that turns it green.\n"
    )


def test_only_the_failed_locks_test_the_target_and_its_build_lands_nothing(quick):
    base = quick.head()
    [iid] = quick.approve({"a": "bad"})
    quick.drain()
    check = quick.builds()[-1]
    assert {job.name for job in check.jobs} == {CPU, REPORT}
    assert quick.repo.files(check.sha) == quick.repo.files(base)
    assert (check.status, quick.head()) == ("success", base)
    assert "Build failed" in quick.last(iid)
    assert check.ref not in quick.repo.heads()


def test_a_target_that_passed_during_the_split_is_not_tested_again(quick):
    quick.approve({"a": "1"}, {"b": "bad"})
    quick.drain()
    assert subjects(quick) == ["Merge 1 2", "Merge 1", "Merge 2"]


def test_a_target_that_turns_red_without_moving_is_noticed_although_the_bot_landed_it(quick):
    quick.approve({"a": "1"})
    quick.drain()
    [iid] = quick.approve({"b": "2"})
    quick.poll()
    for _ in range(2):
        quick.finish(failing(GPU))
    assert "not to blame" in quick.last(iid)
    # Whatever it was has passed, and the next test of the target shows that.
    quick.tick(red_target.FIRST_PAUSE + 1)
    quick.drain()
    assert quick.merged() == [1, iid]


def test_a_red_target_is_tested_at_growing_intervals_and_said_to_be_red_once(quick):
    [iid] = held_queue(quick)
    comments, before = len(quick.answers(iid)), len(quick.builds())
    for _ in range(8):
        quick.tick(red_target.FIRST_PAUSE + 1)
        quick.drain()
    assert (len(quick.builds()) - before, len(quick.answers(iid))) == (3, comments)


def test_a_direct_fix_lets_the_queue_go_on_and_a_bad_request_is_then_rejected(quick):
    [good] = held_queue(quick)
    [bad] = quick.approve({"b": "bad"})
    quick.drain()
    assert "Still red" in quick.last(bad)
    quick.commit("main", {"broken": None})
    quick.drain()
    assert quick.merged() == [good]
    assert "Build failed" in quick.last(bad)


def test_a_fix_is_not_built_together_with_a_bad_request(quick):
    held_queue(quick)
    fix, bad = quick.approve({"broken": None}, {"b": "bad"})
    quick.drain()
    assert quick.merged() == [1, fix]
    assert "Build failed" in quick.last(bad)


def test_retry_gives_a_held_request_one_more_build(quick):
    [iid] = held_queue(quick)
    quick.ask(iid, "bors retry")
    quick.finish()
    assert "Still red" in quick.last(iid)
    assert not quick.running()


def test_an_approval_that_was_withdrawn_or_pushed_over_is_not_put_back(quick):
    quick.commit("main", {"broken": "bad"})
    for take_back in (
        lambda iid: quick.say(iid, "bors r-"),
        lambda iid: quick.push(iid, {"x": ""}),
    ):
        [iid] = quick.approve({"a": "1"})
        quick.poll()
        quick.finish()
        take_back(iid)
        quick.finish()
    quick.commit("main", {"broken": None})
    quick.drain()
    assert not quick.merged()


def test_a_test_of_the_target_without_an_answer_is_said_and_holds_nothing(quick):
    [iid] = quick.approve({"a": "bad"})
    quick.poll()
    quick.finish()
    quick.cancel(quick.running()[0])
    quick.poll()
    assert "may not be to blame" in quick.last(iid)
    [other] = quick.approve({"b": "2"})
    quick.drain()
    assert quick.merged() == [other]
