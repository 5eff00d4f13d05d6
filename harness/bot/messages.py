"""The bot's short replies, and the pieces of Markdown that `results.py` shares with them.

Whatever comes from a user or a job is escaped here.
"""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from harness.base.text import count, gist, some
from harness.bot.state import Approval, Build, Kind, Reply
from harness.ci.trailers import Scope
from harness.forge.pipelines import Judgement
from harness.forge.values import Job, Runner, Traits
from harness.model import Sanitizer
from harness.reports.markdown import code, text

QUEUE_IS_HELD = "The queue is held, but for a request that turns it green."

_VERBS = {
    Kind.TRY: "Trying",
    Kind.BISECT: "Bisecting",
    Kind.WHY: "Explaining",
    Kind.BENCH: "Timing",
}
_KEY = re.compile(r"<!-- harness-bot ([\d-]+) -->\s*\Z")


def with_key(reply: Reply) -> str:
    """Return a reply as it is posted. By its hidden key, a later poll sees that it has been."""
    return f"{reply.body}\n\n<!-- harness-bot {reply.key} -->"


def key_of(body: str) -> str | None:
    """Return the key that a comment ends with, if it does."""
    found = _KEY.search(body[-100:])
    return found[1] if found else None


def commit(sha: str) -> str:
    """Return a commit's short id, as code."""
    return code(sha[:10])


def link(label: str, url: str) -> str:
    """Return a link, or the label alone if `url` is no web address."""
    return f"[{label}]({quote(url, safe=':/?=%#-&')})" if url.startswith("http") else label


def bullets(lines: Sequence[str], limit: int = 20) -> str:
    """Return a list of the first lines, and a count of the rest."""
    rest = [f"and {len(lines) - limit:,} more"] if len(lines) > limit else []
    return "\n".join(f"- {line}" for line in [*lines[:limit], *rest])


def job_list(jobs: Sequence[Job]) -> str:
    """Return a list of failed jobs, each with its runner and the forge's reason."""
    lines = []
    for job in jobs:
        cause = f" ({job.failure_label})" if job.failure_label else ""
        where = "" if job.is_trigger else f" on {_runner(job.runner)}"
        lines.append(f"{link(code(job.name), job.url)}{where}{cause}")
    return bullets(lines)


def _runner(runner: Runner | None) -> str:
    if runner is None:
        return "no runner"
    description = gist(runner.description or "")
    return f"runner {runner.id} {code(description)}" if description else f"runner {runner.id}"


def scope_clause(scope: Scope) -> str:
    """Return the clause that says how a build differs from the usual one, if it does."""
    parts = []
    if scope.locks:
        parts.append(some([code(lock) for lock in scope.locks], 6))
    if scope.filter:
        parts.append(code(f"-k {scope.filter}"))
    only = f", with only {' and '.join(parts)}" if parts else ""
    return f"{only}, under {code(f'sanitize={scope.sanitize}')}" if scope.sanitize else only


def not_sanitized(missed: Mapping[str, Sanitizer]) -> str:
    """Say that a try is no full pass, since some suites ran without their own sanitizers."""
    suites = some([f"{code(suite)} under {code(mode)}" for suite, mode in missed.items()], 6)
    return f"This is not a full pass: it did not run {suites}."


def pong(
    approval: Approval | None, position: int | None, running: Sequence[tuple[Kind, str]]
) -> str:
    """Answer `ping`. `running` has the kind of each build, and the address of its pipeline."""
    sentences = ["Pong."]
    if approval:
        where = f"number {position} in the queue" if position else "paused"
        sentences.append(f"Commit {commit(approval.sha)} is approved, and {where}.")
    sentences += [f"A {kind} build is running: {link('pipeline', url)}." for kind, url in running]
    return " ".join(sentences)


def declined(message: str, fix: str) -> str:
    """Say why a comment's commands were not carried out, and what to do."""
    return f"Nothing was done: {text(gist(message, 300))}. Fix: {text(gist(fix, 500))}"


def edited(forge: Traits, partly: bool) -> str:
    """Say that an edited comment does not count. With `partly`, its withdrawals did."""
    nothing = "Nothing else" if partly else "Nothing"
    caveat = ""
    if forge.looks_like_edit:
        caveat = f", and {forge.name} shows {forge.looks_like_edit} as it shows an edit"
    return (
        f"{nothing} was done: a command in an edited comment does not count{caveat}. Post it again."
    )


