"""Writes a project's CI jobs, as one file for its `.gitlab-ci.yml` to include."""

import re
import shlex
from typing import Any

import yaml

from harness.base.errors import Exit, InputError
from harness.ci import branches
from harness.ci.plan import BISECTED, BUMPED, MERGED, REPORT_JOB, Cell, bisect_job, matrix
from harness.ci.trailers import LOCK
from harness.config import CONFIG_NAME, Project
from harness.model.lock_id import LOCK_FOLDER

CI_FILE = ".gitlab-ci.yml"
JOBS_FILE = ".gitlab/harness.yml"
INCLUDE = f"include:\n  - local: {JOBS_FILE}\n"
HEADER = f"# Written by `harness ci` from {CONFIG_NAME}. Edit that, and run it again.\n"
#: The jobs that need the token declare this environment, so that it can be kept from the rest.
ENVIRONMENT = "harness-bot"

Job = dict[str, Any]

_CACHE = ".harness/cache"
_CACHE_WHEELS = "HARNESS_CACHE_WHEELS"
_ON_REQUEST = '$CI_PIPELINE_SOURCE == "merge_request_event"'
_ON_DEFAULT = '$CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH'


def render_jobs(project: Project) -> str:
    """The text of `JOBS_FILE`. It depends on `harness.yaml` alone."""
    cells = matrix(project)
    jobs = {".harness": _base(project)}
    jobs |= {cell.job: _suite_job(project, cell) for cell in cells}
    if cells:
        jobs[REPORT_JOB] = _report_job(cells)
    jobs |= {bisect_job(cell.job): _bisect_job(project, cell) for cell in cells}
    jobs |= _scheduled_jobs(project)
    blocks = [
        yaml.dump({name: job}, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True)
        for name, job in jobs.items()
    ]
    return "\n".join([HEADER, *blocks])


def includes_jobs(ci_text: str) -> bool:
    """Whether the text of a `.gitlab-ci.yml` names `JOBS_FILE` outside a comment."""
    return bool(re.search(rf"^[^#\n]*{re.escape(JOBS_FILE)}", ci_text, re.MULTILINE))


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _base(project: Project) -> Job:
    settings = project.config.gitlab
    if settings.install is None:
        raise InputError(
            f"{CONFIG_NAME} does not say where CI jobs get harness, which is on no index",
            "add 'gitlab: {install: git+https://HOST/GROUP/harness@COMMIT}', or a wheel's path",
        )
    # In double quotes, so that a CI variable in the URL is expanded.
    source = re.sub(r'(["`\\]|\$(?=\())', r"\\\1", settings.install)
    unlucky = f"|| exit {Exit.MACHINE:d}"
    return {
        "stage": settings.stage,
        "image": _fill(settings.image, _newest(project), None),
        "before_script": [
            *settings.setup,
            f'export HARNESS_CACHE_DIR="$PWD/{_CACHE}/harness"',
            f'test -z "${_CACHE_WHEELS}" || export UV_CACHE_DIR="$PWD/{_CACHE}/uv"',
            'export UV_TOOL_DIR="$PWD/.harness/tools" UV_TOOL_BIN_DIR="$PWD/.harness/bin"',
            'export PATH="$UV_TOOL_BIN_DIR:$PWD/.harness/uv/bin:$PATH"',
            f"command -v uv || python3 -m pip install -q --target .harness/uv uv {unlucky}",
            f"uv tool install -q --python '>=3.11' \"{source}\" {unlucky}",
        ],
        "retry": {"max": 2, "exit_codes": [int(Exit.MACHINE)]},
    }


def _suite_job(project: Project, cell: Cell) -> Job:
    out = f"{cell.folder}/${{CI_NODE_INDEX:-1}}"
    run = shlex.join(["harness", "ci", "run", cell.lock_id.suite, *_lock_flags(cell)])
    rules = [] if cell.needs_gpu else [_ON_REQUEST, _ON_DEFAULT]
    whole = f"$CI_COMMIT_MESSAGE !~ /{LOCK}:/"
    rules += [_on(branches.STAGING), f"{_on(branches.TRY)} && ({whole} || {_names(cell)})"]
    return {
        **_on_runner(project, cell),
        **({"parallel": cell.jobs.shards} if cell.jobs.shards > 1 else {}),
        "rules": [{"if": rule} for rule in rules],
        "script": [
            _get_python(cell.lock_id.python),
            _with_exit_code(f'{run} --out "{out}" {shlex.join(cell.jobs.flags)}'.rstrip()),
        ],
        "artifacts": _artifacts(cell.folder) | {"reports": {"junit": f"{cell.folder}/*/junit.xml"}},
    }


