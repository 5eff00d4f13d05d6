"""What to do about a culprit: commands that show it, a ledger entry, a hold, and notes."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError
from harness.base.files import shown
from harness.base.text import gist
from harness.base.yamlfile import Invalid
from harness.bisect import render_culprit
from harness.bisect.ends import committed_id
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.request import BisectRequest
from harness.bisect.result import Culprit, Kind
from harness.bisect.search.causes import Finding
from harness.config import Project
from harness.config.suite import BenchSettings
from harness.ledger import When
from harness.ledger.editing.draft import entry_text, slowdown_text
from harness.ledger.when import package_name
from harness.locks.holds import Hold, as_yaml, load_holds
from harness.model import LockId, Outcome, Result, Sanitizer, Verdict, test_ids
from harness.runner import RunRequest
from harness.runner.pytest_args import without_paths
from harness.runs.rerun_commands import selectors
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.trial import WHOLE_RUN, scope_of
from harness.trials.workspace import Workspace

_TESTS_IN_COMMAND = 3
_SITE = re.compile(r"(?<![^\s'\"(])[^\s'\"(]*/(?:site|dist)-packages/")
_FOLDERS = re.compile(r"(?<![^\s'\"(])/(?:tmp|home|root|Users|builds|var|private)/(?:[^\s'\"/]+/)+")


def error_line(result: Result) -> str:
    """Return why a result is red, in one line."""
    if result.outcome is Outcome.SKIPPED:
        reason = f" ({gist(_portable(result.reason))})" if result.reason else ""
        return f"it is skipped{reason}, and the ledger does not list that"
    if not result.failures:
        return "it passes, although it is listed or marked as broken"
    failure = result.failures[0]
    parts = [failure.raises or failure.outcome, gist(_portable(failure.message))]
    return ": ".join(filter(None, parts))


def error_details(result: Result) -> str:
    """Return the traceback of a result's first failure, if it has one."""
    return _portable(result.failures[0].details) if result.failures else ""


def ledger_entry(culprit: Culprit, results: Sequence[Result], mode: Sanitizer) -> str:
    """Return the ledger text that accepts what a culprit does, wherever it is installed."""
    failing = [one for one in results if one.verdict is Verdict.REGRESSION and one.id != WHOLE_RUN]
    releases = _bad_releases(culprit)
    when = When(packages={package_name(culprit.package): releases}) if releases else None
    reason = render_culprit.as_ledger_reason(culprit)
    if culprit.slowdowns:
        commit = culprit.commit if culprit.kind is Kind.PROJECT else None
        ratios = {one.test: one.ratio for one in culprit.slowdowns}
        return slowdown_text(ratios, reason, when, commit and commit[:12])
    return entry_text(failing, reason, when, mode=mode)


def hold_entry(project: Project, culprit: Culprit, tests: tuple[str, ...]) -> str:
    """Return the text to add to the holds file, or nothing if no valid hold can be added.

    It starts with the key `holds`, unless the file has holds already.
    """
    reason = render_culprit.as_hold_reason(culprit)
    try:
        hold = Hold(culprit.package, culprit.hold_at, reason, culprit.first_bad or "", tests)
        hold = replace(hold, slower=bool(culprit.slowdowns))
        has_holds = bool(load_holds(project))
    except (Invalid, InputError):
        return ""
    return as_yaml([hold] if has_holds else {"holds": [hold]})


def notes(culprit: Culprit, symptom: Symptom, finding: Finding) -> Iterator[str]:
    """Yield what the user should know about a package's culprit before acting on it."""
    if symptom.result.verdict is Verdict.FIXED:
        yield "This change mends the test. Narrow or remove its ledger entry."
    if symptom.may_not_run:
        yield "At the good end the test does not exist or is skipped, so it may never have passed."
    if finding.fails_when_held:
        yield (
            "With this package alone held back, the test fails in another way. "
            "Hold it, and bisect again."
        )
    if culprit.kind is Kind.REMOVED:
        yield f"No pin needs {culprit.package} any more. Add it to the suite's 'requires'."


def trial_command(
    workspace: Workspace,
    trial: str,
    bad: str | None = None,
    todays: str = "",
    request: RunRequest | None = None,
) -> list[str]:
    """Return the `harness bisect --trial` command that runs as a request does.

    The default request is the workspace's own.
    """
    lock_id, request = workspace.lock_id, request or workspace.request
    words = ["harness", "bisect", "--trial", trial]
    if bad:
        words += ["--bad", bad]
    if todays:
        words += ["--todays", todays]
    words += ["--suite", lock_id.suite, *_environment_flags(lock_id, request)]
    if request.seed:
        words += ["--seed", str(request.seed)]
    if request.sanitizer.tools or request.suite_config.sanitize.tools:
        words += ["--sanitize", request.sanitizer.value]
    if request.workers:
        words += ["-n", str(request.workers)]
    if request.timeout not in (None, workspace.project.suite(lock_id.suite).timeout):
        words += ["--timeout", f"{request.timeout:g}"]
    return words


