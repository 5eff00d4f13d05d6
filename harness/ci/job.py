"""What a running job finds out about its own pipeline."""

import os

from harness.base.git import git
from harness.ci import branches, trailers
from harness.ci.plan import matrix, required_jobs
from harness.ci.trailers import Scope
from harness.config import Project
from harness.model import LockId


def _is_on(*prefixes: str) -> bool:
    return os.environ.get("CI_COMMIT_BRANCH", "").startswith(prefixes)


def scope(project: Project) -> Scope:
    """Anyone can write a trailer, so none narrows a build that could let a request land."""
    if not _is_on(branches.TRY, branches.BISECT):
        return Scope()
    return trailers.read(git(project.root, "show", "-s", "--no-show-signature", "--format=%B"))


def with_filter(project: Project, args: tuple[str, ...]) -> list[str]:
    """The filter is one word, so that pytest can't take it for an option or a file of options."""
    expression = scope(project).filter
    return [*args, *["--"] * ("--" not in args), f"-k={expression}"] if expression else list(args)


def expected(project: Project) -> list[LockId]:
    """The locks that must have reported by the end of this pipeline."""
    required = required_jobs(project, scope(project).locks)
    has_gpu = _is_on(branches.TRY, branches.STAGING)
    return [
        cell.lock_id
        for cell in matrix(project)
        if cell.job in required and (has_gpu or not cell.needs_gpu)
    ]
