import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from sklearn.datasets import make_blobs

from daskweak.neighbors import build_graph
from daskweak.semi_supervised import EigenmapClassifier

X, truth = make_blobs(900, 3, centers=3, cluster_std=4, random_state=0)
y = np.where(np.arange(len(X)) < 40, truth, -1)


def dense_regression(W, m, alpha, normalized):
    degrees = W.sum(axis=1)
    masses = degrees if normalized else np.ones(len(W))
    values, E = eigh(np.diag(degrees) - W, np.diag(masses), subset_by_index=(0, m - 1))
    E, labelled = E * np.sqrt(masses.sum()), y >= 0
    ridge = np.diag(alpha * m * values / values.mean())
    fitted = np.linalg.solve(
        E[labelled].T @ E[labelled] + ridge, E[labelled].T @ np.eye(3)[y[labelled]]
    )
    scores = np.maximum(E @ fitted, 0)
    return scores / scores.sum(axis=1, keepdims=True)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize(
    ("params", "alpha", "normalized"),
    [
        ({"kernel": "knn"}, 0, False),
        ({"kernel": "knn"}, 1, True),
        ({"kernel": "rbf", "n_landmarks": 150, "gamma": 0.02}, 1, True),
    ],
    ids=["textbook", "penalised", "nystrom"],
)
def test_equals_least_squares_on_dense_eigenvectors(params, alpha, normalized):
    graph = build_graph(X, **params)
    model = EigenmapClassifier(
        "precomputed",
        n_components=8,
        alpha=alpha,
        normalized=normalized,
        balance=False,
        eigen_tol=1e-7,
    )
    expected = dense_regression(graph.to_scipy().toarray(), 8, alpha, normalized)
    assert_allclose(model.fit(graph, y).label_distributions_[y < 0], expected[y < 0], atol=1e-5)


def test_landmarks_come_close_to_the_regression_on_their_rows():
    graph = build_graph(X, "landmarks")
    model = EigenmapClassifier("precomputed", n_components=8, balance=False).fit(graph, y)
    expected = dense_regression(graph.to_scipy().toarray(), 8, 1, True)
    assert_allclose(model.label_distributions_[y < 0], expected[y < 0], atol=0.1)
