"""Calls to GitLab's REST API, through python-gitlab, and the server that they go to."""

import contextlib
import os
import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit

import gitlab
import msgspec
import requests

from harness.base.errors import InputError
from harness.base.text import gist
from harness.forge.interface import Refused, Unavailable
from harness.forge.server import Server, check_address, read_token

TOKEN = "GITLAB_TOKEN"
TIMEOUT = 60.0
RETRIES = 4
PAGE = 100
MAX_PAGES = 1000

T = TypeVar("T")


def find_server(url: str | None, project: str | None) -> Server:
    """Return the server and the project that the flags name, or else the environment does.

    There is no default server, so that a token never goes where it was not sent.
    """
    url = url or os.environ.get("GITLAB_URL") or os.environ.get("CI_SERVER_URL")
    project = project or os.environ.get("GITLAB_PROJECT") or os.environ.get("CI_PROJECT_PATH")
    if not url:
        raise InputError("no GitLab server is named", "pass --url, or set GITLAB_URL")
    check_address(url, "https://gitlab.example.org", TOKEN)
    if not project:
        raise InputError("no project is named", "pass --project GROUP/NAME, or set GITLAB_PROJECT")
    token = read_token(TOKEN, "set it to an access token with the scope api")
    return Server(url.rstrip("/").removesuffix("/api/v4"), project.strip("/"), token)


class _Session(requests.Session):
    """A session that keeps the token from any other host."""

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """Drop the token on a redirect to another host.

        Artifacts redirect to object storage, where older python-gitlabs would send it.
        """
        if urlsplit(prepared_request.url)[:2] != urlsplit(response.request.url)[:2]:
            prepared_request.headers.pop("PRIVATE-TOKEN", None)


class Missing(Refused):
    """GitLab answered 404."""


class Api:
    """Makes calls with one token, and turns every failure into one of our errors."""

    def __init__(self, server: Server) -> None:
        self._url = server.url
        self._gitlab = gitlab.Gitlab(server.url, server.token, timeout=TIMEOUT, session=_Session())
        self._clock_offset = 0.0

    @contextlib.contextmanager
    def _errors(self, what: str) -> Iterator[None]:
        """Turn an error of the call described by `what` into the one that says what to do."""
        try:
            yield
        except gitlab.GitlabError as error:
            code = error.response_code or 0
            message = f"GitLab answered {code} to {what}: {gist(str(error.error_message))}"
            if code == 401:
                raise InputError(message, f"check that {TOKEN} has not expired") from None
            if code >= 500 or code in (408, 409, 429):
                raise Unavailable(message, "run again later") from None
            fix = "check --url, --project, and the token's role and scopes"
            raise (Missing if code == 404 else Refused)(message, fix) from None
        except (requests.RequestException, ValueError) as error:
            message = f"no usable answer from {self._url} to {what}: {gist(str(error), 300)}"
            raise Unavailable(message, "check the address and the network") from None

    def call(self, verb: str, path: str, stream: bool = False, **data: Any) -> requests.Response:
        """Make one call, with `data` as its query or its body, and note the server's time.

        Only a GET is repeated after a 5xx, since a write may have taken effect.
        """
        reads = verb == "get"
        with self._errors(f"{verb.upper()} {path}"):
            response = self._gitlab.http_request(
                verb,
                path,
                query_data=data if reads else None,
                post_data=None if reads else data or None,
                streamed=stream,
                retry_transient_errors=reads,
                max_retries=RETRIES,
            )
        if not stream:
            with contextlib.suppress(KeyError, ValueError):
                served = parsedate_to_datetime(response.headers["Date"])
                self._clock_offset = served.timestamp() - time.time()
        return response

    def decode(self, response: requests.Response, shape: type[T]) -> T:
        """Return the JSON of an answer as `shape`. Any other body is `Unavailable`."""
        with self._errors(urlsplit(response.url).path):
            return msgspec.convert(response.json(), shape)

    def get(self, path: str, shape: type[T], **query: Any) -> T:
        """Return one object, or the first page of a list."""
        return self.decode(self.call("get", path, **query), shape)

    def find(self, path: str, shape: type[T]) -> T | None:
        """Return one object, or None if GitLab has none."""
        try:
            return self.get(path, shape)
        except Missing:
            return None

    def pages(self, path: str, shape: type[list[T]], **query: Any) -> Iterator[list[T]]:
        """Yield the pages of a list, each only when it is asked for.

        They are asked for by number, since a `Link` could lead the token to another host. An empty
        page need not be the last: GitLab drops hidden notes after it has paged them.
        """
        page, more = 1, True
        while more:
            response = self.call("get", path, per_page=PAGE, page=page, **query)
            yield self.decode(response, shape)
            more = bool(response.headers.get("X-Next-Page") or "next" in response.links)
            if more and (page := page + 1) > MAX_PAGES:
                raise Unavailable(f"GET {path} has over {MAX_PAGES} pages", "check the address")

    def get_all(self, path: str, shape: type[list[T]], **query: Any) -> list[T]:
        """Return the items of every page of a list."""
        return [item for page in self.pages(path, shape, **query) for item in page]

    def download(self, path: str, limit: int) -> Iterator[bytes]:
        """Yield a body in chunks, and stop soon after `limit` bytes, counted once decompressed."""
        with self.call("get", path, stream=True) as response, self._errors(f"GET {path}"):
            for chunk in response.iter_content(2**16):
                yield chunk
                if (limit := limit - len(chunk)) < 0:
                    return

    def now(self) -> float:
        """Return the time by the server's clock, as its latest answer gave it."""
        return time.time() + self._clock_offset
