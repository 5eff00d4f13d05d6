"""Finds the Python code blocks of a Markdown text.

It parses by itself, since no library can be added to a locked environment.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

LANGUAGES = ("python", "python3", "py", "pycon")
# A fence may be indented in a list, follow the list's marker, or be quoted.
FENCE = re.compile(
    r"(?P<margin>(?:[ \t>]|[-*+] |\d+[.)] )*)(?P<fence>`{3,}(?!.*`)|~{3,})(?P<info>.*)"
)
HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
UNDERLINE = re.compile(r" {0,3}(=+|-+)[ \t]*")


class Block(NamedTuple):
    """One fenced block of Python."""

    #: The heading above it, spelt as in a link.
    section: str
    #: The line of the opening fence, from 1.
    line: int
    source: str
    skip: bool


def python_blocks(text: str) -> Iterator[Block]:
    """Yield the text's fenced blocks of Python, in order."""
    lines = enumerate(re.split(r"\r\n|\r|\n", text), 1)
    section, previous = "top", ""
    for number, line in lines:
        if opening := FENCE.fullmatch(line):
            source = "".join(_body(lines, opening["margin"], opening["fence"]))
            language, *words = re.findall(r"[\w+-]+", opening["info"].lower()) or [""]
            if language in LANGUAGES:
                yield Block(section, number, source, "skip" in words)
            line = ""
        elif heading := HEADING.fullmatch(line):
            section, line = _slug(heading[1]), ""
        elif previous.strip() and UNDERLINE.fullmatch(line):
            section, line = _slug(previous), ""
        previous = line


def _body(lines: Iterator[tuple[int, str]], margin: str, fence: str) -> Iterator[str]:
    """Yield the lines up to the closing fence, without the margin of a list or a quote."""
    quote = ">" if ">" in margin else ""
    within = re.compile(rf"[ \t{quote}]{{0,{len(margin)}}}")
    closing = re.compile(rf" {{0,3}}{fence}+[ \t]*")
    for _, line in lines:
        line = within.sub("", line, count=1)
        if closing.fullmatch(line):
            return
        yield f"{line}\n"


def _slug(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower())) or "section"
