"""The project settings without which a landing could be forged. Each poll checks them."""

import os
from collections.abc import Iterable

from harness.base.errors import InputError
from harness.ci import branches
from harness.config.gitlab import Role
from harness.forge.interface import Access, Forge, Home, Protection, Refused, Repository, User

_WHERE = "under Settings > Repository > Protected branches"


def check(forge: Forge, repo: Repository, home: Home, me: User) -> None:
    if home.ci_push_repository_for_job_token_allowed:
        raise InputError(
            "job tokens may push to this project, so a request's code could push as the bot",
            "turn that off under Settings > CI/CD > Job token permissions",
        )
    try:
        rules = forge.protections()
        if not _matching(rules, [branches.STATE]):
            _protect_state(forge, repo)
    except Refused as error:
        raise InputError(error.message, "give the token's user the Maintainer role") from None
    for rule in _matching(rules, [branches.STATE]):
        if any(_is_lax(one, me) for one in (*rule.push_access_levels, *rule.merge_access_levels)):
            raise InputError(
                f"the rule '{rule.name}' lets others than Maintainers write {branches.STATE}, "
                "and so forge approvals",
                f"change it {_WHERE}, and delete {branches.STATE} if someone did",
            )
    builds = [f"{branches.STAGING}1", f"{branches.TRY}1-1", f"{branches.BISECT}1-1"]
    if _runs_in(home) and (wide := _matching(rules, builds)):
        raise InputError(
            f"the rule '{wide[0].name}' protects build branches, which hands this project's "
            "protected variables, the bot's token among them, to the code of any request",
            f"remove it {_WHERE}, or run the bot outside this project",
        )
    check_variables(forge, home, me)


def check_variables(forge: Forge, home: Home, me: User) -> None:
    """A job of the bot's push can start a pipeline on the target, as the bot.

    With variables of its choice, that pipeline runs the job that holds the token and sends it away.
    """
    role = home.ci_pipeline_variables_minimum_override_role
    if home.restrict_user_defined_variables is False:
        role = Role.DEVELOPER
    if not _runs_in(home) or role in (None, "no_one_allowed"):
        return
    if role != Role.OWNER or forge.access_level(me.id) >= Role.OWNER.level:
        raise InputError(
            f"{me.username} may set pipeline variables, so code in a pipeline that it starts "
            "could get its token from this project's CI variables",
            "under Settings > CI/CD > Variables, allow pipeline variables to no one, "
            "or only to a role above the token's",
        )


def _runs_in(home: Home) -> bool:
    return os.environ.get("CI_PROJECT_ID") == str(home.id)


def _protect_state(forge: Forge, repo: Repository) -> None:
    if branches.STATE in repo.heads():
        raise InputError(
            f"the branch {branches.STATE} is not protected, so any Developer may have written it",
            "delete it; the bot then makes a protected one, with an empty queue",
        )
    forge.protect(branches.STATE)
    if branches.STATE in repo.heads():  # pushed just before the rule took effect
        forge.delete_branch(branches.STATE)


def _matching(rules: Iterable[Protection], names: list[str]) -> list[Protection]:
    return [rule for rule in rules if any(branches.matches(rule.name, name) for name in names)]


def _is_lax(access: Access, me: User) -> bool:
    """Of several rules for one branch, GitLab applies the most permissive."""
    if access.user_id or access.group_id or access.deploy_key_id:
        return access.user_id != me.id
    return 0 < (access.access_level or 0) < Role.MAINTAINER.level
