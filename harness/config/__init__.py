"""Reads `harness.yaml`, and describes the project that it belongs to.

- `project.py` has `Config`, which is the whole file, and `Project`, which is a config with its
  root folder. It finds and loads them.
- `suite.py` has `Suite`, which is one item of `suites`.
- `pythons.py` and `requirements.py` check the values that several keys share.
- `pixi.py` reads `pixi.lock`, which gives a pixi suite its Python and its packages.
- `ci.py` has `CiSettings`, which the section of every forge extends.
- `gitlab.py` and `github.py` have `GitLab` and `GitHub`, which are those two sections.

Each struct checks its own values when it is built, so a mistake is reported with its line before
any command acts on it. The structs' docstrings and descriptions are published as
`schemas/config.schema.json`. After a change to them, write it again with `harness schema`.
"""

from harness.config.github import GitHub
from harness.config.gitlab import GitLab
from harness.config.project import (
    CONFIG_NAME,
    Config,
    Project,
    find_project,
    load_project,
)
from harness.config.pythons import OLDEST_MINOR
from harness.config.suite import Resolution, Suite

__all__ = [
    "CONFIG_NAME",
    "OLDEST_MINOR",
    "Config",
    "GitHub",
    "GitLab",
    "Project",
    "Resolution",
    "Suite",
    "find_project",
    "load_project",
]
