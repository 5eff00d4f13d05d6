"""The commands that the generated jobs run."""

import pytest

from harness.ci import trailers
from harness.cli import call
from tests.support.runs import make_run, make_shards, passed, write_run


@pytest.mark.slow
def test_a_filter_reaches_pytest_as_text_and_only_on_a_try_branch(project):
    project.add_test("def test_one(): pass\ndef test_two(): pass")
    command = ["ci", "run", "cpu", "--use-installed", "-n", "0", "--out", "out"]

    def run(branch, expression):
        project.commit("\n".join(["Try", "", *trailers.write(trailers.Scope((), expression))]))
        called = project.harness(*command, env={"CI_COMMIT_BRANCH": branch})
        called.folder = project.root / "out"
        return called

    assert set(run("bors/try/1-1", "one").tests) == {"test_one"}
    assert set(run("bors/staging/2", "one").tests) == {"test_one", "test_two"}
    assert run("bors/try/1-3", "--co $(touch ran) `touch ran`").code == 2
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(
    ("branch", "shards", "green"),
    [
        ("main", [0, 1], True),
        ("main", [0], False),
        ("main", [], False),
        ("bors/staging/1", [0, 1], False),
    ],
    ids=["whole", "a shard is lost", "nothing came", "the GPU job is lost"],
)
def test_the_last_job_fails_unless_every_shard_and_lock_reported(
    here, monkeypatch, branch, shards, green
):
    runs = make_shards(2, passed("test_a"), passed("test_b"))
    for index in shards:
        write_run(here.root / f"harness-reports/py3.12/cpu/{index + 1}", runs[index])
    monkeypatch.setenv("CI_COMMIT_BRANCH", branch)
    assert (call(["ci", "report"]) == 0) is green
    assert (here.root / "harness-reports/merged/report.html").exists()


def test_the_last_job_fails_if_a_test_ran_twice(here):
    first, second = make_shards(2, passed("test_a"), passed("test_b"))
    twice = make_run(*first.tests, *second.tests, shard=second.shard)
    for index, run in enumerate([first, twice], 1):
        write_run(here.root / f"harness-reports/py3.12/cpu/{index}", run)
    assert call(["ci", "report"]) != 0
