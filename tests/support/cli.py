"""The `harness` command, called in this process."""

from dataclasses import dataclass

import pytest

from harness.cli import call
from harness.config import load_project


@dataclass
class Printed:
    code: int
    out: str
    err: str

    @property
    def last_line(self):
        return self.out.splitlines()[-1]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """The `harness` command, in this process, and by default in a folder with no project."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        capsys.readouterr()
        return Printed(call([str(arg) for arg in args]), *capsys.readouterr())

    return run


@pytest.fixture
def home(project, cli, monkeypatch):
    """A loaded project, which is also the working directory."""
    monkeypatch.chdir(project.root)
    return load_project(project.root)
