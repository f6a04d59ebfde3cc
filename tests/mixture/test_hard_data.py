"""Data on which a plain EM cancels, collapses or gives NaN."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from daskweak.mixture import GaussianMixture


def clusters(centers, width, dtype=np.float64, each=400):
    labels = np.arange(len(centers)).repeat(each)
    noise = np.random.default_rng(0).normal(size=(len(labels), len(centers[0])))
    return (np.array(centers)[labels] + width * noise).astype(dtype), labels


def assert_sound(model, X):
    assert model.converged_
    assert model.weights_.min() > 1e-6
    assert model.weights_.sum() == pytest.approx(1)
    for values in (model.means_, model.covariances_, model.precisions_, model.score_samples(X)):
        assert np.isfinite(values).all()
    assert_allclose(model.predict_proba(X).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(("dtype", "far"), [(np.float64, 1e9), (np.float32, 1e4)])
def test_narrow_clusters_far_apart_keep_their_widths(covariance_type, dtype, far):
    X, truth = clusters([[-far, 0, 0], [far, 0, 0], [far, 0.3, 0]], 0.01, dtype)
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    assert adjusted_rand_score(truth, model.labels_) == 1
    own = np.array([np.cov(X[model.labels_ == j].T, bias=True) for j in range(3)])
    variances = np.einsum("kff->kf", own)
    expected = {"full": own, "tied": own.mean(0), "diag": variances, "spherical": variances.mean(1)}
    assert_allclose(model.covariances_, expected[covariance_type], rtol=1e-5, atol=1e-10)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_start_far_from_narrow_data_does_not_cancel(start_at):
    X, _ = clusters([[1e6, -1e6]], 1e-3)
    model = GaussianMixture(**start_at(np.zeros((1, 2)), reg_covar=0), max_iter=1).fit(X)
    assert_allclose(model.covariances_[0], np.cov(X.T, bias=True), rtol=1e-8)


def test_float32_far_from_the_origin_is_as_good_as_float64(overlapping, start_at, covariance_type):
    X = (overlapping() + 1e5).astype(np.float32)
    start = start_at(X[:3], covariance_type)
    single, double = (GaussianMixture(**start).fit(rows) for rows in (X, X.astype(np.float64)))
    assert_allclose(single.means_, double.means_, rtol=0, atol=1e-5)
    assert_allclose(single.covariances_, double.covariances_, atol=1e-5)
    assert_allclose(single.predict_proba(X), double.predict_proba(X.astype(np.float64)), atol=1e-5)


@pytest.mark.parametrize(
    ("scale", "shift", "dtype"),
    [
        (1e-9, 0, np.float64),
        (3e7, 1e12, np.float64),
        (2.0**-80, 0, np.float32),
        (2.0**80, 0, np.float32),
    ],
)
def test_units_do_not_change_the_default_fit(overlapping, covariance_type, scale, shift, dtype):
    X = np.column_stack([overlapping(), np.ones(900)]).astype(dtype)
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0)
    labels, score = model.fit_predict(X), model.score(X)
    assert_array_equal(model.fit_predict(X * scale + shift), labels)
    assert model.score(X * scale + shift) + 6 * np.log(scale) == pytest.approx(score, abs=1e-5)


def degenerate(name):
    X, _ = clusters([[0, 0, 0], [6, 0, 0]], 1, each=150)
    return {
        "one point": np.full((20, 3), 0.1),
        "two points": X[[0, -1]].repeat(10, axis=0),
        "a row for each component": X[:4],
        "many copies": np.vstack([X, np.tile(X[0], (300, 1))]),
        "constant column": np.column_stack([X, np.full(len(X), 0.1)]),
        "dependent column": np.column_stack([X, X[:, 0] - 2 * X[:, 1]]),
        "more features than rows": np.random.default_rng(0).normal(size=(12, 30)),
        "an outlier": np.vstack([X, [1e8, 0, 0]]),
    }[name]


@pytest.mark.parametrize("reg_covar", ["auto", 0])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "name",
    [
        "one point",
        "two points",
        "a row for each component",
        "many copies",
        "constant column",
        "dependent column",
        "more features than rows",
        "an outlier",
    ],
)
def test_degenerate_data_gives_a_sound_model(covariance_type, name, dtype, reg_covar):
    X = degenerate(name).astype(dtype)
    model = GaussianMixture(4, covariance_type=covariance_type, reg_covar=reg_covar, random_state=0)
    assert_sound(model.fit(X), X)


def test_only_the_collapsed_component_is_regularised():
    X, _ = clusters([[0, 0]], 1)
    model = GaussianMixture(2, reg_covar=0, means_init=[[0, 0], [50, 50]])
    model.fit(np.vstack([X, np.full((30, 2), 50.0)]))
    assert_allclose(model.covariances_[0], np.cov(X.T, bias=True), rtol=1e-12)
    assert 0 < model.covariances_[1, 0, 0] < 1e-5


@pytest.mark.parametrize("lost", [{}, {"weights_init": [0.5, 0.5, 0]}])
def test_a_component_without_rows_finds_the_missing_cluster(start_at, covariance_type, lost):
    X, truth = clusters([[0, 0], [30, 0], [30, 12]], 1)
    means = np.array([[0, 0], [30, 6], [30, 12] if lost else [-1e4, 0]])
    model = GaussianMixture(**start_at(means, covariance_type) | lost, tol=1e-6).fit(X)
    assert_sound(model, X)
    assert adjusted_rand_score(truth, model.labels_) == 1


def test_a_flat_component_is_halved_within_its_plane():
    along, truth = clusters([[0], [12]], 1)
    beside, _ = clusters([[200, 0]], 1)
    X = np.vstack([along * [1, 1], beside])
    model = GaussianMixture(3, means_init=[[6, 6], [200, 0], [-1e4, 0]], tol=1e-6).fit(X)
    assert adjusted_rand_score(truth, model.labels_[: len(truth)]) == 1


def test_a_row_whose_distances_overflow_gets_probabilities(overlapping, covariance_type):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(overlapping())
    X = np.array([[3e38, -3e38, 3e38, 0, 0], [0, 0, 0, 0, 0]], np.float32)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1, atol=1e-6)
    assert model.score_samples(X)[0] < -1e38


def test_rows_of_no_weight_have_no_effect(overlapping, start_at):
    X = overlapping()
    start, weights = start_at(X[:3], reg_covar="auto"), np.r_[np.ones(len(X)), 0, 0]
    with_outliers = np.vstack([X, np.full((2, 5), 1e30)])
    model = GaussianMixture(**start).fit(with_outliers, sample_weight=weights)
    assert_allclose(model.covariances_, GaussianMixture(**start).fit(X).covariances_, atol=1e-12)
