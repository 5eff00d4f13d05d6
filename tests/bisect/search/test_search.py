"""The whole search, against simulated worlds in which the true culprits are known."""

import math

import pytest

from harness.bisect.search.causes import NoCulprit
from harness.bisect.search.oracle import Answer
from tests.support.worlds import World, cause, causes_of, from_release, worlds


def test_one_culprit_is_found_within_the_bound():
    for world in worlds(200):
        [(name, release)] = world.pick()
        world.tests["t"] = from_release(name, release)
        [finding] = world.search()
        assert (causes_of(finding), finding.rates) == ({cause((name, release))}, None)
        assert world.environments <= world.bound(name)
        assert len(world.runs) <= world.environments + 12


def test_one_commit_takes_only_the_ends_and_a_binary_search():
    for seed in range(100):
        world = World.history(seed, commits=10 * seed + 1)
        [step] = world.pick()
        world.tests["t"] = from_release(*step)
        assert world.culprits() == {"t": {cause(step)}}
        assert world.environments <= math.ceil(math.log2(world.last["p00"])) + 2
        assert len(world.runs) <= world.environments + 12


def test_the_suspect_is_shown_before_it_is_confirmed():
    world = World(0)
    world.tests["t"] = from_release(*world.pick()[0])
    [finding] = world.search()
    [(suspect, runs_before)] = world.suspects
    assert finding.causes == ((suspect,),)
    assert all(attempt == 0 for _, attempt in list(world.runs)[:runs_before])


def test_a_release_is_followed_to_its_commit_with_no_second_confirmation():
    for world in worlds(20):
        [(name, release)] = world.pick()
        world.commits = 7
        world.tests["t"] = from_release(name, release - 0.5)
        [finding] = world.search()
        assert causes_of(finding) == {cause((name, release))}
        assert finding.causes[0][0].in_commits.first_bad == str(release - 0.5)
        assert len(world.runs) == world.environments + 12


@pytest.mark.slow
def test_a_thousand_tests_with_one_culprit_cost_no_more_trials():
    world = World(1)
    [(name, release)] = world.pick()
    world.tests = {f"t{n}": from_release(name, release) for n in range(1000)}
    [finding] = world.search()
    assert len(finding.tests) == 1000
    assert causes_of(finding) == {cause((name, release))}
    assert len(world.runs) <= world.bound(name) + 12


@pytest.mark.parametrize("count", [2, 3])
def test_each_culprit_comes_with_its_own_tests(count):
    for world in worlds():
        steps = world.pick(count)
        world.tests = {name: from_release(name, release) for name, release in steps}
        assert world.culprits() == {name: {cause((name, release))} for name, release in steps}
        assert world.environments <= sum(world.bound(name) for name, _ in steps) - 2 * (count - 1)


@pytest.mark.parametrize("count", [2, 3])
def test_culprits_that_each_break_the_same_test_are_all_found(count):
    for world in worlds():
        steps = world.pick(count)
        world.tests["t"] = lambda at, steps=steps: any(at[n] >= r for n, r in steps)
        assert world.culprits() == {"t": {cause(step) for step in steps}}


@pytest.mark.parametrize("count", [2, 3])
def test_packages_that_fail_only_together_are_one_cause(count):
    for world in worlds():
        steps = world.pick(count)
        world.tests["t"] = lambda at, steps=steps: all(at[n] >= r for n, r in steps)
        assert world.culprits() == {"t": {cause(*steps)}}


def test_a_pair_and_a_lone_culprit_of_the_same_test_are_told_apart():
    for world in worlds():
        *pair, (name, release) = world.pick(3)
        world.tests["t"] = lambda at, pair=pair, n=name, r=release: (
            at[n] >= r or all(at[n] >= r for n, r in pair)
        )
        assert world.culprits() == {"t": {cause(*pair), cause((name, release))}}


