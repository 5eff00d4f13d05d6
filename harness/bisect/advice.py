"""What to do about a culprit: commands, a ledger entry, and things to know."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError
from harness.base.files import shown
from harness.base.text import gist
from harness.base.yamlfile import Invalid
from harness.bisect.oracles.oracles import WORKING_TREE
from harness.bisect.oracles.symptom import WHOLE_RUN, Symptom, scope_of
from harness.bisect.request import Settings
from harness.bisect.result import Culprit, Kind
from harness.bisect.search.causes import Finding
from harness.config import Project
from harness.ledger import When
from harness.ledger.editing.draft import entry_text
from harness.ledger.when import package_name
from harness.locks.holds import Hold, load_holds, render_holds
from harness.model import Result, Verdict
from harness.runner.pytest_args import names_paths
from harness.runs.commands import selectors
from harness.trials.workspace import Workspace

LACKS_COMMIT = "The test needs this commit, which the bad end lacks."
_TESTS_IN_COMMAND = 3
_SITE = re.compile(r"(?<![^\s'\"(])[^\s'\"(]*/(?:site|dist)-packages/")
_FOLDERS = re.compile(r"(?<![^\s'\"(])/(?:tmp|home|root|Users|builds|var|private)/(?:[^\s'\"/]+/)+")


def error_of(result: Result) -> tuple[str, str]:
    """In one line, and in full."""
    if not result.failures:
        return "it passes, although it is listed or marked as broken", ""
    failure = result.failures[0]
    parts = [failure.raises or failure.outcome, gist(portable(failure.message))]
    return ": ".join(filter(None, parts)), portable(failure.details)


def portable(text: str) -> str:
    """Without the folders of this machine, since it will be committed or posted."""
    return _FOLDERS.sub("", _SITE.sub("", text))


def ledger_entry(culprit: Culprit, results: Sequence[Result]) -> str:
    failing = [r for r in results if r.verdict is Verdict.REGRESSION and r.id != WHOLE_RUN]
    bound = _bad_releases(culprit)
    when = When(packages={package_name(culprit.package): bound}) if bound else None
    return entry_text(failing, f"Broken by {culprit.headline}.", when)


def hold_entry(project: Project, culprit: Culprit, good: str) -> str:
    """With the file's first key, unless the file has holds already."""
    reason = f"{culprit.headline} turns tests red: {culprit.error}"
    try:
        hold = Hold(culprit.package, good, reason, culprit.first_bad or "", culprit.tests)
        has_holds = bool(load_holds(project))
    except (Invalid, InputError):
        return ""
    entry = render_holds([hold]).partition("\nholds:\n")[2]
    return entry if has_holds else f"holds:\n{entry}"


def _bad_releases(culprit: Culprit) -> str:
    if culprit.kind is not Kind.RELEASE:
        return "*" if culprit.kind is Kind.ADDED else ""
    try:
        good, bad = Version(culprit.last_good or ""), Version(culprit.first_bad or "")
    except InvalidVersion:
        return ""
    if bad.local and bad.public == good.public:
        return f"=={bad}"
    return f"{'>=' if bad > good else '<='}{bad.public}"


def notes(culprit: Culprit, symptom: Symptom, finding: Finding, lost: str) -> Iterator[str]:
    yield from culprit.notes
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
    if lost:
        yield f"No commit can be named: {lost}."


def trial_command(
    workspace: Workspace,
    settings: Settings,
    file: str,
    code: list[str],
    symptoms: Sequence[Symptom],
) -> list[str]:
    lock = shown(settings.folder.absolute() / file)
    return ["harness", "bisect", "--trial", lock, *code, *_flags(workspace, settings, symptoms)]


def commit_command(
    workspace: Workspace, settings: Settings, commit: str, symptoms: Sequence[Symptom]
) -> list[str]:
    what = workspace.lock_id.path if commit == WORKING_TREE else commit[:12]
    return ["harness", "bisect", "--trial", what, *_flags(workspace, settings, symptoms)]


def run_flags(workspace: Workspace) -> list[str]:
    lock_id, request = workspace.lock_id, workspace.request
    python = request.python if request.use_installed and request.python else lock_id.python
    words = ["--suite", lock_id.suite, "--python", python]
    words += ["--cuda", str(lock_id.cuda)] if lock_id.cuda else []
    words += ["--use-installed"] if request.use_installed else []
    words += ["--seed", str(request.seed)] if request.seed else []
    if request.timeout not in (None, workspace.project.suite(lock_id.suite).timeout):
        words += ["--timeout", f"{request.timeout:g}"]
    return words


def _flags(workspace: Workspace, settings: Settings, symptoms: Sequence[Symptom]) -> list[str]:
    tests = selectors(scope_of(one.result.id) for one in symptoms[:_TESTS_IN_COMMAND])
    args = list(workspace.request.pytest_args)
    if tests and not settings.whole_suite:
        root = workspace.project.root
        pairs = pairwise(["", *args])
        args = [arg for last, arg in pairs if last.startswith("-") or not names_paths([arg], root)]
        args += tests
    return [*run_flags(workspace), *(["--", *args] if args else [])]
