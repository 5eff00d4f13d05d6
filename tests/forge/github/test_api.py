"""Pages, rate limits, ETags, and where the token goes."""

import pytest

from harness.forge.github import api
from harness.forge.interface import Unavailable
from tests.support.forge.runners import CPU, failing
from tests.support.forge.server import Reply, listen
from tests.support.github.api import Quota
from tests.support.github.world import token_of


def bodies(scene, iid):
    return [comment.body for comment in scene.bot.forge.comments(iid, 0, 0)]


def talk(scene, iid, count):
    return [scene.say(iid, f"Remark {number}").body for number in range(count)]


def test_every_page_is_read_in_order(quick):
    iid = quick.open({"a": "1"})
    said = talk(quick, iid, 250)
    assert bodies(quick, iid) == said
    assert len(quick.calls) == 3


def test_a_comment_behind_a_full_page_that_has_not_changed_is_seen(quick):
    iid = quick.open({"a": "1"})
    said = talk(quick, iid, api.PAGE)
    assert bodies(quick, iid) == said
    quick.say(iid, "bors r-")
    assert bodies(quick, iid) == [*said, "bors r-"]


def test_pages_without_an_end_are_an_error(quick, monkeypatch):
    monkeypatch.setattr(api, "MAX_PAGES", 5)
    quick.intercept = lambda *_: Reply(200, b"[]", {"Link": f'<{quick.url}?page=2>; rel="next"'})
    with pytest.raises(Unavailable, match="pages"):
        quick.bot.forge.open_requests()


def test_a_page_that_is_not_githubs_is_an_error_and_no_empty_answer(quick):
    quick.intercept = lambda *_: Reply(200, b"<html>Sign in</html>")
    with pytest.raises(Unavailable, match="no usable answer"):
        quick.bot.forge.open_requests()
    with pytest.raises(Unavailable, match="no usable answer"):
        quick.bot.forge.jobs(1)


def test_an_unchanged_answer_costs_nothing_and_a_changed_one_is_seen(quick):
    iid = quick.open({"a": "1"})
    said = talk(quick, iid, 1)
    assert bodies(quick, iid) == bodies(quick, iid) == said
    assert (quick.api.statuses, quick.api.hourly.used) == ([200, 304], 1)
    said += talk(quick, iid, 1)
    assert bodies(quick, iid) == said


def idle_poll(scene, history):
    """Return the calls of an idle poll by a new bot, and what a second one costs of the limit."""
    for number in range(history):
        iid = scene.open({f"f{number}": "1"})
        scene.ask(iid, "bors try")
        scene.finish()
        talk(scene, iid, 120)
        scene.change(iid, state="closed" if number % 2 else "opened")
    for _ in range(2):
        scene.tick(600)
        scene.poll()
    scene.restart()
    scene.calls.clear()
    scene.poll()
    calls, used = list(scene.calls), scene.api.hourly.used
    scene.poll()
    return calls, scene.api.hourly.used - used


@pytest.mark.parametrize("history", [0, 6])
def test_an_idle_poll_makes_the_same_calls_whatever_the_history(quick, history):
    root = "GET /repos/group/project"
    calls = ["GET /user", "POST /api/graphql", root, f"{root}/pulls"]
    assert idle_poll(quick, history) == (calls, 0)


def test_a_token_of_its_own_adds_the_check_of_the_rules_to_an_idle_poll(quick):
    quick.use_own_token()
    paths = ["", "/branches/main", "/rules/branches/bors/state", "/pulls"]
    calls = ["GET /user", *(f"GET /repos/group/project{path}" for path in paths)]
    assert idle_poll(quick, 2) == (calls, 0)


def spend_primary(scene, seconds):
    scene.api.hourly = Quota(1000, 3600, used=1000, reset=int(scene.now) + seconds)


def spend_secondary(scene, seconds):
    scene.api.points = Quota(900, 60, used=900, reset=int(scene.now) + seconds)


@pytest.mark.parametrize("spend", [spend_primary, spend_secondary])
def test_a_short_rate_limit_is_waited_out_even_by_a_write(quick, spend):
    iid = quick.open({"a": "1"})
    spend(quick, 30)
    quick.bot.forge.post_comment(iid, "Once")
    assert (quick.api.statuses, quick.answers(iid)) == ([403, 201], ["Once"])


@pytest.mark.parametrize("spend", [spend_primary, spend_secondary])
def test_after_a_long_rate_limit_no_call_is_made_until_it_ends(quick, spend):
    [iid] = quick.approve({"a": "1"})
    spend(quick, 1000)
    for _ in range(3):
        with pytest.raises(Unavailable, match="rate limit"):
            quick.poll()
        quick.tick(334)
    assert quick.api.statuses == [403]
    quick.drain()
    assert quick.merged() == [iid]


def test_a_secondary_limit_that_names_no_end_gets_a_minute_and_then_longer(quick):
    quick.api.sends_retry_after, began = False, quick.now
    spend_secondary(quick, 100)
    with pytest.raises(Unavailable, match="rate limit"):
        quick.bot.forge.project()
    assert (quick.api.statuses, quick.now - began) == ([403, 403], 60)
    quick.tick(120)
    assert quick.bot.forge.project().path == "group/project"


def test_writes_are_paced_so_that_they_meet_no_secondary_limit(quick):
    iid = quick.open({"a": "1"})
    for _ in range(100):
        quick.bot.forge.post_comment(iid, "Again")
    assert set(quick.api.statuses) == {201}


def test_the_host_of_the_artifacts_never_gets_the_token(hosted):
    run = hosted.start_pipeline("main", hosted.head(), "maintainer")
    hosted.run(run, failing(CPU, code=3))
    forge = hosted.bot.forge
    assert forge.job_exit(forge.job(run.job(CPU).id)).code == 3
    [headers] = hosted.api.storage_requests
    assert token_of("bot") not in str(headers)


def test_a_link_to_another_host_is_followed_only_on_our_own(hosted):
    iid, seen = hosted.open({"a": "1"}), []
    said = talk(hosted, iid, api.PAGE + 1)

    def foreign_host(method, path, query, headers, body):
        seen.append(headers)
        return Reply(200, [])

    def intercept(method, path, act):
        reply = act()
        reply.headers["Link"] = reply.headers.get("Link", "").replace(hosted.url, elsewhere)
        return reply

    with listen(foreign_host) as elsewhere:
        hosted.intercept = intercept
        assert bodies(hosted, iid) == said
    assert not seen
