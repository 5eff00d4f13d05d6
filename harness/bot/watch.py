"""Keeps the one issue of the watched suites: what is red on their schedule, and why.

It runs in a job that holds the token, after the jobs that ran other people's newest code. What
those wrote is read through the API, as data, and is cut short and escaped like any user's text.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from harness.base.errors import InputError
from harness.base.redact import redact
from harness.base.text import excerpt, gist, shorten, some
from harness.bot import answers, watch_mark
from harness.bot.messages import bullets, link
from harness.bot.watch_mark import Claim, Mark
from harness.ci import names
from harness.ci.matrix import Matrix
from harness.forge import artifacts, pipelines
from harness.forge.artifacts import ReportFolder
from harness.forge.interface import Forge
from harness.forge.pipelines import Ending, Judgement
from harness.forge.values import Issue, Job, Status
from harness.reports.findings import Findings
from harness.reports.markdown import block, code
from harness.why.result import BriefAnswer, Kind

#: The issue shows this many causes, and this many of them with a report for the upstream project.
MAX_CAUSES, MAX_UPSTREAM_REPORTS = 10, 3
MAX_UPSTREAM_CHARACTERS = 8_000
#: The uploads of this many failed jobs are read.
MAX_JOBS = 50

#: The key ends with this once the issue has been told that a green run proved nothing.
_DOUBTED = "_doubted"


@dataclass(frozen=True)
class _Cause:
    """One answer, with the failed jobs that gave it."""

    answer: BriefAnswer
    jobs: tuple[Job, ...]

    @property
    def suites(self) -> list[str]:
        """The suites that it turns red."""
        return sorted({lock.suite for job in self.jobs if (lock := names.lock_id_of(job.name))})


def keep_issue(forge: Forge, matrix: Matrix, pipeline_id: int) -> str:
    """Open, update or close the issue for the watch's pipeline, and return what was done."""
    forge.verify_token_is_safe()
    judgement = _judge(forge, matrix, pipeline_id)
    assert judgement.pipeline
    where = link(f"pipeline {pipeline_id}", judgement.pipeline.url)
    marked = ((one, watch_mark.read(one.body)) for one in forge.own_issues())
    issue, mark = next(((one, mark) for one, mark in marked if mark), (None, None))
    if judgement.ending is Ending.PASSED:
        if issue and mark:
            return _close_if_tested(forge, judgement, issue, mark, where)
        return "The watched suites are green."
    # Without the answer of every job, a cause that is absent may only be hidden.
    if judgement.ending is not Ending.FAILED or (issue and judgement.machine_failed):
        return f"Nothing was changed: {judgement.reason or 'jobs failed through their machines'}."
    causes = _causes(forge, judgement)
    new, title = Mark(_key(causes), tuple(_claims(matrix, causes))), redact(_title(causes))
    body = f"{redact(_body(causes, where))}\n\n{watch_mark.write(new)}"
    if not (issue and mark):
        return f"Opened {forge.create_issue(title, body).url}"
    if mark.key.removesuffix(_DOUBTED) == new.key:
        return f"Left {issue.url} as it is: the answer is the same."
    forge.update_issue(issue.number, title, body)
    forge.comment_on_issue(issue.number, f"The answer has changed with {where}; see above.")
    return f"Updated {issue.url}"


def _close_if_tested(
    forge: Forge, judgement: Judgement, issue: Issue, mark: Mark, where: str
) -> str:
    """Close the issue after a green run, or else say once why that run proves nothing."""
    runs = artifacts.merged_runs(forge, judgement.jobs)
    doubts = watch_mark.doubts(mark, runs) if runs else ["Its report can't be read."]
    if not doubts:
        forge.close_issue(issue.number)
        forge.comment_on_issue(issue.number, f"The watched suites are green again: {where}.")
        return f"Closed {issue.url}"
    if not mark.key.endswith(_DOUBTED):
        told = Mark(mark.key + _DOUBTED, mark.claims)
        forge.update_issue(issue.number, issue.title, watch_mark.replace(issue.body, told))
        forge.comment_on_issue(
            issue.number,
            f"The watched suites are green in {where}, but it did not test what was broken. "
            f"If that is as you want it, close this issue.\n\n{redact(bullets(doubts))}",
        )
    return f"Left {issue.url} open: {doubts[0]}"


def _claims(matrix: Matrix, causes: Sequence[_Cause]) -> Iterator[Claim]:
    nightlies = {lock_id.suite for lock_id in matrix.lock_ids() if matrix.is_nightly(lock_id)}
    pairs = [(cause.answer, suite) for cause in causes for suite in cause.suites]
    for answer, suite in pairs[:MAX_CAUSES]:
        tests = tuple(redact(test) for test in answer.tests[:3] if len(test) <= 200)
        culprit = (answer.package, answer.first_bad) if suite in nightlies else (None, None)
        package, version = (redact(one or "")[:100] for one in culprit)
        yield Claim(suite, tests, package, version, matrix.sanitizer_of(suite))


