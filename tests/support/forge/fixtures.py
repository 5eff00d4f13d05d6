"""The doubles, as fixtures. A test that uses one runs on each forge, unless it is marked `only`."""

import pytest

from tests.support.github.scene import Scene as GitHubScene
from tests.support.gitlab.scene import Scene as GitLabScene

SCENES = {"gitlab": GitLabScene, "github": GitHubScene}


def only(name):
    """Return the mark that runs a test on one forge alone."""
    return pytest.mark.parametrize("forge_name", [name])


@pytest.fixture(params=list(SCENES))
def forge_name(request):
    return request.param


@pytest.fixture
def make_scene(forge_name):
    """Makes a project in memory. It takes the keywords of `project_files`, and more `files`."""

    def make(files=(), **settings):
        kind = SCENES[forge_name]
        return kind.in_memory({**kind.project_files(**settings), **dict(files)})

    return make


@pytest.fixture
def quick(forge_name):
    """The double and the bot, without sockets or processes."""
    return SCENES[forge_name].in_memory(SCENES[forge_name].project_files())


@pytest.fixture
def hosted(forge_name, tmp_path, monkeypatch):
    """The double over HTTP, with real git on both sides."""
    # A command makes its own client, which would sleep for a second before each write.
    monkeypatch.setattr("harness.forge.github.api.WRITE_PAUSE", 0.0)
    with SCENES[forge_name].over_http(tmp_path, SCENES[forge_name].project_files()) as scene:
        yield scene


@pytest.fixture
def gitlab(tmp_path):
    """The GitLab double over HTTP."""
    with SCENES["gitlab"].over_http(tmp_path, SCENES["gitlab"].project_files()) as scene:
        yield scene
