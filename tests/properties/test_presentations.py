"""Every estimator finds planted groups, however their rows are stored, scaled, sorted or padded."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.contract.conftest import BAG_SIZE, N_ROWS
from tests.properties.planted import agreement, groups, labels_for


def chunked(X, rng):
    """Uneven chunks, some of them empty, and at times split by column."""
    cuts = np.sort(rng.choice(N_ROWS // 25, rng.integers(1, 8))) * 25 + rng.integers(25)
    heights = tuple(np.diff([0, *cuts, N_ROWS]).tolist())
    return da.from_array(X, (heights, int(rng.integers(2, 2 * X.shape[1]))))


def padded(X, rng):
    """With constant columns of any size, most of which no binary fraction can hold."""
    constants = rng.choice([0, 0.1, -7, 1e-6, 1e6 + 0.1, 1.7e9], rng.integers(4))
    X = np.column_stack([X, np.tile(constants, (N_ROWS, 1))])
    return X[:, rng.permutation(X.shape[1])]


@pytest.mark.usefixtures("several_blocks")
@pytest.mark.parametrize("order", ["shuffled", "sorted"])
@pytest.mark.parametrize(("dtype", "reach"), [("float32", 1e4), ("float64", 1e9)])
def test_any_mix_of_chunks_units_origin_order_and_constants(subject, rng, dtype, reach, order):
    X, truth = groups(rng)
    if order == "sorted":
        X, truth = X[np.argsort(truth, kind="stable")], np.sort(truth)
    origin, scale = reach * rng.uniform(-1, 1, X.shape[1]), 10 ** rng.uniform(-6, 6)
    X = chunked(padded((X + origin) * scale, rng).astype(dtype), rng)
    assert agreement(subject, subject.fit(X, labels_for(subject, truth)), X, truth) > 0.98


@pytest.mark.parametrize("step", [1.5, 2.5])
def test_values_rounded_to_a_coarse_grid(subject, rng, step):
    X, truth = groups(rng, n_features=3)
    X = np.round(X / step).astype(np.int8)
    assert agreement(subject, subject.fit(X, labels_for(subject, truth)), X, truth) > 0.98


def test_every_row_many_times(subject, rng):
    X, truth = groups(rng)
    originals = np.array([np.flatnonzero(truth == code)[:16] for code in range(3)])
    X = X[originals[truth, rng.integers(16, size=N_ROWS)]]
    assert agreement(subject, subject.fit(X, labels_for(subject, truth)), X, truth) > 0.98


def test_one_row_that_is_most_of_the_data(subject, rng):
    X, truth = groups(rng, shares=(4, 1, 1))
    X[truth == 0] = X[truth == 0][0]
    assert agreement(subject, subject.fit(X, labels_for(subject, truth)), X, truth) > 0.95


def test_groups_so_far_apart_that_no_graph_joins_them(subject, rng):
    X, truth = groups(rng, gap=1e4, n_features=3)
    X = X.astype(np.float32)
    assert agreement(subject, subject.fit(X, labels_for(subject, truth)), X, truth) > 0.98


@pytest.mark.subjects(weighted=True)
@pytest.mark.usefixtures("several_blocks")
def test_rows_of_no_weight_have_no_say(subject, rng):
    X, truth = groups(rng)
    # Whole blocks have no weight, and so have some bags among the others.
    is_void = (rng.random(N_ROWS // BAG_SIZE) < 0.1).repeat(BAG_SIZE) | (np.arange(N_ROWS) < 300)
    weights = subject.per_sample(np.where(is_void, 0.0, 1))
    wild = np.where(is_void[:, None], 1e5 + 1e3 * rng.normal(size=X.shape), X)
    wrong = np.where(is_void, (truth + 1) % 3, truth)
    tame, wild = (
        subject.fit(rows, labels_for(subject, labels), sample_weight=weights)
        for rows, labels in ((X, truth), (wild, wrong))
    )
    assert_array_equal(subject.predict(wild, X), subject.predict(tame, X))
    assert agreement(subject, tame, X, truth) > 0.98
