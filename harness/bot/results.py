"""The comments that end a build.

They are rendered here from the jobs' JSON, since a job's own Markdown could say anything.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from harness.base.text import count, gist, shell, some
from harness.bench import render as bench_render
from harness.bisect import render_culprit
from harness.bisect.result import BriefBisection
from harness.bot import answers
from harness.bot.context import Context
from harness.bot.messages import bullets, commit, job_list, link, scope_clause
from harness.bot.state import Build
from harness.ci import names
from harness.forge import artifacts
from harness.forge.artifacts import ReportFolder
from harness.forge.interface import Forge
from harness.forge.pipelines import Ending, Judgement
from harness.forge.values import Job, Status
from harness.reports import markdown
from harness.reports.markdown import block, code, text

#: The reports in one comment share this many characters.
MAX_CHARACTERS = 40_000
#: The table of the jobs has at most this many locks, and as many Pythons.
MAX_TABLE_SIDE = 20
#: A comment names at most this many of the tests that no longer run.
MAX_LOST = 30


def describe(ctx: Context, build: Build, judgement: Judgement, headline: str, advice: str) -> str:
    """Return the comment on a build: a headline, the table of jobs, what failed, and the report."""
    forge, pipeline = ctx.forge, judgement.pipeline
    tested = (
        f"the merge {commit(build.sha)}" if build.merged else f"its commit {commit(build.base)}"
    )
    what = f"{tested}{scope_clause(build.scope)}"
    name = f"pipeline {pipeline.id}" if pipeline and isinstance(pipeline.id, int) else "pipeline"
    where = f" ({link(name, pipeline.url)})" if pipeline else ""
    reason = f": {text(gist(judgement.reason, 1000))}" if judgement.reason else ""
    parts = [
        f"**{headline}** for {what}{where}{reason}. {advice}".rstrip(),
        _table(judgement.jobs),
        *_job_lists(judgement),
        _lost_tests(ctx, build, judgement),
    ]
    if judgement.ending is Ending.FAILED:
        parts += answers.of_red_jobs(forge, judgement)
        parts += _red_reports(forge, build, judgement)
    elif judgement.ending is Ending.PASSED:
        parts += [_report_link(forge, folder) for folder in artifacts.merged_folders(judgement)]
    return "\n\n".join(filter(None, parts))


def describe_bisect(forge: Forge, judgement: Judgement) -> str:
    """Return the comment on what a bisect found, or "" if its job left no result."""
    for job in judgement.jobs:
        if names.is_bisect_job(job.name) and (found := artifacts.read_bisection(forge, job)):
            url = forge.artifact_page_url(job, f"{names.BISECT_FOLDER}/bisect.md")
            return _describe_bisection(found, url)
    return ""


def describe_bench(ctx: Context, build: Build, judgement: Judgement) -> str:
    """Return the comment on a comparison of benchmarks, or "" if its job left no result."""
    if not (read := artifacts.read_bench(ctx.forge, judgement)):
        return ""
    job, found = read
    found = replace(found, against=ctx.target, candidate=f"the merge {build.sha[:10]}")
    parts, room = [], MAX_CHARACTERS
    for paragraph in filter(None, bench_render.as_paragraphs(found)):
        if (room := room - len(paragraph)) > 0:
            parts.append(paragraph)
    url = ctx.forge.artifact_page_url(job, f"{names.BISECT_FOLDER}/{bench_render.PAGE}")
    return "\n\n".join([*parts, link("The plot", url)])


def _describe_bisection(found: BriefBisection, url: str) -> str:
    culprits = found.culprits
    answer = f"found {count(len(culprits), 'culprit')}" if culprits else "can name no culprit"
    parts = [
        f"**Bisect {answer}** in {count(found.trials, 'trial')}. {text(gist(found.summary, 1000))}",
        bullets(list(map(render_culprit.as_line, culprits[:100]))),
        link("What to do next", url),
    ]
    return "\n\n".join(filter(None, parts))


def _table(jobs: Sequence[Job]) -> str:
    """Return the table of the suites' jobs: a row for each lock, and a column for each Python."""
    shards: dict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        if lock_id := names.lock_id_of(job.name):
            shards[lock_id.stem, lock_id.python].append(job)
    stems = sorted({stem for stem, _ in shards})[:MAX_TABLE_SIDE]
    # Shorter versions go first, so that 3.9 comes before 3.10.
    pythons = sorted({python for _, python in shards}, key=lambda v: (len(v), v))[:MAX_TABLE_SIDE]
    rows = [
        [code(stem, in_table=True), *(_cell(shards[stem, python]) for python in pythons)]
        for stem in stems
    ]
    return markdown.table([["Lock", *pythons], *rows], left=len(pythons) + 1) if rows else ""


