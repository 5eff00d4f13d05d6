"""What each command does, and who may give it.

Each command is one function. It checks the user's rights first, and declines by raising an
`InputError`, whose message and fix become the reply.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import assert_never

from msgspec.structs import replace

from harness.base.errors import InputError
from harness.bot import merge_queue, messages, red_target, trybuild
from harness.bot.context import Context
from harness.bot.parser import (
    AllowWorkflows,
    Approve,
    Bench,
    Bisect,
    Command,
    Delegate,
    Mistake,
    Plain,
    Priority,
    Single,
    Try,
    Why,
)
from harness.bot.state import Approval, Kind, Member, Record
from harness.config.ci import Role
from harness.forge.interface import Refused
from harness.forge.values import Comment, Request, User

_FULL_SHA = 40


@dataclass
class Invocation:
    """One comment, by one user, on one request."""

    ctx: Context
    request: Request
    comment: Comment
    user: User

    @property
    def number(self) -> int:
        """The request's number."""
        return self.request.number

    @property
    def record(self) -> Record:
        """The request's record, with all that the commands so far have changed."""
        return self.ctx.record(self.number)

    def reply(self, body: str) -> None:
        """Answer on the request."""
        self.ctx.reply(self.number, body)

    def require(self, role: Role, *, or_delegate: bool = True, or_author: bool = False) -> None:
        """Decline unless the user has the role, or is let in as a delegate or as the author."""
        if or_delegate and self.user.id in self.record.delegates:
            return
        if or_author and self.request.author and self.request.author.id == self.user.id:
            return
        if not (self._role and self._role.is_at_least(role)):
            raise InputError(
                f"{self.user.name} may not do that",
                f"ask a member whose role is {role.title()} or above",
            )

    @cached_property
    def _role(self) -> Role | None:
        return self.ctx.forge.role_of(self.user)

    def reviewed_head(self, typed: str) -> Member:
        """Return the request at its head, and decline unless the comment was about that commit.

        A comment is tied to no commit, so the head must be older than the comment. `typed` is the
        commit that the comment names, if any.
        """
        ctx, head = self.ctx, self.request.head or ""
        if self.request.target != ctx.target:
            raise InputError(f"the bot works only for {ctx.target}", "change the target branch")
        if not head.startswith(typed):
            raise InputError(f"the request is at {head[:10]}, not {typed}", "review what changed")
        # A short prefix is cheap to forge, so only a whole id overrules the time.
        if len(typed) < _FULL_SHA:
            push = ctx.forge.last_push(self.number)
            if not (push and push.commit == head and push.at < self.comment.created_at):
                raise InputError(
                    f"the request changed after that comment, and is at {head[:10] or 'no commit'}",
                    "check for a push, and comment again with the full id of the commit you read",
                )
        return Member(self.number, head)


def run_all(call: Invocation, commands: Sequence[Command]) -> None:
    """Run the commands of one comment. If one is declined, none takes effect."""
    before = call.ctx.state
    try:
        for command in commands:
            _run(call, command)
    except Refused:
        raise  # The forge said no, and not we, so the next poll reads the comment again.
    except InputError as error:
        call.ctx.state = before
        call.reply(messages.declined(error.message, error.fix))


def _run(call: Invocation, command: Command) -> None:  # noqa: C901 (one case for each command)
    match command:
        case Try():
            _try(call, command)
        case Bisect():
            _bisect(call, command)
        case Why():
            _why(call, command)
        case Bench():
            _bench(call, command)
        case AllowWorkflows():
            _allow_workflows(call, command)
        case Plain.CANCEL_TRY:
            _cancel_try(call)
        case Plain.RETRY:
            _retry(call)
        case Approve():
            _approve(call, command)
        case Plain.UNAPPROVE:
            _unapprove(call)
        case Priority():
            _set_priority(call, command)
        case Single():
            _set_single(call, command)
        case Delegate():
            _delegate(call, command)
        case Plain.UNDELEGATE:
            _undelegate(call)
        case Plain.PING:
            _ping(call)
        case Plain.HELP:
            _help(call)
        case Mistake():
            raise InputError(command.message, command.fix)
        case _:
            assert_never(command)


