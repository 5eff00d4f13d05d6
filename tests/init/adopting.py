"""Calls of `harness init` in a project that has no config, against the local index."""

import pytest
import yaml

from tests.support.project import PYTHON

#: A project that is not built, since it has no package. More keys of `[project]` may follow.
UNBUILT = f'[project]\nname = "mine"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\n'
PYPROJECT = f'[build-system]\nrequires = ["setuptools"]\n{UNBUILT}'


@pytest.fixture
def bare(project, index):
    """Empty the project, and publish alpha 1.0 in 2020 and 2.0 in 2022."""
    (project.root / "harness.yaml").unlink()
    (project.root / "tests").rmdir()
    index.publish("alpha", "1.0")
    index.publish("alpha", "2.0", uploaded="2022-01-01")


def init(locked, compare=False):
    """Call `harness init`, which must succeed, and return its output and the config."""
    flags = {None: [], True: ["--compare"], False: ["--no-compare"]}[compare]
    called = locked.harness("init", *flags)
    assert called.code == 0, called.output
    return called.output, yaml.safe_load(locked.sandbox.read("harness.yaml"))
