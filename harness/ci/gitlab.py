"""Renders the plan of jobs for GitLab, as one file that the project's `.gitlab-ci.yml` includes.

Tried code brings its own CI file, and runs in the bot's name. So it can write every cache of the
project, and whatever a runner keeps between jobs. A job therefore starts cold unless one of its
rules says that nothing hangs on its result. A project that replaces the rules gets the safe case.
"""

import math
import os
import re
import time
from datetime import datetime
from typing import assert_never

from harness.base.errors import Exit, InputError
from harness.base.files import read_text, write_all
from harness.ci import branches, names, trailers
from harness.ci.jobs import TOKEN_ENVIRONMENT, WATCHING, Artifacts, Cache, Event, Job, Plan
from harness.ci.matrix import Matrix
from harness.ci.plan import plan_jobs
from harness.ci.yaml_text import HEADER, Yaml, dump
from harness.config import CONFIG_NAME, Project
from harness.model import LockId

CI_FILE = ".gitlab-ci.yml"
JOBS_FILE = ".gitlab/harness.yml"
INCLUDE = f"include:\n  - local: {JOBS_FILE}\n"
#: A job whose value of this variable is `push` fills its cache, and reads none.
CACHE_POLICY = "HARNESS_CACHE_POLICY"
#: A schedule is described as `harness TASK`, or else has its task in this variable.
TASK = "HARNESS_TASK"
WATCH_TASK, BUMP_TASK, BOT_TASK = TASKS = ("nightly", "bump", "bot")
#: A GPU job logs this if it can't share its GPUs with the other jobs of its runner.
NO_GPU_LOCKS = "this container has no folder of GPU locks, and other jobs run beside it"

#: The hidden job that every other one extends.
_BASE = ".harness"
#: GitLab sets this variable only in a job that has shards.
_SHARD = "${CI_NODE_INDEX:-1}"
_SHARDS = "$CI_NODE_TOTAL"
#: GitLab's default time limit for a job, in seconds.
_JOB_TIMEOUT = 3600.0

_COLD = {"GIT_STRATEGY": "clone", CACHE_POLICY: "push"}
_WARM = {CACHE_POLICY: "pull-push"}
#: The pipelines of these events decide no landing, and hold no token.
_WARM_EVENTS = (Event.REQUEST, Event.TRY, Event.NAMED_TRY, Event.BISECT)
#: This line keeps a cold job from the packages on a runner's volume, which tried code writes too.
_LEAVE_RUNNERS_CACHES = (
    f'test "${CACHE_POLICY}" != push || export UV_CACHE_DIR="$PWD/.harness/cold/uv" '
    'PIXI_CACHE_DIR="$PWD/.harness/cold/pixi"'
)

#: These variables hold a job's `out`, in two parts, since GitLab can't expand `_SHARD` in one.
_OUT, _OUT_HAS_SHARD = "HARNESS_JOB_OUT", "HARNESS_JOB_OUT_HAS_SHARD"
#: These lines make a job that fails at any later line write its exit code, and end with it.
_RECORD_EXIT = (
    f'harness_out="$PWD/${_OUT}${{{_OUT_HAS_SHARD}:+/{_SHARD}}}"',
    f"""test -z "${_OUT}" || trap 'code=$?; test $code = 0 || {{ mkdir -p "$harness_out" && """
    f"""echo $code > "$harness_out/{names.EXIT_FILE}"; }} || true; exit $code' EXIT""",
)
#: A new container has the folder only if it is mounted. The first job on a runner has the id 0.
#: The log shows this line too, and only its quotes tell it from the warning that it prints.
_CHECK_GPU_LOCKS = (
    'test -z "$CI_DISPOSABLE_ENVIRONMENT" || test "${CI_CONCURRENT_ID:-0}" = 0 || '
    f'test -d "${{HARNESS_GPU_LOCK_DIR:-/tmp/harness-gpu-locks}}" || echo warning: "{NO_GPU_LOCKS}"'
)


def matrix_of(project: Project) -> Matrix:
    """Return the matrix that the project's `gitlab` section asks for."""
    return Matrix(project, project.config.gitlab)


def current_branch() -> str:
    """Return the branch whose pipeline this process runs in, or "" if there is none."""
    return os.environ.get("CI_COMMIT_BRANCH", "")


def current_pipeline() -> int | None:
    """Return the id of the pipeline that this process runs in, or None if there is none."""
    number = os.environ.get("CI_PIPELINE_ID", "")
    return int(number) if number.isdecimal() else None


def time_left(now: float | None = None) -> float:
    """Return the seconds until the time limit of this process's job, or infinity outside a job."""
    if "GITLAB_CI" not in os.environ and "CI_JOB_TIMEOUT" not in os.environ:
        return math.inf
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
    settings = project.config.gitlab
    jobs = {_BASE: _base(plan, settings.stage)}
    jobs |= {job.name: _job(job, settings.trust_caches) for job in plan.jobs if _events(job)}
    return "\n".join([HEADER, *(dump({name: job}) for name, job in jobs.items())])


