from itertools import combinations

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linear_sum_assignment, minimize
from sklearn.datasets import make_blobs, make_moons
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel

from daskweak._algorithms.transductive import problem
from daskweak._algorithms.transductive.balancing import balancing_prices
from daskweak.semi_supervised import TransductiveSVM


def few_labels(truth, each):
    y = np.full(len(truth), -1)
    for code in np.unique(truth):
        y[np.flatnonzero(truth == code)[:each]] = code
    return y


def errors(X, y, truth, **params):
    """Those of the transductive model and of the supervised one."""
    models = (TransductiveSVM(unlabelled_weight=weight, **params) for weight in ("auto", 0))
    return [np.mean((model.fit(X, y).transduction_ != truth)[y < 0]) for model in models]


def svm(X, positive, costs):
    """The least value of the squared-hinge objective, and the scores there."""
    signs = np.where(positive, 1, -1)

    def objective(theta):
        w, slacks = theta[:-1], np.maximum(1 - signs * (X @ theta[:-1] + theta[-1]), 0)
        pulls = -2 * costs * signs * slacks
        return w @ w / 2 + costs @ slacks**2, np.append(w + pulls @ X, pulls.sum())

    found = minimize(objective, np.zeros(X.shape[1] + 1), jac=True, tol=1e-10)
    return found.fun, X @ found.x[:-1] + found.x[-1]


@pytest.fixture(scope="module")
def overlapping():
    X, truth = make_blobs([70, 50, 30], 3, cluster_std=4, random_state=0)
    return X, few_labels(truth, 10), truth


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_without_unlabelled_weight_it_is_the_supervised_svm(overlapping, kernel):
    X, y, _ = overlapping
    model = TransductiveSVM(kernel, C=0.7, unlabelled_weight=0, gamma=0.05, standardize=False)
    features = X if kernel == "linear" else np.linalg.cholesky(rbf_kernel(X, gamma=0.05))
    expected = [svm(features, y == code, 0.7 * (y >= 0))[1] for code in range(3)]
    assert_allclose(model.fit(X, y).decision_function(X).T, expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_reaches_the_best_of_all_balanced_labellings(seed):
    X, truth = make_blobs([7, 5], centers=[[0, 0], [3, 1]], random_state=seed)
    y = few_labels(truth, 2)
    costs, rows = np.where(y < 0, 0.5, 1), np.arange(len(y))
    best, scores = min(
        (svm(X, (y == 1) | np.isin(rows, some), costs) for some in combinations(rows[y < 0], 3)),
        key=lambda found: found[0],
    )
    model = TransductiveSVM(C=1, class_shares={0: 5, 1: 3}, standardize=False).fit(X, y)
    assert_allclose(model.history_[-1], best, rtol=1e-6)
    assert_allclose(model.decision_function(X), scores, atol=1e-3)


@pytest.mark.parametrize("quotas", [[30, 170], [100, 60, 30, 10]])
def test_prices_solve_the_transport_problem(quotas):
    saved = np.random.default_rng(0).normal(size=(200, len(quotas)))
    seats = np.repeat(np.arange(len(quotas)), quotas)
    expected = seats[linear_sum_assignment(saved[:, seats], maximize=True)[1]]
    prices = balancing_prices(saved, np.divide(quotas, 200), np.inf)
    assert_array_equal((saved + prices).argmax(axis=1), expected)


def test_given_shares_are_kept_and_guessed_ones_give_way():
    X, truth = make_blobs([950, 50], centers=[[0, 0], [5, 2]], random_state=1)
    y = few_labels(truth, 3)
    assert np.mean(TransductiveSVM().fit(X, y).transduction_ != truth) < 0.01
    halved = TransductiveSVM(class_shares={0: 1, 1: 1}).fit(X, y)
    assert halved.transduction_.mean() == pytest.approx(0.5, abs=0.05)


def test_shares_must_name_the_classes(overlapping):
    with pytest.raises(ValueError, match=r"names \[0, 1\], but the classes of y are \[0, 1, 2\]"):
        TransductiveSVM(class_shares={0: 1, 1: 1}).fit(*overlapping[:2])


def test_given_labels_stay_and_the_coefficients_are_in_the_units_of_X(overlapping):
    X, y, _ = overlapping
    model = TransductiveSVM().fit(X, y)
    predicted = (X @ model.coef_.T + model.intercept_).argmax(axis=1)
    assert (predicted != y)[y >= 0].any()
    assert_array_equal(model.transduction_, np.where(y < 0, predicted, y))


def test_the_rbf_kernel_finds_the_gap_between_two_moons():
    X, truth = make_moons(600, noise=0.07, random_state=0)
    transductive, supervised = errors(X, few_labels(truth, 3), truth, kernel="rbf")
    assert transductive < 0.02 < 0.1 < supervised


def test_sparse_text():
    rng, truth = np.random.default_rng(0), np.arange(900) % 3
    topics = rng.lognormal(0, 0.7, (3, 3000)) / np.arange(10, 3010)
    counts = rng.multinomial(40, (topics / topics.sum(axis=1, keepdims=True))[truth])
    X = TfidfTransformer().fit_transform(sparse.csr_array(counts))
    transductive, supervised = errors(X, few_labels(truth, 10), truth)
    assert transductive < supervised / 2


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_finishing_on_all_rows_takes_few_passes(monkeypatch, kernel):
    X, truth = make_blobs(8000, 8, centers=2, cluster_std=4, random_state=2)
    y, reads = few_labels(truth, 25), []
    lazy = da.from_array(X, (-1, -1)).map_blocks(lambda X: reads.append(1) or X, meta=X[:0])
    whole = TransductiveSVM(kernel, n_landmarks=32).fit(X, y)
    monkeypatch.setattr(problem, "_SAMPLE_ROWS", 2000)
    with dask.config.set({"daskweak.memory-budget": 0}):
        model = TransductiveSVM(kernel, n_landmarks=32, tol=0.01).fit(lazy, y)
    assert 4 <= len(reads) <= 12
    # Another sample has other landmarks.
    least = 0.95 if kernel == "rbf" else 0.98
    assert np.mean(model.transduction_.compute() == whole.transduction_) > least
    if kernel == "linear":
        assert_allclose(model.history_[-1], whole.history_[-1], rtol=5e-3)


def test_two_gaussians_in_many_dimensions(dataset):
    stored = dataset("ssl_g241c")
    X, truth = stored["X"], stored["y"]
    ys = [np.where(np.isin(np.arange(len(X)), rows), truth, -1) for rows in stored["labeled_100"]]
    transductive, supervised = np.mean([errors(X, y, truth) for y in ys[:3]], axis=0)
    assert transductive < 0.18 < supervised
