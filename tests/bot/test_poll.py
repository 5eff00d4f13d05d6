"""Kills, API errors, paging and the cost of a poll."""

import itertools
import re

import pytest

from harness.base.errors import InputError
from harness.bot import state
from harness.forge.interface import Unavailable
from tests.support.forge.runners import GPU, Exit
from tests.support.forge.server import Reply
from tests.support.forge.simulation import Killed
from tests.support.gitlab.scene import in_memory, project_files


def story(strike_at=None, fault=None, after=False):
    """A try, a bad runner, a split, a rejection and a landing. One call may go wrong."""
    gitlab = in_memory(project_files(pythons=["3.12"]))
    gitlab.approve({"a": "1"}, {"b": "bad"})
    gitlab.say(gitlab.open({"c": "3"}), "bors try")
    calls = itertools.count()

    def intercept(method, path, act):
        if next(calls) != strike_at:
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
        return gitlab.by_files(pipeline, job)

    gitlab.intercept = intercept
    for _ in range(9):
        try:
            gitlab.bot.poll()
        except Killed:
            gitlab.restart()
        except Unavailable:
            pass
        for pipeline in gitlab.running():
            gitlab.run(pipeline, runner)
    said = {i: [re.split(r"[`(\[]", a)[0] for a in gitlab.answers(i)] for i in gitlab.requests}
    ending = said, gitlab.merged(), len(gitlab.moves), len(gitlab.builds())
    return ending, next(calls)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "after"), [(Killed, False), (Killed, True), (Reply(502), True)], ids=str
)
def test_a_fault_at_any_call_loses_nothing_and_repeats_nothing(fault, after):
    expected, calls = story()
    assert expected[1:] == ([1], 1, 4)
    wrong = [call for call in range(calls) if story(call, fault, after)[0] != expected]
    # An error that puts off one approval only changes what is batched with what.
    for call in wrong:
        said, merged, moves, _ = story(call, fault, after)[0]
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
    quick.intercept = lambda method, path, act: Reply(500) if "pipelines" in path else act()
    assert quick.bot.poll()
    quick.intercept = lambda method, path, act: act()
    quick.drain()
    assert quick.merged() == [iid]


@pytest.mark.slow
def test_the_bot_waits_out_429_and_5xx_and_never_repeats_a_comment(gitlab):
    faults = {
        ("GET", "merge_requests"): [Reply(429, {}, {"Retry-After": "0"}), Reply(503, b"<html>")],
        ("GET", "versions"): [None],
        ("POST", "notes"): [Reply(429, {}, {"Retry-After": "0"}), Reply(502, {})],
    }

    def intercept(method, path, act):
        if not (waiting := faults.get((method, path.rpartition("/")[2]))):
            return act()
        if (reply := waiting.pop(0)) and reply.status == 502:
            act()
        return reply

    gitlab.intercept = intercept
    [iid] = gitlab.approve({"a": "1"})
    assert "502" in gitlab.bot.poll()[0].message
    gitlab.finish()
    assert not any(faults.values())
    assert gitlab.merged() == [iid]
    assert len(gitlab.answers(iid)) == 2


def test_a_request_that_cannot_be_read_holds_up_no_other(quick):
    quick.approve({"a": "1"}, {"b": "2"})
    quick.intercept = lambda method, path, act: Reply(500) if "/1/notes" in path else act()
    for _ in range(2):
        assert quick.bot.poll()
        for pipeline in quick.running():
            quick.run(pipeline, quick.by_files)
    assert quick.merged() == [2]


def test_a_comment_that_gitlab_refuses_is_given_up(quick):
    [iid] = quick.approve({"a": "1"})
    for _ in range(4999):
        quick.say(iid, "Talk")
    assert "400" in quick.bot.poll()[0].message
    quick.poll()
    assert quick.running()


@pytest.mark.slow
def test_every_page_of_requests_and_comments_is_read(gitlab, monkeypatch):
    monkeypatch.setattr("harness.forge.gitlab.api.PAGE", 2)
    *_, iid = (gitlab.open({name: "1"}) for name in "abc")
    for body in ["bors r+", *["Nice"] * 5]:
        gitlab.say(iid, body)
    gitlab.drain()
    assert gitlab.merged() == [iid]


def idle_calls(closed, comments, quiet=0):
    gitlab = in_memory(project_files())
    for number in range(closed + quiet + 1):
        iid = gitlab.open({f"f{number}": "1"})
        gitlab.say(iid, "bors ping")
    gitlab.poll()
    for number in range(closed):
        gitlab.change(number + 1, state="closed")
    for _ in range(comments):
        gitlab.say(iid, "Talk")
    for _ in range(2):
        gitlab.tick(600)
        gitlab.poll()
    gitlab.calls.clear()
    gitlab.restart()
    before = gitlab.head("bors/state")
    gitlab.poll()
    assert gitlab.head("bors/state") == before
    assert len(state.decode(gitlab.repo.files(before)[state.FILE]).records) == quiet + 1
    return len(gitlab.calls)


@pytest.mark.slow
def test_an_idle_poll_costs_the_same_whatever_the_history():
    assert idle_calls(0, 0) == idle_calls(closed=300, comments=1000, quiet=50) == 4


def test_a_comment_that_does_not_move_the_requests_timestamp_is_seen(quick):
    iid = quick.open({"a": "1"})
    note = quick.say(iid, "First")
    quick.poll()
    stamp = quick.requests[iid].updated_at
    quick.requests[iid].notes.remove(note)
    assert "Pong" in quick.ask(iid, "bors ping")
    assert quick.requests[iid].updated_at == stamp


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
