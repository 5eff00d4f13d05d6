import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.ledger.pattern import PatternIndex, pattern_for, scopes


def covers(pattern, test_id):
    return PatternIndex([(pattern, 1)]).find(test_id) == [1]


@pytest.mark.parametrize(
    "pattern",
    [
        "t",
        "t/",
        "./t/a.py",
        "t/a.py::C",
        "t/a.py::C::f",
        "*::f",
        "*",
        "t/*.py",
        "*::f[x/*]",
        "t/**",
    ],
)
def test_a_pattern_covers_what_is_under_it(pattern):
    assert covers(pattern, "t/a.py::C::f[x/y::z[0]]")


@pytest.mark.parametrize(
    "pattern",
    ["t/a", "a.py", "t/a.py::f", "t/a.py::C::f[x", "*[x/y", "*::z", "t/?.py", "t/[a].py", "T"],
)
def test_a_pattern_stops_only_where_a_name_ends(pattern):
    assert not covers(pattern, "t/a.py::C::f[x/y::z[0]]")


def test_a_function_does_not_cover_a_longer_name():
    assert not covers("a.py::test_eig", "a.py::test_eigvals")


def test_brackets_and_backslashes_are_literal():
    assert covers("a.py::f[a[0]]", "a.py::f[a[0]]")
    assert not covers("a.py::f[a[0]]", "a.py::f[a0]")
    assert covers(r"a.py::f[5 \xb5m]", r"a.py::f[5 \xb5m]")


def test_a_raw_character_matches_the_id_that_pytest_escaped():
    assert covers("a.py::f[5 µm π 🙂]", r"a.py::f[5 \xb5m \u03c0 \U0001f642]")
    assert covers("é.py::test_é", "é.py::test_é[1]")


def test_an_escaped_star_is_a_star():
    assert covers(r"a.py::f[a\*b]", "a.py::f[a*b]")
    assert not covers(r"a.py::f[a\*b]", "a.py::f[a+b]")
    assert covers(r"a.py::f[\**]", "a.py::f[*args]")


def test_many_stars_do_not_backtrack():
    assert not covers("*a" * 200 + "b", "x.py::f[" + "a" * 1000 + "]")


@pytest.mark.slow
@given(st.text("a*\\[]:/", max_size=6), st.text("a*\\[]:/", max_size=6))
def test_every_id_can_be_written_so_that_it_covers_no_sibling(one, other):
    pattern = pattern_for(f"a.py::f[{one}]")
    assert covers(pattern, f"a.py::f[{other}]") == (one == other)
    assert covers(pattern, f"a.py::f[{one}]")


@pytest.mark.slow
@given(
    st.lists(st.lists(st.sampled_from([*"ab*[]", "::", "/a"]), min_size=1).map("".join)),
    st.from_regex(r"[ab]{1,2}/[ab]{1,2}::[ab]{1,3}(\[[ab/\[]{1,3}\])?", fullmatch=True),
)
def test_the_index_agrees_with_trying_each_pattern(patterns, test_id):
    regexes = [".*".join(map(re.escape, re.split(r"\*+", pattern))) for pattern in patterns]
    expected = [
        position
        for position, regex in enumerate(regexes)
        if any(re.fullmatch(regex, scope) for scope in scopes(test_id))
    ]
    index = PatternIndex((pattern, position) for position, pattern in enumerate(patterns))
    assert sorted(index.find(test_id)) == expected