@pytest.mark.parametrize("builds", [False, True])
def test_releases_that_give_no_answer_are_named_when_they_border_it(builds):
    for world in worlds():
        [(name, release)] = world.pick(releases=8)
        last = world.last[name]
        gaps = set(world.random.sample(range(1, last), last // 3))
        if not builds:
            world.unbuildable = {(name, gap) for gap in gaps}
        world.tests["t"] = lambda at, n=name, r=release, gaps=gaps: (
            Answer.OTHER if at[n] in gaps else at[n] >= r
        )
        good = max(set(range(release)) - gaps)
        bad = min(set(range(release, last + 1)) - gaps)
        [finding] = world.search()
        [[boundary]] = finding.causes
        assert (boundary.name, boundary.last_good, boundary.first_bad) == (
            name,
            str(good),
            str(bad),
        )
        assert boundary.untestable == tuple(map(str, range(good + 1, bad)))


def test_a_long_run_of_releases_that_fail_in_another_way_is_not_tried_one_by_one():
    world = World(0, pins=8)
    world.last["p03"] = 100
    world.tests["t"] = lambda at: Answer.OTHER if 10 <= at["p03"] < 90 else at["p03"] >= 90
    [finding] = world.search()
    [[boundary]] = finding.causes
    assert (boundary.last_good, boundary.first_bad) == ("9", "90")
    assert boundary.other_failure["p03"] in boundary.untestable
    assert world.environments < 30


def test_broken_then_fixed_then_broken_gives_a_release_that_broke_it():
    for world in worlds():
        [(name, _)] = world.pick(releases=5)
        first, fixed, again = sorted(world.random.sample(range(1, world.last[name] + 1), 3))
        world.tests["t"] = lambda at, n=name, span=range(first, fixed), again=again: (
            at[n] in span or at[n] >= again
        )
        assert world.culprits()["t"] in ({cause((name, first))}, {cause((name, again))})
        assert world.environments <= world.bound(name)


@pytest.mark.parametrize("both_ways", [False, True])
@pytest.mark.parametrize("guilty", [0, 1, 2])
def test_a_mix_that_fails_in_another_way_is_gone_round(guilty, both_ways):
    for world in worlds():
        steps = world.pick(3, releases=4)
        (base, new_abi), (user, rebuilt), _ = steps
        name = steps[guilty][0]
        release = world.random.randint(1, world.last[name])
        if both_ways and guilty < 2 and release == steps[guilty][1]:
            continue  # see the next test

        def fails(at, abi=(base, new_abi, user, rebuilt), name=name, release=release):
            new, ready = at[abi[0]] >= abi[1], at[abi[2]] >= abi[3]
            clash = new != ready if both_ways else new and not ready
            return Answer.OTHER if clash else at[name] >= release

        world.tests["t"] = fails
        assert world.culprits() == {"t": {cause((name, release))}}


def test_pins_that_no_trial_can_part_give_no_culprit():
    world = World(0)
    (one, first), (other, second) = world.pick(2)
    world.tests["t"] = lambda at: (
        Answer.OTHER if (at[one] >= first) != (at[other] >= second) else at[one] >= first
    )
    [finding] = world.search()
    assert (finding.no_culprit, finding.inseparable) == (
        NoCulprit.INSEPARABLE,
        tuple(sorted([one, other])),
    )


def test_a_second_failure_behind_the_culprit_is_pointed_out_and_not_blamed():
    for world in worlds():
        (name, release), (hidden, start) = world.pick(2)
        world.tests["t"] = lambda at, n=name, r=release, h=hidden, s=start: (
            at[n] >= r or (at[h] >= s and Answer.OTHER)
        )
        [finding] = world.search()
        [[boundary]] = finding.causes
        assert (boundary.name, boundary.first_bad) == (name, str(release))
        assert finding.fails_when_held
        assert finding.held[hidden] == str(world.last[hidden])


@pytest.mark.parametrize(
    ("fails", "why", "runs"),
    [
        (lambda at: False, NoCulprit.BAD_END_PASSES, 14),
        (lambda at: True, NoCulprit.GOOD_END_FAILS, 1 + 5),
        (lambda at: bool(at["p00"]) or Answer.OTHER, NoCulprit.GOOD_END_DIFFERS, 1 + 5),
    ],
)
def test_an_end_that_looks_wrong_is_run_again_before_the_search_gives_up(fails, why, runs):
    world = World(0)
    world.tests["t"] = fails
    assert [finding.no_culprit for finding in world.search()] == [why]
    assert len(world.runs) == runs
