"""Plans every CI job of a project, for any forge.

Each lock of the matrix gets a job that runs its suite, and one that searches it, for `bors bisect`,
`bors why` and `bors bench`. One more job merges the reports of the suites, and others may build
wheels for them. Three things run on schedules: the bot; the bump and its proposal; and the watched
suites, with a job for their reports and one that keeps their issue.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from harness.base.errors import Exit, InputError
from harness.ci import names
from harness.ci.jobs import SHORT_TIMEOUT, TOOL_FOLDER, Artifacts, Cache, Event, Job, Plan
from harness.ci.matrix import Matrix
from harness.config import CONFIG_NAME
from harness.config.ci import CiSettings
from harness.model import LockId, minor, minor_number
from harness.model.lock_id import LOCK_FOLDER

_HARNESS_CACHE = ".harness/cache/harness"
_UV_CACHE = ".harness/cache/uv"
_PIXI_CACHE = ".harness/cache/pixi"
_PIXI_HOME = "$PWD/.harness/pixi"
#: A job with this variable set keeps uv's cache inside the checkout, where CI can archive it.
_CACHE_WHEELS = "HARNESS_CACHE_WHEELS"
#: GPU jobs run only for these, since a member of the project has asked for each.
_GPU_EVENTS = (Event.STAGING, Event.TRY, Event.RELEASED)
_CPU_EVENTS = (Event.REQUEST, Event.DEFAULT_BRANCH, Event.STAGING, Event.TRY)
#: Somebody else's nightly may be broken on any day, so no request has to wait for these jobs.
_NIGHTLY_EVENTS = (Event.NAMED_TRY,)


def plan_jobs(matrix: Matrix, shard: str, total: str = "") -> Plan:
    """Return the plan for a matrix.

    `shard` is how a job's shell spells its shard's number. `total` spells the number of shards, on
    a forge where the project's own CI file can change that number.
    """
    lock_ids = matrix.lock_ids()
    for lock_id in lock_ids:
        if matrix.project.suite(lock_id.suite).pixi:
            matrix.project.pixi_platforms(lock_id.suite)  # Only a sound lock can name its job.
    wheels = _wheel_owners(matrix, lock_ids)
    suite_jobs = [_suite_job(matrix, one, shard, total, wheels.get(one)) for one in lock_ids]
    jobs = (
        *(_wheel_job(matrix, owner, suite_jobs) for owner in dict.fromkeys(wheels.values())),
        *suite_jobs,
        *_report_jobs(suite_jobs),
        *(_bisect_job(matrix, lock_id) for lock_id in lock_ids),
        *_scheduled_jobs(matrix),
    )
    newest = minor(max(matrix.project.config.pythons, key=minor_number))
    return Plan(_fill(matrix.settings.image, newest), _setup(matrix.settings), jobs)


def _setup(settings: CiSettings) -> tuple[str, ...]:
    if settings.install is None:
        example = f"{settings.section}: {{install: git+https://HOST/GROUP/harness@COMMIT}}"
        raise InputError(
            f"{CONFIG_NAME} does not say where CI jobs get harness, which is on no index",
            f"add '{example}', or a wheel's path",
        )
    # The source goes in double quotes, so that a CI variable in the URL is expanded.
    source = re.sub(r'(["`\\]|\$(?=\())', r"\\\1", settings.install)
    or_blame_machine = f"|| exit {Exit.MACHINE:d}"
    return (
        *settings.setup,
        f'export HARNESS_CACHE_DIR="$PWD/{_HARNESS_CACHE}"',
        f'test -z "${_CACHE_WHEELS}" || export UV_CACHE_DIR="$PWD/{_UV_CACHE}"',
        f'export UV_TOOL_DIR="$PWD/.harness/tools" UV_TOOL_BIN_DIR="$PWD/{TOOL_FOLDER}"',
        'export PATH="$UV_TOOL_BIN_DIR:$PWD/.harness/uv/bin:$PATH"',
        f"command -v uv || python3 -m pip install -q --target .harness/uv uv {or_blame_machine}",
        f"uv tool install -q --python '>=3.11' \"{source}\" {or_blame_machine}",
    )


def _wheel_owners(matrix: Matrix, lock_ids: Sequence[LockId]) -> dict[LockId, LockId]:
    """Return, for each lock that tests a wheel, the first lock that builds it in the same way."""
    first: dict[tuple[str, str], LockId] = {}
    return {
        lock_id: first.setdefault((command, _arch(matrix, lock_id)), lock_id)
        for lock_id in lock_ids
        if (command := _wheel_command(matrix, lock_id))
    }


def _wheel_command(matrix: Matrix, lock_id: LockId) -> str:
    command = matrix.jobs_of(lock_id.suite).wheel or ""
    return _fill(command.strip(), lock_id.python, lock_id.cuda, _arch(matrix, lock_id))


def _wheel_job(matrix: Matrix, lock_id: LockId, suite_jobs: Sequence[Job]) -> Job:
    name, folder = names.wheel_job(lock_id), names.wheel_folder(lock_id)
    events = {event for job in suite_jobs if job.needs == (name,) for event in job.events}
    if Event.NAMED_TRY in events:
        events = (events - {Event.NAMED_TRY}) | {Event.TRY}
    arch = _arch(matrix, lock_id)
    return Job(
        name=name,
        events=tuple(event for event in Event if event in events),
        before=(_get_python(lock_id.python), f"rm -rf dist && mkdir -p {folder}"),
        command=f"sh -ec {shlex.quote(_wheel_command(matrix, lock_id))} && mv dist/*.whl {folder}",
        out=folder,
        timeout=matrix.job_timeout(lock_id.suite),
        image=_image(matrix, lock_id),
        tags=matrix.settings.default_tags(False, arch if lock_id.platform else None),
        artifacts=Artifacts(folder),
        is_interruptible=True,
        needs_history=True,  # A version may come from the tags.
    )


def _suite_job(
    matrix: Matrix, lock_id: LockId, shard: str, total: str, wheel_owner: LockId | None
) -> Job:
    jobs = matrix.jobs_of(lock_id.suite)
    run = shlex.join(
        ["harness", "ci", "run", *_lock_args(lock_id), *_platform_args(matrix, lock_id)]
    )
    out = names.shard_folder(lock_id, shard)
    part = f' --shard "{shard}/{total or jobs.shards}"' if jobs.shards > 1 else ""
    if wheel_owner:
        part += f" --project-wheel {names.wheel_folder(wheel_owner)}/*.whl"
    junit = f"{names.shard_folder(lock_id, '*')}/junit.xml"
    return Job(
        name=names.suite_job(lock_id),
        events=_events(matrix, lock_id),
        lock_id=lock_id,
        before=_get_tools(matrix, lock_id),
        command=f'{run}{part} --out "{out}" {shlex.join(jobs.flags)}'.rstrip(),
        out=out,
        timeout=matrix.job_timeout(lock_id.suite),
        needs=(names.wheel_job(wheel_owner),) if wheel_owner else None,
        image=_image(matrix, lock_id),
        tags=tags_of(matrix, lock_id),
        shards=jobs.shards,
        cache=_cache(matrix, lock_id),
        artifacts=Artifacts(names.lock_folder(lock_id), junit),
        is_interruptible=True,
        needs_history=matrix.why_budget(lock_id.suite) > 0,
    )


def _events(matrix: Matrix, lock_id: LockId) -> tuple[Event, ...]:
    watched = (Event.WATCH_SCHEDULE,) if matrix.is_watched(lock_id) else ()
    if matrix.is_nightly(lock_id):
        return (*_NIGHTLY_EVENTS, *watched)
    return (*(_CPU_EVENTS if lock_id.cuda is None else _GPU_EVENTS), *watched)


def _report_jobs(suite_jobs: Sequence[Job]) -> list[Job]:
    """Return the jobs that end a pipeline: those that merge reports, and the watch's."""
    if not suite_jobs:
        return []
    used = {Event.TRY, *(event for job in suite_jobs for event in job.events)}
    usual = Job(
        name=names.REPORT_JOB,
        events=tuple(event for event in Event if event in used and event in _CPU_EVENTS),
        command="harness ci report",
        out=names.MERGED_FOLDER,
        artifacts=Artifacts(names.MERGED_FOLDER),
        needs=tuple(job.name for job in suite_jobs),
        is_final=True,
    )

    def report_for(event: Event, name: str, flag: str) -> list[Job]:
        needs = tuple(job.name for job in suite_jobs if event in job.events)
        job = replace(usual, name=name, events=(event,), command=f"{usual.command} {flag}")
        return [replace(job, needs=needs)] if needs else []

    released = report_for(Event.RELEASED, names.GPU_REPORT_JOB, "--gpu")
    watched = report_for(Event.WATCH_SCHEDULE, names.NIGHTLY_REPORT_JOB, "--watched")
    watch = Job(
        name=names.WATCH_JOB,
        events=(Event.WATCH_SCHEDULE,),
        command="harness ci watch",
        needs=(names.NIGHTLY_REPORT_JOB,),
        is_final=True,
        is_exclusive=True,
        needs_token=True,
    )
    return [usual, *released, *watched, *([watch] if watched else [])]


