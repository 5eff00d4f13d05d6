"""One poll of the bot, and the loop that repeats it.

A poll reads, decides, saves, and only then acts. It can be killed between any two steps, since each
action is safe to repeat: a branch is pushed to one commit, a comment carries a key that is looked
for before it is posted again, and a landing shows in the target's history.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from time import sleep

from harness.base.errors import HarnessError, InputError, MachineError
from harness.bot import builds, merge_queue, red_target, requests, state, trybuild
from harness.bot.context import Context, read_matrix
from harness.bot.state import Build, Kind, State
from harness.ci import branches
from harness.forge.interface import Forge, Refused, Repository, Unavailable
from harness.forge.pipelines import Ending, Judgement
from harness.forge.values import Remote

#: A new bot obeys the commands of this many seconds before its first poll.
LOOKS_BACK = 24 * 3600.0
#: The pause between polls doubles with each one that fails, up to this many seconds.
MAX_PAUSE = 600.0

Log = Callable[[str], None]
OpenRepository = Callable[[Remote], AbstractContextManager[Repository]]


@dataclass
class Bot:
    """The bot of one project. It keeps nothing between polls: its state is in the repository."""

    forge: Forge
    repo: Repository
    #: None stands for the project's default branch.
    target: str | None = None
    log: Log = print

    def poll(self) -> list[HarnessError]:
        """Poll once, and return the errors of the steps that were put off.

        Raise if nothing at all can be done.
        """
        ctx, saved = self._begin()
        merge_queue.notice_moved_target(ctx)
        requests.read_all(ctx)
        _follow_builds(ctx)
        red_target.check_if_due(ctx)
        merge_queue.start_batch(ctx)
        saved = _save(ctx, saved)
        builds.cancel_late_pipelines(ctx)
        _launch_builds(ctx)
        saved = _save(ctx, saved)
        requests.post_replies(ctx)
        _save(ctx, saved)
        builds.discard_unused(ctx)
        return ctx.problems

    def _begin(self) -> tuple[Context, State | None]:
        """Return the context of a new poll, and the state as it was last saved, if ever."""
        forge, repo = self.forge, self.repo
        me, project = forge.me(), forge.verify_project(repo, self.target)
        target = self.target or project.default_branch or ""
        heads, saved = fetch_state(repo, target)
        matrix, now = read_matrix(forge, repo, target, heads[target]), forge.now()
        ctx = Context(
            forge=forge.configured(matrix.settings),
            repo=repo,
            me=me,
            project=project,
            target=target,
            heads=heads,
            matrix=matrix,
            state=saved or State(since=now - LOOKS_BACK),
            now=now,
            log=self.log,
        )
        return ctx, saved


def fetch_state(repo: Repository, target: str) -> tuple[dict[str, str], State | None]:
    """Fetch the target and the state. Return each branch's commit, and the state if it exists."""
    heads = repo.heads()
    if target not in heads:
        raise InputError(f"the project has no branch '{target}'", "name one with --target")
    for branch in (target, branches.STATE):
        if branch in heads and not repo.fetch(heads[branch], f"refs/heads/{branch}"):
            raise Unavailable(f"{branch} moved while it was fetched", "run again")
    if branches.STATE not in heads:
        return heads, None
    return heads, state.decode(repo.read(heads[branches.STATE], state.FILE) or "")


def _follow_builds(ctx: Context) -> None:
    for build in ctx.state.builds:
        if build in ctx.state.builds:  # The end of one build may have dropped another.
            with ctx.attempt():
                if ended := builds.follow(ctx, build):
                    _conclude(ctx, *ended)


def _launch_builds(ctx: Context) -> None:
    for build in ctx.state.builds:
        with ctx.attempt():
            try:
                builds.launch(ctx, build)
            except Refused as error:
                _conclude(ctx, build, Judgement(Ending.UNCLEAR, error.message))


def _conclude(ctx: Context, build: Build, judgement: Judgement) -> None:
    """Act on the end of a build, according to its kind."""
    if build.kind is Kind.STAGING and judgement.ending is Ending.PASSED:
        # A push or an `r-` may have come since this poll began.
        for number in build.requests:
            requests.read(ctx, number)
        merge_queue.land(ctx, build, judgement)
        return
    ctx.log(f"{build.branch}: {judgement.ending.name.lower()} {judgement.reason}".rstrip())
    ctx.drop_builds([build])
    if build.kind is Kind.BISECT:
        trybuild.end_bisect(ctx, build, judgement)
    elif build.kind is Kind.WHY:
        trybuild.end_why(ctx, build, judgement)
    elif build.kind is Kind.BENCH:
        trybuild.end_bench(ctx, build, judgement)
    elif build.kind is Kind.TRY:
        trybuild.end_try(ctx, build, judgement)
    elif build.kind is Kind.TARGET:
        red_target.end_check(ctx, build, judgement)
    elif judgement.ending is Ending.FAILED:
        merge_queue.split_or_reject(ctx, build, judgement)
    else:
        merge_queue.postpone(ctx, build, judgement)


def _save(ctx: Context, saved: State | None) -> State:
    """Push the state if it differs from `saved`, and return it.

    The push fails if another bot has saved meanwhile, so that only one acts on a decision.
    """
    if ctx.state != saved:
        parent = ctx.heads.get(branches.STATE)
        commit = ctx.repo.commit_file(parent, state.FILE, state.encode(ctx.state))
        ctx.repo.push(commit, branches.STATE, expect=parent)
        ctx.heads[branches.STATE] = commit
    return ctx.state


def poll_once(forge: Forge, open_repo: OpenRepository, target: str | None, log: Log) -> None:
    """Poll once. If any step had to be put off, raise the gravest error and log the others."""
    with ExitStack() as stack:
        problems = _start(forge, open_repo, target, log, stack).poll()
    if problems:
        *others, gravest = sorted(problems, key=lambda problem: problem.exit_code)
        _warn(log, others)
        raise gravest


def keep_polling(
    forge: Forge, open_repo: OpenRepository, target: str | None, log: Log, interval: float
) -> None:
    """Poll every `interval` seconds until the process is stopped.

    A wrong setting stops a bot that has just been started. Later, it waits for the repair.
    """
    bot, pause, has_polled = None, interval, False
    with ExitStack() as stack:
        while True:
            try:
                bot = bot or _start(forge, open_repo, target, log, stack)
                _warn(log, bot.poll())
                pause, has_polled = interval, True
            except HarnessError as error:
                if not has_polled and not isinstance(error, MachineError):
                    raise
                _warn(log, [error])
                pause = max(interval, min(2 * pause, MAX_PAUSE))
            sleep(pause)


def _start(
    forge: Forge, open_repo: OpenRepository, target: str | None, log: Log, stack: ExitStack
) -> Bot:
    """Return a bot whose repository stays open until `stack` is closed."""
    remote = forge.remote(forge.project())
    repo = stack.enter_context(open_repo(remote))
    log(f"working for {remote.project.url} as {remote.user.name}")
    return Bot(forge, repo, target, log)


def _warn(log: Log, problems: Iterable[HarnessError]) -> None:
    for problem in problems:
        log(f"warning: {problem.message}" + (f" ({problem.fix})" if problem.fix else ""))
