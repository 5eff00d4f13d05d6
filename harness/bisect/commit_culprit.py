"""Describing a boundary among the project's commits as a culprit, or saying why there is none."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.base.git import is_ancestor
from harness.base.text import count, gist, shell, some
from harness.bisect import advice
from harness.bisect.culprits import LACKS_COMMIT, NOT_COVERED, good_end_says_nothing, rates_of
from harness.bisect.oracles import history
from harness.bisect.oracles.commit_oracle import PROJECT, WORKING_TREE, CommitOracle
from harness.bisect.oracles.today import Laid
from harness.bisect.request import BisectRequest
from harness.bisect.result import Culprit, Kind, Side, Unexplained
from harness.bisect.search.boundary import Boundary
from harness.bisect.search.causes import Finding, NoCulprit
from harness.bisect.search.oracle import Answer
from harness.envs.pixi import pins as pixi_pins
from harness.locks import moves
from harness.trials.runner import TrialRequest
from harness.trials.workspace import Workspace


def innermost(root: Path, boundary: Boundary) -> Boundary:
    """Return the boundary inside a merged branch, if its bad side comes after its good side."""
    inner = boundary.in_commits
    is_in_order = inner and is_ancestor(root, inner.sides.good[PROJECT], inner.sides.bad[PROJECT])
    return inner if inner and is_in_order else boundary


def describe(
    oracle: CommitOracle,
    request: BisectRequest,
    boundary: Boundary,
    finding: Finding,
    files: tuple[str, ...],
) -> Culprit:
    """Return the culprit of a boundary. `files` are the uncommitted ones that are to blame."""
    test, symptoms = finding.tests[0], [oracle.symptoms[one] for one in finding.tests]
    good, bad = boundary.sides.good[PROJECT], boundary.sides.bad[PROJECT]
    before, after = oracle.request(test, good), oracle.request(test, bad)
    assert before and after  # Both sides have given an answer.
    notes = list(_notes(oracle, before))
    if oracle.exact_answer(test, bad) is Answer.OTHER:
        notes.append("With this change it fails at another statement, so a later one matters too.")

    def side(trial: TrialRequest) -> Side:
        as_of = oracle.locks.date_of(trial)
        return Side(
            (), shell(advice.commit_command(oracle.runner, request, trial, symptoms, as_of))
        )

    return replace(
        of_boundary(oracle.runner.workspace, boundary, before, after, notes),
        files=files,
        rates=rates_of(finding),
        error=advice.error_line(symptoms[0].result),
        details=advice.error_details(symptoms[0].result),
        good=side(before),
        bad=side(after),
    )


def of_boundary(
    workspace: Workspace,
    boundary: Boundary,
    before: TrialRequest,
    after: TrialRequest,
    notes: Sequence[str] = (),
) -> Culprit:
    """Return what a boundary and the trials of its sides say of a culprit, whatever its symptom."""
    root = workspace.project.root
    good, bad = boundary.sides.good[PROJECT], boundary.sides.bad[PROJECT]
    commit = None if bad == WORKING_TREE else bad
    if commit and not is_ancestor(root, good, bad):
        commit, notes = good, [LACKS_COMMIT, *notes]
    if workspace.request.suite_config.pixi:
        if moved := pixi_pins.differing(before.lock(), after.lock()):
            notes = [*notes, f"The cause may be this change's code or its pins. {NOT_COVERED}."]
    else:
        moved = [str(move) for move in moves(before.lock(), after.lock())]
    return Culprit(
        package=PROJECT,
        kind=Kind.PROJECT,
        last_good=good,
        first_bad=bad,
        untestable=boundary.untestable,
        tests=(),
        moved_with=tuple(moved),
        commit=commit,
        commit_subject=history.subject(root, commit) if commit else "",
        good=Side((), ""),
        bad=Side((), ""),
        notes=tuple(notes),
    )


def _notes(oracle: CommitOracle, before: TrialRequest) -> Iterator[str]:
    """Say which version of the test the good side ran, if it differs from today's."""
    if not before.code:
        return
    if not oracle.today.has_other_tests(oracle.today.code(before.code.commit, Laid.TESTS)):
        return
    if before.code.laid:
        yield "The test's file has changed since, and it is today's version that shows this."
    elif oracle.laid is Laid.NOTHING:
        yield "The test has changed, and each commit ran its own. The mistake may be in the test."
    else:
        yield "Today's test can't run before this change, so the good side ran its own."


def why_none(oracle: CommitOracle, finding: Finding, good: str) -> Unexplained | None:
    """Return why a finding has no culprit if that lies with the good end, and otherwise None."""
    if not finding.good_end_fails:
        return None
    trial = oracle.trial(finding.tests[0], good)
    if trial.obstacle:
        reason = f"the good end can't be tried: {gist(trial.obstacle)}"
        return Unexplained((), reason, "give another --good", good_end_fails=True)
    if silent := good_end_says_nothing(trial, finding.tests[0]):
        return silent
    how = "too" if finding.no_culprit is NoCulprit.GOOD_END_FAILS else "in another way"
    reason = f"the good end fails {how}, on its own code"
    is_same = finding.no_culprit is NoCulprit.GOOD_END_FAILS
    if is_same and not oracle.runner.workspace.request.suite_config.pixi:
        reason += ", so the locks are not the cause"
    return Unexplained((), reason, "give an earlier --good, or run `harness why`", (), True)


def lock_note(oracle: CommitOracle, commit: str) -> str:
    """Say which change of the project brought a culprit among the pins in."""
    if commit == WORKING_TREE:
        return "The pin has moved since HEAD."
    if not oracle.locks.own(commit):
        return f"Commit {commit[:12]} has no lock, so it was tried on other pins than its parent."
    subject = gist(history.subject(oracle.runner.workspace.project.root, commit), 80)
    return f"The pin moved in commit {commit[:12]} ({subject})."


def files_label(files: Sequence[str]) -> str:
    """Return the label of a trial of HEAD with some uncommitted files."""
    return f"HEAD with {some(files) if len(files) < 3 else count(len(files), 'uncommitted file')}"
