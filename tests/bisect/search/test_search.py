"""The whole search, against simulated worlds in which the true culprits are known."""

import pytest

from harness.bisect.search.causes import NoCulprit
from harness.bisect.search.oracle import Answer
from tests.support.worlds import World, causes_of


def worlds(count=60):
    return [World(seed) for seed in range(count)]


def cause(*steps):
    return frozenset((name, release - 1, release) for name, release in steps)


def from_release(name, release):
    return lambda at: at[name] >= release


def test_one_culprit_is_found_within_the_bound():
    for world in worlds(200):
        [(name, release)] = world.pick()
        world.tests["t"] = from_release(name, release)
        assert world.culprits() == {"t": {cause((name, release))}}
        assert len(world.runs) <= world.bound(name)


@pytest.mark.slow
def test_a_thousand_tests_with_one_culprit_cost_no_more_trials():
    world = World(1)
    [(name, release)] = world.pick()
    world.tests = {f"t{n}": from_release(name, release) for n in range(1000)}
    [finding] = world.search()
    assert len(finding.tests) == 1000
    assert causes_of(finding) == {cause((name, release))}
    assert len(world.runs) <= world.bound(name)


def test_a_doubtful_test_that_keeps_step_with_a_steady_one_costs_no_more_trials():
    world = World(1, pins=30)
    [(name, release)] = world.pick(releases=8)
    world.tests = dict.fromkeys(["threads", "steady"], from_release(name, release))
    world.may_be_flaky = lambda test: test == "threads"
    [finding] = world.search()
    assert set(finding.tests) == set(world.tests)
    assert causes_of(finding) == {cause((name, release))}
    assert len(world.runs) <= world.bound(name)


@pytest.mark.parametrize("count", [2, 3])
def test_each_culprit_comes_with_its_own_tests(count):
    for world in worlds():
        steps = world.pick(count)
        world.tests = {name: from_release(name, release) for name, release in steps}
        assert world.culprits() == {name: {cause((name, release))} for name, release in steps}
        assert len(world.runs) <= sum(world.bound(name) for name, _ in steps) - 2 * (count - 1)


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
    assert len(world.runs) < 35


def test_broken_then_fixed_then_broken_gives_a_release_that_broke_it():
    for world in worlds():
        [(name, _)] = world.pick(releases=5)
        first, fixed, again = sorted(world.random.sample(range(1, world.last[name] + 1), 3))
        world.tests["t"] = lambda at, n=name, span=range(first, fixed), again=again: (
            at[n] in span or at[n] >= again
        )
        assert world.culprits()["t"] in ({cause((name, first))}, {cause((name, again))})
        assert len(world.runs) <= world.bound(name)


def test_a_pin_that_is_forced_along_is_not_the_culprit():
    for world in worlds():
        (name, release), (follower, _) = world.pick(2)
        world.last[follower] = world.last[name]
        world.follows[follower] = name, lambda release: [release]
        world.tests["t"] = from_release(name, release)
        assert world.culprits() == {"t": {cause((name, release))}}
        assert len(world.runs) <= world.bound(name)


@pytest.mark.parametrize("guilty", ["leader", "follower"])
def test_a_follower_with_some_freedom_is_told_from_its_leader(guilty):
    for world in worlds():
        (leader, _), (follower, _) = world.pick(2)
        world.last[leader] = world.last[follower] = 24
        world.follows[follower] = leader, lambda r: range(r, min(r // 10 * 10 + 10, 25))
        name = leader if guilty == "leader" else follower
        release = world.random.choice([r for r in range(1, 25) if r % 10])
        world.tests["t"] = from_release(name, release)
        assert world.culprits() == {"t": {cause((name, release))}}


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
    ("fails", "why"),
    [
        (lambda at: False, NoCulprit.BAD_END_PASSES),
        (lambda at: True, NoCulprit.GOOD_END_FAILS),
        (lambda at: bool(at["p00"]) or Answer.OTHER, NoCulprit.GOOD_END_DIFFERS),
    ],
)
def test_the_ends_are_checked_first(fails, why):
    world = World(0)
    world.tests["t"] = fails
    assert [finding.no_culprit for finding in world.search()] == [why]
    assert len(world.runs) <= 2


def explain(world, repeat=1):
    """Return the causes of a world's one test, and the reason if it has none."""
    [finding] = world.search(repeat)
    if finding.no_culprit is NoCulprit.FLAKY:
        assert any(attempt for _, attempt in world.runs), "no pins were run twice"
    return causes_of(finding), finding.no_culprit


@pytest.mark.slow
@pytest.mark.parametrize("sign", ["chance_shows", "messages_vary", "repeat"])
@pytest.mark.parametrize(
    # Of 60 worlds, at least so many must end with the culprit, and so many be called flaky.
    ("rates", "once", "repeated"),
    [
        ((0.3, 0.3), (0, 10), (0, 10)),
        ((0.3, 0.7), (0, 25), (0, 2)),
        ((0.3, 1), (0, 30), (0, 3)),
        ((0, 0.3), (0, 15), (10, 25)),
        ((0, 0.7), (0, 40), (55, 0)),
        ((0, 1), (60, 0), (60, 0)),
    ],
)
def test_a_flaky_test_yields_its_culprit_or_a_true_reason_for_none(rates, once, repeated, sign):
    found = flaky = 0
    for world in worlds():
        truth = world.flaky(*rates)
        setattr(world, sign, True)
        causes, why = explain(world, repeat=3 if sign == "repeat" else 1)
        assert causes in (truth, set())
        assert causes or why in (NoCulprit.FLAKY, *wrong_ends(*rates))
        found += bool(causes)
        flaky += why is NoCulprit.FLAKY
    least_found, least_flaky = repeated if sign == "repeat" else once
    assert found >= least_found and flaky >= least_flaky


def wrong_ends(good_rate, bad_rate):
    """Yield what the check of the ends can truly say of a test that fails at these rates."""
    if good_rate > 0:
        yield NoCulprit.GOOD_END_FAILS
    if bad_rate < 1:
        yield NoCulprit.BAD_END_PASSES


@pytest.mark.slow
def test_a_flaky_test_that_gives_no_sign_of_it_rarely_survives_the_trials_of_the_bound():
    survivors = flaky = 0
    for world in worlds(1000):
        world.flaky(0.3, 0.3)
        causes, why = explain(world)
        survivors += bool(causes)
        flaky += why is NoCulprit.FLAKY
    assert survivors <= 10
    assert flaky >= 150  # One world in five has ends that look right, and is searched.


@pytest.mark.slow
def test_repeats_find_the_culprit_of_a_rare_failure():
    found = 0
    for world in worlds(50):
        truth = world.flaky(0, 0.3)
        answer = world.culprits(repeat=10)["t"]
        assert answer in (truth, set())
        found += answer == truth
    assert found >= 47
