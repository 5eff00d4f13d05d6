"""The smallest set of items that shows an effect."""

import random

import pytest

from harness.bisect.search.binary import steps_for
from harness.bisect.search.subset import smallest_subset


def search(count, shows):
    """Return the subset of so many numbers, and how many questions it took."""
    asked = []
    return smallest_subset(range(count), lambda some: asked.append(some) or shows(some)), len(asked)


@pytest.mark.parametrize("count", [1, 2, 3, 17, 3000])
def test_one_item_takes_a_binary_search_and_one_check(count):
    for guilty in random.Random(count).sample(range(count), min(count, 20)):
        found, questions = search(count, lambda some, guilty=guilty: guilty in some)
        assert found == (guilty,) and questions <= steps_for(count) + 1


@pytest.mark.parametrize("size", [2, 3])
def test_items_that_are_needed_together_are_found_in_their_order(size):
    for seed in range(100):
        guilty = sorted(random.Random(seed).sample(range(200), size))
        assert search(200, set(guilty).issubset)[0] == tuple(guilty)


def test_of_several_items_that_each_suffice_one_is_returned():
    assert search(100, lambda some: bool({10, 70} & set(some)))[0] in [(10,), (70,)]


def test_an_item_that_undoes_another_does_not_hide_a_later_one():
    for seed in range(100):
        first, cleaner, second = sorted(random.Random(seed).sample(range(60), 3))

        def shows(some, first=first, cleaner=cleaner, second=second):
            return second in some or (first in some and cleaner not in some)

        assert search(60, shows)[0] in [(first,), (second,)]
