"""Where packages come from. Addresses may hold secrets, so they travel in variables alone."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from harness.base.errors import InputError
from harness.config import Project
from harness.config.suite import VARIABLE
from harness.model import LockId


@dataclass(frozen=True)
class Indexes:
    """The settings of uv's variables, or else pip's, with the suite's own indexes first."""

    #: For uv. It reads the user's `uv.toml` besides.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    no_index: bool = False
    #: The values that went into the suite's addresses.
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def urls(self) -> list[str]:
        """In the order of search, with credentials. The default is absent unless it was set."""
        names = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX")
        words = [word for name in names for word in self.variables.get(name, "").split()]
        return [] if self.no_index else [re.sub(r"^[\w.-]+=", "", word) for word in words]


def suite_indexes(project: Project, lock_id: LockId) -> Indexes:
    written = project.suite(lock_id.suite).index_urls(lock_id.cuda)
    own = [_expanded(url, lock_id.suite) for url in written]
    no_index = _setting("UV_NO_INDEX", "PIP_NO_INDEX").lower() in ("1", "true", "yes", "on")
    from_pip = not _setting("UV_INDEX", "UV_EXTRA_INDEX_URL") and _setting("PIP_EXTRA_INDEX_URL")
    links = _setting("UV_FIND_LINKS").split(",")
    if no_index and not any(links):
        links = _setting("PIP_FIND_LINKS").split()
    # By default uv never looks past the first index that knows a name. A nightly index would
    # then hide every release, and PyTorch's would hide all but a few of NumPy's.
    strategy = "unsafe-first-match" if own else "unsafe-best-match" if from_pip else ""
    variables = {
        "UV_DEFAULT_INDEX": _absolute(
            _setting("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
        ),
        "UV_INDEX": " ".join([*own, *map(_absolute, _setting("UV_INDEX").split())]),
        "UV_EXTRA_INDEX_URL": " ".join(
            map(_absolute, (from_pip or _setting("UV_EXTRA_INDEX_URL")).split())
        ),
        "UV_FIND_LINKS": ",".join(_absolute(link) for link in links if link),
        "UV_INDEX_STRATEGY": _setting("UV_INDEX_STRATEGY") or strategy,
    }
    secrets = tuple(os.environ[name] for url in written for name in VARIABLE.findall(url))
    return Indexes({name: value for name, value in variables.items() if value}, no_index, secrets)


def _setting(*names: str) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def _absolute(address: str) -> str:
    """uv runs in another folder."""
    return address if not address or "://" in address else str(Path(address).absolute())


def _expanded(url: str, suite: str) -> str:
    def value(match: re.Match[str]) -> str:
        if not (given := os.environ.get(match[1], "").strip()):
            message = f"an index of suite '{suite}' needs the variable {match[1]}, which is not set"
            raise InputError(message, f"export {match[1]}, or make it a masked CI variable")
        in_login = re.fullmatch(r"\w+://[^/]*", url[: match.start()]) and re.match(
            r"[^/]*@", url[match.end() :]
        )
        return quote(given, safe="") if in_login else given

    return VARIABLE.sub(value, url)
