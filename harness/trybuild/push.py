"""Sends a merge to CI, and follows its pipeline."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.base.errors import HarnessError, MachineError
from harness.base.git import try_git
from harness.base.text import gist
from harness.ci import branches
from harness.forge import pipelines
from harness.forge.interface import Forge, Unavailable
from harness.forge.pipelines import Ending, Judgement

MAX_PAUSE = 15.0


@contextlib.contextmanager
def pushed(forge: Forge, root: Path, remote: str, commit: str) -> Iterator[str]:
    """A branch for the time of the build. Leaving early cancels its pipeline."""
    branch = f"{branches.TRY}local-{commit[:10]}-{os.urandom(2).hex()}"
    done = try_git(
        root, "push", "-q", "--no-follow-tags", "--", remote, f"{commit}:refs/heads/{branch}"
    )
    if done.code:
        raise MachineError(
            f"the push to {remote} failed: {gist(done.stderr, 400)}",
            f"check that `git push {remote}` works without a prompt",
        )
    try:
        yield branch
    finally:
        with contextlib.suppress(HarnessError):
            pipelines.discard(forge, branch)


def follow(
    forge: Forge,
    branch: str,
    commit: str,
    required: tuple[str, ...],
    timeout: float,
    say: Callable[[str], None],
) -> Judgement:
    began, pause, told = forge.now(), 0.25, ""
    judgement = Judgement(Ending.RUNNING)
    while True:
        try:
            if pipeline := pipelines.find(forge, branch, commit, None):
                if pipeline.status != told:
                    say(f"{pipeline.web_url}: {(told := pipeline.status)}")
                judgement = pipelines.look(forge, pipeline, required)
        except Unavailable as error:
            say(f"warning: {error.message}")
        if judgement.ending is not Ending.RUNNING:
            return judgement
        if reason := pipelines.overdue(branch, forge.now() - began, bool(told), timeout):
            return Judgement(Ending.UNCLEAR, reason, judgement.pipeline)
        time.sleep(pause := min(2 * pause, MAX_PAUSE))
