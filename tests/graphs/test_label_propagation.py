import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import semi_supervised
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning

from daskweak._algorithms.graphs.building import GraphSpec, build
from daskweak._engine import open_rows
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import LabelPropagation

X, truth = make_blobs(500, 3, centers=3, cluster_std=4, random_state=0)
y = np.where(np.arange(len(X)) < 12, truth, -1)


def dense_solve(W, y):
    free, F = y < 0, np.eye(y.max() + 1)[y]
    L = np.diag(W.sum(axis=1)) - W
    F[free] = np.linalg.solve(L[np.ix_(free, free)], W[np.ix_(free, ~free)] @ F[~free])
    return F


def neighbor_weights(X, k=7, by_density=False):
    squared = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    reach = np.sort(squared)[:, k - 1 : k]
    W = np.exp(-4 * squared / reach) * (squared <= reach)
    W *= np.minimum(np.median(reach) / reach, 1) if by_density else 1
    return (W + W.T) / 2


def some_labels(truth, each, seed):
    rng, partial = np.random.default_rng(seed), np.full(len(truth), -1)
    for label in np.unique(truth):
        partial[rng.choice(np.flatnonzero(truth == label), each, replace=False)] = label
    return partial


def accuracy(model, truth, y):
    return np.mean((np.asarray(model.transduction_) == truth)[y < 0])


@pytest.fixture(params=["auto", "12 KiB"], ids=["one block", "several"])
def blocks(request):
    with dask.config.set({"daskweak.block-size": request.param}):
        yield


@pytest.fixture(scope="module")
def mnist(dataset):
    data = dataset("mnist")
    components = PCA(50, random_state=0).fit_transform(data["X"].astype(np.float32))
    return components, data["y"].astype(int), data["labeled_1pc"]


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("kernel", ["auto", "knn"])
def test_the_textbook_solution_equals_a_dense_solve(kernel):
    lazy = da.from_array(X, ((0, 1, 299, 200), -1))
    model = LabelPropagation(kernel, balance=False).fit(lazy, y)
    assert_allclose(
        model.label_distributions_.compute(),
        dense_solve(neighbor_weights(X, by_density=kernel == "auto"), y),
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


@pytest.mark.usefixtures("blocks")
class TestPartsWithoutLabels:
    """Four separate clumps on a line, labelled only at its ends."""

    X, clump = make_blobs(
        400, centers=[[0, 0], [30, 0], [70, 0], [100, 0]], shuffle=False, random_state=0
    )
    y = np.r_[0, 0, 0, np.full(396, -1), 1]

    def test_are_tied_to_the_nearest_reached_rows_by_default(self):
        model = LabelPropagation().fit(self.X, self.y)
        assert_array_equal(model.transduction_, self.clump >= 2)
        assert not model.unreached_.any()

    def test_also_on_the_landmark_graph(self):
        with dask.config.set({"daskweak.memory-budget": 0}):
            assert_array_equal(
                LabelPropagation().fit(self.X, self.y).transduction_, self.clump >= 2
            )

    @pytest.mark.parametrize("kernel", ["knn", "landmarks"])
    def test_are_flagged_on_a_chosen_graph(self, kernel):
        model = LabelPropagation(kernel).fit(self.X, self.y)
        assert_array_equal(model.unreached_, np.isin(self.clump, [1, 2]))
        assert_allclose(model.label_distributions_[100:300], [[0.75, 0.25]] * 200)


@pytest.mark.parametrize("kernel", ["auto", "knn"])
def test_labels_reach_rows_with_more_copies_than_neighbours(kernel):
    copies, labels = np.tile(X, (15, 1)), np.r_[y, np.full(14 * len(X), -1)]
    model = LabelPropagation(kernel).fit(copies, labels)
    assert not model.unreached_.any()
    once = LabelPropagation(kernel).fit(X, y).transduction_
    assert len(set(once)) == 3
    assert np.mean(model.transduction_ == np.tile(once, 15)) > 0.85


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("jitter", [0, 1e-6])
def test_copies_take_the_majority_of_their_own_labels(convert, jitter):
    rng = np.random.default_rng(0)
    points, classes = rng.normal(size=(60, 5)), np.tile(rng.integers(2, size=60), 40)
    copies, labels = (
        np.tile(points, (40, 1)) + jitter * rng.normal(size=(2400, 5)),
        np.full(2400, -1),
    )
    labels[300:420], labels[600:660] = classes[:120], 1 - classes[:60]
    with dask.config.set({"daskweak.block-size": "auto" if jitter else "64 KiB"}):
        model = LabelPropagation().fit(convert(copies), labels)
    assert accuracy(model, classes, labels) == 1


@pytest.mark.parametrize(
    ("n", "noise", "copies"),
    [(500, 0.05, 12), (20_000, 0.1, 1)],
    ids=["near copies", "dense noise"],
)
def test_more_rows_do_not_blur_the_moons(n, noise, copies):
    moons, sides = (
        np.repeat(part, copies, axis=0) for part in make_moons(n, noise=noise, random_state=0)
    )
    moons += 1e-6 * np.random.default_rng(0).normal(size=moons.shape)
    labels = some_labels(sides, 2, 0)
    assert accuracy(LabelPropagation().fit(moons, labels), sides, labels) > 0.98


def test_masked_and_nullable_labels():
    for labels in np.ma.array(truth, mask=y < 0), pd.array(np.where(y < 0, None, y), "Int64"):
        model = LabelPropagation().fit(X, labels)
        assert model.classes_.dtype.kind == "i"
        assert_array_equal(model.transduction_, LabelPropagation().fit(X, y).transduction_)


def test_a_graph_over_the_budget_becomes_the_landmark_graph_or_is_refused():
    expected = LabelPropagation("landmarks").fit(X, y).label_distributions_
    with dask.config.set({"daskweak.memory-budget": "100 kB"}):
        assert_array_equal(LabelPropagation().fit(X, y).label_distributions_, expected)
        with pytest.raises(ValueError, match="Use the landmark graph"):
            LabelPropagation("knn").fit(X, y)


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


def test_new_digits():
    digits, labels = load_digits(return_X_y=True)
    model = LabelPropagation().fit(digits[::2], some_labels(labels[::2], 5, 0))
    assert model.score(digits[1::2], labels[1::2]) > 0.9


def test_mnist_from_one_label_a_class_and_from_ten(mnist):
    components, digits, official = mnist
    graph, model = build_graph(components), LabelPropagation("precomputed")
    ones = [np.where(np.isin(np.arange(len(digits)), rows), digits, -1) for rows in official[:5]]
    tens = [some_labels(digits, 10, seed) for seed in range(5)]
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
    for y in np.where(rng.random(len(rows)) < 0.1, classes, -1), some_labels(classes, 100, 0):
        balanced, textbook = (
            accuracy(LabelPropagation("precomputed", balance=b).fit(graph, y), classes, y)
            for b in (True, False)
        )
        assert balanced >= textbook - 0.001
