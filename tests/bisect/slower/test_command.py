"""`harness bisect --slower` as users run it: real wheels, uv, git, pytest and pytest-benchmark."""

import shlex

import pytest

from tests.support.benchmarks import WITH_PLUGIN, add_benchmarks, bench, publish_costs
from tests.support.bumps import call, steps, write_ends

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def offline(project, index):
    project.env.update(index.env, GIT_ALLOW_PROTOCOL="file")
    index.mirror("pytest-benchmark")


def sizes(culprit):
    return {one["test"].split("::test_")[1]: round(one["ratio"], 2) for one in culprit["slowdowns"]}


def test_each_step_is_named_with_its_size_and_with_advice_that_works(project, index):
    publish_costs(index, "alpha", 1, 2, 2, 6)
    project.configure(requires=["alpha", "pytest-benchmark"])
    add_benchmarks(project, a="cost('alpha')", b="1 + cost('alpha')", idle=1)

    output, found = call(
        project, "bisect", "--slower", *write_ends(project, "alpha==1", "alpha==4")
    )

    assert steps(found) == [("alpha", "3", "4"), ("alpha", "1", "2")]
    assert list(map(sizes, found["culprits"])) == [{"a": 3, "b": 2.33}, {"a": 2, "b": 1.5}]
    assert found["summary"] == "alpha 4 slowed 2 benchmarks; alpha 2 slowed 2 benchmarks."
    assert "Largest step  3.00x as slow (3.00x to 3.00x), from 2.00 s to 6.00 s" in output
    points = found["timelines"][0]["points"]
    assert [(one["label"], round(one["seconds"]), one["is_first_bad"]) for one in points] == [
        ("1", 1, False),
        ("2", 2, True),
        ("3", 2, False),
        ("4", 6, True),
    ]
    assert "test_a, over alpha" in project.read("../out/bisect.html")
    assert "are slower with `alpha` `4` than with `3`" in project.read("../out/1-alpha-upstream.md")
    culprit = found["culprits"][0]
    again = shlex.split(culprit["bad"]["command"])[2:]
    project.write("known-broken.yaml", culprit["ledger_entry"])
    assert "No new slowdown: 1 accepted" in bench(project, *again)[0]


def test_a_commit_and_the_pin_that_it_moves_each_get_their_part(project, index):
    publish_costs(index, "alpha", 1)
    project.configure(requires=["alpha", "pytest-benchmark"], env={"PYTHONPATH": "src"})
    project.write("src/lib.py", "COST = 1")
    project.harness("lock")
    good = project.commit()
    publish_costs(index, "alpha", 2, first=2)
    project.harness("lock", "--upgrade")
    project.write("src/lib.py", "COST = 3")
    guilty = project.commit("Check more")
    add_benchmarks(project, both="cost('alpha') * cost('lib')", pin="cost('alpha')")
    project.add_test(
        "def test_ported(benchmark): benchmark(spend, {1: 1, 6: 5}[cost('alpha') * cost('lib')])"
    )
    project.commit()

    _, found = call(project, "bisect", "--slower", "--good", good)

    assert steps(found) == [("alpha", "1", "2"), *[("(project)", good, guilty)] * 2]
    assert [(sizes(one), one["inseparable"]) for one in found["culprits"]] == [
        ({"both": 2, "pin": 2}, []),
        ({"both": 3}, []),
        ({"ported": 5}, ["alpha 1 -> 2"]),
    ]
    assert f"{guilty[:12]}" in found["culprits"][1]["ledger_entry"].partition("commit:")[2]
    assert found["culprits"][0]["notes"] == [f"The pin moved in commit {guilty[:12]} (Check more)."]
    again = shlex.split(found["culprits"][1]["bad"]["command"])[2:]
    assert bench(project, *again, code=1)[1]["both"]["ratio"] == pytest.approx(6)


def test_a_slow_drift_is_reported_and_nobody_is_named(project):
    add_benchmarks(project, a="cost('lib')")
    commits = []
    for number in range(3):
        project.write("tests/lib.py", f"COST = {1.07**number}")
        commits.append(project.commit())

    flags = "--slower", "--use-installed", "--good", commits[0]
    _, found = call(project, "bisect", *flags, code=1, env=WITH_PLUGIN)

    assert (found["culprits"], [one["code"] for one in found["unexplained"]]) == ([], ["drift"])
    assert found["summary"] == (
        "No culprit can be named: the slowdown of 1.14x is a slow drift, in which no step reaches "
        "the threshold of 10%."
    )
