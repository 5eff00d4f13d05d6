import subprocess
import sys

import pytest

from harness.base.errors import InputError, MachineError
from harness.config import load_project
from harness.envs import PLUGIN
from harness.model import Drift
from harness.runner import RunRequest, choose_env
from tests.support.locks import run_in
from tests.support.project import PYTHON

LOCK = f"lockfiles/py{PYTHON}/cpu.txt"


def installed(project, python=None):
    request = RunRequest(
        project=load_project(project.root), suite="cpu", python=python, use_installed=True
    )
    with choose_env(request).open() as env:
        return env


@pytest.fixture
def stubs(project, monkeypatch):
    for name, version in {"gamma": "3.1+cpu", "Same_One": "2.0.0", "tool": "1.0"}.items():
        project.write(f"stubs/{name}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
    project.write("stubs/gamma.py", "value = 'stub'")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "stubs"))


def test_each_difference_from_the_lock_is_drift(project, stubs):
    git = f"tool @ git+https://host.invalid/tool@{'a' * 40}"
    project.write(LOCK, f"gamma==3.1\nsame-one==2.0\nabsent==1\n{git}\n")
    assert installed(project).drift == (
        Drift("gamma", "3.1", "3.1+cpu"),
        Drift("absent", "1", None),
        Drift("tool", "a" * 12, "1.0"),
    )


@pytest.mark.slow
def test_it_keeps_the_users_pythonpath_and_adds_the_plugin(project, stubs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)
        env = installed(project)
    assert env.packages["gamma"] == "3.1+cpu"
    assert run_in(env, "-c", f"import gamma, {PLUGIN}; print(gamma.value)") == "stub"


def test_an_absent_lock_is_a_warning_and_a_stale_one_an_error(project, stubs):
    assert "does not exist" in installed(project).warnings[0]
    project.write(LOCK, "gamma==3.1\n")
    project.configure(requires=["gamma>=4"])
    with pytest.raises(InputError, match="out of date"):
        installed(project)
    project.configure(pythons=["3.42"])
    assert "not among" in installed(project).warnings[0]


@pytest.mark.slow
def test_noxs_own_environment_is_passed_over_for_the_users(project, locked, monkeypatch):
    locked.lock()
    with locked.open() as theirs:
        monkeypatch.setattr(sys, "prefix", "/project/.nox/_nox_script_mode")
        monkeypatch.setenv("PATH", str(theirs.python.parent))
        env = installed(project)
    assert (env.python, env.drift) == (theirs.python, ())
    assert installed(project, str(theirs.python)).python == theirs.python


def test_an_interpreter_that_is_not_there_is_an_error(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MachineError, match=r"Python 3\.42"):
        installed(project, "3.42")
    with pytest.raises(InputError, match="not a Python"):
        installed(project, "/no/such/python")


def test_the_project_under_test_wins_over_an_installed_release(project):
    project.write("pyproject.toml", "[project]\nname = 'iniconfig'\nversion = '99'")
    project.write("src/iniconfig/__init__.py", "value = 'sources'")
    project.configure(project=".")
    assert run_in(installed(project), "-c", "import iniconfig; print(iniconfig.value)") == "sources"
    project.write("src/iniconfig/fast.c", "")
    assert "import the installed iniconfig" in installed(project).warnings[-1]
