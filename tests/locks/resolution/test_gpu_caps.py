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


@pytest.mark.parametrize(
    "old",
    [
        {"requires": ["alpha", "beta==1.0"]},
        {"requires": ["alpha"], "constraints": ["beta<2"]},
        {"requires": ["alpha", "beta>=1"], "resolution": "oldest"},
        {"requires": ["alpha", "beta==1.0"], "cuda": {12: ["gpulib"]}},
        {"requires": ["alpha"], "cuda": {12: ["gpulib", "beta==1.0"]}},
        {"requires": ["alpha", "capper"], "cuda": {12: ["gpulib"]}},
        {"paths": ["other"], "requires": ["alpha"], "cuda": {12: ["capper"]}},
    ],
)
def test_nothing_else_of_one_suite_moves_another(project, index, locked, old):
    index.publish("beta", "2.0")
    index.publish("gpulib", "1.0", requires=["beta"])
    index.publish("capper", "1.0", requires=["beta<2"])
    both = {"a-old": {"paths": ["tests"], **old}}
    project.configure(suites=both)
    locked.lock()
    project.configure(suites=both | suites(cpu=["alpha"]))
    for flags in [], ["--upgrade"]:
        locked.lock(*flags)
        held = locked.pins("a-old-cuda12" if "cuda" in old else "a-old")
        assert (locked.pins()["beta"], held["beta"]) == ("2.0", "1.0")


def test_a_suite_on_an_old_gpu_library_is_not_the_cpu_suites_twin(project, index, locked):
    index.publish("beta", "2.0")
    index.publish("gpulib", "1.0", requires=["beta<2"])
    index.publish("gpulib", "2.0", requires=["beta"])
    three = suites(cpu=["beta"], aged=["beta"], gpu=["beta"])
    three["aged"]["cuda"], three["gpu"]["cuda"] = {12: ["gpulib==1.0"]}, {12: ["gpulib"]}
    project.configure(suites=three)
    locked.lock()
    assert (locked.pins()["beta"], locked.pins("aged-cuda12")["beta"]) == ("2.0", "1.0")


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
