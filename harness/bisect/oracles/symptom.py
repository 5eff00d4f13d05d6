"""Whether a trial shows the failure that is being looked for."""

import re
from dataclasses import dataclass
from typing import Self

from harness.bisect.search.oracle import Answer, Observation
from harness.model import Failure, Outcome, Result, Verdict
from harness.model.test_ids import is_fixture, is_path, owners
from harness.trials.trial import BUILD_FAILED, WHOLE_RUN, Trial, scope_of

#: The parts of a message that differ from process to process: addresses, paths and ids.
_INCIDENTAL = re.compile(r"0x[0-9a-fA-F]+|[^\s'\"]*/[^\s'\"]*|\bid='\d+'|\.\.\.\w+")


@dataclass(frozen=True)
class Symptom:
    """How a test went wrong at the bad end.

    A trial is bad if the test has the same outcome and type of exception. The message may differ.
    It is good if the test passes. Anything else proves nothing. For a test that is red because it
    passes against the ledger, a trial is good if the ledger agrees with it.
    """

    result: Result
    #: The question is what turned the run red, as for a bump, and not what broke the test. So a
    #: failure that the ledger lists is good too.
    green_is_good: bool = False
    #: The same goes for a trial in which the test is absent or skipped, as it is at the good end.
    may_not_run: bool = False

    @classmethod
    def of_red_verdict(cls, at_bad_end: Result, good_end: Trial) -> Self:
        """Return a symptom for which `green_is_good`, given what the good end made of the test."""
        is_good = cls(at_bad_end, green_is_good=True).observe(good_end).answer is Answer.GOOD
        return cls(at_bad_end, green_is_good=True, may_not_run=not is_good)

    @property
    def is_scope(self) -> bool:
        """Whether what failed is no single test, but a module, a shared fixture or all pytest."""
        phases = {failure.phase for failure in self.result.failures}
        is_skipped_module = self.result.outcome is Outcome.SKIPPED and is_path(self.result.id)
        return (
            "collect" in phases or is_skipped_module or scope_of(self.result.id) != self.result.id
        )

    def observe(self, trial: Trial) -> Observation:
        """Return what a trial says about this symptom."""
        seen = trial.result_for(self.result.id)
        if trial.obstacle:
            failure = self._matching_failure(seen) if seen else None
            is_same = failure and failure.raises == BUILD_FAILED
            return Observation(Answer.BAD if is_same else Answer.UNTESTABLE)
        if seen and (failure := self._matching_failure(seen)):
            # The message of a crash or a timeout tells nothing about the test.
            has_message = failure.outcome in (Outcome.FAILED, Outcome.ERROR)
            return Observation(
                Answer.BAD, _INCIDENTAL.sub("", failure.message if has_message else "")
            )
        return Observation(Answer.GOOD if self._is_good(seen, trial) else Answer.OTHER)

    def observe_exactly(self, trial: Trial) -> Answer:
        """Do as `observe`, but take a failure at another statement of the test for another one."""
        seen = trial.result_for(self.result.id)
        if seen and self.result.failures and (failure := self._matching_failure(seen)):
            ours, theirs = self.result.failures[0].statement, failure.statement
            if ours and theirs and ours != theirs:
                return Answer.OTHER
        return self.observe(trial).answer

    def _matching_failure(self, seen: Result) -> Failure | None:
        """Return the failure by which a result has this symptom, or None if it does not have it."""
        needs_verdict = self.green_is_good or self.result.verdict is Verdict.FIXED
        if seen.id != self.result.id or (needs_verdict and seen.verdict is not self.result.verdict):
            return None
        if not self.result.failures:
            return Failure(seen.outcome) if seen.outcome is self.result.outcome else None
        kind = self.result.failures[0].outcome, self.result.failures[0].raises
        return next((one for one in seen.failures if (one.outcome, one.raises) == kind), None)

    def _is_good(self, seen: Result | None, trial: Trial) -> bool:
        if seen and seen.verdict is Verdict.REGRESSION:
            return False
        if seen and seen.outcome is Outcome.PASSED:
            return True
        if seen and seen.outcome.is_failure:
            return self.green_is_good or self.result.verdict is Verdict.FIXED
        is_excused = self.may_not_run and bool(seen or not trial.was_cut_short)
        return is_excused or self._ran_within(trial)

    def _ran_within(self, trial: Trial) -> bool:
        """Say whether this is a scope, and its tests show that it works.

        A module that imports, like a fixture that ends well, has no result of its own. A test that
        is skipped shows that its module imports, but it uses no fixture.
        """
        scope = scope_of(self.result.id)
        silent = (Outcome.NOT_RUN, Outcome.SKIPPED) if is_fixture(self.result.id) else ()
        return self.is_scope and any(
            result.outcome not in (Outcome.NOT_RUN, *silent)
            and (not scope or scope in owners(test))
            and test not in (scope, WHOLE_RUN)
            for test, result in trial.results.items()
        )
