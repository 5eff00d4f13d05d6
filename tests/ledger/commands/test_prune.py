import pytest
import yaml

from harness.base.errors import Exit, InputError
from harness.ledger.commands.prune import plan_prune
from harness.model import Gpu, Problem, Shard
from tests.support.ledger import after, failing, ledger, matrix, result, run

F = "tests/a.py::f"
A, B, C = (f"{F}[{case}]" for case in "abc")


def prune(entry, *runs, locks=None, **options):
    text = yaml.safe_dump([{"reason": "Known.", **entry}])
    new = after(text, lambda known: plan_prune(known, runs, locks or matrix(), **options))
    return [(one["test"], one.get("when")) for one in yaml.safe_load(new) or []]


def test_a_fixed_entry_is_removed():
    assert prune({"test": F}, run(result(A), result(B))) == []


def test_a_partly_fixed_entry_is_narrowed_to_what_still_fails():
    results = [result(f"{F}[min-1]"), failing(f"{F}[max-1]"), failing(f"{F}[max-2]")]
    assert prune({"test": F}, run(*results)) == [(f"{F}[max-*]", None)]


def test_a_skipped_or_unrun_test_stays_listed():
    ran = run(result(A), result(B, "skipped"), result(C, "not-run"))
    assert prune({"test": F}, ran) == [([B, C], None)]


def test_a_filtered_run_speaks_only_for_the_tests_that_it_names():
    filtered = run(result(A), filtered=True)
    assert prune({"test": F}, filtered) == [(F, None)]
    assert prune({"test": [A, B]}, filtered) == [([B], None)]
    [note] = plan_prune(ledger(f"- {{test: '{F}', reason: x}}"), [filtered], matrix()).notes
    assert "only a run of the whole suite" in note


def test_one_shard_says_nothing_about_the_others_but_all_shards_do():
    first, second = run(result(A), shard=Shard(1, 2, (B,))), run(result(B), shard=Shard(2, 2, (A,)))
    assert prune({"test": F}, first) == [(B, None)]
    assert prune({"test": F}, first, second) == []


def test_a_run_on_one_python_says_nothing_about_another():
    locks, passed = matrix({"python": "3.11"}, {}), run(result(F))
    assert prune({"test": F}, passed, locks=locks) == [(F, {"python": "!=3.12"})]
    assert prune({"test": F}, passed, locks=locks, everywhere=True) == []
    assert prune({"test": F}, passed, run(result(F), python="3.11.9"), locks=locks) == []
    elsewhere = {"python": "3.11"}
    assert prune({"test": F, "when": elsewhere}, passed, locks=locks) == [(F, elsewhere)]


def test_pruning_one_python_after_the_other_ends_with_no_entry():
    locks = matrix({"python": "3.11"}, {}, {"python": "3.13"})
    entry = {"test": F}
    for python, left in [("3.12.0", "!=3.12"), ("3.11.0", "!=3.12,!=3.11")]:
        [(_, entry["when"])] = prune(entry, run(result(F), python=python), locks=locks)
        assert entry["when"] == {"python": left}
    assert prune(entry, run(result(F), python="3.13.0"), locks=locks) == []


@pytest.mark.parametrize(
    ("before", "bound"), [(None, "<14.1"), ("<15", "<14.1"), (">=12,<15", ">=12,<14.1")]
)
@pytest.mark.parametrize("old_was_run", [False, True])
def test_a_fix_in_a_newer_package_becomes_a_version_bound(before, bound, old_was_run):
    old, new = ({"packages": {"cupy-cuda12x": version}} for version in ("13.6.0", "14.1.0"))
    locks = matrix({"python": "3.10", **old}, new, key_packages=("cupy",))
    runs = [run(result(F), **new), *[run(failing(F), python="3.10.1", **old)] * old_was_run]
    entry = {"test": F, "when": {"packages": {"cupy": before}}} if before else {"test": F}
    assert prune(entry, *runs, locks=locks) == [(F, {"packages": {"cupy": bound}})]


def test_a_run_with_newer_packages_than_its_lock_leaves_the_entry_for_the_lock():
    locks = matrix({"packages": {"numpy": "2.1.0"}}, key_packages=("numpy",))
    ran = run(result(F), packages={"numpy": "2.2.0rc1"})
    assert prune({"test": F}, ran, locks=locks) == [(F, {"packages": {"numpy": "<2.2.0rc1"}})]


def test_no_version_bound_is_made_up_where_it_would_not_explain_the_other_locks():
    numpys = {"3.11": "2.0.0", "3.12": "2.1.0", "3.13": "2.1.0"}
    facts = [
        {"python": python, "cuda": cuda, "packages": {"numpy": numpy}}
        for python, numpy in numpys.items()
        for cuda in (12, 13)
    ]
    ran = run(result(F), cuda=13, packages={"numpy": "2.1.0"})
    assert prune({"test": F}, ran, locks=matrix(*facts, key_packages=("numpy",))) == [
        (F, {"cuda": "!=13"}),
        (F, {"python": "!=3.12", "cuda": "!=12"}),
    ]


def test_a_suite_that_was_not_run_keeps_the_whole_pattern():
    locks = matrix({}, {"suite": "gpu"})
    assert prune({"test": F}, run(result(A), failing(B)), locks=locks) == [
        (F, {"suite": "gpu"}),
        (B, {"suite": "cpu"}),
    ]


def test_a_run_on_one_gpu_says_nothing_about_another_that_the_entry_names():
    ran = run(result(F), cuda=13, gpus=(Gpu("0", "NVIDIA H100", "9.0", 0, 0),))
    entry = {"test": F, "when": {"gpu": ["A100", "H100"]}}
    assert prune(entry, ran, locks=matrix({"cuda": 13})) == [(F, {"gpu": "A100"})]


def test_a_module_that_did_not_load_may_hide_listed_tests():
    assert prune({"test": "*::f"}, run(result(F), failing("tests/b.py"))) == [("*::f", None)]


def test_what_passes_only_sometimes_stays_listed():
    assert prune({"test": F, "flaky": True}, run(result(F))) == [(F, None)]
    assert prune({"test": F}, run(result(F)), run(failing(F))) == [(F, None)]


def test_a_run_on_a_bad_machine_is_no_evidence():
    with pytest.raises(InputError, match="driver"):
        prune({"test": F}, run(result(F), problems=(Problem("old driver", Exit.MACHINE),)))
