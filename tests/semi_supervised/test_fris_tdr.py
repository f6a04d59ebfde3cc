import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs, make_moons

from benchmarks.data import few_labels
from benchmarks.taxonomy_loops import PlainFrisTDR, fris
from daskweak.semi_supervised import FrisTDR


def nearest_label(X, given):
    return given[given >= 0][cdist(X, X[given >= 0]).argmin(axis=1)]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_equals_a_loop_over_every_row_and_class(n_classes):
    X, y = make_blobs(200, 3, centers=n_classes, cluster_std=3, random_state=0)
    given, settings = few_labels(y, 8), {"rival_distance": 8, "tol": 3e-3}
    model, plain = FrisTDR(**settings).fit(X, given), PlainFrisTDR(**settings).fit(X, given)
    assert len(plain.stolps) > 2 * n_classes
    assert list(zip(model.prototype_indices_, model.prototype_labels_, strict=True)) == plain.stolps
    assert_array_equal(model.transduction_, plain.transduction_)
    assert np.diff(model.history_).min() > 3e-3


def test_scores_are_the_fris_to_each_class():
    X, y = make_blobs(300, centers=3, cluster_std=2, random_state=0)
    model = FrisTDR(max_prototypes=9).fit(X, few_labels(y, 5))
    assert len(model.prototypes_) == 9
    distances, owners = cdist(X, model.prototypes_), model.prototype_labels_
    sides = [[distances[:, (owners == c) == own].min(axis=1) for c in range(3)] for own in (1, 0)]
    expected = fris(*np.array(sides)).T
    assert_allclose(model.decision_function(X), expected, atol=1e-12)
    assert model.quality_ == pytest.approx(expected[range(300), model.transduction_].mean())


@pytest.mark.parametrize(
    "load",
    [lambda: load_digits(return_X_y=True), lambda: make_moons(800, noise=0.06, random_state=0)],
    ids=["digits", "moons"],
)
def test_unlabelled_rows_help(load):
    X, y = load()
    given = few_labels(y, 3)
    errors = np.mean(FrisTDR().fit(X, given).transduction_ != y)
    assert errors < 0.8 * np.mean(nearest_label(X, given) != y)


def test_wrong_labels_make_no_prototypes():
    X, y = make_blobs(900, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
    given = few_labels(y, 30)
    wrong = np.flatnonzero(given >= 0)[::8]
    given[wrong] = (given[wrong] + 1) % 3
    right = np.mean(FrisTDR().fit(X, given).predict(X) == y)
    assert right > 0.97 > 0.93 > np.mean(nearest_label(X, given) == y)


def test_few_labels_and_a_rare_class_reach_the_sample():
    X, y = make_blobs([20_000, 5000, 40], 4, shuffle=False, random_state=1)
    model = FrisTDR(max_samples=400).fit(da.from_array(X, (7000, -1)), few_labels(y, 2))
    assert_array_equal(model.transduction_.compute(), y)
    assert_array_equal(model.prototypes_, X[model.prototype_indices_])
    with pytest.raises(ValueError, match="Raise max_samples"):
        FrisTDR(max_samples=2).fit(X, y)
