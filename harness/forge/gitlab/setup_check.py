"""What `harness bot --check` finds out about a project on GitLab. Every call here is a GET."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from urllib.parse import quote, urlsplit

from harness.base.errors import InputError
from harness.base.text import gist, some
from harness.ci import branches, names
from harness.ci import gitlab as ci
from harness.ci.jobs import TOKEN_ENVIRONMENT
from harness.ci.matrix import Matrix
from harness.config.ci import Role
from harness.forge.gitlab import payloads, safety
from harness.forge.gitlab.api import PAGE, TOKEN, Api, Missing
from harness.forge.interface import Forge, Refused, Repository
from harness.forge.values import Finding, Grade

#: A token that ends within this many days gets a warning.
EXPIRY_DAYS = 14
#: Of the runners that have a job's tags, this many are looked at.
MAX_RUNNERS = 20
#: The logs of this many recent GPU jobs are searched, each in its first bytes.
MAX_LOGS, MAX_LOG_BYTES = 10, 2**20

_FIX_ACCESS = (
    "a project's access token can't be a member of another project; "
    "use a group's access token, or an account that is a member of both"
)
_FIX_SCHEDULE = (
    "start the rules of each with: "
    "{if: '$CI_PIPELINE_SCHEDULE_DESCRIPTION =~ /^harness / || $HARNESS_TASK', when: never}"
)

#: A finding without its topic: the grade, the message and the fix.
_Remarks = Iterator[tuple[Grade, str, str]]


@dataclass
class SetupCheck:
    """One look at a project. What several of its parts need is asked for only once."""

    forge: Forge
    api: Api
    project: payloads.Project
    repo: Repository
    target: str
    matrix: Matrix

    def findings(self) -> list[Finding]:
        """Return what every part finds. One that GitLab refuses to answer is a warning."""
        parts: list[tuple[str, str, Callable[[], _Remarks]]] = [
            ("token", "the token's scopes", self._token),
            ("token", "the CI variables", self._token_variable),
            ("rights", "the role", self._role),
            ("rights", "the CI file", self._ci_file),
            ("rights", "the source of harness", self._install),
            ("protection", "the target", self._target),
            ("protection", "the bot's branches", self._state),
            ("protection", "the caches", self._caches),
            ("protection", "the pipelines of forks", self._forks),
            ("runners", "the runners", self._runners),
            ("runners", "the GPU locks", self._gpu_locks),
            ("schedules", "the schedules", self._schedules),
        ]
        found = []
        for topic, subject, part in parts:
            try:
                for grade, message, fix in part():
                    found.append(Finding(grade, topic, message, fix))
            except Refused as error:
                message = f"{subject} could not be checked: {error.message}"
                found.append(Finding(Grade.WARNING, topic, message, error.fix))
        return found

    @property
    def _root(self) -> str:
        return f"/projects/{self.project.id}"

    @cached_property
    def _rules(self) -> list[payloads.ProtectedBranch]:
        return self.api.get_all(f"{self._root}/protected_branches", list[payloads.ProtectedBranch])

    @cached_property
    def _variables(self) -> list[payloads.Variable]:
        return self.api.get_all(f"{self._root}/variables", list[payloads.Variable])

    @cached_property
    def _lint(self) -> payloads.Lint:
        path = f"{self._root}/ci/lint"
        return self.api.get(path, payloads.Lint, content_ref=self.target, include_jobs="true")

    @property
    def _has_watch(self) -> bool:
        return bool(self.matrix.watched_lock_ids())

    # The token and its rights

    def _token(self) -> _Remarks:
        token = self.api.get("/personal_access_tokens/self", payloads.Token)
        if "api" in token.scopes:
            yield Grade.OK, "the token has the scope api", ""
        else:
            fix = "make one with the scopes api and write_repository"
            yield Grade.PROBLEM, "the token lacks the scope api", fix
        today = datetime.fromtimestamp(self.forge.now(), UTC).date()
        if token.expires_at and (token.expires_at - today).days <= EXPIRY_DAYS:
            yield Grade.WARNING, f"the token expires on {token.expires_at}", "rotate it"

    def _token_variable(self) -> _Remarks:
        """Check what keeps the token from other jobs, if the project's CI variables hold it."""
        copies = [variable for variable in self._variables if variable.key == TOKEN]
        if not all(one.protected and one.environment_scope == TOKEN_ENVIRONMENT for one in copies):
            message = f"the CI variable {TOKEN} reaches jobs that run other people's code"
            yield Grade.PROBLEM, message, f"protect it, and scope it to {TOKEN_ENVIRONMENT}"
        if copies or safety.runs_in_ci_of(self.project):
            me, role_of = self.forge.me(), self.forge.role_of
            yield from _problem_in(lambda: safety.check_variables(self.project, me, role_of))
            rules = self._rules
            yield from _problem_in(lambda: safety.check_build_rules(rules))

    def _role(self) -> _Remarks:
        me = self.forge.me()
        if (role := self.forge.role_of(me)) and role.is_at_least(Role.MAINTAINER):
            yield Grade.OK, f"{me.name} has the role {role.title()}", ""
        else:
            fix = "give the token's user the Maintainer role"
            yield Grade.PROBLEM, f"{me.name} is no Maintainer of the project", fix
        if self._has_watch and self.project.issues_access_level == "disabled":
            message = "the project has no issues, so the watch can't open one"
            yield Grade.WARNING, message, "turn them on under Settings > General"

    def _ci_file(self) -> _Remarks:
        """Have GitLab read the target's CI file as the bot, in whose name every build runs."""
        name = self.forge.me().name
        for error in self._lint.errors:
            fix = _FIX_ACCESS if payloads.is_denied_include(error) else "correct the CI file"
            message = f"{name} can start no pipeline for {self.target}: {gist(error, 300)}"
            yield Grade.PROBLEM, message, fix
        if not self._lint.errors:
            yield Grade.OK, f"{name} can read all that the CI file includes", ""

    def _install(self) -> _Remarks:
        """Check that a build's job token, which has the bot's rights, can fetch the harness."""
        path = _project_in(self.matrix.settings.install or "", self.project)
        if path is None:
            return
        name = self.forge.me().name
        try:
            self.api.call("get", f"/projects/{quote(path, safe='')}/repository/tree", per_page=1)
        except Refused:
            message = f"{name} can't read {path}, so no build can install harness"
            yield Grade.PROBLEM, message, _FIX_ACCESS
        else:
            yield Grade.OK, f"{name} can read {path}, from which jobs install harness", ""

    # Protection

    def _target(self) -> _Remarks:
        path = f"{self._root}/repository/branches/{quote(self.target, safe='')}"
        branch, name = self.api.get(path, payloads.Branch), self.forge.me().name
        if not branch.can_push:
            message = f"{name} may not push to {self.target}, so nothing can land"
            yield Grade.PROBLEM, message, f"allow that {safety.WHERE}"
        elif not branch.protected:
            message = f"{self.target} is not protected, so Developers can push past the queue"
            yield Grade.WARNING, message, f"protect it {safety.WHERE}"
        else:
            yield Grade.OK, f"{self.target} is protected, and {name} may push to it", ""

    def _state(self) -> _Remarks:
        yield from _problem_in(lambda: safety.check_job_tokens(self.project))
        rules, me = self._rules, self.forge.me()
        if safety.protects_state(rules):
            problems = list(_problem_in(lambda: safety.check_state_rules(rules, me)))
            message = f"only Maintainers can write {branches.STATE}"
        else:
            problems = list(_problem_in(lambda: safety.check_state_is_absent(self.repo)))
            message = f"the bot will protect {branches.STATE} when it first runs"
        yield from problems or [(Grade.OK, message, "")]

    def _caches(self) -> _Remarks:
        if self.matrix.project.config.gitlab.trust_caches:
            message = "landings and the default branch use caches that tried code can write"
            yield Grade.WARNING, message, "remove 'trust-caches', unless you trust all of it"
        for key in sorted({one.key for one in self._variables} & {ci.CACHE_POLICY, "GIT_STRATEGY"}):
            message = f"the CI variable {key} overrides what keeps tried code's files from landings"
            yield Grade.WARNING, message, "delete it under Settings > CI/CD > Variables"

    def _forks(self) -> _Remarks:
        if self.project.ci_allow_fork_pipelines_to_run_in_parent_project:
            yield (
                Grade.WARNING,
                "a member can run a fork's CI file on this project's runners, without a try",
                "set ci_allow_fork_pipelines_to_run_in_parent_project to false, through the API",
            )

    # Runners

    def _runners(self) -> _Remarks:
        """Look for a runner for each set of tags that GitLab finds on the jobs of the builds."""
        if self._lint.errors:
            yield Grade.WARNING, "the runners can't be checked without a valid CI file", ""
            return
        patterns = (f"{names.PREFIX}*", *self.matrix.settings.required)
        by_tags: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for job in self._lint.jobs or ():
            if any(names.matches(pattern, job.name) for pattern in patterns):
                by_tags[tuple(sorted(job.tag_list or ()))].append(job.name)
        if not by_tags:
            message = f"the CI file of {self.target} has none of the jobs that a build needs"
            yield Grade.PROBLEM, message, "run `harness ci`, and merge what it writes"
        for tags, jobs in by_tags.items():
            yield from self._runners_for(tags, jobs)

    def _runners_for(self, tags: Sequence[str], jobs: Sequence[str]) -> _Remarks:
        which = f"the jobs tagged {', '.join(tags)}" if tags else "the jobs without tags"
        if any("$" in tag for tag in tags):
            yield Grade.WARNING, f"the runners for {which} depend on a variable", ""
            return
        query = {"status": "online", "paused": "false", "per_page": MAX_RUNNERS + 1}
        query |= {"tag_list": ",".join(tags)} if tags else {}
        listed = self.api.get(f"{self._root}/runners", list[payloads.Runner], **query)
        runners = [self.api.get(f"/runners/{one.id}", payloads.Runner) for one in listed]
        willing = [runner for runner in runners if tags or runner.run_untagged]
        usable = [
            runner
            for runner in willing
            if not runner.is_protected or safety.protects_builds(self._rules)
        ]
        if usable:
            yield Grade.OK, f"{_name(usable[0])} is online for {which}", ""
        elif len(listed) > MAX_RUNNERS:
            yield Grade.WARNING, f"none of the first {len(listed)} runners takes {which}", ""
        elif willing:
            message = f"the runners for {which} are protected, and the build branches are not"
            yield Grade.PROBLEM, message, "protect both, or neither"
        else:
            message = f"no runner is online for {which}, such as {jobs[0]}"
            yield Grade.PROBLEM, message, "start one, or change the jobs' tags in harness.yaml"
        if tags and any(map(_is_gpu_job, jobs)):
            for runner in [runner for runner in usable if runner.run_untagged]:
                message = f"{_name(runner)} is for GPU jobs, but takes any job without tags too"
                yield Grade.WARNING, message, "turn off its setting 'Run untagged jobs'"

    def _gpu_locks(self) -> _Remarks:
        """Read in the latest GPU jobs' logs what the API does not show: the runner's volumes."""
        recent = self.api.get(f"{self._root}/jobs", list[payloads.Job], per_page=PAGE)
        ran = [(job, job.runner) for job in recent if job.runner and _is_gpu_job(job.name)]
        warned = set()
        for job, runner in ran[:MAX_LOGS]:
            if runner.id not in warned and self._has_logged(job, f"warning: {ci.NO_GPU_LOCKS}"):
                warned.add(runner.id)
                yield (
                    Grade.WARNING,
                    f"jobs on {_name(runner)} each take its GPUs for their own: see {job.web_url}",
                    'add "/tmp/harness-gpu-locks:/tmp/harness-gpu-locks" to its volumes',
                )

    def _has_logged(self, job: payloads.Job, text: str) -> bool:
        try:
            log = b"".join(self.api.download(f"{self._root}/jobs/{job.id}/trace", MAX_LOG_BYTES))
        except Missing:
            return False
        return text.encode() in log

    # Schedules

    def _schedules(self) -> _Remarks:
        path, tasks = f"{self._root}/pipeline_schedules", set()
        for listed in self.api.get_all(path, list[payloads.Schedule], scope="active"):
            schedule = self.api.get(f"{path}/{listed.id}", payloads.Schedule)
            if task := _task_of(schedule):
                tasks.add(task)
                yield from self._other_jobs(schedule)
        if self._has_watch and ci.WATCH_TASK not in tasks:
            fix = f"add a pipeline schedule with the description 'harness {ci.WATCH_TASK}'"
            yield Grade.WARNING, "no schedule runs the watched suites", fix

    def _other_jobs(self, schedule: payloads.Schedule) -> _Remarks:
        """Name the project's own jobs in a schedule's last pipeline. Each may be a deployment."""
        which = f"the schedule '{gist(schedule.description)}'"
        if schedule.last_pipeline is None:
            message = f"{which} has not run yet, and will start each job whose rules admit it"
            yield Grade.WARNING, message, f"if you have jobs of your own, {_FIX_SCHEDULE}"
            return
        jobs = {job.name for job in self.forge.jobs(schedule.last_pipeline.id)}
        if others := sorted(name for name in jobs if not name.startswith(names.PREFIX)):
            yield Grade.WARNING, f"{which} also starts your jobs: {some(others)}", _FIX_SCHEDULE
        else:
            yield Grade.OK, f"{which} starts no job of your own", ""


