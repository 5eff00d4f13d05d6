"""The server that a token is for, as flags and variables name it. Each forge has its own names."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from harness.base.errors import InputError


@dataclass(frozen=True)
class Server:
    """A server, a project on it, and the token to use there."""

    url: str
    project: str
    token: str = field(repr=False)


def check_address(url: str, example: str, token_variable: str) -> None:
    """Raise unless an address is plain http(s), in which no secret can hide."""
    try:
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port != 0 and parts.scheme in ("http", "https")
    except ValueError:
        is_plain = False
    if not is_plain or re.search(r"[@?#\s]", url):
        raise InputError(
            "the server's address must be plain http(s), without a user, password or query",
            f"write it like {example}, and put the token in {token_variable}",
        )


def read_token(variable: str, fix: str) -> str:
    """Return the token in a variable, or raise with `fix` if it holds none."""
    token = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        cause = "holds characters that no token has" if token else "is not set"
        raise InputError(f"{variable} {cause}", fix)
    return token
