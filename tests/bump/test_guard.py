"""A bump never overwrites what was written to the locks or the holds while it ran."""

import subprocess

import pytest
import yaml

from harness.bump.guard import only_bump
from harness.config import load_project
from tests.support.bumps import call, check, publish
from tests.support.project import HARNESS, PYTHON

pytestmark = pytest.mark.slow

LOCK = f"lockfiles/py{PYTHON}/cpu.txt"
HOLDS = "lockfiles/holds.yaml"
HOLD = "holds: [{package: alpha, at: '1', reason: By hand.}]\n"


@pytest.fixture(autouse=True)
def locked(project, index):
    project.env.update(index.env)
    publish(index, "alpha", ["1"])
    project.configure(requires=["alpha"])
    project.add_test(check("alpha"))
    assert project.harness("lock").code == 0
    publish(index, "alpha", ["2"])


def test_a_second_bump_waits_and_then_starts_from_the_holds_of_the_first(project):
    with only_bump(load_project(project.root), print):
        second = subprocess.Popen(
            [*HARNESS, "bump"], cwd=project.root, env=project.environ(), stderr=subprocess.PIPE
        )
        assert b"waiting for another bump" in second.stderr.readline()
        project.write(HOLDS, HOLD)
    second.communicate()
    assert second.returncode == 0
    assert [hold["package"] for hold in yaml.safe_load(project.read(HOLDS))["holds"]] == ["alpha"]
    assert "alpha==1" in project.read(LOCK)


@pytest.mark.parametrize(("path", "text"), [(HOLDS, HOLD), (LOCK, "# Edited.\n")])
def test_an_edit_during_a_bump_is_kept_and_stops_the_bump(project, path, text):
    project.add_test(f"def test_edits(): open({path!r}, 'a').write({text!r})")
    output, _ = call(project, "bump", code=2)
    assert f"{path} changed while the bump ran" in output
    assert project.read(path).endswith(text)
    assert "alpha==1" in project.read(LOCK)
