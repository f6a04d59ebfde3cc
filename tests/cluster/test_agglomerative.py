import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import daskweak
from daskweak.cluster import AgglomerativeClustering

LINKAGES = ["single", "complete", "average", "ward"]
each_linkage = pytest.mark.parametrize("linkage", LINKAGES)


def blobs(n, d, spread=1.0):
    return make_blobs(n, d, centers=4, cluster_std=spread, random_state=d)


@each_linkage
@pytest.mark.parametrize("shape", [(2, 1), (17, 2), (1500, 1), (1500, 3), (900, 20)])
def test_equals_scipy(linkage, shape):
    X, _ = blobs(*shape)
    model = AgglomerativeClustering(linkage=linkage).fit(X)
    assert model.exact_
    assert_allclose(model.linkage_matrix_, hierarchy.linkage(X, linkage), rtol=1e-8)


@pytest.mark.parametrize("linkage", LINKAGES[:3])
@pytest.mark.parametrize(
    ("metric", "params", "oracle"),
    [
        ("manhattan", None, lambda X: pdist(X, "cityblock")),
        ("cosine", None, lambda X: pdist(X, "cosine")),
        ("euclidean", {"w": [1, 0, 9]}, lambda X: pdist(X, w=[1, 0, 9])),
        ("potential", {"gamma": 0.01}, lambda X: np.sqrt(-2 * np.expm1(-0.01 * pdist(X) ** 2))),
    ],
)
def test_equals_scipy_in_other_metrics(linkage, metric, params, oracle):
    X, _ = blobs(300, 3)
    model = AgglomerativeClustering(linkage=linkage, metric=metric, metric_params=params).fit(X)
    assert_allclose(model.linkage_matrix_, hierarchy.linkage(oracle(X), linkage), atol=1e-10)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "hamming"])
def test_single_linkage_is_exact_among_ties_and_copies(metric):
    X = blobs(700, 4, 0.8)[0].round()
    distances = pdist(X, metric.replace("manhattan", "cityblock")) * (
        4 if metric == "hamming" else 1
    )
    model = AgglomerativeClustering(linkage="single", metric=metric).fit(X)
    expected = hierarchy.cophenet(hierarchy.linkage(distances, "single"))
    assert_allclose(hierarchy.cophenet(model.linkage_matrix_), expected)


@pytest.mark.parametrize(
    "X",
    [
        np.linspace(0, 1, 1500)[:, None] ** 2.3,
        np.random.default_rng(0).normal(size=(700, 2)).repeat(np.arange(700) % 7 + 1, axis=0),
    ],
    ids=["one pair a round", "copies"],
)
def test_ward_on_awkward_rows(X):
    heights = AgglomerativeClustering().fit(X).distances_
    assert_allclose(heights, hierarchy.linkage(X, "ward")[:, 2], atol=1e-9)


@each_linkage
def test_cuts_equal_scikit_learn(linkage):
    X, _ = blobs(300, 3, 3)
    model = AgglomerativeClustering(3, linkage=linkage).fit(X)
    height = model.distances_[-7:-5].mean()
    for level in {"n_clusters": 9}, {"n_clusters": None, "distance_threshold": height}:
        expected = cluster.AgglomerativeClustering(linkage=linkage, **level).fit(X)
        refitted = AgglomerativeClustering(linkage=linkage, **level).fit(X)
        assert adjusted_rand_score(model.cut(**level), expected.labels_) == 1
        assert_array_equal(refitted.labels_, model.cut(**level, X=X))
        assert refitted.n_clusters_ == expected.n_clusters_
    assert_array_equal(model.children_, np.sort(expected.children_))
    assert_array_equal(model.cut(3), model.labels_)


@pytest.mark.parametrize(("metric", "d"), [("euclidean", 2), ("manhattan", 2), ("euclidean", 9)])
def test_a_new_row_joins_its_nearest_training_row(metric, d):
    X, _ = blobs(2500, d, 3)
    model, new = AgglomerativeClustering(40, linkage="single", metric=metric).fit(X), 1.3 * X[:300]
    nearest = cdist(new, X, metric.replace("manhattan", "cityblock")).argmin(axis=1)
    assert_array_equal(model.predict(new), model.labels_[nearest])
    assert_array_equal(model.cut(2500, X=new), nearest)


