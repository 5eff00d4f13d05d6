"""The part of the `Forge` for GitHub that does not depend on which CI runs the builds."""

import contextlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from urllib.parse import quote

from harness.ci.matrix import Matrix
from harness.config import Config, GitHub
from harness.config.ci import CiSettings, Role
from harness.forge.github import payloads, safety, setup
from harness.forge.github.api import Api, Missing
from harness.forge.interface import Forge, Refused, Repository, Unavailable
from harness.forge.server import Server
from harness.forge.values import (
    Comment,
    Finding,
    HostedProject,
    Issue,
    Push,
    Remote,
    Request,
    Traits,
    User,
)

#: GitHub takes no longer comment or description.
MAX_BODY = 65_536

TRAITS = Traits(
    name="GitHub",
    request_sign="#",
    looks_like_edit="",
    # Times are given to the second, and a list may lag behind what it lists.
    settles_in=60.0,
    # The first two are also those of a GitLab that mirrors the repository.
    skip_words="ci[ _-]skip|skip[ _-]ci|no ci|skip actions|actions skip",
    # A push with the default token starts no workflow.
    push_starts_pipeline=False,
    workflow_paths=(".github/workflows", ".github/actions"),
    serves_files=False,
)


class GitHubRepository:
    """One repository on a GitHub server. `Forge` documents the methods."""

    def __init__(
        self, server: Server, api: Api, settings: GitHub, remake: Callable[[GitHub], Forge]
    ) -> None:
        """`remake` returns the forge of the same repository for other settings."""
        self._server, self._api, self._settings, self._remake = server, api, settings, remake
        self._root = f"/repos/{server.project}"

    def settings(self, config: Config) -> CiSettings:
        return config.github or GitHub()

    def configured(self, settings: CiSettings) -> Forge:
        assert isinstance(settings, GitHub)
        return self._remake(settings)

    def now(self) -> float:
        return self._api.now()

    # The repository and its people

    def project(self) -> HostedProject:
        return self._api.get(self._root, payloads.Repository).translate()

    def verify_project(self, repo: Repository, target: str | None) -> HostedProject:
        project = self.project()
        if target := target or project.default_branch:
            safety.check_state_is_guarded(self._api, self._root, self.me(), target)
        return project

    def check_setup(self, repo: Repository, target: str, matrix: Matrix) -> list[Finding]:
        return setup.check(self._api, self._root, self.me(), repo, target, matrix)

    def verify_token_is_safe(self) -> None:
        """Do nothing, since no run gets the token of whoever started it."""

    def remote(self, project: HostedProject) -> Remote:
        return Remote(
            server=self._api.site,
            # The API's own address for git is not used: the token goes only to the named server.
            url=f"{self._api.site}/{project.path}.git",
            project=project,
            user=self.me(),
            login="x-access-token",
            token=self._server.token,
            outage_words=("Internal Server Error", "fatal error in commit_refs"),
        )

    def delete_branch(self, branch: str) -> None:
        try:
            self._api.call("DELETE", f"{self._root}/git/refs/heads/{quote(branch)}")
        except Missing:  # Gitea deletes a branch at another address.
            with contextlib.suppress(Missing):
                self._api.call("DELETE", f"{self._root}/branches/{quote(branch)}")
        except Refused as error:
            if "Reference does not exist" not in error.message:
                raise

    def me(self) -> User:
        return _user_of_token(self._api)

    def user(self, name: str) -> User | None:
        found = self._api.find(f"/users/{quote(name, safe='')}", payloads.User)
        return found.translate() if found else None

    def role_of(self, user: User) -> Role | None:
        path = f"{self._root}/collaborators/{quote(user.name, safe='')}/permission"
        found = self._api.find(path, payloads.Permission)
        return found.translate() if found else None

    # Pull requests

    def open_requests(self) -> list[Request]:
        return [request.translate() for request in self._open_requests()]

    def _open_requests(self, **filters: str) -> list[payloads.PullRequest]:
        query = {"state": "open", "sort": "created", "direction": "asc", **filters}
        found = self._api.get_all(f"{self._root}/pulls", list[payloads.PullRequest], "", **query)
        return sorted(found, key=lambda request: request.number)

    def request(self, number: int) -> Request | None:
        found = self._request(number)
        return found.translate() if found else None

    def _request(self, number: int) -> payloads.PullRequest | None:
        return self._api.find(f"{self._root}/pulls/{number}", payloads.PullRequest)

    def request_from(self, project: HostedProject, branch: str) -> Request | None:
        for request in self._open_requests(head=f"{project.path.partition('/')[0]}:{branch}"):
            head = request.head
            if head.ref == branch and head.repo and head.repo.id == project.id:
                return request.translate()
        return None

    def create_request(self, branch: str, target: str | None, title: str, body: str) -> Request:
        fields = {"head": branch, "base": target, "title": title, "body": _fit(body)}
        response = self._api.call("POST", f"{self._root}/pulls", False, **fields)
        return self._api.decode(response, payloads.PullRequest).translate()

    def update_request(self, number: int, title: str, body: str) -> None:
        path = f"{self._root}/pulls/{number}"
        response = self._api.call("PATCH", path, title=title, body=_fit(body))
        self._api.decode(response, payloads.PullRequest)  # A proxy's sign-in page is no success.

    def request_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def last_push(self, number: int) -> Push | None:
        if (request := self._request(number)) is None:
            return None
        if (push := self._last_move_of(request.head)) is None:
            # Every push and every comment moves `updated_at`. So if it has not moved since the
            # second of a comment, then no push came later than that second.
            return Push(request.head.sha, request.updated_at - timedelta(seconds=1))
        # A closed request does not follow its branch, so it may get a new head as it is reopened.
        changed = self._times_of(number, ("base_ref_changed", "reopened"))
        return Push(push.commit, max([push.at, *changed]))

    def _last_move_of(self, head: payloads.Side) -> Push | None:
        """Return the last move of a request's branch, unless its repository is gone or hidden."""
        if head.repo is None:
            return None
        try:
            path, ref = f"/repos/{head.repo.full_name}/activity", f"refs/heads/{head.ref}"
            moves = self._api.get(path, list[payloads.Activity], ref=ref, per_page=1)
        except Refused:
            return None
        return Push(moves[0].after, moves[0].timestamp) if moves else None

    def _times_of(self, number: int, kinds: tuple[str, ...], label: str = "") -> list[datetime]:
        """Return when events of some kinds happened to a request, with this label if any."""
        events = self._api.get_all(f"{self._root}/issues/{number}/events", list[payloads.Event])
        return [
            one.created_at
            for one in events
            if one.event in kinds and (not one.label or one.label.name == label)
        ]

    def comments(self, number: int, after: int, since: float) -> list[Comment]:
        path = f"{self._root}/issues/{number}/comments"
        start = datetime.fromtimestamp(since, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        found = self._api.get_all(path, list[payloads.Comment], since=start)
        new = {
            one.id: one for one in found if one.id > after and one.created_at.timestamp() > since
        }
        return [new[comment_id].translate() for comment_id in sorted(new)]

    def post_comment(self, number: int, body: str) -> None:
        self._api.call("POST", f"{self._root}/issues/{number}/comments", body=_fit(body))

    # Issues

    def own_issues(self) -> list[Issue]:
        me, path = self.me(), f"{self._root}/issues"
        found = self._api.get_all(path, list[payloads.Issue], state="open", creator=me.name)
        own = [one for one in found if one.user and one.user.id == me.id and not one.pull_request]
        return [issue.translate() for issue in sorted(own, key=lambda issue: issue.number)]

    def create_issue(self, title: str, body: str) -> Issue:
        response = self._api.call("POST", f"{self._root}/issues", title=title, body=_fit(body))
        return self._api.decode(response, payloads.Issue).translate()

    def update_issue(self, number: int, title: str, body: str) -> None:
        self._change_issue(number, title=title, body=_fit(body))

    def comment_on_issue(self, number: int, body: str) -> None:
        self.post_comment(number, body)

    def close_issue(self, number: int) -> None:
        self._change_issue(number, state="closed")

    def _change_issue(self, number: int, **fields: str) -> None:
        response = self._api.call("PATCH", f"{self._root}/issues/{number}", False, **fields)
        self._api.decode(response, payloads.Issue)


@cache
def _user_of_token(api: Api) -> User:
    """Return the user of a token, with the address under which GitHub knows its commits."""
    try:
        user = api.get("/user", payloads.User)
    except Refused as refusal:
        # The token of an App, such as a workflow's own, may ask only GraphQL who it is.
        try:
            answer = api.call("POST", "/graphql", query="query { viewer { login databaseId } }")
        except Refused:
            raise refusal from None
        viewer = api.decode(answer, dict[str, dict[str, int | str]], "data").get("viewer", {})
        if not (isinstance(number := viewer.get("databaseId"), int) and viewer.get("login")):
            raise Unavailable("GitHub does not say whose token this is", "run again") from None
        user = payloads.User(number, f"{str(viewer['login']).removesuffix('[bot]')}[bot]")
    host = api.site.partition("://")[2].partition("/")[0].partition(":")[0]
    return User(user.id, user.login, f"{user.id}+{user.login}@users.noreply.{host}")


def _fit(body: str) -> str:
    """Cut whole lines out of a text that is too long. Its last line, which may be a key, stays."""
    if len(body) <= MAX_BODY:
        return body
    last = body.rpartition("\n")[2][-MAX_BODY // 2 :]
    start = body[: MAX_BODY - len(last) - 100].rpartition("\n")[0]
    return f"{start}\n\n(The rest is cut off.)\n\n{last}"
