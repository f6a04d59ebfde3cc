"""The fewest and the most: of clusters, of distinct rows, and of a class's labels."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from daskweak.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from daskweak.linear_model import LinearClassifier
from tests.contract.conftest import BAG_SIZE, N_ROWS
from tests.properties.planted import agreement, groups

clusterers = pytest.mark.subjects(supervised=False, semi_supervised=False, takes_bags=False)


def with_k(subject, k):
    return subject.make(**{"n_components" if is_mixture(subject) else "n_clusters": k})


def is_mixture(subject):
    return "n_clusters" not in subject.make().get_params()


@clusterers
def test_one_cluster_has_every_row(subject, rng):
    X, _ = groups(rng)
    model = with_k(subject, 1).fit(X)
    assert not model.labels_.any()
    assert not model.predict(1e3 * X).any()
    for name in {"cluster_centers_", "means_"} & vars(model).keys():
        assert_allclose(getattr(model, name), [X.mean(axis=0)])


@clusterers
def test_as_many_clusters_as_rows(subject, rng):
    X = groups(rng)[0][:24]
    assert_array_equal(np.sort(with_k(subject, 24).fit(X).labels_), np.arange(24))


@clusterers
def test_more_clusters_than_distinct_rows_keep_copies_together(subject, rng):
    truth = groups(rng)[1]
    X, model = rng.normal(size=(3, 4))[truth], with_k(subject, 7)
    if is_mixture(subject):  # whose spare components share a row's probability
        model.fit(X)
    else:
        with pytest.warns(ConvergenceWarning, match=r"(?i)only 3 "):
            model.fit(X)
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("affinity", ["landmarks", "rbf"])
def test_there_are_more_landmarks_than_clusters(rng, affinity):
    truth = np.arange(600) % 150
    X = 40 * rng.normal(size=(150, 8))[truth] + rng.normal(size=(600, 8))
    model = SpectralClustering(150, affinity=affinity, random_state=0).fit(X)
    assert adjusted_rand_score(truth, model.labels_) > 0.9


@pytest.mark.subjects(semi_supervised=True)
def test_one_label_for_each_class(subject, rng):
    X, truth = groups(rng)
    y = np.full(N_ROWS, -1)
    for code, center in enumerate(12 * np.eye(3, 4)):
        y[np.linalg.norm(X - center, axis=1).argmin()] = code
    assert agreement(subject, subject.fit(X, y), X, truth) > 0.95


@pytest.mark.subjects(semi_supervised=True)
def test_a_rare_class_with_one_label_among_many(subject, rng):
    X, truth = groups(rng, shares=(7, 7, 1))
    y = np.where((np.arange(N_ROWS) % 37 == 0) & (truth < 2), truth, -1)
    y[np.linalg.norm(X - 12 * np.eye(3, 4)[2], axis=1).argmin()] = 2
    predicted = subject.predict(subject.fit(X, y), X)
    assert min(np.mean(predicted[truth == code] == code) for code in range(3)) > 0.9


@pytest.mark.filterwarnings("ignore:Class 2 has only one bag")
@pytest.mark.subjects(supervised=True, semi_supervised=False)
def test_a_class_with_one_example_leaves_the_others_alone(subject, rng):
    X, truth = groups(rng, shares=(1, 1, 0))
    size = BAG_SIZE if subject.takes_bags else 1
    X[:size], truth[:size] = 12 * np.eye(3, 4)[2] + rng.normal(size=(size, 4)), 2
    model = subject.fit(X, truth)
    assert model.classes_.tolist() == [0, 1, 2]
    assert np.mean(subject.predict(model, X) == subject.per_sample(truth)) > 0.97


@pytest.fixture
def ten_thousand(rng):
    """Two rows near each point of a wobbly grid of 100 by 100."""
    truth, grid = np.arange(20_000) % 10_000, np.indices((100, 100)).reshape(2, -1).T
    centers = 100 * grid + rng.uniform(-10, 10, grid.shape)
    return centers[truth] + rng.normal(size=(len(truth), 2)), truth


@pytest.mark.parametrize("model", [KMeans(random_state=0), AgglomerativeClustering()], ids=str)
def test_ten_thousand_clusters(ten_thousand, model):
    X, truth = ten_thousand
    assert (
        adjusted_rand_score(truth, clone(model).set_params(n_clusters=10_000).fit(X).labels_) == 1
    )


def test_a_tree_has_more_landmarks_than_clusters(ten_thousand, monkeypatch):
    monkeypatch.setattr("daskweak._algorithms.trees.agglomeration.MATRIX_ROWS", 100)
    monkeypatch.setattr("daskweak.cluster._agglomerative._MICRO_CLUSTERS", 100)
    X, truth = ten_thousand
    X, truth = X[truth < 300].repeat(2, axis=0), truth[truth < 300].repeat(2)
    model = AgglomerativeClustering(300, linkage="average", random_state=0).fit(X)
    assert not model.exact_
    assert adjusted_rand_score(truth, model.labels_) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_many_classes_need_no_table_of_rows_by_classes(ten_thousand):
    X, truth = ten_thousand
    tracemalloc.start()
    model = LinearClassifier(max_iter=1).fit(X[:8000], truth[:8000] % 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.coef_.shape == (1000, 2)
    assert peak < 8000 * 1000 * 8
