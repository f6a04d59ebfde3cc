from fractions import Fraction
from itertools import permutations
from math import comb

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.optimize import linear_sum_assignment
from sklearn import metrics as reference

from daskweak import metrics
from daskweak._algorithms.contingency import Table
from daskweak.metrics import _agreement

NAMESAKES = ["rand_score", "adjusted_rand_score", "normalized_mutual_info_score"]
PAIRS = st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 4)), min_size=1, max_size=40)


def related(n, k, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    true = rng.integers(k, size=n)
    return true, np.where(rng.random(n) < noise, rng.integers(k + 2, size=n), true)


def assert_as_scikit_learn(given_true, given_pred, true, pred):
    expected = reference.cluster.contingency_matrix(true, pred)
    assert_array_equal(metrics.contingency_matrix(given_true, given_pred), expected)
    for name in NAMESAKES:
        expected = getattr(reference, name)(true, pred)
        assert getattr(metrics, name)(given_true, given_pred) == pytest.approx(expected, abs=1e-12)


@given(PAIRS)
def test_small_labellings_equal_scikit_learn_and_the_definitions(pairs):
    true, pred = np.array(pairs).T
    assert_as_scikit_learn(true, pred, true, pred)
    differ = (true[:, None] == true) != (pred[:, None] == pred)
    assert metrics.comembership_disagreement(true, pred) == np.triu(differ).sum()
    best = max(np.mean(np.array(names)[pred] == true) for names in permutations(range(-1, 4)))
    assert metrics.matched_accuracy(true, pred) == pytest.approx(best)


@pytest.mark.parametrize("average", ["arithmetic", "geometric", "min", "max"])
@pytest.mark.parametrize("labels", [related(200, 4), ([0, 0, 0], [0, 1, 2]), ([1, 1], [5, 5])])
def test_each_average_of_the_entropies(labels, average):
    expected = reference.normalized_mutual_info_score(*labels, average_method=average)
    found = metrics.normalized_mutual_info_score(*labels, average_method=average)
    assert found == pytest.approx(expected, abs=1e-12)


# Each keeps the labels' order.
KINDS = {
    "list": lambda y: y.tolist(),
    "int8 extremes": lambda y: (y * 42 - 128).astype(np.int8),
    "wide integers": lambda y: (y - 3) * 2**61,
    "top of uint64": lambda y: y.astype(np.uint64) + np.uint64(2**64 - 7),
    "fractions": lambda y: (y / 4).astype(np.float16),
    "text": lambda y: np.array(["", "$a", "-1", "b", "nan", "é", "ю"])[y],
    "bytes": lambda y: y.astype("S"),
    "string dtype": lambda y: y.astype("T"),
    "dates": lambda y: y.astype("datetime64[D]"),
    "column": lambda y: da.from_array(y[:, None], 70),
    "series": lambda y: pd.Series(y.astype(str), index=np.arange(len(y))[::-1]),
    "categorical": lambda y: pd.Categorical(y, categories=range(9)),
    "nullable": lambda y: pd.array(y, "Int64"),
    "uneven chunks": lambda y: da.from_array(y, ((0, 1, 250, 0, 349),)),
    "unknown chunks": lambda y: (lazy := da.from_array(y, 170))[lazy >= 0],
    "dask series": lambda y: dd.from_pandas(pd.Series(y.astype(str)), 3),
    "zarr": lambda y: zarr.array(y, chunks=128),
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_kind_of_labels_on_either_side(kind, small_blocks):
    true, pred = related(600, 5)
    expected = reference.cluster.contingency_matrix(true, pred)
    assert_array_equal(metrics.contingency_matrix(KINDS[kind](true), pred), expected)
    assert_array_equal(metrics.contingency_matrix(true, KINDS[kind](pred)), expected)


@pytest.mark.parametrize("k", [2, 40, 3000])
def test_many_blocks_and_many_labels(k):
    true, pred = related(6000, k)
    true, pred = np.sort(true), pred[np.argsort(true)] * 10**9
    with dask.config.set({"daskweak.block-size": "1 KiB"}):
        assert_as_scikit_learn(true, pred, true, pred)


def test_labels_on_a_cluster(cluster, small_blocks):
    true, pred = related(900, 6)
    assert_as_scikit_learn(da.from_array(true, 400), da.from_array(pred, 130), true, pred)


def test_a_label_for_every_row_needs_no_dense_table():
    rows = np.arange(200_000)
    assert metrics.adjusted_rand_score(rows, rows[::-1]) == 1
    assert metrics.matched_accuracy(rows, rows // 2) == 0.5
    assert metrics.contingency_matrix(rows, rows, sparse=True).nnz == len(rows)
    with pytest.raises(ValueError, match="sparse=True"):
        metrics.contingency_matrix(rows, rows)


@pytest.mark.parametrize(("k", "noise"), [(10, 1), (300, 0.5), (300, 0.9), (300, 1), (900, 1)])
def test_the_matching_equals_the_dense_assignment(k, noise):
    true, pred = related(1500, k, noise)
    table = reference.cluster.contingency_matrix(true, pred)
    expected = table[linear_sum_assignment(table, maximize=True)].sum() / len(true)
    assert metrics.matched_accuracy(true, pred) == metrics.matched_accuracy(pred, true) == expected


def test_a_trillion_rows_do_not_overflow(monkeypatch):
    unit, both = 10**11, np.arange(2)
    table = Table(both, both, np.repeat(both, 2), np.tile(both, 2), np.array([4, 1, 2, 3]) * unit)
    monkeypatch.setattr(_agreement, "_table", lambda *labels: table)
    shared, left, right, total = (
        sum(comb(size * unit, 2) for size in sizes)
        for sizes in ([4, 1, 2, 3], [5, 5], [6, 4], [10])
    )
    chance = Fraction(left * right, total)
    expected = (shared - chance) / (Fraction(left + right, 2) - chance)
    assert metrics.adjusted_rand_score(..., ...) == float(expected)
    assert metrics.comembership_disagreement(..., ...) == left + right - 2 * shared
    small = reference.normalized_mutual_info_score([0] * 5 + [1] * 5, list("aaaabaabbb"))
    assert metrics.normalized_mutual_info_score(..., ...) == pytest.approx(small)


def test_mixed_types_are_distinct_labels_but_have_no_order():
    mixed = [1, "1", 1, "1"]
    assert metrics.adjusted_rand_score(mixed, [True, False, True, False]) == 1
    with pytest.raises(ValueError, match="int and str"):
        metrics.contingency_matrix(mixed, mixed)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "has 3 rows, but labels_pred has 2"),
        ([], "no rows"),
        (None, "a label for each row"),
        ([0, 1, np.nan], "missing"),
        (["a", None, "b"], "missing"),
        (da.from_array(np.array([0, 1, np.nan])), "missing"),
        (np.zeros((3, 2)), "2 columns"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        metrics.adjusted_rand_score([0, 1, 1], labels)
