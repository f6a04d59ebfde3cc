import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from daskweak._base import learners
from daskweak._base.learners import Learner
from daskweak._engine import open_rows
from daskweak.linear_model import LinearClassifier

rng = np.random.default_rng(0)
TRUTH = np.repeat([0, 1, 2], 500)
X = 3 * np.eye(3, 4)[TRUTH] + rng.normal(size=(1500, 4))
CODES = np.where(rng.random(1500) < 0.7, TRUTH, -1)
WEIGHTS = rng.integers(4, size=1500).astype(float)
KEPT = (CODES >= 0) & (WEIGHTS > 0)
CLASSES = np.array(["a", "b", "c"])


def rows_of(codes=CODES, weights=None, X=X):
    return open_rows(da.from_array(X, (200, -1)), codes, weights, effort=2000)


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(learners, "_MOST_ROWS", 400)


class Spy(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        self.given_ = X, y, sample_weight
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize(
    "estimator", [LinearClassifier(class_weight={"a": 3}), LogisticRegression(), GaussianNB()]
)
def test_equals_a_fit_on_the_rows_that_count(estimator):
    found = Learner(estimator, CLASSES, 0, np.array([2, 0])).fit(rows_of(weights=WEIGHTS))
    expected = clone(estimator).fit(X[KEPT][:, [2, 0]], CLASSES[CODES[KEPT]], WEIGHTS[KEPT])
    assert_allclose(found.probabilities(X), expected.predict_proba(X[:, [2, 0]]), atol=1e-8)
    assert_array_equal(CLASSES[found.codes(X)], expected.predict(X[:, [2, 0]]))


@pytest.mark.usefixtures("little_room")
@pytest.mark.parametrize("estimator", [LinearClassifier(tol=1e-12), GaussianNB(var_smoothing=0)])
def test_native_and_streaming_learners_see_every_row_once(estimator):
    found = Learner(estimator, CLASSES, 0).fit(rows_of(weights=WEIGHTS))
    expected = clone(estimator).fit(X[KEPT], CODES[KEPT], WEIGHTS[KEPT])
    assert_allclose(found.probabilities(X), expected.predict_proba(X), atol=1e-5)


@pytest.mark.usefixtures("little_room")
def test_streaming_survives_blocks_sorted_by_class_on_any_scheduler(cluster):
    learner = Learner(SGDClassifier("log_loss", alpha=0.01), CLASSES, 0)
    found = learner.fit(rows_of())
    assert found.estimator.t_ == np.count_nonzero(CODES >= 0) + 1
    assert np.mean(found.codes(X) == TRUTH) > 0.94


@pytest.mark.usefixtures("little_room")
def test_a_sample_is_bounded_and_keeps_preferred_rows_and_rare_classes():
    codes = np.where(np.arange(1500) < 1497, TRUTH % 2, 2)
    rows, preferred = rows_of(codes), np.arange(1500) % 50 == 0
    found = Learner(Spy(), CLASSES, 0).fit(rows, preferred=rows.aligned(preferred))
    given, y, weights = found.estimator.given_
    assert 400 <= len(given) < 410
    assert np.isin(X[preferred, 0], given[:, 0]).all()
    assert np.count_nonzero(y == "c") == 3
    assert weights.sum() == pytest.approx(1500, rel=0.15)


def test_a_start_saves_iterations_and_changes_nothing():
    learner = Learner(LinearClassifier(tol=1e-12), CLASSES, 0)
    cold = learner.fit(rows_of(TRUTH))
    warm = learner.fit(rows_of(TRUTH), start=learner.fit(rows_of()))
    assert warm.estimator.n_iter_ < cold.estimator.n_iter_
    assert_allclose(warm.probabilities(X), cold.probabilities(X), atol=1e-5)


@pytest.mark.parametrize("estimator", [LinearClassifier(), LinearSVC(), GaussianNB()])
@pytest.mark.parametrize("present", [[0, 2], [1]])
def test_a_class_without_rows_keeps_its_column(estimator, present):
    codes = np.where(np.isin(TRUTH, present), TRUTH, -1)
    found = Learner(estimator, CLASSES, 0).fit(rows_of(codes))
    assert found.probabilities(X).shape == found.scores(X).shape == (1500, 3)
    assert_allclose(found.probabilities(X).sum(axis=1), 1)
    assert np.mean((found.codes(X) == codes)[codes >= 0]) > 0.95


def test_a_pipeline_gets_weights_and_seeds():
    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(3))
    first, again, other, unweighted = (
        Learner(pipeline, CLASSES, seed).fit(rows_of(weights=weights)).probabilities(X)
        for seed, weights in [(0, WEIGHTS), (0, WEIGHTS), (1, WEIGHTS), (0, 1.0 * KEPT)]
    )
    assert_array_equal(first, again)
    assert (first != other).any()
    assert (first != unweighted).any()
    assert pipeline[-1].random_state is None


def test_sparse_rows_work_or_are_refused_by_name():
    rows = open_rows(sparse.csr_array(X), CODES)
    found = Learner(SVC(), np.array([0.5, 1.5, 2.5]), 0).fit(rows)
    assert np.mean(found.codes(sparse.csr_array(X)) == TRUTH) > 0.95
    with pytest.raises(ValueError, match="GaussianNB does not support sparse"):
        Learner(GaussianNB(), CLASSES, 0).fit(rows)
