"""The search for a test that fails by chance, of which it is told nothing."""

import itertools
from collections import Counter

import pytest

from harness.bisect.search.causes import NoCulprit
from harness.bisect.search.flaky import MAX_RUNS
from harness.bisect.search.oracle import Answer
from harness.bisect.search.posterior import Posterior
from tests.support.worlds import World, cause, causes_of, from_release, worlds


def test_the_posterior_finds_where_the_rate_rises():
    posterior = Posterior([(0, 20), (1, 19), (9, 11), (10, 10)], [1 / 3] * 3)
    assert posterior.best == 1 and posterior.gaps[1] > 0.95


@pytest.mark.parametrize("counts", [[(15, 15), (15, 15)], [(25, 5), (5, 25)]])
def test_a_rate_that_stays_or_falls_is_no_culprit(counts):
    assert Posterior(counts, [1.0]).unchanged > 0.8


def test_the_next_run_goes_to_the_environment_whose_side_is_least_certain():
    posterior = Posterior([(0, 30), (0, 20), (0, 1), (8, 8), (15, 15)], [1 / 4] * 4)
    assert posterior.most_telling(range(5)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("rates", [(0, 0.3), (0, 0.7), (0.3, 0.7), (0.3, 1), (0.05, 0.5)])
def test_a_rise_in_the_rate_of_failure_is_traced_to_its_release(rates):
    solved = 0
    for world in worlds(100):
        truth = world.flaky(*rates)
        found = world.culprits()["t"]
        assert found in (truth, set())
        solved += found == truth
    assert solved >= 96


@pytest.mark.slow
def test_a_rare_failure_is_traced_among_a_thousand_commits_in_few_environments():
    histories = [World.history(seed, commits=1000) for seed in range(30)]
    assert sum(world.flaky(0, 0.3) == world.culprits()["t"] for world in histories) >= 29
    assert sum(world.environments for world in histories) < 20 * len(histories)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.3, 0.5])
def test_a_test_that_ignores_the_pins_is_called_flaky(rate):
    reasons, runs = Counter(), 0
    for world in worlds(300):
        world.flaky(rate, rate)
        [finding] = world.search()
        assert not finding.causes
        reasons[finding.no_culprit] += 1
        runs += len(world.runs)
    assert reasons[NoCulprit.FLAKY] >= 285
    assert runs < 100 * 300


def test_with_no_culprit_the_rates_are_those_of_the_ends():
    world = World(0)
    turns = itertools.count()
    world.tests["t"] = lambda at: next(turns) % 3 == 1
    [finding] = world.search()
    counts = []
    for is_good_end in (True, False):
        end = {(name, "0" if is_good_end else str(last)) for name, last in world.last.items()}
        answers = [run["t"].answer for (pins, _), run in world.runs.items() if pins == end]
        counts += [answers.count(Answer.BAD), len(answers)]
    assert finding.no_culprit is NoCulprit.FLAKY
    assert list(vars(finding.rates).values()) == counts


def test_with_a_culprit_the_rates_are_those_of_its_two_sides():
    world = World(0)
    world.flaky(0, 0.5)
    [finding] = world.search()
    rates = finding.rates
    assert rates.good_failures == 0 and rates.good_runs >= 10
    assert rates.bad_failures / rates.bad_runs == pytest.approx(0.5, abs=0.2)


def test_a_suspect_that_is_cleared_is_followed_by_the_culprit():
    world = World.history(0, commits=16)
    lucky = iter([False])  # The first bad commit passes in its first run only.
    world.tests["t"] = lambda at: next(lucky, True) if at["p00"] == 8 else at["p00"] > 8
    assert world.culprits() == {"t": {cause(("p00", 8))}}
    assert [boundary.first_bad for boundary, _ in world.suspects] == ["9", "8"]


def test_another_failure_that_comes_once_is_no_sign_of_chance():
    world = World.history(0, commits=16)
    turns = itertools.count()
    world.tests["t"] = lambda at: Answer.OTHER if next(turns) == 9 else at["p00"] >= 5
    [finding] = world.search()
    assert (causes_of(finding), finding.rates) == ({cause(("p00", 5))}, None)


def test_the_runs_are_bounded_when_they_stop_giving_answers():
    world = World(0)
    first = iter([False, True, False])
    world.tests["t"] = lambda at: next(first, Answer.OTHER)
    assert [finding.no_culprit for finding in world.search()] == [NoCulprit.FLAKY]
    assert len(world.runs) == 3 + MAX_RUNS


@pytest.mark.slow
def test_a_flaky_test_does_not_share_the_culprit_of_a_steady_one():
    for world in worlds():
        [step] = world.pick()
        world.tests["steady"] = from_release(*step)
        world.tests["flaky"] = world.by_chance(bool, 0.5, 0.5)
        assert world.culprits() == {"steady": {cause(step)}, "flaky": set()}


@pytest.mark.slow
@pytest.mark.parametrize("together", [all, any])
@pytest.mark.parametrize("rates", [(0, 0.5), (0.2, 0.9)])
def test_pairs_and_several_causes_are_found_for_a_flaky_test(together, rates):
    solved = 0
    for world in worlds(40):
        steps = world.pick(2)
        world.tests["t"] = world.by_chance(
            lambda at, steps=steps: together(at[n] >= r for n, r in steps), *rates
        )
        found = world.culprits()["t"]
        assert frozenset().union(*found) <= cause(*steps)
        solved += found == ({cause(*steps)} if together is all else set(map(cause, steps)))
    assert solved >= 35


@pytest.mark.slow
def test_causes_that_fail_at_different_rates_get_no_innocent_release_blamed():
    solved = 0
    for world in worlds():
        steps = world.pick(2)
        world.tests["t"] = lambda at, steps=steps, draw=world.random.random: any(
            at[n] >= r and draw() < rate for (n, r), rate in zip(steps, (0.3, 0.8), strict=True)
        )
        found = world.culprits()["t"]
        assert frozenset().union(*found) <= cause(*steps)
        solved += cause(steps[1]) in found
    assert solved >= 50


@pytest.mark.slow
@pytest.mark.parametrize("answer", [Answer.OTHER, Answer.UNTESTABLE])
def test_releases_that_give_no_answer_are_stepped_around_for_a_flaky_test(answer):
    for seed in range(30):
        world = World.history(seed, commits=40)
        world.tests["t"] = world.by_chance(
            lambda at: answer if at["p00"] in (19, 20, 30) else at["p00"] > 20, 0, 0.5
        )
        [finding] = world.search()
        assert causes_of(finding) == {frozenset([("p00", 18, 21)])}
        assert finding.causes[0][0].untestable == ("19", "20")


@pytest.mark.slow
@pytest.mark.parametrize("bad_rate", [0.5, 0.9])
def test_a_flaky_test_is_followed_to_its_commit(bad_rate):
    for world in worlds(40):
        [(name, release)] = world.pick()
        world.commits = 7
        world.tests["t"] = world.by_chance(from_release(name, release - 0.5), 0, bad_rate)
        [finding] = world.search()
        assert causes_of(finding) == {cause((name, release))}
        assert finding.causes[0][0].in_commits.first_bad == str(release - 0.5)


@pytest.mark.parametrize("bad_rate", [0.7, 1])
def test_with_repeat_no_pins_are_good_before_so_many_runs_pass(bad_rate):
    for world in worlds(5):
        truth = world.flaky(0, bad_rate)
        assert world.culprits(repeat=20)["t"] == truth
        failed = {pins for (pins, _), run in world.runs.items() if run["t"].answer is Answer.BAD}
        assert all((pins, 19) in world.runs for pins, _ in world.runs if pins not in failed)
