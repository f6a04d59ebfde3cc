from itertools import product

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import cluster as reference
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import daskweak
from benchmarks.constrained_loops import PlainConstrainedKMeans, links_from
from benchmarks.data import few_labels
from daskweak._algorithms.centers.links import Rivalry
from daskweak.cluster import ConstrainedKMeans, KMeans

X, TRUTH = make_blobs(600, 3, centers=4, cluster_std=3, random_state=1)
FEW = few_labels(TRUTH, 8)
LINKS = links_from(TRUTH, 300)


def assert_honoured(labels, must_link, cannot_link):
    labels = np.asarray(labels)
    assert np.equal(*labels[must_link].T).all()
    assert np.not_equal(*labels[cannot_link].T).all()


def test_without_constraints_it_is_kmeans():
    ours, plain = (kind(4, random_state=0).fit(X) for kind in (ConstrainedKMeans, KMeans))
    assert_array_equal(ours.labels_, plain.labels_)
    assert ours.inertia_ == pytest.approx(plain.inertia_)


def test_seeds_alone_are_scikit_learn_from_the_class_means():
    means = [X[label == FEW].mean(axis=0) for label in range(4)]
    expected = reference.KMeans(4, init=means, tol=0).fit(X)
    model = ConstrainedKMeans(pin=False, tol=0).fit(X, FEW)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.labels_, expected.labels_)


@pytest.mark.parametrize(
    "kind", [np.asarray, csr_array, lambda X: da.from_array(X, ((1, 0, 350, 249), 2))]
)
def test_pins_and_must_links_equal_the_plain_loop(kind, small_blocks):
    given = np.where(np.arange(600) % 50 == 0, 0, FEW)  # wrong ones, where pinning shows
    must = [pair for pair in LINKS["must_link"] if (given[pair] >= 0).sum() < 2]
    expected = PlainConstrainedKMeans(must_link=must).fit(X, given)
    model = ConstrainedKMeans(tol=0).fit(kind(X), given, must_link=must)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(np.asarray(model.labels_)[given >= 0], given[given >= 0])
    assert (model.predict(X) != expected.labels_).any()


@pytest.mark.parametrize("y", [None, FEW, np.where(FEW < 2, FEW, -1)])
def test_a_fit_honours_every_link_and_is_a_fixed_point(y):
    weights = np.arange(600) % 3
    model = ConstrainedKMeans(4, tol=0, random_state=0).fit(X, y, weights, **LINKS)
    labels, centers = model.labels_, model.cluster_centers_
    assert_honoured(labels, **LINKS)
    means = [np.average(X, axis=0, weights=weights * (labels == j)) for j in range(4)]
    assert_allclose(centers, means)
    assert model.inertia_ == pytest.approx(weights @ ((X - centers[labels]) ** 2).sum(axis=1))
    free = ~np.isin(range(600), np.vstack([*LINKS.values()])) & (FEW < 0)
    assert_array_equal(labels[free], cdist(X, centers).argmin(axis=1)[free])


def test_a_cluster_gives_the_same_fit_and_lazy_labels(cluster, small_blocks):
    lazy = da.from_array(X, (250, -1)), da.from_array(FEW, 170)
    here, there = (ConstrainedKMeans(5, random_state=0).fit(*d, **LINKS) for d in ((X, FEW), lazy))
    assert there.labels_.chunks == ((250, 250, 100),)
    assert_array_equal(there.labels_, here.labels_)
    assert_allclose(there.cluster_centers_, here.cluster_centers_)


@pytest.mark.parametrize("k", [2, 3])
def test_rivals_are_placed_as_well_as_by_brute_force(k):
    rng, n, excess = np.random.default_rng(k), 8, []
    everything = np.array(list(product(range(k), repeat=n)))
    for _ in range(100):
        pairs = links_from(np.arange(n) % k, 24, rng)["cannot_link"]
        rivalry = Rivalry.of(pairs, np.arange(n))
        costs = rng.random((n, k)) * np.isin(range(n), pairs)[:, None]
        allowed = np.not_equal(*everything[:, pairs].T).all(axis=0)
        found = np.zeros(n, int)
        found[rivalry.groups] = rivalry.clusters(costs[rivalry.groups], None)
        assert np.not_equal(*found[pairs].T).all()
        least = costs[range(n), everything[allowed]].sum(axis=1).min()
        excess.append(costs[range(n), found].sum() / least - 1)
    assert np.mean(excess) < (1e-12 if k == 2 else 0.02)


