"""The life that every build shares, whatever its kind.

`add` makes its merge commit and records it. Once the state is saved, `launch` pushes that to a
branch of its own, and starts a pipeline. Each later poll calls `follow`, until the pipeline has
given an answer or has run out of time. Then `discard_unused` deletes the branch.
"""

import posixpath
from collections.abc import Sequence

from msgspec.structs import replace

from harness.bot import messages
from harness.bot.context import Context
from harness.bot.state import Build, Failed, Kind, Member
from harness.ci import branches, names
from harness.ci.trailers import Scope
from harness.forge import pipelines
from harness.forge.interface import Unavailable
from harness.forge.pipelines import Ending, Judgement
from harness.forge.values import Merge


def merge_member(ctx: Context, into: str, member: Member) -> Merge:
    """Fetch a request's commit, and merge it into the commit `into`."""
    if not ctx.repo.fetch(member.sha, ctx.forge.request_ref(member.request)):
        commit = f"commit {member.sha[:10]} of {ctx.mention(member.request)}"
        raise Unavailable(f"{ctx.forge.traits.name} does not serve {commit} yet")
    return ctx.repo.merge(into, member.sha)


def forbidden_changes(ctx: Context, into: str, merged: str, member: Member) -> list[str]:
    """Return the workflows that a merge changes without leave. They would set its jobs' rights."""
    folders = [f"{path}/" for path in ctx.forge.traits.workflow_paths]
    if folders and (source := ctx.matrix.project.config.github_install):
        # A committed wheel of the harness judges each build, and later runs with the bot's token.
        folders.append(f"{posixpath.normpath(source)}/")
    if not folders or ctx.record(member.request).workflows_allowed == member.sha:
        return []
    # A file or a link in the place of a folder above them replaces them too.
    return [
        path
        for path in ctx.repo.changed_files(into, merged)
        if any(f"{path}/".startswith(one) or one.startswith(f"{path}/") for one in folders)
    ]


def add(
    ctx: Context,
    kind: Kind,
    members: Sequence[Member],
    merged: str,
    message: str,
    required: tuple[str, ...],
    scope: Scope,
    *,
    base: str = "",
    report: str = "",
) -> Build:
    """Record a new build of a commit with the files of `merged`.

    It is on the target's tip, unless `base` names an earlier commit. `report` is as in `Build`.
    """
    number = ctx.state.builds_made + 1
    ctx.update_state(builds_made=number)
    base = base or ctx.tip
    build = Build(number, kind, tuple(members), base, "", message, ctx.now, required, scope)
    return ctx.put_build(_with_commit(ctx, replace(build, report=report), merged))


def _with_commit(ctx: Context, build: Build, merged: str) -> Build:
    """Return a build with its commit made.

    A whole batch gets one commit, so that the target's first parents are all tested ones.
    """
    parents = list(dict.fromkeys([build.base, *(member.sha for member in build.merged)]))
    if build.report:
        parents.append(build.report)
    return replace(build, sha=ctx.repo.commit(merged, parents, build.message, build.started))


def launch(ctx: Context, build: Build) -> None:
    """Push a build's branch, start its pipeline or rerun its failed jobs, as far as is due."""
    if _is_unpushed(ctx, build):
        # A commit that another bot made and never pushed is not here. `follow` makes it again.
        if not ctx.repo.fetch(build.sha, f"refs/heads/{build.branch}"):
            return
        ctx.repo.push(build.sha, build.branch, expect=ctx.heads.get(build.branch))
        ctx.log(f"pushed {build.branch} for {ctx.mention(*build.requests) or ctx.target}")
    if _needs_dispatch(ctx, build):
        # A bot that was killed just after this step has left a pipeline, and GPU time is dear.
        if not ctx.forge.find_pipeline(build.branch, build.sha, ctx.me):
            ctx.forge.start_pipeline(build.branch, build.scope)
        ctx.put_build(replace(build, dispatched=True, started=ctx.now))
    elif build.pipeline and build.rerun_after:
        has_rerun = any(job.id > build.rerun_after for job in ctx.forge.jobs(build.pipeline))
        if not has_rerun:
            ctx.forge.rerun_failed(build.pipeline)


def _needs_dispatch(ctx: Context, build: Build) -> bool:
    is_started = build.dispatched or ctx.forge.traits.push_starts_pipeline
    return build.pipeline is None and not is_started


def _is_unpushed(ctx: Context, build: Build) -> bool:
    return build.pipeline is None and ctx.heads.get(build.branch) != build.sha


