"""What `harness bot --check` finds out about a repository on GitHub. It only reads.

Much of a repository's settings is shown to admins alone. What the token may not see is a warning.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec import Struct

from harness.base.errors import InputError
from harness.base.text import gist, some
from harness.ci import branches
from harness.ci.github import own, workflows
from harness.ci.jobs import TOKEN_ENVIRONMENT
from harness.ci.matrix import Matrix
from harness.ci.plan import tags_of
from harness.config import GitHub
from harness.forge.github import payloads, safety
from harness.forge.github.api import Api
from harness.forge.interface import Refused, Repository
from harness.forge.values import Finding, Grade, User

#: The rules that stop the bot's push of a merge commit to the target, and its build branches.
_STOP_LANDING = (
    *("update", "pull_request", "merge_queue"),
    *("required_linear_history", "required_signatures", "required_deployments"),
    # The checks of a dispatched run don't count towards these.
    *("required_status_checks", "workflows", "code_scanning"),
)
_STOP_BUILDS = (*_STOP_LANDING, "creation", "deletion")
_OWN_TOKEN = "give the bot a token of its own, as docs/github.md describes"


class _Ruleset(Struct, frozen=True):
    name: str
    current_user_can_bypass: str = "never"


class _Workflow(Struct, frozen=True):
    path: str
    state: str


class _Runner(Struct, frozen=True):
    status: str
    labels: tuple[payloads.Named, ...]


class _Environment(Struct, frozen=True):
    deployment_branch_policy: dict[str, bool] | None = None


def check(
    api: Api, root: str, me: User, repo: Repository, target: str, matrix: Matrix
) -> list[Finding]:
    """Return the findings on the token's rights, the protection of branches and the runners."""
    assert isinstance(matrix.settings, GitHub)
    setup = _Setup(api, root, me, repo, target, matrix, matrix.settings)
    parts: list[tuple[str, str, Callable[[], Iterator[Finding]]]] = [
        ("rights", "the pull requests and the settings", setup.rights),
        ("protection", "the rules of the branches", setup.protection),
    ]
    if not matrix.settings.statuses:
        parts += [
            ("workflows", "the workflows", setup.workflows),
            ("runners", "the runners", setup.runners),
        ]
        parts += [("runners", "which forks need approval", setup.forks)]
    if matrix.settings.token:
        parts += [("token", f"the environment {TOKEN_ENVIRONMENT}", setup.environment)]
    findings: list[Finding] = []
    for topic, what, part in parts:
        try:
            findings.extend(part())
        except Refused as error:
            is_needed = topic in ("rights", "workflows")
            message = f"this token can't see {what} ({gist(error.message, 150)})"
            fix = error.fix if is_needed else "look yourself, or check once with an admin's token"
            findings.append(
                Finding(Grade.PROBLEM if is_needed else Grade.WARNING, topic, message, fix)
            )
    return findings


