"""The branches that the bot and the pipeline agree on."""

import re

STATE = "bors/state"
BUMP = "bors/bump"
TRY = "bors/try/"
STAGING = "bors/staging/"
BISECT = "bors/bisect/"


def is_build(branch: str) -> bool:
    """One that the bot made and may delete. `harness try --push` names its own differently."""
    return bool(re.fullmatch(rf"({TRY}|{BISECT})\d+-\d+|{STAGING}\d+", branch))


def matches(pattern: str, name: str) -> bool:
    """As in GitLab's protected branches: `*` is the only wildcard, and crosses slashes."""
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name))
