import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

from daskweak.model_selection import SemiSupervisedKFold
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import LabelPropagation

X, TRUTH = make_blobs(300, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
HAS_LABEL = np.arange(300) % 5 == 2
Y = np.where(HAS_LABEL, TRUTH, -1)
NAMES = np.where(HAS_LABEL, np.array(["a", "b", "c"], object)[TRUTH], None)
GROUPS = np.arange(300) // 25


def held_out(cv, y, groups=None):
    return [test.tolist() for _, test in cv.split(X, y, groups)]


def by_hand(folds):
    """Each fold's accuracy over its labelled rows."""
    return [
        np.mean(LabelPropagation().fit(X[train], Y[train]).predict(X[test]) == TRUTH[test])
        for train, test in folds
    ]


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 1}])
def test_folds_are_stratified_over_the_labelled_rows(options):
    labelled = np.flatnonzero(HAS_LABEL)
    expected = StratifiedKFold(4, **options).split(labelled, Y[labelled])
    folds = SemiSupervisedKFold(4, **options).split(X, Y)
    for (train, test), (_, among) in zip(folds, expected, strict=True):
        assert_array_equal(test, labelled[among])
        assert train.tolist() == [row for row in range(300) if row not in test]


@pytest.mark.parametrize(
    ("y", "unlabelled"),
    [
        (Y.tolist(), "auto"),
        (np.where(HAS_LABEL, TRUTH, np.nan), None),
        (np.where(HAS_LABEL, TRUTH, 9), 9),
        (pd.Series(NAMES, index=np.arange(300)[::-1]), "auto"),
        (pd.Series(Y, dtype="Int64").mask(~HAS_LABEL), "auto"),
        (da.from_array(Y, 70), "auto"),
        (dd.from_pandas(pd.Series(NAMES), npartitions=3), "auto"),
    ],
    ids=["list", "nan", "marker", "pandas", "nullable", "dask", "dask-series"],
)
def test_every_kind_of_y_gives_the_same_folds(y, unlabelled):
    cv = SemiSupervisedKFold(3, unlabelled=unlabelled)
    with dask.config.set({"daskweak.block-size": "1 KiB"}):
        folds, hidden = held_out(cv, y), list(cv.split_labels(y))
    assert folds == held_out(SemiSupervisedKFold(3), Y)

    train, test = hidden[0]
    assert isinstance(train, da.Array) == isinstance(test, da.Array) == dask.is_dask_collection(y)
    model = LabelPropagation(unlabelled=unlabelled).fit(X, train)
    expected = LabelPropagation().fit(X, np.where(np.isin(np.arange(300), folds[0]), -1, Y))
    assert_allclose(model.label_distributions_, expected.label_distributions_)
    assert model.score(X, test) == np.mean((expected.predict(X) == TRUTH)[folds[0]])


@pytest.mark.parametrize(
    "y",
    [np.where(TRUTH, 1, -1), TRUTH.astype(np.uint8), TRUTH > 0, TRUTH * 1.0, TRUTH.astype(str)],
    ids=["signs", "unsigned", "bool", "float", "text"],
)
def test_a_y_with_every_label_is_hidden_by_missing_values(y):
    cv = SemiSupervisedKFold(3)
    for fold, (train, test) in zip(held_out(cv, y), cv.split_labels(y), strict=True):
        assert np.flatnonzero(pd.isna(train)).tolist() == fold
        assert np.flatnonzero(pd.notna(test)).tolist() == fold
        assert_array_equal(np.where(pd.isna(train), test, train), y)
    model = LabelPropagation().fit(X, train)
    assert model.score(X, test) == np.mean((model.predict(X) == y)[fold])


@pytest.mark.parametrize("lazy", [False, True], ids=["numpy", "dask"])
def test_it_works_in_scikit_learns_searches(lazy):
    cv = SemiSupervisedKFold(3)
    inputs = (da.from_array(X, (100, -1)), da.from_array(Y, 100)) if lazy else (X, Y)
    expected = by_hand(cv.split(X, Y))
    scores = cross_val_score(LabelPropagation(), *inputs, cv=cv, error_score="raise")
    search = GridSearchCV(LabelPropagation(), {"balance": [True]}, cv=cv, error_score="raise")
    assert_allclose(scores, expected)
    assert search.fit(*inputs).best_score_ == pytest.approx(np.mean(expected))


def test_one_graph_serves_every_fold():
    rows, y = da.from_array(X, (100, -1)), da.from_array(Y, 100)
    graph = build_graph(rows)
    for train, test in SemiSupervisedKFold(2).split_labels(y):
        assert train.chunks == test.chunks == y.chunks
        reused = LabelPropagation("precomputed").fit(graph, train).score(rows, test)
        assert reused == LabelPropagation().fit(rows, train).score(rows, test) > 0.7


@pytest.mark.parametrize("groups", [GROUPS, da.from_array(GROUPS.astype(str), 80)])
def test_a_groups_labels_are_held_out_together(groups):
    folds = held_out(SemiSupervisedKFold(4), Y, groups)
    assert_array_equal(np.sort(np.concatenate(folds)), np.flatnonzero(HAS_LABEL))
    assert sorted(group for fold in folds for group in set(GROUPS[fold])) == list(range(12))


def test_groups_are_routed_to_it():
    cv = SemiSupervisedKFold(2)
    with config_context(enable_metadata_routing=True):
        scores = cross_val_score(LabelPropagation(), X, Y, cv=cv, params={"groups": GROUPS})
    assert_allclose(scores, by_hand(cv.split(X, Y, GROUPS)))


@pytest.mark.parametrize(
    ("y", "groups", "message"),
    [
        (None, None, "needs y"),
        (Y[:-1], None, "X has 300 rows"),
        (np.full(300, -1), None, "no labelled row"),
        (np.append([7, 7], Y[2:]), None, "class 7 has 2. Label more rows, or lower n_splits to 2"),
        (Y, GROUPS % 2, "but they are in 2"),
        (Y, np.where(TRUTH == 1, 99, GROUPS), "every label of class 1"),
        (Y, np.where(GROUPS, GROUPS, np.nan), "groups is missing"),
    ],
)
def test_folds_that_cannot_work_are_refused(y, groups, message):
    with pytest.raises(ValueError, match=message):
        held_out(SemiSupervisedKFold(3), y, groups)


def test_one_fold_is_refused():
    with pytest.raises(ValueError, match="n_splits"):
        SemiSupervisedKFold(1)
