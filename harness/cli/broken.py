"""`harness broken`"""

import datetime
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import msgspec

from harness.base.errors import Exit, HarnessError, InputError, MachineError
from harness.base.redact import redact
from harness.base.text import count, gist
from harness.config import Project, find_project
from harness.ledger import Ledger, When, load_ledger
from harness.ledger.commands.add import Request, plan_add
from harness.ledger.commands.check import check_ledger
from harness.ledger.commands.evidence import is_current, is_whole, trusted
from harness.ledger.commands.import_ import Source, plan_import
from harness.ledger.commands.listing import Row, list_entries
from harness.ledger.commands.prune import plan_prune
from harness.ledger.editing.draft import one_or_more
from harness.ledger.editing.file import Changes, open_ledger
from harness.ledger.editing.render import when_text
from harness.ledger.entry import today
from harness.ledger.matrix import Matrix
from harness.model import Run
from harness.reports.screen import Screen
from harness.runs import store

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}

_runs = click.argument("refs", metavar="[RUN]...", nargs=-1)
_dry_run = click.option("--dry-run", is_flag=True, help="Show the diff and write nothing.")
_use_installed = click.option(
    "--use-installed", is_flag=True, help="Collect tests with this interpreter's packages."
)


@click.group()
def command() -> None:
    """Keep the ledger of known-broken tests.

    \b
    Example:
      harness broken add --reason "CuPy has no maximum.accumulate."
    """


@command.command()
@_runs
@click.option("--reason", required=True, help="Why these tests fail.")
@click.option("--test", "only", metavar="PATTERN", multiple=True, help="Take only these failures.")
@click.option("--issue", metavar="URL", help="Where the bug is tracked.")
@click.option("--expires", type=click.DateTime(["%Y-%m-%d"]), help="The entries' last day.")
@click.option("--flaky", is_flag=True, help="The tests may pass, too.")
@_dry_run
def add(
    refs: tuple[str, ...],
    reason: str,
    only: tuple[str, ...],
    issue: str | None,
    expires: datetime.datetime | None,
    flaky: bool,
    dry_run: bool,
) -> None:
    """List the regressions of the last run, or of the RUNs: one entry for each cause.

    Where a test fails in some of the RUNs and passes in others, its entry gets a `when`.

    \b
    Example:
      harness broken add last last~1 --reason "No float16 solve." --test "*::test_solve"
    """
    if not reason.strip():
        raise InputError("--reason is empty", "say why these tests fail")
    project = find_project()
    runs = store.load_runs(project, refs or ["last"])
    request = Request(
        _typed(reason), issue and _typed(issue), expires and expires.date(), flaky, only
    )
    matrix = Matrix.of(project)
    nothing = f"no new failure{' that --test names' if only else ''} in {_named(runs)}"
    _edit(project, lambda ledger: plan_add(ledger, runs, request, matrix), dry_run, nothing)


@command.command()
@_runs
@click.option("--everywhere", is_flag=True, help="Let the runs speak for the other locks too.")
@_dry_run
def prune(refs: tuple[str, ...], everywhere: bool, dry_run: bool) -> None:
    """Remove or narrow the entries that the last run, or the RUNs, show to be fixed.

    An entry stays for each test, suite and Python that the runs say nothing about.

    \b
    Example:
      harness broken prune artifacts/ --dry-run
    """
    project = find_project()
    runs = store.load_runs(project, refs or ["last"])
    matrix = Matrix.of(project)

    def plan(ledger: Ledger) -> Changes:
        return plan_prune(ledger, runs, matrix, everywhere=everywhere)

    _edit(project, plan, dry_run, f"nothing to prune after {_named(runs)}")