def _help(call: Invocation) -> None:
    settings = call.ctx.settings
    triers, approvers = settings.try_role.holders, settings.approve_role.holders
    rows = [
        ('try [suite=S] [python=V] [cuda=N] [filter="K"]', "Test the merge", triers),
        ("try sanitize=TOOL", "The same, with a sanitizer in the GPU jobs", triers),
        ("try-", "Cancel any try, why, bisect or bench", f"{triers}, the author"),
        ("why [suite=S] [python=V] [cuda=N]", "Find the cause of a failure", triers),
        ("bisect [suite=S] [python=V] [cuda=N]", "Find the release behind a failure", triers),
        ("bench [suite=S] [python=V] [cuda=N]", "Time the merge against the target", triers),
        ("retry", "Run the failed jobs again", "As for the build"),
        ("r+ [COMMIT]", "Land this commit if its merge passes", approvers),
        ("r=NAME,NAME", "The same, in others' names", approvers),
        ("r-", "Withdraw the approval", f"{approvers}, the author"),
        ("p=N", "Set the priority; higher goes first", approvers),
        ("single [on/off]", "Keep this request out of batches", approvers),
        ("delegate+", "Let the author try and approve this request", approvers),
        ("delegate=NAME,NAME", "Let these users do so", approvers),
        ("delegate-", "Take that back", approvers),
        ("ping", "Show this request's state", "Anyone"),
    ]
    if call.ctx.forge.traits.workflow_paths:
        rows.insert(-1, ("workflows+", "Let this commit's changed workflows run", approvers))
    lines = [f"| `{settings.trigger} {words}` | {does} | {who} |" for words, does, who in rows]
    call.reply("\n".join(["| Command | What it does | Who may |", "|---|---|---|", *lines]))


def _ping(call: Invocation) -> None:
    ctx = call.ctx
    order = merge_queue.waiting(ctx.state.records, ctx.now)
    position = order.index(call.number) + 1 if call.number in order else None
    holding = [build for build in ctx.builds_of(call.number) if build.merged]
    running = [(build.kind, ctx.pipelines_url(build)) for build in holding]
    call.reply(messages.pong(call.record.approval, position, running) + _hold_notice(ctx))


def _hold_notice(ctx: Context) -> str:
    """Return the sentences to add to a reply while the queue is held, or else nothing."""
    red = ctx.state.red_target
    return f" {messages.held(ctx.target, red.url)}" if red else ""


def _allow_workflows(call: Invocation, command: AllowWorkflows) -> None:
    call.require(call.ctx.settings.approve_role, or_delegate=False)
    head = call.reviewed_head(command.commit)
    call.ctx.update_record(call.number, workflows_allowed=head.sha)
    call.reply(f"The workflows of commit {messages.commit(head.sha)} may run.")


def _try(call: Invocation, command: Try) -> None:
    call.require(call.ctx.settings.try_role)
    trybuild.start_try(call.ctx, call.reviewed_head(command.commit), command.selection)


def _bisect(call: Invocation, command: Bisect) -> None:
    call.require(call.ctx.settings.try_role)
    trybuild.start_bisect(call.ctx, call.reviewed_head(command.commit), command.selection)


def _why(call: Invocation, command: Why) -> None:
    call.require(call.ctx.settings.try_role)
    trybuild.start_why(call.ctx, call.reviewed_head(command.commit), command.selection)


def _bench(call: Invocation, command: Bench) -> None:
    call.require(call.ctx.settings.try_role)
    trybuild.start_bench(call.ctx, call.reviewed_head(command.commit), command.selection)


def _cancel_try(call: Invocation) -> None:
    call.require(call.ctx.settings.try_role, or_author=True)
    builds = call.ctx.builds_of(call.number, Kind.TRY, Kind.BISECT, Kind.WHY, Kind.BENCH)
    call.ctx.drop_builds(builds)
    kinds = [build.kind.noun for build in builds]
    call.reply(messages.cancelled(kinds, "as asked") if builds else "No try is running.")


