"""The GitLab double, as fixtures."""

import pytest

from tests.support.gitlab.scene import in_memory, over_http, project_files


@pytest.fixture
def gitlab(tmp_path):
    """The double over HTTP, with real git on both sides."""
    with over_http(tmp_path, project_files()) as scene:
        yield scene


@pytest.fixture
def quick():
    """The same double and the same bot, without sockets or processes."""
    return in_memory(project_files())
