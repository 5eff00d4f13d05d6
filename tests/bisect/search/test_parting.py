"""Pins that move in lockstep are parted by forced mixes, or else none is blamed alone."""

import pytest

from harness.bisect.search.oracle import Answer, Observation
from tests.support.worlds import World, cause, causes_of, from_release, worlds


def lockstep(world, stride=1):
    """Make one package pin another exactly, `stride` releases a step, and return them by role."""
    (leader, _), (follower, _) = world.pick(2)
    world.last[follower] = stride * world.last[leader]
    world.follows[follower] = leader, lambda release: [stride * release]
    return {"leader": leader, "follower": follower}


def some_release(world, name):
    return name, world.random.randint(1, world.last[name])


def only_boundary(world):
    [finding] = world.search()
    [[boundary]] = finding.causes
    return boundary


def swap_dependency(world, leader, release, fails):
    """Make a release need "new" in place of "old", and fail in another way without it."""
    world.needs["old"] = leader, range(release)
    world.needs["new"] = leader, range(release, world.last[leader] + 1)
    world.tests["t"] = lambda at: (
        fails(at) if ("new" if at[leader] >= release else "old") in at else Answer.OTHER
    )


@pytest.mark.parametrize("swaps", [False, True])
@pytest.mark.parametrize("guilty", ["leader", "follower"])
def test_the_guilty_one_of_two_pins_in_lockstep_is_found_within_the_bound(guilty, swaps):
    for world in worlds():
        roles = lockstep(world)
        name, release = some_release(world, roles[guilty])
        world.tests["t"] = from_release(name, release)
        if swaps:
            swap_dependency(world, roles["leader"], release, world.tests["t"])
        boundary = only_boundary(world)
        assert (boundary.name, boundary.first_bad, boundary.inseparable) == (name, str(release), ())
        assert boundary.proof.names == {name}
        assert boundary.sides.names >= set(roles.values())
        assert world.environments <= world.bound(name)
        assert len(world.runs) <= world.environments + 12


def test_no_bound_is_broken_when_the_culprit_is_not_in_lockstep():
    for world in worlds():
        roles = lockstep(world)
        step = some_release(world, min(world.last.keys() - roles.values()))
        world.tests["t"] = from_release(*step)
        assert world.culprits() == {"t": {cause(step)}}
        assert all(world.nearest(dict(pins), ()) == dict(pins) for pins, _ in world.runs)


def test_the_pins_are_halved_evenly_though_one_forces_others_from_all_over_the_order_along():
    world = World(0, pins=16)
    world.last, world.order = dict.fromkeys(world.last, 1), sorted
    world.follows = dict.fromkeys(["p06", "p10", "p15"], ("p00", lambda r: [r]))
    world.tests["t"] = from_release("p02", 1)
    assert world.culprits() == {"t": {cause(("p02", 1))}}
    first_mix, _ = list(world.runs)[2]
    assert sum(release == "1" for _, release in first_mix) == 8


def test_a_follower_is_blamed_at_a_release_that_no_leader_pins():
    for world in worlds():
        roles = lockstep(world, stride=4)
        step = some_release(world, roles["follower"])
        world.tests["t"] = from_release(*step)
        [finding] = world.search()
        assert causes_of(finding) == {cause(step)}
        assert int(finding.held[step[0]]) < step[1]
        assert world.nearest(finding.held, ()) == finding.held


def test_one_of_several_followers_is_told_from_the_others():
    for world in worlds():
        (leader, _), *followers = world.pick(5)
        for follower, _ in followers:
            world.last[follower] = world.last[leader]
            world.follows[follower] = leader, lambda release: [release]
        step = some_release(world, followers[0][0])
        world.tests["t"] = from_release(*step)
        boundary = only_boundary(world)
        assert (boundary.name, int(boundary.first_bad), boundary.inseparable) == (*step, ())


@pytest.mark.parametrize("forced", [None, Answer.UNTESTABLE])
@pytest.mark.parametrize("guilty", ["leader", "follower"])
def test_a_follower_with_some_freedom_is_told_from_its_leader(guilty, forced):
    for world in worlds(40):
        roles = lockstep(world)
        world.last |= dict.fromkeys(roles.values(), 24)
        world.follows[roles["follower"]] = (
            roles["leader"],
            lambda r: range(r, min(r // 10 * 10 + 10, 25)),
        )
        world.forced = forced
        step = roles[guilty], world.random.choice([r for r in range(1, 25) if r % 10])
        world.tests["t"] = from_release(*step)
        boundary = only_boundary(world)
        assert (boundary.name, int(boundary.first_bad), boundary.inseparable) == (*step, ())


@pytest.mark.parametrize(
    ("fails", "step"),
    [
        (lambda at: "new" in at, ("new", None, "1")),
        (lambda at: "old" not in at, ("old", "1", None)),
    ],
)
def test_a_package_that_comes_or_goes_with_a_release_can_be_the_culprit(fails, step):
    for world in worlds(30):
        leader, release = some_release(world, lockstep(world)["leader"])
        swap_dependency(world, leader, release, fails)
        boundary = only_boundary(world)
        assert (boundary.name, boundary.last_good, boundary.first_bad) == step
        assert not boundary.inseparable


@pytest.mark.parametrize("forced", [Answer.OTHER, Answer.UNTESTABLE, Answer.BAD])
@pytest.mark.parametrize("guilty", ["leader", "follower"])
def test_pins_that_work_only_in_lockstep_are_blamed_together(guilty, forced):
    for world in worlds(30):
        roles = lockstep(world)
        name, release = some_release(world, roles[guilty])
        world.tests["t"], world.forced, world.commits = from_release(name, release), forced, 3
        boundary = only_boundary(world)
        assert (boundary.name, boundary.first_bad) == (roles["leader"], str(release))
        assert (boundary.inseparable, boundary.in_commits) == ((roles["follower"],), None)
        assert world.environments <= world.bound(name)


@pytest.mark.parametrize(("message", "is_blamed"), [("wrong sum", True), ("no such name", False)])
def test_a_lone_forced_failure_is_believed_only_with_the_bad_sides_message(message, is_blamed):
    world = World(0)
    leader, follower = lockstep(world).values()
    _, release = some_release(world, leader)

    def fails(at):
        if at[leader] > at[follower]:
            return Answer.OTHER
        if at[leader] < at[follower]:
            return Observation(Answer.BAD, message)
        return at[leader] >= release and Observation(Answer.BAD, "wrong sum")

    world.tests["t"] = fails
    boundary = only_boundary(world)
    expected = (follower, ()) if is_blamed else (leader, (follower,))
    assert (boundary.name, boundary.inseparable) == expected


@pytest.mark.slow
@pytest.mark.parametrize("rates", [(0, 0.5), (0, 0.9), (0.1, 1), (0.2, 0.8)])
@pytest.mark.parametrize("guilty", ["leader", "follower"])
def test_luck_in_a_forced_mix_gets_no_innocent_pin_blamed(guilty, rates):
    solved = 0
    for world in worlds():
        name, release = some_release(world, lockstep(world)[guilty])
        world.tests["t"] = world.by_chance(from_release(name, release), *rates)
        [finding] = world.search()
        for [boundary] in finding.causes:
            assert name in (boundary.name, *boundary.inseparable)
            assert boundary.first_bad == str(release)
            solved += not boundary.inseparable
    assert solved >= 54
