import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

from benchmarks.data import few_labels
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import PoissonLearning, _poisson
from tests.graphs.samples import X, truth

# Unequal counts, but not so unequal that they show one class to be more common.
y = np.r_[truth[0], few_labels(truth, 4)[1:]]


def dense_poisson(W, y, balance):
    degrees, Y = W.sum(axis=1), np.eye(y.max() + 1)[y] * (y >= 0)[:, None]
    Y /= Y.sum(axis=0) if balance else 1
    B = Y - np.outer(Y.sum(axis=1), Y.sum(axis=0) / Y.sum())
    F = np.linalg.pinv(np.diag(degrees) - W, hermitian=True) @ B
    return F - degrees @ F / degrees.sum()


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("balance", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "knn"},
        {"kernel": "landmarks"},
        {"kernel": "rbf", "gamma": 0.05},
        {"kernel": "rbf", "n_landmarks": 150, "gamma": 0.02},
    ],
    ids=["knn", "landmarks", "rbf", "nystrom"],
)
def test_equals_the_pseudo_inverse(params, balance, monkeypatch):
    monkeypatch.setattr(_poisson, "LEAST_LABELS_A_CLASS", np.inf)  # the potentials as they are
    graph, free = build_graph(X, **params), y < 0
    model = PoissonLearning("precomputed", balance=balance, tol=1e-11).fit(graph, y)
    expected = dense_poisson(graph.to_scipy().toarray(), y, balance)[free]
    assert_array_equal(model.transduction_[free], expected.argmax(axis=1))

    # Where no score is clipped, probabilities are the cubes of ⅓ + a multiple of F.
    probabilities = model.label_distributions_[free]
    unclipped = (probabilities > 1e-6).all(axis=1)
    roots = np.cbrt(probabilities[unclipped])
    found, expected = roots / roots.sum(axis=1, keepdims=True) - 1 / 3, expected[unclipped]
    assert len(found) > 20
    assert_allclose(found / abs(found).max(), expected / abs(expected).max(), atol=1e-5)


@pytest.mark.parametrize("kernel", ["knn", "landmarks", "rbf"])
def test_clusters_far_apart_are_certain(kernel):
    rows, clusters = make_blobs([500, 200, 100], centers=100 * np.eye(3), random_state=0)
    model = PoissonLearning(kernel).fit(rows, few_labels(clusters, 1))
    assert_array_equal(model.transduction_, clusters)
    assert np.median(model.label_distributions_.max(axis=1)) > 0.9
