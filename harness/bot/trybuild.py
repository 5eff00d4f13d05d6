"""The builds of `try`, `bisect`, `why` and `bench`, which test a merge and land nothing.

A request has at most one of each at a time. Those of different requests run side by side.

A `why` or a `bench` runs in the lock's bisect job, so it needs no job or branch of its own in the
project's CI. On some forges a job can't download the artifacts of another pipeline, so the bot
sends the report to explain through git. `harness/ci/why.py` takes it out again.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from harness.base.errors import InputError
from harness.bot import answers, builds, messages, results
from harness.bot.context import Context
from harness.bot.state import Build, Kind, Member
from harness.ci import names, trailers
from harness.ci.matrix import Selection
from harness.ci.trailers import Scope
from harness.forge import artifacts
from harness.forge.pipelines import Ending, Judgement
from harness.forge.values import Job
from harness.model import LockId
from harness.runs.store import REPORT

#: A larger report is not sent through git, and the job runs the suite again instead.
MAX_SENT_BYTES = 8 * 2**20


@dataclass(frozen=True)
class _RedRun:
    """The run that a `why` explains."""

    build: Build
    job: Job
    #: A commit on top of the build's merge that adds the job's report. It keeps the other files,
    #: since a token may be forbidden to push a commit that deletes workflows.
    report: str


def start_try(ctx: Context, member: Member, selection: Selection) -> None:
    """Test a request's merge with the selected jobs."""
    ctx.matrix.select(selection)  # A mistake in the command is told before any in the merge.
    if merged := _merge(ctx, Kind.TRY, member):
        scope = ctx.matrix.scope_for(selection, ctx.repo.changed_files(ctx.tip, merged))
        _add(ctx, Kind.TRY, member, merged, scope, ctx.matrix.required_jobs(scope.locks))


def start_bisect(ctx: Context, member: Member, selection: Selection) -> None:
    """Bisect one lock of a request's merge."""
    lock_id, scope = _what_to_search(ctx, member, selection)
    _start(ctx, Kind.BISECT, member, scope, (names.bisect_job(lock_id),))


def start_why(ctx: Context, member: Member, selection: Selection) -> None:
    """Explain the failure of one lock: from its job's own run, or else from a new one."""
    lock_id, scope = _what_to_search(ctx, member, selection)
    required = (names.bisect_job(lock_id),)
    if red := _red_run(ctx, member, lock_id, scope):
        _add(ctx, Kind.WHY, member, red.build.sha, scope, required, red)
    else:
        _start(ctx, Kind.WHY, member, scope, required)


def start_bench(ctx: Context, member: Member, selection: Selection) -> None:
    """Compare the benchmarks of one lock between a request's merge and the target."""
    lock_id, scope = ctx.matrix.bench_scope(selection)
    _start(ctx, Kind.BENCH, member, scope, (names.bisect_job(lock_id),))


def retry(ctx: Context, number: int, build: Build) -> None:
    """Run the failed jobs of a try again, or the whole of it where that would not do."""
    if ctx.builds_of(number, Kind.TRY):
        raise InputError("a try is running", "wait for its result")
    ctx.update_record(number, failed=None)
    if build.rerun_after:
        ctx.put_build(replace(build, started=ctx.now, retries=0))
        ctx.reply(number, f"Running the failed jobs of the {build.kind} build again.")
    else:
        _start(ctx, Kind.TRY, build.members[0], build.scope, build.required)


