"""What `harness bot --check` finds out about a repository."""

from contextlib import nullcontext

import pytest

from harness.bot.check import check
from harness.ci.jobs import TOKEN_ENVIRONMENT
from harness.forge.values import Grade
from tests.support.github.world import Ruleset

ON_EVERY_PUSH = "on: push\njobs: {a: {runs-on: x, steps: [run: make]}}"


def complaints(scene):
    """Return the findings that are not OK, and see to it that the check has only read."""
    scene.calls.clear()
    scene.restart()
    before = scene.repo.heads()
    findings = list(check(scene.bot.forge, lambda _: nullcontext(scene.bot.repo), None))
    assert {call for call in scene.calls if not call.startswith("GET ")} <= {"POST /api/graphql"}
    assert scene.repo.heads() == before
    return [f"{one.grade.value}: {one.message}" for one in findings if one.grade is not Grade.OK]


@pytest.fixture
def sound(make_scene):
    """A set-up with nothing to complain of, as an admin's token sees it."""
    scene = make_scene(token="HARNESS_TOKEN")
    scene.use_own_token()
    scene.roles["bot"], scene.environments[TOKEN_ENVIRONMENT] = "admin", ["main"]
    return scene


def test_a_sound_set_up_gets_no_complaint(sound):
    assert complaints(sound) == []


def test_the_default_token_is_told_what_it_cannot_do_or_see(quick):
    assert [line.partition(" (")[0] for line in complaints(quick)] == [
        "warning: it can't build or land a request that changes the workflows",
        "warning: main is not protected, so anyone with write access can get round the bot",
        "warning: this token can't see the runners",
        "warning: this token can't see which forks need approval",
    ]


FLAWS = {
    "warning: it can't build or land a request that changes": lambda s: s.scopes.remove("workflow"),
    "problem: main is protected and bors/state is not": lambda s: s.rulesets.pop(),
    "warning: the ruleset 'reviews' stops a landing": lambda s: s.rulesets.append(
        Ruleset("reviews", ("main",), ("pull_request",))
    ),
    "problem: the ruleset 'tidy' keeps the bot from writing bors/try/": lambda s: s.rulesets.append(
        Ruleset("tidy", ("bors/try/*",), ("creation",))
    ),
    "warning: main has a classic rule": lambda s: vars(s).update(
        rulesets=s.rulesets[1:], classic_rules=["main"]
    ),
    "problem: harness.yml is disabled": lambda s: s.disabled_workflows.append("harness.yml"),
    "problem: harness-bot.yml is absent": lambda s: s.commit(
        "main", {".github/workflows/harness-bot.yml": None}
    ),
    "warning: .github/workflows/own.yml runs on the bot's pushes": lambda s: s.commit(
        "main", {".github/workflows/own.yml": ON_EVERY_PUSH}
    ),
    "warning: no runner of this repository with the labels self-hosted, gpu": lambda s: setattr(
        s.runners[0], "status", "offline"
    ),
    "problem: a fork can bring a workflow of its own": lambda s: setattr(
        s, "fork_approval", "first_time_contributors"
    ),
    "warning: the ruleset 'checks' stops a landing": lambda s: s.rulesets.append(
        Ruleset("checks", ("main",), ("required_status_checks",))
    ),
}


@pytest.mark.parametrize("said", FLAWS)
def test_each_flaw_gets_one_complaint(sound, said):
    FLAWS[said](sound)
    assert [line[: len(said)] for line in complaints(sound)] == [said]


@pytest.mark.parametrize("allowed", [None, "protected", ["*"], ["main", "bors/**"]])
def test_the_tokens_environment_must_be_limited_to_the_default_branch(sound, allowed):
    sound.environments[TOKEN_ENVIRONMENT] = allowed
    said = "problem: the environment harness-bot is not limited to the branch main"
    assert complaints(sound) == [said]


def test_a_token_that_cannot_push_is_a_problem(sound):
    sound.roles["bot"] = "triage"
    assert "problem: Permission to group/project.git denied to bot." in complaints(sound)


@pytest.mark.parametrize("authors", [[], ["ci"]])
def test_with_statuses_it_asks_for_their_authors_and_not_for_runners(make_scene, authors):
    scene = make_scene(statuses=["ci/gpu"], status_authors=authors)
    scene.use_own_token()
    said = "warning: anyone with write access can set the statuses that decide a landing"
    assert complaints(scene) == ([] if authors else [said])
