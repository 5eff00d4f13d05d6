"""The settings of a GitLab project without which a landing could be forged or the token stolen.

Each poll checks them, since anyone with the right to can change them at any time.
"""

import os
from collections.abc import Callable, Sequence

from harness.base.errors import InputError
from harness.ci import branches, names
from harness.config.ci import Role
from harness.forge.gitlab.payloads import LEVELS, Access, Project, ProtectedBranch
from harness.forge.interface import Repository
from harness.forge.values import User

WHERE = "under Settings > Repository > Protected branches"


def check_job_tokens(project: Project) -> None:
    """Raise if a job may push. A job has the rights of whoever started it, which is the bot."""
    if project.ci_push_repository_for_job_token_allowed:
        raise InputError(
            "job tokens may push to this project, so a request's code could push as the bot",
            "turn that off under Settings > CI/CD > Job token permissions",
        )


def check_state_is_absent(repo: Repository) -> None:
    """Raise if the branch of the bot's state exists. This is for when no rule protects it."""
    if branches.STATE in repo.heads():
        raise InputError(
            f"the branch {branches.STATE} is not protected, so any Developer may have written it",
            "delete it; the bot then makes a protected one, with an empty queue",
        )


def protects_state(rules: Sequence[ProtectedBranch]) -> bool:
    """Say whether any rule covers the branch of the bot's state."""
    return bool(_matching(rules, [branches.STATE]))


def protects_builds(rules: Sequence[ProtectedBranch]) -> bool:
    """Say whether every kind of build branch is covered by a rule."""
    return all(_matching(rules, [branch]) for branch in branches.SAMPLE_BUILDS)


def check_state_rules(rules: Sequence[ProtectedBranch], me: User) -> None:
    """Raise if a rule opens the bot's state to others.

    Every rule for the state is checked, since GitLab applies the most permissive one.
    """
    for rule in _matching(rules, [branches.STATE]):
        grants = (*rule.push_access_levels, *rule.merge_access_levels)
        if any(_admits_others(access, me) for access in grants):
            raise InputError(
                f"the rule '{rule.name}' lets others than Maintainers write {branches.STATE}, "
                "and so forge approvals",
                f"change it {WHERE}, and delete {branches.STATE} if someone did",
            )


def check_build_rules(rules: Sequence[ProtectedBranch]) -> None:
    """Raise if a rule would hand a build the token, once that is among the CI variables."""
    if too_wide := _matching(rules, branches.SAMPLE_BUILDS):
        raise InputError(
            f"the rule '{too_wide[0].name}' protects build branches, which hands this project's "
            "protected variables, the bot's token among them, to the code of any request",
            f"remove it {WHERE}, or run the bot outside this project",
        )


def check_variables(project: Project, me: User, role_of: Callable[[User], Role | None]) -> None:
    """Raise if the token may set pipeline variables, which matters if it is a CI variable itself.

    A job of the bot's push can start a pipeline on the target, as the bot. With variables of its
    choice, that pipeline would run the job that holds the token, and send the token away.
    """
    lowest = project.ci_pipeline_variables_minimum_override_role
    if project.restrict_user_defined_variables is False:
        lowest = "developer"
    if lowest in (None, "no_one_allowed"):
        return
    if lowest != "owner" or role_of(me) is Role.OWNER:
        raise InputError(
            f"{me.name} may set pipeline variables, so code in a pipeline that it starts "
            "could get its token from this project's CI variables",
            "under Settings > CI/CD > Variables, allow pipeline variables to no one, "
            "or only to a role above the token's",
        )


def runs_in_ci_of(project: Project) -> bool:
    """Say whether this process is a job of the project, whose CI variables then hold the token."""
    return os.environ.get("CI_PROJECT_ID") == str(project.id)


def _matching(rules: Sequence[ProtectedBranch], heads: Sequence[str]) -> list[ProtectedBranch]:
    """Return the rules that cover any of these branches."""
    return [rule for rule in rules if any(names.matches(rule.name, head) for head in heads)]


def _admits_others(access: Access, me: User) -> bool:
    """Say whether a grant may let in someone who is neither the bot nor a Maintainer."""
    if access.user_id or access.group_id or access.deploy_key_id:
        return access.user_id != me.id
    return 0 < (access.access_level or 0) < LEVELS[Role.MAINTAINER]