def end_try(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Report the result of a try, and remember one that did not pass for later commands."""
    [number], trigger = build.requests, ctx.settings.trigger
    judgement = artifacts.require_sanitizer(ctx.forge, judgement, build.scope.sanitize)
    if judgement.ending is Ending.PASSED:
        headline = "Try passed"
        advice = "The rest was not tested." if build.scope.is_partial else ""
        if build.scope.sanitize and (missed := ctx.matrix.missed_sanitizers(build.scope)):
            headline, advice = "Try passed in part", f"{messages.not_sanitized(missed)} {advice}"
        if (last := ctx.record(number).failed) and _clears(ctx, build, last.build):
            ctx.update_record(number, failed=None)
    else:
        failed = builds.as_failed(ctx, build, judgement)
        ctx.update_record(number, failed=failed)
        headline = "Try failed" if judgement.ending is Ending.FAILED else "Try gave no answer"
        advice = messages.retry_advice(trigger, judgement)
        if failed.locks:
            advice += (
                f" `{trigger} why` looks for the cause, and `{trigger} bisect` only for a release"
                " or commit."
            )
    ctx.reply(number, results.describe(ctx, build, judgement, headline, advice))


def _clears(ctx: Context, passed: Build, failed: Build) -> bool:
    """Say whether a try that passed makes a failed one obsolete. It needs the same sanitizers."""
    if failed.kind is not Kind.TRY:
        return False
    is_alike = passed.scope.sanitize is failed.scope.sanitize
    return is_alike or not ctx.matrix.missed_sanitizers(passed.scope, failed.scope.sanitize)


def end_bisect(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Report the culprits that a bisect found, or else what became of its job."""
    body = results.describe_bisect(ctx.forge, judgement) or results.describe(
        ctx, build, judgement, "Bisect gave no answer", ""
    )
    ctx.reply(build.requests[0], body)


def end_why(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Report the answers of a `why`, or else what became of its job."""
    body = answers.of_why_build(ctx.forge, judgement)
    if not body and (bisection := results.describe_bisect(ctx.forge, judgement)):
        body = f"{answers.too_old(ctx.settings.trigger, build.kind)}\n\n{bisection}"
    if not body:
        [job] = build.required
        has_job = any(other.name == job for other in judgement.jobs)
        advice = "" if has_job else answers.needs_job(job)
        body = results.describe(ctx, build, judgement, "No cause was found", advice)
    ctx.reply(build.requests[0], body)


def end_bench(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Report a comparison of benchmarks, or else what became of its job."""
    body = results.describe_bench(ctx, build, judgement)
    if not body:
        is_old = results.describe_bisect(ctx.forge, judgement)
        advice = answers.too_old(ctx.settings.trigger, build.kind) if is_old else ""
        body = results.describe(ctx, build, judgement, "Nothing was compared", advice)
    ctx.reply(build.requests[0], body)


def _start(
    ctx: Context, kind: Kind, member: Member, scope: Scope, required: tuple[str, ...]
) -> None:
    """Merge a request into the target's tip and build that, or say why it can't be done."""
    if merged := _merge(ctx, kind, member):
        _add(ctx, kind, member, merged, scope, required)


def _merge(ctx: Context, kind: Kind, member: Member) -> str | None:
    """Return the merge of a request into the target's tip, or else say why none may be built."""
    number = member.request
    merge = builds.merge_member(ctx, ctx.tip, member)
    if ctx.repo.contains(ctx.tip, member.sha):
        ctx.reply(number, messages.already_in(ctx.target))
    elif merge.commit is None:
        ctx.reply(number, messages.conflict(ctx.target, merge.conflicts, was_approved=False))
    elif files := builds.forbidden_changes(ctx, ctx.tip, merge.commit, member):
        ctx.reply(number, messages.changes_workflows(files, ctx.settings.trigger, kind))
    else:
        return merge.commit
    return None


def _add(
    ctx: Context,
    kind: Kind,
    member: Member,
    merged: str,
    scope: Scope,
    required: tuple[str, ...],
    red: _RedRun | None = None,
) -> None:
    """Add a build in place of the request's running one of that kind."""
    number = member.request
    replaced = ctx.builds_of(number, kind)
    ctx.drop_builds(replaced)
    subject = f"{kind.title()} {ctx.mention(number)} on {ctx.target}"
    task = {Kind.WHY: [trailers.WHY], Kind.BENCH: [trailers.BENCH]}.get(kind, [])
    message = "\n".join([subject, "", *trailers.write(scope), *task])
    base, report, job = (red.build.base, red.report, red.job) if red else ("", "", None)
    build = builds.add(
        ctx, kind, [member], merged, message, required, scope, base=base, report=report
    )
    url = ctx.pipelines_url(build)
    ctx.reply(number, messages.started(build, ctx.target, url, bool(replaced), job))


def _red_run(ctx: Context, member: Member, lock_id: LockId, scope: Scope) -> _RedRun | None:
    """Return the lock's run in the request's failed build, if that ran the tests asked for."""
    failed = ctx.record(member.request).failed
    if not failed or lock_id.path not in failed.locks:
        return None
    build = failed.build
    is_alike = build.scope.filter == scope.filter and (
        lock_id.cuda is None or build.scope.sanitize is scope.sanitize
    )
    if not build.pipeline or build.members != (member,) or not is_alike:
        return None
    found = artifacts.first_red_report(ctx.forge, build.pipeline, lock_id, MAX_SENT_BYTES)
    if not found or not ctx.repo.fetch(build.sha, f"refs/heads/{build.branch}"):
        return None
    job, text = found
    return _RedRun(build, job, ctx.repo.commit_file(build.sha, REPORT, text))


def _what_to_search(ctx: Context, member: Member, selection: Selection) -> tuple[LockId, Scope]:
    """Return the lock and the scope of a search. Its options default to the failed build's."""
    if ctx.settings.deciding_statuses:
        raise InputError(
            "commit statuses carry no reports, so the bot could not tell what a search has found",
            "run 'harness why' with the address of the failed pipeline",
        )
    lock_id = _lock_to_search(ctx, member, selection)
    failed = ctx.record(member.request).failed
    expression = selection.filter or (failed.build.scope.filter if failed else "")
    mode = selection.sanitize or (failed.build.scope.sanitize if failed else None)
    return lock_id, Scope((lock_id.path,), expression, None if lock_id.cuda is None else mode)


def _lock_to_search(ctx: Context, member: Member, selection: Selection) -> LockId:
    """Choose among the selected locks: one that failed, without a GPU if that will do, the last."""
    failed = ctx.record(member.request).failed
    selected = ctx.matrix.select(selection)
    is_vague = len(selected) > 1 and selected == ctx.matrix.usual_lock_ids()
    if selection.sanitize:
        selected = [lock_id for lock_id in selected if lock_id.cuda is not None]
    red = [lock_id for lock_id in selected if failed and lock_id.path in failed.locks]
    if not red and (not selected or is_vague):
        raise InputError(
            "no suite has failed for this commit yet",
            f"comment '{ctx.settings.trigger} try' first, or name a suite= and a python=",
        )
    candidates = red or selected
    on_cpu = [lock_id for lock_id in candidates if lock_id.cuda is None]
    return (on_cpu or candidates)[-1]
