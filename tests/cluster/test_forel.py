import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from benchmarks.taxonomy_loops import forel
from daskweak._algorithms.distances import Metric
from daskweak._algorithms.taxonomy import spheres
from daskweak._algorithms.taxonomy.spheres import Ground, Spheres
from daskweak._engine import Sample
from daskweak.cluster import Forel


def first_or_nearest(X, centers, radius):
    distances = cdist(X, centers)
    inside = distances <= radius
    return np.where(inside.any(axis=1), inside.argmax(axis=1), distances.argmin(axis=1))


@pytest.mark.parametrize(("d", "radius"), [(1, 0.3), (2, 0.4), (2, 1.5), (9, 3.0)])
def test_equals_a_plain_loop_from_the_same_starts(d, radius):
    rng = np.random.default_rng(d)
    rows = Sample(np.arange(700), rng.normal(size=(700, d)), None, np.ones(700))
    ground, order = Ground.of(Metric(), rows), rng.permutation(700)
    centers, labels = forel(ground.X, radius, order)
    found, weights = ground.cover(radius**2, order, 700)
    assert_allclose(found.centers, centers, atol=1e-12)
    assert_array_equal(found.holders(ground.X), labels)
    assert_array_equal(weights, np.bincount(labels))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_on_the_surface_is_inside_however_far_the_other_spheres_are(dtype):
    centers = np.array([[1e6, 0], [0, 0], [1, 0.0]])
    X = np.array([[3, 4], [3, 4.001], [-3, 4.001], [1e6, 5], [1e6, 5.001]], dtype)
    assert Spheres(Metric(), 25.0, centers).holders(X).tolist() == [1, 2, -1, 0, -1]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("max_samples", [50, 1000], ids=["in rounds", "at once"])
def test_every_row_is_held_and_every_centre_is_its_rows_mean(max_samples):
    X, _ = make_blobs(1000, centers=4, random_state=0)
    model = Forel(radius=2, max_samples=max_samples, tol=0, max_iter=200, random_state=0)
    labels = model.fit(da.from_array(X, ((1, 0, 999), -1))).labels_.compute()
    centers = model.cluster_centers_
    distances = np.linalg.norm(X - centers[labels], axis=1)
    assert_allclose(centers, [X[labels == j].mean(axis=0) for j in range(model.n_clusters_)])
    assert distances.max() <= 2
    assert (model.coverage_, model.cost_) == (1, pytest.approx(distances.sum()))
    new = 3 * X[::-1]
    assert_array_equal(model.predict(new), first_or_nearest(new, centers, 2))


def test_passes_are_far_fewer_than_spheres():
    X = np.random.default_rng(0).random((20_000, 2))
    model = Forel(radius=0.03, max_samples=4000, random_state=0).fit(X)
    assert model.coverage_ == 1
    assert model.n_iter_ < 30 < 400 < model.n_clusters_


def test_skat_merges_the_rims_into_their_clusters():
    X, y = make_blobs(3000, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    plain, merged = (Forel(radius=2, skat=skat, random_state=0).fit(X) for skat in (False, True))
    assert plain.n_clusters_ > 12
    assert plain.stable_.sum() == merged.n_clusters_ == 3
    assert_array_equal(merged.cluster_centers_, plain.cluster_centers_[plain.stable_])
    assert_array_equal(merged.labels_, merged.sphere_labels_[plain.labels_])
    assert adjusted_rand_score(y, merged.labels_) == 1


@pytest.mark.parametrize("name", ["fcps_hepta", "sipu_r15", "sipu_unbalance"])
@pytest.mark.parametrize("given", [True, False], ids=["given", "found"])
def test_public_sets(dataset, name, given):
    X, y = dataset(name)["X"], dataset(name)["y"]
    model = Forel(y.max() + 1 if given else None, random_state=0).fit(X)
    assert model.n_clusters_ == y.max() + 1
    assert adjusted_rand_score(y, model.labels_) >= 0.95
    assert_array_equal(model.labels_, first_or_nearest(X, model.cluster_centers_, model.radius_))


@pytest.mark.parametrize(
    "shape",
    [
        {"n_samples": [20_000, 500, 40], "n_features": 5},
        {"n_samples": 1200, "n_features": 100, "centers": 3, "cluster_std": 8},
    ],
    ids=["imbalanced", "many dimensions"],
)
def test_hard_shapes(shape):
    X, y = make_blobs(**shape, shuffle=False, random_state=1)
    assert adjusted_rand_score(y, Forel(3, random_state=0).fit_predict(X)) > 0.97


def test_outliers_neither_take_a_sphere_nor_pull_one():
    X, _ = make_blobs(2000, centers=[[0, 0], [8, 0]], random_state=0)
    X[:20] = np.random.default_rng(0).uniform(0, 200, (20, 2))
    centers = Forel(2, random_state=0).fit(X).cluster_centers_
    assert cdist([[0, 0], [8, 0]], centers).min(axis=1).max() < 0.2


def test_both_a_number_and_a_radius():
    X, y = make_blobs(900, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    model = Forel(3, radius=1.5, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert model.coverage_ == pytest.approx(1 - np.exp(-(1.5**2) / 2), abs=0.05)
    with pytest.warns(ConvergenceWarning, match="Lower radius"):
        assert Forel(3, radius=100).fit(X).n_clusters_ == 1


@pytest.mark.parametrize(
    ("metric", "w", "radius"),
    [("seuclidean", None, 1), ("euclidean", [1, 9, 0], 4), ("cosine", None, 0.1)],
)
def test_the_radius_is_in_the_metric_and_the_centres_in_the_data(metric, w, radius):
    X = make_blobs(300, 3, random_state=0)[0] * [1, 2, 30]
    params = {"w": w} if w else {}
    model = Forel(radius=radius, metric=metric, metric_params=params, random_state=0).fit(X)
    settings = {"V": X.var(axis=0)} if metric == "seuclidean" else params
    distances = cdist(X, model.cluster_centers_, metric, **settings)
    assert_allclose(model.transform(X), distances, atol=1e-9)
    assert_array_equal(model.labels_, (distances <= radius).argmax(axis=1))


def test_warnings_and_refusals(monkeypatch):
    X = np.random.default_rng(0).normal(size=(500, 5))
    with pytest.warns(UserWarning, match="No number of taxa lasts"):
        assert Forel(random_state=0).fit(X).n_clusters_ == 1
    with pytest.warns(ConvergenceWarning, match="Only 2 of the 4"):
        Forel(4).fit(X[np.arange(50) % 2])
    monkeypatch.setattr(spheres, "MOST_SPHERES", 100)
    with pytest.raises(ValueError, match=r"radius=0\.01 is so small"):
        Forel(radius=0.01).fit(X)