@command.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--reason", help="For the tests that FILE gives no reason for.")
@click.option("--suite", "suites", metavar="NAME", multiple=True, help="List them for this suite.")
@click.option("--substring", is_flag=True, help="Match each line anywhere in a test's id.")
@_dry_run
def import_(
    file: Path, reason: str | None, suites: tuple[str, ...], substring: bool, dry_run: bool
) -> None:
    """List the tests of a plain list, with its comments as reasons, or the failures in JUnit XML.

    \b
    Example:
      harness broken import cupy-xfails.txt --suite gpu
    """
    project = find_project()
    for name in suites:
        project.suite(name)
    when = When(suite=one_or_more(suites)) if suites else None
    source = Source(file, project.root, _typed(reason or "") or None, when, substring)
    _edit(project, lambda ledger: plan_import(ledger, source), dry_run, "nothing new to import")


@command.command()
@_runs
@_use_installed
def check(refs: tuple[str, ...], use_installed: bool) -> int:
    """Find entries that match no test, overlap, can never apply or have expired. Exits 2 if any.

    The tests are those of the RUNs, or else of each suite's last whole run. A suite whose files
    have changed since then is collected again.

    \b
    Example:
      harness broken check
    """
    project = find_project()
    if lost := project.lost_ledger():
        raise InputError(lost, "correct the path, or create an empty file there")
    ledger = load_ledger(project.ledger_path)
    matrix = Matrix.of(project)
    runs, errors = _collections(project, ledger, refs, use_installed)
    checked = check_ledger(ledger, matrix, runs, project.root, today())
    screen = Screen()
    for finding in checked.findings:
        screen.line((f"{ledger.where(finding.index)}: ", "bold"), finding.message)
        screen.line(f"  fix: {finding.fix}")
    summary = f"{ledger.name}: {_entries(len(ledger.entries))}, "
    summary += count(len(checked.findings), "problem") if checked.findings else "no problem found"
    if checked.unverified:
        index, pattern = checked.unverified[0]
        summary += (
            f"; {count(len(checked.unverified), 'pattern')} not verified, for want of a run that"
            f" fits (the first is {pattern}, line {ledger.lines[index]})"
        )
    screen.line(summary)
    # A lint job has no GPU, so a suite that the machine can't collect does not fail the check.
    unfit = checked.unverified and any(not isinstance(error, MachineError) for error in errors)
    return Exit.INPUT if checked.findings or unfit else Exit.OK


@command.command("list")
@_runs
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@_use_installed
def list_(refs: tuple[str, ...], as_json: bool, use_installed: bool) -> None:
    """Show each entry with its reason, issue, age, expiry and number of tests.

    \b
    Example:
      harness broken list --json
    """
    project = find_project()
    ledger = load_ledger(project.ledger_path)
    runs, _ = _collections(project, ledger, refs, use_installed, or_older=True)
    rows = list_entries(ledger, project.ledger_path, runs)
    if as_json:
        click.echo(json.dumps({"format": 1, "entries": list(map(_as_json, rows))}, indent=2))
        return
    screen = Screen()
    for row in rows:
        _print_row(screen, ledger, row)
    screen.line(f"{ledger.name}: {_entries(len(rows))}")


def _edit(project: Project, plan: Callable[[Ledger], Changes], dry_run: bool, nothing: str) -> None:
    with open_ledger(project.ledger_path) as file:
        changes = plan(file.ledger)
        diff = file.apply(changes, dry_run=dry_run)
    screen = Screen()
    for line in diff.splitlines():
        screen.block(line, "", _DIFF_STYLES.get(line[:1], ""))
    for note in changes.notes:
        screen.line(("note: ", "yellow"), note)
    removed = sum(not entries for entries in changes.replaced.values())
    tests = sum(len(entry.patterns) for entry in changes.added)
    done = [
        f"{_entries(number)} {what}"
        for number, what in [
            (len(changes.added), f"added, with {count(tests, 'pattern')}"),
            (removed, "removed"),
            (len(changes.replaced) - removed, "narrowed"),
        ]
        if number
    ]
    unwritten = " (a dry run: nothing was written)" if dry_run and done else ""
    screen.line(f"{file.ledger.name}: {', '.join(done) or nothing}{unwritten}")


