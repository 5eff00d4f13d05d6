"""Kills, API errors, paging and the cost of a poll."""

import re

import pytest

from harness.base.errors import InputError
from harness.bot import state
from harness.forge.interface import Unavailable
from tests.support.forge.runners import GPU, Exit
from tests.support.forge.server import Reply
from tests.support.forge.simulation import Killed


def fail_at(scene, *endings):
    scene.intercept = lambda method, path, act: Reply(500) if path.endswith(endings) else act()


def story(make_scene, strike_at=None, fault=None, after=False):
    """A try, a bad runner, a split, a rejection and a landing. One call may go wrong."""
    scene = make_scene(pythons=["3.12"])
    scene.approve({"a": "1"}, {"b": "bad"})
    scene.say(scene.open({"c": "3"}), "bors try")
    calls = []

    def intercept(method, path, act):
        calls.append(method)
        if len(calls) - 1 != strike_at:
            return act()
        if after:
            act()
        if fault is Killed:
            raise Killed
        return fault

    def runner(pipeline, job):
        is_first = sum(other.name == job.name for other in pipeline.attempts) == 1
        if job.name == GPU and is_first and "staging" in pipeline.ref:
            return Exit(1, "runner_system_failure")
        return scene.by_files(pipeline, job)

    scene.intercept = intercept
    for _ in range(9):
        try:
            scene.bot.poll()
        except Killed:
            scene.restart()
        except Unavailable:
            pass
        for pipeline in scene.running():
            scene.run(pipeline, runner)
    said = {i: [re.split(r"[`(\[]", a)[0] for a in scene.answers(i)] for i in scene.requests}
    assert not scene.repeated_builds()
    ending = said, scene.merged(), len(scene.moves), len(scene.builds())
    return ending, calls


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "after"), [(Killed, False), (Killed, True), (Reply(502), True)], ids=str
)
def test_a_fault_at_any_call_loses_nothing_and_repeats_nothing(make_scene, fault, after):
    expected, calls = story(make_scene)
    assert expected[1:] == ([1], 1, 4)
    # A read changes nothing, so a kill at one leaves what a kill at a write next to it does.
    strikes = [n for n, method in enumerate(calls) if fault is not Killed or method != "GET"]
    endings = [story(make_scene, call, fault, after)[0] for call in strikes]
    # An error that puts off one approval only changes what is batched with what.
    for said, merged, moves, _ in (ending for ending in endings if ending != expected):
        assert fault is not Killed
        assert (merged, moves) == ([1], 1)
        assert [answers[-1] for answers in said.values()] == [a[-1] for a in expected[0].values()]
        assert all(answers.count("Commit ") <= 1 for answers in said.values())


def test_a_merge_that_died_with_its_bot_is_made_again_even_after_an_error(quick):
    [iid] = quick.approve({"a": "1"})

    def kill_once_saved(method, path, act):
        if quick.head("bors/state"):
            raise Killed
        return act()

    quick.intercept = kill_once_saved
    with pytest.raises(Killed):
        quick.poll()
    quick.restart()
    fail_at(quick, "/pipelines", "/runs")
    assert quick.bot.poll()
    quick.intercept = lambda method, path, act: act()
    quick.drain()
    assert quick.merged() == [iid]


@pytest.mark.slow
def test_the_bot_waits_out_429_and_5xx_and_never_repeats_a_comment(hosted):
    requests, pushes, comments = {
        "gitlab": ("merge_requests", "versions", "notes"),
        "github": ("pulls", "events", "comments"),
    }[hosted.name]
    faults = {
        ("GET", requests): [Reply(429, {}, {"Retry-After": "0"}), Reply(503, b"<html>")],
        ("GET", pushes): [None],
        ("POST", comments): [Reply(429, {}, {"Retry-After": "0"}), Reply(502, {})],
    }

    def intercept(method, path, act):
        if not (waiting := faults.get((method, path.rpartition("/")[2]))):
            return act()
        if (reply := waiting.pop(0)) and reply.status == 502:
            act()
        return reply

    hosted.intercept = intercept
    [iid] = hosted.approve({"a": "1"})
    assert "502" in hosted.bot.poll()[0].message
    hosted.finish()
    assert not any(faults.values())
    assert hosted.merged() == [iid]
    assert len(hosted.answers(iid)) == 2


