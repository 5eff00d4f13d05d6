"""The sanitizer's part in a failure: whether the tests pass without it, and what it has found.

It is never the answer by itself. The bug that it sees came with some commit or release, or has
always been there, so this adds to the answer that says which.
"""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from harness.base.text import count, gist
from harness.ledger.causes import main_failure
from harness.model import Sanitizer
from harness.why.case import Case, alone
from harness.why.result import Answer


def try_unsanitized(case: Case, steady: Sequence[str]) -> None:
    """Run tests that keep failing without the sanitizer, unless the red run has done that."""
    untried = [test for test in steady if test not in case.only_sanitized]
    if untried and case.run.environment.sanitize.tools:
        trial = case.trial(replace(alone(*untried), sanitize=Sanitizer.NONE))
        case.only_sanitized.update(filter(trial.has_passed, untried))


def with_findings(case: Case, answer: Answer) -> Answer:
    """Return an answer with what the sanitizer has found in its tests, if the run had one."""
    mode = case.run.environment.sanitize
    if not mode.tools:
        return answer
    tests = [test for test in answer.tests if test in case.symptoms]
    found = (main_failure(result).finding for result in case.results(tests))
    findings = tuple(dict.fromkeys(filter(None, found)))
    only = tuple(test for test in tests if test in case.only_sanitized)
    sentences = []
    if only:
        who = "It fails" if len(only) == len(tests) else f"In {count(len(only), 'test')}, it fails"
        sentences.append(f"{who} only with --sanitize {mode}.")
    facts = []
    if findings:
        first = findings[0]
        others = len({one.headline for one in findings}) - 1
        more = f", and {count(others, 'other bug')}" if others else ""
        sentences.append(f"The sanitizer found: {gist(first.headline)}{more}.")
        facts = [f"{gist(fact, 300)}." for fact in first.facts]
    culprit = answer.culprit
    return structs.replace(
        answer,
        headline=" ".join([answer.headline, *sentences]),
        proof=(*answer.proof, *facts),
        culprit=culprit and structs.replace(culprit, notes=(*culprit.notes, *facts)),
        sanitize=mode,
        only_sanitized=only,
        findings=findings,
    )
