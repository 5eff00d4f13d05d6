"""`harness try --bench`, and the job that does the same in CI."""

import pytest

from harness.ci import trailers
from tests.support.benchmarks import WITH_PLUGIN, add_benchmarks, by_name, verdicts
from tests.support.project import HASTY

pytestmark = pytest.mark.slow


@pytest.fixture
def branched(project):
    """A branch that doubles a cost, and a target that has since tripled another."""
    project.configure(env={"PYTHONPATH": "src"})
    add_benchmarks(project, ours="cost('ours')", theirs="cost('theirs')")
    for name in ("ours", "theirs"):
        project.write(f"src/{name}.py", "COST = 1")
    project.commit()
    project.git("switch", "-qc", "topic")
    project.write("src/ours.py", "COST = 2")
    project.commit()
    project.git("switch", "-q", "main")
    project.write("src/theirs.py", "COST = 3")
    project.commit()


def test_the_merge_is_compared_with_the_target(project, branched):
    flags = "--bench", "--use-installed", "--out", "../out"
    called = project.harness("try", "topic", *flags, env=WITH_PLUGIN)
    assert (called.code, "the merge against main (" in called.output) == (1, True), called.output
    tests = by_name(project.root.parent / "out/cpu/bench.json")
    assert verdicts(tests) == {"ours": ("slower", 2), "theirs": ("same", 1)}


def test_a_bisect_job_compares_when_the_merge_asks_for_that(project, branched, monkeypatch):
    monkeypatch.setattr("tests.support.project.HARNESS", HASTY)
    message = "\n".join(
        ["Bench", "", *trailers.write(trailers.Scope(filter="ours")), trailers.BENCH]
    )
    project.git("merge", "-q", "--no-ff", "-m", message, "topic")
    env = WITH_PLUGIN | {"CI_COMMIT_BRANCH": "bors/bisect/1-1"}
    called = project.harness("ci", "bisect", "cpu", "--use-installed", env=env)
    assert called.code == 1, called.output
    tests = by_name(project.root / "harness-reports/bisect/bench.json")
    assert verdicts(tests) == {"ours": ("slower", 2)}
