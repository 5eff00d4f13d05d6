"""The real `harness bot` and real git against a real Gitea, whose API follows GitHub's.

Commit statuses decide the builds. Nothing here shows how Actions, rulesets or GitHub itself behave.
Gitea has no log of a branch's moves, so the bot times a push by the request's last update. It has
no rulesets either, and deletes a branch at another address.
"""

import re

import pytest

from tests.gitea.proxy import ProxiedBot
from tests.gitea.repository import STATUS, Repository
from tests.gitea.server import Gitea, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def gitea(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Gitea.running() as server:
        yield server


@pytest.fixture
def repo(gitea, project):
    return Repository(gitea, project)


@pytest.fixture
def bot(gitea, repo, project, tmp_path):
    environ = project.environ({"GITHUB_TOKEN": repo.bot.token})
    with ProxiedBot(gitea.port, repo.path, environ, tmp_path) as proxy:
        yield proxy
        proxy.shutdown()


def test_requests_are_tried_split_cancelled_and_landed_by_a_bot_that_gets_killed(repo, bot):
    good, bug = repo.open("good"), repo.open("bug")
    check_the_set_up(repo, bot)
    try_a_request(repo, bot, good)
    split_a_red_batch(repo, bot, good, bug)
    late = repo.open("late")
    cancel_an_approval_by_a_push(repo, bot, late)

    bot.poll()
    assert (repo.builds(), repo.files("main")) == ({}, ["good.txt"])
    assert [repo.request(one)["state"] for one in (good, bug, late)] == ["closed", "open", "open"]
    assert [openings(repo, one) for one in (good, bug, late)] == [
        ["Nothing was done", "Trying", "Try passed", "Commit", "The batch", "Landed"],
        ["Commit", "The batch", "Build failed"],
        ["Commit", "Cancelled the approval"],
    ]


def openings(repo, number):
    """Return the words with which each of the bot's comments on a request begins."""
    return [re.search(r"[A-Z][a-z ]*[a-z]", body)[0] for body in repo.replies(number)]


def check_the_set_up(repo, bot):
    before = repo.refs()
    code, printed = bot.run("--check")
    assert (code, printed.splitlines()[-1]) == (0, "0 problems, 1 warning")
    assert f"harness.yaml on main requires {STATUS}" in printed
    assert "main is not protected" in printed
    assert repo.refs() == before
    assert [call for call, _ in bot.calls if re.match(r"(?!GET)\w+ /api/", call)] == []


def try_a_request(repo, bot, number):
    repo.say(repo.stranger, number, "bors try")
    bot.poll()
    assert "stranger may not do that" in repo.replies(number)[-1]
    assert repo.builds() == {}

    repo.say(repo.maria, number, "bors try")
    bot.poll_and_die_after(r"^POST \S+/comments .*Trying")
    [commit] = repo.builds().values()
    repo.set_status(repo.maria, commit, "success")  # Only the mirror's word counts.
    bot.poll()
    assert openings(repo, number) == ["Nothing was done", "Trying"]
    assert list(repo.builds().values()) == [commit]

    assert repo.finish_build() == ["good.txt"]
    bot.poll()
    assert f"/ci/{commit}" in repo.replies(number)[-1]
    assert (repo.builds(), repo.files("main")) == ({}, [])


def split_a_red_batch(repo, bot, good, bug):
    for number in (good, bug):
        repo.say(repo.maria, number, "bors r+")
    bot.poll()
    assert repo.finish_build() == ["bug.txt", "good.txt"]
    bot.poll()
    assert repo.finish_build() == ["good.txt"]
    [tested] = repo.builds().values()

    bot.poll_and_die_after(r"^POST \S+/git-receive-pack .*refs/heads/main")
    assert repo.refs()["main"] == tested
    assert "Landed" not in openings(repo, good)
    wait_for(lambda: repo.request(good)["merged"], "Gitea to see the merge")
    assert repo.request(good)["merge_commit_sha"] == tested

    bot.poll()
    assert repo.finish_build() == ["bug.txt", "good.txt"]
    bot.poll()
    assert (repo.builds(), repo.refs()["main"]) == ({}, tested)


def cancel_an_approval_by_a_push(repo, bot, number):
    repo.say(repo.maria, number, "bors r+")
    bot.poll()
    assert repo.finish_build() == ["good.txt", "late.txt"]
    repo.push(number, "unreviewed")
    bot.poll()
    assert repo.request(number)["head"]["sha"][:10] in repo.replies(number)[-1]
