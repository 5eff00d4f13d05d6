"""Oldest and nightly suites through a run, a bisection, a bump and a reproduction."""

import pytest

from tests.support.bumps import Repository, call, check, publish, steps, works
from tests.support.project import PYTHON

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def offline(project, index):
    project.env.update(index.env, GIT_ALLOW_PROTOCOL="file")
    project.add_test(check("alpha"))


@pytest.fixture
def nightlies(project, index, make_index):
    """Lock a stable suite, and give the index of its nightly twin. uv may keep its pages."""
    nightlies = make_index()
    nightlies.max_age = 600
    publish(index, "alpha", ["1.0"])
    publish(index, "beta", ["1.0"])
    cpu = {"paths": ["tests"], "requires": ["alpha", "beta"]}
    nightly = {**cpu, "resolution": "nightly", "indexes": [nightlies.url]}
    project.configure(suites={"cpu": cpu, "nightly": nightly})
    assert project.harness("lock").code == 0
    return nightlies


def next_day(nightlies, day, ok):
    for name, works_today in ("alpha", ok), ("beta", True):
        nightlies.delete(name, f"2.0.dev{day - 1}")
        nightlies.publish(name, f"2.0.dev{day}", works(name, works_today))


def test_a_nightly_suite_goes_red_on_the_day_of_the_break_and_bisect_names_it(project, nightlies):
    assert [path.name for path in project.root.glob("lockfiles/*/*")] == ["cpu.txt"]
    assert project.harness("doctor").code == 0
    next_day(nightlies, 1, ok=True)
    green = project.run("nightly", locked=True)
    assert (green.code, green.report["warnings"]) == (0, [])
    next_day(nightlies, 2, ok=False)
    red = project.run("nightly", locked=True)
    assert (red.code, red.report["environment"]["packages"]["alpha"]) == (1, "2.0.dev2")
    assert "2.0.dev1" in project.harness("diff", green.folder, red.folder).output
    assert project.harness("reproduce", red.folder).code == 1
    assert "old nightlies get deleted" in project.harness("reproduce", green.folder).output

    project.harness("run", "nightly")
    assert steps(call(project, "bisect")[1]) == [("alpha", "1.0", "2.0.dev2")]
    # The nightly of the last green run is gone, so `why` has to start from the stable pins too.
    assert call(project, "why")[1]["answers"][0]["first_bad"] == "2.0.dev2"
    next_day(nightlies, 3, ok=False)
    output, found = call(project, "bisect")
    assert "can't be had any more" in output
    assert steps(found) == [("alpha", "1.0", "2.0.dev3")]


def test_a_nightly_that_is_uploaded_again_is_tested_anew_and_parts_its_shards(project, nightlies):
    project.add_test("def test_other(): pass")
    nightlies.has_hashes = False
    nightlies.publish("alpha", "2.0.dev0", works("alpha"))
    first = project.run("nightly", "--shard", "1/2", locked=True)
    nightlies.publish("alpha", "2.0.dev0", works("alpha", ok=False))
    assert project.run("nightly", locked=True).verdicts["test_alpha"] == "regression"
    second = project.run("nightly", "--shard", "2/2", locked=True)
    merged = project.harness("report", first.folder, second.folder)
    assert (merged.code, "changed in between: alpha 2.0.dev0 from file" in merged.output) == (
        2,
        True,
    )


def test_a_nightly_suite_that_got_no_nightly_says_so(project, index, nightlies):
    nightlies.publish("alpha", "2.0.dev0", tag="cp36-cp36m-win32")
    stale, passed_over = project.run("nightly", locked=True).report["warnings"]
    assert f"got nothing newer than lockfiles/py{PYTHON}/cpu.txt" in stale
    assert "although the suite's index has 2.0.dev0" in passed_over
    publish(index, "beta", ["1.1"])
    assert "only releases (beta 1.0 -> 1.1)" in project.run("nightly", locked=True).output
    nightlies.publish("beta", "0.9.dev1")
    assert "older than the pins of" in project.run("nightly", locked=True).output


def test_a_nightly_suite_follows_a_branch_past_any_hold(project, index, tmp_path):
    publish(index, "alpha", ["0.9"])
    repository = Repository(tmp_path / "alpha", "alpha")
    repository.commit("Start")
    project.configure(requires=[f"alpha @ git+{repository.url}@main"], resolution="nightly")
    project.write("lockfiles/holds.yaml", "holds: [{package: alpha, at: 0.9, reason: x}]")
    assert project.harness("run").code == 0
    broken = repository.commit("Break", ok=False)
    red = project.run(locked=True)
    assert (red.code, broken in red.report["environment"]["lock_text"]) == (1, True)
    assert project.harness("reproduce", red.folder).code == 1
    assert call(project, "bump", code=2)[1] is None


def test_bisecting_an_oldest_suite_gives_the_floor_to_declare_and_a_bump_leaves_it(project, index):
    publish(index, "alpha", ["1.3", "1.4", "2.0"], bad=["1.0", "1.1"])
    index.publish("alpha", "1.2", works("alpha"), tag="cp36-cp36m-win32", sdist=True)
    publish(index, "beta", ["1.0", "2.0"])
    cpu = {"paths": ["tests"], "requires": ["alpha>=1", "beta>=1"]}
    project.configure(suites={"cpu": cpu, "oldest": {**cpu, "resolution": "oldest"}})
    project.harness("lock")
    output, found = call(project, "bisect", "--suite", "oldest")
    assert steps(found) == [("alpha", "1.3", "1.1")]
    assert "alpha below 1.3 broke 1 test. Declare alpha>=1.3." in output
    assert 'alpha: "<1.3"' in found["culprits"][0]["ledger_entry"]

    before = project.read(f"lockfiles/py{PYTHON}/oldest.txt")
    publish(index, "beta", ["3.0"])
    assert call(project, "bump")[1]["summary"] == "Upgrade 1 package"
    assert "stays at its floors" in call(project, "bump", "--suite", "oldest")[0]
    assert project.read(f"lockfiles/py{PYTHON}/oldest.txt") == before
    assert "Taking the suite cpu" in project.harness("run").output
