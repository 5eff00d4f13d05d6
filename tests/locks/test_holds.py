from types import SimpleNamespace

import pytest

from harness.base.errors import InputError
from harness.config import load_project
from harness.locks.holds import (
    HOLDS_PATH,
    Hold,
    constraint_for,
    constraints,
    load_holds,
    render_holds,
)

COMMIT = f"git+https://example.invalid/a.git@{'a' * 40}"


def asked_of(project, python="3.12", suite="cpu"):
    return constraints(load_project(project.root), SimpleNamespace(suite=suite, python=python))


def test_no_file_holds_nothing(project):
    assert asked_of(project) == ()


def test_a_hold_applies_only_to_the_pythons_and_suites_that_it_names(project):
    project.write(
        HOLDS_PATH,
        """
        holds:
        - {package: NumPy, at: 1.20, reason: Slow., pythons: [3.10]}
        - {package: scipy, at: 1.11.4, reason: Wrong., suites: [cpu]}
        """,
    )
    assert asked_of(project, "3.10") == ("numpy<=1.20", "scipy<=1.11.4")
    assert asked_of(project, "3.12") == ("scipy<=1.11.4",)
    assert asked_of(project, "3.12", "gpu") == ()


@pytest.mark.parametrize(
    ("good", "bad", "expected"),
    [
        ("1.0", "1.1", "a<=1.0"),
        ("1.1", "1.0", "a>=1.1"),
        ("3.1+cu121", "3.1+cu124", "a==3.1+cu121"),
        ("3.1", "3.1+cpu", "a===3.1"),
        (COMMIT, "b" * 40, f"a @ {COMMIT}"),
    ],
)
def test_a_constraint_keeps_to_the_good_side(good, bad, expected):
    assert constraint_for("a", good, bad) == expected


def test_written_holds_read_back_the_same(project):
    holds = (Hold("a", "1.10", "It says: 'µ' # no", "1.11", ("t.py::t[a: *]",), ("3.10",)),)
    project.write(HOLDS_PATH, render_holds(holds))
    assert load_holds(load_project(project.root)) == holds


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("format: 2", ":1: this file has format 2"),
        ("holds:\n- {package: a<2, at: 1, reason: r}", ":2: 'a<2' is no package name"),
        ("holds:\n- {package: a, at: '<2', reason: r}", ":2: '<2' is neither a release"),
        ("holds:\n- {package: a, at: 1}", ":2: an item of 'holds' has no 'reason'"),
        ("holds:\n- {package: a, at: 1, reason: r, suites: [cpv]}", "unknown suite 'cpv'"),
    ],
)
def test_a_mistake_is_told_with_its_line(project, text, said):
    project.write(HOLDS_PATH, text)
    with pytest.raises(InputError, match=said):
        asked_of(project)
