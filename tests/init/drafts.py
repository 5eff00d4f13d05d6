"""Drafts of `harness.yaml`, made from a few files and without resolving anything."""

import textwrap

import pytest

from harness.envs.project.sources import Sources
from harness.init.draft import draft_config
from harness.locks import suite_requirements
from harness.locks.pyproject import read_metadata
from harness.model import LockId

PROJECT = '[project]\nname = "mine"\nrequires-python = ">=3.10"\noptional-dependencies.io = []\n'


def package(name, more=""):
    """Return the pyproject.toml of a package that has the extra `x`. `more` starts in [project]."""
    head = f'[build-system]\nrequires = ["setuptools"]\n[project]\nname = "{name}"\nversion = "9"\n'
    return f"{head}optional-dependencies.x = []\n{textwrap.dedent(more)}"


@pytest.fixture
def drafted(tmp_path):
    """Give a function that writes a pyproject.toml and more files, and returns their draft."""

    def draft(pyproject="", more=()):
        for name, text in {"pyproject.toml": pyproject, **dict(more)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        return draft_config(Sources(tmp_path, read_metadata(tmp_path)), "./h.whl")

    return draft


def asked(draft, python="3.11"):
    """Return what the draft's CPU suite requires, less what every suite does."""
    requirements = suite_requirements(draft.project, LockId("cpu", python))
    return set(requirements) - {"pytest", "pytest-xdist"}


def unnamed(draft, *words):
    """Return those of the words that no note of the draft has."""
    return [word for word in words if word not in "\n".join(draft.notes)]
