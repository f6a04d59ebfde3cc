import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_digits, make_blobs, make_moons

from daskweak._algorithms.mixtures import class_search
from daskweak._algorithms.mixtures.covariances import COVARIANCE_TYPES
from daskweak._algorithms.mixtures.mixture import Components
from daskweak._algorithms.mixtures.regularisation import Regulariser
from daskweak.semi_supervised import MixtureClassifier

unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def few_labels(truth, each):
    y = np.full(len(truth), -1)
    for code in np.unique(truth):
        y[np.flatnonzero(truth == code)[:each]] = code
    return y


def error(model, X, y, truth):
    return np.mean((model.fit(X, y).transduction_ != truth)[y < 0])


def matrices(model):
    k, d = model.means_.shape
    covariances = model.covariances_
    if model.covariance_type_ in ("diag", "spherical"):
        covariances = covariances.reshape(k, -1, 1) * np.eye(d)
    return np.broadcast_to(covariances, (k, d, d))


def log_joint(model, X):
    parts = zip(model.weights_, model.means_, matrices(model), strict=True)
    return np.transpose([np.log(w) + multivariate_normal(m, S).logpdf(X) for w, m, S in parts])


@pytest.fixture(scope="module")
def overlapping():
    X, truth = make_blobs([300, 200, 100], 3, cluster_std=[3, 4, 2], random_state=0)
    return X, few_labels(truth, 25), truth


@pytest.fixture
def no_head_start(monkeypatch):
    monkeypatch.setattr(class_search, "_SAMPLE_STEPS", 1)


def test_without_unlabelled_weight_each_class_has_its_own_gaussian(overlapping):
    X, y, _ = overlapping
    model = MixtureClassifier(1, covariance_type="full", unlabelled_weight=0, reg_covar=0).fit(X, y)
    assert_allclose(model.weights_, 1 / 3)
    for code in range(3):
        assert_allclose(model.means_[code], X[y == code].mean(axis=0))
        assert_allclose(model.covariances_[code], np.cov(X[y == code].T, bias=True))


@unconverged
@pytest.mark.usefixtures("no_head_start")
@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_an_iteration_is_the_textbook_one(overlapping, kind):
    (X, y, _), eta = overlapping, 0.3
    settings = {"covariance_type": kind, "unlabelled_weight": eta, "reg_covar": 0, "tol": 0}
    before, after = (MixtureClassifier(2, max_iter=n, **settings).fit(X, y) for n in (1, 2))
    assert before.component_classes_.tolist() == [0, 0, 1, 1, 2, 2]

    allowed = (y[:, None] < 0) | (y[:, None] == before.component_classes_)
    joint, weights = np.where(allowed, log_joint(before, X), -np.inf), np.where(y < 0, eta, 1)
    shares = softmax(joint, axis=1) * weights[:, None]
    masses = shares.sum(axis=0)
    own = np.array([np.cov(X.T, aweights=column, bias=True) for column in shares.T])
    expected = {
        "full": own,
        "tied": np.average(own, axis=0, weights=masses),
        "diag": np.einsum("kff->kf", own),
        "spherical": np.einsum("kff->k", own) / 3,
    }
    assert_allclose(after.history_[-1], np.average(logsumexp(joint, axis=1), weights=weights))
    assert_allclose(after.weights_, masses / weights.sum())
    assert_allclose(after.means_, shares.T @ X / masses[:, None])
    assert_allclose(after.covariances_, expected[kind])


@unconverged
@pytest.mark.usefixtures("no_head_start")
@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize("reg_covar", ["auto", 3.0])
def test_the_likelihood_never_falls_whatever_the_ridge(overlapping, kind, reg_covar):
    X, y, _ = overlapping
    model = MixtureClassifier(3, covariance_type=kind, reg_covar=reg_covar, tol=0, max_iter=40)
    gains = np.diff(model.fit(X, y).history_)
    assert gains.min() > -1e-12
    assert gains.sum() > 1e-3


