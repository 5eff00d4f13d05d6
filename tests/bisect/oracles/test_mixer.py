"""A trial is always a consistent environment."""

import pytest

from harness.bisect.oracles.mixer import Mixer
from harness.config import load_project
from harness.locks import parse_lock
from harness.model import LockId
from tests.support.project import PYTHON

GOOD = {"app": "1", "core": "1", "idle": "1"}
BAD = {"app": "3", "core": "3", "idle": "2", "new": "1"}


@pytest.fixture
def mixer(project, index, monkeypatch):
    index.activate(monkeypatch)
    for version, needs in {"1": ["core<2"], "2": ["core==2"], "3": ["core>=3", "new"]}.items():
        index.publish("app", version, requires=needs)
    for name, last in {"core": 4, "idle": 3, "new": 2}.items():
        for version in range(1, last + 1):
            index.publish(name, str(version))

    def metadata(lock):
        cores = {(file.project, file.version): file.core for file in index.files.values()}
        return {name: cores[name, pin.version].decode() for name, pin in lock.pins.items()}

    ends = (parse_lock("\n".join(map("==".join, pins.items())), "") for pins in (GOOD, BAD))
    return Mixer(load_project(project.root), LockId("cpu", PYTHON), tuple(ends), metadata)


@pytest.mark.parametrize("name", ["app", "core"])
def test_pins_that_must_move_together_do_with_no_question_to_the_index(mixer, index, name):
    assert mixer.nearest({**GOOD, name: "3"}, [name]) == {**BAD, "idle": "1"}
    assert index.requests == []


def test_a_release_between_the_ends_moves_what_it_needs_and_no_more(mixer):
    assert mixer.nearest({**BAD, "app": "2"}, ["app"]) == {**BAD, "app": "2", "core": "2"}


def test_a_pin_that_must_go_takes_back_what_needs_it(mixer):
    pins_without_new = {name: release for name, release in BAD.items() if name != "new"}
    assert mixer.nearest(pins_without_new, ["new"]).keys() == GOOD.keys()


def test_pins_that_exclude_each_other_make_no_environment(mixer):
    assert mixer.nearest({**GOOD, "core": "3"}, ["app", "core"]) is None


def test_dependents_come_before_their_dependencies(mixer):
    assert mixer.order({"core", "app", "new"})[0] == "app"
