"""The two ways to the double: over HTTP with real git, or through an adapter in memory."""

import contextlib
import io
import json
import threading
from email.utils import formatdate
from urllib.parse import urlencode, urlsplit

import requests

from harness.forge.github.api import RETRIES
from tests.support.forge.server import Reply, git_backend, listen, password_in
from tests.support.github.actions import FOLDER
from tests.support.github.openapi.check import Violation
from tests.support.github.world import NO_WORKFLOWS, PATH, token_of


@contextlib.contextmanager
def serve(scene):
    """Serve the API as GitHub Enterprise Server does, with the artifacts on a second port."""
    lock, violations = threading.RLock(), []

    def respond(method, path, query, headers, body):
        def act():
            if not path.startswith("/api/"):
                return _git(scene, method, path, query, headers, body)
            return scene.api.answer(method, path.removeprefix("/api/v3"), query, headers, body)

        with lock:
            try:
                return scene.intercept(method, path, act)
            except Violation as violation:
                violations.append(violation)
                return Reply(400, {"message": str(violation)})

    with (
        listen(respond, lambda: scene.now) as scene.url,
        listen(scene.api.download) as scene.storage_url,
    ):
        yield scene
    if violations:
        raise violations[0]


def _git(world, method, path, query, headers, body):
    if not path.startswith(f"/{PATH}.git/"):
        return Reply(404, b"Repository not found.")
    user = next((name for name in world.roles if password_in(headers) == token_of(name)), None)
    if user is None:
        return Reply(401, b"Invalid token.", {"WWW-Authenticate": 'Basic realm="GitHub"'})
    if "git-receive-pack" in path + query and not world.has_role(user, "write"):
        return Reply(403, world.denial(user, "").encode(), {"Content-Type": "text/plain"})
    hook = {"SPEAKER": "error", "GUARDED_WORDS": NO_WORKFLOWS}
    hook["GUARDED"] = "" if world.may_push_workflows(user) else FOLDER
    inside = path.removeprefix(f"/{PATH}.git")
    return git_backend(world, user, method, inside, query, headers, body, **hook)


class Adapter(requests.adapters.BaseAdapter):
    """Hands a session's requests to the double.

    A read that has failed fails for as long as the client repeats it, so that every fault shows.
    """

    def __init__(self, scene):
        self.scene, self._failed, self._repeats = scene, None, 0

    def send(self, request, **how):
        scene, url = self.scene, urlsplit(request.url)
        host, path = f"{url.scheme}://{url.netloc}", url.path.removeprefix("/api/v3")
        call = (request.method, path, url.query, request.headers, request.body)
        assert host in (scene.url, scene.storage_url), f"the client has called {host}"
        if self._repeats and self._failed[0] == request.url:
            reply, self._repeats = self._failed[1], self._repeats - 1
        elif host == scene.storage_url:
            reply = scene.api.download(*call)
        else:
            reply = scene.intercept(request.method, path, lambda: scene.api.answer(*call))
            has_failed = request.method == "GET" and (reply is None or reply.status >= 500)
            self._failed, self._repeats = (request.url, reply), RETRIES if has_failed else 0
        if reply is None:
            raise requests.ConnectionError("Connection aborted.")
        response, body = requests.Response(), b"" if reply.body is None else reply.body
        response.status_code, response.url, response.request = reply.status, request.url, request
        response.headers.update(reply.headers, Date=formatdate(scene.now, usegmt=True))
        response.encoding = "utf-8"
        response.raw = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())
        return response

    def close(self):
        pass


def mount(scene, session):
    """Make a session call the double in memory, and nothing else.

    Its requests are prepared by hand, since the merging of settings would take half of a test's
    time. The session still sends them, and follows redirects by its own rules.
    """

    def request(method, url, params, headers, stream, timeout, **body):
        prepared = requests.PreparedRequest()
        prepared.method, prepared.url = method, f"{url}?{urlencode(params)}" if params else url
        prepared.headers, prepared._cookies = session.headers.copy(), session.cookies
        prepared.headers.update(headers or {})
        prepared.body = None if body["json"] is None else json.dumps(body["json"])
        return session.send(session.auth(prepared), stream=stream, proxies={})

    session.trust_env, session.request = False, request
    session.adapters.clear()
    session.mount("", Adapter(scene))