def _bisect_job(matrix: Matrix, lock_id: LockId) -> Job:
    # Of the suite's flags for `harness run`, this is the one that a bisect needs as well.
    flags = [flag for flag in matrix.jobs_of(lock_id.suite).flags if flag == "--use-installed"]
    return Job(
        name=names.bisect_job(lock_id),
        events=(Event.BISECT,),
        lock_id=lock_id,
        before=_get_tools(matrix, lock_id),
        command=shlex.join(["harness", "ci", "bisect", *_lock_args(lock_id), *flags]),
        out=names.BISECT_FOLDER,
        timeout=max(matrix.settings.timeout, matrix.job_timeout(lock_id.suite)),
        image=_image(matrix, lock_id),
        tags=tags_of(matrix, lock_id),
        cache=replace(_cache(matrix, lock_id), is_read_only=True),
        artifacts=Artifacts(names.BISECT_FOLDER),
        is_interruptible=True,
        needs_history=True,
    )


def _scheduled_jobs(matrix: Matrix) -> list[Job]:
    pythons = dict.fromkeys(lock_id.python for lock_id in matrix.project.lock_files())
    # The bump runs new releases of other people's code, so another job takes the token.
    bump = Job(
        name=names.BUMP_JOB,
        events=(Event.BUMP_SCHEDULE,),
        before=tuple(map(_get_python, pythons)),
        command=f"harness bump --out {names.BUMP_FOLDER}",
        after=(f"cp -R {LOCK_FOLDER} {names.BUMP_FOLDER}/",),
        out=names.BUMP_FOLDER,
        timeout=max(matrix.settings.timeout, SHORT_TIMEOUT),
        tags=matrix.settings.bump_tags,
        artifacts=Artifacts(names.BUMP_FOLDER),
    )
    propose = Job(
        name=names.PROPOSE_JOB,
        events=(Event.BUMP_SCHEDULE,),
        command="harness ci propose",
        needs=(bump.name,),
        needs_token=True,
    )
    bot = Job(
        name=names.BOT_JOB,
        events=(Event.BOT_SCHEDULE,),
        command="harness bot --once",
        needs=(),
        is_exclusive=True,
        needs_token=True,
    )
    return [bump, propose, bot] if pythons else [bot]


