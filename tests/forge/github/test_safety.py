"""The guard of the branch that holds the bot's state."""

import pytest

from harness.base.errors import InputError
from tests.support.github.world import Ruleset

MAIN = Ruleset("main", ("main",), ("update",), ("bot",))


def state(*rules, pattern="bors/state"):
    return Ruleset("state", (pattern,), rules, ("bot",))


@pytest.mark.parametrize(
    ("rulesets", "classic"),
    [
        ([MAIN], []),
        ([], ["main"]),
        ([MAIN, state("update")], []),
        ([MAIN, state("creation", "deletion")], []),
        ([MAIN, state("creation", "update", pattern="bors*")], []),
    ],
    ids=["no rule", "a classic rule", "not its creation", "not its updates", "another pattern"],
)
def test_the_bot_does_nothing_while_a_writer_could_forge_an_approval(quick, rulesets, classic):
    quick.use_own_token()
    quick.rulesets, quick.classic_rules = rulesets, classic
    quick.approve({"a": "1"})
    with pytest.raises(InputError, match="main is protected and bors/state is not"):
        quick.poll()
    assert list(quick.repo.heads()) == ["main"]


@pytest.mark.parametrize("rulesets", [[], [MAIN, state("creation", "update", pattern="bors/*")]])
def test_it_lands_if_both_branches_are_guarded_or_neither_is(quick, rulesets):
    quick.use_own_token()
    quick.rulesets = rulesets
    [iid] = quick.approve({"a": "1"})
    quick.drain()
    assert quick.merged() == [iid]


def test_a_guard_that_is_taken_away_stops_a_running_bot(quick):
    quick.use_own_token()
    quick.approve({"a": "1"})
    quick.poll()
    quick.rulesets = [MAIN]
    with pytest.raises(InputError, match="bors/state"):
        quick.finish()
    assert not quick.moves


def test_the_default_token_needs_no_guard_since_it_cannot_land_past_a_ruleset(quick):
    quick.rulesets = [MAIN]
    [iid] = quick.approve({"a": "1"})
    quick.poll()
    quick.run(quick.running()[0], quick.by_files)
    assert "rule violations" in quick.bot.poll()[0].message
    assert "GitHub refuses the push to `main`" in quick.last(iid)
    assert not quick.moves
