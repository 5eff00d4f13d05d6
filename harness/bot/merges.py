"""Makes the merge commits that builds test."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from harness.base.text import gist
from harness.bot import messages, queue
from harness.bot.state import Build, Kind, Member
from harness.bot.turn import Turn
from harness.ci import trailers
from harness.ci.plan import required_jobs
from harness.ci.trailers import Scope
from harness.forge.interface import Merge, Unavailable


def start_alone(
    turn: Turn, kind: Kind, member: Member, scope: Scope, required: tuple[str, ...]
) -> None:
    """A try or a bisect. It takes the place of this request's earlier one."""
    merge = _merge(turn, turn.tip, member)
    if turn.repo.contains(turn.tip, member.sha):
        turn.say(member.iid, messages.already_in(turn.target))
    elif merge.commit is None:
        turn.say(member.iid, messages.conflict(turn.target, merge.conflicts, was_approved=False))
    else:
        earlier = turn.builds_of(member.iid, kind)
        turn.drop(earlier)
        subject = f"{kind.title()} !{member.iid} on {turn.target}"
        message = "\n".join([subject, "", *trailers.write(scope)])
        build = _add(turn, kind, [member], merge.commit, message, required, scope)
        turn.say(member.iid, messages.started(build, turn.target, turn.home, bool(earlier)))


def start_batch(turn: Turn) -> None:
    """Build the head of the queue, unless a batch is being built."""
    left_out = set(turn.unread)
    while turn.staging is None:
        records = {iid: r for iid, r in turn.state.records.items() if iid not in left_out}
        batch = queue.next_batch(records, turn.state.suspects, turn.settings.batch_size, turn.now)
        if not batch or _resume(turn, batch[0]):
            return
        left_out.update(batch)
        members, merged = _merge_all(turn, batch)
        if members:
            message = _landing_message(turn, members)
            _add(turn, Kind.STAGING, members, merged, message, required_jobs(turn.project), Scope())


def _resume(turn: Turn, iid: int) -> bool:
    record = turn.record(iid)
    if not (record.approval and record.approval.resume):
        return False
    turn.update(iid, approval=replace(record.approval, resume=False), failed=None)
    build = record.failed and record.failed.build
    alone = (Member(iid, record.approval.sha),)
    if not build or (build.kind, build.base, build.members) != (Kind.STAGING, turn.tip, alone):
        return False
    turn.keep(replace(build, started=turn.now, retries=0))
    return True


def _merge_all(turn: Turn, batch: Sequence[int]) -> tuple[list[Member], str]:
    """A request that conflicts only with others of the batch stays in the queue."""
    members: list[Member] = []
    merged = turn.tip
    for iid in batch:
        approval = turn.record(iid).approval
        assert approval
        member = Member(iid, approval.sha)
        with turn.attempt():
            merge = _merge(turn, merged, member)
            if turn.repo.contains(turn.tip, member.sha):
                turn.update(iid, approval=None)
                turn.say(iid, messages.already_in(turn.target))
            elif merge.commit:
                members.append(member)
                merged = merge.commit
            elif (alone := _merge(turn, turn.tip, member)).commit is None:
                turn.update(iid, approval=None)
                turn.say(iid, messages.conflict(turn.target, alone.conflicts, was_approved=True))
    return members, merged


def _merge(turn: Turn, into: str, member: Member) -> Merge:
    if not turn.repo.obtain(member.sha, f"refs/merge-requests/{member.iid}/head"):
        raise Unavailable(f"GitLab does not serve commit {member.sha[:10]} of !{member.iid} yet")
    return turn.repo.merge(into, member.sha)


def _add(
    turn: Turn,
    kind: Kind,
    members: Sequence[Member],
    merged: str,
    message: str,
    required: tuple[str, ...],
    scope: Scope,
) -> Build:
    number = turn.state.builds_made + 1
    turn.change(builds_made=number)
    build = Build(number, kind, tuple(members), turn.tip, "", message, turn.now, required, scope)
    return turn.keep(_committed(turn, build, merged))


def _committed(turn: Turn, build: Build, merged: str) -> Build:
    """One commit for the whole batch, so that the target's own line holds only tested ones."""
    parents = list(dict.fromkeys([build.base, *(member.sha for member in build.members)]))
    return replace(build, sha=turn.repo.commit(merged, parents, build.message, build.started))


def make_again(turn: Turn, build: Build) -> Build | None:
    """For a build that was saved but never pushed, perhaps by a bot on another machine."""
    merged: str | None = build.base
    if not turn.repo.obtain(build.base, f"refs/heads/{turn.target}"):
        return None
    for member in build.members:
        merged = merged and _merge(turn, merged, member).commit
    return _committed(turn, replace(build, started=turn.now), merged) if merged else None


def _landing_message(turn: Turn, members: Sequence[Member]) -> str:
    lines = [f"Merge {' '.join(f'!{member.iid}' for member in members)} into {turn.target}"]
    for member in members:
        approval = turn.record(member.iid).approval
        title = gist(turn.requests[member.iid].title)
        lines += [
            "",
            # GitLab would skip the pipeline for `[skip ci]` in a title.
            re.sub(r"(?i)\[(ci[ _-]skip|skip[ _-]ci)\]", r"(\1)", f"!{member.iid}: {title}"),
            f"Approved-by: {', '.join(approval.reviewers if approval else ())}",
        ]
    return "\n".join(lines)
