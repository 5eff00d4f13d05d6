"""A bump of a suite that holds slowdowns back."""

import pytest
import yaml

from tests.support.benchmarks import add_benchmarks, publish_costs
from tests.support.bumps import call
from tests.support.project import PYTHON

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def locked(project, index):
    project.env.update(index.env, GIT_ALLOW_PROTOCOL="file")
    index.mirror("pytest-benchmark")
    publish_costs(index, "alpha", 1)
    project.configure(requires=["alpha", "pytest-benchmark"], bench={"hold": True})
    add_benchmarks(project, a="pytest.skip() if 'SKIP' in os.environ else cost('alpha') + 0")
    project.harness("lock")


def test_an_upgrade_that_breaks_a_benchmark_which_plain_runs_skip_is_not_green(project, index):
    project.write("pytest.ini", "[pytest]\naddopts = --benchmark-skip")
    project.add_test("def test_plain(): pass")
    publish_costs(index, "alpha", None, first=2)
    output, _ = call(project, "bump", code=1)
    assert "Stuck: the upgrade breaks benchmarks that a plain run" in output


def test_a_slow_release_is_held_until_a_later_one_is_as_fast(project, index):
    publish_costs(index, "alpha", 3, first=2)

    assert call(project, "bump")[1]["summary"] == "Hold alpha"
    [hold] = yaml.safe_load(project.read("lockfiles/holds.yaml"))["holds"]
    assert (hold["at"], hold["slower"]) == ("1", True)
    assert hold["reason"] == "alpha 2 makes benchmarks slower."

    project.add_test("def test_plain(): pass")
    for env in ({}, {"SKIP": "1"}):
        _, again = call(project, "bump", env=env)
        assert (again["changed"], again["lifted"], len(again["kept"])) == (False, [], 1)

    publish_costs(index, "alpha", 1.05, first=3)
    output, last = call(project, "bump")
    assert last["summary"] == "Upgrade 1 package; lift the hold on alpha"
    assert "green (2 tests; benchmarks: 1 same)" in output
    assert "alpha==3" in project.read(f"lockfiles/py{PYTHON}/cpu.txt")
