"""Which forge a repository lives on."""

from pathlib import Path

from harness.base.git import try_git
from harness.base.remotes import remotes
from harness.ci.gitlab import CI_FILE


def find_forge(root: Path) -> str:
    """Return `github` or `gitlab`: by the host of a remote, or else by the files for CI."""
    for remote in remotes(root).values():
        if "github" in remote.host or remote.host.endswith(".ghe.com"):
            return "github"
        if "gitlab" in remote.host:
            return "gitlab"
    return "github" if (root / ".github").is_dir() and not (root / CI_FILE).exists() else "gitlab"


def unusual_default_branch(root: Path) -> str | None:
    """Return the default branch of `origin`, if that is known and is neither main nor master."""
    ref = try_git(root, "symbolic-ref", "-q", "refs/remotes/origin/HEAD").stdout.strip()
    branch = ref.removeprefix("refs/remotes/origin/")
    return branch if branch not in ("", "main", "master") else None
