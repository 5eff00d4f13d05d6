"""What each command does, and who may give it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from harness.base.errors import InputError
from harness.bot import merges, messages, queue
from harness.bot.commands import (
    Approve,
    Bisect,
    Choice,
    Command,
    Delegate,
    Mistake,
    Plain,
    Priority,
    Single,
    Try,
)
from harness.bot.state import Approval, Kind, Member
from harness.bot.turn import Turn
from harness.ci.plan import Cell, bisect_job, matrix, required_jobs, scope_for, select
from harness.ci.trailers import Scope
from harness.config.gitlab import Role
from harness.forge.interface import Note, Refused, Request, User

_FULL_SHA = 40


def withdraw(turn: Turn, iid: int) -> None:
    """The others of its batch keep their approvals, and are built again without it."""
    turn.drop(turn.builds_of(iid, Kind.STAGING))
    failed = turn.record(iid).failed
    turn.update(iid, approval=None, failed=failed and replace(failed, approval=None))
    turn.change(suspects=tuple(other for other in turn.state.suspects if other != iid))


@dataclass
class Desk:
    """One comment, by one user, on one request."""

    turn: Turn
    request: Request
    note: Note
    user: User

    def obey(self, commands: Sequence[Command]) -> None:
        """All of the commands take effect, or none."""
        before = self.turn.state
        try:
            for command in commands:
                self._obey(command)
        except Refused:
            raise
        except InputError as error:
            self.turn.state = before
            self._say(messages.declined(error.message, error.fix))

    def _obey(self, command: Command) -> None:
        match command:
            case Mistake(message, fix):
                raise InputError(message, fix)
            case Try(choice):
                self._try(choice)
            case Bisect(choice):
                self._bisect(choice)
            case Approve(reviewers, commit):
                self._approve(reviewers, commit)
            case Priority(value):
                self._set(f"The priority is {value}.", priority=value)
            case Single(on):
                self._set(f"This request is built {'alone' if on else 'in batches'}.", single=on)
            case Delegate(users):
                self._delegate(users)
            case Plain(word):
                {
                    "try-": self._cancel_try,
                    "r-": self._unapprove,
                    "delegate-": self._undelegate,
                    "retry": self._retry,
                    "ping": self._ping,
                    "help": self._help,
                }[word]()

    def _say(self, body: str) -> None:
        self.turn.say(self.request.iid, body)

    @cached_property
    def _level(self) -> int:
        return self.turn.forge.access_level(self.user.id)

    def _need(self, role: Role, *, delegates: bool = True, author: bool = False) -> None:
        if delegates and self.user.id in self.turn.record(self.request.iid).delegates:
            return
        if author and self.request.author and self.request.author.id == self.user.id:
            return
        if self._level < role.level:
            raise InputError(
                f"{self.user.username} may not do that",
                f"ask a member whose role is {role.title()} or above",
            )

    def _head(self, typed: str) -> Member:
        """The commit that the comment was about. Comments carry none, so time has to tell."""
        request, turn = self.request, self.turn
        if request.target_branch != turn.target:
            raise InputError(f"the bot works only for {turn.target}", "change the target branch")
        head = request.sha or ""
        if not head.startswith(typed):
            raise InputError(f"the request is at {head[:10]}, not {typed}", "review what changed")
        # A short prefix is cheap to forge, so only a whole id overrules the time.
        if len(typed) < _FULL_SHA:
            latest = turn.forge.latest_version(request.iid)
            is_head = latest is not None and latest.head_commit_sha == head
            if not (latest and is_head and latest.created_at < self.note.created_at):
                raise InputError(
                    f"the request changed after that comment, and is at {head[:10] or 'no commit'}",
                    "review what changed, and comment again",
                )
        return Member(request.iid, head)

    def _try(self, choice: Choice) -> None:
        self._need(self.turn.settings.try_role)
        member, project = self._head(choice.commit), self.turn.project
        scope = scope_for(project, choice.suites, choice.pythons, choice.cuda, choice.filter)
        merges.start_alone(self.turn, Kind.TRY, member, scope, required_jobs(project, scope.locks))

    def _bisect(self, choice: Choice) -> None:
        self._need(self.turn.settings.try_role)
        member, cell = self._head(choice.commit), self._cell_to_bisect(choice)
        failed = self.turn.record(member.iid).failed
        scope = Scope((cell.lock,), choice.filter or (failed.build.scope.filter if failed else ""))
        merges.start_alone(self.turn, Kind.BISECT, member, scope, (bisect_job(cell.job),))

    def _cell_to_bisect(self, choice: Choice) -> Cell:
        """One that failed last time, and one without a GPU if that will do."""
        project, failed = self.turn.project, self.turn.record(self.request.iid).failed
        cells = select(project, choice.suites, choice.pythons, choice.cuda)
        red = [cell for cell in cells if failed and cell.lock in failed.locks]
        if not red and (not cells or (len(cells) > 1 and cells == matrix(project))):
            raise InputError(
                "no suite has failed for this commit yet",
                f"comment '{self.turn.settings.trigger} try' first, or name a suite= and a python=",
            )
        return min(reversed(red or cells), key=lambda cell: cell.needs_gpu)

    def _cancel_try(self) -> None:
        self._need(self.turn.settings.try_role, author=True)
        builds = self.turn.builds_of(self.request.iid, Kind.TRY, Kind.BISECT)
        self.turn.drop(builds)
        kinds = [str(build.kind) for build in builds]
        self._say(messages.cancelled(kinds, "as asked") if builds else "No try is running.")

    def _approve(self, reviewers: Sequence[str], typed: str) -> None:
        self._need(self.turn.settings.approve_role)
        self._refuse_draft()
        member = self._head(typed)
        names = tuple(user.username for user in self._users(reviewers) or [self.user])
        earlier = self.turn.record(member.iid).approval
        approval = Approval(member.sha, names, earlier.note if earlier else self.note.id)
        self.turn.update(member.iid, approval=approval)
        self._say(messages.approved(approval, self.turn.target))

    def _refuse_draft(self) -> None:
        if self.request.draft:
            raise InputError("the request is a draft", "mark it as ready, and comment again")

    def _unapprove(self) -> None:
        self._need(self.turn.settings.approve_role, author=True)
        had = self.turn.record(self.request.iid).approval
        withdraw(self.turn, self.request.iid)
        self._say(messages.cancelled(["approval"], "as asked") if had else "Nothing is approved.")

    def _set(self, answer: str, **change: object) -> None:
        self._need(self.turn.settings.approve_role)
        self.turn.update(self.request.iid, **change)
        batch = self.turn.staging
        if change.get("single") and batch and self.request.iid in batch.iids and batch.iids[1:]:
            self.turn.drop([batch])
        self._say(answer)

    def _users(self, names: Sequence[str]) -> list[User]:
        users = []
        for name in names:
            if (user := self.turn.forge.user(name)) is None:
                raise InputError(f"there is no user '{name}'", "check the spelling")
            users.append(user)
        return users

    def _delegate(self, names: Sequence[str]) -> None:
        self._need(self.turn.settings.approve_role, delegates=False)
        users = self._users(names) or list(filter(None, [self.request.author]))
        known = self.turn.record(self.request.iid).delegates
        self.turn.update(
            self.request.iid, delegates=tuple(sorted({*known, *(u.id for u in users)}))
        )
        self._say(messages.delegated([user.username for user in users]))

    def _undelegate(self) -> None:
        self._need(self.turn.settings.approve_role, delegates=False)
        self.turn.update(self.request.iid, delegates=())
        stands = self.turn.record(self.request.iid).approval
        self._say("Nobody is delegated now." + (" The approval stands." if stands else ""))

    def _retry(self) -> None:
        turn, iid = self.turn, self.request.iid
        record = turn.record(iid)
        failed, paused = record.failed, record.approval and record.approval.setbacks
        if failed and failed.build.kind is Kind.TRY and not paused:
            self._need(turn.settings.try_role)
            self._retry_try()
            return
        approval = record.approval or (failed and failed.approval)
        if not approval or (record.approval and not paused) or turn.builds_of(iid, Kind.STAGING):
            raise InputError("no build of this commit has failed", "try or approve it")
        self._need(turn.settings.approve_role)
        self._refuse_draft()
        resumes = bool(failed and failed.build.rerun_after and failed.build.iids == (iid,))
        turn.update(iid, approval=replace(approval, setbacks=0, not_before=0, resume=resumes))
        self._say(messages.queued_again(resumes))

    def _retry_try(self) -> None:
        turn, iid = self.turn, self.request.iid
        failed = turn.record(iid).failed
        assert failed
        if turn.builds_of(iid, Kind.TRY):
            raise InputError("a try is running", "wait for its result")
        build = failed.build
        turn.update(iid, failed=None)
        if build.rerun_after:
            turn.keep(replace(build, started=turn.now, retries=0))
            self._say(messages.rerunning(build))
        else:
            merges.start_alone(turn, Kind.TRY, build.members[0], build.scope, build.required)

    def _help(self) -> None:
        self._say(messages.help_text(self.turn.settings))

    def _ping(self) -> None:
        turn, iid = self.turn, self.request.iid
        order = queue.waiting(turn.state.records, turn.now)
        place = order.index(iid) + 1 if iid in order else None
        self._say(messages.pong(turn.record(iid).approval, place, turn.builds_of(iid), turn.home))