def started(build: Build, target: str, url: str, replaces: bool, red_job: Job | None) -> str:
    """Say that the build of one request has begun, perhaps in place of another.

    `red_job` is the job whose run a `why` explains.
    """
    verb = _VERBS[build.kind]
    what = f"{commit(build.members[0].sha)} merged into {code(target)}{scope_clause(build.scope)}"
    instead = " The earlier one is cancelled." if replaces else ""
    how = " It runs the suite first." if build.kind is Kind.WHY else ""
    if red_job:
        how = f" It starts from the run of {link(code(red_job.name), red_job.url)}."
    return f"{verb} {what}: {link('pipeline', url)}.{how}{instead}"


def approved(approval: Approval, target: str) -> str:
    """Say which commit is approved, and by whom."""
    names = ", ".join(map(code, approval.reviewers))
    return (
        f"Commit {commit(approval.sha)} is approved by {names}. "
        f"It lands in {code(target)} if its merge passes."
    )


def delegated(names: Sequence[str]) -> str:
    """Say who has been given the rights to a request."""
    return f"From now on {', '.join(map(code, names))} may try and approve this request."


def cancelled(nouns: Sequence[str], cause: str) -> str:
    """Say what was cancelled, such as the approval and the try, and why."""
    return f"Cancelled {' and '.join(f'the {noun}' for noun in nouns)}: {cause}."


def conflict(target: str, files: Sequence[str], was_approved: bool) -> str:
    """Name the files in which a request conflicts with the target."""
    after = " The approval is withdrawn." if was_approved else ""
    names = bullets([code(name) for name in files])
    return f"This request conflicts with {code(target)}.{after}\n\n{names}"


def changes_workflows(files: Sequence[str], trigger: str, command: str) -> str:
    """Say that a request is not built, since nobody has allowed its changes to the workflows."""
    after = " The approval is withdrawn." if command == "r+" else ""
    return (
        "This request changes the workflows or the harness that they install, which would then "
        f"run with this repository's runners and secrets.{after} Once someone who may approve has "
        "read the changes, they can comment "
        f"`{trigger} {command} workflows+`.\n\n{bullets([code(name) for name in files])}"
    )


def held(target: str, url: str) -> str:
    """Say that the queue is held, since the target has failed in the pipeline at `url`."""
    return f"{code(target)} is {link('red', url)} by itself. {QUEUE_IS_HELD}"


def target_untested(target: str, trigger: str) -> str:
    """Say that a rejected request could not be cleared, since the target gave no answer."""
    return (
        f"The test of {code(target)} by itself gave no answer, so this request may not be to "
        f"blame. `{trigger} retry` puts it back in the queue."
    )


def already_in(target: str) -> str:
    """Say that there is nothing to merge."""
    return f"Nothing was done: {code(target)} holds this commit already."


def retry_advice(trigger: str, judgement: Judgement) -> str:
    """Say what `retry` would do about a build that did not pass."""
    effect = "runs the failed jobs" if judgement.can_rerun else "builds it"
    return f"`{trigger} retry` {effect} again."


def queued_again(resumes: bool) -> str:
    """Say that `retry` has put a request back in the queue, and how much will run."""
    how = "The failed jobs run again, or the whole build if the target has moved"
    return f"Back in the queue. {how if resumes else 'The whole build runs again'}."


def machine_retry(judgement: Judgement, attempt: int, limit: int) -> str:
    """Name the jobs that are run again because their machines or the harness failed."""
    jobs, bugs = judgement.machine_failed, judgement.harness_failed
    causes = ["the machine"] if len(bugs) < len(jobs) else []
    causes += ["a bug in the harness"] if bugs else []
    return (
        f"Retry {attempt} of {limit}: {count(len(jobs), 'job')} failed through "
        f"{' or '.join(causes)}, which does not count against this request.\n\n{job_list(jobs)}"
    )


def splitting(batch: str, url: str) -> str:
    """Say that a batch has failed and is being split. `batch` mentions its requests."""
    return f"The batch {batch} {link('failed', url)}. It is split to find out which is to blame."


def cannot_land(forge: Traits, target: str, cause: str) -> str:
    """Say that a merge has passed, and that the forge won't take it."""
    return (
        f"The merge passed, but {forge.name} refuses the push to {code(target)}: "
        f"{code(gist(cause, 400))}. It lands once the bot may push there."
    )
