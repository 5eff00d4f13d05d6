"""What `harness history` prints."""

from collections import defaultdict
from collections.abc import Sequence

from harness.base.errors import Exit
from harness.base.text import count, label, seconds, shorten, some
from harness.model import LockId, Result, Run
from harness.reports import summary
from harness.reports.screen import Piece, Screen
from harness.runs.diff import state
from harness.runs.facts import differences
from harness.runs.history import History

#: With more chosen tests than this, none gets its own list of runs.
DETAILED = 5


def print_history(history: History, limit: int) -> None:
    screen = Screen()
    if not history.results:
        _runs(screen, history, limit)
    elif len({test for _, test in history.results}) > DETAILED:
        tests = count(len({test for _, test in history.results}), "test")
        screen.line(f"{tests} match; name one to see each of its runs.")
    else:
        for (target, test), results in sorted(history.results.items(), key=lambda item: item[0]):
            _results(screen, f"{label(test)} on {target}", results, limit)
    _failing(screen, history, limit)
    doubt = "; the code was not committed, and may have changed"
    flips = [
        (flip.test, flip.target, f"{flip.passes} passed, {flip.failures} failed", flip.certain)
        for flip in history.flips
    ]
    rows = [[test, on, said + ("" if certain else doubt)] for test, on, said, certain in flips]
    _section(screen, "Flips with nothing changed", rows, limit)
    rows = [[s.test, s.target, f"{s.usual:.2f}s -> {s.last:.2f}s"] for s in history.slower]
    _section(screen, "Slower than usual", rows, limit)
    if not (history.failing or history.flips or history.slower):
        screen.line()
        screen.line(
            f"Nothing is failing, flips or got slower in {count(len(history.runs), 'run')}."
        )


def _runs(screen: Screen, history: History, limit: int) -> None:
    rows: list[list[Piece]] = [
        [(name, "bold") for name in ("Run", "Of", "Commit", "Time", "Result")]
    ]
    for stored in history.runs[:limit]:
        run, code = stored.run, stored.exit_code
        whose = f" ({summary.whose(code).lower()})" if code > Exit.CODE else ""
        result = (summary.tally(stored.counts) + whose, "red" if code else "green")
        target = LockId.of(run.environment).name
        rows.append([run.id, target, _commit(run), seconds(run.duration), result])
    screen.table(rows, left=5)
    _more(screen, len(history.runs) - limit)


def _commit(run: Run) -> str:
    return (run.environment.commit or "-")[:8] + ("+" if run.environment.dirty else "")


def _results(screen: Screen, title: str, results: list[tuple[Run, Result]], limit: int) -> None:
    screen.section(title)
    rows: list[list[Piece]] = []
    for (run, result), older in zip(results, [*results[1:], None], strict=True):
        turned = older and state(older[1]) != state(result)
        verdict = (state(result), "green" if result.verdict.is_green else "red")
        why = _changed(older[0], run) if older and turned else ""
        rows.append([run.id, _commit(run), verdict, f"{result.duration:.2f}s", (why, "dim")])
    screen.table(rows[:limit], left=5, indent="  ")
    _more(screen, len(rows) - limit)
    if failures := [(run, result) for run, result in results if result.outcome.is_failure]:
        run, result = failures[-1]
        screen.line(f"  It first failed in {run.id}: {summary.result_line(result)}")


def _changed(before: Run, after: Run) -> str:
    changes = [
        f"{d.fact.name} {d.first or 'none'} -> {d.second or 'none'}"
        for d in differences(before.environment, after.environment)
    ]
    return f"changed: {some(changes, 4)}" if changes else "nothing recorded changed"


def _failing(screen: Screen, history: History, limit: int) -> None:
    groups = defaultdict(list)
    for one in history.failing:
        groups[one.since.id, one.last_pass and one.last_pass.id, one.failures].append(one)
    for group in list(groups.values())[:limit]:
        first = group[0]
        since = f"since {first.since.id} ({count(first.failures, 'run')})"
        screen.section(f"Failing on {first.target} {since}", "red")
        for one in group[:limit]:
            screen.line("  ", shorten(label(one.test), 300))
        _more(screen, len(group) - limit)
        if first.last_pass:
            changed = _changed(first.last_pass, first.since)
            screen.line((f"  last passed in {first.last_pass.id}; {changed}", "dim"))
            screen.command("  ", ["harness", "diff", first.last_pass.id, first.since.id])
        else:
            screen.line(("  no stored run has a pass", "dim"))
    _more(screen, len(groups) - limit)


def _section(screen: Screen, title: str, rows: Sequence[list[str]], limit: int) -> None:
    if rows:
        screen.section(title, "yellow")
        shown = [[shorten(label(test), 120), *rest] for test, *rest in rows[:limit]]
        screen.table(shown, left=3, indent="  ")
        _more(screen, len(rows) - limit)


def _more(screen: Screen, number: int) -> None:
    if number > 0:
        screen.line((f"  ... and {number:,} more; raise --limit to see them", "dim"))
