import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning

from daskweak._algorithms.centers.seeding import plus_plus
from daskweak._engine import open_rows, sample
from daskweak.cluster import KMeans

X, _ = make_blobs(900, 5, centers=6, cluster_std=5, random_state=0)
WEIGHTS = np.random.default_rng(0).exponential(size=len(X)) * (np.arange(len(X)) % 5 > 0)
CHUNKINGS = [(900,), (0, 899, 1), (1, 300, 0, 599), (30,) * 30]


def assert_same_fit(ours, theirs):
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=1e-8, atol=1e-10)
    assert_array_equal(np.asarray(ours.labels_), theirs.labels_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-8)
    assert ours.n_iter_ == theirs.n_iter_


def finds_every_cluster(centers, X, y):
    """Each true centre is the nearest to exactly one found centre, and the other way round."""
    distances = cdist(centers, [X[y == label].mean(axis=0) for label in np.unique(y)])
    return len(set(distances.argmin(axis=0))) == len(set(distances.argmin(axis=1))) == len(centers)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("chunks", CHUNKINGS)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_lloyd_equals_scikit_learn(chunks, weights, convert):
    params = {"n_clusters": 9, "init": X[:9], "tol": 0}
    lazy = da.from_array(X, (chunks, -1)).map_blocks(convert)
    theirs = cluster.KMeans(**params).fit(X, sample_weight=weights)
    assert theirs.n_iter_ > 10
    assert_same_fit(KMeans(**params).fit(lazy, sample_weight=weights), theirs)


@pytest.mark.parametrize("stop", [{"tol": 1e-2}, {"max_iter": 3}])
def test_stops_where_scikit_learn_does(stop):
    params = {"n_clusters": 9, "init": X[:9], **stop}
    assert_same_fit(KMeans(**params).fit(X), cluster.KMeans(**params).fit(X))


def test_an_empty_cluster_moves_to_the_farthest_row():
    params = {"n_clusters": 4, "init": np.vstack([X[:3], np.full(5, 1e3)]), "tol": 0}
    assert_same_fit(KMeans(**params).fit(X), cluster.KMeans(**params).fit(X))


def test_float32_on_real_data():
    digits = load_digits().data.astype(np.float32)
    digits += np.random.default_rng(0).normal(scale=0.01, size=digits.shape)  # breaks ties
    ours, theirs = (
        kind(10, init=digits[:10], max_iter=1).fit(digits) for kind in (KMeans, cluster.KMeans)
    )
    assert ours.cluster_centers_.dtype == np.float32
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=1e-5, atol=1e-5)
    ours, theirs = (kind(10, init=digits[:10]).fit(digits) for kind in (KMeans, cluster.KMeans))
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-3)


@pytest.mark.usefixtures("small_blocks")
def test_losing_the_bounds_changes_no_bit():
    model = KMeans(9, init=X[:9], tol=0)
    cached = model.fit(X, sample_weight=WEIGHTS).cluster_centers_
    with dask.config.set({"daskweak.memory-budget": 0}):
        assert_array_equal(model.fit(X, sample_weight=WEIGHTS).cluster_centers_, cached)


def test_transform_and_score():
    model = KMeans(4, random_state=0).fit(X)
    distances = cdist(X + 1, model.cluster_centers_)
    assert_allclose(model.transform(X + 1), distances)
    assert model.score(X + 1, sample_weight=WEIGHTS) == pytest.approx(
        -WEIGHTS @ distances.min(1) ** 2
    )


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_cosine_equals_a_plain_loop(convert):
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    centers = unit[:5]
    for _ in range(100):
        labels = cdist(X, centers, "cosine").argmin(axis=1)
        centers = np.array([unit[labels == j].sum(axis=0) for j in range(5)])
    model = KMeans(5, init=X[:5], metric="cosine", tol=0).fit(convert(X))
    assert_allclose(
        model.cluster_centers_, centers / np.linalg.norm(centers, axis=1, keepdims=True)
    )
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.transform(convert(X)), cdist(X, centers, "cosine"), atol=1e-12)
    assert model.inertia_ == pytest.approx(cdist(X, centers, "cosine").min(axis=1).sum())


