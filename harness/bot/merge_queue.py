"""The merge queue: which approved requests are built together, and what follows from the result.

One batch is built at a time, merged into the target's tip. If it passes, the target fast-forwards
to that very commit. If it fails, its requests become the suspects, and half of them are built next,
until one fails alone and is rejected. A build without an answer is nobody's fault: its requests
keep their approvals and pause, for twice as long each time. `red_target.py` sees to it that no
request takes the blame for a target that is red by itself.

The functions that take no `Context` are pure, and make the choices.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from harness.base.text import gist
from harness.bot import builds, messages, red_target, results
from harness.bot.context import Context
from harness.bot.state import QUEUE_KINDS, Approval, Build, Kind, Member, Record
from harness.ci.trailers import Scope
from harness.forge.interface import Refused
from harness.forge.pipelines import Judgement
from harness.reports.markdown import code

#: After this many builds without an answer a request is built alone, in case it is the cause.
ALONE_AFTER = 2
#: After this many it waits for `retry`.
MAX_SETBACKS = 4
#: The seconds of the pause after the first.
PAUSE = 600.0


def waiting(records: Mapping[int, Record], now: float) -> list[int]:
    """Return the requests that may be built now: by priority, then in the order of approval."""
    ready = [
        (-record.priority, approval.comment, number)
        for number, record in records.items()
        if (approval := record.approval) and not _is_parked(approval) and approval.not_before <= now
    ]
    return [number for _, _, number in sorted(ready)]


def next_batch(
    records: Mapping[int, Record], suspects: Collection[int], size: int, now: float
) -> list[int]:
    """Return the requests to build next, all of the highest priority that is waiting.

    They are half of the suspects among those, if there are any, and else the first `size`.
    """
    order = _most_urgent(records, now)
    if suspected := [number for number in order if number in suspects]:
        order, size = suspected, min(size, max(1, len(suspected) // 2))
    if order and _goes_alone(records[order[0]]):
        return order[:1]
    return [number for number in order if not _goes_alone(records[number])][:size]


def next_mender(records: Mapping[int, Record], now: float) -> list[int]:
    """Return the one request to build on a red target, if any. A fix is likely to be the newest."""
    return _most_urgent(records, now)[-1:]


def _most_urgent(records: Mapping[int, Record], now: float) -> list[int]:
    """Return the waiting requests of the highest priority, in their order."""
    order = waiting(records, now)
    return [number for number in order if records[number].priority == records[order[0]].priority]


def suspects_after(suspects: Sequence[int], batch: Sequence[int], passed: bool) -> tuple[int, ...]:
    """Return the suspects that are left once a batch has passed or failed.

    If one half passes, the failure is in the other, which is halved without a build of its own. If
    one half fails, nothing is known of the other, which goes back to the queue. A request is only
    ever rejected by a build that held it alone.
    """
    if passed:
        return tuple(number for number in suspects if number not in batch)
    if len(batch) > 1:
        return tuple(batch)
    return () if batch[0] in suspects else tuple(suspects)


def _goes_alone(record: Record) -> bool:
    approval = record.approval
    return record.single or bool(approval and (approval.resume or approval.setbacks >= ALONE_AFTER))


def _is_parked(approval: Approval) -> bool:
    """Say whether a request has had so many builds without an answer that it waits for `retry`."""
    return approval.setbacks >= MAX_SETBACKS


def start_batch(ctx: Context) -> None:
    """Add a build for the head of the queue, unless a batch is being built."""
    left_out = ctx.unread | {n for n in ctx.state.records if red_target.has_tried(ctx, n)}
    while ctx.queue_build is None:
        records = {n: record for n, record in ctx.state.records.items() if n not in left_out}
        if ctx.state.red_target:
            batch = next_mender(records, ctx.now)
        else:
            batch = next_batch(records, ctx.state.suspects, ctx.settings.batch_size, ctx.now)
        if not batch or _resume(ctx, batch[0]):
            return
        left_out.update(batch)
        members, merged = _merge_batch(ctx, batch)
        if members:
            message, required = _commit_message(ctx, members), ctx.matrix.required_jobs()
            builds.add(ctx, Kind.STAGING, members, merged, message, required, Scope())


def _resume(ctx: Context, number: int) -> bool:
    """Take a failed build up again if `retry` asked for that, and say whether it was.

    It is taken up only if a new build would test the same merge.
    """
    record = ctx.record(number)
    if not (record.approval and record.approval.resume):
        return False
    ctx.update_record(number, approval=replace(record.approval, resume=False), failed=None)
    build = record.failed and record.failed.build
    alone = (Member(number, record.approval.sha),)
    if not build or (build.kind, build.base, build.members) != (Kind.STAGING, ctx.tip, alone):
        return False
    ctx.put_build(replace(build, started=ctx.now, retries=0))
    return True


def _merge_batch(ctx: Context, batch: Sequence[int]) -> tuple[list[Member], str]:
    """Merge requests into the tip one by one, and return those that went in and the last commit.

    One that conflicts with the target loses its approval. One that conflicts only with others of
    the batch stays in the queue.
    """
    members: list[Member] = []
    merged = ctx.tip
    for number in batch:
        approval = ctx.record(number).approval
        assert approval
        member = Member(number, approval.sha)
        with ctx.attempt():
            merge = builds.merge_member(ctx, merged, member)
            if ctx.repo.contains(ctx.tip, member.sha):
                ctx.update_record(number, approval=None)
                ctx.reply(number, messages.already_in(ctx.target))
            elif merge.commit and (
                files := builds.forbidden_changes(ctx, merged, merge.commit, member)
            ):
                ctx.update_record(number, approval=None)
                ctx.reply(number, messages.changes_workflows(files, ctx.settings.trigger, "r+"))
            elif merge.commit:
                members.append(member)
                merged = merge.commit
            elif (alone := builds.merge_member(ctx, ctx.tip, member)).commit is None:
                ctx.update_record(number, approval=None)
                ctx.reply(number, messages.conflict(ctx.target, alone.conflicts, was_approved=True))
    return members, merged


def _commit_message(ctx: Context, members: Sequence[Member]) -> str:
    numbers = [member.request for member in members]
    lines = [f"Merge {ctx.mention(*numbers)} into {ctx.target}"]
    for number in numbers:
        approval = ctx.record(number).approval
        # A title with `[skip ci]` in it would skip the pipeline, so that gets round brackets.
        skip = rf"(?i)\[({ctx.forge.traits.skip_words})\]"
        title = re.sub(skip, r"(\1)", gist(ctx.requests[number].title))
        reviewers = ", ".join(approval.reviewers if approval else ())
        lines += ["", f"{ctx.mention(number)}: {title}", f"Approved-by: {reviewers}"]
    return "\n".join(lines)


def withdraw(ctx: Context, number: int) -> None:
    """Take a request out of the queue, so that not even `retry` brings its approval back.

    The others of its batch keep their approvals, and are built again without it.
    """
    ctx.drop_builds(ctx.builds_of(number, *QUEUE_KINDS))
    failed = ctx.record(number).failed
    ctx.update_record(number, approval=None, failed=failed and replace(failed, approval=None))
    ctx.update_state(suspects=tuple(other for other in ctx.state.suspects if other != number))


def notice_moved_target(ctx: Context) -> None:
    """Give up the batch's build if the target has moved, unless the move was its own landing."""
    build = ctx.staging
    if build is None or build.base == ctx.tip:
        return
    if ctx.repo.contains(ctx.tip, build.sha):
        _record_landing(ctx, build, builds.judge(ctx, build))
    else:
        ctx.log(f"{ctx.target} has moved, so {build.branch} is given up")
        ctx.drop_builds([build])


