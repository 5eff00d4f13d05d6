"""Starts git, and asks it the questions that several packages have."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from harness.base import process
from harness.base.errors import InputError

#: The variables by which git tells a hook which repository it runs for. They outrank `git -C`, so
#: a command meant for a scratch checkout would change the user's repository instead. These are
#: those of `git rev-parse --local-env-vars`, less the two that carry settings such as
#: credentials, plus the two that a server adds for a push.
REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)


def try_git(
    repo: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    timeout: float | None = None,
) -> process.Finished:
    """Run git in `repo`, and return how it ended. Every call of git goes through here."""
    fixed = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    command: list[str | Path] = ["git", "-C", repo, *args]
    return process.run(
        command,
        env={**fixed, **(env or {})},
        unset=REPOSITORY_VARIABLES,
        stdin=stdin,
        timeout=timeout,
    )


def git(repo: Path, *args: str, env: Mapping[str, str] | None = None) -> str:
    """Run a git command that must succeed, and return its output without the last newline."""
    finished = try_git(repo, *args, env=env)
    if finished.code:
        command = next(arg for arg in args if arg != "-c" and "=" not in arg)
        raise InputError(f"git {command} failed: {finished.stderr.strip()}")
    return finished.stdout.removesuffix("\n")


def resolve(repo: Path, revision: str) -> str | None:
    """Return the commit that a revision names, or None if it or the repository is missing."""
    found = try_git(
        repo, "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    )
    return None if found.code else found.stdout.strip()


def is_ancestor(repo: Path, older: str, newer: str) -> bool:
    """Say whether `older` is in the history of `newer`. A commit is its own ancestor."""
    return try_git(repo, "merge-base", "--is-ancestor", older, newer).code == 0


def checkout_state(repo: Path) -> tuple[str | None, bool]:
    """Return the commit that is checked out, and whether tracked files differ from it.

    The commit is None without git, outside a repository, and before the first commit.
    """
    if not shutil.which("git"):
        return None, False
    status = try_git(repo, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
    lines = status.stdout.splitlines()
    if status.code or not lines or lines[0].endswith("(initial)"):
        return None, False
    return lines[0].split()[-1], any(not line.startswith("#") for line in lines)
