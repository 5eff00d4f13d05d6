"""`when: {sanitize: ...}`, and how the commands of the ledger treat findings."""

import datetime
from pathlib import Path

import pytest
import yaml

from harness.base.errors import InputError
from harness.ledger import Judge
from harness.ledger.causes import group_by_cause, signature
from harness.ledger.commands.add import AddRequest, plan_add
from harness.ledger.commands.check import check_ledger
from harness.ledger.commands.prune import plan_prune
from harness.ledger.editing.draft import entry_text
from harness.model import Sanitizer
from tests.support.findings import crash, finding, found, gpu_run
from tests.support.ledger import after, failure, ledger, matrix, verdicts
from tests.support.runs import failed, passed

A, B = "tests/test_it.py::a", "tests/test_it.py::b"
RACE = finding("Race", "racecheck", "race")
EXPLAINED = finding("AssertionError", kind="read of memory that was never written")


def text(sanitize=None, **keys):
    when = {"when": {"sanitize": sanitize}} if sanitize else {}
    return yaml.safe_dump([{"test": A, "reason": "Known.", **when, **keys}])


def verdict(listing, mode, result):
    return verdicts(ledger(listing), gpu_run(mode, result))[result.id]


def locks(mode="none", pythons=("3.12",)):
    gpu = {"suite": "gpu", "cuda": 13, "sanitize": Sanitizer(mode)}
    return matrix(*({**gpu, "python": python} for python in pythons))


def added(*runs):
    return after("", lambda known: plan_add(known, runs, AddRequest("Known."), locks()))


def pruned(listing, *runs, suites=None, **how):
    """Return the `when` of each entry that is left."""
    left = after(listing, lambda known: plan_prune(known, runs, suites or locks(), **how))
    return [entry.get("when") for entry in yaml.safe_load(left) or []]


@pytest.mark.parametrize(
    ("named", "modes"),
    [
        ("guard", {"guard", "all"}),
        (["memcheck", "racecheck"], {"memcheck", "racecheck", "all"}),
        ("all", {"all"}),
        ("none", {"none"}),
    ],
)
def test_only_a_run_with_the_entrys_sanitizer_calls_it_fixed(named, modes):
    assert {one for one in Sanitizer if verdict(text(named), one, passed("a")) == "fixed"} == modes


def test_a_misspelt_sanitizer_is_refused_with_the_right_one():
    with pytest.raises(InputError) as error:
        ledger(text("gaurd"))
    assert "guard" in error.value.fix


@pytest.mark.parametrize(
    ("listing", "what", "expected"),
    [
        (text("guard"), crash(), "broken"),
        (text("guard"), finding(), "broken"),
        (text("guard"), failure("SIGSEGV", outcome="crashed"), "regression"),
        (text("guard", outcome="failed"), crash(), "regression"),
        (text("guard", raises="UseAfterFree"), crash(), "regression"),
        (text(), crash(), "regression"),
    ],
)
def test_an_entry_for_a_sanitizer_covers_its_crashes_and_no_others(listing, what, expected):
    assert verdict(listing, "guard", found("a", what)) == expected


def test_under_all_tools_an_entry_for_one_does_not_excuse_another():
    both = found("a", crash(), RACE)
    assert verdict(text("guard"), "all", both) == "regression"
    assert verdict(text(["guard", "racecheck"]), "all", both) == "broken"
    assert verdict(text("all"), "all", both) == "broken"
    assert verdict(text("racecheck"), "all", found("a", crash())) == "regression"
    assert verdict(text("memcheck"), "all", found("a", crash())) == "broken"


@pytest.mark.parametrize(
    ("listing", "expected"),
    [(text("guard"), True), (text("guard", raises="AssertionError"), False), (text(), False)],
)
def test_a_test_with_a_listed_finding_is_expected_to_end_its_process(listing, expected):
    assert Judge(ledger(listing), gpu_run("guard").environment).expects_death(A) is expected


def test_findings_are_one_cause_by_their_kind_and_kernel():
    results = [
        found("a", crash(kernel="scale", size=512)),
        found("b", finding(kernel="scale")),
        found("c", failure(), finding(kernel="scale")),
        found("d", finding(kernel="shift")),
        found("e", finding(kernel="scale", kind="read past the end")),
        found("f", crash()),
        found("g", finding()),
    ]
    causes = ["".join(one.id[-1] for one in cause.results) for cause in group_by_cause(results)]
    assert causes == ["abc", "fg", "d", "e"]


def test_what_a_rerun_learns_leaves_the_signature_alone():
    assert signature(finding()) == signature(finding(kernel="scale", made_at="a.py:1"))


