import pytest

from harness.forge.interface import Unavailable
from tests.support.forge.server import Reply, listen
from tests.support.gitlab.world import token_of


def test_the_token_does_not_follow_a_redirect_to_another_server(gitlab):
    seen = []

    def storage(method, path, query, headers, body):
        seen.append(str(headers))
        return Reply(200, b"x" * 1000)

    with listen(storage) as elsewhere:
        gitlab.intercept = lambda *_: Reply(302, b"", {"Location": f"{elsewhere}/object"})
        client = gitlab.bot.forge
        assert client.artifact(1, "report.json", limit=1000) == b"x" * 1000
        assert client.artifact(1, "report.json", limit=999) is None
    assert token_of("bot") not in "".join(seen)


def test_a_page_that_is_not_gitlabs_is_an_error_and_no_empty_answer(gitlab):
    gitlab.intercept = lambda *_: Reply(200, b"<html>Sign in</html>")
    with pytest.raises(Unavailable, match="no usable answer"):
        gitlab.bot.forge.open_requests()


def test_pages_without_an_end_are_an_error(quick):
    quick.intercept = lambda *_: Reply(200, [], {"X-Next-Page": "2"})
    with pytest.raises(Unavailable, match="pages"):
        quick.bot.forge.open_requests()
