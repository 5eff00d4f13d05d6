import os

import pytest
from hypothesis import settings

from tests.support.project import Sandbox

pytest_plugins = ["tests.support.cuda", "tests.support.index", "tests.support.pixi"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

OUTSIDE = ("CI_", "GITLAB_", "GITHUB_", "GH_", "CUDA_", "HARNESS_", "PYTEST_XDIST", "FORCE_COLOR")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keep the user's caches, temporary folders, git settings and CI variables out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(OUTSIDE)]:
            patch.delenv(name)
        patch.setenv("HARNESS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        # As it exits, a pytest deletes the temporary folders of earlier ones. For that of a whole
        # run of these tests, it takes long enough to count as a hang.
        patch.setenv("PYTEST_DEBUG_TEMPROOT", str(tmp_path_factory.mktemp("temp")))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Tests")
            patch.setenv(f"GIT_{role}_EMAIL", "tests@example.invalid")
        yield


@pytest.fixture
def project(tmp_path):
    return Sandbox(tmp_path / "project")
