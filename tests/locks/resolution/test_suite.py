import sys

import pytest

from harness.base.errors import MachineError
from harness.locks import read_lock
from tests.support.project import PYTHON

pytestmark = pytest.mark.slow

ARM, INTEL = "aarch64-manylinux_2_28", "x86_64-manylinux_2_28"


def test_a_release_that_excludes_the_first_patch_releases_is_locked(project, index, locked):
    project.configure(pythons=["3.40"], requires=["beta"])
    index.publish("beta", "1.0")
    index.publish("beta", "2.0", python=">=3.40.2")
    assert "cpu-3.40 needs Python 3.40.2 or newer" in locked.lock()
    assert locked.pins(python="3.40")["beta"] == "2.0"
    assert "nothing moved" in locked.lock()


def test_a_python_below_the_locks_first_patch_release_is_the_machines_fault(project, index, locked):
    index.publish("alpha", "1.0", python=f">={PYTHON}.{sys.version_info.micro + 1}")
    project.configure(requires=["alpha"])
    locked.lock()
    with pytest.raises(MachineError, match="or newer, and this machine has"), locked.open():
        pass


def test_a_lock_has_what_any_patch_release_needs(project, index, locked):
    needs = [
        f"early; python_full_version < '{PYTHON}.1'",
        f"late; python_full_version > '{PYTHON}'",
    ]
    index.publish("alpha", "1.0", requires=needs)
    for name in ("early", "late", "direct"):
        index.publish(name, "1.0")
    project.configure(requires=["alpha", f"direct; python_full_version >= '{PYTHON}.1'"])
    locked.lock()
    assert {"early", "late", "direct"} <= locked.pins().keys()
    assert read_lock(locked.path()).patch == 0


def test_a_suite_has_its_own_pythons_and_a_free_threaded_one_gets_its_wheels(
    project, index, locked
):
    index.publish("native", "1.0", tag="cp340-cp340t-manylinux_2_28_x86_64")
    index.publish("native", "1.0", tag="cp340-cp340-manylinux_2_28_x86_64")
    index.publish("native", "2.0", tag="cp38-abi3-manylinux_2_28_x86_64")
    suite = {"paths": ["tests"], "requires": ["native"]}
    project.configure(suites={"cpu": suite, "free": {**suite, "pythons": ["3.40t"]}})
    locked.lock()
    assert (locked.pins()["native"], locked.pins("free", "3.40t")["native"]) == ("2.0", "1.0")
    assert len(list(project.root.glob("lockfiles/*/*.txt"))) == 2
    refused = locked.harness("run", "free", "--python", PYTHON)
    assert (refused.code, "'pythons' of suite 'free'" in refused.output) == (2, True)


def test_a_run_takes_this_machines_lock_and_refuses_another(project, index, locked, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    index.publish("arm-only", "1.0")
    project.add_test("def test_it(): pass")
    requires = ["arm-only; platform_machine == 'aarch64'"]
    project.configure(requires=requires, platform=[ARM, INTEL])
    locked.lock()
    assert ("arm-only" in locked.pins(), "arm-only" in locked.pins(f"cpu-{INTEL}")) == (True, False)
    assert locked.harness("run", "cpu", "--out", "out").code == 0
    assert f"cpu-{INTEL}.txt" in project.read("out/report.json")
    merged = locked.harness("report", "out", "--expect-all")
    assert (merged.code, f"no run of cpu-{PYTHON} was given" in merged.output) == (1, True)

    assert locked.harness("run", "cpu", "--platform", ARM).code == 3
    project.configure(requires=requires, platform=ARM)
    refused = locked.harness("run", "cpu")
    assert (refused.code, f"locked for {ARM}, and this machine is" in refused.output) == (3, True)


def test_an_upgrade_sees_a_release_that_uvs_cache_does_not_have(project, index, locked):
    index.max_age = 600
    index.publish("alpha", "1.0")
    project.configure(requires=["alpha"])
    locked.lock()
    index.publish("alpha", "2.0")
    assert "alpha 1.0 -> 2.0" in locked.lock("--upgrade")