def test_add_lists_an_overrun_for_arrays_of_any_size():
    listing = added(gpu_run("guard", found("a", crash()), found("b"), passed("c")))
    assert yaml.safe_load(listing) == [
        {
            "test": [A, B],
            "reason": "Known.",
            "when": {"sanitize": "guard"},
            "raises": ["CUDA_ERROR_ILLEGAL_ADDRESS", "OutOfBounds"],
        }
    ]
    assert verdict(listing, "guard", found("a", finding(size=3))) == "broken"
    assert verdict(listing, "guard", failed("a")) == "regression"
    assert verdict(listing, "none", passed("a")) == "pass"


@pytest.mark.parametrize(
    ("runs", "whens"),
    [
        ([gpu_run("guard", failed("a", only_sanitized=True))], ["guard"]),
        ([gpu_run("guard", found("a", EXPLAINED))], ["guard"]),
        ([gpu_run("guard", failed("a"))], [None]),
        ([gpu_run("guard", failed("a")), gpu_run("none", passed("a"))], ["guard"]),
        ([gpu_run("guard", passed("a")), gpu_run("none", failed("a"))], ["none"]),
        ([gpu_run("guard", found("a")), gpu_run("none", passed("a"), python="3.9.1")], ["guard"]),
        ([gpu_run("all", found("a", crash(), RACE))], ["guard", "racecheck"]),
    ],
)
def test_add_names_the_sanitizer_that_a_failure_is_known_to_need(runs, whens):
    listing = added(*runs)
    expected = [mode and {"sanitize": mode} for mode in whens]
    assert [entry.get("when") for entry in yaml.safe_load(listing)] == expected
    assert all(verdicts(ledger(listing), run)[A].is_green for run in runs)


def test_the_entry_that_a_search_offers_names_the_sanitizer():
    listing = entry_text([found("a", crash())], "Known.", mode=Sanitizer.GUARD)
    assert verdict(listing, "guard", found("a")) == "broken"
    assert verdict(listing, "none", passed("a")) == "pass"


@pytest.mark.parametrize("everywhere", [False, True])
@pytest.mark.parametrize(
    ("named", "mode", "left"),
    [
        ("guard", "none", ["guard"]),
        ("guard", "memcheck", ["guard"]),
        ("all", "guard", ["all"]),
        ("guard", "guard", []),
        ("racecheck", "all", []),
        (["guard", "memcheck"], "guard", ["memcheck"]),
        (["guard", "memcheck"], "all", []),
    ],
)
def test_prune_takes_a_pass_only_for_its_own_sanitizer(named, mode, left, everywhere):
    whens = pruned(text(named), gpu_run(mode, passed("a")), everywhere=everywhere)
    assert whens == [{"sanitize": one} for one in left]


def test_prune_keeps_each_sanitizer_for_the_locks_that_did_not_run():
    suites = locks(pythons=("3.11", "3.12"))
    runs = [gpu_run("guard", passed("a"))]
    listing = text(["guard", "memcheck"])
    left = ledger(after(listing, lambda known: plan_prune(known, runs, suites)))
    listed = {
        (mode, python)
        for mode in ("none", "guard", "memcheck")
        for python in ("3.11.1", "3.12.1")
        if verdicts(left, gpu_run(mode, passed("a"), python=python))[A] == "fixed"
    }
    assert listed == {("guard", "3.11.1"), ("memcheck", "3.11.1"), ("memcheck", "3.12.1")}


@pytest.mark.parametrize(
    ("own", "mode", "left"),
    [("guard", "guard", []), ("guard", "none", ["guard"]), ("none", "guard", ["none"])],
)
def test_prune_keeps_an_entry_without_the_key_for_the_suites_own_mode(own, mode, left):
    whens = pruned(text(), gpu_run(mode, passed("a")), suites=locks(own))
    assert whens == [{"sanitize": one} for one in left]


@pytest.mark.parametrize(
    ("suites", "listing", "faults"),
    [
        (locks(), text("racecheck"), []),
        (locks(), text("guard", raises="CUDA_ERROR_ILLEGAL_ADDRESS"), []),
        (locks(), text("guard") + text("memcheck"), []),
        (matrix(), text("none"), []),
        (matrix(), text("guard"), ["this entry can never apply: no lock meets {sanitize: guard}"]),
    ],
)
def test_check_lets_a_sanitizer_hold_under_any_gpu_lock(suites, listing, faults):
    runs = [gpu_run("none", passed("a"))]
    checked = check_ledger(ledger(listing), suites, runs, Path(), datetime.date(2027, 1, 1))
    assert [one.message for one in checked.findings] == faults
