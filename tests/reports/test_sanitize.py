"""How each format shows a run's sanitizer and its findings."""

import pytest

from harness.reports import html, junit, markdown, sanitizing, terminal
from harness.runs.merge import merge_runs, single
from tests.support.findings import crash, finding, found, gpu_run
from tests.support.runs import failed, passed

FACTS = {"kernel": "scale", "line": "k.cu:4", "thread": "thread (1,0,0) of block (3,0,0)"}
RUN = gpu_run(
    "guard",
    found("a", crash(size=4096, made_at="tests/test_it.py:7", **FACTS), only_sanitized=True),
    found("b", finding(size=40, **FACTS), guarded=312, unguarded={"IPC": 2, "graph capture": 4}),
    passed("c", guarded=120_000, unguarded={"graph capture": 6}),
)


@pytest.fixture(params=["terminal", "markdown", "html", "junit"])
def render(request, capsys):
    """Return a function that gives a merged result as text, without Markdown's escapes."""

    def printed(merged):
        terminal.print_merged(merged)
        return capsys.readouterr().out

    return {
        "terminal": printed,
        "markdown": lambda merged: markdown.render(merged).replace("\\", "").replace("\u2060", ""),
        "html": lambda merged: html.render(merged).decode(),
        "junit": lambda merged: junit.render(merged.runs).decode(),
    }[request.param]


def test_a_report_has_what_was_guarded_and_what_was_found(render):
    text = " ".join(render(single(RUN)).split())
    for part in [
        "guard: 120,312 allocations guarded; 12 were not (10 graph capture, 2 IPC)",
        "write past the end in the kernel scale",
        "Array: 4,096 bytes, made at tests/test_it.py:7",
        "Array: 40 bytes",
        "Kernel: scale, k.cu:4, thread (1,0,0) of block (3,0,0)",
        "passes without the sanitizer",
    ]:
        assert part in text
    assert "goes unseen" not in text


def test_a_large_unguarded_share_is_a_warning(render):
    run = gpu_run("guard", passed("a", guarded=1, unguarded={"over budget": 3}))
    warning = "75% of the allocations of gpu were not guarded (3 over budget)"
    assert warning in render(single(run))


def test_a_report_of_several_runs_names_each_sanitizer(render):
    text = render(merge_runs([gpu_run("racecheck", passed("a")), gpu_run("none", passed("a"))]))
    assert "ran under racecheck" in text or 'name="sanitizer" value="racecheck"' in text


def test_an_unsanitized_report_says_nothing_of_sanitizers(render):
    assert "sanitiz" not in render(single(gpu_run("none", failed("a")))).lower()


def test_a_crash_and_a_failure_in_one_kernel_are_one_cause_with_one_command():
    text = markdown.render(single(RUN))
    assert "2 regressions, 1 cause" in text
    assert "harness run gpu --python 3.12 --cuda 13 --sanitize guard -- " in text


def test_a_test_shows_the_findings_of_each_tool():
    result = found("a", finding(size=40), finding("Race", "racecheck", "race", kernel="sum"))
    assert sanitizing.remarks(result) == [
        "Array:  40 bytes",
        "racecheck also found: race in the kernel sum",
        "Kernel: sum",
    ]
