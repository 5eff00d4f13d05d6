"""The project as it was at a commit, in a folder apart from the user's working tree."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from harness.base.changes import read_checkout
from harness.base.checkouts import check_out
from harness.base.errors import InputError
from harness.base.git import REPOSITORY_VARIABLES, git, try_git
from harness.envs import forget_bytecode

#: What to pass as a run's `variables` in a checkout. Under a git hook, a test that calls git
#: would otherwise reach the user's repository, and not the checkout that it runs in.
CHECKOUT_VARIABLES = dict.fromkeys(REPOSITORY_VARIABLES, "")


@dataclass(frozen=True)
class Code:
    """A commit, with some files of a later state of the project laid over it.

    Paths start at the top of the repository. A file that the later state lacks is removed.
    """

    commit: str
    #: These files are taken from the commit `source`.
    restored: frozenset[str] = frozenset()
    source: str = ""
    #: These files are taken from the working tree.
    copied: frozenset[str] = frozenset()
    #: These files, which git ignores or does not know, are removed before each trial.
    without: frozenset[str] = frozenset()
    #: The word by which a user can ask for these files. It is empty if there are none.
    laid: str = field(default="", compare=False)


def check_out_project(root: Path, commit: str, tree: Path) -> Path:
    """Check a commit of the project at `root` out in `tree`, and return the project's folder there.

    `tree` must lie outside the project, or pytest would find the working tree's settings.
    """
    check_out(root, commit, tree)
    forget_bytecode(tree)
    return tree / git(root, "rev-parse", "--show-prefix")


def check_out_code(root: Path, code: Code, tree: Path) -> None:
    """Do as `check_out_project`, and lay the later files over the commit."""
    check_out_project(root, code.commit, tree)
    _lay(root, code, tree)


def _lay(root: Path, code: Code, tree: Path) -> None:
    if code.restored:
        restore = ("restore", f"--source={code.source}", "--pathspec-from-file=-")
        names = "\0".join(code.restored)
        done = try_git(tree, "--literal-pathspecs", *restore, "--pathspec-file-nul", stdin=names)
        if done.code:
            raise InputError(f"git restore failed: {done.stderr.strip()}")
    top = Path(git(root, "rev-parse", "--show-toplevel"))
    for name in sorted(code.copied):
        _copy(top / name, tree / name, tree)


def undo_writes(root: Path, code: Code, tree: Path, since: float) -> None:
    """Undo what tests have written in a checkout since some time, so that no later trial sees it.

    What git ignores stays, as builds and caches must, except for the files of `code.without`.
    """
    if code.without:
        git(tree, "--literal-pathspecs", "clean", "-qfx", "--", *sorted(code.without))
    laid = code.restored | code.copied
    changed = read_checkout(tree).changed
    written = [file for file in changed if _is_newer(file.path, since, file.name not in laid)]
    if any(file.is_tracked or file.name in laid for file in written):
        git(tree, "checkout", "-q", "--force", code.commit)
        _lay(root, code, tree)
    for file in written:
        if not (file.is_tracked or file.name in laid):
            file.path.unlink(missing_ok=True)


def _is_newer(path: Path, since: float, if_gone: bool) -> bool:
    return path.lstat().st_mtime >= since if os.path.lexists(path) else if_gone


def _copy(source: Path, target: Path, tree: Path) -> None:
    """Make `target` what `source` is: a file, a link or nothing. A submodule stays as it is."""
    for parent in reversed(target.relative_to(tree).parents):
        # At an old commit, a file or a link may be where today has a folder.
        if (tree / parent).is_symlink() or (tree / parent).is_file():
            (tree / parent).unlink()
    if target.is_symlink() or target.is_file():
        target.unlink()
    if source.is_symlink() or source.is_file():
        shutil.rmtree(target, ignore_errors=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target, follow_symlinks=False)