def land(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Fast-forward the target to a batch that passed. Its requests must have just been read.

    This is the one action that comes before the state is saved. If the bot is killed in between,
    `notice_moved_target` finds the landing.
    """
    if ctx.staging != build:
        return
    if ctx.unread.intersection(build.requests):
        if builds.why_overdue(ctx, build):
            ctx.drop_builds([build])
        return
    if not ctx.repo.fetch(build.sha, f"refs/heads/{build.branch}"):
        ctx.drop_builds([build])
        return
    try:
        ctx.repo.push(build.sha, ctx.target, expect=build.base)
    except Refused as error:
        ctx.problems.append(error)
        if not build.blocked:
            for number in build.requests:
                ctx.reply(number, messages.cannot_land(ctx.forge.traits, ctx.target, error.message))
        ctx.put_build(replace(build, blocked=True))
        return
    ctx.heads[ctx.target] = build.sha
    _record_landing(ctx, build, judgement)
    ctx.read_settings()


def _record_landing(ctx: Context, build: Build, judgement: Judgement) -> None:
    ctx.log(f"{build.branch} has landed: {ctx.target} is at {ctx.tip[:10]}")
    ctx.drop_builds([build])
    ctx.update_state(suspects=suspects_after(ctx.state.suspects, build.requests, passed=True))
    red_target.turn_green(ctx, build.sha)
    body = results.describe(ctx, build, judgement, "Landed", f"It is in {code(ctx.target)}.")
    for number in build.requests:
        ctx.drop_builds(ctx.builds_of(number))
        ctx.update_record(number, approval=None, failed=None)
        ctx.reply(number, body)


def split_or_reject(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Make suspects of a batch that failed, or reject a request that failed alone."""
    if ctx.state.red_target:
        red_target.hold(ctx, build, judgement)
        return
    already_told = ctx.state.suspects
    if not set(build.requests) <= set(already_told):
        ctx.update_state(green_target="")  # The target may have turned red since it last passed.
    ctx.update_state(suspects=suspects_after(ctx.state.suspects, build.requests, passed=False))
    if len(build.requests) > 1:
        url = judgement.pipeline.url if judgement.pipeline else ""
        for number in build.requests:
            if number not in already_told:
                ctx.reply(number, messages.splitting(ctx.mention(*build.requests), url))
        return
    [number] = build.requests
    failed, trigger = builds.as_failed(ctx, build, judgement), ctx.settings.trigger
    ctx.update_record(number, approval=None, failed=failed)
    advice = f"It has left the queue; {messages.retry_advice(trigger, judgement)}"
    if failed.locks:
        advice += f" `{trigger} why` looks for the cause."
    if ctx.state.green_target != ctx.tip:
        advice += f" If {code(ctx.target)} turns out to be red by itself, it is put back."
        red_target.suspect(ctx, build.members[0], judgement)
    ctx.reply(number, results.describe(ctx, build, judgement, "Build failed", advice))


def postpone(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Pause the requests of a batch whose build gave no answer.

    The pause doubles each time, so that one outage does not use up every attempt.
    """
    for number in build.requests:
        approval = ctx.record(number).approval
        assert approval
        pause = PAUSE * 2**approval.setbacks
        approval = replace(
            approval, setbacks=approval.setbacks + 1, not_before=ctx.now + pause, resume=False
        )
        ctx.update_record(number, approval=approval, failed=builds.as_failed(ctx, build, judgement))
        when = "only" if _is_parked(approval) else f"in {pause / 60:.0f} minutes, or"
        retry = f"`{ctx.settings.trigger} retry`"
        advice = f"The approval stands, and it is built again {when} after {retry}."
        ctx.reply(number, results.describe(ctx, build, judgement, "No answer", advice))
