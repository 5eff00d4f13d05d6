"""Entries as YAML text, in the style that people write them in."""

import re
import sys
from functools import lru_cache

import msgspec
import yaml

from harness.ledger.entry import Entry
from harness.ledger.when import When

_RESOLVER = yaml.resolver.Resolver()


def render_entry(entry: Entry) -> str:
    """Return an entry as an item of a YAML list, with one line for each key and pattern."""
    lines = []
    for key, value in msgspec.to_builtins(entry).items():
        if key == "test" and not isinstance(value, str):
            lines += ["test:", *(f"  - {scalar(pattern)}" for pattern in value)]
        else:
            lines.append(f"{key}: {value if key == 'expires' else inline(value)}")
    return "- " + "\n  ".join(lines) + "\n"


def when_text(when: When) -> str:
    """Return a `when` as one line of YAML."""
    return inline(msgspec.to_builtins(when))


def inline(value: object, *, in_brackets: bool = False) -> str:
    """Return any part of an entry as one line of YAML.

    `in_brackets` says that it goes inside `[]` or `{}`, where more characters need quotes.
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, dict):
        pairs = (
            f"{scalar(key, in_brackets=True)}: {inline(item, in_brackets=True)}"
            for key, item in value.items()
        )
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(inline(item, in_brackets=True) for item in value)}]"
    return scalar(str(value), in_brackets)


@lru_cache(maxsize=1024)
def scalar(text: str, in_brackets: bool = False) -> str:
    """Return text as a YAML scalar: bare if every reader takes it for that text, or else quoted."""
    if not text.isprintable():
        # YAML can't hold a lone surrogate, so it is spelt out with a backslash.
        text = re.sub("[\ud800-\udfff]", lambda lone: ascii(lone[0])[1:-1], text)
        return yaml.safe_dump(text, default_style='"', width=sys.maxsize).rstrip("\n")
    special = r"[,\[\]{}?:]| #| $" if in_brackets else r": | #|[: ]$"
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if re.match(r"[^\W\d]", text) and not re.search(special, text) and tag.endswith(":str"):
        return text
    if "\\" in text or '"' in text:
        return "'" + text.replace("'", "''") + "'"
    return f'"{text}"'
