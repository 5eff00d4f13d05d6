"""The settings of a GitLab project that stop the bot."""

from contextlib import nullcontext

import pytest

from harness.base.errors import InputError
from harness.bot import state


def test_the_bot_protects_its_state_from_developers(quick):
    quick.poll()
    with pytest.raises(PermissionError):
        quick.commit("bors/state", {state.FILE: "{}"}, "developer")


def test_a_state_that_a_developer_planted_is_not_believed(quick):
    iid = quick.open({"a": "1"})
    approval = state.Approval(quick.requests[iid].sha, ("maintainer",), 1)
    forged = state.State(since=0, records={iid: state.Record(approval=approval)})
    quick.commit("bors/state", {state.FILE: state.encode(forged)}, "developer", "[skip ci]")
    for _ in range(2):
        with pytest.raises(InputError, match="not protected"):
            quick.poll()
    assert not quick.running()


@pytest.mark.parametrize("levels", [(30, 40), (40, 30)])
def test_a_rule_that_opens_the_state_to_developers_stops_the_bot(quick, levels):
    quick.poll()
    quick.protected["bors/*"] = levels
    with pytest.raises(InputError, match="forge approvals"):
        quick.poll()


def test_job_tokens_that_can_push_stop_the_bot(quick):
    quick.job_tokens_may_push = True
    with pytest.raises(InputError, match="could push as the bot"):
        quick.poll()


def test_build_branches_may_be_protected_unless_the_token_is_in_the_same_project(
    quick, monkeypatch
):
    quick.protected["bors/*"] = (40, 0)
    quick.approve({"a": "1"})
    quick.drain()
    assert quick.merged() == [1]
    monkeypatch.setenv("CI_PROJECT_ID", "7")
    with pytest.raises(InputError, match="protected variables"):
        quick.poll()


@pytest.mark.parametrize(
    ("role", "level", "is_safe"),
    [
        ("developer", 40, False),
        ("maintainer", 40, False),
        ("owner", 50, False),
        ("owner", 40, True),
        ("no_one_allowed", 50, True),
    ],
)
def test_a_bot_in_its_own_project_must_be_unable_to_set_pipeline_variables(
    quick, monkeypatch, role, level, is_safe
):
    quick.variables_role, quick.levels["bot"] = role, level
    quick.poll()
    monkeypatch.setenv("CI_PROJECT_ID", "7")
    quick.approve({"a": "1"})
    with nullcontext() if is_safe else pytest.raises(InputError, match="pipeline variables"):
        quick.poll()
    assert bool(quick.builds()) is is_safe


def test_a_token_below_maintainer_is_told_so(quick):
    quick.levels["bot"] = 30
    with pytest.raises(InputError) as raised:
        quick.poll()
    assert "Maintainer role" in raised.value.fix