def _problem_in(check: Callable[[], None]) -> _Remarks:
    """Yield the error with which a check would stop the bot, if there is one."""
    try:
        check()
    except Refused:
        raise
    except InputError as error:
        yield Grade.PROBLEM, error.message, error.fix


def _project_in(source: str, beside: payloads.Project) -> str | None:
    """Return the project that jobs clone harness from, if they do so with the bot's rights.

    That is one on the same server as `beside`, unless the address has a login of its own.
    """
    server = beside.web_url.removesuffix(beside.path_with_namespace)
    found = re.fullmatch(r"git\+https?://(?:([^/]*)@)?([^/@]+)/([^@#]+)([@#].*)?", source)
    if not found or (found[1] and "CI_JOB_TOKEN" not in found[1]):
        return None
    own = urlsplit(server)
    if found[2] != own.netloc and not re.search(r"\$\{?CI_SERVER_(HOST|FQDN)", found[2]):
        return None
    path = f"/{found[3]}".removeprefix(own.path).removesuffix("/").removesuffix(".git")
    return None if "$" in path else path


def _task_of(schedule: payloads.Schedule) -> str | None:
    named = {one.value for one in schedule.variables if one.key == ci.TASK}
    tasks = (one for one in ci.TASKS if one in named or schedule.description == f"harness {one}")
    return next(tasks, None)


def _is_gpu_job(name: str) -> bool:
    lock_id = names.lock_id_of(name)
    return lock_id is not None and lock_id.cuda is not None


def _name(runner: payloads.Runner) -> str:
    return f"runner {runner.id}" + (f" ({gist(runner.description)})" if runner.description else "")
