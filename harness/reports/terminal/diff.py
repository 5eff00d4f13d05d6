"""What `harness diff` prints."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness.base.text import count, label, shell, shorten
from harness.model import Result, Run, Verdict
from harness.reports import summary, why_offer
from harness.reports.screen import Piece, Screen
from harness.runs.diff import Change, Diff, state_of
from harness.runs.facts import Kind
from harness.runs.merge import single

#: Each kind of change lists this many tests, unless all are asked for.
LISTED = 30


def print_diff(diff: Diff, bisect: Sequence[str] = (), everything: bool = False) -> None:
    """Print the tests that changed, all else that differs, and last the `bisect` command."""
    screen = Screen()
    runs = {"A": diff.first, "B": diff.second}
    screen.table(
        [[(name, "bold"), run.id, summary.tally(run.counts)] for name, run in runs.items()], left=3
    )
    for name, run in runs.items():
        for problem in run.problems:
            screen.block(f"{name} had a problem: {problem.message}", "", "red")
    if diff.is_second_weaker:
        mode = diff.first.environment.sanitize
        doubt = f"Only A ran under {mode}, so a pass in B does not show that a test is mended."
        screen.line((doubt, "yellow"))
    limit = len(diff.changes) if everything else LISTED
    _print_changes(screen, diff.changes, limit, can_mend=not diff.is_second_weaker)
    _print_differences(screen, diff)
    has_new_red = any(_is_red(change.second) for change in diff.changes)
    if has_new_red and (why := why_offer.command(single(diff.second))):
        screen.line()
        screen.command(why_offer.LEAD, why)
    if diff.can_bisect and diff.has_pixi_run:
        screen.section("The pins differ, and bisection does not cover those of pixi.lock.")
        if bisect:
            screen.command("To find the commit: ", bisect)
    elif bisect:
        screen.section("The pins differ. To find the culprit among them:")
        screen.command("", bisect)


def _print_changes(screen: Screen, changes: Sequence[Change], limit: int, can_mend: bool) -> None:
    """Print the changed tests, grouped by their states before and after."""
    groups = defaultdict(list)
    for change in changes:
        groups[state_of(change.first), state_of(change.second)].append(change)
    if not groups:
        screen.section("No verdict changed.")
    for (before, after), group in sorted(groups.items(), key=lambda item: _sort_key(item[1][0])):
        title = f"{before} -> {after}: {count(len(group), 'test')}"
        screen.section(title, _style(group[0], can_mend))
        last_message = ""
        for change in group[:limit]:
            screen.line("  ", shorten(label(change.id), 300))
            if change.second and change.second.verdict is Verdict.REGRESSION:
                message = summary.result_line(change.second)
                if message != last_message:
                    screen.line((f"    {message}", "dim"))
                last_message = message
        if len(group) > limit:
            screen.line((f"  ... and {len(group) - limit:,} more; --all lists them", "dim"))


def _is_red(result: Result | None) -> bool:
    return result is not None and not result.verdict.is_green


def _style(change: Change, can_mend: bool) -> str:
    if _is_red(change.second):
        return "red"
    return "green" if can_mend and _is_red(change.first) else "bold"


def _sort_key(change: Change) -> tuple[bool, bool]:
    """Put first the tests that are red in the second run, and then those that both runs have."""
    return not _is_red(change.second), not (change.first and change.second)


def _print_differences(screen: Screen, diff: Diff) -> None:
    """Print the table of what differs, and what else may explain the changes."""
    rows: list[list[Piece]] = [
        [name, shorten(first, 60) or "-", shorten(second, 60) or "-"]
        for name, first, second in _differing_values(diff)
    ]
    if rows:
        screen.line()
        screen.table([[("What differs", "bold"), ("A", "bold"), ("B", "bold")], *rows], left=3)
    else:
        screen.section("Nothing that is recorded differs.")
    environments = diff.first.environment, diff.second.environment
    if any(environment.dirty or not environment.commit for environment in environments):
        screen.line(("The code may differ too: not both ran a clean commit.", "dim"))
    elif diff.changes and not rows:
        screen.line("So the ledger changed, or these tests are flaky: see `harness history`.")


def _differing_values(diff: Diff) -> Iterator[tuple[str, str, str]]:
    """Yield the name and the two values of each fact and each setting that differs."""
    for difference in diff.differences:
        fact = difference.fact
        name = f"${fact.name}" if fact.kind is Kind.VARIABLE else fact.name
        yield name, difference.first, difference.second
    first, second = _settings(diff.first), _settings(diff.second)
    for name in first:
        if first[name] != second[name]:
            yield name, first[name], second[name]


def _settings(run: Run) -> dict[str, str]:
    shard = f", shard {run.shard.index}/{run.shard.count}" if run.shard else ""
    return {
        "pytest arguments": shell(run.pytest_args),
        "plugin seeds": shell(run.seed_args),
        "selection": ("some tests" if run.filtered else "all tests") + shard,
        "workers": str(run.workers),
        "timeout": f"{run.timeout:g}",
    }
