"""Makes text from tests safe to print, and has the small phrases that every report shares."""

import re
import shlex
from collections.abc import Iterable, Sequence

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
# This matches control characters, the marks that reverse the direction of a line, and the
# characters that XML and UTF-8 can't hold.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def clean(text: str) -> str:
    """Remove colours from a text, and escape each control character but tab and newline."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(_escape, _COLOUR.sub("", text).replace("\r\n", "\n"))


def label(text: str) -> str:
    """Escape a name so that it prints on one line. Unlike `clean`, this drops nothing."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(_escape, text).replace("\n", "\\n").replace("\t", "\\t")


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"


def shorten(text: str, width: int) -> str:
    """Cut the middle out of a text that is longer than `width`.

    Both ends are kept, since a test id starts with its file and ends with its parameters.
    """
    if len(text) <= width:
        return text
    head = (width - 3) // 2
    return f"{text[:head]}...{text[head + 3 - width :]}"


def gist(text: str, width: int = 200) -> str:
    """Return the start of a message as one clean line of at most `width` characters."""
    words = " ".join(clean(text[: 10 * width]).split())
    return words if len(words) <= width else f"{words[: width - 3]}..."


def excerpt(text: str, head: int, tail: int) -> str:
    """Return the first `head` and last `tail` lines of a text, and count those left out."""
    lines = text.strip("\n").rstrip().split("\n")
    if (gap := len(lines) - head - tail) > 1:
        lines[head : head + gap] = [f"[{count(gap, 'line')} left out]"]
    return clean("\n".join(line if len(line) <= 500 else shorten(line, 500) for line in lines))


def count(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, like `1 test` or `1,200 tests`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], limit: int = 3) -> str:
    """List the first few names and count the rest, like `a, b, c and 4 more`."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def seconds(duration: float) -> str:
    """Format a duration in seconds, like `2.5s`, `3m07s` or `1h05m`."""
    if duration < 59.95:
        return f"{duration:.1f}s"
    minutes, rest = divmod(round(duration), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def duration(time: float) -> str:
    """Format the seconds of one call with three digits, like `41.1 us` or `2.50 ms`."""
    units = (("s", 1.0), ("ms", 1e-3), ("us", 1e-6))
    unit, size = next((one for one in units if time >= 0.9995 * one[1]), ("ns", 1e-9))
    return f"{_three_digits(time / size)} {unit}"


def times(ratio: float) -> str:
    """Format a ratio with three digits, like `1.05x` or `20.1x`."""
    return f"{ratio:.2f}x" if 0.1 <= ratio < 1 else f"{_three_digits(ratio)}x"


def _three_digits(number: float) -> str:
    return f"{number:.0f}" if number >= 99.95 else f"{number:#.3g}"


def shell(words: Iterable[str], ascii_only: bool = False) -> str:
    """Quote a command for pasting into a shell. Unprintable words become bytes in `$'...'`."""
    return " ".join(_quote(word, ascii_only) for word in words)


def _quote(word: str, ascii_only: bool) -> str:
    if word.isprintable() and (word.isascii() or not ascii_only):
        return shlex.quote(word)
    try:
        data = word.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        data = word.encode(errors="backslashreplace")
    spelt = (chr(b) if 32 <= b < 127 and b not in b"'\\!" else f"\\x{b:02x}" for b in data)
    return f"$'{''.join(spelt)}'"
