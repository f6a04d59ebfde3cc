import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import daskweak
from benchmarks.data import few_labels
from daskweak.cluster import KMeans
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import LabelPropagation, LabelSpreading, suggest_labels
from tests.graphs.samples import X, accuracy, truth, y


@pytest.fixture(scope="module")
def model():
    return LabelSpreading().fit(X, y)


def test_suggestions_are_unlabelled_not_the_surest_and_in_the_classes_proportions(model):
    rows = suggest_labels(model, X, 15)
    best = np.sort(model.predict_proba(X), axis=1)
    margins = best[:, -1] - best[:, -2]
    assert len(set(rows)) == 15
    assert (y[rows] < 0).all()
    classes = model.predict(X)
    for row in rows:
        assert margins[row] <= np.quantile(margins[(classes == classes[row]) & (y < 0)], 0.75)
    assert abs(np.bincount(classes[rows]) - 15 * np.bincount(classes) / len(X)).max() < 1


def test_each_group_without_a_label_gets_one():
    sizes, centers = [1200, 1200, 150, 400, 250], 50 * np.eye(5)
    rows, groups = make_blobs(sizes, centers=centers, shuffle=False, random_state=0)
    model = LabelPropagation("knn").fit(rows, np.where(groups < 2, few_labels(groups, 1), -1))
    assert set(groups[suggest_labels(model, rows, 8)]) == set(range(5))


def test_all_unlabelled_rows_can_be_had_and_no_more(model):
    assert_array_equal(np.sort(suggest_labels(model, X, 488)), np.flatnonzero(y < 0))
    with pytest.raises(ValueError, match="more than the 488 rows of X without a label"):
        suggest_labels(model, X, 489)


def test_copies_come_last(model):
    rows = suggest_labels(model, np.tile(X[20:25], (30, 1)), 8)
    assert len(set(rows)) == 8
    assert set(rows[:5] % 5) == set(range(5))


@pytest.mark.usefixtures("blocks")
def test_any_form_of_x_gives_the_same_rows(model):
    expected, frame = suggest_labels(model, X, 9), pd.DataFrame(X, columns=list("abc"))
    lazy = da.from_array(X, ((0, 1, 299, 200), 2))
    for rows, labels in (lazy, da.from_array(y, 77)), (frame, y), (build_graph(X), y):
        assert_array_equal(suggest_labels(LabelSpreading().fit(rows, labels), rows, 9), expected)


def test_on_a_cluster(model, cluster):
    lazy = da.from_array(X, (200, -1))
    fit = LabelSpreading().fit(lazy, da.from_array(y, 200))
    assert_array_equal(suggest_labels(fit, lazy, 9), suggest_labels(model, X, 9))


def test_a_users_own_graph_and_sparse_rows():
    for kernel, rows in ("precomputed", build_graph(X).to_scipy()), ("auto", sparse.csr_array(X)):
        chosen = suggest_labels(LabelPropagation(kernel).fit(rows, y), rows, 6)
        assert len(set(chosen)) == 6
        assert (y[chosen] < 0).all()


def test_any_classifier_serves():
    known = np.arange(len(X)) < 250
    svm = make_pipeline(StandardScaler(), LinearSVC()).fit(X[known], truth[known] == 0)
    rows = suggest_labels(svm, X, 10, labelled=known)
    assert not known[rows].any()
    assert np.median(abs(svm.decision_function(X[rows]))) < np.median(abs(svm.decision_function(X)))


def test_a_pipeline_may_start_from_text():
    texts = [f"{word} {i} film" for i in range(10, 30) for word in ("good", "dull")]
    labels = np.r_[0, 1, 0, 1, np.full(36, -1)]
    model = make_pipeline(TfidfVectorizer(), LabelPropagation()).fit(texts, labels)
    assert (labels[suggest_labels(model, texts, 30)] == -1).all()


def test_a_saved_model_never_suggests_a_labelled_row(model, tmp_path):
    daskweak.save(model, tmp_path / "small")
    assert (y[suggest_labels(daskweak.load(tmp_path / "small"), X, 480)] < 0).all()
    daskweak.save(LabelSpreading().fit(da.asarray(X), da.asarray(y)), tmp_path / "large")
    with pytest.raises(ValueError, match="Pass labelled="):
        suggest_labels(daskweak.load(tmp_path / "large"), X, 5)


def test_bad_arguments_are_named(model):
    with pytest.raises(NotFittedError):
        suggest_labels(LabelPropagation(), X, 3)
    with pytest.raises(ValueError, match="'n' parameter"):
        suggest_labels(model, X, 0)
    with pytest.raises(ValueError, match="labelled must be True or False"):
        suggest_labels(model, X, 3, labelled=y)
    with pytest.raises(ValueError, match="predict_proba or decision_function"):
        suggest_labels(KMeans(2).fit(X), X, 3)


def test_suggested_digits_teach_more_than_random_ones():
    rows, digits = load_digits(return_X_y=True)
    graph, gains = build_graph(rows), []
    for seed in range(10):
        first = few_labels(digits, 1, seed)
        suggested = suggest_labels(LabelPropagation().fit(graph, first), graph, 10)
        random = np.random.default_rng(seed).choice(np.flatnonzero(first < 0), 10, replace=False)
        scores = []
        for asked in suggested, random:
            labels = first.copy()
            labels[asked] = digits[asked]
            scores.append(accuracy(LabelPropagation().fit(graph, labels), digits, labels))
        gains.append(scores[0] - scores[1])
    assert np.mean(gains) > 0.02
