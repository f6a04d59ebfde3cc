import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.datasets import load_digits, make_blobs, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from daskweak._kernels import losses
from daskweak.linear_model import LinearClassifier, NoisyLabelClassifier

both_corrections = pytest.mark.parametrize("correction", ["forward", "backward"])
two_or_more = pytest.mark.parametrize("k", [2, 4])


def lopsided(k):
    """Each class is mistaken for the next at a rate of its own, so a transpose would show."""
    rates = np.linspace(0.35, 0.05, k)[:, None]
    return (1 - rates) * np.eye(k) + rates * np.roll(np.eye(k), 1, axis=1)


def symmetric(k, rate=0.3):
    return (1 - rate) * np.eye(k) + rate * (1 - np.eye(k)) / (k - 1)


def mislabelled(y, transitions, seed=0):
    draws = np.random.default_rng(seed).random((len(y), 1))
    return (draws > transitions[y].cumsum(axis=1)).sum(axis=1)


def problem(k, n_rows=600, shares=None):
    rng = np.random.default_rng(0)
    y = rng.choice(k, n_rows, p=shares)
    return 2.5 * np.eye(k, 5)[y] + rng.normal(size=(n_rows, 5)), y


def class_logs(scores):
    scores = scores.reshape(len(scores), -1)
    return log_softmax(np.column_stack([0 * scores, scores])[:, -max(scores.shape[1], 2) :], axis=1)


@both_corrections
@two_or_more
def test_it_reaches_the_minimum_of_the_written_out_loss(correction, k):
    X, truth = problem(k)
    T, weights = lopsided(k), np.random.default_rng(1).uniform(0, 2, len(X))
    y, rows, centred = mislabelled(truth, T), np.arange(len(X)), X - weights @ X / weights.sum()

    def objective(flat):
        theta = flat.reshape(-1, 6)
        logs = class_logs(centred @ theta[:, :-1].T + theta[:, -1])
        each = -np.log(np.exp(logs) @ T) if correction == "forward" else -logs @ np.linalg.inv(T).T
        loss = weights @ each[rows, y] + np.sum(theta[:, -1] ** 2) / 2
        return 0.1 * loss + np.sum(theta[:, :-1] ** 2) / 2

    found = minimize(objective, np.zeros(6 if k == 2 else 6 * k), jac="3-point", tol=1e-8)
    model = NoisyLabelClassifier(correction, transition_matrix=T, C=0.1, standardize=False)
    model.set_params(tol=1e-16).fit(X, y, weights)
    assert model.history_[-1] == pytest.approx(found.fun, rel=1e-10)
    assert_allclose(model.coef_, found.x.reshape(-1, 6)[:, :-1], atol=1e-5)


@both_corrections
@two_or_more
def test_without_noise_it_is_logistic_regression(correction, k):
    X, y = problem(k)
    options = {"transition_matrix": np.eye(k), "C": 0.5, "standardize": False, "tol": 1e-20}
    model = NoisyLabelClassifier(correction, **options).fit(X, y)
    expected = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-13).fit(X, y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-8)
    assert model.noise_scores_.max() < 1e-100


@pytest.mark.parametrize("spread", [1, 300])
def test_the_backward_loss_is_on_average_the_clean_one(spread):
    T, scores = lopsided(3), np.random.default_rng(0).normal(0, spread, (3, 1))
    tilts, totals = np.ascontiguousarray((np.eye(3) - np.linalg.inv(T)).T), np.zeros((3, 3))
    for label, total in enumerate(totals):
        y, scratch = np.array([label], np.int32), np.empty((2, 3, 1))
        losses.differentiate(losses.BACKWARD, tilts, scores, y, np.ones(1), *scratch, total)
    assert_allclose(T @ totals[:, 0], -log_softmax(scores[:, 0]), atol=1e-10)


@two_or_more
def test_noise_scores_are_bayes_rule(k):
    X, truth = problem(k)
    T = lopsided(k)
    y = mislabelled(truth, T)
    model = NoisyLabelClassifier(transition_matrix=T).fit(X, y)
    expected = [
        1 - q[label] * T[label, label] / (q @ T[:, label])
        for q, label in zip(model.predict_proba(X), y, strict=True)
    ]
    assert_allclose(model.noise_scores_, expected, atol=1e-12)


@both_corrections
@pytest.mark.parametrize(
    ("T", "shares"),
    [
        (lopsided(2), None),
        (lopsided(2), [0.9, 0.1]),
        (lopsided(4), [0.6, 0.2, 0.1, 0.1]),
        (symmetric(4), None),
    ],
)
def test_it_finds_the_noise_and_undoes_it(correction, T, shares):
    X, truth = problem(len(T), 40_000, shares)
    y = mislabelled(truth, T, seed=1)
    model = NoisyLabelClassifier(correction).fit(X, y)
    assert_allclose(model.transition_matrix_, T, atol=0.06)
    assert model.score(X, truth) > LinearClassifier().fit(X, truth).score(X, truth) - 0.005
    assert model.noise_scores_.mean() == pytest.approx(np.mean(y != truth), abs=0.025)
    assert roc_auc_score(y != truth, model.noise_scores_) > 0.96
    assert model.n_iter_ <= 10


