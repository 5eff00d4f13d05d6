import pytest

from harness.config import load_project
from harness.locks.resolution.plan import plan_locks, write_locks
from harness.model import LockId
from tests.support.locks import suites
from tests.support.project import PYTHON

CPU = LockId("cpu", PYTHON)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("alpha_and_beta")]


def test_a_cap_of_the_gpu_library_holds_the_cpu_suite_back_too(project, index, locked):
    index.publish("beta", "2.0")
    index.publish("science", "1.0", requires=["beta"])
    index.publish("science", "2.0", requires=["beta>=2"])
    index.publish("gpulib", "0.1", requires=["beta"])
    index.publish("gpulib", "1.0", requires=["beta<2", "toolkit==12"])
    index.publish("gpulib13", "1.0", requires=["beta", "toolkit==13"])
    index.publish("toolkit", "12")
    index.publish("toolkit", "13")
    both = suites(cpu=["science"], gpu=["beta"])
    both["gpu"]["cuda"] = {12: ["gpulib"], 13: ["gpulib13"]}
    project.configure(suites=both)
    locked.lock()
    stems = ("cpu", "gpu-cuda12", "gpu-cuda13")
    assert [locked.pins(stem)["beta"] for stem in stems] == ["1.0"] * 3
    assert [locked.pins(stem).get("toolkit") for stem in stems] == [None, "12", "13"]
    assert locked.pins("gpu-cuda12")["gpulib"] == "1.0"
    assert "nothing moved" in locked.lock()


def test_suites_meet_at_the_newer_version_where_nothing_caps_it(project, index, locked):
    for version in ("1.0", "2.0"):
        index.publish("framework", version, requires=[f"abi=={version}"])
        index.publish("abi", version)
    project.configure(suites=suites(cpu=["framework>=2"], other=["framework<2"]))
    locked.lock()
    project.configure(suites=suites(cpu=["framework"], other=["framework"]))
    locked.lock()
    assert locked.pins() == locked.pins("other")
    assert locked.pins()["framework"] == "2.0"


def test_suites_that_rule_out_each_others_version_meet_at_a_third(project, index, locked):
    index.publish("beta", "2.0")
    index.publish("beta", "3.0")
    project.configure(suites=suites(cpu=["beta!=2.0"], other=["beta<3"]))
    locked.lock()
    assert locked.pins()["beta"] == locked.pins("other")["beta"] == "1.0"


def test_suites_agree_again_once_their_requirements_allow_it(project, index, locked):
    index.publish("beta", "2.0")
    project.configure(suites=suites(cpu=["beta>=2"], other=["beta<2"]))
    locked.lock()
    project.configure(suites=suites(cpu=["beta>=2"], other=["beta"]))
    assert "beta 1.0 -> 2.0" in locked.lock()


def test_a_suite_that_was_upgraded_alone_is_left_so(project, index, locked):
    project.configure(suites=suites(cpu=["beta"], other=["beta"]))
    locked.lock()
    index.publish("beta", "2.0")
    loaded = load_project(project.root)
    write_locks(loaded, plan_locks(loaded, only=[CPU], upgrade=True))
    index.publish("beta", "3.0")
    project.configure(suites=suites(cpu=["beta", "alpha"], other=["beta"], new=["beta"]))
    locked.lock()
    assert (locked.pins()["beta"], locked.pins("other")["beta"]) == ("2.0", "1.0")
    assert locked.pins("new")["beta"] != "3.0"
