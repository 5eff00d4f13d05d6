from collections import Counter

import pytest

from harness.machine import slots
from harness.model import Gpu


def gpu(name, free, total=16, capability="9.0"):
    return Gpu(name, "Card", capability, total * 2**30, free * 2**30, name)


def ids(held):
    return [slot.gpus[0].id for slot in held]


class Waited(Exception):
    pass


def refuse_to_wait():
    raise Waited


@pytest.fixture(autouse=True)
def lock_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_GPU_LOCK_DIR", str(tmp_path / "locks"))


def test_workers_go_to_the_emptiest_gpu_first():
    assert ids(slots.spread([gpu("a", 6), gpu("b", 16)], 4, Counter())) == ["b", "b", "a", "b"]


def test_free_memory_caps_the_workers_and_is_shared_out():
    held = slots.spread([gpu("a", 3)], 8, Counter())
    assert len(held) == 3
    assert sum(slot.budget for slot in held) < 3 * 2**30


def test_a_second_run_prefers_the_gpu_that_the_first_left_alone():
    cards = [gpu("a", 16), gpu("b", 16)]
    with slots.share(cards, 1, refuse_to_wait) as first:
        with slots.share(cards, 1, refuse_to_wait) as second:
            assert ids(first + second) == ["a", "b"]
        with slots.reserve(cards[1:], refuse_to_wait):
            pass
        with pytest.raises(Waited), slots.reserve(cards[:1], refuse_to_wait):
            pass


def test_nobody_shares_a_reserved_gpu():
    cards = [gpu("a", 16)]
    with slots.reserve(cards, refuse_to_wait), pytest.raises(Waited):
        slots.share(cards, 1, refuse_to_wait).__enter__()
    with slots.share(cards, 2, refuse_to_wait) as held:
        assert ids(held) == ["a", "a"]
