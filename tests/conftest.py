import os
import shutil

import pytest
from hypothesis import settings

from tests.support.project import Sandbox

pytest_plugins = ["tests.support.cuda", "tests.support.index", "tests.support.pixi"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

OUTSIDE = ("CI_", "GITLAB_", "GITHUB_", "GH_", "CUDA_", "HARNESS_", "PYTEST_XDIST", "FORCE_COLOR")
HAS_FAILED = pytest.StashKey[bool]()


def pytest_collection_modifyitems(items):
    """Start with the longest tests, so that no core is idle at the end while one of them runs."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/why/"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Empty the temporary folder of a test that did not fail.

    A whole run would leave two gigabytes, and a later pytest would take half a minute to delete
    them. pytest's own retention policy frees the folder's name too, and the next test of that name
    would inherit what the harness's cache knows about the path.
    """
    report = yield
    item.stash[HAS_FAILED] = report.failed or item.stash.get(HAS_FAILED, False)
    folder = item.funcargs.get("tmp_path")
    if folder and report.when == "teardown" and not item.stash[HAS_FAILED]:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
    return report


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
