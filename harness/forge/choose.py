"""Picks the forge that flags, variables or a pipeline's address name. No call is made yet."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness.base.errors import InputError
from harness.base.remotes import Hosted
from harness.forge import github, gitlab
from harness.forge.github.api import TOKENS, addresses
from harness.forge.interface import Forge

_GITHUB_HOST = "github.com"
_PAGES = {
    "github": r"/(?P<project>[\w.-]+/[\w.-]+)/actions/runs/(?P<pipeline>\d{1,18})"
    r"(?:/job/(?P<job>\d{1,18}))?/?",
    "gitlab": r"/(?P<project>[\w./-]+?)(?:/-)?/(?:pipelines/(?P<pipeline>\d{1,18})"
    r"|jobs/(?P<job>\d{1,18}))(?:/[\w./-]*)?",
}


@dataclass(frozen=True)
class Page:
    """What the address of a pipeline's or a job's page names."""

    forge: Forge
    pipeline: int | None
    job: int | None


def connect(
    name: str | None, url: str | None, project: str | None, remote: Hosted | None = None
) -> Forge:
    """Return the forge of this name, or else the one that the address or the variables point to.

    A clone's `remote` on github.com stands in for the address and the project.
    """
    name = name or _find_name(url, remote)
    if name == "gitlab":
        return gitlab.connect(url, project)
    if remote and remote.host == _GITHUB_HOST and not (url or os.environ.get("GITHUB_SERVER_URL")):
        url = f"https://{_GITHUB_HOST}"
    server = url or os.environ.get("GITHUB_SERVER_URL", "")
    if remote and not project and f"//{remote.host}" in server:
        project = remote.path
    return github.connect(url, project)


def _find_name(url: str | None, remote: Hosted | None) -> str:
    if url and re.match(r"https://((api|www)\.)?github\.com(/|$)", url):
        return "github"
    if os.environ.get("GITLAB_TOKEN") and (url or _gitlab_server()):
        return "gitlab"
    # A token of GitHub's may be in the environment of any developer. It goes to no other server
    # unless something says that this server is a GitHub.
    is_api = bool(url and addresses(url.rstrip("/"))[1] == url.rstrip("/"))
    is_named = not url and not _gitlab_server() and os.environ.get("GITHUB_SERVER_URL")
    if is_api or is_named or (not url and remote and remote.host == _GITHUB_HOST):
        return "github"
    if any(map(os.environ.get, TOKENS)) and not (
        os.environ.get("GITLAB_TOKEN") or _gitlab_server()
    ):
        raise InputError(
            "nothing says which server to use, or whether it is a GitHub or a GitLab",
            "pass --forge and --url; for github.com, --url https://github.com is enough",
        )
    return "gitlab"


def _gitlab_server() -> str:
    return os.environ.get("GITLAB_URL") or os.environ.get("CI_SERVER_URL") or ""


def read_address(address: str) -> Page:
    """Return what the address of a page names.

    It must be on a server that the variables name, or on github.com. Otherwise, a link from anyone
    could send the token anywhere.
    """
    plain = re.split(r"[?#]", address)[0]
    if "/attempts/" in plain:
        raise InputError("only the latest attempt has its reports", "leave /attempts/N out")
    servers = {
        "github": os.environ.get("GITHUB_SERVER_URL") or f"https://{_GITHUB_HOST}",
        "gitlab": _gitlab_server(),
    }
    for name, server in servers.items():
        site = addresses(server.rstrip("/"))[0] if server else ""
        if site and plain.startswith(f"{site}/"):
            if found := re.fullmatch(_PAGES[name], plain.removeprefix(site)):
                pipeline, job = (
                    int(found[key]) if found[key] else None for key in ("pipeline", "job")
                )
                return Page(connect(name, server, found["project"]), pipeline, job)
            fix = "copy it from the page of a pipeline, a workflow run or one of their jobs"
            raise InputError(f"{plain} is not the address of a pipeline or a job", fix)
    host = re.sub(r".*@", "", urlsplit(plain).netloc if "[" not in plain else "")
    variable = "GITHUB_SERVER_URL" if "/actions/runs/" in plain else "GITLAB_URL"
    raise InputError(
        f"no token is sent to {host or 'that server'}, since {variable} does not name it",
        f"if that is your server, set {variable} to its address",
    )
