"""The answer for a test that passed at no commit: how far back it was tried."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.base.git import git
from harness.base.text import count, gist, label
from harness.bisect import advice
from harness.bisect.among_commits import CommitSearch
from harness.bisect.oracles.today import Laid
from harness.bisect.search.oracle import Answer as Seen
from harness.model import Verdict
from harness.reports.findings import module_advice
from harness.trials.selection import Selection
from harness.trials.trial import WHOLE_RUN
from harness.why.case import Case
from harness.why.result import Kind

#: History is tried no further back than this many commits.
MAX_COMMITS = 4096

_RARE_PASS = "A test that passes only rarely, by chance, would look the same."
_GIVE_GOOD = "give a commit or pins on which it passed with --good"


class _Doubt(Exception):
    """The test may have passed where it could not be tried."""

    def __init__(self, reason: str, fix: str = _GIVE_GOOD) -> None:
        super().__init__()
        self.reason, self.fix = reason, fix


def never_passed(
    case: Case, test: str, selection: Selection, search: CommitSearch | None, history: Sequence[str]
) -> None:
    """Settle a test for which `search` found no good end among `history`, newest first."""
    if selection.check_only:
        reason = (
            "The project builds at no commit that was tried, so the machine may lack something."
        )
        case.give_up([test], reason, "read the build's error")
        return
    if case.symptoms[test].result.verdict is Verdict.FIXED:
        reason = "It passes against the ledger or a mark, and it fails at no commit that was tried."
        case.give_up([test], reason, "run `harness broken prune`, or remove its xfail mark")
        return
    if not search:
        reason = "It keeps failing, and the project has no git history to look through."
        case.give_up([test], reason, "give pins on which it passed with --good")
        return
    seen = search.tried[test]
    tried = [number for number, commit in enumerate(history) if commit in seen]
    oldest = max((number for number in tried if seen[history[number]] is Seen.BAD), default=None)
    older = [history[number] for number in tried if oldest is None or number > oldest]
    try:
        if passed := case.passing_runs(test):
            run = label(passed[0].id)
            reason = f"It passes at no commit that was tried, and yet it passed in run {run}."
            raise _Doubt(reason, f"see what differs with `harness diff {run} {label(case.run.id)}`")
        end = _before(search, test, older[0], oldest) if older else _first(case, history)
    except _Doubt as doubt:
        case.give_up([test], doubt.reason, doubt.fix)
        return
    if oldest is None:
        extent = "it exists only in the working tree"
    else:
        ago = f"{count(oldest, 'commit')} ago" if oldest else "the newest"
        extent = f"it fails as far back as commit {history[oldest][:12]}, {ago}"
    proof = f"Today's test and each commit's own were tried at {count(len(tried), 'commit')}. {end}"
    how = " under xdist" if selection.workers is None and test != WHOLE_RUN else ""
    if case.run.environment.sanitize.tools:
        how += " under the sanitizer"
    mend = "Mend the test or the code, or list it as broken with `harness broken add`."
    if missing := module_advice(case.symptoms[test].result):
        mend = f"{missing[0].upper()}{missing[1:]}."
    case.settle(
        replace(
            case.answer(Kind.ALWAYS, [test], f"It never passed{how}: {extent}.", proof, _RARE_PASS),
            advice=(mend,),
            oldest=None if oldest is None else history[oldest],
            commits_back=oldest or 0,
        )
    )


def _first(case: Case, history: Sequence[str]) -> str:
    """Say why history ends with a commit at which the test fails."""
    if len(history) > MAX_COMMITS:
        return "No older commit is tried."
    if git(case.workspace.project.root, "rev-parse", "--is-shallow-repository") == "true":
        reason = (
            f"It keeps failing, and this shallow clone has only {count(len(history), 'commit')}."
        )
        raise _Doubt(reason, "run `git fetch --unshallow`, and then this command again")
    return "There is no older commit."


def _before(search: CommitSearch, test: str, commit: str, oldest: int | None) -> str:
    """Say what the test does at `commit`, which is just before the `oldest` at which it fails."""
    trial = search.oracle.laying(Laid.NOTHING).trial(test, commit)
    result = trial.result_for(test)
    if not (trial.obstacle or result or trial.was_cut_short):
        return f"At commit {commit[:12]} it does not exist, and today's test can't run."
    if trial.obstacle:
        raise _Doubt(
            f"It keeps failing, and commit {commit[:12]} can't be tried: {gist(trial.obstacle)}"
        )
    how = advice.error_line(result) if result and result.failures else trial.why_not_run(test)
    sentence = f"At commit {commit[:12]} it gives no answer: {gist(how or 'pytest fails')}."
    if oldest is None:
        raise _Doubt(sentence)
    return sentence
