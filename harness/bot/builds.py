"""Follows each build to its end: a result, a retry, a split or a landing."""

from msgspec.structs import replace

from harness.bot import inbox, merges, messages, queue, results
from harness.bot.state import Build, Failed, Kind
from harness.bot.turn import Turn, read_settings
from harness.ci.plan import place_of
from harness.forge import pipelines
from harness.forge.interface import Refused
from harness.forge.pipelines import Ending, Judgement
from harness.reports.markdown import code


def notice_target(turn: Turn) -> None:
    """If the target moved, the batch has either landed, or must be merged and tested again."""
    build = turn.staging
    if build is None or build.base == turn.tip:
        return
    if turn.repo.contains(turn.tip, build.sha):
        _landed(turn, build, _look(turn, build))
    else:
        turn.log(f"{turn.target} has moved, so {build.branch} is given up")
        turn.drop([build])


def follow(turn: Turn, build: Build) -> None:
    judgement = _look(turn, build)
    if judgement.pipeline:
        build = turn.keep(replace(build, pipeline=judgement.pipeline.id))
    elif build.pipeline is None and turn.heads.get(build.branch) != build.sha:
        turn.drop([build])
        if again := merges.make_again(turn, build):
            turn.keep(again)
        else:
            conclude(turn, build, Judgement(Ending.UNCLEAR, "its merge can't be made again"))
        return
    if judgement.newest_job > build.rerun_after or judgement.pipeline is None:
        build = turn.keep(replace(build, rerun_after=0))
    if judgement.ending is Ending.RUNNING or build.rerun_after:
        if reason := _overdue(turn, build):
            conclude(turn, build, Judgement(Ending.UNCLEAR, reason, judgement.pipeline))
    elif judgement.ending is Ending.MACHINE and build.retries < turn.settings.retries:
        _retry(turn, build, judgement)
    else:
        conclude(turn, build, judgement)


def _look(turn: Turn, build: Build) -> Judgement:
    if build.pipeline is None:
        pipeline = pipelines.find(turn.forge, build.branch, build.sha, turn.me)
    elif (pipeline := turn.forge.pipeline(build.pipeline)) is None:
        return Judgement(Ending.UNCLEAR, "the pipeline was deleted")
    if pipeline is None:
        return Judgement(Ending.RUNNING)
    return pipelines.look(turn.forge, pipeline, build.required)


def _overdue(turn: Turn, build: Build) -> str:
    waited, has_appeared = turn.now - build.started, build.pipeline is not None
    return pipelines.overdue(build.branch, waited, has_appeared, turn.settings.timeout)


def _retry(turn: Turn, build: Build, judgement: Judgement) -> None:
    attempt = build.retries + 1
    turn.keep(replace(build, retries=attempt, rerun_after=judgement.newest_job, started=turn.now))
    for iid in build.iids:
        turn.say(iid, messages.machine_retry(judgement.unlucky, attempt, turn.settings.retries))


def conclude(turn: Turn, build: Build, judgement: Judgement) -> None:
    if build.kind is Kind.STAGING and judgement.ending is Ending.PASSED:
        _land(turn, build, judgement)
        return
    turn.log(f"{build.branch}: {judgement.ending.name.lower()} {judgement.reason}".rstrip())
    turn.drop([build])
    if build.kind is Kind.BISECT:
        _end_bisect(turn, build, judgement)
    elif build.kind is Kind.TRY:
        _end_try(turn, build, judgement)
    elif judgement.ending is Ending.FAILED:
        _batch_failed(turn, build, judgement)
    else:
        _batch_unclear(turn, build, judgement)


def _failed(turn: Turn, build: Build, judgement: Judgement) -> Failed:
    """As `retry` would take it up."""
    locks = [place.lock for job in judgement.failed if (place := place_of(job.name))]
    rerun_after = judgement.newest_job if judgement.can_rerun else 0
    approval = turn.record(build.iids[0]).approval if build.kind is Kind.STAGING else None
    return Failed(replace(build, rerun_after=rerun_after), tuple(dict.fromkeys(locks)), approval)