def test_probabilities_are_posteriors_and_given_labels_stay(overlapping):
    X, y, _ = overlapping
    model = MixtureClassifier(2).fit(X, y)
    expected = softmax(log_joint(model, X), axis=1) @ np.eye(3)[model.component_classes_]
    assert_allclose(model.predict_proba(X), expected, atol=1e-10)
    assert (expected.argmax(axis=1) != y)[y >= 0].any()
    assert_array_equal(model.transduction_, np.where(y < 0, expected.argmax(axis=1), y))


def test_an_empty_component_is_refilled_from_its_own_class():
    components = Components(
        np.array([100.0, 2, 0]), np.array([[0.0], [50], [9]]), np.array([[4.0], [1], [0]])
    )
    regulariser = Regulariser(
        COVARIANCE_TYPES["diag"], np.ones(1), np.zeros(1), np.array([0, 1, 1])
    )
    mixture, _ = regulariser.mixture(components)
    assert_allclose(mixture.means.ravel(), [0, 49.5, 50.5])


def test_finds_the_shares_of_unequal_classes_from_one_label_each():
    X, truth = make_blobs([1800, 150, 50], 10, cluster_std=3, random_state=1)
    model = MixtureClassifier().fit(X, few_labels(truth, 1))
    shares = np.bincount(model.component_classes_, model.weights_)
    assert_allclose(shares, [0.9, 0.075, 0.025], atol=0.005)


def test_curved_classes_get_several_components():
    X, truth = make_moons(1000, noise=0.07, random_state=0)
    y = few_labels(truth, 1)
    assert error(MixtureClassifier(), X, y, truth) < 0.01
    assert error(MixtureClassifier(1), X, y, truth) > 0.05


@pytest.fixture(scope="module")
def heavy_tailed():
    """The likeliest two Gaussians are the short rows and the long ones, whatever their classes."""
    rng, truth = np.random.default_rng(0), np.arange(1500) % 2
    X = rng.normal(size=(1500, 100)) * rng.lognormal(0, 0.2, (1500, 1)) + 0.3 * truth[:, None]
    return X, few_labels(truth, 20), truth


def test_a_mixture_that_misjudges_the_labels_gives_way_to_another_shape(heavy_tailed):
    model = MixtureClassifier(covariance_type="spherical")
    assert error(model, *heavy_tailed) < 0.2
    assert len(model.means_) > 2


def test_unlabelled_rows_count_less_if_no_shape_helps(heavy_tailed):
    model = MixtureClassifier(1, covariance_type="spherical", unlabelled_weight=1)
    assert error(model, *heavy_tailed) > 0.4
    assert error(model.set_params(unlabelled_weight="auto"), *heavy_tailed) < 0.25
    assert model.unlabelled_weight_ < 0.1


def test_more_rows_than_the_sample_take_few_passes_and_lose_no_label(monkeypatch):
    monkeypatch.setattr(class_search, "_SAMPLE_ROWS", 1000)
    X, truth = make_blobs(20_000, 5, centers=4, cluster_std=1, random_state=2)
    reads = []
    lazy = da.from_array(X, (-1, -1)).map_blocks(lambda X: reads.append(1) or X, meta=X[:0])
    with dask.config.set({"daskweak.memory-budget": 0}):
        model = MixtureClassifier().fit(lazy, few_labels(truth, 1))
    assert len(reads) <= 6
    assert np.mean(model.transduction_.compute() == truth) > 0.99


def test_noisy_round_classes(dataset):
    stored = dataset("ssl_g241c")
    X, truth = stored["X"], stored["y"]
    y = np.where(np.isin(np.arange(len(X)), stored["labeled_10"][0]), truth, -1)
    assert error(MixtureClassifier(), X, y, truth) < 0.15


def test_handwritten_digits_from_one_label_a_class(dataset):
    stored = dataset("mfeat")
    X, truth = stored["X"], stored["y"]
    y = few_labels(truth, 1)
    supervised = error(MixtureClassifier(unlabelled_weight=0), X, y, truth)
    assert error(MixtureClassifier(), X, y, truth) < supervised - 0.1


def test_one_digit_against_the_rest_beats_the_majority():
    X, digits = load_digits(return_X_y=True)
    truth, y = (digits == 8).astype(int), np.full(len(X), -1)
    known = np.random.default_rng(1).choice(len(X), 100, replace=False)
    y[known] = truth[known]
    assert error(MixtureClassifier(), X, y, truth) < 0.07
