"""A comparison in a terminal, in Markdown and as a page, and the errors of its flags."""

from html.parser import HTMLParser
from textwrap import dedent

import pytest

from harness.bench import render
from harness.bench.result import Bench
from harness.bisect.result import Benchmark, Point, Timeline
from harness.bisect.search.timing.comparison import Speed
from harness.bisect.slower.render import as_page
from harness.model import Listed
from tests.support.cli import cli, home

__all__ = ["cli", "home"]

HOSTILE = "t.py::a[<script>|@all`]"


def timed(name, verdict, low, ratio, high, **more):
    numbers = {"low": low, "ratio": ratio, "high": high, "seconds": 41.1e-6, "turns": 9}
    return Benchmark(id=name, verdict=Speed(verdict), **numbers, **more)


def found(*tests):
    sides = {"against": "main", "candidate": "HEAD"}
    return Bench(
        suite="gpu", python="3.12", gpu="H100", threshold=10, trials=20, tests=tests, **sides
    )


SAME = timed("t.py::same", "same", 0.98, 1.0, 1.02)
SLOWER = timed("t.py::slow", "slower", 18.9, 20.1, 121.4)
ACCEPTED = timed("t.py::known", "slower", 1.9, 2, 2.1, listed=Listed("Safer now.", 3))
ABSENT = Benchmark(id=HOSTILE, verdict=Speed.UNSURE, reason="on main it is absent")
BROKEN = Benchmark(id="t.py::b", verdict=Speed.UNSURE, is_broken=True)


def test_the_table_has_the_worst_first(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    render.show(found(SAME, ABSENT, ACCEPTED, SLOWER), tmp_path, ["harness", "bisect"])
    assert capsys.readouterr().out == dedent(f"""
        gpu on Python 3.12 and H100: HEAD against main, with a threshold of 10%, in 20 processes

        Benchmark                Verdict        Before    After  Ratio        Interval  Turns
        t.py::slow               slower        41.1 us   826 us  20.1x   18.9x to 121x      9
        t.py::known              accepted      41.1 us  82.2 us  2.00x  1.90x to 2.10x      9
        {HOSTILE}  not compared
        t.py::same               same          41.1 us  41.1 us  1.00x  0.98x to 1.02x      9

        t.py::known: line 3 of the ledger accepts it: Safer now.
        {HOSTILE}: on main it is absent

        To find the cause: harness bisect
        Report: bench.html
        Slower: 1 slower, 1 accepted, 1 not compared, 1 same
        """)


@pytest.mark.parametrize(
    ("tests", "code", "summary"),
    [
        ([SAME], 0, "No slowdown: 1 same"),
        ([ACCEPTED], 0, "No new slowdown: 1 accepted"),
        ([SAME, ABSENT], 0, "No slowdown was found, but not all is known: 1 not compared, 1 same"),
        ([SAME, BROKEN], 1, "Red: 1 fails, 1 same"),
        ([ABSENT], 2, "Nothing could be compared: 1 not compared"),
    ],
)
def test_the_last_line_and_the_exit_code_say_how_much_is_known(tests, code, summary):
    assert (found(*tests).exit_code, render.summary(found(*tests))) == (code, summary)


def elements(page):
    seen, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: seen.append((tag, dict(attributes)))
    parser.feed(page)
    return seen


def test_the_page_plots_each_interval_and_each_release_and_keeps_text_as_text():
    points = Point("1.0", 1.0, False), Point("<b>", 3.0, True)
    page = as_page(HOSTILE, [HOSTILE], [SAME, SLOWER, ABSENT], 10, [Timeline(HOSTILE, "a", points)])
    seen = elements(page)
    assert not {"script", "b"} & {tag for tag, _ in seen}

    def places(kind, *keys):
        chosen = [one for _, one in seen if one.get("class") == kind]
        return [float(one[key].rstrip("%")) for one in chosen for key in keys]

    [slow_low, slow_high, same_low, same_high] = places("interval", "x1", "x2")
    band, width, *_ = places("band", "x", "width")
    assert 0 < band < same_low < same_high < band + width < slow_low < slow_high < 100
    [fast], [slow] = (
        [float(one["cy"]) for tag, one in seen if tag == "circle" and one.get("class") == kind]
        for kind in ("plain", "bad")
    )
    assert 198 - slow == pytest.approx(3 * (198 - fast), rel=0.01)


def test_a_file_of_the_users_in_out_is_not_overwritten(project, home, cli):
    project.write("out/bench.html", "Mine.")
    assert "bench.html is not from an earlier" in cli("bench", "--against=HEAD", "--out=out").err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bench", "there is nothing to compare with"),
        ("bench --against nowhere", "--against 'nowhere' is no file"),
        ("bench --against HEAD --threshold nan", "'threshold' is nan"),
        ("bench --against HEAD --threshold=-3", "'threshold' is -3"),
        ("bench --against HEAD --threshold ten", "--threshold"),
        ("bench --against HEAD --budget inf", "'budget' is inf"),
        ("bisect --threshold 3", "add --slower"),
        ("bisect --slower --sanitize guard", "--sanitize can't be used with --slower"),
        ("try --budget 3", "are for --bench"),
    ],
)
def test_a_wrong_flag_is_refused_with_its_cause(project, home, cli, words, message):
    printed = cli(*words.split(), *(["--use-installed"] if "nowhere" in words else []))
    assert (printed.code, message in printed.err) == (2, True), printed.err
