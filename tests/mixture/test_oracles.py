"""From the same start, the fit is scikit-learn's; its densities are SciPy's."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn import mixture as reference
from sklearn.base import clone

from daskweak.mixture import GaussianMixture

FITTED = [
    "weights_",
    "means_",
    "covariances_",
    "precisions_",
    "precisions_cholesky_",
    "lower_bounds_",
]
unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def assert_same_fit(ours, theirs, tolerance=1e-8):
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, theirs.converged_)
    for name in FITTED:
        expected = np.asarray(getattr(theirs, name))
        assert getattr(ours, name).shape == expected.shape
        atol = tolerance * np.abs(expected).max()
        assert_allclose(getattr(ours, name), expected, rtol=0, atol=atol, err_msg=name)


def matrices(model):
    k, d = model.means_.shape
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(model.covariances_, (k, d, d))
    return model.covariances_.reshape(k, -1, 1) * np.eye(d)


@pytest.mark.parametrize(("d", "k"), [(1, 2), (3, 5), (8, 1), (13, 3), (21, 4)])
def test_float64_fit_is_scikit_learns(overlapping, start_at, covariance_type, d, k):
    X = overlapping(1001, d, k)
    start = start_at(X[:k], covariance_type)
    ours, theirs = GaussianMixture(**start).fit(X), reference.GaussianMixture(**start).fit(X)
    assert_same_fit(ours, theirs)
    assert_array_equal(ours.labels_, theirs.predict(X))
    for figure in ("score", "bic", "aic"):
        assert getattr(ours, figure)(X) == pytest.approx(getattr(theirs, figure)(X), rel=1e-10)


@unconverged
def test_float32_agrees_in_one_step_and_in_the_end(overlapping, start_at, covariance_type):
    X = overlapping(3000, 19, 4).astype(np.float32)
    start = start_at(X[:4], covariance_type)
    theirs = reference.GaussianMixture(**start, max_iter=1).fit(X.astype(np.float64))
    assert_same_fit(GaussianMixture(**start, max_iter=1).fit(X), theirs, 1e-5)
    ours, theirs = GaussianMixture(**start).fit(X), reference.GaussianMixture(**start).fit(X)
    assert ours.lower_bound_ == pytest.approx(theirs.lower_bound_, rel=1e-3)
    assert ours.predict_proba(X).dtype == ours.score_samples(X).dtype == np.float32


@unconverged
def test_more_components_than_fill_a_tile(overlapping, start_at):
    X = overlapping(2500, 2, 3)
    start = start_at(X[:1100], "diag") | {"max_iter": 2}
    assert_same_fit(GaussianMixture(**start).fit(X), reference.GaussianMixture(**start).fit(X))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("chunks", [(300, -1), ((0, 1, 298, 0, 1), -1), (47, 2)])
def test_chunks_do_not_change_the_fit(overlapping, start_at, covariance_type, chunks):
    X = overlapping(300)
    start = start_at(X[:3], covariance_type) | {"tol": 0.01}
    ours = GaussianMixture(**start).fit(da.from_array(X, chunks))
    theirs = reference.GaussianMixture(**start).fit(X)
    assert_same_fit(ours, theirs)
    assert isinstance(ours.labels_, da.Array)
    assert_array_equal(ours.labels_.compute(), theirs.predict(X))


@pytest.mark.usefixtures("small_blocks")
def test_threads_do_not_change_a_bit(overlapping):
    X = da.from_array(overlapping(400).astype(np.float32), (90, -1))
    model = GaussianMixture(3, n_init=2, init_params="k-means++", tol=0.01, random_state=0)
    threaded = clone(model).fit(X)
    with dask.config.set(scheduler="sync"):
        assert_same_fit(clone(model).fit(X), threaded, tolerance=0)


@pytest.mark.usefixtures("small_blocks")
def test_a_weight_is_that_many_copies(overlapping, start_at, covariance_type):
    X = overlapping(300)
    copies = np.random.default_rng(0).integers(4, size=len(X))
    repeated, start = X.repeat(copies, axis=0), start_at(X[:3], covariance_type)
    ours = GaussianMixture(**start).fit(X, sample_weight=copies)
    theirs = reference.GaussianMixture(**start).fit(repeated)
    assert_same_fit(ours, theirs)
    for figure in ("score", "bic", "aic"):
        expected = getattr(theirs, figure)(repeated)
        assert getattr(ours, figure)(X, sample_weight=copies) == pytest.approx(expected, rel=1e-10)


@unconverged
def test_warm_start_goes_on_as_scikit_learn_does(overlapping, start_at, covariance_type):
    X = overlapping()
    start = start_at(X[:3], covariance_type) | {"warm_start": True, "max_iter": 4}
    ours, theirs = GaussianMixture(**start), reference.GaussianMixture(**start)
    for _ in range(6):
        assert_same_fit(ours.fit(X), theirs.fit(X))


def test_given_precisions_are_the_start(overlapping, covariance_type):
    X = overlapping()
    fitted = reference.GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    model = GaussianMixture(3, covariance_type=covariance_type, max_iter=0)
    model.set_params(precisions_init=fitted.precisions_).fit(X)
    assert_allclose(model.covariances_, fitted.covariances_, atol=1e-10)
    assert_allclose(model.precisions_cholesky_, fitted.precisions_cholesky_, atol=1e-10)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 2e-5)])
def test_densities_are_scipys(overlapping, covariance_type, dtype, tolerance):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(overlapping())
    X = np.random.default_rng(1).normal(size=(333, 5)) * np.geomspace(0.1, 3, 333)[:, None]
    X = X.astype(dtype)
    parts = zip(model.means_, matrices(model), strict=True)
    joint = np.log(model.weights_) + np.array([multivariate_normal(*p).logpdf(X) for p in parts]).T
    lazy = da.from_array(X, (100, 2))
    assert_allclose(model.score_samples(lazy).compute(), logsumexp(joint, axis=1), rtol=tolerance)
    assert_allclose(model.predict_proba(lazy).compute(), softmax(joint, axis=1), atol=tolerance)
    assert_array_equal(model.predict(X), joint.argmax(axis=1))


def test_samples_follow_the_model(overlapping, covariance_type):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0)
    X, labels = model.fit(overlapping() * [1, 2, 1, 0.5, 1]).sample(200_000)
    assert_allclose(np.bincount(labels) / len(X), model.weights_, atol=0.005)
    for j, covariance in enumerate(matrices(model)):
        assert_allclose(X[labels == j].mean(axis=0), model.means_[j], atol=0.05)
        assert_allclose(np.cov(X[labels == j].T), covariance, atol=0.03 * covariance.max())


@unconverged
def test_pen_digits_fit_is_scikit_learns(dataset, start_at, covariance_type):
    X = dataset("pendigits")["X"].astype(np.float64)
    start = start_at(X[:10], covariance_type, variance=900, reg_covar=0.1) | {"max_iter": 8}
    assert_same_fit(GaussianMixture(**start).fit(X), reference.GaussianMixture(**start).fit(X))
