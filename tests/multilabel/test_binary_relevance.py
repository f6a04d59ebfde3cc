import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import hamming_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import daskweak
from daskweak.linear_model import LinearClassifier
from daskweak.multilabel import BinaryRelevance


@pytest.mark.usefixtures("small_blocks")
def test_equals_one_against_the_rest(tagged):
    X, Y = tagged
    logistic = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    oracle = make_pipeline(StandardScaler(), OneVsRestClassifier(logistic)).fit(X, Y)
    model = BinaryRelevance().fit(da.from_array(X, (130, -1)), Y)
    assert_allclose(model.predict_proba(X), oracle.predict_proba(X), atol=1e-3)
    exact = BinaryRelevance(LinearClassifier(tol=1e-16)).fit(X, Y)
    assert_allclose(exact.decision_function(X), oracle.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    "params",
    [
        {"C": 0.1, "class_weight": "balanced"},
        {"standardize": False, "fit_intercept": False, "class_weight": {1: 3}},
        {"loss": "squared_hinge"},
    ],
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_equals_the_linear_classifier_of_each_label(tagged, params, container):
    X, Y, weights = container(tagged[0] - 49), tagged[1], np.arange(500) % 3
    linear = LinearClassifier(tol=1e-16, **params)
    expected = [linear.fit(X, y, weights).decision_function(X) for y in Y.T]
    found = BinaryRelevance(linear).fit(X, Y, weights).decision_function(X)
    assert_allclose(found.T, expected, atol=1e-5)


def test_wide_sparse_rows_of_rare_words():
    rng = np.random.default_rng(0)
    X = sparse.random_array((400, 600), density=0.03, format="csr", rng=rng)
    Y, linear = X @ rng.normal(size=(600, 2)) > 0.5, LinearClassifier(tol=1e-14)
    expected = [linear.fit(X, y).coef_[0] for y in Y.T]
    assert_allclose(BinaryRelevance(linear).fit(X, Y).coef_, expected, atol=1e-5)


def test_many_labels_take_the_passes_of_one():
    rng, reads = np.random.default_rng(0), []
    X = rng.normal(size=(20_000, 5))
    Y = X @ rng.normal(size=(5, 20)) + rng.logistic(size=(20_000, 20)) > np.linspace(0, 6, 20)
    lazy = da.from_array(X).map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    with dask.config.set({"daskweak.memory-budget": 0}):
        model = BinaryRelevance().fit(lazy, Y)
    assert len(reads) == 3 + model.n_iter_ < 15
    rarest = LinearClassifier(tol=1e-14).fit(X, Y[:, -1])
    assert_allclose(model.coef_[-1], rarest.coef_[0], atol=2e-3)


@pytest.mark.parametrize("learner", [GaussianNB(), make_pipeline(StandardScaler(), SVC())])
def test_any_classifier_and_a_constant_label(tagged, learner, tmp_path):
    X, Y = tagged
    model = BinaryRelevance().fit(X, Y).set_params(estimator=learner)
    daskweak.save(model.fit(X, np.column_stack([Y, np.ones(500, int)])), tmp_path / "model")
    predicted = daskweak.load(tmp_path / "model").predict(X)
    assert_array_equal(predicted[:, :-1], OneVsRestClassifier(learner).fit(X, Y).predict(X))
    assert predicted[:, -1].all()
    assert len(model.estimators_) == 5
    assert not hasattr(model, "coef_")


def test_emotions(dataset):
    data = dataset("multilabel_emotions")
    X, Y, test = data["X"], data["y"], data["is_test"]
    assert hamming_loss(Y[test], BinaryRelevance().fit(X[~test], Y[~test]).predict(X[test])) < 0.23
