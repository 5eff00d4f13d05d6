"""The signs in a test's source that its result can vary."""

import pytest

from harness.bisect.oracles.flakiness import shows_chance
from tests.support.trials import MODULE, TEST


@pytest.mark.parametrize(
    ("source", "shows"),
    [
        ("def test_x(): assert random.random() > 0.3", True),
        ("from random import choice\ndef test_x(): assert choice([0, 1])", True),
        ("def roll(): return os.urandom(1)\nclass T:\n def test_x(self): assert roll()", True),
        ("def test_x(dice): assert dice", True),
        ("def test_x(): assert time.time_ns() % 10 > 2", True),
        ("def test_x(): assert np.random.default_rng(0).random() > 0.3", False),
        ("import random\ndef test_y(): random.random()\ndef test_x(): time.sleep(1)", False),
        ("def test_x(: urandom", False),
    ],
)
def test_chance_is_seen_in_what_the_test_uses(project, source, shows):
    project.write("conftest.py", "def dice(): return np.random.default_rng().random()")
    project.write(MODULE, source)
    assert shows_chance(project.root, TEST) is shows