def test_partial_fit_keeps_each_centre_the_mean_of_its_rows():
    model = KMeans(4, tol=0, random_state=0).partial_fit(X[:300])
    labels = [model.labels_]
    for batch in (X[300:301], da.from_array(X[301:], 100)):
        labels.append(np.asarray(model.predict(batch)))
        model.partial_fit(batch)
    means = [X[np.concatenate(labels) == j].mean(axis=0) for j in range(4)]
    assert_allclose(model.cluster_centers_, means)


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_restarts_are_real(init):
    many, _ = make_blobs(1000, 2, centers=20, cluster_std=0.2, random_state=0)
    one, ten = (
        np.array(
            [KMeans(20, init=init, n_init=n, random_state=s).fit(many).inertia_ for s in range(8)]
        )
        for n in (1, 10)
    )
    assert (ten <= one).all()
    assert ten.mean() < 0.9 * one.mean()


def test_batched_seeding_draws_as_one_centre_at_a_time_does():
    line = np.array([[0.0], [1], [3], [7], [8]])
    squared, expected = cdist(line, line, "sqeuclidean"), np.zeros((5, 5, 5))
    for first, second in np.argwhere(squared):
        left = np.minimum(squared[first], squared[second])
        expected[first, second] = (
            squared[first, second] / squared[first].sum() * left / left.sum() / 5
        )
    data, rng, found = sample(open_rows(line), 5, 0), np.random.default_rng(0), np.zeros((5, 5, 5))
    for _ in range(3000):
        found[tuple(np.searchsorted(line[:, 0], plus_plus(data, 3, rng)[:, 0]))] += 1 / 3000
    assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("name", ["s1", "s3", "a1", "a3", "unbalance", "birch1"])
def test_default_finds_every_cluster(dataset, name):
    data = dataset(f"sipu_{name}")
    fits = (KMeans(data["y"].max() + 1, random_state=seed).fit(data["X"]) for seed in range(10))
    assert sum(finds_every_cluster(fit.cluster_centers_, **data) for fit in fits) >= 9


@pytest.mark.parametrize("seed", range(3))
def test_default_finds_a_cluster_that_a_uniform_sample_would_miss(seed):
    centers = [[0, 0], [10, 0], [0, 10], [3000, 3000]]
    rows, y = make_blobs([100_000] * 3 + [3], centers=centers, random_state=seed)
    assert finds_every_cluster(KMeans(4, random_state=seed).fit(rows).cluster_centers_, rows, y)


@pytest.mark.parametrize("seed", range(3))
def test_default_tells_apart_clusters_that_overlap_in_many_dimensions(seed):
    rows, y = make_blobs(250_000, 32, centers=64, cluster_std=10, random_state=seed)
    model = KMeans(64, random_state=seed).fit(rows.astype(np.float32))
    assert finds_every_cluster(model.cluster_centers_, rows, y)


def test_narrow_clusters_far_apart_in_float32():
    centers = np.array([[0, 0], [1, 0], [1e5, 1e5], [1e5 + 1, 1e5]])
    rows, y = make_blobs(2000, centers=centers, cluster_std=0.05, random_state=0)
    model = KMeans(4, random_state=0).fit(rows.astype(np.float32))
    assert finds_every_cluster(model.cluster_centers_, rows, y)
    assert model.inertia_ == pytest.approx(2000 * 2 * 0.05**2, rel=0.1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_one_huge_value_gets_a_cluster_and_leaves_the_others_right(dtype):
    rows, y = make_blobs(50_000, 4, centers=10, center_box=(-30, 30), random_state=0)
    rows[7, 0], y[7] = 1e20, 10
    model = KMeans(11, random_state=0).fit(rows.astype(dtype))
    assert len(set(zip(y, model.labels_, strict=True))) == len(set(model.labels_)) == 11
    assert model.inertia_ == pytest.approx(50_000 * 4, rel=0.01)
    rows[7, 0] = 1e37
    with pytest.raises(ValueError, match="stand for missing values"):
        model.fit(rows.astype(dtype))


def test_sparse_chunks_that_claim_to_be_dense_are_refused():
    mislabelled = da.from_delayed(dask.delayed(sparse.csr_array(X)), X.shape, float)
    with pytest.raises(ValueError, match="Pass meta="):
        KMeans(3).fit(mislabelled)


def test_too_few_distinct_rows_is_a_warning():
    with pytest.warns(ConvergenceWarning, match="Only 2 of the 5"):
        model = KMeans(5).fit(np.repeat(X[:2], 10, axis=0))
    assert model.inertia_ == pytest.approx(0, abs=1e-20)
