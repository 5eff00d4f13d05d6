# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "click>=8.2",
#   "dependency-groups>=1.3",
#   "filelock>=3.16",
#   "jinja2>=3.1",
#   "junitparser>=3.2",
#   "msgspec>=0.21",
#   "nox>=2025.2.9",
#   "nvidia-ml-py>=12.535",
#   "packaging>=24.2",
#   "platformdirs>=4",
#   "psutil>=6",
#   "pypi-simple>=1.6",
#   "pyproject-hooks>=1.2",
#   "python-discovery>=1.9.2",
#   "pyyaml>=6",
#   "requests>=2.32",
#   "rich>=13.9",
#   "urllib3>=2",
#   "uv>=0.12.11",
#   "watchfiles>=1",
# ]
# ///
import os
import shutil
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))  # the harness of this checkout

from harness.sessions import register

register(__file__)


@nox.session(venv_backend="uv|virtualenv", default=False)
def tests(session):
    """Test the harness itself."""
    install(session, "test")
    session.run("pytest", *(session.posargs or ["-n", "auto", "--dist", "worksteal"]))


@nox.session(venv_backend="uv|virtualenv", default=False)
def old_pytest(session):
    """Run the fault cases with pytest 7 in the environment under test."""
    session.install("-e", ".", "hypothesis", "pytest==7.0.1", "pytest-xdist==3.2.1")
    cases = ["tests/runner/test_faults.py", "tests/runner/test_xdist.py"]
    session.run("pytest", *cases, *(session.posargs or ["-n", "auto"]))


@nox.session(venv_backend="uv|virtualenv", default=False)
def gitea(session):
    """Run the bot against a real Gitea on loopback, which is installed if it is not on PATH."""
    session.install("-e", ".", "hypothesis", "pytest")
    path = os.environ["PATH"]
    if not shutil.which("gitea"):
        prefix = session.cache_dir.absolute() / "gitea"
        if not (prefix / "bin/gitea").exists():
            if not shutil.which("micromamba"):
                session.error("put gitea on PATH, or micromamba to install it from conda-forge")
            channel = ["--override-channels", "-c", "conda-forge"]
            create = ["micromamba", "create", "-qy", "-p", prefix, *channel, "gitea=1.25"]
            session.run(*create, external=True)
        path += f"{os.pathsep}{prefix / 'bin'}"
    session.run("pytest", "tests/gitea/test_bot.py", *session.posargs, env={"PATH": path})


@nox.session(venv_backend="uv", default=False)
def lowest(session):
    """Run the quick tier, and some tests of each part, on our own lowest dependencies."""
    pyproject = nox.project.load_toml("pyproject.toml")
    session.install("--resolution=lowest-direct", "-e", ".")
    session.install(*nox.project.dependency_groups(pyproject, "test"))
    if session.posargs:
        session.run("pytest", *session.posargs)
        return
    session.run("pytest", "-n", "auto", "-m", "not slow")
    # These start uv and nox, whose old releases differ the most.
    with_programs = ["tests/uv", "tests/envs/test_locked.py", "tests/test_sessions.py"]
    session.run("pytest", "-n", "auto", "-m", "slow", *with_programs)


@nox.session(venv_backend="uv|virtualenv", default=False)
def lint(session):
    """Run ruff, strict mypy and import-linter."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


def install(session, group):
    pyproject = nox.project.load_toml("pyproject.toml")
    session.install("-e", ".", *nox.project.dependency_groups(pyproject, group))
