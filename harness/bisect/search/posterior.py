"""Where a test's rate of failure rises along a row of environments, if it does at all.

The model is that of git_bayesect. The test fails at one unknown rate before the culprit, and at
another from the culprit on. Each rate has a Beta(1/2, 1/2) prior and is integrated out. Two things
are added: the rate can only rise, and "nothing changed" is a candidate too.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

#: The failures and the passes in one environment.
Counts = tuple[int, int]


@dataclass(frozen=True)
class Rates:
    """How often a flaky test failed on each side of its culprit, or else at each end."""

    good_failures: int
    good_runs: int
    bad_failures: int
    bad_runs: int

    @classmethod
    def of(cls, good: Sequence[Counts], bad: Sequence[Counts]) -> "Rates":
        """Pool the counts of the environments on each side."""
        return cls(
            sum(failures for failures, _ in good),
            sum(map(sum, good)),
            sum(failures for failures, _ in bad),
            sum(map(sum, bad)),
        )

    def log_odds_of_bad(self, failures: int, passes: int) -> float:
        """Return how much better some runs fit the bad side's rate than the good side's."""
        good = (self.good_failures + 0.5) / (self.good_runs + 1)
        bad = (self.bad_failures + 0.5) / (self.bad_runs + 1)
        return failures * math.log(bad / good) + passes * math.log((1 - bad) / (1 - good))


class Posterior:
    """The probability of each candidate, for a row of environments that leads from good to bad."""

    def __init__(self, counts: Sequence[Counts], priors: Sequence[float]) -> None:
        """`priors` has each gap's share of all possible culprits.

        Before any run, "nothing changed" is as likely as all the gaps together.
        """
        all_failures, all_passes = map(sum, zip(*counts, strict=True))
        self._pooled = _rate(all_failures, all_passes)
        #: For each gap, the rates before and after it if the culprit is there.
        self._rates: list[tuple[_Rate, _Rate]] = []
        failures = passes = 0
        for more_failures, more_passes in counts[:-1]:
            failures += more_failures
            passes += more_passes
            after = _rate(all_failures - failures, all_passes - passes)
            self._rates.append((_rate(failures, passes), after))
        logs = [_log_rise(good, bad) for good, bad in self._rates]
        top = max(self._pooled.log_likelihood, *logs)
        weights = [prior * math.exp(log - top) for prior, log in zip(priors, logs, strict=True)]
        unchanged = math.exp(self._pooled.log_likelihood - top)
        total = sum(weights) + unchanged
        #: For each environment but the last, the probability that the culprit comes right after it.
        self.gaps = [weight / total for weight in weights]
        #: The probability that the test fails at one rate in all the environments.
        self.unchanged = unchanged / total
        #: The index of the likeliest gap.
        self.best = weights.index(max(weights))

    def most_telling(self, among: Iterable[int]) -> int:
        """Return the index of the environment whose next run should lower the entropy the most.

        That gain is the entropy of the run's result, less its mean entropy under each candidate.
        """
        # The first environment is on the good side of every gap, and each next one of a gap less.
        mean, entropy = self.unchanged * self._pooled.mean, self.unchanged * self._pooled.entropy
        for probability, (good, _) in zip(self.gaps, self._rates, strict=True):
            mean += probability * good.mean
            entropy += probability * good.entropy
        gains = [_entropy(mean) - entropy]
        for probability, (good, bad) in zip(self.gaps, self._rates, strict=True):
            mean += probability * (bad.mean - good.mean)
            entropy += probability * (bad.entropy - good.entropy)
            gains.append(_entropy(mean) - entropy)
        return max(among, key=gains.__getitem__)


@dataclass(frozen=True, slots=True)
class _Rate:
    """What some runs say about the one rate of failure that they share."""

    #: The log of the probability of those runs.
    log_likelihood: float
    mean: float
    variance: float
    #: The entropy of the next run's result.
    entropy: float


@lru_cache(maxsize=2**14)
def _rate(failures: int, passes: int) -> _Rate:
    runs = failures + passes
    log_beta = math.lgamma(failures + 0.5) + math.lgamma(passes + 0.5) - math.lgamma(runs + 1)
    mean = (failures + 0.5) / (runs + 1)
    return _Rate(log_beta - math.log(math.pi), mean, mean * (1 - mean) / (runs + 2), _entropy(mean))


def _log_rise(good: _Rate, bad: _Rate) -> float:
    """Return the log of the probability of two sides' runs, if the bad side's rate is higher.

    That is their probability with two free rates, times the factor by which the runs raise the
    chance that the rates are in this order. The chance comes from a normal approximation.
    """
    factor = math.erfc((good.mean - bad.mean) / math.sqrt(2 * (good.variance + bad.variance)))
    return good.log_likelihood + bad.log_likelihood + math.log(factor) if factor else -math.inf


def _entropy(chance: float) -> float:
    return -chance * math.log(chance) - (1 - chance) * math.log(1 - chance)
