"""The double over HTTP: the API, and the project's real repository."""

import contextlib
import json
import threading
from urllib.parse import parse_qsl

from tests.support.forge.server import Reply, git_backend, listen, password_in
from tests.support.gitlab.api import answer
from tests.support.gitlab.world import PATH, token_of


@contextlib.contextmanager
def serve(world):
    lock = threading.RLock()

    def respond(method, path, query, headers, body):
        def act():
            if not path.startswith("/api/v4/"):
                return _git(world, method, path, query, headers, body)
            params = {**dict(parse_qsl(query)), **json.loads(body or "{}")}
            return answer(world, headers.get("PRIVATE-TOKEN"), method, path[7:], params)

        with lock:
            return world.intercept(method, path, act)

    with listen(respond, lambda: world.now) as world.url:
        yield world


def _git(world, method, path, query, headers, body):
    if not path.startswith(f"/{PATH}.git/"):
        return Reply(404, b"Not found")
    user = next((name for name in world.levels if password_in(headers) == token_of(name)), None)
    if user is None:
        return Reply(
            401, b"HTTP Basic: Access denied", {"WWW-Authenticate": 'Basic realm="GitLab"'}
        )
    inside = path.removeprefix(f"/{PATH}.git")
    return git_backend(world, user, method, inside, query, headers, body, SPEAKER="GitLab")
