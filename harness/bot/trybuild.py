"""Tries and bisects: the builds that test one request's merge, and land nothing.

A request has at most one of each at a time. Those of different requests run side by side.
"""

from msgspec.structs import replace

from harness.base.errors import InputError
from harness.bot import builds, messages, results
from harness.bot.context import Context
from harness.bot.state import Build, Kind, Member
from harness.ci import names, trailers
from harness.ci.matrix import Selection
from harness.ci.trailers import Scope
from harness.forge.pipelines import Ending, Judgement
from harness.model import LockId


def start_try(ctx: Context, member: Member, selection: Selection) -> None:
    """Test a request's merge with the selected jobs."""
    scope = ctx.matrix.scope_for(selection)
    _start(ctx, Kind.TRY, member, scope, ctx.matrix.required_jobs(scope.locks))


def start_bisect(ctx: Context, member: Member, selection: Selection) -> None:
    """Bisect one lock of a request's merge. The filter defaults to that of the failed build."""
    lock_id = _lock_to_bisect(ctx, member, selection)
    failed = ctx.record(member.request).failed
    expression = selection.filter or (failed.build.scope.filter if failed else "")
    scope = Scope((lock_id.path,), expression)
    _start(ctx, Kind.BISECT, member, scope, (names.bisect_job(lock_id),))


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
    """Report the result of a try, and remember one that did not pass for `retry` and `bisect`."""
    [number], trigger = build.requests, ctx.settings.trigger
    if judgement.ending is Ending.PASSED:
        headline = "Try passed"
        advice = "The rest was not tested." if build.scope.is_partial else ""
        if (last := ctx.record(number).failed) and last.build.kind is Kind.TRY:
            ctx.update_record(number, failed=None)
    else:
        failed = builds.as_failed(ctx, build, judgement)
        ctx.update_record(number, failed=failed)
        headline = "Try failed" if judgement.ending is Ending.FAILED else "Try gave no answer"
        advice = f"`{trigger} retry` runs the failed jobs again."
        if failed.locks:
            advice += f" `{trigger} bisect` looks for the release or commit behind them."
    ctx.reply(number, results.describe(ctx, build, judgement, headline, advice))


def end_bisect(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Report the culprits that a bisect found, or else what became of its job."""
    body = results.describe_bisect(ctx.forge, judgement) or results.describe(
        ctx, build, judgement, "Bisect gave no answer", ""
    )
    ctx.reply(build.requests[0], body)


def _start(
    ctx: Context, kind: Kind, member: Member, scope: Scope, required: tuple[str, ...]
) -> None:
    """Add a build in place of the request's running one of that kind, or say why there is none."""
    number = member.request
    merge = builds.merge_member(ctx, ctx.tip, member)
    if ctx.repo.contains(ctx.tip, member.sha):
        ctx.reply(number, messages.already_in(ctx.target))
    elif merge.commit is None:
        ctx.reply(number, messages.conflict(ctx.target, merge.conflicts, was_approved=False))
    else:
        replaced = ctx.builds_of(number, kind)
        ctx.drop_builds(replaced)
        subject = f"{kind.title()} {ctx.mention(number)} on {ctx.target}"
        message = "\n".join([subject, "", *trailers.write(scope)])
        build = builds.add(ctx, kind, [member], merge.commit, message, required, scope)
        url = ctx.pipelines_url(build)
        ctx.reply(number, messages.started(build, ctx.target, url, replaces=bool(replaced)))


def _lock_to_bisect(ctx: Context, member: Member, selection: Selection) -> LockId:
    """Choose among the selected locks: one that failed, without a GPU if that will do, the last."""
    failed = ctx.record(member.request).failed
    selected = ctx.matrix.select(selection)
    red = [lock_id for lock_id in selected if failed and lock_id.path in failed.locks]
    is_vague = len(selected) > 1 and selected == ctx.matrix.usual_lock_ids()
    if not red and (not selected or is_vague):
        raise InputError(
            "no suite has failed for this commit yet",
            f"comment '{ctx.settings.trigger} try' first, or name a suite= and a python=",
        )
    candidates = red or selected
    on_cpu = [lock_id for lock_id in candidates if lock_id.cuda is None]
    return (on_cpu or candidates)[-1]