@pytest.mark.parametrize(("k", "n_links"), [(2, 1200), (3, 1000), (3, 2400), (3, 3000), (5, 3000)])
def test_dense_links_are_honoured_where_the_data_is_no_help(k, n_links):
    cannot = links_from(np.arange(600) % k, n_links)["cannot_link"]
    labels = ConstrainedKMeans(k, random_state=0).fit_predict(X, cannot_link=cannot)
    assert np.not_equal(*labels[cannot].T).all()


@pytest.mark.parametrize("axis", [0, 1])
def test_a_few_links_choose_between_equal_partitions(axis):
    corners = np.array([[0, 0], [0, 10], [10, 0], [10, 10]])
    rows, corner = make_blobs(30_000, centers=corners, random_state=0)
    wanted = corners[corner, axis]
    labels = ConstrainedKMeans(2, random_state=0).fit_predict(rows, **links_from(wanted, 150))
    assert adjusted_rand_score(wanted, labels) > 0.99


def test_new_groups_are_found_beside_known_classes_and_named(tmp_path):
    rows, truth = make_blobs([900, 600, 300, 15], 30, random_state=0)
    y = pd.Series(np.array(["owl", "cluster 1", None])[np.clip(few_labels(truth, 1), -1, 2)])
    model = ConstrainedKMeans(4, random_state=0).fit(rows, y)
    assert model.classes_.tolist() == ["cluster 1", "cluster 2", "cluster 3", "owl"]
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert set(model.labels_[truth == 0]) == {"owl"}
    daskweak.save(model, tmp_path / "model")
    assert_array_equal(daskweak.load(tmp_path / "model").predict(rows), model.labels_)


def test_two_classes_in_one_group_leave_the_other_groups_their_centres():
    rows, truth = make_blobs([100, 400, 400, 400], 5, random_state=0)
    y = np.full(len(rows), -1)
    y[np.flatnonzero(truth == 0)[:2]] = 0, 2
    model = ConstrainedKMeans(5, random_state=0).fit(rows, y)
    assert set(model.labels_[truth == 0]) == {0, 2}
    assert adjusted_rand_score(truth[truth > 0], model.labels_[truth > 0]) == 1
    assert model.classes_.tolist() == [0, 1, 2, 3, 4]


def test_with_every_row_pinned_the_centres_are_the_class_means():
    model = ConstrainedKMeans().fit(X, TRUTH * 10 + 5)
    assert_allclose(model.cluster_centers_, [X[j == TRUTH].mean(axis=0) for j in range(4)])
    assert_array_equal(model.labels_, TRUTH * 10 + 5)
    assert model.converged_


def test_links_improve_real_clusters(dataset):
    data = dataset("pendigits")
    rows, truth = data["X"][:3000], data["y"][:3000]
    model = ConstrainedKMeans(10, random_state=0)
    plain = adjusted_rand_score(truth, model.fit_predict(rows))
    links = links_from(truth, 15_000)
    assert adjusted_rand_score(truth, model.fit_predict(rows, **links)) > plain + 0.1
    assert_honoured(model.labels_, **links)


@pytest.mark.parametrize(
    ("k", "given", "message"),
    [
        (2, {"must_link": [[0, 1], [1, 2]], "cannot_link": [[2, 0]]}, "rows 2 and 0.*must_link"),
        (2, {"cannot_link": [[3, 3]]}, "one row"),
        (2, {"cannot_link": [[1, 2], [2, 3], [3, 1]]}, "There is no way"),
        (3, {"cannot_link": np.argwhere(np.tri(4, k=-1))}, "found no way"),
        (2, {"y": [0, 1, -1, -1, 0], "must_link": [[0, 2], [2, 1]]}, "rows 0 and 1.*labels differ"),
        (2, {"y": [0, 1, -1, -1, 0], "cannot_link": [[0, 4]]}, "rows 0 and 4.*one class"),
        (2, {"y": [0, 1, -1, -1, 0], "cannot_link": [[0, 2], [1, 2]]}, "no way"),
        (2, {"y": [0, 1, 2, -1, 0]}, "3 classes"),
        (2, {"y": [-1] * 5}, "no labelled row"),
        (6, {}, "n_samples=5"),
        (2, {"must_link": [[0, 5]]}, "row 5"),
        (2, {"must_link": [[0, -1]]}, "row -1"),
        (2, {"must_link": [0, 1]}, r"shape \(m, 2\)"),
        (2, {"must_link": [[0, 1], [2]]}, r"shape \(m, 2\)"),
        (2, {"cannot_link": [[0.5, 1]]}, "integers"),
    ],
)
def test_contradictions_and_bad_input_are_named(k, given, message):
    with pytest.raises(ValueError, match=message):
        ConstrainedKMeans(k, random_state=0).fit(X[:5], **given)
