"""Projects whose dependencies only a build can tell."""

import re
import shutil

import pytest

from harness.base.files import cache_dir
from tests.support.index import PYPROJECT

pytestmark = pytest.mark.slow

# It has no needs of its own, which keeps these tests quick. `{asked}` gives the one requirement.
BACKEND = """
import os, pathlib, subprocess

def prepare_metadata_for_build_wheel(metadata_directory, config_settings=None):
    open("README").read()
    info = pathlib.Path(metadata_directory, "mine-1.dist-info")
    info.mkdir()
    lines = ["Name: mine", "Version: 1", "Requires-Dist: " + {asked}.strip(), "Provides-Extra: x"]
    (info / "METADATA").write_text("\\n".join([*lines, "Requires-Dist: beta; extra == 'x'"]))
    return info.name
"""


@pytest.fixture
def declaring(project, index, locked):
    for version in ("1.0", "2.0"):
        index.publish("alpha", version)
    index.publish("beta", "1.0")

    def set_up(asked="open('deps/any.name').read()", **keys):
        project.write("pyproject.toml", PYPROJECT)
        project.write("backend.py", BACKEND.format(asked=asked))
        project.write("README", "Words.")
        project.write("deps/any.name", "alpha==1.0")
        project.write("wanted.py", "text = 'alpha==1.0'")
        project.configure(project={"install": False, **keys})
        locked.lock()

    return set_up


@pytest.mark.parametrize(
    "asked",
    [
        "open('deps/any.name').read()",
        "__import__('wanted').text",
        "subprocess.getoutput('cat deps/any.name')",
    ],
)
def test_a_change_in_any_file_makes_the_lock_stale_and_is_read_afresh(
    project, locked, declaring, asked
):
    declaring(asked)
    assert locked.harness("lock", "--check").code == 0
    project.write("deps/any.name", "alpha==2.0")
    project.write("wanted.py", "text = 'alpha==2.0'")
    checked = locked.harness("lock", "--check")
    assert (checked.code, "now asks for alpha==2.0" in checked.output) == (2, True)
    assert "alpha 1.0 -> 2.0" in locked.lock()


def test_a_warm_run_notices_it_too_but_not_a_change_that_asks_for_the_same(
    project, locked, declaring
):
    declaring()
    assert locked.show("alpha.__version__") == "1.0"
    project.write("README", "Other words.")
    assert locked.show("alpha.__version__") == "1.0"
    project.write("deps/any.name", "alpha")
    assert "now asks for alpha\n" in locked.harness("env", "cpu").output


def test_the_extras_of_the_build_are_locked_and_a_wrong_one_is_refused(project, locked, declaring):
    declaring(extras=["x"])
    assert "beta" in locked.pins()
    project.configure(project={"install": False, "extras": ["y"]})
    assert "has no extra 'y'" in locked.harness("lock").output


def test_a_lock_that_records_no_declarations_stays_current_until_they_change(
    project, locked, declaring
):
    declaring()
    locked.path().write_text(re.sub(r"# declare.*\n", "", locked.path().read_text()))
    assert locked.harness("lock", "--check").code == 0
    project.write("deps/any.name", "alpha==2.0")
    assert locked.harness("lock", "--check").code == 2


def test_a_fresh_clone_is_checked_offline_by_the_files_that_setuptools_read(
    project, index, locked, monkeypatch, tmp_path
):
    index.mirror("setuptools")
    index.publish("alpha", "1.0")
    project.write("mine/__init__.py", "")
    project.write("deps.in", "alpha")
    project.write(
        "pyproject.toml",
        "[project]\nname = 'mine'\nversion = '1'\ndynamic = ['dependencies']\n"
        "[tool.setuptools.dynamic]\ndependencies = {file = ['deps.in']}",
    )
    project.configure(project=".")
    locked.lock()
    assert "up to date" in locked.lock()  # setuptools would now take `lockfiles` for a package.
    shutil.rmtree(cache_dir() / "declared")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "empty"))
    index.stop()
    assert locked.harness("lock", "--check").code == 0
    project.write("deps.in", "alpha>=1")
    assert locked.harness("lock", "--check").code == 2
