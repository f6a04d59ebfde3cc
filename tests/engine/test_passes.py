from itertools import pairwise

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from daskweak._engine import open_rows, regroup, sample, scratch_for, session, take
from daskweak._engine.layout import block_bounds

X = np.random.default_rng(0).normal(size=(500, 3))


@st.composite
def chunkings(draw):
    cuts = sorted(draw(st.lists(st.integers(0, len(X)), max_size=30)))
    return tuple(np.diff([0, *cuts, len(X)]).tolist()), draw(st.integers(1, 3))


def opened(chunks, **columns):
    with dask.config.set({"daskweak.block-size": 500}):
        return open_rows(da.from_array(X, chunks), **columns)


@given(chunkings(), chunkings())
def test_blocks_hold_every_row_once_in_order_with_its_own_y(chunks, other):
    blocks = opened(chunks, y=da.arange(len(X), chunks=other[:1])).gather()
    assert_array_equal(np.vstack([block.X for block in blocks]), X)
    for block in blocks:
        assert len(block) > 0
        assert_array_equal(block.y, block.start + np.arange(len(block)))


@pytest.mark.parametrize(
    "chunks", [[10] * 5000, [50_000], [3, 49_994, 0, 3]], ids=["tiny", "huge", "mixed"]
)
def test_tiny_chunks_are_packed_and_huge_ones_split(chunks):
    sizes = [stop - start for start, stop in pairwise(block_bounds(chunks, 16))]
    assert 16 <= len(sizes) <= 22
    assert max(sizes) <= 2 * 50_000 / 16


def test_the_client_merges_a_bounded_number_of_summaries():
    delivered = []

    def get(graph, keys):
        delivered.append(len(keys))
        return dask.get(graph, keys)

    with dask.config.set({"scheduler": get, "daskweak.block-size": 24}):
        rows = open_rows(X)
    assert len(rows) == len(X)
    assert rows.reduce(lambda block: [block.start]) == list(range(len(X)))
    assert delivered == [2]


@given(chunkings())
def test_samples_depend_on_row_numbers_not_on_chunks(chunks):
    expected, found = sample(open_rows(X), 40, 7), sample(opened(chunks), 40, 7)
    assert len(found) == 40
    assert_array_equal(found.numbers, expected.numbers)
    assert_array_equal(found.weights, expected.weights)
    assert_array_equal(found.X, X[found.numbers])
    assert_array_equal(take(opened(chunks), found.numbers).X, found.X)


def test_a_sample_gives_unbiased_sums_and_skips_weightless_rows():
    weights = np.where(np.arange(len(X)) % 3, np.exp(X[:, 1]), 0)
    rows = open_rows(X, weights=weights).hold()
    samples = [sample(rows, 50, seed, lambda block: 1 + block.X[:, 0] ** 2) for seed in range(400)]
    assert all(weights[part.numbers].all() for part in samples)
    estimate = np.mean([part.weights @ (part.X + 1) for part in samples], axis=0)
    assert_allclose(estimate, weights @ (X + 1), rtol=0.03)


def test_a_sample_is_full_when_one_row_has_nearly_all_the_weight():
    weights = np.r_[1e12, np.ones(len(X) - 1)]
    assert len(sample(open_rows(X, weights=weights), 50, 0)) == 50


@given(chunkings(), st.integers(1, 5))
def test_regrouping_is_a_stable_sort_and_can_be_undone(chunks, n_blocks):
    keys, rows = (X[:, 0].clip(-1, 1) * 3 + 4).astype(int), opened(chunks)
    plan = regroup(rows.aligned(keys), 9, n_blocks)
    moved = plan.forward(rows.field("X"))
    kinds = [set(part) for part in plan.forward(rows.aligned(keys)).gather()]
    assert sum(map(len, kinds)) == len(set(keys))
    assert min(n_blocks, 3) <= len(moved) <= n_blocks
    assert_array_equal(np.vstack(moved.gather()), X[np.argsort(keys, kind="stable")])
    assert_array_equal(np.vstack(plan.back(moved).gather()), X)


def test_scratch_keeps_to_what_the_held_blocks_leave_of_the_budget():
    with dask.config.set({"daskweak.memory-budget": X.nbytes + 100}), session("test"):
        rows = open_rows(X).hold_if_fits()
        with scratch_for(rows) as scratch:
            scratch.put("first", 1, 60)
            scratch.put("second", 2, 60)
            assert (scratch.take("first"), scratch.take("second"), scratch.take("first")) == (
                1,
                None,
                None,
            )


def test_tasks_cannot_change_the_users_array():
    with pytest.raises(ValueError, match="read-only"):
        open_rows(X).reduce(lambda block: block.X.fill(0))
