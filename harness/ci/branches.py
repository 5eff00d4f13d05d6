"""The branches that the bot and the pipeline agree on."""

import re

#: The branch that holds the bot's state.
STATE = "bors/state"
#: The branch of the scheduled bump's request.
BUMP = "bors/bump"
#: The prefixes of the branches that are pushed for builds.
TRY = "bors/try/"
STAGING = "bors/staging/"
#: `bors why` shares these branches, and their jobs, with `bors bisect`.
BISECT = "bors/bisect/"
#: One branch of each kind of build, with which to ask what a rule of the forge covers.
SAMPLE_BUILDS = (f"{STAGING}1", f"{TRY}1-1", f"{BISECT}1-1")


def is_build(branch: str) -> bool:
    """Say whether the bot made this branch for a build, and so may delete it.

    The branches of `harness try --push` are named differently, and are not the bot's.
    """
    return bool(re.fullmatch(rf"({TRY}|{BISECT})\d+-\d+|{STAGING}\d+", branch))
