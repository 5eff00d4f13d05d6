"""A page with a plot of ratios and their intervals, and plots of time over releases.

It is one file with no script, and its policy allows no request. The template escapes all text.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.text import duration, label

_TEMPLATE = Path(__file__).parent / "assets/plots.html"
#: The axis of ratios has a mark at each of these that fits, and at their inverses.
_MARKS = (1.02, 1.05, 1.1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 7, 10, 20, 50, 100, 1000)
#: Two marks are at least this far apart, in percent of the axis.
_MARK_GAP = 11


@dataclass(frozen=True)
class Row:
    """One line of the table of ratios."""

    cells: Sequence[str]
    #: Its colour: `bad`, `doubt`, `good` or `plain`.
    tone: str
    #: The low end, the estimate and the high end, if it has a ratio.
    interval: tuple[float, float, float] | None
    remark: str


@dataclass(frozen=True)
class Series:
    """Times in the order in which they are plotted."""

    title: str
    #: Each has its label, its seconds, and whether it stands out.
    points: Sequence[tuple[str, float, bool]]


def render(
    title: str,
    lines: Sequence[str],
    headings: Sequence[str],
    rows: Sequence[Row],
    threshold: float,
    series: Sequence[Series],
) -> str:
    """Return the page. Ratios between `threshold` and its inverse lie in a shaded band."""
    import jinja2  # A comparison that shows no page has no use for it.

    ratios = [threshold, 1 / threshold, *(one for row in rows for one in row.interval or ())]
    place = _log_axis(min(ratios), max(ratios))
    template = jinja2.Template(
        _TEMPLATE.read_text(encoding="utf-8"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page: str = template.render(
        title=title,
        lines=lines,
        headings=headings,
        rows=rows,
        threshold=threshold,
        series=series,
        place=place,
        marks=_marks(place),
        duration=duration,
        label=label,
    )
    return page


def _log_axis(low: float, high: float) -> Callable[[float], float]:
    """Return the function that places a ratio, in percent of the axis, within a margin."""
    span = max(math.log(high / low), 0.02)
    return lambda ratio: round(6 + 88 * math.log(ratio / low) / span, 2)


def _marks(place: Callable[[float], float]) -> list[float]:
    marks = [1.0]
    for mark in (one for size in _MARKS for one in (size, 1 / size)):
        if 2 <= place(mark) <= 98 and all(abs(place(mark) - place(m)) >= _MARK_GAP for m in marks):
            marks.append(mark)
    return marks
