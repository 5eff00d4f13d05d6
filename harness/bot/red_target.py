"""Tells a request that is red from a target that is, and holds the queue while the target is.

When a request fails alone, the target is tested by itself with the locks that failed, unless it has
passed since that failure first showed. If it is red too, the request gets its approval back, and
the queue is held: each request is built once, alone, and lands only if it turns the target green.
The target is tested again whenever it moves, and at growing intervals in case it was only a fluke.
"""

from msgspec.structs import replace

from harness.bot import builds, messages, results
from harness.bot.context import Context
from harness.bot.state import Build, Kind, Member, RedTarget
from harness.ci import names
from harness.ci.trailers import Scope, write
from harness.forge.pipelines import Ending, Judgement
from harness.reports.markdown import code

#: The seconds until a red target is tested again. They double each time, up to a day.
FIRST_PAUSE, MAX_PAUSE = 3600.0, 24 * 3600.0


def suspect(ctx: Context, member: Member, judgement: Judgement) -> None:
    """Test the target by itself, after a request has failed alone."""
    lock_ids = [names.lock_id_of(job.name) for job in judgement.failed]
    locks = {lock_id.path for lock_id in lock_ids if lock_id}
    # A job of the project's own takes the whole build.
    _add_build(ctx, [member], tuple(sorted(locks)) if all(lock_ids) else ())


def check_if_due(ctx: Context) -> None:
    """Test a red target again if it has moved or its pause is over, and a request is waiting."""
    red = ctx.state.red_target
    is_waiting = any(record.approval for record in ctx.state.records.values())
    if red and is_waiting and not ctx.queue_build:
        pause = min(FIRST_PAUSE * 2 ** min(red.checks - 1, 10), MAX_PAUSE)
        if red.sha != ctx.tip or ctx.now >= red.checked + pause:
            _add_build(ctx, [], red.locks)


def _add_build(ctx: Context, members: list[Member], locks: tuple[str, ...]) -> None:
    if not {lock_id.path for lock_id in ctx.matrix.lock_ids()}.issuperset(locks):
        locks = ()  # The target lacks one of them, so it takes the whole build.
    scope = Scope(locks)
    message = "\n".join([f"Test {ctx.target} by itself", "", *write(scope)])
    # The project's own jobs need not run on the branch of a narrowed build.
    own = ctx.settings.required if locks else ()
    required = tuple(job for job in ctx.matrix.required_jobs(locks) if job not in own)
    builds.add(ctx, Kind.TARGET, members, ctx.tip, message, required, scope)


def end_check(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Act on the end of a build of the target by itself."""
    was_red = ctx.state.red_target
    if judgement.ending is Ending.FAILED:
        _turn_red(ctx, build, judgement)
    elif judgement.ending is Ending.PASSED:
        turn_green(ctx, build.base)
    elif was_red and was_red.sha == build.base:
        ctx.update_state(red_target=replace(was_red, checked=ctx.now))
    else:
        ctx.update_state(red_target=None)  # Nothing is known of this commit.
        for number in build.requests:
            ctx.reply(number, messages.target_untested(ctx.target, ctx.settings.trigger))


def turn_green(ctx: Context, commit: str) -> None:
    """Note that a commit of the target has passed, which lets a held queue go on."""
    if ctx.state.red_target:
        ctx.log(f"{ctx.target} is green again")
    ctx.update_state(red_target=None, green_target=commit)


def _turn_red(ctx: Context, build: Build, judgement: Judgement) -> None:
    before, url = ctx.state.red_target, judgement.pipeline.url if judgement.pipeline else ""
    same = before if before and before.sha == build.base else None
    tried = (*(same.tried if same else ()), *build.members)
    checks = same.checks + 1 if same else 1
    red = RedTarget(build.base, build.scope.locks, url, ctx.now, checks, tried)
    ctx.update_state(red_target=red, green_target="", suspects=())
    for number in build.requests:
        record = ctx.record(number)
        if record.failed and record.failed.approval and not record.approval:
            ctx.update_record(number, approval=record.failed.approval)
    if before:
        return
    headline, advice = f"{code(ctx.target)} is red", messages.QUEUE_IS_HELD
    for number, record in ctx.state.records.items():
        if number in build.requests and record.approval:
            back = "This request is not to blame, and is back in the queue."
            ctx.reply(number, results.describe(ctx, build, judgement, headline, f"{back} {advice}"))
        elif record.approval:
            ctx.reply(number, messages.held(ctx.target, url))


def hold(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Keep a request in the queue whose build has failed while the target is red."""
    red, [member] = ctx.state.red_target, build.members
    assert red
    ctx.update_state(red_target=replace(red, tried=(*red.tried, member)))
    ctx.update_record(member.request, failed=builds.as_failed(ctx, build, judgement))
    advice = (
        f"{code(ctx.target)} is red by itself, and this request does not turn it green. "
        "The approval stands, and it is built again once that has happened."
    )
    ctx.reply(member.request, results.describe(ctx, build, judgement, "Still red", advice))


def has_tried(ctx: Context, number: int) -> bool:
    """Say whether a request's approved commit has failed on a target that is still red."""
    red, approval = ctx.state.red_target, ctx.record(number).approval
    return bool(red and approval and Member(number, approval.sha) in red.tried)


def let_try_again(ctx: Context, number: int) -> None:
    """Give a held request another build."""
    if red := ctx.state.red_target:
        others = tuple(member for member in red.tried if member.request != number)
        ctx.update_state(red_target=replace(red, tried=others))
