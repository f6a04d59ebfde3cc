import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import semi_supervised
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from daskweak.linear_model import LinearClassifier
from daskweak.semi_supervised import SelfTrainingClassifier

rng = np.random.default_rng(0)
TRUTH = np.arange(300) % 3
X = 2.2 * np.eye(3, 4)[TRUTH] + rng.normal(size=(300, 4))
Y = np.where(np.arange(300) < 15, TRUTH, -1)


@pytest.mark.filterwarnings("ignore:k_best is larger")
@pytest.mark.parametrize("lazy", [False, True], ids=["numpy", "dask"])
@pytest.mark.parametrize(
    ("learner", "params", "ending"),
    [
        (LinearClassifier(tol=1e-14), {"threshold": 0.9, "max_iter": 3}, "max_iter"),
        (LogisticRegression(), {"threshold": 0.75, "max_iter": None}, "no_change"),
        (GaussianNB(var_smoothing=0.5), {"criterion": "k_best", "k_best": 7}, "max_iter"),
        (LogisticRegression(), {"criterion": "k_best", "k_best": 100}, "all_labeled"),
        (GaussianNB(), {"criterion": "threshold", "max_iter": 0}, "max_iter"),
    ],
)
def test_equals_scikit_learn(learner, params, ending, lazy, small_blocks):
    expected = semi_supervised.SelfTrainingClassifier(learner, **params).fit(X, Y)
    found = SelfTrainingClassifier(learner, **params).fit(da.from_array(X, 70) if lazy else X, Y)
    assert found.termination_condition_ == expected.termination_condition_ == ending
    assert found.n_iter_ == expected.n_iter_
    assert_array_equal(found.labeled_iter_, expected.labeled_iter_)
    labels = np.where(expected.labeled_iter_ < 0, expected.predict(X), expected.transduction_)
    assert_array_equal(found.transduction_, labels)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-6)
    assert_array_equal(found.estimator_.predict(X), expected.predict(X))


def test_a_learner_without_probabilities_ranks_by_its_scores():
    model = SelfTrainingClassifier(LinearSVC(), k_best=1, max_iter=1).fit(X, Y)
    scores = LinearSVC().fit(X[:15], Y[:15]).decision_function(X[15:])
    surest = 15 + np.argmin(np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1))
    assert np.flatnonzero(model.labeled_iter_ == 1).tolist() == [surest]
    assert not hasattr(model, "predict_proba")
    assert_allclose(model.decision_function(X), model.estimator_.decision_function(X))
    with pytest.raises(ValueError, match="LinearSVC has no predict_proba"):
        model.set_params(criterion="threshold").fit(X, Y)


def test_two_classes_have_one_score():
    model = SelfTrainingClassifier().fit(X, np.minimum(Y, 1))
    assert_allclose(model.decision_function(X), model.estimator_.decision_function(X))


def test_adopted_labels_outlive_the_cluster(cluster, small_blocks):
    model = SelfTrainingClassifier(threshold=0.8, max_iter=2)
    expected = model.fit(X, Y).labeled_iter_
    lazy = model.fit(da.from_array(X, (100, -1)), Y).labeled_iter_
    assert_array_equal(lazy.compute(scheduler="synchronous"), expected)