def _retry(call: Invocation) -> None:
    """Run a failed try again, or put a rejected or paused request back in the queue."""
    ctx, record, failed = call.ctx, call.record, call.record.failed
    is_paused = record.approval and (
        record.approval.setbacks or red_target.has_tried(ctx, call.number)
    )
    if failed and failed.build.kind is Kind.TRY and not is_paused:
        call.require(ctx.settings.try_role)
        trybuild.retry(ctx, call.number, failed.build)
        return
    approval = record.approval or (failed and failed.approval)
    is_queued = (record.approval and not is_paused) or ctx.builds_of(call.number, Kind.STAGING)
    if not approval or is_queued:
        raise InputError("no build of this commit has failed", "try or approve it")
    call.require(ctx.settings.approve_role)
    _decline_draft(call)
    resumes = bool(failed and failed.build.rerun_after and failed.build.requests == (call.number,))
    approval = replace(approval, setbacks=0, not_before=0, resume=resumes)
    ctx.update_record(call.number, approval=approval)
    ctx.drop_builds(ctx.builds_of(call.number, Kind.TARGET))
    red_target.let_try_again(ctx, call.number)
    call.reply(messages.queued_again(resumes))


def _approve(call: Invocation, command: Approve) -> None:
    call.require(call.ctx.settings.approve_role)
    _decline_draft(call)
    head = call.reviewed_head(command.commit)
    reviewers = _find_users(call, command.reviewers) or [call.user]
    # A second approval keeps the first one's position in the queue.
    first = call.record.approval
    comment = first.comment if first else call.comment.id
    approval = Approval(head.sha, tuple(user.name for user in reviewers), comment)
    call.ctx.update_record(call.number, approval=approval)
    call.reply(messages.approved(approval, call.ctx.target) + _hold_notice(call.ctx))


def _unapprove(call: Invocation) -> None:
    call.require(call.ctx.settings.approve_role, or_author=True)
    if call.record.approval:
        call.reply(messages.cancelled(["approval"], "as asked"))
    else:
        call.reply("Nothing is approved.")
    merge_queue.withdraw(call.ctx, call.number)


def _set_priority(call: Invocation, command: Priority) -> None:
    call.require(call.ctx.settings.approve_role)
    call.ctx.update_record(call.number, priority=command.value)
    call.reply(f"The priority is {command.value}.")


def _set_single(call: Invocation, command: Single) -> None:
    call.require(call.ctx.settings.approve_role)
    call.ctx.update_record(call.number, single=command.on)
    batch = call.ctx.staging
    if command.on and batch and call.number in batch.requests and len(batch.requests) > 1:
        call.ctx.drop_builds([batch])
    call.reply(f"This request is built {'alone' if command.on else 'in batches'}.")


def _delegate(call: Invocation, command: Delegate) -> None:
    call.require(call.ctx.settings.approve_role, or_delegate=False)
    author = call.request.author
    users = _find_users(call, command.users) or ([author] if author else [])
    delegates = {*call.record.delegates, *(user.id for user in users)}
    call.ctx.update_record(call.number, delegates=tuple(sorted(delegates)))
    call.reply(messages.delegated([user.name for user in users]))


def _undelegate(call: Invocation) -> None:
    call.require(call.ctx.settings.approve_role, or_delegate=False)
    call.ctx.update_record(call.number, delegates=())
    stands = " The approval stands." if call.record.approval else ""
    call.reply(f"Nobody is delegated now.{stands}")


def _decline_draft(call: Invocation) -> None:
    if call.request.is_draft:
        raise InputError("the request is a draft", "mark it as ready, and comment again")


def _find_users(call: Invocation, names: Sequence[str]) -> list[User]:
    users = []
    for name in names:
        if (user := call.ctx.forge.user(name)) is None:
            raise InputError(f"there is no user '{name}'", "check the spelling")
        users.append(user)
    return users
