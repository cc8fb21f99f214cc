import io
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.distributed import Group, RankFailed, pack, ranks, unpack, within


def on_ranks(size, work):
    """What each of several threads, joined as ranks, returns or raises."""
    barrier, offered = threading.Barrier(size, timeout=20), [None] * size

    def rank(number):
        def all_sum(vector):
            offered[number] = vector
            barrier.wait()
            total = np.sum(offered, axis=0, dtype=vector.dtype)
            barrier.wait()
            return total

        with within(Group(SimpleNamespace(rank=number, size=size, all_sum=all_sum))):
            try:
                return work(ranks())
            except RankFailed as error:
                return str(error)

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(rank, range(size)))


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8])
def test_every_rank_gets_every_result_in_order_and_a_lone_item_is_done_by_all(size):
    done = on_ranks(size, lambda group: list(group.map(lambda item: [item, group.rank, ranks().size], range(7))))
    last = size if 6 % size == 0 else 1
    for own in done:
        assert [result[:2] for _, result in own[:6]] == [[item, item % size] for item in range(6)]
        assert [result[2] for _, result in own] == [1] * 6 + [last]


@given(st.lists(st.integers(1, 1000), max_size=30), st.integers(1, 8))
def test_shares_cover_every_item_once_and_differ_by_at_most_one_item(costs, size):
    shares = [Group(SimpleNamespace(rank=rank, size=size)).share(costs) for rank in range(size)]
    assert sorted(index for share in shares for index in share) == list(range(len(costs)))
    loads = [sum(costs[index] for index in share) for share in shares]
    assert max(loads) - min(loads) <= max(costs, default=0)


def test_one_ranks_error_reaches_all_wherever_they_wait():
    found = on_ranks(3, lambda group: group.fail("No model.") if group.rank == 2 else group.lead(lambda: np.ones(9)))
    assert found == ["Rank 2: No model."] * 3


def test_ranks_that_are_out_of_step_stop():
    assert all("no longer do the same work" in each for each in on_ranks(2, lambda group: group.gather(1, group.rank)))


def test_arrays_and_text_arrive_unchanged():
    weights = np.arange(6, dtype=np.float32).reshape(2, 3).T
    found = unpack(pack({"text": "줄\n바꿈", "loss": 0.1 + 0.2, "arrays": [weights, np.array([])]}))
    assert (found["text"], found["loss"], found["arrays"][1].size) == ("줄\n바꿈", 0.1 + 0.2, 0)
    np.testing.assert_array_equal(found["arrays"][0], weights, strict=True)


def test_nothing_received_is_unpickled():
    file = io.BytesIO()
    np.save(file, np.array([{}], dtype=object), allow_pickle=True)
    with pytest.raises(ValueError, match="allow_pickle"):
        unpack(b'{"__array__": 0}\n' + file.getvalue())