def _image(matrix: Matrix, lock_id: LockId) -> str:
    image = matrix.jobs_of(lock_id.suite).image or matrix.settings.image
    # No image is named after a free-threaded Python. The job installs one.
    return _fill(image, minor(lock_id.python), lock_id.cuda, _arch(matrix, lock_id))


def tags_of(matrix: Matrix, lock_id: LockId) -> tuple[str, ...]:
    """Return the tags that the runner of a lock's job must have."""
    tags, arch = matrix.jobs_of(lock_id.suite).tags, _arch(matrix, lock_id)
    if tags is None:
        tags = matrix.settings.default_tags(bool(lock_id.cuda), arch if lock_id.platform else None)
    return tuple(_fill(tag, lock_id.python, lock_id.cuda, arch) for tag in tags)


def _arch(matrix: Matrix, lock_id: LockId) -> str:
    return matrix.project.platform(lock_id).partition("-")[0]


def _cache(matrix: Matrix, lock_id: LockId) -> Cache:
    if matrix.project.suite(lock_id.suite).pixi:
        packages = (_PIXI_CACHE,) if lock_id.cuda is None else ()
        return Cache(matrix.project.lock_path(lock_id), (_HARNESS_CACHE, *packages))
    key_file = CONFIG_NAME if matrix.is_nightly(lock_id) else lock_id.path
    if lock_id.cuda is None:
        return Cache(key_file, (_HARNESS_CACHE, _UV_CACHE), ((_CACHE_WHEELS, "1"),))
    # CUDA's wheels would take longer to archive than to download, so they stay on the runner.
    return Cache(key_file, (_HARNESS_CACHE,))


def _lock_args(lock_id: LockId) -> list[str]:
    cuda = [] if lock_id.cuda is None else ["--cuda", str(lock_id.cuda)]
    return [lock_id.suite, "--python", lock_id.python, *cuda]


def _platform_args(matrix: Matrix, lock_id: LockId) -> list[str]:
    """Return the flag that keeps a job on the wrong runner from testing another platform's lock."""
    has_several = len(matrix.project.suite(lock_id.suite).platforms) > 1
    return ["--platform", matrix.project.platform(lock_id)] if has_several else []


def _get_tools(matrix: Matrix, lock_id: LockId) -> tuple[str, ...]:
    """Return the shell lines that install what a lock's environment is made with.

    pixi comes from conda-forge where there is micromamba, and otherwise from its own installer.
    These lines never fail either: without pixi, the harness blames the machine.
    """
    if not matrix.project.suite(lock_id.suite).pixi:
        return (_get_python(lock_id.python),)
    from_conda = f'micromamba create -qy -p "{_PIXI_HOME}" --override-channels -c conda-forge pixi'
    installer = f'PIXI_HOME="{_PIXI_HOME}" PIXI_NO_PATH_UPDATE=1 sh'
    return (
        f'export PATH="$PATH:{_PIXI_HOME}/bin"',
        *([f'export PIXI_CACHE_DIR="$PWD/{_PIXI_CACHE}"'] if lock_id.cuda is None else []),
        f"command -v pixi || ! command -v micromamba || {from_conda} || true",
        f"command -v pixi || curl -fsSL https://pixi.sh/install.sh | {installer} || true",
    )


def _get_python(version: str) -> str:
    """Return the shell line that installs a Python unless the runner has it.

    The line never fails: the harness may still find one under pyenv, and otherwise says what to do.
    """
    return f"uv python find --no-project {version} || uv python install {version} || true"


def _fill(template: str, python: str, cuda: int | None = None, arch: str = "x86_64") -> str:
    filled = template.replace("{python}", python).replace("{cuda}", str(cuda or ""))
    return filled.replace("{arch}", arch)
