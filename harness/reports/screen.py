"""Lines for a terminal or a log. All that is printed passes through here and is made harmless."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from harness.base.text import clean, shell

_STYLES = {"bold": "1", "dim": "2", "red": "1;31", "green": "32", "yellow": "33", "cyan": "36"}

#: Text, or text and the name of its style.
Piece = str | tuple[str, str]


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class Screen:
    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        self._encoding = self._stream.encoding or "utf-8"
        forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
        self._colour = not os.environ.get("NO_COLOR") and (forced or is_terminal(self._stream))

    def line(self, *pieces: Piece) -> None:
        self._stream.write("".join(map(self._paint, pieces)).rstrip(" ") + "\n")

    def section(self, title: str, style: str = "bold") -> None:
        self.line()
        self.line((title, style))

    def block(self, text: str, prefix: str = "  ", style: str = "") -> None:
        for line in clean(text).split("\n"):
            self.line((prefix, "dim"), (line, style))

    def command(self, lead: str, words: Iterable[str]) -> None:
        ascii_only = not self._encoding.lower().startswith("utf")
        self.line(lead, (shell(words, ascii_only), "cyan"))

    def table(self, rows: Sequence[Sequence[Piece]], left: int = 1, indent: str = "") -> None:
        """The first `left` columns are aligned left, and the rest right."""
        cells = [[self._split(piece) for piece in row] for row in rows]
        widths = [max(len(text) for text, _ in column) for column in zip(*cells, strict=True)]
        for row in cells:
            pieces: list[Piece] = []
            for index, ((text, style), width) in enumerate(zip(row, widths, strict=True)):
                gap = " " * (width - len(text))
                pieces += [(text, style), gap, "  "] if index < left else [gap, (text, style), "  "]
            self.line(indent, *pieces)

    def flush(self) -> None:
        self._stream.flush()

    def _split(self, piece: Piece) -> tuple[str, str]:
        text, style = (piece, "") if isinstance(piece, str) else piece
        data = clean(text).replace("\n", "\\n").encode(self._encoding, "backslashreplace")
        return data.decode(self._encoding), style

    def _paint(self, piece: Piece) -> str:
        text, style = self._split(piece)
        painted = self._colour and style and text.strip()
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if painted else text
