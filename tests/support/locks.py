"""A project that locks against the local index, driven in this process to save start-ups."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import cli
from harness.config import load_project
from harness.envs import LockedEnv
from harness.locks import read_lock
from harness.model import LockId
from tests.support.index import source_tree
from tests.support.project import PYTHON, Called


class Locked:
    """Locks a sandbox project, reads its locks and opens its environments."""

    def __init__(self, sandbox, capture):
        self.sandbox, self._capture = sandbox, capture
        #: What the environments said while they were opened.
        self.said = []

    def harness(self, *args):
        """Call a command in this process, and return its exit code and output."""
        self._capture.readouterr()
        code = cli.call([str(arg) for arg in args])
        out, err = self._capture.readouterr()
        return Called(code, out + err, out)

    def lock(self, *args):
        """Call `harness lock`, which must succeed, and return its output."""
        called = self.harness("lock", *args)
        assert called.code == 0, called.output
        return called.output

    def path(self, stem="cpu", python=PYTHON):
        return self.sandbox.root / f"lockfiles/py{python}/{stem}.txt"

    def pins(self, stem="cpu", python=PYTHON):
        """Return the version or short commit of each pin of a lock."""
        return {name: pin.label for name, pin in read_lock(self.path(stem, python)).pins.items()}

    def edit(self, old, new, stem="cpu"):
        """Replace some text in a lock, as an edit by hand would."""
        text = self.path(stem).read_text()
        assert old in text
        self.path(stem).write_text(text.replace(old, new))

    def open(self, suite="cpu", **how):
        project = load_project(self.sandbox.root)
        return LockedEnv(project, LockId(suite, PYTHON), **how).open(self.said.append)

    def show(self, expression, suite="cpu", **how):
        """Return the printed value of `module.attribute` in the suite's environment."""
        with self.open(suite, **how) as env:
            module = expression.rpartition(".")[0]
            return run_in(env, "-c", f"import {module}; print({expression})", cwd=self.sandbox.root)


def suites(**requires):
    """Return the config of suites that differ only in their requirements."""
    return {name: {"paths": ["tests"], "requires": needs} for name, needs in requires.items()}


def run_in(env, *args, cwd=None):
    """Run an open environment's Python, which must succeed, and return its output."""
    variables = {name: value for name, value in {**os.environ, **env.variables}.items() if value}
    done = subprocess.run(
        [env.python, *args], env=variables, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


class Repository:
    """A package in a git repository. It is named after its folder."""

    def __init__(self, folder: Path):
        self.folder, self.url = folder, f"git+{folder.as_uri()}"
        folder.mkdir()
        self._git("init", "-q", "-b", "main")

    def commit(self, value, requires=(), date="2020-01-01"):
        """Commit a version whose module has this `value`, and return the commit's id."""
        name = self.folder.name
        files = {f"{name}/__init__.py": f"value = {value!r}"}
        for path, content in source_tree(name, "1.0", files, requires).items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(content)
        self._git("add", "-A")
        self._git("commit", "-qm", "Change", GIT_COMMITTER_DATE=f"{date}T12:00:00Z")
        return self._git("rev-parse", "HEAD")

    def _git(self, *args, **env):
        command = ["git", "-C", self.folder, *args]
        return subprocess.check_output(command, env=os.environ | env, text=True).strip()


@pytest.fixture
def locked(project, index, monkeypatch, capsys):
    index.activate(monkeypatch)
    monkeypatch.chdir(project.root)
    project.env.update(index.env)
    return Locked(project, capsys)


@pytest.fixture
def alpha_and_beta(index):
    """Publish alpha 1.0, which needs beta, and beta 1.0."""
    index.publish("alpha", "1.0", requires=["beta"], uploaded="2021-01-01")
    index.publish("beta", "1.0", uploaded="2021-01-01")
