"""The git repositories that the harness makes for itself: checkouts, mirrors and bare clones.

They all live in the cache or in a temporary folder, so any of them can be deleted and made again.
Nothing here writes to the user's repository.
"""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.base.errors import MachineError
from harness.base.files import cache_dir
from harness.base.git import git, resolve, try_git
from harness.base.text import gist


class NoSubmodules(MachineError):
    """The submodules of a commit can't be had. Those of an old commit may be gone for good."""


def cache_folder(kind: str, key: str | bytes) -> Path:
    """Return the folder in the cache for one repository, such as the mirror of an address."""
    digest = hashlib.sha256(key.encode() if isinstance(key, str) else key).hexdigest()
    return cache_dir() / kind / digest[:16]


def is_own_checkout(folder: Path) -> bool:
    """Say whether a folder lies in a `cache_folder`, as the checkouts of tries and trials do."""
    inside = os.path.relpath(folder, cache_dir())
    return bool(re.match(r"\w+/[0-9a-f]{16}(/|$)", inside))


def init_repository(folder: Path, *, bare: bool = False) -> None:
    """Make `folder` a repository, or make one that a killed process left usable again.

    The caller must be the folder's only user, since git's own lock files are removed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    _remove_stale_locks(folder if bare else folder / ".git")
    if (done := try_git(folder, "init", "-q", *(["--bare"] if bare else []))).code:
        raise MachineError(f"git init failed: {gist(done.stderr)}", f"delete {folder}")


def _remove_stale_locks(git_dir: Path) -> None:
    """Remove the lock files that a killed git left in a repository and in its submodules."""
    for pattern in ("*.lock", "refs/**/*.lock", "modules/**/*.lock"):
        for stale in git_dir.glob(pattern):
            if stale.is_file():
                stale.unlink(missing_ok=True)


def check_out(repo: Path, commit: str, tree: Path) -> None:
    """Make `tree` hold exactly a commit of a local repository, with its submodules.

    The tree borrows the repository's objects. `git worktree` would do the same, but it writes to
    the repository. Only `.harness/` survives from an earlier checkout, to keep its environments.
    """
    common = git(repo, "rev-parse", "--path-format=absolute", "--git-common-dir")
    init_repository(tree)
    (tree / ".git/objects/info/alternates").write_text(f"{common}/objects\n")
    if Path(common, "shallow").exists():
        (tree / ".git/shallow").write_bytes(Path(common, "shallow").read_bytes())
    else:
        (tree / ".git/shallow").unlink(missing_ok=True)
    # Builds take their versions from tags, so the tree must have the same ones as the repository.
    try_git(tree, "fetch", "-q", "--prune", common, "+refs/tags/*:refs/tags/*")
    _switch(tree, commit, _origins(repo, common))


def _origins(repo: Path, common: str) -> Iterator[str]:
    """Yield the addresses beside which a repository's submodules may be, the likeliest first.

    Git takes the remote of the current branch, or else `origin`, or else the repository itself. But
    the submodules may have been cloned on another branch, so every remote is worth a try.
    """
    branch = try_git(repo, "branch", "--show-current").stdout.strip()
    upstream = try_git(repo, "config", f"branch.{branch}.remote").stdout.strip()
    top = common.removesuffix("/.git")
    for remote in sorted(git(repo, "remote").split(), key=lambda r: (r != upstream, r != "origin")):
        if address := try_git(repo, "remote", "get-url", "--", remote).stdout.strip():
            # An address without a colon is a path, which may start at the repository.
            yield address if ":" in address else os.path.normpath(Path(top, address))
    yield top


def check_out_remote(address: str, commit: str, tree: Path) -> None:
    """Make `tree` hold exactly a commit of the repository at `address`, with its submodules."""
    init_repository(tree)
    _contact(tree, address, "fetch", "--tags", "--", address, "+refs/heads/*:refs/remotes/origin/*")
    if not resolve(tree, commit):
        _contact(tree, address, "fetch", "--", address, commit)
    _switch(tree, commit, [address])


def _switch(tree: Path, commit: str, origins: Iterable[str]) -> None:
    """Check a commit out, with its submodules, and remove every other file."""
    git(tree, "-c", "core.hooksPath=/dev/null", "checkout", "-q", "--force", "--detach", commit)
    clean = ("clean", "-qffdx", "--exclude=.harness")
    git(tree, *clean)
    if (tree / ".gitmodules").exists():
        _update_submodules(tree, commit, origins)
        git(tree, "submodule", "foreach", "-q", "--recursive", "git", *clean)


def _update_submodules(tree: Path, commit: str, origins: Iterable[str]) -> None:
    """Check the submodules out. One with a relative address is looked for beside each origin."""
    relative = ("config", "-f", ".gitmodules", "--get-regexp", r"\.url$", r"^\.\.?/")
    causes = []
    for origin in origins:
        git(tree, "config", "remote.origin.url", origin)
        try_git(tree, "submodule", "sync", "-q", "--recursive")  # An address may have changed.
        done = try_git(tree, "submodule", "update", "-q", "--init", "--recursive", "--force")
        if not done.code:
            return
        causes.append(done.stderr.strip())
        if try_git(tree, *relative).code:
            break
    message = f"can't check out the submodules of {commit[:12]}: {causes[0]}"
    raise NoSubmodules(message, "check the network, then run again")


def mirror(address: str, commits: Iterable[str] | None = None) -> Path:
    """Return a cached copy of a repository's history, which has its commits but not its files.

    The copy has the given `commits`. Without any, its tags are brought up to date instead.
    """
    folder = cache_folder("history", address)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The locks of several Pythons are resolved at once.
        _remove_stale_locks(folder)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                clone = ("clone", "--bare", "--filter=tree:0", "--", address, "clone")
                _contact(Path(scratch), address, *clone)
                shutil.move(Path(scratch, "clone"), folder)
        elif commits is None:
            _contact(folder, address, "fetch", "--force", "--tags", "origin")
        if missing := [commit for commit in commits or () if not resolve(folder, commit)]:
            _contact(folder, address, "fetch", "origin", *missing)
    return folder


def remote_refs(address: str, *patterns: str, timeout: float | None = None) -> dict[str, str]:
    """Ask a repository for the refs that match, and return what each points to, by full name.

    An annotated tag points to its tag object, and not to the commit.
    """
    listed = _contact(Path("/"), address, "ls-remote", "--", address, *patterns, timeout=timeout)
    return {ref: commit for commit, ref in re.findall(r"^(\w+)\t([^^\n]+)$", listed, re.MULTILINE)}


def _contact(folder: Path, address: str, *args: str, timeout: float | None = None) -> str:
    """Run a git command that talks to `address`. Its failure is a fault of the machine."""
    if (done := try_git(folder, *args, timeout=timeout)).code:
        message = f"can't fetch {address}: {gist(' '.join(done.stderr.split()), 400)}"
        raise MachineError(message, "check the network and the address, then run again")
    return done.stdout