def test_wrong_labels_are_not_learnt_by_heart():
    X, truth = make_blobs(900, 200, centers=3, cluster_std=20, random_state=0)
    y = mislabelled(truth[:400], lopsided(3))
    assert LinearClassifier().fit(X[:400], y).score(X[400:], truth[400:]) < 0.85
    model = NoisyLabelClassifier().fit(X[:400], y)
    assert model.score(X[400:], truth[400:]) > 0.95
    assert roc_auc_score(y != truth[:400], model.noise_scores_) > 0.98


@two_or_more
def test_clean_labels_are_left_alone(k):
    X, y = problem(k, 3000)
    model = NoisyLabelClassifier().fit(X, y)
    assert_array_equal(model.transition_matrix_, np.eye(k))
    assert_array_equal(model.predict(X), LinearClassifier().fit(X, y).predict(X))


def test_noise_is_found_between_classes_that_are_far_apart():
    X, truth = make_blobs(600, centers=100 * np.eye(3), random_state=0)
    y = mislabelled(truth, symmetric(3, 0.2))
    assert_array_equal(NoisyLabelClassifier().fit(X, y).noise_scores_ > 0.5, y != truth)


@pytest.mark.parametrize("wild", [1e6, -1e6])
def test_one_wild_cell_does_not_ruin_its_column(wild):
    X, truth = problem(2)
    expected = NoisyLabelClassifier().fit(X, truth).score(X, truth)
    spoilt = X.copy()
    spoilt[0, 0] = wild
    assert NoisyLabelClassifier().fit(spoilt, truth).score(X, truth) > expected - 0.015


def test_a_lone_wrong_label_ranks_first():
    X, y = make_blobs(500, centers=[[0, 0], [9, 0]], random_state=0)
    y[7] = 1 - y[7]
    assert NoisyLabelClassifier().fit(X, y).noise_scores_.argmax() == 7


@pytest.mark.parametrize("shares", [[0.8, 0.2], [0.7, 0.2, 0.1]])
@pytest.mark.parametrize("gap", [0.2, 1])
def test_a_poor_linear_fit_is_not_made_worse(shares, gap):
    shape = {"n_informative": 6, "n_classes": len(shares), "n_clusters_per_class": 4}
    X, y = make_classification(
        6000, 10, **shape, weights=shares, class_sep=gap, flip_y=0, random_state=0
    )
    plain, noisy = (
        model.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:])
        for model in (LinearClassifier(), NoisyLabelClassifier())
    )
    assert noisy > plain - 0.01


@both_corrections
def test_a_class_that_the_noise_explains_away_stays_finite(correction):
    X, y = problem(2, shares=[0.9, 0.1])
    model = NoisyLabelClassifier(correction, transition_matrix=lopsided(2)).fit(X, y)
    assert model.converged_
    assert np.isfinite(model.intercept_).all()


@both_corrections
def test_sparse_blocks_equal_dense_rows_and_scores_stay_lazy(correction):
    X, truth = problem(3, 400)
    X[np.abs(X) < 0.7] = 0
    y, model = mislabelled(truth, lopsided(3)), NoisyLabelClassifier(correction)
    expected = model.fit(X, y).noise_scores_
    blocks = da.from_array(X, (150, -1)).map_blocks(sparse.csr_array)
    with dask.config.set({"daskweak.block-size": "8 KiB", "daskweak.memory-budget": 0}):
        scores = model.fit(blocks, da.from_array(y, 90)).noise_scores_
    assert scores.chunks == blocks.chunks[:1]
    assert_allclose(scores.compute(), expected, atol=1e-7)


def test_a_weight_is_so_many_copies_also_in_the_estimate():
    X, truth = problem(3, 250)
    y, copies = mislabelled(truth, lopsided(3)), np.random.default_rng(2).integers(4, size=250)
    weighted = NoisyLabelClassifier().fit(X, y, copies)
    repeated = NoisyLabelClassifier().fit(X.repeat(copies, 0)[::-1], y.repeat(copies)[::-1])
    assert weighted.transition_matrix_[0, 1] > 0.2
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("correction", "matrix", "message"),
    [
        ("forward", np.eye(3), r"shape \(2, 2\)"),
        ("forward", lopsided(2).T, "transposed"),
        ("forward", [[1.2, -0.2], [0, 1]], "least entry is -0.2"),
        ("forward", [[1, 0], [1, 0]], "no class the label 1"),
        ("backward", np.full((2, 2), 0.5), "no inverse"),
    ],
)
def test_a_bad_matrix_is_named(correction, matrix, message):
    with pytest.raises(ValueError, match=message):
        NoisyLabelClassifier(correction, transition_matrix=matrix).fit(*problem(2))


def won_back(X, truth, seed):
    train, test = np.array_split(np.random.default_rng(seed).permutation(len(X)), 2)
    y = mislabelled(truth, 0.65 * np.eye(10) + 0.35 * np.roll(np.eye(10), 1, axis=1), seed + 9)
    clean, plain, corrected = (
        model.fit(X[train], labels[train]).score(X[test], truth[test])
        for model, labels in (
            (LinearClassifier(), truth),
            (LinearClassifier(), y),
            (NoisyLabelClassifier(), y),
        )
    )
    return (corrected - plain) / (clean - plain)


def test_digits_win_back_what_the_noise_costs():
    assert won_back(*load_digits(return_X_y=True), seed=0) > 0.7


def test_pendigits_win_back_what_the_noise_costs(dataset):
    data = dataset("pendigits")
    assert np.mean([won_back(data["X"], data["y"], seed) for seed in range(5)]) > 0.9
