import re

import pytest

from harness.base.errors import MachineError
from harness.config import load_project
from harness.locks import Unresolvable, check_locks, plan_locks, resolve, write_locks
from harness.model import LockId
from tests.support.locks import Repository
from tests.support.project import PYTHON, REPO

CPU = LockId("cpu", PYTHON)


@pytest.fixture(autouse=True)
def releases(index):
    index.publish("alpha", "1.0", requires=["beta"], uploaded="2021-01-01")
    index.publish("beta", "1.0", uploaded="2021-01-01")


def suites(**requires):
    return {name: {"paths": ["tests"], "requires": needs} for name, needs in requires.items()}


def test_the_committed_locks_are_up_to_date():
    assert check_locks(load_project(REPO)) == []


def test_pins_move_only_when_asked_and_each_move_is_printed(project, index, locked):
    project.configure(requires=["alpha"])
    locked.lock()
    before = locked.path().read_text()
    index.publish("alpha", "2.0", requires=["beta"], uploaded="2022-01-01")
    index.publish("beta", "2.0", uploaded="2022-06-01")
    index.publish("beta", "1.0", tag="py2-none-any")
    assert "nothing moved" in locked.lock()
    assert locked.path().read_text() == before

    assert "beta 1.0 -> 2.0" in locked.lock("--upgrade", "Beta")
    assert locked.pins()["alpha"] == "1.0"
    moved = locked.lock("--as-of", "2022-01-01")
    assert "alpha 1.0 -> 2.0" in moved
    assert "beta 2.0 -> 1.0" in moved
    assert "beta 1.0 -> 2.0" in locked.lock("--upgrade")


def test_a_pin_stays_after_its_release_is_yanked(project, index, locked):
    project.configure(requires=["beta"])
    (newest,) = index.publish("beta", "2.0")
    locked.lock()
    newest.yanked = True
    assert "nothing moved" in locked.lock()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--upgrade", "alpah"], "did you mean 'alpha'"),
        (["--as-of", "01/02/2024"], "is not a date"),
        (["--as-of", ""], "is not a date"),
        (["alpha"], "only after --upgrade"),
        (["--check", "--upgrade"], "changes nothing"),
    ],
)
def test_wrong_flags_are_refused_and_write_nothing(project, locked, args, cause):
    project.configure(requires=["alpha"])
    called = locked.harness("lock", *args)
    assert (called.code, cause in called.output) == (2, True), called.output
    assert not locked.path().exists()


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


def test_a_failed_resolve_leaves_every_lock_as_it_was(project, index, locked):
    project.configure(suites=suites(cpu=["beta"], other=["beta"]))
    locked.lock()
    before = locked.path().read_text()
    project.configure(suites=suites(cpu=["alpha"], other=["beta>5"]))
    called = locked.harness("lock")
    assert called.code == 2
    assert "other.txt can't be resolved" in called.output
    assert locked.path().read_text() == before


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


@pytest.mark.parametrize(
    ("requires", "cause"),
    [
        (["alpha>=2"], "now asks for alpha>=2, the lock has 1.0"),
        (["alpha>=0.5"], "now asks for alpha>=0.5"),
        (["alpha[more]"], "now asks for alpha[more]"),
        (["alpha", "gamma"], "gamma, which the lock lacks"),
        ([], "no longer asks for alpha"),
    ],
)
def test_a_changed_requirement_is_noticed_offline(project, index, locked, requires, cause):
    project.configure(requires=["alpha"])
    locked.lock()
    project.configure(requires=["Alpha", "pytest"])
    index.requests.clear()
    assert locked.harness("lock", "--check").code == 0
    project.configure(requires=requires)
    called = locked.harness("lock", "--check")
    assert (called.code, cause in called.output) == (2, True), called.output
    assert index.requests == []


@pytest.mark.parametrize(
    ("pattern", "new", "cause"),
    [
        (r"beta==1.0 \\\n.*\n", "", "alpha needs beta, which the lock lacks"),
        (r"beta==1.0 \\\n.*\n", "beta==1.0\n", "beta has neither a hash nor a full commit"),
        (r"# python: .*", "# python: 3.9", "resolved for Python 3.9"),
    ],
)
def test_a_lock_edited_by_hand_fails_the_check_and_is_mended(project, locked, pattern, new, cause):
    project.configure(requires=["alpha"])
    locked.lock()
    good = locked.path().read_text()
    locked.path().write_text(re.sub(pattern, new, good))
    assert cause in locked.harness("lock", "--check").output
    locked.lock()
    assert locked.path().read_text() == good


def test_a_lock_that_no_suite_owns_is_named_and_then_removed(project, locked):
    project.configure(suites=suites(cpu=[], gone=[]))
    locked.lock()
    notes = project.write(f"lockfiles/py{PYTHON}/notes.txt", "alpha==1.0")
    project.configure()
    assert "gone.txt belongs to no suite" in locked.harness("lock", "--check").output
    locked.lock()
    assert (locked.path("gone").exists(), notes.exists()) == (False, True)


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