@each_linkage
def test_micro_clusters_of_copies_give_the_exact_hierarchy(linkage):
    """So their sizes enter the merges."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 3)).repeat(rng.integers(20, 120, 12), axis=0)
    model = AgglomerativeClustering(linkage=linkage, n_landmarks=300, random_state=0).fit(X)
    assert not model.exact_
    assert_allclose(model.distances_[-11:], hierarchy.linkage(X, linkage)[-11:, 2])


@each_linkage
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_summary_keeps_a_small_distant_cluster(linkage, metric):
    y = np.repeat([0, 1, 2], [6000, 4000, 8])
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + np.diag([20, 20, 200])[y]
    metric = "euclidean" if linkage == "ward" else metric
    model = AgglomerativeClustering(
        3, linkage=linkage, metric=metric, n_landmarks=200, random_state=0
    ).fit(X)
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)
    assert model.n_leaves_ <= 200
    assert model.leaf_sizes_.sum() == pytest.approx(len(X), rel=0.2)
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("n_landmarks", ["auto", 50])
def test_wards_cost_is_the_squared_error(n_landmarks):
    X, _ = blobs(800, 3, 3)
    model = AgglomerativeClustering(5, n_landmarks=n_landmarks, random_state=0).fit(X)
    parts = [X[model.labels_ == label] for label in range(5)]
    assert model.cost_ == pytest.approx(sum(part.var(axis=0).sum() * len(part) for part in parts))
    assert_array_equal(np.bincount(model.leaves_), model.leaf_sizes_)


@pytest.mark.parametrize("n_landmarks", ["auto", 50])
def test_a_saved_model_can_be_cut(n_landmarks, tmp_path):
    X = da.from_array(blobs(400, 3)[0], (150, -1))
    model = AgglomerativeClustering(n_landmarks=n_landmarks, random_state=0).fit(X)
    assert model.cut(6).chunks == X.chunks[:1]
    daskweak.save(model, tmp_path / "model")
    loaded = daskweak.load(tmp_path / "model")
    assert_array_equal(loaded.cut(6, X=X), model.cut(6))
    if model.exact_:
        assert_array_equal(loaded.cut(6), model.cut(6))
    else:
        with pytest.raises(ValueError, match="Give them as X"):
            loaded.cut(6)


@each_linkage
def test_copies_are_never_parted(linkage):
    X = np.tile([[0.1, 0.3], [5.7, 1.1]], (400, 1))
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        model = AgglomerativeClustering(3, linkage=linkage).fit(X)
    assert model.labels_.tolist() == [0, 1] * 400


def test_the_model_does_not_share_the_users_rows():
    X, _ = blobs(100, 2)
    model, kept = AgglomerativeClustering(4).fit(X), X.copy()
    X[:] = 0
    assert_array_equal(model.predict(kept), model.labels_)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"distance_threshold": 1}, np.eye(3), "either n_clusters or distance_threshold"),
        ({"metric": "hamming"}, np.eye(3), "needs means"),
        ({}, 1e200 * np.eye(3), "overflow"),
        ({"linkage": "average", "n_landmarks": 10**7}, da.zeros((10**7, 2)), "memory budget"),
    ],
)
def test_what_cannot_be_done_is_refused(params, X, message):
    with pytest.raises(ValueError, match=message):
        AgglomerativeClustering(**params).fit(X)


@pytest.mark.parametrize(
    ("linkage", "name", "least"),
    [
        *(("single", name, 0.99) for name in ("sipu_spiral", "fcps_chainlink", "fcps_lsun")),
        ("single", "fcps_hepta", 0.99),
        ("ward", "fcps_hepta", 0.95),
        ("ward", "sipu_r15", 0.95),
        ("ward", "sipu_birch1", 0.8),
    ],
)
def test_public_data(dataset, linkage, name, least):
    data = dataset(name)
    model = AgglomerativeClustering(data["y"].max() + 1, linkage=linkage).fit(data["X"])
    assert adjusted_rand_score(data["y"], model.labels_) >= least


def test_a_threshold_beside_the_default_number_names_the_remedy():
    with pytest.raises(ValueError, match=r"Got 2 and 9000\..*-p n_clusters=null"):
        AgglomerativeClustering(distance_threshold=9000).fit(np.eye(3))
