"""Routes through a git history, in the project's repository or a package's."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from packaging.version import InvalidVersion, Version

from harness.base.checkouts import remote_refs
from harness.base.errors import MachineError
from harness.base.git import git, try_git
from harness.locks import normalise

#: The seconds that a repository gets to list its tags.
LOOKUP_TIMEOUT = 10


def route(repo: Path, good: str, bad: str) -> list[str]:
    """Return the commits strictly between two, or none if they share no history.

    The way leads down from `good` to where the two part, and then up to `bad`.
    """
    base = try_git(repo, "merge-base", good, bad).stdout.strip()
    if not base:
        return []
    return [*_descent(repo, good, base), base, *reversed(_descent(repo, bad, base))][1:-1]


def _descent(repo: Path, tip: str, base: str) -> list[str]:
    """Return the commits from `tip` down to just above `base`, by first parents if it can."""
    lines = git(repo, "rev-list", "--parents", "--ancestry-path", f"{base}..{tip}").splitlines()
    parents = {line.split()[0]: line.split()[1:] for line in lines}
    commits = []
    while tip != base:
        commits.append(tip)
        tip = next(parent for parent in parents[tip] if parent in parents or parent == base)
    return commits


def merged_branch(repo: Path, good: str, bad: str) -> list[str]:
    """Return the commits of the branch that `bad` merges into `good`, if it is such a merge.

    They start at the commit where the branch left, unless that is `good` itself.
    """
    parents = git(repo, "rev-list", "--parents", "-1", bad).split()[1:]
    if len(parents) < 2 or parents[0] != good:
        return []
    base = try_git(repo, "merge-base", good, parents[1]).stdout.strip()
    if not base:
        return []
    branch = _descent(repo, parents[1], base)[::-1]
    return branch if base == good else [base, *branch]


def subject(repo: Path, commit: str) -> str:
    """Return the first line of a commit's message."""
    return git(repo, "log", "-1", "--format=%s", commit)


def same_repository(one: str, other: str) -> bool:
    """Say whether two addresses are the same, with or without `.git`."""
    return one.removesuffix(".git") == other.removesuffix(".git")


def remote_tags(address: str) -> list[str]:
    """Return the names of a repository's tags, or none if it does not answer soon."""
    try:
        refs = remote_refs(address, "refs/tags/*", timeout=LOOKUP_TIMEOUT)
    except MachineError:
        return []
    return [ref.removeprefix("refs/tags/") for ref in refs]


def tag_for(tags: Iterable[str], package: str, release: str) -> str | None:
    """Return the tag of a release, spelt like `1.2`, `v1.2.0`, `name-1.2` or `rel_1_2`.

    The tag of another package in the same repository is not taken.
    """
    prefixes = {"", "rel", "release", "releases", "version", package}
    for tag in sorted(tags, key=len):
        match = re.fullmatch(r"(?:(.*?)[/@_-]??)??v?\.?(\d[\w.+!-]*)", tag)
        if match and normalise(match[1] or "").strip("-") in prefixes:
            version = re.sub(r"(?<=\d)_(?=\d)", ".", match[2])
            with contextlib.suppress(InvalidVersion):
                if Version(version) == Version(Version(release).public):
                    return tag
    return None
