"""Calls to GitHub's REST API, and the server that they go to."""

import contextlib
import os
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import msgspec
import requests

from harness import __version__
from harness.base.errors import InputError
from harness.base.text import gist, seconds
from harness.forge.interface import Refused, Unavailable
from harness.forge.server import Server, check_address, read_token

#: The variables that may hold the token, in the order in which they are tried.
TOKENS = ("GITHUB_TOKEN", "GH_TOKEN")
TIMEOUT = 60.0
RETRIES = 4
PAGE = 100
MAX_PAGES = 1000
#: A rate limit is waited out if it ends within this many seconds. Otherwise the call fails.
MAX_WAIT = 90.0
#: GitHub asks for this many seconds between two writes, and for this many after a secondary limit.
WRITE_PAUSE, LIMIT_PAUSE = 1.0, 60.0
#: This many answers are kept with their ETags. An unchanged one costs nothing of the rate limit.
MAX_CACHED = 200

_API_PATH = re.compile(r"/api/v\d$")

T = TypeVar("T")
_Fields = dict[str, msgspec.Raw]


def find_server(url: str | None, project: str | None) -> Server:
    """Return the server and the repository that the flags name, or else the environment does.

    There is no default server, so that a token never goes where it was not sent.
    """
    url = url or os.environ.get("GITHUB_SERVER_URL")
    project = (project or os.environ.get("GITHUB_REPOSITORY") or "").strip("/")
    if not url:
        fix = "pass --url https://github.com, or set GITHUB_SERVER_URL"
        raise InputError("no GitHub server is named", fix)
    check_address(url, "https://github.com", TOKENS[0])
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", project):
        cause = f"'{gist(project)}' is no repository" if project else "no repository is named"
        raise InputError(cause, "pass --project OWNER/NAME, or set GITHUB_REPOSITORY")
    variable = next((name for name in TOKENS if os.environ.get(name)), TOKENS[0])
    token = read_token(
        variable, "set it to a token for the repository, like that of `gh auth token`"
    )
    return Server(url.rstrip("/"), project.removesuffix(".git"), token)


def addresses(url: str) -> tuple[str, str]:
    """Return the addresses of a server's pages and of its API, given either."""
    if _API_PATH.search(url):
        return _API_PATH.sub("", url), url
    parts = urlsplit(url)
    host = parts.netloc.lower().removeprefix("api.").removeprefix("www.")
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://{host}", f"https://api.{host}"
    return url, f"{url}/api/v3"


class Missing(Refused):
    """GitHub has no such thing, or hides it from this token."""


