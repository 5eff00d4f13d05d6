"""Timing benchmarks on two sides. A *turn* is one fresh process on each, one right after the other.

A coin decides which side goes first, so that no change in the machine favours either. What else
could make a difference is drawn anew for each turn, and is the same on both of its sides: the
order of the benchmarks, and the seed of Python's hashes.
"""

import os
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from harness.model import test_ids
from harness.trials.journal import Journal
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.selection import Selection
from harness.trials.trial import Trial


def take_turn(
    runner: TrialRunner, sides: tuple[TrialRequest, TrialRequest], tests: Sequence[str], name: str
) -> tuple[Trial, Trial]:
    """Time some benchmarks on two sides, and return the trials in the order of `sides`.

    A turn that has the same sides, tests and `name` as an earlier one is not run again. If the side
    that goes first has no environment, its trial stands for both.
    """
    identities = [(side.code and side.code.commit, sorted(side.pins.items())) for side in sides]
    turn = Journal.key(identities, name, runner.workspace.request.seed)
    chance = random.Random(turn)
    order = chance.sample(range(2), 2)
    hash_seed = None if "PYTHONHASHSEED" in os.environ else chance.randrange(1, 2**32)
    selection = Selection(_shuffled(tests, chance), hash_seed=hash_seed)
    trials = {}
    for at in order:
        trial = trials[at] = runner.get(
            replace(sides[at], selection=selection, turn=f"{turn} {at}")
        )
        if trial.obstacle:
            return trial, trial
    return trials[0], trials[1]


def timing_of(trial: Trial, test: str) -> float | None:
    """Return the seconds that one call of a benchmark took in a trial, if it was timed."""
    result = trial.results.get(test)
    return result.timing if result and result.timing and result.timing > 0 else None


def _shuffled(tests: Sequence[str], chance: random.Random) -> tuple[str, ...]:
    """Shuffle the files, and the tests within each, so that a module's fixtures are made once."""
    by_file = defaultdict(list)
    for test in chance.sample(tests, len(tests)):
        by_file[test_ids.path_of(test)].append(test)
    return tuple(test for together in by_file.values() for test in together)
