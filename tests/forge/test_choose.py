"""Which forge, server and project a command talks to. No call is made here."""

import pytest

from harness.base.errors import InputError
from harness.base.remotes import Hosted
from harness.forge import choose

GITHUB = {"GITHUB_TOKEN": "for-github"}
IN_ACTIONS = {**GITHUB, "GITHUB_SERVER_URL": "https://github.com", "GITHUB_REPOSITORY": "a/b"}
GITLAB = {
    "GITLAB_TOKEN": "for-gitlab",
    "GITLAB_URL": "https://lab.example",
    "GITLAB_PROJECT": "a/b",
}
ON_GITHUB = Hosted("github.com", "c/d")


@pytest.fixture
def setenv(monkeypatch):
    return lambda variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


def server_of(forge):
    server = forge._server
    return server.token, server.url, server.project


@pytest.mark.parametrize(
    ("variables", "args", "expected"),
    [
        (IN_ACTIONS, (None, None, None), ("for-github", "https://github.com", "a/b")),
        (IN_ACTIONS | GITLAB, (None, None, None), ("for-gitlab", "https://lab.example", "a/b")),
        (IN_ACTIONS | GITLAB, ("github", None, None), ("for-github", "https://github.com", "a/b")),
        (
            GITHUB | GITLAB,
            (None, "https://github.com", "a/b"),
            ("for-github", "https://github.com", "a/b"),
        ),
        (
            GITHUB,
            (None, "https://hub.example/api/v3", "a/b"),
            ("for-github", "https://hub.example/api/v3", "a/b"),
        ),
        ({"GH_TOKEN": "t"}, (None, None, None, ON_GITHUB), ("t", "https://github.com", "c/d")),
    ],
)
def test_each_token_goes_to_its_own_forge(setenv, variables, args, expected):
    setenv(variables)
    assert server_of(choose.connect(*args)) == expected


@pytest.mark.parametrize(
    ("variables", "url", "said"),
    [
        (GITHUB, None, "nothing says which server"),
        (GITHUB, "https://lab.example", "whether it is a GitHub"),
        (GITHUB, "https://github.com.example", "whether it is a GitHub"),
        ({}, "https://github.com", "GITHUB_TOKEN is not set"),
        ({}, None, "no GitLab server is named"),
    ],
)
def test_a_token_goes_nowhere_by_default(setenv, variables, url, said):
    setenv(variables)
    with pytest.raises(InputError, match=said):
        choose.connect(None, url, "a/b")


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("https://github.com/c/d/actions/runs/12", ("for-github", "c/d", 12, None)),
        (
            "https://github.com/c/d/actions/runs/12/job/34?pr=5#step:3",
            ("for-github", "c/d", 12, 34),
        ),
        (
            "https://lab.example/g/sub/p/-/pipelines/12/failures",
            ("for-gitlab", "g/sub/p", 12, None),
        ),
        ("https://lab.example/g/p/-/jobs/34/artifacts/browse", ("for-gitlab", "g/p", None, 34)),
    ],
)
def test_an_address_names_a_pipeline_or_a_job(setenv, address, expected):
    setenv(GITHUB | GITLAB)
    page = choose.read_address(address)
    token, _, project = server_of(page.forge)
    assert (token, project, page.pipeline, page.job) == expected


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("https://github.com.example/c/d/actions/runs/1", "no token is sent to github.com.example"),
        (
            "https://github.com@other.example/c/d/actions/runs/1",
            "no token is sent to other.example",
        ),
        ("http://lab.example/g/p/-/pipelines/1", "GITLAB_URL does not name it"),
        ("https://github.com/c/d/pull/3", "not the address of a pipeline"),
        ("https://github.com/c/d/actions/runs/12/attempts/1", "only the latest attempt"),
        ("https://[x", "no token is sent"),
    ],
)
def test_any_other_address_is_refused(setenv, address, said):
    setenv(GITHUB | GITLAB)
    with pytest.raises(InputError, match=said):
        choose.read_address(address)
