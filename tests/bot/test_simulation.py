import pytest

from tests.support.forge.simulation import Simulation, pipelines_for_a_full_queue

pytestmark = pytest.mark.slow


@pytest.fixture
def scene(make_scene):
    return make_scene(pythons=["3.12"])


@pytest.mark.parametrize("seed", [1, 2])
def test_only_tested_and_approved_commits_land_and_every_good_request_does(scene, seed):
    if seed == 2:
        scene.use_own_token()
    simulation = Simulation(scene, seed, count=200).run()
    assert len(scene.requests) == 200
    kinds = set(simulation.kinds.values())
    assert kinds == {"good", "bad", "mended", "swapped", "withdrawn", "pair", "conflict"}
    assert all(
        simulation.events[n] for n in ("kills", "API errors", "bad runners", "direct pushes")
    )


def test_a_full_queue_with_five_percent_bad_needs_at_most_half_the_pipelines(scene):
    assert pipelines_for_a_full_queue(scene, seed=1, count=200) <= 100