def _cell(shards: Sequence[Job]) -> str:
    """Return "passed" if every shard did. Else link to one that failed, or to any other."""
    others = [job for job in shards if job.status is not Status.PASSED]
    if not others:
        return "passed" if shards else ""
    job = next((job for job in others if job.status is Status.FAILED), others[0])
    return link(f"**{text(job.status_label)}**", job.url)


def _job_lists(judgement: Judgement) -> Iterator[str]:
    """Yield the lists of the jobs that failed. The report's job shows only if it is to blame."""
    bugs = judgement.harness_failed
    machines = tuple(job for job in judgement.machine_failed if job not in bugs)
    for title, jobs in [
        ("Failed", judgement.failed),
        ("Failed through the machine, which does not count", machines),
        ("Failed through a bug in the harness, which does not count", bugs),
        ("Failed at first, and run again", judgement.retried),
    ]:
        if shown := [
            job for job in jobs if job.name != names.REPORT_JOB or job in judgement.failed
        ]:
            yield f"{title}:\n\n{job_list(shown)}"


def _lost_tests(ctx: Context, build: Build, judgement: Judgement) -> str:
    """Return the list of the tests that pass on the target and no longer run, if any is known."""
    by_lock = artifacts.lost_tests(ctx.forge, judgement, ctx.target, build.base)
    locks: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, lost in by_lock.items():
        for test, what in lost.items():
            locks[test, what].append(name)
    lines = [
        f"- {code(gist(test))} in {code(gist(some(where)))}: {code(gist(what))}"
        for (test, what), where in list(locks.items())[:MAX_LOST]
    ]
    if len(locks) > MAX_LOST:
        lines.append(f"- and {len(locks) - MAX_LOST:,} more")
    title = f"Passed on {code(ctx.target)}, and skipped or gone after the merge:"
    return "\n".join([title, "", *lines]) if lines else ""


def _red_reports(forge: Forge, build: Build, judgement: Judgement) -> list[str]:
    """Return the paragraphs that show a failed build's reports, and how to reproduce one."""
    reports, parts = artifacts.red_reports(forge, judgement), []
    for folder, report in reports.items():
        # A report of the right shape can still hold anything, and none may stop the queue.
        with contextlib.suppress(Exception):
            body = markdown.render(report, limit=MAX_CHARACTERS // len(reports))
            parts += [body.rstrip(), _report_link(forge, folder)]
    failed = artifacts.failed_folders(judgement)
    if not failed:
        return parts
    if not parts:
        return ["No report could be read; the jobs' logs may say why."]
    return [*parts, _how_to_reproduce(forge, build, failed[0])]


def _report_link(forge: Forge, folder: ReportFolder) -> str:
    url = forge.artifact_page_url(folder.job, f"{folder.path}/report.html")
    return link("The full report", url)


def _how_to_reproduce(forge: Forge, build: Build, folder: ReportFolder) -> str:
    switch = f"git fetch origin {build.branch} && git switch --detach {build.sha}"
    if not forge.traits.serves_files:
        commands = f"{switch}\nharness reproduce {shell([folder.job.url])}"
        return f"To reproduce it in your clone:\n\n{block(commands, 'sh')}"
    url = forge.artifact_download_url(folder.job, f"{folder.path}/report.json")
    commands = f"{switch}\nharness reproduce report.json"
    report = link("this report.json", url)
    return f"To reproduce it, download {report} into your clone:\n\n{block(commands, 'sh')}"
