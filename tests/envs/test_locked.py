import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.base.errors import InputError, MachineError
from harness.config import load_project
from harness.envs import choose_python, plugin
from harness.envs.locked.env import shared
from harness.locks import Uninstallable, parse_lock, read_lock
from harness.uv.command import run_uv, scratch
from tests.support.locks import run_in
from tests.support.project import PYTHON


@pytest.fixture
def alpha(project, index, locked):
    files = index.publish("alpha", "1.0", sdist=True)
    project.configure(requires=["alpha"])
    locked.lock()
    return files


def trial(locked, text):
    return {"lock": parse_lock(text, "trial"), "folder": locked.sandbox.root.parent / "trial"}


@pytest.mark.slow
def test_an_environment_holds_the_lock_and_nothing_else(locked, alpha, tmp_path):
    with locked.open() as env:
        frozen = run_uv(["pip", "freeze", f"--python={env.python}"], tmp_path)
    assert parse_lock(frozen, "freeze").pins.keys() == read_lock(locked.path()).pins.keys()
    assert env.packages == locked.pins()
    assert env.version.startswith(f"{PYTHON}.")


@pytest.mark.slow
def test_a_warm_environment_starts_no_process(locked, alpha, monkeypatch):
    assert locked.show("alpha.__version__") == "1.0"
    monkeypatch.setattr(subprocess, "Popen", None)
    with locked.open() as env:
        assert env.packages["alpha"] == "1.0"


@pytest.mark.slow
def test_a_changed_lock_swaps_only_what_changed(project, index, locked, alpha):
    index.publish("beta", "1.0")
    assert locked.show("alpha.__version__") == "1.0"
    project.configure(requires=["beta"])
    with pytest.raises(InputError, match="out of date"), locked.open():
        pass
    locked.lock()
    with locked.open() as env:
        assert env.packages == locked.pins()
    assert locked.said[-1].startswith("installing 1 of")


@pytest.mark.slow
@pytest.mark.parametrize("intruder", ["extra", "alpha==2.0", "a loose module"])
def test_what_was_installed_by_hand_does_not_survive(index, locked, alpha, intruder):
    index.publish("extra", "1.0")
    index.publish("alpha", "2.0")
    with locked.open() as env, scratch() as folder:
        (site,) = env.python.parents[1].glob("lib/*/site-packages")
        listing = sorted(os.listdir(site))  # noqa: PTH208
        if " " in intruder:
            (site / "loose.py").touch()
        else:
            run_uv(["pip", "install", f"--python={env.python}", f"-i{index.url}", intruder], folder)
    assert locked.show("alpha.__version__") == "1.0"
    assert sorted(path.name for path in site.iterdir()) == listing


@pytest.mark.slow
def test_a_tampered_hash_is_refused_though_the_sdists_is_right(locked, alpha):
    assert locked.show("alpha.__version__") == "1.0"
    locked.edit(alpha[0].sha256, "0" * 64)
    for _ in range(2):
        called = locked.harness("env", "cpu")
        assert (called.code, "alpha 1.0 has the hash" in called.output) == (2, True)
    assert "had a hash that the index has not" in locked.lock()
    assert locked.show("alpha.__version__") == "1.0"


@pytest.mark.slow
def test_pins_that_do_not_fit_each_other_are_refused(project, index, locked):
    index.publish("alpha", "1.0", requires=["beta>=2"])
    (old,), (new,) = index.publish("beta", "1.0"), index.publish("beta", "2.0")
    project.configure(requires=["alpha"])
    locked.lock()
    locked.edit("beta==2.0", "beta==1.0")
    locked.edit(new.sha256, old.sha256)
    for _ in range(2):
        assert (
            "alpha 1.0 needs beta>=2, and the lock has 1.0" in locked.harness("env", "cpu").output
        )


@pytest.mark.slow
def test_a_pin_with_no_wheel_is_built_and_one_that_fails_is_named(index, locked):
    index.publish("source", "1.0", wheel=False)
    index.publish("source", "2.0", buildable=False)
    index.publish("source", "3.0", tag="cp27-cp27m-win32")
    for version in ("2.0", "3.0", "4.0"):
        with pytest.raises(Uninstallable) as caught:
            locked.show("source.__version__", **trial(locked, f"source=={version}"))
        assert caught.value.package == "source"
    assert locked.show("source.__version__", **trial(locked, "source==1.0")) == "1.0"


@pytest.mark.slow
def test_a_local_version_is_installed_exactly(index, locked):
    versions = ("3.1+cu124", "3.1", "3.1+cu121")
    for version in versions:
        index.publish("gamma", version)
    shown = [locked.show("gamma.__version__", **trial(locked, f"gamma=={v}")) for v in versions]
    assert tuple(shown) == versions


@pytest.mark.slow
def test_two_releases_never_share_bytecode(index, locked):
    for version in ("1.0", "2.0"):
        source = f"value = {version}"
        index.publish("twin", version, {"twin/__init__.py": source, "single.py": source})
    for version in ("1.0", "2.0", "1.0"):
        with locked.open(**trial(locked, f"twin=={version}")) as env:
            for path in env.python.parents[1].glob("lib/*/site-packages/**/*.py"):
                os.utime(path, (10**9, 10**9))
            shown = run_in(env, "-c", "import twin, single; print(twin.value, single.value)")
        assert shown == f"{version} {version}"


