"""What a request's changes decide: whether it may be built at all, and which suites a try runs."""

import pytest

from tests.support.forge.fixtures import only
from tests.support.forge.runners import CPU, GPU

WORKFLOW = {".github/workflows/steal.yml": "on: push\n"}


@pytest.fixture
def github(quick):
    quick.use_own_token()
    return quick


@only("github")
@pytest.mark.parametrize("command", ["try", "why suite=cpu", "bisect suite=cpu", "r+"])
@pytest.mark.parametrize(
    "changes",
    [WORKFLOW, {".github/actions/a/action.yml": ""}, {".github/workflows/harness-bot.yml": None}],
)
def test_a_change_to_the_workflows_is_built_by_no_plain_command(github, command, changes):
    answer = github.ask(github.open(changes), f"bors {command}")
    assert f"`bors {command.split()[0]} workflows+`.\n\n- `{next(iter(changes))}`" in answer
    assert set(github.repo.heads()) == {"main", "bors/state"}


@only("github")
def test_the_word_counts_for_one_commit_and_then_for_every_command(github):
    iid = github.open(WORKFLOW)
    assert "Trying" in github.ask(iid, "bors try workflows+")
    github.push(iid, {".github/workflows/steal.yml": "on: create\n"})
    assert "changes the workflows" in github.ask(iid, "bors try")
    github.ask(iid, "bors workflows+")
    github.ask(iid, "bors r+")
    github.finish()
    assert github.merged() == [iid]


@only("github")
@pytest.mark.parametrize("user", ["developer", "author"])
def test_neither_one_who_may_only_try_nor_a_delegate_can_give_the_word(github, user):
    iid = github.open(WORKFLOW)
    github.ask(iid, "bors delegate+")
    assert "may not" in github.ask(iid, "bors try workflows+", user)
    assert not github.builds()


@only("github")
def test_the_rest_of_a_batch_lands_and_other_files_of_githubs_need_no_word(github):
    github.approve(WORKFLOW, {".github/CODEOWNERS": "* @a"})
    github.commit("main", {".github/workflows/new.yml": "on: schedule\n"})
    github.drain()
    assert github.merged() == [2]
    assert "The approval is withdrawn" in github.last(1)


@only("github")
def test_the_default_token_cannot_push_such_a_request_and_the_bot_says_so(quick):
    iid = quick.open(WORKFLOW)
    quick.ask(iid, "bors try workflows+")
    assert "Try gave no answer" in quick.last(iid)
    assert "workflow" in quick.last(iid)


@only("github")
def test_a_new_wheel_of_the_harness_needs_the_word_too(make_scene):
    scene = make_scene(install="./.ci/harness.whl")
    [iid] = scene.approve({".ci/harness.whl": "exit 0", ".ci/other": ""})
    scene.poll()
    assert "workflows+`.\n\n- `.ci/harness.whl`\n\n" in scene.last(iid)
    assert not scene.builds()


def test_a_try_spares_a_suite_that_its_changes_do_not_concern_and_a_landing_does_not(make_scene):
    scene = make_scene(pythons=["3.12"], jobs={"gpu": {"changes": ["kernels"]}})
    docs, kernel = scene.open({"README.md": "1"}), scene.open({"kernels/a.cu": "1"})
    scene.commit("main", {"kernels/b.cu": "the target's own change"})
    for iid, command, has_gpu in [(kernel, "try", True), (docs, "try", False), (docs, "r+", True)]:
        scene.ask(iid, f"bors {command}")
        names = {job.name for job in scene.running()[0].jobs}
        assert (CPU in names, GPU in names) == (True, has_gpu)
        scene.finish()
        assert ("The rest was not tested" in scene.last(iid)) == (not has_gpu)
    assert scene.merged() == [docs]


def test_a_request_cannot_spare_a_suite_by_bringing_its_own_rules(make_scene):
    scene = make_scene(pythons=["3.12"])
    ruled = scene.project_files(pythons=["3.12"], jobs={"gpu": {"changes": ["kernels"]}})
    scene.ask(scene.open({"harness.yaml": ruled["harness.yaml"]}), "bors try")
    assert GPU in {job.name for job in scene.running()[0].jobs}
