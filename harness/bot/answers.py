"""Words the answers of `harness why` for a comment.

They come from a job's `why.json`, which the request's code could have written. So every piece is
cut short and escaped, and the job's own `why.md` is only linked to.
"""

import re
from collections.abc import Iterable

from harness.base.text import count, gist, shorten, some
from harness.bot.messages import bullets, link
from harness.ci import names
from harness.forge import artifacts
from harness.forge.artifacts import ReportFolder
from harness.forge.interface import Forge
from harness.forge.pipelines import Judgement
from harness.reports.markdown import code, text
from harness.why.result import BriefAnswer, Kind

#: A comment shows this many answers, and each of those this many tests and pieces of advice.
MAX_ANSWERS, MAX_TESTS, MAX_ADVICE = 10, 3, 3


def of_why_build(forge: Forge, judgement: Judgement) -> str:
    """Return the comment on what `bors why` found, or "" if its job left no result."""
    for job in judgement.jobs:
        folder = ReportFolder(job, names.BISECT_FOLDER)
        if names.is_bisect_job(job.name) and (found := artifacts.read_why(forge, folder)):
            trials = f" ({count(found.trials, 'trial')})" if found.trials else ""
            parts = [f"**The search has ended{trials}.** {_prose(found.summary)}".rstrip()]
            if found.answers:
                parts += [_list(found.answers), link("The proof", _page_url(forge, folder))]
            return "\n\n".join(parts)
    return ""


def of_red_jobs(forge: Forge, judgement: Judgement) -> list[str]:
    """Return the paragraphs with the answers of the failed jobs that have explained themselves.

    An answer that several jobs gave is shown once.
    """
    explained = artifacts.explanations(forge, judgement)
    found = {folder: why.answers for folder, why in explained.items() if why.answers}
    if not found:
        return []
    pages = ", ".join(link(code(folder.job.name), _page_url(forge, folder)) for folder in found)
    everything = [answer for answers in found.values() for answer in answers]
    return [f"What `harness why` found, with the proof in {pages}:", _list(everything)]


def too_old(trigger: str, command: str) -> str:
    """Say that a job has bisected, because the harness that it installs lacks a command."""
    return (
        f"The job's harness is too old for `{trigger} {command}`, so it ran a bisect. Point "
        "`install` in `harness.yaml` at a newer one, run `harness ci`, and start with "
        f"`{trigger} try` again."
    )


def needs_job(name: str) -> str:
    """Name the job that `bors why` runs in, for a pipeline that did not have it."""
    return f"It needs the job {code(name)}, which `harness ci` writes."


def _list(answers: Iterable[BriefAnswer]) -> str:
    return bullets(list(dict.fromkeys(map(item, answers))), MAX_ANSWERS)


def item(answer: BriefAnswer) -> str:
    """Return an answer as an item of a list, with its tests and its advice nested under it."""
    is_suspicion = not answer.confirmed and answer.kind != Kind.UNKNOWN
    headline = _prose(answer.headline or answer.kind)
    lines = [f"**Not confirmed:** {headline}" if is_suspicion else headline]
    if answer.tests:
        tests = [code(shorten(test, 200)) for test in answer.tests]
        lines.append(f"Tests: {some(tests, MAX_TESTS)}")
    lines += [f"To do: {_prose(advice)}" for advice in answer.advice[:MAX_ADVICE]]
    return "\n  - ".join(lines)


def _prose(sentences: str) -> str:
    """Return the start of some sentences as plain text, in which only `code` keeps its markup."""
    first, *rest = re.split(r"(?:^| )`([^` ][^`]*)`", gist(sentences, 400))
    result = text(first)
    for quoted, after in zip(rest[::2], rest[1::2], strict=True):
        result += f" {code(quoted)}{' ' if after.startswith(' ') else ''}{text(after)}"
    return result.strip()


def _page_url(forge: Forge, folder: ReportFolder) -> str:
    return forge.artifact_page_url(folder.job, f"{folder.path}/{names.WHY_PAGE}")
