import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.datasets import load_wine
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from daskweak.cluster import KMeans
from daskweak.linear_model import LinearClassifier
from daskweak.multilabel import BinaryRelevance
from daskweak.semi_supervised import LabelPropagation
from daskweak.tables import TableEncoder, out_of_fold


@pytest.mark.parametrize("kind", ["array", "lazy", "frame"])
def test_it_equals_scikit_learn_on_the_same_folds(kind):
    X, y = load_wine(return_X_y=True)
    X, model = X[:, :3], LinearClassifier()
    labelled = np.arange(len(y)) % 4 > 0
    given = {"array": X, "lazy": da.from_array(X, (50, -1)), "frame": pd.DataFrame(X)}[kind]
    model = make_pipeline(TableEncoder(), model) if kind == "frame" else model
    found = out_of_fold(model, given, np.where(labelled, y, None), n_splits=3)

    X, y, table = X[labelled], y[labelled], found.predictions
    assert_array_equal(table["row"], np.flatnonzero(labelled))
    folds = PredefinedSplit(table["fold"])
    chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    assert_allclose(table[["score_0", "score_1", "score_2"]], chances, atol=1e-3)
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, chances, multi_class="ovr"), 1e-3)
    assert found.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(y, chances.argmax(axis=1))
    )
    assert found.majority_baseline == np.bincount(y).max() / len(y)
    assert_allclose(found.per_fold["accuracy"], (table["label"] == y).groupby(table["fold"]).mean())


@pytest.mark.parametrize("model", [KNeighborsClassifier(1), LabelPropagation()])
def test_no_label_leaks_from_a_row_or_its_group(model):
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 4
    X = rng.normal(size=(150, 5))[groups] + 0.01 * rng.normal(size=(600, 5))
    y = rng.integers(2, size=150)[groups]
    assert out_of_fold(model, X, y, n_splits=3).accuracy > 0.8
    assert out_of_fold(model, X, y, groups=groups, n_splits=3).accuracy < 0.62


def test_sets_of_labels_are_judged_one_by_one():
    X = np.random.default_rng(0).normal(size=(150, 3))
    Y = pd.DataFrame({"sea": X[:, 0] + X[:, 2] > 0, "sky": X[:, 1] + X[:, 2] > 1}).astype(int)
    found = out_of_fold(BinaryRelevance(), X[:, :2], Y, n_splits=3)
    table = found.predictions
    assert_array_equal(table[["given_sea", "given_sky"]], Y)
    assert found.auc == pytest.approx(metrics.roc_auc_score(Y, table[["score_sea", "score_sky"]]))
    assert found.accuracy == pytest.approx(1 - metrics.hamming_loss(Y, table[["sea", "sky"]]))


def test_what_cannot_be_validated_is_refused():
    X = np.arange(20.0)[:, None]
    with pytest.raises(ValueError, match="KMeans is no classifier"):
        out_of_fold(KMeans(), X, np.arange(20) % 2)
    with pytest.raises(ValueError, match="class 'rare' has 2"):
        out_of_fold(LinearClassifier(), X, ["rare"] * 2 + ["common"] * 18)


def test_a_cluster_holds_out_rows_that_all_lie_in_one_block(cluster):
    kind = np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, 2)) + 20 * kind[:, None]
    y = da.from_array(np.where(np.arange(120) < 12, kind, -1), 50)
    found = out_of_fold(LabelPropagation(), da.from_array(X, (50, 2)), y, n_splits=2).predictions
    assert found[["row", "label"]].values.tolist() == [[row, row % 2] for row in range(12)]
