"""Opens or updates the one request of the scheduled bump."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.base.errors import InputError
from harness.base.files import read_bytes, read_text, shown, write_atomic
from harness.base.git import git
from harness.base.redact import redact
from harness.base.text import clean, gist
from harness.ci import branches, names
from harness.config import Project
from harness.forge.interface import Forge, Repository
from harness.forge.pipelines import last_attempts
from harness.forge.values import Remote, Status
from harness.locks.holds import HOLDS_PATH
from harness.model.lock_id import LOCK_FOLDER

MAX_DESCRIPTION = 200_000
MAX_FILE_BYTES = 16 * 2**20


class _Bumped(Struct):
    """The part of `bump.json` that a proposal needs."""

    changed: bool
    green: bool
    summary: str


def fetch_bump(project: Project, forge: Forge, pipeline: int) -> None:
    """Fetch what the bump's job of a pipeline has left, into the folder where it wrote that.

    That job ran other people's code, so only the files that a bump writes are taken from it.
    """
    job = last_attempts(forge.jobs(pipeline)).get(names.BUMP_JOB)
    if job is None or job.status is not Status.PASSED:
        message = f"the job {names.BUMP_JOB} has not passed in pipeline {pipeline}"
        raise InputError(message, "run this after it, as the generated jobs do")
    folder = project.root / names.BUMP_FOLDER
    shutil.copytree(project.root / LOCK_FOLDER, folder / LOCK_FOLDER)
    locks = [lock_id.path for lock_id in project.lock_files()]
    for name in ["bump.json", "bump.md", HOLDS_PATH, *locks]:
        data = forge.artifact(job.id, f"{names.BUMP_FOLDER}/{name}", MAX_FILE_BYTES)
        if data is not None:
            write_atomic(folder / name, data)
        elif name == HOLDS_PATH:
            (folder / name).unlink(missing_ok=True)
        else:
            raise InputError(f"the job {names.BUMP_JOB} has left no {name}", f"look at {job.url}")


def propose_bump(root: Path, forge: Forge, repo_for: Callable[[Remote], Repository]) -> str:
    """Propose the locks that the bump's job left, and return a line that says what was done.

    `root` is a checkout with that job's artifacts: what `harness bump --out` wrote, and a copy of
    the locks. `repo_for` must return the repository of that same checkout.
    """
    folder = root / names.BUMP_FOLDER
    result = _read(folder / "bump.json")
    if not (result.changed and result.green):
        return f"Nothing to propose: {gist(result.summary)}"
    forge.verify_token_is_safe()
    project = forge.project()
    repo = repo_for(forge.remote(project))
    title = _harmless(gist(result.summary, 200))
    description = _harmless(read_text(folder / "bump.md")[:MAX_DESCRIPTION])
    request = forge.request_from(project, branches.BUMP)
    old = repo.heads().get(branches.BUMP)
    new = repo.commit_folder(git(root, "rev-parse", "HEAD"), folder, LOCK_FOLDER, title)
    if request and old and repo.fetch(old, f"refs/heads/{branches.BUMP}"):
        if repo.author(old) != forge.me().name:
            return f"Left {request.url} as it is: someone has added commits to it."
        if not git(root, "diff", "--name-only", old, new, "--", LOCK_FOLDER):
            new = old  # The locks are the same, and a push would cancel the request's approval.
    if new != old:
        repo.push(new, branches.BUMP, expect=old)
    if request:
        forge.update_request(request.number, title, description)
        return f"Updated {request.url}"
    request = forge.create_request(branches.BUMP, project.default_branch, title, description)
    return f"Opened {request.url}"


def _read(path: Path) -> _Bumped:
    try:
        return msgspec.json.decode(read_bytes(path), type=_Bumped)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        message = f"{shown(path)} is not the result of a bump: {error}"
        raise InputError(message, "run `harness bump --out` first") from None


def _harmless(markdown: str) -> str:
    """Return text that mentions nobody, and in which no line starts a command like `/merge`.

    The job that wrote it ran other people's code, and a forge would obey with the token's rights.
    """
    return re.sub(r"(?m)^(?=\s*/)|(?<=@)(?=\w)", "\u2060", clean(redact(markdown)))