@pytest.mark.slow
def test_environments_share_the_bytecode_of_a_release(index, locked, tmp_path):
    index.publish("shared", "1.0")
    lock, cached = parse_lock("shared==1.0", "trial"), []
    for name in ("one", "two"):
        cached.append(locked.show("shared.__cached__", lock=lock, folder=tmp_path / name))
    assert cached[0] != cached[1]
    assert os.path.samefile(*cached)  # noqa: PTH121


@pytest.mark.slow
def test_a_source_edited_within_a_second_is_compiled_anew(project, locked, alpha):
    for value in "12":
        os.utime(project.write("helper.py", f"value = {value}"), (10**9, 10**9))
        assert locked.show("helper.value") == value


@pytest.mark.slow
def test_removing_a_package_spares_a_file_that_another_has_too(index, locked):
    for name in ("one", "two"):
        index.publish(name, "1.0", {"both.py": "value = 1"})
    for text in ("one==1.0\ntwo==1.0", "one==1.0"):
        assert locked.show("both.value", **trial(locked, text)) == "1"


@pytest.mark.slow
def test_the_users_pythonpath_does_not_leak_in(locked, alpha, tmp_path, monkeypatch):
    (tmp_path / "alpha.py").write_text("__version__ = 'leaked'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert locked.show("alpha.__version__") == "1.0"


@pytest.mark.slow
def test_a_moved_project_gets_a_working_environment(project, locked, alpha):
    assert locked.show("alpha.__version__") == "1.0"
    project.root = project.root.rename(project.root.with_name("moved here"))
    with locked.open() as env:
        assert str(project.root) in (env.python.parent / "pytest").read_text()


@pytest.mark.slow
def test_plain_pytest_has_the_fixtures_and_the_latest_plugin(project, locked, alpha, monkeypatch):
    project.add_test("def test_it(): pass")
    python = locked.harness("env", "cpu").stdout.strip()
    with locked.open() as env:
        assert str(env.python) == python
        assert "\nxp " in run_in(env, "-m", "pytest", "--fixtures", "-v", cwd=project.root)
    newer = plugin.plugin_sources() | {"added.py": b"value = 7"}
    monkeypatch.setattr(plugin, "plugin_sources", lambda: newer)
    assert locked.show("_harness_plugin.added.value") == "7"


@pytest.mark.slow
def test_runs_that_start_together_build_once_and_then_share(locked, alpha):
    together = threading.Barrier(3, timeout=120)

    def use(_):
        with locked.open() as env:
            together.wait()
            return env.packages

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(use, range(3))) == [locked.pins()] * 3
    assert sum(line.startswith("installing") for line in locked.said) == 1


def test_an_environment_is_not_rebuilt_under_a_run(tmp_path):
    waiting, order = threading.Event(), []

    def rebuild():
        build = lambda: order.append("rebuilt") or "new"  # noqa: E731
        with shared(tmp_path / "env", lambda: None, build, lambda text: waiting.set()):
            pass

    with ThreadPoolExecutor(1) as pool, shared(tmp_path / "env", lambda: "old", None, print):
        pool.submit(rebuild)
        assert waiting.wait(120)
        order.append("ran")
    assert order == ["ran", "rebuilt"]


@pytest.mark.slow
def test_a_missing_python_is_an_error_with_a_remedy(project, locked):
    project.configure(pythons=["3.42"])
    locked.lock()
    called = locked.harness("run", "cpu", "--python", "3.42")
    assert (called.code, "uv python install 3.42" in called.output) == (3, True)
    with pytest.raises(MachineError):
        choose_python(load_project(project.root), "cpu", None)
    with pytest.raises(InputError, match="not among"):
        choose_python(load_project(project.root), "cpu", "3.43")


@pytest.mark.parametrize("file", ["more.txt", "pyproject.toml"])
def test_a_warm_run_sees_a_new_requirement_in_any_file(project, locked, file):
    project.write("all.txt", "-r more.txt\n")
    project.write("more.txt", "")
    project.write("pyproject.toml", "[project]\nname = 'mine'\nversion = '1'\n")
    project.configure(project={"install": False}, **{"requires-files": ["all.txt"]})
    locked.lock()
    for _ in range(2):
        with locked.open():
            pass
    project.write(file, project.read(file) + ("new" if "txt" in file else "dependencies = ['new']"))
    with pytest.raises(InputError, match="now asks for new"), locked.open():
        pass


@pytest.mark.slow
def test_a_release_that_uv_cannot_remove_is_replaced_all_the_same(project, index, locked):
    stray = {"old.py": "value = 1", "old.egg-info/PKG-INFO": "Name: old\nVersion: 1.0\n"}
    index.publish("old", "1.0", stray)
    project.configure(requires=["old"])
    locked.lock()
    assert locked.show("old.value") == "1"
    index.publish("old", "2.0", {"old.py": "value = 2"})
    locked.lock("--upgrade")
    assert locked.show("old.value") == "2"
