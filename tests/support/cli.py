"""Fixtures that call the `harness` command in this process, to save the time of starting one."""

from dataclasses import dataclass

import pytest

from harness.cli import call
from harness.config import load_project


@dataclass
class Printed:
    """The exit code of a command, and what it printed."""

    code: int
    out: str
    err: str

    @property
    def last_line(self):
        return self.out.splitlines()[-1]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Return a function that calls `harness`, by default in a folder with no project."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        capsys.readouterr()
        return Printed(call([str(arg) for arg in args]), *capsys.readouterr())

    return run


@pytest.fixture
def home(project, cli, monkeypatch):
    """Load the test's project, and make it the working directory."""
    monkeypatch.chdir(project.root)
    return load_project(project.root)
