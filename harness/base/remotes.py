"""Where a clone's remotes are."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness.base.git import try_git

_ADDRESS = re.compile(r"(?:[a-z+]+://)?(?:[^/]*@)?([\w.-]+)(?::\d+/|[:/])/*(.+?)(?:\.git)?/*")


@dataclass(frozen=True)
class Hosted:
    """A repository on a server."""

    host: str
    #: Its name with its owner's, like `group/name`.
    path: str


def remotes(root: Path) -> dict[str, Hosted]:
    """Return each remote that is on a server, by its name, with `origin` first."""
    lines = try_git(root, "config", "--get-regexp", r"^remote\..*\.url$").stdout.splitlines()
    found = {}
    for key, _, url in (line.partition(" ") for line in lines):
        if ":" in url and not url.startswith("file:") and (parts := _ADDRESS.fullmatch(url)):
            name = key.removeprefix("remote.").removesuffix(".url")
            found[name] = Hosted(parts[1].lower(), parts[2])
    return dict(sorted(found.items(), key=lambda item: item[0] != "origin"))
