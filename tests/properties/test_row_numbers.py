"""Row numbers beyond 2³¹ and 2³², on the last blocks of a lazy array that long."""

from dataclasses import replace

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.graphs.components import components
from daskweak._algorithms.graphs.sparse import Edges, SparseGraph
from daskweak._algorithms.neighbors.lists import Candidates, Queries
from daskweak._engine import open_rows, sample, take
from daskweak._kernels.scans import row_uniforms
from daskweak.mil import Bags

N = 300


@pytest.fixture(params=[2**31 - N // 2, 2**32 - N // 2, 2**40], ids=["2^31", "2^32", "2^40"])
def first(request):
    return request.param


@pytest.fixture
def X(rng):
    return rng.normal(size=(N, 2))


def after_zeros(values, first):
    zeros = da.zeros((first, *values.shape[1:]), chunks=-1, dtype=values.dtype)
    return da.concatenate([zeros, da.from_array(values, chunks=N // 3)])


def last_blocks(X, first):
    """X as the rows from `first` on, in three blocks. Passes leave out the zeros before them."""
    bounds = [0, *range(first, first + N + 1, N // 3)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("daskweak._engine.layout.block_bounds", lambda *_: bounds)
        rows = open_rows(after_zeros(X, first))
    return replace(rows, nodes=rows.nodes[1:], bounds=bounds[1:], total_weight=float(N))


def test_samples_and_taken_rows_keep_their_numbers(X, first):
    rows = last_blocks(X, first)
    assert np.concatenate(rows.row_numbers().gather()).tolist() == list(range(first, first + N))
    assert_array_equal(take(rows, first + np.array([0, 149, 150, 299])).X, X[[0, 149, 150, 299]])
    drawn = sample(rows, 100, seed=0)
    assert len(np.unique(drawn.numbers)) == 100
    assert_array_equal(drawn.X, X[drawn.numbers - first])


def test_draws_do_not_repeat_after_32_bits(first):
    draws = row_uniforms(0, first, N)
    assert_array_equal(draws[200:], row_uniforms(0, first + 200, N - 200))
    assert not np.isin(draws, row_uniforms(0, first + 2**32, N)).any()


def test_a_bad_value_is_named_by_its_row(X, first):
    X[222, 1] = np.nan
    with pytest.raises(ValueError, match=f"row {first + 222}, column 1"):
        last_blocks(X, first).gather()


def test_neighbours_are_named_by_their_rows(X, first):
    ids = first + np.arange(N)
    lists = Candidates(X, ids, np.array([0, N])).nearest(Queries(X, ids, None), 3)
    assert_array_equal(lists.ids, first + cdist(X, X).argsort(axis=1)[:, 1:4])


def test_a_graph_across_blocks(X, first):
    def to_next_but_one(numbers):
        targets = first + (numbers - first + 2) % N
        return Edges(numbers, targets, np.ones(len(numbers)))

    rows = last_blocks(X, first)
    graph = SparseGraph.of(rows.row_numbers().map(to_next_but_one))
    product = graph.product(graph.pieces.field("degrees"), rows.field("X").map(np.array))
    assert_allclose(np.vstack(product.gather()), 2 * X - np.roll(X, 2, 0) - np.roll(X, -2, 0))
    assert_array_equal(np.concatenate(components(graph).gather()), first + np.arange(N) % 2)


def test_bags_know_their_rows(X, first):
    offsets = np.array([0, *range(first, first + N + 1, 60)])
    bags = Bags(after_zeros(X, first), offsets)
    assert bags.sizes.tolist() == [first, 60, 60, 60, 60, 60]
    assert_array_equal(bags[3], X[120:180])
    assert_array_equal(bags[[5, 2]].instances.compute(), np.vstack([X[240:], X[60:120]]))
    peaks = BagRows(last_blocks(X, first), offsets[1:]).peaks(lambda X: X[:, 0])
    best = X[:, 0].reshape(-1, 60).argmax(axis=1)
    assert_array_equal(peaks.rows[:, 0], offsets[1:-1] + best)


def test_a_block_never_has_more_rows_than_kernels_can_count():
    with dask.config.set({"daskweak.block-size": "1 TiB"}):
        rows = open_rows(da.zeros((2**33, 1), chunks=-1, dtype=np.float32))
    assert rows.n_rows == 2**33
    assert max(stop - start for start, stop in rows.spans) < 2**31