def _base(plan: Plan, stage: str) -> Yaml:
    return {
        "stage": stage,
        "image": plan.image,
        "variables": _COLD,
        "before_script": [*_RECORD_EXIT, _LEAVE_RUNNERS_CACHES, *plan.setup],
        "retry": {"max": plan.machine_retries, "exit_codes": [int(Exit.MACHINE)]},
    }


def _events(job: Job) -> list[Event]:
    """Return those of a job's events that GitLab has."""
    return [event for event in job.events if event is not Event.RELEASED]


def _job(job: Job, trusts_caches: bool) -> Yaml:
    keys = {"extends": _BASE, **_runner_keys(job), **_order_keys(job)}
    is_always_warm = trusts_caches and not job.needs_token
    if variables := _variables(job) | (_WARM if is_always_warm else {}):
        keys["variables"] = variables
    keys["rules"] = [_rule(job, event) for event in _events(job)]
    checks = [_CHECK_GPU_LOCKS] if job.lock_id and job.lock_id.cuda is not None else []
    # Left to `set -e`, the runner's bash would end with 1 whatever the command's code was.
    keys["script"] = [*checks, *job.before, f"{job.command} || exit $?", *job.after]
    if job.artifacts:
        keys["artifacts"] = _artifacts(job.artifacts)
    return keys


def _runner_keys(job: Job) -> Yaml:
    """Return the keys that say where a job runs, for how long, and what it finds there."""
    keys: Yaml = {}
    if job.image is not None:
        keys["image"] = job.image
    if job.tags:
        keys["tags"] = list(job.tags)
    keys["timeout"] = f"{math.ceil(job.timeout / 60)} minutes"
    if job.is_interruptible:
        keys["interruptible"] = True
    # The empty list turns off a default cache of the project's.
    keys["cache"] = _cache(job.cache) if job.cache else []
    if job.needs_token:
        keys["environment"] = {"name": TOKEN_ENVIRONMENT, "action": "prepare"}
    return keys


def _order_keys(job: Job) -> Yaml:
    """Return the keys that say what a job waits for, and what may run beside it."""
    keys: Yaml = {}
    if job.is_exclusive:
        keys["resource_group"] = job.name.replace(":", "-")
    if job.is_final:
        keys["stage"] = ".post"  # Every pipeline has this stage.
    if job.needs_token:
        # The variables of a dotenv report travel with the artifacts, and so stay out too.
        keys["needs"] = [{"job": name, "artifacts": False} for name in job.needs or ()]
    elif job.is_final:
        keys["dependencies"] = list(job.needs or ())  # `needs` could list only 50 jobs.
    elif job.needs is not None:
        keys["needs"] = list(job.needs)
    if job.shards > 1:
        keys["parallel"] = job.shards
    return keys


def _variables(job: Job) -> dict[str, str]:
    """Return the variables that a job has in every pipeline."""
    variables = dict(job.cache.variables) if job.cache else {}
    if job.needs_history:
        variables["GIT_DEPTH"] = "0"
    if job.out:
        variables[_OUT] = job.out.removesuffix(f"/{_SHARD}")
        if variables[_OUT] != job.out:
            variables[_OUT_HAS_SHARD] = "1"
    return variables


def _rule(job: Job, event: Event) -> Yaml:
    rule: Yaml = {"if": _condition(event, job.lock_id)}
    if job.is_final:
        rule["when"] = "always"
    if event is Event.WATCH_SCHEDULE:
        rule["variables"] = {WATCHING: "1", "GIT_DEPTH": "0"}
    elif job.cache and event in _WARM_EVENTS:
        rule["variables"] = _WARM
    return rule


def _cache(cache: Cache) -> Yaml:
    key = {"files": [cache.key_file], "prefix": "$CI_JOB_NAME_SLUG"}
    policy = "pull" if cache.is_read_only else f"${CACHE_POLICY}"
    return {"key": key, "paths": list(cache.folders), "when": "always", "policy": policy}


def _artifacts(artifacts: Artifacts) -> Yaml:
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
            return _on_schedule(WATCH_TASK)
        case Event.BUMP_SCHEDULE:
            return _on_schedule(BUMP_TASK)
        case Event.BOT_SCHEDULE:
            return _on_schedule(BOT_TASK)
        case Event.RELEASED:
            raise AssertionError(event)
        case _:
            assert_never(event)


def _on_schedule(task: str) -> str:
    """Return the condition for a schedule that names a task, in a variable or in its description.

    A project that forbids pipeline variables forbids those of a schedule too.
    """
    named = f'$CI_PIPELINE_SCHEDULE_DESCRIPTION == "harness {task}" || ${TASK} == "{task}"'
    return f'$CI_PIPELINE_SOURCE == "schedule" && ({named})'


def _on_branch(prefix: str) -> str:
    return f"$CI_COMMIT_BRANCH =~ /^{_escape(prefix)}.+/"


def _names_lock(lock_id: LockId) -> str:
    return f"$CI_COMMIT_MESSAGE =~ /{trailers.LOCK}:.{_escape(lock_id.path)}/"


def _escape(text: str) -> str:
    """Escape a branch or a lock's path for a regular expression between slashes."""
    return re.sub(r"[./+]", r"\\\g<0>", text)
