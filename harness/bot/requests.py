"""Reads what has happened on requests, and posts the bot's replies to them.

A request is read only if it looks changed, so an idle poll costs the same however many there are.
Reading it drops whatever a push or a closing has made stale, then obeys its new comments in order.
"""

from collections.abc import Sequence

from harness.bot import commands, merge_queue, messages
from harness.bot.context import Context
from harness.bot.parser import Plain, parse_comment
from harness.bot.state import QUEUE_KINDS, Record
from harness.forge.interface import Refused, Unavailable
from harness.forge.values import Comment, Request, RequestState
from harness.reports.markdown import code

_WITHDRAWALS = (Plain.UNAPPROVE, Plain.CANCEL_TRY, Plain.UNDELEGATE)


def read_all(ctx: Context) -> None:
    """Read each request that has changed, has left the open ones, or is owed a reply."""
    ctx.requests = {request.number: request for request in ctx.forge.open_requests()}
    for number in sorted({*ctx.requests, *ctx.state.records}):
        record, request = ctx.record(number), ctx.requests.get(number)
        if request and number not in ctx.state.records and _is_dormant(ctx, request):
            continue
        if request is None or record.outbox or record.seen != _fingerprint(request):
            read(ctx, number, request)


def _is_dormant(ctx: Context, request: Request) -> bool:
    """Say whether a request has been quiet since before the bot began, and so has no command.

    A call for each of a large project's requests would use up the rate limit of the first poll.
    """
    return request.updated_at.timestamp() + ctx.forge.traits.settles_in < ctx.state.since


def read(ctx: Context, number: int, listed: Request | None = None) -> None:
    """Bring one request's record up to date, or else mark it as unread.

    `listed` is the request as the list of open ones had it, which may save a call.
    """
    ctx.unread.add(number)
    with ctx.attempt():
        request = listed or ctx.forge.request(number)
        cursor = ctx.record(number).cursor
        comments = ctx.forge.comments(number, cursor, ctx.state.since) if request else []
        comments = _acknowledge_replies(ctx, number, comments)
        if listed and any(parse_comment(one.body, ctx.settings.trigger) for one in comments):
            # A command must not be judged by a view of the request that is older than itself.
            request = ctx.forge.request(number)
        _cancel_stale(ctx, number, request)
        if request is None or request.state in (RequestState.MERGED, RequestState.CLOSED):
            _forget(ctx, number, is_deleted=request is None)
        elif request.state is RequestState.OPEN:
            ctx.requests[number] = request
            for comment in comments:
                _obey(ctx, request, comment)
            before = listed or request
            has_settled = ctx.now - before.updated_at.timestamp() > ctx.forge.traits.settles_in
            ctx.update_record(number, seen="")
            with ctx.attempt():  # If this fails, the commands still stand.
                if label := ctx.forge.remove_stale_label(request):
                    ctx.log(f"{ctx.mention(number)}: removed the label {label} after a push")
                ctx.update_record(number, seen=_fingerprint(before) if has_settled else "")
        else:
            return  # The forge is busy with it, so it stays unread.
        ctx.unread.discard(number)


def post_replies(ctx: Context) -> None:
    """Post what is in the outboxes, and give up a reply that the forge refuses.

    A posted reply stays in its outbox until a later poll has seen it on the request.
    """
    for number, record in ctx.state.records.items():
        if number in ctx.unread:
            continue
        for reply in record.outbox:
            try:
                ctx.forge.post_comment(number, messages.with_key(reply))
                ctx.log(f"{ctx.mention(number)}: {reply.body.splitlines()[0]}")
            except Refused as error:
                ctx.problems.append(error)
                others = tuple(other for other in ctx.record(number).outbox if other != reply)
                ctx.update_record(number, outbox=others)
            except Unavailable as error:
                ctx.problems.append(error)
                break


def _fingerprint(request: Request) -> str:
    """Return a text that changes whenever a request needs to be read again."""
    facts = (request.head, request.target, request.is_draft, request.comment_count)
    return " ".join(map(str, (request.updated_at.timestamp(), *facts)))


def _own_key(ctx: Context, comment: Comment) -> str | None:
    """Return the key of one of the bot's replies. Anyone else's copy of one proves nothing."""
    is_own = comment.author and comment.author.id == ctx.me.id
    return messages.key_of(comment.body) if is_own else None


def _acknowledge_replies(ctx: Context, number: int, comments: Sequence[Comment]) -> list[Comment]:
    """Take the replies that have appeared out of the outbox, and return the unhandled comments."""
    keys = {comment.id: key for comment in comments if (key := _own_key(ctx, comment))}
    if number not in ctx.state.records:
        # The request was reopened or the state lost. What came before the last reply was handled.
        ctx.update_record(number, cursor=max(keys, default=0))
    record = ctx.record(number)
    unseen = tuple(reply for reply in record.outbox if reply.key not in keys.values())
    ctx.update_record(number, outbox=unseen)
    return [comment for comment in comments if comment.id > record.cursor]


def _obey(ctx: Context, request: Request, comment: Comment) -> None:
    """Mark a comment as handled, and run its commands.

    Of an edited comment only withdrawals count, since someone else may have rewritten it. Those
    must count, because a stranger's emoji can look like an edit.
    """
    ctx.update_record(request.number, cursor=comment.id)
    if comment.author is None or _own_key(ctx, comment):
        return
    if given := parse_comment(comment.body, ctx.settings.trigger):
        trusted = [command for command in given if not comment.is_edited or command in _WITHDRAWALS]
        commands.run_all(commands.Invocation(ctx, request, comment, comment.author), trusted)
        if trusted != given:
            ctx.reply(request.number, messages.edited(ctx.forge.traits, partly=bool(trusted)))


def _cancel_stale(ctx: Context, number: int, request: Request | None) -> None:
    """Cancel a request's approval and builds, unless it is still open at the commit they name."""
    record = ctx.record(number)
    head = None
    if request is None or request.state is RequestState.CLOSED:
        cause = "the request was closed"
    elif request.state is RequestState.MERGED:
        cause = "the request has been merged"
    elif request.target != ctx.target:
        cause = f"the request no longer targets {code(ctx.target)}"
    else:
        head = request.head
        cause = f"the request has moved on to {messages.commit(head or 'nothing')}"
    stale = [build for build in ctx.builds_of(number) if build.sha_of(number) != head]
    cancelled = [build.kind.noun for build in stale if build.kind not in QUEUE_KINDS]
    ctx.drop_builds(stale)
    if record.failed and record.failed.build.sha_of(number) != head:
        ctx.update_record(number, failed=None)
    if record.approval and (record.approval.sha != head or (request and request.is_draft)):
        if record.approval.sha == head:
            cause = "the request is a draft again"
        cancelled.insert(0, "approval")
        merge_queue.withdraw(ctx, number)
    if cancelled:
        ctx.reply(number, messages.cancelled(cancelled, cause))


def _forget(ctx: Context, number: int, is_deleted: bool) -> None:
    """Drop the record of a request that is no longer open, but for the replies still to post."""
    ctx.requests.pop(number, None)
    records, record = dict(ctx.state.records), ctx.record(number)
    if record.outbox and not is_deleted:
        records[number] = Record(cursor=record.cursor, outbox=record.outbox)
    else:
        records.pop(number, None)
    ctx.update_state(records=records)
