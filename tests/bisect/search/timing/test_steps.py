"""The search for slowdowns, in simulated worlds."""

import pytest

from tests.support.timings import TimedWorld, named

SEEDS = range(15)


@pytest.mark.parametrize("sizes", [(1.3,), (20,), (2, 2), (1.5, 3, 1.3)])
def test_each_step_is_found_with_its_size(sizes):
    for seed in SEEDS:
        world = TimedWorld(seed, 0.02)
        truth, steps = world.plant_steps(*sizes), world.steps()
        assert named(steps) == truth, seed
        if len(truth) == len(sizes):
            ratios = [step.ratio for step in steps.confirmed]
            assert all(any(one.low < size < one.high for one in ratios) for size in sizes)
            assert steps.rest < 1.1


def test_two_steps_of_one_package_are_both_found():
    world = TimedWorld.history(0, 30)
    world.seconds = lambda at: 1 + (at["p00"] >= 7) + 2 * (at["p00"] >= 8)
    assert named(world.steps()) == {("p00", 7), ("p00", 8)}


def test_noise_alone_is_not_searched():
    assert not any(TimedWorld(seed, 0.15).steps() for seed in SEEDS)


def test_a_drift_names_nobody_and_is_told_from_noise():
    for seed in SEEDS:
        world = TimedWorld(seed, 0.01)
        world.plant_drift(1.04, 12)
        steps = world.steps()
        assert (named(steps), steps.is_drift) == (set(), True), seed


def test_a_step_within_a_drift_is_named_and_the_rest_is_left():
    world = TimedWorld.history(0, 20)
    world.seconds = lambda at: 1.04 ** at["p00"] * (1.2 if at["p00"] >= 3 else 1)
    steps = world.steps()
    assert named(steps) == {("p00", 3)}
    assert steps.rest == pytest.approx(1.04**19) and steps.is_drift


def test_a_misleading_answer_on_the_way_costs_time_and_blames_nobody():
    class Misled(TimedWorld):
        def turn(self, test, sides, name):
            is_spoilt = name.startswith("steer") and sides.bad["p00"] == "8"
            return (1.0, 2.0) if is_spoilt else super().turn(test, sides, name)

    world = Misled.history(0, 16)
    world.seconds = lambda at: 2 if at["p00"] >= 13 else 1
    steps = world.steps()
    assert named(steps) == {("p00", 13)}
    assert [step.cause[0].first_bad for step in steps.small] == ["8"]


def test_a_step_that_fresh_turns_do_not_show_is_neither_named_nor_called_a_drift():
    class Fading(TimedWorld):
        def turn(self, test, sides, name):
            if name.startswith("confirm"):
                return self.random.lognormvariate(0, 1), self.random.lognormvariate(0, 1)
            return super().turn(test, sides, name)

    world = Fading.history(0, 16)
    world.seconds = lambda at: 1.3 if at["p00"] >= 13 else 1
    steps = world.steps()
    assert (named(steps), steps.is_drift) == (set(), False)


def test_packages_that_are_slow_only_together_are_one_cause():
    for seed in SEEDS:
        world = TimedWorld(seed, 0.01)
        pair = world.pick(2)
        world.seconds = lambda at, pair=pair: 2 if all(at[n] >= r for n, r in pair) else 1
        steps = world.steps()
        assert (named(steps), len(steps.confirmed)) == (set(pair), 1), seed


@pytest.mark.parametrize("guilty", ["p00", "p01"])
def test_pins_that_move_in_lockstep_are_parted(guilty):
    world = TimedWorld(0, 0.01, pins=6)
    world.last.update(p00=9, p01=9)
    world.follows["p01"] = "p00", lambda release: [release]
    world.seconds = lambda at: 2 if at[guilty] >= 4 else 1
    assert named(world.steps()) == {(guilty, 4)}


def test_releases_that_cannot_be_timed_are_stepped_around_and_named():
    world = TimedWorld.history(0, 16)
    world.unbuildable = {("p00", 8), ("p00", 11)}
    world.seconds = lambda at: None if at["p00"] == 10 else 2 if at["p00"] >= 10 else 1
    [step] = world.steps().confirmed
    [boundary] = step.cause
    assert (boundary.last_good, boundary.untestable, boundary.first_bad) == (
        "9",
        ("10", "11"),
        "12",
    )


@pytest.mark.parametrize(("is_spread", "commit"), [(False, "4.5"), (True, None)])
def test_a_commit_is_named_only_if_it_is_a_step_by_itself(is_spread, commit):
    world = TimedWorld.history(0, 8)
    world.commits = 7
    world.seconds = lambda at: (
        1.5 ** (min(max(at["p00"] - 4, 0), 1) if is_spread else at["p00"] >= 4.5)
    )
    [step] = world.steps().confirmed
    [boundary] = step.cause
    assert (boundary.first_bad, boundary.in_commits and boundary.in_commits.first_bad) == (
        "5",
        commit,
    )
