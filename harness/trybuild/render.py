"""Prints the answer of `harness try`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.base.errors import Exit
from harness.base.text import count, label
from harness.model import Result
from harness.reports import summary, terminal
from harness.reports.screen import Screen
from harness.trybuild import local
from harness.trybuild.merge import Revision

if TYPE_CHECKING:  # A try on this machine does not load the forge.
    from harness.trybuild import push


def print_local(answer: local.Answer, target: Revision) -> None:
    """Print each suite's red tests by whose doing they are, and then one line for the merge."""
    screen = Screen()
    for suite, blame in answer.blames.items():
        _list_tests(screen, f"{suite}: broken by the branch", blame.broke, "red")
        _list_tests(screen, f"{suite}: already red on {target}", blame.already_red, "yellow")
        unknown = f"{suite}: red, and {target} can't be compared ({label(blame.reason)})"
        _list_tests(screen, unknown, blame.unknown, "red")
        if blame.bisect:
            screen.line()
            screen.command("The branch moves pins. To find the culprit: ", blame.bisect)
    screen.line()
    for suite, why in answer.left_out.items():
        screen.line((f"Not run: {suite} ({why}). `harness try --push` runs it in CI.", "yellow"))
    if answer.exit_code:
        broke = sum(len(blame.broke) for blame in answer.blames.values())
        old = sum(len(blame.already_red) for blame in answer.blames.values())
        counts = f": {count(broke, 'test')} broken by the branch, {old:,} already red"
        screen.line((f"The merge is red{counts if broke or old else ''}.", "red"))
    else:
        screen.line((f"The merge is green in {', '.join(answer.blames)}.", "green"))
    screen.flush()


def _list_tests(screen: Screen, title: str, results: Sequence[Result], style: str) -> None:
    if results:
        screen.section(title, style)
    for result in results[: terminal.LISTED]:
        screen.line(f"  {label(result.id)}: {summary.result_line(result)}")
    if len(results) > terminal.LISTED:
        screen.line(f"  ... and {len(results) - terminal.LISTED:,} more")


def print_pushed(answer: "push.Answer") -> None:
    """Print a pipeline's red reports, its failed jobs, and then one line for the try."""
    judgement, code = answer.judgement, answer.exit_code
    for report in answer.reports:
        terminal.print_merged(report)
    screen = Screen()
    for job in (*judgement.failed, *judgement.machine_failed):
        how = "failed through its machine" if job in judgement.machine_failed else "failed"
        runner = f" on {job.runner.description or job.runner.id}" if job.runner else ""
        screen.line(label(f"{job.name} {how}{runner}: {job.url}"))
    ending = {Exit.OK: "passed", Exit.CODE: "failed", Exit.MACHINE: "gave no answer"}[code]
    reason = f": {label(judgement.reason)}" if judgement.reason else ""
    screen.line((f"The try {ending}{reason}.", "red" if code else "green"))
    screen.flush()
