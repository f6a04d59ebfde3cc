import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from daskweak.linear_model import LinearClassifier

both_losses = pytest.mark.parametrize("loss", ["log", "squared_hinge"])
two_or_more = pytest.mark.parametrize("n_classes", [2, 4])


def problem(n_classes, n_rows=400, n_features=6, seed=0):
    """Labels drawn from a softmax model."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    scores = X @ rng.normal(size=(n_features, n_classes)) * 2 / np.sqrt(n_features)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def distorted(X):
    """The same information in correlated columns of very different scales, far from the origin."""
    rng, d = np.random.default_rng(1), X.shape[1]
    return X @ (rng.normal(size=(d, d)) + 2) * np.logspace(-3, 3, d) + 50


def word_counts(n_classes, n_rows=2000, n_words=8000, length=60):
    """Documents whose classes each bend Zipf's law a little."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    shares = np.exp(0.5 * rng.normal(size=(n_classes, n_words))) / np.arange(1, n_words + 1)
    shares /= shares.sum(axis=1, keepdims=True)
    return sparse.vstack([sparse.csr_array(rng.multinomial(length, shares[[c]])) for c in y]), y


def exact(loss, **options):
    return LinearClassifier(loss, tol=1e-20, **options)


def reference(loss, **options):
    if loss == "log":
        return LogisticRegression(solver="newton-cholesky", tol=1e-13, **options)
    # liblinear penalises the intercept by the inverse square of this scale.
    return LinearSVC(dual=False, tol=1e-13, intercept_scaling=300, max_iter=10**5, **options)


def assert_same_model(model, other, tolerance):
    assert_allclose(model.coef_, other.coef_, atol=tolerance, rtol=0)
    assert_allclose(model.intercept_, other.intercept_, atol=tolerance, rtol=0)


@both_losses
@two_or_more
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_it_finds_scikit_learns_optimum(loss, n_classes, fit_intercept):
    X, y = problem(n_classes)
    X = X * [1, 2, 0.5, 1, 3, 1] + 0.5
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    options = {"C": 0.3, "fit_intercept": fit_intercept}
    model = exact(loss, standardize=False, **options).fit(X, y, weights)
    expected = reference(loss, **options).fit(X, y, weights)
    assert_same_model(model, expected, 1e-8 if loss == "log" else 1e-5)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-4)
    assert_array_equal(model.predict(X), expected.predict(X))


@two_or_more
def test_standardizing_equals_a_scaler_in_front(n_classes):
    X, y = problem(n_classes)
    X = distorted(X)
    Z = StandardScaler().fit_transform(X)
    expected = reference("log").fit(Z, y)
    model = exact("log").fit(X, y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(Z), atol=1e-8)
    objective = log_loss(y, expected.predict_proba(Z), normalize=False)
    assert model.history_[-1] == pytest.approx(objective + np.sum(expected.coef_**2) / 2)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}])
def test_class_weights_are_scikit_learns(class_weight):
    X, y = problem(3)
    model = exact("log", standardize=False, class_weight=class_weight).fit(X, y)
    assert_same_model(model, reference("log", class_weight=class_weight).fit(X, y), 1e-8)


@both_losses
@two_or_more
def test_a_weight_is_so_many_copies(loss, n_classes):
    X, y = problem(n_classes)
    copies = np.random.default_rng(0).integers(0, 4, len(y))
    X[copies == 0] = 1e12
    weighted = exact(loss, class_weight="balanced").fit(X, y, copies)
    repeated = exact(loss, class_weight="balanced").fit(X.repeat(copies, 0), y.repeat(copies))
    assert_same_model(weighted, repeated, 1e-9)
    assert_allclose(weighted.predict_proba(X[copies > 0]), repeated.predict_proba(X[copies > 0]))


@both_losses
@pytest.mark.parametrize("chunks", [((0, 1, 399), -1), (37, 4)])
def test_chunking_does_not_change_a_default_fit(loss, chunks):
    X, y = problem(3)
    order = np.argsort(y)
    X, y = X[order], y[order]
    whole = LinearClassifier(loss).fit(X, y)
    with dask.config.set({"daskweak.block-size": "2 KiB", "daskweak.memory-budget": 0}):
        split = LinearClassifier(loss).fit(da.from_array(X, chunks), da.from_array(y, 150))
    assert_same_model(split, whole, 1e-10)


@both_losses
def test_samples_depend_on_neither_blocks_nor_scheduler(loss):
    X, y = problem(3, n_rows=40_000)
    threaded = LinearClassifier(loss).fit(X, y)
    with dask.config.set(scheduler="sync"):
        assert_same_model(LinearClassifier(loss).fit(X, y), threaded, 0)
        with dask.config.set({"daskweak.block-size": "100 KiB"}):
            assert_same_model(LinearClassifier(loss).fit(X, y), threaded, 1e-10)


@both_losses
@two_or_more
@pytest.mark.parametrize("n_features", [8, 300])
def test_sparse_rows_equal_dense_ones(loss, n_classes, n_features):
    X, y = problem(n_classes, n_features=n_features)
    X[np.abs(X) < 1] = 0
    X[:, 0], X[:, 1] = 0, 0.1
    blocks = da.from_array(X, (150, -1)).map_blocks(sparse.csr_array)
    with dask.config.set({"daskweak.block-size": "100 KiB"}):
        model = exact(loss, C=0.01).fit(blocks, y)
    expected = exact(loss, C=0.01).fit(X, y)
    assert_same_model(model, expected, 1e-8)
    assert_allclose(model.predict_proba(blocks).compute(), expected.predict_proba(X), atol=1e-7)


