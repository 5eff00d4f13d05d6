"""What `harness reproduce` prints after the summary of the new run."""

import re
from collections.abc import Iterator

from harness.base.text import count, label, shorten
from harness.model import test_ids
from harness.reports import summary
from harness.reports.screen import Piece, Screen
from harness.runs.facts import COMMIT
from harness.runs.reproduce.run import Reproduction

#: At most this many of the failures that did not come back are listed.
LISTED = 20


def print_reproduction(reproduction: Reproduction) -> None:
    """Print what could not be matched, and how many of the recorded failures came back."""
    screen = Screen()
    _print_unmatched(screen, reproduction)
    for line in (*reproduction.plan.left_out, *_notes_on_the_code(reproduction)):
        screen.line((line, "yellow"))
    _print_failures(screen, reproduction)


def _print_unmatched(screen: Screen, reproduction: Reproduction) -> None:
    rows: list[list[Piece]] = [
        [each.fact.name, shorten(each.first, 60) or "-", shorten(each.second, 60) or "-"]
        for each in reproduction.unmatched
    ]
    if rows:
        screen.line()
        titles: list[Piece] = [(title, "yellow") for title in ("Not matched", "There", "Here")]
        screen.table([titles, *rows], left=3)
    else:
        screen.section("All that the report records was matched.", "green")


def _notes_on_the_code(reproduction: Reproduction) -> Iterator[str]:
    """Yield why the code may differ from the recorded run's, and how to get that run's commit."""
    there, here = reproduction.plan.recorded.environment, reproduction.run.environment
    if not there.commit:
        yield "That run recorded no commit, so the code may differ."
    elif there.dirty:
        yield "That run had uncommitted changes, so the code may differ."
    is_unmatched = any(difference.fact == COMMIT for difference in reproduction.unmatched)
    commit = there.commit or ""
    # The line is meant to be pasted into a shell, so it takes nothing but a hash from the report.
    if is_unmatched and commit != here.commit and re.fullmatch("[0-9a-f]{40,64}", commit):
        yield f"For its code: git fetch origin {commit} && git switch --detach {commit}"


def _print_failures(screen: Screen, reproduction: Reproduction) -> None:
    if not (failures := reproduction.failures):
        screen.section("None of these tests was red in that run.")
        return
    not_reproduced = reproduction.not_reproduced
    total = count(len(failures), "failure")
    screen.section(f"Reproduced {len(failures) - len(not_reproduced):,} of {total}.")
    for before, after in not_reproduced[:LISTED]:
        # A shared fixture has a result only when it fails.
        absent = "not seen again" if test_ids.is_fixture(before.id) else "not run"
        screen.line(f"  {label(before.id)}: here {summary.result_line(after) if after else absent}")
    if len(not_reproduced) > LISTED:
        screen.line((f"  ... and {len(not_reproduced) - LISTED:,} more", "dim"))
