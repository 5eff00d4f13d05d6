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
    lines = []
    for key, value in msgspec.to_builtins(entry).items():
        if key == "test" and not isinstance(value, str):
            lines += ["test:", *(f"  - {scalar(pattern)}" for pattern in value)]
        else:
            lines.append(f"{key}: {value if key == 'expires' else inline(value)}")
    return "- " + "\n  ".join(lines) + "\n"


def when_text(when: When) -> str:
    return inline(msgspec.to_builtins(when))


def inline(value: object, *, in_brackets: bool = False) -> str:
    """Any part of an entry, on one line."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        pairs = (f"{scalar(key, True)}: {inline(value[key], in_brackets=True)}" for key in value)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(inline(item, in_brackets=True) for item in value)}]"
    return scalar(str(value), in_brackets)


@lru_cache(maxsize=1024)
def scalar(text: str, in_brackets: bool = False) -> str:
    """Bare where every YAML reader takes it for this text, and quoted otherwise."""
    if not text.isprintable():
        text = re.sub("[\ud800-\udfff]", lambda lone: ascii(lone[0])[1:-1], text)
        return yaml.safe_dump(text, default_style='"', width=sys.maxsize).rstrip("\n")
    special = r"[,\[\]{}?:]| #| $" if in_brackets else r": | #|[: ]$"
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if re.match(r"[^\W\d]", text) and not re.search(special, text) and tag.endswith(":str"):
        return text
    if "\\" in text or '"' in text:
        return "'" + text.replace("'", "''") + "'"
    return f'"{text}"'
