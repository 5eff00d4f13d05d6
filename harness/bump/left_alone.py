"""The kinds of suite that a bump leaves alone on any machine, and the reason for each."""

from dataclasses import dataclass

from harness.config import Project, Resolution
from harness.config.pixi import PIXI_LOCK
from harness.envs.pixi import pins


@dataclass(frozen=True)
class LeftAlone:
    """Why a bump does not cover a suite. It is listed, or is the error if no suite is covered."""

    #: What the list calls the suite's pins, such as the file that holds them.
    lock: str
    #: A whole clause that names the suite.
    reason: str
    #: How the user can move those pins.
    fix: str
    #: Leaving it alone is all that a bump should do, so asking for it alone is no error.
    is_as_asked: bool = False


def why_left_alone(project: Project, suite: str) -> LeftAlone | None:
    """Return why a bump does not cover a suite, or None if it does. Each kind has a branch here."""
    if project.suite(suite).pixi:
        reason = f"bump does not cover the suite '{suite}', whose pins only pixi can move"
        if differing := pins.uncommitted(project, suite):
            reason += f" (untested changes since HEAD: {differing})"
        return LeftAlone(PIXI_LOCK, reason, f"run `pixi update`, then `harness run {suite}`")
    if project.suite(suite).is_nightly:
        reason = f"bump does not cover the suite '{suite}', which is resolved afresh for each run"
        return LeftAlone(f"suite '{suite}'", reason, f"run `harness run {suite}`")
    if project.suite(suite).resolution is Resolution.OLDEST:
        reason = f"the suite '{suite}' stays at its floors"
        fix = "to move them, edit the requirements and run `harness lock`"
        return LeftAlone(f"suite '{suite}'", reason, fix, is_as_asked=True)
    return None
