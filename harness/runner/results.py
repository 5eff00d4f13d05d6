"""Keeps the results of a run, so that each collected test ends with one, whatever happens."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from harness.base.redact import Redactor
from harness.ledger import Judge
from harness.model import Failure, Outcome, Problem, Result, Verdict
from harness.runner.progress import Progress

#: Past this many failures, the rest keep only the ends of their tracebacks and output.
MAX_DETAILED = 2_000
_BRIEF_CHARS = 500


class ResultTracker:
    """The results, problems and warnings of a run so far.

    Each result is judged by the ledger and has its secrets masked as it is stored.
    """

    def __init__(
        self,
        judge: Judge,
        progress: Progress,
        redact: Redactor,
        soften: Callable[[Result], Result] | None = None,
    ) -> None:
        self.results: dict[str, Result] = {}
        #: The ids of this run, in the order of collection.
        self.tests: list[str] = []
        self.problems: list[Problem] = []
        self.warnings: list[str] = []
        #: The run stops at this many regressions and fixed tests; 0 for never.
        self.maxfail = 0
        #: The id to report for each test that the request knows under another than pytest's.
        self.aliases: dict[str, str] = {}
        self._judge, self._progress, self._redact = judge, progress, redact
        #: Changes a verdict that is not final, since other tools run these tests too.
        self._soften = soften
        self._red: set[str] = set()
        self._failures = 0
        self._unshown: list[Result] = []

    def add(self, result: Result) -> None:
        """Store a result, unless its id has one already.

        The first result stands, since several processes may see one module or fixture fail. Only a
        red one replaces a green one, so that no failure hides behind one that the ledger excuses.
        """
        known = self.results.get(result.id)
        if known is None or (known.verdict.is_green and not self._judged(result).verdict.is_green):
            self._failures += bool(result.failures)
            self._unshown.append(self.update(result))

    def public_id(self, test: str) -> str:
        """Return a test's id as reports have it, with no secret among its parameters."""
        return self._redact.test_id(test)

    def expects_death(self, test: str) -> bool:
        """Say whether the ledger lists a crash or a timeout for a test."""
        return self._judge.expects_death(self._listed_as(test))

    def _listed_as(self, test: str) -> str:
        """Return the public id of a test if the ledger has that, and else its real one."""
        public = self.public_id(test)
        return public if public != test and self._judge.entries_for(public) else test

    def _judged(self, result: Result) -> Result:
        name = self._listed_as(result.id)
        if name == result.id:
            result = self._judge(result)
        else:
            result = replace(self._judge(replace(result, id=name)), id=result.id)
        return self._soften(result) if self._soften else result

    def update(self, result: Result) -> Result:
        """Judge a result, store it in place of any earlier one, and return it as it is stored."""
        # Judging comes before masking, since the ledger's `match` is about the real message.
        result = self._judged(result)
        if result.failures or result.reason or result.retried:
            result = self._masked(result)
        self.results[result.id] = result
        if result.verdict in (Verdict.REGRESSION, Verdict.FIXED):
            self._red.add(result.id)
        else:
            self._red.discard(result.id)
        return result

    def amend(self, result: Result) -> None:
        """Store more details of a judged result, which keeps its verdict."""
        self.results[result.id] = self._masked(result)

    def add_note(self, test: str, text: str) -> None:
        """Add a remark for the user to the result of a test."""
        result = self.results[test]
        self.results[test] = replace(result, notes=(*result.notes, self._redact(text)))

    def add_problem(self, problem: Problem) -> None:
        """Record a fault of the run as a whole, unless one with the same message is known."""
        message, details = self._redact(problem.message), self._redact(problem.details)
        if all(message != known.message for known in self.problems):
            fix = self._redact(problem.fix)
            self.problems.append(replace(problem, message=message, fix=fix, details=details))

    def discard(self, tests: Iterable[str]) -> None:
        """Take back results that a fault of the machine has made worthless."""
        for test in tests:
            self.results.pop(test, None)
            self._red.discard(test)

    def show_new_results(self) -> None:
        """Pass to the progress display the results that it has not yet seen."""
        for result in self._unshown:
            self._progress.result(self._with_masked_id(result))
        self._unshown.clear()

    @property
    def has_red_result(self) -> bool:
        """Say whether any result so far is a regression or is fixed."""
        return bool(self._red)

    @property
    def reached_maxfail(self) -> bool:
        """Say whether enough results are red for --maxfail to stop the run."""
        return 0 < self.maxfail <= len(self._red)

    @property
    def regressions(self) -> list[Result]:
        """Return the results whose verdict is `regression`."""
        return [one for one in self.results.values() if one.verdict == Verdict.REGRESSION]

    def final_results(self, why_not_run: str) -> tuple[Result, ...]:
        """Return the results of modules and fixtures, and then one for each test of the run.

        A test that has none is given as `not-run`, with the reason `why_not_run`.
        """
        collected = set(self.tests)
        results = [result for name, result in self.results.items() if name not in collected]
        for test in self.tests:
            results.append(
                self.results.get(test)
                or Result(test, Outcome.NOT_RUN, Verdict.MISSING, reason=why_not_run)
            )
        return tuple(map(self._with_masked_id, results))

    def reported_id(self, test: str) -> str:
        """Return the id under which a test's result is reported."""
        return self.aliases.get(test) or self.public_id(test)

    def _with_masked_id(self, result: Result) -> Result:
        safe = self.reported_id(result.id)
        return result if safe == result.id else replace(result, id=safe)

    def _masked(self, result: Result) -> Result:
        """Mask the secrets in a result, and shorten it if the run has very many failures."""
        start = -_BRIEF_CHARS if self._failures > MAX_DETAILED else 0
        redact = self._redact

        def masked(failure: Failure) -> Failure:
            found = failure.finding
            return replace(
                failure,
                message=redact(failure.message),
                details=redact(failure.details)[start:],
                where=redact(failure.where),
                statement=redact(failure.statement),
                place=redact(failure.place),
                finding=found and replace(found, source=redact(found.source)),
            )

        return replace(
            result,
            failures=tuple(map(masked, result.failures)),
            retried=tuple(map(masked, result.retried)),
            reason=redact(result.reason),
            output=redact(result.output)[start:],
        )