@dataclass(frozen=True)
class _Setup:
    """The parts of the check. Each yields its findings, and may raise `Refused`."""

    api: Api
    root: str
    me: User
    repo: Repository
    target: str
    matrix: Matrix
    settings: GitHub

    @property
    def _has_default_token(self) -> bool:
        return self.me.name == payloads.ACTIONS_USER

    def rights(self) -> Iterator[Finding]:
        response = self.api.call("GET", self.root)
        self.api.call("GET", f"{self.root}/pulls", per_page=1)
        yield Finding(Grade.OK, "rights", "it can read pull requests")
        scopes = response.headers.get("X-OAuth-Scopes")
        if self._has_default_token or (scopes is not None and "workflow" not in scopes):
            fix = _OWN_TOKEN if self._has_default_token else "add the scope workflow to the token"
            message = "it can't build or land a request that changes the workflows"
            yield Finding(Grade.WARNING, "rights", message, fix)
        is_watching = bool(self.matrix.watched_lock_ids())
        if is_watching and not self.api.decode(response, payloads.Repository).has_issues:
            message = "issues are turned off, so the watch can't keep one"
            yield Finding(Grade.PROBLEM, "rights", message, "turn them on under Settings > General")

    def protection(self) -> Iterator[Finding]:
        yield from self._landing()
        for branch in (branches.STATE, *branches.SAMPLE_BUILDS):
            if rulesets := self._stopping(branch, _STOP_BUILDS):
                message = f"the ruleset {some(rulesets)} keeps the bot from writing {branch}"
                fix = f"{safety.WHERE}, leave that branch out, or let the bot bypass it"
                yield Finding(Grade.PROBLEM, "protection", message, fix)
        try:
            safety.check_state_is_guarded(self.api, self.root, self.me, self.target)
        except Refused:
            raise
        except InputError as error:
            yield Finding(Grade.PROBLEM, "protection", error.message, error.fix)
        if self.settings.statuses and not self.settings.status_authors:
            message = "anyone with write access can set the statuses that decide a landing"
            fix = "name the account of your CI under 'status-authors'"
            yield Finding(Grade.WARNING, "protection", message, fix)

    def _landing(self) -> Iterator[Finding]:
        target = self.target
        branch = safety.find_branch(self.api, self.root, target)
        if rulesets := self._stopping(target, _STOP_LANDING):
            message = f"the ruleset {some(rulesets)} stops a landing on {target}; tries still work"
            fix = (
                _OWN_TOKEN if self._has_default_token else f"{safety.WHERE}, let the bot bypass it"
            )
            yield Finding(Grade.WARNING, "protection", message, fix)
        elif not (branch and branch.protected):
            message = (
                f"{target} is not protected, so anyone with write access can get round the bot"
            )
            fix = f"{safety.WHERE}, restrict its updates; then {_OWN_TOKEN}"
            yield Finding(Grade.WARNING, "protection", message, fix)
        elif safety.rules_of(self.api, self.root, target):
            yield Finding(
                Grade.OK, "protection", f"no ruleset keeps the bot from landing on {target}"
            )
        else:
            message = f"{target} has a classic rule, which does not show whether the bot may push"
            yield Finding(
                Grade.WARNING, "protection", message, "see that the bot is exempt from it"
            )

    def _stopping(self, branch: str, kinds: tuple[str, ...]) -> list[str]:
        """Return the names of the rulesets with such a rule for a branch that bind the bot."""
        rules = safety.rules_of(self.api, self.root, branch) or []
        numbers = dict.fromkeys(rule.ruleset_id for rule in rules if rule.type in kinds)
        found = [self.api.get(f"{self.root}/rulesets/{number}", _Ruleset) for number in numbers]
        free = ("always", "exempt")
        return [f"'{one.name}'" for one in found if one.current_user_can_bypass not in free]

    def workflows(self) -> Iterator[Finding]:
        listed = self.api.get_all(f"{self.root}/actions/workflows", list[_Workflow], "workflows")
        states = {workflow.path: workflow.state for workflow in listed}
        for name in (workflows.BUILD, *([workflows.BOT] if self.settings.bot_workflow else [])):
            state = states.get(f"{workflows.FOLDER}/{name}", "absent")
            if state == "active":
                yield Finding(Grade.OK, "workflows", f"{name} is active")
            else:
                fix = "run `harness ci`, merge its files, and enable the workflow under Actions"
                yield Finding(Grade.PROBLEM, "workflows", f"{name} is {state}", fix)
        tip = self.repo.heads()[self.target]
        for path in [] if self._has_default_token else states:
            if own.runs_on_build_branches(self.repo.read(tip, path) or ""):
                message = (
                    f"{path} runs on the bot's pushes, and would hand its secrets to tried code"
                )
                fix = "under its 'on: push:', list 'branches', or ignore 'bors/**'"
                yield Finding(Grade.WARNING, "workflows", message, fix)

    def runners(self) -> Iterator[Finding]:
        wanted = {tags_of(self.matrix, lock_id) for lock_id in self.matrix.lock_ids()}
        if not (self_hosted := sorted(tags for tags in wanted if "self-hosted" in tags)):
            yield Finding(Grade.OK, "runners", "no job asks for a self-hosted runner")
            return
        runners = self.api.get_all(f"{self.root}/actions/runners", list[_Runner], "runners")
        online = [{x.name.lower() for x in one.labels} for one in runners if one.status == "online"]
        for tags in self_hosted:
            labels = ", ".join(tags)
            if any({tag.lower() for tag in tags} <= has for has in online):
                yield Finding(Grade.OK, "runners", f"a runner with the labels {labels} is online")
            else:
                message = f"no runner of this repository with the labels {labels} is online"
                fix = "add one, unless your organization has one or starts them on demand"
                yield Finding(Grade.WARNING, "runners", message, fix)

    def forks(self) -> Iterator[Finding]:
        has_gpu = any(lock_id.cuda for lock_id in self.matrix.lock_ids())
        if not has_gpu or self.api.get(self.root, payloads.Repository).private:
            return
        path = f"{self.root}/actions/permissions/fork-pr-contributor-approval"
        if self.api.get(path, str, "approval_policy") == "all_external_contributors":
            yield Finding(Grade.OK, "runners", "the workflows of every fork need approval")
        else:
            message = "a fork can bring a workflow of its own, and run it on your GPU runners"
            fix = (
                "under Settings > Actions > General, require approval for all external contributors"
            )
            yield Finding(Grade.PROBLEM, "runners", message, fix)

    def environment(self) -> Iterator[Finding]:
        path = f"{self.root}/environments/{TOKEN_ENVIRONMENT}"
        policy, allowed = self.api.get(path, _Environment).deployment_branch_policy or {}, []
        # The other policy, for protected branches, admits all if none has a classic rule.
        if policy.get("custom_branch_policies"):
            path += "/deployment-branch-policies"
            allowed = self.api.get_all(path, list[payloads.Named], "branch_policies")
        default = self.api.get(self.root, payloads.Repository).default_branch
        if [pattern.name for pattern in allowed] == [default]:
            yield Finding(Grade.OK, "token", f"only {default} may use {TOKEN_ENVIRONMENT}")
        else:
            message = f"the environment {TOKEN_ENVIRONMENT} is not limited to the branch {default}"
            fix = "under Settings > Environments, select that branch alone, to keep the token safe"
            yield Finding(Grade.PROBLEM, "token", message, fix)