def bench_command(
    lock_id: LockId, request: BisectRequest, old: str, new: str, test: str
) -> list[str]:
    """Return the command that compares a benchmark on two sides. An empty `new` is the default."""
    sides = ["--against", old, *(["--candidate", new] if new else [])]
    args = [*without_paths(request.run.pytest_args, request.run.project.root), *selectors([test])]
    return ["harness", "bench", lock_id.suite, *sides, *_bench_flags(lock_id, request), "--", *args]


def slower_command(lock_id: LockId, request: BisectRequest, old: str, new: str | None) -> list[str]:
    """Return the command that bisects what a comparison of two sides has found."""
    sides = ["--good", old, *(["--bad", new] if new else []), "--suite", lock_id.suite]
    args = ["--", *request.run.pytest_args] if request.run.pytest_args else []
    return ["harness", "bisect", "--slower", *sides, *_bench_flags(lock_id, request), *args]


def _bench_flags(lock_id: LockId, request: BisectRequest) -> list[str]:
    own, asked = request.run.suite_config.bench or BenchSettings(), request.slower
    words = _environment_flags(lock_id, request.run)
    if asked and asked.threshold != own.threshold:
        words += ["--threshold", f"{asked.threshold:g}"]
    return words


def _environment_flags(lock_id: LockId, request: RunRequest) -> list[str]:
    python = request.python if request.use_installed and request.python else lock_id.python
    words = [] if request.suite_config.pixi else ["--python", python]
    if lock_id.cuda:
        words += ["--cuda", str(lock_id.cuda)]
    if request.use_installed:
        words.append("--use-installed")
    return words


def pins_command(
    runner: TrialRunner,
    request: BisectRequest,
    file: str,
    trial: TrialRequest,
    symptoms: Sequence[Symptom],
) -> list[str]:
    """Return the command that runs some tests on a saved file of pins, with a trial's code."""
    pins, code = shown(request.folder.absolute() / file), trial.code
    commit, laid = (code.commit[:12], code.laid) if code else (None, "")
    command = trial_command(runner.workspace, pins, commit, laid)
    return [*command, *_pytest_args(request, runner.before, trial, symptoms)]


def commit_command(
    runner: TrialRunner,
    request: BisectRequest,
    trial: TrialRequest,
    symptoms: Sequence[Symptom],
    as_of: str = "",
) -> list[str]:
    """Return the command that repeats a trial of a commit, or of the working tree.

    `as_of` is the date of the trial's lock, if that was resolved for it.
    """
    workspace, code = runner.workspace, trial.code
    if code and as_of:
        command = trial_command(workspace, as_of, code.commit[:12], code.laid)
    elif code:
        command = trial_command(workspace, code.commit[:12], todays=code.laid)
    else:
        present = workspace.project.lock_path(committed_id(workspace.project, workspace.lock_id))
        command = trial_command(workspace, present)
    return [*command, *_pytest_args(request, runner.before, trial, symptoms)]


def _pytest_args(
    request: BisectRequest, before: Sequence[str], trial: TrialRequest, symptoms: Sequence[Symptom]
) -> list[str]:
    """Return `--` and the user's pytest arguments, with a few red tests in place of their paths."""
    if len(before) > _TESTS_IN_COMMAND:
        before = list(dict.fromkeys(map(test_ids.path_of, before)))
    scopes = (*before, *(scope_of(one.result.id) for one in symptoms[:_TESTS_IN_COMMAND]))
    tests = selectors(test_ids.moved(scope, dict(trial.moved)) for scope in scopes)
    args = list(request.run.pytest_args)
    if tests and not request.whole_suite:
        args = [*without_paths(args, request.run.project.root), *tests]
    return ["--", *args] if args else []


def _bad_releases(culprit: Culprit) -> str:
    """Return the range of versions on a culprit's bad side, or nothing if no range can say it."""
    if culprit.kind is not Kind.RELEASE:
        return "*" if culprit.kind is Kind.ADDED else ""
    if culprit.is_floor:
        return f"<{culprit.last_good}"
    try:
        good, bad = Version(culprit.last_good or ""), Version(culprit.first_bad or "")
    except InvalidVersion:
        return ""
    if bad.local and bad.public == good.public:
        return f"=={bad}"
    return f"{'>=' if bad > good else '<='}{bad.public}"


def _portable(text: str) -> str:
    """Remove the folders of this machine from a text that will be committed or posted."""
    return _FOLDERS.sub("", _SITE.sub("", text))
