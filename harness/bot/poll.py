"""One poll: read, decide, save, and only then act. It can be killed between any two steps.

Each action is safe to repeat. A branch is pushed to one commit, a comment carries a key that is
looked for before it is posted again, and a landing shows in the target's history.
"""

from collections.abc import Callable
from dataclasses import dataclass

from harness.base.errors import HarnessError, InputError
from harness.bot import builds, inbox, merges, messages, safety, state
from harness.bot.state import Build, State
from harness.bot.turn import Turn, read_settings
from harness.ci import branches
from harness.forge import pipelines
from harness.forge.interface import Forge, Refused, Repository, Unavailable
from harness.forge.pipelines import Ending, Judgement

#: A new bot obeys the commands of this many seconds before its first poll.
LOOKS_BACK = 24 * 3600.0


@dataclass
class Bot:
    forge: Forge
    repo: Repository
    #: None for the project's default branch.
    target: str | None = None
    log: Callable[[str], None] = print

    def poll(self) -> list[HarnessError]:
        """Raises if nothing can be done. Returns the errors of the steps that were put off."""
        turn, saved = self._begin()
        builds.notice_target(turn)
        inbox.read_all(turn)
        for build in turn.state.builds:
            if build in turn.state.builds:
                with turn.attempt():
                    builds.follow(turn, build)
        merges.start_batch(turn)
        saved = _save(turn, saved)
        for build in turn.state.builds:
            with turn.attempt():
                _launch(turn, build)
        saved = _save(turn, saved)
        _post(turn)
        _save(turn, saved)
        _sweep(turn)
        return turn.problems

    def _begin(self) -> tuple[Turn, State | None]:
        forge, repo = self.forge, self.repo
        me, home = forge.me(), forge.home()
        safety.check(forge, repo, home, me)
        heads = repo.heads()
        target = self.target or home.default_branch or ""
        if target not in heads:
            raise InputError(f"the project has no branch '{target}'", "name one with --target")
        for branch in (target, branches.STATE):
            if branch in heads and not repo.obtain(heads[branch], f"refs/heads/{branch}"):
                raise Unavailable(f"{branch} moved while it was fetched", "run again")
        project, now = read_settings(repo, heads[target], target), forge.now()
        saved = None
        if branches.STATE in heads:
            saved = state.decode(repo.read(heads[branches.STATE], state.FILE) or "")
        current = saved or State(since=now - LOOKS_BACK)
        return Turn(forge, repo, me, home, target, heads, project, current, now, self.log), saved


def _save(turn: Turn, saved: State | None) -> State:
    """This fails if another bot has saved meanwhile, so that only one acts on a decision."""
    if turn.state != saved:
        parent = turn.heads.get(branches.STATE)
        commit = turn.repo.commit_file(parent, state.FILE, state.encode(turn.state))
        turn.repo.push(commit, branches.STATE, expect=parent)
        turn.heads[branches.STATE] = commit
    return turn.state


def _launch(turn: Turn, build: Build) -> None:
    try:
        if build.pipeline is None and turn.heads.get(build.branch) != build.sha:
            _push(turn, build)
        elif build.pipeline and build.rerun_after and _awaits_rerun(turn, build):
            turn.forge.retry(build.pipeline)
    except Refused as error:
        builds.conclude(turn, build, Judgement(Ending.UNCLEAR, error.message))


def _push(turn: Turn, build: Build) -> None:
    """A merge that an earlier bot made and never pushed is not here, and is made again later."""
    if turn.repo.obtain(build.sha, f"refs/heads/{build.branch}"):
        turn.repo.push(build.sha, build.branch, expect=turn.heads.get(build.branch))
        turn.log(f"pushed {build.branch} for {' '.join(f'!{iid}' for iid in build.iids)}")


def _awaits_rerun(turn: Turn, build: Build) -> bool:
    return all(job.id <= build.rerun_after for job in turn.forge.jobs(build.pipeline or 0))


def _post(turn: Turn) -> None:
    """A comment leaves the outbox only when a later poll has seen it on the request."""
    for iid, record in turn.state.records.items():
        if iid in turn.unread:
            continue
        for comment in record.outbox:
            try:
                turn.forge.comment(iid, messages.marked(comment))
                turn.log(f"!{iid}: {comment.body.splitlines()[0]}")
            except Refused as error:
                turn.problems.append(error)
                turn.update(iid, outbox=tuple(c for c in turn.record(iid).outbox if c != comment))
            except Unavailable as error:
                turn.problems.append(error)
                break


def _sweep(turn: Turn) -> None:
    """Stop the pipelines that nobody waits for, and delete the branches that nobody needs."""
    running = {build.branch for build in turn.state.builds}
    failed = [record.failed.build for record in turn.state.records.values() if record.failed]
    kept = {build.branch for build in failed if build.rerun_after}
    for branch in turn.heads:
        if branches.is_build(branch) and branch not in running | kept:
            with turn.attempt():
                pipelines.discard(turn.forge, branch)
