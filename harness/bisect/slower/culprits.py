"""Turning steps into culprits, and what is left of a slowdown into the reason why it has none."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from harness.base.files import shown
from harness.base.text import count, shell, some, times
from harness.bisect import advice, commit_culprit
from harness.bisect.culprits import ResultBuilder, suspect_name
from harness.bisect.oracles.commit_oracle import PROJECT, WORKING_TREE
from harness.bisect.oracles.pin_oracle import PinOracle
from harness.bisect.oracles.symptom import Symptom
from harness.bisect.result import Benchmark, Point, Reason, Side, Slowdown, Timeline, Unexplained
from harness.bisect.search.boundary import Boundary
from harness.bisect.search.oracle import Oracle
from harness.bisect.search.pins import Sides, changed
from harness.bisect.search.timing.comparison import Speed
from harness.bisect.search.timing.steps import Step, Steps
from harness.bisect.slower.pair import Pair
from harness.bisect.slower.stopwatch import release_label
from harness.trials.runner import TrialRequest


class StepRecorder:
    """Gives a `ResultBuilder` what the search for slowdowns has found."""

    def __init__(self, pair: Pair, found: ResultBuilder) -> None:
        self._pair, self._found = pair, found
        self.timelines: list[Timeline] = []

    def add_none_slower(self, benchmarks: Sequence[Benchmark]) -> None:
        """Record that there is nothing to search for."""
        verdicts = Counter(one.verdict for one in benchmarks)
        reason, fix = "no benchmark is slower at the bad end", "lower --threshold"
        if broken := sum(one.is_broken for one in benchmarks):
            reason = f"{count(broken, 'benchmark fails', 'benchmarks fail')} at the bad end alone"
            fix = "leave out --slower, to find what broke it"
        elif verdicts[Speed.SLOWER]:
            reason, fix = "the ledger accepts each slowdown", "remove its entry to search for one"
        elif all(one.ratio is None for one in benchmarks):
            reason, fix = "no benchmark could be timed at both ends", "give another --good"
        elif verdicts[Speed.UNSURE]:
            unsure = count(verdicts[Speed.UNSURE], "is", "are")
            reason = f"no benchmark is surely slower, and {unsure} unsure"
            fix = "give a longer --budget, or use a quieter machine"
        elif verdicts[Speed.FASTER]:
            fix = "swap --good and --bad, to find what made a benchmark faster"
        self._found.add_unexplained((), Unexplained((), reason, fix))

    def add_packages(self, oracle: PinOracle, test: str, step: Step, notes: Sequence[str]) -> None:
        """Record the packages of a step among the pins."""
        symptoms, slowdown = [self._symptom(test)], self._slowdown(test, step)
        for boundary in step.cause:
            culprit = self._found.package_culprit(oracle, boundary, step.cause, symptoms, slowdown)
            folder = self._pair.request.folder.absolute()
            files = [shown(folder / side.file) for side in (culprit.good, culprit.bad)]
            command = self._command(test, *files)
            culprit = replace(
                culprit,
                good=replace(culprit.good, command=command),
                bad=replace(culprit.bad, command=command),
                notes=(*notes, *culprit.notes, *self._found.no_commit_notes(oracle, culprit)),
            )
            self._found.add_culprit(culprit, symptoms)

    def add_commit(
        self,
        test: str,
        step: Step,
        before: TrialRequest,
        after: TrialRequest,
        has_rivals: bool = False,
    ) -> None:
        """Record a step among the project's commits. The requests are those of its two sides.

        With `has_rivals`, the pins that the commit moves may be to blame in its place.
        """
        [boundary], slowdown = step.cause, self._slowdown(test, step)
        good, bad = boundary.sides.good[PROJECT], boundary.sides.bad[PROJECT]
        side = Side((), self._command(test, good[:12], "" if bad == WORKING_TREE else bad[:12]))
        culprit = commit_culprit.of_boundary(self._pair.runner.workspace, boundary, before, after)
        culprit = replace(culprit, good=side, bad=side, slowdowns=(slowdown,), error=slowdown.words)
        if has_rivals:
            culprit = replace(culprit, inseparable=culprit.moved_with)
        self._found.add_culprit(culprit, [self._symptom(test)])

    def add_rest(self, oracle: Oracle, ends: Sides, test: str, steps: Steps) -> None:
        """Record the part of a slowdown that no culprit explains, and the times that were seen."""
        self.timelines += _timelines(oracle, ends, test, steps)
        for names, ratio in steps.inseparable:
            reason = f"{times(ratio.value)} comes with {some(names, 8)}, and no trial parts them"
            why = Unexplained((), reason, "hold them back together", packages=names)
            self._found.add_unexplained([test], why)
        threshold, has_steps = self._pair.limits.threshold, steps.confirmed or steps.inseparable
        if has_steps and steps.rest <= threshold:
            return
        size = f"another {times(steps.rest)} or more" if has_steps else times(steps.whole.value)
        limit = f"the threshold of {100 * (threshold - 1):.4g}%"
        if steps.is_drift:
            reason = f"the slowdown of {size} is a slow drift, in which no step reaches {limit}"
            fix = "lower --threshold, to have its steps named"
            if largest := max(steps.small, key=lambda step: step.ratio.value, default=None):
                name = suspect_name(largest.cause[0])
                fix += f"; the largest that was seen is {name}, at {times(largest.ratio.value)}"
            why = Unexplained((), reason, fix, code=Reason.DRIFT)
        else:
            reason = (
                f"the slowdown of {size} has no step that is surely over {limit}: it may be a "
                "drift, or a step that noise or a failing benchmark hides"
            )
            fix = "give a longer --budget, or use a quieter machine"
            why = Unexplained((), reason, fix, code=Reason.NOISE)
        self._found.add_unexplained([test], why)

    def _symptom(self, test: str) -> Symptom:
        return Symptom(self._pair.first[1].results[test])

    def _slowdown(self, test: str, step: Step) -> Slowdown:
        ratio = step.ratio
        return Slowdown(test, ratio.value, ratio.low, ratio.high, ratio.before)

    def _command(self, test: str, good: str, bad: str) -> str:
        lock_id = self._pair.runner.workspace.lock_id
        return shell(advice.bench_command(lock_id, self._pair.request, good, bad, test))


def _timelines(oracle: Oracle, ends: Sides, test: str, steps: Steps) -> Iterator[Timeline]:
    """Yield the times over the releases of each guilty package, or else of the most suspect one."""
    boundaries = [boundary for step in steps.confirmed for boundary in step.cause]
    smaller = sorted(steps.small, key=lambda step: -step.ratio.value)
    by_name: dict[str, Boundary] = {}
    for boundary in boundaries or [step.cause[0] for step in smaller[:1]]:
        by_name.setdefault(boundary.name, boundary)
    for name, boundary in by_name.items():
        guilty = {one.first_bad for one in boundaries if one.name == name}
        good, bad = ends.good.get(name), ends.bad.get(name)
        points = []
        for release in (good, *oracle.between(name, good, bad), bad):
            # Of the environments with this release, the nearest to the step has its other pins.
            tried = [key for key in steps.levels if dict(key).get(name) == release]
            if tried:
                key = min(tried, key=lambda key: len(changed(dict(key), boundary.sides.bad)))
                seconds = steps.whole.before * steps.levels[key]
                points.append(Point(release_label(name, release), seconds, release in guilty))
        yield Timeline(test, "commits" if name == PROJECT else name, tuple(points))
