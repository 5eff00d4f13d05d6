"""The books of a run: each test that was collected gets one result, whatever happens."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from harness.base.redact import Redactor
from harness.model import Failure, Outcome, Problem, Result, Verdict
from harness.runner.progress import Progress

#: Past this many failures, the rest keep only the ends of their tracebacks and output.
MAX_DETAILED = 2_000
_BRIEF_CHARS = 500


class Books:
    def __init__(
        self, judge: Callable[[Result], Result], progress: Progress, redact: Redactor
    ) -> None:
        self.results: dict[str, Result] = {}
        #: The ids of this run, in the order of collection.
        self.tests: list[str] = []
        self.problems: list[Problem] = []
        self.warnings: list[str] = []
        #: Stop at this many regressions; 0 for never.
        self.maxfail = 0
        self._judge, self._progress, self._redact = judge, progress, redact
        self._red: set[str] = set()
        self._failures = 0
        self._untold: list[Result] = []

    def add(self, result: Result) -> None:
        """The first result stands: several workers may see one module or fixture fail."""
        if result.id not in self.results:
            self._failures += bool(result.failures)
            self._untold.append(self.revise(result))

    def revise(self, result: Result) -> Result:
        # Judged before it is masked, as the ledger's `match` was written for the real message.
        result = self._judge(result)
        if result.failures or result.reason or result.retried:
            result = self._cleaned(result)
        self.results[result.id] = result
        if result.verdict in (Verdict.REGRESSION, Verdict.FIXED):
            self._red.add(result.id)
        else:
            self._red.discard(result.id)
        return result

    def note(self, test: str, text: str) -> None:
        result = self.results[test]
        self.results[test] = replace(result, notes=(*result.notes, self._redact(text)))

    def add_problem(self, problem: Problem) -> None:
        message, details = self._redact(problem.message), self._redact(problem.details)
        if all(message != known.message for known in self.problems):
            self.problems.append(replace(problem, message=message, details=details))

    def strike(self, tests: Iterable[str]) -> None:
        """Take back results that a fault of the machine has made worthless."""
        for test in tests:
            self.results.pop(test, None)
            self._red.discard(test)

    def tell(self) -> None:
        for result in self._untold:
            self._progress.result(result)
        self._untold.clear()

    @property
    def is_full(self) -> bool:
        return 0 < self.maxfail <= len(self._red)

    @property
    def regressions(self) -> list[Result]:
        return [one for one in self.results.values() if one.verdict == Verdict.REGRESSION]

    def close(self, why_not_run: str) -> tuple[Result, ...]:
        """Modules and fixtures that have a result of their own come first."""
        collected = set(self.tests)
        results = [result for name, result in self.results.items() if name not in collected]
        for test in self.tests:
            results.append(
                self.results.get(test)
                or Result(test, Outcome.NOT_RUN, Verdict.MISSING, reason=why_not_run)
            )
        return tuple(map(self._with_safe_id, results))

    def _with_safe_id(self, result: Result) -> Result:
        safe = self._redact.known(result.id)
        return result if safe == result.id else replace(result, id=safe)

    def _cleaned(self, result: Result) -> Result:
        start = -_BRIEF_CHARS if self._failures > MAX_DETAILED else 0
        redact = self._redact

        def cleaned(failure: Failure) -> Failure:
            message, details = redact(failure.message), redact(failure.details)[start:]
            return replace(failure, message=message, details=details, where=redact(failure.where))

        return replace(
            result,
            failures=tuple(map(cleaned, result.failures)),
            retried=tuple(map(cleaned, result.retried)),
            reason=redact(result.reason),
            output=redact(result.output)[start:],
        )
