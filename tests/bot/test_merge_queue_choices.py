"""The pure part of the merge queue: who is built next."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.bot import merge_queue
from harness.bot.state import Approval, Record


def approved(comment, setbacks=0, not_before=0, **fields):
    return Record(approval=Approval("sha", (), comment, setbacks, not_before), **fields)


def batch(records, suspects=(), size=8):
    return merge_queue.next_batch(records, suspects, size, now=100)


def test_a_batch_is_the_oldest_approvals_of_the_highest_priority():
    records = {1: approved(30), 2: approved(20), 3: approved(10), 4: Record(priority=9)}
    assert batch(records, size=2) == [3, 2]
    assert batch(records | {5: approved(50, priority=1), 6: approved(40, priority=1)}) == [6, 5]


def test_a_single_request_waits_for_its_turn_and_then_goes_alone():
    records = {1: approved(1), 2: approved(2, single=True), 3: approved(3)}
    assert batch(records) == [1, 3]
    assert batch(records | {1: Record()}) == [2]


def test_a_higher_priority_goes_before_the_search_for_a_culprit():
    records = {number: approved(number) for number in range(1, 6)}
    assert batch(records, suspects=(2, 3, 4, 5)) == [2, 3]
    assert batch(records | {9: approved(9, priority=1)}, suspects=(2, 3, 4, 5)) == [9]


def test_requests_without_an_answer_pause_then_go_alone_then_wait_for_a_person():
    assert batch({1: approved(1, 1, not_before=101), 2: approved(2)}) == [2]
    assert batch({1: approved(1, 1), 2: approved(2)}) == [1, 2]
    assert batch({1: approved(1, merge_queue.ALONE_AFTER), 2: approved(2)}) == [1]
    assert batch({1: approved(1, merge_queue.MAX_SETBACKS)}) == []


@pytest.mark.slow
@given(st.lists(st.booleans(), max_size=40), st.integers(1, 16))
def test_splitting_rejects_exactly_the_bad_requests(is_bad, size):
    records, suspects, rejected = (
        {number: approved(number) for number in range(len(is_bad))},
        (),
        set(),
    )
    for _ in range(5 * len(is_bad)):
        if chosen := batch(records, suspects, size):
            passed = not any(is_bad[number] for number in chosen)
            suspects = merge_queue.suspects_after(suspects, chosen, passed)
            if passed or len(chosen) == 1:
                rejected.update(() if passed else chosen)
                records = {
                    number: record for number, record in records.items() if number not in chosen
                }
    assert not records
    assert rejected == {number for number, bad in enumerate(is_bad) if bad}
