"""Every estimator's defaults follow the data; its weights and probabilities mean what they say."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e6), (1e-30, 0), (1e30, 0)])
def test_units_and_origin_do_not_matter(subject, X, y, scale, shift):
    moved = X * scale + shift
    expected = subject.predict(subject.fit(X, y), X)
    assert_array_equal(subject.predict(subject.fit(moved, y), moved), expected)


def test_float32_far_from_the_origin(subject, X, y):
    far = (X + 1e4).astype(np.float32)
    near = far - np.float32(1e4)
    expected = subject.predict(subject.fit(near, y), near)
    assert_array_equal(subject.predict(subject.fit(far, y), far), expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::UserWarning")
@pytest.mark.parametrize("distinct", [1, 3, 30])
def test_duplicate_rows_give_no_nan(subject, X, y, truth, distinct):
    originals = np.concatenate([np.flatnonzero(truth == code)[:10] for code in range(3)])
    copies = X[originals[(10 * truth + np.arange(len(X)) % max(distinct // 3, 1)) * (distinct > 1)]]
    results = subject.computed(subject.fit(copies, y), copies)
    assert all(np.isfinite(values).all() for values in results.values())
    if distinct == 3:
        assert adjusted_rand_score(subject.per_sample(truth), results["predict"]) == 1


def test_a_constant_column_changes_nothing(subject, X, y):
    wider = np.column_stack([X, np.full(len(X), 7.0)])
    expected = subject.predict(subject.fit(X, y), X)
    assert adjusted_rand_score(subject.predict(subject.fit(wider, y), wider), expected) > 0.98


@pytest.mark.subjects(weighted=True, takes_bags=False)
def test_a_weight_is_a_number_of_copies(subject, X, y):
    # A steep weight moves the optimum, so ignoring it would show.
    weights = np.where(X[:, 3] > 0, 5, np.arange(len(X)) % 2)
    fits = (X, y, weights), (X.repeat(weights, axis=0), y.repeat(weights), None), (X, y, None)
    models = [subject.exact().fit(*fit) for fit in fits]
    method = next(
        name
        for name in ("score_samples", "decision_function", "transform")
        if hasattr(models[0], name)
    )
    weighted, repeated, plain = (np.sort(getattr(m, method)(X).reshape(len(X), -1)) for m in models)
    assert_allclose(weighted, repeated, atol=1e-3)
    assert np.abs(weighted - plain).max() > 0.1


@pytest.mark.subjects(weighted=True)
@pytest.mark.parametrize("value", [-1.0, np.nan, 0.0])
def test_bad_weights_are_named(subject, X, y, value):
    with pytest.raises(ValueError, match="sample_weight"):
        subject.fit(X, y, sample_weight=subject.per_sample(np.full(len(X), value)))


def test_the_most_confident_rows_are_the_most_accurate(subject, truth, y):
    if not hasattr(subject.make(), "predict_proba"):
        pytest.skip("no probabilities")
    rng = np.random.default_rng(1)
    gap = 1.25 if subject.takes_bags else 2.5  # a bag's mean has half the noise of a row
    X, new = (gap * np.eye(3, 4)[truth] + rng.normal(size=(len(truth), 4)) for _ in range(2))
    model = subject.fit(X, y)
    probabilities, predicted = (
        model.predict_proba(subject.inputs(new)),
        subject.predict(model, new),
    )
    assert probabilities.min() >= 0
    assert_allclose(probabilities.sum(axis=1), 1)
    labels = subject.per_sample(truth)
    meaning = np.array([np.bincount(labels[predicted == code]).argmax() for code in range(3)])
    right = (meaning[predicted] == labels)[np.argsort(probabilities.max(axis=1))]
    unsure, sure = np.array_split(right, 2)
    assert sure.mean() > max(unsure.mean() + 0.05, 0.95)
