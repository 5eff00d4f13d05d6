"""What every call to the double goes through: the token, rate limits, ETags and validation."""

import re
import zlib
from dataclasses import dataclass
from urllib.parse import parse_qsl

import msgspec

from tests.support.forge.server import Reply
from tests.support.github.endpoints import ENDPOINTS, Call, error, find_upload
from tests.support.github.openapi.check import Violation, find_operation
from tests.support.github.world import PATH, token_of

JSON = {"Content-Type": "application/json; charset=utf-8"}


@dataclass
class Quota:
    """So much may be used in each period, which begins with its first use."""

    limit: int
    seconds: int
    used: int = 0
    reset: int = 0

    def is_spent(self, now):
        if now >= self.reset:
            self.used, self.reset = 0, int(now) + self.seconds
        return self.used >= self.limit


class Gateway:
    """The API of one world, and the other host that holds its artifacts."""

    def __init__(self, world):
        self.world = world
        #: The primary rate limit, which is that of the default token.
        self.hourly = Quota(1000, 3600)
        #: The secondary ones. A read is one point, and a write is five.
        self.points, self.creations = Quota(900, 60), [Quota(80, 60), Quota(500, 3600)]
        #: GitHub does not always say when a secondary limit ends.
        self.sends_retry_after = True
        #: The status of each reply, and the headers of each request to the artifacts' host.
        self.statuses, self.storage_requests = [], []

    def answer(self, method, path, query, headers, body):
        """Return the reply to one call, with its body as bytes. `path` starts after /api/v3."""
        self.world.calls.append(f"{method} {path}")
        query, body = dict(parse_qsl(query)), msgspec.json.decode(body) if body else None
        operation, arguments = None, {}
        if (method, path) != ("POST", "/api/graphql"):
            operation, arguments = find_operation(method, path)
            operation.check_request(query, body)
        repository = "repo" in arguments and f"{arguments.pop('owner')}/{arguments.pop('repo')}"
        call = Call(self.world, self._user(headers), path, repository or None, query, body)
        try:
            self._admit(call, method)
            result = self._serve(call, operation.id, arguments) if operation else _graphql(call)
        except Reply as refusal:
            result = refusal
        reply = result if isinstance(result, Reply) else Reply(200, result)
        if operation:
            operation.check_reply(reply.status, reply.body)
        return self._finish(call, method, headers, reply)

    def _user(self, headers):
        token = re.sub(r"^(Bearer|token) ", "", headers.get("Authorization", ""))
        return next((name for name in self.world.roles if token == token_of(name)), None)

    def _admit(self, call, method):
        """Raise the refusal of a call without a token, or of one of the bot's over a limit."""
        if call.user is None:
            raise error(401, "Bad credentials")
        if call.user != "bot":
            return
        now = self.world.now
        if self.hourly.is_spent(now):
            raise error(403, "API rate limit exceeded for installation ID 1.")
        is_creation = method == "POST" and call.path.endswith(("/comments", "/issues", "/pulls"))
        quotas = [self.points, *(self.creations if is_creation else ())]
        for quota in quotas:
            if quota.is_spent(now):
                refusal = error(403, "You have exceeded a secondary rate limit.")
                if self.sends_retry_after:
                    refusal.headers["Retry-After"] = str(quota.reset - int(now))
                raise refusal
        self.hourly.used += 1
        for quota in quotas:
            quota.used += 5 if quota is self.points and method != "GET" else 1

    def _serve(self, call, operation, arguments):
        role, function = ENDPOINTS[operation]
        if call.repository not in (None, PATH):
            forks = {r.fork for r in self.world.requests.values() if r.home == call.repository}
            if forks != {"public"} or operation != "repos/list-activities":
                return error(404, "Not Found")
        if not self.world.has_role(call.user, role):
            return error(403, "Resource not accessible by this token")
        return function(call, **arguments)

    def _finish(self, call, method, headers, reply):
        """Encode a reply and add the headers of all. Its ETag depends on its body alone."""
        world, status, sent = self.world, reply.status, {**JSON, **reply.headers}
        body = b"" if reply.body is None else msgspec.json.encode(reply.body)
        if method == "GET" and status == 200:
            sent["ETag"] = f'W/"{zlib.crc32(body):x}-{len(body)}"'
            if headers.get("If-None-Match") == sent["ETag"]:
                status, body, sent = 304, b"", {"ETag": sent["ETag"]}
                self.hourly.used -= call.user == "bot"
        if call.user and not world.is_app(call.user):
            sent["X-OAuth-Scopes"] = ", ".join(world.scopes)
        sent["X-RateLimit-Remaining"] = str(max(0, self.hourly.limit - self.hourly.used))
        sent["X-RateLimit-Reset"] = str(self.hourly.reset)
        self.statuses.append(status)
        return Reply(status, body, sent)

    def download(self, method, path, query, headers, body):
        """Answer on the host of the artifacts, where a signature stands in for the token."""
        self.storage_requests.append(dict(headers))
        number = path.strip("/").removesuffix(".zip")
        if query != f"sig=signed-{number}":
            return Reply(403, b"<Error>AuthenticationFailed</Error>")
        return Reply(200, find_upload(self.world, number).zipped())


def _graphql(call):
    """Answer the one query that the double knows. The description does not cover GraphQL."""
    world = call.world
    known = {"login": world.login(call.user), "databaseId": world.user_id(call.user)}
    asked = re.fullmatch(r"(?:query)?\s*{\s*viewer\s*{([\w\s]+)}\s*}", call.body["query"])
    if not asked or not set(known).issuperset(asked[1].split()):
        raise Violation(f"the double can't answer the query {call.body['query']}")
    return {"data": {"viewer": {name: known[name] for name in asked[1].split()}}}
