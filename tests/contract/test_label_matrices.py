"""Every multi-label estimator takes a matrix of labels in any form, and answers with one."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import accuracy_score, hamming_loss
from sklearn.model_selection import cross_val_score

import daskweak

pytestmark = pytest.mark.subjects(multilabel=True)

NAMES = ["sea", "sky", "wet"]


@pytest.fixture
def Y(truth):
    """Labels that overlap."""
    return np.array([[1, 0, 1], [0, 1, 1], [0, 1, 0]], np.int8)[truth]


def test_answers_with_a_matrix(subject, X, Y):
    model, inputs, labels = subject.fit(X, Y), subject.inputs(X), subject.per_sample(Y)
    predicted, scores = model.predict(inputs), model.decision_function(inputs)
    assert model.multilabel_
    assert predicted.dtype == Y.dtype
    assert predicted.shape == scores.shape == labels.shape
    assert hamming_loss(labels, predicted) < 0.02
    assert predicted[scores > 0].all()
    others = np.roll(labels, 1, axis=0)
    assert model.score(inputs, others) == pytest.approx(accuracy_score(others, predicted))
    if hasattr(model, "predict_proba"):
        assert_array_equal(model.predict_proba(inputs) > 0.5, predicted)


@pytest.mark.usefixtures("several_blocks")
def test_any_container_gives_the_same_result(subject, X, Y):
    inputs, labels = subject.inputs(da.from_array(X, (170, -1))), subject.per_sample(Y)
    expected = subject.fit(X, Y).decision_function(subject.inputs(X))
    frame = pd.DataFrame(labels, columns=NAMES)
    for given in (
        (labels > 0).tolist(),
        sparse.csr_matrix(labels),
        da.from_array(labels, (70, 2)),
        frame.astype("boolean"),
        dd.from_pandas(frame, npartitions=3),
    ):
        model = subject.make().fit(inputs, given)
        assert_allclose(model.decision_function(inputs), expected, rtol=1e-6, atol=1e-6)
        assert model.classes_.tolist() == (NAMES if hasattr(given, "columns") else [0, 1, 2])
    assert model.score(inputs, frame[NAMES[::-1]]) == model.score(inputs, labels) > 0.95


def test_labels_that_never_vary_are_predicted_so(subject, X, Y):
    wider = np.column_stack([np.zeros(len(Y)), Y, np.ones(len(Y))])
    model, inputs = subject.fit(X, wider), subject.inputs(X)
    assert np.isfinite(model.decision_function(inputs)).all()
    assert (model.predict(inputs)[:, [0, -1]] == [0, 1]).all()


def test_one_label_is_a_matrix_too(subject, X, Y):
    inputs = subject.inputs(X)
    assert subject.fit(X, Y[:, :1]).predict(inputs).shape == subject.per_sample(Y[:, :1]).shape


def test_survives_save_and_load(subject, X, Y, tmp_path):
    labels, inputs = pd.DataFrame(subject.per_sample(Y), columns=NAMES), subject.inputs(X)
    model = subject.make().fit(inputs, labels)
    daskweak.save(model, tmp_path / "model")
    loaded = daskweak.load(tmp_path / "model")
    assert_array_equal(loaded.predict(inputs), model.predict(inputs), strict=True)
    assert loaded.classes_.tolist() == NAMES
    assert "skops" not in (tmp_path / "model" / "model.json").read_text()


def test_works_in_model_selection(subject, X, Y):
    inputs, labels = subject.inputs(X), subject.per_sample(Y)
    for scoring in ("f1_micro", "roc_auc"):
        scores = cross_val_score(
            subject.make(), inputs, labels, cv=2, scoring=scoring, error_score="raise"
        )
        assert scores.min() > 0.95


def test_a_bad_matrix_is_named(subject, X, Y):
    inputs, labels = subject.inputs(X), subject.per_sample(Y)
    for bad, message in [
        (2 * labels - 1, r"-1 in column \d, .* y > 0"),
        (da.from_array(np.where(labels, np.nan, 0)), "nan in column"),
        (labels[1:], "Give a row for each"),
        ([np.flatnonzero(row).tolist() for row in labels], "MultiLabelBinarizer"),
    ]:
        with pytest.raises(ValueError, match=message):
            subject.make().fit(inputs, bad)
