"""Two runs side by side: the verdicts that changed, and all else that differs."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.base.files import cache_dir, shown, write_atomic
from harness.base.text import count, label, shell, shorten
from harness.config import Project
from harness.model import Outcome, Result, Run, Verdict
from harness.reports import summary
from harness.reports.findings import NAMED
from harness.reports.screen import Piece, Screen
from harness.runs import commands
from harness.runs.facts import Difference, Kind, differences
from harness.runs.pins import lock_of

LISTED = 30


@dataclass(frozen=True)
class Change:
    """None stands for a test that the run does not have."""

    id: str
    first: Result | None
    second: Result | None


@dataclass(frozen=True)
class Diff:
    first: Run
    second: Run
    changes: tuple[Change, ...]
    differences: tuple[Difference, ...]

    @property
    def pins_differ(self) -> bool:
        return any(d.fact.kind in (Kind.PACKAGE, Kind.CUDA_LIBRARY) for d in self.differences)


def compare(first: Run, second: Run) -> Diff:
    before, after = ({result.id: result for result in run.tests} for run in (first, second))
    pairs = (Change(test, before.get(test), after.get(test)) for test in sorted(before | after))
    changes = tuple(pair for pair in pairs if state(pair.first) != state(pair.second))
    return Diff(first, second, changes, tuple(differences(first.environment, second.environment)))


def state(result: Result | None) -> str:
    if result is None:
        return "absent"
    if result.outcome.is_failure:
        raises = result.failures[0].raises if result.failures else ""
        how = f"{result.outcome}: {raises}" if raises and result.outcome != "failed" else None
        return f"{result.verdict} ({how or result.outcome})"
    return result.verdict


def bisect_command(diff: Diff, project: Project | None) -> list[str]:
    """Writes each run's pins to a file. The good run is the one where tests still passed."""
    worse = [c.id for c in diff.changes if _broke(c.first, c.second)]
    better = [c.id for c in diff.changes if _broke(c.second, c.first)]
    swapped = bool(better) and not worse
    good, bad = (diff.second, diff.first) if swapped else (diff.first, diff.second)
    tests = better if swapped else worse
    reruns = commands.Reruns(bad)
    names = reruns.names(tests)
    # With too many to name, bisect finds the failures itself.
    chosen = [*reruns.options, *(names if len(names) <= NAMED else ())]
    return [
        *("harness", "bisect", "--good", _write_pins(good, project)),
        *("--bad", _write_pins(bad, project), "--suite", bad.environment.suite),
        *commands.bisect_flags(bad.environment),
        *(["--", *chosen] if chosen else []),
    ]


def _broke(before: Result | None, after: Result | None) -> bool:
    if not before or not after or not after.outcome.is_failure:
        return False
    is_new = after.verdict is Verdict.REGRESSION and before.verdict is Verdict.BROKEN
    return before.outcome is Outcome.PASSED or (is_new and before.outcome is not after.outcome)


def _write_pins(run: Run, project: Project | None) -> str:
    text = lock_of(run.environment, project).text
    folder = (project.state_dir() if project else cache_dir()) / "pins"
    path = folder / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.txt"
    write_atomic(path, text)
    return shown(path)


def print_diff(diff: Diff, bisect: Sequence[str] = (), everything: bool = False) -> None:
    screen = Screen()
    runs = {"A": diff.first, "B": diff.second}
    screen.table([[(n, "bold"), r.id, summary.tally(r.counts)] for n, r in runs.items()], left=3)
    for name, run in runs.items():
        for problem in run.problems:
            screen.block(f"{name} had a problem: {problem.message}", "", "red")
    _changes(screen, diff.changes, len(diff.changes) if everything else LISTED)
    _differences(screen, diff)
    if bisect:
        screen.section("The pins differ. To find the culprit among them:")
        screen.command("", bisect)


def _changes(screen: Screen, changes: Sequence[Change], limit: int) -> None:
    groups = defaultdict(list)
    for change in changes:
        groups[state(change.first), state(change.second)].append(change)
    if not groups:
        screen.section("No verdict changed.")
    for (before, after), group in sorted(groups.items(), key=lambda item: _rank(item[1][0])):
        style = (
            "red" if _is_red(group[0].second) else "green" if _is_red(group[0].first) else "bold"
        )
        screen.section(f"{before} -> {after}: {count(len(group), 'test')}", style)
        said = ""
        for change in group[:limit]:
            screen.line("  ", shorten(label(change.id), 300))
            if change.second and change.second.verdict is Verdict.REGRESSION:
                before_it, said = said, summary.result_line(change.second)
                if said != before_it:
                    screen.line((f"    {said}", "dim"))
        if len(group) > limit:
            screen.line((f"  ... and {len(group) - limit:,} more; --all lists them", "dim"))


def _is_red(result: Result | None) -> bool:
    return result is not None and not result.verdict.is_green


def _rank(change: Change) -> tuple[bool, bool]:
    return not _is_red(change.second), not (change.first and change.second)


def _differences(screen: Screen, diff: Diff) -> None:
    rows: list[list[Piece]] = [
        [_fact_name(d), shorten(d.first, 60) or "-", shorten(d.second, 60) or "-"]
        for d in diff.differences
    ]
    first, second = diff.first, diff.second
    for name, ours, theirs in [
        ("pytest arguments", shell(first.pytest_args), shell(second.pytest_args)),
        ("selection", _selection(first), _selection(second)),
        ("workers", str(first.workers), str(second.workers)),
        ("timeout", f"{first.timeout:g}", f"{second.timeout:g}"),
    ]:
        if ours != theirs:
            rows.append([name, shorten(ours, 60) or "-", shorten(theirs, 60) or "-"])
    if rows:
        screen.line()
        screen.table([[("What differs", "bold"), ("A", "bold"), ("B", "bold")], *rows], left=3)
    else:
        screen.section("Nothing that is recorded differs.")
    if any(run.environment.dirty or not run.environment.commit for run in (first, second)):
        screen.line(("The code may differ too: not both ran a clean commit.", "dim"))
    elif diff.changes and not rows:
        screen.line("So the ledger changed, or these tests are flaky: see `harness history`.")


def _selection(run: Run) -> str:
    shard = f", shard {run.shard.index}/{run.shard.count}" if run.shard else ""
    return ("some tests" if run.filtered else "all tests") + shard


def _fact_name(difference: Difference) -> str:
    fact = difference.fact
    return f"${fact.name}" if fact.kind is Kind.VARIABLE else fact.name
