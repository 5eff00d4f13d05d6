"""The steps of each job in a workflow."""

import math
from collections.abc import Sequence

from harness.base.errors import InputError
from harness.ci import names
from harness.ci.github.running import DEADLINE
from harness.ci.jobs import TOOL_FOLDER, Job, Plan
from harness.ci.yaml_text import Yaml
from harness.config import CONFIG_NAME, GitHub
from harness.config.ci import Role
from harness.runs.store import REPORT

#: Each action is pinned to a commit, which is that of the release beside it.
PINS = {
    "actions/checkout": ("3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1"),
    "actions/cache/restore": ("27d5ce7f107fe9357f9df03efb73ab90386fccae", "v5.0.5"),
    "actions/cache/save": ("27d5ce7f107fe9357f9df03efb73ab90386fccae", "v5.0.5"),
    "actions/upload-artifact": ("bbbca2ddaa5d8feaa63e36b76fdaad77386f024f", "v7.0.0"),
    "actions/download-artifact": ("3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"),
}
#: How a script spells its shard's number.
SHARD = "${SHARD:-1}"
#: The ref of the default branch, in an expression.
DEFAULT_REF = "format('refs/heads/{0}', github.event.repository.default_branch)"
#: The names of the uploads of all suites' jobs fit this pattern, and no others do.
_SUITE_UPLOADS = names.archive_name(f"{names.REPORTS_FOLDER}/py3.*")

#: The runner obeys any line of output that looks like a workflow command, unless it was told to
#: stop. The word that lets it go on is not exported, and stderr joins stdout to stay in order.
_STOP_COMMANDS = (
    "exec 2>&1",
    "stop=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \\n')",
    'echo "::stop-commands::$stop"',
)
_RESUME_COMMANDS = "printf '\\n::%s::\\n' \"$stop\""
#: The token goes to curl through a pipe, so that it is in no list of processes.
_CALL_API = "printf 'Authorization: Bearer %s' \"$TOKEN\" | curl -fsS --retry 3 -H @-"
_REPOSITORY = "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY"


def steps_of(
    job: Job, plan: Plan, settings: GitHub, may_save_cache: bool, called: Sequence[str]
) -> list[Yaml]:
    """Return a job's steps: the checkout, what it gets from other jobs, its script, its upload.

    `called` has the ids of the jobs that call the project's own workflows.
    """
    depth = {"fetch-depth": 0} if job.needs_history else {}
    steps = [_action("actions/checkout", "Check out", {"persist-credentials": False, **depth})]
    steps += _restore_cache(job) if job.cache else []
    steps += [] if job.needs_token else _downloads(job)
    steps.append(_script_step(job, plan, settings))
    if names.is_report_job(job.name):
        steps += _verdict_steps(called if job.name == names.REPORT_JOB else ())
    if job.out and job.artifacts:
        folder = _for_expressions(job, job.out)
        inputs = {"name": names.archive_name(folder), "path": folder, "overwrite": True}
        kept = {"retention-days": job.artifacts.days_kept}
        steps.append(_action("actions/upload-artifact", "Upload", inputs | kept, "!cancelled()"))
    if job.cache and may_save_cache and not job.cache.is_read_only:
        steps.append(_save_cache(job))
    return steps


def minutes(job: Job) -> int:
    """Return GitHub's limit for a job. It is that of the script, with time for the other steps."""
    return math.ceil(job.timeout / 60) + 10


def expression(text: str) -> str:
    """Return text in the brackets that make GitHub evaluate it."""
    return f"${{{{ {text} }}}}"


def _action(action: str, name: str, inputs: Yaml, condition: str = "") -> Yaml:
    when = {"if": expression(condition)} if condition else {}
    return {"name": name, **when, "uses": f"{action}@{PINS[action][0]}", "with": inputs}


def _for_expressions(job: Job, text: str) -> str:
    """Respell the shard for the inputs of an action, where no shell expands it."""
    return text.replace(SHARD, expression("matrix.shard") if job.shards > 1 else "1")


def _cache_keys(job: Job) -> list[str]:
    """Return the key that a job saves under, and then the beginnings of those that it takes.

    An entry never changes, so each run needs a key of its own.
    """
    assert job.cache and job.lock_id
    lock = names.archive_name(names.lock_folder(job.lock_id))
    any_shard = f"{lock}-{expression(f'hashFiles({job.cache.key_file!r})')}-"
    own_shard = _for_expressions(job, f"{any_shard}{SHARD}-")
    run = f"{expression('github.run_id')}-{expression('github.run_attempt')}"
    return [f"{own_shard}{run}", own_shard, any_shard]


def _cache_inputs(job: Job) -> Yaml:
    assert job.cache
    return {"path": _lines(*job.cache.folders), "key": _cache_keys(job)[0]}


def _restore_cache(job: Job) -> list[Yaml]:
    inputs = {**_cache_inputs(job), "restore-keys": _lines(*_cache_keys(job)[1:])}
    return [{"id": "cache", **_action("actions/cache/restore", "Restore the cache", inputs)}]


def _save_cache(job: Job) -> Yaml:
    """Return the step that saves the cache. A schedule runs on the default branch alone."""
    is_landed = f"github.event_name == 'push' && github.ref == {DEFAULT_REF}"
    is_first = f"{is_landed} && steps.cache.outputs.cache-matched-key == ''"
    condition = f"!cancelled() && (github.event_name == 'schedule' || ({is_first}))"
    return _action("actions/cache/save", "Save the cache", _cache_inputs(job), condition)


