"""Opens or updates the one merge request of the scheduled bump."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.base.errors import InputError
from harness.base.files import read_bytes, read_text, shown
from harness.base.git import git
from harness.base.redact import redact
from harness.base.text import clean, gist
from harness.bot import safety
from harness.ci import branches
from harness.forge.clone import Clone
from harness.forge.gitlab import Client, Server
from harness.model.lock_id import LOCK_FOLDER

MAX_DESCRIPTION = 200_000


class _Bumped(Struct):
    changed: bool
    green: bool
    summary: str


def propose(root: Path, bumped: Path, server: Server) -> str:
    """`bumped` holds what `harness bump --out` wrote, and a copy of the locks that it left."""
    result = _read(bumped / "bump.json")
    if not (result.changed and result.green):
        return f"Nothing to propose: {gist(result.summary)}"
    client = Client(server)
    me, home = client.me(), client.home()
    safety.check_variables(client, home, me)
    clone = Clone(root, server, home, me)
    title = _harmless(gist(result.summary, 200))
    description = _harmless(read_text(bumped / "bump.md")[:MAX_DESCRIPTION])
    found = client.open_requests(source_branch=branches.BUMP)
    request = next((one for one in found if one.source_project_id == home.id), None)
    old = clone.heads().get(branches.BUMP)
    new = clone.commit_folder(git(root, "rev-parse", "HEAD"), bumped, LOCK_FOLDER, title)
    if request and old and clone.obtain(old, f"refs/heads/{branches.BUMP}"):
        if clone.author(old) != me.username:
            return f"Left {request.web_url} as it is: someone has added commits to it."
        if not git(root, "diff", "--name-only", old, new, "--", LOCK_FOLDER):
            new = old  # a push would cancel its approval
    if new != old:
        clone.push(new, branches.BUMP, expect=old)
    if request:
        client.update_request(request.iid, title=title, description=description)
        return f"Updated {request.web_url}"
    request = client.create_request(
        source_branch=branches.BUMP,
        target_branch=home.default_branch,
        title=title,
        description=description,
    )
    return f"Opened {request.web_url}"


def _read(path: Path) -> _Bumped:
    try:
        return msgspec.json.decode(read_bytes(path), type=_Bumped)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        message = f"{shown(path)} is not the result of a bump: {error}"
        raise InputError(message, "run `harness bump --out` first") from None


def _harmless(markdown: str) -> str:
    """The job that wrote this ran other people's code, and the token could run `/merge`."""
    return re.sub(r"(?m)^(?=\s*/)|(?<=@)(?=\w)", "\u2060", clean(redact(markdown)))
