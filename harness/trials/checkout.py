"""The project as it was at a commit, in a folder apart from the user's working tree."""

from pathlib import Path

from harness.base.checkouts import check_out
from harness.base.git import REPOSITORY_VARIABLES, git
from harness.envs import forget_bytecode

#: What to pass as a run's `variables` in a checkout. Under a git hook, a test that calls git
#: would otherwise reach the user's repository, and not the checkout that it runs in.
CHECKOUT_VARIABLES = dict.fromkeys(REPOSITORY_VARIABLES, "")


def check_out_project(root: Path, commit: str, tree: Path) -> Path:
    """Check a commit of the project at `root` out in `tree`, and return the project's folder there.

    `tree` must lie outside the project, or pytest would find the working tree's settings.
    """
    check_out(root, commit, tree)
    forget_bytecode(tree)
    return tree / git(root, "rev-parse", "--show-prefix")