def follow(ctx: Context, build: Build) -> tuple[Build, Judgement] | None:
    """Look at a build's pipeline. If the build has ended, return it with its judgement.

    Jobs that failed through their machines are marked for a rerun, within the limit on retries.
    """
    judgement = judge(ctx, build)
    if judgement.pipeline:
        build = ctx.put_build(replace(build, pipeline=judgement.pipeline.id))
    elif _is_unpushed(ctx, build):
        if again := _make_again(ctx, build):
            ctx.put_build(again)
            return None
        return build, Judgement(Ending.UNCLEAR, "its merge can't be made again")
    if judgement.newest_job > build.rerun_after or judgement.pipeline is None:
        build = ctx.put_build(replace(build, rerun_after=0))
    if judgement.ending is Ending.RUNNING or build.rerun_after:
        reason = why_overdue(ctx, build)
        return (build, Judgement(Ending.UNCLEAR, reason, judgement.pipeline)) if reason else None
    if judgement.ending is Ending.MACHINE and build.retries < ctx.settings.retries:
        _ask_for_rerun(ctx, build, judgement)
        return None
    return build, judgement


def judge(ctx: Context, build: Build) -> Judgement:
    """Find a build's pipeline and judge it. One that has yet to appear counts as running."""
    if build.pipeline is None:
        pipeline = ctx.forge.find_pipeline(build.branch, build.sha, ctx.me)
    elif (pipeline := ctx.forge.pipeline(build.pipeline)) is None:
        return Judgement(Ending.UNCLEAR, "the pipeline was deleted")
    if pipeline is None:
        return Judgement(Ending.RUNNING)
    return pipelines.fetch_and_judge(ctx.forge, pipeline, build.required)


def why_overdue(ctx: Context, build: Build) -> str:
    """Return the reason to wait no longer for a build, or "" if there is none."""
    is_missed = build.pipeline is None and not _needs_dispatch(ctx, build)
    waited = ctx.now - build.started
    return pipelines.why_overdue(build.branch, waited, not is_missed, ctx.settings.timeout)


def _make_again(ctx: Context, build: Build) -> Build | None:
    """Return a build with its commit made anew, or None if that can't be done.

    This is for a build that was saved but never pushed, perhaps by a bot on another machine.
    """
    if not ctx.repo.fetch(build.base, f"refs/heads/{ctx.target}"):
        return None
    merged = build.base
    for member in build.merged:
        if (commit := merge_member(ctx, merged, member).commit) is None:
            return None
        merged = commit
    if build.report and not ctx.repo.fetch(build.report, f"refs/heads/{build.branch}"):
        build = replace(build, report="")  # The job then runs the suite again.
    return _with_commit(ctx, replace(build, started=ctx.now, dispatched=False), merged)


def _ask_for_rerun(ctx: Context, build: Build, judgement: Judgement) -> None:
    retries = build.retries + 1
    newest = judgement.newest_job
    ctx.put_build(replace(build, retries=retries, rerun_after=newest, started=ctx.now))
    body = messages.machine_retry(judgement, retries, ctx.settings.retries)
    for number in build.requests:
        ctx.reply(number, body)


def as_failed(ctx: Context, build: Build, judgement: Judgement) -> Failed:
    """Return what `retry`, `why` and `bisect` need to know of a build that did not pass."""
    locks = [lock_id.path for job in judgement.failed if (lock_id := names.lock_id_of(job.name))]
    rerun_after = judgement.newest_job if judgement.can_rerun else 0
    approval = ctx.record(build.requests[0]).approval if build.kind is Kind.STAGING else None
    return Failed(replace(build, rerun_after=rerun_after), tuple(dict.fromkeys(locks)), approval)


def cancel_late_pipelines(ctx: Context) -> None:
    """Cancel what has appeared for dropped builds, and forget those that are waited for no more."""
    for branch, until in ctx.state.late.items():
        with ctx.attempt():
            ctx.forge.cancel_pipelines(branch)
            if ctx.now > until:
                others = {name: when for name, when in ctx.state.late.items() if name != branch}
                ctx.update_state(late=others)


def discard_unused(ctx: Context) -> None:
    """Cancel the pipelines and delete the branches of all builds that can't run or be rerun."""
    failed = [record.failed.build for record in ctx.state.records.values() if record.failed]
    in_use = {build.branch for build in ctx.state.builds}
    in_use |= {build.branch for build in failed if build.rerun_after}
    for branch in ctx.heads:
        if branches.is_build(branch) and branch not in in_use:
            with ctx.attempt():
                pipelines.discard(ctx.forge, branch)
