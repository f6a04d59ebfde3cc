import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import semi_supervised

from daskweak.neighbors import build_graph
from daskweak.semi_supervised import LabelPropagation, LabelSpreading
from tests.graphs.samples import X, truth, y


def dense_spreading(W, y, alpha):
    scale = W.sum(axis=1) ** -0.5
    S, Y = W * np.outer(scale, scale), np.eye(y.max() + 1)[y] * (y >= 0)[:, None]
    F = np.linalg.solve(np.eye(len(W)) - alpha * S, Y)
    return F / F.sum(axis=1, keepdims=True)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("alpha", [0.2, 0.99])
def test_equals_a_dense_solve(alpha):
    graph = build_graph(X, "knn")
    model = LabelSpreading("precomputed", alpha=alpha, balance=False).fit(graph, y)
    expected = dense_spreading(graph.to_scipy().toarray(), y, alpha)
    assert_allclose(model.label_distributions_, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("params", "atol"),
    [({"kernel": "rbf", "n_landmarks": 150, "gamma": 0.02}, 1e-6), ({"kernel": "landmarks"}, 0.1)],
    ids=["nystrom", "landmarks, which are each scaled to 1"],
)
def test_so_it_does_for_the_unlabelled_rows_of_the_other_graphs(params, atol):
    graph = build_graph(X, **params)
    model = LabelSpreading("precomputed", alpha=0.99, balance=False).fit(graph, y)
    expected = dense_spreading(graph.to_scipy().toarray(), y, 0.99)
    assert_allclose(model.label_distributions_[y < 0], expected[y < 0], atol=atol)


def test_the_full_kernel_equals_scikit_learn():
    params = {"gamma": 0.03, "alpha": 0.2}
    ours = LabelSpreading("rbf", balance=False, **params).fit(X, y)
    theirs = semi_supervised.LabelSpreading("rbf", tol=1e-14, max_iter=999, **params).fit(X, y)
    assert_allclose(ours.label_distributions_, theirs.label_distributions_, atol=1e-8)
    assert_allclose(ours.predict_proba(X + 0.5), theirs.predict_proba(X + 0.5), atol=1e-8)


@pytest.mark.parametrize("balance", [True, False])
def test_labels_arrive_where_their_scores_are_below_the_smallest_float(balance):
    """Along a path, scores fall tenfold with every step."""
    path, ends = sparse.eye_array(800, k=1), np.r_[0, np.full(798, -1), 1]
    model = LabelSpreading("precomputed", alpha=0.2, balance=balance).fit(path, ends)
    assert_array_equal(model.transduction_, np.arange(800) >= 400)


def test_neighbours_overrule_wrong_labels():
    wrong = np.arange(len(X)) % 7 == 0
    noisy = np.where(wrong, (truth + 1) % 3, truth)
    assert np.mean((LabelSpreading().fit(X, noisy).transduction_ == truth)[wrong]) > 0.3
    assert_array_equal(LabelPropagation().fit(X, noisy).transduction_, noisy)