def test_an_upgrade_respects_a_hold(project, index, locked):
    index.publish("beta", "2.0")
    project.configure(requires=["beta"])
    project.write(
        "lockfiles/holds.yaml", "{format: 1, holds: [{package: beta, at: 1.0, reason: x}]}"
    )
    locked.lock("--upgrade")
    assert locked.pins()["beta"] == "1.0"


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


def test_a_git_pin_that_another_package_asks_for_stays_too(project, locked, tmp_path):
    inner, outer = Repository(tmp_path / "inner"), Repository(tmp_path / "outer")
    first = inner.commit(1)
    outer.commit(1, requires=[f"inner @ {inner.url}@main"])
    project.configure(requires=[f"outer @ {outer.url}"])
    locked.lock()
    inner.commit(2)
    locked.lock()
    assert locked.pins()["inner"] == first[:12]


def test_the_projects_own_uv_settings_have_no_say(project, index, locked, monkeypatch):
    index.publish("beta", "2.0")
    project.configure(requires=["beta"])
    project.write("pyproject.toml", "[tool.uv]\nconstraint-dependencies = ['beta<2']")
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("UV_RESOLUTION", "lowest")
    locked.lock()
    assert locked.pins()["beta"] == "2.0"


@pytest.mark.parametrize("variable", ["UV_DEFAULT_INDEX", "PIP_INDEX_URL"])
def test_the_secrets_of_an_index_reach_no_lock_and_no_error(
    project, index, locked, monkeypatch, variable
):
    index.protect()
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv(variable, index.url)
    project.configure(requires=["alpha"])
    seen = locked.lock() + locked.path().read_text()
    assert "127.0.0.1" not in seen
    assert str(project.root) not in seen
    for index.status in (401, 500):
        called = locked.harness("lock", "--upgrade")
        assert called.code == 3
        seen += called.output + locked.harness("env", "cpu").output
    assert "FAKE" not in seen


def test_no_file_of_a_run_holds_the_secrets_of_its_index(project, index, locked):
    index.protect()
    project.env.update(index.env)
    project.add_test("def test_leak(): assert not os.environ['UV_DEFAULT_INDEX']")
    locking = project.harness("lock")
    run = project.run("cpu", "-n", "0", locked=True)
    assert run.verdicts == {"test_leak": "regression"}
    stored = "".join(path.read_text() for path in run.folder.rglob("*") if path.is_file())
    assert not re.search("FAKE(PW|TOKEN)", locking.output + run.output + stored)


def test_a_suite_has_an_index_of_its_own_for_each_cuda(project, make_index, locked, monkeypatch):
    old, new = make_index(), make_index()
    old.publish("beta", "1.0+cu12")
    new.publish("beta", "1.0+cu13")
    new.protect(password="FAKE/P@W", token="")
    monkeypatch.setenv("LOGIN", "FAKE/P@W")
    address = new.url.replace("FAKE/P@W", "${LOGIN}")
    indexes = [{"url": old.url, "cuda": 12}, {"url": address, "cuda": 13}]
    project.configure(requires=["alpha"], cuda={12: [], 13: []}, indexes=indexes)
    locked.lock()
    assert [locked.pins(f"cpu-cuda{n}")["beta"] for n in (12, 13)] == ["1.0+cu12", "1.0+cu13"]
    assert locked.harness("env", "cpu", "--cuda", "13").code == 0

    new.status = 500
    assert "FAKE" not in locked.harness("lock").output
    monkeypatch.delenv("LOGIN")
    assert locked.harness("lock", "--check").code == 0
    assert "needs the variable LOGIN" in locked.harness("lock").output
    project.configure(requires=["alpha"], cuda={12: [], 13: []})
    assert "indexes have changed" in locked.harness("lock", "--check").output


@pytest.mark.parametrize(
    "keys",
    [
        {"indexes": ["https://ci:hunter22@host.invalid/simple"]},
        {"requires": ["x @ git+https://hunter22@host.invalid/x"]},
    ],
)
def test_a_credential_in_the_config_is_refused_unprinted(project, locked, keys):
    project.configure(**keys)
    called = locked.harness("lock")
    assert (called.code, "credential" in called.output) == (2, True)
    assert "hunter22" not in called.output


def test_requirements_files_are_followed_and_watched(project, locked):
    project.write("requirements/test.txt", "-r base.txt\n-e .[test]\n# a comment\n")
    project.write("requirements/base.txt", "beta  # why\n")
    project.configure(**{"requires-files": ["requirements/test.txt"]})
    locked.lock()
    assert "beta" in locked.pins()
    project.write("requirements/base.txt", "alpha\n")
    assert locked.harness("lock", "--check").code == 2
    project.write("requirements/base.txt", "-r test.txt\n")
    assert "includes itself" in locked.harness("lock").output
