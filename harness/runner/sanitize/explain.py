"""Reruns a sanitized run's regressions, to learn what is behind each.

1. Each runs without the sanitizer. One that passes there, and fails again under it, is marked.
2. After the guard, each finding runs under compute-sanitizer, for the kernel, line and thread.
3. Where that is absent or silent, the guard finds the array behind an illegal address by itself.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from harness.base.errors import MachineError
from harness.base.text import count
from harness.ledger.causes import from_each_cause_in_turn
from harness.model import Finding, Outcome, Result, Sanitizer
from harness.runner.launch.blame import is_finding
from harness.runner.launch.protocol import Sanitize
from harness.runner.reruns import Reruns
from harness.runner.sanitize.tools import Toolbox

#: At most this many regressions are explained, taking one from each cause in turn.
MAX_EXPLAINED = 32
#: The guard's own search for arrays starts no further test after this many seconds.
_SEARCH_SECONDS = 60.0
#: It halves the arrays at most this often, which is enough for 2,048 sizes and lines.
_MAX_HALVINGS = 12
#: No array's number leaves this remainder.
_NO_FENCE = (1, 1)
_PAGE = 2**21


class Explainer:
    """Explains the regressions of one tool's pass. It never changes a verdict."""

    def __init__(self, reruns: Reruns, toolbox: Toolbox, settings: Sanitize) -> None:
        self._reruns, self._toolbox, self._settings = reruns, toolbox, settings
        self._executor = reruns.executor
        self._tracker = reruns.executor.tracker

    def explain(self) -> None:
        """Make the reruns, and add what they show to the results."""
        suspects = [
            result
            for result in self._reruns.failed_tests()
            if result.outcome is not Outcome.TIMEOUT
            and not result.depends_on_order
            and self._reruns.settings_of(result.id) == self._settings
        ]
        chosen = [one.id for one in from_each_cause_in_turn(suspects)[:MAX_EXPLAINED]]
        if not chosen:
            return
        self._executor.progress.say(f"Rerunning {count(len(chosen), 'test')} without the sanitizer")
        self._mark_only_sanitized(chosen)
        if self._settings.tool == Sanitizer.GUARD:
            self._ask_compute_sanitizer(chosen)
            self._search_for_arrays(chosen)

    def _finding(self, test: str) -> Finding | None:
        return _finding_of(self._tracker.results[test])

    def _mark_only_sanitized(self, tests: Sequence[str]) -> None:
        plain = self._reruns.experiment(tests, None)
        passing = [test for test, result in plain.items() if result.outcome is Outcome.PASSED]
        # A failure that is no finding may have come by chance, or through another test.
        doubtful = [test for test in passing if not self._finding(test)]
        again = self._reruns.experiment(doubtful, replace(self._settings, finds_unwritten=True))
        for test in passing:
            if test in again and again[test].failures:
                self._adopt(again[test])
            elif test in doubtful:
                continue
            self._tracker.results[test] = replace(self._tracker.results[test], only_sanitized=True)

    def _ask_compute_sanitizer(self, tests: Sequence[str]) -> None:
        """Rerun the findings under memcheck, and the other changed results under initcheck."""
        results = self._tracker.results
        tests = [test for test in tests if self._finding(test) or results[test].only_sanitized]
        raised = [test for test in tests if results[test].failures[0].classes]
        try:
            # A test may also have raised over the filling just past an array's end.
            for result in self._rerun_under(Sanitizer.INITCHECK, raised):
                self._adopt(result)
                if result.outcome is Outcome.PASSED:
                    self._withdraw(result.id)
            for result in self._rerun_under(Sanitizer.MEMCHECK, tests):
                self._adopt(result)
        except MachineError as error:
            self._tracker.warnings.append(f"the findings name no kernel, since {error.message}")

    def _rerun_under(self, tool: Sanitizer, tests: Sequence[str]) -> list[Result]:
        """Rerun under a tool those of some tests for which no kernel is known yet."""
        if not (left := [test for test in tests if not self._has_kernel(test)]):
            return []
        settings = self._toolbox.settings(tool, self._executor.tick)
        self._executor.progress.say(f"Rerunning {count(len(left), 'test')} under {tool}")
        return list(self._reruns.experiment(left, settings).values())

    def _withdraw(self, test: str) -> None:
        """Drop the guard's guess at unwritten memory, since initcheck has seen none being read."""
        result = self._tracker.results[test]
        failure, *others = result.failures
        self._tracker.amend(replace(result, failures=(replace(failure, finding=None), *others)))

    def _has_kernel(self, test: str) -> bool:
        return bool((finding := self._finding(test)) and finding.kernel)

    def _search_for_arrays(self, tests: Sequence[str]) -> None:
        unplaced = [
            test
            for test in tests
            if (finding := self._finding(test)) and finding.size is None and not finding.kernel
        ]
        if not unplaced:
            return
        self._executor.progress.say("Looking for the arrays behind the illegal addresses")
        clock = self._executor.command.clock
        deadline = clock() + _SEARCH_SECONDS
        # With filling in place of each fence, a write shows which array it has left.
        unfenced = self._reruns.experiment(unplaced, replace(self._settings, fence=_NO_FENCE))
        for test, result in unfenced.items():
            if _finding_of(result):
                self._adopt(result)
            elif result.unguarded or clock() > deadline:
                continue  # A write to an array that went unguarded would be taken for a read.
            elif found := find_read(self._fenced_run(test)):
                self._update(test, found, "")

    def _fenced_run(self, test: str) -> Callable[[tuple[int, int]], Finding | None]:
        def run(fence: tuple[int, int]) -> Finding | None:
            results = self._reruns.experiment([test], replace(self._settings, fence=fence))
            return _finding_of(results[test]) if results else None

        return run

    def _adopt(self, rerun: Result) -> None:
        """Take over the finding of a rerun, if it has one."""
        if finding := _finding_of(rerun):
            is_report = finding.tool is not Sanitizer.GUARD
            report = rerun.failures[0].details.partition("\n\n")[0] if is_report else ""
            self._update(rerun.id, finding, report)

    def _update(self, test: str, finding: Finding, report: str) -> None:
        result = self._tracker.results[test]
        failure, *others = result.failures
        finding = replace(finding, tool=Sanitizer(self._settings.tool))
        own = failure.finding
        if own and own.size is not None and is_finding(failure):
            # memcheck stops at the first fault, which may be a read before the guard's write.
            finding = replace(finding, kind=own.kind, size=own.size, made_at=own.made_at)
        elif own and finding.size is None:
            finding = replace(finding, size=own.size, made_at=own.made_at)
        details = "\n\n".join(filter(None, [failure.details, report]))
        failure = replace(failure, finding=finding, details=details)
        self._tracker.amend(replace(result, failures=(failure, *others)))


def find_read(run: Callable[[tuple[int, int]], Finding | None]) -> Finding | None:
    """Return the finding for a test that faults only with a fence, and writes nothing stray.

    `run((n, i))` fences the arrays whose number leaves `i` when divided by `n`. Its finding names
    the array if it has fenced only one.
    """
    every, first = 2, 0
    for _ in range(_MAX_HALVINGS):
        finding = run((every, first))
        if finding and finding.size is not None:
            if finding.kind != "illegal address":
                return finding
            # An array that fills its pages has a fence right before it too.
            side = "past the end" if finding.size % _PAGE else "outside the array"
            return replace(finding, kind=f"read {side}")
        if not finding:
            first += every // 2
        every *= 2
    return None


def _finding_of(result: Result) -> Finding | None:
    return result.failures[0].finding if result.failures else None
