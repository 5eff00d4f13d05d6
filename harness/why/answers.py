"""All that a case knows, as answers: those that are settled, the culprits, and the leads."""

from collections.abc import Iterator

from msgspec.structs import replace

from harness.base.text import gist
from harness.bisect import render_culprit
from harness.bisect.culprits import suspect_name
from harness.bisect.oracles.commit_oracle import PROJECT, WORKING_TREE
from harness.bisect.result import Culprit
from harness.bisect.result import Kind as Change
from harness.bisect.search.boundary import Boundary
from harness.model import LockId
from harness.why.case import Case
from harness.why.causes import sanitizer
from harness.why.result import Answer, Kind


def answers_of(case: Case) -> list[Answer]:
    """Return an answer for each red test of a case, whether or not the search has ended."""
    answers = [*(_of_culprit(case, culprit) for culprit in case.found.culprits), *case.settled]
    if case.red_run.other_code and case.run.environment.commit:
        answers = [_on_other_code(answer, *case.red_run.other_code) for answer in answers]
    leads: dict[Answer, list[str]] = {}
    for test in case.open_among(case.symptoms):
        lead = case.leads.get(test) or case.answer(Kind.UNKNOWN, [test], "It was not yet tried.")
        if suspect := case.found.suspects.get(test):
            lead = lead if lead.kind is Kind.FLAKY else _of_suspect(case, test, suspect)
        leads.setdefault(replace(lead, tests=(), error=""), []).append(test)
    for lead, tests in leads.items():
        error = case.answer(lead.kind, tests, "").error
        answers.append(replace(lead, tests=tuple(tests), error=error))
    return [sanitizer.with_findings(case, answer) for answer in answers]


def _on_other_code(answer: Answer, doubt: str, fix: str) -> Answer:
    """Make a suspicion of an answer about the code, since the red run had other code."""
    if answer.kind not in (Kind.COMMIT, Kind.UNCOMMITTED, Kind.ALWAYS):
        return answer
    step = f"{doubt} This answer is about the working tree. To be sure, {fix}."
    return replace(answer, confirmed=False, advice=(step,))


def _of_culprit(case: Case, culprit: Culprit) -> Answer:
    name, rates = render_culprit.headline(culprit), culprit.rates
    answer = Answer(
        kind=Kind.DEPENDENCY,
        tests=culprit.tests,
        headline="",
        confirmed=True,
        run=case.run.id,
        error=culprit.error,
        proof=culprit.notes,
        advice=tuple(_advice(culprit)),
        commands=(culprit.good.command, culprit.bad.command),
        ledger_entry=culprit.ledger_entry,
        rate=round(rates.bad_failures / rates.bad_runs, 3) if rates else None,
        culprit=culprit,
    )
    verb = "mended it" if culprit.is_fix else "made it flaky" if rates else "broke it"
    if culprit.kind is not Change.PROJECT:
        others = ", ".join(culprit.together_with)
        partners = f", together with {others}," if others else ""
        return replace(
            answer,
            headline=f"A dependency: {name}{partners} {verb}.",
            package=culprit.package,
            last_good=culprit.last_good,
            first_bad=culprit.first_bad,
            upstream_report=_upstream_report(case, culprit),
        )
    if culprit.commit:
        headline = f"A commit: {name} ({gist(culprit.commit_subject, 80)}) {verb}."
        return replace(answer, kind=Kind.COMMIT, headline=headline, commit=culprit.commit)
    headline = f"Not yet committed: {name} {verb}."
    return replace(answer, kind=Kind.UNCOMMITTED, headline=headline, files=culprit.files)


def _upstream_report(case: Case, culprit: Culprit) -> str:
    """Return a bug report, unless the project has only declared too low a floor, or is mended."""
    if culprit.is_floor or culprit.is_fix:
        return ""
    env = case.run.environment
    machine = f"{env.platform.title()} {env.arch}"
    return render_culprit.as_upstream_report(culprit, LockId.of(env).python, machine, env.cuda)


def _advice(culprit: Culprit) -> Iterator[str]:
    if culprit.deprecation:
        yield culprit.deprecation
    if culprit.is_fix:
        yield "Take it out of the ledger with `harness broken prune`, or remove its xfail mark."
    elif culprit.kind is Change.PROJECT and culprit.commit:
        yield f"Mend or revert it. `git show {culprit.commit[:12]}` shows what it changed."
    elif culprit.kind is Change.PROJECT:
        yield "Look at those changes with `git status` and `git diff HEAD`."
    elif culprit.is_floor:
        yield f"Raise its floor to {culprit.constraint}, and run `harness lock`."
    elif culprit.kind is Change.REMOVED:
        yield f"Add {culprit.package} to the suite's requires, and run `harness lock`."
    elif culprit.constraint:
        yield f"Adapt the code, or hold the package back with {culprit.constraint}."
    else:
        yield f"Adapt the code, or hold back the package that brought {culprit.package} in."


def _of_suspect(case: Case, test: str, suspect: Boundary) -> Answer:
    answer = case.answer(Kind.DEPENDENCY, [test], f"The suspect is {suspect_name(suspect)}.")
    good, bad = suspect.last_good, suspect.first_bad
    if suspect.name != PROJECT:
        return replace(answer, package=suspect.name, last_good=good, first_bad=bad)
    if bad == WORKING_TREE:
        return replace(answer, kind=Kind.UNCOMMITTED)
    return replace(answer, kind=Kind.COMMIT, commit=bad)
