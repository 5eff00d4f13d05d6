"""The words for a culprit, in each place where one is shown."""

import io
from pathlib import Path

import pytest
from msgspec.structs import replace

from harness.bisect import render_culprit
from harness.bisect.result import BriefCulprit, Culprit, Kind, Side
from harness.reports.screen import Screen

CULPRIT = Culprit(
    package="alpha",
    kind=Kind.RELEASE,
    last_good="1.1",
    first_bad="1.4",
    untestable=("1.2", "1.3"),
    yanked=("1.4",),
    tests=("t.py::test_a",),
    compare="https://example.invalid/compare/v1.1...v1.4",
    compare_is_guess=True,
    error="TypeError: no",
    good=Side(("alpha==1.1",), "run good", "1-alpha-good.txt"),
    bad=Side(("alpha==1.4",), "run bad", "1-alpha-bad.txt"),
    constraint="alpha<=1.1",
)


def printed(culprit):
    stream = io.StringIO()
    render_culprit.show(Screen(stream), culprit, Path("out"))
    return stream.getvalue().strip().splitlines()


def test_the_terminal_gives_the_facts_and_what_to_do():
    assert printed(CULPRIT) == [
        "Culprit: alpha 1.2 to 1.4 (yanked)",
        "  Last good     1.1",
        "  Untestable    1.2, 1.3",
        "  First bad     1.4 (yanked)",
        f"  Compare       {CULPRIT.compare} (the tags' names are a guess)",
        "  Tests         t.py::test_a",
        "  Error         TypeError: no",
        "",
        "  To see it pass, and fail:",
        "    run good",
        "    run bad",
        "  To hold it back, add to the suite's requires:",
        '    - "alpha<=1.1"',
        "  To report it upstream: out/1-alpha-upstream.md",
    ]


def test_markdown_gives_the_same_facts():
    _, facts, *_ = render_culprit.as_section(CULPRIT)
    assert facts.splitlines() == [
        "- Last good: `1.1`",
        "- Untestable: `1.2, 1.3`",
        "- First bad: `1.4 (yanked)`",
        f"- Compare: <{CULPRIT.compare}> \\(the tags' names are a guess\\)",
    ]


def test_an_address_that_is_not_plain_is_quoted_and_not_linked():
    odd = replace(CULPRIT, compare="https://example.invalid/a>@b", compare_is_guess=False)
    assert "- Compare: `https://example.invalid/a>@b`" in "\n".join(render_culprit.as_section(odd))


def test_a_requirement_that_names_a_url_is_replaced_and_not_added_to():
    by_url = replace(CULPRIT, bad=replace(CULPRIT.bad, url="https://example.invalid/alpha.whl"))
    assert "  To hold it back, replace its requirement with:" in printed(by_url)


@pytest.mark.parametrize(
    ("brief", "line"),
    [
        (BriefCulprit("a", None, "2"), "`a`: last good `absent`, first bad `2`"),
        (
            BriefCulprit("a", "1", "3", ("2",), tuple("wxyz"), "abc"),
            "`a`: last good `1`, first bad `3`; commit `abc`; untestable `2`; "
            "breaks `w`, `x`, `y` and 1 more",
        ),
    ],
)
def test_the_bots_line_has_the_main_facts(brief, line):
    assert render_culprit.as_line(brief) == line


def test_the_reason_of_a_hold_is_the_same_in_every_run():
    errors = [f"TypeError: <function f at 0x7f{digit * 10}>" for digit in "12"]
    assert len({render_culprit.as_hold_reason(replace(CULPRIT, error=one)) for one in errors}) == 1