def test_a_request_that_cannot_be_read_holds_up_no_other(quick):
    quick.approve({"a": "1"}, {"b": "2"})
    fail_at(quick, "/1/notes", "/1/comments")
    for _ in range(2):
        assert quick.bot.poll()
        for pipeline in quick.running():
            quick.run(pipeline, quick.by_files)
    assert quick.merged() == [2]


@pytest.mark.slow
def test_a_comment_that_the_forge_refuses_is_given_up(quick):
    [iid] = quick.approve({"a": "1"})
    for _ in range(quick.MAX_COMMENTS - 1):
        quick.say(iid, "Talk")
    assert re.search("answered 40[03]", quick.bot.poll()[0].message)
    quick.poll()
    assert quick.running()


@pytest.mark.slow
def test_every_page_of_requests_and_comments_is_read(hosted, monkeypatch):
    monkeypatch.setattr(f"harness.forge.{hosted.name}.api.PAGE", 2)
    *_, iid = (hosted.open({name: "1"}) for name in "abc")
    for body in ["bors r+", *["Nice"] * 5]:
        hosted.say(iid, body)
    hosted.drain()
    assert hosted.merged() == [iid]


def idle_calls(scene, closed, comments, quiet=0):
    for number in range(closed + quiet + 1):
        iid = scene.open({f"f{number}": "1"})
        scene.say(iid, "bors ping")
    scene.poll()
    for number in range(closed):
        scene.change(number + 1, state="closed")
    for _ in range(comments):
        scene.say(iid, "Talk")
    for _ in range(2):
        scene.tick(600)
        scene.poll()
    scene.calls.clear()
    scene.restart()
    before = scene.head("bors/state")
    scene.poll()
    assert scene.head("bors/state") == before
    assert len(state.decode(scene.repo.files(before)[state.FILE]).records) == quiet + 1
    return len(scene.calls)


@pytest.mark.slow
def test_an_idle_poll_costs_the_same_whatever_the_history(make_scene):
    busy = idle_calls(make_scene(), closed=100, comments=1000, quiet=50)
    assert idle_calls(make_scene(), 0, 0) == busy == 4


def test_a_comment_that_does_not_move_the_requests_timestamp_is_seen(quick):
    quick.pace = 0
    iid = quick.open({"a": "1"})
    note = quick.say(iid, "First")
    quick.poll()
    stamp = quick.requests[iid].updated_at
    quick.requests[iid].notes.remove(note)
    quick.say(iid, "bors ping")
    assert quick.requests[iid].updated_at == stamp
    quick.poll()
    assert "Pong" in quick.last(iid)


def test_a_new_bot_obeys_neither_old_commands_nor_answered_ones(quick):
    quick.approve({"old": "1"})
    quick.tick(25 * 3600)
    quick.approve({"answered": "bad"})
    quick.drain()
    before = len(quick.builds())
    quick.move("bors/state", None, "maintainer")
    quick.drain()
    assert len(quick.builds()) == before
    assert not quick.moves


def test_of_two_bots_only_one_acts_on_a_command(quick):
    quick.poll()
    [iid] = quick.approve({"a": "1"})
    first = quick.bot
    quick.restart()

    def meanwhile(method, path, act):
        if "receive-pack" in path:
            quick.intercept = lambda method, path, act: act()
            quick.poll()
        return act()

    quick.intercept = meanwhile
    with pytest.raises(Unavailable, match="moved"):
        first.poll()
    assert len(quick.answers(iid)) == len(quick.builds()) == 1


@pytest.mark.parametrize(("text", "said"), [("{", "not the bot's"), ('{"format": 2}', "format 2")])
def test_a_damaged_or_newer_state_is_left_as_it_is(quick, text, said):
    quick.poll()
    damaged = quick.commit("bors/state", {state.FILE: text})
    with pytest.raises(InputError, match=said):
        quick.poll()
    assert quick.head("bors/state") == damaged


def test_a_new_bot_does_not_read_the_requests_that_have_long_been_quiet(quick):
    for number in range(5):
        iid = quick.open({f"f{number}": "1"})
    quick.tick(48 * 3600)
    quick.poll()
    assert not [call for call in quick.calls if re.search("/(notes|comments)", call)]
    assert "Pong" in quick.ask(iid, "bors ping")
