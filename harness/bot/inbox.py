"""Reads what happened on merge requests: new comments, pushes, closings."""

from collections.abc import Sequence

from harness.bot import handlers, messages
from harness.bot.commands import Plain, parse_comment
from harness.bot.state import Kind, Record
from harness.bot.turn import Turn
from harness.forge.interface import Note, Request
from harness.reports.markdown import code

#: GitLab moves a request's `updated_at` at most once a minute, so a fresh one proves nothing.
SETTLES_IN = 180.0

_WITHDRAWALS = (Plain("r-"), Plain("try-"), Plain("delegate-"))


def read_all(turn: Turn) -> None:
    turn.requests = {request.iid: request for request in turn.forge.open_requests()}
    for iid in sorted({*turn.requests, *turn.state.records}):
        record, request = turn.record(iid), turn.requests.get(iid)
        if request is None or record.outbox or record.seen != _stamp(request):
            read(turn, iid, request)


def read(turn: Turn, iid: int, listed: Request | None = None) -> None:
    """Bring one request's record up to date, or else mark it as unread."""
    turn.unread.add(iid)
    with turn.attempt():
        request = listed or turn.forge.request(iid)
        notes = turn.forge.notes(iid, turn.record(iid).cursor, turn.state.since) if request else []
        notes = _after_own(turn, iid, notes)
        if listed and any(parse_comment(note.body, turn.settings.trigger) for note in notes):
            # A command must not be judged by a view of the request that is older than itself.
            request = turn.forge.request(iid)
        _notice_change(turn, iid, request)
        if request is None or request.state in ("merged", "closed"):
            _close(turn, iid, gone=request is None)
        elif request.state == "opened":
            turn.requests[iid] = request
            for note in notes:
                _obey(turn, request, note)
            before = listed or request
            settled = turn.now - before.updated_at.timestamp() > SETTLES_IN
            turn.update(iid, seen=_stamp(before) if settled else "")
        else:
            return  # `locked`, while GitLab merges it
        turn.unread.discard(iid)


def _stamp(request: Request) -> str:
    facts = (request.sha, request.target_branch, request.draft, request.user_notes_count)
    return " ".join(map(str, (request.updated_at.timestamp(), *facts)))


def _after_own(turn: Turn, iid: int, notes: Sequence[Note]) -> list[Note]:
    """Tick off the bot's own comments. Those of anyone who imitates them prove nothing."""
    own = {
        note.id: key
        for note in notes
        if note.author and note.author.id == turn.me.id and (key := messages.mark_of(note.body))
    }
    if iid not in turn.state.records:
        # A reopened request, or a lost state: what came before the last answer has been handled.
        turn.update(iid, cursor=max(own, default=0))
    record = turn.record(iid)
    turn.update(iid, outbox=tuple(c for c in record.outbox if c.key not in own.values()))
    return [note for note in notes if note.id > record.cursor]


def _obey(turn: Turn, request: Request, note: Note) -> None:
    turn.update(request.iid, cursor=note.id)
    if note.system or note.author is None:
        return
    if note.author.id == turn.me.id and messages.mark_of(note.body):
        return
    if commands := parse_comment(note.body, turn.settings.trigger):
        # Maintainers can rewrite anyone's comment, and the API does not say who did. A stranger's
        # emoji looks just the same, and must not keep alive what the comment withdraws.
        is_intact = note.updated_at == note.created_at
        trusted = [command for command in commands if is_intact or command in _WITHDRAWALS]
        handlers.Desk(turn, request, note, note.author).obey(trusted)
        if trusted != commands:
            turn.say(request.iid, messages.edited(partly=bool(trusted)))


def _notice_change(turn: Turn, iid: int, request: Request | None) -> None:
    """An approval, a try and a bisect are each for one commit of an open request."""
    record = turn.record(iid)
    head = request.sha if request else None
    if request is None or request.state == "closed":
        cause, head = "the request was closed", None
    elif request.state == "merged":
        cause, head = "the request has been merged", None
    elif request.target_branch != turn.target:
        cause, head = f"the request no longer targets {code(turn.target)}", None
    else:
        cause = messages.moved(head)
    stale = [b for b in turn.builds_of(iid) if b.sha_of(iid) != head]
    lost = [str(build.kind) for build in stale if build.kind is not Kind.STAGING]
    turn.drop(stale)
    if record.failed and record.failed.build.sha_of(iid) != head:
        turn.update(iid, failed=None)
    if record.approval and (record.approval.sha != head or (request and request.draft)):
        cause = cause if record.approval.sha != head else "the request is a draft again"
        lost.insert(0, "approval")
        handlers.withdraw(turn, iid)
    if lost:
        turn.say(iid, messages.cancelled(lost, cause))


def _close(turn: Turn, iid: int, gone: bool) -> None:
    """A record lasts only until its last comment has been posted."""
    turn.requests.pop(iid, None)
    records, record = dict(turn.state.records), turn.record(iid)
    if record.outbox and not gone:
        records[iid] = Record(cursor=record.cursor, outbox=record.outbox)
    else:
        records.pop(iid, None)
    turn.change(records=records)
