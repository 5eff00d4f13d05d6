"""The rules of a repository without which a landing could be forged.

Whoever can write the bot's state can forge an approval. So they must be able to push to the target
anyway, or be unable to write the state. Each poll checks that, since rules can change at any time.
"""

from urllib.parse import quote

from harness.base.errors import InputError
from harness.ci import branches
from harness.forge.github import payloads
from harness.forge.github.api import Api, Missing
from harness.forge.values import User

WHERE = "under Settings > Rules > Rulesets"


def rules_of(api: Api, root: str, branch: str) -> list[payloads.Rule] | None:
    """Return the rules in force for a branch, or None on a server that has no rulesets."""
    try:
        return api.get_all(f"{root}/rules/branches/{quote(branch)}", list[payloads.Rule])
    except Missing:
        return None


def find_branch(api: Api, root: str, branch: str) -> payloads.Branch | None:
    """Return a branch, or None if it does not exist."""
    return api.find(f"{root}/branches/{quote(branch)}", payloads.Branch)


def check_state_is_guarded(api: Api, root: str, me: User, target: str) -> None:
    """Raise if people who may not push to the target could make the bot push for them.

    The default token needs no check: anyone with write access can get it from a workflow of their
    own, so it can do nothing that they can't.
    """
    if me.name == payloads.ACTIONS_USER:
        return
    if not ((found := find_branch(api, root, target)) and found.protected):
        return
    if (rules := rules_of(api, root, branches.STATE)) is None:
        state = find_branch(api, root, branches.STATE)
        is_guarded = state is None or state.protected
    else:
        is_guarded = {"creation", "update"} <= {rule.type for rule in rules}
    if not is_guarded:
        raise InputError(
            f"{target} is protected and {branches.STATE} is not, so anyone with write access "
            "could forge an approval there",
            f"{WHERE}, restrict creations and updates of {branches.STATE}, and let only the bot "
            "bypass that; delete the branch first if someone else may have written it",
        )
