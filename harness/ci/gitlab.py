"""Renders the plan of jobs for GitLab, as one file that the project's `.gitlab-ci.yml` includes."""

import os
import re
import time
from datetime import datetime
from typing import Any, assert_never

import yaml

from harness.base.errors import Exit, InputError
from harness.base.files import read_text, write_all
from harness.ci import branches, trailers
from harness.ci.matrix import Matrix
from harness.ci.plan import Artifacts, Cache, Event, Job, Plan, plan_jobs
from harness.config import CONFIG_NAME, Project
from harness.model import LockId

CI_FILE = ".gitlab-ci.yml"
JOBS_FILE = ".gitlab/harness.yml"
INCLUDE = f"include:\n  - local: {JOBS_FILE}\n"
HEADER = f"# Written by `harness ci` from {CONFIG_NAME}. Edit that, and run it again.\n"
#: The jobs that need the token declare this environment, so that it can be kept from the rest.
ENVIRONMENT = "harness-bot"

#: The hidden job that every other one extends.
_BASE = ".harness"
#: GitLab sets this variable only in a job that has shards.
_SHARD = "${CI_NODE_INDEX:-1}"
_SHARDS = "$CI_NODE_TOTAL"
#: GitLab's default time limit for a job, in seconds.
_JOB_TIMEOUT = 3600.0

_Yaml = dict[str, Any]


def matrix_of(project: Project) -> Matrix:
    """Return the matrix that the project's `gitlab` section asks for."""
    return Matrix(project, project.config.gitlab)


def current_branch() -> str:
    """Return the branch whose pipeline this process runs in, or "" if there is none."""
    return os.environ.get("CI_COMMIT_BRANCH", "")


def time_left(now: float | None = None) -> float:
    """Return the seconds until the time limit of the job that this process runs in."""
    timeout = os.environ.get("CI_JOB_TIMEOUT", "")
    limit = float(timeout) if timeout.isdecimal() else _JOB_TIMEOUT
    try:
        started = datetime.fromisoformat(os.environ.get("CI_JOB_STARTED_AT", "")).timestamp()
    except ValueError:
        return limit
    # The start is by the server's clock, which may be ahead of the runner's.
    return limit - max((time.time() if now is None else now) - started, 0)


def update_files(project: Project, *, check: bool) -> list[str]:
    """Write `JOBS_FILE` if it is out of step and `CI_FILE` if it is absent, and name those written.

    With `check`, raise instead of writing. A file of the user's own is never overwritten.
    """
    root, rendered = project.root, render_jobs(project)
    present = read_text(root / JOBS_FILE) if (root / JOBS_FILE).exists() else None
    if present and not present.startswith(HEADER):
        raise InputError(f"{JOBS_FILE} was not written by `harness ci`", "rename it or delete it")
    outdated = {}
    if present != rendered:
        outdated[JOBS_FILE] = rendered
    if not (root / CI_FILE).exists():
        outdated[CI_FILE] = INCLUDE
    if check and outdated:
        name = next(iter(outdated))
        state = f"is out of step with {CONFIG_NAME}" if (root / name).exists() else "does not exist"
        raise InputError(f"{name} {state}", "harness ci")
    write_all({root / name: text for name, text in outdated.items()})
    return list(outdated)


def include_advice(project: Project, *, check: bool) -> str:
    """Return what to add to a `CI_FILE` that does not include the jobs, or "" if it does.

    With `check`, raise instead of advising.
    """
    if includes_jobs(read_text(project.root / CI_FILE)):
        return ""
    problem = f"{CI_FILE} does not include {JOBS_FILE}"
    if check:
        raise InputError(problem, f"add '- local: {JOBS_FILE}' under its 'include:'")
    return f"{problem}. Add:\n\n{INCLUDE}"


def includes_jobs(ci_text: str) -> bool:
    """Say whether the text of a `.gitlab-ci.yml` names `JOBS_FILE` outside a comment."""
    return bool(re.search(rf"^[^#\n]*{re.escape(JOBS_FILE)}", ci_text, re.MULTILINE))


def render_jobs(project: Project) -> str:
    """Return the text of `JOBS_FILE`. It depends on `harness.yaml` and `pixi.lock` alone."""
    plan = plan_jobs(matrix_of(project), _SHARD, _SHARDS)
    jobs = {_BASE: _base(plan, project.config.gitlab.stage)}
    jobs |= {job.name: _job(job) for job in plan.jobs if _events(job)}
    blocks = [
        yaml.dump({name: job}, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True)
        for name, job in jobs.items()
    ]
    return "\n".join([HEADER, *blocks])


class _Dumper(yaml.SafeDumper):
    """Writes YAML as people do: with indented lists, and without anchors."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _base(plan: Plan, stage: str) -> _Yaml:
    return {
        "stage": stage,
        "image": plan.image,
        "before_script": list(plan.setup),
        "retry": {"max": plan.machine_retries, "exit_codes": [int(Exit.MACHINE)]},
    }


def _events(job: Job) -> list[Event]:
    """Return those of a job's events that GitLab has."""
    return [event for event in job.events if event is not Event.RELEASED]


