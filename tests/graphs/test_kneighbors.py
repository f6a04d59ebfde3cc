import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from daskweak.neighbors import kneighbors

X = np.random.default_rng(0).normal(size=(700, 9))


def brute_force(X, k, rows=slice(None), metric="euclidean"):
    distances = cdist(X[rows], X, metric)
    distances[np.arange(len(distances)), np.arange(len(X))[rows]] = np.inf
    indices = np.argsort(distances, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, 1), indices


def recall_of(indices, X):
    rows = slice(None, None, len(X) // 500)
    pairs = zip(indices[rows], brute_force(X, indices.shape[1], rows)[1], strict=True)
    return np.mean([np.isin(true, found).mean() for found, true in pairs])


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_small_data_is_searched_exactly(metric, convert):
    lazy = da.from_array(X, ((0, 1, 399, 300), -1)).map_blocks(convert)
    distances, indices = kneighbors(lazy, 7, metric=metric)
    assert distances.chunks[0] == indices.chunks[0] == lazy.chunks[0]
    expected = brute_force(X, 7, metric=metric)
    assert_allclose(distances.compute(), expected[0])
    assert_array_equal(indices.compute(), expected[1])


@pytest.mark.usefixtures("blocks")
def test_copies_are_neighbours_but_a_row_is_not_its_own():
    grid = X[:, :2].round()
    assert_array_equal(kneighbors(grid, 20)[1], brute_force(grid, 20)[1])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_by_cosine_a_row_of_zeros_is_near_to_none(convert):
    rows = np.vstack([np.zeros(200), np.random.default_rng(0).normal(size=(50, 200))])
    distances, indices = kneighbors(convert(rows), 3, metric="cosine")
    assert_allclose(distances[0], 1)
    assert indices.min() > 0


def test_on_a_cluster(cluster):
    with dask.config.set({"daskweak.block-size": "12 KiB"}):
        _, indices = kneighbors(da.from_array(X, (200, -1)), 5)
    assert_array_equal(indices.compute(), brute_force(X, 5)[1])


@pytest.mark.parametrize("d", [2, 8, 40])
def test_the_search_widens_until_it_has_the_recall_asked_for(d):
    rows = np.random.default_rng(d).normal(size=(6000, d)).astype(np.float32)
    distances, indices = kneighbors(rows, 10, recall=0.9)
    assert recall_of(indices, rows) >= 0.88
    assert_allclose(distances, np.linalg.norm(rows[:, None] - rows[indices], axis=2), rtol=1e-5)


def test_lists_are_full_even_where_the_nearest_cells_are_nearly_empty():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(3000, 2)), 1e4 + 1e3 * rng.normal(size=(8, 2))])
    distances, indices = kneighbors(rows, 10, recall=0.9)
    assert_array_equal(indices[-8:, :7], brute_force(rows, 7, slice(-8, None))[1])
    assert indices.min() >= 0
    assert np.isfinite(distances).all()


def test_default_recall_on_mnist(dataset):
    pixels = dataset("mnist")["X"][:30_000, 200:600:4].astype(np.float32)
    assert 0.95 <= recall_of(kneighbors(pixels, 10)[1], pixels) < 1


def test_refusals():
    with pytest.raises(ValueError, match="n_neighbors=5 needs more than 5 rows"):
        kneighbors(X[:5], 5)
    with pytest.raises(ValueError, match="'recall'"):
        kneighbors(X, recall=2)
    with (
        dask.config.set({"daskweak.memory-budget": 1000}),
        pytest.raises(ValueError, match="budget"),
    ):
        kneighbors(X)
