"""`harness init` writes the CI files of the repository's forge, and of no other."""

import subprocess

import pytest

from harness.base.remotes import Hosted, remotes
from harness.init.adoption import Adoption, _add_jobs


def git(root, *args):
    subprocess.run(["git", "-C", root, *args], check=True, capture_output=True)


def with_remotes(root, **urls):
    git(root, "init", "-q")
    for name, url in urls.items():
        git(root, "remote", "add", name, url)


@pytest.mark.parametrize(
    ("urls", "files", "folder"),
    [
        ({"origin": "git@github.com:a/b.git"}, [".gitlab-ci.yml"], ".github"),
        ({"origin": "https://gitlab.example.org/a/github"}, [".github/CODEOWNERS"], ".gitlab"),
        ({"a": "https://gitlab.com/a/b", "origin": "https://github.com/a/b"}, [], ".github"),
        ({"origin": "/srv/github/b"}, [], ".gitlab"),
        ({"origin": "https://git.example.org/a/b"}, [".github/workflows/ci.yml"], ".github"),
        ({}, [".github/CODEOWNERS", ".gitlab-ci.yml"], ".gitlab"),
    ],
)
def test_the_forge_is_that_of_the_remote_or_else_of_the_files(
    drafted, tmp_path, urls, files, folder
):
    with_remotes(tmp_path, **urls)
    adoption = Adoption(drafted(more=dict.fromkeys(files, "")).project)
    _add_jobs(adoption)
    assert {name[:7] for name in adoption.files} == {folder}


def test_pushes_to_a_default_branch_of_another_name_run_the_jobs(drafted, tmp_path):
    with_remotes(tmp_path, origin="https://github.com/a/b")
    git(tmp_path, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
    adoption = Adoption(drafted().project)
    _add_jobs(adoption)
    assert "branches:\n      - develop\n" in adoption.files[".github/workflows/harness.yml"]


@pytest.mark.parametrize(
    "url",
    [
        "https://GitHub.com/a/b",
        "https://user:secret@github.com/a/b.git/",
        "git@github.com:a/b.git",
        "ssh://git@github.com:22/a/b.git",
    ],
)
def test_each_spelling_of_a_remote_gives_its_host_and_path(tmp_path, url):
    with_remotes(tmp_path, origin=url)
    assert remotes(tmp_path) == {"origin": Hosted("github.com", "a/b")}
