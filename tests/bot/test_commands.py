"""Who may do what, and what nobody can forge."""

import pytest

from tests.support.forge.fixtures import only
from tests.support.forge.runners import Exit


@pytest.mark.slow
def test_rights_come_from_membership(hosted):
    iid = hosted.open({"a": "1"})
    for user, command in [("author", "try"), ("reporter", "try"), ("developer", "r+")]:
        hosted.say(iid, f"bors {command}", user)
    hosted.poll()
    assert ["may not do that" in answer for answer in hosted.answers(iid)] == [True] * 3
    assert not hosted.builds()


@pytest.mark.parametrize(
    "command",
    [
        "try",
        "try-",
        "bisect",
        "why",
        "r+",
        "r=maintainer",
        "r-",
        "p=9",
        "single",
        "d+",
        "d=stranger",
        "d-",
    ],
)
def test_a_stranger_can_change_nothing(quick, command):
    assert "may not do that" in quick.ask(quick.open({"a": "1"}), f"bors {command}", "stranger")
    assert not quick.builds()


def test_anyone_may_ask_for_help_and_the_help_is_no_command(quick):
    [iid] = quick.approve({"a": "1"})
    assert "number 1 in the queue" in quick.ask(iid, "bors ping", "stranger")
    assert "`bors delegate+`" in quick.ask(iid, "bors help", "stranger")
    quick.poll()
    assert len(quick.answers(iid)) == 3


def test_a_delegate_may_approve_that_request_alone_and_cannot_pass_it_on(quick):
    mine, other = quick.open({"a": "1"}), quick.open({"b": "2"})
    assert "`author` may try and approve" in quick.ask(mine, "bors delegate+")
    assert "may not" in quick.ask(other, "bors r+", "author")
    assert "may not" in quick.ask(mine, "bors delegate=stranger", "author")
    quick.ask(mine, "bors r+", "author")
    quick.finish()
    assert quick.merged() == [mine]


def test_delegation_takes_known_users_and_can_be_withdrawn(quick):
    iid = quick.open({"a": "1"})
    assert "no user 'nobody'" in quick.ask(iid, "bors r+ delegate=reporter,nobody")
    assert not quick.builds()
    quick.ask(iid, "bors delegate=reporter")
    assert "Trying" in quick.ask(iid, "bors try", "reporter")
    quick.ask(iid, "bors delegate-")
    assert "may not" in quick.ask(iid, "bors r+", "reporter")


def test_the_roles_are_those_of_the_target_and_not_of_the_request(make_scene):
    scene = make_scene(try_role="maintainer")
    iid = scene.open(scene.project_files(try_role="reporter", approve_role="reporter"))
    assert "may not" in scene.ask(iid, "bors try", "developer")
    assert "may not" in scene.ask(iid, "bors r+", "developer")


@pytest.mark.parametrize("command", ["r+", "try", "r+ {short}"])
def test_a_push_between_the_comment_and_the_poll_voids_the_command(quick, command):
    iid = quick.open({"a": "reviewed"})
    note = quick.say(iid, "bors")
    note.body = "bors " + command.format(short=quick.push(iid, {"a": "swapped"})[:7])
    quick.poll()
    assert "changed after that comment" in quick.last(iid)
    assert not quick.builds()


def test_an_approval_for_another_target_does_not_carry_over(quick):
    quick.commit("release", {"r": "1"})
    iid = quick.open({"a": "1"}, target="release")
    assert "works only for main" in quick.ask(iid, "bors r+")
    quick.say(iid, "bors r+")
    quick.change(iid, target="main")
    quick.poll()
    assert not quick.builds()


def test_a_typed_commit_must_be_the_head(quick):
    iid = quick.open({"a": "reviewed"})
    reviewed = quick.requests[iid].sha
    newer = quick.push(iid, {"a": "swapped"})
    assert "the request is at" in quick.ask(iid, f"bors r+ {reviewed}")
    assert "is approved" in quick.ask(iid, f"bors r+ {newer}")


def test_a_draft_cannot_be_approved(quick):
    iid = quick.open({"a": "1"})
    quick.change(iid, draft=True)
    assert "is a draft" in quick.ask(iid, "bors r+")


@pytest.mark.slow
def test_an_edited_comment_is_no_command(hosted):
    iid = hosted.open({"a": "1"})
    old = hosted.say(iid, "Looks odd")
    hosted.poll()
    for note in (old, hosted.say(iid, "Still odd")):
        hosted.edit(note, "bors r+")
    hosted.poll()
    assert "edited comment" in hosted.last(iid)
    assert not hosted.builds()


def test_a_strangers_emoji_does_not_void_a_withdrawal(quick):
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    quick.react(quick.say(iid, "bors r-"))
    quick.finish()
    assert not quick.moves


def test_of_an_edited_comment_only_a_withdrawal_counts_and_only_with_the_right_to_it(quick):
    [iid] = quick.approve({"a": "1"})
    quick.edit(quick.say(iid, "Hm", "stranger"), "bors r-")
    quick.poll()
    assert "may not" in quick.last(iid)
    quick.edit(quick.say(iid, "Hm"), "bors r-\nbors r+")
    quick.finish()
    assert "Nothing else was done" in quick.last(iid)
    assert not quick.moves


@only("gitlab")
def test_a_withdrawal_is_seen_behind_a_page_of_hidden_mentions(quick):
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    quick.say(iid, "bors r-")
    for _ in range(100):
        quick.say(iid, "mentioned in issue secret/plans#1", "author", system=True).readable = False
    quick.finish()
    assert not quick.moves


def test_copies_and_edits_of_the_bots_comments_change_nothing(quick):
    first, second = quick.open({"a": "1"}), quick.open({"b": "2"})
    approval = quick.ask(first, "bors r+")
    quick.say(second, approval, "author")
    quick.ask(second, "bors ping", "author")
    quick.edit(quick.requests[second].notes[-1], f"bors r+\n\n{approval}")
    quick.drain()
    assert quick.merged() == [first]


def test_a_maintainers_own_token_can_serve_the_bot(quick):
    quick.use_own_token()
    iid = quick.open({"a": "1"})
    quick.ask(iid, "bors r+", "bot")
    quick.drain()
    assert quick.merged() == [iid]


@pytest.mark.slow
def test_what_a_developer_puts_on_the_build_branch_does_not_land(hosted):
    [iid] = hosted.approve({"a": "1"})
    hosted.poll()
    [real] = hosted.running()
    hosted.commit(real.ref, {"backdoor": "1"}, "developer")
    swapped = hosted.start_pipeline(real.ref, hosted.head(real.ref), "developer", real.source)
    hosted.run(swapped, lambda *_: Exit())
    hosted.poll()
    assert not hosted.moves
    hosted.finish()
    assert hosted.head() == real.sha
    assert hosted.merged() == [iid]


@pytest.mark.parametrize(("user", "source"), [("developer", None), ("bot", "web")])
def test_a_green_pipeline_that_the_bots_build_did_not_start_is_no_pass(quick, user, source):
    quick.approve({"a": "bad"})
    quick.poll()
    [real] = quick.running()
    other = quick.start_pipeline(real.ref, real.sha, user, source or real.source)
    real.id, other.id = other.id, real.id  # It is the older one, as if it had won a race.
    quick.run(other, lambda *_: Exit())
    quick.drain()
    assert not quick.moves
