import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import semi_supervised
from sklearn.exceptions import ConvergenceWarning

from benchmarks.data import few_labels, only
from daskweak._algorithms.graphs.building import GraphSpec, build
from daskweak._engine import open_rows
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import LabelPropagation
from tests.graphs.samples import X, accuracy, truth, y


def dense_solve(W, y):
    free, F = y < 0, np.eye(y.max() + 1)[y]
    L = np.diag(W.sum(axis=1)) - W
    F[free] = np.linalg.solve(L[np.ix_(free, free)], W[np.ix_(free, ~free)] @ F[~free])
    return F


def neighbor_weights(X, k=8, automatic=False):
    squared = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    reach = np.sort(squared)[:, k - 1 : k]
    W = np.exp(-4 * squared / reach) * (squared <= reach)
    if not automatic:
        return (W + W.T) / 2
    W *= np.minimum(np.median(reach) / reach, 1)
    return np.sqrt(W * W.T) + 0.15 * (W + W.T) / 2


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("kernel", ["auto", "knn"])
def test_the_textbook_solution_equals_a_dense_solve(kernel):
    lazy = da.from_array(X, ((0, 1, 299, 200), -1))
    model = LabelPropagation(kernel, balance=False).fit(lazy, y)
    assert_allclose(
        model.label_distributions_.compute(),
        dense_solve(neighbor_weights(X, automatic=kernel == "auto"), y),
        atol=1e-9,
    )
    assert model.converged_


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "landmarks"},
        {"kernel": "rbf", "n_landmarks": 150, "gamma": 0.02},
        {"kernel": "knn", "metric": "cosine"},
    ],
    ids=["landmarks", "nystrom", "cosine"],
)
def test_so_it_does_on_the_other_graphs(params):
    graph = build_graph(X, **params)
    expected = dense_solve(graph.to_scipy().toarray(), y)
    built_here = LabelPropagation(balance=False, **params).fit(X, y)
    reused = LabelPropagation("precomputed", balance=False).fit(graph, y)
    assert_allclose(built_here.label_distributions_, expected, atol=1e-7)
    assert_array_equal(reused.label_distributions_, built_here.label_distributions_)
    assert_array_equal(reused.predict(X + 0.1), built_here.predict(X + 0.1))


def test_the_full_kernel_equals_scikit_learn():
    ours = LabelPropagation("rbf", gamma=0.03, balance=False).fit(X, y)
    theirs = semi_supervised.LabelPropagation("rbf", gamma=0.03, tol=1e-10, max_iter=10**5).fit(
        X, y
    )
    assert_allclose(ours.label_distributions_, theirs.label_distributions_, atol=1e-8)
    assert_allclose(ours.predict_proba(X + 0.5), theirs.predict_proba(X + 0.5), atol=1e-8)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize(
    "convert",
    [np.asarray, sparse.coo_matrix, lambda W: da.from_array(W, 170)],
    ids=["numpy", "scipy", "dask"],
)
def test_a_users_own_graph(convert):
    W = neighbor_weights(X, 9)
    model = LabelPropagation("precomputed", balance=False).fit(convert(W), y)
    expected = dense_solve(W, y)
    assert_allclose(np.asarray(model.label_distributions_), expected, atol=1e-9)
    assert_allclose(model.predict_proba(W[12:20]), expected[12:20], atol=1e-9)


def test_a_bad_graph_is_named():
    with pytest.raises(ValueError, match="must be square"):
        LabelPropagation("precomputed").fit(X, y)
    with pytest.raises(ValueError, match="Negative values"):
        LabelPropagation("precomputed").fit(-neighbor_weights(X), y)


def test_masked_and_nullable_labels():
    for labels in np.ma.array(truth, mask=y < 0), pd.array(np.where(y < 0, None, y), "Int64"):
        model = LabelPropagation().fit(X, labels)
        assert model.classes_.dtype.kind == "i"
        assert_array_equal(model.transduction_, LabelPropagation().fit(X, y).transduction_)


def test_a_product_sends_a_block_only_its_boundary():
    plane = np.random.default_rng(0).random((8000, 2))
    with dask.config.set({"daskweak.block-size": "64 KiB"}):
        spec = GraphSpec("knn", "euclidean", None, None, None)
        pieces = build(open_rows(plane), spec, 2, np.random.default_rng(0)).graph.pieces.gather()
    sent = sum(len(rows) for piece in pieces for rows in piece.exports.values())
    assert len(pieces) >= 6
    assert sent == sum(len(piece.ghosts) for piece in pieces) < 0.5 * len(plane)


def test_running_out_of_iterations_is_a_warning():
    with pytest.warns(ConvergenceWarning, match="conjugate gradients"):
        assert not LabelPropagation(max_iter=2).fit(X, y).converged_


def test_given_labels_stay_and_score_skips_unlabelled_rows():
    wrong = np.r_[(truth[0] + 1) % 3, y[1:]]
    model = LabelPropagation().fit(X, wrong)
    assert_array_equal(model.transduction_[:12], wrong[:12])
    assert_array_equal(model.predict(X), model.transduction_)
    assert model.score(X, y) == pytest.approx(11 / 12)


def test_mnist_from_one_label_a_class_and_from_ten(mnist):
    components, digits, official = mnist
    graph, model = build_graph(components), LabelPropagation("precomputed")
    ones = [only(digits, rows) for rows in official[1][:5]]
    tens = [few_labels(digits, 10, seed) for seed in range(5)]
    assert np.mean([accuracy(model.fit(graph, y), digits, y) for y in ones]) >= 0.82
    assert np.mean([accuracy(model.fit(graph, y), digits, y) for y in tens]) >= 0.945


@pytest.mark.parametrize("task", ["skewed digits", "one digit", "overlap"])
def test_with_plenty_of_labels_balance_costs_nothing_on_imbalanced_classes(mnist, task):
    rng, (rows, classes, _) = np.random.default_rng(0), mnist
    if task == "overlap":
        classes = (rng.random(15_000) < 0.05).astype(int)
        rows = rng.normal(size=(15_000, 5)) + classes[:, None]
    else:
        kept = rng.random(len(rows)) < (0.7**classes if task == "skewed digits" else 0.25)
        rows, classes = (
            rows[kept],
            classes[kept] if task == "skewed digits" else (classes[kept] == 8) * 1,
        )
    graph = build_graph(rows)
    for labels in np.where(rng.random(len(rows)) < 0.1, classes, -1), few_labels(classes, 100, 0):
        balanced, textbook = (
            accuracy(LabelPropagation("precomputed", balance=b).fit(graph, labels), classes, labels)
            for b in (True, False)
        )
        assert balanced >= textbook - 0.001


@pytest.mark.parametrize(("name", "error"), [("digit1", 0.025), ("usps", 0.05)])
def test_the_benchmarks_of_the_semi_supervised_book(dataset, name, error):
    data, model = dataset(f"ssl_{name}"), LabelPropagation()
    graph, ys = build_graph(data["X"]), [only(data["y"], rows) for rows in data["labeled_100"]]
    assert np.mean([accuracy(model.fit(graph, y), data["y"], y) for y in ys]) >= 1 - error