def _end_try(turn: Turn, build: Build, judgement: Judgement) -> None:
    [iid], word = build.iids, turn.settings.trigger
    if judgement.ending is Ending.PASSED:
        headline = "Try passed"
        advice = "The rest was not tested." if build.scope.is_partial else ""
        if (last := turn.record(iid).failed) and last.build.kind is Kind.TRY:
            turn.update(iid, failed=None)
    else:
        turn.update(iid, failed=_failed(turn, build, judgement))
        headline = "Try failed" if judgement.ending is Ending.FAILED else "Try gave no answer"
        advice = f"`{word} retry` runs the failed jobs again."
        if any(place_of(job.name) for job in judgement.failed):
            advice += f" `{word} bisect` looks for the release or commit behind them."
    turn.say(iid, results.describe(turn.forge, build, judgement, headline, advice))


def _end_bisect(turn: Turn, build: Build, judgement: Judgement) -> None:
    body = results.describe_bisect(turn.forge, judgement) or results.describe(
        turn.forge, build, judgement, "Bisect gave no answer", ""
    )
    turn.say(build.iids[0], body)


def _batch_failed(turn: Turn, build: Build, judgement: Judgement) -> None:
    known = turn.state.suspects
    turn.change(suspects=queue.suspects_after(known, build.iids, passed=False))
    if len(build.members) > 1:
        url = judgement.pipeline.web_url if judgement.pipeline else ""
        for iid in (iid for iid in build.iids if iid not in known):
            turn.say(iid, messages.splitting(build, url))
        return
    [iid] = build.iids
    turn.update(iid, approval=None, failed=_failed(turn, build, judgement))
    advice = f"It has left the queue; `{turn.settings.trigger} retry` runs the failed jobs again."
    turn.say(iid, results.describe(turn.forge, build, judgement, "Build failed", advice))


def _batch_unclear(turn: Turn, build: Build, judgement: Judgement) -> None:
    word = turn.settings.trigger
    for iid in build.iids:
        approval = turn.record(iid).approval
        assert approval
        approval = queue.set_back(approval, turn.now)
        turn.update(iid, approval=approval, failed=_failed(turn, build, judgement))
        pause = f"in {(approval.not_before - turn.now) / 60:.0f} minutes, or "
        when = "only " if queue.is_parked(approval) else pause
        advice = f"The approval stands, and it is built again {when}after `{word} retry`."
        turn.say(iid, results.describe(turn.forge, build, judgement, "No answer", advice))


def _land(turn: Turn, build: Build, judgement: Judgement) -> None:
    # A push or an `r-` may have come since this poll began.
    for iid in build.iids:
        inbox.read(turn, iid)
    if turn.staging != build:
        return
    if turn.unread.intersection(build.iids):
        turn.drop([build] if _overdue(turn, build) else [])
        return
    if not turn.repo.obtain(build.sha, f"refs/heads/{build.branch}"):
        turn.drop([build])
        return
    try:
        turn.repo.push(build.sha, turn.target, expect=build.base)
    except Refused as error:
        turn.problems.append(error)
        for iid in () if build.blocked else build.iids:
            turn.say(iid, messages.cannot_land(turn.target, error.message))
        turn.keep(replace(build, blocked=True))
        return
    turn.heads[turn.target] = build.sha
    _landed(turn, build, judgement)
    turn.project = read_settings(turn.repo, turn.tip, turn.target)


def _landed(turn: Turn, build: Build, judgement: Judgement) -> None:
    turn.log(f"{build.branch} has landed: {turn.target} is at {turn.tip[:10]}")
    turn.drop([build])
    turn.change(suspects=queue.suspects_after(turn.state.suspects, build.iids, passed=True))
    body = results.describe(
        turn.forge, build, judgement, "Landed", f"It is in {code(turn.target)}."
    )
    for iid in build.iids:
        turn.drop(turn.builds_of(iid))
        turn.update(iid, approval=None, failed=None)
        turn.say(iid, body)
