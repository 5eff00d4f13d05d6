"""Finding Pythons, among real interpreters that claim to be a version which no machine has."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.base.errors import MachineError
from harness.config import load_project
from harness.envs import choose_python
from harness.machine.pythons import RUNNING, candidates, find_python, locate_python

REAL = Path(sys.executable).resolve()
DATA_VARIABLES = ("ASDF_DATA_DIR", "MISE_DATA_DIR")
PRETEND = """\
#!{real} -S
import os, platform, runpy, sys, sysconfig
sysconfig.get_config_vars()["Py_GIL_DISABLED"] = {free_threaded:d}
platform.python_implementation = lambda: {implementation!r}
sys.version_info = (3, 41, 0, "final", 0)
sys.executable, sys._base_executable = sys.argv.pop(0), {path!r}
if os.path.exists(os.path.dirname(sys.executable) + "/../pyvenv.cfg"):
    sys.prefix = os.path.dirname(os.path.dirname(sys.executable))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Give the test an empty home, whose folders `shims` and `bin` are all of PATH."""
    for name in ("PYENV_ROOT", "UV_PYTHON_INSTALL_DIR", "XDG_DATA_HOME", *DATA_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}/shims:{tmp_path}/bin")
    return tmp_path


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def install(prefix, implementation="CPython", free_threaded=False):
    """Install a Python 3.41 under `prefix`, and return its interpreter."""
    path = prefix / "bin/python3.41"
    facts = {"implementation": implementation, "free_threaded": free_threaded}
    script(path, PRETEND.format(real=REAL, path=str(path), **facts))
    path.with_name("python").symlink_to(path.name)
    return path


def test_the_running_python_is_used_without_a_search():
    code = (
        "import sys; from harness.machine.pythons import find_python;"
        f"print(find_python('{RUNNING}'), 'python_discovery' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{REAL} False\n"


@pytest.mark.parametrize(
    "prefix",
    [
        ".",
        ".pyenv/versions/3.41.0",
        ".local/share/uv/python/cpython-3.41.0-linux-x86_64-gnu",
        ".asdf/installs/python/3.41.0",
        ".local/share/mise/installs/python/3.41.0",
    ],
)
def test_a_python_is_found_on_path_or_inactive_where_a_tool_installed_it(home, prefix):
    python = install(home / prefix)
    assert find_python("3.41") == python


@pytest.mark.parametrize("variable", DATA_VARIABLES)
def test_a_python_is_found_where_the_user_has_moved_the_data_of_a_tool(home, monkeypatch, variable):
    python = install(home / "moved/installs/python/3.41.0")
    monkeypatch.setenv(variable, str(home / "moved"))
    assert find_python("3.41") == python


def test_the_newest_patch_under_pyenv_is_found_past_a_failing_shim(project, home, monkeypatch):
    script(home / "bin/python3.41", "#!/bin/sh\nexit 127\n")
    install(home / "pyenv/versions/3.41.9")
    newest = install(home / "pyenv/versions/3.41.10")
    monkeypatch.setenv("PYENV_ROOT", str(home / "pyenv"))
    assert find_python("3.41") == newest
    project.configure(pythons=["3.41", "3.42"])
    assert choose_python(load_project(project.root), "cpu", None) == "3.41"


def test_a_shim_is_the_last_resort_and_gives_way_to_its_interpreter(home):
    behind_shim = install(home / "elsewhere")
    script(home / "shims/python3.41", f'#!/bin/sh\nexec "{behind_shim}" "$@"\n')
    assert find_python("3.41") == behind_shim
    installed = install(home / ".pyenv/versions/3.41.0")
    assert find_python("3.41") == installed


def test_a_venv_is_a_candidate_but_its_base_is_the_interpreter(home):
    base = install(home / ".pyenv/versions/3.41.0")
    (home / "pyvenv.cfg").touch()
    (home / "bin").mkdir()
    (home / "bin/python3.41").symlink_to(base)
    assert find_python("3.41") == base
    assert list(candidates("3.41")) == [home / "bin/python3.41", base]


@pytest.mark.parametrize("kind", [{"implementation": "PyPy"}, {"free_threaded": True}], ids=str)
def test_only_cpython_with_the_gil_will_do(home, kind):
    install(home, **kind)
    assert locate_python("3.41") is None


def test_a_python_is_judged_by_its_answer_and_not_by_its_name(home):
    install(home).rename(home / "bin/python3.42")
    with pytest.raises(MachineError, match=r"Python 3\.42 is not on this machine"):
        find_python("3.42")


def test_variables_that_are_meant_for_another_python_do_not_hide_one(home, monkeypatch):
    python = install(home)
    assert locate_python("3.42") is None  # The running Python describes itself once, here.
    monkeypatch.setenv("PYTHONHOME", os.devnull)
    assert find_python("3.41") == python


def test_a_cache_that_cannot_be_written_does_not_stop_the_search(home, monkeypatch):
    python = install(home)
    (home / "file").touch()
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(home / "file"))
    assert find_python("3.41") == python