class Api:
    """Makes calls with one token, one at a time, and turns every failure into one of our errors."""

    def __init__(
        self,
        server: Server,
        sleep: Callable[[float], object] = time.sleep,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.site, self.url = addresses(server.url)
        self.session = requests.Session()
        self.session.headers.update(
            {"Accept": "application/vnd.github+json", "User-Agent": f"harness/{__version__}"}
        )
        # As `auth`, the token is not replaced from a netrc file, and is dropped on a redirect to
        # another host, which is where artifacts are.
        self.session.auth = self._sign
        self._token, self._sleep, self._clock = server.token, sleep, clock
        self._clock_offset = self._last_write = self._limited_until = 0.0
        self._cached: OrderedDict[str, requests.Response] = OrderedDict()

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def now(self) -> float:
        """Return the time by the server's clock, as its latest answer gave it."""
        return self._clock() + self._clock_offset

    def call(self, verb: str, path: str, stream: bool = False, **data: Any) -> requests.Response:
        """Make one call, with `data` as its query or its body.

        A call that met a rate limit was not carried out, so any may be repeated. After a 5xx or a
        lost connection only a GET is, since a write may have taken effect.
        """
        what = f"{verb} {path}"
        for attempt in range(RETRIES + 1):
            self._wait_for_turn(verb, what)
            try:
                response = self._send(verb, path, stream, data)
                if self._is_limited(response, attempt):
                    continue
                return _checked(response, what)
            except Unavailable:
                if verb != "GET" or attempt == RETRIES:
                    raise
                self._sleep(0.1 * 2**attempt)
        raise Unavailable(f"GitHub's rate limit keeps stopping {what}", "run again later")

    def _wait_for_turn(self, verb: str, what: str) -> None:
        wait = self._limited_until - self.now()
        if wait > MAX_WAIT:
            message = f"GitHub's rate limit holds {what} back for {seconds(wait)}"
            raise Unavailable(message, "poll less often, or give the bot a token of its own")
        if verb != "GET":
            wait = max(wait, WRITE_PAUSE - abs(self._clock() - self._last_write))
        if wait > 0:
            self._sleep(wait)
        self._limited_until = 0.0
        if verb != "GET":
            self._last_write = self._clock()

    def _send(self, verb: str, path: str, stream: bool, data: dict[str, Any]) -> requests.Response:
        """Send one request. If a GET's answer has not changed, return the one that was kept."""
        key = _cache_key(path, data) if verb == "GET" and not stream else ""
        kept = self._cached.get(key)
        # GraphQL lies beside the REST API where that has a path, and under it elsewhere.
        base = re.sub(r"/v\d$", "", self.url) if path == "/graphql" else self.url
        with self._transport(f"{verb} {path}"):
            response = self.session.request(
                verb,
                f"{base}{path}",
                params=data if verb == "GET" else None,
                json=data if data and verb != "GET" else None,
                headers={"If-None-Match": kept.headers["ETag"]} if kept else None,
                stream=stream,
                timeout=TIMEOUT,
            )
        with contextlib.suppress(KeyError, ValueError):
            if not stream:
                served = parsedate_to_datetime(response.headers["Date"])
                self._clock_offset = served.timestamp() - self._clock()
        if kept and response.status_code == 304:
            response = kept
        if key and response.status_code == 200 and "ETag" in response.headers:
            self._cached[key] = response
            self._cached.move_to_end(key)
            if len(self._cached) > MAX_CACHED:
                self._cached.popitem(last=False)
        return response

    def _is_limited(self, response: requests.Response, attempt: int) -> bool:
        """Say whether an answer is that of a rate limit, and if so note when that ends."""
        if response.status_code not in (403, 429):
            return False
        after, reset = (response.headers.get(k, "") for k in ("Retry-After", "X-RateLimit-Reset"))
        if after.isdecimal():
            self._limited_until = self.now() + int(after)
        elif response.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
            self._limited_until = int(reset) + 1
        elif response.status_code == 429 or "rate limit" in _message(response).lower():
            self._limited_until = self.now() + LIMIT_PAUSE * 2**attempt
        else:
            return False
        return True

    @contextlib.contextmanager
    def _transport(self, what: str) -> Iterator[None]:
        try:
            yield
        except (requests.RequestException, ValueError, RecursionError) as error:
            # The address of an artifact has a signature in its query.
            cause = gist(re.sub(r"\?\S+", "", str(error)), 300)
            message = f"no usable answer from {self.url} to {what}: {cause}"
            raise Unavailable(message, "check the address and the network") from None

    def decode(self, response: requests.Response, shape: type[T], key: str = "") -> T:
        """Return the JSON of an answer, or its value for `key`, as `shape`."""
        with self._transport(urlsplit(response.url).path):
            body = response.content
            if key and body.lstrip().startswith(b"{"):
                body = bytes(msgspec.json.decode(body, type=_Fields).get(key, b"null"))
            return msgspec.json.decode(body, type=shape)

    def get(self, path: str, shape: type[T], key: str = "", **query: Any) -> T:
        """Return one object, or the first page of a list."""
        return self.decode(self.call("GET", path, **query), shape, key)

    def find(self, path: str, shape: type[T]) -> T | None:
        """Return one object, or None if GitHub has none."""
        try:
            return self.get(path, shape)
        except Missing:
            return None

    def get_all(self, path: str, shape: type[list[T]], key: str = "", **query: Any) -> list[T]:
        """Return the items of every page of a list.

        Of the link to the next page only the query is used, since it could name another host.
        """
        items, query = [], {**query, "per_page": PAGE}
        for _ in range(MAX_PAGES):
            response = self.call("GET", path, **query)
            page = self.decode(response, shape, key)
            items += page
            if "next" not in response.links:
                if len(page) >= PAGE:
                    # An ETag covers no link, so a 304 would hide a page that follows this one.
                    self._cached.pop(_cache_key(path, query), None)
                return items
            query = dict(parse_qsl(urlsplit(response.links["next"]["url"]).query))
        raise Unavailable(f"GET {path} has over {MAX_PAGES} pages", "check the address")

    def download(self, path: str) -> Iterator[bytes]:
        """Yield a body in chunks."""
        with self.call("GET", path, stream=True) as response, self._transport(f"GET {path}"):
            yield from response.iter_content(2**16)


def _cache_key(path: str, query: dict[str, Any]) -> str:
    return f"{path} {query}"


def _checked(response: requests.Response, what: str) -> requests.Response:
    """Return an answer that is a success, and raise the error that fits any other."""
    code = response.status_code
    if code < 300:
        return response
    message = f"GitHub answered {code} to {what}: {_message(response)}"
    if code == 401:
        raise InputError(message, f"check that {TOKENS[0]} has not expired")
    if code >= 500 or code in (408, 409):
        raise Unavailable(message, "run again later")
    needed = response.headers.get("X-Accepted-GitHub-Permissions")
    fix = f"the token needs {gist(needed)}" if needed and code == 403 else ""
    fix = fix or "check --url, --project, and the token's permissions"
    raise (Missing if code in (404, 405, 410) else Refused)(message, fix)


def _message(response: requests.Response) -> str:
    """Return what GitHub says of an error, with the details of a failed validation."""
    try:
        body = response.json()
        return gist(" ".join(str(body[key]) for key in ("message", "errors") if body.get(key)), 300)
    except (requests.RequestException, ValueError, AttributeError, RecursionError):
        return response.reason or ""
