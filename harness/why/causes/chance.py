"""Chance as the cause: how often a test fails, or the seed that decides whether it does."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from harness.base.text import count, shell, some
from harness.bisect.search.oracle import Answer as Seen
from harness.ledger.editing.draft import entry_text
from harness.model import Verdict
from harness.runs.rerun_commands import Reruns, selectors
from harness.trials.selection import Selection
from harness.trials.trial import WHOLE_RUN
from harness.why.case import Case
from harness.why.result import Answer, Kind

#: The runs that measure a rate. Tests that take longer than `_SLOW_SECONDS` together get fewer.
RUNS, RUNS_IF_SLOW, _SLOW_SECONDS = 30, 12, 10.0
#: A seed decides if this many further runs, of each of two seeds, keep their results.
_SEED_ROUNDS = 5
_Z = 1.96
#: The times at which tests began are known to about this many seconds.
_CLOCK_SLACK = 0.05


@dataclass(frozen=True)
class Tally:
    """How often a test failed, of the runs in which it passed or failed as it had."""

    failures: int
    runs: int

    @property
    def is_mixed(self) -> bool:
        """Whether it both passed and failed."""
        return 0 < self.failures < self.runs

    @property
    def rate(self) -> float:
        """The share of the runs that failed."""
        return self.failures / self.runs

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the rate."""
        middle = self.failures + _Z**2 / 2
        spread = _Z * math.sqrt(self.failures * (1 - self.rate) + _Z**2 / 4)
        low, high = ((middle + side) / (self.runs + _Z**2) for side in (-spread, spread))
        return round(max(low, 0), 3), round(min(high, 1), 3)


def measure(case: Case, tests: Sequence[str], selection: Selection) -> dict[str, Tally]:
    """Run some tests again and again, and count for each. One that is mixed gets that as a lead."""
    seen: dict[str, Counter[Seen]] = {test: Counter() for test in tests}
    for attempt in range(runs_for(case, tests)):
        trial = case.trial(selection, attempt)
        for test, answers in seen.items():
            answers[case.symptoms[test].observe(trial).answer] += 1
            if (tally := _tally(answers)).is_mixed:
                case.lead(by_chance(case, [test], tally))
    return {test: _tally(answers) for test, answers in seen.items()}


def runs_for(case: Case, tests: Sequence[str]) -> int:
    """Return the number of runs that it is worth to measure some tests with."""
    seconds = (
        case.run.duration
        if WHOLE_RUN in tests
        else sum(one.duration for one in case.results(tests))
    )
    return RUNS if seconds <= _SLOW_SECONDS else RUNS_IF_SLOW


def _tally(answers: Counter[Seen]) -> Tally:
    return Tally(answers[Seen.BAD], answers[Seen.BAD] + answers[Seen.GOOD])


def has_passed_with_seed(case: Case, test: str) -> bool:
    """Say whether the last run in which a test passed had the seeds of the red run."""
    seeds = case.run.environment.seed, case.run.seed_args
    return any(
        (run.environment.seed, run.seed_args) == seeds for run in case.passing_runs(test)[:1]
    )


def try_seeds(case: Case, tests: Sequence[str], selection: Selection, limit: int) -> list[str]:
    """Run some tests that keep failing with other seeds, and settle those that a seed decides.

    Return those that passed with some seed, and yet not because of it.
    """
    own = case.workspace.request.seed
    stored = [run.environment.seed for run in case.passing_runs(tests[0])] if tests else []
    seeds = [seed for seed in dict.fromkeys([*stored[:1], *range(1, RUNS)]) if seed != own]
    by_luck = []
    for test in tests:
        passing = (
            seed for seed in seeds[:limit] if case.passes(test, replace(selection, seed=seed))
        )
        if (seed := next(passing, None)) is None:
            continue
        case.lead(case.answer(Kind.FLAKY, [test], f"It passed once, with seed {seed}."))
        other = replace(selection, seed=seed)
        if not all(
            case.passes(test, other, attempt) and case.fails(test, selection, attempt + 1)
            for attempt in range(1, _SEED_ROUNDS + 1)
        ):
            by_luck.append(test)
            continue
        tried = (replace(selection, seed=one) for one in seeds[: runs_for(case, tests) // 2])
        tally = _tally(Counter([Seen.BAD, *(case.see(test, one) for one in tried)]))
        case.settle(_by_seed(case, test, tally, seed))
    return by_luck


def by_chance(case: Case, tests: Sequence[str], tally: Tally, *proof: str) -> Answer:
    """Return the answer for tests that fail in some of their runs."""
    low, high = tally.interval
    is_listed = case.symptoms[tests[0]].result.verdict is Verdict.FIXED
    verb = "passed against the ledger" if is_listed else "failed"
    headline = (
        f"Chance: it {verb} in {tally.failures} of {tally.runs} runs on the same code and pins, "
        f"so its rate is {low:.0%} to {high:.0%} (95% interval)."
    )
    fix = "Look for a race, a clock, or random numbers that have no seed."
    if is_listed:
        fix = "Add `flaky: true` to its entry in the ledger, or make its xfail mark not strict."
    answer = _with_rate(case, case.answer(Kind.FLAKY, tests, headline, *proof), tally)
    return structs.replace(answer, advice=(fix,), commands=(case.command(_args(tests)),))


def in_whole_suite(case: Case, test: str, tally: Tally) -> Answer:
    """Return the answer for a test that fails only while other workers run other tests."""
    own = case.symptoms[test].result
    beside = [
        one.id
        for one in case.run.tests
        if one.worker != own.worker
        and one.started - _CLOCK_SLACK <= own.started + own.duration
        and own.started - _CLOCK_SLACK <= one.started + one.duration
    ]
    proof = [f"It fails only in the whole suite, on {count(case.run.workers, 'worker')}."]
    if beside:
        proof.append(
            f"In the red run, other workers ran these at about that time: {some(beside, 5)}."
        )
    return structs.replace(
        by_chance(case, [test], tally, *proof),
        advice=(
            "Look for what it shares with tests that run beside it, such as a file or a port.",
        ),
        commands=(shell(Reruns(case.run).together()),),
    )


def _by_seed(case: Case, test: str, tally: Tally, passing: int) -> Answer:
    own, plugins = case.workspace.request.seed, case.run.seed_args
    failing = " ".join([f"seed {own}", *plugins])
    headline = f"Chance: the seed decides. It fails with {failing}, and passes with seed {passing}."
    proof = (
        f"Each seed kept its result in further runs. {tally.failures} of {tally.runs} seeds fail."
    )
    return structs.replace(
        _with_rate(case, case.answer(Kind.FLAKY, [test], headline, proof), tally),
        seed=own,
        passing_seed=passing,
        advice=("Debug it with the failing seed. It also sets the order of sets of strings.",),
        commands=(case.command(_args([test]), passing), case.command(_args([test]))),
    )


def _with_rate(case: Case, answer: Answer, tally: Tally) -> Answer:
    results = [one for one in case.results(answer.tests) if one.id != WHOLE_RUN]
    failing = [one for one in results if one.verdict is Verdict.REGRESSION]
    reason = f"Fails by chance, in about {tally.rate:.0%} of runs."
    entry = entry_text(failing, reason, flaky=True, mode=case.run.environment.sanitize)
    rate = round(tally.rate, 3)
    return structs.replace(answer, rate=rate, interval=tally.interval, ledger_entry=entry)


def _args(tests: Sequence[str]) -> list[str]:
    return selectors(test for test in tests[:1] if test != WHOLE_RUN)
