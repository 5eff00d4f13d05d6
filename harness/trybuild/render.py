"""Prints the answer of `harness try`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from harness.base.errors import Exit
from harness.base.text import count, gist, label
from harness.model import Sanitizer
from harness.reports import summary, terminal
from harness.reports.screen import Screen
from harness.trybuild import local
from harness.trybuild.merge import Revision
from harness.trybuild.target import Blame

if TYPE_CHECKING:  # A try on this machine does not load the forge.
    from harness.trybuild import push

_MAX_LOST = 200
_NOT_IN_FULL = ", but it was not tested in full"


def print_local(answer: local.Answer, target: Revision) -> None:
    """Print each suite's red tests by whose doing they are, and then one line for the merge."""
    screen = Screen()
    for suite, blame in answer.blames.items():
        _list_red(screen, suite, blame, target)
        _list_lost(screen, suite, blame.lost, target)
        if blame.bisect:
            screen.line()
            screen.command("The branch moves pins. To find the culprit: ", blame.bisect)
    screen.line()
    for suite, why in answer.left_out.items():
        screen.line((f"Not run: {suite} ({why}). `harness try --push` runs it in CI.", "yellow"))
    for suite in answer.removed:
        screen.line(
            (f"Gone: the suite {suite} runs on {target}, and not after the merge.", "yellow")
        )
    for suite, blame in answer.blames.items():
        if blame.reason:
            line = f"{suite}: new skips may go unnoticed, since {target} can't be compared"
            screen.line((f"{line} ({gist(blame.reason)}).", "yellow"))
    _list_unsanitized(screen, answer.unsanitized)
    if lost := sum(len(blame.lost) for blame in answer.blames.values()):
        screen.line("To have a new skip turn a merge red, give its suite `skips: listed`.")
    if answer.exit_code in (Exit.MACHINE, Exit.HARNESS):
        cause = "the machine" if answer.exit_code == Exit.MACHINE else "a bug in the harness"
        screen.line((f"The try gave no answer, through {cause}.", "red"))
    elif answer.exit_code:
        screen.line((f"The merge is red{_causes(answer)}.{_lost_sentence(lost)}", "red"))
    else:
        but = _NOT_IN_FULL if answer.unsanitized else ""
        line = f"The merge is green in {', '.join(answer.blames)}{but}.{_lost_sentence(lost)}"
        screen.line((line, "yellow" if lost or but else "green"))
    screen.flush()


def _list_unsanitized(screen: Screen, unsanitized: Mapping[str, Sanitizer]) -> None:
    for suite, mode in unsanitized.items():
        screen.line((f"Not run: {suite} under its sanitizer, {mode}.", "yellow"))


def _causes(answer: local.Answer) -> str:
    """Return the end of the sentence that calls a merge red, with the count of each cause."""
    blames = answer.blames.values()
    broke = sum(len(blame.broke) for blame in blames)
    old = sum(len(blame.already_red) for blame in blames)
    flaky = sum(len(blame.flaky) for blame in blames)
    parts = []
    if suites := sum(bool(blame.problems) for blame in blames):
        parts.append(f"{count(suites, 'suite')} broken by the branch")
    if broke or old or flaky:
        parts.append(f"{count(broke, 'test')} broken by the branch, {old:,} already red")
    if flaky:
        parts.append(f"{flaky:,} flaky")
    return f": {', '.join(parts)}" if parts else ""


def _lost_sentence(lost: int) -> str:
    return f" It loses {count(lost, 'test')} that passed before." if lost else ""


def _list_lost(screen: Screen, name: str, lost: Mapping[str, str], target: Revision) -> None:
    """List the tests that no longer run. No report has them, so many more are shown than usual."""
    if lost:
        screen.section(f"{name}: passed on {target}, and skipped or gone after the merge", "yellow")
    for test, what in list(lost.items())[:_MAX_LOST]:
        screen.line(f"  {label(test)}: {gist(what)}")
    if len(lost) > _MAX_LOST:
        screen.line(f"  ... and {len(lost) - _MAX_LOST:,} more")


def _list_red(screen: Screen, suite: str, blame: Blame, target: Revision) -> None:
    """List what is red in a suite, in one section for each cause."""
    if blame.problems:
        screen.section(f"{suite}: broken by the branch, since {target} has no such error", "red")
    for line in "\n".join(blame.problems).splitlines():
        screen.line(f"  {label(line)}")
    for title, results, style in (
        ("broken by the branch", blame.broke, "red"),
        (f"already red on {target}", blame.already_red, "yellow"),
        (f"flaky, and not seen to fail on {target}", blame.flaky, "yellow"),
        (f"red, and {target} can't be compared ({label(blame.reason)})", blame.unknown, "red"),
    ):
        if results:
            screen.section(f"{suite}: {title}", style)
        for result in results[: terminal.LISTED]:
            note = f" ({blame.notes[result.id]})" if result.id in blame.notes else ""
            screen.line(f"  {label(result.id)}: {summary.result_line(result)}{note}")
        if len(results) > terminal.LISTED:
            screen.line(f"  ... and {len(results) - terminal.LISTED:,} more")


def print_pushed(answer: "push.Answer", target: Revision) -> None:
    """Print a pipeline's red reports, its failed jobs, and then one line for the try."""
    judgement, code = answer.judgement, answer.exit_code
    for report in answer.reports:
        terminal.print_merged(report)
    screen = Screen()
    for name, lost in answer.lost.items():
        _list_lost(screen, name, lost, target)
    for job in (*judgement.failed, *judgement.machine_failed):
        how = "failed through its machine" if job in judgement.machine_failed else "failed"
        how = "met a bug in the harness" if job in judgement.harness_failed else how
        runner = f" on {job.runner.description or job.runner.id}" if job.runner else ""
        screen.line(label(f"{job.name} {how}{runner}: {job.url}"))
    ending = {Exit.OK: "passed", Exit.CODE: "failed"}.get(code, "gave no answer")
    reason = f": {label(judgement.reason)}" if judgement.reason else ""
    _list_unsanitized(screen, answer.unsanitized)
    but = _NOT_IN_FULL if answer.unsanitized and not code else ""
    screen.line(
        (f"The try {ending}{reason}{but}.", "red" if code else "yellow" if but else "green")
    )
    screen.flush()
