"""Conversations in which named commit statuses decide, and no workflow does."""

import itertools

import pytest

from harness.bot import merge_queue
from tests.support.forge.simulation import Killed

NAMES = ["ci/cpu", "ci/gpu"]


@pytest.fixture
def scene(make_scene):
    return make_scene(statuses=NAMES, status_authors=["CI"])


def builds(scene):
    heads = scene.repo.heads().items()
    return [sha for branch, sha in heads if branch.startswith(("bors/try/", "bors/staging/"))]


def play_the_mirror(scene):
    for sha in builds(scene):
        for name in NAMES:
            is_red = scene.is_bad(sha) and name == "ci/gpu"
            scene.set_status(sha, name, "pending")
            url = f"https://mirror.invalid/{name}"
            scene.set_status(sha, name, "failure" if is_red else "success", url=url)


def drain(scene):
    for _ in range(8):
        scene.poll()
        play_the_mirror(scene)
    assert not builds(scene)


def test_a_try_waits_for_every_named_status_and_for_no_other(scene):
    iid = scene.open({"a": "1"})
    scene.ask(iid, "bors try")
    [sha] = builds(scene)
    for name, state in [("lint", "failure"), ("CI/cpu", "success"), ("ci/gpu", "pending")]:
        scene.set_status(sha, name, state)
        scene.poll()
        assert scene.last(iid).startswith("Trying")
    scene.set_status(sha, "ci/gpu", "success")
    scene.poll()
    assert scene.last(iid).startswith("**Try passed**")
    assert not scene.moves
    assert not [call for call in scene.calls if "/actions/" in call]


def test_the_commit_with_the_green_statuses_lands(scene):
    [iid] = scene.approve({"a": "1"})
    scene.poll()
    [sha] = builds(scene)
    drain(scene)
    assert (scene.head(), scene.merged()) == (sha, [iid])


def test_a_red_batch_is_split_and_the_rejection_links_the_red_status(scene):
    scene.approve({"a": "1"}, {"b": "bad"}, {"c": "3"})
    drain(scene)
    assert scene.merged() == [1, 3]
    assert scene.last(2).startswith("**Build failed**")
    assert "[`ci/gpu`](https://mirror.invalid/ci/gpu)" in scene.last(2)


def test_an_error_is_no_answer_and_a_new_commit_is_built_after_the_pause(scene):
    [iid] = scene.approve({"a": "1"})
    scene.poll()
    [sha] = builds(scene)
    scene.set_status(sha, "ci/cpu", "success")
    scene.set_status(sha, "ci/gpu", "error")
    scene.poll()
    assert "The approval stands" in scene.last(iid)
    scene.tick(merge_queue.PAUSE + 1)
    drain(scene)
    assert scene.merged() == [iid]
    assert scene.head() != sha


def test_retry_builds_a_new_commit_since_no_status_can_be_run_again(scene):
    iid = scene.open({"a": "bad"})
    scene.ask(iid, "bors try")
    [sha] = builds(scene)
    drain(scene)
    assert scene.ask(iid, "bors retry").startswith("Trying")
    assert len({sha, *builds(scene)}) == 2


@pytest.mark.parametrize(("authors", "lands"), [(["ci"], False), ([], True)])
def test_a_forged_status_counts_unless_the_authors_are_named(make_scene, authors, lands):
    scene = make_scene(statuses=NAMES, status_authors=authors)
    [iid] = scene.approve({"a": "bad"})
    scene.poll()
    play_the_mirror(scene)
    for _ in range(120):  # They push the true ones off the first page.
        scene.set_status(builds(scene)[0], "ci/gpu", "success", "developer")
    scene.poll()
    assert scene.last(iid).startswith("**Landed**" if lands else "**Build failed**")


def story(scene, kill_at=None):
    """A landing, in which the bot may be killed just after one of its writes."""
    [iid], writes = scene.approve({"a": "1"}), itertools.count()

    def intercept(method, path, act):
        reply = act()
        if method != "GET" and next(writes) == kill_at:
            raise Killed
        return reply

    scene.intercept = intercept
    for _ in range(5):
        try:
            scene.poll()
        except Killed:
            scene.restart()
        play_the_mirror(scene)
    said = [answer.split()[0] for answer in scene.answers(iid)]
    return (said, scene.merged(), len(scene.moves), len(scene.statuses)), next(writes)


def test_a_kill_after_any_write_loses_nothing_and_repeats_nothing(make_scene):
    expected, writes = story(make_scene(statuses=NAMES))
    assert expected == (["Commit", "**Landed**"], [1], 1, 1)
    endings = [story(make_scene(statuses=NAMES), write)[0] for write in range(writes)]
    assert endings == [expected] * writes


def test_the_success_of_a_pipeline_that_gitlab_has_skipped_lands_nothing(scene):
    [iid] = scene.approve({"a": "1"})
    scene.poll()
    for name in NAMES:
        scene.set_status(
            builds(scene)[0], name, "success", description="Pipeline skipped on GitLab"
        )
    scene.poll()
    assert "the pipeline was skipped" in scene.last(iid)
    assert not scene.moves


@pytest.mark.parametrize("path", [".gitlab-ci.yml", ".gitlab/harness.yml"])
def test_a_change_to_the_mirrors_jobs_needs_the_word(scene, path):
    assert "changes the workflows" in scene.ask(scene.open({path: "{}"}), "bors try")


@pytest.mark.parametrize("option", ["suite=gpu", "filter=fft"])
def test_a_try_is_not_narrowed_for_a_ci_that_would_not_obey(scene, option):
    assert "can't narrow" in scene.ask(scene.open({"a": "1"}), f"bors try {option}")
    assert not builds(scene)
