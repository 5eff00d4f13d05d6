"""Routes through a git history, in the project's repository or a package's."""

import re
from collections.abc import Iterable
from pathlib import Path

from packaging.version import InvalidVersion, Version

from harness.base.checkouts import remote_refs
from harness.base.errors import MachineError
from harness.base.git import git, try_git
from harness.locks import normalise

LOOKUP_TIMEOUT = 10


def route(repo: Path, good: str, bad: str) -> list[str]:
    """The commits strictly between two: down from `good` to where they part, then up to `bad`."""
    base = try_git(repo, "merge-base", good, bad).stdout.strip()
    if not base:
        return []
    return [*_descent(repo, good, base), base, *reversed(_descent(repo, bad, base))][1:-1]


def _descent(repo: Path, tip: str, base: str) -> list[str]:
    """From `tip` to just above `base`, by first parents wherever those lead there."""
    lines = git(repo, "rev-list", "--parents", "--ancestry-path", f"{base}..{tip}").splitlines()
    parents = {line.split()[0]: line.split()[1:] for line in lines}
    commits = []
    while tip != base:
        commits.append(tip)
        tip = next(parent for parent in parents[tip] if parent in parents or parent == base)
    return commits


def merged(repo: Path, good: str, bad: str) -> list[str]:
    """If `bad` merges a branch into `good`: that branch, from where it left."""
    parents = git(repo, "rev-list", "--parents", "-1", bad).split()[1:]
    if len(parents) < 2 or parents[0] != good:
        return []
    base = try_git(repo, "merge-base", good, parents[1]).stdout.strip()
    if not base:
        return []
    return [*([base] if base != good else []), *reversed(_descent(repo, parents[1], base))]


def subject(repo: Path, commit: str) -> str:
    return git(repo, "log", "-1", "--format=%s", commit)


def remote_tags(address: str) -> list[str]:
    """Empty if the repository does not answer soon."""
    try:
        refs = remote_refs(address, "refs/tags/*", timeout=LOOKUP_TIMEOUT)
    except MachineError:
        return []
    return [ref.removeprefix("refs/tags/") for ref in refs]


def tag_for(tags: Iterable[str], package: str, release: str) -> str | None:
    """`1.2`, `v1.2.0`, `name-1.2` or `rel_1_2`, but not the tag of another package."""
    own = {"", "rel", "release", "releases", "version", package}
    for tag in sorted(tags, key=len):
        match = re.fullmatch(r"(?:(.*?)[/@_-]??)??v?\.?(\d[\w.+!-]*)", tag)
        if match and normalise(match[1] or "").strip("-") in own:
            try:
                if Version(re.sub(r"(?<=\d)_(?=\d)", ".", match[2])) == Version(
                    Version(release).public
                ):
                    return tag
            except InvalidVersion:
                continue
    return None
