"""Sorts the plan's jobs into workflows, and says what starts each workflow and each job.

GitHub counts a skipped job as passed. So the workflow of the required job listens to no event on
which that job would be skipped, and the label that releases GPU jobs has a workflow of its own.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from harness.ci import branches, names
from harness.ci.github import steps
from harness.ci.github.steps import expression
from harness.ci.jobs import TOKEN_ENVIRONMENT, WATCHING, Event, Job, Plan
from harness.ci.matrix import Matrix
from harness.ci.plan import plan_jobs
from harness.ci.yaml_text import Yaml
from harness.config import GitHub, Project

FOLDER = ".github/workflows"
#: The workflow that tests requests, and that the bot starts for its builds.
BUILD = "harness.yml"
BOT = "harness-bot.yml"
#: The input of `BUILD` that narrows a try. It has the paths of the locks, with spaces between.
LOCKS_INPUT = "locks"

_RELEASE_JOB, _WAKE_JOB = f"{names.PREFIX}release", f"{names.PREFIX}wake"
_BUILD_EVENTS = (
    *(Event.REQUEST, Event.DEFAULT_BRANCH, Event.STAGING),
    *(Event.TRY, Event.NAMED_TRY, Event.BISECT),
)
_WRITES = {
    names.BOT_JOB: {"actions": "write", "contents": "write", "pull-requests": "write"},
    names.PROPOSE_JOB: {"actions": "read", "contents": "write", "pull-requests": "write"},
    names.WATCH_JOB: {"actions": "read", "contents": "read", "issues": "write"},
}
_IS_DISPATCH = "github.event_name == 'workflow_dispatch'"
_ON_DEFAULT_BRANCH = (
    f"github.event_name != 'workflow_dispatch' || github.ref == {steps.DEFAULT_REF}"
)


def render(project: Project) -> dict[str, Yaml]:
    """Return each workflow that a project needs, by the name of its file."""
    settings = project.config.github or GitHub()
    if settings.statuses and not settings.bot_workflow:
        return {}
    settings = structs.replace(settings, install=project.config.github_install)
    renderer = _Renderer(plan_jobs(Matrix(project, settings), steps.SHARD), settings)
    workflows = {BOT: renderer.bot()}
    if not settings.statuses:
        workflows |= {
            BUILD: renderer.build(),
            "harness-gpu.yml": renderer.released(),
            "harness-watch.yml": renderer.watch(),
            "harness-bump.yml": renderer.bump(),
        }
    return {
        file: {"name": file.removesuffix(".yml"), **workflow}
        for file, workflow in workflows.items()
        if workflow["jobs"] and workflow["on"]
    }


@dataclass(frozen=True)
class _Renderer:
    """Writes the workflows of one plan."""

    plan: Plan
    settings: GitHub

    def build(self) -> Yaml:
        """Return the workflow for requests, the default branch and the bot's builds."""
        settings, planned = self.settings, self._jobs_for(_BUILD_EVENTS)
        jobs = {job.name: self._job(job, planned, _when_built(job)) for job in planned}
        for file in dict.fromkeys(settings.workflows):
            jobs[file] = {
                "name": file.rpartition(".")[0],
                "if": expression(f"!{_on_branch(branches.BISECT)}"),
                "permissions": {"contents": "read"},
                "uses": f"./{FOLDER}/{file}",
            }
            if names.REPORT_JOB in jobs:
                jobs[names.REPORT_JOB]["needs"].append(self._ids[file])
        if jobs and settings.bot_workflow:
            # No event tells of the end of a run that the default token has started.
            wake = self._bare_job(_WAKE_JOB, f"always() && {_IS_DISPATCH}", steps.wake_step(BOT))
            order = {"needs": [self._ids[name] for name in jobs]}
            jobs[_WAKE_JOB] = {**order, **wake, "permissions": {"actions": "write"}}
        locks = {"description": "For a try, the locks to run", "type": "string", "default": ""}
        pushed = [settings.default_branch] if settings.default_branch else ["main", "master"]
        triggers: Yaml = {"workflow_dispatch": {"inputs": {LOCKS_INPUT: locks}}}
        if self._jobs_for([Event.REQUEST]):
            triggers |= {"pull_request": {}, "merge_group": {}, "push": {"branches": pushed}}
            triggers |= _schedule(settings.schedules.cache)
        # A new run cancels a waiting one of its group, so only a request's runs share a group.
        # Its name must differ from what a called workflow makes of `github.workflow` and the ref.
        is_request = "github.event_name == 'pull_request'"
        group = f"harness-build-{expression(f'{is_request} && github.ref || github.run_id')}"
        return self._workflow(triggers, jobs, {"group": group, "cancel-in-progress": True})

    def released(self) -> Yaml:
        """Return the workflow that runs the GPU jobs for a label, and to fill their caches."""
        settings, planned = self.settings, self._jobs_for([Event.RELEASED])
        is_released = "github.event_name == 'schedule'"
        triggers = _schedule(settings.schedules.cache)
        if settings.label:
            is_released += f" || github.event.label.name == '{settings.label}'"
            triggers["pull_request"] = {"types": ["labeled"]}
        gate = self._bare_job(_RELEASE_JOB, is_released, steps.release_step(settings.try_role))
        jobs = {_RELEASE_JOB: gate} if planned else {}
        for job in planned:
            when = f"needs.{self._ids[_RELEASE_JOB]}.result != 'skipped'" if job.is_final else ""
            jobs[job.name] = self._job(job, planned, when, after=[_RELEASE_JOB])
        if planned:
            # Any other label starts a run too, whose skipped check would replace a red one.
            name = f"({is_released}) && '{names.GPU_REPORT_JOB}' || 'not released'"
            jobs[names.GPU_REPORT_JOB]["name"] = expression(name)
        group = f"harness-gpu-{expression('github.ref')}-{expression('github.event.label.name')}"
        return self._workflow(triggers, jobs, {"group": group, "cancel-in-progress": True})

    def watch(self) -> Yaml:
        """Return the workflow of the watched suites, whose new releases may save no cache."""
        planned = [
            replace(job, needs_history=job.needs_history or bool(job.lock_id))
            for job in self._jobs_for([Event.WATCH_SCHEDULE])
        ]
        return self._scheduled("watch", planned, {"env": {WATCHING: "1"}})

    def bump(self) -> Yaml:
        """Return the workflow that upgrades the locks and proposes them."""
        return self._scheduled("bump", self._jobs_for([Event.BUMP_SCHEDULE]), {})

    def _scheduled(self, task: str, planned: Sequence[Job], more: Yaml) -> Yaml:
        triggers = {**_schedule(getattr(self.settings.schedules, task)), "workflow_dispatch": {}}
        jobs = {
            job.name: self._job(
                job, planned, _ON_DEFAULT_BRANCH if job.needs_token else "", may_save_cache=False
            )
            for job in planned
        }
        return self._workflow(triggers, jobs, {"group": f"harness-{task}"}, more)

    def bot(self) -> Yaml:
        """Return the workflow in which each run is one poll of the bot."""
        settings = self.settings
        triggers: Yaml = {"issue_comment": {"types": ["created"]}, "workflow_dispatch": {}}
        has_command = f"contains(github.event.comment.body, '{settings.trigger.lstrip('@')}')"
        reasons = [
            f"({_ON_DEFAULT_BRANCH})",
            "(github.event_name != 'issue_comment' || "
            f"(github.event.issue.pull_request && {has_command}))",
        ]
        if settings.statuses:
            triggers["status"] = {}
            reasons.append("(github.event_name != 'status' || github.event.state != 'pending')")
        else:
            # A push to a request starts this run, and must cancel its approval, try and label.
            triggers["workflow_run"] = {"workflows": ["harness"], "types": ["requested"]}
            is_push = "github.event.workflow_run.event == 'pull_request'"
            reasons.append(f"(github.event_name != 'workflow_run' || {is_push})")
        planned = self._jobs_for([Event.BOT_SCHEDULE]) if settings.bot_workflow else []
        jobs = {job.name: self._job(job, planned, " && ".join(reasons)) for job in planned}
        return self._workflow(triggers | _schedule(settings.schedules.bot), jobs, None)

    def _jobs_for(self, events: Collection[Event]) -> list[Job]:
        return [job for job in self.plan.jobs if any(event in events for event in job.events)]

    @cached_property
    def _ids(self) -> dict[str, str]:
        """The id of each job by its name or file. An id has only ASCII letters, digits, - and _."""
        own = dict.fromkeys(self.settings.workflows)
        ids: dict[str, str] = {}
        for name in [*(job.name for job in self.plan.jobs), _RELEASE_JOB, _WAKE_JOB, *own]:
            plain = re.sub(r"[^a-z0-9-]", "_", name.lower().replace(":", "-"))[:80]
            plain = plain.removeprefix("harness-") if name not in own else f"own-{plain}"
            plain = plain if plain[0].isalpha() else f"_{plain}"
            ids[name] = f"{plain}-{len(ids)}" if plain in ids.values() else plain
        return ids

    def _workflow(
        self, triggers: Yaml, jobs: Yaml, concurrency: Yaml | None, more: Yaml | None = None
    ) -> Yaml:
        return {
            "on": triggers,
            "permissions": {},
            **({"concurrency": concurrency} if concurrency else {}),
            "defaults": {"run": {"shell": "bash"}},
            **(more or {}),
            "jobs": {self._ids[name]: job for name, job in jobs.items()},
        }

    def _bare_job(self, name: str, condition: str, step: Yaml) -> Yaml:
        """Return a job of one step, which checks nothing out."""
        return {
            "name": name,
            "if": expression(condition),
            "runs-on": list(self.settings.runs_on),
            "timeout-minutes": 10,
            "permissions": {"contents": "read"},
            "steps": [step],
        }

    def _job(
        self,
        job: Job,
        beside: Sequence[Job],
        condition: str,
        after: Sequence[str] = (),
        may_save_cache: bool = True,
    ) -> Yaml:
        """Return one of the jobs `beside`, which make up a workflow. It waits for `after` too."""
        keys: Yaml = {"name": job.name}
        if job.shards > 1:
            keys["name"] += f" {expression('matrix.shard')}/{job.shards}"
            shards = list(range(1, job.shards + 1))
            keys["strategy"] = {"fail-fast": False, "matrix": {"shard": shards}}
        needs = [*after, *(other.name for other in beside if other.name in (job.needs or ()))]
        if needs:
            keys["needs"] = [self._ids[name] for name in needs]
        if job.is_final:
            condition = f"always() && ({condition})" if condition else "always()"
        if condition:
            keys["if"] = expression(condition)
        keys["runs-on"] = list(job.tags or self.settings.runs_on)
        if image := self.plan.image if job.image is None else job.image:
            has_gpu = job.lock_id and job.lock_id.cuda
            keys["container"] = {"image": image, **({"options": "--gpus all"} if has_gpu else {})}
        keys |= {"timeout-minutes": steps.minutes(job), **self._rights(job)}
        if job.name == names.BOT_JOB:
            # A group of the job's is joined only if its `if` holds. A poll that is cancelled while
            # it waits loses nothing, since each one reads all that is new.
            keys["concurrency"] = {"group": "harness-bot"}
        called = [self._ids[file] for file in dict.fromkeys(self.settings.workflows)]
        return keys | {
            "steps": steps.steps_of(job, self.plan, self.settings, may_save_cache, called)
        }

    def _rights(self, job: Job) -> Yaml:
        if not job.needs_token:
            return {"permissions": {"contents": "read"}}
        if self.settings.token:
            return {"permissions": {"contents": "read"}, "environment": TOKEN_ENVIRONMENT}
        if self.settings.statuses:
            return {
                "permissions": {"contents": "write", "pull-requests": "write", "statuses": "read"}
            }
        return {"permissions": _WRITES[job.name]}


def _when_built(job: Job) -> str:
    """Return the condition of a job in the workflow `BUILD`. Only a try can be narrowed."""
    on_try, on_bisect = _on_branch(branches.TRY), _on_branch(branches.BISECT)
    if job.name == names.REPORT_JOB:
        return f"!{on_bisect}"
    is_named = f"contains(inputs.{LOCKS_INPUT}, '{job.lock_id.path}')" if job.lock_id else ""
    is_wanted = f" && (inputs.{LOCKS_INPUT} == '' || {is_named})" if is_named else ""
    conditions = {
        Event.REQUEST: f"!{on_try} && !{on_bisect}",
        Event.STAGING: "" if Event.REQUEST in job.events else _on_branch(branches.STAGING),
        Event.TRY: f"{on_try}{is_wanted}",
        Event.NAMED_TRY: f"{on_try} && {is_named}",
        Event.BISECT: f"{on_bisect} && {is_named}",
    }
    return " || ".join(f"({text})" for event in job.events if (text := conditions.get(event)))


def _on_branch(prefix: str) -> str:
    return f"startsWith(github.ref, 'refs/heads/{prefix}')"


def _schedule(cron: str) -> Yaml:
    return {"schedule": [{"cron": cron}]} if cron else {}
