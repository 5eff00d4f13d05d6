"""`harness doctor`. The causes that it shares with a run are in gpu/test_gpu.py."""

import pytest

pytestmark = pytest.mark.slow


def test_doctor_runs_a_kernel_without_building_the_environment(project, gpus, index):
    project.env.update(index.env)
    assert project.harness("lock").code == 0
    doctor = project.harness("doctor")
    assert (doctor.code, "a kernel ran" in doctor.output) == (0, True)
    assert not (project.root / ".harness/envs").exists()
    assert "these load: pytest" in project.harness("doctor", "--build").output
    gpus.dead.touch()
    assert project.harness("doctor").code == 3


def test_doctor_names_a_missing_python_a_stale_lock_and_drift(project, index):
    project.env.update(index.env)
    index.publish("alpha", "1.0")
    project.configure(requires=["alpha"])
    assert project.harness("lock").code == 0
    assert (
        "drift: alpha is absent, locked 1.0" in project.harness("doctor", "--use-installed").output
    )
    project.configure(requires=["alpha>1"])
    stale = project.harness("doctor")
    assert (stale.code, "harness lock" in stale.output) == (2, True)
    project.configure(pythons=["3.49"])
    missing = project.harness("doctor", "--python", "3.49")
    assert (missing.code, "Python 3.49 is not on this machine" in missing.output) == (3, True)
