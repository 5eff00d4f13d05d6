"""The comparison of two runs: the tests that changed, and the facts that differ."""

import hashlib
from dataclasses import dataclass

from harness.base.errors import Exit
from harness.base.files import cache_dir, shown, write_atomic
from harness.config import Project
from harness.config.pixi import PIXI_LOCK
from harness.model import Outcome, Result, Run, Verdict, test_ids
from harness.runs import rerun_commands
from harness.runs.facts import Difference, Kind, differences
from harness.runs.pins import lock_of


@dataclass(frozen=True)
class Change:
    """One test whose state differs between two runs. A run that lacks the test has None."""

    id: str
    first: Result | None
    second: Result | None


@dataclass(frozen=True)
class Diff:
    """Two runs, with what changed from the first to the second."""

    first: Run
    second: Run
    changes: tuple[Change, ...]
    differences: tuple[Difference, ...]

    @property
    def can_bisect(self) -> bool:
        """Whether both runs recorded their packages, and those differ."""
        recorded = bool(self.first.environment.packages and self.second.environment.packages)
        kinds = {difference.fact.kind for difference in self.differences}
        return recorded and not kinds.isdisjoint((Kind.PACKAGE, Kind.CUDA_LIBRARY))

    @property
    def is_second_weaker(self) -> bool:
        """Whether the first run had a sanitizer that the second lacked."""
        return not self.second.environment.sanitize.includes(self.first.environment.sanitize)

    @property
    def has_pixi_run(self) -> bool:
        """Whether either run was in a pixi environment, whose pins can't be bisected."""
        return PIXI_LOCK in (self.first.environment.lock, self.second.environment.lock)


def compare(first: Run, second: Run) -> Diff:
    """Return what changed from one run to another, with the tests in the order of their ids."""
    before, after = ({result.id: result for result in run.tests} for run in (first, second))
    pairs = (Change(test, before.get(test), after.get(test)) for test in sorted(before | after))
    changes = tuple(pair for pair in pairs if state_of(pair.first) != state_of(pair.second))
    return Diff(first, second, changes, tuple(differences(first.environment, second.environment)))


def state_of(result: Result | None) -> str:
    """Return a test's verdict and the way that it failed, like `regression (error: KeyError)`.

    A test counts as changed between two runs exactly when this differs.
    """
    if result is None:
        return "absent"
    if not result.outcome.is_failure:
        return result.verdict
    raises = result.failures[0].raises if result.failures else ""
    if raises and result.outcome is not Outcome.FAILED:
        return f"{result.verdict} ({result.outcome}: {raises})"
    return f"{result.verdict} ({result.outcome})"


def lost_tests(before: Run, after: Run) -> dict[str, str]:
    """Return the tests that passed before and are now skipped or gone, with what became of each.

    A test that a failure or another selection kept from running is neither. One whose failure is
    newly excused is lost as well. Between two sanitizers, a skip or an entry may be for only one of
    them, so only the tests that are gone count.
    """
    results = {result.id: result for result in after.tests}
    has_same_selection = not after.filtered or after.pytest_args == before.pytest_args
    # A problem of the input may be that the suite has no test left.
    was_cut_short = any(problem.exit_code != Exit.INPUT for problem in after.problems)
    can_be_gone = has_same_selection and not was_cut_short and not after.shard
    has_same_mode = before.environment.sanitize is after.environment.sanitize
    lost = {}
    for test in (result.id for result in before.tests if result.outcome is Outcome.PASSED):
        now = next((results[owner] for owner in test_ids.owners(test) if owner in results), None)
        if now is None and can_be_gone:
            lost[test] = "gone"
        elif not has_same_mode:
            continue
        elif now and now.outcome is Outcome.SKIPPED:
            lost[test] = f"skipped: {now.reason}" if now.reason else "skipped"
        elif now and now.verdict is Verdict.BROKEN:
            lost[test] = "fails, and the ledger or an xfail mark now expects that"
    return lost


def bisect_command(diff: Diff, project: Project | None) -> list[str]:
    """Write each run's pins to a file, and return the `harness bisect` command between the two.

    The first run is the good one, unless tests broke only in the other direction. Runs in a pixi
    environment get the command that bisects their commits, or none if those don't name their code.
    """
    worse = [change.id for change in diff.changes if _broke(change.first, change.second)]
    better = [change.id for change in diff.changes if _broke(change.second, change.first)]
    if better and not worse:
        good, bad, tests = diff.second, diff.first, better
    else:
        good, bad, tests = diff.first, diff.second, worse
    reruns = rerun_commands.Reruns(bad)
    selectors = reruns.shortest_selectors(tests)
    if len(selectors) > rerun_commands.NAMED_TESTS:
        selectors = []  # The bisection then finds the failures itself.
    if not diff.has_pixi_run:
        ends = [_write_pins(run, project) for run in (good, bad)]
    elif not (ends := _pixi_commits(good, bad)):
        return []
    return [
        *("harness", "bisect", "--good", ends[0], "--bad", ends[1]),
        *("--suite", bad.environment.suite),
        *rerun_commands.bisect_flags(bad.environment),
        *rerun_commands.for_pytest([*reruns.options, *selectors]),
    ]


def _pixi_commits(good: Run, bad: Run) -> list[str]:
    """Return the commits of two runs, if they ran one pixi suite on two clean commits."""
    both = good.environment, bad.environment
    commits = [env.commit[:12] for env in both if env.commit and not env.dirty]
    is_one_suite = len({(env.suite, env.lock) for env in both}) == 1
    return commits if is_one_suite and len(set(commits)) == 2 else []


def _broke(before: Result | None, after: Result | None) -> bool:
    """Say whether a test that passed fails, or a known failure became one with another outcome."""
    if not before or not after or not after.outcome.is_failure:
        return False
    is_new = after.verdict is Verdict.REGRESSION and before.verdict is Verdict.BROKEN
    return before.outcome is Outcome.PASSED or (is_new and before.outcome is not after.outcome)


def _write_pins(run: Run, project: Project | None) -> str:
    """Write a run's pins to a file that is named by its content, and return the path to show."""
    text = lock_of(run.environment, project).text
    folder = (project.state_dir() if project else cache_dir()) / "pins"
    path = folder / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.txt"
    write_atomic(path, text)
    return shown(path)
