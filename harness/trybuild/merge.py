"""Merges a branch into its target, away from the user's checkout."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.base.checkouts import cache_folder, check_out
from harness.base.errors import HarnessError, InputError
from harness.base.git import git, is_ancestor, resolve, try_git
from harness.base.text import gist, label
from harness.config import CONFIG_NAME, Project, load_project
from harness.trials.checkout import check_out_project

#: The name and the address of a merge's author, where the user's are not needed or not known.
_NOBODY = ("harness", "harness@example.invalid")
_DEEPEN = "check that they share a history; a shallow clone needs `git fetch --unshallow`"


@dataclass(frozen=True)
class Revision:
    """A commit, with the name by which the user knows it."""

    name: str
    commit: str

    def __str__(self) -> str:
        return f"{label(self.name)} ({self.commit[:10]})"


def find_branch(root: Path, name: str | None) -> Revision:
    """Return the branch or commit of that name, here or on `origin`. None is the current one."""
    if try_git(root, "rev-parse", "--git-dir").code:
        raise InputError("the project is not in a git repository", "git init, and commit it")
    name = name or try_git(root, "branch", "--show-current").stdout.strip() or "HEAD"
    for spelling in (name, f"refs/remotes/origin/{name}"):
        if commit := resolve(root, spelling):
            return Revision(name, commit)
    raise InputError(f"there is no branch or commit '{label(name)}'", "fetch it, or check the name")


def find_target(root: Path, name: str | None, remote: str) -> Revision:
    """Return what to merge into: the branch of that name, or else the default branch.

    The default branch is the remote's as last fetched, unless the local one is ahead of it.
    """
    if name:
        return find_branch(root, name)
    head = try_git(root, "symbolic-ref", "-q", f"refs/remotes/{remote}/HEAD").stdout.strip()
    for branch in filter(None, [head.removeprefix(f"refs/remotes/{remote}/"), "main", "master"]):
        ours = resolve(root, f"refs/heads/{branch}")
        theirs = resolve(root, f"refs/remotes/{remote}/{branch}")
        if ours and (not theirs or is_ancestor(root, theirs, ours)):
            return Revision(branch, ours)
        if theirs:
            return Revision(f"{remote}/{branch}", theirs)
    raise InputError("there is no main or master to merge into", "name a branch with --target")


@dataclass(frozen=True)
class Scratch:
    """Two work trees that outlive the command, so that their environments stay warm."""

    #: The user's project.
    root: Path
    folder: Path

    def merge(self, branch: Revision, target: Revision, trailers: list[str]) -> str:
        """Make the merge commit and return it, or raise with the files in conflict.

        It is copied to the user's repository, where no branch names it.
        """
        tree = self.folder / "merge"
        check_out(self.root, target.commit, tree)
        plain = ("-c", "core.hooksPath=/dev/null", "-c", "commit.gpgSign=false")
        merge = ("merge", "--no-ff", "--no-commit", branch.commit)
        done = try_git(tree, *plain, *merge, env=_identity(*_NOBODY))
        if done.code:
            files = git(tree, "diff", "--name-only", "--diff-filter=U", "-z").split("\0")[:-1]
            if not files:
                raise InputError(f"git can't merge {branch}: {gist(done.stderr)}", _DEEPEN)
            raise HarnessError(
                "\n  ".join([f"{branch} conflicts with {target} in:", *map(label, files)]),
                f"merge {label(target.name)} into it, or rebase it",
            )
        message = "\n".join([f"Try {branch.commit[:10]} on {target.commit[:10]}", "", *trailers])
        parents = [f"-p{one}" for one in dict.fromkeys([target.commit, branch.commit])]
        commit_tree = ("commit-tree", git(tree, "write-tree"), *parents, "-m", message)
        commit = git(tree, *plain, *commit_tree, env=_identity(*self._author()))
        git(tree, "reset", "-q", "--hard", commit)
        flags = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        git(self.root, "-c", "protocol.file.allow=always", "fetch", *flags, str(tree), "HEAD")
        return commit

    def _author(self) -> tuple[str, str]:
        """Return the user's name and address if git knows them, since a server may want those."""
        name, email = (try_git(self.root, "config", f"user.{k}").stdout for k in ("name", "email"))
        return (name.strip(), email.strip()) if name and email else _NOBODY

    def project(self, side: str, revision: Revision) -> Project:
        """Check a revision out in the work tree of a side, "merge" or "target", and load it."""
        root = check_out_project(self.root, revision.commit, self.folder / side)
        if not (root / CONFIG_NAME).exists():
            raise InputError(f"{revision} has no {CONFIG_NAME}", "commit it")
        return load_project(root)


def _identity(name: str, email: str) -> dict[str, str]:
    """Return the variables that make git commit under this name."""
    return {
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", name), ("EMAIL", email))
    }


@contextlib.contextmanager
def open_scratch(root: Path) -> Iterator[Scratch]:
    """Yield a project's scratch work trees, which no other process uses meanwhile.

    They lie in the cache, since inside the project pytest would find the project's own settings.
    """
    import filelock

    folder = cache_folder("try", bytes(root.resolve()))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError("another `harness try` is running for this clone", "wait for it") from None
    with lock:
        yield Scratch(root, folder)
