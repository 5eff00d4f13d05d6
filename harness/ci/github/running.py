"""What a job of GitHub Actions learns from its variables."""

import math
import os
import time

from harness.ci.matrix import Matrix
from harness.config import GitHub, Project

#: The generated scripts set this to the time at which the job will be stopped. GitHub won't say.
DEADLINE = "HARNESS_JOB_DEADLINE"


def is_running() -> bool:
    """Say whether this process runs in a job of GitHub Actions."""
    return os.environ.get("GITHUB_ACTIONS") == "true"


def matrix_of(project: Project) -> Matrix:
    """Return the matrix that the project's `github` section asks for."""
    return Matrix(project, project.config.github or GitHub())


def current_branch() -> str:
    """Return the branch that the job runs on. That of a pull request is anyone's to name: ""."""
    ref = os.environ.get("GITHUB_REF", "")
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ""


def current_pipeline() -> int | None:
    """Return the id of the job's workflow run, if there is one."""
    number = os.environ.get("GITHUB_RUN_ID", "")
    return int(number) if number.isdecimal() else None


def time_left() -> float:
    """Return the seconds until the job's time limit, or infinity if that is not known."""
    deadline = os.environ.get(DEADLINE, "")
    return int(deadline) - time.time() if deadline.isdecimal() else math.inf
