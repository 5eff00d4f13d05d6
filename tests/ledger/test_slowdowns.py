"""Entries with `outcome: slower`."""

import pytest

from harness.base.errors import InputError
from harness.ledger import When
from harness.ledger.commands.prune import plan_prune
from harness.ledger.editing.draft import slowdown_text
from harness.ledger.slowdowns import Slowdowns
from tests.support.ledger import environment, failing, ledger, matrix, result, run, verdicts

TEST = "tests/t.py::a"


def entry(more=""):
    return ledger(f"- {{test: {TEST}, reason: Safer., outcome: slower, {more}}}")


def accepts(known, ratio, old="1", new="2"):
    before, after = (environment(packages={"alpha": version}) for version in (old, new))
    return bool(Slowdowns(known, before, after, "0123456".__eq__).accepting(TEST, ratio))


def test_it_has_no_say_in_a_run_and_is_not_pruned():
    assert verdicts(entry(), run(result(TEST))) == {TEST: "pass"}
    assert verdicts(entry(), run(failing(TEST))) == {TEST: "regression"}
    assert not plan_prune(entry(), [run(result(TEST))], matrix()).replaced


def test_it_accepts_up_to_its_ratio_and_no_other_entry_accepts_anything():
    assert [accepts(entry("ratio: 2"), ratio) for ratio in (2, 2.1)] == [True, False]
    assert accepts(entry(), 1000)
    assert not accepts(ledger(f"- {{test: {TEST}, reason: Broken.}}"), 2)


def test_a_slowdown_that_both_sides_have_excuses_no_new_one():
    known = ledger(slowdown_text({TEST: 2.0}, "Safer.", When(packages={"alpha": ">=2"})))
    assert known.entries[0].ratio == 2.4
    sides = [("1", "2"), ("2", "3"), ("0", "1")]
    assert [accepts(known, 2, *versions) for versions in sides] == [True, False, False]


@pytest.mark.parametrize(("commit", "is_accepted"), [("0123456", False), ("1e34567", True)])
def test_the_entry_of_a_commit_is_spent_once_the_old_side_has_that(commit, is_accepted):
    assert accepts(ledger(slowdown_text({TEST: 2.0}, "Safer.", None, commit)), 2) is is_accepted


def test_each_entry_accepts_its_own_step():
    first, second = (slowdown_text({TEST: ratio}, "Safer.", None) for ratio in (2, 3))
    assert [accepts(ledger(text), 6) for text in (first, second, first + second)] == [0, 0, 1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("outcome: [slower, failed]", "'slower' can't be listed with other outcomes"),
        ("outcome: slower, raises: KeyError", "a slowdown has no 'raises'"),
        ("outcome: slower, flaky: true", "a slowdown has no 'flaky'"),
        ("outcome: slower, ratio: 0.5", "'ratio' is 0.5, which is no slowdown"),
        ("outcome: slower, commit: main", "'main' is no commit"),
        ("ratio: 2", "'ratio' is only for a slowdown"),
    ],
)
def test_keys_that_make_no_sense_together_are_refused(keys, message):
    with pytest.raises(InputError, match=f"known-broken.yaml:1: {message}"):
        ledger(f"- {{test: {TEST}, reason: Safer., {keys}}}")
