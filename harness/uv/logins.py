"""Noticing an index that refuses the login, where uv itself would pass over it.

When uv may look past the first index that knows a name, it takes 401 and 403 for "not here". An
expired token would then turn a private package into the public one of the same name. So each index
but the last is asked for the packages' pages here as well. An answer that looks like a refusal is
put to uv once more, with that index first and final, since uv may have a login that we can't see.
"""

import contextlib
import netrc
import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from urllib.parse import urlsplit

from harness.base.errors import MachineError
from harness.uv.command import run_uv, scratch
from harness.uv.errors import Refusal
from harness.uv.indexes import Indexes, page_of

_THREADS = 8


def check_logins(indexes: Indexes, names: Collection[str], python: str) -> None:
    """Raise a `MachineError` if an index that is searched before another refuses these packages.

    `python` is any interpreter, which uv needs in order to start.
    """
    if not names or indexes.stops_at_first_index or indexes.is_offline:
        return
    for url in indexes.search_order()[:-1]:
        if url.startswith(("http://", "https://")) and (name := _refused(indexes, url, names)):
            _ask_uv(indexes, url, name, python)


def _refused(indexes: Indexes, url: str, names: Collection[str]) -> str | None:
    """Return a package that an index seems to refuse, or None if it refuses none.

    A plain bucket answers 403 for a name that it lacks. So without a login, 403 is a refusal only
    if the index serves no page at all.
    """
    with ThreadPoolExecutor(_THREADS) as pool:
        found = pool.map(lambda name: _status(indexes, page_of(url, name)), sorted(names))
        statuses = dict(zip(sorted(names), found, strict=True))
    harmless = {HTTPStatus.OK, HTTPStatus.NOT_FOUND}
    if HTTPStatus.FORBIDDEN in statuses.values() and not _has_login(indexes, url):
        root = url.rstrip("/") + "/"
        known = (status for page, status in indexes.statuses.items() if page.startswith(root))
        if HTTPStatus.OK in known or _status(indexes, root) == HTTPStatus.OK:
            harmless.add(HTTPStatus.FORBIDDEN)
    return next((name for name, status in statuses.items() if status not in harmless), None)


def _has_login(indexes: Indexes, url: str) -> bool:
    with contextlib.suppress(OSError, netrc.NetrcParseError):
        if netrc.netrc(os.environ.get("NETRC")).authenticators(urlsplit(url).hostname or ""):
            return True
    return indexes.login(url) is not None


def _status(indexes: Indexes, page: str) -> int:
    """Return the HTTP status of a page, or 0 if the index gives no answer."""
    if page not in indexes.statuses:
        try:
            with indexes.get(page, stream=True) as answer:
                indexes.statuses[page] = answer.status_code
        except (OSError, ValueError):
            indexes.statuses[page] = 0
    return indexes.statuses[page]


def _ask_uv(indexes: Indexes, url: str, name: str, python: str) -> None:
    """Have uv look a package up on one index, and raise if it is refused there too."""
    command = ["pip", "compile", "name.in", "--no-deps", "--no-build", "--refresh"]
    with scratch() as folder, contextlib.suppress(Refusal):
        (folder / "name.in").write_text(f"{name}\n")
        try:
            run_uv([*command, f"--python={python}"], folder, indexes.alone(url))
        except MachineError as error:
            raise MachineError(
                f"the index on {urlsplit(url).hostname} was not passed over for a later one, "
                f"which may have a stranger's package of the same name: {error.message}",
                error.fix,
            ) from None
