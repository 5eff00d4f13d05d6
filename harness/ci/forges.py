"""Chooses between the forges' sections: for the files to write, and inside a running job."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.ci import gitlab
from harness.ci.github import running as github
from harness.ci.matrix import Matrix
from harness.config import Project


@dataclass(frozen=True)
class RunningJob:
    """The CI job that this process runs in."""

    matrix: Matrix
    #: The branch of its pipeline, or "" if that is for a request.
    branch: str
    pipeline: int | None
    #: Returns the seconds until its time limit.
    time_left: Callable[[], float]


def running_job(project: Project) -> RunningJob:
    """Return the job that this process runs in. Outside CI it has no branch and no time limit."""
    is_github = project.config.github and (github.is_running() or not has_gitlab(project))
    forge = github if is_github else gitlab
    return RunningJob(
        forge.matrix_of(project), forge.current_branch(), forge.current_pipeline(), forge.time_left
    )


def has_gitlab(project: Project) -> bool:
    """Say whether a project wants jobs on GitLab. One that names neither forge does."""
    return project.config.github is None or project.config.gitlab.install is not None


def main_matrix(project: Project) -> Matrix:
    """Return the matrix of the forge whose CI runs the project's builds."""
    section = project.config.github
    on_github = section and not (section.statuses and has_gitlab(project))
    return github.matrix_of(project) if on_github else gitlab.matrix_of(project)
