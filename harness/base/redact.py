"""Keeps the secrets of the process environment out of everything that is printed or stored."""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import parse_qsl, quote, unquote, urlsplit

MASK = "***"

_SECRET_NAME = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|JWT|(API|ACCESS|PRIVATE)_?KEY)($|_)")
_INDEX_NAME = re.compile(r"INDEX|FIND_LINKS")
_URL = re.compile(r"\b[a-z][a-z0-9+]{1,15}://\S+")
_USERINFO = re.compile(r"(?<=://)(?!git@)[^/\s'\"`]{1,2000}@")
# Shorter values would mask ordinary words and numbers wherever they occur.
_MIN_LENGTH = 6


class Redactor:
    """Masks the values of secret variables, and the private parts of index addresses."""

    def __init__(self, environ: Mapping[str, str] | None = None) -> None:
        found: dict[str, str] = {}
        for name, value in (os.environ if environ is None else environ).items():
            found.update(_secrets(name.upper(), value))
        self._masks = sorted(found.items(), key=lambda pair: -len(pair[0]))

    def __call__(self, text: str) -> str:
        if "://" in text:
            text = _USERINFO.sub(f"{MASK}@", text)
        return self.known(text)

    def known(self, text: str) -> str:
        """For a test's id, in which a made-up login is data, and tells it from its siblings."""
        for secret, mask in self._masks:
            text = text.replace(secret, mask)
        return text


def redact(text: str) -> str:
    return Redactor()(text)


def _secrets(name: str, value: str) -> Iterator[tuple[str, str]]:
    words = [value] if _SECRET_NAME.search(name) else []
    for address in _URL.findall(value):
        try:
            url = urlsplit(address)
        except ValueError:
            words.append(address)
            continue
        if url.username is not None:
            pair = f"{unquote(url.username)}:{unquote(url.password or '')}"
            words += [url.password or "", base64.b64encode(pair.encode()).decode()]
            words += filter(_looks_random, [url.username])
        if _INDEX_NAME.search(name) and url.scheme != "file":
            # Private indexes put tokens in the path and the query as well.
            private = url.path.rstrip("/").removesuffix("/simple")
            host = url.netloc.rpartition("@")[2]
            if private:
                yield host + private, f"{host}/{MASK}"
            words += filter(_looks_random, private.split("/"))
            words += [given for _, given in parse_qsl(url.query)]
    for word in words:
        if len(word) >= _MIN_LENGTH:
            for spelling in {word, unquote(word), quote(word, safe="", errors="replace")}:
                yield spelling, MASK


def _looks_random(word: str) -> bool:
    """Not a short name such as `nightly` or `pypi-remote`, which tests may print as well."""
    return len(word) >= 8 and not re.fullmatch(r"[a-z]{1,11}([-_.][a-z]{1,11})*", word)