def _downloads(job: Job) -> list[Yaml]:
    if names.is_report_job(job.name):
        inputs = {"pattern": _SUITE_UPLOADS, "path": f"{names.REPORTS_FOLDER}/jobs"}
        return [_action("actions/download-artifact", "Download the reports", inputs)]
    folders = filter(None, map(names.folder_of, job.needs or ()))
    wheels = [{"name": names.archive_name(folder), "path": folder} for folder in folders]
    return [_action("actions/download-artifact", "Download the wheel", one) for one in wheels]


def _script_step(job: Job, plan: Plan, settings: GitHub) -> Yaml:
    variables = dict(job.cache.variables) if job.cache else {}
    if job.shards > 1:
        variables["SHARD"] = expression("matrix.shard")
    if job.needs_token:
        source = f"secrets.{settings.token}" if settings.token else "github.token"
        variables |= {"GITHUB_TOKEN": expression(source), "HARNESS_FORGE": "github"}
    in_container = plan.image if job.image is None else job.image
    script = _lines(
        *_STOP_COMMANDS,
        *_at_exit(job.out),
        f"export {DEADLINE}=$(($(date +%s) + {job.timeout:.0f}))",
        *(['git config --global --add safe.directory "$PWD"'] if in_container else []),
        *plan.setup,
        *job.before,
        f"{job.command} || exit $?",
        *job.after,
    )
    if "${{" in script:
        raise InputError(
            f"{CONFIG_NAME}: the section 'github' would put an expression, '${{{{', into a script, "
            "where the text of a request could become a command",
            "use one of the runner's variables instead, like $GITHUB_SHA",
        )
    return {"name": "Run", **({"env": variables} if variables else {}), "run": script}


def _at_exit(out: str | None) -> list[str]:
    """Return the lines that end a script, however it ends: they record a failure's exit code."""
    record = f'mkdir -p "{out}" && echo "$code" > "{out}/{names.EXIT_FILE}"'
    lines = ["code=$?", f'if [ "$code" != 0 ]; then {record}; fi'] if out else []
    return [
        "finish() {",
        *(f"  {line}" for line in [*lines, _RESUME_COMMANDS]),
        "}",
        "trap finish EXIT",
    ]


def _verdict_steps(called: Sequence[str]) -> list[Yaml]:
    """Return the steps that follow the merge of the reports.

    A job can fail and still leave a green report, and the project's own workflows leave none. The
    summary then says so above that report.
    """
    # A job that never got a runner is `abandoned`.
    reasons = [
        f"contains(needs.*.result, '{one}')" for one in ("failure", "cancelled", "abandoned")
    ]
    # A called workflow sees the bot's builds as dispatches, and its own `if` may then skip it.
    reasons += [
        f"(github.event_name == 'workflow_dispatch' && needs.{one}.result == 'skipped')"
        for one in called
    ]
    has_failed = " || ".join(reasons)
    notice = "A job of this run failed, or did not run. The reports do not show why."
    has_report = f"hashFiles('{names.MERGED_FOLDER}/{REPORT}') != ''"
    return [
        {
            "name": "Fail with the jobs",
            "if": expression(has_failed),
            "run": _lines(f'echo "{notice}" | tee -a "$GITHUB_STEP_SUMMARY"', "exit 1"),
        },
        {
            "name": "Summarize and annotate",
            "if": expression(f"!cancelled() && {has_report}"),
            "run": f"{TOOL_FOLDER}/harness ci annotate",
        },
    ]


def release_step(lowest: Role) -> Yaml:
    """Return the step that fails unless whoever set the label may try. Triage may set labels.

    A custom role has any name at all, and the `permission` of the role that it is based on.
    """
    roles = (Role.TRIAGE, Role.WRITE, Role.MAINTAIN, Role.ADMIN)
    allowed = "|".join(role for role in roles if role.is_at_least(lowest))
    read = "import json, sys; print(json.load(sys.stdin)[sys.argv[1]])"
    return {
        "name": "Check who set the label",
        "if": expression("github.event_name == 'pull_request'"),
        "env": {
            "TOKEN": expression("github.token"),
            "WHO": expression("github.event.sender.login"),
        },
        "run": _lines(
            f'answer=$({_CALL_API} -g "{_REPOSITORY}/collaborators/$WHO/permission")',
            "for key in permission role_name; do",
            f'  case $(echo "$answer" | python3 -c "{read}" "$key") in {allowed}) exit 0 ;; esac',
            "done",
            f'echo "The label needs the role {lowest} or above."',
            "exit 1",
        ),
    }


def wake_step(workflow: str) -> Yaml:
    """Return the step that starts a turn of the bot. If it fails, the schedule starts the next."""
    body = "import json, os; print(json.dumps({'ref': os.environ['BRANCH']}))"
    address = f"{_REPOSITORY}/actions/workflows/{workflow}/dispatches"
    branch = expression("github.event.repository.default_branch")
    return {
        "name": "Wake the bot",
        "env": {"TOKEN": expression("github.token"), "BRANCH": branch},
        "run": f'{_CALL_API} -d "$(python3 -c "{body}")" "{address}" || true\n',
    }


def _lines(*lines: str) -> str:
    return "".join(f"{line.rstrip()}\n" for line in lines)
