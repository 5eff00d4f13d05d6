"""GitLab's REST API, through python-gitlab."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import gitlab
import msgspec
import requests
from msgspec import Struct
from msgspec.structs import replace

from harness.base.errors import InputError
from harness.base.text import gist
from harness.config.gitlab import Role
from harness.forge.interface import (
    Home,
    Job,
    Note,
    Pipeline,
    Protection,
    Refused,
    Request,
    Trace,
    Unavailable,
    User,
    Version,
)

TOKEN = "GITLAB_TOKEN"
TIMEOUT = 60.0
RETRIES = 4
PAGE = 100
MAX_PAGES = 1000
MAX_TRACE_BYTES = 128 * 2**20

T = TypeVar("T")
_EXIT_CODE = re.compile(rb"ERROR: Job failed[^\n]{0,200}?exit (?:code|status) (\d{1,3})")
_SECTION = re.compile(rb"section_start:\d+:(get_sources|step_|upload_artifacts_on_success)")


@dataclass(frozen=True)
class Server:
    url: str
    project: str
    token: str = field(repr=False)


def find_server(url: str | None, project: str | None) -> Server:
    """There is no default server, so that a token never goes where it was not sent."""
    url = url or os.environ.get("GITLAB_URL") or os.environ.get("CI_SERVER_URL")
    project = project or os.environ.get("GITLAB_PROJECT") or os.environ.get("CI_PROJECT_PATH")
    if not url:
        raise InputError("no GitLab server is named", "pass --url, or set GITLAB_URL")
    if not _is_plain_address(url):
        raise InputError(
            "the server's address must be plain http(s), without a user, password or query",
            f"write it like https://gitlab.example.org, and put the token in {TOKEN}",
        )
    if not project:
        raise InputError("no project is named", "pass --project GROUP/NAME, or set GITLAB_PROJECT")
    token = os.environ.get(TOKEN, "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        cause = "holds characters that no token has" if token else "is not set"
        raise InputError(f"{TOKEN} {cause}", "set it to an access token with the scope api")
    return Server(url.rstrip("/").removesuffix("/api/v4"), project.strip("/"), token)


def _is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        named = parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(named and parts.scheme in ("http", "https") and not re.search(r"[@?#\s]", url))


class _Session(requests.Session):
    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """Artifacts redirect to object storage, where older python-gitlabs send the token."""
        if urlsplit(prepared_request.url)[:2] != urlsplit(response.request.url)[:2]:
            prepared_request.headers.pop("PRIVATE-TOKEN", None)


class _Missing(Refused):
    pass


class _Member(Struct):
    access_level: int
    state: str = "active"
    membership_state: str = "active"


class Client:
    """The `Forge`, and the calls that open a merge request."""

    def __init__(self, server: Server) -> None:
        self._url = server.url
        self._api = gitlab.Gitlab(server.url, server.token, timeout=TIMEOUT, session=_Session())
        self._project = f"/projects/{quote(server.project, safe='')}"
        self._clock_offset = 0.0

    @contextlib.contextmanager
    def _errors(self, what: str) -> Iterator[None]:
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
            raise (_Missing if code == 404 else Refused)(message, fix) from None
        except (requests.RequestException, ValueError) as error:
            message = f"no usable answer from {self._url} to {what}: {gist(str(error), 300)}"
            raise Unavailable(message, "check the address and the network") from None

    def _call(self, verb: str, path: str, stream: bool = False, **data: Any) -> requests.Response:
        """Only a GET is repeated after a 5xx, since a write may have taken effect."""
        reads = verb == "get"
        with self._errors(f"{verb.upper()} {path}"):
            response = self._api.http_request(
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

    def _decode(self, response: requests.Response, shape: type[T]) -> T:
        with self._errors(urlsplit(response.url).path):
            return msgspec.convert(response.json(), shape)

    def _get(self, path: str, shape: type[T], **query: Any) -> T:
        return self._decode(self._call("get", path, **query), shape)

    def _find(self, path: str, shape: type[T]) -> T | None:
        try:
            return self._get(path, shape)
        except _Missing:
            return None

    def _pages(self, path: str, shape: type[list[T]], **query: Any) -> Iterator[list[T]]:
        """By number, since a `Link` could lead the token to another host.

        An empty page need not be the last: GitLab drops hidden notes after it has paged them.
        """
        page, more = 1, True
        while more:
            response = self._call("get", path, per_page=PAGE, page=page, **query)
            yield self._decode(response, shape)
            more = bool(response.headers.get("X-Next-Page") or "next" in response.links)
            if more and (page := page + 1) > MAX_PAGES:
                raise Unavailable(f"GET {path} has over {MAX_PAGES} pages", "check the address")

    def _all(self, path: str, shape: type[list[T]], **query: Any) -> list[T]:
        return [item for page in self._pages(path, shape, **query) for item in page]

    def _chunks(self, path: str, limit: int) -> Iterator[bytes]:
        """Stops soon after `limit` bytes, as counted after any decompression."""
        with self._call("get", path, stream=True) as response, self._errors(f"GET {path}"):
            for chunk in response.iter_content(2**16):
                yield chunk
                if (limit := limit - len(chunk)) < 0:
                    return

    def now(self) -> float:
        return time.time() + self._clock_offset

    @cached_property
    def _me(self) -> User:
        return self._get("/user", User)

    def me(self) -> User:
        return self._me

    def home(self) -> Home:
        return self._get(self._project, Home)

    def protections(self) -> list[Protection]:
        return self._all(f"{self._project}/protected_branches", list[Protection])

    def protect(self, branch: str) -> None:
        levels = {"push_access_level": Role.MAINTAINER.level, "merge_access_level": 0}
        self._call("post", f"{self._project}/protected_branches", False, name=branch, **levels)

    def delete_branch(self, branch: str) -> None:
        with contextlib.suppress(_Missing):
            self._call("delete", f"{self._project}/repository/branches/{quote(branch, safe='')}")

    def user(self, username: str) -> User | None:
        return next(iter(self._get("/users", list[User], username=username)), None)

    def access_level(self, user: int) -> int:
        member = self._find(f"{self._project}/members/all/{user}", _Member)
        return (
            member.access_level
            if member and member.state == member.membership_state == "active"
            else 0
        )

    def open_requests(self, **filters: str) -> list[Request]:
        query = {"state": "opened", "order_by": "created_at", "sort": "asc", **filters}
        return self._all(f"{self._project}/merge_requests", list[Request], **query)

    def request(self, iid: int) -> Request | None:
        return self._find(f"{self._project}/merge_requests/{iid}", Request)

    def create_request(self, **fields: Any) -> Request:
        return self._decode(
            self._call("post", f"{self._project}/merge_requests", **fields), Request
        )

    def update_request(self, iid: int, **fields: Any) -> Request:
        path = f"{self._project}/merge_requests/{iid}"
        return self._decode(self._call("put", path, **fields), Request)

    def latest_version(self, iid: int) -> Version | None:
        found = self._get(f"{self._project}/merge_requests/{iid}/versions", list[Version])
        return max(found, key=lambda version: version.id, default=None)

    def notes(self, iid: int, after: int, since: float) -> list[Note]:
        found: dict[int, Note] = {}
        path = f"{self._project}/merge_requests/{iid}/notes"
        for page in self._pages(path, list[Note], order_by="created_at", sort="desc"):
            new = [note for note in page if note.id > after and note.created_at.timestamp() > since]
            found.update((note.id, note) for note in new)
            if len(new) < len(page):
                break
        return [found[number] for number in sorted(found)]

    def comment(self, iid: int, body: str) -> None:
        self._call("post", f"{self._project}/merge_requests/{iid}/notes", body=body)

    def pipelines(self, branch: str) -> list[Pipeline]:
        return self._get(f"{self._project}/pipelines", list[Pipeline], ref=branch, per_page=PAGE)

    def pipeline(self, number: int) -> Pipeline | None:
        return self._find(f"{self._project}/pipelines/{number}", Pipeline)

    def jobs(self, pipeline: int) -> list[Job]:
        path = f"{self._project}/pipelines/{pipeline}"
        jobs = self._all(f"{path}/jobs", list[Job], include_retried="true")
        # A trigger job has no machine, and gives `unknown_failure` when its pipeline fails.
        bridges = self._all(f"{path}/bridges", list[Job])
        return jobs + [replace(bridge, failure_reason=None, is_trigger=True) for bridge in bridges]

    def retry(self, pipeline: int) -> None:
        self._call("post", f"{self._project}/pipelines/{pipeline}/retry")

    def cancel(self, pipeline: int) -> None:
        self._call("post", f"{self._project}/pipelines/{pipeline}/cancel")

    def trace(self, job: int) -> Trace:
        """The runner marks each part of a job in the log, and ends it with the exit code."""
        tail, sections = b"", set()
        with contextlib.suppress(_Missing):
            for chunk in self._chunks(f"{self._project}/jobs/{job}/trace", MAX_TRACE_BYTES):
                sections.update(_SECTION.findall(tail + chunk))
                tail = (tail + chunk)[-4096:]
        if not (found := _EXIT_CODE.findall(tail)):
            return Trace()
        outside = sections == {b"get_sources"} or b"upload_artifacts_on_success" in sections
        return Trace(int(found[-1]), outside)

    def artifact(self, job: int, path: str, limit: int) -> bytes | None:
        with contextlib.suppress(_Missing):
            url = f"{self._project}/jobs/{job}/artifacts/{quote(path)}"
            data = b"".join(self._chunks(url, limit))
            return data if len(data) <= limit else None
        return None
