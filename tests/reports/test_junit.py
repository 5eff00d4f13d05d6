import re
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from junitparser import JUnitXml

from harness.base.errors import Exit
from harness.model import Listed, Outcome, Problem, Verdict, WarningGroup
from harness.reports import junit
from harness.runs.merge import merge_runs
from tests.support.runs import broken, failed, fixed, make_run, missing, passed, skipped

HOT = "\x1b[35mhot\x00 ]]> <&"


def render(*runs):
    return junit.render(merge_runs(runs).runs)


def names(data):
    cases = ElementTree.fromstring(data).iter("testcase")
    return [(case.get("classname"), case.get("name")) for case in cases]


def test_control_characters_and_markup_give_strict_xml():
    data = render(
        make_run(
            failed("test_a", HOT, details=HOT, output=HOT, listed=Listed(HOT, 1)),
            broken("test_b", HOT),
            fixed("test_c", HOT),
            problems=(Problem(HOT, Exit.MACHINE, HOT, HOT),),
            test_warnings=(WarningGroup(HOT, HOT, HOT, 1, (HOT,)),),
            **dict.fromkeys(("notes", "warnings", "plugin_header", "seed_args"), (HOT,)),
        )
    )
    assert not re.search(rb"[\x00\x1b]|&#", data)
    root = ElementTree.fromstring(data)
    assert root.find(".//failure").get("message") == "AssertionError: hot\\x00 ]]> <&"
    assert root.find(".//skipped").get("message") == "broken: hot\\x00 ]]> <&"


@settings(max_examples=40)
@given(st.lists(st.text(st.characters(), max_size=8), min_size=1, max_size=5, unique=True))
def test_any_text_gives_strict_xml_and_distinct_cases(texts):
    run = make_run(*(failed(f"t.py::a[{text}]", text, text, text, output=text) for text in texts))
    assert len(set(names(render(run)))) == len(texts)


def test_one_test_on_two_pythons_is_two_cases_and_the_totals_agree():
    data = render(
        make_run(passed("test_sum"), python="3.11.9"), make_run(failed("test_sum"), python="3.12.4")
    )
    assert names(data) == [
        ("cpu-3.11.tests.test_it", "test_sum"),
        ("cpu-3.12.tests.test_it", "test_sum"),
    ]
    root = ElementTree.fromstring(data)
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert [(suite.get("tests"), suite.get("failures")) for suite in root] == [
        ("1", "0"),
        ("1", "1"),
    ]


def test_ids_that_would_share_both_names_are_kept_apart():
    run = make_run(passed("a/b.py::test"), failed("a.b.py::test"))
    assert len(set(names(render(run)))) == 2


def test_a_case_is_red_exactly_when_its_verdict_is():
    tests = [
        *(passed("a"), skipped("b"), broken("c"), passed("d", verdict=Verdict.FLAKY)),
        *(failed("e", verdict=Verdict.FLAKY), fixed("f"), missing("g"), failed("h")),
        failed("i", raises="SIGSEGV", outcome=Outcome.CRASHED),
    ]
    (suite,) = JUnitXml.fromstring(render(make_run(*tests)))
    red = [not case.is_passed and not case.is_skipped for case in suite]
    assert red == [not test.verdict.is_green for test in tests]
    stated = suite.tests, suite.failures, suite.errors, suite.skipped
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped) == (9, 2, 2, 3)


def test_a_problem_of_the_run_is_an_error_even_if_every_test_passed():
    run = make_run(passed("a"), problems=(Problem("no GPU", Exit.MACHINE),))
    assert ElementTree.fromstring(render(run)).find(".//error").get("message") == "no GPU"


def test_tracebacks_give_way_before_gitlab_would_refuse_the_file(monkeypatch):
    monkeypatch.setattr(junit, "DETAIL_BYTES", 10_000)
    data = render(make_run(*(failed(f"t{n}", details=("x" * 99 + "\n") * 50) for n in range(100))))
    assert len(data) < 50_000
    assert len(ElementTree.fromstring(data).findall(".//failure")) == 100