@both_losses
@two_or_more
def test_unscaled_correlated_columns_take_few_passes(loss, n_classes):
    X, y = problem(n_classes, n_rows=60_000, n_features=12)
    X = distorted(X)
    model = LinearClassifier(loss).fit(X, y)
    assert model.n_iter_ <= 4
    assert model.history_[-1] == pytest.approx(exact(loss).fit(X, y).history_[-1], rel=1e-6)


@both_losses
def test_a_rare_class_and_rare_columns_reach_the_optimum(loss):
    X, y = problem(2, n_rows=60_000)
    rare = np.zeros((len(X), 5))
    rare[np.arange(100, 130), np.arange(30) % 5] = 1
    y[:6], X[:6] = 2, X[:6] + 3
    X = np.hstack([X, rare])
    model = LinearClassifier(loss).fit(X, y)
    assert model.n_iter_ <= 50
    assert model.history_[-1] == pytest.approx(exact(loss).fit(X, y).history_[-1], rel=1e-6)


@both_losses
@two_or_more
@pytest.mark.parametrize("tfidf", [True, False])
def test_defaults_are_quick_and_accurate_on_text(loss, n_classes, tfidf):
    X, y = word_counts(n_classes)
    X = TfidfTransformer().fit_transform(X) if tfidf else X
    model = LinearClassifier(loss).fit(X[:1000], y[:1000])
    peer = LogisticRegression(solver="newton-cg") if loss == "log" else LinearSVC(random_state=0)
    peer.fit(X[:1000], y[:1000])
    assert model.n_iter_ <= 60
    assert model.score(X[1000:], y[1000:]) >= peer.score(X[1000:], y[1000:]) - 0.02


@both_losses
def test_a_measurement_beside_text_still_counts(loss):
    words, _ = word_counts(2)
    income = np.random.default_rng(1).normal(50_000, 10_000, size=(words.shape[0], 1))
    X, y = sparse.hstack([words, income], format="csr"), income[:, 0] > 50_000
    assert LinearClassifier(loss).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.94


def test_an_outlier_does_not_make_a_column_rare():
    X, y = problem(2)
    X[0] = 100
    expected = reference("log").fit(Z := StandardScaler().fit_transform(X), y)
    assert_allclose(exact("log").fit(X, y).predict_proba(X), expected.predict_proba(Z), atol=1e-8)


@pytest.mark.usefixtures("small_blocks")
def test_rarity_depends_on_neither_storage_nor_units_nor_weights():
    X, y = word_counts(2, n_rows=200, n_words=400, length=10)
    copies = np.random.default_rng(0).integers(0, 3, len(y))
    moved = X.toarray() * np.linspace(-3, 5, 400) + 100
    weighted = exact("log").fit(X, y, copies)
    repeated = exact("log").fit(moved.repeat(copies, 0), y.repeat(copies))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(moved), atol=1e-7)


@both_losses
def test_it_converges_on_separable_rows_without_rising(loss):
    X, y = load_digits(return_X_y=True)
    model = LinearClassifier(loss).fit(X[:600], y[:600])
    assert model.converged_
    assert np.all(np.diff(model.history_) <= 0)
    assert model.score(X[:600], y[:600]) > 0.99


@both_losses
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 2**14)])
def test_float32_may_have_any_scale_and_origin(loss, scale, shift):
    X, y = problem(3)
    X = np.round(X * 64) / 64  # still exact after the shift
    moved = (X * scale + shift).astype(np.float32)
    expected = LinearClassifier(loss).fit(X, y).decision_function(X)
    found = LinearClassifier(loss).fit(moved, y).decision_function(moved)
    assert_allclose(found, expected, atol=1e-5)


@both_losses
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.usefixtures("small_blocks")
def test_constant_columns_get_no_coefficient(loss, standardize):
    X, y = problem(3)
    padded = np.column_stack([X, np.zeros(len(X)), np.full(len(X), 1e9 / 7)])
    model = exact(loss, standardize=standardize).fit(padded, y)
    expected = exact(loss, standardize=standardize).fit(X, y)
    assert not model.coef_[:, -2:].any()
    assert_allclose(model.decision_function(padded), expected.decision_function(X), atol=1e-9)


@two_or_more
def test_the_hinges_probabilities_are_about_as_good_as_the_true_models(n_classes):
    X, y = problem(n_classes, n_rows=8000)
    hinge, log = (
        LinearClassifier(loss).fit(X[:4000], y[:4000]) for loss in ("squared_hinge", "log")
    )
    X, y = X[4000:], y[4000:]
    probabilities = hinge.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), hinge.predict(X))
    assert log_loss(y, probabilities) < 1.03 * log_loss(y, log.predict_proba(X))


def test_labels_may_be_text():
    X, y = problem(3)
    names = np.array(["pear", "apple", "fig"])
    predicted = LinearClassifier().fit(X, names[y]).predict(da.from_array(X, 100))
    assert_array_equal(predicted.compute(), names[LinearClassifier().fit(X, y).predict(X)])


def test_too_few_iterations_warn():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = LinearClassifier(max_iter=1).fit(*problem(3))
    assert (model.n_iter_, model.converged_) == (1, False)


def test_one_class_is_refused():
    X, y = problem(2)
    with pytest.raises(ValueError, match="only one class, 0,"):
        LinearClassifier().fit(X, np.zeros_like(y))
    with pytest.raises(ValueError, match="only one class, 1,"):
        LinearClassifier().fit(X, y, sample_weight=y)


def test_a_mistyped_class_weight_is_refused():
    with pytest.raises(ValueError, match=r"names '1', but the classes of y are \[0, 1\]"):
        LinearClassifier(class_weight={"1": 5}).fit(*problem(2))