def _judge(forge: Forge, matrix: Matrix, pipeline_id: int) -> Judgement:
    """Judge the watched suites' jobs as a pipeline of their own. The real one is still running."""
    if (pipeline := forge.pipeline(pipeline_id)) is None:
        raise InputError(f"there is no pipeline {pipeline_id}", "check the project and the token")
    watched = [names.suite_job(one) for one in matrix.watched_lock_ids()]
    required = [*watched, names.NIGHTLY_REPORT_JOB]
    wanted = {*required, *map(names.wheel_job, matrix.lock_ids())}
    jobs = [job for job in forge.jobs(pipeline_id) if names.split_shard(job.name).job in wanted]
    return pipelines.judge(replace(pipeline, status=Status.PASSED), jobs, required, forge.job_exit)


def _causes(forge: Forge, judgement: Judgement) -> list[_Cause]:
    """Return each distinct answer of the failed jobs, those that name a culprit first."""
    causes: dict[tuple[str, ...], _Cause] = {}
    for job in judgement.failed[:MAX_JOBS]:
        for answer in _answers_of(forge, job):
            # Without a culprit, only the headline tells one cause from another.
            name = (*_identity(answer), answer.package or answer.commit or answer.headline)
            known = causes.get(name, _Cause(answer, ()))
            tests = tuple(dict.fromkeys([*known.answer.tests, *answer.tests]))
            jobs = tuple(dict.fromkeys([*known.jobs, job]))
            causes[name] = _Cause(structs.replace(known.answer, tests=tests), jobs)
    if not causes:
        causes[()] = _Cause(_unknown(judgement.reason, ()), judgement.failed)
    return sorted(causes.values(), key=lambda cause: not cause.answer.confirmed)


def _answers_of(forge: Forge, job: Job) -> Sequence[BriefAnswer]:
    """Return what `harness why` found in a job, or else what the job's report says is red."""
    folder = ReportFolder(job, names.folder_of(job.name) or "")
    found = artifacts.read_why(forge, ReportFolder(job, f"{folder.path}/{names.WHY_SUBFOLDER}"))
    if found and found.answers:
        cut_short = (
            ("The search was cut short, and the job's log says why.",) if found.stopped else ()
        )
        return [
            one if one.confirmed else structs.replace(one, advice=(*cut_short, *one.advice))
            for one in found.answers[: 10 * MAX_CAUSES]
        ]
    if (report := artifacts.read_red(forge, folder)) is None:
        return [_unknown("the job left no report, and its log may say why", ())]
    groups = Findings(report).groups[:MAX_CAUSES]
    red = [_unknown(group.title, tuple(group.by_test)) for group in groups]
    return red or [_unknown(problem.message, ()) for problem in report.problems[:MAX_CAUSES]]


def _unknown(error: str, tests: tuple[str, ...]) -> BriefAnswer:
    return BriefAnswer(Kind.UNKNOWN, tests, f"No cause was found: {error}")


def _identity(answer: BriefAnswer) -> tuple[str, ...]:
    """Return what makes two answers the same one, on any day.

    The version is no part of it, since a nightly has a new one each day. Nor is a rate.
    """
    culprit = (answer.package or "", answer.commit or "", *answer.polluters, *answer.needs)
    return (answer.kind, str(answer.confirmed), *culprit)


def _key(causes: Sequence[_Cause]) -> str:
    """Return a text that changes only if a test or a suite gets another answer."""
    facts = {
        (_identity(cause.answer), name)
        for cause in causes
        for name in ("", *cause.suites, *cause.answer.tests)
    }
    return hashlib.sha256(ascii(sorted(facts)).encode()).hexdigest()[:16]


def _title(causes: Sequence[_Cause]) -> str:
    """Return a title that names the culprits. Of a job's text, only plain names get into it."""
    suites = sorted({suite for cause in causes for suite in cause.suites})
    found = [cause.answer for cause in causes if cause.answer.confirmed]
    named = [one.package or (one.commit and f"commit {one.commit[:10]}") or "" for one in found]
    plain = [name for name in dict.fromkeys(named) if re.fullmatch(r"[\w. -]{1,60}", name)]
    red = f"The scheduled run of {some(suites) or 'the watched suites'} is red"
    return shorten(f"{red}: {some(plain)} broke it" if plain else red, 200)


def _body(causes: Sequence[_Cause], where: str) -> str:
    paragraphs = [f"The watched suites were red in {where}."]
    reports = [cause for cause in causes if cause.answer.upstream_report][:MAX_UPSTREAM_REPORTS]
    for number, cause in enumerate(causes[:MAX_CAUSES], 1):
        paragraphs += [f"### Cause {number}", *_section(cause, with_report=cause in reports)]
    if len(causes) > MAX_CAUSES:
        paragraphs.append(f"The jobs' reports have {len(causes) - MAX_CAUSES:,} more causes.")
    paragraphs.append(
        "This issue is updated when the answer changes, and is closed by a green run that has "
        "tested what was broken."
    )
    return "\n\n".join(paragraphs)


def _section(cause: _Cause, with_report: bool) -> Iterator[str]:
    jobs = some([link(code(gist(job.name)), job.url) for job in cause.jobs], 6)
    lines = [answers.item(cause.answer)]
    lines += [f"Error: {code(gist(cause.answer.error))}"] if cause.answer.error else []
    lines += [f"Jobs: {jobs}"] if jobs else []
    yield bullets(["\n  - ".join(lines)])
    if with_report:
        report = excerpt(cause.answer.upstream_report, 250, 50)[:MAX_UPSTREAM_CHARACTERS]
        yield "<details><summary>The report for the upstream project, ready to paste</summary>"
        yield block(report, "markdown")
        yield "</details>"