def _collections(
    project: Project,
    ledger: Ledger,
    refs: Sequence[str],
    use_installed: bool,
    or_older: bool = False,
) -> tuple[list[Run], list[HarnessError]]:
    """A run that names all the tests of each suite in the ledger, or else the reason why not."""
    if refs:
        runs, notes = trusted(store.load_runs(project, refs))
        if partial := next((run for run in runs if not is_whole(run)), None):
            message = f"run {partial.id} does not hold the whole suite"
            raise InputError(message, "name a run without a filter or a problem, or none")
        for note in notes:
            _warn(note)
        return runs, []
    names = project.config.suites
    wanted = {name for entry in ledger.entries for name in entry.suites or names if name in names}
    stored = _last_whole_runs(project, wanted)
    runs, errors = [], []
    for name in sorted(wanted):
        last = stored.get(name)
        if last and is_current(last, project):
            runs.append(last)
            continue
        try:
            runs.append(_collect(project, name, last, use_installed))
        except HarnessError as error:
            _warn(f"suite '{name}' was not collected: {error.message}", error.fix)
            errors.append(error)
            runs += [last] if last and or_older else []
    return runs, errors


def _last_whole_runs(project: Project, suites: set[str]) -> dict[str, Run]:
    found: dict[str, Run] = {}
    for run in store.stored_runs(project) if suites else ():
        if is_whole(run):
            found.setdefault(run.environment.suite, run)
        if suites <= found.keys():
            break
    return found


def _collect(project: Project, suite: str, last: Run | None, use_installed: bool) -> Run:
    from harness.runner import RunRequest, run_suite

    installed = use_installed or bool(last and last.environment.use_installed)
    request = RunRequest(
        project=project, suite=suite, collect_only=True, use_installed=installed, remember=False
    )
    run = run_suite(request)
    for problem in run.problems:
        if problem.exit_code:
            kind = MachineError if problem.exit_code == Exit.MACHINE else InputError
            raise kind(problem.message, problem.fix)
    return run


def _warn(message: str, fix: str = "") -> None:
    Screen(sys.stderr).block(redact(f"warning: {message}" + (fix and f"\n  fix: {fix}")), "")


def _as_json(row: Row) -> dict[str, object]:
    entry = row.entry
    return {
        "line": row.line,
        **dict.fromkeys(entry.__struct_fields__),
        **msgspec.to_builtins(entry),
        "test": entry.patterns,
        "flaky": entry.flaky,
        "expired": entry.has_expired(today()),
        "added": row.added and row.added.isoformat(),
        "age_days": row.added and (today() - row.added).days,
        "tests": row.tests,
    }


def _print_row(screen: Screen, ledger: Ledger, row: Row) -> None:
    entry, now = row.entry, today()
    facts = [
        "tests not counted" if row.tests is None else count(row.tests, "test"),
        f"{count((now - row.added).days, 'day')} old" if row.added else "not committed",
        entry.expires and f"{'EXPIRED' if entry.has_expired(now) else 'expires'} {entry.expires}",
        "flaky" if entry.flaky else None,
        entry.when and f"when {when_text(entry.when)}",
        entry.issue,
    ]
    screen.line((f"{ledger.name}:{row.line}: ", "dim"), (gist(entry.reason, 500), "bold"))
    screen.line("  ", ", ".join(str(fact) for fact in facts if fact))
    for pattern in entry.patterns[:3]:
        screen.line("  ", (pattern, "cyan"))
    if len(entry.patterns) > 3:
        screen.line(f"  and {count(len(entry.patterns) - 3, 'more pattern')}")
    screen.line()


def _typed(text: str) -> str:
    """An argument as it may be stored: valid UTF-8 whatever the locale, and without secrets."""
    return redact(os.fsencode(text).decode(errors="replace").strip())


def _entries(number: int) -> str:
    return count(number, "entry", "entries")


def _named(runs: Sequence[Run]) -> str:
    return f"run {runs[0].id}" if len(runs) == 1 else count(len(runs), "run")
