"""The bot's own client with the socket cut out."""

from types import SimpleNamespace

import gitlab

from harness.forge.gitlab.api import Api
from tests.support.forge.server import Reply
from tests.support.gitlab.api import answer
from tests.support.gitlab.world import token_of


class Response(SimpleNamespace):
    """As much of a `requests.Response` as the client uses."""

    def json(self):
        return self.body

    def iter_content(self, size):
        return [self.body]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass


class DirectApi(Api):
    """Calls the double in place of python-gitlab. It retries nothing, so every fault shows."""

    def __init__(self, server, world):
        super().__init__(server)
        self._gitlab = self
        self._world = world

    def http_request(self, verb, path, query_data, post_data, **how):
        world, method, params = self._world, verb.upper(), query_data or post_data or {}
        reply = world.intercept(
            method, path, lambda: answer(world, token_of("bot"), method, path, params)
        ) or Reply(502)
        if reply.status >= 400:
            raise gitlab.GitlabHttpError(str(reply.body), reply.status)
        return Response(body=reply.body, headers=reply.headers, links={}, url=path)

    def now(self):
        return self._world.now
