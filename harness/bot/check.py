"""`harness bot --check`: tests a set-up, and changes nothing on the forge."""

from collections.abc import Iterator

from harness.base.errors import InputError
from harness.bot.context import read_matrix
from harness.bot.poll import OpenRepository, fetch_state
from harness.ci import branches
from harness.config import CONFIG_NAME
from harness.forge.interface import Forge, Refused, Repository
from harness.forge.values import Finding, Grade


def check(forge: Forge, open_repo: OpenRepository, target: str | None) -> Iterator[Finding]:
    """Yield the findings on a set-up. One that leaves nothing more to find out is the last."""
    topic = "token"
    try:
        me, project = forge.me(), forge.project()
        yield Finding(Grade.OK, topic, f"it is {me.name}'s, and sees {project.url}")
        topic = "settings"
        with open_repo(forge.remote(project)) as repo:
            yield from _check_repository(forge, repo, target or project.default_branch or "")
    except InputError as error:
        yield Finding(Grade.PROBLEM, topic, error.message, error.fix)


def _check_repository(forge: Forge, repo: Repository, target: str) -> Iterator[Finding]:
    heads, _ = fetch_state(repo, target)
    matrix = read_matrix(forge, repo, target, heads[target])
    required = matrix.required_jobs()
    yield Finding(Grade.OK, "settings", f"{CONFIG_NAME} on {target} requires {', '.join(required)}")
    try:
        repo.check_push(heads[target], f"{branches.STAGING}0")
        yield Finding(Grade.OK, "rights", "it can fetch and push")
    except Refused as error:
        yield Finding(Grade.PROBLEM, "rights", error.message, "give the token write access")
    try:
        forge.role_of(forge.me())
    except Refused as error:
        yield Finding(Grade.PROBLEM, "rights", error.message, "let it read the members' roles")
    yield from forge.configured(matrix.settings).check_setup(repo, target, matrix)
