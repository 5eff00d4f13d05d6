"""The merge of `harness try` is made and tested away from the user's checkout."""

from pathlib import Path

import pytest

from harness.trybuild.merge import find_branch, find_target, open_scratch
from tests.support.project import XDIST_ALONE

TRY = ["try", "--use-installed", "-n", "0"]
ASKS_GIT = """
    import subprocess
    from pathlib import Path

    def git(*args):
        return subprocess.check_output(["git", *args], text=True).strip()

    def test_git_sees_the_merge():
        assert Path(git("rev-parse", "--show-toplevel")) == Path(__file__).resolve().parents[1]
        assert git("rev-parse", "HEAD^1", "HEAD^2").split() == os.environ["PARENTS"].split()
        assert git("ls-files", "*.txt").split() == ["main.txt", "topic.txt"]
"""


class Hook:
    """A linked worktree with a staged file, and the variables that git gives its hooks."""

    def __init__(self, project):
        self.project, self.tree = project, project.root.parent / "linked"
        project.commit()
        project.git("worktree", "add", "-q", "-b", "topic", self.tree)
        project.write("main.txt", "")
        project.commit()
        (self.tree / "topic.txt").touch()
        self.git("add", "topic.txt")
        self.git("commit", "-qm", "Topic")
        (self.tree / "staged.txt").touch()
        self.git("add", "staged.txt")
        self.git_dir = Path(self.git("rev-parse", "--absolute-git-dir"))
        self.variables = {
            "GIT_DIR": str(self.git_dir),
            "GIT_INDEX_FILE": str(self.git_dir / "index"),
            "GIT_WORK_TREE": str(self.tree),
        }

    def git(self, *args):
        return self.project.git("-C", self.tree, *args)

    def users_files(self):
        """Return every file of both checkouts and of the repository, but for git's objects."""
        paths = [path for top in (self.project.root, self.tree) for path in top.rglob("*")]
        return {
            path: path.read_bytes()
            for path in paths
            if path.is_file() and not {"objects", ".harness"}.intersection(path.parts)
        }


@pytest.mark.parametrize(
    "names",
    [["GIT_DIR"], ["GIT_DIR", "GIT_INDEX_FILE"], ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"]],
    ids="+".join,
)
def test_a_merge_from_a_git_hook_changes_no_file_of_the_users(project, monkeypatch, names):
    hook = Hook(project)
    before = hook.users_files()
    with monkeypatch.context() as patch:
        for name in names:
            patch.setenv(name, hook.variables[name])
        branch, target = find_branch(hook.tree, None), find_target(hook.tree, None, "origin")
        with open_scratch(hook.tree) as scratch:
            merge = scratch.merge(branch, target, [])
    assert hook.users_files() == before
    assert hook.git("rev-parse", f"{merge}^@") == hook.git("rev-parse", "main", "topic")


@pytest.mark.slow
def test_a_try_from_a_git_hook_leaves_the_users_head_index_and_config_alone(project):
    project.add_test("def test_red_on_both_sides(): assert False")
    hook = Hook(project)
    before = hook.users_files()
    assert {hook.git_dir / "HEAD", hook.git_dir / "index", project.root / ".git/config"} < {*before}

    called = project.harness(*TRY, env=hook.variables | XDIST_ALONE, cwd=hook.tree)

    assert "0 tests broken by the branch, 1 already red" in called.stdout, called.output
    assert hook.users_files() == before


@pytest.mark.slow
def test_a_test_that_calls_git_under_a_hook_sees_the_checkout_of_the_merge(project):
    project.add_test(ASKS_GIT)
    hook = Hook(project)
    env = hook.variables | XDIST_ALONE | {"PARENTS": hook.git("rev-parse", "main", "topic")}
    called = project.harness(*TRY, env=env, cwd=hook.tree)
    assert called.code == 0, called.output
    assert "Green (exit 0): 1 pass" in called.stdout
