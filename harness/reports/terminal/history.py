"""What `harness history` prints."""

from collections import defaultdict
from collections.abc import Sequence

from harness.base.errors import Exit
from harness.base.text import count, label, seconds, shorten, some
from harness.model import Result, Run
from harness.reports import summary
from harness.reports.screen import Piece, Screen
from harness.runs.diff import state_of
from harness.runs.facts import differences, lock_and_mode
from harness.runs.history import Flip, History

#: With more chosen tests than this, none gets its own list of runs.
DETAILED = 5


def print_history(history: History, limit: int) -> None:
    """Print the runs or the chosen tests' results, and the tests that fail, flip or got slower.

    Each list has at most `limit` rows.
    """
    screen = Screen()
    chosen = {test for _, test in history.results}
    if not chosen:
        _print_runs(screen, history, limit)
    elif len(chosen) > DETAILED:
        screen.line(f"{count(len(chosen), 'test')} match; name one to see each of its runs.")
    else:
        for lock_name, test in sorted(history.results):
            screen.section(f"{label(test)} on {lock_name}")
            _print_results(screen, history.results[lock_name, test], limit)
    _print_failing(screen, history, limit)
    flips = [(flip.test, flip.lock_name, _describe_flip(flip)) for flip in history.flips]
    _print_tests(screen, "Flips with nothing changed", flips, limit)
    slower = [
        (each.test, each.lock_name, f"{each.usual:.2f}s -> {each.last:.2f}s")
        for each in history.slower
    ]
    _print_tests(screen, "Slower than usual", slower, limit)
    if not (history.failing or history.flips or history.slower):
        screen.line()
        screen.line(
            f"Nothing is failing, flips or got slower in {count(len(history.runs), 'run')}."
        )


def _print_runs(screen: Screen, history: History, limit: int) -> None:
    rows: list[list[Piece]] = [
        [(name, "bold") for name in ("Run", "Of", "Commit", "Time", "Result")]
    ]
    for stored in history.runs[:limit]:
        run, code = stored.run, stored.exit_code
        status = f" ({summary.status(code).lower()})" if code > Exit.CODE else ""
        result = (summary.tally(stored.counts) + status, "red" if code else "green")
        lock_name = lock_and_mode(run.environment)
        rows.append([run.id, lock_name, _short_commit(run), seconds(run.duration), result])
    screen.table(rows, left=5)
    _print_more(screen, len(history.runs) - limit)


def _print_results(screen: Screen, results: list[tuple[Run, Result]], limit: int) -> None:
    """Print one test's result in each run, with what had changed whenever the result did."""
    rows: list[list[Piece]] = []
    for index, (run, result) in enumerate(results):
        changes = ""
        if index + 1 < len(results):
            older_run, older_result = results[index + 1]
            if state_of(older_result) != state_of(result):
                changes = _describe_changes(older_run, run)
        state = (state_of(result), "green" if result.verdict.is_green else "red")
        rows.append(
            [run.id, _short_commit(run), state, f"{result.duration:.2f}s", (changes, "dim")]
        )
    screen.table(rows[:limit], left=5, indent="  ")
    _print_more(screen, len(rows) - limit)
    if failures := [(run, result) for run, result in results if result.outcome.is_failure]:
        run, result = failures[-1]
        screen.line(f"  It first failed in {run.id}: {summary.result_line(result)}")


def _print_failing(screen: Screen, history: History, limit: int) -> None:
    """Print the failing tests, grouped by the run in which they began to fail."""
    groups = defaultdict(list)
    for failing in history.failing:
        last_pass = failing.last_pass and failing.last_pass.id
        groups[failing.since.id, last_pass, failing.failures].append(failing)
    for group in list(groups.values())[:limit]:
        first = group[0]
        since = f"since {first.since.id} ({count(first.failures, 'run')})"
        screen.section(f"Failing on {first.lock_name} {since}", "red")
        for failing in group[:limit]:
            screen.line("  ", shorten(label(failing.test), 300))
        _print_more(screen, len(group) - limit)
        if first.last_pass:
            changes = _describe_changes(first.last_pass, first.since)
            screen.line((f"  last passed in {first.last_pass.id}; {changes}", "dim"))
            screen.command("  ", ["harness", "diff", first.last_pass.id, first.since.id])
        else:
            screen.line(("  no stored run has a pass", "dim"))
    _print_more(screen, len(groups) - limit)


def _print_tests(
    screen: Screen, title: str, rows: Sequence[tuple[str, str, str]], limit: int
) -> None:
    """Print a section whose rows each have a test, its lock and a remark, if there are any."""
    if rows:
        screen.section(title, "yellow")
        cells = [[shorten(label(test), 120), *rest] for test, *rest in rows[:limit]]
        screen.table(cells, left=3, indent="  ")
        _print_more(screen, len(rows) - limit)


def _print_more(screen: Screen, left_out: int) -> None:
    if left_out > 0:
        screen.line((f"  ... and {left_out:,} more; raise --limit to see them", "dim"))


def _short_commit(run: Run) -> str:
    """Return the start of a run's commit, with `+` if the run had uncommitted changes."""
    return (run.environment.commit or "-")[:8] + ("+" if run.environment.dirty else "")


def _describe_changes(before: Run, after: Run) -> str:
    changes = [
        f"{each.fact.name} {each.first or 'none'} -> {each.second or 'none'}"
        for each in differences(before.environment, after.environment)
    ]
    return f"changed: {some(changes, 4)}" if changes else "nothing recorded changed"


def _describe_flip(flip: Flip) -> str:
    doubt = "" if flip.certain else "; the code was not committed, and may have changed"
    return f"{flip.passes} passed, {flip.failures} failed{doubt}"
