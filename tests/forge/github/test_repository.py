"""Which commit a comment was about, the label, roles and issues."""

import pytest

from harness.config.ci import Role
from harness.forge.github.repository import MAX_BODY

FORKS = pytest.mark.parametrize("fork", ["public", "hidden", "deleted"])


@FORKS
def test_a_comment_after_the_last_push_counts(quick, fork):
    iid = quick.open({"a": "1"})
    quick.push(iid, {"a": "2"})
    quick.change(iid, fork=fork)
    assert "is approved" in quick.ask(iid, "bors r+")


@FORKS
def test_a_push_to_the_fork_between_the_comment_and_the_poll_voids_the_command(quick, fork):
    [iid] = quick.approve({"a": "reviewed"})
    quick.push(iid, {"a": "swapped"})
    quick.requests[iid].fork = fork
    quick.poll()
    assert "changed after that comment" in quick.last(iid)
    assert not quick.builds()


def test_a_push_in_the_same_second_as_the_comment_voids_the_command(quick):
    [iid] = quick.approve({"a": "reviewed"})
    quick.pace = 0
    quick.push(iid, {"a": "swapped"})
    quick.poll()
    assert "changed after that comment" in quick.last(iid)


def test_a_push_that_a_closed_request_did_not_show_is_not_approved_by_reopening_it(quick):
    iid = quick.open({"a": "reviewed"})
    quick.change(iid, state="closed")
    quick.push(iid, {"a": "swapped"})
    quick.say(iid, "bors r+")
    quick.change(iid, state="opened")
    quick.poll()
    assert "changed after that comment" in quick.last(iid)


def test_after_any_change_a_hidden_fork_needs_the_whole_commit_in_the_command(quick):
    [iid] = quick.approve({"a": "1"})
    quick.change(iid, fork="hidden")
    quick.say(iid, f"bors try {quick.requests[iid].sha}")
    quick.say(iid, "Thanks", "author")
    quick.poll()
    assert [answer.split()[0] for answer in quick.answers(iid)] == ["Nothing", "Trying"]


def test_a_push_takes_off_the_label_that_came_before_it_and_no_other(make_scene):
    scene = make_scene(label="ci/run gpu")
    iid = scene.open({"a": "1"})
    scene.label(iid, "bug")
    scene.label(iid, "CI/run GPU")
    scene.poll()
    assert scene.requests[iid].labels == ["bug", "CI/run GPU"]
    scene.push(iid, {"a": "2"})
    scene.poll()
    assert scene.requests[iid].labels == ["bug"]
    scene.push(iid, {"a": "3"})
    scene.label(iid, "CI/run GPU")
    scene.poll()
    assert scene.requests[iid].labels == ["bug", "CI/run GPU"]


@pytest.mark.parametrize(
    ("name", "base", "role"),
    [
        ("read", None, None),
        ("triage", None, Role.TRIAGE),
        ("write", None, Role.WRITE),
        ("maintain", None, Role.MAINTAIN),
        ("admin", None, Role.ADMIN),
        ("releaser", "write", Role.WRITE),
        # GitHub does not say that a custom role extends maintain and not write.
        ("steward", "maintain", Role.WRITE),
        ("owner", "read", None),
    ],
)
def test_a_role_is_its_own_or_else_at_most_the_one_that_it_extends(quick, name, base, role):
    quick.roles["stranger"], quick.custom_roles = name, {name: base or name}
    forge = quick.bot.forge
    assert forge.role_of(forge.user("stranger")) is role


def test_the_default_token_learns_who_it_is_from_graphql(quick):
    me = quick.bot.forge.me()
    assert me.email == "41898282+github-actions[bot]@users.noreply.github.invalid"
    assert (me.id, me.name) == (41898282, "github-actions[bot]")


def test_an_issue_is_opened_updated_and_closed_and_no_request_is_taken_for_one(quick):
    forge = quick.bot.forge
    quick.open_issue("Red", "Somebody else's")
    quick.commit("topic", {"a": "1"})
    forge.create_request("topic", "main", "Red", "A request")
    first, second = forge.create_issue("Red", "One"), forge.create_issue("Empty", "")
    assert forge.own_issues() == [first, second]
    forge.update_issue(3, "Still red", "Two")
    forge.comment_on_issue(3, "Green again")
    forge.close_issue(3)
    issue = quick.issues[3]
    assert (issue.title, issue.body, issue.edits, issue.state) == ("Still red", "Two", 1, "closed")
    assert [note.body for note in issue.notes] == ["Green again"]
    assert forge.own_issues() == [second]


def test_a_comment_that_is_too_long_is_cut_and_keeps_its_key(quick):
    iid = quick.open({"a": "1"})
    quick.bot.forge.post_comment(iid, "A line\n" * MAX_BODY + "\n<!-- key -->")
    assert quick.last(iid).endswith("A line\n\n(The rest is cut off.)\n\n<!-- key -->")