def _job(job: Job) -> _Yaml:
    keys = {"extends": _BASE, **_runner_keys(job), **_order_keys(job)}
    when = {"when": "always"} if job.is_final else {}
    keys["rules"] = [{"if": _condition(event, job.lock_id), **when} for event in _events(job)]
    # Left to `set -e`, the runner's bash would end with 1 whatever the command's code was.
    keys["script"] = [*job.before, f"{job.command} || exit $?", *job.after]
    if job.artifacts:
        keys["artifacts"] = _artifacts(job.artifacts)
    return keys


def _runner_keys(job: Job) -> _Yaml:
    """Return the keys that say where a job runs, and what it finds there."""
    keys: _Yaml = {}
    if job.image is not None:
        keys["image"] = job.image
    if job.tags:
        keys["tags"] = list(job.tags)
    if job.is_interruptible:
        keys["interruptible"] = True
    if job.cache:
        if job.cache.variables:
            keys["variables"] = dict(job.cache.variables)
        keys["cache"] = _cache(job.cache)
    if job.needs_history:
        keys.setdefault("variables", {})["GIT_DEPTH"] = "0"
    if job.needs_token:
        keys["environment"] = {"name": ENVIRONMENT, "action": "prepare"}
        keys["cache"] = []  # This turns off a default cache of the project's.
    return keys


def _order_keys(job: Job) -> _Yaml:
    """Return the keys that say what a job waits for, and what may run beside it."""
    keys: _Yaml = {}
    if job.is_exclusive:
        keys["resource_group"] = job.name.replace(":", "-")
    if job.is_final:
        # Every pipeline has this stage, and `needs` could list only 50 jobs.
        keys |= {"stage": ".post", "dependencies": list(job.needs or ())}
    elif job.needs is not None:
        keys["needs"] = list(job.needs)
    if job.shards > 1:
        keys["parallel"] = job.shards
    return keys


def _cache(cache: Cache) -> _Yaml:
    key = {"files": [cache.key_file], "prefix": "$CI_JOB_NAME_SLUG"}
    policy = {"policy": "pull"} if cache.is_read_only else {}
    return {"key": key, "paths": list(cache.folders), "when": "always", **policy}


def _artifacts(artifacts: Artifacts) -> _Yaml:
    reports = {"reports": {"junit": artifacts.junit}} if artifacts.junit else {}
    expiry = f"{artifacts.days_kept} days"
    return {"when": "always", "expire_in": expiry, "paths": [artifacts.folder], **reports}


def _condition(event: Event, lock_id: LockId | None) -> str:
    """Return the `if` of the rule that runs a job for an event."""
    match event:
        case Event.REQUEST:
            return '$CI_PIPELINE_SOURCE == "merge_request_event"'
        case Event.DEFAULT_BRANCH:
            return '$CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH'
        case Event.STAGING:
            return _on_branch(branches.STAGING)
        case Event.TRY if lock_id:
            names_no_lock = f"$CI_COMMIT_MESSAGE !~ /{trailers.LOCK}:/"
            return f"{_on_branch(branches.TRY)} && ({names_no_lock} || {_names_lock(lock_id)})"
        case Event.TRY:
            return _on_branch(branches.TRY)
        case Event.NAMED_TRY | Event.BISECT:
            assert lock_id
            branch = branches.BISECT if event is Event.BISECT else branches.TRY
            return f"{_on_branch(branch)} && {_names_lock(lock_id)}"
        case Event.WATCH_SCHEDULE:
            return _on_schedule("nightly")
        case Event.BUMP_SCHEDULE:
            return _on_schedule("bump")
        case Event.BOT_SCHEDULE:
            return _on_schedule("bot")
        case Event.RELEASED:
            raise AssertionError(event)
        case _:
            assert_never(event)


def _on_schedule(task: str) -> str:
    """Return the condition for a schedule that names a task, in a variable or in its description.

    A project that forbids pipeline variables forbids those of a schedule too.
    """
    named = f'$CI_PIPELINE_SCHEDULE_DESCRIPTION == "harness {task}" || $HARNESS_TASK == "{task}"'
    return f'$CI_PIPELINE_SOURCE == "schedule" && ({named})'


def _on_branch(prefix: str) -> str:
    return f"$CI_COMMIT_BRANCH =~ /^{_escape(prefix)}.+/"


def _names_lock(lock_id: LockId) -> str:
    return f"$CI_COMMIT_MESSAGE =~ /{trailers.LOCK}:.{_escape(lock_id.path)}/"


def _escape(text: str) -> str:
    """Escape a branch or a lock's path for a regular expression between slashes."""
    return re.sub(r"[./+]", r"\\\g<0>", text)
