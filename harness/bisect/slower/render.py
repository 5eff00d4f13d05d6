"""Benchmarks as a table, in a terminal and in Markdown, and as a page of plots.

All Markdown from here is safe to post as a comment.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.base.redact import Redactor
from harness.base.text import count, duration, gist, label, shorten, times
from harness.bisect.result import Benchmark, Timeline
from harness.bisect.search.timing.comparison import Speed
from harness.reports import markdown, plots
from harness.reports.screen import Piece, Screen

_HEADINGS = ("Benchmark", "Verdict", "Before", "After", "Ratio", "Interval", "Turns")
_ORDER = (Speed.SLOWER, Speed.UNSURE, Speed.FASTER, Speed.SAME)
#: A table in Markdown has at most this many rows, of which the worst come first.
MAX_ROWS = 100


def tally(benchmarks: Sequence[Benchmark]) -> str:
    """Count the verdicts, like "1 slower, 2 unsure, 5 same"."""
    words = Counter(map(_word, _worst_first(benchmarks)))
    return ", ".join(f"{number:,} {word}" for word, number in words.items())


def show(screen: Screen, benchmarks: Sequence[Benchmark], notes: Sequence[str]) -> None:
    """Print the table, then the reason of each benchmark that has one, and the notes."""
    styles = {"slower": "red", "fails": "red", "faster": "green", "same": ""}
    redact, ordered = Redactor(), _worst_first(benchmarks)
    rows: list[Sequence[Piece]] = [[(heading, "bold") for heading in _HEADINGS]]
    for one in ordered:
        word = _word(one)
        name = shorten(label(one.id), 100)
        rows.append([name, (word, styles.get(word, "yellow")), *_numbers(one)])
    screen.line()
    screen.table(rows, left=2)
    if remarks := [f"{label(one.id)}: {text}" for one, text in _remarks(ordered)] + [*notes]:
        screen.line()
    for text in remarks:
        screen.line(redact(text))


def as_paragraphs(benchmarks: Sequence[Benchmark], notes: Sequence[str]) -> Iterator[str]:
    """Yield the table, and a list of the reasons and the notes."""
    ordered = _worst_first(benchmarks)[:MAX_ROWS]
    rows = [list(_HEADINGS)]
    for one in ordered:
        word = f"**{_word(one)}**" if one.is_red else _word(one)
        rows.append([markdown.code(shorten(one.id, 150), in_table=True), word, *_numbers(one)])
    yield markdown.table(rows, left=2)
    if (more := len(benchmarks) - len(ordered)) > 0:
        yield f"And {count(more, 'more benchmark')}."
    items = [
        f"{markdown.code(shorten(one.id, 150))}: {markdown.text(gist(text, 300))}"
        for one, text in _remarks(ordered)
    ]
    items += [markdown.text(gist(note, 500)) for note in notes[:MAX_ROWS]]
    yield "\n".join(f"- {item}" for item in items)


def as_page(
    title: str,
    lines: Sequence[str],
    benchmarks: Sequence[Benchmark],
    threshold: float,
    timelines: Sequence[Timeline] = (),
) -> str:
    """Return the HTML with the plot of the ratios, and those of the time over releases."""
    ordered = _worst_first(benchmarks)
    remarks = {one.id: text for one, text in _remarks(ordered)}
    rows = [
        plots.Row(
            (one.id, _word(one), *_numbers(one)),
            "bad" if one.is_red else {"faster": "good", "same": "plain"}.get(_word(one), "doubt"),
            (one.low, one.ratio, one.high) if one.low and one.ratio and one.high else None,
            remarks.get(one.id, ""),
        )
        for one in ordered
    ]
    series = [
        plots.Series(
            f"{one.test}, over {one.over}",
            [(point.label, point.seconds, point.is_first_bad) for point in one.points],
        )
        for one in timelines
    ]
    return plots.render(title, lines, _HEADINGS, rows, 1 + threshold / 100, series)


def _worst_first(benchmarks: Sequence[Benchmark]) -> list[Benchmark]:
    return sorted(
        benchmarks, key=lambda one: (not one.is_red, _ORDER.index(one.verdict), -(one.ratio or 0))
    )


def _word(benchmark: Benchmark) -> str:
    if benchmark.is_broken:
        return "fails"
    if benchmark.ratio is None:
        return "not compared"
    return "accepted" if benchmark.listed else benchmark.verdict.value


def _numbers(one: Benchmark) -> list[str]:
    if not (one.ratio and one.low and one.high and one.seconds):
        return [""] * 5
    timings = duration(one.seconds), duration(one.seconds * one.ratio)
    return [*timings, times(one.ratio), f"{times(one.low)} to {times(one.high)}", str(one.turns)]


def _remarks(benchmarks: Sequence[Benchmark]) -> Iterator[tuple[Benchmark, str]]:
    for one in benchmarks:
        if one.listed:
            yield one, f"line {one.listed.line} of the ledger accepts it: {gist(one.listed.reason)}"
        elif one.reason:
            yield one, one.reason