def _report_job(cells: list[Cell]) -> Job:
    rules = [] if all(cell.needs_gpu for cell in cells) else [_ON_REQUEST, _ON_DEFAULT]
    rules += [_on(branches.STAGING), _on(branches.TRY)]
    return {
        "extends": ".harness",
        # Every pipeline has this stage, and `needs` could list only 50 jobs.
        "stage": ".post",
        "dependencies": [cell.job for cell in cells],
        "rules": [{"if": rule, "when": "always"} for rule in rules],
        "script": [_with_exit_code("harness ci report")],
        "artifacts": _artifacts(MERGED),
    }


def _bisect_job(project: Project, cell: Cell) -> Job:
    job = _on_runner(project, cell)
    job["cache"]["policy"] = "pull"
    job["variables"] = {**job.get("variables", {}), "GIT_DEPTH": "0"}
    shared = [flag for flag in cell.jobs.flags if flag == "--use-installed"]
    flags = shlex.join([cell.lock_id.suite, *_lock_flags(cell), *shared])
    return {
        **job,
        "rules": [{"if": f"{_on(branches.BISECT)} && {_names(cell)}"}],
        "script": [_get_python(cell.lock_id.python), _with_exit_code(f"harness ci bisect {flags}")],
        "artifacts": _artifacts(BISECTED),
    }


def _scheduled_jobs(project: Project) -> dict[str, Job]:
    config = project.config
    keep_locks = f"cp -R {LOCK_FOLDER} {BUMPED}/"
    with_token = {
        "extends": ".harness",
        "environment": {"name": ENVIRONMENT, "action": "prepare"},
        "cache": [],
    }
    return {
        # This one runs new releases of other people's code, so it does not get the token.
        "harness:bump": {
            "extends": ".harness",
            **({"tags": list(config.gitlab.bump_tags)} if config.gitlab.bump_tags else {}),
            "rules": _scheduled("bump"),
            "script": [
                *map(_get_python, config.pythons),
                _with_exit_code(f"harness bump --out {BUMPED}"),
                keep_locks,
            ],
            "artifacts": _artifacts(BUMPED),
        },
        "harness:propose": {
            **with_token,
            "needs": ["harness:bump"],
            "rules": _scheduled("bump"),
            "script": [_with_exit_code("harness ci propose")],
        },
        "harness:bot": {
            **with_token,
            "resource_group": "harness-bot",
            "needs": [],
            "rules": _scheduled("bot"),
            "script": [_with_exit_code("harness bot --once")],
        },
    }


def _on_runner(project: Project, cell: Cell) -> Job:
    python, cuda = cell.lock_id.python, cell.lock_id.cuda
    tags = cell.jobs.tags if cell.jobs.tags is not None else ["gpu"] * cell.needs_gpu
    job: Job = {
        "extends": ".harness",
        "image": _fill(cell.jobs.image or project.config.gitlab.image, python, cuda),
        **({"tags": [_fill(tag, python, cuda) for tag in tags]} if tags else {}),
        "interruptible": True,
    }
    paths = [f"{_CACHE}/harness"]
    # CUDA's wheels would take longer to archive than to download, so they stay on the runner.
    if not cell.needs_gpu:
        job["variables"] = {_CACHE_WHEELS: "1"}
        paths.append(f"{_CACHE}/uv")
    key = {"files": [cell.lock], "prefix": "$CI_JOB_NAME_SLUG"}
    return {**job, "cache": {"key": key, "paths": paths, "when": "always"}}


def _lock_flags(cell: Cell) -> list[str]:
    cuda = ["--cuda", str(cell.lock_id.cuda)] if cell.needs_gpu else []
    return ["--python", cell.lock_id.python, *cuda]


def _get_python(version: str) -> str:
    """If this fails, harness may still find one under pyenv, and otherwise says what to do."""
    return f"uv python find --no-project {version} || uv python install {version} || true"


def _with_exit_code(command: str) -> str:
    """Left to `set -e`, the runner's bash ends with 1 whatever the command's code was."""
    return f"{command} || exit $?"


def _artifacts(folder: str) -> Job:
    return {"when": "always", "expire_in": "30 days", "paths": [folder]}


def _scheduled(task: str) -> list[dict[str, str]]:
    """By description too, since a project that forbids pipeline variables forbids a schedule's."""
    named = f'$CI_PIPELINE_SCHEDULE_DESCRIPTION == "harness {task}" || $HARNESS_TASK == "{task}"'
    return [{"if": f'$CI_PIPELINE_SOURCE == "schedule" && ({named})'}]


def _on(prefix: str) -> str:
    return f"$CI_COMMIT_BRANCH =~ /^{_pattern(prefix)}.+/"


def _names(cell: Cell) -> str:
    return f"$CI_COMMIT_MESSAGE =~ /{LOCK}:.{_pattern(cell.lock)}/"


def _pattern(text: str) -> str:
    return re.sub(r"[./+]", r"\\\g<0>", text)


def _fill(text: str, python: str, cuda: int | None) -> str:
    return text.replace("{python}", python).replace("{cuda}", str(cuda or ""))


def _newest(project: Project) -> str:
    return max(project.config.pythons, key=lambda version: int(version.split(".")[1]))
