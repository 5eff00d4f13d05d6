"""What the bot says, but for results. Whatever comes from a user or a job is escaped here."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from harness.base.text import count, gist, some
from harness.bot.state import Approval, Build, Comment, Kind
from harness.config import GitLab
from harness.forge.interface import Home, Job
from harness.reports.markdown import code, text

_MARK = re.compile(r"<!-- harness-bot ([\d-]+) -->\s*\Z")


def marked(comment: Comment) -> str:
    """The key lets a bot that was killed see that it has posted this already."""
    return f"{comment.body}\n\n<!-- harness-bot {comment.key} -->"


def mark_of(body: str) -> str | None:
    found = _MARK.search(body[-100:])
    return found[1] if found else None


def commit(sha: str) -> str:
    return code(sha[:10])


def link(label: str, url: str) -> str:
    return f"[{label}]({quote(url, safe=':/?=%#-')})" if url.startswith("http") else label


def runner(job: Job) -> str:
    if job.runner is None:
        return "no runner"
    return f"runner {job.runner.id} {code(gist(job.runner.description or ''))}".removesuffix(" ` `")


def job_on_runner(job: Job) -> str:
    cause = "" if job.failure_reason in (None, "script_failure") else f" ({job.failure_reason})"
    return f"{link(code(job.name), job.web_url)} on {runner(job)}{cause}"


def bullets(lines: Sequence[str], limit: int = 20) -> str:
    rest = [f"and {len(lines) - limit:,} more"] if len(lines) > limit else []
    return "\n".join(f"- {line}" for line in [*lines[:limit], *rest])


def help_text(settings: GitLab) -> str:
    tries, approves = (f"{role.title()}s" for role in (settings.try_role, settings.approve_role))
    rows = [
        ('try [suite=S] [python=V] [cuda=N] [filter="K"]', "Test the merge", tries),
        ("try-", "Cancel the try and the bisect", f"{tries}, the author"),
        ("bisect [suite=S] [python=V] [cuda=N]", "Find the release behind a failure", tries),
        ("retry", "Run the failed jobs again", "As for the build"),
        ("r+ [COMMIT]", "Land this commit if its merge passes", approves),
        ("r=NAME,NAME", "The same, in others' names", approves),
        ("r-", "Withdraw the approval", f"{approves}, the author"),
        ("p=N", "Set the priority; higher goes first", approves),
        ("single [on/off]", "Keep this request out of batches", approves),
        ("delegate+", "Let the author try and approve this request", approves),
        ("delegate=NAME,NAME", "Let these users do so", approves),
        ("delegate-", "Take that back", approves),
        ("ping", "Show this request's state", "Anyone"),
    ]
    lines = [f"| `{settings.trigger} {words}` | {does} | {who} |" for words, does, who in rows]
    return "\n".join(["| Command | What it does | Who may |", "|---|---|---|", *lines])


def pong(approval: Approval | None, place: int | None, builds: Sequence[Build], home: Home) -> str:
    said = ["Pong."]
    if approval:
        where = f"number {place} in the queue" if place else "paused"
        said.append(f"Commit {commit(approval.sha)} is approved, and {where}.")
    said += [f"A {build.kind} build is running: {_pipelines(home, build)}." for build in builds]
    return " ".join(said)


def declined(message: str, fix: str) -> str:
    return f"Nothing was done: {text(gist(message, 300))}. Fix: {text(gist(fix, 500))}"


def edited(partly: bool) -> str:
    return (
        f"Nothing {'else ' * partly}was done: a command in an edited comment does not count, "
        "and GitLab shows an emoji or a reply as it shows an edit. Post it again."
    )


def started(build: Build, target: str, home: Home, replaced: bool) -> str:
    verb = "Trying" if build.kind is Kind.TRY else "Bisecting"
    said = f"{verb} {commit(build.members[0].sha)} merged into {code(target)}{scope(build)}"
    instead = " The earlier one is cancelled." if replaced else ""
    return f"{said}: {_pipelines(home, build)}.{instead}"


def scope(build: Build) -> str:
    locks = some([code(lock) for lock in build.scope.locks], 6)
    parts = [locks, build.scope.filter and code(f"-k {build.scope.filter}")]
    return f", with only {' and '.join(filter(None, parts))}" if any(parts) else ""


def _pipelines(home: Home, build: Build) -> str:
    return link("pipeline", f"{home.web_url}/-/pipelines?ref={build.branch}")


def approved(approval: Approval, target: str) -> str:
    names = ", ".join(map(code, approval.reviewers))
    return (
        f"Commit {commit(approval.sha)} is approved by {names}. "
        f"It lands in {code(target)} if its merge passes."
    )


def delegated(names: Sequence[str]) -> str:
    return f"From now on {', '.join(map(code, names))} may try and approve this request."


def cancelled(what: Sequence[str], cause: str) -> str:
    return f"Cancelled {' and '.join(f'the {noun}' for noun in what)}: {cause}."


def moved(sha: str | None) -> str:
    return f"the request has moved on to {commit(sha or 'nothing')}"


def conflict(target: str, files: Sequence[str], was_approved: bool) -> str:
    after = " The approval is withdrawn." if was_approved else ""
    names = bullets([code(name) for name in files])
    return f"This request conflicts with {code(target)}.{after}\n\n{names}"


def already_in(target: str) -> str:
    return f"Nothing was done: {code(target)} holds this commit already."


def rerunning(build: Build) -> str:
    return f"Running the failed jobs of the {build.kind} build again."


def queued_again(resumes: bool) -> str:
    how = "The failed jobs run again, or the whole build if the target has moved"
    return f"Back in the queue. {how if resumes else 'The whole build runs again'}."


def machine_retry(jobs: Sequence[Job], attempt: int, limit: int) -> str:
    return (
        f"Retry {attempt} of {limit}: {count(len(jobs), 'job')} failed through the machine, "
        f"which does not count against this request.\n\n{bullets(list(map(job_on_runner, jobs)))}"
    )


def splitting(build: Build, url: str) -> str:
    batch = " ".join(f"!{iid}" for iid in build.iids)
    return f"The batch {batch} {link('failed', url)}. It is split to find out which is to blame."


def cannot_land(target: str, cause: str) -> str:
    return (
        f"The merge passed, but GitLab refuses the push to {code(target)}: "
        f"{code(gist(cause, 400))}. It lands once the bot may push there."
    )
