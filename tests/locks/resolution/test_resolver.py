import pytest

from harness.base.errors import MachineError
from harness.config import load_project
from harness.locks import Unresolvable
from harness.locks.resolution.resolver import resolve
from harness.model import LockId
from tests.support.locks import Repository
from tests.support.project import PYTHON

CPU = LockId("cpu", PYTHON)

pytestmark = pytest.mark.usefixtures("alpha_and_beta")


def test_a_pin_stays_after_its_release_is_yanked(project, index, locked):
    project.configure(requires=["beta"])
    (newest,) = index.publish("beta", "2.0")
    locked.lock()
    newest.yanked = True
    assert "nothing moved" in locked.lock()


@pytest.mark.slow
def test_each_python_resolves_on_its_own_without_being_installed(project, index, locked):
    index.publish("beta", "2.0", python=">=3.30")
    project.configure(pythons=[PYTHON, "3.30"], requires=["beta", "alpha; python_version>='3.30'"])
    locked.lock()
    assert (locked.pins()["beta"], locked.pins(python="3.30")["beta"]) == ("1.0", "2.0")
    assert "alpha" not in locked.pins()
    assert locked.harness("lock", "--check").code == 0


def test_a_lock_is_for_the_suites_platform_and_not_for_this_machine(project, locked):
    project.configure(requires=["beta; sys_platform == 'darwin'"], platform="aarch64-apple-darwin")
    locked.lock()
    assert "beta" in locked.pins()
    project.configure(requires=["beta"])
    assert "on aarch64-apple-darwin" in locked.harness("lock", "--check").output


@pytest.mark.parametrize("status", [401, 403, 500, 429, "down"])
def test_a_failing_index_is_the_machines_fault_and_no_evidence(project, index, locked, status):
    if status == "down":
        index.stop()
    index.status = status
    with pytest.raises(MachineError):
        resolve(load_project(project.root), CPU, ["alpha"])


def test_a_conflict_is_unresolvable(project, locked):
    with pytest.raises(Unresolvable):
        resolve(load_project(project.root), CPU, ["alpha"], constraints=["beta==7"])


@pytest.mark.slow
def test_a_git_pin_stays_until_it_is_upgraded_or_reworded(project, locked, tmp_path):
    repository = Repository(tmp_path / "tool")
    first = repository.commit(1, date="2021-01-01")
    project.configure(requires=[f"tool @ {repository.url}@main"])
    locked.lock()
    second = repository.commit(2, date="2022-01-01")
    assert "nothing moved" in locked.lock()
    assert f"{first[:12]} -> {second[:12]}" in locked.lock("--upgrade", "tool")
    assert f"{second[:12]} -> {first[:12]}" in locked.lock("--as-of", "2021-06-01")
    project.configure(requires=[f"tool @ {repository.url}"])
    assert locked.harness("lock", "--check").code == 2
    locked.lock()
    assert locked.show("tool.value") == "2"


@pytest.mark.slow
def test_a_git_pin_that_another_package_asks_for_stays_too(project, locked, tmp_path):
    inner, outer = Repository(tmp_path / "inner"), Repository(tmp_path / "outer")
    first = inner.commit(1)
    outer.commit(1, requires=[f"inner @ {inner.url}@main"])
    project.configure(requires=[f"outer @ {outer.url}"])
    locked.lock()
    inner.commit(2)
    locked.lock()
    assert locked.pins()["inner"] == first[:12]


@pytest.mark.slow
def test_a_date_sees_the_commits_that_were_pushed_since_an_earlier_call(project, locked, tmp_path):
    repository = Repository(tmp_path / "tool")
    first = repository.commit(1, date="2021-01-01")
    project.configure(requires=[f"tool @ {repository.url}@main"])
    locked.lock("--as-of", "2022-06-01")
    assert locked.pins()["tool"] == first[:12]
    second = repository.commit(2, date="2022-01-01")
    repository.commit(3, date="2023-01-01")
    locked.lock("--as-of", "2022-06-01")
    assert locked.pins()["tool"] == second[:12]


@pytest.mark.slow
def test_an_indirect_git_pin_that_stays_keeps_its_extras(project, locked, tmp_path):
    inner, outer = Repository(tmp_path / "inner"), Repository(tmp_path / "outer")
    first = inner.commit(1, requires=["beta; extra == 'more'"])
    outer.commit(1, requires=[f"inner[more] @ {inner.url}@main"])
    project.configure(requires=[f"outer @ {outer.url}"])
    locked.lock()
    inner.commit(2, requires=["beta; extra == 'more'"])
    locked.lock()
    assert (locked.pins()["inner"], locked.pins()["beta"]) == (first[:12], "1.0")
