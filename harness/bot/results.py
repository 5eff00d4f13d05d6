"""The comments that end a build. Artifacts come from the request's code, and are not trusted."""

import contextlib
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from harness.base.text import count, gist
from harness.bisect import render_culprit
from harness.bisect.result import BriefBisection
from harness.bot import messages
from harness.bot.messages import bullets, commit, job_on_runner, link
from harness.bot.state import Build
from harness.ci.plan import BISECTED, MERGED, REPORT_JOB, place_of
from harness.forge.interface import Forge, Job, Refused, Unavailable
from harness.forge.pipelines import Ending, Judgement
from harness.reports import markdown
from harness.reports.markdown import block, code, text
from harness.runs.merge import Merged, merge_runs, single
from harness.runs.report_json import read_report

MAX_REPORT_BYTES = 32 * 2**20
MAX_BISECT_BYTES = 2**20
MAX_CHARACTERS = 40_000
#: Without a merged report, the reports of this many failed jobs are read.
MAX_REPORTS = 3
MAX_RUNS = 200

# A report of the right shape can still hold anything, and none may stop the queue.
_NONSENSE = Exception


def describe(forge: Forge, build: Build, judgement: Judgement, headline: str, advice: str) -> str:
    pipeline = judgement.pipeline
    where = f" ({link(f'pipeline {pipeline.id}', pipeline.web_url)})" if pipeline else ""
    reason = f": {text(gist(judgement.reason, 1000))}" if judgement.reason else ""
    parts = [f"**{headline}** for the merge {commit(build.sha)}{messages.scope(build)}{where}"]
    parts[0] += f"{reason}. {advice}".rstrip()
    parts += [_matrix(judgement.jobs), *_job_lists(judgement)]
    if judgement.ending is Ending.FAILED:
        parts += _reports(forge, build, judgement)
    elif judgement.ending is Ending.PASSED:
        parts += [_page(job, MERGED) for job in judgement.jobs if job.name == REPORT_JOB]
    return "\n\n".join(filter(None, parts))


def _matrix(jobs: Sequence[Job]) -> str:
    cells: dict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        if place := place_of(job.name):
            cells[place.lock_name, place.python].append(job)
    pythons = sorted({python for _, python in cells}, key=lambda v: (len(v), v))[:20]
    rows = [
        [code(name, in_table=True), *(_cell(cells.get((name, python), [])) for python in pythons)]
        for name in sorted({name for name, _ in cells})[:20]
    ]
    return markdown.table([["Lock", *pythons], *rows], left=len(pythons) + 1) if rows else ""


def _cell(shards: Sequence[Job]) -> str:
    if odd := sorted((job for job in shards if job.status != "success"), key=_failed_first):
        return link(f"**{text(odd[0].status)}**", odd[0].web_url)
    return "passed" if shards else ""


def _failed_first(job: Job) -> bool:
    return job.status != "failed"


def _job_lists(judgement: Judgement) -> Iterator[str]:
    for title, jobs in [
        ("Failed", judgement.failed),
        ("Failed through the machine, which does not count", judgement.unlucky),
        ("Failed at first, and run again", judgement.retried),
    ]:
        if shown := [job for job in jobs if job.name != REPORT_JOB or job in judgement.failed]:
            yield f"{title}:\n\n{bullets(list(map(job_on_runner, shown)))}"


def _reports(forge: Forge, build: Build, judgement: Judgement) -> list[str]:
    own, found, parts = _failed_suites(judgement), red_reports(forge, judgement), []
    for job, folder, report in found:
        with contextlib.suppress(_NONSENSE):
            body = markdown.render(report, limit=MAX_CHARACTERS // len(found))
            parts += [body.rstrip(), _page(job, folder)]
    if parts and own:
        return [*parts, _reproduce(build, *own[0])]
    return parts or ["No report could be read; the jobs' logs may say why."] * bool(own)


def _failed_suites(judgement: Judgement) -> list[tuple[Job, str]]:
    return [(job, place.folder) for job in judgement.failed if (place := place_of(job.name))]


def red_reports(forge: Forge, judgement: Judgement) -> list[tuple[Job, str, Merged]]:
    """The merged report, or else those of a few failed jobs. Each with its job and folder."""
    merged = [(job, MERGED) for job in judgement.jobs if job.name == REPORT_JOB]
    for sources in (merged, _failed_suites(judgement)[:MAX_REPORTS]) if judgement.failed else ():
        if found := [(*one, report) for one in sources if (report := _read_red(forge, *one))]:
            return found
    return []


def _read_red(forge: Forge, job: Job, folder: str) -> Merged | None:
    data = _fetch(forge, job, f"{folder}/report.json", MAX_REPORT_BYTES)
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(_NONSENSE):
        path = Path(scratch, "report.json")
        path.write_bytes(data or b"")
        runs, is_merged = read_report(path)
        if len(runs) > MAX_RUNS:
            return None
        report = merge_runs(runs) if is_merged else single(runs[0])
        # A green report under a red pipeline would only mislead.
        return report if report.exit_code else None
    return None


def _fetch(forge: Forge, job: Job, path: str, limit: int) -> bytes | None:
    try:
        return forge.artifact(job.id, path, limit)
    except (Unavailable, Refused):
        return None


def _page(job: Job, folder: str) -> str:
    return link("The full report", f"{job.web_url}/artifacts/file/{folder}/report.html")


def _reproduce(build: Build, job: Job, folder: str) -> str:
    report = link("this report.json", f"{job.web_url}/artifacts/raw/{folder}/report.json")
    commands = (
        f"git fetch origin {build.branch} && git switch --detach {build.sha}\n"
        "harness reproduce report.json"
    )
    return f"To reproduce it, download {report} into your clone:\n\n{block(commands, 'sh')}"


def describe_bisect(forge: Forge, judgement: Judgement) -> str:
    """From bisect.json, since the job's own Markdown could say anything. Empty without one."""
    for job in (job for job in judgement.jobs if job.name.endswith(":bisect")):
        data = _fetch(forge, job, f"{BISECTED}/bisect.json", MAX_BISECT_BYTES)
        try:
            found = msgspec.json.decode(data or b"", type=BriefBisection)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            continue
        verdict = f"found {count(len(found.culprits), 'culprit')}"
        headline = f"**Bisect {verdict if found.culprits else 'can name no culprit'}**"
        more = link("What to do next", f"{job.web_url}/artifacts/file/{BISECTED}/bisect.md")
        parts = [
            f"{headline} in {count(found.trials, 'trial')}. {text(gist(found.summary, 1000))}",
            bullets(list(map(render_culprit.as_line, found.culprits[:100]))),
            more,
        ]
        return "\n\n".join(filter(None, parts))
    return ""
